//! Operands that may be absent or quantized, and the ways from them to a result that may be
//! quantized and has a fused activation.

use hlo::ElementType::{F64, I32, I64};
use hlo::{Error, Result, Tensor, require};

use crate::lower::{self, Source, Tensors};
use crate::math::fixed_point;
use crate::math::quantization::{dequantize, spread, zero_points};
use crate::source::{Quantization, Type};

#[derive(Clone, Copy)]
pub struct Value<'b> {
    pub stored: Tensor<'b>,
    pub quantization: Option<&'b Quantization>,
}

/// An operand that may still be a variable.
#[derive(Clone, Copy)]
pub struct Passed<'b> {
    pub value: lower::Value<'b>,
    quantization: Option<&'b Quantization>,
}

/// The integers of a tensor with one scale.
#[derive(Clone, Copy)]
pub struct Steps<'b> {
    pub stored: Tensor<'b>,
    pub scale: f64,
    pub zero: i64,
}

impl<'b> Value<'b> {
    pub fn real(self) -> Tensor<'b> {
        self.quantization.map_or(self.stored, |quantization| dequantize(self.stored, quantization))
    }

    /// If it is quantized per tensor, in at most 16 bits.
    pub fn steps(self) -> Option<Steps<'b>> {
        let narrow = self.quantization.filter(|q| q.axis.is_none() && q.storage.bits() <= 16)?;
        Some(Steps { stored: self.stored, scale: narrow.scales[0], zero: narrow.zero_points[0] })
    }

    /// What is stored for 0.
    pub fn zero(self) -> i64 {
        self.quantization.map_or(0, |quantization| quantization.zero_points[0])
    }
}

impl<'b> Steps<'b> {
    /// From the zero point, as i32.
    pub fn centered(self) -> Tensor<'b> {
        self.stored.convert(I32) - self.zero
    }
}

/// Unlike StableHLO, TFLite rounds ties away from zero, and before it adds the zero point.
pub fn quantize<'b>(x: Tensor<'b>, to: Option<&Quantization>) -> Tensor<'b> {
    let Some(to) = to else { return x };
    let wide = x.convert(if to.storage.bits() > 16 { F64 } else { to.expressed });
    let steps = (wide / spread(wide, wide.element(), &to.scales, to.axis)).round_away_from_zero();
    let levels = steps + zero_points(steps, to, to.axis);
    let clamped = levels.clamp(to.min, to.max);
    clamped.convert(to.storage).quantized_from(x, || clamped.eq(levels))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Clamp(f64, f64),
    Tanh,
    SignBit,
}

impl Activation {
    pub const NONE: Self = Self::Clamp(f64::NEG_INFINITY, f64::INFINITY);
    pub const RELU: Self = Self::Clamp(0.0, f64::INFINITY);
    pub const RELU6: Self = Self::Clamp(0.0, 6.0);
    pub const RELU_N1_TO_1: Self = Self::Clamp(-1.0, 1.0);

    pub fn of(op: &Source) -> Result<Self> {
        let cases = [
            ("NONE", Self::NONE),
            ("RELU", Self::RELU),
            ("RELU6", Self::RELU6),
            ("RELU_N1_TO_1", Self::RELU_N1_TO_1),
            ("TANH", Self::Tanh),
            ("SIGN_BIT", Self::SignBit),
        ];
        op.choice_or_first("fused_activation_function", &cases)
    }

    pub fn apply(self, x: Tensor) -> Tensor {
        match self {
            Self::Clamp(low, high) => crate::math::activation::bounded(x, low, high),
            Self::Tanh => x.tanh(),
            Self::SignBit => x.sign_bit().convert(x.element()),
        }
    }
}

/// A result that is quantized per tensor, and the part of its range that an activation leaves.
pub struct Target<'q> {
    quantization: &'q Quantization,
    range: [i64; 2],
}

impl<'q> Target<'q> {
    pub fn new(quantization: Option<&'q Quantization>, activation: Activation) -> Option<Self> {
        let quantization = quantization.filter(|quantization| quantization.axis.is_none())?;
        let Activation::Clamp(low, high) = activation else { return None };
        let Quantization { min, max, scales, zero_points, .. } = quantization;
        let bound = |real: f64| {
            let steps = (real as f32 / scales[0] as f32).round() as i64;
            steps.saturating_add(zero_points[0]).clamp(*min, *max)
        };
        Some(Self { quantization, range: [bound(low), bound(high)] })
    }

    pub fn scale(&self) -> f64 {
        self.quantization.scales[0]
    }

    pub fn zero(&self) -> i64 {
        self.quantization.zero_points[0]
    }

    /// Stores wider integers that already count this result's steps and include its zero point.
    pub fn saturate<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.clamp(self.range[0], self.range[1]).convert(self.quantization.storage)
    }

    /// Stores i32 or i64 multiples of one scale, or of one for each index along `axis`.
    pub fn rescale<'b>(&self, x: Tensor<'b>, scales: &[f64], axis: Option<usize>) -> Tensor<'b> {
        debug_assert!(matches!(x.element(), I32 | I64) || x.builder.status().is_err());
        let multipliers: Vec<_> = scales.iter().map(|scale| scale / self.scale()).collect();
        let bits = self.quantization.storage.bits();
        self.saturate(fixed_point::scale(x, &multipliers, axis, self.zero(), bits))
    }
}

/// Converts by value, and applies an activation.
pub fn requantize<'b>(
    x: Value<'b>,
    to: Option<&Quantization>,
    activation: Activation,
) -> Tensor<'b> {
    match (x.steps(), Target::new(to, activation)) {
        _ if x.quantization == to && activation == Activation::NONE => x.stored,
        (Some(_), Some(target)) if x.quantization == to => target.saturate(x.stored),
        (Some(steps), Some(target)) => target.rescale(steps.centered(), &[steps.scale], None),
        _ => quantize(activation.apply(x.real()), to),
    }
}

/// An operand that must be there.
pub fn present<T: Copy>(values: &[Option<T>], position: usize) -> Result<T> {
    let value = values.get(position).copied().flatten();
    value.ok_or_else(|| Error::new(format!("expected a tensor as operand {position}")))
}

impl<'b> Source<'b> {
    /// Each operand as it is passed, unless it is absent.
    pub(super) fn passed(&self) -> Result<Vec<Option<Passed<'b>>>> {
        let mut values = self.values.iter();
        let operand = |ty: &'b Type| {
            require!(matches!(ty, Type::Tensor(_) | Type::Absent), "expected a tensor, found {ty}");
            let value = ty.as_tensor().and_then(|_| values.next());
            Ok(value.map(|&value| Passed { value, quantization: ty.quantization() }))
        };
        self.operand_types().map(operand).collect()
    }

    /// The operands, and absent ones after them up to `N`.
    pub(super) fn optional_inputs<const N: usize>(&self) -> Result<[Option<Value<'b>>; N]> {
        let (passed, mut values) = (self.passed()?, [None; N]);
        require!(passed.len() <= N, "expected at most {N} operands, found {}", passed.len());
        for (value, operand) in values.iter_mut().zip(passed) {
            *value = operand.map(|operand| self.loaded(operand)).transpose()?;
        }
        Ok(values)
    }

    fn loaded(&self, Passed { value, quantization }: Passed<'b>) -> Result<Value<'b>> {
        Ok(Value { stored: self.tensor(value)?, quantization })
    }

    pub(super) fn all_inputs(&self) -> Result<Vec<Value<'b>>> {
        let passed = self.passed()?;
        (0..passed.len()).map(|position| self.loaded(present(&passed, position)?)).collect()
    }

    pub(super) fn inputs<const N: usize>(&self) -> Result<[Value<'b>; N]> {
        let wrong = |all: Vec<_>| Error::new(format!("expected {N} operands, found {}", all.len()));
        self.all_inputs()?.try_into().map_err(wrong)
    }

    pub(super) fn result_quantization(&self) -> Result<Option<&'b Quantization>> {
        Ok(self.result_type(0)?.quantization())
    }

    /// The first result, if integer arithmetic can produce it.
    pub(super) fn target(&self) -> Result<Option<Target<'b>>> {
        Ok(Target::new(self.result_quantization()?, Activation::of(self)?))
    }

    /// The first result, from the real numbers that it stands for before its activation.
    pub(super) fn finish(&self, real: Tensor<'b>) -> Result<Tensor<'b>> {
        self.store_result(Activation::of(self)?.apply(real))
    }

    pub(super) fn store_result(&self, real: Tensor<'b>) -> Result<Tensor<'b>> {
        let quantization = self.result_quantization()?;
        if let Some(Quantization { axis: Some(axis), scales, .. }) = quantization {
            let fits = *axis < real.rank() && real.size(*axis).equals(scales.len())?;
            require!(fits, "{} has no dimension {axis} of size {}", real.ty(), scales.len());
        }
        Ok(quantize(real, quantization))
    }

    pub(super) fn on_reals(&self, tensorflow: &str) -> Result<Tensors<'b>> {
        let reals: Vec<_> = self.all_inputs()?.into_iter().map(Value::real).collect();
        let mut results = self.lower_as(tensorflow, &reals)?;
        results[0] = self.finish(results[0])?;
        Ok(results)
    }

    pub(super) fn on_stored(&self, tensorflow: &str) -> Result<Tensors<'b>> {
        let stored: Vec<_> = self.all_inputs()?.into_iter().map(|input| input.stored).collect();
        self.lower_as(tensorflow, &stored)
    }

    /// The operands, with the quantized ones stored as the result is.
    pub(super) fn aligned_inputs(&self) -> Result<Vec<Tensor<'b>>> {
        let to = self.result_quantization()?;
        let align = |x: Value<'b>| match x.quantization {
            Some(_) => requantize(x, to, Activation::NONE),
            None => x.stored,
        };
        Ok(self.all_inputs()?.into_iter().map(align).collect())
    }
}
