//! Uniform quantization as StableHLO defines it, and products that stay in integers.

use hlo::ops::{Padding, other_axes};
use hlo::{Axes, ElementType, Literal, Result, Tensor, Type, require};

use super::contraction::Product;
use crate::source::{Quantization, TensorType};

/// One value for all of `like`, or one for each index along `axis`.
pub fn spread<'b>(
    like: Tensor<'b>,
    element: ElementType,
    values: &[f64],
    axis: Option<usize>,
) -> Tensor<'b> {
    match axis {
        Some(axis) if values.iter().any(|value| *value != values[0]) => {
            let vector =
                Literal::from_f64s(Type::new(element, &[values.len()]), values.iter().copied());
            like.builder.constant(vector).broadcast(&like.sizes(), &[axis])
        }
        _ => like.builder.scalar(element, values.first().copied().unwrap_or(1.0)),
    }
}

fn has_zero_point(quantization: &Quantization) -> bool {
    quantization.zero_points.iter().any(|&zero_point| zero_point != 0)
}

impl Quantization {
    /// Whether the stored integers are plain i32 multiples of the scale.
    pub(crate) fn is_accumulator(&self) -> bool {
        self.storage == ElementType::I32
            && (self.min, self.max) == Self::full_range(self.storage)
            && !has_zero_point(self)
    }
}

/// The first term of a sum of two i32 tensors, limited so that the sum cannot wrap around. In this
/// form the limits depend on a bias alone, and go where the range of `x` is known.
pub fn short_of_overflow<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    x.clamp(i32::MIN - y.min(0), i32::MAX - y.max(0))
}

pub fn zero_points<'b>(
    like: Tensor<'b>,
    quantization: &Quantization,
    axis: Option<usize>,
) -> Tensor<'b> {
    let values: Vec<_> = quantization.zero_points.iter().map(|&value| value as f64).collect();
    spread(like, like.element(), &values, axis)
}

/// Stores a number of steps from the zero point. The zero point is added before rounding.
fn store<'b>(steps: Tensor<'b>, to: &Quantization) -> Tensor<'b> {
    let shifted = if has_zero_point(to) { steps + zero_points(steps, to, to.axis) } else { steps };
    let clamped = shifted.clamp(to.min, to.max);
    if clamped.element().is_float() { clamped.round_to_even() } else { clamped }.convert(to.storage)
}

pub fn quantize<'b>(x: Tensor<'b>, to: &Quantization) -> Tensor<'b> {
    let steps = x / spread(x, x.element(), &to.scales, to.axis);
    store(steps, to).quantized_from(x, || {
        let levels = (steps + zero_points(steps, to, to.axis)).round_to_even();
        levels.ge(to.min) & levels.le(to.max)
    })
}

pub fn dequantize<'b>(x: Tensor<'b>, from: &Quantization) -> Tensor<'b> {
    let mut steps = x;
    if has_zero_point(from) {
        steps =
            x.convert(if from.storage.bits() < 32 { ElementType::I32 } else { ElementType::I64 });
        steps = steps - zero_points(steps, from, from.axis);
    }
    (steps.convert(from.expressed) * spread(x, from.expressed, &from.scales, from.axis))
        .dequantized_from(x)
}

/// Converts by value between any two element types, quantized or not.
pub fn convert<'b>(x: Tensor<'b>, from: &TensorType, to: &TensorType) -> Result<Tensor<'b>> {
    if from.element == to.element {
        return Ok(x);
    }
    if let (Some(from), Some(to)) = (from.quantization(), to.quantization())
        && from.is_accumulator()
        && to.axis.is_none()
        && to.storage.bits() <= 16
    {
        // Sums are rescaled by one multiplier for each channel, as inside a product.
        let multipliers: Vec<_> = from.scales.iter().map(|scale| scale / to.scales[0]).collect();
        return Ok(store(
            x.convert(ElementType::F32) * spread(x, ElementType::F32, &multipliers, from.axis),
            to,
        ));
    }
    let real = from.quantization().map_or(x, |from| dequantize(x, from));
    Ok(match to.quantization() {
        Some(to) => quantize(real.convert(to.expressed), to),
        None => real.convert(to.storage()?),
    })
}

impl Product {
    fn summed_axes(&self, rhs: Tensor) -> Axes {
        match self {
            Self::Dot(dot) => dot.rhs_contracting.clone(),
            Self::Convolution(conv) => {
                other_axes(rhs.rank(), &conv.kernel[conv.kernel.len() - 1..])
            }
        }
    }

    /// For each axis of the right operand that is not summed, in order, its axis in the result.
    fn kept_axes(&self, rhs: Tensor, result: Tensor) -> Axes {
        match self {
            Self::Dot(dot) => {
                let free = dot.rhs_free(rhs.rank());
                result_axes(rhs, &dot.rhs_batch, &free, result.rank() - free.len())
            }
            Self::Convolution(conv) => conv.output[conv.output.len() - 1..].into(),
        }
    }

    /// For each element of `result`, the sum of the left operand's elements that go into it.
    fn left_sums<'b>(
        &self,
        lhs: Tensor<'b>,
        rhs: Tensor<'b>,
        result: Tensor<'b>,
    ) -> Result<Tensor<'b>> {
        let (element, dims) = (result.element(), result.sizes());
        let conv = match self {
            Self::Convolution(conv) => conv,
            Self::Dot(dot) => {
                let axes = result_axes(
                    lhs,
                    &dot.lhs_batch,
                    &dot.lhs_free(lhs.rank()),
                    dot.lhs_batch.len(),
                );
                return Ok(lhs.convert(element).sum(&dot.lhs_contracting).broadcast(&dims, &axes));
            }
        };
        // All the output features of a group read the same inputs.
        let (groups, feature) =
            (conv.feature_groups * conv.batch_groups, conv.output[dims.len() - 1]);
        let mut kernel = rhs.ty().with_element(lhs.element());
        kernel.dims[conv.kernel[dims.len() - 1]] = groups.into();
        let sums =
            self.apply(lhs, lhs.builder.full(&kernel, 1.0), element)?.insert_axis(feature + 1);
        let mut repeated = sums.sizes();
        repeated[feature + 1] = dims[feature] / groups;
        Ok(sums.broadcast_to(&repeated).reshape(&dims))
    }

    /// The sums of products of stored integers, where padding counts as the left zero point. Also
    /// returns by how much that zero point raises them, along the right operand's kept axes.
    pub fn integer_sums<'b>(
        mut self,
        (lhs, zero): (Tensor<'b>, i64),
        rhs: Tensor<'b>,
        element: ElementType,
    ) -> Result<(Tensor<'b>, Option<Tensor<'b>>)> {
        if zero == 0 {
            return Ok((self.apply(lhs, rhs, element)?, None));
        }
        let lhs = self.fill_gaps(lhs, zero);
        let sums = self.apply(lhs, rhs, element)?;
        Ok((sums, Some(rhs.convert(element).sum(&self.summed_axes(rhs)) * zero)))
    }

    /// Makes a convolution's padding and input dilation explicit, with `value` in the gaps.
    fn fill_gaps<'b>(&mut self, lhs: Tensor<'b>, value: i64) -> Tensor<'b> {
        let Self::Convolution(conv) = self else { return lhs };
        let mut padding = vec![Padding::default(); lhs.rank()];
        for (window, &axis) in conv.window.iter_mut().zip(&conv.input[1..]) {
            padding[axis] = std::mem::take(&mut window.padding);
        }
        lhs.pad(value, &padding)
    }
}

/// Where a dot's result has the axes that are left of an operand once it is summed.
fn result_axes(operand: Tensor, batch: &[usize], free: &[usize], first_free: usize) -> Axes {
    let find = |axes: &[usize], axis| axes.iter().position(|&other| other == axis);
    let place = |axis| find(batch, axis).or_else(|| Some(first_free + find(free, axis)?));
    (0..operand.rank()).filter_map(place).collect()
}

/// The integers that hold any sum of `count` products of two operands less their zero points.
pub fn sum_type(count: usize, left: &Quantization, right: &Quantization) -> Option<ElementType> {
    let reach = |q: &Quantization| {
        let (min, max) = q.storage.integer_range();
        let reach = |&zero: &i64| (i128::from(zero) - min).max(max - i128::from(zero));
        q.zero_points.iter().map(reach).max().unwrap_or(0) as f64
    };
    match count as f64 * reach(left) * reach(right) {
        bound if bound <= i32::MAX as f64 => Some(ElementType::I32),
        bound => (bound < i64::MAX as f64).then_some(ElementType::I64),
    }
}

/// A product with quantized weights. If the left operand and the result are quantized too, the
/// sums are exact integers, by `sum (a - za)(b - zb) = sum ab - za sum b - zb sum (a - za)`.
/// That needs one scale for all the terms of a sum, and sums that fit 64 bits.
pub fn product<'b>(
    mut product: Product,
    (mut lhs, left): (Tensor<'b>, Option<&Quantization>),
    (rhs, right): (Tensor<'b>, &Quantization),
    result: Option<&Quantization>,
) -> Result<Tensor<'b>> {
    let real_lhs = left.map_or(lhs, |left| dequantize(lhs, left));
    // This also checks the shapes for what follows.
    let real = product.apply(real_lhs, dequantize(rhs, right), right.expressed)?;
    let summed = product.summed_axes(rhs);
    let (Some(left), Some(result)) = (left, result) else { return Ok(real) };
    if left.axis.is_some() || right.axis.is_some_and(|axis| summed.contains(&axis)) {
        return Ok(quantize(real, result));
    }
    let kept = product.kept_axes(rhs, real);
    let axis =
        right.axis.map(|axis| kept[axis - summed.iter().filter(|&&other| other < axis).count()]);
    require!(
        result.axis.is_none() || result.axis == axis && result.scales.len() == right.scales.len(),
        "expected a result that is quantized per tensor, or along the right operand's axis"
    );

    let count: usize = summed.iter().map(|&axis| rhs.dim(axis)).product();
    let Some(element) = sum_type(count, left, right) else { return Ok(quantize(real, result)) };
    let left_zero = left.zero_points[0];
    let (mut sums, excess) = product.clone().integer_sums((lhs, left_zero), rhs, element)?;
    if let Some(excess) = excess {
        sums = sums - excess.broadcast(&sums.sizes(), &kept);
        lhs = product.fill_gaps(lhs, left_zero);
    }
    if has_zero_point(right) {
        let centered = product.left_sums(lhs, rhs, sums)? - count as i128 * i128::from(left_zero);
        sums = sums - centered * zero_points(sums, right, axis);
    }

    let multiplier =
        |(i, scale): (usize, &f64)| left.scales[0] * scale / result.scales[i % result.scales.len()];
    let multipliers: Vec<_> = right.scales.iter().enumerate().map(multiplier).collect();
    // A result whose scale is the product of the others, to the rounding of f32, is the raw sum.
    if multipliers
        .iter()
        .all(|multiplier| (multiplier - 1.0).abs() <= 2.0 * f64::from(f32::EPSILON))
    {
        let fits = element == ElementType::I32 && result.is_accumulator();
        return Ok(if fits { sums } else { store(sums.convert(ElementType::I64), result) });
    }
    let float = if result.storage.bits() > 16 { ElementType::F64 } else { ElementType::F32 };
    Ok(store(sums.convert(float) * spread(sums, float, &multipliers, axis), result))
}
