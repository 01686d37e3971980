//! Addresses, loads and stores.

use hlo::Dim;
use smallvec::SmallVec;

use super::{Address, Binary, Index, Inst, KernelBuilder, Span, Statement, Storage, Ty, Val};

impl KernelBuilder {
    /// The address of an element. What the innermost loop changes is kept apart from the base, so
    /// that accesses with one stride share it.
    pub fn address(&mut self, base: Val, position: &Index, element_bytes: usize) -> Address {
        let bytes = position * element_bytes;
        let (terms, constant) = self.summands(&bytes);
        let deepest = bytes.terms.iter().map(|&(value, _)| self.depth(value)).max();
        let (inner, outer): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            terms.into_iter().partition(|&(value, _)| Some(self.depth(value)) == deepest);
        // Leaves room for the emitters to reach the later parts of a vector.
        let (base, offset) = match i32::try_from(constant) {
            Ok(offset) if offset < i32::MAX - 64 => (base, offset),
            _ => (self.with_constant(Binary::Add, base, constant), 0),
        };
        let base = self.sum(Some(base), &outer).unwrap_or(base);
        let index = match inner[..] {
            [(value, scale)] if let Some(scale @ (2 | 4 | 8)) = scale.integer() => {
                Some((value, scale as u8))
            }
            _ => self.sum(None, &inner).map(|sum| (sum, 1)),
        };
        Address { base, index, offset }
    }

    /// Loads what the kernel never changes before its last use, so that the load may be shared
    /// and hoisted.
    pub fn load(&mut self, ty: Ty, address: Address, storage: Storage, span: Span) -> Val {
        self.pure(Inst::Load(address, storage, span), ty)
    }

    /// Loads in order with the stores around it.
    pub fn load_mutable(&mut self, ty: Ty, address: Address, storage: Storage, span: Span) -> Val {
        let value = self.declare(Inst::Load(address, storage, span), ty, self.scopes.len() - 1);
        self.push(Statement::Define(value));
        value
    }

    /// Reads entry `position` of a table of pointers.
    pub fn load_pointer(&mut self, table: Val, position: usize) -> Val {
        let address = self.address(table, &position.into(), 8);
        self.load(Ty::Index, address, Storage { bytes: 8, signed: true }, Span::Uniform)
    }

    /// One of the buffers that a kernel is called with.
    pub fn argument(&mut self, position: usize) -> Val {
        let table = self.parameter(0);
        self.load_pointer(table, position)
    }

    pub fn store(&mut self, address: Address, storage: Storage, count: usize, mut value: Val) {
        // The store drops the high bits anyway.
        if let Inst::Binary(Binary::And, whole, mask) = *self.inst(value)
            && self.ty(value) == Ty::I32
            && self
                .as_constant(mask)
                .is_some_and(|mask| mask.trailing_ones() as usize >= 8 * storage.bytes)
        {
            value = whole;
        }
        self.push(Statement::Store { address, storage, count, value });
    }

    pub fn masked_store(&mut self, address: Address, mask: Val, value: Val) {
        self.push(Statement::MaskedStore { address, mask, value });
    }

    pub fn prefetch(&mut self, address: Address) {
        self.push(Statement::Prefetch(address));
    }

    /// Reserves memory on the stack, aligned for vectors.
    pub fn scratch(&mut self, bytes: usize) -> Val {
        let offset = self.kernel.scratch_bytes;
        self.kernel.scratch_bytes += bytes.next_multiple_of(64);
        let start = self.pure(Inst::Scratch, Ty::Index);
        self.offset(start, offset.into())
    }

    pub fn offset(&mut self, pointer: Val, bytes: Dim) -> Val {
        if bytes == 0 { pointer } else { self.with_size(Binary::Add, pointer, bytes) }
    }
}

/// Splits up to 63 bytes into powers of two, largest first, as `(start, size)`.
pub fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let sizes = [32, 16, 8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), size))
}
