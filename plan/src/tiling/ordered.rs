//! Kernels whose root op sets the order of their work.

use hlo::ops::{self, Direction, Sort, other_axes};
use hlo::{Dim, Node, Op, Shape};
use machine::WIDEST_VECTOR;
use machine::tuning::loops::{SCATTERED_VECTORS, SHORT_AXIS};
use machine::tuning::sorting::*;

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

/// The sizes of the buffers that a fusion's kernel needs for itself.
pub fn temporaries(fusion: &Fusion) -> Vec<Dim> {
    let Some(node @ Node { op: Op::Sort(op), .. }) = fusion.body.nodes().last() else {
        return Vec::new();
    };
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
        let (dims, window) =
            (&self.body.ty(node.operands[node.results().len() + 1]).dims, &op.axes.window);
        let across = window.iter().copied().rfind(|&axis| dims[axis] != 1);
        if across.is_none_or(|axis| dims[axis].is_below(SHORT_AXIS)) {
            self.use_scalars();
        }
        let step = |axis| if Some(axis) == across { SCATTERED_VECTORS * self.lanes } else { 1 };
        let levels =
            |axes: &[usize]| axes.iter().map(|&axis| Level::new(axis, step(axis))).collect();
        let (outer, mut window): (_, Vec<_>) =
            (levels(&other_axes(dims.len(), window)), levels(window));
        super::set_open_tails(
            window.iter_mut(),
            |axis| dims[axis],
            super::vector_tail(across, self.lanes, Tail::Steps(1)),
        );
        Form::Scatter(Scatter { nest: self.nest(whole(dims), outer, 0, None), window, across })
    }

    fn sort(&mut self, op: &Sort, ty: &Shape) -> Form {
        let dims = ty.around(op.axis);
        let each_row = |tiler: &mut Self, cost: Dim| -> Nest {
            tiler.share_if_worthwhile(cost, tiler.lanes);
            tiler.nest(whole(&dims), vec![Level::new(0, 1), Level::new(2, 1)], 2, None)
        };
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
