//! Passes from a function to an equivalent one.

pub(crate) mod legalize;
mod simplify;
mod unchecked;

pub use legalize::{keep_legal, legalize};
pub use simplify::{Options, integer_bounds, simplify};
pub use unchecked::{without_any_checks, without_checks};
