//! Loads and stores. None touches a byte beyond its elements.

use super::Emitter;
use super::assembler::{Memory, SPARE_VECTOR, SPARE_WORD, SUMS};
use super::opcodes::{self, Access, float, integer, lane, word};
use crate::kernel::{Address, Span, Storage, Ty, Val, pieces};

impl Emitter<'_> {
    /// Unless `access` `is_alone`, others may reach further on.
    pub(super) fn memory(&mut self, address: Address, access: Access, is_alone: bool) -> Memory {
        let Address { base, index, offset } = address;
        let Some((index, scale)) = index else {
            return Memory::Offset(self.read([base])[0], offset);
        };
        if let Some(number) =
            self.asm.sums.iter().position(|&sum| sum == Some((base, index, scale)))
        {
            address.operands().for_each(|operand| _ = self.anywhere(operand));
            return Memory::Offset(SUMS + number as u32, offset);
        }
        let registers = self.read([base, index]);
        if is_alone && offset == 0 && (scale == 1 || usize::from(scale) == access.bytes) {
            return Memory::Indexed {
                base: registers[0],
                index: registers[1],
                is_scaled: scale > 1,
            };
        }
        let number = self.asm.oldest_sum;
        (self.asm.sums[number], self.asm.oldest_sum) =
            (Some((base, index, scale)), (number + 1) % self.asm.sums.len());
        let sum = SUMS + number as u32;
        self.asm.op(
            word::shifted(word::ADD, scale.ilog2(), false),
            sum,
            registers[0],
            registers[1],
        );
        Memory::Offset(sum, offset)
    }

    pub(super) fn load_word(
        &mut self,
        address: Address,
        storage: Storage,
        destination: impl FnOnce(&mut Self) -> u32,
    ) {
        let access = Access::load_word(storage.bytes, storage.signed);
        let (memory, destination) = (self.memory(address, access, true), destination(self));
        self.asm.reach(access, destination, memory, 0);
    }

    pub(super) fn load(&mut self, value: Val, address: Address, storage: Storage, span: Span) {
        let ty = self.kernel.ty(value);
        let (count, widened) = match span {
            Span::Uniform if storage.bytes < ty.bytes() => {
                self.load_word(address, storage, |_| SPARE_WORD);
                let destination = self.written(value);
                return self.asm.unary(
                    lane::at(lane::SPLAT_WORD, ty.bytes(), 0),
                    destination,
                    SPARE_WORD,
                );
            }
            Span::Uniform => (1, ty.bytes()),
            Span::First(count) => (count, ty.bytes()),
            Span::Pairs(count) => (2 * count, 2),
            Span::Masked(_) | Span::Halves(_) => unreachable!("only the wide emitter has it"),
        };
        let bytes = count * storage.bytes;
        let memory =
            self.memory(address, Access::load(bytes.next_power_of_two()), bytes.is_power_of_two());
        let destination = self.written(value);
        for (start, size) in pieces(bytes) {
            self.asm.reach(
                Access::load(size),
                if start == 0 { destination } else { SPARE_VECTOR },
                memory,
                start,
            );
            if start > 0 {
                self.asm.unary(
                    lane::at(lane::FROM_FIRST, size, start / size),
                    destination,
                    SPARE_VECTOR,
                );
            }
        }
        if span == Span::Uniform {
            self.asm.unary(lane::at(lane::SPLAT, ty.bytes(), 0), destination, destination);
        }
        for size in [1, 2, 4].into_iter().filter(|size| (storage.bytes..widened).contains(size)) {
            let opcode =
                if ty == Ty::F32 { float::WIDEN } else { integer::widen(size, storage.signed) };
            self.asm.unary(opcode, destination, destination);
        }
    }

    pub(super) fn store(&mut self, address: Address, storage: Storage, count: usize, value: Val) {
        let (ty, bytes) = (self.kernel.ty(value), count * storage.bytes);
        self.anywhere(value);
        let memory =
            self.memory(address, Access::store(bytes.next_power_of_two()), bytes.is_power_of_two());
        let [mut source] = self.read([value]);
        if ty == Ty::Index {
            self.asm.unary(lane::at(lane::SPLAT_WORD, 8, 0), SPARE_VECTOR, source);
            source = SPARE_VECTOR;
        }
        for size in [4, 2, 1].into_iter().filter(|size| (storage.bytes..ty.bytes()).contains(size))
        {
            self.asm.unary(integer::narrow(size), SPARE_VECTOR, source);
            source = SPARE_VECTOR;
        }
        for (start, size) in pieces(bytes) {
            self.asm.reach(Access::store(size), source, memory, start);
            if start + size < bytes {
                self.asm.op(opcodes::bytes_from(size), SPARE_VECTOR, source, source);
                source = SPARE_VECTOR;
            }
        }
    }
}
