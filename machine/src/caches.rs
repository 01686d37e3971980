//! The caches of one core, and how much of them each kind of data may take.

pub const CACHE_LINE: usize = 64;

/// Sizes in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    pub first: usize,
    pub second: usize,
}

impl Caches {
    /// Zen 3's, on which the shares below were tuned. A named processor is taken to have these.
    pub const USUAL: Self = Self { first: 32 << 10, second: 512 << 10 };

    /// A smaller cache shrinks the shares. A larger one leaves them as they were measured.
    fn eighths(self, count: usize) -> usize {
        self.second.min(Self::USUAL.second) / 8 * count
    }

    /// A panel that is spread over more than this misses the first level.
    pub fn compact_bytes(self) -> usize {
        self.first.min(Self::USUAL.first) / 2
    }

    /// A smaller tensor is read about as fast in any order.
    pub fn scattered_bytes(self) -> usize {
        4 * self.compact_bytes()
    }

    /// A tensor up to this size stays in the second level, beside what streams through it.
    pub fn resident_bytes(self) -> usize {
        self.eighths(2)
    }

    /// The block of a product's left operand that meets every panel of the right.
    pub fn block_bytes(self) -> usize {
        self.eighths(3)
    }

    /// One panel of a product's right operand, or the terms of a transposed left one.
    pub fn panel_bytes(self) -> usize {
        self.eighths(5)
    }

    /// Weights up to this size stay in or near the second level, if little else is read.
    pub fn weight_bytes(self) -> usize {
        self.eighths(75) / 8
    }
}
