//! Which values follow from the weights alone, and the walk that the passes here share.

use hlo::ops::{Placeholder, Setting};
use hlo::{Builder, Function, Node, Op, Result, Tensor, Value};

use crate::Range;

/// A tensor may have this many more elements than it is made from, and still be stored.
const SLACK_ELEMENTS: usize = 4096;

/// The range that a `quantfork.stats` op states for the value that passes through it.
pub fn stated_range(op: &Op) -> Option<Range> {
    let call = Placeholder::call(op)?;
    match &call.config {
        Setting::Tensor(ends) if call.target == "quantfork.stats" && ends.ty().len() == 2 => {
            Some(Range { min: ends.f64(0), max: ends.f64(1) })
        }
        _ => None,
    }
}

pub struct Fixed<'f> {
    function: &'f Function,
    /// For each fixed value, about how many stored elements it is made from.
    sources: Vec<Option<usize>>,
}

impl<'f> Fixed<'f> {
    pub fn new(function: &'f Function, parameters: &[bool]) -> Self {
        let mut sources = vec![None; function.value_count()];
        for (&parameter, &is_fixed) in function.parameters().iter().zip(parameters) {
            sources[parameter.index()] = function.ty(parameter).len().fixed().filter(|_| is_fixed);
        }
        for node in function.nodes() {
            let add = |sum: usize, operand: &Value| {
                sources[operand.index()].map(|count| sum.saturating_add(count))
            };
            let count = match &node.op {
                Op::Constant(constant) => Some(constant.0.ty().len()),
                Op::While(_) | Op::Case(_) | Op::CustomCall(_) | Op::Extension(_)
                    if stated_range(&node.op).is_none() =>
                {
                    None
                }
                op if op.open_size().is_some() => None,
                _ => node.operands.iter().try_fold(0, add),
            };
            for result in node.results() {
                sources[result.index()] =
                    count.zip(function.ty(result).len().fixed()).map(|(count, len)| count.min(len));
            }
        }
        Self { function, sources }
    }

    pub fn contains(&self, value: Value) -> bool {
        self.sources[value.index()].is_some()
    }

    /// Whether the value is fixed, and not much larger than what it is made from.
    pub fn is_storable(&self, value: Value) -> bool {
        let len = self.function.ty(value).len();
        self.sources[value.index()].is_some_and(|count| len.is_at_most(count + SLACK_ELEMENTS))
    }

    /// For a loop or a branch, where the operands of its regions start, and which of them are the
    /// same storable value whenever a region runs.
    pub fn passed_in(&self, node: &Node) -> Option<(usize, Vec<bool>)> {
        let first = match node.op {
            Op::While(_) => 0,
            Op::Case(_) => 1,
            _ => return None,
        };
        let captures = node.operands.len() - node.op.capture_count();
        let is_fixed = |position| position >= captures && self.is_storable(node.operands[position]);
        Some((first, (first..node.operands.len()).map(is_fixed).collect()))
    }
}

/// What the values of a function have become in a builder.
pub struct Rebuilt<'b> {
    builder: &'b Builder,
    tensors: Vec<Option<Tensor<'b>>>,
}

impl<'b> Rebuilt<'b> {
    pub fn new(builder: &'b Builder, function: &Function, arguments: &[Tensor<'b>]) -> Self {
        let mut rebuilt = Self { builder, tensors: vec![None; function.value_count()] };
        rebuilt.set_all(function.parameters().iter().copied(), arguments);
        rebuilt
    }

    pub fn get(&self, value: Value) -> Tensor<'b> {
        self.tensors[value.index()].expect("operands come before their users")
    }

    pub fn all(&self, values: &[Value]) -> Vec<Tensor<'b>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn set(&mut self, value: Value, tensor: Tensor<'b>) {
        self.tensors[value.index()] = Some(tensor);
    }

    pub fn set_all(&mut self, values: impl Iterator<Item = Value>, tensors: &[Tensor<'b>]) {
        values.zip(tensors).for_each(|(value, &tensor)| self.set(value, tensor));
    }

    /// Gives `node` the results of `op` on these of its operands.
    pub fn apply(&mut self, node: &Node, op: Op, operands: &[Value]) -> Result<()> {
        let results = self.builder.try_add(op, &self.all(operands))?;
        self.set_all(node.results(), &results);
        Ok(())
    }
}

/// For each value that just one node uses, and no result, the position of that node.
pub fn sole_users(function: &Function) -> Vec<Option<usize>> {
    let (uses, mut users) = (function.use_counts(), vec![None; function.value_count()]);
    for (position, node) in function.nodes().iter().enumerate() {
        for operand in node.operands.iter().filter(|operand| uses[operand.index()] == 1) {
            users[operand.index()] = Some(position);
        }
    }
    users
}
