//! The bytes of a model's or a tensor's file, out of reach of whoever writes to it later.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use bytes::Bytes;

use super::watch::{self, Stamp};
use crate::memory::{self, Buffer, LEAST_ASIDE_BYTES, Purpose};

/// The contents of a file. A pipe is read to its end. The text that Git leaves in place of a file
/// that it has not fetched is refused.
pub fn read_file(path: &Path) -> io::Result<Bytes> {
    contents(path).and_then(fetched)
}

/// Refuses the text that Git LFS leaves in place of a file.
pub(crate) fn fetched(contents: Bytes) -> io::Result<Bytes> {
    if contents.starts_with(b"version https://git-lfs.") {
        let problem =
            "this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`";
        return Err(io::Error::other(problem));
    }
    Ok(contents)
}

fn contents(path: &Path) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let mut contents = Vec::new();
        file.read_to_end(&mut contents)?;
        return Ok(contents.into());
    }
    let (len, stamp) = (metadata.len() as usize, Stamp::of(&metadata));
    if len < LEAST_ASIDE_BYTES {
        return stamp.unchanged(&file, in_memory(&file, len));
    }
    if watch::is_on() {
        watch::add(path, &metadata);
        return memory::map(&file);
    }
    stamp.unchanged(&file, memory::map_copy(&file, len).map_or_else(|| in_memory(&file, len), Ok))
}

fn in_memory(mut file: &File, len: usize) -> io::Result<Bytes> {
    let mut buffer = Buffer::zeroed(len).map_err(io::Error::other)?;
    file.rewind()?;
    file.read_exact(buffer.as_mut())?;
    Ok(Bytes::from_owner(buffer))
}

/// Keeps bytes that were made from a file as the file's own are kept.
pub(super) fn keep(buffer: Buffer) -> Bytes {
    let aside = if watch::is_on() { None } else { memory::set_aside(buffer.as_ref()) };
    aside.unwrap_or_else(|| Bytes::from_owner(buffer))
}

/// A private copy of a shared library, if there is anywhere to put one.
pub(crate) fn copy_of_code(file: &File) -> io::Result<Option<File>> {
    let metadata = file.metadata()?;
    let copy = memory::copy_aside(file, metadata.len() as usize, Purpose::Code);
    Stamp::of(&metadata).unchanged(file, Ok(copy))
}
