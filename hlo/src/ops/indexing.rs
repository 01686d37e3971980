//! Ops that move elements to or from places that the data chooses.

use crate::{Axes, Dims, Region};

/// Operands: the tensor and one scalar start for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicSlice {
    pub sizes: Dims,
}

/// Operands: the tensor, the update and one scalar start for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicUpdateSlice;

/// How a gather or scatter pairs windows of its operand with vectors of indices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexAxes {
    /// Of the gathered result or the updates: `offset_dims`, `update_window_dims`.
    pub window: Axes,
    /// Of the operand: `collapsed_slice_dims`, `inserted_window_dims`.
    pub collapsed: Axes,
    pub operand_batching: Axes,
    pub indices_batching: Axes,
    /// The operand axis that each entry of an index vector starts.
    pub start_map: Axes,
    pub index_vector: usize,
}

/// Operands: the tensor and the indices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    pub axes: IndexAxes,
    pub sizes: Dims,
}

/// Operands: n inputs, the indices, n updates. A window that is partly outside is dropped whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub axes: IndexAxes,
    pub body: Region,
}
