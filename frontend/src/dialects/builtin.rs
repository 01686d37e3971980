//! The small dialects that surround StableHLO in exported models.

use hlo::ops::{Binary, Check, Placeholder};
use hlo::{Result, require};

use super::{Lowering, Rule, many, one, pass_through, row, stablehlo, terminator};
use crate::lower::{Source, Tensors};
use crate::math::{activation, bits};

pub const FUNC: &[Lowering] = &[
    row("call", Rule::Call(|call| call.text("callee"))).syntax("$callee ( % )").shortcut(rectifier),
    terminator("return"),
];

/// Nothing but its name says that JAX's `relu` has no slope at 0.
fn rectifier<'b>(op: &Source<'b>) -> Result<Option<crate::lower::Values<'b>>> {
    let name = op.text("callee")?;
    if !op.builder.keeps_slopes.get() || name.split('_').next() != Some("relu") {
        return Ok(None);
    }
    let mut results = op.frame.call(op.scope, op.op, op.function(name)?, op.values.clone())?;
    if let [result] = &mut results[..]
        && let Some((Binary::Maximum, [x, zero])) =
            result.as_tensor().and_then(|y| y.as_op::<Binary, 2>())
        && zero.splat().is_some_and(|zero| zero.bits(0) == 0)
    {
        *result = activation::relu(x).into();
    }
    Ok(Some(results))
}

pub const ARITH: &[Lowering] = &[one("constant", stablehlo::constant).syntax("@constant")];

pub const QUANT: &[Lowering] = &[many("stats", statistics).on_any_types()];

fn statistics<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let results = pass_through(op)?;
    let Some(range) = op.get("layerStats").filter(|_| op.keeps_statistics()) else {
        return Ok(results);
    };
    let ([x], ty) = (op.operands()?, &op.dense("layerStats")?.ty);
    require!(ty.len() == 2, "expected `layerStats` to be a minimum and a maximum, found {ty}");
    op.add_many(Placeholder::op("quantfork.stats", stablehlo::setting(range)?, x.ty()), &[x])
}

pub const OWN: &[Lowering] = &[
    // StableHLO has no such op, so it is printed as a composite of this name.
    many("check", |op| op.add_many(Check::new(op.text("message")?.into()), &op.operands)),
    // Stored quantized models may spell `chlo.mulhi` so.
    one("multiply_high", |op| op.operands().map(|[x, y]| bits::multiply_high(x, y))),
];
