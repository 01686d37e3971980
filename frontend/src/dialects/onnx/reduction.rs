//! Reductions and running totals.

use hlo::ElementType::{F64, I64};
use hlo::ops::Binary;
use hlo::{Axes, Dim, Result, Sizes, Tensor};

use super::arguments::{axis, numbers, resized};
use super::movement::unflagged;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::sizes::at_most;
use crate::math::statistics::{self, Running};
use crate::math::{arithmetic, identity, rearrange, widely};

pub const OPS: &[Lowering] = &[
    one("ReduceSum", |op| reduce(op, |over, x| over.sum(x))),
    one("ReduceProd", |op| reduce(op, |over, x| over.reduce(x, Binary::Multiply))),
    one("ReduceMax", |op| reduce(op, |over, x| over.reduce(x, Binary::Maximum))),
    one("ReduceMin", |op| reduce(op, |over, x| over.reduce(x, Binary::Minimum))),
    one("ReduceMean", |op| reduce(op, Over::mean)),
    one("ReduceL1", |op| reduce(op, |over, x| over.sum(arithmetic::abs(x)))),
    one("ReduceSumSquare", |op| reduce(op, |over, x| widely(x, |x| over.sum(x * x)))),
    one("ReduceL2", |op| reduce(op, |over, x| in_floats(x, |x| over.sum(x * x).sqrt()))),
    one("ReduceLogSum", |op| reduce(op, |over, x| in_floats(x, |x| over.sum(x).log()))),
    one("ReduceLogSumExp", |op| reduce(op, |over, x| in_floats(x, |x| over.log_sum_exp(x)))),
    one("ArgMax", |op| position(op, Binary::Maximum)),
    one("ArgMin", |op| position(op, Binary::Minimum)),
    one("CumSum", |op| running(op, Binary::Add)),
    one("CumProd", |op| running(op, Binary::Multiply)),
    node!("LogCumSumExp", |op, [x]| {
        Running { axis: op.axis_or(0, x.rank())?, is_exclusive: false, is_reversed: false }
            .log_sum_exp(x)
    }),
];

fn in_floats<'b>(x: Tensor<'b>, formula: impl FnOnce(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    match x.element().is_float() {
        true => widely(x, formula),
        false => formula(x.convert(F64)).convert(x.element()),
    }
}

/// The axes of a reduction.
enum Over<'b> {
    Known(Axes),
    /// Whether data has chosen each axis. A result then repeats along those that it has.
    Flagged(Vec<Tensor<'b>>),
}

impl<'b> Over<'b> {
    fn reduce(&self, x: Tensor<'b>, by: Binary) -> Tensor<'b> {
        let flags = match self {
            Self::Known(axes) => return x.reduce(by, axes),
            Self::Flagged(flags) => flags,
        };
        // An empty axis gives an element too.
        let sizes = Sizes::from_iter(x.sizes().iter().map(|size| size.max(1)));
        let step = |x: Tensor<'b>, (axis, flag): (usize, &Tensor<'b>)| {
            flag.select(x.reduce(by, &[axis]).unreduce(&sizes, &[axis]), x)
        };
        flags.iter().enumerate().fold(resized(x, &sizes, identity(by, x)), step)
    }

    fn sum(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.reduce(x, Binary::Add)
    }

    fn mean(&self, x: Tensor<'b>) -> Tensor<'b> {
        match self {
            Self::Known(axes) => statistics::mean(x, axes),
            Self::Flagged(_) => in_floats(x, |x| self.sum(x) / self.sum(x.full_like(1))),
        }
    }

    fn log_sum_exp(&self, x: Tensor<'b>) -> Tensor<'b> {
        let greatest = self.reduce(x, Binary::Maximum);
        let shift = greatest.is_finite().select(greatest, 0);
        let spread = match self {
            Self::Known(axes) => shift.unreduce(&x.sizes(), axes),
            Self::Flagged(_) => resized(shift, &x.sizes(), 0),
        };
        self.sum((x - spread).exp()).log() + shift
    }
}

fn reduce<'b>(
    op: &Source<'b>,
    formula: fn(&Over<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let (x, list) = (op.needed(0)?, op.integer_list("axes", 1)?.unwrap_or_default());
    let (mut sizes, keeps) = (x.sizes(), op.flag_or("keepdims", true)?);
    if let Some(numbers) = numbers(&list) {
        let mut axes: Axes =
            numbers.iter().map(|&own| axis(own, x.rank())).collect::<Result<_>>()?;
        if axes.is_empty() && !op.is_set("noop_with_empty_axes")? {
            axes.extend(0..x.rank());
        }
        axes.sort_unstable();
        axes.dedup();
        axes.iter().for_each(|&axis| sizes[axis] = Dim::ONE);
        let reduced = formula(&Over::Known(axes), x);
        return Ok(if keeps { reduced.reshape(&sizes) } else { reduced });
    }
    let flags = op.axis_flags(&list, x.rank())?;
    for (size, flag) in sizes.iter_mut().zip(&flags) {
        *size =
            op.size_within(flag.select(1, op.builder.size(I64, *size)), size.max(1), "a size")?;
    }
    let reduced = resized(formula(&Over::Flagged(flags.clone()), x), &sizes, 0);
    let rank = x.rank().saturating_sub(list.len());
    if keeps {
        Ok(reduced)
    } else {
        rearrange::reshape(reduced, &unflagged(op, &x.sizes(), &flags, rank)?)
    }
}

fn position<'b>(op: &Source<'b>, extreme: Binary) -> Result<Tensor<'b>> {
    let x = op.needed(0)?;
    let axis = op.axis_or(0, x.rank())?;
    at_most(op.builder, 1, x.size(axis), || "an empty axis has no extreme".into())?;
    let place = if op.is_set("select_last_index")? {
        let from_end = statistics::position_of(x.reverse(&[axis]), extreme, axis);
        from_end.full_like(x.size(axis) - 1) - from_end
    } else {
        statistics::position_of(x, extreme, axis)
    };
    let place = place.convert(I64);
    Ok(if op.flag_or("keepdims", true)? { place.insert_axis(axis) } else { place })
}

fn running<'b>(op: &Source<'b>, by: Binary) -> Result<Tensor<'b>> {
    let [x, axis] = op.leading()?;
    let (is_exclusive, is_reversed) = (op.is_set("exclusive")?, op.is_set("reverse")?);
    op.along_axis(axis, [x.rank(); 2], |axis| {
        Ok(Running { axis, is_exclusive, is_reversed }.total(x, by))
    })
}
