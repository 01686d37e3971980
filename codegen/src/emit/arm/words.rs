//! Index values, in general registers.

use super::Emitter;
use super::assembler::{FAR, Place, SP, SPARE_VECTOR, SPARE_WORD, ZERO};
use super::opcodes::{Condition, integer, lane, word};
use crate::kernel::{Binary, Cast, Inst, Val};

/// A least or a greatest must follow a comparison.
pub fn opcode(op: Binary) -> u32 {
    match op {
        Binary::Add => word::ADD,
        Binary::Sub => word::SUB,
        Binary::Mul => word::MUL,
        Binary::MulHighUnsigned => word::MUL_HIGH_UNSIGNED,
        Binary::DivSigned => word::DIV_SIGNED,
        Binary::DivUnsigned => word::DIV_UNSIGNED,
        Binary::And => word::AND,
        Binary::Or => word::OR,
        Binary::Xor => word::XOR,
        Binary::ShiftLeft => word::SHIFT_LEFT,
        Binary::ShiftRightSigned => word::SHIFT_RIGHT_SIGNED,
        Binary::ShiftRightUnsigned => word::SHIFT_RIGHT_UNSIGNED,
        Binary::MinSigned => word::choose(Condition::Less),
        Binary::MaxSigned => word::choose(Condition::Greater),
        Binary::MinUnsigned => word::choose(Condition::Below),
        Binary::MaxUnsigned => word::choose(Condition::Above),
        _ => unreachable!("{op:?} is not used on words"),
    }
}

impl Emitter<'_> {
    fn immediate(&self, value: Val) -> Option<i32> {
        i32::try_from(self.kernel.constant(value)? as i64).ok()
    }

    /// The register that a value is in, or else `spare` with a copy of it.
    pub(super) fn word_or(&mut self, value: Val, spare: u32) -> u32 {
        match self.immediate(value).filter(|_| self.registers.home(value).is_none()) {
            Some(constant) => self.asm.set(spare, constant),
            None => match self.anywhere(value) {
                Place::Word(register) => return register,
                place => self.copy(Place::Word(spare), place, 8),
            },
        }
        spare
    }

    pub(super) fn compare_words(&mut self, register: u32, other: Val) {
        match self.immediate(other) {
            Some(small @ 0..4096) => {
                self.asm.unary(word::COMPARE_CONSTANT | (small as u32) << 10, ZERO, register)
            }
            _ => {
                let other = self.word_or(other, FAR);
                self.asm.op(word::COMPARE, ZERO, register, other);
            }
        }
    }

    pub(super) fn define_word(&mut self, value: Val) {
        match *self.kernel.inst(value) {
            Inst::Parameter(_) => {}
            Inst::Scratch => {
                let destination = self.written(value);
                self.asm.add_constant(destination, SP, 0);
            }
            Inst::Binary(op, x, y) => self.binary_word(value, op, x, y),
            Inst::Load(address, storage, _) => {
                self.load_word(address, storage, |e| e.written(value))
            }
            Inst::Cast(Cast::ToIndex, x) => {
                let ([source], destination) = (self.read([x]), self.written(value));
                self.asm.unary(lane::to_word(self.kernel.ty(x).bytes(), 0), destination, source);
            }
            Inst::Cast(Cast::AnyLane, mask) => {
                let ([mut source], destination) = (self.read([mask]), self.written(value));
                if self.kernel.lanes * self.kernel.ty(mask).bytes() == 16 {
                    self.asm.unary(integer::GREATEST_LANE, SPARE_VECTOR, source);
                    source = SPARE_VECTOR;
                }
                self.asm.unary(lane::to_word(8, 0), destination, source);
                self.asm.unary(word::COMPARE_CONSTANT, ZERO, destination);
                self.asm.unary(word::ONE_UNLESS_EQUAL, destination, 0);
            }
            ref other => unreachable!("{other:?} makes no index"),
        }
    }

    fn binary_word(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let shift = match (op, self.immediate(y)) {
            (Binary::Mul, Some(factor @ 1..)) if factor.count_ones() == 1 => {
                Some((factor.ilog2(), false))
            }
            (Binary::ShiftRightUnsigned, Some(amount @ 0..64)) => Some((amount as u32, true)),
            (Binary::Add, Some(addend)) if addend.unsigned_abs() < 1 << 24 => {
                let ([x], destination) = (self.read([x]), self.written(value));
                return self.asm.add_constant(destination, x, addend);
            }
            _ => None,
        };
        if let Some((amount, is_right)) = shift {
            let ([x], destination) = (self.read([x]), self.written(value));
            return self.asm.op(word::shifted(word::OR, amount, is_right), destination, ZERO, x);
        }
        let [x, y] = match self.immediate(y) {
            Some(_) => [self.read([x])[0], self.word_or(y, SPARE_WORD)],
            None => self.read([x, y]),
        };
        let destination = self.written(value);
        if matches!(
            op,
            Binary::MinSigned | Binary::MaxSigned | Binary::MinUnsigned | Binary::MaxUnsigned
        ) {
            self.asm.op(word::COMPARE, ZERO, x, y);
        }
        self.asm.op(opcode(op), destination, x, y);
    }
}
