//! Integers that stand for `scale * (stored - zero_point)`, with both as operands. Ties round up.

use hlo::ElementType::{F32, F64, I8, I32, I64};
use hlo::ops::{Convolution, Padding, WindowAxis, other_axes};
use hlo::{ElementType, Result, Tensor, require};

use super::arguments::of_rank;
use super::dimension_numbers::{UniformConvolutionAxes, decode};
use super::fake_quantization::{channel_axis, per_channel};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::contraction::{self, Product};
use crate::math::{quantization, window};
use crate::source::Quantization;

pub const OPS: &[Lowering] = &[
    formula!("UniformQuantize", |op, [x, scale, zero]| {
        let [scale, zero] = parameters(op, "", x, [scale, zero])?;
        store(op, "", round(x * (1.0 / scale)), zero, op.element("Tout")?)?
    }),
    formula!("UniformDequantize", |op, [x, scale, zero]| {
        check_scales(op, &[scale]);
        let [scale, zero] = parameters(op, "", x, [scale, zero])?;
        (x.convert(I64) - zero.convert(I64)).convert(F32) * scale
    }),
    formula!("UniformRequantize", |op, [x, scale, zero, new_scale, new_zero]| {
        check_scales(op, &[scale, new_scale]);
        let [new_scale, new_zero] = parameters(op, "output_", x, [new_scale, new_zero])?;
        let steps = rescale(x, parameters(op, "input_", x, [scale, zero])?, new_scale);
        store(op, "output_", steps, new_zero, op.element("Tout")?)?
    }),
    one("UniformQuantizedAdd", add),
    formula!("UniformQuantizedClipByValue", |op, [x, min, max, _, _]| {
        let [min, max] = parameters(op, "", x, [min, max])?;
        x.clamp(min, max)
    }),
    one("UniformQuantizedDot", |op| quantized_product(op, dot(op)?)),
    one("UniformQuantizedDotHybrid", |op| hybrid_product(op, dot(op)?)),
    one("UniformQuantizedConvolution", |op| quantized_product(op, convolution(op)?)),
    one("UniformQuantizedConvolutionHybrid", |op| hybrid_product(op, convolution(op)?)),
];

/// `role` starts the names of the attributes for this tensor.
fn parameters<'b>(
    op: &Source<'b>,
    role: &str,
    x: Tensor<'b>,
    pair: [Tensor<'b>; 2],
) -> Result<[Tensor<'b>; 2]> {
    per_channel(x, channel_axis(op, &format!("{role}quantization_axis"), x)?, pair)
}

fn check_scales<'b>(op: &Source<'b>, scales: &[Tensor<'b>]) {
    scales
        .iter()
        .for_each(|&scale| op.check(scale.gt(0), "the scale {} is not positive", &[scale]));
}

fn round(x: Tensor) -> Tensor {
    (x + 0.5).floor()
}

/// Stores a whole number of steps from the zero point.
fn store<'b>(
    op: &Source<'b>,
    role: &str,
    steps: Tensor<'b>,
    zero: Tensor<'b>,
    element: ElementType,
) -> Result<Tensor<'b>> {
    let bound = |side| op.integer(&format!("{role}quantization_{side}_val"));
    let steps = if element.bits() > 16 { steps.convert(F64) } else { steps };
    Ok((steps + zero.convert(steps.element())).clamp(bound("min")?, bound("max")?).convert(element))
}

/// The steps of another scale from zero. An f64 holds any i32.
fn rescale<'b>(x: Tensor<'b>, [scale, zero]: [Tensor<'b>; 2], new_scale: Tensor<'b>) -> Tensor<'b> {
    let [x, scale, zero, new_scale] = [x, scale, zero, new_scale].map(|x| x.convert(F64));
    round((x - zero) * (scale / new_scale))
}

fn add<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, y, x_scale, x_zero, y_scale, y_zero, scale, zero] = op.operands()?;
    let [scale, zero] = parameters(op, "output_", x + y, [scale, zero])?;
    let sum = rescale(x, parameters(op, "lhs_", x, [x_scale, x_zero])?, scale)
        + rescale(y, parameters(op, "rhs_", y, [y_scale, y_zero])?, scale);
    store(op, "output_", sum, zero, x.element())
}

/// A product, with the axes that hold its batch and its output features.
struct Layer {
    product: Product,
    /// In the left operand and in the result.
    batch: [usize; 2],
    /// In the right operand and in the result.
    features: [usize; 2],
}

fn factors<'b>(op: &Source<'b>) -> Result<[Tensor<'b>; 2]> {
    require!(op.operands.len() >= 2, "expected two factors and their parameters");
    Ok([op.operands[0], op.operands[1]])
}

fn dot(op: &Source) -> Result<Layer> {
    factors(op)?.into_iter().try_for_each(|x| of_rank(x, 2, "a factor").map(drop))?;
    let dot = contraction::along(1, 0, I32);
    Ok(Layer { product: Product::Dot(dot), batch: [0, 0], features: [1, 1] })
}

fn convolution(op: &Source) -> Result<Layer> {
    let [x, weights] = factors(op)?;
    require!(x.rank() >= 2, "expected a batch axis and a feature axis, found {}", x.ty());
    let (last, count) = (x.rank() - 1, x.rank() - 2);
    let [input, kernel, output] = decode::<UniformConvolutionAxes>(op)?.axes(x.rank())?;
    let (strides, gaps, dilations) = (
        op.factors("window_strides", count)?,
        op.factors("lhs_dilation", count)?,
        op.factors("rhs_dilation", count)?,
    );
    let is_same = op.choice("padding", &[("SAME", true), ("VALID", false), ("EXPLICIT", false)])?;
    let amounts = op.sizes_or_empty("explicit_padding")?;
    require!(
        amounts.is_empty() || amounts.len() == 2 * count,
        "expected two amounts of padding for each spatial axis"
    );
    let axis = |i: usize| {
        let (size, length) = (weights.dim(kernel[i]), x.size(input[i + 1]));
        require!(size < 1 << 31, "expected a filter of a size under 2^31, found {size}");
        crate::limits::check_shape(&[length, gaps[i].into()])?;
        let padding = Padding { interior: gaps[i] - 1, ..Padding::default() };
        let mut axis =
            WindowAxis { size: size.into(), stride: strides[i], dilation: dilations[i], padding };
        if is_same {
            window::pad_same(&mut axis, length);
        } else if let Some(&[low, high]) = amounts.as_chunks().0.get(i) {
            (axis.padding.low, axis.padding.high) = (low.into(), high.into());
        }
        Ok(axis)
    };
    let (batch, features) = ([input[0], output[0]], [kernel[last], output[last]]);
    let convolution = Convolution {
        window: (0..count).map(axis).collect::<Result<_>>()?,
        input,
        kernel,
        output,
        feature_groups: op.size_or("feature_group_count", 1)?,
        batch_groups: op.size_or("batch_group_count", 1)?,
        element: I32,
    };
    Ok(Layer { product: Product::Convolution(convolution), batch, features })
}

impl Layer {
    /// The sums of the products of the distances from the zero points. With constant zero points
    /// the factors stay narrow.
    fn sums<'b>(
        &self,
        [x, x_zero]: [Tensor<'b>; 2],
        [w, w_zero]: [Tensor<'b>; 2],
    ) -> Result<Tensor<'b>> {
        let [x_zeros, _] = per_channel(x, Some(self.batch[0]), [x_zero; 2])?;
        let [w_zeros, _] = per_channel(w, Some(self.features[0]), [w_zero; 2])?;
        let unscaled = |storage: ElementType, zero_points: Vec<i64>, axis| {
            let ((min, max), scales) =
                (Quantization::full_range(storage), vec![1.0; zero_points.len()]);
            Quantization { storage, min, max, expressed: F32, axis, scales, zero_points }
        };
        let known = |x: Tensor, zeros: Tensor, axis| {
            let fits = x.element() == I8 && zeros.element() == I32 && !zeros.is_empty();
            let values = x
                .builder
                .evaluate(zeros)
                .filter(|_| fits)?
                .i128s()
                .map(|zero| zero as i64)
                .collect();
            Some(unscaled(I8, values, Some(axis).filter(|_| zeros.rank() > 0)))
        };
        match (known(x, x_zero, self.batch[0]), known(w, w_zero, self.features[0])) {
            (Some(left), Some(right)) if left.axis.is_none() => {
                let sums = unscaled(I32, vec![0], None);
                quantization::product(
                    self.product.clone(),
                    (x, Some(&left)),
                    (w, &right),
                    Some(&sums),
                )
            }
            _ => self.product.apply(x.convert(I32) - x_zeros, w.convert(I32) - w_zeros, I32),
        }
    }
}

fn quantized_product<'b>(op: &Source<'b>, layer: Layer) -> Result<Tensor<'b>> {
    let [x, w, x_scale, x_zero, w_scale, w_zero, scale, zero] = op.operands()?;
    check_scales(op, &[x_scale, w_scale, scale]);
    let sums = layer.sums([x, x_zero], [w, w_zero])?;
    let features = Some(layer.features[1]);
    let old = per_channel(sums, features, [x_scale * w_scale, op.builder.integer(I32, 0)])?;
    let [scale, zero] = per_channel(sums, features, [scale, zero])?;
    store(op, "output_", rescale(sums, old, scale), zero, op.element_or("Tout", I32)?)
}

/// Each example is quantized to 8 bits over its own range, widened to hold zero.
fn hybrid_product<'b>(op: &Source<'b>, layer: Layer) -> Result<Tensor<'b>> {
    let [x, w, w_scale, w_zero] = op.operands()?;
    check_scales(op, &[w_scale]);
    let others = other_axes(x.rank(), &layer.batch[..1]);
    let [min, max] =
        [x.reduce_min(&others).min(0), x.reduce_max(&others).max(0)].map(|x| x.convert(F64));
    let step = min.eq(max).select(1, (max - min) / 255);
    // The zero point comes from the end of the range that is nearer to zero.
    let zero = (128 - min / step).lt(127 + max / step).select(-128 - min / step, 127 - max / step);
    let (scale, zero) =
        (step.convert(F32), zero.round_away_from_zero().clamp(-128, 127).convert(I32));

    let [inverse, zeros] = per_channel(x, Some(layer.batch[0]), [1.0 / scale, zero.convert(F32)])?;
    let stored = (round(x * inverse) + zeros).clamp(-128, 127).convert(I8);
    let sums = layer.sums([stored, zero], [w, w_zero])?;
    let [scale, _] = per_channel(sums, Some(layer.batch[1]), [scale; 2])?;
    let [w_scale, _] = per_channel(sums, Some(layer.features[1]), [w_scale; 2])?;
    Ok(sums.convert(F32) * scale * w_scale)
}
