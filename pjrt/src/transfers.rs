//! The ways into and out of buffers.

#![allow(unsafe_code)]

use std::ffi::c_void;

use bytes::Bytes;
use hlolift::{Tensor, Type};

use crate::buffer::Buffer;
use crate::devices::{Device, Memory};
use crate::error::{Code, Error, Result};
use crate::event::{Handle, Promise};
use crate::ffi::{self, Out, Slice, Struct};
use crate::host::{self, ELEMENTS, TOKEN};
use crate::layouts::Layout;

/// Host memory is used where it is only if it is aligned like this. That is the rule of JAX's CPU
/// back end, so a program that changes an array after handing it over behaves alike on both.
const SHARED_ALIGNMENT: usize = 64;
/// The semantics under which the host promises not to change its memory.
const IMMUTABLE_ZERO_COPY: i32 = 2;

fn type_of(element: i32, dims: &Slice<i64>) -> Result<Type> {
    let unknown = || {
        Error::new(Code::UNIMPLEMENTED, format!("hlolift has no element type of number {element}"))
    };
    let &(element, ..) = ELEMENTS.iter().find(|row| row.1 == element).ok_or_else(unknown)?;
    let ty = Type { element, dims: dims.get().iter().map(|&dim| dim as usize).collect() };
    ty.check_limits()?;
    Ok(ty)
}

#[repr(C)]
pub struct FromHost<'a> {
    _client: usize,
    data: *const u8,
    element: i32,
    dims: Slice<i64>,
    byte_strides: Slice<i64>,
    semantics: i32,
    device: Option<&'static Device>,
    memory: Option<&'static Memory>,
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
        let memory = Memory::chosen(self.device, self.memory)?;
        let buffer = if self.element == TOKEN {
            Buffer::token(memory)?
        } else {
            Buffer::new(self.read()?, memory)
        };
        self.buffer.write(buffer);
        Ok(())
    }

    fn read(&mut self) -> Result<Tensor> {
        let (ty, strides) = (type_of(self.element, &self.dims)?, self.byte_strides.get());
        Layout::check(self.layout, &ty.dims, Code::UNIMPLEMENTED)?;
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
            return Ok(Tensor::from_bytes(ty, bytes)?);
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
        let (tensor, size) = (self.buffer.tensor()?, self.buffer.bytes()?);
        Layout::check(self.layout, tensor.dims(), Code::UNIMPLEMENTED)?;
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

/// Of memory that belongs to someone else, such as a DLPack tensor.
#[repr(C)]
pub struct CreateView<'a> {
    _client: usize,
    data: *mut u8,
    dims: Slice<i64>,
    element: i32,
    layout: Option<&'a Struct<Layout>>,
    device: Option<&'static Device>,
    release: Option<Release>,
    owner: *mut c_void,
    _stream: usize,
    buffer: Out<Box<Buffer>>,
    memory: Option<&'static Memory>,
}

type Release = unsafe extern "C" fn(*mut u8, *mut c_void);

struct Viewed {
    bytes: &'static [u8],
    release: Option<Release>,
    owner: *mut c_void,
}

// SAFETY: the API lets any thread release a view.
unsafe impl Send for Viewed {}

impl AsRef<[u8]> for Viewed {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl Drop for Viewed {
    fn drop(&mut self) {
        // SAFETY: the host has asked for this one call.
        self.release
            .inspect(|release| unsafe { release(self.bytes.as_ptr().cast_mut(), self.owner) });
    }
}

impl CreateView<'_> {
    /// JAX makes a copy if it is told of an invalid argument, so no refusal may have released the memory.
    pub fn run(&mut self) -> Result {
        let (ty, memory) =
            (type_of(self.element, &self.dims)?, Memory::chosen(self.device, self.memory)?);
        Layout::check(self.layout, &ty.dims, Code::INVALID_ARGUMENT)?;
        if !self.data.addr().is_multiple_of(ty.element.real().bytes()) {
            return Err(Error::invalid(format!(
                "the memory is not aligned to {} bytes.",
                ty.element.real().bytes()
            )));
        }
        // SAFETY: the host keeps these bytes until they are released.
        let bytes = unsafe { ffi::items(self.data, ty.bytes()) };
        Tensor::from_bytes(ty.clone(), bytes)?;
        let viewed = Viewed { bytes, release: self.release, owner: self.owner };
        self.buffer.write(Buffer::new(Tensor::from_bytes(ty, Bytes::from_owner(viewed))?, memory));
        Ok(())
    }
}

#[repr(C)]
pub struct CreateBlank<'a> {
    _client: usize,
    dims: Slice<i64>,
    element: i32,
    layout: Option<&'a Struct<Layout>>,
    device: Option<&'static Device>,
    memory: Option<&'static Memory>,
    buffer: Out<Box<Buffer>>,
}

impl CreateBlank<'_> {
    pub fn run(&mut self) -> Result {
        let (ty, memory) =
            (type_of(self.element, &self.dims)?, Memory::chosen(self.device, self.memory)?);
        Layout::check(self.layout, &ty.dims, Code::UNIMPLEMENTED)?;
        self.buffer.write(Buffer::new(Tensor::zeros(ty)?, memory));
        Ok(())
    }
}

#[repr(C)]
pub struct Duplicate<'a, P: 'static> {
    buffer: &'a Buffer,
    place: &'static P,
    copy: Out<Box<Buffer>>,
}

impl Duplicate<'_, Device> {
    pub fn onto_device(&mut self) -> Result {
        self.copy.write(self.buffer.copied_to(Memory::chosen(Some(self.place), None)?)?);
        Ok(())
    }
}

impl Duplicate<'_, Memory> {
    pub fn onto_memory(&mut self) -> Result {
        self.copy.write(self.buffer.copied_to(Memory::chosen(None, Some(self.place))?)?);
        Ok(())
    }
}
