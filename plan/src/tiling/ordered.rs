//! Kernels whose root op sets the order of their work.

use hlo::ops::{self, Direction, Sort, other_axes};
use hlo::{Axes, Dim, ElementType, Node, Op, Shape};
use machine::WIDEST_VECTOR;
use machine::tuning::loops::{SCATTERED_BYTES, SCATTERED_VECTORS, SHORT_AXIS};
use machine::tuning::sorting::*;
use machine::tuning::tasks::COPY_COST;

use super::{Tiler, whole};
use crate::ops::{Fusion, Scan};
use crate::schedule::{Form, Level, Nest, Network, Scatter, Tail, TopK};

/// The direction and padded length of a row, if a network sorts it. Equal integers are identical, so
/// stability costs nothing.
fn network(op: &Sort, ty: &Shape) -> Option<(Direction, usize)> {
    let (len, block) =
        (ty.dims[op.axis].fixed()?, WIDEST_VECTOR / size_of::<u32>() * BLOCK_VECTORS);
    let direction = op.integer_direction().filter(|_| len >= LEAST_NETWORK_ROW)?;
    Some((direction, len.next_power_of_two().max(block)))
}

/// Whether there are many short rows, of which no network can make use.
fn takes_exchanges(op: &Sort, ty: &Shape) -> bool {
    let [outer, len, inner] = ty.around(op.axis);
    len.fixed().is_some_and(|len| len <= MOST_EXCHANGED)
        && network(op, ty).is_none()
        && outer.hint().max(inner.hint()) >= SHORT_AXIS
}

/// The sizes of the buffers that a fusion's kernel needs for itself.
pub fn temporaries(fusion: &Fusion) -> Vec<Dim> {
    let Some(node @ Node { op: Op::Sort(op), .. }) = fusion.body.nodes().last() else {
        return Vec::new();
    };
    if takes_exchanges(op, fusion.body.ty(node.result())) {
        return Vec::new();
    }
    let bytes = |ty: &Shape| match network(op, ty) {
        Some((_, length)) => ty.bytes() / ty.dims[op.axis] * length,
        None => ty.bytes() * 2,
    };
    node.results().map(|result| bytes(fusion.body.ty(result))).collect()
}

impl Tiler<'_> {
    pub(super) fn ordered(&mut self, root: &Node) -> Form {
        match &root.op {
            Op::DynamicUpdateSlice(_) => self.update(root),
            Op::Concatenate(op) => self.concatenate(op, root),
            Op::Scatter(op) => self.scatter(op, root),
            Op::Sort(op) => self.sort(op, self.body.ty(root.result())),
            Op::TopK(op) => self.top_k(op, self.body.ty(root.operands[0])),
            op => self.scan(op.extension::<Scan>().expect("no other op is ordered"), root),
        }
    }

    fn scatter(&mut self, op: &ops::Scatter, node: &Node) -> Form {
        let (updates, axes) = (self.body.ty(node.operands[node.results().len() + 1]), &op.axes);
        let (dims, batch) = (&updates.dims, other_axes(updates.rank(), &axes.window));
        // Updates that differ on one of these axes never meet, so threads may share them out.
        let spanned = other_axes(
            self.body.ty(node.result()).rank(),
            &[&axes.collapsed[..], &axes.operand_batching].concat(),
        );
        let windows = axes
            .window
            .iter()
            .zip(&spanned)
            .filter(|pair| !axes.start_map.contains(pair.1))
            .map(|pair| *pair.0);
        let members = axes
            .indices_batching
            .iter()
            .map(|&axis| batch[axis - usize::from(axis > axes.index_vector)]);
        let mut apart = Axes::from_iter(windows.chain(members).filter(|&axis| dims[axis] != 1));
        apart.sort_unstable();
        // They go outside where the updates have them outside.
        let last_index = batch.iter().rfind(|&&axis| dims[axis] != 1 && !apart.contains(&axis));
        let is_outer = |axis: usize| {
            apart.contains(&axis)
                && (batch.contains(&axis) || last_index.is_some_and(|&last| axis < last))
        };
        let inner = Axes::from_iter(axes.window.iter().copied().filter(|&axis| !is_outer(axis)));
        let across = inner.iter().copied().rfind(|&axis| dims[axis] != 1);
        // Only the wide emitter converts halves with one instruction.
        if across.is_none_or(|axis| dims[axis].is_below(SHORT_AXIS))
            && updates.element != ElementType::F16
        {
            self.use_scalars();
        }
        let mut outer = Vec::from_iter(
            apart.iter().filter(|&&axis| is_outer(axis)).map(|&axis| Level::new(axis, 1)),
        );
        let part = SCATTERED_BYTES / updates.element.bytes();
        let is_wide = |&axis: &usize| {
            apart.contains(&axis) && dims[axis].fixed().is_some_and(|len| len >= 2 * part)
        };
        outer.extend(across.filter(is_wide).map(|axis| Level::new(axis, part)));
        let shared = outer.len();
        if shared > 0 {
            self.share_if_worthwhile(
                updates.len() * COPY_COST,
                if across.is_some() { self.lanes } else { 1 },
            );
        }
        outer
            .extend(batch.iter().filter(|&&axis| !is_outer(axis)).map(|&axis| Level::new(axis, 1)));
        let step = |axis| if Some(axis) == across { SCATTERED_VECTORS * self.lanes } else { 1 };
        let mut window = Vec::from_iter(inner.iter().map(|&axis| Level::new(axis, step(axis))));
        super::set_open_tails(
            window.iter_mut(),
            |axis| dims[axis],
            super::vector_tail(across, self.lanes, Tail::Steps(1)),
        );
        Form::Scatter(Scatter { nest: self.nest(whole(dims), outer, shared, None), window, across })
    }

    fn sort(&mut self, op: &Sort, ty: &Shape) -> Form {
        let dims = ty.around(op.axis);
        let each_row = |tiler: &mut Self, cost: Dim| -> Nest {
            tiler.share_if_worthwhile(cost, tiler.lanes);
            tiler.nest(whole(&dims), vec![Level::new(0, 1), Level::new(2, 1)], 2, None)
        };
        if takes_exchanges(op, ty) {
            let across = if dims[2].hint() >= dims[0].hint().min(self.lanes) { 2 } else { 0 };
            self.share_if_worthwhile(ty.len() * dims[1] * EXCHANGE_COST, self.lanes);
            let levels = vec![Level::new(2 - across, 1), Level::new(across, self.lanes)];
            return Form::Exchanges(self.nest(whole(&dims), levels, 2, Some(across)));
        }
        let Some((direction, length)) = network(op, ty) else {
            self.use_scalars();
            let passes = dims[1].hint().next_power_of_two().ilog2() as usize;
            return Form::MergeSort(each_row(self, ty.len() * (MERGE_COST * passes)));
        };
        let cost = dims[0] * dims[2] * length * length.ilog2().pow(2) as usize;
        let nest = each_row(self, cost);
        Form::Network(Network { nest, direction, length, block_vectors: BLOCK_VECTORS })
    }

    fn top_k(&mut self, op: &ops::TopK, ty: &Shape) -> Form {
        let [rows, length, _] = ty.around(ty.rank() - 1);
        // Insertions take one element at a time.
        self.narrow_for(Dim::ONE);
        self.share_if_worthwhile(ty.len() + rows * (INSERTION_COST * op.k * op.k), 1);
        let nest = self.nest(whole(&[rows, length]), vec![Level::new(0, 1)], 1, None);
        Form::TopK(TopK { nest, run: SKIPPED_VECTORS * self.lanes })
    }
}
