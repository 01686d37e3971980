//! A transposed convolution has zeros between the elements of its input. Every `step`th result, which is
//! one phase, meets the real ones with the same taps, so each phase is a plain convolution.

use std::ops::Range;

use crate::ops::{Convolution, Padding, WindowAxis, other_axes};
use crate::{Dim, Sizes, Tensor};

const LEAST_MULTIPLICATIONS: usize = 1 << 20;
/// Up to so many phases of a convolution in groups stay apart, and so keep their few features.
const MOST_SEPARATE_PHASES: usize = 16;

/// Neighbouring phases that read the same inputs. They become the features of one convolution.
struct Run {
    /// Their first taps, counted from the kernel's end.
    taps: Range<usize>,
    /// How many taps each has.
    size: usize,
    /// The last input of the first result.
    last_input: i64,
}

fn runs(size: usize, step: usize, before: i64, joins: bool) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    for reach in (size as i64 - 1 - before..).take(step) {
        let (tap, last_input) =
            (reach.rem_euclid(step as i64) as usize, reach.div_euclid(step as i64));
        let size = size.saturating_sub(tap).div_ceil(step);
        match runs.last_mut() {
            Some(run) if joins && (run.size, run.last_input) == (size, last_input) => {
                run.taps.end += 1
            }
            _ => runs.push(Run { taps: tap..tap + 1, size, last_input }),
        }
    }
    runs
}

fn split<'b>(x: Tensor<'b>, axis: usize, parts: &[Dim]) -> Tensor<'b> {
    let dims = x.sizes();
    x.reshape(&[&dims[..axis], parts, &dims[axis + 1..]].concat())
}

fn moved(x: Tensor<'_>, from: usize, to: usize) -> Tensor<'_> {
    let mut order = other_axes(x.rank(), &[from]);
    order.insert(to, from);
    x.transpose(&order)
}

/// A convolution of a dilated input => one for each run of phases on one axis, interleaved
pub(super) fn skip_dilation(t: Tensor<'_>) -> Option<Tensor<'_>> {
    // Other rules have put the result's features last.
    let (op, [input, kernel]) =
        t.as_op::<Convolution, 2>().filter(|(op, _)| op.output.is_sorted())?;
    let phases = |axis: &WindowAxis| axis.padding.interior + 1;
    let suits = |axis: &WindowAxis| phases(axis) > 1 && axis.stride == 1 && axis.dilation == 1;
    let spatial = op.window.iter().position(suits)?;
    let (window, axis, last) = (op.window[spatial], spatial + 1, t.rank() - 1);
    let (step, size, before) =
        (phases(&window), window.size.fixed()?, window.padding.low.integer()?);
    let work = (t.count() * kernel.count() / t.size(last)).hint();
    if work < LEAST_MULTIPLICATIONS || t.size(axis).is_below(step) {
        return None;
    }
    let groups = Dim::from(op.feature_groups * op.batch_groups);
    let joins = groups == 1
        || op.window.iter().map(phases).fold(1, usize::saturating_mul) > MOST_SEPARATE_PHASES;
    let (count, features) = (t.size(axis).div_ceil(step), t.size(last) / groups);

    let mut whole_steps = vec![Padding::default(); t.rank()];
    whole_steps[spatial].low = (size.next_multiple_of(step) - size).into();
    let taps = size.div_ceil(step);
    let kernel =
        split(kernel.transpose(&op.kernel).pad(0, &whole_steps), last, &[groups, features]);
    let kernel = split(kernel, spatial, &[taps.into(), step.into()]);
    let convolve = |run: Run| {
        let (len, mut dims) = (Dim::from(run.taps.len()), t.sizes());
        dims[axis] = count;
        dims.insert(axis + 1, len);
        if run.size == 0 {
            return t.builder.zeros(t.ty().with_dims(&dims));
        }
        let own = kernel.slice_axis(spatial, taps - run.size..taps);
        let own = own.slice_axis(axis, step - run.taps.end..step - run.taps.start).reverse(&[axis]);
        let own = moved(own, axis, last + 1);
        let joined: Sizes =
            own.sizes()[..last].iter().copied().chain([groups * len * features]).collect();
        let low = run.size as i64 - 1 - run.last_input;
        let high = count + run.last_input - input.size(op.input[axis]);
        let mut op = Convolution { kernel: (0..t.rank()).collect(), ..op.clone() };
        op.window[spatial] =
            WindowAxis { padding: Padding::edges(low, high), ..WindowAxis::new(run.size, 1) };
        let result = t.builder.add(op, &[input, own.reshape(&joined)]);
        moved(split(result, last, &[groups, len, features]), last + 1, axis + 1).reshape(&dims)
    };
    let parts = Vec::from_iter(runs(size, step, before, joins).into_iter().map(convolve));
    let mut dims = t.sizes();
    dims[axis] = count * step;
    Some(
        t.builder
            .concatenate(&parts, axis + 1)
            .reshape(&dims)
            .slice_axis(axis, Dim::ZERO..t.size(axis)),
    )
}
