//! The tiny values that one procedure holds for one block. They reach their slots only on demand.

use std::collections::BTreeMap;
use std::mem::offset_of;

use hlo::{Node, Op, Value};
use indices::Point;
use plan::fusion::is_tiny;
use plan::memory::{Block, Place, Slot, Slots};
use plan::ops::Fusion;
use runtime::abi::Context;

use crate::element::{Elements, Memory, Source};
use crate::kernel::{Index, KernelBuilder, Val};
use crate::scalar;

#[derive(Clone)]
struct Held {
    elements: Vec<Val>,
    is_stored: bool,
}

pub struct Frame<'f> {
    pub block: &'f Block<'f>,
    pub slots: &'f Slots,
    held: BTreeMap<Value, Held>,
}

impl<'f> Frame<'f> {
    pub fn new(block: &'f Block<'f>, slots: &'f Slots) -> Self {
        Self { block, slots, held: BTreeMap::new() }
    }

    pub fn pointer(&self, b: &mut KernelBuilder, slot: Slot) -> Val {
        let (context, word) = (b.parameter(0), size_of::<u64>());
        match self.slots.place(slot) {
            Place::Arena(offset) => {
                let arena = b.load_pointer(context, offset_of!(Context, arena) / word);
                b.offset(arena, offset)
            }
            Place::Buffer(index) => {
                let buffers = b.load_pointer(context, offset_of!(Context, buffers) / word);
                b.load_pointer(buffers, index)
            }
        }
    }

    fn memory(&self, b: &mut KernelBuilder, value: Value) -> Memory {
        let slot = self.block.slots[value.index()];
        // Other loads rise out of loops. One from an open size must stay behind the checks on that.
        let is_mutable = !self.slots.is_read_only(slot) || self.block.function.ty(value).is_open();
        Memory { base: self.pointer(b, slot), is_mutable }
    }

    fn source(&self, b: &mut KernelBuilder, value: Value) -> Source {
        let function = self.block.function;
        match (self.held.get(&value), function.node(value).map(|node| &node.op)) {
            (Some(held), _) => Source::Registers(held.elements.clone()),
            (_, Some(Op::Constant(constant))) if is_tiny(function.ty(value)) => Source::Registers(
                constant
                    .0
                    .elements()
                    .map(|bits| scalar::constant(b, constant.0.ty().element, bits as u64))
                    .collect(),
            ),
            _ => Source::Memory(self.memory(b, value)),
        }
    }

    /// The elements of the tiny ones among `values`, one after another.
    pub fn tiny_elements(&mut self, b: &mut KernelBuilder, values: &[Value]) -> Vec<Val> {
        let function = self.block.function;
        let mut all = Vec::new();
        for &value in values.iter().filter(|&&value| is_tiny(function.ty(value))) {
            let source = self.source(b, value);
            let mut e = Elements::new(b, function);
            e.sources.insert(value, source);
            all.extend(
                &self
                    .held
                    .entry(value)
                    .or_insert_with(|| Held { elements: e.all(value), is_stored: true })
                    .elements,
            );
        }
        all
    }

    /// The inverse of [`Self::tiny_elements`].
    pub fn define_tiny(&mut self, values: impl Iterator<Item = Value>, mut elements: &[Val]) {
        let function = self.block.function;
        for value in values.filter(|&value| is_tiny(function.ty(value))) {
            let (own, rest) = elements.split_at(function.ty(value).len().number());
            self.held.insert(value, Held { elements: own.to_vec(), is_stored: false });
            elements = rest;
        }
    }

    /// Makes a region's parameter the same as its operand, whose slot it shares.
    pub fn inherit(&mut self, parameter: Value, outer: &Frame, operand: Value) {
        if let Some(held) = outer.held.get(&operand) {
            self.held.insert(parameter, held.clone());
        }
    }

    pub fn store(&mut self, b: &mut KernelBuilder, value: Value) {
        let Some(held) = self.held.get_mut(&value).filter(|held| !held.is_stored) else { return };
        held.is_stored = true;
        let (elements, base) = (held.elements.clone(), self.memory(b, value).base);
        let mut e = Elements::new(b, self.block.function);
        for (position, element) in elements.into_iter().enumerate() {
            e.store(base, e.ty(value).element, &position.into(), 1, element);
        }
    }

    /// Stores what node `number` or a later one reads, and forgets everything.
    pub fn flush(&mut self, b: &mut KernelBuilder, number: usize) {
        let live: Vec<_> = self
            .held
            .keys()
            .copied()
            .filter(|value| self.block.last_reads[value.index()] >= number)
            .collect();
        live.into_iter().for_each(|value| self.store(b, value));
        self.held.clear();
    }

    pub fn compute(&mut self, b: &mut KernelBuilder, node: &Node) {
        let outer = self.block.function;
        let sources: Vec<_> =
            node.operands.iter().map(|&operand| self.source(b, operand)).collect();
        let (function, inputs, outputs) = match node.op.extension::<Fusion>() {
            Some(fusion) => {
                (&*fusion.body, fusion.body.parameters(), fusion.body.results().to_vec())
            }
            None => (outer, &node.operands[..], node.results().collect()),
        };
        let updated = (!is_tiny(outer.ty(node.result()))).then(|| self.memory(b, node.result()));
        let mut e = Elements::new(b, function);
        e.sources.extend(inputs.iter().copied().zip(sources));
        if let Some(memory) = updated {
            return update(&mut e, node, memory);
        }
        let elements: Vec<_> = outputs.into_iter().flat_map(|output| e.all(output)).collect();
        self.define_tiny(node.results(), &elements);
    }
}

/// Writes the tiny update of a large tensor.
fn update(e: &mut Elements, node: &Node, memory: Memory) {
    let (whole, part) = (e.ty(node.result()), e.ty(node.operands[1]));
    let starts = e.starts(&node.operands[2..], &whole.dims, &part.dims);
    for (position, element) in e.all(node.operands[1]).into_iter().enumerate() {
        let within = Point::fixed(&part.dims, position)
            .indices_in(&part.dims, e.b)
            .expect("the point is uniform");
        let position = Index::linear(&starts, &whole.dims) + &Index::linear(&within, &whole.dims);
        e.store(memory.base, whole.element, &position, 1, element);
    }
}
