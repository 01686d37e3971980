//! Means, the places of extremes, running totals, and searches in sorted rows.

use hlo::ElementType::{I64, U64};
use hlo::ops::{Binary, Padding, ReduceWindow, WindowAxis};
use hlo::{Builder, Dim, Kind, Operand, Region, Result, Tensor, Type};

use super::indexing::{gather, index_type};
use super::loops::repeat_while;
use super::{identity, on_floats, widely};

/// Integers are summed in 64 bits, and their mean is rounded towards zero.
pub fn mean<'b>(x: Tensor<'b>, axes: &[usize]) -> Tensor<'b> {
    let count: Dim = axes.iter().map(|&axis| x.size(axis)).product();
    let exactly = |wide| (x.convert(wide).sum(axes) / count.max(1)).convert(x.element());
    match x.element().kind() {
        Kind::Signed => exactly(I64),
        Kind::Unsigned => exactly(U64),
        _ => widely(x, |x| x.sum(axes) / count),
    }
}

/// The first place of the maximum or the minimum along an axis. NaN is passed over. Two plain
/// reductions vectorize, which one over pairs of a value and a place would not.
pub fn position_of(x: Tensor, extreme: Binary, axis: usize) -> Tensor {
    let x = if x.element().is_float() { x.is_nan().select(identity(extreme, x), x) } else { x };
    let best = x.reduce(extreme, &[axis]).unreduce(&x.sizes(), &[axis]);
    let places = x.builder.iota(x.ty().with_element(index_type(x.size(axis))), axis);
    x.eq(best).select(places, x.size(axis)).reduce_min(&[axis])
}

/// Combines each element with all those before it along an axis.
pub struct Running {
    pub axis: usize,
    /// Whether an element is left out of its own total.
    pub is_exclusive: bool,
    pub is_reversed: bool,
}

impl Running {
    fn apply<'b>(&self, x: Tensor<'b>, initial: Tensor<'b>, body: Result<Region>) -> Tensor<'b> {
        let size = x.size(self.axis);
        let body = match x.builder.status().and(body) {
            Ok(body) if size != 0 => body,
            Ok(_) => return x,
            Err(error) => return x.builder.fail(error),
        };
        // A window needs an element, even where an open axis has none.
        let length = size.max(1);
        let before = |low: Dim, high: Dim| {
            if self.is_reversed { Padding::edges(high, low) } else { Padding::edges(low, high) }
        };
        let mut shift = vec![Padding::default(); x.rank()];
        if self.is_exclusive {
            shift[self.axis] = before(Dim::ONE, -Dim::ONE);
        }
        shift[self.axis].high += length - size;
        let mut window = vec![WindowAxis::new(1, 1); x.rank()];
        window[self.axis] =
            WindowAxis { padding: before(length - 1, Dim::ZERO), ..WindowAxis::new(length, 1) };
        let totals =
            x.builder.add(ReduceWindow { window, body }, &[x.pad(initial, &shift), initial]);
        totals.slice_axis(self.axis, Dim::ZERO..size)
    }

    pub fn total<'b>(&self, x: Tensor<'b>, op: Binary) -> Tensor<'b> {
        widely(x, |x| self.apply(x, identity(op, x), Region::binary(op, x.element())))
    }

    pub fn log_sum_exp<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        on_floats(x, |x| {
            let body = Builder::function(&vec![Type::scalar(x.element()); 2], |_, x| {
                // Equal infinities have no difference.
                let gap = x[0].eq(x[1]).select(0, -(x[0] - x[1]).abs());
                vec![x[0].max(x[1]) + gap.exp().log1p()]
            });
            self.apply(x, identity(Binary::Maximum, x), body.map(Region::from))
        })
    }
}

/// Which side of its equals a value goes to. NaN equals everything.
#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
}

/// For each of a matrix of values, how many elements of the same row of `sorted` go before it.
pub fn search<'b>(sorted: Tensor<'b>, values: Tensor<'b>, side: Side) -> Result<Tensor<'b>> {
    let (builder, size) = (values.builder, sorted.size(1));
    let element = index_type(size.greatest().saturating_mul(2));
    let none = builder.zeros(values.ty().with_element(element));
    if let Some(size) = size.fixed() {
        let steps = (0..size.checked_ilog2().map_or(0, |last| last + 1)).rev();
        return steps.map(|bit| 1usize << bit).try_fold(none, |count, step| {
            probe([sorted, values, count], [step - 1, step, size], side)
        });
    }
    let size = builder.size(element, size);
    let first =
        size.full_like(1) << (element.bits() as i32 - 1 - size.max(1).count_leading_zeros());
    let [count, _] = repeat_while(
        [none, first],
        [sorted.padded_to(&[sorted.size(0), sorted.size(1).max(1)]), values, size],
        |[_, step], _| step.gt(0),
        |[count, step], [sorted, values, size]| {
            Ok([probe([sorted, values, count], [step - 1, step, size], side)?, step >> 1])
        },
    )?;
    Ok(count)
}

/// Adds `step` to the counts that it does not take past their values. `last` is `step - 1`.
fn probe<'b>(
    [sorted, values, count]: [Tensor<'b>; 3],
    [last, step, size]: [impl Operand<'b>; 3],
    side: Side,
) -> Result<Tensor<'b>> {
    let probed = gather(sorted, count + last, 1, 1)?;
    let is_before = match side {
        Side::Left => probed.lt(values),
        Side::Right => !values.lt(probed),
    };
    Ok((is_before & (count + step).le(size)).select(count + step, count))
}
