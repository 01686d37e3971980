//! Sliding windows: pooling, patches, and the gradients of pooling. Sizes, strides
//! and dilations are positive and under 2^31.

use hlo::ElementType::{Bool, I64};
use hlo::ops::{Binary, ReduceWindow, SelectAndScatter, WindowAxis};
use hlo::{Axes, Builder, Dim, Region, Result, Shape, Sizes, Tensor, Type};

use super::indexing::{index_type, take};
use super::{identity, widely, widened};

/// Pads so that a window starts at every stride, with the odd element at the end.
pub fn pad_same(window: &mut WindowAxis, size: impl Into<Dim>) {
    let size = size.into();
    let dilated = window.padding.padded_size(size);
    let reach = (dilated.div_ceil(window.stride) - 1) * window.stride + window.extent();
    let total = if size == 0 { Dim::ZERO } else { (reach - dilated).positive_part() };
    // Cropping what no window reaches leaves an open count of places in its plainest form.
    let end = if total.is_open() { reach - dilated } else { total };
    (window.padding.low, window.padding.high) = (total / 2, end - total / 2);
}

/// The shape of the result of sliding a window over the shape `dims`.
pub fn placements(window: &[WindowAxis], dims: &[impl Into<Dim> + Copy]) -> Sizes {
    window.iter().zip(dims).map(|(axis, &size)| axis.placements(size)).collect()
}

pub fn pool<'b>(x: Tensor<'b>, op: Binary, window: &[WindowAxis]) -> Tensor<'b> {
    match Region::binary(op, x.element()) {
        Ok(body) => {
            x.builder.add(ReduceWindow { window: window.into(), body }, &[x, identity(op, x)])
        }
        Err(error) => x.builder.fail(error),
    }
}

/// How many elements of the shape `dims` each window covers, in a shape that broadcasts to `like`.
fn coverage<'b>(like: Tensor<'b>, window: &[WindowAxis], dims: &[Dim]) -> Tensor<'b> {
    let builder = like.builder;
    let mut count = builder.integer(I64, 1);
    for (axis, (window, &size)) in window.iter().zip(dims).enumerate() {
        if window.padding.is_none() {
            count = count * window.size;
            continue;
        }
        let mut shape = Sizes::from_elem(Dim::ONE, dims.len());
        shape[axis] = window.placements(size);
        let start =
            builder.iota(Shape::new(I64, &shape), axis) * window.stride - window.padding.low;
        count = count * ((start + window.size).min(size) - start.max(0));
    }
    count.convert(like.element())
}

/// Padding does not count.
pub fn average<'b>(x: Tensor<'b>, window: &[WindowAxis]) -> Tensor<'b> {
    widely(x, |x| pool(x, Binary::Add, window) / coverage(x, window, &x.sizes()))
}

/// By the operand of [`average`], which has the shape `dims`.
pub fn average_gradient<'b>(
    dims: &[Dim],
    gradient: Tensor<'b>,
    window: &[WindowAxis],
) -> Tensor<'b> {
    let back: Vec<_> =
        window.iter().zip(dims).map(|(&axis, &size)| axis.transposed(size)).collect();
    widely(gradient, |g| pool(g / coverage(g, window, dims), Binary::Add, &back))
}

/// The gradient of a window goes to its first maximum. Only a greater element displaces another.
pub fn maximum_gradient<'b>(
    x: Tensor<'b>,
    gradient: Tensor<'b>,
    window: Vec<WindowAxis>,
) -> Result<Tensor<'b>> {
    let pair = vec![Type::scalar(x.element()); 2];
    let select = Builder::function(&pair, |_, x| vec![!x[0].lt(x[1])])?.into();
    let op =
        SelectAndScatter { window, select, scatter: Region::binary(Binary::Add, x.element())? };
    Ok(x.builder.try_add(op, &[x, gradient, identity(Binary::Add, x)])?[0])
}

/// The gradient of a window goes to each element within `tolerance` of its maximum. The operands
/// are the elements, the maxima and their gradient.
pub fn shared_maximum_gradient<'b>(
    [x, maxima, gradient]: [Tensor<'b>; 3],
    window: &[WindowAxis],
    tolerance: f64,
) -> Tensor<'b> {
    let builder = x.builder;
    if gradient.is_empty() {
        return builder.zeros(x.ty());
    }
    // Each axis is followed by a new one, of the windows that may cover an element.
    let (mut spread, mut covers) = ([maxima, gradient], builder.integer(Bool, 1));
    for (axis, own) in window.iter().enumerate().rev() {
        if *own == WindowAxis::new(1, 1) {
            spread = spread.map(|y| y.insert_axis(axis + 1));
            continue;
        }
        let (count, dims) = (maxima.size(axis), [x.size(axis), own.size.div_ceil(own.stride)]);
        let [element, back] = [0, 1].map(|along| builder.iota(Shape::new(I64, &dims), along));
        let padded = element + own.padding.low;
        let place = padded / own.stride - back;
        let is_inside = place.ge(0) & place.lt(count) & (padded - place * own.stride).lt(own.size);
        covers = covers
            & is_inside.reshape(&[&dims[..], &vec![Dim::ONE; 2 * (x.rank() - 1 - axis)]].concat());
        spread = spread.map(|y| take(y, axis, place));
    }
    let [maxima, gradient] = spread.map(widened);
    let new_axes: Axes = (0..x.rank()).map(|axis| 2 * axis + 1).collect();
    let is_tied = (widened(x).unreduce(&maxima.sizes(), &new_axes) - maxima).abs().lt(tolerance);
    (covers & is_tied).select(gradient, 0).sum(&new_axes).convert(x.element())
}

/// The maximum of each window, and its row-major position in `x`, as [`maximum_gradient`] finds it.
pub fn maxima(x: Tensor, window: Vec<WindowAxis>) -> Result<[Tensor; 2]> {
    let places =
        x.builder.iota(Shape::new(index_type(x.count()), &[x.count()]), 0).reshape(&x.sizes());
    let scalars = [x, places, x, places].map(|x| Type::scalar(x.element()));
    let body = Builder::function(&scalars, |_, x| {
        let stays = x[1].lt(x[3]).select(!x[0].lt(x[2]), x[2].lt(x[0]));
        vec![stays.select(x[0], x[2]), stays.select(x[1], x[3])]
    })?;
    let operands = [x, places, identity(Binary::Maximum, x), identity(Binary::Minimum, places)];
    let results = x.builder.try_add(ReduceWindow { window, body: body.into() }, &operands)?;
    Ok([results[0], results[1]])
}

/// For images with their features last, each window's elements as the features of one pixel.
pub fn patches<'b>(x: Tensor<'b>, window: &[WindowAxis]) -> Tensor<'b> {
    let (last, mut dims) = (x.rank() - 1, placements(window, &x.sizes()));
    let mut spread = x.pad(0, &window.iter().map(|axis| axis.padding).collect::<Vec<_>>());
    for axis in (1..last).rev() {
        let WindowAxis { size, stride, dilation, .. } = window[axis];
        let count = |along| {
            x.builder.iota(Shape::new(index_type(spread.count()), &[dims[axis], size]), along)
        };
        spread = take(spread, axis, count(0) * stride + count(1) * dilation);
        dims[last] *= size;
    }
    let (places, offsets) = ((1..last).map(|i| 2 * i - 1), (1..last).map(|i| 2 * i));
    let order: Axes = [0].into_iter().chain(places).chain(offsets).chain([2 * last - 1]).collect();
    spread.transpose(&order).reshape(&dims)
}
