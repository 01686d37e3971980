//! The small dialects that surround StableHLO in exported models.

use hlo::ops::{Check, Placeholder};
use hlo::{Result, require};

use super::{Lowering, Rule, many, one, pass_through, row, stablehlo, terminator};
use crate::lower::{Source, Tensors};
use crate::math::bits;

pub const FUNC: &[Lowering] = &[
    row("call", Rule::Call(|call| call.text("callee"))).syntax("$callee ( % )"),
    terminator("return"),
];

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
