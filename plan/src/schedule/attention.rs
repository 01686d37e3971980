//! The schedule of a [`crate::ops::Attention`]. Its axes are those of the op's rows.

use super::{Level, Nest};

/// A tile of rows meets the keys a block at a time, and keeps the average of the values so far.
#[derive(Clone, Debug)]
pub struct Attention {
    pub nest: Nest,
    /// The axis that the rows of a tile run along.
    pub rows: usize,
    /// The most rows of a tile.
    pub height: usize,
    pub lanes: ScoreLanes,
    /// The keys whose weights are held at once.
    pub block: usize,
    /// Masks are tested for runs of so many keys. Those before the first run and after the last that a
    /// tile can see are skipped.
    pub run: usize,
    /// Whether a block's keys, and then its values, are first widened into scratch memory.
    pub widens: [bool; 2],
    /// Whether a tile fetches the next one's queries, and the lines of its own results, as it goes.
    pub fetches_rows: bool,

    /// The steps of a sum in one turn of its loop.
    pub unrolling: usize,
    /// Cuts a tile's rows, and then its features, for the product with the values.
    pub blend: [Level; 2],
    /// Takes this one's place for a few open queries.
    pub thin: Option<Box<Attention>>,
}

/// What the lanes of a vector of scores are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScoreLanes {
    /// Rows, which meet so many keys at once. Nothing is then merged across lanes.
    Queries(usize),
    Keys,
}
