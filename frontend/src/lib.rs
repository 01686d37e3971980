//! The model readers and dialect lowerings of hlolift.
//!
//! A reader ([`text`], [`bytecode`], [`jax`], [`tflite`]) turns a file into [`source`] ops. [`Entry::lower`]
//! specializes one function to its argument types and yields HLO, op by op through the tables in
//! [`dialects`], which decode arguments and leave the mathematics to a library that all dialects
//! share. This crate never knows the code generator.

#![forbid(unsafe_code)]

pub mod bytecode;
pub mod dialects;
mod flatbuffer;
pub mod jax;
pub mod limits;
mod lower;
mod math;
mod protobuf;
pub mod source;
pub mod tensorflow;
pub mod text;
pub mod tflite;
pub mod tfr;
pub mod xla;

pub use lower::{Entry, Input, Lowered, Treatment, Variable};
