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
        ty.check_limits()?;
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

    /// A tensor from the stored bits of each element. There must be as many as `ty` has.
    pub fn from_elements(ty: Type, elements: impl IntoIterator<Item = u128>) -> Self {
        let width = ty.element.bytes();
        let mut data = Vec::with_capacity(ty.bytes());
        elements.into_iter().for_each(|bits| data.extend_from_slice(&bits.to_le_bytes()[..width]));
        assert_eq!(data.len(), ty.bytes(), "wrong number of elements for {ty}");
        Self { ty, data: data.into() }
    }

    /// Converts each value as [`ElementType::encode_f64`] does.
    pub fn from_f64s(ty: Type, values: impl IntoIterator<Item = f64>) -> Self {
        let element = ty.element;
        Self::from_elements(ty, values.into_iter().map(|value| element.encode_f64(value)))
    }

    /// Converts each value as [`ElementType::encode_i128`] does.
    pub fn from_i128s(ty: Type, values: impl IntoIterator<Item = i128>) -> Self {
        let element = ty.element;
        Self::from_elements(ty, values.into_iter().map(|value| element.encode_i128(value)))
    }

    pub fn from_f64(element: ElementType, value: f64) -> Self {
        Self::from_bits(element, element.encode_f64(value))
    }

    pub fn from_i128(element: ElementType, value: i128) -> Self {
        Self::from_bits(element, element.encode_i128(value))
    }

    /// The same elements in another shape, which must have as many.
    pub fn reshaped(&self, dims: &[usize]) -> Self {
        let ty = self.ty.with_dims(dims);
        assert_eq!(ty.len(), self.ty.len(), "cannot reshape {} to {ty}", self.ty);
        Self { ty, data: self.data.clone() }
    }

    /// The element at a row-major position as a scalar, which shares these bytes.
    pub fn element(&self, position: usize) -> Self {
        let width = self.ty.element.bytes();
        let data = self.data.slice(position * width..(position + 1) * width);
        Self { ty: Type::scalar(self.ty.element), data }
    }

    /// The scalar that every element equals bit for bit, if there is one.
    pub fn splat(&self) -> Option<Self> {
        let width = self.ty.element.bytes();
        let rest = self.data.get(width..)?;
        (*rest == self.data[..rest.len()]).then(|| self.element(0))
    }

    pub fn f64(&self, position: usize) -> f64 {
        self.ty.element.decode_f64(self.bits(position))
    }

    pub fn i128(&self, position: usize) -> i128 {
        self.ty.element.decode_i128(self.bits(position))
    }

    /// The stored bits of each element.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = u128> {
        (0..self.ty.len()).map(|position| self.bits(position))
    }

    pub fn f64s(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.ty.len()).map(|position| self.f64(position))
    }

    pub fn i128s(&self) -> impl ExactSizeIterator<Item = i128> {
        (0..self.ty.len()).map(|position| self.i128(position))
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// The stored bytes of the element at a row-major position, zero-extended.
    pub fn bits(&self, position: usize) -> u128 {
        read_element(&self.data, self.ty.element, position)
    }

    pub fn into_data(self) -> Bytes {
        self.data
    }
}

#[inline]
pub(crate) fn read_element(data: &[u8], element: ElementType, position: usize) -> u128 {
    fn read<const WIDTH: usize>(data: &[u8], position: usize) -> [u8; WIDTH] {
        data.as_chunks().0[position]
    }
    match element.bytes() {
        1 => data[position].into(),
        2 => u16::from_le_bytes(read(data, position)).into(),
        4 => u32::from_le_bytes(read(data, position)).into(),
        8 => u64::from_le_bytes(read(data, position)).into(),
        _ => u128::from_le_bytes(read(data, position)),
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
