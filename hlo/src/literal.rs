//! Constant tensors.

use std::hash::{Hash, Hasher};

use bytes::Bytes;

use crate::{ElementType, Result, Type, require};

/// A tensor's value: little-endian elements in row-major order, at any alignment. Clones share
/// the bytes, which are often part of a mapped file.
#[derive(Clone, Debug, Eq)]
pub struct Literal {
    ty: Type,
    data: Bytes,
}

impl Literal {
    pub fn new(ty: Type, data: impl Into<Bytes>) -> Result<Self> {
        let data = data.into();
        require!(
            data.len() == ty.bytes(),
            "expected {} bytes for {ty}, found {}",
            ty.bytes(),
            data.len()
        );
        Ok(Self { ty, data })
    }

    /// A scalar from the low bytes of `bits`.
    pub fn from_bits(element: ElementType, bits: u128) -> Self {
        let data = Bytes::copy_from_slice(&bits.to_le_bytes()[..element.bytes()]);
        Self { ty: Type::scalar(element), data }
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// The stored bytes of the element at a row-major position, zero-extended.
    pub fn bits(&self, position: usize) -> u128 {
        let width = self.ty.element.bytes();
        let mut bytes = [0; 16];
        bytes[..width].copy_from_slice(&self.data[position * width..][..width]);
        u128::from_le_bytes(bytes)
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty
            && (self.data.as_ptr() == other.data.as_ptr() || self.data == other.data)
    }
}

impl Hash for Literal {
    /// Reads only the ends, so that hashing does not page in a mapped weight.
    fn hash<H: Hasher>(&self, state: &mut H) {
        let sample = self.data.len().min(256);
        self.ty.hash(state);
        self.data[..sample].hash(state);
        self.data[self.data.len() - sample..].hash(state);
    }
}
