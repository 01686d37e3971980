//! Ops that move elements to places known at compile time.

use smallvec::SmallVec;

use crate::ops::{Broadcast, Concatenate, Padding, Reverse, Slice, Window, pick};
use crate::{Dims, Literal, Result, Type};

/// Yields `start + index · steps` for each index of a shape, in row-major order. Sums wrap
/// around, so a step may be a negated number.
pub(super) struct Offsets {
    /// The size, step and current index of each axis, innermost first.
    axes: SmallVec<[(usize, usize, usize); 4]>,
    next: usize,
    left: usize,
}

pub(super) fn offsets(start: usize, dims: &[usize], steps: &[usize]) -> Offsets {
    let axes = dims.iter().zip(steps).rev().map(|(&size, &step)| (size, step, 0)).collect();
    Offsets { axes, next: start, left: dims.iter().product() }
}

impl Iterator for Offsets {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let current = self.next;
        for (size, step, index) in &mut self.axes {
            *index += 1;
            if index < size {
                self.next = self.next.wrapping_add(*step);
                break;
            }
            *index = 0;
            self.next = self.next.wrapping_sub(step.wrapping_mul(*size - 1));
        }
        Some(current)
    }
}

/// The offsets of the elements whose index is zero on all axes but `axes`.
pub(super) fn offsets_along(ty: &Type, axes: &[usize]) -> Offsets {
    offsets(0, &pick(&ty.dims, axes), &pick(&ty.strides(), axes))
}

/// The index of the element at a row-major position.
pub(super) fn index_at(mut position: usize, dims: &[usize]) -> Dims {
    let mut index = Dims::from(dims);
    for entry in index.iter_mut().rev() {
        (*entry, position) = (position % *entry, position / *entry);
    }
    index
}

pub(super) fn offset_of(index: &[usize], strides: &[usize]) -> usize {
    index.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

/// Multiplies strides by factors. A product overflows only on an axis that is never stepped along.
pub(super) fn scaled(strides: &[usize], factors: impl IntoIterator<Item = usize>) -> Dims {
    strides.iter().zip(factors).map(|(stride, factor)| stride.wrapping_mul(factor)).collect()
}

/// The elements of `x` at `positions`, in the shape `dims`.
pub(super) fn take(x: &Literal, dims: &[usize], positions: impl Iterator<Item = usize>) -> Literal {
    Literal::from_elements(x.ty().with_dims(dims), positions.map(|position| x.bits(position)))
}

/// A tensor whose elements can be changed.
pub(super) struct Buffer {
    ty: Type,
    data: Vec<u8>,
}

impl Buffer {
    pub fn filled(ty: Type, bits: u128) -> Self {
        Self { data: bits.to_le_bytes()[..ty.element.bytes()].repeat(ty.len()), ty }
    }

    pub fn get(&self, position: usize) -> u128 {
        crate::literal::read_element(&self.data, self.ty.element, position)
    }

    pub fn set(&mut self, position: usize, bits: u128) {
        let width = self.ty.element.bytes();
        self.data[position * width..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
    }

    /// Writes the elements of `source`, in order, to `positions`.
    pub fn put(&mut self, positions: Offsets, source: &Literal) {
        positions.zip(source.elements()).for_each(|(position, bits)| self.set(position, bits));
    }

    pub fn finish(self) -> Literal {
        Literal::new(self.ty, self.data).expect("a buffer keeps its size")
    }
}

impl From<Literal> for Buffer {
    /// Copies the bytes only if they are shared.
    fn from(literal: Literal) -> Self {
        Self { ty: literal.ty().clone(), data: literal.into_data().into() }
    }
}

pub(super) fn iota(axis: usize, ty: &Type) -> Literal {
    let (stride, size) = (ty.strides()[axis], ty.dims[axis]);
    Literal::from_i128s(
        ty.clone(),
        (0..ty.len()).map(|position| (position / stride % size) as i128),
    )
}

/// Narrow elements are the parts of a wide one, least significant first.
pub(super) fn bitcast(x: &Literal, result: &Type) -> Literal {
    let (from, to) = (x.ty().element.bits() as usize, result.element.bits() as usize);
    let low = |bits: u128, width: usize| bits & (u128::MAX >> (128 - width));
    let elements = (0..result.len()).map(|position| {
        let bits = if from >= to {
            low(x.bits(position / (from / to)) >> (position % (from / to) * to), to)
        } else {
            let part = |part| low(x.bits(position * (to / from) + part), from) << (part * from);
            (0..to / from).map(part).sum()
        };
        if result.element.is_signed() { result.element.encode_i128(bits as i128) } else { bits }
    });
    Literal::from_elements(result.clone(), elements)
}

pub(super) fn broadcast(op: &Broadcast, x: &Literal, result: &Type) -> Literal {
    let mut steps = Dims::from_elem(0, op.dims.len());
    for ((&axis, &size), stride) in op.axes.iter().zip(&x.ty().dims).zip(x.ty().strides()) {
        steps[axis] = if size == 1 { 0 } else { stride };
    }
    take(x, &result.dims, offsets(0, &result.dims, &steps))
}

pub(super) fn transpose(permutation: &[usize], x: &Literal) -> Literal {
    take(x, &pick(&x.ty().dims, permutation), offsets_along(x.ty(), permutation))
}

pub(super) fn reverse(op: &Reverse, x: &Literal) -> Literal {
    let (dims, mut steps, mut start) = (&x.ty().dims, x.ty().strides(), 0);
    for &axis in &op.axes {
        start += (dims[axis] - 1) * steps[axis];
        steps[axis] = steps[axis].wrapping_neg();
    }
    take(x, dims, offsets(start, dims, &steps))
}

pub(super) fn slice(op: &Slice, x: &Literal, result: &Type) -> Literal {
    let strides = x.ty().strides();
    let steps = scaled(&strides, op.strides.iter().copied());
    take(
        x,
        &result.dims,
        offsets(offset_of(&super::numbers(&op.starts), &strides), &result.dims, &steps),
    )
}

pub(super) fn window(op: &Window, x: &Literal, result: &Type) -> Literal {
    let strides = x.ty().strides();
    let mut steps = scaled(&strides, op.strides.iter().copied());
    steps.extend(scaled(&strides, op.dilations.iter().copied()));
    take(x, &result.dims, offsets(0, &result.dims, &steps))
}

pub(super) fn pad(padding: &[Padding], x: &Literal, value: u128) -> Result<Literal> {
    let dims = &x.ty().dims;
    let padded: Dims = padding
        .iter()
        .zip(dims)
        .map(|(padding, &size)| padding.padded_size(size).max(0).number())
        .collect();
    let ty = x.ty().with_dims(&padded);
    ty.check_limits().and_then(|()| super::check_size(&ty))?;
    let (strides, mut result) = (ty.strides(), Buffer::filled(ty, value));
    for (position, bits) in x.elements().enumerate() {
        let place = |(axis, index): (usize, usize)| {
            let place =
                padding[axis].low.signed_hint() + (index * (padding[axis].interior + 1)) as i64;
            (0..padded[axis] as i64).contains(&place).then(|| place as usize * strides[axis])
        };
        if let Some(offset) = index_at(position, dims).into_iter().enumerate().map(place).sum() {
            result.set(offset, bits);
        }
    }
    Ok(result.finish())
}

pub(super) fn concatenate(op: &Concatenate, parts: &[Literal], ty: &Type) -> Literal {
    let (strides, mut result, mut start) = (ty.strides(), Buffer::filled(ty.clone(), 0), 0);
    for part in parts {
        result.put(offsets(start, &part.ty().dims, &strides), part);
        start += part.ty().dims[op.axis] * strides[op.axis];
    }
    result.finish()
}
