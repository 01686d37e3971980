//! Gives every value a slot, and inserts the copies that are left when all that can be done in
//! place is.
//!
//! A node takes over an operand's slot if the block owns it and reads it no more. A block's result
//! is computed straight into its destination if that is free by then. Tiny values pass in and out of
//! regions in registers, and use their slots only to meet kernels.

mod arena;
mod bins;
mod block;
mod doubling;
mod in_place;
mod kernels;

pub use arena::{Place, Slot, Slots};
pub use block::{Action, Block};
use block::{Binding, Draft, aliases};
pub(crate) use doubling::double_steps;
use hlo::ops::{Case, While};
use hlo::{Dim, Function, Literal, Node, Op, Value};
use in_place::{is_copied_back, may_overwrite, origin, overwritten_operands};
pub(crate) use kernels::Kernels;
use machine::tuning::memory::LEAST_RELEASED_BYTES;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fusion::{is_tiny, updated_operands};
use crate::ops::{Fusion, FusionKind};
use crate::tiling::temporaries;

/// A node, and the function that has its operands.
pub type Site<'f> = (&'f Function, &'f Node);

pub struct Memory<'f> {
    pub block: Block<'f>,
    pub slots: Slots,
    pub arena_bytes: Dim,
    pub constants: Vec<Literal>,
    pub library_calls: Vec<Site<'f>>,
    pub checks: Vec<Site<'f>>,
}

struct Planner<'p, 'f> {
    kernels: &'p mut Kernels,
    slots: Slots,
    constants: Vec<Literal>,
    constant_slots: FxHashMap<Literal, Slot>,
    first_constant: usize,
    library_calls: Vec<Site<'f>>,
    checks: Vec<Site<'f>>,
}

impl<'f> Memory<'f> {
    /// With `releases`, the runtime is told when each input has been read for the last time.
    pub(crate) fn new(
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
            checks: Vec::new(),
        };
        planner.slots.outputs = inputs..inputs + outputs;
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
        let Planner { mut slots, constants, library_calls, checks, .. } = planner;
        Self { block, arena_bytes: slots.allocate(), slots, constants, library_calls, checks }
    }
}

impl<'f> Planner<'_, 'f> {
    /// A result without a destination leaves the block in registers.
    fn block(
        &mut self,
        function: &'f Function,
        parameters: &[Binding],
        destinations: &[Option<Slot>],
        releases: bool,
    ) -> Block<'f> {
        let mut draft = Draft::new(function, self.slots.scratch(Dim::ZERO));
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
                if let Place::Buffer(index) = self.slots.place(draft.slot(operand))
                    && draft.deaths[draft.root(operand)] == number
                    && function.ty(operand).bytes().hint() >= LEAST_RELEASED_BYTES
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

    fn copy(&mut self, draft: &mut Draft, from: Slot, to: Slot, bytes: Dim) {
        if bytes != 0 {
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

    fn node(&mut self, draft: &mut Draft<'f>, node: &'f Node) {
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
            op if let Some(fusion) = op.extension::<Fusion>()
                && fusion.kind != FusionKind::Scalar =>
            {
                self.kernel(draft, node, fusion)
            }
            Op::CustomCall(_) => {
                let mut arguments = draft.stored(&node.operands);
                arguments.extend(node.results().map(|result| self.fresh(draft, result)));
                draft.push(Action::Library(self.library_calls.len(), arguments));
                self.library_calls.push((function, node));
            }
            Op::Check(_) => {
                draft.push(Action::Check(self.checks.len(), node));
                self.checks.push((function, node));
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

    fn kernel(&mut self, draft: &mut Draft<'f>, node: &'f Node, fusion: &Fusion) {
        let body = &fusion.body;
        let root = &body.nodes()[body.nodes().len() - 1];
        let updated = &root.operands[updated_operands(root)];
        let mut arguments = draft.stored(&node.operands);
        let (spare, uses) = if updated.is_empty() {
            Default::default()
        } else {
            (draft.spare_operands(node), body.use_counts())
        };
        let overwritten = overwritten_operands(draft, node, fusion);
        for (position, result) in node.results().enumerate() {
            arguments.push(
                match updated.get(position).and_then(|&value| body.parameter_index(value)) {
                    Some(operand) => self.inherit(
                        draft,
                        result,
                        node.operands[operand],
                        spare[operand] && uses[operand] == 1,
                    ),
                    None => match overwritten[position] {
                        Some(operand) => self.inherit(draft, result, operand, true),
                        None => self.fresh(draft, result),
                    },
                },
            );
        }
        arguments.extend(temporaries(fusion).into_iter().map(|bytes| self.slots.scratch(bytes)));
        draft.push(Action::Kernel(self.kernels.number(fusion), arguments));
    }

    fn while_loop(&mut self, draft: &mut Draft<'f>, node: &'f Node, op: &'f While) {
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

    fn case(&mut self, draft: &mut Draft<'f>, node: &'f Node, op: &'f Case) {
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
                // A result with a slot of its own can still be made at its destination.
                let is_passed_on = function.results().contains(&result)
                    && draft.births.contains_key(&bindings[origin].slot)
                    && op.branches.iter().any(|branch| is_copied_back(branch, position, origin));
                bindings[origin].is_owned
                    && !is_passed_on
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
        let overwritten: FxHashSet<_> = copies.iter().map(|copy| copy.1).collect();
        for (from, _, bytes) in copies.iter_mut().filter(|copy| overwritten.contains(&copy.0)) {
            let aside = self.slots.scratch(*bytes);
            self.copy(draft, std::mem::replace(from, aside), aside, *bytes);
        }
        copies.into_iter().for_each(|(from, to, bytes)| self.copy(draft, from, to, bytes));
    }
}
