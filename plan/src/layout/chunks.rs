//! A huge tensor that one product makes and another consumes, such as the scores of attention, is
//! made a few batches or rows at a time. It then stays in the cache and takes little memory.
//!
//! A loop cuts one axis. Its body is laid out in turn, which may cut the next.

use std::collections::BTreeMap;

use hlo::ops::{Broadcast, Dot, Reshape, Transpose, other_axes, reshape_groups};
use hlo::{Builder, Dim, Function, Node, Op, Result, Tensor, Value};
use machine::tuning::chunks::*;

const MOST_NODES: usize = 64;

/// The nodes that are computed in chunks, and what they read.
struct Chain {
    /// For each node, in order, the axis of its result that is cut.
    members: BTreeMap<usize, usize>,
    inputs: Vec<Value>,
    rows: usize,
}

/// The axis of an operand that goes with `axis` of the result, if any does. `None` if the node
/// cannot be cut there.
fn operand_axis(
    function: &Function,
    node: &Node,
    axis: usize,
    position: usize,
) -> Option<Option<usize>> {
    let (operand, result) = (function.ty(node.operands[position]), function.ty(node.result()));
    Some(match &node.op {
        op if op.is_elementwise() => Some(axis),
        Op::Broadcast(op) => {
            op.axes.iter().position(|&to| to == axis).filter(|&from| operand.dims[from] != 1)
        }
        Op::Transpose(op) => Some(op.permutation[axis]),
        Op::Reduce(op) if node.operands.len() == 2 => {
            (position == 0).then(|| other_axes(operand.rank(), &op.axes)[axis])
        }
        Op::Reshape(_) => {
            let (from, _) = reshape_groups(&operand.dims, &result.dims)
                .into_iter()
                .find(|(_, to)| to.contains(&axis))?;
            let size = from.clone().map(|other| operand.dims[other]).product::<Dim>();
            Some(
                from.into_iter()
                    .find(|&other| operand.dims[other] == size && size == result.dims[axis])?,
            )
        }
        Op::Dot(dot) if axis < dot.lhs_batch.len() => {
            Some([&dot.lhs_batch, &dot.rhs_batch][position][axis])
        }
        Op::Dot(dot) => free_axes(function, node, dot)
            .find(|free| free.0 == axis)
            .map(|(_, side, own)| (side == position).then_some(own))?,
        _ => return None,
    })
}

/// Each free axis of a dot: that of the result, the operand that has it, and its axis there.
fn free_axes(
    function: &Function,
    node: &Node,
    dot: &Dot,
) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
    let [lhs, rhs] = [0, 1].map(|side| function.ty(node.operands[side]).rank());
    let free = dot
        .lhs_free(lhs)
        .into_iter()
        .map(|axis| (0, axis))
        .chain(dot.rhs_free(rhs).into_iter().map(|axis| (1, axis)));
    (dot.lhs_batch.len()..).zip(free).map(|(result, (side, axis))| (result, side, axis))
}

/// The size of the tensor that a dot consumes, the axis of its result to cut, and into what pieces.
fn cut(function: &Function, node: &Node) -> Option<(usize, usize, usize)> {
    let Op::Dot(dot) = &node.op else { return None };
    let (result, operands) = (
        function.ty(node.result()).fixed()?,
        [0, 1].map(|side| function.ty(node.operands[side]).fixed()),
    );
    let operands = [operands[0].as_ref()?, operands[1].as_ref()?];
    let operand = |side: usize| operands[side];
    let side = (0..2).find(|&side| operand(side).bytes() >= HUGE_BYTES.max(4 * result.bytes()))?;
    let bytes = operand(side).bytes();
    let (axis, chunks) = match (0..dot.lhs_batch.len()).find(|&axis| result.dims[axis] > 1) {
        // The overlap of uneven chunks would repeat whole batches.
        Some(axis) => (
            axis,
            (bytes.div_ceil(CHUNK_BYTES).min(result.dims[axis])..)
                .find(|&chunks| result.dims[axis].is_multiple_of(chunks))?,
        ),
        None => {
            let (axis, ..) = free_axes(function, node, dot)
                .filter(|free| free.1 == side)
                .max_by_key(|free| result.dims[free.0])?;
            let size = (2 * operand(1 - side).bytes()).clamp(CHUNK_BYTES, MOST_CHUNK_BYTES);
            let chunks = Some(bytes.div_ceil(size)).filter(|&chunks| chunks > LEAST_ROW_CHUNKS)?;
            (axis, chunks.min(result.dims[axis] / LEAST_ROWS))
        }
    };
    (chunks > 1).then(|| (operand(side).len(), axis, result.dims[axis].div_ceil(chunks)))
}

/// For each value, whether it has `len` elements or comes from such a value by no product.
fn followers(function: &Function, len: usize) -> Vec<bool> {
    let mut follows = vec![false; function.value_count()];
    for node in function.nodes() {
        let inherits =
            !matches!(node.op, Op::Dot(_)) && node.operands.iter().any(|x| follows[x.index()]);
        node.results()
            .for_each(|x| follows[x.index()] = inherits || function.ty(x).len().hint() >= len);
    }
    follows
}

struct Users {
    /// For each value, how many read it, and the last node that does.
    counts: Vec<u32>,
    last: Vec<Option<usize>>,
}

impl Users {
    fn new(function: &Function) -> Self {
        let mut last = vec![None; function.value_count()];
        for (number, node) in function.nodes().iter().enumerate() {
            node.operands.iter().for_each(|operand| last[operand.index()] = Some(number));
        }
        Self { counts: function.use_counts(), last }
    }

    /// The only user of a node, if it has as many elements and an axis that goes with this `axis`.
    fn next(&self, function: &Function, number: usize, axis: usize) -> Option<(usize, usize)> {
        let value = function.nodes()[number].result();
        let user = self.last[value.index()].filter(|_| self.counts[value.index()] == 1)?;
        let node = &function.nodes()[user];
        let ty = function.ty(node.results().next()?);
        let position = node.operands.iter().position(|&x| x == value)?;
        let goes_with =
            |&own: &usize| operand_axis(function, node, own, position) == Some(Some(axis));
        let own =
            (0..ty.rank()).find(goes_with).filter(|_| ty.len() == function.ty(value).len())?;
        Some((user, own))
    }
}

impl Chain {
    /// The chain that ends with the dot at `number`, or with what follows from it and is better
    /// done in chunks too. `known` keeps the [`followers`] for each size.
    fn new(
        function: &Function,
        users: &Users,
        known: &mut BTreeMap<usize, Vec<bool>>,
        number: usize,
    ) -> Option<Self> {
        let (len, mut axis, rows) = cut(function, &function.nodes()[number])?;
        let (follows_huge, uses) =
            (known.entry(len).or_insert_with(|| followers(function, len)), &users.counts);
        // A move costs nothing there, and what needs more of the huge tensor cannot wait.
        let mut path = vec![number];
        while let Some((user, own_axis)) = users.next(function, path[path.len() - 1], axis)
            && let node = &function.nodes()[user]
            && (matches!(node.op, Op::Transpose(_))
                || node.operands.iter().any(|x| follows_huge[x.index()]))
        {
            path.push(user);
            axis = own_axis;
        }
        let root = path[path.len() - 1];
        let last = &function.nodes()[root];
        let is_huge = |value: Value| function.ty(value).len().hint() >= len;
        let mut chain = Self { members: BTreeMap::new(), inputs: Vec::new(), rows };

        // For each node that the members read: the axis that they all cut, and how many they are.
        let mut pending = BTreeMap::from([(root, (Some(axis), uses[last.result().index()]))]);
        while let Some((number, (axis, readers))) = pending.pop_last() {
            let node = &function.nodes()[number];
            let axes = axis.and_then(|axis| {
                (0..node.operands.len())
                    .map(|i| operand_axis(function, node, axis, i))
                    .collect::<Option<Vec<_>>>()
            });
            // A constant is stored already, and is read in chunks as an argument is.
            if let Op::Constant(_) = node.op {
                continue;
            }
            // Layers share their broadcast constants and masks, which cost nothing to repeat.
            let joins = (readers == uses[node.result().index()]
                || matches!(node.op, Op::Broadcast(_) | Op::Iota(_)))
                && (path.contains(&number) || follows_huge[node.result().index()]);
            let (Some(axis), Some(axes), true) = (axis, axes, joins) else {
                if node.results().any(is_huge) || chain.members.len() > MOST_NODES {
                    return None;
                }
                continue;
            };
            chain.members.insert(number, axis);
            for (&operand, axis) in node.operands.iter().zip(axes) {
                // The chain starts at a product of small operands, even if another chain made them.
                let is_start = matches!(node.op, Op::Dot(_)) && !is_huge(operand);
                let axis = axis.filter(|_| !is_start);
                if let Some(producer) = function.node_index(operand) {
                    let entry = pending.entry(producer).or_insert((axis, 0));
                    *entry = (entry.0.filter(|_| entry.0 == axis), entry.1 + 1);
                }
            }
        }
        let operands = chain.members.keys().flat_map(|&number| &function.nodes()[number].operands);
        chain.inputs = operands
            .copied()
            .filter(|&x| function.node_index(x).is_none_or(|n| !chain.members.contains_key(&n)))
            .collect();
        chain.inputs.sort_by_key(|value| value.index());
        chain.inputs.dedup();
        let products = chain
            .members
            .keys()
            .filter(|&&number| matches!(function.nodes()[number].op, Op::Dot(_)));
        (products.count() > 1).then_some(chain)
    }

    /// The last chunk may overlap the one before, and then writes the same values again.
    fn build<'b>(&self, function: &Function, inputs: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let (&root, &root_axis) = self.members.last_key_value().expect("the root is a member");
        let (builder, ty) = (inputs[0].builder, function.ty(function.nodes()[root].result()));
        // A loop's operand is stored, so a transposed one would be copied whole.
        let apart = |&x: &Tensor<'b>| match x.as_op::<Transpose, 1>() {
            Some((op, [source])) => (source, op.permutation),
            None => (x, (0..x.rank()).collect()),
        };
        let (sources, orders): (Vec<_>, Vec<_>) = inputs.iter().map(apart).unzip();
        builder.repeat(
            ty.dims[root_axis].div_ceil(self.rows),
            &[builder.zeros(ty)],
            &sources,
            |step, whole, sources| {
                let inputs = Vec::from_iter(
                    sources.iter().zip(&orders).map(|(x, order)| x.transpose(order)),
                );
                let starts = |rank: usize, axis: usize| -> Vec<_> {
                    (0..rank)
                        .map(|other| {
                            if other == axis { step * self.rows as i64 } else { step.full_like(0) }
                        })
                        .collect()
                };
                let cut = |whole, axis: usize| {
                    let mut sizes = Tensor::sizes(whole);
                    sizes[axis] = self.rows.into();
                    whole.dynamic_slice(&starts(sizes.len(), axis), &sizes)
                };
                let mut chunks: BTreeMap<Value, Tensor> = BTreeMap::new();
                for (&number, &axis) in &self.members {
                    let node = &function.nodes()[number];
                    let operand = |(position, value): (usize, &Value)| {
                        let Some(input) = self.inputs.iter().position(|other| other == value)
                        else {
                            return chunks[value];
                        };
                        let Some(Some(axis)) = operand_axis(function, node, axis, position) else {
                            return inputs[input];
                        };
                        cut(inputs[input], axis)
                    };
                    let operands: Vec<_> = node.operands.iter().enumerate().map(operand).collect();
                    let mut op = node.op.clone();
                    if let Op::Broadcast(Broadcast { dims, .. }) | Op::Reshape(Reshape { dims }) =
                        &mut op
                    {
                        dims[axis] = self.rows.into();
                    }
                    let mut chunk = step.builder.add(op, &operands);
                    if let Op::Iota(_) = node.op {
                        chunk = cut(chunk, axis);
                    }
                    chunks.insert(node.result(), chunk);
                }
                let chunk = chunks[&function.nodes()[root].result()];
                Ok(vec![whole[0].dynamic_update_slice(chunk, &starts(ty.rank(), root_axis))])
            },
        )
    }
}

/// The function with loops in place of such chains, or `None` if it has none.
pub fn in_chunks(function: &Function) -> Result<Option<Function>> {
    if function.value_types().all(|ty| ty.bytes().hint() < HUGE_BYTES) {
        return Ok(None);
    }
    let (users, mut known) = (Users::new(function), BTreeMap::new());
    let chain = |number: usize| {
        let chain = Chain::new(function, &users, &mut known, number)?;
        Some((function.nodes()[*chain.members.last_key_value()?.0].result(), chain))
    };
    let chains: BTreeMap<_, _> = (0..function.nodes().len()).filter_map(chain).collect();
    if chains.is_empty() {
        return Ok(None);
    }
    let rebuilt =
        Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
            let mut known: BTreeMap<_, _> =
                function.parameters().iter().copied().zip(parameters.iter().copied()).collect();
            builder.inline_with(function, parameters, |node, operands| {
                let results = match node.results().next().and_then(|result| chains.get(&result)) {
                    Some(chain) => chain.build(
                        function,
                        &chain.inputs.iter().map(|input| known[input]).collect::<Vec<_>>(),
                    )?,
                    None => builder.try_add(node.op.clone(), operands)?.into_vec(),
                };
                known.extend(node.results().zip(results.iter().copied()));
                Ok(results)
            })
        });
    rebuilt.map(Some)
}
