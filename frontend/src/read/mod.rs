//! The readers: one folder a format, from bytes to [source ops](crate::source).
//!
//! A reader knows neither lowering nor any dialect's table. What it must know of the supported ops
//! it asks a [`Vocabulary`](crate::source::Vocabulary), and it describes itself as a [`Format`].

pub mod bytecode;
mod cursor;
mod flatbuffer;
mod format;
pub mod jax;
#[cfg(feature = "onnx")]
pub mod onnx;
mod platforms;
mod protobuf;
pub mod python;
mod spans;
#[cfg(feature = "tensorflow")]
pub mod tensorflow;
// MLIR text needs a little of it. No code is generated for the rest.
#[cfg(not(feature = "tensorflow"))]
pub(crate) mod tensorflow;
pub mod text;
#[cfg(feature = "tflite")]
pub mod tflite;
pub mod xla;

pub use format::{File, Format, Locations, Request, Selection};
use spans::location;
pub use spans::span;
