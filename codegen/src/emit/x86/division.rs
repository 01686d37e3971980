//! Division of 64-bit integers, which no vector instruction has. The lanes go through the stack.

use iced_x86::{Code, Register};

use super::Emitter;
use super::assembler::Operand;
use super::registers::RAX;
use crate::kernel::{Binary, Val};

impl Emitter<'_> {
    /// Takes indices too, as one lane.
    pub(super) fn divide(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let (size, bytes) = (self.size(value), self.registers.vector_bytes());
        let slots = *self.division_slots.get_or_insert_with(|| {
            [bytes, bytes, 8].map(|bytes| Operand::stack(self.registers.new_slot(bytes)))
        });
        let ([quotients, divisors, saved], rdx) = (slots, Operand::Register(Register::RDX));
        for (slot, operand) in [(quotients, x), (divisors, y)] {
            let source = self.anywhere(operand);
            self.copy(slot, source, size);
        }
        self.copy(saved, rdx, 8);
        for offset in (0..size).step_by(8) {
            self.copy(RAX, quotients.advanced(offset), 8);
            if op == Binary::DivSigned {
                self.asm.emit(Code::Cqo, &[]);
                self.asm.emit(Code::Idiv_rm64, &[divisors.advanced(offset)]);
            } else {
                self.asm.emit(Code::Xor_r64_rm64, &[rdx, rdx]);
                self.asm.emit(Code::Div_rm64, &[divisors.advanced(offset)]);
            }
            self.copy(quotients.advanced(offset), RAX, 8);
        }
        self.copy(rdx, saved, 8);
        let destination = self.destination(value);
        self.copy(destination, quotients, size);
    }
}
