//! The axes along which an op falls into independent parts, or into parts whose results combine.

use crate::ops::{Binary, IndexAxes, WindowAxis, other_axes};
use crate::{Function, Node, Op, Value};

/// Axes of one size that must be split alike, each as a tensor and its axis. The results are numbered after
/// the operands. An axis in no factor stays whole.
pub type Factor = Vec<(usize, usize)>;

#[derive(Default)]
pub struct Factors {
    pub kept: Vec<Factor>,
    /// No result has these.
    pub reduced: Vec<Factor>,
    pub combine: Option<Binary>,
}

pub fn factors(function: &Function, node: &Node) -> Factors {
    let tensors = Vec::from_iter(node.operands.iter().copied().chain(node.results()));
    let (dims, result) = (|tensor: usize| &function.ty(tensors[tensor]).dims, node.operands.len());
    if node.operands.is_empty() || result == tensors.len() {
        return Factors::default();
    }
    let own = || {
        (0..tensors.len())
            .filter(|tensor| !(result - node.op.capture_count()..result).contains(tensor))
    };
    // The same axis of every tensor that has so many, where it is as long in all of them.
    let aligned = |is_free: &dyn Fn(usize) -> bool| {
        let factor = |axis: usize| {
            Factor::from_iter(own().filter(|&x| axis < dims(x).len()).map(|x| (x, axis)))
        };
        let is_even = |factor: &Factor| {
            factor.iter().any(|pair| pair.0 == result)
                && factor.iter().all(|&(x, axis)| dims(x)[axis] == dims(0)[axis])
        };
        let kept =
            (0..dims(0).len()).filter(|&axis| is_free(axis)).map(factor).filter(is_even).collect();
        Factors { kept, ..Factors::default() }
    };
    let from_first = |pairs: &mut dyn Iterator<Item = (usize, usize)>| {
        let even = pairs.filter(|&(from, to)| dims(0)[from] == dims(result)[to]);
        Factors {
            kept: even.map(|(from, to)| vec![(0, from), (result, to)]).collect(),
            ..Factors::default()
        }
    };
    let is_single =
        |window: &WindowAxis| window.size == 1 && window.stride == 1 && window.padding.is_none();
    let rank = dims(0).len();
    match &node.op {
        op if op.is_elementwise() => aligned(&|_| true),
        Op::Map(_)
        | Op::Bitcast(_)
        | Op::Slice(_)
        | Op::DynamicSlice(_)
        | Op::DynamicUpdateSlice(_) => aligned(&|_| true),
        Op::Reverse(op) => aligned(&|axis| !op.axes.contains(&axis)),
        Op::Pad(op) => aligned(&|axis| op.padding[axis].is_none()),
        Op::Concatenate(op) => aligned(&|axis| axis != op.axis),
        Op::Sort(op) => aligned(&|axis| axis != op.axis),
        Op::TopK(_) => aligned(&|axis| axis + 1 < rank),
        Op::Fft(op) => aligned(&|axis| axis + op.lengths.len() < rank),
        Op::Cholesky(_) | Op::TriangularSolve(_) => aligned(&|axis| axis + 2 < rank),
        Op::CustomCall(call) if call.target.starts_with("lapack_") => {
            aligned(&|axis| axis + 2 < rank)
        }
        Op::ReduceWindow(op) => aligned(&|axis| is_single(&op.window[axis])),
        Op::SelectAndScatter(op) => aligned(&|axis| is_single(&op.window[axis])),
        Op::Broadcast(op) => from_first(&mut op.axes.iter().copied().enumerate()),
        Op::Transpose(op) => from_first(&mut op.permutation.iter().copied().zip(0..)),
        Op::Reduce(op) => {
            let count = node.results().len();
            let factor =
                |(axis, to)| (0..count).flat_map(|x| [(x, axis), (result + x, to)]).collect();
            let combine =
                op.body.as_monoid().filter(|&op| is_identity(function, node.operands[1], op));
            Factors {
                kept: other_axes(rank, &op.axes).into_iter().zip(0..).map(factor).collect(),
                reduced: op.axes.iter().map(|&axis| vec![(0, axis)]).collect(),
                combine,
            }
        }
        Op::Dot(op) => {
            let pair = |(&left, &right): (&usize, &usize)| vec![(0, left), (1, right)];
            let free = [op.lhs_free(rank), op.rhs_free(dims(1).len())].into_iter().enumerate();
            let free =
                free.flat_map(|(side, axes)| axes.into_iter().map(move |axis| vec![(side, axis)]));
            let kept = op.lhs_batch.iter().zip(&op.rhs_batch).map(pair).chain(free).zip(0..);
            Factors {
                kept: kept.map(|(factor, axis)| [factor, vec![(result, axis)]].concat()).collect(),
                reduced: op.lhs_contracting.iter().zip(&op.rhs_contracting).map(pair).collect(),
                combine: Some(Binary::Add),
            }
        }
        Op::Convolution(op) => {
            let (last, has_groups) = (rank - 1, [op.batch_groups > 1, op.feature_groups > 1]);
            let batch = (!has_groups[0]).then(|| vec![(0, op.input[0]), (result, op.output[0])]);
            let features = (has_groups == [false; 2])
                .then(|| vec![(1, op.kernel[last]), (result, op.output[last])]);
            let summed =
                (!has_groups[1]).then(|| vec![(0, op.input[last]), (1, op.kernel[last - 1])]);
            Factors {
                kept: batch.into_iter().chain(features).collect(),
                reduced: Vec::from_iter(summed),
                combine: Some(Binary::Add),
            }
        }
        Op::Gather(op) => {
            let (paired, looked_up) = indexed(&op.axes, [0, 1, result], dims);
            Factors { kept: [paired, looked_up].concat(), ..Factors::default() }
        }
        Op::Scatter(op) if node.results().len() == 1 => {
            let (paired, reduced) = indexed(&op.axes, [0, 1, 2], dims);
            let kept =
                paired.into_iter().map(|factor| [&factor[..], &[(result, factor[0].1)]].concat());
            Factors { kept: kept.collect(), reduced, combine: op.body.as_monoid() }
        }
        _ => Factors::default(),
    }
}

fn is_identity(function: &Function, initial: Value, op: Binary) -> bool {
    function.splat(initial).is_some_and(|x| op.identity(x.ty().element) == Some(x.bits(0)))
}

/// The factors of a gather or scatter that its operand has, with that first, and those that it lacks.
fn indexed<'f>(
    axes: &IndexAxes,
    [operand, indices, windows]: [usize; 3],
    dims: impl Fn(usize) -> &'f crate::Sizes,
) -> (Vec<Factor>, Vec<Factor>) {
    let (mut paired, mut others) = (Vec::new(), Vec::new());
    for (axis, &place) in axes.operand_window(dims(operand).len()).into_iter().zip(&axes.window) {
        if !axes.start_map.contains(&axis) && dims(operand)[axis] == dims(windows)[place] {
            paired.push(vec![(operand, axis), (windows, place)]);
        }
    }
    let batch = other_axes(dims(indices).len(), &[axes.index_vector]);
    for (axis, place) in batch.into_iter().zip(other_axes(dims(windows).len(), &axes.window)) {
        match axes.indices_batching.iter().position(|&own| own == axis) {
            Some(own) => paired.push(vec![
                (operand, axes.operand_batching[own]),
                (indices, axis),
                (windows, place),
            ]),
            None => others.push(vec![(indices, axis), (windows, place)]),
        }
    }
    (paired, others)
}
