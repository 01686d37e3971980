//! Passes from a function to an equivalent one.

mod legalize;
mod simplify;
mod unchecked;

pub use legalize::{keep_legal, legalize};
pub use simplify::{Options, simplify};
pub(crate) use simplify::{integer_bounds, rewrite};
pub use unchecked::without_checks;
