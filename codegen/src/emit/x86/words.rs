//! Index values, in general registers.

use iced_x86::{Code, Register};

use super::K1;
use super::assembler::Operand;
use super::{Emitter, forms};
use crate::kernel::{Binary, Cast, Inst, Storage, Ty, Val};

impl Emitter<'_> {
    fn immediate(&self, value: Val) -> Option<i32> {
        i32::try_from(self.kernel.constant(value)? as i64).ok()
    }

    /// Emits the first code with `operand` where it is, or the second with it as an immediate.
    pub(super) fn word_op(&mut self, codes: [Code; 2], destination: Operand, operand: Val) {
        match self.immediate(operand) {
            Some(word) => self.asm.emit(codes[1], &[destination, Operand::Word(word)]),
            None => {
                let operand = self.anywhere(operand);
                self.asm.emit(codes[0], &[destination, operand]);
            }
        }
    }

    pub(super) fn define_word(&mut self, value: Val) {
        match *self.kernel.inst(value) {
            Inst::Parameter(_) => {}
            Inst::Scratch => {
                let destination = self.fresh(value);
                self.asm.emit(Code::Mov_r64_rm64, &[destination, Operand::Register(Register::RSP)]);
            }
            Inst::Binary(Binary::MulHighUnsigned, x, y) => self.multiply_high(value, x, y),
            Inst::Binary(op, x, y) => self.binary_word(value, op, x, y),
            Inst::Load(address, storage, _) => {
                let (memory, destination) = (self.memory(address), self.destination(value));
                self.load_word(destination, memory, storage);
            }
            Inst::Cast(Cast::ToIndex, x) => {
                let (source, destination) = (self.in_register(x).resized(16), self.fresh(value));
                let code = if self.is_avx512() {
                    Code::EVEX_Vmovq_rm64_xmm
                } else {
                    Code::VEX_Vmovq_rm64_xmm
                };
                self.asm.emit(code, &[destination, source]);
                if self.kernel.ty(x) == Ty::I32 {
                    self.asm.emit(Code::Movsxd_r64_rm32, &[destination, destination.low_half()]);
                }
            }
            Inst::Cast(Cast::AnyLane, mask) => {
                let (source, destination) = (self.in_register(mask), self.fresh(value));
                if self.is_avx512() {
                    self.vector(forms::SIGN_BITS, self.width(mask), &[K1, source]);
                    self.asm.emit(Code::VEX_Kmovw_r32_kr, &[destination.low_half(), K1]);
                } else {
                    self.vector(
                        forms::SIGN_BITS,
                        self.width(mask),
                        &[destination.low_half(), source],
                    );
                }
                // Any of 16 bits carries into the next.
                self.asm.emit(Code::Add_rm64_imm32, &[destination, Operand::Word(0xFFFF)]);
                self.asm.emit(Code::Shr_rm64_imm8, &[destination, Operand::Byte(16)]);
            }
            ref other => unreachable!("{other:?} makes no index"),
        }
    }

    pub(super) fn load_word(&mut self, destination: Operand, memory: Operand, storage: Storage) {
        let code = match (storage.bytes, storage.signed) {
            (1, false) => Code::Movzx_r64_rm8,
            (1, true) => Code::Movsx_r64_rm8,
            (2, false) => Code::Movzx_r64_rm16,
            (2, true) => Code::Movsx_r64_rm16,
            (4, false) => {
                return self.asm.emit(Code::Mov_r32_rm32, &[destination.low_half(), memory]);
            }
            (4, true) => Code::Movsxd_r64_rm32,
            _ => Code::Mov_r64_rm64,
        };
        self.asm.emit(code, &[destination, memory]);
    }

    fn binary_word(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let immediate = self.immediate(y);
        let shift = match (op, immediate) {
            (Binary::Mul, Some(factor)) if factor > 0 && factor.count_ones() == 1 => {
                Some((Code::Shl_rm64_imm8, factor.ilog2() as u8))
            }
            (Binary::ShiftRightUnsigned, Some(amount)) => Some((Code::Shr_rm64_imm8, amount as u8)),
            _ => None,
        };
        if let Some((code, amount)) = shift {
            let destination = self.starting_as(value, x);
            return self.asm.emit(code, &[destination, Operand::Byte(amount)]);
        }
        match (op, immediate) {
            (Binary::Mul, Some(factor)) => {
                let (source, destination) = (self.anywhere(x), self.destination(value));
                return self.asm.emit(
                    Code::Imul_r64_rm64_imm32,
                    &[destination, source, Operand::Word(factor)],
                );
            }
            (Binary::Add, Some(addend)) => {
                let destination = self.starting_as(value, x);
                return self.asm.emit(Code::Add_rm64_imm32, &[destination, Operand::Word(addend)]);
            }
            _ => {}
        }
        let (operand, destination) = (self.anywhere(y), self.starting_as(value, x));
        let code = match op {
            Binary::Add => Code::Add_r64_rm64,
            Binary::Sub => Code::Sub_r64_rm64,
            Binary::Mul => Code::Imul_r64_rm64,
            Binary::And => Code::And_r64_rm64,
            Binary::Or => Code::Or_r64_rm64,
            Binary::MinSigned | Binary::MaxSigned | Binary::MinUnsigned => {
                self.asm.emit(Code::Cmp_r64_rm64, &[destination, operand]);
                match op {
                    Binary::MinSigned => Code::Cmovg_r64_rm64,
                    Binary::MaxSigned => Code::Cmovl_r64_rm64,
                    _ => Code::Cmova_r64_rm64,
                }
            }
            _ => unreachable!("{op:?} is not used on indices"),
        };
        self.asm.emit(code, &[destination, operand]);
    }
}
