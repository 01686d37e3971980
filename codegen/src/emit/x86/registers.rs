//! Register allocation while emitting: when none is free, the value needed latest gives way.
//!
//! A live value is always in a register, or in memory, or both. `rax` and the last vector register
//! belong to no value, so any sequence may use them.

use iced_x86::{Code, Register};
use machine::Capabilities;

use super::assembler::Operand;
use super::{Emitter, forms};
use crate::kernel::{Inst, Kernel, Statement, Ty, Val};

/// The first three bring the parameters.
const GENERAL: [Register; 13] = {
    use Register::*;
    [RDI, RSI, RDX, RBX, R12, R13, R14, R15, RCX, R8, R9, R10, R11]
};
const FIRST_VECTOR: usize = 16;
pub const RAX: Operand = Operand::Register(Register::RAX);
pub const K1: Operand = Operand::Register(Register::K1);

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
    /// The last value in each of AVX-512's mask registers from `k2` on. They are never spilled.
    masks: [Option<Val>; 6],
    /// A bit for each register that the current statement needs.
    locked: u64,
    frame_bytes: usize,
    capabilities: Capabilities,
}

impl Registers {
    pub fn new(kernel: &Kernel, capabilities: Capabilities) -> Self {
        let count = kernel.value_count();
        let mut registers = Self {
            occupants: [None; _],
            homes: vec![None; count],
            is_stored: vec![false; count],
            slots: vec![None; count],
            hints: vec![None; count],
            masks: [None; _],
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
            Ty::Index => 0..GENERAL.len(),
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

impl Emitter<'_> {
    /// The size of a value in its register or slot.
    pub(super) fn size(&self, value: Val) -> usize {
        if self.kernel.ty(value) == Ty::Index { 8 } else { self.width(value) }
    }

    pub(super) fn register(&self, reg: Reg, size: usize) -> Operand {
        match reg.checked_sub(FIRST_VECTOR) {
            Some(number) => Operand::vector(number as u8, size),
            None => Operand::Register(GENERAL[reg]),
        }
    }

    /// The register of a size that belongs to no value.
    pub(super) fn temporary(&self, size: usize) -> Operand {
        if size == 8 { RAX } else { self.register(self.registers.class(Ty::F32).end, size) }
    }

    pub(super) fn slot(&mut self, value: Val) -> Operand {
        let known = self.registers.slots[value.index()];
        let offset = known.unwrap_or_else(|| self.registers.new_slot(self.size(value)));
        self.registers.slots[value.index()] = Some(offset);
        Operand::stack(offset)
    }

    /// A constant of `size` bytes that repeats `lanes`, each `lane_bytes` wide.
    pub(super) fn pooled(&mut self, lanes: &[u64], lane_bytes: usize, size: usize) -> Operand {
        let bytes =
            lanes.iter().cycle().flat_map(|bits| bits.to_le_bytes().into_iter().take(lane_bytes));
        self.asm.constant(bytes.take(size).collect())
    }

    /// Where a value is now: a register if it has one, or else memory.
    pub(super) fn anywhere(&mut self, value: Val) -> Operand {
        let (size, lane_bytes) = (self.size(value), self.kernel.ty(value).bytes());
        if let Some(reg) = self.registers.home(value) {
            self.registers.locked |= 1 << reg;
            return self.register(reg, size);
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

    pub(super) fn in_register(&mut self, value: Val) -> Operand {
        let place = self.anywhere(value);
        if place.is_register() {
            return place;
        }
        let register = self.fresh(value);
        self.copy(register, place, self.size(value));
        register
    }

    /// Puts the first value in a register, and leaves the second where it is unless that pays.
    pub(super) fn pair(&mut self, first: Val, second: Val) -> (Operand, Operand) {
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

    pub(super) fn copy(&mut self, to: Operand, from: Operand, size: usize) {
        match (to.is_register(), from.is_register()) {
            _ if to == from => {}
            (false, false) => {
                let temporary = self.temporary(size);
                self.copy(temporary, from, size);
                self.copy(to, temporary, size);
            }
            (true, _) if size == 8 => self.asm.emit(Code::Mov_r64_rm64, &[to, from]),
            (false, _) if size == 8 => self.asm.emit(Code::Mov_rm64_r64, &[to, from]),
            (true, _) => self.vector(forms::LOAD, size, &[to, from]),
            (false, _) => self.vector(forms::STORE, size, &[to, from]),
        }
    }

    pub(super) fn dies_here(&self, value: Val) -> bool {
        self.liveness.death(value) <= self.position
    }

    pub(super) fn evict(&mut self, reg: Reg) {
        let Some(value) = self.registers.occupants[reg] else { return };
        let is_needed = self.liveness.death(value) >= self.position;
        if is_needed
            && !self.registers.is_stored[value.index()]
            && !self.kernel.inst(value).is_constant()
        {
            let (slot, size) = (self.slot(value), self.size(value));
            self.copy(slot, self.register(reg, size), size);
            self.registers.is_stored[value.index()] = true;
        }
        self.registers.free(reg);
    }

    /// Gives `value` a register that no operand of this statement is in.
    pub(super) fn fresh(&mut self, value: Val) -> Operand {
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
        self.register(reg, self.size(value))
    }

    /// Gives `value` the register of an operand that is not needed again, if there is one.
    pub(super) fn take_over(&mut self, value: Val, operand: Val) -> Option<Operand> {
        let class = self.registers.class(self.kernel.ty(value));
        let reg = self
            .registers
            .home(operand)
            .filter(|reg| self.dies_here(operand) && class.contains(reg))?;
        self.registers.assign(reg, value);
        Some(self.register(reg, self.size(value)))
    }

    /// The register for a result that is written only after every operand has been read.
    pub(super) fn destination(&mut self, value: Val) -> Operand {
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
    pub(super) fn starting_as(&mut self, value: Val, operand: Val) -> Operand {
        let source = self.anywhere(operand);
        self.take_over(value, operand).unwrap_or_else(|| {
            let register = self.fresh(value);
            self.copy(register, source, self.size(value));
            register
        })
    }

    /// Gives a mask register to a comparison that only selects, if one is free.
    pub(super) fn mask_register(&mut self, value: Val) -> Option<Register> {
        let is_free = |mask: &Option<Val>| mask.is_none_or(|mask| self.dies_here(mask));
        let free = self.registers.masks.iter().position(is_free);
        self.registers.masks
            [free.filter(|_| self.is_avx512() && self.liveness.only_selects(value))?] = Some(value);
        self.mask_home(value)
    }

    pub(super) fn mask_home(&self, value: Val) -> Option<Register> {
        let number = self.registers.masks.iter().position(|&mask| mask == Some(value))?;
        Some(Register::K2 + number as u32)
    }

    pub(super) fn end_statement(&mut self) {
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
