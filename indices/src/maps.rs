//! Movement ops as maps from the indices of a result to those of an operand.

use hlo::ops::{IndexAxes, inverse_permutation};
use hlo::{Dim, Function, Node, Op, Sizes};

use crate::{Index, Point, Terms};

/// The point of a view's operand, unless its lanes are not evenly spaced. A dynamic slice has `starts`.
pub fn through_view(
    terms: &mut impl Terms,
    function: &Function,
    node: &Node,
    starts: &[Index],
    point: &Point,
) -> Option<Point> {
    let (dims, source) = (&function.ty(node.result()).dims, &function.ty(node.operands[0]).dims);
    if source.iter().all(|&dim| dim == 1) {
        return Some(Point::fixed(source, 0));
    }
    if let Some(indices) = point.indices_in(dims, terms) {
        return Some(Point::new(
            source,
            view_indices(&node.op, source, starts, indices),
            point.lanes,
        ));
    }

    // Lanes may still run over the end of an axis into the next, if the view keeps them together.
    let position_of = |moved: Option<usize>| {
        let indices = (0..dims.len()).map(|axis| Index::from(i64::from(Some(axis) == moved)));
        Index::linear(&view_indices(&node.op, source, starts, indices.collect()), source)
    };
    let origin = position_of(None);
    let (mut runs, mut strides) = (Sizes::new(), Vec::new());
    for axis in (0..dims.len()).filter(|&axis| dims[axis] != 1) {
        let stride = position_of(Some(axis)).constant - origin.constant;
        if let (Some(run), Some(outer)) = (runs.last_mut(), strides.last_mut())
            && *outer == stride * dims[axis]
        {
            (*run, *outer) = (*run * dims[axis], stride);
        } else {
            runs.push(dims[axis]);
            strides.push(stride);
        }
    }
    let position = point
        .indices_in(&runs, terms)?
        .iter()
        .zip(strides)
        .fold(origin, |sum, (index, stride)| sum.plus(index, stride));
    Some(Point::new(&[source.iter().product::<Dim>()], vec![position], point.lanes))
}

fn view_indices(op: &Op, source: &[Dim], starts: &[Index], indices: Vec<Index>) -> Vec<Index> {
    let each = |index: &dyn Fn(usize) -> Index| (0..source.len()).map(index).collect();
    match op {
        Op::Broadcast(op) => each(&|axis| {
            if source[axis] == 1 { Index::zero() } else { indices[op.axes[axis]].clone() }
        }),
        Op::Transpose(op) => {
            inverse_permutation(&op.permutation).iter().map(|&axis| indices[axis].clone()).collect()
        }
        Op::Slice(op) => each(&|axis| &indices[axis] * op.strides[axis] + op.starts[axis]),
        Op::Reverse(op) => each(&|axis| match op.axes.contains(&axis) {
            true => Index::from(source[axis] - 1) - &indices[axis],
            false => indices[axis].clone(),
        }),
        Op::Window(op) => each(&|axis| {
            (&indices[axis] * op.strides[axis])
                .plus(&indices[source.len() + axis], op.dilations[axis])
        }),
        Op::DynamicSlice(_) => each(&|axis| starts[axis].clone() + &indices[axis]),
        other => unreachable!("{} is no view", other.name()),
    }
}

/// Where a point of the operand of a pad lies in its result, if the lanes are evenly spaced there.
/// The pad only adds edges.
pub fn inside_frame(
    terms: &mut impl Terms,
    function: &Function,
    node: &Node,
    point: &Point,
) -> Option<Index> {
    let Op::Pad(op) = &node.op else { unreachable!("a frame is a pad") };
    let (inside, whole) = (function.ty(node.operands[0]), function.ty(node.result()));
    let (mut runs, mut strides, mut origin) = (Sizes::new(), Sizes::new(), Dim::ZERO);
    for ((&dim, padding), stride) in inside.dims.iter().zip(&op.padding).zip(whole.strides()) {
        origin += padding.low * stride;
        let outer = if padding.is_none() { strides.pop().and(runs.pop()) } else { None };
        runs.push(outer.unwrap_or(Dim::ONE) * dim);
        strides.push(stride);
    }
    let indices = point.indices_in(&runs, terms)?.into_iter().zip(strides);
    Some(indices.fold(origin.into(), |sum: Index, (index, stride)| sum.plus(&index, stride)))
}

/// Where an index lies with respect to some elements.
pub enum Placement {
    Inside(Index),
    Outside,
    /// The nearest of them, which is not always the index itself.
    Either(Index),
}

/// Places `index` among `count` elements that lie `step` apart from zero. `None` if its lanes may
/// lie on both sides.
pub fn place(
    terms: &mut impl Terms,
    index: &Index,
    count: Dim,
    step: usize,
    lanes: usize,
) -> Option<Placement> {
    let last = (count - 1) * step;
    let (least, greatest) = terms.range_over(index, lanes);
    if greatest.is_below(0) || least.is_above(last) {
        return Some(Placement::Outside);
    }
    if step == 1 && least.is_at_least(0) && greatest.is_at_most(last) {
        return Some(Placement::Inside(index.clone()));
    }
    if index.lane != 0 {
        return None;
    }
    let clamped = terms.clamp(index, Dim::ZERO, last);
    terms.divide(&clamped, step, 1).map(Placement::Either)
}

/// Where the indices of a gather or scatter, whose shape is `dims`, have one entry of the start for `batch`.
pub fn index_entry(
    axes: &IndexAxes,
    dims: &[Dim],
    batch: &[Index],
    entry: usize,
    lanes: usize,
) -> Point {
    let mut at = batch.to_vec();
    if axes.index_vector < dims.len() {
        at.insert(axes.index_vector, entry.into());
    }
    Point::new(dims, at, lanes)
}

/// The indices into the operand of a gather or scatter, before its starts are added.
pub fn window_indices(
    axes: &IndexAxes,
    rank: usize,
    batch: &[Index],
    windows: &[Index],
) -> Vec<Index> {
    let mut indices = vec![Index::zero(); rank];
    axes.operand_window(rank)
        .into_iter()
        .zip(&axes.window)
        .for_each(|(axis, &walker)| indices[axis] = windows[walker].clone());
    for (&axis, &walker) in axes.operand_batching.iter().zip(&axes.indices_batching) {
        indices[axis] = batch[walker - usize::from(walker > axes.index_vector)].clone();
    }
    indices
}
