//! Random numbers, with the streams of TensorFlow's CPU kernels. The ops come in three generations,
//! which differ in where the stream comes from.

use hlo::ElementType::{F32, I32, I64, U64};
use hlo::{Dim, ElementType, Error, Result, Shape, Tensor, require};

use super::arguments::{of_rank, of_shape};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::distributions::Stream;
use crate::math::random::{self, Algorithm};

const PHILOX: i128 = 1;
/// What TensorFlow sets aside in a stream, most of which it never uses.
pub const BLOCKS_PER_NUMBER: usize = 256;

pub const OPS: &[Lowering] = &[
    one("RandomUniform", |op| seeded_floats(op, Stream::uniform)),
    one("RandomStandardNormal", |op| seeded_floats(op, Stream::normal)),
    one("TruncatedNormal", |op| seeded_floats(op, Stream::truncated_normal)),
    formula!("RandomUniformInt", |op, [shape, low, high]| {
        let dims = op.open_shape(shape)?;
        between(op, seeded(op, reserved(&dims))?, &dims, [low, high])?
    }),
    formula!("NonDeterministicInts", |op, [shape]| {
        let ty = ty(op, shape, I64)?;
        Stream { algorithm: Algorithm::Philox, state: op.random_stream(None, ty.len())? }.bits(&ty)
    }),
    formula!("Multinomial", |op, [logits, count]| {
        let samples = op.open_size(count, "num_samples")?.next_multiple_of(4);
        // Each sample is drawn as an f64, from two words.
        multinomial(op, seeded(op, reserved(&[logits.size(0), samples, 2.into()]))?, logits, count)?
    }),
    formula!("RandomShuffle", |op, [x]| {
        seeded(op, (x.size(0) - 1).positive_part().div_ceil(4))?.shuffle(x)?
    }),
    formula!("StatelessShuffle", |op, [x, key, counter, algorithm]| keyed(
        op,
        [key, counter, algorithm]
    )?
    .shuffle(x)?),
    formula!("StatelessRandomUniform", |op, [shape, seed]| scrambled(seed)?
        .uniform(&ty(op, shape, F32)?)?),
    formula!("StatelessRandomNormal", |op, [shape, seed]| scrambled(seed)?
        .normal(&ty(op, shape, F32)?)?),
    formula!("StatelessTruncatedNormal", |op, [shape, seed]| scrambled(seed)?
        .truncated_normal(&ty(op, shape, F32)?)?),
    formula!("StatelessRandomUniformFullInt", |op, [shape, seed]| scrambled(seed)?
        .bits(&ty(op, shape, U64)?)),
    formula!("StatelessRandomUniformInt", |op, [shape, seed, low, high]| {
        between(op, scrambled(seed)?, &op.open_shape(shape)?, [low, high])?
    }),
    formula!("StatelessMultinomial", |op, [logits, count, seed]| multinomial(
        op,
        scrambled(seed)?,
        logits,
        count
    )?),
    one("StatelessRandomUniformV2", |op| keyed_floats(op, Stream::uniform)),
    one("StatelessRandomNormalV2", |op| keyed_floats(op, Stream::normal)),
    one("StatelessTruncatedNormalV2", |op| keyed_floats(op, Stream::truncated_normal)),
    formula!("StatelessRandomUniformFullIntV2", |op, [shape, key, counter, algorithm]| {
        keyed(op, [key, counter, algorithm])?.bits(&ty(op, shape, U64)?)
    }),
    formula!("StatelessRandomUniformIntV2", |op, [shape, key, counter, algorithm, low, high]| {
        between(op, keyed(op, [key, counter, algorithm])?, &op.open_shape(shape)?, [low, high])?
    }),
    formula!("StatelessRandomGetAlg", |op, []| op.builder.integer(I32, PHILOX)),
    formulas!("StatelessRandomGetKeyCounter", |op, [seed]| key_and_counter(seed)?),
    formulas!("StatelessRandomGetKeyCounterAlg", |op, [seed]| {
        let [key, counter] = key_and_counter(seed)?;
        [key, counter, op.builder.integer(I32, PHILOX)]
    }),
    many("XlaRngBitGenerator", bit_generator),
];

pub fn ty(op: &Source, shape: Tensor, default: ElementType) -> Result<Shape> {
    Ok(Shape::new(op.element_or("dtype", default)?, &op.open_shape(shape)?))
}

pub fn reserved(dims: &[Dim]) -> Dim {
    dims.iter().product::<Dim>() * BLOCKS_PER_NUMBER
}

/// Each call starts `blocks` further on in the stream than the last.
fn seeded<'b>(op: &Source<'b>, blocks: Dim) -> Result<Stream<'b>> {
    let seeds = [op.integer_or("seed", 0)?, op.integer_or("seed2", 0)?];
    let state = op.random_stream((seeds != [0, 0]).then_some(seeds), blocks)?;
    Ok(Stream { algorithm: Algorithm::Philox, state })
}

pub type Floats<'b> = fn(Stream<'b>, &Shape) -> Result<Tensor<'b>>;

fn seeded_floats<'b>(op: &Source<'b>, draw: Floats<'b>) -> Result<Tensor<'b>> {
    let [shape] = op.operands()?;
    let ty = ty(op, shape, F32)?;
    // LiteRT goes on from the last block that it has used.
    let is_lite = op.op.name.starts_with("tfl.") && ty.element == F32;
    draw(seeded(op, if is_lite { ty.len().div_ceil(4) } else { reserved(&ty.dims) })?, &ty)
}

fn scrambled(seed: Tensor) -> Result<Stream> {
    require!(seed.element().is_integer(), "expected a seed of integers, found {}", seed.ty());
    Ok(Stream::from_seed(of_shape(seed, &[2], "the seed")?))
}

fn key_and_counter(seed: Tensor) -> Result<[Tensor; 2]> {
    let state = scrambled(seed)?.state;
    Ok([state.slice_axis(0, 0..1), state.slice_axis(0, 1..3)])
}

/// 0 and 3 leave the choice to the device.
pub fn algorithm(op: &Source, number: Tensor) -> Result<Algorithm> {
    match op.const_integer(number, "the algorithm")? {
        0 | 1 | 3 => Ok(Algorithm::Philox),
        2 => Ok(Algorithm::ThreeFry),
        other => Err(Error::new(format!(
            "expected the algorithm 1 (Philox), 2 (ThreeFry) or 3, found {other}"
        ))),
    }
}

fn keyed<'b>(op: &Source<'b>, [key, counter, number]: [Tensor<'b>; 3]) -> Result<Stream<'b>> {
    let algorithm = algorithm(op, number)?;
    let counter = of_rank(counter, 1, "the counter")?
        .slice_axis(0, 0..if algorithm == Algorithm::Philox { 2 } else { 1 });
    let state = op.builder.concatenate(&[of_shape(key, &[1], "the key")?, counter], 0);
    Ok(Stream { algorithm, state: state.convert(U64) })
}

fn keyed_floats<'b>(op: &Source<'b>, draw: Floats<'b>) -> Result<Tensor<'b>> {
    let [shape, key, counter, algorithm] = op.operands()?;
    draw(keyed(op, [key, counter, algorithm])?, &ty(op, shape, F32)?)
}

pub fn between<'b>(
    op: &Source<'b>,
    stream: Stream<'b>,
    dims: &[Dim],
    [low, high]: [Tensor<'b>; 2],
) -> Result<Tensor<'b>> {
    let drawn = stream.between(dims, low, high)?;
    op.check_unless_empty(
        drawn.count(),
        low.lt(high),
        "the range from {} to {} is empty",
        &[low, high],
    );
    Ok(drawn)
}

fn multinomial<'b>(
    op: &Source<'b>,
    stream: Stream<'b>,
    logits: Tensor<'b>,
    count: Tensor,
) -> Result<Tensor<'b>> {
    let classes = stream
        .categorical(of_rank(logits, 2, "the logits")?, op.open_size(count, "num_samples")?)?;
    Ok(classes.convert(op.element_or("output_dtype", I64)?))
}

fn bit_generator<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [number, state, shape] = op.operands()?;
    let algorithm = algorithm(op, number)?;
    require!(
        state.element() == U64
            && (state.sizes()[..] == [2]
                || state.sizes()[..] == [3] && algorithm == Algorithm::Philox),
        "expected a state of 2 ui64 words, or of 3 for Philox, found {}",
        state.ty()
    );
    let ty = Shape::new(op.stated_element("dtype", 1)?.unwrap_or(U64), &op.open_shape(shape)?);
    let (state, bits) = random::generate(algorithm, state, &ty);
    Ok([state, bits][..].into())
}
