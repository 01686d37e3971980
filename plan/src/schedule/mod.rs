//! How a kernel runs, as plain data: its emitter, lanes, loops, tails and tasks.
//!
//! [`crate::tiling`] decides all of it before any instruction exists, and the code generator obeys.
//! A kernel's buffers are the fusion's operands, then its results, then its temporaries. Tasks only
//! ever divide the results, so their number and order cannot change a sum.

mod attention;
mod nest;
mod print;
mod product;
mod rows;

pub use attention::{Attention, ScoreLanes};
use hlo::ops::Direction;
use hlo::{Axes, Dim, Sizes};
use machine::{Capabilities, Emitter};
pub use nest::{Division, Last, Level, Loops, Nest, Run, Tail, Tasks, span};
pub use product::{Dots, Matrices, Multiply, Product, Sum, Sums, Way};
pub use rows::{Grouping, Merger, Pass, Rows};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub emitter: Emitter,
    /// What the kernel may use, which can be less than the machine has.
    pub capabilities: Capabilities,
    /// With one lane the kernel is scalar code.
    pub lanes: usize,
    /// `None` if the kernel is not worth sharing between threads.
    pub tasks: Option<Dim>,
    /// The tasks are shared where this is not negative, and elsewhere run by the caller.
    pub surplus: Dim,
    pub form: Form,
    pub frame: Option<Frame>,
}

/// The kinds of kernel.
#[derive(Clone, Debug)]
pub enum Form {
    /// Each element of the results on its own.
    Map(Sweep),
    /// A window of a result that already holds the rest.
    Update(Sweep),
    /// One piece after another.
    Concatenate(Vec<Piece>),
    /// Each position's elements of all the pieces side by side, as those of a complex number.
    Interleave(Sweep),
    Columns(Columns),
    Rows(Rows),
    Product(Box<Product>),
    Dots(Dots),
    Attention(Box<Attention>),
    /// Winograd's transforms, over batch, rows, columns and features.
    Mix(Nest),
    Scan(Scan),
    Scatter(Scatter),
    /// A stable merge sort of each row. The axes are those before the sorted one, it, and those after.
    MergeSort(Nest),
    /// Sorts a row in each lane, by exchanging neighbours. Lanes run along the axis of its last level.
    Exchanges(Nest),
    Network(Network),
    TopK(TopK),
}

/// Covers a shape with tiles whose elements are independent.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The shape, after joining the axes that every access walks as one.
    pub dims: Sizes,
    /// For each axis, the innermost of the original ones that it joins.
    pub origins: Axes,
    /// The axis that lanes run along.
    pub across: Option<usize>,
    /// One for each box within which no pad or concatenation changes sides.
    pub nests: Vec<Nest>,
}

/// A part of the first result.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The position of its first element.
    pub origin: Dim,
    pub sweep: Sweep,
}

/// The edges of a first result that is a pad. The form computes its inside, in place.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Has no axes, and at most one task: many trivial ones would leave the real work to one thread.
    pub task: Nest,
    pub edges: Vec<Piece>,
}

/// A reduction with an accumulator in each lane.
#[derive(Clone, Debug)]
pub struct Columns {
    pub sweep: Sweep,
    pub loops: Loops,
}

/// Running reductions. The axes are those before the scanned one, it, and those after.
#[derive(Clone, Debug)]
pub struct Scan {
    pub dims: [Dim; 3],
    pub nest: Nest,
    /// The length of the blocks of a long sum.
    pub block: Option<usize>,
    /// Whether each block starts from the rounding error of the total before it.
    pub is_compensated: bool,
}

/// Updates in the order of their indices, over the axes of the updates.
#[derive(Clone, Debug)]
pub struct Scatter {
    pub nest: Nest,
    pub window: Vec<Level>,
    /// The axis that lanes run along.
    pub across: Option<usize>,
}

/// A bitonic sort of each row of integers. The axes are as for a merge sort.
#[derive(Clone, Debug)]
pub struct Network {
    pub nest: Nest,
    pub direction: Direction,
    /// The length of a row in the temporary, a power of two.
    pub length: usize,
    /// The vectors that go through all the stages among them without leaving the registers.
    pub block_vectors: usize,
}

/// Keeps each row's results sorted, and skips runs that hold nothing above the last of them.
#[derive(Clone, Debug)]
pub struct TopK {
    pub nest: Nest,
    pub run: usize,
}
