//! Constants, and ops that work element by element.

use hlo::ops::{Binary, Compare, Direction, Fma, Select, Unary};
use hlo::{Kind, Result, Tensor, require};

use super::blockwise;
use crate::dialects::Quantized::{Ordered, Own, Real, Refused, Sum};
use crate::dialects::{Lowering, one};
use crate::lower::Source;
use crate::math::{bits, quantization};
use crate::source::Attribute;

macro_rules! table {
    (unary: $($unary:ident $unary_mode:ident),*; binary: $($binary:ident $binary_mode:ident),*; $($other:expr,)*) => {
        &[
            $(one(Unary::$unary.name(), |op| unary(op, Unary::$unary)).quantized($unary_mode),)*
            $(one(Binary::$binary.name(), |op| op.becomes(Binary::$binary)).quantized($binary_mode),)*
            $($other,)*
        ]
    };
}

pub const OPS: &[Lowering] = table! {
    unary:
        Abs Real, Cbrt Real, Ceil Real, Cos Real, CountLeadingZeros Refused, Exp Real, Exp2 Real,
        Expm1 Real, Floor Real, Imag Refused, IsFinite Real, Log Real, Log1p Real, Log2 Real,
        Logistic Real, Negate Real, Not Refused, PopCount Refused, Real Refused,
        RoundAwayFromZero Real, RoundToEven Real, Rsqrt Real, Sign Real, Sin Real, Sqrt Real,
        Tan Real, Tanh Real;
    binary:
        Add Sum, And Refused, Atan2 Real, Divide Real, Maximum Ordered, Minimum Ordered,
        Multiply Real, Or Refused, Power Real, Remainder Real, ShiftLeft Refused,
        ShiftRightArithmetic Refused, ShiftRightLogical Refused, Subtract Real, Xor Refused;
    one("complex", |op| op.becomes(Binary::Complex)).syntax("% :result"),
    one("fma", |op| op.becomes(Fma)).quantized(Real),
    one("constant", constant).syntax("@constant").quantized(Own).shortcut(blockwise::constant),
    one("compare", |op| op.operands().and_then(|[x, y]| comparison(op, x, y)))
        .syntax("$comparison_direction , % (? , $compare_type ?)")
        .quantized(Ordered),
    one("select", select).quantized(Ordered),
    one("clamp", clamp).quantized(Ordered),
    one("convert", convert).quantized(Own),
    one("bitcast_convert", bitcast).quantized(Own),
    one("reduce_precision", reduce_precision).syntax("% , format = @format").quantized(Real),
    one("uniform_quantize", quantize).quantized(Own).shortcut(blockwise::quantize),
    one("uniform_dequantize", dequantize).quantized(Own).shortcut(blockwise::dequantize),
};

fn unary<'b>(op: &Source<'b>, unary: Unary) -> Result<Tensor<'b>> {
    if let Some(accuracy) = op.optional("result_accuracy", "a struct", Attribute::dictionary)? {
        let is_set = |name| accuracy.float(name).is_ok_and(|tolerance| tolerance != 0.0);
        let mode = accuracy.text("mode")?;
        require!(
            mode == "TOLERANCE" || !["atol", "rtol", "ulps"].into_iter().any(is_set),
            "expected no tolerances in a `result_accuracy` of mode {mode}"
        );
    }
    op.becomes(unary)
}

pub fn constant<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [] = op.operands()?;
    dense_tensor(op, "value")
}

/// A splat becomes the broadcast of a scalar, so that it never takes memory.
pub fn dense_tensor<'b>(op: &Source<'b>, attribute: &str) -> Result<Tensor<'b>> {
    let dense = op.dense(attribute)?;
    Ok(match dense.value.splat() {
        Some(scalar) => op.builder.constant(scalar).broadcast(&dense.ty.dims, &[]),
        None => op.builder.constant(dense.value.clone()),
    })
}

pub fn comparison<'b>(op: &Source<'b>, x: Tensor<'b>, y: Tensor<'b>) -> Result<Tensor<'b>> {
    use Direction::*;
    let directions = [("EQ", Eq), ("NE", Ne), ("LT", Lt), ("LE", Le), ("GT", Gt), ("GE", Ge)];
    let direction = op.choice("comparison_direction", &directions)?;
    let order = op.optional("compare_type", "a comparison type", Attribute::text)?;
    let is_quantized = op.operand_type(0)?.quantization().is_some();
    let fits = match (order.unwrap_or("NOTYPE"), x.element().kind()) {
        ("NOTYPE", _) | ("SIGNED", Kind::Signed) | ("UNSIGNED", Kind::Unsigned | Kind::Bool) => {
            true
        }
        ("FLOAT", Kind::Float | Kind::Complex) | ("TOTALORDER", Kind::Float) => true,
        ("FLOAT" | "SIGNED" | "UNSIGNED" | "TOTALORDER", _) => is_quantized,
        _ => false,
    };
    require!(fits, "{} cannot be compared as {} (C3)", x.ty(), order.unwrap_or_default());
    let total_order = order == Some("TOTALORDER") && !is_quantized;
    op.add(Compare { direction, total_order }, &[x, y])
}

/// Repeats a scalar. Any other shape is left for the op's type rule to judge.
fn spread<'b>(x: Tensor<'b>, like: Tensor<'b>) -> Tensor<'b> {
    if x.rank() == 0 { x.broadcast(&like.sizes(), &[]) } else { x }
}

fn select<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [predicate, on_true, on_false] = op.operands()?;
    op.add(Select, &[spread(predicate, on_true), on_true, on_false])
}

fn clamp<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [low, x, high] = op.operands()?;
    let raised = op.add(Binary::Maximum, &[x, spread(low, x)])?;
    op.add(Binary::Minimum, &[raised, spread(high, x)])
}

fn convert<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    quantization::convert(x, op.operand_type(0)?, op.result_type(0)?)
}

fn bitcast<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x], element) = (op.operands()?, op.result_element()?);
    require!(
        x.element().is_complex() == element.is_complex(),
        "cannot reinterpret between real and complex types (C2)"
    );
    Ok(x.bitcast_with_slopes(element))
}

fn reduce_precision<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let (exponent_bits, mantissa_bits) = (op.size("exponent_bits")?, op.size("mantissa_bits")?);
    require!(exponent_bits > 0, "expected at least one exponent bit (C2)");
    Ok(bits::reduce_precision(x, exponent_bits, mantissa_bits))
}

fn quantize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x], from, to) = (op.operands()?, op.operand_type(0)?, op.result_type(0)?);
    let real = from.quantization().map_or(x.element(), |from| from.expressed);
    require!(
        to.quantization().is_some_and(|to| to.expressed == real),
        "expected a quantized result that expresses {real}, found {to} (C2)"
    );
    quantization::convert(x, from, to)
}

fn dequantize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x], from) = (op.operands()?, op.operand_type(0)?);
    let wrong = || hlo::Error::new(format!("expected a quantized operand, found {from} (I1)"));
    Ok(quantization::dequantize(x, from.quantization().ok_or_else(wrong)?))
}
