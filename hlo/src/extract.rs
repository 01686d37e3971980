//! Parts of a function, as functions of their own.

use rustc_hash::FxHashMap;

use crate::ops::pick;
use crate::{Builder, Function, Node, Result, Value};

impl Function {
    /// The function from `inputs` to `outputs`. Every parameter that the outputs depend on must be
    /// among the inputs, or behind one. It also has the nodes that `is_kept` picks.
    pub fn extract(
        &self,
        inputs: &[Value],
        outputs: &[Value],
        is_kept: impl Fn(&Node) -> bool,
    ) -> Result<Function> {
        let mut is_needed = vec![false; self.value_count()];
        let mut is_given = vec![false; self.value_count()];
        inputs.iter().for_each(|input| is_given[input.index()] = true);
        outputs.iter().for_each(|output| is_needed[output.index()] = true);
        let mut nodes = Vec::new();
        for (index, node) in self.nodes().iter().enumerate().rev() {
            let is_wanted =
                node.results().any(|value| is_needed[value.index()] && !is_given[value.index()]);
            if is_wanted || is_kept(node) {
                node.operands.iter().for_each(|operand| is_needed[operand.index()] = true);
                nodes.push(index);
            }
        }
        nodes.reverse();
        self.copy_nodes(inputs, &nodes, outputs)
    }

    /// The function made of the given nodes, in that order.
    pub fn copy_nodes(
        &self,
        inputs: &[Value],
        nodes: &[usize],
        outputs: &[Value],
    ) -> Result<Function> {
        Builder::try_function(&self.types(inputs), |builder, parameters| {
            let mut copies: FxHashMap<_, _> =
                inputs.iter().copied().zip(parameters.iter().copied()).collect();
            for node in nodes.iter().map(|&index| &self.nodes()[index]) {
                builder.set_location(node.location);
                let operands: smallvec::SmallVec<[_; 4]> =
                    node.operands.iter().map(|operand| copies[operand]).collect();
                for (old, new) in node.results().zip(builder.try_add(node.op.clone(), &operands)?) {
                    copies.entry(old).or_insert(new);
                }
            }
            Ok(outputs.iter().map(|output| copies[output]).collect())
        })
    }

    /// The same function with only the parameters at `positions`. It must not use the others.
    pub fn with_parameters(&self, positions: &[usize]) -> Result<Function> {
        let parameters = pick(self.parameters(), positions);
        self.extract(&parameters, self.results(), |node| node.op.has_side_effect())
    }
}
