//! The native code generator of hlolift. It obeys a [`plan::Program`], and weighs nothing itself.
//!
//! [`Module::new`] writes each kernel's loops, and the procedures between them, in the kernel IR. One
//! of two emitters makes machine code of each, which is linked into this process or into an object.

mod element;
mod emit;
mod kernel;
mod link;
mod loops;
mod module;
mod procedures;
mod scalar;
mod target;

pub use link::Loaded;
pub use link::object::{Contents, ObjectFile};
pub use module::{Listing, Module};
pub use procedures::Hooks;
pub use target::Target;
