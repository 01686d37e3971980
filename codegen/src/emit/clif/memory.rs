//! Loads and stores in Cranelift's instructions. None touches a byte beyond its elements.

use cranelift::prelude::{InstBuilder, MemFlagsData, Type, Value, types};

use super::{Emitter, vector_of};
use crate::kernel::{Address, Span, Storage, Ty, Val, pieces};

fn flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

fn integer(bytes: usize) -> Type {
    Type::int_with_byte_size(bytes as u16).expect("sizes are powers of two")
}

impl Emitter<'_> {
    fn pointer(&mut self, address: Address) -> Value {
        let base = self.get(address.base);
        let Some((index, scale)) = address.index else { return base };
        let index = self.get(index);
        let scaled = if scale == 1 {
            index
        } else {
            self.f.ins().ishl_imm_u(index, i64::from(scale.ilog2()))
        };
        self.f.ins().iadd(base, scaled)
    }

    /// Extends or truncates a scalar integer.
    pub(super) fn resize(&mut self, x: Value, ty: Type, signed: bool) -> Value {
        match self.type_of(x).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => x,
            std::cmp::Ordering::Greater => self.f.ins().ireduce(ty, x),
            std::cmp::Ordering::Less if signed => self.f.ins().sextend(ty, x),
            std::cmp::Ordering::Less => self.f.ins().uextend(ty, x),
        }
    }

    pub(super) fn load(&mut self, ty: Ty, address: Address, storage: Storage, span: Span) -> Value {
        let (pointer, offset) = (self.pointer(address), address.offset);
        let (lane, whole) = (self.lane_type(ty), self.ty(ty));
        let (bytes, widened) = match span {
            Span::First(count) if whole.is_vector() => (count * storage.bytes, ty.bytes()),
            Span::Masked(_) | Span::Halves(_) => unreachable!("only our own emitters have it"),
            Span::Pairs(count) => (2 * count, 2),
            // As a float, it goes to a vector register without passing through a general one.
            Span::Uniform if whole.is_vector() && storage.bytes == ty.bytes() => {
                let float = if ty.bytes() == 4 { types::F32 } else { types::F64 };
                let scalar = self.f.ins().load(float, flags(), pointer, offset);
                let vector = self.f.ins().splat(vector_of(float), scalar);
                return self.bitcast(vector, whole);
            }
            Span::Uniform | Span::First(_) => {
                let stored =
                    if storage.bytes == ty.bytes() { lane } else { integer(storage.bytes) };
                let scalar = self.f.ins().load(stored, flags(), pointer, offset);
                let scalar = self.resize(scalar, lane, storage.signed);
                return if whole.is_vector() { self.f.ins().splat(whole, scalar) } else { scalar };
            }
        };
        if bytes == 16 {
            return self.f.ins().load(whole, flags(), pointer, offset);
        }
        let mut vector = match bytes == 8 && storage.bytes < widened {
            true => self.load_widening(pointer, offset, storage),
            false => self.load_pieces(pointer, offset, bytes, storage),
        };
        while self.type_of(vector).lane_bits() < 8 * widened as u32 {
            vector = if storage.signed {
                self.f.ins().swiden_low(vector)
            } else {
                self.f.ins().uwiden_low(vector)
            };
        }
        if whole.is_vector() {
            return self.bitcast(vector, whole);
        }
        let vector = self.bitcast(vector, vector_of(lane));
        self.f.ins().extractlane(vector, 0)
    }

    /// Loads half a vector, and doubles the width of its elements.
    fn load_widening(&mut self, pointer: Value, offset: i32, storage: Storage) -> Value {
        let ins = self.f.ins();
        match (storage.bytes, storage.signed) {
            (1, true) => ins.sload8x8(flags(), pointer, offset),
            (1, false) => ins.uload8x8(flags(), pointer, offset),
            (2, true) => ins.sload16x4(flags(), pointer, offset),
            (2, false) => ins.uload16x4(flags(), pointer, offset),
            (_, true) => ins.sload32x2(flags(), pointer, offset),
            (_, false) => ins.uload32x2(flags(), pointer, offset),
        }
    }

    /// Loads the first bytes of a vector. The others are zero.
    fn load_pieces(
        &mut self,
        pointer: Value,
        offset: i32,
        bytes: usize,
        storage: Storage,
    ) -> Value {
        let mut vector = self.vector_constant_zero();
        for (start, size) in pieces(bytes) {
            let piece = self.f.ins().load(integer(size), flags(), pointer, offset + start as i32);
            vector = if start == 0 && size >= 4 {
                self.f.ins().scalar_to_vector(vector_of(integer(size)), piece)
            } else {
                let vector = self.bitcast(vector, vector_of(integer(size)));
                self.f.ins().insertlane(vector, piece, (start / size) as u8)
            };
        }
        self.bitcast(vector, vector_of(integer(storage.bytes)))
    }

    fn vector_constant_zero(&mut self) -> Value {
        let zero = self.f.func.dfg.constants.insert([0; 16].as_slice().into());
        self.f.ins().vconst(types::I8X16, zero)
    }

    pub(super) fn store(&mut self, address: Address, storage: Storage, count: usize, value: Val) {
        let (pointer, ty) = (self.pointer(address), self.kernel.ty(value));
        let mut value = self.get(value);
        if !self.is_vector(ty) || count * storage.bytes == 16 {
            if storage.bytes < ty.bytes() {
                value = self.resize(value, integer(storage.bytes), false);
            }
            self.f.ins().store(flags(), value, pointer, address.offset);
            return;
        }
        if storage.bytes < ty.bytes() {
            value = self
                .shuffle(value, value, storage.bytes, |lane| lane % 4 * ty.bytes() / storage.bytes);
        }
        for (start, size) in pieces(count * storage.bytes) {
            let vector = self.bitcast(value, vector_of(integer(size)));
            let piece = self.f.ins().extractlane(vector, (start / size) as u8);
            self.f.ins().store(flags(), piece, pointer, address.offset + start as i32);
        }
    }
}
