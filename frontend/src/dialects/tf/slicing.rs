//! Slices. Their sizes must be constant, but a start may be data.

use hlo::ElementType::I64;
use hlo::ops::{Concatenate, Reshape};
use hlo::{Dims, Result, Tensor, require};

use super::arguments::of_shape;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::selection::{Selection, Span};

pub const OPS: &[Lowering] = &[
    one("Slice", slice),
    formula!("StridedSlice", |op, [x, begin, end, strides]| {
        selection(op, &x.dims(), [begin, end, strides])?.read(x)
    }),
    formula!("StridedSliceGrad", |op, [shape, begin, end, strides, g]| {
        let ty = g.ty().with_dims(&op.const_shape(shape)?);
        selection(op, &ty.dims, [begin, end, strides])?.write(op.builder.zeros(&ty), g)
    }),
    formula!("TensorStridedSliceUpdate", |op, [x, begin, end, strides, value]| {
        selection(op, &x.dims(), [begin, end, strides])?.write(x, value)
    }),
];

/// One element of a vector, taken from the part that it was joined from. It is then a constant
/// even if its neighbours are data.
pub fn component(mut vector: Tensor, mut position: usize) -> Tensor {
    while let Some((Concatenate { .. }, parts)) = vector.as_variadic(2 * crate::limits::RANK) {
        for part in parts {
            vector = part;
            match position.checked_sub(part.len()) {
                Some(rest) => position = rest,
                None => break,
            }
        }
    }
    match vector.as_op::<Reshape, 1>() {
        Some((_, [scalar])) if scalar.rank() == 0 => scalar,
        _ => vector.index_axis(0, position),
    }
}

fn slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, begin, sizes] = op.operands()?;
    let begin = of_shape(begin, &[x.rank()], "the start")?;
    let sizes = op.const_integers(of_shape(sizes, &[x.rank()], "the sizes")?, "the sizes")?;
    let mut selection = Selection::default();
    for (axis, &size) in sizes.iter().enumerate() {
        let (start, limit) = (component(begin, axis), x.dim(axis) as i64);
        let known = match op.const_integer(start, "the start of a slice to the end") {
            Err(error) if size == -1 => return Err(error),
            known => known.unwrap_or(0),
        };
        let size = if size == -1 { limit.saturating_sub(known) } else { size };
        require!(
            (0..=limit).contains(&known) && (0..=limit - known).contains(&size),
            "expected a slice within axis {axis} of {}, found {size} elements from {known}",
            x.ty()
        );
        selection.keep(Span { start: start.convert(I64), count: size as usize, step: 1 });
    }
    Ok(selection.read(x))
}

/// Decodes what Python writes as `x[1:, ..., None, i]`, for a tensor of shape `dims`.
pub fn selection<'b>(
    op: &Source<'b>,
    dims: &[usize],
    [begin, end, strides]: [Tensor<'b>; 3],
) -> Result<Selection<'b>> {
    let steps = op.const_integers(strides, "the strides")?;
    let begin = of_shape(begin, &[steps.len()], "the start")?;
    let end = of_shape(end, &[steps.len()], "the end")?;
    let mask = |name| op.integer_or(name, 0).map(|mask| move |entry: usize| mask >> entry & 1 == 1);
    let (is_ellipsis, is_new) = (mask("ellipsis_mask")?, mask("new_axis_mask")?);
    let (has_no_begin, has_no_end) = (mask("begin_mask")?, mask("end_mask")?);
    let is_index = mask("shrink_axis_mask")?;

    let entries = || 0..steps.len();
    let named = entries().filter(|&entry| !is_ellipsis(entry) && !is_new(entry)).count();
    require!(
        entries().filter(|&entry| is_ellipsis(entry)).count() <= 1,
        "expected one ellipsis at most"
    );
    require!(named <= dims.len(), "{named} indices are too many for the shape {dims:?}");
    let mut sizes = Dims::from(dims).into_iter();
    let mut selection = Selection::default();
    let whole = |size| Span { start: op.builder.integer(I64, 0), count: size, step: 1 };
    for (entry, &step) in steps.iter().enumerate() {
        if is_ellipsis(entry) {
            sizes.by_ref().take(dims.len() - named).for_each(|size| selection.keep(whole(size)));
            continue;
        }
        if is_new(entry) {
            selection.insert_axis();
            continue;
        }
        let size = sizes.next().expect("the axes were counted") as i64;
        require!(step != 0, "expected strides other than 0");
        if is_index(entry) {
            let index = component(begin, entry).convert(I64);
            let known = op.const_integer(index, "the index").unwrap_or(0);
            require!(
                (-size..size).contains(&known),
                "the index {known} is outside an axis of size {size}"
            );
            selection.index(index.lt(0).select(index + size, index));
            continue;
        }
        let bound = |is_open: bool, vector, what| {
            (!is_open).then(|| op.const_integer(component(vector, entry), what)).transpose()
        };
        let from = bound(has_no_begin(entry), begin, "the start of a range")?;
        let to = bound(has_no_end(entry), end, "the end of a range")?;
        selection.keep(Span::between(op.builder, [from, to], step, size));
    }
    sizes.for_each(|size| selection.keep(whole(size)));
    Ok(selection)
}
