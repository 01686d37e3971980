//! Buffers: a tensor each, in row-major order, which the host may read where it is.

#![allow(unsafe_code)]

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use hlolift::{ElementType, Tensor, Type};

use crate::client::Singleton;
use crate::error::{Code, Error, Result};
use crate::event::{Handle, Promise};
use crate::ffi::{self, Out, Slice, Struct};
use crate::host::{self, ELEMENTS, TOKEN};

/// Host memory is used where it is only if it is aligned like this. That is the rule of JAX's CPU
/// back end, so a program that changes an array after handing it over behaves alike on both.
const SHARED_ALIGNMENT: usize = 64;
/// The semantics under which the host promises not to change its memory.
const IMMUTABLE_ZERO_COPY: i32 = 2;

pub struct Buffer {
    ty: Type,
    is_token: bool,
    state: Mutex<State>,
}

struct State {
    /// Absent once it is deleted or donated.
    tensor: Option<Tensor>,
    /// A clone for each external reference, which keeps the memory alive and unchanged.
    pins: Vec<Tensor>,
}

impl Buffer {
    pub fn new(tensor: Tensor) -> Box<Self> {
        let ty = tensor.ty().clone();
        let state = State { tensor: Some(tensor), pins: Vec::new() }.into();
        Box::new(Self { ty, is_token: false, state })
    }

    /// A result of a call that was interrupted. To read it is an error.
    pub fn never_computed(ty: Type) -> Box<Self> {
        let state = State { tensor: None, pins: Vec::new() }.into();
        Box::new(Self { ty, is_token: false, state })
    }

    pub fn token() -> Result<Box<Self>> {
        let nothing = Tensor::zeros(Type::new(ElementType::Bool, &[0])).map_err(Error::invalid)?;
        Ok(Box::new(Self { is_token: true, ..*Self::new(nothing) }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tensor(&self) -> Result<Tensor> {
        let tensor = self.state().tensor.clone();
        tensor.ok_or_else(|| Error::invalid("the buffer has been deleted or donated"))
    }

    pub fn delete(&self) -> Result {
        let tensor = self.state().tensor.take();
        drop(tensor);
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
        static AXES: [i64; Type::MAX_RANK] = {
            let (mut axes, mut position) = ([0; Type::MAX_RANK], 0);
            while position < axes.len() {
                axes[position] = (axes.len() - 1 - position) as i64;
                position += 1;
            }
            axes
        };
        let order = Slice::of(&AXES[AXES.len() - self.dims()?.get().len()..]);
        let tiled = Struct::new(Tiled { minor_to_major: order, _tiles: [0; 2], tile_count: 0 });
        Ok(Struct::new(Layout { tiled, kind: Layout::TILED }))
    }
}

#[repr(C)]
pub struct Layout {
    /// The other kind, strides, starts alike and is shorter.
    tiled: Struct<Tiled>,
    kind: i32,
}

#[repr(C)]
struct Tiled {
    minor_to_major: Slice<i64>,
    _tiles: [usize; 2],
    tile_count: usize,
}

impl Layout {
    const TILED: i32 = 0;

    fn check(layout: Option<&Struct<Self>>) -> Result {
        let Some(Struct { fields: Self { tiled, kind }, .. }) = layout else { return Ok(()) };
        let order = tiled.fields.minor_to_major.get();
        if *kind == Self::TILED && tiled.fields.tile_count == 0 && order.is_sorted_by(|a, b| a > b)
        {
            return Ok(());
        }
        Err(Error::new(Code::Unimplemented, "hlolift's buffers have only the row-major layout"))
    }
}

#[repr(C)]
pub struct FromHost<'a> {
    _client: usize,
    data: *const u8,
    element: i32,
    dims: Slice<i64>,
    byte_strides: Slice<i64>,
    semantics: i32,
    _device_and_memory: [usize; 2],
    layout: Option<&'a Struct<Layout>>,
    done: Out<Handle>,
    buffer: Out<Box<Buffer>>,
}

/// The host's memory, which it keeps unchanged until the promise is dropped.
struct Borrowed {
    bytes: &'static [u8],
    _promise: Promise,
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl FromHost<'_> {
    pub fn run(&mut self) -> Result {
        self.done.write(Handle::ready());
        let buffer =
            if self.element == TOKEN { Buffer::token()? } else { Buffer::new(self.read()?) };
        self.buffer.write(buffer);
        Ok(())
    }

    fn ty(&self) -> Result<Type> {
        let unknown = || {
            let message = format!("hlolift has no element type of number {}", self.element);
            Error::new(Code::Unimplemented, message)
        };
        let &(element, ..) =
            ELEMENTS.iter().find(|row| row.1 == self.element).ok_or_else(unknown)?;
        let ty = Type { element, dims: self.dims.get().iter().map(|&dim| dim as usize).collect() };
        ty.check_limits().map_err(Error::invalid)?;
        Ok(ty)
    }

    fn read(&mut self) -> Result<Tensor> {
        Layout::check(self.layout)?;
        let (ty, strides) = (self.ty()?, self.byte_strides.get());
        if !strides.is_empty() && strides.len() != ty.rank() {
            return Err(Error::invalid(format!("{ty} cannot have {} strides", strides.len())));
        }
        // The inner axes that lie as ours do are copied as one run.
        let (mut outer, mut run) = (ty.rank(), ty.element.bytes());
        while let Some(axis) = outer.checked_sub(1)
            && (strides.is_empty() || ty.dims[axis] == 1 || strides[axis] == run as i64)
        {
            (outer, run) = (axis, run * ty.dims[axis]);
        }
        if outer == 0
            && run > 0
            && self.semantics == IMMUTABLE_ZERO_COPY
            && self.data.addr().is_multiple_of(SHARED_ALIGNMENT)
            && ty.element.bits() >= 8
        {
            let (done, _promise) = Handle::pending();
            self.done.write(done);
            // SAFETY: the host keeps these bytes until it hears of the event.
            let bytes = unsafe { ffi::items(self.data, run) };
            let bytes = Bytes::from_owner(Borrowed { bytes, _promise });
            return Tensor::from_bytes(ty, bytes).map_err(Error::invalid);
        }
        let dims = ty.dims.clone();
        // SAFETY: the host has an element at each index of these axes.
        Ok(host::tensor(ty, |bytes| unsafe { gather(bytes, self.data, &dims[..outer], strides) })?)
    }
}

/// Fills `target` with one run of bytes for each index of `dims`.
///
/// # Safety
/// The runs must be readable at those strides from `source`.
unsafe fn gather(target: &mut [u8], source: *const u8, dims: &[usize], strides: &[i64]) {
    match dims {
        _ if target.is_empty() => {}
        // SAFETY: the caller's promise.
        [] => target.copy_from_slice(unsafe { ffi::items(source, target.len()) }),
        [count, rest @ ..] => {
            for (index, part) in target.chunks_exact_mut(target.len() / count).enumerate() {
                let start = source.wrapping_offset(index as isize * strides[0] as isize);
                // SAFETY: the caller's promise.
                unsafe { gather(part, start, rest, &strides[1..]) }
            }
        }
    }
}

#[repr(C)]
pub struct ToHost<'a> {
    buffer: &'a Buffer,
    layout: Option<&'a Struct<Layout>>,
    /// If null, the host asks how much room it needs.
    target: *mut u8,
    room: usize,
    done: Out<Handle>,
}

impl ToHost<'_> {
    pub fn run(&mut self) -> Result {
        Layout::check(self.layout)?;
        let (tensor, size) = (self.buffer.tensor()?, self.buffer.ty.bytes());
        if self.target.is_null() {
            self.room = size;
        } else if self.room < size {
            return Err(Error::invalid(format!("{} bytes cannot hold {}", self.room, tensor.ty())));
        } else {
            // SAFETY: the host has lent this much room.
            let target = unsafe { std::slice::from_raw_parts_mut(self.target, size) };
            host::export(tensor.ty().element, tensor.bytes(), target);
        }
        self.done.write(Handle::ready());
        Ok(())
    }
}

/// To a device or a memory, of which there is one.
#[repr(C)]
pub struct Duplicate<'a> {
    buffer: &'a Buffer,
    _place: &'a Singleton,
    copy: Out<Box<Buffer>>,
}

impl Duplicate<'_> {
    pub fn run(&mut self) -> Result {
        let copy = Buffer::new(self.buffer.tensor()?.detached().map_err(Error::invalid)?);
        self.copy.write(Box::new(Buffer { is_token: self.buffer.is_token, ..*copy }));
        Ok(())
    }
}
