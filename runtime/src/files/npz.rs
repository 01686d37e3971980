//! NumPy's npz format: a zip archive of npy files.

use std::io::{self, Cursor, Read, Seek, Write};

use bytes::Bytes;
use hlo::{Error, Result, require};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{in_tensor, npy, section, source};
use crate::Tensor;
use crate::abi::ALIGNMENT;
use crate::memory::{self, Buffer};

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) fn parse(bytes: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).map_err(damaged)?;
    let mut tensors = Vec::with_capacity(archive.len());
    for number in 0..archive.len() {
        let name = archive.name_for_index(number).unwrap_or_default();
        let name = name.strip_suffix(".npy").unwrap_or(name).to_owned();
        let tensor = member(&mut archive, number, bytes).and_then(|member| npy::parse(&member));
        tensors.push((name.clone(), tensor.map_err(|error| in_tensor(&name, error))?));
    }
    Ok(tensors)
}

fn member(archive: &mut Archive, number: usize, bytes: &Bytes) -> Result<Bytes> {
    let mut member = archive.by_index(number).map_err(damaged)?;
    let len = member.size() as usize;
    if member.compression() == CompressionMethod::Stored {
        let stored = section(bytes, member.data_start() as usize, len, "the npz member")?;
        let is_whole = checksum(&stored) == member.crc32();
        return if is_whole { Ok(stored) } else { Err(damaged("Invalid checksum")) };
    }
    let mut buffer = Buffer::zeroed(len)?;
    member.read_exact(buffer.as_mut()).map_err(damaged)?;
    // Reading past the end is what verifies the checksum.
    let excess = member.read(&mut [0]).map_err(damaged)?;
    require!(excess == 0, "the npz member is longer than the {len} bytes that it declares");
    Ok(source::keep(buffer))
}

/// Leaves no more of a mapped file in memory than was there before.
fn checksum(bytes: &[u8]) -> u32 {
    const PIECE: usize = 16 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for piece in bytes.chunks(PIECE) {
        hasher.update(piece);
        memory::release(piece);
    }
    hasher.finalize()
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the npz archive is truncated or damaged: {error}"))
}

pub(super) fn write(file: impl Write + Seek, tensors: &[(String, Tensor)]) -> io::Result<()> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .with_alignment(ALIGNMENT as u16)
        .large_file(true);
    let mut archive = ZipWriter::new(file);
    for (name, tensor) in tensors {
        archive.start_file(format!("{name}.npy"), options)?;
        npy::write(&mut archive, tensor)?;
    }
    archive.finish()?;
    Ok(())
}
