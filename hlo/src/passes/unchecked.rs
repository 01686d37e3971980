//! Drops a function's checks, and the work that only they need.

use crate::ops::Check;
use crate::{Builder, Function, Op, Result};

pub fn without_checks(function: &Function) -> Result<Function> {
    without(function, Check::is_optional)
}

/// For a function that is only looked at: its sizes from data are left with no definition.
pub fn without_any_checks(function: &Function) -> Result<Function> {
    without(function, |_| true)
}

fn without(function: &Function, drops: fn(&Check) -> bool) -> Result<Function> {
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        builder.inline_with(function, parameters, |node, operands| {
            if let Op::Check(check) = &node.op
                && drops(check)
            {
                return Ok(Vec::new());
            }
            let mut op = node.op.clone();
            for region in op.regions_mut().into_iter().filter(|region| region.has_side_effect()) {
                *region = without(region, drops)?.into();
            }
            Ok(builder.try_add(op, operands)?.into_vec())
        })
    })
}
