//! Sums of products. Both operands have one element type, which the result may widen.

use crate::ops::WindowAxis;
use crate::{Axes, ElementType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dot {
    pub lhs_batch: Axes,
    pub rhs_batch: Axes,
    pub lhs_contracting: Axes,
    pub rhs_contracting: Axes,
    pub element: ElementType,
}

/// Frontends express `window_reversal` by reversing the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// One for each spatial axis, with the kernel's size.
    pub window: Vec<WindowAxis>,
    /// The batch axis, the spatial axes, the feature axis.
    pub input: Axes,
    /// The spatial axes, the input feature axis, the output feature axis.
    pub kernel: Axes,
    /// The batch axis, the spatial axes, the feature axis.
    pub output: Axes,
    pub feature_groups: usize,
    pub batch_groups: usize,
    pub element: ElementType,
}
