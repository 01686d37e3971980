//! Models that `hlolift compile` has made into objects: what they say of themselves, what they ask
//! of their host, and how one is loaded.
//!
//! Objects outlive the compiler that made them. So the C interface and the JSON of a [`Description`]
//! change only with [`Description::VERSION`], and each released version stays readable.

mod c_api;
mod description;
mod host;
mod shared;
mod sizes;

pub use description::{Argument, CallSite, Check, Description, TensorType, Variable};
pub use host::Host;
pub use shared::SharedObject;
pub use sizes::{OpenSize, Sizes};

#[doc(hidden)]
pub use {crate::interface, sizes::Formulas};
