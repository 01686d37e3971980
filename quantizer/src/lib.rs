//! From a float function to quantized StableHLO.
//!
//! 1. [`Outline`] lifts each product, with its bias and activation, into a layer.
//! 2. [`Plan`] decides which tensors stay 8-bit, and so which ranges calibration must find.
//! 3. [`quantize`] rebuilds the function with its weights inside.
//!
//! This crate knows only `hlo`. Whatever must be run, it hands to its caller as a function.

#![forbid(unsafe_code)]

mod blocks;
mod chain;
mod fixed;
mod outline;
mod parameters;
mod plan;
mod products;
mod rewrite;

pub use blocks::Blocking;
pub use outline::{Layer, Outline};
pub use parameters::{Range, relative_error};
pub use plan::{Observation, Plan};
pub use rewrite::{Evaluate, Quantized, Request, constant_bytes, quantize};

/// How a layer is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Float,
    /// Narrow weights, widened as they are used.
    WeightOnly,
    /// An integer product, whose input gets its scale in each call.
    DynamicRange,
    /// An integer product, whose input has a calibrated scale.
    Int8,
}
