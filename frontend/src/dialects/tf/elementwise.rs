//! Ops that work element by element. Operands broadcast as in NumPy.

use hlo::ElementType::Bool;
use hlo::{Dim, Error, Result, Tensor};

use super::arguments::{common_shape, of_shape};
use super::state::objects;
use super::{Lowering, one};
use crate::lower::{ShapeValue, Source};
use crate::math::special::{self, conjugate};
use crate::math::{activation, arithmetic, bits, incomplete, inverse};

pub const UNARY: &[Lowering] = &[
    formula!("Abs", |x| arithmetic::abs(x)),
    formula!("Acos", |x| inverse::acos(x)),
    formula!("Acosh", |x| inverse::acosh(x)),
    formula!("Angle", |z| z.imag().atan2(z.real())),
    formula!("Asin", |x| inverse::asin(x)),
    formula!("Asinh", |x| inverse::asinh(x)),
    formula!("Atan", |x| inverse::atan(x)),
    formula!("Atanh", |x| inverse::atanh(x)),
    formula!("BesselI0", |x| special::bessel_i0e(x) * x.abs().exp()),
    formula!("BesselI0e", |x| special::bessel_i0e(x)),
    formula!("BesselI1", |x| special::bessel_i1e(x) * x.abs().exp()),
    formula!("BesselI1e", |x| special::bessel_i1e(x)),
    formula!("Bitcast", |op, [x]| x.bitcast_with_slopes(op.element("type")?)),
    one("Cast", cast).shortcut(objects::cast),
    formula!("Ceil", |x| arithmetic::rounded(x, Tensor::ceil)),
    formula!("ComplexAbs", |z| z.abs()),
    formula!("Conj", |z| conjugate(z)),
    formula!("Cos", |x| x.cos()),
    formula!("Cosh", |x| special::cosh(x)),
    formula!("Digamma", |x| digamma(x)),
    formula!("Erf", |x| x.erf()),
    formula!("Erfc", |x| special::erfc(x)),
    formula!("Erfinv", |x| special::erf_inv(x)),
    formula!("Exp", |x| x.exp()),
    formula!("Expm1", |x| x.expm1()),
    formula!("Floor", |x| arithmetic::rounded(x, Tensor::floor)),
    formula!("Imag", |z| z.imag()),
    formula!("Inv", |x| 1 / x),
    formula!("Invert", |x| !x),
    formula!("IsFinite", |x| x.is_finite()),
    formula!("IsInf", |x| bits::equals_infinity(x.abs())),
    formula!("IsNan", |x| x.is_nan()),
    formula!("Lgamma", |x| special::lgamma(x)),
    formula!("Log", |x| x.log()),
    formula!("Log1p", |x| x.log1p()),
    formula!("LogicalNot", |x| !x),
    formula!("Ndtri", |p| special::normal_quantile(p)),
    formula!("Neg", |x| -x),
    formula!("PopulationCount", |x| x.pop_count().convert(hlo::ElementType::U8)),
    formula!("Real", |z| z.real()),
    formula!("Reciprocal", |x| 1 / x),
    formula!("Rint", |x| arithmetic::rounded(x, Tensor::round_to_even)),
    formula!("Round", |x| arithmetic::rounded(x, Tensor::round_to_even)),
    formula!("Rsqrt", |x| x.rsqrt()),
    formula!("Sign", |x| x.eq(0).select(0, arithmetic::sign(x))),
    formula!("Sin", |x| x.sin()),
    formula!("Sinh", |x| special::sinh(x)),
    formula!("Sqrt", |x| x.sqrt()),
    formula!("Square", |x| x * x),
    formula!("Tan", |x| x.tan()),
];

/// A row for two operands, which says so if their shapes do not broadcast.
macro_rules! binary {
    ($name:literal, |$x:ident, $y:ident| $body:expr) => {
        formula!($name, |$x, $y| {
            common_shape(&$x.sizes(), &$y.sizes())?;
            $body
        })
    };
}

pub const BINARY: &[Lowering] = &[
    binary!("Add", |x, y| x + y),
    binary!("AddV2", |x, y| x + y),
    binary!("Atan2", |y, x| y.atan2(x)),
    binary!("BitwiseAnd", |x, y| x & y),
    binary!("BitwiseOr", |x, y| x | y),
    binary!("BitwiseXor", |x, y| x ^ y),
    binary!("Complex", |x, y| x.complex(y)),
    one("Div", |op| divide(op, |x, y| x / y)),
    binary!("DivNoNan", |x, y| y.eq(0).select(0, x / y)),
    one("FloorDiv", |op| floored(op, arithmetic::floor_divide, |x, y| x / y)),
    one("FloorMod", |op| floored(op, arithmetic::floor_remainder, |x, y| x % y)),
    binary!("Greater", |x, y| x.gt(y)),
    binary!("GreaterEqual", |x, y| x.ge(y)),
    binary!("Igamma", |a, x| incomplete::gamma(a, x)?.lower),
    binary!("IgammaGradA", |a, x| incomplete::gamma(a, x)?.lower_by_a),
    binary!("Igammac", |a, x| incomplete::gamma(a, x)?.upper),
    binary!("LeftShift", |x, y| x << shift(y)),
    binary!("Less", |x, y| x.lt(y)),
    binary!("LessEqual", |x, y| x.le(y)),
    binary!("LogicalAnd", |x, y| x & y),
    binary!("LogicalOr", |x, y| x | y),
    binary!("Maximum", |x, y| x.max(y).with_slopes(|| [[x, x.ge(y)], [y, !x.ge(y)]])),
    binary!("Minimum", |x, y| x.min(y).with_slopes(|| [[x, x.le(y)], [y, !x.le(y)]])),
    one("Mod", |op| divide(op, |x, y| x % y)),
    binary!("Mul", |x, y| x * y),
    binary!("MulNoNan", |x, y| y.eq(0).select(0, x * y)),
    binary!("NextAfter", |x, y| bits::next_after(x, y)),
    binary!("Polygamma", |n, x| special::polygamma(n, x)),
    one("Pow", power),
    binary!("RandomGammaGrad", |a, x| incomplete::gamma(a, x)?.sample_by_a),
    one("RealDiv", |op| divide(op, |x, y| x / y)),
    binary!("RightShift", |x, y| x >> shift(y)),
    binary!("SquaredDifference", |x, y| conjugate(x - y) * (x - y)),
    binary!("Sub", |x, y| x - y),
    one("TruncateDiv", |op| divide(op, |x, y| arithmetic::rounded(x / y, arithmetic::truncate))),
    one("TruncateMod", |op| divide(op, |x, y| x % y)),
    binary!("Xdivy", |x, y| x.eq(0).select(0, x / y)),
    binary!("Xlog1py", |x, y| x.eq(0).select(0, x * y.log1p())),
    binary!("Xlogy", |x, y| x.eq(0).select(0, x * y.log())),
    binary!("Zeta", |s, q| special::zeta(s, q)),
    one("Equal", equal),
    one("NotEqual", |op| Ok(!equal(op)?)),
    formula!("ApproximateEqual", |op, [x, y]| {
        arithmetic::abs(x - y).lt(op.float_or("tolerance", 1e-5)?)
    }),
    one("AddN", sum).shortcut(objects::sum),
    one("AccumulateNV2", sum),
    formula!("Betainc", |a, b, x| incomplete::beta(a, b, x)?),
    formula!("ClipByValue", |x, low, high| activation::as_clipped(
        x.min(high).max(low),
        x,
        [low, high]
    )),
    formula!("SelectV2", |which, x, y| which.select(x, y)),
    one("Select", select),
];

/// A gradient takes either the incoming gradient `g` and the op's operand `x`, or its result `y`.
/// `SigmoidGrad` and `TanhGrad` leave it to their caller to conjugate that.
pub const ACTIVATIONS: &[Lowering] = &[
    formula!("Elu", |x| activation::elu(x)),
    formula!("LeakyRelu", |op, [x]| x.gt(0).select(x, x * op.float_or("alpha", 0.2)?)),
    formula!("Relu", |x| activation::relu(x)),
    formula!("Relu6", |x| activation::bounded(x, 0.0, 6.0)),
    formula!("Selu", |x| activation::selu(x)),
    formula!("Sigmoid", |x| x.logistic()),
    formula!("Softplus", |x| activation::softplus(x)),
    formula!("Softsign", |x| x / (x.abs() + 1)),
    formula!("Tanh", |x| x.tanh()),
    formula!("EluGrad", |g, y| y.lt(0).select(g * (y + 1), g)),
    formula!("InvGrad", |y, g| masked(g, -g * conjugate(y * y))),
    formula!("LeakyReluGrad", |op, [g, x]| x.gt(0).select(g, g * op.float_or("alpha", 0.2)?)),
    formula!("ReciprocalGrad", |y, g| masked(g, -g * conjugate(y * y))),
    formula!("Relu6Grad", |g, x| (x.gt(0) & x.lt(6)).select(g, 0)),
    formula!("ReluGrad", |g, x| x.gt(0).select(g, 0)),
    formula!("RsqrtGrad", |y, g| masked(g, -0.5 * (g * conjugate(y)) * conjugate(y * y))),
    formula!("SeluGrad", |g, y| g * activation::selu_slope(y)),
    formula!("SigmoidGrad", |y, g| g * y * (1 - y)),
    formula!("SoftplusGrad", |g, x| g * x.logistic()),
    formula!("SoftsignGrad", |g, x| g / special::square(x.abs() + 1)),
    formula!("SqrtGrad", |y, g| masked(g, 0.5 * g / conjugate(y))),
    formula!("TanhGrad", |y, g| g * (1 - y * y)),
];

/// Where the incoming gradient is zero so is the result, even at a pole.
fn masked<'b>(incoming: Tensor<'b>, result: Tensor<'b>) -> Tensor<'b> {
    incoming.eq(0).select(0, result)
}

/// Of its poles, TensorFlow gives a sign to the one at zero.
fn digamma(x: Tensor) -> Tensor {
    x.eq(0).select(f64::NEG_INFINITY, special::digamma(x))
}

fn divide<'b>(
    op: &Source<'b>,
    formula: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let [x, y] = op.operands()?;
    let count = common_shape(&x.sizes(), &y.sizes())?.iter().product();
    if y.element().is_integer() {
        op.check_unless_empty(count, y.ne(0), "division by zero", &[]);
    }
    Ok(formula(x, y))
}

/// Shape arithmetic gives its result as sizes, also by a divisor that only the check keeps from 0.
fn floored<'b>(
    op: &Source<'b>,
    formula: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
    on_sizes: fn(Dim, Dim) -> Dim,
) -> Result<Tensor<'b>> {
    let result = divide(op, formula)?;
    if !op.scope.is_open_arithmetic(result) || !result.element().is_signed() {
        return Ok(result);
    }
    let least = i64::from(!op.frame.raises(op.op));
    match op.operands()?.map(|x| op.builder.evaluate_sizes(x.broadcast_to(&result.sizes()))) {
        [Some(x), Some(y)] if y.iter().all(|&y| y != 0 && y.is_at_least(least)) => {
            let sizes = Vec::from_iter(x.into_iter().zip(y).map(|(x, y)| on_sizes(x, y)));
            Ok(ShapeValue { ty: result.ty(), sizes }.tensor(op.builder))
        }
        _ => Ok(result),
    }
}

fn power<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, y] = op.operands()?;
    let count = common_shape(&x.sizes(), &y.sizes())?.iter().product();
    if y.element().is_integer() {
        op.check_unless_empty(
            count,
            y.ge(0),
            "an integer cannot be raised to the negative power {}",
            &[y],
        );
    }
    Ok(x.pow(y))
}

/// A vector chooses whole rows.
fn select<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [which, x, y] = op.operands()?;
    if !op.is_tflite() {
        of_shape(y, &x.sizes(), "the second choice")?;
        let rank = if which.rank() > 1 { x.rank() } else { which.rank().min(x.rank()) };
        of_shape(which, &x.sizes()[..rank], "the condition")?;
    }
    Ok(if which.rank() == 1 { which.broadcast(&x.sizes(), &[0]) } else { which }.select(x, y))
}

fn cast<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x], element) = (op.operands()?, op.element("DstT")?);
    Ok(match element {
        Bool if x.element().is_complex() => x.real().ne(0),
        Bool if x.element() != Bool => x.ne(0),
        _ if op.flag_or("Truncate", false)? => bits::truncate_for(x, element).convert(element),
        _ => x.convert(element),
    })
}

/// TensorFlow clamps the amount of a shift to the width.
fn shift(amount: Tensor) -> Tensor {
    amount.clamp(0, amount.element().bits() - 1)
}

fn equal<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, y] = op.operands()?;
    match common_shape(&x.sizes(), &y.sizes()) {
        Ok(_) => Ok(x.eq(y)),
        Err(error) if error.doubt.is_some() || op.flag_or("incompatible_shape_error", true)? => {
            Err(error)
        }
        Err(_) => Ok(op.builder.integer(Bool, 0)),
    }
}

fn sum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (&first, rest) =
        op.operands.split_first().ok_or_else(|| Error::new("expected at least one operand"))?;
    rest.iter().try_fold(first, |sum, &x| Ok(sum + of_shape(x, &first.sizes(), "each operand")?))
}
