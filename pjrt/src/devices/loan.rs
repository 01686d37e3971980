//! Bytes that other devices copy from where they lie.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// It ends by making a copy for the readers that are still to come.
pub struct Loan<'b>(Piece, PhantomData<&'b [u8]>);

#[derive(Clone)]
pub struct Piece(Arc<RwLock<Cow<'static, [u8]>>>);

impl<'b> Loan<'b> {
    /// # Safety
    /// It must be dropped, and not leaked.
    pub unsafe fn new(bytes: &'b [u8]) -> Self {
        // SAFETY: `drop` takes the reference back before it dangles.
        let bytes = unsafe { std::mem::transmute::<&'b [u8], &'static [u8]>(bytes) };
        Self(Piece(Arc::new(RwLock::new(Cow::Borrowed(bytes)))), PhantomData)
    }

    pub fn piece(&self) -> Piece {
        self.0.clone()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        /// Below this a copy costs less than to let another thread run.
        const LEAST_AWAITED: usize = 32 << 10;
        let Piece(shared) = &self.0;
        let (start, len) = (Instant::now(), shared.read().map_or(0, |bytes| bytes.len()));
        // Readers that share this core get it meanwhile, so the wait may be some times that of a copy.
        let patience = Duration::from_nanos(4 * len as u64);
        while len >= LEAST_AWAITED && Arc::strong_count(shared) > 1 && start.elapsed() < patience {
            std::thread::yield_now();
        }
        let mut bytes = shared.write().unwrap_or_else(PoisonError::into_inner);
        *bytes = if Arc::strong_count(shared) > 1 { bytes.to_vec() } else { Vec::new() }.into();
    }
}

impl Piece {
    /// Returns whether it has the size of `room`.
    pub fn copy_to(self, room: &mut [u8]) -> bool {
        let bytes = self.0.read().unwrap_or_else(PoisonError::into_inner);
        (bytes.len() == room.len()).then(|| room.copy_from_slice(&bytes)).is_some()
    }
}
