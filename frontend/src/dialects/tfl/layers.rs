//! Pooling, normalization, reductions and images.

use hlo::ElementType::{F32, F64, I32};
use hlo::ops::{Binary, ReduceWindow, WindowAxis};
use hlo::{Dim, Region, Result, Tensor};

use super::products::spatial_window;
use super::values::{Activation, Value, requantize};
use super::{Lowering, one};
use crate::dialects::tf::arguments::{last_axis, of_rank};
use crate::lower::Source;
use crate::math::normalization::LocalResponse;
use crate::math::sizes::at_most;
use crate::math::{activation, fixed_point, window};

/// The least length by which `l2_normalization` divides.
const LEAST_NORM: f64 = 1e-6;

pub const OPS: &[Lowering] = &[
    one("average_pool_2d", |op| {
        let [x] = op.inputs()?;
        let window = pooling(op, x.stored)?;
        on_stored_floats(op, x, |x| Ok(window::average(x, &window)))
    }),
    one("max_pool_2d", |op| {
        let [x] = op.inputs()?;
        let stored = window::pool(x.stored, Binary::Maximum, &pooling(op, x.stored)?);
        Ok(requantize(Value { stored, ..x }, op.result_quantization()?, Activation::of(op)?))
    }),
    real!("l2_pool_2d", |op, [x]| window::average(x * x, &pooling(op, x)?).sqrt()),
    one("reduce_window", reduce_window),
    real!("softmax", |op, [x]| {
        let (beta, last) = (op.float_or("beta", 1.0)?, last_axis(x)?);
        // Only a factor above 1 can make a finite score overflow.
        activation::softmax(
            if beta > 1.0 { activation::less_maximum(x, last) } else { x } * beta,
            last,
        )
    }),
    real!("log_softmax", "LogSoftmax"),
    real!("l2_normalization", |op, [x]| {
        let last = last_axis(x)?;
        x / (x * x).sum(&[last]).sqrt().max(LEAST_NORM).insert_axis(last)
    }),
    real!("local_response_normalization", |op, [x]| {
        let radius = op.size("radius")?.min(x.dim(last_axis(x)?));
        let (bias, alpha, beta) = (op.float("bias")?, op.float("alpha")?, op.float("beta")?);
        LocalResponse { radius, bias, alpha, beta }.normalize(x)
    }),
    one("mean", |op| total(op, true)),
    one("sum", |op| total(op, false)),
    real!("reduce_prod", "Prod"),
    one("reduce_max", |op| extreme(op, "tf.Max")),
    one("reduce_min", |op| extreme(op, "tf.Min")),
    stored!("reduce_all", "All"),
    stored!("reduce_any", "Any"),
    stored!("arg_max", "ArgMax"),
    stored!("arg_min", "ArgMin"),
    stored!("topk_v2", "TopKV2"),
    real!("cumsum", "Cumsum"),
    stored!("rfft2d", "RFFT2D"),
    one("resize_bilinear", |op| {
        let [x, size] = op.inputs()?;
        on_stored_floats(op, x, |x| Ok(op.lower_as("tf.ResizeBilinear", &[x, size.stored])?[0]))
    }),
    stored!("resize_nearest_neighbor", "ResizeNearestNeighbor"),
];

fn pooling(op: &Source, x: Tensor) -> Result<Vec<WindowAxis>> {
    let sizes = [op.size("filter_height")?, op.size("filter_width")?];
    let spatial = spatial_window(op, &sizes, &of_rank(x, 4, "the images")?.sizes()[1..3])?;
    Ok(vec![WindowAxis::new(1, 1), spatial[0], spatial[1], WindowAxis::new(1, 1)])
}

/// Takes weighted means. Those of integers are rounded, without regard to their zero point.
fn on_stored_floats<'b>(
    op: &Source<'b>,
    x: Value<'b>,
    means: impl FnOnce(Tensor<'b>) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let element = x.stored.element();
    let stored = match element.is_integer() {
        true => means(x.stored.convert(F32))?.round_away_from_zero(),
        false => means(x.stored)?,
    };
    let value = Value { stored: stored.convert(element), ..x };
    Ok(requantize(value, op.result_quantization()?, Activation::of(op)?))
}

fn reduce_window<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    use Binary::*;
    let [x, initial, sizes, strides, dilations] = op.inputs()?.map(|input| input.stored);
    let factors = |list, what| op.const_factors(list, what, x.rank());
    let (sizes, strides) = (factors(sizes, "the window")?, factors(strides, "the strides")?);
    let dilations = factors(dilations, "the dilations")?;
    let axis = |i| WindowAxis { dilation: dilations[i], ..WindowAxis::new(sizes[i], strides[i]) };
    let cases = [
        ("ADD", Add),
        ("MUL", Multiply),
        ("MINIMUM", Minimum),
        ("MAXIMUM", Maximum),
        ("ALL", And),
        ("ANY", Or),
    ];
    let body = Region::binary(op.choice("reduce_function", &cases)?, x.element())?;
    let window = (0..x.rank()).map(axis).collect();
    op.add(ReduceWindow { window, body }, &[x, initial.to_scalar()])
}

fn total<'b>(op: &Source<'b>, is_mean: bool) -> Result<Tensor<'b>> {
    let [x, axes] = op.inputs()?;
    let summed = op.const_axes(axes.stored, x.stored.rank())?;
    let count: Dim = summed.iter().map(|&axis| x.stored.size(axis)).product();
    let most = (1i64 << 31u32.saturating_sub(x.stored.element().bits())) - 1;
    let (Some(x), Some(target)) = (x.steps().filter(|_| !count.is_above(most)), op.target()?)
    else {
        return Ok(op.on_reals(if is_mean { "tf.Mean" } else { "tf.Sum" })?[0]);
    };
    // Only bytes leave room in 32 bits for the counts that an open size is likely to have.
    if x.stored.element().bits().max(op.result_element()?.bits()) > 8 {
        count.needed()?;
    }
    at_most(op.builder, count, most, || format!("an open sum of bytes may have {most} terms"))?;
    let sums = op.lower_as("tf.Sum", &[x.stored.convert(I32), axes.stored])?[0] - count * x.zero;
    let divisor = if is_mean { count.max(1) } else { Dim::ONE };
    Ok(match divisor.fixed() {
        Some(divisor) => target.rescale(sums, &[x.scale / divisor as f64], None),
        None => {
            let multiplier = x.scale / op.builder.size(F64, divisor) / target.scale();
            target.saturate(fixed_point::scale_at_run_time(sums, multiplier, target.zero()))
        }
    })
}

fn extreme<'b>(op: &Source<'b>, tensorflow: &str) -> Result<Tensor<'b>> {
    let [x, _] = op.inputs()?;
    let value = Value { stored: op.on_stored(tensorflow)?[0], ..x };
    Ok(requantize(value, op.result_quantization()?, Activation::NONE))
}
