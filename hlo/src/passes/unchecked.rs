//! Drops a function's checks, and the work that only they need.

use crate::{Builder, Function, Op, Result};

pub fn without_checks(function: &Function) -> Result<Function> {
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        builder.inline_with(function, parameters, |node, operands| {
            if let Op::Check(_) = node.op {
                return Ok(Vec::new());
            }
            let mut op = node.op.clone();
            for region in op.regions_mut().into_iter().filter(|region| region.has_side_effect()) {
                *region = without_checks(region)?.into();
            }
            Ok(builder.try_add(op, operands)?.into_vec())
        })
    })
}
