//! The ops of one layer under each treatment, and the tensors that have quantized types.
//!
//! HLO has no quantized types. Such a tensor is an f32 tensor here, with its type declared to the
//! printer, so what is built can be printed but not run.

use hlo::ops::{Binary, Padding, other_axes};
use hlo::{Axes, Builder, ElementType, Literal, Op, Tensor, Type};

use crate::Layer;
use crate::chain::Clamp;
use crate::parameters::{Affine, Aliases, Weights};

use ElementType::{F32, I8, I32};

/// An 8-bit activation.
#[derive(Clone, Copy)]
pub struct Narrow<'b> {
    pub tensor: Tensor<'b>,
    pub affine: Affine,
}

impl<'b> Narrow<'b> {
    /// Quantizes a float tensor, or one of another quantized type.
    pub fn quantize(x: Tensor<'b>, affine: Affine, aliases: &mut Aliases) -> Self {
        Self::declare(x.printed_as("stablehlo.uniform_quantize"), affine, aliases)
    }

    pub fn declare(x: Tensor<'b>, affine: Affine, aliases: &mut Aliases) -> Self {
        Self { tensor: x.declared(&aliases.activation(affine)), affine }
    }

    /// A scalar of this tensor's type.
    pub fn constant(self, real: f64, aliases: &mut Aliases) -> Tensor<'b> {
        let stored = self.tensor.builder.integer(I8, self.affine.store(real).into());
        Self::declare(stored, self.affine, aliases).tensor
    }

    /// Adds no op for a bound that the type's own range already keeps.
    pub fn clamp(mut self, clamp: Clamp, aliases: &mut Aliases) -> Self {
        let bounds =
            [(Binary::Maximum, clamp.low, i8::MIN), (Binary::Minimum, clamp.high, i8::MAX)];
        for (op, bound, end) in bounds {
            let Some(bound) = bound.filter(|&bound| self.affine.store(bound) != end) else {
                continue;
            };
            let bound = self.constant(bound, aliases).broadcast(&self.tensor.sizes(), &[]);
            let bound = Self::declare(bound, self.affine, aliases).tensor;
            self = Self::declare(self.tensor.binary(op, bound), self.affine, aliases);
        }
        self
    }
}

pub fn dequantize(x: Tensor<'_>) -> Tensor<'_> {
    x.printed_as("stablehlo.uniform_dequantize")
}

/// A layer with its weights rounded.
pub struct Rounded<'l> {
    pub layer: &'l Layer,
    pub axis: usize,
    pub weights: Weights,
    pub bias: Option<Vec<f32>>,
}

impl Rounded<'_> {
    /// Lets a bias take half the range of the sums, and leaves them the rest.
    pub fn least_scale(bias: f32, input: Affine) -> f32 {
        bias.abs() / input.scale / (1 << 30) as f32
    }

    /// The sums with their bias, of a quantized i32 type.
    pub fn integer_sums<'b>(&self, input: Narrow<'b>, aliases: &mut Aliases) -> Tensor<'b> {
        let builder = input.tensor.builder;
        let scales: Vec<_> = self.weights.scales.iter().map(|w| w * input.affine.scale).collect();
        let padded = self.open_padding().map_or(input, |padding| {
            Narrow::declare(
                input.tensor.pad(input.constant(0.0, aliases), &padding),
                input.affine,
                aliases,
            )
        });
        let sums = self.product(padded.tensor, self.declared_weights(builder, aliases), F32);
        let (last, ty) = (sums.rank() - 1, aliases.sums(&scales, sums.rank() - 1));
        let sums = sums.declared(&ty);
        let Some(bias) = &self.bias else { return sums };
        let steps = |(&bias, &scale)| (f64::from(bias) / f64::from(scale)).round() as i128;
        let bias =
            Literal::from_i128s(Type::new(I32, &[bias.len()]), bias.iter().zip(&scales).map(steps));
        let mut bias = builder.constant(bias).declared(&aliases.sums(&scales, 0));
        if last > 0 {
            bias = bias.broadcast(&sums.sizes(), &[last]).declared(&ty);
        }
        (sums + bias).declared(&ty)
    }

    /// A lookup in plain ops, whose constant is the very one that [`Self::dynamic_range`] has for tied weights.
    pub fn plain_lookup<'b>(&self, indices: Tensor<'b>) -> Tensor<'b> {
        let (builder, steps) =
            (indices.builder, indices.builder.constant(self.weights.stored.clone()));
        let scales = vector(builder, &self.weights.scales).broadcast(&steps.sizes(), &[self.axis]);
        builder.add(self.layer.op.clone(), &[steps.convert(F32) * scales, indices])
    }

    /// A hybrid product, or a lookup in the dequantized table.
    pub fn weight_only<'b>(&self, input: Tensor<'b>, aliases: &mut Aliases) -> Tensor<'b> {
        let weights = self.declared_weights(input.builder, aliases);
        if self.layer.is_table() {
            return input.builder.add(self.layer.op.clone(), &[dequantize(weights), input]);
        }
        self.finish(self.product(self.padded(input.convert(F32)), weights, F32))
    }

    /// Each row of the input, or each image, is scaled by its own largest magnitude.
    pub fn dynamic_range<'b>(&self, input: Tensor<'b>) -> Tensor<'b> {
        let (builder, x) = (input.builder, input.convert(F32));
        // The axes that keep their own scales, in the order that the result has them in.
        let kept: Axes = match &self.layer.op {
            Op::Dot(dot) => dot.lhs_batch.iter().copied().chain(dot.lhs_free(x.rank())).collect(),
            Op::Convolution(op) if op.batch_groups == 1 => op.input[..1].into(),
            _ => Axes::new(),
        };
        let shared = other_axes(x.rank(), &kept);
        let scales = x.abs().reduce_max(&shared).max(127.0 * f64::from(f32::MIN_POSITIVE)) / 127.0;
        let steps = (x / scales.unreduce(&x.sizes(), &shared)).round_to_even().convert(I8);
        let sums =
            self.product(self.padded(steps), builder.constant(self.weights.stored.clone()), I32);
        let places: Axes =
            (0..x.rank()).filter_map(|axis| kept.iter().position(|&k| k == axis)).collect();
        let both = scales.broadcast(&sums.sizes(), &places) * vector(builder, &self.weights.scales);
        self.finish(sums.convert(F32) * both)
    }

    fn finish<'b>(&self, sums: Tensor<'b>) -> Tensor<'b> {
        finish(self.layer, self.bias.as_deref(), sums)
    }

    fn declared_weights<'b>(&self, builder: &'b Builder, aliases: &mut Aliases) -> Tensor<'b> {
        let ty = aliases.weights(&self.weights.scales, self.axis);
        builder.constant(self.weights.stored.clone()).declared(&ty)
    }

    /// That of a convolution's input, if it is open. It becomes an op of its own, since
    /// `dynamic_conv` takes no weights with a scale for each channel.
    fn open_padding(&self) -> Option<Vec<Padding>> {
        let Op::Convolution(op) = &self.layer.op else { return None };
        let mut padding = vec![Padding::default(); op.input.len()];
        op.window
            .iter()
            .zip(&op.input[1..])
            .for_each(|(window, &axis)| padding[axis] = window.padding);
        padding.iter().any(|axis| axis.low.is_open() || axis.high.is_open()).then_some(padding)
    }

    fn padded<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.open_padding().map_or(x, |padding| x.pad(0, &padding))
    }

    /// `x` has the [open padding](Self::open_padding) already.
    fn product<'b>(&self, x: Tensor<'b>, weights: Tensor<'b>, element: ElementType) -> Tensor<'b> {
        let mut op = self.layer.op.clone();
        if let (Op::Convolution(op), Some(_)) = (&mut op, self.open_padding()) {
            op.window.iter_mut().for_each(|window| window.padding = Padding::default());
        }
        *op.accumulator_mut().expect("the layer is a product") = element;
        x.builder.add(op, &[x, weights])
    }
}

/// Applies a layer's bias and clamp.
pub fn finish<'b>(layer: &Layer, bias: Option<&[f32]>, sums: Tensor<'b>) -> Tensor<'b> {
    layer.clamp.apply(bias.map_or(sums, |bias| sums + vector(sums.builder, bias)))
}

fn vector<'b>(builder: &'b Builder, values: &[f32]) -> Tensor<'b> {
    let ty = Type::new(F32, &[values.len()]);
    builder.constant(Literal::from_f64s(ty, values.iter().map(|&value| value.into())))
}
