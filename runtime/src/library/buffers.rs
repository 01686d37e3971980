//! Library calls on the bare pointers that compiled code passes.

#![allow(unsafe_code)]

use std::slice;

use hlo::{Result, Type};
use smallvec::SmallVec;

use super::Resolved;
use super::threads::Pooled;
use crate::memory::Buffer;
use crate::view::{View, ViewMut, is_aligned};
use crate::{LibraryCall, Pool};

impl Resolved {
    /// # Safety
    /// `arguments` must point to the site's operands and then its results, which are aligned for
    /// their elements and overlap nothing.
    pub unsafe fn call_on_buffers(
        &self,
        site: &LibraryCall,
        arguments: *const *mut u8,
        pool: &Pool,
    ) -> Result<()> {
        let bytes = |position: usize, ty: &Type| match ty.bytes() {
            0 => std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut::<u128>().cast(), 0),
            // SAFETY: there is a pointer for each operand and result.
            len => std::ptr::slice_from_raw_parts_mut(unsafe { *arguments.add(position) }, len),
        };
        let mut copies = Vec::new();
        let mut operands = SmallVec::<[View; 8]>::new();
        for (position, ty) in site.operands.iter().enumerate() {
            // SAFETY: the caller's promise.
            let mut bytes: &[u8] = unsafe { &*bytes(position, ty) };
            if !is_aligned(bytes.as_ptr(), ty) {
                let copy = Buffer::copy_of(bytes)?;
                // SAFETY: `copies` outlives `operands`, and moving a buffer leaves its bytes.
                bytes = unsafe { slice::from_raw_parts(copy.pointer(), bytes.len()) };
                copies.push(copy);
            }
            operands.push(View { ty, bytes });
        }
        let mut results = SmallVec::<[ViewMut; 8]>::new();
        for (position, ty) in site.call.results.iter().enumerate() {
            // SAFETY: the caller's promise.
            let bytes = unsafe { &mut *bytes(operands.len() + position, ty) };
            if position > 0 || !self.fills_first_result {
                bytes.fill(0);
            }
            results.push(ViewMut { ty, bytes });
        }
        self.call(&operands, &mut results, &Pooled(pool))
    }
}
