//! The index algebra: linear forms over bounded terms, and the maps of movement ops in them.
//!
//! `plan` reasons with terms that are only names, and `codegen` with terms that are values of a
//! kernel. Both get the same forms, so what one decides about an access holds for the other.

#![forbid(unsafe_code)]

mod index;
mod maps;
mod point;
mod terms;

pub use index::{Index, Term};
pub use maps::{Placement, index_entry, inside_frame, place, through_view, window_indices};
pub use point::{Point, coordinates};
pub use terms::{Ledger, Terms};
