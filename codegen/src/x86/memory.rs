//! Loads and stores of vectors. None touches a byte beyond its elements.

use iced_x86::{Code, Register};

use super::assembler::{Masking, Operand};
use super::registers::RAX;
use super::{Emitter, forms};
use crate::kernel::{Address, Span, Storage, Val, pieces};

impl Emitter<'_> {
    pub(super) fn memory(&mut self, address: Address) -> Operand {
        if let Some((index, _)) = address.index {
            self.anywhere(index);
        }
        let mut register = |value| match self.in_register(value) {
            Operand::Register(register) => register,
            other => unreachable!("{other:?} is no register"),
        };
        let base = register(address.base);
        let (index, scale) =
            address.index.map_or((Register::None, 1), |(index, scale)| (register(index), scale));
        Operand::Memory { base, index, scale, offset: address.offset }
    }

    pub(super) fn load(&mut self, value: Val, address: Address, storage: Storage, span: Span) {
        let (memory, destination, width) =
            (self.memory(address), self.destination(value), self.width(value));
        let is_narrow = storage.bytes < 4;
        let signed = usize::from(storage.signed);
        let (form, count, bytes) = match span {
            Span::Uniform if is_narrow => {
                self.load_word(RAX, memory, storage);
                return self.splat(value, destination, RAX);
            }
            Span::Uniform => {
                return self.vector(
                    self.form(forms::BROADCAST, value),
                    width,
                    &[destination, memory],
                );
            }
            Span::Pairs(count) => (forms::BYTES_TO_HALVES[signed], count, 2 * count),
            Span::First(count) => match storage.bytes {
                1 => (forms::BYTES_TO_I32[signed], count, count),
                2 => (forms::HALVES_TO_I32[signed], count, 2 * count),
                bytes => (forms::LOAD, count, bytes * count),
            },
        };
        if count == self.kernel.lanes {
            self.vector(form, width, &[destination, memory]);
        } else if self.is_avx512() && is_narrow {
            self.set_mask((1 << bytes) - 1);
            self.asm.emit_masked(
                Code::EVEX_Vmovdqu8_ymm_k1z_ymmm256,
                &[destination.resized(32), memory],
                Masking::Zero,
            );
            self.vector(
                form,
                width,
                &[destination, destination.resized(bytes / count * self.kernel.lanes)],
            );
        } else if self.is_avx512() {
            self.set_mask((1 << (bytes / 4)) - 1);
            self.vector_masked(form, width, &[destination, memory], Masking::Zero);
        } else if bytes > 16 {
            let lanes: Vec<_> =
                (0..8).map(|piece| if 4 * piece < bytes { u64::MAX } else { 0 }).collect();
            let (mask, lanes) = (self.temporary(width), self.pooled(&lanes, 4, width));
            self.copy(mask, lanes, width);
            self.vector(forms::MASKED_LOAD, width, &[destination, mask, memory]);
        } else {
            self.load_pieces(destination.resized(16), memory, bytes);
            if is_narrow {
                self.vector(form, width, &[destination, destination.resized(16)]);
            }
        }
    }

    /// Loads up to 16 bytes and clears the rest of the register.
    fn load_pieces(&mut self, register: Operand, memory: Operand, bytes: usize) {
        if bytes < 4 {
            self.vector(forms::XOR, 16, &[register; 3]);
        }
        for (start, size) in pieces(bytes) {
            let (piece, lane) = (memory.advanced(start), Operand::Byte((start / size) as u8));
            match (size, start) {
                (16, _) => self.vector(forms::LOAD, 16, &[register, piece]),
                (8, _) => self.asm.emit(Code::VEX_Vmovq_xmm_xmmm64, &[register, piece]),
                (4, 0) => self.asm.emit(Code::VEX_Vmovd_xmm_rm32, &[register, piece]),
                (4, _) => self
                    .asm
                    .emit(Code::VEX_Vpinsrd_xmm_xmm_rm32_imm8, &[register, register, piece, lane]),
                (2, _) => self.asm.emit(
                    Code::VEX_Vpinsrw_xmm_xmm_r32m16_imm8,
                    &[register, register, piece, lane],
                ),
                _ => self
                    .asm
                    .emit(Code::VEX_Vpinsrb_xmm_xmm_r32m8_imm8, &[register, register, piece, lane]),
            }
        }
    }

    pub(super) fn store(&mut self, address: Address, storage: Storage, count: usize, value: Val) {
        let (memory, source, width) =
            (self.memory(address), self.in_register(value), self.width(value));
        let (bytes, is_whole) = (count * storage.bytes, count == self.kernel.lanes);
        if bytes == width {
            self.vector(forms::STORE, width, &[memory, source]);
        } else if self.is_avx512() {
            let (form, units) = match storage.bytes {
                1 => (forms::I32_TO_BYTES, count),
                2 => (forms::I32_TO_HALVES, count),
                _ => (forms::STORE, bytes / 4),
            };
            if !is_whole {
                self.set_mask((1 << units) - 1);
            }
            self.vector_masked(
                form,
                width,
                &[memory, source],
                if is_whole { Masking::None } else { Masking::Keep },
            );
        } else {
            let source =
                if storage.bytes < 4 { self.pack(source, width, storage.bytes) } else { source };
            self.store_pieces(memory, source, bytes);
        }
    }

    /// Gathers the low `kept` bytes of each 32-bit lane at the start of the temporary register.
    pub(super) fn pack(&mut self, source: Operand, width: usize, kept: usize) -> Operand {
        let packed = self.temporary(width);
        let gather = |e: &mut Self, source: Operand, width, lane_bytes| {
            let order: Vec<_> = (0..16)
                .map(|byte| {
                    ((byte / (lane_bytes / 2) * lane_bytes + byte % (lane_bytes / 2)) % 16) as u64
                })
                .collect();
            let order = e.pooled(&order, 1, width);
            e.vector(
                forms::SHUFFLE_BYTES,
                width,
                &[packed.resized(width), source.resized(width), order],
            );
        };
        gather(self, source, width, 4);
        if width == 32 {
            self.asm
                .emit(Code::VEX_Vpermq_ymm_ymmm256_imm8, &[packed, packed, Operand::Byte(0b10_00)]);
        }
        if kept == 1 {
            gather(self, packed, 16, 2);
        }
        packed
    }

    /// Masked stores are slow on AMD processors, so a part of a vector is stored in pieces.
    fn store_pieces(&mut self, memory: Operand, source: Operand, bytes: usize) {
        let mut half = source.resized(16);
        for (start, size) in pieces(bytes) {
            if start == 16 {
                half = self.temporary(16);
                self.asm.emit(
                    Code::VEX_Vextractf128_xmmm128_ymm_imm8,
                    &[half, source, Operand::Byte(1)],
                );
            }
            let (piece, lane) = (memory.advanced(start), Operand::Byte((start % 16 / size) as u8));
            match (size, start % 16) {
                (16, _) => self.vector(forms::STORE, 16, &[piece, half]),
                (8, _) => self.asm.emit(Code::VEX_Vmovq_xmmm64_xmm, &[piece, half]),
                (4, 0) => self.asm.emit(Code::VEX_Vmovd_rm32_xmm, &[piece, half]),
                (4, _) => self.asm.emit(Code::VEX_Vpextrd_rm32_xmm_imm8, &[piece, half, lane]),
                (2, _) => self.asm.emit(Code::VEX_Vpextrw_r32m16_xmm_imm8, &[piece, half, lane]),
                _ => self.asm.emit(Code::VEX_Vpextrb_r32m8_xmm_imm8, &[piece, half, lane]),
            }
        }
    }
}
