//! `tf.random.Generator`, whose state is a variable of i64 words: the counter, and then the key.

use hlo::ElementType::{F32, I64, U64};
use hlo::{Dim, Result, Tensor, require};

use super::variables::{exactly, update};
use super::{Lowering, on_values, only};
use crate::dialects::tf::arguments::of_rank;
use crate::dialects::tf::random::{self, BLOCKS_PER_NUMBER, Floats};
use crate::lower::{Source, Values};
use crate::math::distributions::Stream;
use crate::math::random::{Algorithm, skip};

/// The words of the largest state.
const WORDS: usize = 3;

pub const OPS: &[Lowering] = &[
    on_values("RngReadAndSkip", |op| {
        let before = skip_numbers(op)?;
        let padding = op.builder.zeros(before.ty().with_dims(&[WORDS - before.len()]));
        only(op.builder.concatenate(&[before, padding], 0))
    }),
    on_values("RngSkip", |op| skip_numbers(op).map(|_| Values::new())),
    on_values("StatefulUniform", |op| floats(op, Stream::uniform)),
    on_values("StatefulStandardNormalV2", |op| floats(op, Stream::normal)),
    on_values("StatefulTruncatedNormal", |op| floats(op, Stream::truncated_normal)),
    on_values("StatefulUniformFullInt", |op| {
        let [state, algorithm, shape] = exactly(op)?;
        let ty = random::ty(op, shape, U64)?;
        only(take(op, [state, algorithm], &ty.dims)?.bits(&ty))
    }),
    on_values("StatefulUniformInt", |op| {
        let [state, algorithm, shape, low, high] = exactly(op)?;
        let dims = op.open_shape(shape)?;
        only(random::between(op, take(op, [state, algorithm], &dims)?, &dims, [low, high])?)
    }),
];

/// The stream as the variable has it, which moves on by `blocks`.
fn advance<'b>(
    op: &Source<'b>,
    [state, algorithm]: [Tensor<'b>; 2],
    blocks: Tensor<'b>,
) -> Result<Stream<'b>> {
    let algorithm = random::algorithm(op, algorithm)?;
    let words = if algorithm == Algorithm::Philox { WORDS } else { 2 };
    require!(
        state.element() == I64 && state.rank() == 1 && state.len() >= words,
        "expected a state of at least {words} i64 words, found {}",
        state.ty()
    );
    let (key, rest) =
        (state.slice_axis(0, words - 1..words), state.slice_axis(0, words..state.len()));
    let before = op.builder.concatenate(&[key, state.slice_axis(0, 0..words - 1)], 0).convert(U64);
    let counter = skip(algorithm, before, blocks).slice_axis(0, 1..words).convert(I64);
    update(op, &[op.builder.concatenate(&[counter, key, rest], 0)])?;
    Ok(Stream { algorithm, state: before })
}

/// Returns the state from before.
fn skip_numbers<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [state, algorithm, count] = exactly(op)?;
    let blocks = of_rank(count, 0, "delta")?.convert(U64) * BLOCKS_PER_NUMBER;
    Ok(state.slice_axis(0, 0..advance(op, [state, algorithm], blocks)?.state.len()))
}

/// The stream for a tensor of numbers of this shape.
fn take<'b>(op: &Source<'b>, generator: [Tensor<'b>; 2], dims: &[Dim]) -> Result<Stream<'b>> {
    advance(op, generator, op.builder.size(U64, random::reserved(dims)))
}

fn floats<'b>(op: &Source<'b>, draw: Floats<'b>) -> Result<Values<'b>> {
    let [state, algorithm, shape] = exactly(op)?;
    let ty = random::ty(op, shape, F32)?;
    only(draw(take(op, [state, algorithm], &ty.dims)?, &ty)?)
}
