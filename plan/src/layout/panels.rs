//! Stores a tensor in [`Panels`].

use std::ops::Range;

use hlo::ops::Padding;
use hlo::{Dim, Tensor};
use machine::tuning::packing::{FAR_STEP_BYTES, LEAST_GAPPED_BYTES, PANEL_GAP_BYTES};

use super::views::Stored;
use crate::ops::Panels;

/// Panels that are `side_by_side` are read together, and so must not start in one set of the cache.
pub fn pack(
    tensor: Tensor,
    axis: usize,
    width: usize,
    terms: usize,
    side_by_side: bool,
) -> (Panels, Tensor) {
    let mut panels = Panels { dims: tensor.sizes(), axis, width, terms, gap: 0 };
    let ([outer, _, steps, ..], columns) = (panels.packed_dims(), tensor.size(axis));
    let part = |columns: Range<Dim>| {
        let len = columns.end - columns.start;
        let count = len.div_ceil(width);
        let mut padding = vec![Padding::default(); tensor.rank()];
        padding[axis].high = count * width - len;
        let padded = tensor.slice_axis(axis, columns).pad(0, &padding);
        padded
            .reshape(&[outer, count, width.into(), steps, terms.into()])
            .transpose(&[0, 1, 3, 2, 4])
    };
    // Only the last panel then tests where the columns end.
    let is_never_empty = columns.is_open() && columns.is_at_least(1);
    // Of open columns the last panel is set apart even if it is full, so that there is exactly one.
    let packed = match (columns - i64::from(is_never_empty)) / width * width {
        whole if whole == 0 || whole == columns => part(Dim::ZERO..columns),
        whole => tensor.builder.concatenate(&[part(Dim::ZERO..whole), part(whole..columns)], 1),
    };
    let step_bytes = width * terms * tensor.element().bytes();
    let bytes = steps * step_bytes;
    if side_by_side && bytes.is_at_least(LEAST_GAPPED_BYTES) && bytes.is_multiple_of(FAR_STEP_BYTES)
    {
        panels.gap = PANEL_GAP_BYTES.div_ceil(step_bytes);
    }
    let mut gap = [Padding::default(); 5];
    gap[2].high = panels.gap.into();
    (panels, packed.pad(0, &gap).stored())
}

/// The same tensor, as a view of its panels.
pub fn repacked(tensor: Tensor, axis: usize, width: usize, side_by_side: bool) -> Tensor {
    let (panels, packed) = pack(tensor, axis, width, 1, side_by_side);
    panels.unpacked(packed)
}
