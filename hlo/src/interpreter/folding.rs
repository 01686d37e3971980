//! Evaluation at compile time, within a budget.

use smallvec::SmallVec;

use super::{Interpreter, no_custom_calls};
use crate::ops::Barrier;
use crate::{Builder, Literal, Node, Op, Shape, Tensor, Type, cost};

/// What visiting a node costs, in the unit of [`work`].
pub(super) const NODE_WORK: u64 = 32;
/// The budget of one [`Builder::evaluate`]: a few tenths of a second.
const EVALUATION_WORK: u64 = 1 << 25;

/// Roughly how many operations on elements an op takes. Control flow counts only its own part.
pub(crate) fn work(op: &Op, operands: &[&Type], results: &[&Type]) -> u64 {
    let total = |types: &[&Type]| types.iter().fold(0usize, |sum, ty| sum.saturating_add(ty.len()));
    let arithmetic = || {
        let [operands, results] = [operands, results]
            .map(|types| -> SmallVec<[Shape; 3]> { types.iter().map(|&ty| ty.into()).collect() });
        let [operands, results] = [&operands, &results].map(SmallVec::<[_; 3]>::from_iter);
        cost::of_op(op, &operands, &results)
    };
    let (read, written) = (total(operands) as u64, total(results) as u64);
    let elements = match op {
        Op::Constant(_) | Op::Reshape(_) | Op::Barrier(_) => 0,
        Op::While(_) | Op::Case(_) | Op::Extension(_) => 0,
        // The interpreter's are the textbook algorithms.
        Op::Fft(_) | Op::Cholesky(_) | Op::TriangularSolve(_) => {
            let side = results[0].dims.iter().copied().max().unwrap_or(1);
            read.max(written).saturating_mul(side as u64)
        }
        _ if op.regions().is_empty() => arithmetic().max(written),
        _ => arithmetic().max(read).max(written),
    };
    elements.saturating_add(NODE_WORK)
}

/// The results of an op on constants, unless they take more than `budget` or a custom call.
pub(crate) fn fold(
    op: &Op,
    operands: Vec<Literal>,
    results: &[&Type],
    budget: u64,
) -> Option<Vec<Literal>> {
    Interpreter::new(&no_custom_calls, budget).apply(op, operands, results).ok()
}

impl Builder {
    /// The value of `tensor`, unless it depends on a parameter, an open size or a custom call, or takes long to
    /// compute. Answers are remembered, so asking along a chain takes linear time in all.
    pub fn evaluate(&self, tensor: Tensor<'_>) -> Option<Literal> {
        let interpreter = Interpreter::new(&no_custom_calls, EVALUATION_WORK);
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
            let is_variable = |operand: &crate::Value| matches!(known.get(operand), Some(None));
            let is_constant = |node: &&Node| {
                !node.operands.iter().any(is_variable) && node.op.open_size().is_none()
            };
            let Some(node) = function.node(value).filter(is_constant) else {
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
            let types: Vec<_> =
                node.results().map(|result| function.ty(result).to_type()).collect();
            let types = Vec::from_iter(&types);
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
