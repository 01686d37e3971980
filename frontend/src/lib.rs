//! The model readers and dialect lowerings of hlolift.
//!
//! A reader in [`read`] turns a file into [`source`] ops. [`Entry::lower`] specializes one function to
//! its argument types and yields HLO, op by op through the tables in [`dialects`], which decode
//! arguments and leave the mathematics to a library that all dialects share.
//!
//! Imports run one way. `read`, `lower` and `math` know `source` and not each other, `dialects` builds
//! on them, and `registry` joins formats and dialects. This crate never knows the code generator.

#![forbid(unsafe_code)]
// What the readers and dialects share is there even if those that use it are not.
#![cfg_attr(not(all(feature = "onnx", feature = "tensorflow", feature = "tflite")), allow(unused))]

pub mod dialects;
pub mod limits;
mod lower;
mod math;
pub mod read;
mod registry;
pub mod source;
pub mod write;

pub use lower::{Entry, Input, Lowered, Passed, Treatment, Variable};
pub use registry::{FORMATS, FORMATS_IN_WORDS, left_out, parse_text, vocabulary};
