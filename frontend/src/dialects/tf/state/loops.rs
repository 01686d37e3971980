//! Loops.

use hlo::{Result, require};
use rustc_hash::FxHashMap;

use super::{Lowering, on_values, truth};
use crate::limits;
use crate::lower::{Body, Source, Values};
use crate::source::Op;

pub const OPS: &[Lowering] = &[
    on_values("While", while_loop).stateful(),
    on_values("StatelessWhile", while_loop),
    on_values("XlaWhile", while_loop).calling_unchecked(),
    on_values("WhileRegion", while_loop).stateful(),
];

/// The condition and the body of `op`, if it is a loop.
fn bodies<'b>(source: &Source<'b>, op: &'b Op) -> Result<[Body<'b>; 2]> {
    let named = |name| source.function(op.attributes.text(name)?).map(Body::Function);
    match &op.regions[..] {
        [condition, body] => Ok([Body::Region(condition), Body::Region(body)]),
        _ => Ok([named("cond")?, named("body")?]),
    }
}

/// For each result of a body, whether it is plainly the parameter at its position.
fn unchanged<'b>(source: &Source<'b>, body: Body<'b>, depth: usize) -> Vec<bool> {
    let region = match body {
        Body::Region(region) => Some(region),
        Body::Function(function) => function.body.as_ref(),
    };
    // Past a limit, lowering the body fails.
    let is_allowed = depth < limits::NESTING && source.scope.count_steps(1).is_ok();
    let Some(region) = region.filter(|_| is_allowed) else { return Vec::new() };
    let mut positions: FxHashMap<_, _> = region.parameters.iter().copied().zip(0..).collect();
    for op in &region.ops {
        let passes = match op.name.strip_prefix("tf.") {
            Some("Identity" | "IdentityN") => vec![true; op.operands.len()],
            Some(name) if OPS.iter().any(|row| row.name == name) => bodies(source, op)
                .map_or(Vec::new(), |[_, body]| unchanged(source, body, depth + 1)),
            _ => continue,
        };
        for ((operand, result), passes) in op.operands.iter().zip(op.results.clone()).zip(passes) {
            if let Some(&position) = positions.get(operand).filter(|_| passes) {
                positions.insert(result, position);
            }
        }
    }
    let yielded = region.ops.last().into_iter().flat_map(|end| &end.operands);
    yielded.zip(0..).map(|(value, position)| positions.get(value) == Some(&position)).collect()
}

fn while_loop<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [condition, body] = bodies(op, op.op)?;
    op.repeat(
        &op.values,
        &unchanged(op, body, 0),
        |scope, arguments| {
            let verdict = condition.run(op, scope, arguments)?;
            require!(verdict.len() == 1, "expected one result from the condition");
            truth(op, scope, verdict[0])
        },
        |scope, arguments| body.run(op, scope, arguments),
    )
}
