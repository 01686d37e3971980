//! Rules that merge and cancel static moves.

use super::broadcasts::{is_uniform, squeezed, uniform_as};
use crate::ops::{Concatenate, Pad, Padding, Reduce, Reshape, Reverse, Slice, Transpose, pick};
use crate::{Axes, Dim, Dims, Sizes, Tensor};

/// Looking for a slice in more parts than this could take quadratic time.
const MAX_SEARCHED_PARTS: usize = 256;

/// reshape(reshape(x)) => reshape(x)
pub fn merge_reshapes(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner]) = t.as_op::<Reshape, 1>()?;
    if inner.sizes() == op.dims {
        return Some(inner);
    }
    let (_, [x]) = inner.as_op::<Reshape, 1>()?;
    Some(x.reshape(&op.dims))
}

/// transpose(transpose(x, p), q) => transpose(x, p[q])
pub fn merge_transposes(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner]) = t.as_op::<Transpose, 1>()?;
    let (first, [x]) = inner.as_op::<Transpose, 1>()?;
    Some(x.transpose(&pick(&first.permutation, &outer.permutation)))
}

/// A transpose that moves only axes of size 1 => reshape(x)
pub fn transpose_of_unit_axes(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x]) = t.as_op::<Transpose, 1>()?;
    op.permutation
        .iter()
        .filter(|&&axis| x.size(axis) != 1)
        .is_sorted()
        .then(|| x.reshape(&t.sizes()))
}

/// The slice of `x` that has the shape `dims`, with the tightest limits.
fn strided<'b>(
    x: Tensor<'b>,
    dims: &[Dim],
    start_and_stride: impl Fn(usize) -> (Dim, usize),
) -> Tensor<'b> {
    let (mut starts, mut limits, mut strides) = (Sizes::new(), Sizes::new(), Dims::new());
    for (axis, &size) in dims.iter().enumerate() {
        let (start, stride) = start_and_stride(axis);
        starts.push(start);
        limits.push(start + (size - 1) * stride + 1);
        strides.push(if size == 1 { 1 } else { stride });
    }
    x.slice(&starts, &limits, &strides)
}

/// slice(slice(x)) => slice(x)
pub fn merge_slices(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner]) = t.as_op::<Slice, 1>()?;
    let (first, [x]) = inner.as_op::<Slice, 1>()?;
    Some(strided(x, &t.sizes(), |axis| {
        let step = first.strides[axis];
        (first.starts[axis] + outer.starts[axis] * step, outer.strides[axis].saturating_mul(step))
    }))
}

/// A slice that keeps everything => x
pub fn whole_slice(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, [x]) = t.as_op::<Slice, 1>()?;
    (x.sizes() == t.sizes()).then_some(x)
}

/// slice(reshape(x)) => reshape(slice(x)), if the reshape only adds or drops axes of size 1
pub fn slice_of_reshape(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (slice, [inner]) = t.as_op::<Slice, 1>()?;
    let (reshape, [x]) = inner.as_op::<Reshape, 1>()?;
    if squeezed(&x.sizes()) != squeezed(&reshape.dims) {
        return None;
    }
    let mut sliced = (0..reshape.dims.len()).filter(|&axis| reshape.dims[axis] != 1);
    let sources: Vec<_> =
        x.sizes().iter().map(|&size| if size == 1 { None } else { sliced.next() }).collect();
    let dims: Sizes =
        sources.iter().map(|source| source.map_or(Dim::ONE, |axis| t.size(axis))).collect();
    let range = |axis: usize| (slice.starts[axis], slice.strides[axis]);
    Some(strided(x, &dims, |axis| sources[axis].map_or((Dim::ZERO, 1), range)).reshape(&t.sizes()))
}

/// slice(pad(x)) => slice(x), if it takes no padding
pub fn slice_of_pad(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (slice, [inner]) = t.as_op::<Slice, 1>()?;
    let (pad, [x, _]) = inner.as_op::<Pad, 2>()?;
    let dims = t.sizes();
    let source = |axis: usize| {
        let (padding, size) = (pad.padding[axis], dims[axis]);
        let (start, spacing) = (slice.starts[axis] - padding.low, padding.interior + 1);
        let stride = if size == 1 { spacing } else { slice.strides[axis] };
        let hits_elements = start.is_at_least(0)
            && start % spacing == 0
            && stride % spacing == 0
            && ((start + (size - 1) * stride) / spacing).is_below(x.size(axis));
        hits_elements.then_some((start / spacing, stride / spacing))
    };
    let sources: Vec<_> = (0..dims.len()).map(source).collect::<Option<_>>()?;
    Some(strided(x, &dims, |axis| sources[axis]))
}

/// slice(concatenate(.., x, ..)) => slice(x), if it lies within one part
pub fn slice_of_concatenate(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (mut slice, [inner]) = t.as_op::<Slice, 1>()?;
    let (Concatenate { axis }, parts) = inner.as_variadic::<Concatenate>(MAX_SEARCHED_PARTS)?;
    for part in parts {
        let size = part.size(axis);
        if !slice.starts[axis].is_at_least(size) {
            return slice.limits[axis]
                .is_at_most(size)
                .then(|| part.slice(&slice.starts, &slice.limits, &slice.strides));
        }
        slice.starts[axis] -= size;
        slice.limits[axis] -= size;
    }
    None
}

/// reverse(reverse(x)) => reverse(x), and axes of size 1 are not reversed
pub fn merge_reverses(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner]) = t.as_op::<Reverse, 1>()?;
    let (first, x) =
        inner.as_op::<Reverse, 1>().map_or((Axes::new(), inner), |(op, [x])| (op.axes, x));
    let is_reversed =
        |axis: &usize| x.size(*axis) != 1 && outer.axes.contains(axis) != first.contains(axis);
    let axes: Axes = (0..x.rank()).filter(is_reversed).collect();
    (x != inner || axes != outer.axes || axes.is_empty()).then(|| x.reverse(&axes))
}

/// A pad that only crops => slice(x)
pub fn crop_to_slice(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, _]) = t.as_op::<Pad, 2>()?;
    let crops = |(padding, size): (&Padding, Dim)| {
        padding.low.is_at_most(0)
            && padding.high.is_at_most(0)
            && (padding.interior == 0 || size == 1)
    };
    op.padding
        .iter()
        .zip(x.sizes())
        .all(crops)
        .then(|| strided(x, &t.sizes(), |axis| (-op.padding[axis].low, 1)))
}

/// pad(pad(x, v), v) => pad(x, v), unless the first crops or the second spreads
pub fn merge_pads(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner, value]) = t.as_op::<Pad, 2>()?;
    let (first, [x, _]) = inner.as_op::<Pad, 2>().filter(|(_, [_, other])| *other == value)?;
    let merge = |(a, b): (&Padding, &Padding)| {
        (a.low.is_at_least(0) && a.high.is_at_least(0) && b.interior == 0).then_some(Padding {
            low: a.low + b.low,
            high: a.high + b.high,
            ..*a
        })
    };
    let padding: Vec<_> =
        first.padding.iter().zip(&outer.padding).map(merge).collect::<Option<_>>()?;
    Some(x.pad(value, &padding))
}

/// pad(broadcast(v), v) => broadcast(v)
pub fn pad_of_its_own_value(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, [x, value]) = t.as_op::<Pad, 2>()?;
    (is_uniform(x) && uniform_as(x, &[]) == value).then(|| value.broadcast(&t.sizes(), &[]))
}

/// concatenate(x) => x, concatenate(broadcast(v), broadcast(v)) => broadcast(v)
pub fn concatenate_of_one_value(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let parts = t.operands();
    if let [only] = parts[..] {
        return Some(only);
    }
    let value = |x: &Tensor<'_>| is_uniform(*x).then(|| uniform_as(*x, &[]).value);
    let first = value(&parts[0])?;
    parts.iter().all(|part| value(part) == Some(first)).then(|| uniform_as(parts[0], &t.sizes()))
}

/// concatenate(x[a:b], x[b:c]) => x[a:c]
pub fn concatenate_of_adjacent_slices(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Concatenate { axis }, parts) = t.as_variadic::<Concatenate>(usize::MAX)?;
    let (mut whole, [x]) =
        parts[0].as_op::<Slice, 1>().filter(|(slice, _)| slice.strides[axis] == 1)?;
    for part in &parts[1..] {
        let (next, [source]) = part.as_op::<Slice, 1>()?;
        let mut expected = whole.clone();
        (expected.starts[axis], expected.limits[axis]) = (whole.limits[axis], next.limits[axis]);
        if source != x || next != expected {
            return None;
        }
        whole.limits[axis] = next.limits[axis];
    }
    Some(x.slice(&whole.starts, &whole.limits, &whole.strides))
}

/// A reduction of one element => op(reshape(x), initial)
pub fn reduce_of_unit_axes(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, initial]) = t
        .as_op::<Reduce, 2>()
        .filter(|(op, [x, _])| op.axes.iter().all(|&axis| x.size(axis) == 1))?;
    Some(initial.binary(op.body.as_binary()?, x.reshape(&t.sizes())))
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::F32;
    use crate::ops::Padding;

    #[test]
    fn reshapes_and_transposes() {
        check(F32, &[6], |x| x.reshape(&[2, 3]).reshape(&[3, 2]).reshape(&[6]), "");
        check(F32, &[2, 3, 4], |x| x.transpose(&[1, 2, 0]).transpose(&[0, 2, 1]), "transpose");
        check(F32, &[2, 1, 4], |x| x.transpose(&[1, 0, 2]), "reshape");
    }

    #[test]
    fn slices() {
        check(F32, &[20], |x| x.slice(&[1], &[20], &[2]).slice(&[2], &[9], &[3]), "slice");
        check(F32, &[1, 4], |x| x.slice(&[0, 0], &[1, 4], &[2, 1]), "");
    }

    #[test]
    fn slices_merge_across_unit_axes() {
        check(F32, &[3, 4], |x| x.index_axis(0, 1).index_axis(0, 2), "slice reshape");
    }

    #[test]
    fn slices_of_pads() {
        fn spread() -> [Padding; 1] {
            [Padding { low: 2.into(), high: 1.into(), interior: 1 }]
        }
        check(F32, &[4], |x| x.pad(0.0, &spread()).slice(&[2], &[9], &[2]), "");
        check(F32, &[4], |x| x.pad(0.0, &spread()).slice(&[2], &[9], &[1]), "pad slice");
    }

    #[test]
    fn slices_of_concatenations() {
        check(F32, &[4], |x| x.builder.concatenate(&[x, -x], 0).slice_axis(0, 4..8), "negate");
        check(
            F32,
            &[4],
            |x| x.builder.concatenate(&[x, x], 0).slice_axis(0, 3..5),
            "concatenate slice",
        );
    }

    #[test]
    fn reverses() {
        check(F32, &[2, 1, 3], |x| x.reverse(&[0, 1]).reverse(&[2]).reverse(&[2, 0]), "");
    }

    #[test]
    fn pads() {
        check(
            F32,
            &[5],
            |x| x.pad(0.0, &[Padding::edges(1, 2)]).pad(0.0, &[Padding::edges(-2, -2)]),
            "slice",
        );
        check(
            F32,
            &[5],
            |x| x.pad(0.0, &[Padding::edges(-1, 0)]).pad(0.0, &[Padding::edges(1, 0)]),
            "slice pad",
        );
        check(
            F32,
            &[],
            |x| x.broadcast_to(&[3]).pad(x, &[Padding::edges(1, 2)]),
            "broadcast_in_dim",
        );
    }

    #[test]
    fn concatenations() {
        check(
            F32,
            &[5],
            |x| x.builder.concatenate(&[x.slice_axis(0, 0..2), x.slice_axis(0, 2..5)], 0),
            "",
        );
        check(
            F32,
            &[],
            |x| x.builder.concatenate(&[x.broadcast_to(&[2]), x.broadcast_to(&[3])], 0),
            "broadcast_in_dim",
        );
    }

    #[test]
    fn reductions_of_one_element() {
        check(F32, &[3, 1], |x| x.reduce_max(&[1]), "reshape");
    }
}
