//! What the compiler knows of a processor: its capabilities, its caches, what work costs on it, and
//! every number that was found by measuring. This crate knows no IR.

mod caches;
mod costs;
pub mod features;
mod host;
mod levels;
pub mod tuning;

pub use caches::{CACHE_LINE, Caches};
pub use costs::Operation;
pub use levels::{Cpu, Level};

bitflags::bitflags! {
    /// The instructions that code may use.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Capabilities: u32 {
        /// x86-64 up to SSE4.2.
        const SSE = 1 << 0;
        const NEON = 1 << 1;
        const FMA = 1 << 2;
        /// With F16C and BMI.
        const AVX2 = 1 << 3;
        const AVX512 = 1 << 4;
        /// Adds four products of bytes to each lane: unsigned by signed ones, or with NEON all signed.
        const DOT_BYTES = 1 << 5;
        /// Adds two products of bf16 to each lane, and flushes subnormals.
        const DOT_BFLOATS = 1 << 6;
        /// Multiplies whole matrices of bytes or bf16.
        const MATRICES = 1 << 7;
        /// What every AArch64 has, but Cranelift lacks: products by any lane, and conversions of f16.
        const BY_LANE = 1 << 8;
        /// Adds the products of two rows and two columns of eight signed bytes to four lanes.
        const DOT_OCTETS = 1 << 9;
    }
}

impl Capabilities {
    pub fn vector_bytes(self) -> usize {
        match (self.contains(Self::AVX512), self.contains(Self::AVX2)) {
            (true, _) => WIDEST_VECTOR,
            (_, true) => 32,
            _ => 16,
        }
    }

    pub fn vector_registers(self) -> usize {
        if self.intersects(Self::AVX512 | Self::NEON) { 32 } else { 16 }
    }
}

/// What turns a kernel into machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emitter {
    /// Vectors of 128 bits and scalars, on any processor.
    Cranelift,
    /// AVX2, AVX-512 and AMX.
    Wide,
    /// The vectors of AArch64.
    Neon,
}

/// The most bytes in a vector of any machine.
pub const WIDEST_VECTOR: usize = 64;
/// The width of the panels that matrix registers read.
pub const MATRIX_COLUMNS: usize = 32;
/// A matrix register has up to so many rows, of so many 32-bit words.
pub const MATRIX_SIDE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub capabilities: Capabilities,
    pub caches: Caches,
    /// The width of weights' panels, if it must suit other machines too.
    pub panel_columns: Option<usize>,
}

impl Machine {
    pub fn has(self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }

    pub fn emitter(self) -> Emitter {
        match (self.has(Capabilities::AVX2), self.has(Capabilities::BY_LANE)) {
            (true, _) => Emitter::Wide,
            (_, true) => Emitter::Neon,
            _ => Emitter::Cranelift,
        }
    }

    pub fn vector_bytes(self) -> usize {
        self.capabilities.vector_bytes()
    }

    /// Narrower elements are widened to 32 bits.
    pub fn lanes(self, element_bytes: usize) -> usize {
        self.vector_bytes() / element_bytes.max(4)
    }

    /// As much of the machine as Cranelift can use.
    pub fn for_cranelift(self) -> Self {
        self.keeping(Capabilities::SSE | Capabilities::NEON | Capabilities::FMA)
    }

    /// The machine without AVX-512, and the instructions that it has only in that encoding.
    pub fn without_avx512(self) -> Self {
        let rest = self.for_cranelift().capabilities | Capabilities::AVX2;
        if self.has(Capabilities::AVX512) { self.keeping(rest) } else { self }
    }

    fn keeping(self, capabilities: Capabilities) -> Self {
        Self { capabilities: self.capabilities & capabilities, ..self }
    }
}
