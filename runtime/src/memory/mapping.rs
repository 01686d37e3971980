//! Read-only mappings of files.
//!
//! Their bytes travel through the compiler as plain [`Bytes`], so the live mappings are listed here
//! by address: that is how [`release`] tells pages that can be read again from those that cannot.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;

use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};

use super::buffer::HUGE_PAGE;
use super::limit::{page_bytes, size};
use crate::fork::Lock;

/// The start and end address of each live mapping.
static MAPPINGS: Lock<BTreeMap<usize, usize>> = Lock::new(BTreeMap::new());

struct Mapping(Mmap);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPINGS.with(|mappings| mappings.remove(&self.0.as_ptr().addr()));
    }
}

/// Maps a file that is private or watched.
pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    map_joined(std::slice::from_ref(file), file.metadata()?.len() as usize)
}

/// As [`map`], for files that hold `len` bytes between them. Each but the last has whole pages.
pub(super) fn map_joined(files: &[File], len: usize) -> io::Result<Bytes> {
    // SAFETY: nobody else can write to a private file, and a write to a watched one ends the job.
    let map = unsafe { MmapOptions::new().len(len).map(&files[0]) }.map_err(|error| {
        io::Error::other(format!("cannot map {} of memory: {error}", size(len)))
    })?;
    #[cfg(unix)]
    map_over(&map[len.min(files[0].metadata()?.len() as usize)..], &files[1..])?;
    let range = map.as_ptr_range();
    MAPPINGS.with(|mappings| mappings.insert(range.start.addr(), range.end.addr()));
    Ok(Bytes::from_owner(Mapping(map)))
}

#[cfg(unix)]
fn map_over(mut rest: &[u8], files: &[File]) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    for file in files {
        let part;
        (part, rest) = rest.split_at(file.metadata()?.len() as usize);
        let (start, flags) = (part.as_ptr().cast_mut().cast(), libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces pages of our own mapping, which nothing has read yet.
        if unsafe { libc::mmap(start, part.len(), libc::PROT_READ, flags, file.as_raw_fd(), 0) }
            != start
        {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

pub(crate) fn is_mapped(bytes: &[u8]) -> bool {
    mapping_of(bytes).is_some()
}

fn mapping_of(bytes: &[u8]) -> Option<Range<usize>> {
    let range = bytes.as_ptr_range();
    let (start, end) = (range.start.addr(), range.end.addr());
    let last =
        MAPPINGS.with(|all| all.range(..=start).next_back().map(|(&first, &limit)| first..limit));
    last.filter(|mapping| end <= mapping.end)
}

/// As [`release`], for the whole files that these lie in. The system maps many pages around each
/// that is read, so that reading a little of everything brings back all that was released.
pub(crate) fn release_files<'b>(parts: impl Iterator<Item = &'b [u8]>) {
    let mut released = Vec::new();
    for part in parts {
        let Some(mapping) = mapping_of(part).filter(|own| !released.contains(own)) else {
            continue;
        };
        // SAFETY: it is a whole mapping, which `part` keeps alive.
        unsafe {
            drop_pages(std::slice::from_raw_parts(
                part.as_ptr().with_addr(mapping.start),
                mapping.len(),
            ))
        };
        released.push(mapping);
    }
}

/// Drops the resident pages of `bytes` if they belong to a mapped file. The bytes stay readable.
pub(crate) fn release(bytes: &[u8]) {
    let Some(mapping) = mapping_of(bytes) else { return };
    // Reading them has mapped up to a huge page of their neighbours, which may have been released already.
    let offset = bytes.as_ptr().addr() - mapping.start;
    let (first, end) =
        (offset / HUGE_PAGE * HUGE_PAGE, (offset + bytes.len()).next_multiple_of(HUGE_PAGE));
    // SAFETY: the range lies in one of the mappings, which `bytes` keeps alive.
    unsafe {
        drop_pages(std::slice::from_raw_parts(
            bytes.as_ptr().with_addr(mapping.start + first),
            end.min(mapping.len()) - first,
        ))
    };
}

/// # Safety
/// `bytes` must lie in a read-only mapping of a file, which reloads its pages.
pub(crate) unsafe fn drop_pages(bytes: &[u8]) {
    let (range, page) = (bytes.as_ptr_range(), page_bytes());
    let (first, last) = (range.start.addr().next_multiple_of(page), range.end.addr() / page * page);
    if first < last {
        #[cfg(unix)]
        // SAFETY: the caller's promise, and `bytes` keeps the mapping alive.
        unsafe {
            libc::madvise(
                range.start.with_addr(first).cast_mut().cast(),
                last - first,
                libc::MADV_DONTNEED,
            )
        };
    }
}
