//! The native half of the Python package. A call on NumPy arrays of the declared types runs no
//! Python code.

mod arrays;
mod error;
mod model;
mod origin;
mod state;
mod variables;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{error::Error, model::Model, state::State, variables::Variables};

    /// Tells the other processes of a job, if there is one, that this one is ending.
    #[pyo3::pyfunction]
    fn leave_job() {
        crate::devices::world::get().iter().for_each(|world| world.leave(false));
    }

    /// Runs the command line, and returns its status. Only a process that then ends may do so.
    #[pyo3::pyfunction]
    fn command(words: Vec<std::ffi::OsString>, home: std::path::PathBuf) -> u8 {
        (hlolift::cli::main_with(words, &home) != std::process::ExitCode::SUCCESS).into()
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
