//! The elements of matrices.

use std::ops::{Div, Mul, SubAssign};

use num_complex::{Complex64, ComplexFloat};

/// f32, f64 or [`Complex64`].
pub trait Scalar: ComplexFloat<Real: Into<f64>> + SubAssign + Send + Sync + 'static {
    /// The type of a real part.
    type Part: Scalar;

    const IS_COMPLEX: bool = false;
    const EPSILON: f64 = f64::EPSILON;
    const LEAST_NORMAL: f64 = f64::MIN_POSITIVE;

    #[cfg(feature = "faer")]
    const FAER: &'static crate::routines::Routines<Self>;

    /// A real type takes the real part.
    fn from_complex(value: Complex64) -> Self;

    fn real(value: f64) -> Self {
        Self::from_complex(value.into())
    }

    fn to_complex(self) -> Complex64 {
        Complex64::new(self.re().into(), self.im().into())
    }

    /// Division that does not square the divisor, which could overflow.
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }

    fn over_real(self, divisor: f64) -> Self {
        Self::from_complex(self.to_complex() / divisor)
    }
}

/// Those of 64 bits, which the iterative routines take.
pub trait Double:
    Scalar<Real = f64> + From<f64> + Mul<f64, Output = Self> + Div<f64, Output = Self>
{
}

impl Double for f64 {}
impl Double for Complex64 {}

impl Scalar for f32 {
    type Part = f32;
    const EPSILON: f64 = f32::EPSILON as f64;
    const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    #[cfg(feature = "faer")]
    const FAER: &'static crate::routines::Routines<Self> = &crate::routines::SINGLE;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value.re as f32
    }
}

impl Scalar for f64 {
    type Part = f64;
    #[cfg(feature = "faer")]
    const FAER: &'static crate::routines::Routines<Self> = &crate::routines::DOUBLE;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value.re
    }
}

impl Scalar for Complex64 {
    type Part = f64;
    const IS_COMPLEX: bool = true;
    #[cfg(feature = "faer")]
    const FAER: &'static crate::routines::Routines<Self> = &crate::routines::COMPLEX;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value
    }

    #[inline]
    fn over(self, divisor: Self) -> Self {
        let size = divisor.l1_norm();
        (self / size) / (divisor / size)
    }
}
