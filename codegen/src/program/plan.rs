//! Gives every value a slot, and inserts the copies that are left when all that can be done in
//! place is.
//!
//! A node takes over an operand's slot if the block owns it and reads it no more. A block's result
//! is computed straight into its destination if that is free by then. Tiny values pass in and out of
//! regions in registers, and use their slots only to meet kernels.

use hlo::fusion::{is_alias, is_tiny, updated_operands};
use hlo::ops::{Case, Fusion, FusionKind, While};
use hlo::{Builder, ElementType, Function, Literal, Node, Op, Type, Value};
use runtime::LibraryCall;
use rustc_hash::FxHashMap;

use super::arena::{Slot, Slots};
use crate::schedule::temporaries;

/// The distinct kernels of a program, numbered in order of first use.
#[derive(Default)]
pub struct Kernels {
    pub fusions: Vec<Fusion>,
    numbers: FxHashMap<Fusion, usize>,
}

impl Kernels {
    fn number(&mut self, fusion: &Fusion) -> usize {
        *self.numbers.entry(fusion.clone()).or_insert_with(|| {
            self.fusions.push(fusion.clone());
            self.fusions.len() - 1
        })
    }

    fn copy(&mut self, bytes: usize) -> usize {
        let element = if bytes.is_multiple_of(4) { ElementType::U32 } else { ElementType::U8 };
        let body =
            Builder::function(&[Type::new(element, &[bytes / element.bytes()])], |_, all| {
                all.to_vec()
            });
        self.number(&Fusion {
            kind: FusionKind::Loop,
            body: body.expect("the identity has no op to refuse").into(),
        })
    }
}

pub enum Action<'f> {
    /// Makes sure that a value is in its slot.
    Store(Value),
    Kernel(usize, Vec<Slot>),
    Library(usize, Vec<Slot>),
    Release(usize),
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

pub struct Plan<'f> {
    pub block: Block<'f>,
    pub slots: Slots,
    pub arena_bytes: usize,
    pub constants: Vec<Literal>,
    pub library_calls: Vec<LibraryCall>,
}

struct Planner<'p> {
    kernels: &'p mut Kernels,
    slots: Slots,
    constants: Vec<Literal>,
    constant_slots: FxHashMap<Literal, Slot>,
    first_constant: usize,
    library_calls: Vec<LibraryCall>,
}

#[derive(Clone, Copy)]
struct Binding {
    slot: Slot,
    /// Whether the block may overwrite it.
    is_owned: bool,
}

impl<'f> Plan<'f> {
    /// With `releases`, the runtime is told when each input has been read for the last time.
    pub fn new(
        function: &'f Function,
        donations: &[(usize, usize)],
        releases: bool,
        kernels: &mut Kernels,
    ) -> Self {
        let (inputs, outputs) = (function.parameters().len(), function.results().len());
        let mut planner = Planner {
            kernels,
            slots: Slots::default(),
            constants: Vec::new(),
            constant_slots: FxHashMap::default(),
            first_constant: inputs + outputs,
            library_calls: Vec::new(),
        };
        let results: Vec<_> =
            (0..outputs).map(|position| Some(planner.slots.buffer(inputs + position))).collect();
        let mut parameters: Vec<_> = (0..inputs)
            .map(|position| Binding { slot: planner.slots.buffer(position), is_owned: false })
            .collect();
        for &(parameter, result) in donations {
            parameters[parameter] = Binding {
                slot: results[result].expect("every result has a buffer"),
                is_owned: true,
            };
        }
        let block = planner.block(function, &parameters, &results, releases);
        let Planner { mut slots, constants, library_calls, .. } = planner;
        Self { block, arena_bytes: slots.allocate(), slots, constants, library_calls }
    }
}

/// A block being planned.
struct Draft<'f> {
    block: Block<'f>,
    /// For each value, the one that it is an alias of, or itself.
    roots: Vec<Value>,
    /// By root: the last node that reads it or an alias.
    deaths: Vec<usize>,
    is_owned: Vec<bool>,
    /// The node at which each of the block's own slots is first written.
    births: FxHashMap<Slot, usize>,
    /// The last node that needs each slot as it is.
    busy_until: FxHashMap<Slot, usize>,
    /// The current node.
    number: usize,
}

impl<'f> Draft<'f> {
    fn new(function: &'f Function, placeholder: Slot) -> Self {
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

    fn slot(&self, value: Value) -> Slot {
        self.block.slots[value.index()]
    }

    fn root(&self, value: Value) -> usize {
        self.roots[value.index()].index()
    }

    fn bind(&mut self, value: Value, binding: Binding) {
        (self.block.slots[value.index()], self.is_owned[value.index()]) =
            (binding.slot, binding.is_owned);
        let death = self.deaths[self.root(value)].max(self.number);
        self.busy_until
            .entry(binding.slot)
            .and_modify(|until| *until = death.max(*until))
            .or_insert(death);
    }

    fn push(&mut self, action: Action<'f>) {
        self.block.actions.push((self.number, action));
    }

    /// For each operand of the current node, whether the node may overwrite it.
    fn spare_operands(&self, node: &Node) -> Vec<bool> {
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
    fn stored(&mut self, values: &[Value]) -> Vec<Slot> {
        for &value in values.iter().filter(|&&value| is_tiny(self.block.function.ty(value))) {
            self.block.actions.push((self.number, Action::Store(value)));
        }
        values.iter().map(|&value| self.slot(value)).collect()
    }
}

fn aliases(function: &Function, node: &Node) -> bool {
    node.operands.first().is_some_and(|&operand| {
        node.results().len() == 1
            && is_alias(&node.op, function.ty(operand), function.ty(node.result()))
    })
}

impl Planner<'_> {
    /// A result without a destination leaves the block in registers.
    fn block<'f>(
        &mut self,
        function: &'f Function,
        parameters: &[Binding],
        destinations: &[Option<Slot>],
        releases: bool,
    ) -> Block<'f> {
        let mut draft = Draft::new(function, self.slots.scratch(0));
        function
            .parameters()
            .iter()
            .zip(parameters)
            .for_each(|(&value, &binding)| draft.bind(value, binding));
        let mut is_output = vec![false; function.value_count()];
        function
            .results()
            .iter()
            .zip(destinations)
            .for_each(|(result, slot)| is_output[result.index()] |= slot.is_some());
        for (number, node) in function.nodes().iter().enumerate() {
            draft.number = number;
            self.slots.tick();
            self.node(&mut draft, node);
            node.operands
                .iter()
                .copied()
                .chain(node.results())
                .for_each(|value| self.slots.touch(draft.slot(value)));
            draft.stored(
                &node.results().filter(|result| is_output[result.index()]).collect::<Vec<_>>(),
            );
            for &operand in node.operands.iter().filter(|_| releases) {
                if let super::arena::Place::Buffer(index) = self.slots.place(draft.slot(operand))
                    && draft.deaths[draft.root(operand)] == number
                    && function.ty(operand).bytes() >= LEAST_RELEASED_BYTES
                {
                    draft.push(Action::Release(index));
                }
            }
        }
        draft.number = function.nodes().len();
        self.slots.tick();
        self.deliver(&mut draft, destinations);
        draft.block
    }

    fn fresh(&mut self, draft: &mut Draft, value: Value) -> Slot {
        let slot = self.slots.scratch(draft.block.function.ty(value).bytes());
        draft.births.insert(slot, draft.number);
        draft.bind(value, Binding { slot, is_owned: true });
        slot
    }

    fn copy(&mut self, draft: &mut Draft, from: Slot, to: Slot, bytes: usize) {
        if bytes > 0 {
            draft.push(Action::Kernel(self.kernels.copy(bytes), vec![from, to]));
        }
    }

    /// Gives `result` a slot that starts out holding `operand`.
    fn inherit(
        &mut self,
        draft: &mut Draft,
        result: Value,
        operand: Value,
        is_spare: bool,
    ) -> Slot {
        let from = draft.stored(&[operand])[0];
        if is_spare {
            draft.bind(result, Binding { slot: from, is_owned: true });
            return from;
        }
        let slot = self.fresh(draft, result);
        self.copy(draft, from, slot, draft.block.function.ty(result).bytes());
        slot
    }

    fn node<'f>(&mut self, draft: &mut Draft<'f>, node: &'f Node) {
        let function = draft.block.function;
        match &node.op {
            _ if aliases(function, node) => {
                let slot = draft.stored(&node.operands)[0];
                draft.bind(node.result(), Binding { slot, is_owned: false });
            }
            Op::Constant(constant) => {
                let slot = *self.constant_slots.entry(constant.0.clone()).or_insert_with(|| {
                    self.constants.push(constant.0.clone());
                    self.slots.buffer(self.first_constant + self.constants.len() - 1)
                });
                draft.bind(node.result(), Binding { slot, is_owned: false });
            }
            Op::Fusion(fusion) if fusion.kind != FusionKind::Scalar => {
                self.kernel(draft, node, fusion)
            }
            Op::CustomCall(call) => {
                let mut arguments = draft.stored(&node.operands);
                arguments.extend(node.results().map(|result| self.fresh(draft, result)));
                draft.push(Action::Library(self.library_calls.len(), arguments));
                self.library_calls.push(LibraryCall {
                    call: (**call).clone(),
                    operands: function.types(&node.operands),
                    location: node.location,
                });
            }
            Op::While(op) => self.while_loop(draft, node, op),
            Op::Case(op) => self.case(draft, node, op),
            Op::DynamicUpdateSlice(_) if !is_tiny(function.ty(node.result())) => {
                self.inherit(draft, node.result(), node.operands[0], draft.spare_operands(node)[0]);
                draft.push(Action::Scalar(node));
            }
            _ => {
                for result in node.results() {
                    self.fresh(draft, result);
                }
                draft.push(Action::Scalar(node));
            }
        }
    }

    fn kernel<'f>(&mut self, draft: &mut Draft<'f>, node: &'f Node, fusion: &Fusion) {
        let body = &fusion.body;
        let root = &body.nodes()[body.nodes().len() - 1];
        let updated = &root.operands[updated_operands(root)];
        let mut arguments = draft.stored(&node.operands);
        let (spare, uses) = if updated.is_empty() {
            Default::default()
        } else {
            (draft.spare_operands(node), body.use_counts())
        };
        for (position, result) in node.results().enumerate() {
            arguments.push(
                match updated.get(position).and_then(|&value| body.parameter_index(value)) {
                    Some(operand) => self.inherit(
                        draft,
                        result,
                        node.operands[operand],
                        spare[operand] && uses[operand] == 1,
                    ),
                    None => self.fresh(draft, result),
                },
            );
        }
        arguments.extend(temporaries(fusion).into_iter().map(|bytes| self.slots.scratch(bytes)));
        draft.push(Action::Kernel(self.kernels.number(fusion), arguments));
    }

    fn while_loop<'f>(&mut self, draft: &mut Draft<'f>, node: &'f Node, op: &'f While) {
        let (function, spare) = (draft.block.function, draft.spare_operands(node));
        let mut bindings: Vec<_> = node
            .operands
            .iter()
            .map(|&operand| Binding { slot: draft.slot(operand), is_owned: false })
            .collect();
        let mut destinations = Vec::new();
        for (position, result) in node.results().enumerate() {
            let is_tiny = is_tiny(function.ty(result));
            let slot = if is_tiny {
                self.fresh(draft, result)
            } else {
                self.inherit(draft, result, node.operands[position], spare[position])
            };
            bindings[position] = Binding { slot, is_owned: true };
            destinations.push((!is_tiny).then_some(slot));
        }
        let borrowed: Vec<_> =
            bindings.iter().map(|&binding| Binding { is_owned: false, ..binding }).collect();
        let blocks = [
            self.block(&op.condition, &borrowed, &[None], false),
            self.block(&op.body, &bindings, &destinations, false),
        ];
        draft.push(Action::While(node, Box::new(blocks)));
    }

    fn case<'f>(&mut self, draft: &mut Draft<'f>, node: &'f Node, op: &'f Case) {
        let (function, spare) = (draft.block.function, draft.spare_operands(node));
        let bindings: Vec<_> = node
            .operands
            .iter()
            .zip(&spare)
            .skip(1)
            .map(|(&operand, &is_owned)| Binding { slot: draft.slot(operand), is_owned })
            .collect();
        let mut is_taken = vec![false; bindings.len()];
        let mut destinations = Vec::new();
        for (position, result) in node.results().enumerate() {
            let ty = function.ty(result);
            let mut origins =
                op.branches.iter().filter_map(|branch| origin(branch, branch.results()[position]));
            let origin = origins.find(|&origin| {
                bindings[origin].is_owned
                    && !is_taken[origin]
                    && !is_tiny(ty)
                    && !is_tiny(function.ty(node.operands[origin + 1]))
            });
            let slot = match origin {
                Some(origin) => {
                    is_taken[origin] = true;
                    self.inherit(draft, result, node.operands[origin + 1], true)
                }
                None => self.fresh(draft, result),
            };
            destinations.push((!is_tiny(ty)).then_some(slot));
        }
        let branches = op
            .branches
            .iter()
            .map(|branch| self.block(branch, &bindings, &destinations, false))
            .collect();
        draft.push(Action::Case(node, branches));
    }

    /// Brings the results to their destinations.
    fn deliver(&mut self, draft: &mut Draft, destinations: &[Option<Slot>]) {
        let function = draft.block.function;
        let mut copies = Vec::new();
        for (&result, &destination) in function.results().iter().zip(destinations) {
            let slot = self.slots.resolve(draft.slot(result));
            self.slots.touch(slot);
            let Some(destination) = destination.filter(|&destination| destination != slot) else {
                continue;
            };
            let is_free = |birth: usize| match draft.busy_until.get(&destination) {
                Some(&until) => {
                    until < birth
                        || (until == birth
                            && may_overwrite(draft, &function.nodes()[birth], destination, slot))
                }
                None => true,
            };
            if draft.births.get(&slot).is_some_and(|&birth| is_free(birth)) {
                self.slots.merge(slot, destination);
            } else {
                draft.stored(&[result]);
                copies.push((slot, destination, function.ty(result).bytes()));
            }
        }
        let overwritten: rustc_hash::FxHashSet<_> = copies.iter().map(|copy| copy.1).collect();
        for (from, _, bytes) in copies.iter_mut().filter(|copy| overwritten.contains(&copy.0)) {
            let aside = self.slots.scratch(*bytes);
            self.copy(draft, std::mem::replace(from, aside), aside, *bytes);
        }
        copies.into_iter().for_each(|(from, to, bytes)| self.copy(draft, from, to, bytes));
    }
}

const LEAST_RELEASED_BYTES: usize = 64 << 10;

/// The parameter that a value is an updated version of.
fn origin(function: &Function, mut value: Value) -> Option<usize> {
    while let Some(node) = function.node(value) {
        let position = value.index() - node.result().index();
        value = match &node.op {
            _ if aliases(function, node) => node.operands[0],
            Op::Case(op) => {
                node.operands[1 + op
                    .branches
                    .iter()
                    .find_map(|branch| origin(branch, branch.results()[position]))?]
            }
            Op::Fusion(fusion) => {
                node.operands[origin(&fusion.body, fusion.body.results()[position])?]
            }
            _ => *node.operands[updated_operands(node)].get(position)?,
        };
    }
    function.parameter_index(value)
}

/// Whether a kernel reads each element in `input` only to compute the one that takes its place.
fn may_overwrite(draft: &Draft, node: &Node, input: Slot, output: Slot) -> bool {
    let Ok(Fusion { kind: FusionKind::Loop | FusionKind::Contraction, body }) =
        <&Fusion>::try_from(&node.op)
    else {
        return false;
    };
    let function = draft.block.function;
    let Some(written) = node
        .results()
        .find(|&result| draft.slot(result) == output)
        .map(|result| function.ty(result))
    else {
        return false;
    };
    let mut is_derived: Vec<_> =
        node.operands.iter().map(|&operand| draft.slot(operand) == input).collect();
    if node
        .operands
        .iter()
        .zip(&is_derived)
        .any(|(&operand, &is_read)| is_read && function.ty(operand).len() != written.len())
    {
        return false;
    }
    body.nodes().iter().all(|inner| {
        let reads = inner.operands.iter().any(|operand| is_derived[operand.index()]);
        is_derived.extend(inner.results().map(|_| reads));
        !reads || inner.op.is_elementwise() || matches!(inner.op, Op::Reshape(_) | Op::Bitcast(_))
    })
}
