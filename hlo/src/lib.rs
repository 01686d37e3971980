//! The intermediate representation of hlolift, its interpreter and its passes.
//!
//! Ranks are static, broadcasts are explicit, regions are closed, and there are no tuples,
//! tokens, calls or quantized types: frontends resolve all of those. This crate knows no other,
//! and no machine.

#![forbid(unsafe_code)]

mod combining;
pub mod cost;
pub mod counting;
mod data_sizes;
pub mod devices;
pub mod dim;
mod error;
mod extract;
mod float;
mod formulas;
pub mod gradient;
pub mod interpreter;
mod ir;
mod literal;
mod number;
pub mod open;
pub mod passes;
mod printer;
pub mod seed;
mod shape;
mod size_guards;
mod size_values;
pub mod strides;
mod types;

pub use dim::{Dim, Sizes, Symbol};
pub use error::{Doubt, Error, Location, Result};
pub use float::{FloatFormat, Specials};
pub use formulas::Operand;
pub use interpreter::interpret;
pub use ir::builder::Builder;
pub use ir::function::{Function, Node, Region, Value};
pub use ir::ops::{self, Op};
pub use ir::tensor::Tensor;
pub use literal::Literal;
pub use printer::{Decomposition, Listing};
pub use shape::Shape;
pub use types::{Axes, Dims, ElementType, Kind, Type};
