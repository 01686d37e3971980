//! From a fused function to native procedures: where each tensor lives, and the code between kernels.

mod arena;
mod block;
mod in_place;
mod kernels;
mod plan;
mod polling;
mod procedure;
mod registers;

pub use kernels::Kernels;
pub use plan::Plan;
pub use procedure::Procedures;
