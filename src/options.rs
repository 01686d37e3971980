//! What a caller chooses about loading and compiling.

use std::path::PathBuf;
use std::sync::Arc;

use machine::Cpu;
use runtime::{Library, Pool};

/// Which part of a file is the model. The default is its only or usual one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The name of a function, or of a SavedModel's or a TFLite model's signature.
    pub entry: Option<String>,
    /// The tensors of a TensorFlow graph that are the inputs, as `node` or `node:1`. By default
    /// they are the placeholders that the results need.
    pub feeds: Vec<String>,
    /// The tensors of a TensorFlow graph that are the results.
    pub fetches: Vec<String>,
    /// Files that define composite ops: `tfr.func` text, or Python if the name ends in `.py`.
    pub libraries: Vec<PathBuf>,
}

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
    /// More processors that an [`Object`](crate::Object) has code for. It runs the best that it can.
    pub other_cpus: Vec<Cpu>,
    /// Writes an object's weights to a file beside it, as is always done with more than 2 GB.
    pub weights_beside: bool,
    /// Whether hlolift's own emitters write the hot loops, for AVX2, AVX-512 or NEON. On by default.
    pub wide_vectors: bool,
    /// Allows rewrites like `x * 0 = 0`, and convolutions that spread errors and NaN between pixels.
    pub fast_math: bool,
    /// Keeps dots and convolutions from being restructured in ways that change their rounding.
    pub exact_contractions: bool,
    /// Drops the checks that raise a TensorFlow or TFLite model's errors. Memory stays safe.
    pub unchecked: bool,
    /// Seeds the random ops that have no seed of their own, so that each instance draws the same
    /// series. By default the system seeds each call.
    pub seed: Option<u64>,
    /// Whether ops on constants may be evaluated while compiling.
    #[doc(hidden)]
    pub fold_constants: bool,
    /// The functions that custom calls name.
    pub library: Library,
    /// The pool to run on, if the time of each kernel is to be recorded.
    pub(crate) recording: Option<Arc<Pool>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            target: None,
            cpu: Cpu::Native,
            other_cpus: Vec::new(),
            weights_beside: false,
            wide_vectors: true,
            fast_math: false,
            exact_contractions: false,
            unchecked: false,
            seed: None,
            fold_constants: true,
            library: Library::default(),
            recording: None,
        }
    }
}

/// A form that a model takes on its way to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// What was decided for each kernel: its emitter, lanes, loops, tails and tasks
    Schedule,
    /// The loops of each kernel
    Kernels,
    /// Cranelift's input
    Clif,
    /// Machine code
    Asm,
}
