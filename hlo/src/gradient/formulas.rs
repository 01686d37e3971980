//! Long element-wise formulas, as a special function is once it is written out.
//!
//! The way back through one needs many of its values. Computing them again from its inputs costs less than keeping them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Pass;
use crate::ops::Barrier;
use crate::{Function, Node, Op, Tensor, Value};

const LEAST_OPS_FOR_AN_INPUT: usize = 12;
/// Fewer elements cost little to keep.
const LEAST_LEN: usize = 1024;

/// A gradient comes to the values of a formula only through its result.
#[derive(Default)]
pub struct Formula {
    values: FxHashSet<Value>,
    inputs: FxHashSet<Value>,
    /// Of the first of its nodes.
    start: usize,
}

fn is_pointwise(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Unary(_) | Op::Binary(_) | Op::Fma(_) | Op::Select(_) | Op::Compare(_) | Op::Convert(_)
    )
}

/// By their results.
pub fn find(function: &Function, carries: &[bool]) -> FxHashMap<Value, Formula> {
    let is_part =
        |node: &Node| is_pointwise(node) && function.ty(node.result()).len().hint() >= LEAST_LEN;
    // The one formula that has read each value so far, or `None` if anything else has.
    let mut readers = FxHashMap::from_iter(function.results().iter().map(|&y| (y, None)));
    let mut all = FxHashMap::<Value, Formula>::default();
    let nodes = function.nodes().iter().enumerate().rev();
    for (index, node) in nodes.filter(|(_, node)| node.results().any(|y| carries[y.index()])) {
        let end = is_part(node)
            .then(|| readers.get(&node.result()).copied().flatten().unwrap_or(node.result()));
        for &x in &node.operands {
            readers.entry(x).and_modify(|own| *own = own.filter(|_| *own == end)).or_insert(end);
        }
        let Some(formula) = end.map(|end| all.entry(end).or_default()) else { continue };
        let is_stored =
            |&x: &Value| !matches!(function.node(x), Some(Node { op: Op::Broadcast(_), .. }));
        formula.start = index;
        formula.values.insert(node.result());
        formula.inputs.remove(&node.result());
        formula.inputs.extend(node.operands.iter().filter(|x| carries[x.index()] && is_stored(x)));
    }
    all.retain(|_, own| own.values.len() >= LEAST_OPS_FOR_AN_INPUT * own.inputs.len().max(1));
    all
}

impl Formula {
    /// For each of its values, the operands and the result anew. It ends with the node of this number.
    pub fn again<'b>(
        &self,
        pass: &Pass<'_, 'b>,
        end: usize,
    ) -> Vec<(Value, (Vec<Tensor<'b>>, Tensor<'b>))> {
        let (builder, mut steps) = (pass.builder, Vec::new());
        let copy = |x: Value| pass.copies[x.index()].expect("it has been copied");
        // Without a barrier they would be found equal to the first ones.
        let mut anew = FxHashMap::from_iter(
            self.inputs.iter().map(|&x| (x, builder.add(Barrier, &[copy(x)]))),
        );
        for node in pass.function.nodes()[self.start..=end].iter().filter(|node| is_pointwise(node))
        {
            let (y, is_own) = (node.result(), self.values.contains(&node.result()));
            // A comparison has no gradient, and so belongs to no formula.
            if is_own
                || !pass.carries[y.index()] && node.operands.iter().any(|x| anew.contains_key(x))
            {
                let x = Vec::from_iter(
                    node.operands.iter().map(|&x| anew.get(&x).copied().unwrap_or(copy(x))),
                );
                let result = builder.add(node.op.clone(), &x);
                anew.insert(y, result);
                steps.extend(is_own.then_some((y, (x, result))));
            }
        }
        steps
    }
}
