//! Inverse trigonometric and hyperbolic functions, real and complex.
//!
//! The complex ones follow Kahan's "Branch Cuts for Complex Elementary Functions": on a cut, the
//! sign of a zero part chooses the side.

use std::f64::consts::{FRAC_PI_2, LN_2};

use hlo::Tensor;

use super::on_floats_and_complex;

/// From here on, adding one to a square changes nothing, even in f64.
const HUGE: f64 = (1u64 << 30) as f64;

fn cosine_from_sine(x: Tensor) -> Tensor {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

fn real_asinh(x: Tensor) -> Tensor {
    let a = x.abs();
    let is_huge = a.gt(HUGE);
    let log = is_huge.select(a - 1.0, a + a * a / (1.0 + (1.0 + a * a).sqrt())).log1p();
    is_huge.select(log + LN_2, log).copy_sign(x)
}

fn asinh_slope(z: Tensor) -> Tensor {
    let slope = (1.0 + z * z).rsqrt();
    if z.element().is_complex() { slope } else { z.abs().gt(HUGE).select(1.0 / z.abs(), slope) }
}

fn real_acosh(x: Tensor) -> Tensor {
    let (t, is_huge) = (x - 1.0, x.gt(HUGE));
    let log = is_huge.select(t, t + (t * (x + 1.0)).sqrt()).log1p();
    x.lt(1.0).select(f64::NAN, is_huge.select(log + LN_2, log))
}

fn real_atanh(x: Tensor) -> Tensor {
    let a = x.abs();
    (0.5 * (2.0 * a / (1.0 - a)).log1p()).copy_sign(x)
}

/// The greater of two magnitudes, and the square of their ratio, which is 0 beside an infinity.
fn greater_and_ratio<'b>(a: Tensor<'b>, b: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
    let greater = a.max(b);
    let ratio = greater.eq(f64::INFINITY).select(0.0, a.min(b) / greater);
    (greater, ratio * ratio)
}

/// For `asin(x + iy) = u + iv`, gives `|v|` and the `c` for which `u = atan2(x, c)`.
fn arcsine_parts<'b>(x: Tensor<'b>, y: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
    let (a, b) = (x.abs(), y.abs());
    let (minus, plus) = ((1.0 - a).complex(b).sqrt(), (1.0 + a).complex(b).sqrt());
    let c = minus.real() * plus.real() + minus.imag() * plus.imag();
    let v = real_asinh(minus.real() * plus.imag() + minus.imag() * plus.real());
    let (greater, ratio) = greater_and_ratio(a, b);
    let is_huge = greater.gt(HUGE);
    (is_huge.select(greater.log() + (0.5 * ratio.log1p() + LN_2), v), is_huge.select(b, c))
}

fn complex_asin<'b>(x: Tensor<'b>, y: Tensor<'b>) -> [Tensor<'b>; 2] {
    let (v, c) = arcsine_parts(x, y);
    [x.atan2(c), v.copy_sign(y)]
}

fn complex_atanh<'b>(x: Tensor<'b>, y: Tensor<'b>) -> [Tensor<'b>; 2] {
    let (a, b) = (x.abs(), y.abs());
    let real = 0.25 * (4.0 * a / ((1.0 - a) * (1.0 - a) + b * b)).log1p();
    let imaginary = 0.5 * (2.0 * b).atan2((1.0 - a) * (1.0 + a) - b * b);
    // Beside the poles the square of `b` underflows.
    let is_near_pole = a.eq(1.0) & b.lt(1.0 / HUGE);
    let real = is_near_pole.select(0.5 * (LN_2 - b.log()), real);

    let (greater, ratio) = greater_and_ratio(a, b);
    let is_huge = greater.gt(HUGE);
    let reciprocal = |part: Tensor<'b>| {
        greater.eq(f64::INFINITY).select(0.0, part / greater / (1.0 + ratio) / greater)
    };
    [
        is_huge.select(reciprocal(a), real).copy_sign(x),
        is_huge.select(FRAC_PI_2 - reciprocal(b), imaginary).copy_sign(y),
    ]
}

pub fn asin(z: Tensor) -> Tensor {
    on_floats_and_complex(z, |x| x.atan2(cosine_from_sine(x)), complex_asin)
        .with_slopes(|| [[z, 1.0 / cosine_from_sine(z)]])
}

pub fn acos(z: Tensor) -> Tensor {
    on_floats_and_complex(
        z,
        |x| cosine_from_sine(x).atan2(x),
        |x, y| {
            let (v, c) = arcsine_parts(x, y);
            [c.atan2(x), -v.copy_sign(y)]
        },
    )
    .with_slopes(|| [[z, -1.0 / cosine_from_sine(z)]])
}

pub fn atan(z: Tensor) -> Tensor {
    on_floats_and_complex(
        z,
        |x| x.atan2(1.0),
        |x, y| {
            let [v, u] = complex_atanh(y, x);
            [u, v]
        },
    )
    .with_slopes(|| [[z, 1.0 / (1.0 + z * z)]])
}

pub fn asinh(z: Tensor) -> Tensor {
    on_floats_and_complex(z, real_asinh, |x, y| {
        let [v, u] = complex_asin(y, x);
        [u, v]
    })
    .with_slopes(|| [[z, asinh_slope(z)]])
}

pub fn acosh(z: Tensor) -> Tensor {
    on_floats_and_complex(z, real_acosh, |x, y| {
        let (v, c) = arcsine_parts(x, y);
        [v, c.atan2(x).copy_sign(y)]
    })
    .with_slopes(|| [[z, 1.0 / ((z - 1.0).sqrt() * (z + 1.0).sqrt())]])
}

pub fn atanh(z: Tensor) -> Tensor {
    on_floats_and_complex(z, real_atanh, complex_atanh)
        .with_slopes(|| [[z, 1.0 / ((1.0 - z) * (1.0 + z))]])
}
