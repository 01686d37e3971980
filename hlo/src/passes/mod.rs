//! Passes from a function to an equivalent one.

mod legalize;
mod simplify;

pub use legalize::{keep_legal, legalize};
pub use simplify::{Options, simplify};
pub(crate) use simplify::{integer_bounds, rewrite};
