//! Matrix decompositions in LAPACK's conventions, and Fourier transforms.
//!
//! Matrices hold f32, f64 or complex numbers of f64. No input makes a routine panic or loop for ever. Large
//! products and triangular systems, small spectral problems and the reduction to a bidiagonal go to faer. The other factorizations are
//! here because faer keeps them private, packs them differently or gives NaN for a singular matrix.
//!
//! This crate knows no other, so that its slow instantiations of faer and rustfft are built once.

#![forbid(unsafe_code)]

#[cfg(feature = "faer")]
mod bidiagonal;
mod block;
pub mod elimination;
pub mod fourier;
pub mod hermitian;
pub mod householder;
mod matrix;
#[cfg(feature = "faer")]
mod routines;
mod scalar;
pub mod schur;
#[cfg(feature = "faer")]
mod secular;
#[cfg(feature = "faer")]
pub mod spectral;
mod threads;
pub mod tridiagonal;

pub use matrix::Matrix;
pub use scalar::{Double, Scalar};
pub use threads::{OneThread, Threads};

/// Runs what is inlined into `work` with the processor's widest vectors. That changes no result.
#[inline(always)]
fn widely<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
