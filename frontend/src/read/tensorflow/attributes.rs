//! Types, shapes, tensors and the other values of attributes, in the form that MLIR gives them.

use std::sync::Arc;

use bytes::Bytes;
use hlo::ElementType::{self, *};
use hlo::{Error, Literal, Result, require};

use super::messages::{AttrValue, DataType, FunctionName, ListValue, NodeDef, Shape, TensorProto};
use crate::limits;
use crate::source::{Attribute, Attributes, Dense, Dim, Element, TensorType, Type, sizes};

/// In the order of their numbers.
pub const DATA_TYPES: &[(&str, Option<ElementType>)] = &[
    ("INVALID", None),
    ("FLOAT", Some(F32)),
    ("DOUBLE", Some(F64)),
    ("INT32", Some(I32)),
    ("UINT8", Some(U8)),
    ("INT16", Some(I16)),
    ("INT8", Some(I8)),
    ("STRING", None),
    ("COMPLEX64", Some(C64)),
    ("INT64", Some(I64)),
    ("BOOL", Some(Bool)),
    ("QINT8", Some(I8)),
    ("QUINT8", Some(U8)),
    ("QINT32", Some(I32)),
    ("BFLOAT16", Some(BF16)),
    ("QINT16", Some(I16)),
    ("QUINT16", Some(U16)),
    ("UINT16", Some(U16)),
    ("COMPLEX128", Some(C128)),
    ("HALF", Some(F16)),
    ("RESOURCE", None),
    ("VARIANT", None),
    ("UINT32", Some(U32)),
    ("UINT64", Some(U64)),
    ("FLOAT8_E5M2", Some(F8E5M2)),
    ("FLOAT8_E4M3FN", Some(F8E4M3FN)),
    ("FLOAT8_E4M3FNUZ", Some(F8E4M3FNUZ)),
    ("FLOAT8_E4M3B11FNUZ", Some(F8E4M3B11FNUZ)),
    ("FLOAT8_E5M2FNUZ", Some(F8E5M2FNUZ)),
    ("INT4", Some(I4)),
    ("UINT4", Some(U4)),
    ("INT2", Some(I2)),
    ("UINT2", Some(U2)),
    ("FLOAT4_E2M1FN", Some(F4E2M1FN)),
];
/// What a reference to a variable adds to the number of its type.
pub const REFERENCE: DataType = 100;

pub fn element(dtype: DataType) -> Element {
    match DATA_TYPES.get((dtype % REFERENCE) as usize) {
        Some((_, Some(element))) => Element::Plain(*element),
        Some(("INVALID", _)) => Element::Unknown,
        Some(("RESOURCE", _)) => Element::Resource(None),
        Some((name, _)) => Element::Opaque(format!("!tf_type.{}", name.to_lowercase()).into()),
        None => Element::Opaque(format!("with the number {dtype}").into()),
    }
}

pub fn tensor_type(dtype: DataType, shape: Option<&Shape>) -> Result<TensorType> {
    let dim = |size: i64| usize::try_from(size).map_or(Dim::Unknown, Dim::Known);
    let ranked = shape.filter(|shape| !shape.unknown_rank);
    TensorType::new(element(dtype), ranked.map(|s| s.dim.iter().map(|d| dim(d.size)).collect()))
}

/// The type of stored elements, unless they are not numbers.
pub fn stored_type(dtype: DataType, shape: Option<&Shape>) -> Result<Option<hlo::Type>> {
    let Element::Plain(element) = element(dtype) else { return Ok(None) };
    let dims: Vec<_> = shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size).collect();
    let dims = sizes("shape", &dims)?;
    limits::check_shape(&dims)?;
    Ok(Some(hlo::Type { element, dims }))
}

/// A tensor that shares `data`, which must hold every element.
pub fn dense(ty: hlo::Type, data: Bytes) -> Result<Attribute> {
    let (expected, found) = (ty.bytes(), data.len());
    require!(expected == found, "expected {expected} bytes for {ty}, found {found}");
    Ok(Attribute::Dense(Arc::new(Dense::from_bytes(ty, data)?)))
}

pub fn tensor(proto: &TensorProto) -> Result<Attribute> {
    let Some(ty) = stored_type(proto.dtype, proto.tensor_shape.as_ref())? else {
        if !proto.string_val.is_empty() {
            return Ok(Attribute::strings(&proto.string_val));
        }
        return Ok(Attribute::Opaque(element(proto.dtype).to_string().into()));
    };
    if !proto.tensor_content.is_empty() || ty.is_empty() {
        return dense(ty, proto.tensor_content.clone());
    }
    let width = ty.element.bytes();
    let narrowed = |values: &[i32]| -> Vec<u8> {
        values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect()
    };
    let mut data: Vec<u8> = match ty.element {
        F32 => proto.float_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        F64 => proto.double_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        C64 => proto.scomplex_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        C128 => proto.dcomplex_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        I64 => proto.int64_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        U32 => proto.uint32_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        U64 => proto.uint64_val.iter().flat_map(|x| x.to_le_bytes()).collect(),
        Bool => proto.bool_val.iter().map(|&x| x.into()).collect(),
        F16 | BF16 => narrowed(&proto.half_val),
        element if element.is_float() => proto.float8_val.to_vec(),
        _ => narrowed(&proto.int_val),
    };
    require!(
        data.len() <= ty.bytes() && data.len().is_multiple_of(width),
        "the number of values does not fit {ty}"
    );
    // The last value fills the rest, and no value at all means zeros.
    if data.len() <= width {
        data.resize(width, 0);
        let value = Literal::new(ty.with_dims(&[]), data)?;
        return Ok(Attribute::Dense(Arc::new(Dense { ty, value })));
    }
    limits::check_expansion(&ty)?;
    while data.len() < ty.bytes() {
        data.extend_from_within(data.len() - width..);
    }
    dense(ty, data.into())
}

/// Sizes, with -1 for those unknown. An unknown rank has no list.
fn shape(shape: &Shape) -> Attribute {
    match shape.unknown_rank {
        true => Attribute::Unit,
        false => Attribute::Integers(shape.dim.iter().map(|dim| dim.size).collect()),
    }
}

fn data_type(dtype: &DataType) -> Attribute {
    Attribute::Type(Type::Scalar(element(*dtype)))
}

fn symbol(function: &FunctionName) -> Attribute {
    Attribute::Symbol(function.name[..].into())
}

fn list(list: &ListValue) -> Result<Attribute> {
    if !list.i.is_empty() {
        return Ok(Attribute::Integers(list.i[..].into()));
    }
    let mut items = list.tensor.iter().map(tensor).collect::<Result<Vec<_>>>()?;
    items.extend(list.s.iter().cloned().map(Attribute::String));
    items.extend(list.f.iter().map(|&x| Attribute::Float(x.into())));
    items.extend(list.b.iter().copied().map(Attribute::Bool));
    items.extend(list.r#type.iter().map(data_type));
    items.extend(list.shape.iter().map(shape));
    items.extend(list.func.iter().map(symbol));
    Ok(Attribute::List(items.into()))
}

fn value(value: &AttrValue) -> Result<Attribute> {
    let plain = (value.s.clone().map(Attribute::String))
        .or(value.i.map(Attribute::Integer))
        .or(value.f.map(|x| Attribute::Float(x.into())))
        .or(value.b.map(Attribute::Bool))
        .or(value.r#type.as_ref().map(data_type))
        .or(value.shape.as_ref().map(shape))
        .or(value.func.as_ref().map(symbol));
    match (plain, &value.tensor, &value.list) {
        (Some(plain), ..) => Ok(plain),
        (_, Some(proto), _) => tensor(proto),
        (_, _, Some(items)) => list(items),
        _ => Err(Error::new("it has no value")),
    }
}

/// Those that start with an underscore are hints to TensorFlow's runtime, and are left out.
pub fn attributes(node: &NodeDef) -> Result<Attributes> {
    let mut attributes = Attributes::default();
    for entry in node.attr.iter().filter(|entry| !entry.key.starts_with('_')) {
        let named = |error| Error::new(format!("the attribute `{}`: {error}", entry.key));
        if let Some(given) = &entry.value {
            attributes.push(&entry.key[..], value(given).map_err(named)?);
        }
    }
    Ok(attributes)
}
