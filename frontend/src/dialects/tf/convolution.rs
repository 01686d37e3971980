//! Convolutions and their gradients. A kernel has its spatial axes, its input features and its
//! output features in that order, and fewer input features than the images mean groups.

use hlo::ops::{Convolution, WindowAxis, pick};
use hlo::{Dim, Result, Shape, Sizes, Tensor, require};

use super::arguments::{of_rank, of_shape};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::sizes::at_most;
use crate::math::{rearrange, window};

pub const OPS: &[Lowering] = &[
    one("Conv", with_batch_axes),
    formula!("Conv2D", |op, [x, kernel]| forward(op, x, of_rank(kernel, 4, "the filter")?)?),
    formula!("Conv3D", |op, [x, kernel]| forward(op, x, of_rank(kernel, 5, "the filter")?)?),
    formula!("DepthwiseConv2dNative", |op, [x, kernel]| {
        forward(op, x, kernel.reshape(&depthwise(&kernel.dims(), op, &x.sizes())?))?
    }),
    formula!("Conv2DBackpropInput", |op, [shape, kernel, g]| {
        by_input(op, &image_shape(op, shape, kernel, g)?, kernel, g)?
    }),
    formula!("Conv3DBackpropInput", |op, [x, kernel, g]| by_input(op, &x.sizes(), kernel, g)?),
    formula!("Conv3DBackpropInputV2", |op, [shape, kernel, g]| {
        by_input(op, &op.open_shape(shape)?, kernel, g)?
    }),
    formula!("DepthwiseConv2dNativeBackpropInput", |op, [shape, kernel, g]| {
        let dims = op.open_shape(shape)?;
        by_input(op, &dims, kernel.reshape(&depthwise(&kernel.dims(), op, &dims)?), g)?
    }),
    formula!("Conv2DBackpropFilter", |op, [x, shape, g]| by_kernel(
        op,
        x,
        &op.const_shape(shape)?,
        g
    )?),
    formula!("Conv3DBackpropFilter", |op, [x, kernel, g]| by_kernel(op, x, &kernel.dims(), g)?),
    formula!("Conv3DBackpropFilterV2", |op, [x, shape, g]| by_kernel(
        op,
        x,
        &op.const_shape(shape)?,
        g
    )?),
    formula!("DepthwiseConv2dNativeBackpropFilter", |op, [x, shape, g]| {
        let dims = op.const_shape(shape)?;
        by_kernel(op, x, &depthwise(&dims, op, &x.sizes())?, g)?.reshape(&dims)
    }),
];

/// Gives a window over all the axes of `dims` the padding that the op asks for.
pub fn pad_window(op: &Source, window: &mut [WindowAxis], dims: &[Dim]) -> Result<()> {
    let cases = [("VALID", Some(false)), ("SAME", Some(true)), ("EXPLICIT", None)];
    match op.choice("padding", &cases)? {
        Some(false) => {}
        Some(true) => {
            window.iter_mut().zip(dims).for_each(|(axis, &size)| window::pad_same(axis, size))
        }
        None => {
            let amounts = op.sizes("explicit_paddings")?;
            require!(
                amounts.len() == 2 * dims.len() && amounts.iter().all(|&amount| amount < 1 << 31),
                "expected two `explicit_paddings` under 2^31 for each axis, found {amounts:?}"
            );
            for (axis, &amounts) in window.iter_mut().zip(amounts.as_chunks().0) {
                axis.padding = rearrange::edges(amounts);
            }
        }
    }
    Ok(())
}

fn convolution(op: &Source, x: &Shape, kernel: &[usize]) -> Result<Convolution> {
    let rank = kernel.len();
    require!(x.rank() == rank, "expected images of the filter's rank {rank}, found {x}");
    let axes = op.image_axes(rank)?;
    let (strides, dilations) = (op.factors("strides", rank)?, op.factors("dilations", rank)?);
    let axis = |i| WindowAxis { dilation: dilations[i], ..WindowAxis::new(1, strides[i]) };
    let mut window: Vec<_> = (0..rank).map(axis).collect();
    for (&axis, &size) in axes[1..rank - 1].iter().zip(kernel) {
        require!(
            (1..1 << 31).contains(&size),
            "expected a filter of a positive size under 2^31, found {kernel:?}"
        );
        window[axis].size = size.into();
    }
    pad_window(op, &mut window, &x.dims)?;
    require!(
        [axes[0], axes[rank - 1]].iter().all(|&axis| window[axis] == WindowAxis::new(1, 1)),
        "expected no stride, dilation or padding along the batch and the features"
    );
    let (features, depth) = (x.dims[axes[rank - 1]].needed()? as usize, kernel[rank - 2]);
    require!(
        depth > 0 && features > 0 && features.is_multiple_of(depth),
        "expected the {features} channels of the input to be a multiple of the filter's {depth}"
    );
    Ok(Convolution {
        window: pick(&window, &axes[1..rank - 1]).to_vec(),
        kernel: (0..rank).collect(),
        input: axes.clone(),
        output: axes,
        feature_groups: features / depth,
        batch_groups: 1,
        element: x.element,
    })
}

fn forward<'b>(op: &Source<'b>, x: Tensor<'b>, kernel: Tensor<'b>) -> Result<Tensor<'b>> {
    op.add(convolution(op, &x.ty(), &kernel.dims())?, &[x, kernel])
}

fn with_batch_axes<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, kernel], count) = (op.operands()?, op.size_or("batch_dims", 1)?);
    require!(count < x.rank(), "{} does not have {count} batch axes", x.ty());
    let dims = x.sizes();
    let (batch, image) = dims.split_at(count);
    let y = forward(op, x.reshape(&[&[batch.iter().product::<Dim>()], image].concat()), kernel)?;
    Ok(y.reshape(&[batch, &y.sizes()[1..]].concat()))
}

/// The shape of a depthwise kernel as that of a grouped one.
fn depthwise(kernel: &[usize], op: &Source, images: &[Dim]) -> Result<[usize; 4]> {
    let features = images.get(op.feature_axis(4)?);
    match *kernel {
        [height, width, depth, copies]
            if features.map_or(Ok(false), |size| size.equals(depth))? =>
        {
            Ok([height, width, 1, depth * copies])
        }
        _ => Err(hlo::Error::new(format!(
            "expected a filter of rank 4 with the channels of images of shape {images:?}, found {kernel:?}"
        ))),
    }
}

/// The shape may be a height and a width alone.
fn image_shape(op: &Source, shape: Tensor, kernel: Tensor, g: Tensor) -> Result<Sizes> {
    let mut dims = op.open_shape(shape)?;
    if dims.len() == 2 {
        dims.insert(0, g.size(0));
        dims.insert(op.feature_axis(4)?, kernel.size(2));
    }
    Ok(dims)
}

/// The convolution whose result `g` is the gradient of.
fn differentiated(op: &Source, x: &[Dim], kernel: &[usize], g: Tensor) -> Result<Convolution> {
    let x = g.ty().with_dims(x);
    let convolution = convolution(op, &x, kernel)?;
    let inferred = hlo::ops::Infer::infer(&convolution, &[&x, &x.with_dims(kernel)])?;
    of_shape(g, &inferred[0].dims, "the gradient")?;
    Ok(convolution)
}

fn by_input<'b>(
    op: &Source<'b>,
    x: &[Dim],
    kernel: Tensor<'b>,
    g: Tensor<'b>,
) -> Result<Tensor<'b>> {
    Ok(differentiated(op, x, &kernel.dims(), g)?.by_input(x, kernel, g))
}

fn by_kernel<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    kernel: &[usize],
    g: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let forward = differentiated(op, &x.sizes(), kernel, g)?;
    // The gradient becomes a window, whose reach is only linear in a positive size.
    for size in forward.output[1..kernel.len() - 1]
        .iter()
        .map(|&axis| g.size(axis))
        .filter(|size| size.is_open())
    {
        at_most(op.builder, 1, size, || format!("the gradient {} has no pixels", g.ty()))?;
    }
    Ok(forward.by_kernel(x, &Dim::all(kernel), g))
}
