//! The regularized incomplete gamma and beta functions, in f64, by series and continued fractions
//! (DLMF 8.7.1, 8.9.2 and 8.17.22) that run until every element has converged.

use hlo::ElementType::{F64, I32};
use hlo::ops::While;
use hlo::{Axes, Builder, Result, Tensor, require};

use super::special::{digamma, lgamma};

/// The number of terms grows as the root of the parameters, and this suffices up to 10^8.
const MAX_TERMS: i32 = 100_000;
const TOLERANCE: f64 = 4.0 * f64::EPSILON;

/// Repeats `step`, which is given its number from 1, until the first of the values that it carries
/// is nowhere above the tolerance.
fn converge<'b, const N: usize, const M: usize>(
    carried: [Tensor<'b>; N],
    fixed: [Tensor<'b>; M],
    step: impl for<'r> FnOnce(Tensor<'r>, [Tensor<'r>; N], [Tensor<'r>; M]) -> [Tensor<'r>; N],
) -> Result<[Tensor<'b>; N]> {
    let builder = carried[0].builder;
    let operands = [&[builder.integer(I32, 1)], &carried[..], &fixed].concat();
    let types: Vec<_> = operands.iter().map(|x| x.ty()).collect();
    let condition = Builder::function(&types, |_, x| {
        vec![x[0].le(MAX_TERMS) & x[1].gt(TOLERANCE).any(&Axes::from_iter(0..x[1].rank()))]
    })?;
    let body = Builder::function(&types, |_, x| {
        let next = step(
            x[0].convert(F64),
            std::array::from_fn(|i| x[1 + i]),
            std::array::from_fn(|i| x[1 + N + i]),
        );
        [&[x[0] + 1], &next[..]].concat()
    })?;
    let results =
        builder.try_add(While { condition: condition.into(), body: body.into() }, &operands)?;
    Ok(std::array::from_fn(|i| results[1 + i]))
}

/// Floats of one type as f64 tensors of one shape.
fn prepared<const N: usize>(operands: [Tensor; N]) -> Result<[Tensor; N]> {
    let sum = operands[1..].iter().fold(operands[0], |sum, &x| sum + x);
    sum.builder.status()?;
    require!(sum.element().is_float(), "expected float elements, found {}", sum.ty());
    Ok(operands.map(|x| x.convert(F64).broadcast_to(&sum.sizes())))
}

/// Keeps Lentz's method from dividing by zero.
fn nonzero(x: Tensor) -> Tensor {
    x.eq(0).select(1e-300, x)
}

pub struct Gamma<'b> {
    pub lower: Tensor<'b>,
    pub upper: Tensor<'b>,
    /// The derivative of `lower` by `a`.
    pub lower_by_a: Tensor<'b>,
    /// The derivative by `a` of the `x` that keeps `lower` as it is.
    pub sample_by_a: Tensor<'b>,
}

/// The sum of `x^n / (a (a + 1) .. (a + n))`, and the derivative of its logarithm by `a`.
fn gamma_series<'b>(a: Tensor<'b>, x: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
    let first = 1 / a;
    let start = [a.full_like(1), first, -first, first, -first * first];
    let [.., sum, slope] = converge(start, [a, x], |n, [_, term, rate, sum, slope], [a, x]| {
        let (term, rate) = (term * x / (a + n), rate - 1 / (a + n));
        [term / sum, term, rate, sum + term, slope + term * rate]
    })?;
    Ok([sum, slope / sum])
}

/// Legendre's fraction, and the derivative of its logarithm by `a`.
fn gamma_fraction<'b>(a: Tensor<'b>, x: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
    let (first, zero) = (1 / (x + 1 - a), a.full_like(0));
    // Each of the method's two ratios is followed by the derivative of its logarithm.
    let start = [a.full_like(1), a.full_like(1e300), zero, first, first, first, first];
    let [.., value, rate] =
        converge(start, [a, x], |n, [_, c, c_rate, d, d_rate, value, rate], [a, x]| {
            let (numerator, denominator) = (n * (a - n), x + 2 * n + 1 - a);
            let next_c = nonzero(denominator + numerator / c);
            let next_d = 1 / nonzero(denominator + numerator * d);
            let c_rate = ((n - numerator * c_rate) / c - 1) / next_c;
            let d_rate = (1 - (n + numerator * d_rate) * d) * next_d;
            let (factor, change) = (next_c * next_d, c_rate + d_rate);
            let error = (factor - 1).abs().max(change.abs() / 16);
            [error, next_c, c_rate, next_d, d_rate, value * factor, rate + change]
        })?;
    Ok([value, rate])
}

pub fn gamma<'b>(a: Tensor<'b>, x: Tensor<'b>) -> Result<Gamma<'b>> {
    let (element, [a, x]) = (a.element(), prepared([a, x])?);
    let is_defined = a.gt(0) & x.ge(0);
    let (is_near, is_far) = (is_defined & x.lt(a + 1), is_defined & x.ge(a + 1) & x.is_finite());
    let series = gamma_series(is_near.select(a, 1), is_near.select(x, 0))?;
    let fraction = gamma_fraction(is_far.select(a, 1), is_far.select(x, 1e9))?;
    let [ratio, rate] = [0, 1].map(|i| is_near.select(series[i], fraction[i]));

    // `part` is the lower function near zero, and the upper one beyond.
    let is_inside = x.gt(0) & x.is_finite() & a.is_finite();
    let part = is_inside.select((a * x.log() - x - lgamma(a)).exp() * ratio, 0);
    let rate = is_inside.select(rate + x.log() - digamma(a), 0);
    let rate = is_near.select(rate, -rate);
    let finish = |y: Tensor<'b>| is_defined.select(y, f64::NAN).convert(element);
    // At zero these vanish whatever `a` is, as in TensorFlow.
    let vanishing = |y: Tensor<'b>| x.eq(0).select(0, finish(y));
    let by_a = vanishing(part * rate);
    let by_x = || finish((a.eq(1).select(0, (a - 1) * x.log()) - x - lgamma(a)).exp());
    let refusing = |y: Tensor<'b>| {
        y.with_some_slopes(|| [], &[a, x], "a derivative of the incomplete gamma function")
    };
    Ok(Gamma {
        lower: vanishing(is_near.select(part, 1 - part)).with_slopes(|| [[a, by_a], [x, by_x()]]),
        upper: finish(is_near.select(1 - part, part)).with_slopes(|| [[a, -by_a], [x, -by_x()]]),
        lower_by_a: refusing(by_a),
        sample_by_a: refusing(vanishing(-x * ratio * rate)),
    })
}

pub fn beta<'b>(a: Tensor<'b>, b: Tensor<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let density = || {
        let [a, b, x] = [a, b, x].map(|own| own.convert(F64));
        let powers =
            a.eq(1).select(0, (a - 1) * x.log()) + b.eq(1).select(0, (b - 1) * (-x).log1p());
        (powers + lgamma(a + b) - lgamma(a) - lgamma(b)).exp()
    };
    Ok(beta_fraction(a, b, x)?.with_some_slopes(
        || [[x, density()]],
        &[a, b],
        "the parameters of the incomplete beta function",
    ))
}

fn beta_fraction<'b>(a: Tensor<'b>, b: Tensor<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let (element, [a, b, x]) = (a.element(), prepared([a, b, x])?);
    let is_defined = a.gt(0) & b.gt(0) & x.ge(0) & x.le(1);
    // If one parameter is zero, all the mass is at one end.
    let has_limit = a.min(b).eq(0) & a.max(b).gt(0) & x.gt(0) & x.lt(1);
    let limit = has_limit.select(a.eq(0).convert(F64), f64::NAN);
    let scale = (a * x.log() + b * (-x).log1p() + lgamma(a + b) - lgamma(a) - lgamma(b)).exp();
    // The fraction converges quickly below the mean, and the function is symmetric.
    let is_low = x.lt((a + 1) / (a + b + 2));
    let (a, b) = (is_low.select(a, b), is_low.select(b, a));
    let x = is_defined.select(is_low.select(x, 1 - x), 0);

    let (one, first) = (x.full_like(1), 1 / nonzero(1 - (a + b) * x / (a + 1)));
    let [.., fraction] = converge(
        [one, one, first, first],
        [a, b, x],
        |n, [mut error, mut c, mut d, mut value], [a, b, x]| {
            let even = n * (b - n) * x / ((a + 2 * n - 1) * (a + 2 * n));
            let odd = -(a + n) * (a + b + n) * x / ((a + 2 * n) * (a + 2 * n + 1));
            for numerator in [even, odd] {
                (c, d) = (nonzero(1 + numerator / c), 1 / nonzero(1 + numerator * d));
                (error, value) = ((c * d - 1).abs(), value * c * d);
            }
            [error, c, d, value]
        },
    )?;
    let part = scale * fraction / a;
    Ok(is_defined.select(is_low.select(part, 1 - part), limit).convert(element))
}
