//! The plan of one region, and what the planner tracks while it makes one.

use hlo::{Function, Node, Value};
use rustc_hash::FxHashMap;

use super::arena::Slot;
use crate::fusion::{is_alias, is_tiny};

pub enum Action<'f> {
    /// Makes sure that a value is in its slot.
    Store(Value),
    Kernel(usize, Vec<Slot>),
    Library(usize, Vec<Slot>),
    Release(usize),
    Check(usize, &'f Node),
    /// A node that the procedure computes itself.
    Scalar(&'f Node),
    While(&'f Node, Box<[Block<'f>; 2]>),
    Case(&'f Node, Vec<Block<'f>>),
}

pub struct Block<'f> {
    pub function: &'f Function,
    /// Each with the number of the node that it belongs to.
    pub actions: Vec<(usize, Action<'f>)>,
    pub slots: Vec<Slot>,
    /// For each value, the last node that reads it. Results are read after all nodes.
    pub last_reads: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub slot: Slot,
    /// Whether the block may overwrite it.
    pub is_owned: bool,
}

/// A block being planned.
pub struct Draft<'f> {
    pub block: Block<'f>,
    /// For each value, the one that it is an alias of, or itself.
    roots: Vec<Value>,
    /// By root: the last node that reads it or an alias.
    pub deaths: Vec<usize>,
    is_owned: Vec<bool>,
    /// The node at which each of the block's own slots is first written.
    pub births: FxHashMap<Slot, usize>,
    /// The last node that needs each slot as it is.
    pub busy_until: FxHashMap<Slot, usize>,
    /// The current node.
    pub number: usize,
}

impl<'f> Draft<'f> {
    pub fn new(function: &'f Function, placeholder: Slot) -> Self {
        let count = function.value_count();
        let mut roots: Vec<_> = function
            .parameters()
            .iter()
            .copied()
            .chain(function.nodes().iter().flat_map(Node::results))
            .collect();
        let (mut last_reads, mut deaths) = (vec![0; count], vec![0; count]);
        let reads =
            function.nodes().iter().map(|node| &node.operands[..]).chain([function.results()]);
        for (number, operands) in reads.enumerate() {
            for operand in operands {
                (last_reads[operand.index()], deaths[roots[operand.index()].index()]) =
                    (number, number);
            }
            if let Some(node) = function.nodes().get(number).filter(|node| aliases(function, node))
            {
                roots[node.result().index()] = roots[node.operands[0].index()];
            }
        }
        let block =
            Block { function, actions: Vec::new(), slots: vec![placeholder; count], last_reads };
        Self {
            block,
            roots,
            deaths,
            is_owned: vec![false; count],
            births: FxHashMap::default(),
            busy_until: FxHashMap::default(),
            number: 0,
        }
    }

    pub fn slot(&self, value: Value) -> Slot {
        self.block.slots[value.index()]
    }

    pub fn root(&self, value: Value) -> usize {
        self.roots[value.index()].index()
    }

    pub fn bind(&mut self, value: Value, binding: Binding) {
        (self.block.slots[value.index()], self.is_owned[value.index()]) =
            (binding.slot, binding.is_owned);
        let death = self.deaths[self.root(value)].max(self.number);
        self.busy_until
            .entry(binding.slot)
            .and_modify(|until| *until = death.max(*until))
            .or_insert(death);
    }

    pub fn push(&mut self, action: Action<'f>) {
        self.block.actions.push((self.number, action));
    }

    /// For each operand of the current node, whether the node may overwrite it.
    pub fn spare_operands(&self, node: &Node) -> Vec<bool> {
        let mut counts = FxHashMap::<_, usize>::default();
        node.operands
            .iter()
            .for_each(|&operand| *counts.entry(self.root(operand)).or_default() += 1);
        let is_spare = |root: usize| {
            self.is_owned[root] && self.deaths[root] == self.number && counts[&root] == 1
        };
        node.operands.iter().map(|&operand| is_spare(self.root(operand))).collect()
    }

    /// The operands that must be in memory, as slots.
    pub fn stored(&mut self, values: &[Value]) -> Vec<Slot> {
        for &value in values.iter().filter(|&&value| is_tiny(self.block.function.ty(value))) {
            self.block.actions.push((self.number, Action::Store(value)));
        }
        values.iter().map(|&value| self.slot(value)).collect()
    }
}

pub fn aliases(function: &Function, node: &Node) -> bool {
    node.operands.first().is_some_and(|&operand| {
        node.results().len() == 1
            && is_alias(&node.op, function.ty(operand), function.ty(node.result()))
    })
}
