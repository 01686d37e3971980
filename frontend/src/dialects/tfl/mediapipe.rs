//! MediaPipe's custom ops, which the readers name after their codes.

use hlo::ElementType::{F32, I32, I64};
use hlo::ops::{Convolution, WindowAxis};
use hlo::{Dim, Dims, Result, Tensor, Type, require};

use super::products::spatial_window;
use super::{Lowering, many, one};
use crate::dialects::tf::arguments::{of_rank, of_shape};
use crate::lower::{Source, Tensors};
use crate::math::{indexing, window};
use crate::source::Parameter;

pub const OPS: &[Lowering] = &[
    one("Convolution2DTransposeBias", convolve_transposed),
    many("MaxPoolingWithArgmax2D", pool),
    one("MaxUnpooling2D", unpool),
];

fn images(x: Tensor) -> Result<Tensor> {
    require!(x.element() == F32 && !x.is_empty(), "expected images of f32, found {}", x.ty());
    of_rank(x, 4, "the images")
}

fn is_same(op: &Source) -> Result<bool> {
    op.choice("padding", &[("SAME", true), ("VALID", false)])
}

/// The shape of images on which `spatial` finds as many places as `x` has pixels.
fn spread(
    x: Tensor,
    spatial: &[WindowAxis],
    size: impl Fn(usize, &WindowAxis) -> u128,
) -> Result<Dims> {
    let mut dims = x.dims();
    for (count, axis) in dims[1..3].iter_mut().zip(spatial) {
        *count = size(*count, axis).try_into().unwrap_or(usize::MAX);
    }
    crate::limits::check_shape(&dims).map(|()| dims)
}

/// From the start of the first of `count` windows to the end of the last.
fn reach(count: usize, axis: &WindowAxis) -> u128 {
    (count as u128 - 1) * axis.stride as u128 + axis.size.number() as u128
}

/// The gradient of a convolution of the result. Several sizes of the result can fit, and LiteRT
/// takes the file's. If the input has been resized, MediaPipe's own rule chooses.
fn convolve_transposed<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, filter, bias] = op.inputs()?.map(|input| input.real());
    let (x, filter) = (images(x)?, of_rank(filter, 4, "the filter")?);
    let (sizes, features, is_same) = ([filter.dim(1), filter.dim(2)], filter.dim(0), is_same(op)?);
    let bias = of_shape(bias, &[features], "the bias")?;
    let mut dims = spread(x, &spatial_window(op, &sizes, &[1, 1])?, |count, axis| {
        let cut = axis.size.number().saturating_sub((count - 1) % axis.stride + 1);
        reach(count, axis) - if is_same { cut as u128 } else { 0 }
    })?;
    dims[3] = features;
    let declared = op.result_type(0)?.static_dims().or(op.sizes(Parameter::USUAL_SHAPE).ok());
    if let Some(&[_, height, width, _]) = declared.as_deref() {
        let spatial = spatial_window(op, &sizes, &[height, width])?;
        if window::placements(&spatial, &[height, width])[..] == x.dims()[1..3] {
            (dims[1], dims[2]) = (height, width);
        }
    }
    let forward = Convolution {
        window: spatial_window(op, &sizes, &dims[1..3])?,
        input: (0..4).collect(),
        kernel: (0..4).collect(),
        output: (0..4).collect(),
        feature_groups: 1,
        batch_groups: 1,
        element: F32,
    };
    Ok(forward.by_input(&Dim::all(&dims), filter.transpose(&[1, 2, 0, 3]), x) + bias)
}

fn filter_sizes(op: &Source) -> Result<[usize; 2]> {
    Ok([op.size("filter_height")?, op.size("filter_width")?])
}

/// Where the window of each element of the shape `dims` starts along a spatial axis.
fn starts<'b>(op: &Source<'b>, dims: &[usize], axis: usize, window: &WindowAxis) -> Tensor<'b> {
    op.builder.iota(Type::new(I64, dims), axis) * window.stride - window.padding.low
}

/// An index counts along the rows of its window. It is a float, with 0.1 added to survive rounding.
/// NaN is never the maximum.
fn pool<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let x = images(op.inputs::<1>()?[0].real())?;
    let spatial = spatial_window(op, &filter_sizes(op)?, &x.dims()[1..3])?;
    let (whole, least) = (WindowAxis::new(1, 1), f64::from(f32::MIN));
    let window = vec![whole, spatial[0], spatial[1], whole];
    let [maxima, places] = window::maxima(x.gt(least).select(x, least), window)?;
    let pixels = places / x.dim(3);
    let within = |place: Tensor<'b>, axis: usize| {
        place.convert(I64) - starts(op, &maxima.dims(), axis, &spatial[axis - 1])
    };
    let (row, column) = (within(pixels / x.dim(2) % x.dim(1), 1), within(pixels % x.dim(2), 2));
    let indices = maxima.gt(least).select(row * spatial[1].size + column, 0);
    Ok([op.finish(maxima)?, indices.convert(F32) + 0.1][..].into())
}

/// Float indices are those of [`pool`]. LiteRT has an op of the same code whose integer indices count
/// through a whole image.
fn unpool<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, indices] = op.inputs()?.map(|input| input.real());
    let (x, indices) = (images(x)?, of_shape(indices, &x.dims(), "the indices")?);
    let (sizes, is_same, is_flat) = (filter_sizes(op)?, is_same(op)?, indices.element() == I32);
    require!(
        is_flat || indices.element() == F32,
        "expected f32 or i32 indices, found {}",
        indices.ty()
    );
    let mut spatial = spatial_window(op, &sizes, &[1, 1])?;
    let dims = spread(x, &spatial, |count, axis| match (is_flat, is_same) {
        (false, _) => count as u128 * axis.size.number() as u128,
        (true, true) => count as u128 * axis.stride as u128,
        (true, false) => reach(count, axis),
    })?;
    let (indices, area) = (indices.convert(I64), dims[1..].iter().product::<usize>());
    let counter = |axis| op.builder.iota(indices.ty(), axis);
    let (places, is_inside) = if is_flat {
        let is_inside = indices.ge(0) & indices.lt(area);
        is_inside.check(format!("the index {{}} is not in [0, {area})"), &[indices]);
        (indices, is_inside)
    } else {
        for (axis, window) in (1..).zip(&mut spatial) {
            let excess = reach(x.dim(axis), window).saturating_sub(dims[axis] as u128);
            window.padding.low = ((excess / 2) as i64).into();
        }
        let row = starts(op, &x.dims(), 1, &spatial[0]) + indices / sizes[1];
        let column = starts(op, &x.dims(), 2, &spatial[1]) + indices % sizes[1];
        let is_inside = row.ge(0) & row.lt(dims[1]) & column.ge(0) & column.lt(dims[2]);
        ((row * dims[2] + column) * dims[3] + counter(3), is_inside)
    };
    let places = is_inside.select(counter(0) * area + places, -1);
    let zeros = op.builder.zeros(Type::new(F32, &[dims[0] * area]));
    Ok(indexing::scatter_rows(zeros, places, x, None)?.reshape(&dims))
}
