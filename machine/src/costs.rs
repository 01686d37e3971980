//! The one cost model. Its unit is the time of a simple instruction on a whole vector.

use crate::tuning::{blocks, loops, tasks};
use crate::{Capabilities, Emitter, Machine};

/// Work on one element, by what it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// An index map, which the addresses absorb.
    Move,
    /// A load or a store.
    Access,
    /// An addition, a comparison, a choice and the like.
    Simple,
    /// Reading or rounding to a float narrower than f32.
    Recode,
    /// A division of floats, or a square root.
    Divide,
    DivideIntegers,
    CountBits,
    Exponential,
    /// A logarithm, or a function that is an exponential and some more.
    Elementary,
    /// One with several ranges, such as `erf` and the trigonometric functions.
    Piecewise,
    Power,
}

impl Machine {
    /// The functions count the instructions of their f32 forms, roughly.
    pub fn cost(self, operation: Operation) -> usize {
        match operation {
            Operation::Move => 0,
            Operation::Access | Operation::Simple => 1,
            Operation::Recode | Operation::Divide => 4,
            Operation::DivideIntegers | Operation::CountBits | Operation::Exponential => 14,
            Operation::Elementary => 24,
            Operation::Piecewise => 36,
            Operation::Power => 80,
        }
    }

    /// The least work that repays waking the other threads.
    pub fn least_shared_cost(self) -> usize {
        // An AVX-512 instruction often takes as long as two others.
        tasks::LEAST_COST / if self.has(Capabilities::AVX512) { 2 } else { 1 }
    }

    /// Whether long code is cheap to compile. Cranelift's time for each value rules out much.
    pub fn unrolls_freely(self) -> bool {
        self.emitter() != Emitter::Cranelift
    }

    /// How many vectors to compute at once, if each costs so much.
    pub fn unrolling(self, cost: usize) -> usize {
        match (cost, self.unrolls_freely()) {
            (..=loops::CHEAP_BODY, true) => 4,
            (..=loops::DEAR_BODY, true) if self.capabilities.vector_registers() > 16 => 4,
            (..=loops::DEAR_BODY, true) | (..=loops::TINY_BODY, false) => 2,
            _ => 1,
        }
    }

    /// The rows and vectors of accumulators for a product with so many of each. A tile also needs
    /// a register for each vector, one for a row's element, and a spare.
    pub fn tile(self, rows: usize, vectors: usize) -> (usize, usize) {
        let registers = self.capabilities.vector_registers();
        let widest = match rows {
            1 => 8,
            2 => 4,
            3 if registers < 32 => 3,
            _ => registers / 8,
        };
        let vectors = vectors.min(widest);
        let height = match self.emitter() {
            // Each row holds four of its terms in a register, and the vectors take turns in one.
            Emitter::Neon => (registers - 2) / (vectors + 1),
            _ => (registers - 2 - vectors) / vectors,
        };
        // A convolution needs a general register for each row.
        (height.clamp(1, 8).min(rows), vectors)
    }

    /// The same for weights in blocks, which need a register for each word too. Integers spend more of
    /// their time on the totals, which then have no registers.
    pub fn block_tile(self, rows: usize, vectors: usize, is_integer: bool) -> (usize, usize) {
        let (registers, vectors) = (
            self.capabilities.vector_registers(),
            vectors.min(if rows == 1 { blocks::STREAMS } else { 2 }),
        );
        ((registers / 4 + usize::from(!is_integer)).min(8).min(rows), vectors)
    }

    /// Up to so many queries leave too many lanes empty, so that those run along the keys.
    pub fn few_queries(self) -> usize {
        (self.lanes(4) / 2).clamp(3, 4)
    }

    /// The same for a depthwise convolution. Rows of one `run` read the same elements at different
    /// taps, so a tile should not cross its end.
    pub fn sliding_tile(self, run: usize, vectors: usize) -> (usize, usize) {
        let height = (4..=8).rfind(|&height| run.is_multiple_of(height)).unwrap_or(6);
        (height, vectors.min(self.capabilities.vector_registers() / 2 / height))
    }
}
