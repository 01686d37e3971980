//! Tensor files: safetensors, npy and npz, and the `index.json` of a checkpoint in shards.
//!
//! Tensors that have been read are the program's own: nothing done to their file reaches them.
//! Types that a format has no name for are written a byte to an element: see
//! [`Tensor::restore_element`].
//!
//! ```
//! # use hlolift_runtime::{Tensor, files};
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("weights.safetensors");
//! let tensors = vec![("bias".to_owned(), Tensor::from_slice(&[2], &[0.5f32, -0.5])?)];
//! files::write(&path, &tensors)?;
//! assert_eq!(files::read(&path)?, files::Contents::Named(tensors));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod draft;
mod identity;
mod npy;
mod npz;
mod safetensors;
mod shards;
pub(crate) mod source;
mod watch;

use std::io;
use std::path::Path;

use bytes::Bytes;
use hlo::{Error, Result, require};

#[doc(hidden)]
pub use self::{
    draft::{Draft, write_atomically},
    identity::check_outputs,
    shards::with_shards,
    watch::{check_unchanged, map_in_place},
};
use crate::{Tensor, read_file};

/// The tensors of a file.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// An npy file's one tensor.
    Unnamed(Tensor),
    /// In the order that their data has in the file.
    Named(Vec<(String, Tensor)>),
}

/// A kind of tensor file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Format {
    /// `.safetensors`
    Safetensors,
    /// NumPy's `.npy`
    Npy,
    /// NumPy's `.npz`
    Npz,
}

impl Format {
    /// The format that a file name asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("safetensors") => Ok(Self::Safetensors),
            Some("npy") => Ok(Self::Npy),
            Some("npz") => Ok(Self::Npz),
            _ => Err(in_file(path, "expected a name that ends in .safetensors, .npz or .npy")),
        }
    }

    /// The format that a file's first bytes show.
    fn detect(bytes: &[u8]) -> Option<Self> {
        match bytes {
            _ if bytes.starts_with(npy::MAGIC) => Some(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Self::Safetensors),
            _ => None,
        }
    }
}

/// Reads a file in the format that its first bytes show, or else its name. A name that ends in
/// `.json` is that of an index, whose `weight_map` gives the file in its folder for each tensor.
pub fn read(path: &Path) -> Result<Contents> {
    read_for(path, &|_| true)
}

/// As [`read`], but a shard is passed over if none of its tensors is wanted.
#[doc(hidden)]
pub fn read_for(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Contents> {
    if shards::is_index(path) { shards::read(path, is_wanted) } else { read_one(path) }
}

fn read_one(path: &Path) -> Result<Contents> {
    let bytes = read_file(path).map_err(|error| in_file(path, format!("cannot read: {error}")))?;
    parse(&bytes, Format::of(path).ok()).map_err(|error| in_file(path, error))
}

fn parse(bytes: &Bytes, named_format: Option<Format>) -> Result<Contents> {
    require!(!bytes.is_empty(), "the file is empty: expected safetensors, npy or npz data");
    match Format::detect(bytes).or(named_format) {
        Some(Format::Safetensors) => safetensors::parse(bytes).map(Contents::Named),
        Some(Format::Npy) => npy::parse(bytes).map(Contents::Unnamed),
        Some(Format::Npz) => npz::parse(bytes).map(Contents::Named),
        None => Err(Error::new("unknown format: expected a safetensors, npy or npz file")),
    }
}

/// Writes tensors in the format that the file's name asks for. On failure the file is untouched.
pub fn write(path: &Path, tensors: &[(String, Tensor)]) -> Result<()> {
    let format = Format::of(path)?;
    write_atomically(path, |file| match (format, tensors) {
        (Format::Safetensors, _) => safetensors::write(file, tensors),
        (Format::Npz, _) => npz::write(file, tensors),
        (Format::Npy, [(_, tensor)]) => npy::write(file, tensor),
        (Format::Npy, _) => Err(io::Error::other(format!(
            "an npy file holds one tensor, but there are {}: use .npz or .safetensors",
            tensors.len()
        ))),
    })
}

fn in_file(path: &Path, message: impl std::fmt::Display) -> Error {
    Error::new(format!("{}: {message}", path.display()))
}

fn in_tensor(name: &str, error: Error) -> Error {
    Error::new(format!("tensor {name:?}: {error}"))
}

/// The `len` bytes at `start`, or an error that says how much of `what` is there.
fn section(bytes: &Bytes, start: usize, len: usize, what: &str) -> Result<Bytes> {
    let available = bytes.len().saturating_sub(start);
    require!(
        start <= bytes.len() && len <= available,
        "the file is truncated: {what} takes {len} bytes, but only {available} are there"
    );
    Ok(bytes.slice(start..start + len))
}
