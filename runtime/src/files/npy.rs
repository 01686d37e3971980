//! NumPy's npy format: a magic number, a header that is a Python dictionary, then the elements.
//!
//! The header is read here because the `npyz` crate refuses `f1`, which `ml_dtypes` writes.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use hlo::{Dims, ElementType, Error, Result, Type, require};

use super::{section, source};
use crate::Tensor;
use crate::abi::ALIGNMENT;
use crate::memory::Buffer;
use crate::tensor::{byte_size, stand_in};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The first row for a type is how it is written. NumPy saves the types of `ml_dtypes` as opaque
/// (`V`), except for float8_e5m2, which it saves as `f1` and then cannot load.
const DTYPES: &[(&str, ElementType)] = &[
    ("b1", ElementType::Bool),
    ("i1", ElementType::I8),
    ("i2", ElementType::I16),
    ("i4", ElementType::I32),
    ("i8", ElementType::I64),
    ("u1", ElementType::U8),
    ("u2", ElementType::U16),
    ("u4", ElementType::U32),
    ("u8", ElementType::U64),
    ("f2", ElementType::F16),
    ("f4", ElementType::F32),
    ("f8", ElementType::F64),
    ("c8", ElementType::C64),
    ("c16", ElementType::C128),
    ("V2", ElementType::BF16),
    ("V1", ElementType::U8),
    ("f1", ElementType::U8),
];

struct Header {
    ty: Type,
    big_endian: bool,
    fortran_order: bool,
}

pub(super) fn parse(bytes: &Bytes) -> Result<Tensor> {
    let mut start = section(bytes, 0, MAGIC.len() + 2, "the npy magic number")?;
    require!(start.starts_with(MAGIC), "not an npy file: the magic number is missing");
    let version = start[MAGIC.len()];
    require!((1..=3).contains(&version), "expected npy version 1, 2 or 3, found {version}");
    let width = if version == 1 { 2 } else { 4 };
    let offset = start.len();
    start = section(bytes, offset, width, "the length of the npy header")?;
    let text = section(bytes, offset + width, start.get_uint_le(width) as usize, "the npy header")?;
    let Header { ty, big_endian, fortran_order } = parse_header(&String::from_utf8_lossy(&text))?;
    let data = section(bytes, offset + width + text.len(), byte_size(&ty)?, "the data")?;
    if !big_endian && !fortran_order {
        return Tensor::from_bytes(ty, data);
    }
    let mut buffer = Buffer::copy_of(&data)?;
    if fortran_order {
        to_row_major(&ty, &data, buffer.as_mut());
    }
    if big_endian {
        buffer.as_mut().chunks_exact_mut(ty.element.real().bytes()).for_each(<[u8]>::reverse);
    }
    Tensor::from_bytes(ty, source::keep(buffer))
}

fn parse_header(text: &str) -> Result<Header> {
    let text: String = text.split_whitespace().collect::<String>().replace('"', "'");
    let missing = |key: &str| Error::new(format!("the npy header has no valid {key:?}"));
    let field = |key: &str| {
        Ok::<_, Error>(text.split_once(&format!("'{key}':")).ok_or_else(|| missing(key))?.1)
    };
    let between = |key: &str, open: char, close: char| {
        let value = field(key)?.strip_prefix(open).and_then(|rest| rest.split_once(close));
        Ok::<_, Error>(value.ok_or_else(|| missing(key))?.0)
    };

    require!(!field("descr")?.starts_with('['), "expected an array of numbers, found records");
    let descr = between("descr", '\'', '\'')?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let Some(&(_, element)) = DTYPES.iter().find(|(name, _)| *name == code) else {
        return Err(Error::new(format!("expected an array of numbers, found dtype {descr:?}")));
    };
    // Python 2 wrote an L after long integers.
    let sizes = between("shape", '(', ')')?.split_terminator(',');
    let dims = sizes.map(|size| size.trim_end_matches('L').parse().map_err(|_| missing("shape")));
    let order = field("fortran_order")?;
    if !order.starts_with("True") && !order.starts_with("False") {
        return Err(missing("fortran_order"));
    }
    Ok(Header {
        ty: Type { element, dims: dims.collect::<Result<_>>()? },
        big_endian: descr.starts_with('>'),
        fortran_order: order.starts_with("True"),
    })
}

fn to_row_major(ty: &Type, column_major: &[u8], row_major: &mut [u8]) {
    let width = ty.element.bytes();
    let strides = ty.strides();
    let mut index: Dims = smallvec::smallvec![0; ty.rank()];
    let mut position = 0;
    for element in column_major.chunks_exact(width) {
        row_major[position * width..][..width].copy_from_slice(element);
        for axis in 0..ty.rank() {
            index[axis] += 1;
            position += strides[axis];
            if index[axis] < ty.dims[axis] {
                break;
            }
            index[axis] = 0;
            position -= strides[axis] * ty.dims[axis];
        }
    }
}

pub(super) fn write(file: &mut impl Write, tensor: &Tensor) -> io::Result<()> {
    let element = stand_in(tensor.ty().element).unwrap_or(tensor.ty().element);
    let (code, _) = DTYPES.iter().find(|(_, known)| *known == element).expect("npy has every type");
    let order = if element.bytes() == 1 { '|' } else { '<' };
    let shape: String = tensor.dims().iter().map(|dim| format!("{dim},")).collect();
    let header =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape})}}");
    let prefix = MAGIC.len() + 4;
    let len = (prefix + header.len() + 1).next_multiple_of(ALIGNMENT) - prefix;
    let stored_len = u16::try_from(len).map_err(|_| io::Error::other("too many axes for npy"))?;
    file.write_all(&[MAGIC, &[1, 0], &stored_len.to_le_bytes()].concat())?;
    writeln!(file, "{header:0$}", len - 1)?;
    file.write_all(tensor.bytes())
}
