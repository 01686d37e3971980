//! Ops that only passes make, on the way to kernels. StableHLO has no counterpart to them.

use crate::{Axes, Dims, ElementType, Region};

/// Every placement of a sliding window, as a view. For an operand of rank r the result has r axes
/// of placements and then r axes within the window:
/// `result[p.., w..] = operand[p * strides + w * dilations]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub sizes: Dims,
    pub strides: Dims,
    pub dilations: Dims,
}

/// A sum of products in the manner of `einsum`. Axis `i` of the left operand is walked by loop
/// `lhs[i]`. Loops below `rank` are the result's axes; the others are summed, the last innermost.
/// No operand names a loop twice. The operands may have any types, and are converted to `element`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contract {
    pub lhs: Axes,
    pub rhs: Axes,
    pub rank: usize,
    pub element: ElementType,
}

/// Running reductions along an axis: element `i` combines the initial value with elements `0..=i`,
/// or `i..` in reverse. Operands: n inputs, n scalar initial values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub axis: usize,
    pub reverse: bool,
    pub body: Region,
}

/// The identity. Its operand is stored in row-major order, and no rewrite looks through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Materialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FusionKind {
    /// Results of one shape, each computed element by element.
    Loop,
    /// Reductions that each have this many results, and what comes before and after them.
    Rows(usize),
    /// One contraction or reduction, and element-wise work on its result.
    Contraction,
    /// An update, scatter, scan, sort or top-k, and the producers of its operands.
    Ordered,
    /// A few elements, all held in registers.
    Scalar,
}

/// A region that becomes one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    pub kind: FusionKind,
    pub body: Region,
}
