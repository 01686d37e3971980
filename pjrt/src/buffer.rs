//! Buffers: a tensor each, in row-major order, which the host may read where it is.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hlolift::{ElementType, Tensor, Type};

use crate::devices::Memory;
use crate::error::{Error, Result};
use crate::ffi::{Slice, Struct};
use crate::host::{self, TOKEN};
use crate::layouts::Layout;

pub struct Buffer {
    ty: Type,
    is_token: bool,
    pub memory: &'static Memory,
    state: Mutex<State>,
}

struct State {
    /// Absent once it is deleted or donated.
    tensor: Option<Tensor>,
    /// A clone for each external reference, which keeps the memory alive and unchanged.
    pins: Vec<Tensor>,
}

impl Buffer {
    pub fn new(tensor: Tensor, memory: &'static Memory) -> Box<Self> {
        let mut buffer = Self::never_computed(tensor.ty().clone(), memory);
        memory.device.usage.add(tensor.bytes().len());
        buffer.state = State { tensor: Some(tensor), pins: Vec::new() }.into();
        buffer
    }

    /// A result of a call that was interrupted. To read it is an error.
    pub fn never_computed(ty: Type, memory: &'static Memory) -> Box<Self> {
        let state = State { tensor: None, pins: Vec::new() }.into();
        Box::new(Self { ty, is_token: false, memory, state })
    }

    pub fn token(memory: &'static Memory) -> Result<Box<Self>> {
        let mut token = Self::new(Tensor::zeros(Type::new(ElementType::Bool, &[0]))?, memory);
        token.is_token = true;
        Ok(token)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tensor(&self) -> Result<Tensor> {
        let tensor = self.state().tensor.clone();
        tensor.ok_or_else(|| Error::invalid("Buffer has been deleted or donated."))
    }

    pub fn delete(&self) -> Result {
        let tensor = self.state().tensor.take();
        tensor.inspect(|tensor| self.memory.device.usage.remove(tensor.bytes().len()));
        Ok(())
    }

    pub fn is_deleted(&self) -> Result<bool> {
        Ok(self.state().tensor.is_none())
    }

    pub fn element(&self) -> Result<i32> {
        Ok(if self.is_token { TOKEN } else { host::describe(self.ty.element).0 })
    }

    /// The host reads them as i64.
    pub fn dims(&self) -> Result<Slice<usize>> {
        Ok(Slice::of(if self.is_token { &[] } else { &self.ty.dims }))
    }

    pub fn bytes(&self) -> Result<usize> {
        Ok(self.ty.bytes())
    }

    /// Narrow integers are not stored as the host would read them.
    pub fn is_readable_in_place(&self) -> Result<bool> {
        Ok(self.ty.element.bits() >= 8 || self.ty.element == ElementType::Bool)
    }

    pub fn address(&self) -> Result<*const u8> {
        Ok(self.tensor()?.bytes().as_ptr())
    }

    pub fn pin(&self) -> Result {
        let tensor = self.tensor()?;
        self.state().pins.push(tensor);
        Ok(())
    }

    pub fn unpin(&self) -> Result {
        let pin = self.state().pins.pop();
        pin.map(drop).ok_or_else(|| Error::invalid("the buffer has no external reference"))
    }

    pub fn layout(&self) -> Result<Struct<Layout>> {
        Ok(Layout::of_rank(self.dims()?.get().len()))
    }

    /// It shares no memory, since the host may have lent this one's and then change it.
    pub fn copied_to(&self, memory: &'static Memory) -> Result<Box<Self>> {
        let mut copy = Self::new(self.tensor()?.detached()?, memory);
        copy.is_token = self.is_token;
        Ok(copy)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let _ = self.delete();
    }
}
