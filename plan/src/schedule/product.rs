//! The schedules of a [`crate::ops::Contract`]. Their axes are its loops.

use hlo::Dim;

use super::{Level, Loops, Nest};

/// A tile of results stays in registers through the whole sum, and the fused tail is applied to it
/// there. Lanes run along the last axis. The sum is not cut for the cache: panels stream from the
/// second level fast enough.
#[derive(Clone, Debug)]
pub struct Product {
    pub nest: Nest,
    /// The axis that the rows of a tile run along.
    pub rows: Option<usize>,
    /// Whether the left operand differs from column to column, as in a depthwise convolution.
    pub slides: bool,
    pub way: Way,
    /// Takes the other's place when the op's third operand says that a term may be subnormal.
    pub careful: Option<Way>,
    /// Takes this one's place for a few open rows, which read the right operand just once.
    pub thin: Option<Box<Product>>,
    /// The distance in elements to the next panel of the right operand, if that is fetched ahead.
    pub next_panel: Option<Dim>,
    /// How many bytes ahead a few rows fetch each stream of the right operand, if they do.
    pub streams_ahead: Option<usize>,
    /// The buffers whose lines for a tile's tail are fetched while its sum runs.
    pub fetched: Vec<usize>,
}

/// How a tile is summed.
#[derive(Clone, Debug)]
pub struct Way {
    /// They go first, and leave the rest of the terms to vectors.
    pub matrices: Option<Matrices>,
    pub multiply: Multiply,
    /// Cuts a tile that is too high for the vector registers.
    pub parts: Option<Level>,
    /// Cuts a block of weights into what one turn of a loop takes.
    pub within_block: Option<Level>,
    /// Empty if the matrices leave nothing.
    pub sums: Sums,
}

/// The instructions that add terms to a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiply {
    Single,
    /// A pair of 16-bit integers whose second term is zero, which costs less than a 32-bit product.
    HalfPairs,
    Pairs,
    Bytes,
    /// Bytes times codes of up to four bits, whose sums fit the halves of a lane for a while.
    SmallBytes,
    /// Eight bytes of each of two rows and two columns.
    Octets,
    /// Flushes subnormals.
    Bfloats,
    WidenedBfloats,
}

impl Multiply {
    /// The elements of the last summed loop that one step takes.
    pub fn terms(self) -> usize {
        match self {
            Self::Single | Self::HalfPairs => 1,
            Self::Pairs | Self::Bfloats | Self::WidenedBfloats => 2,
            Self::Bytes | Self::SmallBytes => 4,
            Self::Octets => 8,
        }
    }
}

/// The sum for each size of tile.
#[derive(Clone, Debug, Default)]
pub struct Sums(pub Vec<Sum>);

#[derive(Clone, Debug)]
pub struct Sum {
    /// The accumulators that the tile needs.
    pub accumulators: usize,
    /// A few would wait for each other, so they take turns with copies of themselves.
    pub copies: usize,
    /// Over the summed loops, counted from the first of them.
    pub loops: Loops,
}

impl Sums {
    pub fn of(&self, accumulators: usize) -> Option<&Sum> {
        self.0.iter().find(|sum| sum.accumulators == accumulators)
    }
}

/// How a product is cut for matrix registers. Two matrices of each operand make four of sums.
#[derive(Clone, Debug)]
pub struct Matrices {
    /// The rows of a left matrix.
    pub height: usize,
    /// The 32-bit words of each such row.
    pub words: usize,
    /// The elements from one row of each operand's matrices to the next.
    pub strides: [i64; 2],
    pub loops: Loops,
}

/// Sums along the lanes, for operands that are both contiguous in the last summed loop.
#[derive(Clone, Debug)]
pub struct Dots {
    pub nest: Nest,
    pub sums: Sums,
}
