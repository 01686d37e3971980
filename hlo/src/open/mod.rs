//! Functions over open sizes: what their symbols must satisfy, and how a call finds their values.

mod conditions;
mod hints;
mod sizing;
mod substitution;
mod unknowns;

pub use conditions::{Condition, stated};
pub use sizing::{Reading, Sizing, Solution};
pub use unknowns::{Forced, Unknowns};
