//! Long sums of floats go in blocks. The blocks depend on the shape alone.

use std::ops::Range;

use hlo::Dim;
use hlo::ops::{Binary, Reduce};
use machine::tuning::sums::{BLOCK_TERMS, MOST_SERIAL_TERMS};

use crate::schedule::{Level, Loops, Tail, span};

/// One, for a reduction that only adds floats. Others are exact, or must keep their order.
pub fn terms_in_a_step(op: &Reduce) -> Option<usize> {
    let is_float = op.body.ty(op.body.results()[0]).element.is_float();
    (is_float && op.body.as_monoid() == Some(Binary::Add)).then_some(1)
}

/// Loops with a level for each of `bounds`. If they sum floats, each accumulator takes
/// `in_a_step` terms in each turn of the innermost. An open length is taken at its greatest.
pub fn loops(
    bounds: Vec<(usize, Range<Dim>)>,
    step: impl Fn(usize) -> usize,
    mut in_a_step: Option<usize>,
    tail: impl Fn(usize) -> Tail,
) -> Loops {
    let mut levels: Vec<_> = bounds.iter().map(|&(axis, _)| Level::new(axis, step(axis))).collect();
    let mut stages = Vec::new();
    while let Some(terms) = in_a_step {
        let steps = |(level, (_, range)): (&Level, &(usize, Range<Dim>))| {
            // Longer blocks would overflow the arithmetic that clips them.
            let length = span(range)
                .fixed()
                .unwrap_or((span(range).greatest() as usize).min(hlo::Symbol::LIMIT));
            length.div_ceil(level.step)
        };
        let steps: Vec<_> = levels.iter().zip(&bounds).map(steps).collect();
        let Some((cut, block)) = first_cut(&steps, terms) else { break };
        let inner = levels.split_off(cut);
        levels.push(Level::new(inner[0].axis, inner[0].step * block));
        stages.insert(0, inner);
        in_a_step = Some(1);
    }
    stages.insert(0, levels);
    let len = |axis: usize| {
        bounds.iter().find(|bound| bound.0 == axis).map_or(Dim::ONE, |bound| span(&bound.1))
    };
    super::set_open_tails(stages.iter_mut().flatten(), len, tail);
    Loops { bounds, stages }
}

/// If the sum is long: the level that is cut into blocks, and how many of its steps make one.
fn first_cut(steps: &[usize], in_a_step: usize) -> Option<(usize, usize)> {
    let mut inside = in_a_step;
    let cut = steps.iter().rposition(|&count| {
        let is_too_long = inside.saturating_mul(count) > MOST_SERIAL_TERMS;
        inside *= if is_too_long { 1 } else { count };
        is_too_long
    })?;
    // A remainder would be a second copy of the loops within.
    let ideal = (BLOCK_TERMS / inside).max(1);
    let even = (ideal.div_ceil(2)..=ideal).rfind(|&block| steps[cut].is_multiple_of(block));
    Some((cut, even.unwrap_or(ideal)))
}
