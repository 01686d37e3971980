//! How much arithmetic and memory traffic an op stands for.

use crate::ops::pick;
use crate::{Function, Node, Op};

fn product(sizes: impl IntoIterator<Item = usize>) -> u64 {
    sizes.into_iter().fold(1, |product, size| product.saturating_mul(size as u64))
}

/// The arithmetic operations of one run of a node. A multiply-add counts two and any function one.
/// Moves and library calls count nothing, a loop counts one iteration, and a `case` its dearest
/// branch.
pub fn arithmetic(function: &Function, node: &Node) -> u64 {
    let operand = |position: usize| function.ty(node.operands[position]);
    let written = node.results().next().map_or(0, |result| function.ty(result).len());
    let regions = node.op.regions();
    let each_region = || regions.iter().map(|region| total_arithmetic(region));
    let body = || each_region().fold(0, u64::saturating_add);
    let window = |axes: &[crate::ops::WindowAxis]| product(axes.iter().map(|axis| axis.size));
    let (elements, each) = match &node.op {
        Op::Fma(_) => (written, 2),
        op if op.is_elementwise() => (written, 1),
        Op::Dot(op) => (2 * written, product(pick(&operand(0).dims, &op.lhs_contracting))),
        Op::Convolution(op) => {
            (2 * written, product(pick(&operand(1).dims, &op.kernel[..op.kernel.len() - 1])))
        }
        Op::Contract(op) => (2, op.loop_sizes(operand(0), operand(1)).map_or(0, product)),
        Op::Mix(op) => (2 * product(operand(0).dims[2..].iter().copied()) as usize, op.terms()),
        Op::Reduce(_) | Op::Scan(_) | Op::Map(_) => (operand(0).len(), body()),
        Op::ReduceWindow(op) => (written, body().saturating_mul(window(&op.window))),
        Op::SelectAndScatter(op) => (operand(1).len(), window(&op.window)),
        Op::Scatter(_) => (operand(node.results().len() + 1).len(), body()),
        Op::Sort(op) => (written, operand(0).dims[op.axis].max(1).ilog2().into()),
        Op::TopK(_) => (operand(0).len(), 1),
        Op::While(_) | Op::Fusion(_) => (1, body()),
        Op::Case(_) => (1, each_region().max().unwrap_or(0)),
        _ => (0, 0),
    };
    each.saturating_mul(elements as u64)
}

pub fn total_arithmetic(function: &Function) -> u64 {
    function.nodes().iter().map(|node| arithmetic(function, node)).fold(0, u64::saturating_add)
}

/// The bytes that a fusion's body must read and write, if each element moves once.
pub fn traffic(body: &Function) -> u64 {
    let mut touched: Vec<_> = body.value_types().map(|ty| ty.bytes()).collect();
    for node in body.nodes() {
        let (whole, result) = (node.operands.first().map(|x| x.index()), node.result().index());
        match (&node.op, whole) {
            (Op::Slice(_) | Op::DynamicSlice(_) | Op::Gather(_), Some(whole)) => {
                let read = body.ty(node.result()).bytes();
                touched[whole] = touched[whole].min(read);
            }
            (Op::DynamicUpdateSlice(_), Some(whole)) => {
                (touched[whole], touched[result]) = (0, body.ty(node.operands[1]).bytes());
            }
            _ => {}
        }
    }
    body.parameters().iter().chain(body.results()).map(|value| touched[value.index()] as u64).sum()
}
