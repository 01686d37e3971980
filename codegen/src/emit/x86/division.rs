//! The instructions on 64-bit integers that take RDX. No vector instruction divides those, so the
//! lanes go through the stack.

use iced_x86::{Code, Register};

use super::Emitter;
use super::RAX;
use super::assembler::Operand;
use crate::kernel::{Binary, Val};

impl Emitter<'_> {
    fn slots(&mut self) -> [Operand; 3] {
        let bytes = self.registers.vector_bytes();
        *self.asm.division_slots.get_or_insert_with(|| {
            [bytes, bytes, 8].map(|bytes| Operand::stack(self.registers.new_slot(bytes)))
        })
    }

    pub(super) fn multiply_high(&mut self, value: Val, x: Val, y: Val) {
        let ([.., saved], rdx) = (self.slots(), Operand::Register(Register::RDX));
        let (y, x) = (self.anywhere(y), self.anywhere(x));
        self.copy(RAX, x, 8);
        self.copy(saved, rdx, 8);
        self.asm.emit(Code::Mul_rm64, &[y]);
        self.copy(RAX, rdx, 8);
        self.copy(rdx, saved, 8);
        let destination = self.destination(value);
        self.copy(destination, RAX, 8);
    }

    /// Takes indices too, as one lane.
    pub(super) fn divide(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let (size, slots) = (self.size(value), self.slots());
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
