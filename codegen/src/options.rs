//! What the caller of the compiler chooses.

/// The processor to compile for. All code for AArch64 runs on any AArch64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// The one that is compiling.
    #[default]
    Native,
    /// Any recent one: x86-64-v3, or AArch64.
    Portable,
    /// x86-64 with SSE4.2.
    V2,
    /// x86-64 with AVX2 and FMA.
    V3,
    /// x86-64 with AVX-512.
    V4,
    /// x86-64 with AVX-512 and its 8-bit products.
    V4Vnni,
    /// With bf16 products too.
    V4Bf16,
    /// With AMX too, on Linux.
    V4Amx,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// A triple, unless the code is for this machine.
    pub target: Option<String>,
    pub cpu: Cpu,
    /// Whether to use AVX2 or AVX-512 where the processor has them, or Cranelift alone.
    pub wide_vectors: bool,
    pub fast_math: bool,
    pub exact_contractions: bool,
    pub fold_constants: bool,
    /// Starts every kernel through the context, where the runtime can time it.
    pub profile: bool,
    /// Whether long calls ask the runtime if they should stop.
    pub polls: bool,
    /// The most threads that compiling may use. The code does not depend on it.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: None,
            cpu: Cpu::Native,
            wide_vectors: true,
            fast_math: false,
            exact_contractions: false,
            fold_constants: true,
            profile: false,
            polls: true,
            threads: 1,
        }
    }
}

/// How a function's parameters will be used.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// For each parameter, whether it is a weight. Those past the end are not.
    pub fixed: Vec<bool>,
    /// Pairs of a parameter and the result that may take over its memory.
    pub donations: Vec<(usize, usize)>,
}

/// A form that a program takes on its way to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Simplified,
    Legalized,
    Optimized,
    LaidOut,
    Fused,
    Kernels,
    Clif,
    Asm,
}
