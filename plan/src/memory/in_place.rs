//! Which operand's memory a result could have.

use hlo::{Dim, Function, Node, Op, Shape, Value};
use rustc_hash::FxHashMap;

use super::arena::Slot;
use super::block::{Draft, aliases};
use crate::fusion::{as_frame, is_step, is_tiny, is_unrolled, updated_operands};
use crate::ops::{Fusion, FusionKind};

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
            op if let Some(fusion) = op.extension::<Fusion>() => {
                node.operands[origin(&fusion.body, fusion.body.results()[position])?]
            }
            _ => *node.operands[updated_operands(node)].get(position)?,
        };
    }
    function.parameter_index(value)
}

/// Whether a region makes a result while it still needs a parameter, and so cannot put it in its place.
pub fn is_copied_back(region: &Function, result: usize, parameter: usize) -> bool {
    let root = |mut value: Value| {
        while let Some(node) = region.node(value).filter(|node| aliases(region, node)) {
            value = node.operands[0];
        }
        value
    };
    let result = root(region.results()[result]);
    let Some(birth) = region.node_index(result).filter(|_| origin(region, result).is_none()) else {
        return false;
    };
    let is_old = |value: &Value| root(*value) == region.parameters()[parameter];
    let (maker, later) = (&region.nodes()[birth], &region.nodes()[birth + 1..]);
    let in_step = maker.op.extension().map_or(vec![false; maker.operands.len()], read_in_step);
    maker.operands.iter().zip(in_step).any(|(operand, in_step)| is_old(operand) && !in_step)
        || later.iter().flat_map(|node| &node.operands).chain(region.results()).any(is_old)
}

/// For each operand of a kernel, whether an element is read only for the results at its position,
/// or for the reductions of its row, which come first.
fn read_in_step(fusion: &Fusion) -> Vec<bool> {
    let Fusion { kind, body } = fusion;
    let has_rows = matches!(kind, FusionKind::Rows(_));
    let suits = (has_rows || matches!(kind, FusionKind::Loop | FusionKind::Contraction))
        && body.node(body.results()[0]).and_then(as_frame).is_none();
    let mut in_step = vec![suits; body.value_count()];
    for node in body.nodes().iter().rev() {
        let keeps_step = match node.op {
            Op::Reduce(_) => has_rows && !is_unrolled(body, node),
            _ => is_step(node) && in_step[node.result().index()],
        };
        node.operands.iter().for_each(|operand| in_step[operand.index()] &= keeps_step);
    }
    body.parameters().iter().map(|parameter| in_step[parameter.index()]).collect()
}

/// Tensors that agree in this have their elements at the same offsets.
fn footprint(ty: &Shape) -> (Dim, Dim) {
    (ty.len(), ty.bytes())
}

/// Whether a kernel may write the result in `output` over what it reads in `input`.
pub fn may_overwrite(draft: &Draft, node: &Node, input: Slot, output: Slot) -> bool {
    let function = draft.block.function;
    let written = node.results().find(|&result| draft.slot(result) == output);
    let (Some(fusion), Some(written)) = (node.op.extension(), written) else {
        return false;
    };
    node.operands.iter().zip(read_in_step(fusion)).all(|(&operand, in_step)| {
        draft.slot(operand) != input
            || in_step && footprint(function.ty(operand)) == footprint(function.ty(written))
    })
}

/// For each result of a kernel, a dead intermediate value that it can be written over. The stores
/// then go to lines that the loads have just brought into the cache.
pub fn overwritten_operands(draft: &Draft, node: &Node, fusion: &Fusion) -> Vec<Option<Value>> {
    let function = draft.block.function;
    let (spare, in_step) = (draft.spare_operands(node), read_in_step(fusion));
    let mut free = FxHashMap::<_, Vec<_>>::default();
    for (position, &operand) in node.operands.iter().enumerate() {
        let ty = function.ty(operand);
        // The block's parameters and results are left to meet their destinations without a copy.
        let is_intermediate = draft.births.contains_key(&draft.slot(operand)) && !is_tiny(ty);
        if spare[position] && in_step[position] && is_intermediate {
            free.entry(footprint(ty)).or_default().push(operand);
        }
    }
    let take = |result: Value| {
        let is_returned = draft.deaths[result.index()] == function.nodes().len();
        free.get_mut(&footprint(function.ty(result))).filter(|_| !is_returned)?.pop()
    };
    node.results().map(take).collect()
}
