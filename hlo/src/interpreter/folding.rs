//! Evaluation at compile time, within a budget.

use std::cell::Cell;

use super::{Interpreter, no_custom_calls};
use crate::ops::{Barrier, pick};
use crate::{Builder, Literal, Op, Tensor, Type};

/// What visiting a node costs, in the unit of [`work`].
pub(super) const NODE_WORK: u64 = 32;
/// The budget of one [`Builder::evaluate`]: a few tenths of a second.
const EVALUATION_WORK: u64 = 1 << 25;

/// Roughly how many operations on elements an op takes. Control flow counts only its own part.
pub(crate) fn work(op: &Op, operands: &[&Type], results: &[&Type]) -> u64 {
    let product =
        |sizes: &[usize]| sizes.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    let total = |types: &[&Type]| types.iter().fold(0usize, |sum, ty| sum.saturating_add(ty.len()));
    let sizes = |window: &[crate::ops::WindowAxis]| {
        product(&window.iter().map(|axis| axis.size).collect::<Vec<_>>())
    };
    let body = op.regions().iter().map(|region| region.nodes().len()).sum::<usize>().max(1);
    let (read, written) = (total(operands), total(results));
    let elements = match op {
        Op::Constant(_)
        | Op::Reshape(_)
        | Op::Materialize(_)
        | Op::Barrier(_)
        | Op::While(_)
        | Op::Case(_)
        | Op::Fusion(_) => 0,
        Op::Reduce(_) | Op::Scan(_) | Op::Map(_) | Op::Scatter(_) => {
            product(&[read.max(written), body])
        }
        Op::Sort(_) | Op::TopK(_) => product(&[read, body, read.max(2).ilog2() as usize]),
        Op::ReduceWindow(op) => product(&[written, body, sizes(&op.window)]).max(read),
        Op::SelectAndScatter(op) => {
            product(&[operands[1].len(), body, sizes(&op.window)]).max(read)
        }
        Op::Dot(op) => {
            product(&[written, product(&pick(&operands[0].dims, &op.lhs_contracting)).max(1)])
        }
        Op::Convolution(op) => {
            let outputs = operands[1].dims[op.kernel[op.kernel.len() - 1]];
            product(&[written, (operands[1].len() / outputs.max(1)).max(1)]).max(read)
        }
        Op::Contract(op) => {
            op.loop_sizes(operands[0], operands[1]).map_or(0, |sizes| product(&sizes)).max(written)
        }
        Op::Fft(_) | Op::Cholesky(_) | Op::TriangularSolve(_) => {
            product(&[read.max(written), results[0].dims.iter().copied().max().unwrap_or(1)])
        }
        _ => written,
    };
    (elements as u64).saturating_add(NODE_WORK)
}

/// The results of an op on constants, unless they take more than `budget` or a custom call.
pub(crate) fn fold(
    op: &Op,
    operands: Vec<Literal>,
    results: &[&Type],
    budget: u64,
) -> Option<Vec<Literal>> {
    Interpreter { custom_calls: &no_custom_calls, fuel: Cell::new(budget) }
        .apply(op, operands, results)
        .ok()
}

impl Builder {
    /// The value of `tensor`, unless it depends on a parameter or a custom call or takes long to
    /// compute. Answers are remembered, so asking along a chain takes linear time in all.
    pub fn evaluate(&self, tensor: Tensor<'_>) -> Option<Literal> {
        let interpreter =
            Interpreter { custom_calls: &no_custom_calls, fuel: Cell::new(EVALUATION_WORK) };
        let (function, mut known) = (self.view(), self.evaluated.borrow_mut());
        let mut pending = vec![tensor.value];
        while let Some(&value) = pending.last() {
            if known.contains_key(&value) {
                pending.pop();
                continue;
            }
            // One result of a barrier does not depend on the other operands.
            if let Some(node) = function.node(value).filter(|node| node.op == Barrier.into()) {
                let operand = node.operands[value.index() - node.result().index()];
                match known.get(&operand).cloned() {
                    Some(same) => _ = known.insert(value, same),
                    None => pending.push(operand),
                }
                continue;
            }
            let is_variable = |operand| matches!(known.get(operand), Some(None));
            let Some(node) =
                function.node(value).filter(|node| !node.operands.iter().any(is_variable))
            else {
                known.insert(value, None);
                continue;
            };
            let waiting = pending.len();
            pending.extend(node.operands.iter().filter(|operand| !known.contains_key(operand)));
            if pending.len() > waiting {
                continue;
            }
            let operands =
                node.operands.iter().filter_map(|operand| known[operand].clone()).collect();
            let types: Vec<_> = node.results().map(|result| function.ty(result)).collect();
            let mut results =
                interpreter.apply(&node.op, operands, &types).unwrap_or_default().into_iter();
            known.extend(node.results().map(|result| (result, results.next())));
        }
        known[&tensor.value].clone()
    }
}

#[cfg(test)]
mod tests {
    use crate::ElementType::I32;
    use crate::{Builder, Type};

    #[test]
    fn evaluates_a_long_chain() {
        let builder = Builder::new();
        let sum = (0..50_000).fold(builder.scalar(I32, 0.0), |sum, _| sum + 2);
        assert_eq!(builder.evaluate(sum).unwrap().i128(0), 100_000);
    }

    #[test]
    fn gives_up_on_parameters_and_on_large_tensors() {
        let builder = Builder::new();
        assert_eq!(builder.evaluate(builder.parameter(Type::scalar(I32)) + 1), None);
        assert_eq!(builder.evaluate(builder.iota(Type::new(I32, &[1 << 29]), 0).sum(&[0])), None);
    }
}
