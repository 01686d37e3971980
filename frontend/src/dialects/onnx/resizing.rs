//! Interpolation on a regular grid, one axis at a time. Places are computed in f32.

use hlo::ElementType::{F32, F64, I32, I64};
use hlo::{Dim, Error, Result, Shape, Tensor, require};

use super::arguments::{along, axes, elements, integers};
use super::sampling::{cubic_weight, linear_weight};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::indexing::take;
use crate::math::{fractions, widened};

pub const OPS: &[Lowering] = &[one("Resize", resize), one("Upsample", resize)];

const TRANSFORMATIONS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];

/// What becomes of one axis.
struct Change<'b> {
    axis: usize,
    from: Dim,
    to: Dim,
    scale: Tensor<'b>,
    /// The start and the end of what is kept, as shares of the axis.
    region: [Tensor<'b>; 2],
}

fn changes<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<Vec<Change<'b>>> {
    let (builder, is_old) = (op.builder, op.opset() < 11 || op.op.name.ends_with("Upsample"));
    let given = |input: usize| op.given(input).filter(|x| !x.is_empty());
    let (float, size) = (|x: f64| builder.scalar(F32, x), |n: Dim| builder.size(F32, n));
    let chosen = match op.get("axes") {
        Some(_) => axes(&op.integers("axes")?, x.rank())?,
        None => (0..x.rank()).collect(),
    };
    let (count, mut all) = (chosen.len(), Vec::new());
    let region = match given(1)
        .filter(|_| transformation(op).is_ok_and(|mode| mode == "tf_crop_and_resize"))
    {
        Some(region) => elements(region.convert(F32), "the region")?,
        None => [vec![float(0.0); count], vec![float(1.0); count]].concat(),
    };
    let (mut scales, mut sizes) = match (given(if is_old { 1 } else { 2 }), given(3)) {
        (Some(scales), None) => (elements(scales, "the scales")?, None),
        (None, Some(sizes)) => (Vec::new(), Some(integers(sizes, "the sizes")?)),
        (None, None) if is_old => {
            (op.numbers_or_empty("scales")?.into_iter().map(float).collect(), None)
        }
        _ => return Err(Error::new("expected either scales or sizes")),
    };
    require!(
        sizes.as_ref().unwrap_or(&scales).len() == count && region.len() == 2 * count,
        "expected a scale or a size, and any region, for each of {count} axes"
    );
    if let Some(sizes) = &mut sizes {
        for (&wanted, &axis) in sizes.iter().zip(&chosen) {
            let (to, from) =
                (op.open_size(wanted, &format!("the size of axis {axis}"))?, x.size(axis));
            let whole = to.exact_quotient(from).filter(|times| !times.is_open());
            scales.push(whole.map_or_else(|| size(to) / size(from), size));
        }
        let policy =
            op.word("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
        let common = scales
            .iter()
            .copied()
            .reduce(|a, b| if policy == "not_larger" { a.min(b) } else { a.max(b) });
        if let Some(common) = common.filter(|_| policy != "stretch") {
            scales.fill(common);
            let rounded = |&axis: &usize| (common * x.size(axis) + 0.5).convert(I64);
            *sizes = chosen.iter().map(rounded).collect();
        }
    }
    for (i, &axis) in chosen.iter().enumerate() {
        let (from, scale) = (x.size(axis), scales[i]);
        let to = sizes.as_ref().map_or_else(|| scaled_size(from, scale), |sizes| sizes[i]);
        if sizes.is_none() && !builder.evaluate(scale).is_some_and(|scale| scale.f64(0) > 0.0) {
            op.check(scale.gt(0), "expected a positive scale, found {}", &[scale]);
        }
        let to = op.open_size(to, &format!("the size of axis {axis}"))?;
        all.push(Change { axis, from, to, scale, region: [region[i], region[count + i]] });
    }
    Ok(all)
}

fn scaled_size(size: Dim, scale: Tensor) -> Tensor {
    // The float that is nearest to a third, say, is not below it, and so divides exactly.
    let divisor =
        number(scale).map(|scale| (scale, scale.recip().round())).filter(|&(scale, parts)| {
            (2.0..1e5).contains(&parts)
                && scale == f64::from(1.0 / parts as f32)
                && scale * parts >= 1.0
        });
    match divisor.filter(|_| size.is_open()) {
        Some((_, parts)) => scale.builder.size(I64, size / parts as i64),
        None => fractions::to_integers(scale * size, I64),
    }
}

fn transformation(op: &Source) -> Result<&'static str> {
    match op.opset() < 11 || op.op.name.ends_with("Upsample") {
        true => Ok("asymmetric"),
        false => op.word("coordinate_transformation_mode", TRANSFORMATIONS),
    }
}

fn number(x: Tensor) -> Option<f64> {
    x.builder.evaluate(x).map(|known| known.f64(0))
}

impl<'b> Change<'b> {
    /// For each new element, its place among the old ones.
    fn places(&self, mode: &str) -> Tensor<'b> {
        let (builder, [start, end]) = (self.scale.builder, self.region);
        let steps = builder.iota(Shape::new(F32, &[self.to]), 0);
        let [old, new] = [self.from, self.to].map(|size| builder.size(F32, size));
        let centered = (steps + 0.5) / self.scale - 0.5;
        match mode {
            "asymmetric" => steps / self.scale,
            "tf_half_pixel_for_nn" => (steps + 0.5) / self.scale,
            "half_pixel" => centered,
            "half_pixel_symmetric" => old / 2 * (1 - new / (self.scale * old)) + centered,
            "pytorch_half_pixel" => new.gt(1).select(centered, 0),
            "align_corners" => steps * (old - 1) / (new - 1).max(1),
            _ => new.gt(1).select(
                start * (old - 1) + steps * (end - start) * (old - 1) / (new - 1),
                0.5 * (start + end) * (old - 1),
            ),
        }
    }

    fn take(&self, x: Tensor<'b>, positions: Tensor<'b>) -> Tensor<'b> {
        take(x, self.axis, positions.convert(I32).clamp(0, self.from - 1))
    }

    fn nearest(&self, op: &Source<'b>, x: Tensor<'b>, mode: &str) -> Result<Tensor<'b>> {
        let rounding = match op.opset() < 11 || op.op.name.ends_with("Upsample") {
            true => "simple",
            false => op.word(
                "nearest_mode",
                &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
            )?,
        };
        let repeats = match (mode, rounding) {
            ("asymmetric" | "tf_half_pixel_for_nn", "floor" | "simple") => true,
            ("half_pixel" | "pytorch_half_pixel", _) => rounding.starts_with("round"),
            _ => false,
        };
        let times =
            number(self.scale).filter(|times| repeats && times.fract() == 0.0 && *times < 1e6);
        if let Some(times) =
            times.map(|times| times as usize).filter(|&times| self.from * times == self.to)
        {
            let mut sizes = x.sizes();
            sizes.insert(self.axis + 1, times.into());
            let spread = x.unreduce(&sizes, &[self.axis + 1]);
            sizes.remove(self.axis + 1);
            sizes[self.axis] = self.to;
            return Ok(spread.reshape(&sizes));
        }
        let places = self.places(mode);
        Ok(self.take(
            x,
            match rounding {
                "round_prefer_floor" => (places - 0.5).ceil(),
                "round_prefer_ceil" => (places + 0.5).floor(),
                "floor" => places.floor(),
                "ceil" => places.ceil(),
                _ => self.scale.lt(1).select(places.ceil(), places.floor()),
            },
        ))
    }

    fn linear(&self, x: Tensor<'b>, mode: &str) -> Tensor<'b> {
        let places = self.places(mode).clamp(0, self.from - 1);
        let [before, after] = [places.floor(), places.ceil()].map(|at| self.take(x, at));
        let weight = (places - places.floor()).convert(x.element());
        before * along(1 - weight, self.axis, before) + after * along(weight, self.axis, before)
    }

    /// A weighted sum of the elements within `radius`, which widens as the axis shrinks if it is to
    /// prevent aliasing.
    fn filtered(
        &self,
        op: &Source<'b>,
        x: Tensor<'b>,
        mode: &str,
        radius: i32,
    ) -> Result<Tensor<'b>> {
        let (builder, widens) = (op.builder, op.is_set("antialias")?);
        let squeeze = if widens { self.scale.min(1) } else { builder.scalar(F32, 1.0) };
        let reach = (radius / squeeze).ceil();
        let taps =
            op.open_size(fractions::to_integers(reach * 2, I64), "the width of the filter")?;
        let places = self.places(mode).insert_axis(1);
        let positions = places.floor() - reach + 1 + builder.iota(Shape::new(F32, &[taps]), 0);
        let distances = (positions - places) * squeeze;
        let mut weights = match radius {
            1 => linear_weight(distances),
            _ => cubic_weight(distances, op.number_or("cubic_coeff_a", -0.75)?),
        };
        if op.is_set("exclude_outside")? {
            weights = (positions.ge(0) & positions.lt(self.from)).select(weights, 0);
        }
        let weights = (weights / weights.sum(&[1]).insert_axis(1)).convert(x.element());
        let taken = self.take(x, positions);
        Ok((taken * weights.broadcast(&taken.sizes(), &[self.axis, self.axis + 1]))
            .sum(&[self.axis + 1]))
    }
}

fn resize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, mode) = (op.needed(0)?, transformation(op)?);
    let (kind, crops) = (
        op.word("mode", &["nearest", "linear", "cubic", "bilinear"])?,
        mode == "tf_crop_and_resize",
    );
    let mut y = match kind {
        "nearest" => x,
        _ if x.element().is_float() => widened(x),
        _ => x.convert(if x.element().bits() > 16 { F64 } else { F32 }),
    };
    let mut changes = changes(op, x)?;
    changes.retain(|change| {
        let is_whole = change.region.map(number) == [Some(0.0), Some(1.0)];
        !(is_whole && change.from == change.to && number(change.scale) == Some(1.0))
    });
    for change in changes.iter().rev() {
        op.builder.status()?;
        y = match kind {
            "nearest" => change.nearest(op, y, mode)?,
            "cubic" => change.filtered(op, y, mode, 2)?,
            _ if op.is_set("antialias")? => change.filtered(op, y, mode, 1)?,
            _ => change.linear(y, mode),
        };
    }
    for change in changes.iter().filter(|_| crops) {
        let places = change.places(mode);
        let is_inside = along(places.ge(0) & places.le(change.from - 1), change.axis, y);
        y = is_inside.select(y, op.number_or("extrapolation_value", 0.0)?);
    }
    let rounds = !x.element().is_float()
        && y.element().is_float()
        && (kind == "cubic" || op.is_set("antialias")?);
    Ok(if rounds { y.round_to_even() } else { y }.convert(x.element()))
}
