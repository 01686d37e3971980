//! How much arithmetic an op stands for, where open sizes have their hints. What that takes is for a machine to say.

use smallvec::SmallVec;

use crate::ops::pick;
use crate::{Dim, Function, Node, Op, Shape};

fn product(sizes: impl IntoIterator<Item = Dim>) -> u64 {
    sizes.into_iter().fold(1, |product, size| product.saturating_mul(size.hint() as u64))
}

/// The arithmetic operations of one run of a node. A multiply-add counts two and any function one.
/// Moves and library calls count nothing, a loop counts one iteration, and a `case` its dearest
/// branch.
pub fn arithmetic(function: &Function, node: &Node) -> u64 {
    let operands: SmallVec<[_; 4]> = node.operands.iter().map(|&x| function.ty(x)).collect();
    let results: SmallVec<[_; 2]> = node.results().map(|x| function.ty(x)).collect();
    of_op(&node.op, &operands, &results)
}

/// As [`arithmetic`], for an op with operands and results of these types.
pub(crate) fn of_op(op: &Op, operands: &[&Shape], results: &[&Shape]) -> u64 {
    let operand = |position: usize| operands[position];
    let written = results.first().map_or(Dim::ZERO, |result| result.len());
    let regions = op.regions();
    let each_region = || regions.iter().map(|region| total_arithmetic(region));
    let body = || each_region().fold(0, u64::saturating_add);
    let window = |axes: &[crate::ops::WindowAxis]| product(axes.iter().map(|axis| axis.size));
    let (elements, each) = match op {
        Op::Fma(_) => (written, 2),
        op if op.is_elementwise() => (written, 1),
        Op::Dot(op) => (written * 2, product(pick(&operand(0).dims, &op.lhs_contracting))),
        Op::Convolution(op) => {
            (written * 2, product(pick(&operand(1).dims, &op.kernel[..op.kernel.len() - 1])))
        }
        Op::Extension(op) => (Dim::ONE, op.arithmetic(operands)),
        Op::Reduce(_) | Op::Map(_) => (operand(0).len(), body()),
        Op::ReduceWindow(op) => (written, body().saturating_mul(window(&op.window))),
        Op::SelectAndScatter(op) => (operand(1).len(), window(&op.window)),
        Op::Scatter(_) => (operand(results.len() + 1).len(), body()),
        Op::Sort(op) => (written, operand(0).dims[op.axis].hint().max(1).ilog2().into()),
        Op::TopK(_) => (operand(0).len(), 1),
        Op::While(_) => (Dim::ONE, body()),
        Op::Case(_) => (Dim::ONE, each_region().max().unwrap_or(0)),
        _ => (Dim::ZERO, 0),
    };
    each.saturating_mul(elements.hint() as u64)
}

pub fn total_arithmetic(function: &Function) -> u64 {
    function.nodes().iter().map(|node| arithmetic(function, node)).fold(0, u64::saturating_add)
}
