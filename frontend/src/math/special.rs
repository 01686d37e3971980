//! Hyperbolic functions, and the relatives of the error and gamma functions.
//!
//! Most are a closed form that has the function's zeros and growth, times a polynomial that is
//! then nearly constant, which keeps the relative error to a few units in the last place. The
//! gamma family has only a small absolute error around its zeros at negative arguments.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, PI, SQRT_2, TAU};

use hlo::{ElementType, Tensor};

use super::coefficients::{
    DIGAMMA, ERF_INV_CENTER, ERF_INV_TAIL, ERFC, I0E_FAR, I0E_NEAR, I1E_FAR, I1E_NEAR, LGAMMA,
};
use super::{by_width, on_floats, on_floats_and_complex, polynomial};

/// B(2), B(4), ...
const BERNOULLI: [f64; 10] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
    -174611.0 / 330.0,
];

/// Where the gamma family changes from a fit to its asymptotic series.
const ASYMPTOTIC: f64 = 8.0;

/// The coefficients for the type of `x`.
fn fit_for<'c>(x: Tensor, [single, double]: [&'c [f64]; 2]) -> &'c [f64] {
    by_width(x, single, double)
}

/// A fit in `(x - center) / (x + center)`.
fn folded<'b>(x: Tensor<'b>, center: f64, coefficients: &[f64]) -> Tensor<'b> {
    polynomial((x - center) / (x + center), coefficients)
}

/// The sum of `B(2k) / divisor(2k) / x^(2k - 2)` from k = 1.
fn bernoulli_series(x: Tensor, divisor: fn(f64) -> f64) -> Tensor {
    let term = |k: usize| BERNOULLI[k] / divisor(2.0 * (k + 1) as f64);
    polynomial(1.0 / (x * x), &(0..9).rev().map(term).collect::<Vec<_>>())
}

pub fn conjugate(z: Tensor) -> Tensor {
    z.conjugate()
}

pub fn square(z: Tensor) -> Tensor {
    if !z.element().is_complex() {
        return z * z;
    }
    let (x, y) = (z.real(), z.imag());
    let cancels = x.abs().eq(y.abs()) & x.is_finite();
    cancels.select(0.0, (x - y) * (x + y)).complex(2.0 * (x * y)).with_slopes(|| [[z, 2.0 * z]])
}

/// Applies a formula that tends to `exp(a) / 2` to `a = |x|`, in f64. That costs f32 no more than
/// the second exponential which f64 needs, just before `exp(a)` overflows.
fn hyperbolic<'b>(x: Tensor<'b>, formula: fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    let a = x.abs().convert(ElementType::F64);
    if x.element() == ElementType::F32 {
        return formula(a.min(90.0)).convert(ElementType::F32);
    }
    let root = (0.5 * a).exp();
    a.gt(709.0).select(0.5 * root * root, formula(a))
}

fn real_sinh(x: Tensor) -> Tensor {
    hyperbolic(x, |a| 0.5 * (a.expm1() + a.expm1() / (a.expm1() + 1.0))).copy_sign(x)
}

fn real_cosh(x: Tensor) -> Tensor {
    hyperbolic(x, |a| 0.5 * a.exp() + 0.5 / a.exp())
}

/// A product that is zero if `small` is, even when `large` has overflowed.
fn scaled<'b>(large: Tensor<'b>, small: Tensor<'b>) -> Tensor<'b> {
    small.eq(0.0).select(large.sign(), large) * small
}

/// The angle that turns `sinh(x)`. A zero stays one, even where `y` gives no direction.
fn angle_for_sinh<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    (x.eq(0.0) & !y.is_finite()).select(0.0, y)
}

pub fn sinh(z: Tensor) -> Tensor {
    on_floats_and_complex(z, real_sinh, |x, y| {
        [real_sinh(x) * angle_for_sinh(x, y).cos(), scaled(real_cosh(x), y.sin())]
    })
    .with_slopes(|| [[z, cosh(z)]])
}

pub fn cosh(z: Tensor) -> Tensor {
    on_floats_and_complex(z, real_cosh, |x, y| {
        [real_cosh(x) * y.cos(), scaled(real_sinh(x), angle_for_sinh(x, y).sin())]
    })
    .with_slopes(|| [[z, sinh(z)]])
}

fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}

/// `(high + low) exp(-a²)`, rounded little more than once. The error of `exp`, which magnifies that of
/// the square too, would leave no room for those of the factors.
fn times_gaussian<'b>([high, low]: [Tensor<'b>; 2], a: Tensor<'b>) -> Tensor<'b> {
    /// What ln 2 exceeds its f64 by.
    const LN_2_REST: f64 = 2.3190468138462996e-17;
    /// The power of two is this much larger at first, so that it is never subnormal.
    const HEADROOM: i32 = 120;
    // The head of ln 2 is short enough for its multiples to be exact.
    let unit = 0.5f64.powi(by_width(a, 15, 32));
    let (head, halvings) = ((LN_2 / unit).floor() * unit, (a * a * LOG2_E).round_to_even());
    let r = a.fma(-a, halvings * head) + halvings * (LN_2 - head + LN_2_REST);
    let taylor: Vec<_> = (2..=by_width(a, 7, 13)).rev().map(|n| 1.0 / factorial(n)).collect();
    let product = high + (high * (r + r * r * polynomial(r, &taylor)) + low);
    let (integer, bias, shift) =
        by_width(a, (ElementType::I32, 127, 23), (ElementType::I64, 1023, 52));
    let exponent = (halvings.full_like(bias + HEADROOM) - halvings).convert(ElementType::I32);
    product * (exponent.convert(integer) << shift).bitcast(a.element()) * 0.5f64.powi(HEADROOM)
}

pub fn erfc(x: Tensor) -> Tensor {
    on_floats(x, |x| {
        // Past this the result has underflowed.
        let a = x.abs().min(by_width(x, 10.5, 28.0));
        // The fit is near 1, so its excess over that keeps more digits.
        let mut fit = fit_for(x, ERFC).to_vec();
        *fit.last_mut().expect("it has a constant term") -= 1.0;
        let excess = folded(a, 3.0, &fit);
        // The fit over 1 + 2a, and what that quotient falls short by.
        let reciprocal = 0.5 / (a + 0.5);
        let quotient = excess * reciprocal + reciprocal;
        let rest = (quotient.fma(-2.0 * a, 1.0) - quotient + excess) * reciprocal;

        // The fit is coarsest near zero, where the series of erf is quick.
        let term = |n: usize| {
            let sign = if n.is_multiple_of(2) { 1.0 } else { -1.0 };
            sign * FRAC_2_SQRT_PI / (factorial(n) * (2 * n + 1) as f64) - f64::from(n == 0)
        };
        let series: Vec<_> = (0..by_width(x, 7, 14)).rev().map(term).collect();
        let near = (1.0 - a) - a * polynomial(a * a, &series);
        let tail = a.lt(0.6).select(near, times_gaussian([quotient, rest], a));
        x.lt(0.0).select(2.0 - tail, tail)
    })
    .with_slopes(|| [[x, -FRAC_2_SQRT_PI * (-(x * x)).exp()]])
}

pub fn erf_inv(x: Tensor) -> Tensor {
    on_floats(x, |x| {
        let w = -((1.0 - x) * (1.0 + x)).log();
        let tail = folded(w.sqrt(), 3.5, fit_for(x, ERF_INV_TAIL)) * w.sqrt();
        let ratio = w.lt(5.0).select(polynomial(w - 2.5, fit_for(x, ERF_INV_CENTER)), tail);
        x.abs().eq(1.0).select(f64::INFINITY, ratio) * x
    })
    .with_slopes(|| [[x, square(erf_inv(x)).exp() / FRAC_2_SQRT_PI]])
}

/// The inverse of the normal distribution function.
pub fn normal_quantile(p: Tensor) -> Tensor {
    in_f64(p, p, |p, _| {
        // In the tails `2p - 1` loses digits. Newton's method on the logarithm takes over there,
        // from the asymptote, and three steps converge.
        let tail = p.min(1.0 - p);
        let root = (-2.0 * tail.log()).sqrt();
        let mut x = root - (root.log() + 0.5 * TAU.ln()) / root;
        for _ in 0..3 {
            let (beyond, density) = (0.5 * erfc(x / SQRT_2), (-0.5 * x * x).exp() / TAU.sqrt());
            x = x + (beyond / tail).log() * (beyond / density);
        }
        let far = tail.eq(0.0).select(f64::INFINITY, x).copy_sign(p - 0.5);
        tail.lt(0.01).select(far, SQRT_2 * erf_inv(2.0 * p - 1.0))
    })
    .with_slopes(|| [[p, TAU.sqrt() * (0.5 * square(normal_quantile(p))).exp()]])
}

/// `sin(pi r) / pi` for `|r| <= 1/2`, by Taylor's series, to the precision of `like`.
fn sine_over_pi<'b>(r: Tensor<'b>, like: Tensor) -> Tensor<'b> {
    let terms = if like.element() == ElementType::F64 { 12 } else { 8 };
    let coefficients =
        Vec::from_iter((1..terms).rev().map(|n| (-PI * PI).powi(n as i32) / factorial(2 * n + 1)));
    r + r * (r * r) * polynomial(r * r, &coefficients)
}

pub fn lgamma(given: Tensor) -> Tensor {
    in_f64(given, given, |x, _| {
        let (a, log) = (x.abs(), x.abs().log());
        let is_small = a.lt(1.0);
        let zeros = (a - 1.0) * is_small.select(a, a - 2.0);
        let near =
            zeros * folded(is_small.select(a + 1.0, a), 3.0, LGAMMA) - is_small.select(log, 0.0);
        let series = bernoulli_series(a, |n| n * (n - 1.0)) / a;
        let far = (a - 0.5) * (log - 1.0) + (series + (0.5 * TAU.ln() - 0.5));
        let positive = a.lt(ASYMPTOTIC).select(near, far) + 0.0;

        // gamma(-a) gamma(a) = -pi / (a sin(pi a)). Reducing first keeps it exact near the poles.
        let sine = sine_over_pi((a - a.round_to_even()).abs(), given);
        let reflected = -(sine.log() + log) - positive;
        let is_pole = a.eq(f64::INFINITY) | (x.le(0.0) & x.eq(x.floor()));
        is_pole.select(f64::INFINITY, x.lt(0.0).select(reflected, positive))
    })
    .with_slopes(|| [[given, digamma(given)]])
}

pub fn digamma(given: Tensor) -> Tensor {
    // The positive zero, in two parts.
    const ROOT: (f64, f64) = (1532632.0 / 1048576.0, 3.7006601859126265e-07);
    in_f64(given, given, |x, _| {
        let z = x.lt(0.0).select(1.0 - x, x);
        let is_small = z.lt(1.0);
        let shifted = is_small.select(z + 1.0, z);
        let near = (shifted - ROOT.0 - ROOT.1) * folded(shifted, 3.0, DIGAMMA)
            - is_small.select(1.0 / z, 0.0);
        let far = z.log() - (0.5 + bernoulli_series(z, |n| n) / z) / z;
        let positive = z.lt(ASYMPTOTIC).select(near, far);
        let r = x - x.round_to_even();
        let reflected = positive - PI * sine_over_pi(0.5 - r.abs(), given) / sine_over_pi(r, given);
        let is_pole = x.le(0.0) & x.eq(x.floor());
        is_pole.select(f64::NAN, x.lt(0.0).select(reflected, positive))
    })
    .with_slopes(|| [[given, polygamma(given.full_like(1), given)]])
}

/// Applies a formula for f64 to two floats of one type.
fn in_f64<'b>(
    x: Tensor<'b>,
    y: Tensor<'b>,
    formula: impl Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Tensor<'b> {
    if !x.element().is_float() {
        return super::expected("float", x);
    }
    formula(x.convert(ElementType::F64), y.convert(ElementType::F64)).convert(x.element())
}

/// The Euler-Maclaurin formula after this many terms of the sum itself.
const ZETA_TERMS: usize = 10;

/// Hurwitz's zeta for `q > 0`.
fn zeta_series<'b>(s: Tensor<'b>, q: Tensor<'b>) -> Tensor<'b> {
    let a = q + ZETA_TERMS;
    let mut corrections = a.full_like(0.0);
    for k in (0..BERNOULLI.len()).rev() {
        let n = 2.0 * (k + 1) as f64;
        corrections = corrections * ((s + (n - 1.0)) / a) * ((s + n) / a)
            + BERNOULLI[k] / factorial(2 * (k + 1));
    }
    let power = a.pow(1.0 - s);
    let rest =
        power.eq(0.0).select(0.0, power * (1.0 / (s - 1.0) + (0.5 + s / a * corrections) / a));
    (0..ZETA_TERMS).rev().fold(rest, |sum, k| sum + (q + k).pow(-s))
}

/// The sum of `(q + k)^-s` over k from 0.
pub fn zeta<'b>(s: Tensor<'b>, q: Tensor<'b>) -> Tensor<'b> {
    in_f64(s, q, |s, q| {
        // For negative q, the terms before the sign changes are a difference of two more sums.
        let (is_positive, fraction) = (q.gt(0.0), q - q.floor());
        let is_even = (s % 2.0).eq(0.0);
        let before = zeta_series(s, 1.0 - fraction) - zeta_series(s, 1.0 - q);
        let before = is_positive.select(0.0, is_even.select(before, -before));
        let sum = zeta_series(s, is_positive.select(q, fraction)) + before;
        let pole = is_even.select(sum.full_like(f64::INFINITY), f64::NAN);
        let sum = (!is_positive & fraction.eq(0.0)).select(pole, sum);
        let is_undefined = s.lt(1.0) | (!is_positive & s.ne(s.floor()));
        s.eq(1.0).select(f64::INFINITY, is_undefined.select(f64::NAN, sum))
    })
    .with_some_slopes(|| [[q, -s * zeta(s + 1.0, q)]], &[s], "the exponent of zeta")
}

/// The nth derivative of digamma.
pub fn polygamma<'b>(n: Tensor<'b>, x: Tensor<'b>) -> Tensor<'b> {
    in_f64(n, x, |n, x| {
        let magnitude = lgamma(n + 1.0).exp().round_to_even() * zeta(n + 1.0, x);
        let derivative = (n % 2.0).eq(0.0).select(-magnitude, magnitude);
        (n.lt(0.0) | n.ne(n.floor())).select(f64::NAN, n.eq(0.0).select(digamma(x), derivative))
    })
    .with_some_slopes(|| [[x, polygamma(n + 1.0, x)]], &[n], "the order of polygamma")
}

/// The modified Bessel function of order zero, times `exp(-|x|)`.
pub fn bessel_i0e(x: Tensor) -> Tensor {
    on_floats(x, |x| {
        let a = x.abs();
        a.le(8.0).select(
            folded(a, 6.0, fit_for(x, I0E_NEAR)),
            polynomial(16.0 / a - 1.0, fit_for(x, I0E_FAR)) / a.sqrt(),
        )
    })
    .with_slopes(|| [[x, bessel_i1e(x) - x.sign() * bessel_i0e(x)]])
}

/// The modified Bessel function of order one, times `exp(-|x|)`.
pub fn bessel_i1e(x: Tensor) -> Tensor {
    in_f64(x, x, |x, _| {
        let a = x.abs();
        let near = a / (1.0 + a) * folded(a, 6.0, I1E_NEAR);
        a.le(8.0).select(near, polynomial(16.0 / a - 1.0, I1E_FAR) / a.sqrt()).copy_sign(x)
    })
    .with_slopes(|| {
        [[x, x.eq(0).select(0.5, bessel_i0e(x) - bessel_i1e(x) * (x.sign() + 1.0 / x))]]
    })
}
