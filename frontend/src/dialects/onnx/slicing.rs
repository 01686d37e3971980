//! Ops that crop or pad.

use hlo::ElementType::I64;
use hlo::ops::Padding;
use hlo::{Dim, Result, Tensor, require};

use super::arguments::{axes, counting, from_start, integers, known, numbers, scalar};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::arithmetic::floor_remainder;
use crate::math::indexing::take;
use crate::math::rearrange::Mirror;
use crate::math::selection::{Selection, Span};
use crate::math::sizes;

pub const OPS: &[Lowering] = &[one("Slice", slice), one("Pad", pad), one("CenterCropPad", center)];

/// Settings for some axes as settings for all, with `defaults` for the others.
fn for_each_axis<'b, const N: usize>(
    op: &Source<'b>,
    chosen: Option<Vec<Tensor<'b>>>,
    lists: [&[Tensor<'b>]; N],
    defaults: [i64; N],
    rank: usize,
) -> Result<Vec<[Tensor<'b>; N]>> {
    let integer = |value: i64| op.builder.integer(I64, value.into());
    let chosen = chosen.unwrap_or_else(|| (0..lists[0].len() as i64).map(integer).collect());
    require!(lists.iter().all(|list| list.len() == chosen.len()), "the inputs differ in length");
    let mut all = vec![defaults.map(integer); rank];
    if let Some(numbers) = numbers(&chosen) {
        for (position, axis) in axes(&numbers, rank)?.into_iter().enumerate() {
            all[axis] = lists.map(|list| list[position]);
        }
        return Ok(all);
    }
    let count = op.axis_flags(&chosen, rank)?.iter().fold(integer(0), |n, x| n + x.convert(I64));
    op.check(count.eq(chosen.len()), "expected distinct axes", &[]);
    for (position, &axis) in chosen.iter().enumerate() {
        for (own, settings) in all.iter_mut().enumerate() {
            let is_meant = from_start(axis, rank).eq(own);
            *settings = std::array::from_fn(|i| is_meant.select(lists[i][position], settings[i]));
        }
    }
    Ok(all)
}

fn slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (mut x, starts, ends) =
        (op.needed(0)?, op.needed_list("starts", 1)?, op.needed_list("ends", 2)?);
    let ones = || vec![op.builder.integer(I64, 1); starts.len()];
    let steps = op.integer_list("steps", 4)?.unwrap_or_else(ones);
    let (chosen, whole) = (op.integer_list("axes", 3)?, [0, i64::MAX, 1]);
    let settings = for_each_axis(op, chosen, [&starts, &ends, &steps], whole, x.rank())?;
    let mut selection = Selection::default();
    for (axis, [start, end, step]) in settings.into_iter().enumerate() {
        let (size, stride) = (x.size(axis), known(step).and_then(Dim::integer));
        require!(stride != Some(0), "a step must not be 0");
        // Going down, the start stays on the axis, and the greatest integers mean no end.
        let is_endless = |end: Dim| end == i64::MAX || end == i32::MAX;
        let start = match known(start) {
            _ if stride > Some(0) => start,
            Some(at) if !at.is_below(-size) => start,
            _ => start.max(-size),
        };
        let bounds = [Some(start), Some(end).filter(|&end| !known(end).is_some_and(is_endless))];
        selection.keep(match stride {
            Some(stride) => op.span(bounds, stride, size, axis)?,
            None => {
                x = op.strided_by_data(x, axis, bounds, step)?;
                Span::new(op.builder.integer(I64, 0), x.size(axis))
            }
        });
    }
    Ok(selection.read(x))
}

fn pad<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (mut x, pads) = (op.needed(0)?, op.needed_list("pads", 1)?);
    let (chosen, (lows, highs)) = (op.integer_list("axes", 3)?, pads.split_at(pads.len() / 2));
    require!(
        chosen.is_some() || lows.len() == x.rank(),
        "expected two pads for each axis of {}",
        x.ty()
    );
    let margins = for_each_axis(op, chosen, [lows, highs], [0, 0], x.rank())?;
    let mode = op.word("mode", &["constant", "reflect", "edge", "wrap"])?;
    let fill = match op.given(2).filter(|value| !value.is_empty()) {
        Some(value) => scalar(value, "the constant value")?,
        None => op.builder.scalar(x.element(), op.number_or("value", 0.0)?),
    };
    let (mut padding, mut mirrored) =
        (vec![Padding::default(); x.rank()], vec![[Dim::ZERO; 2]; x.rank()]);
    for (axis, margins) in margins.into_iter().enumerate() {
        match (margins.map(known), mode) {
            ([Some(Dim::ZERO), Some(Dim::ZERO)], _) => {}
            ([Some(low), Some(high)], "constant") => padding[axis] = Padding::edges(low, high),
            ([Some(low), Some(high)], "reflect")
                if [low, high].iter().all(|n| n.is_at_least(0) && n.is_below(x.size(axis))) =>
            {
                mirrored[axis] = [low, high];
            }
            _ => x = pad_by_positions(op, x, axis, margins, (mode, fill))?,
        }
    }
    op.builder.status()?;
    Mirror { margins: mirrored, skipped: 1 }.pad(x.pad(fill, &padding))
}

/// Negative margins crop the axis before the others extend what is left.
fn pad_by_positions<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    axis: usize,
    [low, high]: [Tensor<'b>; 2],
    (mode, fill): (&str, Tensor<'b>),
) -> Result<Tensor<'b>> {
    if mode == "constant" {
        return op.padded_by_data(x, fill, axis, [low, high, low.full_like(0)]);
    }
    let count =
        op.open_size(low + high + x.size(axis), &format!("the padded size of axis {axis}"))?;
    let left = low.min(0) + high.min(0) + x.size(axis);
    let places = counting(op, count) - low.max(0);
    sizes::at_most(op.builder, count.min(1), x.size(axis), || {
        "an empty axis cannot be padded so".into()
    })?;
    let sources = match mode {
        "edge" => places.clamp(0, left - 1),
        "wrap" => floor_remainder(places, left.max(1)),
        _ => {
            let period = (2 * left - 2).max(1);
            let place = floor_remainder(places, period);
            place.min(period - place)
        }
    };
    Ok(take(x, axis, sources - low.min(0)))
}

fn center<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [mut x, shape] = op.leading()?;
    let chosen = match op.get("axes") {
        Some(_) => axes(&op.integers("axes")?, x.rank())?,
        None => (0..x.rank()).collect(),
    };
    let shape = integers(shape, "the shape")?;
    require!(shape.len() == chosen.len(), "expected a size for each of {} axes", chosen.len());
    for (axis, size) in chosen.into_iter().zip(shape) {
        let change = size - x.size(axis);
        let margins = [change / 2, change - change / 2];
        x = pad_by_positions(
            op,
            x,
            axis,
            margins,
            ("constant", op.builder.integer(x.element(), 0)),
        )?;
    }
    Ok(x)
}
