//! What makes the float form keep a direct sum's guarantees.
//!
//! With tiles of 2x2, each result reads only its own window, zeros give zero and small whole numbers
//! stay exact. But within a window the taps are mixed, so its error follows the filter's total
//! magnitude and not each tap's, and infinities meet each other. So the weights are judged first,
//! when they are prepared, and a result that is not finite is summed again directly.

use hlo::ElementType::I32;
use hlo::ops::Binary;
use hlo::{Axes, Builder, Function, Result, Shape, Tensor};

use crate::invariants;
use crate::layout::reduction;

/// The axes of a kernel: two of taps, the input's features and the result's.
const TAPS: [usize; 2] = [0, 1];
const EACH_RESULT: [usize; 3] = [0, 1, 2];

/// The transforms' rounding errs by less than this, as a part of a filter's total magnitude.
const TRANSFORM_ERROR: f64 = 1.0 / (1 << 20) as f64;
/// Each input feature of the sum may add this much.
const ERROR_OF_A_TERM: f64 = 1.0 / (1 << 22) as f64;
/// Of trained weights, a few are next to zero by chance. More than one for this many input features
/// are so by design.
const FEATURES_FOR_A_WEAK_TAP: usize = 16;

/// A convolution of a padded image with a kernel.
pub type Way<'w> = &'w dyn for<'b> Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>;

/// The result of `tiled` wherever that is sound, and elsewhere that of `direct`. Which it is depends
/// only on the kernel and on the result's own window.
pub fn guarded<'b>(
    [image, kernel]: [Tensor<'b>; 2],
    is_fixed: bool,
    result: &Shape,
    [tiled, direct]: [Way; 2],
) -> Result<Tensor<'b>> {
    let types = [image.ty(), kernel.ty()];
    let attempts = [
        Builder::function(&types, |builder, _| vec![builder.full(result, f64::NAN)])?,
        Builder::function(&types, |_, x| vec![tiled(x[0], without_weak_taps(x[1]))])?,
    ];
    let attempt = choose(suits(kernel), attempts, &[image, kernel], &[false, is_fixed])?;

    let types = [image.ty(), kernel.ty(), result.clone()];
    let repairs = [
        Builder::function(&types, |_, x| vec![x[2].is_finite().select(x[2], direct(x[0], x[1]))])?,
        Builder::function(&types, |_, x| vec![x[2]])?,
    ];
    let axes: Axes = (0..result.rank()).collect();
    let is_finite = reduction::staged(attempt.is_finite(), Binary::And, &axes);
    choose(is_finite, repairs, &[image, kernel, attempt], &[false, is_fixed, false])
}

fn choose<'b>(
    takes_second: Tensor<'b>,
    branches: [Function; 2],
    operands: &[Tensor<'b>],
    fixed: &[bool],
) -> Result<Tensor<'b>> {
    Ok(invariants::hoist_from_branches(takes_second.convert(I32), &branches, fixed, operands)?[0])
}

/// For each tap, the total magnitude of its filter.
fn totals(kernel: Tensor<'_>) -> Tensor<'_> {
    kernel.abs().sum(&TAPS).unreduce(&kernel.sizes(), &TAPS)
}

/// Whether no tap is masked, and the signs of sums are safe. A tap is weak if the worst error could
/// outweigh it. Without one, terms of one sign have a sum of that sign, so weights that are all of
/// one sign may have none.
fn suits(kernel: Tensor<'_>) -> Tensor<'_> {
    let (totals, features) = (totals(kernel), kernel.dim(2));
    let worst_error = TRANSFORM_ERROR + (features + 12) as f64 * ERROR_OF_A_TERM;
    let allowed = features / FEATURES_FOR_A_WEAK_TAP;
    let is_weak = kernel.abs().lt(totals * worst_error).convert(I32);
    let weak = (kernel.eq(0.0) & totals.gt(0.0)).select(allowed + 1, is_weak).sum(&EACH_RESULT);
    let has_both_signs =
        kernel.reduce_min(&EACH_RESULT).lt(0.0) & kernel.reduce_max(&EACH_RESULT).gt(0.0);
    weak.le(has_both_signs.convert(I32) * allowed).all(&[0])
}

/// Raises a tap that the transforms would lose to the size of their error, so that it keeps its sign.
fn without_weak_taps(kernel: Tensor<'_>) -> Tensor<'_> {
    kernel.abs().max(totals(kernel) * TRANSFORM_ERROR).copy_sign(kernel)
}
