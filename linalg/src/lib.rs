//! Matrix decompositions in LAPACK's conventions, and Fourier transforms.
//!
//! Matrices hold f64 or its complex numbers. No input makes a routine panic or loop for ever. Large
//! products, Hermitian eigenproblems and singular values go to faer. The other factorizations are
//! here because faer keeps them private, packs them differently or gives NaN for a singular matrix.
//!
//! This crate knows no other, so that its slow instantiations of faer and rustfft are built once.

#![forbid(unsafe_code)]

mod block;
pub mod elimination;
pub mod fourier;
pub mod householder;
mod matrix;
pub mod schur;
#[cfg(feature = "faer")]
pub mod spectral;
mod threads;
pub mod tridiagonal;

pub use matrix::{Matrix, Scalar};
pub use threads::{OneThread, Threads};
