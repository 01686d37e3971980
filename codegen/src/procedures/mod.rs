//! The code between kernels: control flow, calls, and arithmetic on tiny tensors.
//!
//! When a procedure grows too long for the register allocator, the rest of the current block goes
//! into further procedures, and live values pass between them through their slots.

mod polling;
mod registers;

use hlo::counting::Counted;
use hlo::{Dim, Function, Node, Op, Value};
use machine::tuning::procedures::{MOST_VALUES, MOST_VALUES_IN_LOOP};
use plan::fusion::is_tiny;
use plan::memory::{Action, Block, Memory};
use polling::Unpaid;
use registers::Frame;

use crate::kernel::{Callee, Cast, Kernel, KernelBuilder, Role, Ty, Val};

/// The calls to the runtime that code makes besides those that it needs.
#[derive(Clone, Copy, Default)]
pub struct Hooks {
    /// Whether long calls ask if they should stop.
    pub polls: bool,
    /// Whether even a kernel of one task starts through the runtime, which can then time it.
    pub profiles: bool,
}

pub struct Procedures<'p> {
    /// Procedures are numbered after the kernels.
    kernels: &'p [plan::Kernel],
    has_fma: bool,
    is_profiled: bool,
    /// `None` if the program cannot be cancelled.
    unpaid: Option<Unpaid>,
    pub all: Vec<Kernel>,
}

impl<'p> Procedures<'p> {
    pub fn new(kernels: &'p [plan::Kernel], has_fma: bool, hooks: Hooks) -> Self {
        let unpaid = hooks.polls.then(Unpaid::default);
        Self { kernels, has_fma, is_profiled: hooks.profiles, unpaid, all: Vec::new() }
    }

    /// Returns the number of the entry point.
    pub fn add(&mut self, memory: &Memory) -> usize {
        self.procedure(|this, b| {
            this.block(b, &mut Frame::new(&memory.block, &memory.slots), MOST_VALUES)
        })
    }

    fn procedure(&mut self, body: impl FnOnce(&mut Self, &mut KernelBuilder)) -> usize {
        let mut b = KernelBuilder::new(Role::Procedure, 1, self.has_fma);
        body(self, &mut b);
        self.all.push(b.finish());
        self.kernels.len() + self.all.len() - 1
    }

    fn block(&mut self, b: &mut KernelBuilder, frame: &mut Frame, limit: usize) {
        let mut rest = &frame.block.actions[..];
        self.fill(b, frame, &mut rest, limit);
        if let Some(&(number, _)) = rest.first() {
            frame.flush(b, number);
        }
        while !rest.is_empty() {
            let id = self.procedure(|this, b| {
                let mut frame = Frame::new(frame.block, frame.slots);
                this.fill(b, &mut frame, &mut rest, limit);
                frame.flush(
                    b,
                    rest.first().map_or(frame.block.function.nodes().len(), |action| action.0),
                );
            });
            b.call(Callee::Procedure(id), Vec::new());
        }
    }

    /// Emits actions until the procedure is full. It stops only between nodes.
    fn fill(
        &mut self,
        b: &mut KernelBuilder,
        frame: &mut Frame,
        rest: &mut &[(usize, Action)],
        limit: usize,
    ) {
        let mut current = None;
        while let [(number, action), later @ ..] = rest {
            if b.code_size() > limit
                && (current != Some(*number) || *number == frame.block.function.nodes().len())
            {
                return;
            }
            if let Some(unpaid) = self.unpaid.as_mut().filter(|_| current != Some(*number))
                && let Some(node) = frame.block.function.nodes().get(*number)
            {
                if unpaid.is_due() {
                    unpaid.pay(b);
                }
                unpaid.add_node(frame.block.function, node);
            }
            self.action(b, frame, action, limit);
            (*rest, current) = (later, Some(*number));
        }
    }

    fn action(&mut self, b: &mut KernelBuilder, frame: &mut Frame, action: &Action, limit: usize) {
        let mut call = |callee, slots: &[_]| {
            let arguments = slots.iter().map(|&slot| frame.pointer(b, slot)).collect();
            b.call(callee, arguments);
        };
        match action {
            Action::Kernel(id, slots) => {
                let plan::Kernel { fusion, schedule } = &self.kernels[*id];
                let tasks = schedule.tasks.unwrap_or(Dim::ONE);
                let is_shared = match self.is_profiled {
                    true => Dim::ONE,
                    false => {
                        (tasks - 1).is_positive_flag() * (schedule.surplus + 1).is_positive_flag()
                    }
                };
                let mut arguments = vec![b.size(tasks), b.size(is_shared)];
                arguments.extend(slots.iter().map(|&slot| frame.pointer(b, slot)));
                arguments.extend(fusion.body.is_open().then(|| b.symbols()));
                b.call(Callee::Kernel(*id), arguments);
            }
            Action::Library(number, slots) => call(Callee::Library(*number), slots),
            Action::Release(buffer) => call(Callee::Release(*buffer), &[]),
            Action::Check(number, node) => {
                let mut operands = frame.tiny_elements(b, &node.operands);
                let Op::Check(check) = &node.op else { unreachable!("it was planned as a check") };
                let defined =
                    check.defines.and_then(Dim::as_found).map(|found| (found.0, operands[1]));
                if b.as_constant(operands[0]).is_none_or(|holds| holds == 0) {
                    operands[0] = b.cast(Cast::AnyLane, operands[0], Ty::Index);
                    b.call(Callee::Check(*number), operands);
                }
                defined.into_iter().for_each(|(symbol, value)| b.define(symbol, value));
            }
            Action::Store(value) => frame.store(b, *value),
            Action::Scalar(node) => frame.compute(b, node),
            Action::While(node, blocks) => self.while_loop(b, frame, node, blocks),
            Action::Case(node, branches) => self.case(b, frame, node, branches, limit),
        }
    }

    /// Runs a region whose parameters from `first` on are `operands`, and returns its tiny results.
    fn region(
        &mut self,
        b: &mut KernelBuilder,
        outer: &Frame,
        block: &Block,
        carried: &[Val],
        operands: &[Value],
        limit: usize,
    ) -> Vec<Val> {
        let (mut frame, function) = (Frame::new(block, outer.slots), block.function);
        let (own, passed) =
            function.parameters().split_at(function.parameters().len() - operands.len());
        frame.define_tiny(own.iter().copied(), carried);
        passed
            .iter()
            .zip(operands)
            .for_each(|(&parameter, &operand)| frame.inherit(parameter, outer, operand));
        self.block(b, &mut frame, limit);
        frame.tiny_elements(b, function.results())
    }

    fn while_loop(
        &mut self,
        b: &mut KernelBuilder,
        frame: &mut Frame,
        node: &Node,
        [condition, body]: &[Block; 2],
    ) {
        let (carried, fixed) = node.operands.split_at(node.results().len());
        let initial = frame.tiny_elements(b, carried);
        // Loaded here, they need not be loaded in every iteration.
        frame.tiny_elements(b, fixed);
        let Op::While(op) = &node.op else { unreachable!("it was planned as a loop") };
        let counted = Counted::new(frame.block.function, op, &node.operands);
        let before = self.unpaid.as_mut().map(std::mem::take).unwrap_or_default();
        let mut open = b.open_while(&initial);
        let current = open.current.clone();
        let goes_on = self.region(b, frame, condition, &current, fixed, MOST_VALUES_IN_LOOP)[0];
        let goes_on = b.cast(Cast::AnyLane, goes_on, Ty::Index);
        b.continue_if(&mut open, goes_on);
        if let Some(counted) = &counted {
            bound_counters(b, frame.block.function, node, counted, &current);
        }
        let next = self.region(b, frame, body, &current, fixed, MOST_VALUES_IN_LOOP);
        if let Some(unpaid) = &mut self.unpaid {
            // A loop that is known to be short is paid for afterwards, all at once.
            match counted.map(|counted| unpaid.times(counted.steps)) {
                Some(all) if !all.is_due() => *unpaid = all,
                _ => unpaid.pay(b),
            }
            unpaid.add(before);
        }
        let results = b.close_while(open, &next);
        frame.define_tiny(node.results(), &results);
    }

    fn case(
        &mut self,
        b: &mut KernelBuilder,
        frame: &mut Frame,
        node: &Node,
        blocks: &[Block],
        limit: usize,
    ) {
        debug_assert!(is_tiny(frame.block.function.ty(node.operands[0])));
        let selector = frame.tiny_elements(b, &node.operands[..1])[0];
        let selector = b.cast(Cast::ToIndex, selector, Ty::Index);
        let (mut branches, before, mut dearest) = (Vec::new(), self.unpaid, None);
        for block in blocks {
            self.unpaid = before;
            b.open_branch();
            let results = self.region(b, frame, block, &[], &node.operands[1..], limit);
            b.close_branch(&mut branches, &results);
            dearest = dearest.max(self.unpaid);
        }
        self.unpaid = dearest;
        let results = b.switch(selector, branches);
        frame.define_tiny(node.results(), &results);
    }
}

/// `current` holds the elements of a loop's tiny carried values.
fn bound_counters(
    b: &mut KernelBuilder,
    function: &Function,
    node: &Node,
    counted: &Counted,
    current: &[Val],
) {
    let mut position = 0;
    for (ty, counter) in node.results().map(|result| function.ty(result)).zip(&counted.counters) {
        if let Some((least, greatest)) = counter.map(|counter| counted.range(counter)) {
            b.count_with(current[position], least, greatest);
        }
        position += if is_tiny(ty) { ty.len().number() } else { 0 };
    }
}
