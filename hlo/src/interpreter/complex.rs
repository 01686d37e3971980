//! Complex functions in f64. Branch cuts and special values follow Annex G of the C standard.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use num_complex::Complex64 as Complex;

use crate::ElementType;
use crate::ops::{Binary, Unary};

pub(super) fn unary(op: Unary, z: Complex) -> Complex {
    match op {
        Unary::Cbrt => polar(libm::cbrt(libm::hypot(z.re, z.im)), libm::atan2(z.im, z.re) / 3.0),
        Unary::Cos => cosh(times_i(z)),
        Unary::Exp => exp(z),
        Unary::Exp2 => polar(libm::exp2(z.re), z.im * LN_2),
        Unary::Expm1 => expm1(z),
        Unary::Log => log(z),
        Unary::Log1p => log1p(z),
        Unary::Log2 => log(z) / LN_2,
        Unary::Logistic if z.re < 0.0 => divide(exp(z), exp(z) + 1.0),
        Unary::Logistic => divide(1.0.into(), exp(-z) + 1.0),
        Unary::Negate => -z,
        Unary::Rsqrt => divide(1.0.into(), sqrt(z)),
        Unary::Sign if z == Complex::ZERO => z,
        Unary::Sign if z.is_nan() => Complex::new(f64::NAN, f64::NAN),
        Unary::Sign => z / libm::hypot(z.re, z.im),
        Unary::Sin => -times_i(sinh(times_i(z))),
        Unary::Sqrt => sqrt(z),
        Unary::Tan => -times_i(tanh(times_i(z))),
        Unary::Tanh => tanh(z),
        _ => unreachable!("{} gives no complex numbers", op.name()),
    }
}

/// `part` is the type of the operands' parts, in which a product's terms are rounded.
pub(super) fn binary(op: Binary, part: ElementType, z: Complex, w: Complex) -> Complex {
    let times = |a: f64, b: f64| part.decode_f64(part.encode_f64(a * b));
    match op {
        Binary::Add => z + w,
        Binary::Atan2 => -times_i(log(divide(w + times_i(z), sqrt(w * w + z * z)))),
        Binary::Divide => divide(z, w),
        Binary::Maximum | Binary::Minimum if z.is_nan() => z,
        Binary::Maximum => {
            if order(z, w).is_some_and(Ordering::is_ge) && !w.is_nan() {
                z
            } else {
                w
            }
        }
        Binary::Minimum => {
            if order(z, w).is_some_and(Ordering::is_le) && !w.is_nan() {
                z
            } else {
                w
            }
        }
        Binary::Multiply => Complex::new(
            times(z.re, w.re) - times(z.im, w.im),
            times(z.re, w.im) + times(z.im, w.re),
        ),
        Binary::Power if w == Complex::ZERO || z == Complex::ONE => Complex::ONE,
        Binary::Power if z == Complex::ZERO && w.re > 0.0 => Complex::ZERO,
        Binary::Power => exp(w * log(z)),
        Binary::Subtract => z - w,
        _ => unreachable!("{} takes no complex numbers", op.name()),
    }
}

/// Lexicographic: by the real parts, then by the imaginary ones.
pub(super) fn order(z: Complex, w: Complex) -> Option<Ordering> {
    (z.re, z.im).partial_cmp(&(w.re, w.im))
}

/// The rounded sum and its exact error.
pub(super) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

fn times_i(z: Complex) -> Complex {
    Complex::new(-z.im, z.re)
}

/// A product in which an exact zero `factor` wins over an infinite or NaN `scale`.
fn scaled(scale: f64, factor: f64) -> f64 {
    if factor == 0.0 && !scale.is_finite() { factor * 1f64.copysign(scale) } else { scale * factor }
}

fn polar(radius: f64, angle: f64) -> Complex {
    Complex::new(radius * libm::cos(angle), scaled(radius, libm::sin(angle)))
}

/// Smith's algorithm, which squares nothing.
pub(super) fn divide(z: Complex, w: Complex) -> Complex {
    let quotient = if w.re.abs() >= w.im.abs() {
        let ratio = w.im / w.re;
        Complex::new(z.re + z.im * ratio, z.im - z.re * ratio) / (w.re + w.im * ratio)
    } else {
        let ratio = w.re / w.im;
        Complex::new(z.re * ratio + z.im, z.im * ratio - z.re) / (w.re * ratio + w.im)
    };
    let infinite = |z: Complex| z.re.is_infinite() || z.im.is_infinite();
    let direction = |z: Complex| {
        let unit = |x: f64| f64::from(x.is_infinite()).copysign(x);
        Complex::new(unit(z.re), unit(z.im))
    };
    if !(quotient.re.is_nan() && quotient.im.is_nan()) {
        quotient
    } else if w == Complex::ZERO {
        z * f64::INFINITY.copysign(w.re)
    } else if infinite(z) && w.is_finite() {
        direction(z) * w.conj() * f64::INFINITY
    } else if infinite(w) && z.is_finite() {
        z * direction(w).conj() * 0.0
    } else {
        quotient
    }
}

fn exp(z: Complex) -> Complex {
    if z.re == f64::NEG_INFINITY && !z.im.is_finite() {
        Complex::ZERO
    } else if z.re == f64::INFINITY && !z.im.is_finite() {
        Complex::new(z.re, f64::NAN)
    } else if z.re > 700.0 {
        let root = libm::exp(z.re / 2.0);
        let partial = polar(root, z.im);
        Complex::new(root * partial.re, scaled(root, partial.im))
    } else {
        polar(libm::exp(z.re), z.im)
    }
}

fn expm1(z: Complex) -> Complex {
    let plain = exp(z) - 1.0;
    let half_sine = libm::sin(z.im / 2.0);
    let real = libm::expm1(z.re) * libm::cos(z.im) - 2.0 * half_sine * half_sine;
    Complex::new(if z.re.abs() < 1.0 { real } else { plain.re }, plain.im)
}

/// `x² + y² + addend`, as if in twice the precision.
fn squares_plus(x: f64, y: f64, addend: f64) -> f64 {
    let terms = [x * x, y * y, libm::fma(x, x, -(x * x)), libm::fma(y, y, -(y * y))];
    let (sum, error) = terms.into_iter().fold((addend, 0.0), |(sum, error), term| {
        let (sum, lost) = two_sum(sum, term);
        (sum, error + lost)
    });
    sum + error
}

/// `z` scaled by an even power of two, so that its modulus is normal, and that power's exponent.
fn normalized(z: Complex) -> (Complex, i32) {
    let largest = z.re.abs().max(z.im.abs());
    let exponent = if largest > 1e300 {
        -2
    } else if largest < 1e-290 {
        108
    } else {
        0
    };
    (z * libm::ldexp(1.0, exponent), exponent)
}

fn log(z: Complex) -> Complex {
    let (scaled, exponent) = normalized(z);
    let modulus = libm::hypot(scaled.re, scaled.im);
    let real = if (0.7..2.0).contains(&modulus) {
        libm::log1p(squares_plus(z.re, z.im, -1.0)) / 2.0
    } else {
        libm::log(modulus) - f64::from(exponent) * LN_2
    };
    Complex::new(real, libm::atan2(z.im, z.re))
}

fn log1p(z: Complex) -> Complex {
    let plain = log(Complex::new(z.re + 1.0, z.im));
    if !(0.7..2.0).contains(&libm::hypot(z.re + 1.0, z.im)) {
        return plain;
    }
    Complex::new(libm::log1p(squares_plus(z.re, z.im, 2.0 * z.re)) / 2.0, plain.im)
}

fn sqrt(z: Complex) -> Complex {
    if z.im.is_infinite() {
        return Complex::new(f64::INFINITY, z.im);
    } else if z == Complex::ZERO {
        return Complex::new(0.0, z.im);
    }
    let (scaled, exponent) = normalized(z);
    let mean = (scaled.re.abs() + libm::hypot(scaled.re, scaled.im)) / 2.0;
    let large = libm::ldexp(mean.sqrt(), -exponent / 2);
    let small = z.im.abs() / (2.0 * large);
    let (re, im) = if z.re < 0.0 { (small, large) } else { (large, small) };
    Complex::new(re, im.copysign(z.im))
}

/// `cosh(x) * a` and `sinh(x) * b`, which may be finite where the functions alone are not.
fn hyperbolic(x: f64, a: f64, b: f64) -> (f64, f64) {
    if x.abs() > 700.0 {
        let root = libm::exp(x.abs() / 2.0);
        return (
            scaled(root, scaled(root / 2.0, a)),
            scaled(root.copysign(x), scaled(root / 2.0, b)),
        );
    }
    (scaled(libm::cosh(x), a), if x == 0.0 { scaled(b, x) } else { scaled(libm::sinh(x), b) })
}

fn cosh(z: Complex) -> Complex {
    let (re, im) = hyperbolic(z.re, libm::cos(z.im), libm::sin(z.im));
    Complex::new(re, im)
}

fn sinh(z: Complex) -> Complex {
    let (im, re) = hyperbolic(z.re, libm::sin(z.im), libm::cos(z.im));
    Complex::new(re, im)
}

fn tanh(z: Complex) -> Complex {
    let (sine, cosine) = libm::sincos(z.im);
    if z.re.is_infinite() && !z.im.is_finite() {
        return Complex::new(z.re.signum(), 0.0);
    } else if z.re.abs() > 22.0 && z.im.is_finite() {
        return Complex::new(z.re.signum(), 4.0 * sine * cosine * libm::exp(-2.0 * z.re.abs()));
    }
    let sinh = libm::sinh(z.re);
    let scale = 1.0 / (sinh * sinh + cosine * cosine);
    Complex::new(scaled(scale, sinh * libm::cosh(z.re)), scaled(scale, sine * cosine))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From C17's G.6.2.6 and G.6.3.1. XLA gives NaN in both parts for several of these.
    #[test]
    fn infinities_give_the_values_of_annex_g() {
        let (infinity, nan) = (f64::INFINITY, f64::NAN);
        for (op, (re, im), expected) in [
            (Unary::Tan, (infinity, 0.0), (nan, 0.0)),
            (Unary::Tan, (infinity, 1.0), (nan, nan)),
            (Unary::Tan, (infinity, 1e3), (nan, nan)),
            (Unary::Tan, (infinity, -infinity), (0.0, -1.0)),
            (Unary::Tanh, (0.0, infinity), (0.0, nan)),
            (Unary::Tanh, (-30.0, nan), (nan, nan)),
            (Unary::Expm1, (infinity, 0.0), (infinity, 0.0)),
            (Unary::Expm1, (infinity, infinity), (infinity, nan)),
            (Unary::Expm1, (-infinity, infinity), (-1.0, 0.0)),
            (Unary::Expm1, (1.0, infinity), (nan, nan)),
        ] {
            let found = unary(op, Complex::new(re, im));
            let same = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan();
            assert!(
                same(found.re, expected.0) && same(found.im, expected.1),
                "{op:?} of ({re}, {im}) is {found}"
            );
        }
    }
}
