//! Ops that move elements to places known at compile time.

use crate::{Axes, Dims};

/// Operand axis `i` becomes result axis `axes[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Broadcast {
    pub dims: Dims,
    pub axes: Axes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reshape {
    pub dims: Dims,
}

/// Result axis `i` is operand axis `permutation[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transpose {
    pub permutation: Axes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub starts: Dims,
    pub limits: Dims,
    pub strides: Dims,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reverse {
    pub axes: Axes,
}

/// The padding of one axis. Negative edges crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: usize,
}

/// Operands: the tensor and a scalar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pad {
    pub padding: Vec<Padding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Concatenate {
    pub axis: usize,
}
