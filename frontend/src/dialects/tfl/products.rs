//! Convolutions and products of matrices. If the input, the weights and the result are all
//! quantized, the sums are exact integers. Otherwise they are floats.

use hlo::ElementType::{self, I8, I16, I32, I64, U8};
use hlo::ops::{Convolution, WindowAxis};
use hlo::{Axes, Dim, Result, Tensor, require};

use super::values::{Steps, Value, present};
use super::{Lowering, one};
use crate::dialects::tf::arguments::{common_shape, of_rank, of_shape};
use crate::lower::Source;
use crate::math::contraction::{self, Product};
use crate::math::quantization::{sum_type, zero_points};
use crate::math::sizes::{at_most, divides};
use crate::math::window;

/// So many products of bytes fit an i32, which LiteRT sums them in.
const MOST_OPEN_TERMS: usize = 1 << 15;

pub const OPS: &[Lowering] = &[
    one("conv_2d", |op| convolve(op, &[1, 2, 3, 0])),
    one("depthwise_conv_2d", |op| convolve(op, &[1, 2, 0, 3])),
    one("conv_3d", |op| convolve(op, &[0, 1, 2, 3, 4])),
    one("transpose_conv", |op| convolve_transposed(op, &[1, 2, 3, 0])),
    one("conv_3d_transpose", |op| convolve_transposed(op, &[0, 1, 2, 4, 3])),
    one("fully_connected", fully_connected),
    one("batch_matmul", batch_matmul),
];

impl Value<'_> {
    /// The first hybrid models declare their signed weights as unsigned.
    pub fn as_weights(self, beside: ElementType) -> Self {
        let is_misdeclared = beside.is_float()
            && self.quantization.is_some_and(|q| q.storage == U8 && q.zero_points == [0]);
        Self { stored: if is_misdeclared { self.stored.bitcast(I8) } else { self.stored }, ..self }
    }
}

/// A window of these sizes over the spatial axes of the shape `dims`.
pub fn spatial_window(
    op: &Source,
    sizes: &[usize],
    dims: &[impl Into<Dim> + Copy],
) -> Result<Vec<WindowAxis>> {
    let is_same = op.choice("padding", &[("SAME", true), ("VALID", false)])?;
    let letters = &["d", "h", "w"][3 - sizes.len()..];
    let axis = |((letter, &size), &extent)| {
        let stride = op.size(&format!("stride_{letter}"))?;
        let dilation = op.size_or(&format!("dilation_{letter}_factor"), 1)?;
        require!(
            [size, stride, dilation].iter().all(|factor| (1..1 << 31).contains(factor)),
            "expected a positive filter size, stride and dilation under 2^31, found {size}, \
             {stride} and {dilation}"
        );
        let mut axis = WindowAxis { dilation, ..WindowAxis::new(size, stride) };
        if is_same {
            window::pad_same(&mut axis, extent);
        }
        Ok(axis)
    };
    letters.iter().zip(sizes).zip(dims).map(axis).collect()
}

/// `kernel` has the filter's spatial axes, its input features and its output features. The window
/// moves over the shape `dims`.
fn convolution(
    op: &Source,
    [x, filter]: [Tensor; 2],
    kernel: &[usize],
    dims: &[Dim],
) -> Result<Convolution> {
    let rank = kernel.len();
    let (x, filter) = (of_rank(x, rank, "the input")?, of_rank(filter, rank, "the filter")?);
    require!(dims.len() == rank, "expected a shape of rank {rank}, found {dims:?}");
    let (features, depth) = (x.dim(rank - 1), filter.dim(kernel[rank - 2]));
    require!(
        depth > 0 && features > 0 && features.is_multiple_of(depth),
        "expected the {features} channels of the input to be a multiple of the filter's {depth}"
    );
    let sizes: Axes = kernel[..rank - 2].iter().map(|&axis| filter.dim(axis)).collect();
    Ok(Convolution {
        window: spatial_window(op, &sizes, &dims[1..rank - 1])?,
        input: (0..rank).collect(),
        kernel: kernel.into(),
        output: (0..rank).collect(),
        feature_groups: features / depth,
        batch_groups: 1,
        element: x.element(),
    })
}

fn convolve<'b>(op: &Source<'b>, kernel: &[usize]) -> Result<Tensor<'b>> {
    let inputs = op.optional_inputs::<3>()?;
    let (x, filter) = (present(&inputs, 0)?, present(&inputs, 1)?);
    let convolution = convolution(op, [x.stored, filter.stored], kernel, &x.stored.sizes())?;
    layer(op, Product::Convolution(convolution), [x, filter], kernel[kernel.len() - 1], inputs[2])
}

/// The gradient of a convolution of the result: a mirrored filter over the input, spread out.
fn convolve_transposed<'b>(op: &Source<'b>, kernel: &[usize]) -> Result<Tensor<'b>> {
    let inputs = op.optional_inputs::<4>()?;
    let dims = op.open_shape(present(&inputs, 0)?.stored)?;
    let (mut filter, x) = (present(&inputs, 1)?, present(&inputs, 2)?);
    let mut convolution = convolution(op, [x.stored, filter.stored], kernel, &dims)?;
    for (axis, window) in (1..).zip(&mut convolution.window) {
        let count = x.stored.size(axis);
        require!(
            !(count * window.stride).is_at_least(1i64 << 58),
            "the stride {} is too large",
            window.stride
        );
        *window = window.transposed_over(dims[axis], count);
    }
    filter.stored = filter.stored.reverse(&kernel[..kernel.len() - 2]);
    layer(op, Product::Convolution(convolution), [x, filter], kernel[kernel.len() - 1], inputs[3])
}

fn fully_connected<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let inputs = op.optional_inputs::<3>()?;
    let (mut x, weights) = (present(&inputs, 0)?, present(&inputs, 1)?);
    op.choice_or_first("weights_format", &[("DEFAULT", ())])?;
    let depth = of_rank(weights.stored, 2, "the weights")?.dim(1);
    if !op.flag_or("keep_num_dims", false)? {
        require!(
            divides(depth, x.stored.count())?,
            "{} does not divide into rows of {depth}",
            x.stored.ty()
        );
        x.stored = x.stored.reshape(&[x.stored.count() / depth, depth.into()]);
    }
    let dot = contraction::along(x.stored.rank().saturating_sub(1), 1, x.stored.element());
    layer(op, Product::Dot(dot), [x, weights], 0, inputs[2])
}

/// A product, a bias and an activation. The result's last axis is the weights' axis `features`.
fn layer<'b>(
    op: &Source<'b>,
    product: Product,
    [x, weights]: [Value<'b>; 2],
    features: usize,
    bias: Option<Value<'b>>,
) -> Result<Tensor<'b>> {
    let count = weights.stored.size(features);
    let vector = |bias: Tensor<'b>| of_shape(bias.reshape(&[bias.count()]), &[count], "the bias");
    let bias = bias.filter(|bias| !bias.stored.is_empty());
    let exact = || {
        let (left, right) = (x.quantization?, weights.quantization?);
        let fits = right.axis.is_none_or(|axis| axis == features)
            && right.storage.bits() <= 16
            && bias.is_none_or(|bias| bias.stored.element().is_integer());
        let element =
            sum_type(weights.stored.len() / weights.stored.dim(features).max(1), left, right)?;
        fits.then_some((x.steps()?, right, element))
    };
    let (Some((x, right, element)), Some(target)) = (exact(), op.target()?) else {
        let (weights, x) = (weights.as_weights(x.stored.element()).real(), x.real());
        let element = if x.element().is_float() { x.element() } else { op.result_element()? };
        let weights = if weights.element().is_float() { weights.convert(element) } else { weights };
        let sums = product.apply(x, weights, element)?;
        let bias = bias.map(|bias| vector(bias.real())).transpose()?;
        return op.finish(bias.map_or(sums, |bias| sums + bias.convert(element)));
    };

    let mut filter = weights.stored;
    if right.zero_points.iter().any(|&zero| zero != 0) {
        filter = filter.convert(if right.storage.bits() <= 8 { I16 } else { I32 });
        filter = filter - zero_points(filter, right, right.axis);
    }
    let (sums, excess) = product.integer_sums((x.stored, x.zero), filter, element)?;
    // A bias of 64 bits chooses TFLite's wider arithmetic.
    let wide = if bias.is_some_and(|bias| bias.stored.element() == I64) { I64 } else { element };
    let bias = bias.map(|bias| vector(bias.stored.convert(wide))).transpose()?;
    let offset = excess.map(|excess| -excess.convert(wide)).into_iter().chain(bias);
    let sums = sums.convert(wide);
    let sums = offset.reduce(|a, b| a + b).map_or(sums, |offset| sums + offset);
    let scales: Vec<_> = right.scales.iter().map(|scale| x.scale * scale).collect();
    Ok(target.rescale(sums, &scales, Some(sums.rank() - 1)))
}

fn batch_matmul<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [a, b] = op.inputs()?;
    let (left, right) = (a.stored.sizes(), b.stored.sizes());
    require!(
        left.len().min(right.len()) >= 2,
        "expected matrices, found {} and {}",
        a.stored.ty(),
        b.stored.ty()
    );
    common_shape(&left[..left.len() - 2], &right[..right.len() - 2])?;
    let adjoints = [op.flag_or("adj_x", false)?, op.flag_or("adj_y", false)?];
    let count = left[left.len() - 1 - usize::from(adjoints[0])];
    let both = a.quantization.zip(b.quantization);
    let most = count.fixed().unwrap_or(MOST_OPEN_TERMS);
    if both.is_some() {
        at_most(op.builder, count, most, || {
            format!("an open sum of quantized products may have {most} terms")
        })?;
    }
    let element = both.and_then(|(a, b)| sum_type(most, a, b));
    let (result, target) = (op.result_element()?, op.target()?);
    match (a.steps(), b.steps(), element) {
        (Some(a), Some(b), Some(element)) if result.is_integer() => {
            let sums = centered_products([a, b], adjoints, element)?;
            Ok(target
                .map_or(sums.convert(result), |to| to.rescale(sums, &[a.scale * b.scale], None)))
        }
        _ => {
            let [a, b] = [a, b].map(Value::real);
            let element = if a.element().is_float() { a.element() } else { result };
            op.finish(contraction::batch_matmul([a, b], adjoints, element)?)
        }
    }
}

/// By `sum (a - za)(b - zb) = sum ab - zb sum a - za sum (b - zb)`.
fn centered_products<'b>(
    [a, b]: [Steps<'b>; 2],
    adjoints: [bool; 2],
    element: ElementType,
) -> Result<Tensor<'b>> {
    let mut sums = contraction::batch_matmul([a.stored, b.stored], adjoints, element)?;
    let inner_sums = |x: Tensor<'b>, is_last: bool| x.sum(&[x.rank() - 2 + usize::from(is_last)]);
    if b.zero != 0 {
        let rows = inner_sums(a.stored.convert(element), !adjoints[0]);
        sums = sums - rows.insert_axis(rows.rank()) * b.zero;
    }
    if a.zero != 0 {
        let columns = inner_sums(b.stored.convert(element) - b.zero, adjoints[1]);
        sums = sums - columns.insert_axis(columns.rank().saturating_sub(1)) * a.zero;
    }
    Ok(sums)
}
