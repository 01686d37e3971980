//! Floats that are rounded as quantization would round them, and the old `Dequantize`.

use hlo::ElementType::F32;
use hlo::ops::other_axes;
use hlo::{Axes, Result, Tensor, require};

use super::arguments::{axis, last_axis, of_shape};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::fake_quantization::{self, Levels, Nudged};

pub const OPS: &[Lowering] = &[
    formula!("FakeQuantWithMinMaxArgs", |op, [x]| nudged(op, stated_range(op)?)?.round(x)),
    formula!("FakeQuantWithMinMaxVars", |op, [x, min, max]| {
        nudged(op, [min, max])?.round_by_dividing(x)
    }),
    formula!("FakeQuantWithMinMaxVarsPerChannel", |op, [x, min, max]| nudged(op, [min, max])?
        .round(x)),
    formula!("FakeQuantWithMinMaxArgsGradient", |op, [g, x]| nudged(op, stated_range(op)?)?
        .gradients(x, g)[0]),
    many("FakeQuantWithMinMaxVarsGradient", gradients),
    many("FakeQuantWithMinMaxVarsPerChannelGradient", gradients),
    formula!("QuantizeAndDequantize", |op, [x]| {
        let bound =
            |name| op.float_or(name, 0.0).map(|value| op.builder.scalar(x.element(), value));
        symmetric(op, [x, bound("input_min")?, bound("input_max")?], None, false)?
    }),
    one("QuantizeAndDequantizeV2", |op| symmetric(op, op.operands()?, None, false)),
    formula!("QuantizeAndDequantizeV3", |op, [x, min, max, bits]| {
        symmetric(op, [x, min, max], Some(op.const_integer(bits, "num_bits")?), true)?
    }),
    one("QuantizeAndDequantizeV4", |op| symmetric(op, op.operands()?, None, false)),
    formulas!("QuantizeAndDequantizeV4Grad", |op, [g, x, min, max]| {
        let [low, high] = per_channel(x, channel_axis(op, "axis", x)?, [min, max])?;
        [(x.ge(low) & x.le(high)).select(g, 0), min.full_like(0), max.full_like(0)]
    }),
    one("Dequantize", dequantize),
];

/// The axis that has parameters for each index. The attribute is -1 if one set serves all.
pub fn channel_axis(op: &Source, name: &str, x: Tensor) -> Result<Option<usize>> {
    let value = op.integer_or(name, -1)?;
    (value != -1).then(|| axis(value, x.rank())).transpose()
}

/// Parameters in a shape that broadcasts to that of `x`.
pub fn per_channel<'b>(
    x: Tensor<'b>,
    axis: Option<usize>,
    parameters: [Tensor<'b>; 2],
) -> Result<[Tensor<'b>; 2]> {
    let spread = |values: Tensor<'b>| match axis {
        Some(axis) if values.rank() > 0 => {
            Ok(of_shape(values, &[x.size(axis)], "the parameters of the channels")?
                .broadcast(&x.sizes(), &[axis]))
        }
        _ => Ok::<_, hlo::Error>(values.to_scalar()),
    };
    Ok([spread(parameters[0])?, spread(parameters[1])?])
}

fn stated_range<'b>(op: &Source<'b>) -> Result<[Tensor<'b>; 2]> {
    let (min, max) = (op.float_or("min", -6.0)?, op.float_or("max", 6.0)?);
    require!(min < max, "expected `min` below `max`, found {min} and {max}");
    Ok([min, max].map(|bound| op.builder.scalar(F32, bound)))
}

fn nudged<'b>(op: &Source<'b>, range: [Tensor<'b>; 2]) -> Result<Nudged<'b>> {
    let bits = op.integer_or("num_bits", 8)?;
    require!((2..=16).contains(&bits), "expected `num_bits` from 2 to 16, found {bits}");
    let low = i64::from(op.flag_or("narrow_range", false)?);
    Ok(Nudged::new(range, Levels { low, high: (1 << bits) - 1 }))
}

fn gradients<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [g, x, min, max] = op.operands()?;
    let axes: Axes = match min.rank() {
        0 => (0..x.rank()).collect(),
        _ => other_axes(x.rank(), &[last_axis(x)?]),
    };
    let [inside, below, above] = nudged(op, [min, max])?.gradients(x, g);
    Ok([inside, below.sum(&axes), above.sum(&axes)][..].into())
}

fn symmetric<'b>(
    op: &Source<'b>,
    [x, min, max]: [Tensor<'b>; 3],
    bits: Option<i64>,
    has_range_by_default: bool,
) -> Result<Tensor<'b>> {
    let bits = bits.map_or_else(|| op.integer_or("num_bits", 8), Ok)?;
    require!((1..=62).contains(&bits), "expected `num_bits` from 1 to 62, found {bits}");
    let levels = match op.flag_or("signed_input", true)? {
        true => {
            let half = 1 << (bits - 1);
            Levels { low: i64::from(op.flag_or("narrow_range", false)?) - half, high: half - 1 }
        }
        false => Levels { low: 0, high: (1 << bits) - 1 },
    };
    let (channel, has_range) =
        (channel_axis(op, "axis", x)?, op.flag_or("range_given", has_range_by_default)?);
    if has_range {
        op.check(min.le(max), "the least of the range is above its greatest", &[]);
    }
    let others = other_axes(x.rank(), channel.as_slice());
    let range = if has_range { [min, max] } else { [x.reduce_min(&others), x.reduce_max(&others)] };
    let ties_go_up =
        op.choice_or_first("round_mode", &[("HALF_TO_EVEN", false), ("HALF_UP", true)])?;
    let round = |x: Tensor<'b>| if ties_go_up { (x + 0.5).floor() } else { x.round_to_even() };
    let [low, high] = per_channel(x, channel, range)?;
    let y = fake_quantization::symmetric(x, [low, high], levels, has_range, round);
    // Only the newest version stops the gradient outside the range that it is given.
    if op.op.name.ends_with("V4") && has_range {
        return Ok(y.with_slopes(|| [[x, x.ge(low) & x.le(high)]]));
    }
    Ok(y.sloping_as(x))
}

fn dequantize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    #[derive(Clone, Copy)]
    enum Mode {
        MinCombined,
        MinFirst,
        Scaled,
    }
    let [x, min, max] = op.operands()?;
    require!(x.element().is_integer(), "expected quantized integers, found {}", x.ty());
    let [min, max] = per_channel(x, channel_axis(op, "axis", x)?, [min, max])?;
    let (x, (low, high)) = (x.convert(F32), x.element().integer_range());
    let step = (max - min) / (high - low);
    let modes = [
        ("MIN_COMBINED", Mode::MinCombined),
        ("MIN_FIRST", Mode::MinFirst),
        ("SCALED", Mode::Scaled),
    ];
    let real = match op.choice_or_first("mode", &modes)? {
        Mode::MinCombined => (x - low) * step + min,
        Mode::MinFirst => {
            (x - low) * step + step.eq(0).select(min, (min / step).round_away_from_zero() * step)
        }
        Mode::Scaled if low == 0 => x * (max / high),
        Mode::Scaled => {
            x * (max / high).max(min / (low + i128::from(op.flag_or("narrow_range", false)?)))
        }
    };
    Ok(real.convert(op.element_or("dtype", F32)?))
}
