//! Read-only mappings of files.
//!
//! Their bytes travel through the compiler as plain [`Bytes`], so the live mappings are listed here
//! by address: that is how [`release`] tells pages that can be read again from those that cannot.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use memmap2::Mmap;

use super::limit::page_bytes;

/// The start and end address of each live mapping.
fn mappings() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static MAPPINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Mapping(Mmap);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        mappings().remove(&self.0.as_ptr().addr());
    }
}

/// The contents of a file, which must not be rewritten in place while they are in use. A pipe is
/// read to its end. The text that Git leaves in place of a file that it has not fetched is refused.
pub fn map_file(path: &Path) -> io::Result<Bytes> {
    let contents = contents(path)?;
    if contents.starts_with(b"version https://git-lfs.") {
        let problem =
            "this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`";
        return Err(io::Error::other(problem));
    }
    Ok(contents)
}

fn contents(path: &Path) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        let mut contents = Vec::new();
        file.read_to_end(&mut contents)?;
        return Ok(contents.into());
    }
    // SAFETY: sound while nobody rewrites the file, which is the documented condition.
    let map = unsafe { Mmap::map(&file)? };
    let range = map.as_ptr_range();
    mappings().insert(range.start.addr(), range.end.addr());
    Ok(Bytes::from_owner(Mapping(map)))
}

/// Drops the resident pages of `bytes` if they belong to a mapped file. The bytes stay readable.
pub(crate) fn release(bytes: &[u8]) {
    let range = bytes.as_ptr_range();
    let (start, end) = (range.start.addr(), range.end.addr());
    let mapped = mappings().range(..=start).next_back().is_some_and(|(_, &limit)| end <= limit);
    if mapped {
        // SAFETY: the bytes lie in one of the mappings.
        unsafe { drop_pages(bytes) };
    }
}

/// # Safety
/// `bytes` must lie in a read-only mapping of a file, which reloads its pages.
pub(crate) unsafe fn drop_pages(bytes: &[u8]) {
    let (range, page) = (bytes.as_ptr_range(), page_bytes());
    let (first, last) = (range.start.addr().next_multiple_of(page), range.end.addr() / page * page);
    if first < last {
        let pages = range.start.with_addr(first).cast_mut().cast();
        // SAFETY: the caller's promise, and `bytes` keeps the mapping alive.
        unsafe { libc::madvise(pages, last - first, libc::MADV_DONTNEED) };
    }
}
