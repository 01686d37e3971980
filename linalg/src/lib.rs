//! Matrix decompositions in LAPACK's conventions, and Fourier transforms.
//!
//! Matrices hold f32, f64 or complex numbers of f64. No input makes a routine panic or loop for ever. Large
//! products and triangular systems, Hermitian eigenproblems and singular values go to faer. The other factorizations are
//! here because faer keeps them private, packs them differently or gives NaN for a singular matrix.
//!
//! This crate knows no other, so that its slow instantiations of faer and rustfft are built once.

#![forbid(unsafe_code)]

mod block;
pub mod elimination;
pub mod fourier;
pub mod householder;
mod matrix;
#[cfg(feature = "faer")]
mod routines;
mod scalar;
pub mod schur;
#[cfg(feature = "faer")]
pub mod spectral;
mod threads;
pub mod tridiagonal;

pub use matrix::Matrix;
pub use scalar::{Double, Scalar};
pub use threads::{OneThread, Threads};
