//! Slices. Their sizes must be constant, but a start may be data, and an end may follow it.

use hlo::ElementType::I64;
use hlo::{Dims, Result, Tensor, require};

use super::arguments::of_shape;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::affine;
use crate::math::selection::{Selection, Span};

pub const OPS: &[Lowering] = &[
    one("Slice", slice),
    formula!("StridedSlice", |op, [x, begin, end, strides]| {
        selection(op, &x.dims(), [begin, end, strides])?.read(x)
    }),
    formula!("StridedSliceGrad", |op, [shape, begin, end, strides, g]| {
        let ty = g.fixed_ty().with_dims(&op.const_shape(shape)?);
        selection(op, &ty.dims, [begin, end, strides])?.write(op.builder.zeros(&ty), g)
    }),
    formula!("TensorStridedSliceUpdate", |op, [x, begin, end, strides, value]| {
        selection(op, &x.dims(), [begin, end, strides])?.write(x, value)
    }),
];

/// One element of a vector, as an i64. It may be a constant even if its neighbours are data.
pub fn component(vector: Tensor, position: usize) -> Tensor {
    let element = vector.index_axis(0, position).convert(I64);
    affine::constant(element).map_or(element, |known| vector.builder.integer(I64, known.into()))
}

fn slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, begin, sizes] = op.operands()?;
    let begin = of_shape(begin, &[x.rank()], "the start")?;
    let sizes = of_shape(sizes, &[x.rank()], "the sizes")?;
    let mut selection = Selection::default();
    for axis in 0..x.rank() {
        let (start, limit) = (component(begin, axis), x.dim(axis) as i64);
        let size = op.const_integer(component(sizes, axis), "the sizes")?;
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
        check_start(op, x, axis, start, size as usize);
        selection.keep(Span { start, count: size as usize, step: 1 });
    }
    Ok(selection.read(x))
}

/// Checks that an axis has `count` elements from `start` on.
pub fn check_start<'b>(op: &Source<'b>, x: Tensor, axis: usize, start: Tensor<'b>, count: usize) {
    let message = format!("a slice of {count} from {{}} reaches outside axis {axis} of {}", x.ty());
    op.check(start.ge(0) & start.le(x.dim(axis) as i64 - count as i64), message, &[start]);
}

/// A range whose bounds are data, but lie a constant distance apart.
fn window<'b>(
    op: &Source<'b>,
    [from, to]: [Tensor<'b>; 2],
    step: i64,
    size: i64,
) -> Option<Span<'b>> {
    let (span, fits) = Span::sliding([from, to], affine::constant(to - from)?, step, size)?;
    // No kernel raises this error, so it holds under XLA too.
    if op.frame.runs(op.op) {
        let message = format!(
            "the range from {{}} to {{}} is out of bounds for an axis of size {size}, so the slice \
             would have another size than {}: sizes that depend on data are not supported",
            span.count
        );
        fits.check(message, &[from, to]);
    }
    Some(span)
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
            let index = component(begin, entry);
            let known = op.const_integer(index, "the index").unwrap_or(0);
            require!(
                (-size..size).contains(&known),
                "the index {known} is outside an axis of size {size}"
            );
            // TFLite takes the first element for any index before it.
            let fits =
                if op.is_tflite() { index.lt(size) } else { index.ge(-size) & index.lt(size) };
            op.check(fits, format!("the index {{}} is outside an axis of size {size}"), &[index]);
            selection.index(index.lt(0).select(index + size, index));
            continue;
        }
        let from = (!has_no_begin(entry)).then(|| component(begin, entry));
        let to = (!has_no_end(entry)).then(|| component(end, entry));
        let known = |bound: Option<_>, what| bound.map(|at| op.const_integer(at, what)).transpose();
        selection.keep(
            match (known(from, "the start of a range"), known(to, "the end of a range")) {
                (Ok(from), Ok(to)) => Span::between(op.builder, [from, to], step, size),
                (Err(error), _) | (_, Err(error)) => from
                    .zip(to)
                    .and_then(|bounds| window(op, bounds.into(), step, size))
                    .ok_or(error)?,
            },
        );
    }
    sizes.for_each(|size| selection.keep(whole(size)));
    Ok(selection)
}
