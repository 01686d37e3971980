//! The safetensors format: the header's length, a JSON header, then the tensors' bytes.

use std::cmp::Reverse;
use std::io::{self, Write};

use bytes::{Buf, Bytes};
use hlo::{ElementType, Error, Result, Type, require};
use serde_json::{Map, Value, json};

use super::{in_tensor, section};
use crate::Tensor;
use crate::abi::ALIGNMENT;
use crate::tensor::{byte_size, stand_in};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const DTYPES: &[(&str, ElementType)] = &[
    ("BOOL", ElementType::Bool),
    ("I8", ElementType::I8),
    ("I16", ElementType::I16),
    ("I32", ElementType::I32),
    ("I64", ElementType::I64),
    ("U8", ElementType::U8),
    ("U16", ElementType::U16),
    ("U32", ElementType::U32),
    ("U64", ElementType::U64),
    ("F8_E4M3", ElementType::F8E4M3FN),
    ("F8_E4M3FNUZ", ElementType::F8E4M3FNUZ),
    ("F8_E5M2", ElementType::F8E5M2),
    ("F8_E5M2FNUZ", ElementType::F8E5M2FNUZ),
    ("F8_E8M0", ElementType::F8E8M0FNU),
    ("BF16", ElementType::BF16),
    ("F16", ElementType::F16),
    ("F32", ElementType::F32),
    ("F64", ElementType::F64),
    ("C64", ElementType::C64),
];

pub(super) fn parse(bytes: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let len = section(bytes, 0, 8, "the length of the safetensors header")?.get_u64_le();
    require!(len <= MAX_HEADER_BYTES, "not a safetensors file: its header would take {len} bytes");
    let header = section(bytes, 8, len as usize, "the safetensors header")?;
    let data = bytes.slice(8 + header.len()..);
    let mut entries: Map<String, Value> = serde_json::from_slice(&header)
        .map_err(|error| Error::new(format!("the safetensors header is not valid: {error}")))?;
    entries.remove("__metadata__");
    let mut tensors = Vec::with_capacity(entries.len());
    for (name, entry) in entries {
        let (offset, tensor) =
            parse_entry(&entry, &data).map_err(|error| in_tensor(&name, error))?;
        tensors.push((offset, name, tensor));
    }
    tensors.sort_by_key(|&(offset, ..)| offset);
    Ok(tensors.into_iter().map(|(_, name, tensor)| (name, tensor)).collect())
}

fn parse_entry(entry: &Value, data: &Bytes) -> Result<(usize, Tensor)> {
    let sizes = |key: &str| -> Option<Vec<usize>> {
        entry[key].as_array()?.iter().map(|size| size.as_u64()?.try_into().ok()).collect()
    };
    let (shape, offsets) = (sizes("shape"), sizes("data_offsets"));
    let (Some(dtype), Some(dims), Some(&[start, end])) =
        (entry["dtype"].as_str(), shape, offsets.as_deref())
    else {
        return Err(Error::new("expected a dtype, a shape and two data_offsets in the header"));
    };
    let Some(&(_, element)) = DTYPES.iter().find(|(name, _)| *name == dtype) else {
        return Err(Error::new(format!("the safetensors dtype {dtype:?} is not supported")));
    };
    let ty = Type::new(element, &dims);
    let len = byte_size(&ty)?;
    require!(
        end.checked_sub(start) == Some(len),
        "{ty} takes {len} bytes, but its data_offsets are {start} and {end}"
    );
    Ok((start, Tensor::from_bytes(ty, section(data, start, len, "the data")?)?))
}

pub(super) fn write(file: &mut impl Write, tensors: &[(String, Tensor)]) -> io::Result<()> {
    // Widest first, so that all are aligned without the gaps that the format forbids.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.ty().element.bytes()));
    let mut entries = Map::new();
    let mut end = 0;
    for (name, tensor) in &tensors {
        let element = tensor.ty().element;
        let named = |element| DTYPES.iter().find(|(_, known)| *known == element);
        let Some((dtype, _)) = named(element).or_else(|| named(stand_in(element)?)) else {
            let message =
                format!("safetensors cannot hold the {element} of {name:?}: use .npz or .npy");
            return Err(io::Error::other(message));
        };
        let start = end;
        end += tensor.bytes().len();
        let entry = json!({ "dtype": dtype, "shape": tensor.dims(), "data_offsets": [start, end] });
        if entries.insert(name.clone(), entry).is_some() {
            return Err(io::Error::other(format!("two tensors are named {name:?}")));
        }
    }
    let mut header = serde_json::to_vec(&entries)?;
    header.resize((8 + header.len()).next_multiple_of(ALIGNMENT) - 8, b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    tensors.iter().try_for_each(|(_, tensor)| file.write_all(tensor.bytes()))
}
