//! Ops that combine or order many elements through a region over scalars.
//!
//! A region has the element types of the operands: frontends convert where the source promotes.

use crate::ops::Padding;
use crate::{Axes, Region};

/// Operands: n inputs, n scalar initial values. Each initial value is combined exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// Ascending.
    pub axes: Axes,
    pub body: Region,
}

/// How a window slides along one axis. Base dilation is interior padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: Padding,
}

/// Operands: n inputs, n scalar initial values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReduceWindow {
    pub window: Vec<WindowAxis>,
    pub body: Region,
}

/// Operands: the tensor, the source and a scalar initial value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SelectAndScatter {
    pub window: Vec<WindowAxis>,
    pub select: Region,
    pub scatter: Region,
}

/// Always stable. Operands: `inputs` tensors of one shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    pub axis: usize,
    pub inputs: usize,
    pub comparator: Region,
}

/// The `k` largest elements along the last axis in total order, descending, and their i32
/// positions. Ties go to the lower position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    pub k: usize,
}
