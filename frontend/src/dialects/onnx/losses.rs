//! Losses for classes.

use hlo::ElementType::I64;
use hlo::ops::other_axes;
use hlo::{Axes, Result, Tensor};

use super::arguments::of_rank_at_least;
use super::{Lowering, many};
use crate::lower::Source;
use crate::math::activation::log_softmax;
use crate::math::indexing::gather;
use crate::math::widened;

pub const OPS: &[Lowering] = &[
    node!("NegativeLogLikelihoodLoss", |op, [scores]| loss(op, scores)?),
    many("SoftmaxCrossEntropyLoss", |op| {
        let scores = log_softmax(of_rank_at_least(op.needed(0)?, 2, "the scores")?, 1);
        Ok([loss(op, scores)?, scores][..].into())
    }),
];

/// Of the logarithms of probabilities, whose classes are on axis 1.
fn loss<'b>(op: &Source<'b>, scores: Tensor<'b>) -> Result<Tensor<'b>> {
    let (rank, labels) =
        (of_rank_at_least(scores, 2, "the scores")?.rank(), op.needed(1)?.convert(I64));
    let counts = match op.get("ignore_index") {
        Some(_) => labels.ne(op.integer("ignore_index")?),
        None => labels.eq(labels),
    };
    let labels = op.checked_positions(counts.select(labels, 0), scores.size(1))?;
    let rows = widened(scores).transpose(&[&other_axes(rank, &[1])[..], &[1]].concat());
    let picked = gather(rows, labels, rank - 1, rank - 1)?;
    let weights =
        op.given(2).map_or(Ok(picked.full_like(1)), |all| gather(widened(all), labels, 0, 0))?;
    let (losses, all) = (counts.select(-picked * weights, 0), Axes::from_iter(0..picked.rank()));
    let reduced = match op.word("reduction", &["mean", "sum", "none"])? {
        "mean" => losses.sum(&all) / counts.select(weights, 0).sum(&all),
        "sum" => losses.sum(&all),
        _ => losses,
    };
    Ok(reduced.convert(scores.element()))
}
