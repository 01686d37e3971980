//! The runtime as a library for C. Building it here reuses the crates that the tests are built from.

pub use runtime::*;
