//! Register allocation while emitting: when none is free, the value needed latest gives way.
//!
//! A live value is always in a register, or in memory, or both. One general register and the last
//! vector register belong to no value, so any sequence may use them.

use machine::Capabilities;

use super::{Emitter, Isa};
use crate::kernel::{Inst, Kernel, Statement, Ty, Val};

pub const FIRST_VECTOR: usize = 16;

/// General registers count from 0, and vector registers from [`FIRST_VECTOR`].
pub type Reg = usize;

pub struct Registers {
    pub occupants: [Option<Val>; FIRST_VECTOR + 32],
    homes: Vec<Option<u8>>,
    /// Whether each value's slot holds it.
    pub is_stored: Vec<bool>,
    pub slots: Vec<Option<i32>>,
    /// The register that a value would best be computed in.
    pub hints: Vec<Option<u8>>,
    /// A bit for each register that the current statement needs.
    locked: u64,
    frame_bytes: usize,
    capabilities: Capabilities,
    word_registers: usize,
}

impl Registers {
    pub fn new(kernel: &Kernel, capabilities: Capabilities, word_registers: usize) -> Self {
        let count = kernel.value_count();
        let mut registers = Self {
            occupants: [None; _],
            homes: vec![None; count],
            is_stored: vec![false; count],
            slots: vec![None; count],
            hints: vec![None; count],
            word_registers,
            locked: 0,
            frame_bytes: kernel.scratch_bytes,
            capabilities,
        };
        for statement in &kernel.body {
            if let &Statement::Define(value) = statement
                && let &Inst::Parameter(position) = kernel.inst(value)
            {
                registers.assign(position, value);
            }
        }
        registers.locked = 0;
        registers
    }

    pub fn vector_bytes(&self) -> usize {
        self.capabilities.vector_bytes()
    }

    pub fn frame_bytes(&self) -> i32 {
        self.frame_bytes as i32
    }

    /// The registers that values of a type may take.
    pub fn class(&self, ty: Ty) -> std::ops::Range<Reg> {
        match ty {
            Ty::Index => 0..self.word_registers,
            _ => FIRST_VECTOR..FIRST_VECTOR + self.capabilities.vector_registers() - 1,
        }
    }

    pub fn home(&self, value: Val) -> Option<Reg> {
        self.homes[value.index()].map(usize::from)
    }

    pub fn assign(&mut self, reg: Reg, value: Val) {
        self.free(reg);
        self.occupants[reg] = Some(value);
        self.homes[value.index()] = Some(reg as u8);
        self.locked |= 1 << reg;
    }

    pub fn free(&mut self, reg: Reg) {
        if let Some(value) = self.occupants[reg].take() {
            self.homes[value.index()] = None;
        }
    }

    pub fn new_slot(&mut self, bytes: usize) -> i32 {
        let offset = self.frame_bytes.next_multiple_of(bytes);
        self.frame_bytes = offset + bytes;
        offset as i32
    }

    pub fn unlock(&mut self, reg: Reg) {
        self.locked &= !(1 << reg);
    }
}

impl<I: Isa> Emitter<'_, I> {
    pub fn temporary(&self, size: usize) -> I::Place {
        I::temporary(self, size)
    }

    pub fn slot(&mut self, value: Val) -> I::Place {
        let known = self.registers.slots[value.index()];
        let offset = known.unwrap_or_else(|| self.registers.new_slot(self.size(value)));
        self.registers.slots[value.index()] = Some(offset);
        I::stack(offset)
    }

    /// A constant of `size` bytes that repeats `lanes`, each `lane_bytes` wide.
    pub fn pooled(&mut self, lanes: &[u64], lane_bytes: usize, size: usize) -> I::Place {
        let bytes =
            lanes.iter().cycle().flat_map(|bits| bits.to_le_bytes().into_iter().take(lane_bytes));
        self.asm.pool(bytes.take(size).collect())
    }

    /// Where a value is now: a register if it has one, or else memory.
    pub fn anywhere(&mut self, value: Val) -> I::Place {
        let (size, lane_bytes) = (self.size(value), self.kernel.ty(value).bytes());
        if let Some(reg) = self.registers.home(value) {
            self.registers.locked |= 1 << reg;
            return I::register(reg, size);
        }
        match self.kernel.inst(value) {
            Inst::Constant(bits) => self.pooled(&[*bits], lane_bytes, size),
            Inst::LaneConstants(bits) => self.pooled(bits, lane_bytes, size),
            _ => {
                debug_assert!(self.registers.is_stored[value.index()], "{value:?} is nowhere");
                self.slot(value)
            }
        }
    }

    pub fn in_register(&mut self, value: Val) -> I::Place {
        let place = self.anywhere(value);
        if I::is_register(place) {
            return place;
        }
        let register = self.fresh(value);
        self.copy(register, place, self.size(value));
        register
    }

    /// Puts the first value in a register, and leaves the second where it is unless that pays.
    pub fn pair(&mut self, first: Val, second: Val) -> (I::Place, I::Place) {
        self.anywhere(second);
        let first = self.in_register(first);
        (
            first,
            if self.is_worth_loading(second) {
                self.in_register(second)
            } else {
                self.anywhere(second)
            },
        )
    }

    /// Whether a value is needed again soon, and a register is free for it.
    fn is_worth_loading(&self, value: Val) -> bool {
        const SOON: u32 = 40;
        let registers = &self.registers;
        registers.home(value).is_none()
            && !self.dies_here(value)
            && self.liveness.next_use(value, self.position + 1) < self.position + SOON
            && registers
                .class(self.kernel.ty(value))
                .filter(|&reg| registers.occupants[reg].is_none())
                .count()
                > 2
    }

    pub fn copy(&mut self, to: I::Place, from: I::Place, size: usize) {
        match to == from {
            true => {}
            _ if I::is_register(to) || I::is_register(from) => I::transfer(self, to, from, size),
            _ => {
                let temporary = self.temporary(size);
                I::transfer(self, temporary, from, size);
                I::transfer(self, to, temporary, size);
            }
        }
    }

    pub fn dies_here(&self, value: Val) -> bool {
        self.liveness.death(value) <= self.position
    }

    pub fn evict(&mut self, reg: Reg) {
        let Some(value) = self.registers.occupants[reg] else { return };
        let is_needed = self.liveness.death(value) >= self.position;
        if is_needed
            && !self.registers.is_stored[value.index()]
            && !self.kernel.inst(value).is_constant()
        {
            let (slot, size) = (self.slot(value), self.size(value));
            self.copy(slot, I::register(reg, size), size);
            self.registers.is_stored[value.index()] = true;
        }
        self.registers.free(reg);
    }

    /// Gives `value` a register that no operand of this statement is in.
    pub fn fresh(&mut self, value: Val) -> I::Place {
        let registers = &self.registers;
        let hint = registers.hints[value.index()].map(usize::from);
        let unlocked =
            registers.class(self.kernel.ty(value)).filter(|reg| registers.locked & (1 << reg) == 0);
        let need = |&reg: &Reg| match registers.occupants[reg] {
            None => u64::MAX - u64::from(Some(reg) != hint),
            Some(occupant) => self.liveness.next_use(occupant, self.position).into(),
        };
        let reg = unlocked.max_by_key(need).expect("a statement never needs every register");
        self.evict(reg);
        self.registers.assign(reg, value);
        I::register(reg, self.size(value))
    }

    /// Gives `value` the register of an operand that is not needed again, if there is one.
    pub fn take_over(&mut self, value: Val, operand: Val) -> Option<I::Place> {
        let class = self.registers.class(self.kernel.ty(value));
        let reg = self
            .registers
            .home(operand)
            .filter(|reg| self.dies_here(operand) && class.contains(reg))?;
        self.registers.assign(reg, value);
        Some(I::register(reg, self.size(value)))
    }

    /// The register for a result that is written only after every operand has been read.
    pub fn destination(&mut self, value: Val) -> I::Place {
        let mut operands = self.kernel.inst(value).operands();
        if let Some(hint) = self.registers.hints[value.index()].map(usize::from) {
            if self.registers.occupants[hint].is_none() {
                return self.fresh(value);
            }
            operands.sort_by_key(|&operand| self.registers.home(operand) != Some(hint));
        }
        operands
            .into_iter()
            .find_map(|operand| self.take_over(value, operand))
            .unwrap_or_else(|| self.fresh(value))
    }

    /// The register for a result that starts as a copy of `operand`.
    pub fn starting_as(&mut self, value: Val, operand: Val) -> I::Place {
        let source = self.anywhere(operand);
        self.take_over(value, operand).unwrap_or_else(|| {
            let register = self.fresh(value);
            self.copy(register, source, self.size(value));
            register
        })
    }

    pub fn end_statement(&mut self) {
        let mut touched = std::mem::take(&mut self.registers.locked);
        while touched != 0 {
            let reg = touched.trailing_zeros() as usize;
            touched &= touched - 1;
            if self.registers.occupants[reg].is_some_and(|value| self.dies_here(value)) {
                self.registers.free(reg);
            }
        }
    }
}
