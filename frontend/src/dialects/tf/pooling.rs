//! Pooling, its gradients, and patches.

use hlo::ElementType::I64;
use hlo::ops::{Binary, WindowAxis};
use hlo::{Dim, Result, Tensor, require};

use super::arguments::{of_rank, of_shape};
use super::convolution::pad_window;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::{indexing, widened, window};

/// In three dimensions, every element this near to its window's maximum gets the gradient.
const TIE_IN_3D: f64 = 1e-5;

pub const OPS: &[Lowering] = &[
    formula!("AvgPool", |op, [x]| window::average(x, &listed(op, &x.sizes())?)),
    formula!("AvgPool3D", |op, [x]| window::average(x, &listed(op, &x.sizes())?)),
    one("AvgPoolGrad", average_gradient),
    one("AvgPool3DGrad", average_gradient),
    formula!("MaxPool", |op, [x]| window::pool(x, Binary::Maximum, &listed(op, &x.sizes())?)),
    formula!("MaxPool3D", |op, [x]| window::pool(x, Binary::Maximum, &listed(op, &x.sizes())?)),
    formula!("MaxPoolV2", |op, [x, sizes, strides]| {
        window::pool(x, Binary::Maximum, &given(op, x, sizes, strides)?)
    }),
    formula!("MaxPoolGrad", |op, [x, _, g]| window::maximum_gradient(
        x,
        g,
        listed(op, &x.sizes())?
    )?),
    formula!("MaxPool3DGrad", |op, [x, y, g]| {
        let window = listed(op, &x.sizes())?;
        let dims = window::placements(&window, &x.sizes());
        let (y, g) = (of_shape(y, &dims, "the maxima")?, of_shape(g, &dims, "the gradient")?);
        window::shared_maximum_gradient([x, y, g], &window, TIE_IN_3D)
    }),
    formula!("MaxPoolGradV2", |op, [x, _, g, sizes, strides]| {
        window::maximum_gradient(x, g, given(op, x, sizes, strides)?)?
    }),
    formula!("MaxPoolGradGrad", |op, [x, _, g]| at_maxima(x, g, listed(op, &x.sizes())?)?),
    formula!("MaxPool3DGradGrad", |op, [x, _, g]| at_maxima(x, g, listed(op, &x.sizes())?)?),
    formula!("MaxPoolGradGradV2", |op, [x, _, g, sizes, strides]| {
        at_maxima(x, g, given(op, x, sizes, strides)?)?
    }),
    formulas!("MaxPoolWithArgmax", |op, [x]| {
        let [maxima, places] = window::maxima(x, listed(op, &x.sizes())?)?;
        let has_batch = op.flag_or("include_batch_in_index", false)?;
        let places = if has_batch { places } else { places % image_size(x) };
        [maxima, places.convert(op.stated_element("Targmax", 1)?.unwrap_or(I64))]
    }),
    formula!("MaxPoolGradWithArgmax", |op, [x, g, places]| {
        let zeros = op.builder.zeros(widened(g).ty().with_dims(&[x.count()]));
        let (places, g) =
            (flat_places(op, x, places)?, of_shape(g, &places.sizes(), "the gradient")?);
        let sums = indexing::scatter_rows(zeros, places, widened(g), Some(Binary::Add))?;
        sums.reshape(&x.sizes()).convert(g.element())
    }),
    formula!("MaxPoolGradGradWithArgmax", |op, [x, g, places]| {
        let g = of_shape(g, &x.sizes(), "the gradient")?.reshape(&[x.count()]);
        indexing::gather(g, flat_places(op, x, places)?, 0, 0)?
    }),
    one("ExtractImagePatches", |op| patches(op, 4)),
    one("ExtractVolumePatches", |op| patches(op, 5)),
];

fn padded(
    op: &Source,
    dims: &[Dim],
    [sizes, strides, dilations]: [&[usize]; 3],
) -> Result<Vec<WindowAxis>> {
    let axis =
        |i: usize| WindowAxis { dilation: dilations[i], ..WindowAxis::new(sizes[i], strides[i]) };
    let mut window: Vec<_> = (0..dims.len()).map(axis).collect();
    pad_window(op, &mut window, dims)?;
    Ok(window)
}

/// The window that attributes describe. Its lists are in the order of the tensor's axes.
fn listed(op: &Source, dims: &[Dim]) -> Result<Vec<WindowAxis>> {
    let (rank, sizes) = (dims.len(), if op.get("ksizes").is_some() { "ksizes" } else { "ksize" });
    op.sizes(sizes)?;
    let lists =
        [op.factors(sizes, rank)?, op.factors("strides", rank)?, op.factors("rates", rank)?];
    padded(op, dims, lists.each_ref().map(|list| &list[..]))
}

/// The window that operands describe.
fn given(op: &Source, x: Tensor, sizes: Tensor, strides: Tensor) -> Result<Vec<WindowAxis>> {
    let sizes = op.const_factors(sizes, "ksize", x.rank())?;
    let strides = op.const_factors(strides, "strides", x.rank())?;
    padded(op, &x.sizes(), [&sizes, &strides, &vec![1; x.rank()]])
}

fn average_gradient<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [shape, g] = op.operands()?;
    let dims = op.open_shape(shape)?;
    let window = listed(op, &dims)?;
    let g = of_shape(g, &window::placements(&window, &dims), "the gradient")?;
    Ok(window::average_gradient(&dims, g, &window))
}

/// For each window, the element of `values` in the place of the maximum of `x`.
fn at_maxima<'b>(x: Tensor<'b>, values: Tensor<'b>, window: Vec<WindowAxis>) -> Result<Tensor<'b>> {
    let values = of_shape(values, &x.sizes(), "the gradient")?.reshape(&[x.count()]);
    indexing::gather(values, window::maxima(x, window)?[1], 0, 0)
}

/// The places that `MaxPoolWithArgmax` has found, as row-major positions in all of `x`.
fn flat_places<'b>(op: &Source<'b>, x: Tensor<'b>, places: Tensor<'b>) -> Result<Tensor<'b>> {
    let dims = window::placements(&listed(op, &of_rank(x, 4, "the images")?.sizes())?, &x.sizes());
    let places = of_shape(places, &dims, "the places")?.convert(I64);
    Ok(match op.flag_or("include_batch_in_index", false)? {
        true => places,
        false => places + indexing::positions(places, 0) * image_size(x),
    })
}

fn patches<'b>(op: &Source<'b>, rank: usize) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let window = listed(op, &of_rank(x, rank, "the images")?.sizes())?;
    require!(
        [0, rank - 1].iter().all(|&axis| window[axis] == WindowAxis::new(1, 1)),
        "expected patches that span the spatial axes alone"
    );
    Ok(window::patches(x, &window))
}

fn image_size(x: Tensor) -> Dim {
    x.sizes().iter().skip(1).product()
}
