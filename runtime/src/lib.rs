//! Tensors, threads and library calls for models compiled by hlolift.

pub mod abi;
mod program;

pub use program::{Executable, Input, LibraryCall, Program, Stage};
