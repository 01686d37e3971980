//! Errors as the host gets them.

use std::ffi::c_void;

use crate::ffi::{Out, Slice};

pub type Result<T = ()> = std::result::Result<T, Box<Error>>;

/// One of Abseil's, as a handler may return any of them.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Code(pub i32);

impl Code {
    pub const INVALID_ARGUMENT: Self = Self(3);
    pub const NOT_FOUND: Self = Self(5);
    pub const RESOURCE_EXHAUSTED: Self = Self(8);
    pub const FAILED_PRECONDITION: Self = Self(9);
    pub const ABORTED: Self = Self(10);
    pub const UNIMPLEMENTED: Self = Self(12);
    pub const INTERNAL: Self = Self(13);
}

#[repr(C)]
pub struct Error {
    /// Newer hosts call these rather than the API's functions.
    methods: &'static Methods,
    pub code: Code,
    pub message: String,
}

#[repr(C)]
struct Methods {
    size: usize,
    instance_size: usize,
    extension: usize,
    destroy: extern "C" fn(Option<Box<Error>>),
    message: extern "C" fn(&Error, &mut Out<*const u8>, &mut Out<usize>),
    code: extern "C" fn(&Error) -> Code,
    for_each_payload: extern "C" fn(&Error, *const c_void, *mut c_void),
}

static METHODS: Methods = {
    extern "C" fn destroy(_: Option<Box<Error>>) {}
    extern "C" fn message(error: &Error, start: &mut Out<*const u8>, len: &mut Out<usize>) {
        start.write(error.message.as_ptr());
        len.write(error.message.len());
    }
    extern "C" fn code(error: &Error) -> Code {
        error.code
    }
    extern "C" fn for_each_payload(_: &Error, _: *const c_void, _: *mut c_void) {}
    // An instance, to the host, is the pointer to this table.
    let (size, instance_size) = (size_of::<Methods>(), size_of::<usize>());
    Methods { size, instance_size, extension: 0, destroy, message, code, for_each_payload }
};

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { methods: &METHODS, code, message: message.into() })
    }

    pub fn invalid(message: impl ToString) -> Box<Self> {
        Self::new(Code::INVALID_ARGUMENT, message.to_string())
    }

    pub fn text(&self) -> Result<Slice<u8>> {
        Ok(Slice::text(&self.message))
    }
}

impl From<hlolift::Error> for Box<Error> {
    fn from(error: hlolift::Error) -> Self {
        let code = if error.is_out_of_memory() {
            Code::RESOURCE_EXHAUSTED
        } else {
            Code::INVALID_ARGUMENT
        };
        Error::new(code, error.to_string())
    }
}

impl From<hlolift::TensorError> for Box<Error> {
    fn from(error: hlolift::TensorError) -> Self {
        hlolift::Error::from(error).into()
    }
}
