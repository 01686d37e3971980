//! The native half of the Python package. A call on NumPy arrays of the declared types runs no
//! Python code.

mod arrays;
mod callbacks;
mod error;
mod model;
mod origin;
mod state;

pub use callbacks::register_callbacks;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{error::Error, model::Model, state::State};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
