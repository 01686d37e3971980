//! Long sums of floats go in blocks, each of which starts from zero, so that no accumulator grows
//! until the terms are lost in it. The blocks depend on the shape alone.

use hlo::ElementType;
use hlo::ops::{Binary, Reduce};

use super::Schedule;
use super::nest::{Body, Extent, Level};
use crate::kernel::Val;
use crate::scalar;

/// The most terms that one accumulator takes in a row.
const MOST_SERIAL_TERMS: usize = 2048;
/// Ending a block of this many costs a product a few parts in a thousand.
const BLOCK_TERMS: usize = 1024;

/// What the values that a nest carries are sums of.
#[derive(Clone, Copy)]
pub struct Terms {
    element: ElementType,
    /// How many each of them takes in one step of the innermost loop.
    in_a_step: usize,
}

impl Terms {
    /// `None` unless they are floats: other sums are exact.
    pub fn new(element: ElementType, in_a_step: usize) -> Option<Self> {
        element.is_float().then_some(Self { element, in_a_step })
    }

    pub fn of(op: &Reduce) -> Option<Self> {
        let is_sum = op.body.as_monoid() == Some(Binary::Add);
        Self::new(op.body.ty(op.body.results()[0]).element, 1).filter(|_| is_sum)
    }
}

impl<'s> Schedule<'s> {
    /// As [`Self::nest`]. Given `terms`, the body only adds to what it carries. No two levels share
    /// an axis.
    pub(super) fn summing_nest(
        &mut self,
        tile: &[Extent],
        levels: &[Level],
        terms: Option<Terms>,
        initial: Vec<Val>,
        body: &mut Body<'_, 's>,
    ) -> Vec<Val> {
        let cut = terms.and_then(|terms| first_cut(tile, levels, terms.in_a_step));
        let (Some(terms), Some((cut, block))) = (terms, cut) else {
            return self.nest(tile, levels, initial, body);
        };
        let zeros = vec![self.identity(Binary::Add, terms.element); initial.len()];
        let (outer, blocks) = ([&levels[..cut], &[block]].concat(), Terms::new(terms.element, 1));
        self.summing_nest(tile, &outer, blocks, initial, &mut |s, part, totals| {
            let sums = s.nest(part, &levels[cut..], zeros.clone(), body);
            let add = |(total, sum)| {
                scalar::apply(s.e.b, &Binary::Add.into(), terms.element, &[total, sum])
            };
            totals.into_iter().zip(sums).map(add).collect()
        })
    }
}

/// If the sum is long: the level that is cut into blocks, and a level that takes a block at a time.
fn first_cut(tile: &[Extent], levels: &[Level], in_a_step: usize) -> Option<(usize, Level)> {
    let steps = |level: &Level| level.steps(tile);
    if levels.iter().map(steps).fold(in_a_step, usize::saturating_mul) <= MOST_SERIAL_TERMS {
        return None;
    }
    let mut inside = in_a_step;
    let cut = levels.iter().rposition(|level| {
        let is_too_long = inside.saturating_mul(steps(level)) > MOST_SERIAL_TERMS;
        inside *= if is_too_long { 1 } else { steps(level) };
        is_too_long
    })?;
    // A remainder would be a second copy of the loops within.
    let (count, ideal) = (steps(&levels[cut]), (BLOCK_TERMS / inside).max(1));
    let even = (ideal.div_ceil(2)..=ideal).rfind(|&block| count.is_multiple_of(block));
    Some((cut, levels[cut].times(even.unwrap_or(ideal))))
}
