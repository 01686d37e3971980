//! What an op means on quantized tensors, so that most lowerings never meet one.

use hlo::{ElementType, Result, require};

use crate::lower::{Lowering, OnQuantized, Source, Tensors};
use crate::math::quantization::{dequantize, quantize, short_of_overflow};
use crate::source::{Quantization, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantized {
    Refused,
    /// Dequantize, compute, quantize. All the types are per tensor, and differ only in their
    /// scales and zero points.
    Real,
    /// As `Real`, but the types may be per axis, if they and the result agree on the axis. Raw sums
    /// and biases, which a float could not hold, are added as integers.
    Sum,
    /// As `Real`, for an op that only compares and chooses: if the types are equal, it works on
    /// the stored integers.
    Ordered,
    /// The op moves stored integers, and all its quantized types are one per-tensor type.
    Stored,
    /// The lowering sees the stored integers, and reads the declared types itself.
    Own,
}

impl Lowering {
    pub const fn quantized(self, mode: Quantized) -> Self {
        use OnQuantized::Adapted;
        let on_quantized = match mode {
            Quantized::Refused => OnQuantized::Refused,
            Quantized::Real => Adapted(|op, row| op.lower_quantized(row, Quantized::Real)),
            Quantized::Sum => Adapted(|op, row| op.lower_quantized(row, Quantized::Sum)),
            Quantized::Ordered => Adapted(|op, row| op.lower_quantized(row, Quantized::Ordered)),
            Quantized::Stored => Adapted(|op, row| op.lower_quantized(row, Quantized::Stored)),
            Quantized::Own => OnQuantized::Own,
        };
        Self { on_quantized, ..self }
    }
}

impl<'b> Source<'b> {
    fn lower_quantized(mut self, lowering: &Lowering, mode: Quantized) -> Result<Tensors<'b>> {
        let types = self.operand_types().chain(self.result_types());
        let quantizations: Vec<_> = types.clone().filter_map(Type::quantization).collect();
        let last = quantizations[quantizations.len() - 1];
        let are_equal = quantizations.iter().all(|quantization| *quantization == last);
        let per_axis = || quantizations.iter().filter_map(|quantization| quantization.axis);
        if mode == Quantized::Sum {
            let has_axis =
                quantizations[..quantizations.len() - 1].iter().any(|q| q.axis.is_some());
            require!(
                has_axis == last.axis.is_some() && per_axis().all(|axis| Some(axis) == last.axis),
                "expected the operands and the result to be quantized along the same axis"
            );
        } else {
            require!(per_axis().count() == 0, "expected per-tensor quantization, found per-axis");
        }

        if mode == Quantized::Stored {
            let (operand, result) = (self.operand_type(0)?, self.result_type(0)?);
            require!(
                are_equal && operand.element == result.element,
                "expected the operands and the result to have the same scale and zero point"
            );
            return self.apply(lowering);
        }
        let is_alike = |ty: &Type| match ty.quantization() {
            Some(q) => (q.storage, q.expressed) == (last.storage, last.expressed),
            None => ty.as_tensor().is_some_and(|ty| ty.storage().ok() == Some(ElementType::Bool)),
        };
        require!(
            types.clone().all(is_alike),
            "expected all operands and results to be quantized, with one storage and expressed type"
        );
        if mode == Quantized::Sum && are_equal && last.is_accumulator() {
            let [x, y] = self.operands()?;
            // This also checks the shapes.
            self.apply(lowering)?;
            return Ok(smallvec::smallvec![short_of_overflow(x, y) + y]);
        }
        if mode == Quantized::Ordered && are_equal {
            return self.apply(lowering);
        }
        let operand_types = self.operand_types();
        convert_all(&mut self.operands, operand_types, dequantize);
        self.is_dequantized = true;
        let mut results = self.apply(lowering)?;
        convert_all(&mut results, self.result_types(), quantize);
        Ok(results)
    }
}

fn convert_all<'b>(
    tensors: &mut Tensors<'b>,
    types: impl Iterator<Item = &'b Type>,
    convert: fn(hlo::Tensor<'b>, &Quantization) -> hlo::Tensor<'b>,
) {
    for (tensor, ty) in tensors.iter_mut().zip(types) {
        *tensor = ty.quantization().map_or(*tensor, |quantization| convert(*tensor, quantization));
    }
}
