//! Groups ops into fusions, each of which becomes one kernel.
//!
//! What stays outside a fusion is control flow, checks, library calls, constants, reshapes and bitcasts of
//! stored tensors, and ops on so few elements that they are done in registers.

mod access;
mod grouping;
mod order;

use crate::ops::{Fusion, FusionKind, Pad};
use crate::{Builder, Function, Node, Op, Result, Tensor, Type, Value};
pub use access::updated_operands;
use grouping::{Group, Grouping};

/// Whether a tensor is held in scalar registers: it is too small for vectors, or nearly so and
/// badly shaped for them.
pub fn is_tiny(ty: &Type) -> bool {
    let row = ty.dims.iter().rfind(|&&dim| dim != 1).map_or(1, |&dim| dim);
    !ty.element.is_complex() && !ty.is_empty() && (ty.len() < 8 || (ty.len() <= 12 && row < 4))
}

/// Whether a node outside a fusion only gives its operand's memory another type.
pub fn is_alias(op: &Op, operand: &Type, result: &Type) -> bool {
    match op {
        Op::Reshape(_) | Op::Materialize(_) => !is_tiny(result),
        Op::Bitcast(_) => {
            operand.rank() != result.rank()
                || operand.element.is_complex() != result.element.is_complex()
        }
        _ => false,
    }
}

/// Whether a node is a reduction so short that it is written out wherever it is used.
pub fn is_unrolled(function: &Function, node: &Node) -> bool {
    const MOST_ELEMENTS: usize = 4;
    matches!(node.op, Op::Reduce(_))
        && node.results().len() == 1
        && function.ty(node.operands[0]).len() <= MOST_ELEMENTS * function.ty(node.result()).len()
}

/// A pad that only adds edges. At the root of a fusion, its operand is computed straight into place.
pub fn as_frame(node: &Node) -> Option<&Pad> {
    let Op::Pad(op) = &node.op else { return None };
    op.padding
        .iter()
        .all(|axis| axis.low >= 0 && axis.high >= 0 && axis.interior == 0)
        .then_some(op)
}

pub fn fuse(function: &Function) -> Result<Function> {
    let grouping = Grouping::new(function);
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
            let results = builder.try_add(part.op(function)?, &find(&fused, &part.inputs))?;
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

    fn op(&self, function: &Function) -> Result<Op> {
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
                *region = fuse(region)?.into();
            }
        }
        Ok(op)
    }
}
