//! The assertions of StableHLO's tests. Each becomes a custom call of its name, with the tolerance
//! as its configuration, so that the values it compares come from generated code.

use std::collections::BTreeMap;

use hlo::ops::{CustomCall, Setting};
use hlo::{Result, require};

use super::{Lowering, Quantized, many, stablehlo};
use crate::lower::{Source, Tensors};

const fn check(name: &'static str, syntax: &'static str) -> Lowering {
    many(name, lower).syntax(syntax).quantized(Quantized::Own)
}

pub const OPS: &[Lowering] = &[
    check("expect_eq", "% :operands"),
    check("expect_eq_const", "% , @expected"),
    check("expect_almost_eq", "% (? , tolerance = $tolerance ?) :operands"),
    check("expect_almost_eq_const", "% , @expected"),
    check(
        "expect_close",
        "% (? , max_ulp_difference = $max_ulp_difference ?) \
         (? , min_ulp_difference = $min_ulp_difference ?) :operands",
    ),
];

fn lower<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (target, [actual, expected]) = match op.op.name.strip_suffix("_const") {
        Some(target) => (target, [op.operands::<1>()?[0], stablehlo::dense_tensor(op, "value")?]),
        None => (&*op.op.name, op.operands()?),
    };
    require!(actual.ty() == expected.ty(), "cannot compare {} with {}", actual.ty(), expected.ty());
    let tolerance = if op.get("tolerance").is_some() { op.float("tolerance")? } else { 1e-4 };
    let ulps = |name: &str, default| {
        op.integer_or(name, default).map(|n| (name.into(), Setting::Integer(n)))
    };
    let config = Setting::Dictionary(BTreeMap::from([
        ("tolerance".into(), Setting::Float(tolerance.to_bits())),
        ulps("min_ulp_difference", 0)?,
        ulps("max_ulp_difference", 1)?,
    ]));
    let call =
        CustomCall { target: target.into(), config, results: Vec::new(), has_side_effect: true };
    op.add_many(call, &[actual, expected])
}
