//! Passes from a function to an equivalent one.

mod legalize;
mod simplify;

pub use legalize::legalize;
pub(crate) use simplify::rewrite;
pub use simplify::{Options, simplify};
