//! Conversions and permutations of vectors.

use iced_x86::Code;

use super::assembler::Operand;
use super::{Emitter, forms};
use crate::kernel::{Cast, Inst, Span, Ty, Val};

impl Emitter<'_> {
    pub(super) fn cast(&mut self, value: Val, cast: Cast, x: Val) {
        let form = match cast {
            Cast::Bits => {
                self.starting_as(value, x);
                return;
            }
            Cast::FromIndex => {
                let (word, destination) = (self.anywhere(x), self.fresh(value));
                return self.splat(value, destination, word);
            }
            Cast::HalfResize => return self.resize_half(value, x),
            Cast::Narrow => return self.narrow(value, x),
            Cast::SignedToFloat => self.form(forms::I32_TO_FLOAT, value),
            Cast::FloatToSigned => self.form(forms::FLOAT_TO_I32, x),
            Cast::FloatResize if self.kernel.ty(value) == Ty::F64 => forms::F32_TO_F64,
            Cast::FloatResize => forms::F64_TO_F32,
            Cast::ZeroExtend => forms::I32_TO_I64[0],
            Cast::SignExtend => forms::I32_TO_I64[1],
            Cast::ToIndex | Cast::AnyLane => {
                unreachable!("{cast:?} makes no vector here")
            }
        };
        let (source, destination) = (self.anywhere(x), self.destination(value));
        self.vector(form, self.width(value).max(self.width(x)), &[destination, source]);
    }

    /// Fills the lanes of `value` from a 64-bit word.
    pub(super) fn splat(&mut self, value: Val, destination: Operand, word: Operand) {
        let code =
            if self.is_avx512() { Code::EVEX_Vmovq_xmm_rm64 } else { Code::VEX_Vmovq_xmm_rm64 };
        self.asm.emit(code, &[destination.resized(16), word]);
        self.vector(
            self.form(forms::SPLAT, value),
            self.width(value),
            &[destination, destination.resized(16)],
        );
    }

    /// Rounds floats to f16, packed in the temporary register.
    pub(super) fn as_halves(&mut self, source: Operand, width: usize) -> Operand {
        let (halves, to_nearest) = (self.temporary(width).resized(width / 2), Operand::Byte(0));
        self.vector(forms::F32_TO_F16, width, &[halves, source, to_nearest]);
        halves
    }

    fn resize_half(&mut self, value: Val, x: Val) {
        let (width, source, destination) =
            (self.width(value), self.in_register(x), self.destination(value));
        if self.kernel.ty(value) == Ty::I32 {
            let halves = self.as_halves(source, width);
            return self.vector(forms::HALVES_TO_I32[0], width, &[destination, halves]);
        }
        let is_uniform = matches!(self.kernel.inst(x), Inst::Load(.., Span::Uniform));
        let halves = self
            .pack(source, if is_uniform && !self.is_avx512() { 16 } else { width }, 2)
            .resized(width / 2);
        self.vector(forms::F16_TO_F32, width, &[destination, halves]);
    }

    fn narrow(&mut self, value: Val, x: Val) {
        let (source, destination) = (self.in_register(x), self.destination(value));
        if self.is_avx512() {
            return self.asm.emit(Code::EVEX_Vpmovqd_ymmm256_k1z_zmm, &[destination, source]);
        }
        let (high, even_pieces) = (self.temporary(16), Operand::Byte(0b10_00_10_00));
        self.asm.emit(Code::VEX_Vextractf128_xmmm128_ymm_imm8, &[high, source, Operand::Byte(1)]);
        self.asm.emit(
            Code::VEX_Vshufps_xmm_xmm_xmmm128_imm8,
            &[destination, source.resized(16), high, even_pieces],
        );
    }

    pub(super) fn permute(&mut self, value: Val, x: Val, order: &[u8]) {
        let (width, per_lane) = (self.width(value), self.kernel.ty(value).bytes() / 4);
        let pieces: Vec<u64> = (0..width / 4)
            .map(|piece| {
                (usize::from(order[piece / per_lane]) * per_lane + piece % per_lane) as u64
            })
            .collect();
        let (source, destination) = (self.anywhere(x), self.destination(value));
        if (0..pieces.len()).all(|piece| {
            pieces[piece % 4] < 4 && pieces[piece] == pieces[piece % 4] + (piece as u64 & !3)
        }) {
            let order = (0..4).map(|piece| pieces[piece] << (2 * piece)).sum::<u64>();
            return self.vector(
                forms::PERMUTE_WITHIN,
                width,
                &[destination, source, Operand::Byte(order as u8)],
            );
        }
        let (order, pieces) = (self.temporary(width), self.pooled(&pieces, 4, width));
        self.copy(order, pieces, width);
        self.vector(forms::PERMUTE, width, &[destination, order, source]);
    }
}
