//! The shapes that PJRT's argument structs are made of.
//!
//! Each function takes one struct: a header, and then its own fields. Here those fields have Rust
//! types, such as references, that hold if the host keeps the API's contract. A value of such a
//! type is only ever found in a struct that the host has passed, or made from live Rust data.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Code, Error, Result};

#[repr(C)]
pub struct Struct<T> {
    pub size: usize,
    extension: *const c_void,
    pub fields: T,
}

impl<T> Struct<T> {
    pub const fn extended(fields: T, extension: *const c_void) -> Self {
        Self { size: size_of::<Self>(), extension, fields }
    }
    pub const fn new(fields: T) -> Self {
        Self::extended(fields, std::ptr::null())
    }
}

// SAFETY: an extension is never written.
unsafe impl<T: Sync> Sync for Struct<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for Struct<T> {}

/// A list or a string that the host frees when it has read it.
#[repr(C)]
pub struct Lent<T> {
    items: Slice<T>,
    owner: Box<Box<[T]>>,
    release: extern "C" fn(Box<Box<[T]>>),
}

impl<T> Lent<T> {
    pub fn new(items: Vec<T>) -> Self {
        extern "C" fn release<T>(_: Box<Box<[T]>>) {}
        let owner = Box::new(items.into_boxed_slice());
        Self { items: Slice::of(&owner), owner, release }
    }
}

/// A count and then a pointer, as some answers have them.
#[repr(C)]
pub struct Counted<T>(pub usize, pub *const T);

/// Strings that live as long as this does.
#[derive(Default)]
pub struct Strings {
    starts: Vec<usize>,
    lengths: Vec<usize>,
    _owned: Vec<Vec<u8>>,
}

#[repr(C)]
pub struct StringList(Counted<usize>, *const usize);

impl Strings {
    pub fn new(owned: Vec<Vec<u8>>) -> Self {
        let (starts, lengths) =
            owned.iter().map(|own| (own.as_ptr().expose_provenance(), own.len())).unzip();
        Self { starts, lengths, _owned: owned }
    }

    /// The host takes a null pointer to mean that there is no list.
    pub fn list(&self) -> StringList {
        let starts = if self.starts.is_empty() { std::ptr::null() } else { self.starts.as_ptr() };
        StringList(Counted(self.starts.len(), starts), self.lengths.as_ptr())
    }
}

/// A field that the function fills in.
pub type Out<T> = MaybeUninit<T>;

/// The fields of a function that asks one thing of one object.
#[repr(C)]
pub struct Query<'a, S, A> {
    subject: &'a S,
    answer: Out<A>,
}

impl<S, A> Query<'_, S, A> {
    pub fn ask(&mut self, method: impl FnOnce(&S) -> Result<A>) -> Result {
        self.answer.write(method(self.subject)?);
        Ok(())
    }
}

/// A pointer and a count.
#[repr(C)]
pub struct Slice<T> {
    start: *const T,
    len: usize,
}

// SAFETY: it is a shared slice.
unsafe impl<T: Sync> Sync for Slice<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Send for Slice<T> {}

impl<T> Slice<T> {
    /// Only for handing to the host, which may read the items for as long as their owner lives.
    pub const fn of(items: &[T]) -> Self {
        Self { start: items.as_ptr(), len: items.len() }
    }

    pub fn get(&self) -> &[T] {
        // SAFETY: the host has passed this many items.
        unsafe { items(self.start, self.len) }
    }
}

impl Slice<u8> {
    pub const fn text(text: &str) -> Self {
        Self::of(text.as_bytes())
    }
}

/// # Safety
/// As for `from_raw_parts`, but `start` may be null if there are no items.
pub unsafe fn items<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

#[repr(C)]
pub struct NamedValue {
    name: Slice<u8>,
    kind: i32,
    value: Value,
    len: usize,
}

#[repr(C)]
union Value {
    integer: i64,
    integers: &'static i64,
    text: *const u8,
    float: f32,
    flag: u8,
}

// SAFETY: what a value points to is never written.
unsafe impl Sync for Value {}
// SAFETY: as above.
unsafe impl Send for Value {}

impl NamedValue {
    const TEXT: i32 = 0;
    const INTEGER: i32 = 1;
    const INTEGERS: i32 = 2;
    const FLOAT: i32 = 3;
    const FLAG: i32 = 4;

    pub fn float(name: &'static str, float: f32) -> Struct<Self> {
        Struct::new(Self {
            name: Slice::text(name),
            kind: Self::FLOAT,
            value: Value { float },
            len: 1,
        })
    }

    pub fn text(&self) -> Option<&str> {
        (self.kind == Self::TEXT && self.len > 0).then_some(())?;
        // SAFETY: the kind says which field is set, and the host has passed so many bytes.
        str::from_utf8(unsafe { items(self.value.text, self.len) }).ok()
    }

    pub const fn integers(name: &'static str, values: &'static [i64]) -> Struct<Self> {
        let (name, value) = (Slice::text(name), Value { integers: &values[0] });
        Struct::new(Self { name, kind: Self::INTEGERS, value, len: values.len() })
    }

    pub fn name(&self) -> &[u8] {
        self.name.get()
    }

    /// A flag counts as 0 or 1.
    pub fn integer(&self) -> Option<i64> {
        // SAFETY: the kind says which field is set.
        unsafe {
            match self.kind {
                Self::INTEGER => Some(self.value.integer),
                Self::FLAG => Some(self.value.flag.into()),
                _ => None,
            }
        }
    }
}

/// Runs the body of a C function. A panic must not unwind into the host, and becomes an error.
///
/// # Safety
/// `arguments` must point to a struct whose fields start as `T`'s do, as far as its size says.
pub unsafe fn enter<T>(
    arguments: *mut c_void,
    body: impl FnOnce(&mut T) -> Result,
) -> Option<Box<Error>> {
    let checked = || {
        // SAFETY: every struct starts with its size.
        let size = unsafe { *arguments.cast::<usize>() };
        if size.next_multiple_of(align_of::<usize>()) < size_of::<Struct<T>>() {
            return Err(Error::new(Code::INVALID_ARGUMENT, "the host's PJRT API is too old"));
        }
        // SAFETY: the caller's promise, and the size was checked.
        body(unsafe { &mut (*arguments.cast::<Struct<T>>()).fields })
    };
    unwinding(checked).err()
}

pub fn unwinding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::new(Code::INTERNAL, format!("this is a bug in hlolift, which panicked: {text}")))
    })
}
