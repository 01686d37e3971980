//! What a caller chooses about compiling.

use crate::{Cpu, Library};

/// How to compile a model. Start from the default and set what differs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How many threads compile and run the model, the caller's included. By default there is one
    /// for each core that the process may use. Results do not depend on it.
    pub threads: Option<usize>,
    /// The triple of the machine that an [`Object`](crate::Object) is for, if not this one.
    pub target: Option<String>,
    /// The instructions that the code may use.
    pub cpu: Cpu,
    /// Whether hot loops use AVX2 or AVX-512 where there are such. On by default.
    pub wide_vectors: bool,
    /// Gives up NaN, infinities, signed zeros and rounding after each op, for speed.
    pub fast_math: bool,
    /// Keeps dots and convolutions from being restructured in ways that change their rounding.
    pub exact_contractions: bool,
    /// Whether ops on constants may be evaluated while compiling. On by default.
    pub fold_constants: bool,
    /// The functions that custom calls name.
    pub library: Library,
    /// Whether the time of each kernel is recorded.
    pub(crate) profile: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            target: None,
            cpu: Cpu::Native,
            wide_vectors: true,
            fast_math: false,
            exact_contractions: false,
            fold_constants: true,
            library: Library::default(),
            profile: false,
        }
    }
}

impl Options {
    pub(crate) fn for_codegen(&self, pool: &runtime::Pool) -> codegen::Options {
        let Self { cpu, wide_vectors, fast_math, exact_contractions, fold_constants, .. } = *self;
        let threads = pool.threads();
        codegen::Options {
            target: self.target.clone(),
            cpu,
            wide_vectors,
            fast_math,
            exact_contractions,
            fold_constants,
            profile: self.profile,
            threads,
        }
    }
}

/// A form that a model takes on its way to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Stage {
    /// Valid StableHLO, with static shapes and no calls but composite ops
    Stablehlo,
    /// With each product, its bias and its activation as a function
    Outlined,
    /// After folding constants and algebraic rewrites
    Simplified,
    /// With ops that no kernel has, such as those on complex numbers, written as others
    Legalized,
    /// Simplified again
    Optimized,
    /// With products, windows and reductions as the ops that kernels are made from
    LaidOut,
    /// With the ops of each kernel grouped
    Fused,
    /// The loops of each kernel
    Kernels,
    /// Cranelift's input
    Clif,
    /// Machine code
    Asm,
}
