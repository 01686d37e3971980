//! Counter-based random bits (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3"), with
//! keys, counters and outputs arranged as XLA arranges them, and distributions made from them.

use std::f64::consts::SQRT_2;

use hlo::ElementType::{F32, F64, U32, U64};
use hlo::{Dim, Dims, Operand, Shape, Tensor};

use super::{bits, expected, special};

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    ThreeFry,
    Philox,
}

fn split(x: Tensor) -> [Tensor; 2] {
    [x.convert(U32), (x >> 32).convert(U32)]
}

fn join<'b>(low: Tensor<'b>, high: Tensor<'b>) -> Tensor<'b> {
    low.convert(U64) | (high.convert(U64) << 32)
}

/// ThreeFry 2x32, 20 rounds.
fn three_fry<'b>([k0, k1]: [Tensor<'b>; 2], [a, b]: [Tensor<'b>; 2]) -> [Tensor<'b>; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [k0, k1, k0 ^ k1 ^ 0x1BD1_1BDA];
    let (mut a, mut b) = (a + k0, b + k1);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            a = a + b;
            b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
        }
        (a, b) = (a + keys[group % 3], b + (keys[(group + 1) % 3] + group));
    }
    [a, b]
}

/// Philox 4x32, 10 rounds.
fn philox<'b>(mut key: [Tensor<'b>; 2], mut x: [Tensor<'b>; 4]) -> [Tensor<'b>; 4] {
    for _ in 0..10 {
        let [low0, high0] = split(x[0].convert(U64) * 0xD251_1F53u32);
        let [low1, high1] = split(x[2].convert(U64) * 0xCD9E_8D57u32);
        x = [high1 ^ x[1] ^ key[0], low1, high0 ^ x[3] ^ key[1], low0];
        key = [key[0] + 0x9E37_79B9u32, key[1] + 0xBB67_AE85u32];
    }
    x
}

/// From a state of u64 words, the next state and a tensor of type `ty`.
pub fn generate<'b>(
    algorithm: Algorithm,
    state: Tensor<'b>,
    ty: impl Into<Shape>,
) -> (Tensor<'b>, Tensor<'b>) {
    let ty = ty.into();
    let Some(unsigned) = bits::unsigned(ty.element) else {
        return (state, expected("integer or IEEE float", state.builder.zeros(ty)));
    };
    let is_wide = unsigned == U64;
    let (state, words) = match algorithm {
        Algorithm::ThreeFry => match ty.needed() {
            Ok(ty) => three_fry_words(state, &ty.dims, is_wide),
            Err(error) => (state, state.builder.fail(error)),
        },
        Algorithm::Philox => philox_words(state, &ty.dims, is_wide),
    };
    (state, words.convert(unsigned).bitcast(ty.element))
}

fn counters(first: Tensor, count: usize) -> Tensor {
    first.builder.iota(Shape::new(U64, &[count]), 0) + first
}

fn three_fry_words<'b>(
    state: Tensor<'b>,
    dims: &[usize],
    is_wide: bool,
) -> (Tensor<'b>, Tensor<'b>) {
    let (builder, key, counter) = (state.builder, state.index_axis(0, 0), state.index_axis(0, 1));
    // Two 32-bit outputs lie side by side along the first even axis, or else the longest.
    let full = if dims.is_empty() { Dims::from_elem(1, 1) } else { dims.into() };
    let longest = full.iter().position(|size| Some(size) == full.iter().max());
    let axis = full.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
    let mut blocks = full.clone();
    if !is_wide {
        blocks[axis] = blocks[axis].div_ceil(2);
    }
    let count = blocks.iter().product();
    let [a, b] = three_fry(split(key), split(counters(counter, count).reshape(&blocks)));
    blocks[axis] *= 2;
    let words = match is_wide {
        true => join(a, b),
        false => builder.stack(&[a, b], axis + 1).reshape(&blocks).slice_axis(axis, 0..full[axis]),
    };
    (builder.stack(&[key, counter + count], 0), words.reshape(dims))
}

/// The key, and the two halves of the counter once it has advanced by `steps`.
fn philox_state<'b>(state: Tensor<'b>, steps: impl Operand<'b>) -> [Tensor<'b>; 3] {
    // A state of two words uses its key as the upper half of the counter too.
    let [key, low, high] = [0, 1, 2].map(|word| state.index_axis(0, word % state.len()));
    [key, low + steps, high + (low + steps).lt(low).convert(U64)]
}

/// The blocks that lie `offsets` after the counter, each along a new last axis: two u64 words if
/// `is_wide`, and else four u32 words.
pub fn philox_blocks<'b>(state: Tensor<'b>, offsets: Tensor<'b>, is_wide: bool) -> Tensor<'b> {
    let [key, [c0, c1], [c2, c3]] = philox_state(state, offsets).map(split);
    let x = philox(key, [c0, c1, c2, c3]);
    let words = if is_wide { &[join(x[0], x[1]), join(x[2], x[3])][..] } else { &x };
    state.builder.stack(words, offsets.rank())
}

fn philox_words<'b>(state: Tensor<'b>, dims: &[Dim], is_wide: bool) -> (Tensor<'b>, Tensor<'b>) {
    let (builder, length) = (state.builder, dims.iter().product::<Dim>());
    let count = length.div_ceil(if is_wide { 2 } else { 4 });
    let blocks = philox_blocks(state, builder.iota(Shape::new(U64, &[count]), 0), is_wide);
    let words = blocks.reshape(&[blocks.count()]).slice_axis(0, Dim::ZERO..length).reshape(dims);
    (builder.stack(&philox_state(state, count)[..state.len()], 0), words)
}

fn stream_bits<'b>(state: Tensor<'b>, dims: &[impl Into<Dim> + Copy]) -> Tensor<'b> {
    generate(Algorithm::Philox, state, Shape::new(U64, dims)).1
}

/// The state once `blocks` more have been taken from it.
pub fn skip<'b>(algorithm: Algorithm, state: Tensor<'b>, blocks: Tensor<'b>) -> Tensor<'b> {
    match algorithm {
        Algorithm::Philox => state.builder.stack(&philox_state(state, blocks)[..state.len()], 0),
        Algorithm::ThreeFry => {
            state.builder.stack(&[state.index_axis(0, 0), state.index_axis(0, 1) + blocks], 0)
        }
    }
}

/// Evenly spaced numbers in [0, 1), exact in the type of `like` and computed in f32 or f64.
fn fractions<'b>(bits: Tensor<'b>, like: Tensor<'b>) -> Tensor<'b> {
    let digits = like.element().float_format().map_or(0, |format| format.mantissa_bits) + 1;
    (bits >> (64 - digits)).convert(if like.element() == F64 { F64 } else { F32 })
        / (1u64 << digits)
}

/// In `[low, high)`.
pub fn uniform<'b>(
    stream: Tensor<'b>,
    low: Tensor<'b>,
    high: Tensor<'b>,
    dims: &[impl Into<Dim> + Copy],
) -> Tensor<'b> {
    let (bits, element) = (stream_bits(stream, dims), low.element());
    if !element.is_float() {
        let [low, high] = [low, high].map(|bound| bound.convert(U64));
        return (low + bits::multiply_high(bits, high - low)).convert(element);
    }
    let fractions = fractions(bits, low);
    let [start, end] = [low, high].map(|bound| bound.convert(fractions.element()));
    let sample = (start + fractions * (end - start)).convert(element);
    sample.lt(high).select(sample, low)
}

pub fn normal<'b>(
    stream: Tensor<'b>,
    mean: Tensor<'b>,
    deviation: Tensor<'b>,
    dims: &[impl Into<Dim> + Copy],
) -> Tensor<'b> {
    let (element, wide) = (mean.element(), if mean.element() == F64 { F64 } else { F32 });
    let (mean, deviation) = (mean.convert(wide), deviation.convert(wide));
    // Half a step keeps both ends, whose images are infinite, out of the interval.
    let half_step = super::by_width(mean, f32::EPSILON.into(), f64::EPSILON) / 2.0;
    let centered = 2.0 * fractions(stream_bits(stream, dims), mean) - 1.0 + half_step;
    (mean + deviation * SQRT_2 * special::erf_inv(centered)).convert(element)
}
