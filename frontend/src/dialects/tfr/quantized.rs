//! The helpers with which a definition computes on quantized tensors.

use hlo::ElementType::{F32, I32};
use hlo::ops::Unary;
use hlo::{Builder, Error, Literal, Result, Type};

use super::value::Known;
use crate::source::Attribute;

pub fn evaluate<'b>(
    builder: &'b Builder,
    op: &str,
    operands: &[Known<'b>],
) -> Result<Vec<Known<'b>>> {
    let results = match (op, operands) {
        ("tfr.quant_raw_data", [x]) => return Ok(vec![x.map(|item| item.tensor.into())]),
        ("tfr.quant_qparam", [x]) => {
            let quantization = x.item()?.quantization.as_ref();
            let quantization = quantization.ok_or_else(|| x.unexpected("quantized elements"))?;
            let dims = Vec::from_iter(quantization.axis.map(|_| quantization.scales.len()));
            let scales =
                Literal::from_f64s(Type::new(F32, &dims), quantization.scales.iter().copied());
            let zero_points = quantization.zero_points.iter().map(|&zero| zero.into());
            vec![
                builder.constant(scales),
                builder.constant(Literal::from_i128s(Type::new(I32, &dims), zero_points)),
            ]
        }
        ("tfr.quant_scale_factor", [output, Known::List(scales)]) if scales.len() == 2 => {
            vec![scales[0].tensor * scales[1].tensor / output.float()?]
        }
        ("tfr.quant_rescale", [x, factor, zero_point]) => {
            let scaled = x.item()?.tensor.convert(F32) * factor.item()?.tensor;
            vec![(scaled.unary(Unary::RoundToEven) + zero_point.float()?).convert(I32)]
        }
        ("tfr.quant_act_range", [activation, scale, zero_point]) => {
            let bounds = match activation.decoded("the name of an activation", Attribute::text)? {
                "" | "NONE" => [f32::NEG_INFINITY, f32::INFINITY],
                "RELU" => [0.0, f32::INFINITY],
                "RELU6" => [0.0, 6.0],
                "RELU_N1_TO_1" => [-1.0, 1.0],
                _ => return Err(activation.unexpected("NONE, RELU, RELU6 or RELU_N1_TO_1")),
            };
            let (scale, zero_point) = (scale.float()? as f32, zero_point.float()? as f32);
            let stored = |bound: f32| ((bound / scale).round() + zero_point) as i8;
            bounds.map(|bound| builder.integer(I32, stored(bound).into())).into()
        }
        _ => return Err(Error::new("a composite does not support this op with these operands")),
    };
    Ok(results.into_iter().map(Known::from).collect())
}
