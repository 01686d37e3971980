//! Slices, whose starts, ends and sizes may be data.

use hlo::ElementType::I64;
use hlo::{Dim, Result, Sizes, Tensor, require};

use super::arguments::of_shape;
use super::{Lowering, one};
use crate::dialects::sizes::component;
use crate::lower::Source;
use crate::math::selection::{Selection, Span};
use crate::math::sizes::at_most;

pub const OPS: &[Lowering] = &[
    one("Slice", slice),
    formula!("StridedSlice", |op, [x, begin, end, strides]| {
        op.folded(strided(op, x, [begin, end, strides])?)
    }),
    formula!("StridedSliceGrad", |op, [shape, begin, end, strides, g]| {
        let ty = g.ty().with_dims(&op.open_shape(shape)?);
        selection(op, &ty.dims, [begin, end, strides])?.write(op.builder.zeros(&ty), g)
    }),
    formula!("TensorStridedSliceUpdate", |op, [x, begin, end, strides, value]| {
        selection(op, &x.sizes(), [begin, end, strides])?.write(x, value)
    }),
];

fn slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, begin, sizes] = op.operands()?;
    let begin = of_shape(begin, &[x.rank()], "the start")?;
    let sizes = of_shape(sizes, &[x.rank()], "the sizes")?;
    let mut selection = Selection::default();
    for axis in 0..x.rank() {
        let (start, limit) = (component(begin, axis), x.size(axis));
        let (stated, known) = (component(sizes, axis), op.open_integer(start, "the start").ok());
        let size = match (op.known_integer(stated, "the sizes")?, known) {
            (Some(size), _) if size != -1 => size,
            (Some(_), Some(known)) => limit - known,
            _ => {
                let size = stated.eq(-1).select(start.full_like(limit) - start, stated);
                op.size_within(size, limit, &format!("the length of the slice of axis {axis}"))?
            }
        };
        let known = known.unwrap_or_default();
        // An open size that comes to -1 takes the rest, which is no error.
        let whole = if size.is_open() { size.min(0) + 1 } else { Dim::ONE };
        let message = || {
            format!(
                "expected a slice within axis {axis} of {}, found {size} elements from {known}",
                x.ty()
            )
        };
        for [a, b] in [[Dim::ZERO, known], [Dim::ZERO, whole], [size, limit - known]] {
            at_most(op.builder, a, b, message)?;
        }
        require!(!size.is_below(0), "{}", message());
        check_start(op, x, axis, start, size);
        selection.keep(Span::new(start, size));
    }
    Ok(op.folded(selection.read(x)))
}

/// Checks that an axis has `count` elements from `start` on.
pub fn check_start<'b>(op: &Source<'b>, x: Tensor, axis: usize, start: Tensor<'b>, count: Dim) {
    let (text, value) = op.stated(count);
    let message =
        format!("a slice of {text} from {{}} reaches outside axis {axis} of {:#}", x.ty());
    let shown = Vec::from_iter(value.into_iter().chain([start]));
    op.check(start.ge(0) & start.le(x.size(axis) - count), message, &shown);
}

/// The strides may be data where each entry is a plain range.
fn strided<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    [begin, end, strides]: [Tensor<'b>; 3],
) -> Result<Tensor<'b>> {
    let mask = |name| op.integer_or(name, 0);
    let is_plain = mask("ellipsis_mask")? | mask("new_axis_mask")? | mask("shrink_axis_mask")? == 0;
    if !is_plain || op.is_settled(strides, "the strides")? {
        return Ok(selection(op, &x.sizes(), [begin, end, strides])?.read(x));
    }
    let count = of_shape(begin, &strides.sizes(), "the start")?.len();
    require!(
        count <= x.rank() && end.sizes() == begin.sizes(),
        "expected a range for at most each axis of {}",
        x.ty()
    );
    (0..count).try_fold(x, |x, axis| {
        let bound = |all, name| {
            Ok::<_, hlo::Error>((mask(name)? >> axis & 1 == 0).then(|| component(all, axis)))
        };
        op.strided_by_data(
            x,
            axis,
            [bound(begin, "begin_mask")?, bound(end, "end_mask")?],
            component(strides, axis),
        )
    })
}

/// Decodes what Python writes as `x[1:, ..., None, i]`, for a tensor of shape `dims`.
pub fn selection<'b>(
    op: &Source<'b>,
    dims: &[Dim],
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
    let mut sizes = Sizes::from(dims).into_iter();
    let mut selection = Selection::default();
    let whole = |size: Dim| Span::new(op.builder.integer(I64, 0), size);
    for (entry, &step) in steps.iter().enumerate() {
        if is_ellipsis(entry) {
            sizes.by_ref().take(dims.len() - named).for_each(|size| selection.keep(whole(size)));
            continue;
        }
        if is_new(entry) {
            selection.insert_axis();
            continue;
        }
        let size = sizes.next().expect("the axes were counted");
        require!(step != 0, "expected strides other than 0");
        if is_index(entry) {
            let index = component(begin, entry);
            let known = op.open_integer(index, "the index").unwrap_or_default();
            let message = || format!("the index {known} is outside an axis of size {size}");
            at_most(op.builder, -size, known, message)?;
            at_most(op.builder, known, size - 1, message)?;
            // TFLite takes the first element for any index before it.
            let fits =
                if op.is_tflite() { index.lt(size) } else { index.ge(-size) & index.lt(size) };
            let (text, value) = op.stated(size);
            let shown = Vec::from_iter([index].into_iter().chain(value));
            op.check(fits, format!("the index {{}} is outside an axis of size {text}"), &shown);
            selection.index(index.lt(0).select(index + size, index));
            continue;
        }
        let from = (!has_no_begin(entry)).then(|| component(begin, entry));
        let to = (!has_no_end(entry)).then(|| component(end, entry));
        selection.keep(op.span([from, to], step, size, dims.len() - sizes.len() - 1)?);
    }
    sizes.for_each(|size| selection.keep(whole(size)));
    Ok(selection)
}
