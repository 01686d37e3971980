//! Borrowed tensors, and the Rust types that their elements can be read as.

use bytemuck::checked;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use hlo::{ElementType, Error, Result, Type, require};
use num_complex::Complex;

/// A Rust type with the representation of an [`ElementType`].
pub trait Element: Copy + Cast {
    /// What it represents.
    const TYPE: ElementType;
}

/// Not exported, which seals [`Element`].
pub trait Cast: Sized {
    fn as_bytes(elements: &[Self]) -> &[u8];
    fn cast(bytes: &[u8]) -> Option<&[Self]>;
    fn cast_mut(bytes: &mut [u8]) -> Option<&mut [Self]>;
}

macro_rules! elements {
    ($($rust:ty => $element:ident $(as $bits:ty)?),*) => {$(
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$element;
        }

        impl Cast for $rust {
            fn as_bytes(elements: &[Self]) -> &[u8] {
                $(let elements: &[$bits] = elements.reinterpret_cast();)?
                bytemuck::cast_slice(elements)
            }

            fn cast(bytes: &[u8]) -> Option<&[Self]> {
                let elements = checked::try_cast_slice(bytes).ok();
                $(let elements = elements.map(<[$bits]>::reinterpret_cast);)?
                elements
            }

            fn cast_mut(bytes: &mut [u8]) -> Option<&mut [Self]> {
                let elements = checked::try_cast_slice_mut(bytes).ok();
                $(let elements = elements.map(<[$bits]>::reinterpret_cast_mut);)?
                elements
            }
        }
    )*};
}

elements! {
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    bf16 => BF16 as u16, f16 => F16 as u16, f32 => F32, f64 => F64,
    Complex<f32> => C64, Complex<f64> => C128
}

/// An operand of a custom call.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) ty: &'a Type,
    /// Aligned for the elements.
    pub(crate) bytes: &'a [u8],
}

impl<'a> View<'a> {
    /// The element type and the shape.
    pub fn ty(&self) -> &'a Type {
        self.ty
    }

    /// The elements as little-endian bytes.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The elements in row-major order, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        check_element::<T>(self.ty)?;
        if self.bytes.is_empty() {
            return Ok(&[]);
        }
        T::cast(self.bytes).ok_or_else(|| invalid(self.ty))
    }
}

/// A result of a custom call. It holds zeros on entry.
pub struct ViewMut<'a> {
    pub(crate) ty: &'a Type,
    /// Aligned for the elements.
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> ViewMut<'a> {
    /// The element type and the shape.
    pub fn ty(&self) -> &'a Type {
        self.ty
    }

    /// The elements as little-endian bytes.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.bytes
    }

    /// The elements in row-major order, if they are of type `T`.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        elements_mut(self.ty, self.bytes)
    }
}

pub(crate) fn elements_mut<'a, T: Element>(ty: &Type, bytes: &'a mut [u8]) -> Result<&'a mut [T]> {
    check_element::<T>(ty)?;
    if bytes.is_empty() {
        return Ok(&mut []);
    }
    T::cast_mut(bytes).ok_or_else(|| invalid(ty))
}

pub(crate) fn is_aligned(pointer: *const u8, ty: &Type) -> bool {
    pointer.addr().is_multiple_of(ty.element.real().bytes())
}

fn check_element<T: Element>(ty: &Type) -> Result<()> {
    require!(ty.element == T::TYPE, "expected elements of type {}, found {ty}", T::TYPE);
    Ok(())
}

fn invalid(ty: &Type) -> Error {
    Error::new(format!("the bytes of this {ty} are not valid elements"))
}
