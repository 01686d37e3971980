//! Groups ops into fusions, each of which becomes one kernel.
//!
//! What stays outside a fusion is control flow, checks, library calls, constants, reshapes and bitcasts of
//! stored tensors, and ops on so few elements that they are done in registers.

mod access;
mod grouping;
mod order;

use hlo::ops::Pad;
use hlo::{Builder, Dim, Function, Node, Op, Result, Shape, Tensor, Value};
use machine::Machine;
use machine::tuning::fusion::{LEAST_VECTOR, MOST_SCALARS};
use machine::tuning::reductions::MOST_UNROLLED_ELEMENTS;

use crate::ops::{Fusion, FusionKind, is_product};

pub use access::updated_operands;
use grouping::{Group, Grouping};

/// Whether a tensor is held in scalar registers: it is too small for vectors, or nearly so and
/// badly shaped for them.
pub fn is_tiny(ty: &Shape) -> bool {
    if ty.element.is_complex() || ty.is_open() {
        return false;
    }
    let (len, row) =
        (ty.len().number(), ty.dims.iter().rfind(|&&dim| dim != 1).map_or(1, |dim| dim.number()));
    len > 0 && (len < LEAST_VECTOR || (len <= MOST_SCALARS && 2 * row < LEAST_VECTOR))
}

/// Whether a node outside a fusion only gives its operand's memory another type.
pub fn is_alias(op: &Op, operand: &Shape, result: &Shape) -> bool {
    match op {
        Op::Reshape(_) | Op::Barrier(_) => !is_tiny(result),
        Op::Bitcast(_) => {
            operand.rank() != result.rank()
                || operand.element.is_complex() != result.element.is_complex()
        }
        _ => false,
    }
}

/// Whether a node is a reduction so short that it is written out wherever it is used.
pub fn is_unrolled(function: &Function, node: &Node) -> bool {
    let Op::Reduce(op) = &node.op else { return false };
    let terms: Dim = op.axes.iter().map(|&axis| function.ty(node.operands[0]).dims[axis]).product();
    node.results().len() == 1 && terms.fixed().is_some_and(|terms| terms <= MOST_UNROLLED_ELEMENTS)
}

/// A pad that only adds edges. At the root of a fusion, its operand is computed straight into place.
pub fn as_frame(node: &Node) -> Option<&Pad> {
    let Op::Pad(op) = &node.op else { return None };
    op.padding
        .iter()
        .all(|axis| axis.low.is_at_least(0) && axis.high.is_at_least(0) && axis.interior == 0)
        .then_some(op)
}

/// The first result of a fusion's body, if it is such a pad.
pub fn frame(body: &Function) -> Option<&Node> {
    body.node(body.results()[0]).filter(|node| as_frame(node).is_some())
}

/// The results of a fusion's body, with a frame replaced by its inside.
pub fn computed_results(body: &Function) -> Vec<Value> {
    let mut results = body.results().to_vec();
    if let Some(node) = frame(body) {
        results[0] = node.operands[0];
    }
    results
}

/// The nodes that give a fusion's kernel its loops.
pub fn leaders(Fusion { kind, body }: &Fusion) -> Vec<&Node> {
    if *kind == FusionKind::Ordered {
        return Vec::from_iter(body.nodes().last());
    }
    let is_sum = |op: &Op| matches!(op, Op::Reduce(_)) || is_product(op);
    body.nodes().iter().filter(|node| is_sum(&node.op) && !is_unrolled(body, node)).collect()
}

/// Whether each element of the result comes from the operands' elements at the same position.
pub fn is_step(node: &Node) -> bool {
    node.op.is_elementwise() || matches!(node.op, Op::Reshape(_) | Op::Bitcast(_))
}

pub fn fuse(function: &Function, machine: Machine) -> Result<Function> {
    let grouping = Grouping::new(function, machine);
    let parts: Vec<_> =
        grouping.groups.iter().map(|group| Part::new(function, &grouping, group)).collect();
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let mut fused: Vec<Option<Tensor>> = vec![None; function.value_count()];
        function
            .parameters()
            .iter()
            .zip(parameters)
            .for_each(|(old, &new)| fused[old.index()] = Some(new));
        let find = |fused: &[Option<_>], values: &[Value]| -> Vec<_> {
            values
                .iter()
                .map(|value| fused[value.index()].expect("parts are ordered by their inputs"))
                .collect()
        };
        for part in order::schedule(function, &parts).into_iter().map(|number| &parts[number]) {
            builder.set_location(function.nodes()[part.root].location);
            let results =
                builder.try_add(part.op(function, machine)?, &find(&fused, &part.inputs))?;
            part.outputs.iter().zip(results).for_each(|(old, new)| fused[old.index()] = Some(new));
        }
        Ok(find(&fused, function.results()))
    })
}

/// A node of the fused function.
struct Part {
    root: usize,
    /// `None` if the root stands alone.
    kind: Option<FusionKind>,
    nodes: Vec<usize>,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

impl Part {
    fn new(function: &Function, grouping: &Grouping, group: &Group) -> Self {
        let root = &function.nodes()[group.root];
        let mut outputs: Vec<_> = root.results().collect();
        outputs.extend(group.other_outputs.iter().rev());
        let nodes: Vec<_> = group.members.iter().rev().copied().collect();
        let Some(kind) = group.kind.filter(|&kind| kind != FusionKind::Scalar || nodes.len() > 1)
        else {
            return Self {
                root: group.root,
                kind: None,
                nodes,
                inputs: root.operands.to_vec(),
                outputs,
            };
        };
        outputs.retain(|output| kind == FusionKind::Ordered || grouping.is_used[output.index()]);
        let is_outside = |value: &Value| {
            function.node_index(*value).is_none_or(|node| nodes.binary_search(&node).is_err())
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let operands =
            nodes.iter().flat_map(|&node| function.nodes()[node].operands.iter().copied());
        let inputs = operands.filter(|value| is_outside(value) && seen.insert(*value)).collect();
        Self { root: group.root, kind: Some(kind), nodes, inputs, outputs }
    }

    fn op(&self, function: &Function, machine: Machine) -> Result<Op> {
        if let Some(kind) = self.kind {
            return Ok(Fusion {
                kind,
                body: function.copy_nodes(&self.inputs, &self.nodes, &self.outputs)?.into(),
            }
            .into());
        }
        let mut op = function.nodes()[self.root].op.clone();
        if matches!(op, Op::While(_) | Op::Case(_)) {
            for region in op.regions_mut() {
                *region = fuse(region, machine)?.into();
            }
        }
        Ok(op)
    }
}
