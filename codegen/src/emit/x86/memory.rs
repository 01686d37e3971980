//! Loads and stores of vectors. None touches a byte beyond its elements.

use iced_x86::{Code, Register};

use super::assembler::{Masking, Operand};
use super::{Emitter, forms};
use super::{K1, RAX};
use crate::kernel::{Address, Span, Storage, Ty, Val, pieces};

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
        if let Span::Masked(mask) = span {
            return self.masked_load(value, address, mask);
        }
        let (memory, destination, width) =
            (self.memory(address), self.destination(value), self.width(value));
        let is_narrow = storage.bytes < 4;
        let signed = usize::from(storage.signed);
        let (form, count, bytes) = match span {
            Span::Uniform
                if is_narrow
                    && self.kernel.ty(value) == Ty::I32
                    && width == 32
                    && !self.is_avx512() =>
            {
                let (code, forms) = match storage.bytes {
                    1 => (Code::VEX_Vpbroadcastb_xmm_xmmm8, forms::BYTES_TO_I32),
                    _ => (Code::VEX_Vpbroadcastw_xmm_xmmm16, forms::HALVES_TO_I32),
                };
                self.asm.emit(code, &[destination.resized(16), memory]);
                return self.vector(forms[signed], width, &[destination, destination.resized(16)]);
            }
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
            Span::Masked(_) => unreachable!("handled above"),
            Span::Halves(second) => {
                self.either(forms::LOAD_PIECE[2], &[destination.resized(16), memory]);
                return self.either(
                    forms::INSERT_HALF,
                    &[destination, destination, memory.advanced(second), Operand::Byte(1)],
                );
            }
            Span::Pairs(count) => (forms::BYTES_TO_HALVES[signed], count, 2 * count),
            Span::First(count) => match storage.bytes {
                1 => (forms::BYTES_TO_I32[signed], count, count),
                2 if self.kernel.ty(value).is_float() => (forms::F16_TO_F32, count, 2 * count),
                2 => (forms::HALVES_TO_I32[signed], count, 2 * count),
                bytes => (forms::LOAD, count, bytes * count),
            },
        };
        if count == self.kernel.lanes {
            return self.vector(form, width, &[destination, memory]);
        }
        if self.is_avx512() && !(bytes >= 4 && bytes.is_power_of_two()) {
            let (code, register) = self.masked_bytes(forms::LOAD_BYTES, destination, bytes);
            self.asm.emit_masked(code, &[register, memory], Masking::Zero);
        } else if bytes > 16 && !self.is_avx512() {
            let lanes: Vec<_> =
                (0..8).map(|piece| if 4 * piece < bytes { u64::MAX } else { 0 }).collect();
            let (mask, lanes) = (self.temporary(width), self.pooled(&lanes, 4, width));
            self.copy(mask, lanes, width);
            self.vector(forms::MASKED_LOAD, width, &[destination, mask, memory]);
        } else {
            self.load_pieces(destination, memory, bytes);
        }
        if is_narrow {
            let source = destination.resized(bytes / count * self.kernel.lanes);
            self.vector(form, width, &[destination, source]);
        }
    }

    /// Lanes of 64 bits move as two halves, each under its half of the mask.
    fn masked_load(&mut self, value: Val, address: Address, mask: Val) {
        let (memory, mask, width) =
            (self.memory(address), self.in_register(mask), self.width(value));
        let destination = self.destination(value);
        if !self.is_avx512() {
            return self.vector(forms::MASKED_LOAD, width, &[destination, mask, memory]);
        }
        self.vector(forms::SIGN_BITS, width, &[K1, mask]);
        self.vector_masked(forms::LOAD, width, &[destination, memory], Masking::Zero);
    }

    pub(super) fn masked_store(&mut self, address: Address, mask: Val, value: Val) {
        let (memory, width) = (self.memory(address), self.width(value));
        let (mask, source) = (self.in_register(mask), self.in_register(value));
        if !self.is_avx512() {
            return self.vector(forms::MASKED_STORE, width, &[memory, mask, source]);
        }
        self.vector(forms::SIGN_BITS, width, &[K1, mask]);
        self.vector_masked(forms::STORE, width, &[memory, source], Masking::Keep);
    }

    /// Masks all but the first `bytes`, and picks the code for the least register that holds those.
    fn masked_bytes(
        &mut self,
        codes: [Code; 3],
        register: Operand,
        bytes: usize,
    ) -> (Code, Operand) {
        self.set_mask((1 << bytes) - 1);
        (codes[bytes.div_ceil(16).next_power_of_two().ilog2() as usize], register.resized(bytes))
    }

    /// Loads up to half a register and clears the rest. AVX-512 brings only single pieces here.
    fn load_pieces(&mut self, destination: Operand, memory: Operand, bytes: usize) {
        let register = destination.resized(16);
        if bytes < 4 {
            self.vector(forms::XOR, 16, &[register; 3]);
        }
        for (start, size) in pieces(bytes) {
            let (piece, lane) = (memory.advanced(start), Operand::Byte((start / size) as u8));
            let code = match (size, start) {
                (4.., 0) => {
                    let codes = forms::LOAD_PIECE[size.ilog2() as usize - 2];
                    self.either(codes, &[destination.resized(size), piece]);
                    continue;
                }
                (4, _) => Code::VEX_Vpinsrd_xmm_xmm_rm32_imm8,
                (2, _) => Code::VEX_Vpinsrw_xmm_xmm_r32m16_imm8,
                _ => Code::VEX_Vpinsrb_xmm_xmm_r32m8_imm8,
            };
            self.asm.emit(code, &[register, register, piece, lane]);
        }
    }

    pub(super) fn store(&mut self, address: Address, storage: Storage, count: usize, value: Val) {
        let (memory, mut source, width) =
            (self.memory(address), self.in_register(value), self.width(value));
        let bytes = count * storage.bytes;
        if bytes == width {
            return self.vector(forms::STORE, width, &[memory, source]);
        }
        if storage.bytes < 4 {
            source = self.pack(
                source,
                if count <= 4 && !self.is_avx512() { 16 } else { width },
                storage.bytes,
            );
        }
        // A later load cannot take its data from a masked store, and waits even if it only lies
        // under the mask's gaps. AVX2's masked stores are slow anyway on AMD processors.
        if self.is_avx512() && bytes.count_ones() > 2 {
            let (code, register) = self.masked_bytes(forms::STORE_BYTES, source, bytes);
            self.asm.emit_masked(code, &[memory, register], Masking::Keep);
        } else {
            self.store_pieces(memory, source, bytes);
        }
    }

    /// Gathers the low `kept` bytes of each 32-bit lane at the start of the temporary register.
    pub(super) fn pack(&mut self, source: Operand, width: usize, kept: usize) -> Operand {
        let packed = self.temporary(width);
        if self.is_avx512() {
            let form = if kept == 1 { forms::I32_TO_BYTES } else { forms::I32_TO_HALVES };
            self.vector(form, width, &[packed.resized(width / 4 * kept), source]);
            return packed;
        }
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

    fn store_pieces(&mut self, memory: Operand, source: Operand, bytes: usize) {
        let mut part = source;
        for (start, size) in pieces(bytes) {
            if start == 16 || start == 32 {
                part = self.temporary(start);
                let codes = forms::UPPER_HALF[start / 32];
                self.either(codes, &[part, source.resized(2 * start), Operand::Byte(1)]);
            }
            let (piece, lane) = (memory.advanced(start), Operand::Byte((start % 16 / size) as u8));
            let (codes, register) = (forms::STORE_PIECE[size.ilog2() as usize], part.resized(size));
            match (size, start % 16) {
                (4, 0) => self.either(forms::STORE_FIRST_LANE, &[piece, register]),
                (8.., _) => self.either(codes, &[piece, register]),
                _ => self.either(codes, &[piece, register, lane]),
            }
        }
    }
}
