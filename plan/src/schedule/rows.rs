//! The schedule of a kernel that takes a row at a time.

use hlo::ops::Binary;
use hlo::{Axes, Dim, Sizes, Value};

use super::{Loops, Nest};

/// A pass over each row for each reduction, and a last one for the results.
#[derive(Clone, Debug)]
pub struct Rows {
    pub dims: Sizes,
    /// The axes that tell rows apart. A tile is a block of rows along the last of them.
    pub outer: Axes,
    pub nests: Vec<Nest>,
    pub grouping: Grouping,
    pub passes: Vec<Pass>,
    /// The last pass, unless the last reduction's own writes the results.
    pub writing: Option<Vec<Loops>>,
    /// The values that stay on the stack for later passes, each with the pass that computes it.
    pub kept: Vec<(Value, usize)>,
    /// The positions of the results with an element for each row, and of the others.
    pub per_row: Vec<usize>,
    pub per_element: Vec<usize>,
}

impl Rows {
    pub fn length(&self) -> Dim {
        let inner = (0..self.dims.len()).filter(|axis| !self.outer.contains(axis));
        inner.map(|axis| self.dims[axis]).product()
    }
}

/// What the rows of a block have to do with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Apart,
    /// A short row is one long chain of dependent instructions, so those of several are mingled.
    Mingled,
    /// Each row's results are written during the last reduction of the next. In a softmax, the
    /// stores then work while the multipliers compute `exp`.
    Overlapped,
}

#[derive(Clone, Debug)]
pub struct Pass {
    /// `None` takes the elements one by one, in order.
    pub merger: Option<Merger>,
    /// The accumulators that take turns.
    pub chains: usize,
    /// One for each part of a row within which no pad or concatenation changes sides.
    pub loops: Vec<Loops>,
    /// The buffers that it fetches for other passes, each so many elements ahead.
    pub fetched: Vec<(usize, Dim)>,
}

/// How partial results are merged out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merger {
    Monoid(Binary),
    /// The maximum of f32, found on their bits.
    GreatestBits,
    /// An argmax or the like: a choice between two elements, taken in the order of their positions.
    ByPosition,
}
