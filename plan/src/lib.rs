//! Decides how a program will be computed on a machine, and emits nothing. All that it decides prints.
//!
//! [`layout`] and [`fusion`] rewrite the function, with the ops of [`ops`]. [`invariants`] parts the
//! work on weights from the rest. [`tiling`] gives each fusion a [`schedule`], and [`memory`] gives
//! each value a place.

#![forbid(unsafe_code)]

pub mod cost;
pub mod fusion;
pub mod invariants;
pub mod layout;
pub mod memory;
pub mod ops;
mod program;
mod recipes;
pub mod schedule;
mod summary;
pub mod tiling;

pub use program::{Kernel, Part, Program, Signature};
pub use recipes::Recipe;
pub use summary::Summary;
