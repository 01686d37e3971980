//! Shapes and literals.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use hlo::ElementType::{I32, I64, U32, U64};
use hlo::{Error, Result, require};
use prost::encoding::{self, DecodeContext, WireType};

use super::{decode, messages};
use crate::read::xla::ops::static_type;
use crate::read::xla::{Computation, Layout, Shape, element};
use crate::source::{Attribute, Dense, Dim, TensorType, Type, Value};

const TUPLE: i32 = 13;
const TOKEN: i32 = 17;

/// Each element type's number, its name in text, and the field of a literal that holds it.
#[rustfmt::skip]
const ELEMENTS: [(i32, &str, u32); 32] = [
    (1, "pred", 2), (2, "s8", 15), (3, "s16", 17), (4, "s32", 4), (5, "s64", 5), (6, "u8", 3),
    (7, "u16", 16), (8, "u32", 6), (9, "u64", 7), (10, "f16", 11), (11, "f32", 8), (12, "f64", 9),
    (15, "c64", 12), (16, "bf16", 13), (18, "c128", 18), (19, "f8e5m2", 19), (20, "f8e4m3fn", 20),
    (21, "s4", 21), (22, "u4", 22), (23, "f8e4m3b11fnuz", 23), (24, "f8e5m2fnuz", 24),
    (25, "f8e4m3fnuz", 25), (26, "s2", 26), (27, "u2", 27), (28, "f8e4m3", 28), (29, "f8e3m4", 29),
    (30, "s1", 30), (31, "u1", 31), (32, "f4e2m1fn", 32), (33, "f8e8m0fnu", 33),
    (35, "f6e3m2fn", 35), (36, "f6e2m3fn", 36),
];

fn row(shape: &messages::Shape) -> Result<&'static (i32, &'static str, u32)> {
    let unknown =
        || Error::new(format!("the element type {} is not supported", shape.element_type));
    ELEMENTS.iter().find(|row| row.0 == shape.element_type).ok_or_else(unknown)
}

pub fn shape(stored: &messages::Shape) -> Result<Shape> {
    let ty = match stored.element_type {
        TOKEN => Type::Token,
        TUPLE => {
            let items = stored.tuple_shapes.iter().map(|item| Ok(shape(item)?.ty));
            Type::tuple(items.collect::<Result<_>>()?)
        }
        _ => {
            let dim = |(axis, &size): (usize, &i64)| match usize::try_from(size) {
                Ok(size) if stored.is_dynamic.get(axis) == Some(&true) => Ok(Dim::AtMost(size)),
                Ok(size) => Ok(Dim::Known(size)),
                Err(_) if size == i64::MIN => Ok(Dim::Unknown),
                Err(_) => Err(Error::new(format!("expected a size, found {size}"))),
            };
            let dims = stored.dimensions.iter().enumerate().map(dim).collect::<Result<_>>()?;
            Type::Tensor(Arc::new(TensorType::new(element(row(stored)?.1), Some(dims))?))
        }
    };
    let layout = match &stored.layout {
        Some(own) if !own.tiles.is_empty() || own.element_bits != 0 => Layout::Other,
        Some(own) if !own.minor_to_major.is_empty() => {
            Layout::Permuted(own.minor_to_major.iter().map(|&axis| axis as usize).collect())
        }
        _ => Layout::RowMajor,
    };
    Ok(Shape { ty, layout })
}

pub fn constant(
    computation: &mut Computation,
    literal: Option<&Bytes>,
    ty: &Type,
) -> Result<Value> {
    let Some(bytes) = literal else {
        return Ok(computation.constant(Attribute::Elided("literal".into()), ty));
    };
    let stored: messages::Literal = decode(bytes)?;
    if let Type::Tuple(tuple) = ty {
        let pairs = stored.items.iter().zip(&tuple.items);
        let items = pairs.map(|(item, ty)| constant(computation, Some(item), ty));
        let items: Vec<_> = items.collect::<Result<_>>()?;
        return Ok(computation.tuple(&items, ty));
    }
    let (own, whole) = (shape(&stored.shape)?, static_type(ty)?);
    require!(own.ty == *ty, "expected a literal of type {ty}, found {}", own.ty);
    let data = match whole.element {
        I32 => stored.s32s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        I64 => stored.s64s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        U32 => stored.u32s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        U64 => stored.u64s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        _ => packed(bytes.clone(), row(&stored.shape)?.2).unwrap_or_default(),
    };
    let (expected, found) = (whole.bytes(), data.len());
    require!(expected == found, "expected {expected} bytes for a constant of {ty}, found {found}");
    // The elements are in the order of the literal's layout.
    let order = own.layout.order(whole.rank())?;
    let in_memory = whole.with_dims(&Vec::from_iter(order.iter().map(|&axis| whole.dims[axis])));
    let declared = Type::from(&in_memory);
    let dense = Attribute::Dense(Arc::new(Dense::from_bytes(in_memory, data)?));
    let value = computation.constant(dense, &declared);
    if order.is_sorted() { Ok(value) } else { computation.bitcast(&[value], &own) }
}

/// The bytes of a message's field. Packed floats and flags are there as they are in memory.
fn packed(mut message: Bytes, field: u32) -> Option<Bytes> {
    while message.has_remaining() {
        let ((number, kind), context) =
            (encoding::decode_key(&mut message).ok()?, DecodeContext::default());
        if (number, kind) == (field, WireType::LengthDelimited) {
            let mut contents = Bytes::new();
            return encoding::bytes::merge(kind, &mut contents, &mut message, context)
                .ok()
                .map(|()| contents);
        }
        encoding::skip_field(kind, number, &mut message, context).ok()?;
    }
    None
}
