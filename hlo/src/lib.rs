//! The intermediate representation of hlolift, its interpreter and its passes.
//!
//! Shapes are static, broadcasts are explicit, regions are closed, and there are no tuples,
//! tokens, calls or quantized types: frontends resolve all of those. This crate knows no other,
//! and no machine.

#![forbid(unsafe_code)]

mod builder;
mod combining;
pub mod cost;
pub mod counting;
mod error;
mod extract;
mod float;
mod formulas;
mod function;
pub mod interpreter;
mod literal;
mod number;
pub mod ops;
pub mod passes;
mod printer;
pub mod seed;
pub mod strides;
mod tensor;
mod types;

pub use builder::Builder;
pub use error::{Error, Location, Result};
pub use float::{FloatFormat, Specials};
pub use formulas::Operand;
pub use function::{Function, Node, Region, Value};
pub use interpreter::interpret;
pub use literal::Literal;
pub use ops::Op;
pub use printer::{Decomposition, Listing};
pub use tensor::Tensor;
pub use types::{Axes, Dims, ElementType, Kind, Type};
