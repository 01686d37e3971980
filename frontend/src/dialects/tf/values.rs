//! Ops that make tensors, pass them on, or tell their shapes.

use hlo::ElementType::I32;
use hlo::{Result, Tensor};

use super::{Lowering, many, one};
use crate::lower::Source;

pub const OPS: &[Lowering] = &[
    one("Const", constant),
    formula!("Identity", |x| x),
    many("IdentityN", |op| Ok(op.operands.clone())),
    formula!("Size", |op, [x]| op
        .builder
        .integer(op.element_or("out_type", I32)?, x.len() as i128)),
];

fn constant<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let dense = op.dense("value")?;
    Ok(op.builder.constant(dense.value.clone()).broadcast_to(&dense.ty.dims))
}
