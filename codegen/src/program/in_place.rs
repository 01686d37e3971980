//! Which operand's memory a result could have.

use hlo::fusion::updated_operands;
use hlo::ops::{Fusion, FusionKind};
use hlo::{Function, Node, Op, Value};

use super::arena::Slot;
use super::block::{Draft, aliases};

/// The parameter that a value is an updated version of.
pub fn origin(function: &Function, mut value: Value) -> Option<usize> {
    while let Some(node) = function.node(value) {
        let position = value.index() - node.result().index();
        value = match &node.op {
            _ if aliases(function, node) => node.operands[0],
            Op::Case(op) => {
                node.operands[1 + op
                    .branches
                    .iter()
                    .find_map(|branch| origin(branch, branch.results()[position]))?]
            }
            Op::Fusion(fusion) => {
                node.operands[origin(&fusion.body, fusion.body.results()[position])?]
            }
            _ => *node.operands[updated_operands(node)].get(position)?,
        };
    }
    function.parameter_index(value)
}

/// Whether a kernel reads each element in `input` only to compute the one that takes its place.
pub fn may_overwrite(draft: &Draft, node: &Node, input: Slot, output: Slot) -> bool {
    let Ok(Fusion { kind: FusionKind::Loop | FusionKind::Contraction, body }) =
        <&Fusion>::try_from(&node.op)
    else {
        return false;
    };
    let function = draft.block.function;
    let Some(written) = node
        .results()
        .find(|&result| draft.slot(result) == output)
        .map(|result| function.ty(result))
    else {
        return false;
    };
    let mut is_derived: Vec<_> =
        node.operands.iter().map(|&operand| draft.slot(operand) == input).collect();
    if node
        .operands
        .iter()
        .zip(&is_derived)
        .any(|(&operand, &is_read)| is_read && function.ty(operand).len() != written.len())
    {
        return false;
    }
    body.nodes().iter().all(|inner| {
        let reads = inner.operands.iter().any(|operand| is_derived[operand.index()]);
        is_derived.extend(inner.results().map(|_| reads));
        !reads || inner.op.is_elementwise() || matches!(inner.op, Op::Reshape(_) | Op::Bitcast(_))
    })
}
