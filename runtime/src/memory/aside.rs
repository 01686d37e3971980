//! Private copies in files that have no name.
//!
//! A model must keep its weights as they came, to compile for other shapes, while its compiled form
//! holds them packed. In such a file nobody else can change them, and they leave memory once they
//! are packed, as those of any mapped file do.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::thread;

use bytes::Bytes;
use memmap2::MmapOptions;

use super::buffer::HUGE_PAGE;
use super::limit::file_size_limit;
use super::mapping::map_joined;
use super::{drop_pages, map};

/// Less than this is not worth a file.
pub(crate) const LEAST_ASIDE_BYTES: usize = 256 << 10;

/// So much is written at once.
const PIECE: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Data,
    Code,
}

/// A copy of the first `len` bytes of a file, if some folder has room.
pub(crate) fn copy_aside(source: &File, len: usize, purpose: Purpose) -> Option<File> {
    shared_copy(source, len, purpose).or_else(|| copy_of(source, 0..len, purpose))
}

/// As [`copy_aside`], mapped. Writes to one file take turns, so threads copy parts to a file each.
pub(crate) fn map_copy(source: &File, len: usize) -> Option<Bytes> {
    const MOST_PARTS: usize = 4;
    if let Some(copy) = shared_copy(source, len, Purpose::Data) {
        return map(&copy).ok();
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_PARTS);
    let step = len.div_ceil(threads).max(PIECE).next_multiple_of(HUGE_PAGE);
    let part = |start: usize| copy_of(source, start..len.min(start + step), Purpose::Data);
    let parts: Option<Vec<File>> = thread::scope(|scope| {
        let spawn =
            |start| (start, thread::Builder::new().spawn_scoped(scope, move || part(start)));
        let others = Vec::from_iter((step..len).step_by(step).map(spawn));
        let others = others.into_iter().map(|(start, thread)| match thread {
            Ok(thread) => thread.join().ok().flatten(),
            Err(_) => part(start),
        });
        [part(0)].into_iter().chain(others).collect()
    });
    map_joined(&parts?, len).ok()
}

fn shared_copy(source: &File, len: usize, purpose: Purpose) -> Option<File> {
    filled(len, purpose, |copy| {
        shares_blocks(source, copy).then_some(()).ok_or_else(io::Error::last_os_error)
    })
}

fn copy_of(source: &File, range: Range<usize>, purpose: Purpose) -> Option<File> {
    filled(range.len(), purpose, |mut copy| {
        reserve(copy, range.len());
        // Large writes give the copy large pages. For 480 MiB on ext4, writing them and reading
        // them back takes 0.12 s, and 0.21 s with `copy_file_range`.
        // SAFETY: only the system reads the mapping, and it reports a truncation as an error.
        let source =
            unsafe { MmapOptions::new().offset(range.start as u64).len(range.len()).map(source)? };
        source.chunks(PIECE).try_for_each(|piece| {
            #[cfg(target_os = "linux")]
            let _ = source.advise_range(
                memmap2::Advice::PopulateRead,
                piece.as_ptr().addr() - source.as_ptr().addr(),
                piece.len(),
            );
            // SAFETY: the piece is of a read-only mapping of a file.
            copy.write_all(piece).map(|()| unsafe { drop_pages(piece) })
        })
    })
}

/// A mapped copy, if the bytes are many and some disk has room.
pub(crate) fn set_aside(bytes: &[u8]) -> Option<Bytes> {
    if bytes.len() < LEAST_ASIDE_BYTES {
        return None;
    }
    let fill = |mut copy: &File| {
        reserve(copy, bytes.len());
        copy.write_all(bytes)
    };
    map(&filled(bytes.len(), Purpose::Data, fill)?).ok()
}

#[cfg(windows)]
pub(crate) fn path_of(_: &File) -> PathBuf {
    unreachable!("no file is set aside")
}

/// A path to a file that has no name.
#[cfg(unix)]
pub(crate) fn path_of(file: &File) -> PathBuf {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    PathBuf::from(folder).join(file.as_raw_fd().to_string())
}

fn filled(
    len: usize,
    purpose: Purpose,
    mut fill: impl FnMut(&File) -> io::Result<()>,
) -> Option<File> {
    if file_size_limit().is_some_and(|limit| len > limit) {
        return None;
    }
    let folders = [std::env::temp_dir(), PathBuf::from("/var/tmp")];
    let files = folders.iter().filter_map(|folder| tempfile::tempfile_in(folder).ok());
    let in_memory = std::iter::once_with(|| memory_file(purpose)).flatten();
    files.filter(|file| suits(file, len, purpose)).chain(in_memory).find(|file| fill(file).is_ok())
}

/// Btrfs, XFS and others copy a file by sharing its blocks until one side is written.
#[cfg(target_os = "linux")]
fn shares_blocks(source: &File, copy: &File) -> bool {
    // SAFETY: the request takes two descriptors.
    unsafe { libc::ioctl(copy.as_raw_fd(), libc::FICLONE, source.as_raw_fd()) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn shares_blocks(_: &File, _: &File) -> bool {
    false
}

/// Only makes writing quicker.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn reserve(file: &File, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call touches no memory.
    unsafe {
        libc::fallocate(file.as_raw_fd(), 0, 0, len as libc::off_t)
    };
}

/// Code can be loaded only from a file, where data is as well off in a buffer.
#[cfg(target_os = "linux")]
fn memory_file(purpose: Purpose) -> Option<File> {
    use std::os::fd::FromRawFd;
    if purpose == Purpose::Data {
        return None;
    }
    // SAFETY: the name ends in a zero byte, and nobody else has the new descriptor.
    unsafe {
        let descriptor = libc::memfd_create(c"hlolift".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
    }
}

#[cfg(not(target_os = "linux"))]
fn memory_file(_: Purpose) -> Option<File> {
    None
}

/// Data is then kept in memory. A library that is loaded cannot be written to anyway.
#[cfg(windows)]
fn suits(_: &File, _: usize, _: Purpose) -> bool {
    false
}

/// Whether the file is on a disk that would still be left with as much again.
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn suits(file: &File, len: usize, purpose: Purpose) -> bool {
    // SAFETY: zeros are a valid value, and the call writes only to it.
    let disk = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut disk);
        disk
    };
    #[cfg(target_os = "linux")]
    {
        // SAFETY: as above.
        let kind = unsafe {
            let mut filesystem: libc::statfs = std::mem::zeroed();
            libc::fstatfs(file.as_raw_fd(), &mut filesystem);
            filesystem.f_type
        };
        let forbids_code = purpose == Purpose::Code && disk.f_flag & libc::ST_NOEXEC != 0;
        if forbids_code || i128::from(kind) == libc::TMPFS_MAGIC.into() {
            return false;
        }
    }
    u128::from(disk.f_bavail) * u128::from(disk.f_frsize) >= 2 * len as u128
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_copy_in_parts_is_whole_and_private() {
        let bytes = Vec::from_iter((0..251u8).cycle().take(2 * PIECE + 12_345));
        let mut source = tempfile::tempfile().unwrap();
        source.write_all(&bytes).unwrap();
        let copy = map_copy(&source, bytes.len()).expect("some disk has room");
        source.set_len(0).unwrap();
        assert!(copy == bytes);
    }
}
