//! The safetensors format. Its own crate reads and writes the header, and the elements stay where
//! they are.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{self, Write};

use bytes::Bytes;
use hlo::{ElementType, Error, Result, Type};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::in_tensor;
use crate::Tensor;
use crate::abi::ALIGNMENT;
use crate::tensor::stand_in;

/// The header's length comes first.
const PREFIX_BYTES: usize = size_of::<u64>();

const DTYPES: &[(Dtype, ElementType)] = &[
    (Dtype::BOOL, ElementType::Bool),
    (Dtype::I8, ElementType::I8),
    (Dtype::I16, ElementType::I16),
    (Dtype::I32, ElementType::I32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U8, ElementType::U8),
    (Dtype::U16, ElementType::U16),
    (Dtype::U32, ElementType::U32),
    (Dtype::U64, ElementType::U64),
    (Dtype::F8_E4M3, ElementType::F8E4M3FN),
    (Dtype::F8_E4M3FNUZ, ElementType::F8E4M3FNUZ),
    (Dtype::F8_E5M2, ElementType::F8E5M2),
    (Dtype::F8_E5M2FNUZ, ElementType::F8E5M2FNUZ),
    (Dtype::F8_E8M0, ElementType::F8E8M0FNU),
    (Dtype::BF16, ElementType::BF16),
    (Dtype::F16, ElementType::F16),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
    (Dtype::C64, ElementType::C64),
];

pub(super) fn parse(bytes: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let (header_bytes, metadata) = SafeTensors::read_metadata(bytes).map_err(explained)?;
    let data = bytes.slice(PREFIX_BYTES + header_bytes..);
    let mut entries: Vec<_> = metadata.tensors().into_iter().collect();
    entries.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let tensor = |TensorInfo { dtype, shape, data_offsets: (start, end) }: &TensorInfo| {
        let known = DTYPES.iter().find(|(known, _)| known == dtype);
        let unknown = || Error::new(format!("the safetensors dtype {dtype} is not supported"));
        Tensor::from_bytes(Type::new(known.ok_or_else(unknown)?.1, shape), data.slice(*start..*end))
    };
    let named = |(name, info): (String, _)| {
        tensor(info).map_err(|error| in_tensor(&name, error)).map(|tensor| (name, tensor))
    };
    entries.into_iter().map(named).collect()
}

fn explained(error: SafeTensorError) -> Error {
    use SafeTensorError::*;
    Error::new(match error {
        HeaderTooLarge => "not a safetensors file: it does not start with a header's length".into(),
        HeaderTooSmall | InvalidHeaderLength => "the file is truncated within its header".into(),
        MetadataIncompleteBuffer => {
            "the file is truncated, or longer than the tensors in its header".into()
        }
        other => format!("the safetensors header is not valid: {other}"),
    })
}

pub(super) fn write(file: &mut impl Write, tensors: &[(String, Tensor)]) -> io::Result<()> {
    // Widest first, so that all are aligned without the gaps that the format forbids.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.ty().element.bytes()));
    let (mut entries, mut names, mut end) = (Vec::new(), HashSet::new(), 0);
    for (name, tensor) in &tensors {
        let element = tensor.ty().element;
        let named = |element| DTYPES.iter().find(|(_, known)| *known == element);
        let Some(&(dtype, _)) = named(element).or_else(|| named(stand_in(element)?)) else {
            let message =
                format!("safetensors cannot hold the {element} of {name:?}: use .npz or .npy");
            return Err(io::Error::other(message));
        };
        if !names.insert(name) {
            return Err(io::Error::other(format!("two tensors are named {name:?}")));
        }
        let data_offsets = (end, end + tensor.bytes().len());
        entries
            .push((name.clone(), TensorInfo { dtype, shape: tensor.dims().into(), data_offsets }));
        end = data_offsets.1;
    }
    let mut header = serde_json::to_vec(&Metadata::new(None, entries).map_err(io::Error::other)?)?;
    header.resize((PREFIX_BYTES + header.len()).next_multiple_of(ALIGNMENT) - PREFIX_BYTES, b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    tensors.iter().try_for_each(|(_, tensor)| file.write_all(tensor.bytes()))
}
