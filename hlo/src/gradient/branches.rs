//! Branches. The way back takes the same branch, and computes again what it needs of it.

use super::{Cotangents, Pass, Step, chosen, or_zeros, placed};
use crate::ops::Case;
use crate::{Builder, Function, Op, Region, Result, require};

pub fn case<'b>(op: &Case, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let (count, varies) = (step.x.len() - 1, &step.wants[1..]);
    let wanted = Vec::from_iter(step.g.iter().map(Option::is_some));
    let operands = Vec::from_iter(step.x.iter().chain(step.g.iter().flatten()).copied());
    let types = Vec::from_iter(operands[1..].iter().map(|x| x.ty()));
    let reversed = |branch: &Region| {
        let function = Builder::try_function(&types, |builder, parameters| {
            let (x, g) = parameters.split_at(count);
            let found = Pass::forward(step.flow, builder, branch, x, varies, &wanted)?
                .backward(&placed(g, &wanted))?;
            Ok(chosen(
                &Vec::from_iter(found.into_iter().zip(x).map(|(g, &x)| or_zeros(g, x))),
                varies,
            ))
        })?;
        repeatable(&function, function.results())
    };
    let branches = op.branches.iter().map(reversed).collect::<Result<_>>()?;
    let found = step.builder.try_add(Case { branches }, &operands)?;
    Ok([None].into_iter().chain(placed(&found, varies)).collect())
}

/// What `results` need of a function, for running it once more. Its checks stay, since they may define sizes.
pub fn repeatable(function: &Function, results: &[crate::Value]) -> Result<Region> {
    let part =
        function.extract(function.parameters(), results, |node| matches!(node.op, Op::Check(_)))?;
    for node in part.nested_nodes() {
        if let Op::CustomCall(call) = &node.op {
            require!(
                !call.has_side_effect,
                "the gradient would repeat the side effect of the custom call {:?}",
                call.target
            );
        }
    }
    Ok(part.into())
}
