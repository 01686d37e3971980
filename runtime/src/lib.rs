//! Tensors, threads and library calls for models compiled by hlolift.
//!
//! A [`Program`] from the code generator and its weights make a [`Model`], which is immutable and
//! shared. Each caller runs it through an [`Instance`]. This crate never knows the code generator.

pub mod abi;
pub mod files;
mod library;
mod memory;
mod model;
pub mod object;
mod pool;
mod program;
mod routine;
mod tensor;
pub mod timeline;
mod view;

pub use self::object::SharedObject;
pub use hlo::ops::Setting;
pub use hlo::{ElementType, Error, Result, Type};
pub use library::{CallResult, Library};
pub use memory::{Guard, check_memory, map_file, with_guard_pages};
pub use model::{Instance, Model, Parameter};
pub use pool::{MAX_THREADS, Pool};
pub use program::{EntryPoint, Executable, Input, LibraryCall, Program, Stage};
pub use tensor::Tensor;
pub use view::{Element, View, ViewMut};
