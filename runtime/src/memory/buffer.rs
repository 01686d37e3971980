//! Owned, initialized, aligned memory whose allocation can fail.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::io;

use hlo::{Error, Result};
use memmap2::MmapMut;

use super::limit::{check_memory, page_bytes, size};
use crate::abi::ALIGNMENT;

pub(super) const HUGE_PAGE: usize = 2 << 20;
/// A buffer of up to this size serves any smaller need.
pub(crate) const KEPT_BYTES: usize = 32 << 20;

/// The end of a buffer that touches an inaccessible page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Start,
    End,
}

thread_local!(static GUARD: Cell<Option<Guard>> = const { Cell::new(None) });

/// For tests: every tensor and arena that this thread allocates during `body` lies between
/// inaccessible pages, so that a stray access faults. Tensors are then aligned for their elements
/// only.
pub fn with_guard_pages<R>(side: Guard, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<Guard>);
    impl Drop for Restore {
        fn drop(&mut self) {
            GUARD.set(self.0);
        }
    }
    let _restore = Restore(GUARD.replace(Some(side)));
    body()
}

pub(crate) fn guard() -> Option<Guard> {
    GUARD.get()
}

pub(crate) struct Buffer {
    start: *mut u8,
    len: usize,
    capacity: usize,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Map { _pages: MmapMut },
}

// SAFETY: a buffer owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for Buffer {}
// SAFETY: as above. Whoever writes through `pointer` answers for exclusive access.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn zeroed(len: usize) -> Result<Self> {
        check_memory(len, "a buffer")?;
        let buffer = match guard() {
            Some(side) => Self::guarded(len, side),
            None if len >= HUGE_PAGE / 2 => Self::in_huge_pages(len),
            None => Self::on_heap(len),
        };
        buffer.map_err(|error| {
            Error::out_of_memory(format!("cannot allocate {} of memory: {error}", size(len)))
        })
    }

    /// As [`Self::zeroed`], but it takes memory only a small page at a time, as that is written.
    pub fn sparse(len: usize) -> Result<Self> {
        check_memory(len, "a buffer")?;
        let pages = (guard().is_none() && len >= HUGE_PAGE / 32)
            .then(|| MmapMut::map_anon(len).ok())
            .flatten();
        pages.map_or_else(|| Self::zeroed(len), |pages| Ok(Self::within(pages, 0, len)))
    }

    /// One with room to grow, for a size that changes from call to call.
    pub fn roomy(len: usize) -> Result<Self> {
        let spare = Some(len / 4).filter(|_| guard().is_none());
        let roomy = spare.and_then(|spare| Self::zeroed(len.saturating_add(spare)).ok());
        let mut buffer = roomy.map_or_else(|| Self::zeroed(len), Ok)?;
        buffer.len = len;
        Ok(buffer)
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Takes another length, unless it has no room or would keep far more memory than that.
    pub fn refit(&mut self, len: usize) -> bool {
        let suits = (len..=KEPT_BYTES.max(len.saturating_mul(4))).contains(&self.capacity)
            && guard().is_none();
        self.len = if suits { len } else { self.len };
        self.len == len
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        buffer.as_mut().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Valid for writes as well as reads.
    pub fn pointer(&self) -> *mut u8 {
        self.start
    }

    fn on_heap(len: usize) -> io::Result<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGNMENT).map_err(io::Error::other)?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        Ok(Self { start, len, capacity: len, owner: Owner::Heap(layout) })
    }

    fn in_huge_pages(len: usize) -> io::Result<Self> {
        let pages = MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE) + HUGE_PAGE)?;
        // Only advice: a kernel without huge pages refuses it.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let offset = pages.as_ptr().align_offset(HUGE_PAGE);
        Ok(Self::within(pages, offset, len))
    }

    fn guarded(len: usize, side: Guard) -> io::Result<Self> {
        const FENCE_PAGES: usize = 16;
        let fence = FENCE_PAGES * page_bytes();
        let open = len.next_multiple_of(page_bytes());
        let pages = MmapMut::map_anon(fence + open + fence)?;
        for offset in [0, fence + open] {
            // SAFETY: the range is whole pages of our own mapping, outside the buffer.
            unsafe { region::protect(pages.as_ptr().add(offset), fence, region::Protection::NONE) }
                .map_err(io::Error::other)?;
        }
        let slack = if side == Guard::End { open - len } else { 0 };
        Ok(Self::within(pages, fence + slack, len))
    }

    fn within(mut pages: MmapMut, offset: usize, len: usize) -> Self {
        let start = pages.as_mut_ptr().wrapping_add(offset);
        Self { start, len, capacity: len, owner: Owner::Map { _pages: pages } }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the buffer owns `len` initialized bytes.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the buffer owns `len` initialized bytes, and is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Owner::Heap(layout) = self.owner {
            // SAFETY: `on_heap` allocated `start` with this layout.
            unsafe { alloc::dealloc(self.start, layout) }
        }
    }
}
