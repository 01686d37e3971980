//! From a fused function to native procedures: where each tensor lives, and the code between kernels.

mod arena;
mod plan;
mod procedure;
mod registers;

pub use plan::{Kernels, Plan};
pub use procedure::Procedures;
