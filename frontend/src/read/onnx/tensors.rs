//! The values of constants, from the model's file or from those beside it.

use bytes::Bytes;
use hlo::{ElementType, Error, Literal, Result, Type, require};
use rustc_hash::FxHashMap;

use super::messages::{SparseTensor, Tensor};
use crate::limits;
use crate::source::{self, onnx};

pub struct Data<'r> {
    read_file: &'r dyn Fn(&str) -> Result<Bytes>,
    files: FxHashMap<String, Bytes>,
}

fn shaped(data_type: i32, dims: &[i64]) -> Result<Type> {
    let dims = source::sizes("dims", dims)?;
    limits::check_shape(&dims)?;
    Ok(Type { element: onnx::element(data_type.into())?, dims })
}

impl<'r> Data<'r> {
    pub fn new(read_file: &'r dyn Fn(&str) -> Result<Bytes>) -> Self {
        Self { read_file, files: FxHashMap::default() }
    }

    pub fn dense(&mut self, tensor: &Tensor) -> Result<Literal> {
        let ty = shaped(tensor.data_type, &tensor.dims)?;
        let (element, width) = (ty.element, ty.element.bytes());
        let is_packed = element != ElementType::Bool && element.bits() < 8;
        let packed_bytes = ty.len().saturating_mul(element.bits() as usize).div_ceil(8);
        let bytes = match &tensor.raw_data {
            _ if tensor.is_external => {
                self.external(tensor, if is_packed { packed_bytes } else { ty.bytes() })?
            }
            Some(raw) if !raw.is_empty() => raw.clone(),
            _ => match element {
                ElementType::F32 | ElementType::C64 => joined(&tensor.float_data),
                ElementType::F64 | ElementType::C128 => joined(&tensor.double_data),
                ElementType::I64 => narrowed(tensor.int64_data.iter().map(|&x| x as u64), width),
                ElementType::U32 | ElementType::U64 => {
                    narrowed(tensor.uint64_data.iter().copied(), width)
                }
                // Six bits do not divide a byte, so each such element has an integer to itself.
                _ if element.bits() == 6 => {
                    let codes = tensor.int32_data.iter().map(|&x| x as u64 & 0x3f);
                    return Literal::new(ty, narrowed(codes, 1));
                }
                _ => narrowed(tensor.int32_data.iter().map(|&x| x as u64), width),
            },
        };
        if is_packed {
            let found = bytes.len();
            require!(
                found == packed_bytes,
                "expected {packed_bytes} bytes for {ty}, found {found}"
            );
            return Literal::new(ty.clone(), unpacked(&bytes, &ty));
        }
        if element == ElementType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return Literal::new(ty, Vec::from_iter(bytes.iter().map(|&byte| byte.min(1))));
        }
        Literal::new(ty, bytes)
    }

    fn external(&mut self, tensor: &Tensor, expected: usize) -> Result<Bytes> {
        let number = |key: &str| {
            let text = tensor.entry(key).unwrap_or("0");
            text.parse::<usize>().map_err(|_| {
                Error::new(format!("expected the {key} to be a number, found {text:?}"))
            })
        };
        let name =
            tensor.entry("location").ok_or_else(|| Error::new("its data has no location"))?;
        if !self.files.contains_key(name) {
            self.files.insert(name.into(), (self.read_file)(name)?);
        }
        let (file, offset) = (&self.files[name], number("offset")?);
        let length = Some(number("length")?).filter(|&length| length > 0).unwrap_or(expected);
        require!(
            offset.checked_add(length).is_some_and(|end| end <= file.len()),
            "expected {length} bytes at offset {offset} of {name:?}, which has {}: it may be truncated",
            file.len()
        );
        Ok(file.slice(offset..offset + length))
    }

    pub fn sparse(&mut self, tensor: &SparseTensor) -> Result<Literal> {
        let ty = shaped(tensor.values.data_type, &tensor.dims)?;
        limits::check_expansion(&ty)?;
        let (values, indices) = (self.dense(&tensor.values)?, self.dense(&tensor.indices)?);
        let bounds = if indices.ty().rank() == 1 { &[ty.len()][..] } else { &ty.dims };
        require!(
            indices.ty().element.is_integer()
                && Some(indices.ty().len()) == values.ty().len().checked_mul(bounds.len()),
            "the indices {} do not fit the values {}",
            indices.ty(),
            values.ty()
        );
        let (mut data, width) = (vec![0; ty.bytes()], ty.element.bytes());
        for (number, value) in values.data().chunks(width).enumerate() {
            let mut position = 0;
            for (axis, &bound) in bounds.iter().enumerate() {
                let index = indices.i128(number * bounds.len() + axis);
                require!((0..bound as i128).contains(&index), "the index {index} is outside {ty}");
                position = position * bound + index as usize;
            }
            data[position * width..][..width].copy_from_slice(value);
        }
        Literal::new(ty, data)
    }
}

fn joined(parts: &[Bytes]) -> Bytes {
    if let [only] = parts { only.clone() } else { parts.concat().into() }
}

fn narrowed(values: impl Iterator<Item = u64>, width: usize) -> Bytes {
    values.flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect()
}

/// A byte for each element of a stream of bits, which starts with the least significant.
fn unpacked(bytes: &[u8], ty: &Type) -> Vec<u8> {
    let (bits, is_signed) = (ty.element.bits() as usize, ty.element.is_signed());
    let element = |position: usize| {
        let (byte, shift) = (position * bits / 8, position * bits % 8);
        let pair = u16::from_le_bytes([bytes[byte], bytes.get(byte + 1).copied().unwrap_or(0)]);
        let high = ((pair >> shift) as u8) << (8 - bits);
        if is_signed { (high as i8 >> (8 - bits)) as u8 } else { high >> (8 - bits) }
    };
    (0..ty.len()).map(element).collect()
}
