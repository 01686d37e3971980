//! Private copies in files that have no name.
//!
//! A model must keep its weights as they came, to compile for other shapes, while its compiled form
//! holds them packed. In such a file nobody else can change them, and they leave memory once they
//! are packed, as those of any mapped file do.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use bytes::Bytes;

use super::limit::file_size_limit;
use super::map;

/// Less than this is not worth a file.
pub(crate) const LEAST_ASIDE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Data,
    Code,
}

/// A copy of the first `len` bytes of a file, if some folder has room. The system shares the blocks
/// where it can.
pub(crate) fn copy_aside(mut source: &File, len: usize, purpose: Purpose) -> Option<File> {
    filled(len, purpose, |mut copy| {
        source.rewind()?;
        let copied = io::copy(&mut source.take(len as u64), &mut copy)?;
        if copied == len as u64 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    })
}

/// A mapped copy, if the bytes are many and some disk has room.
pub(crate) fn set_aside(bytes: &[u8]) -> Option<Bytes> {
    if bytes.len() < LEAST_ASIDE_BYTES {
        return None;
    }
    map(&filled(bytes.len(), Purpose::Data, |mut copy| copy.write_all(bytes))?).ok()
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

/// Whether the file is on a disk that would still be left with as much again.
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
