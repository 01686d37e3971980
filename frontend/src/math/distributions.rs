//! Distributions that turn random bits into numbers exactly as TensorFlow's CPU kernels do.

use std::f64::consts::TAU;

use hlo::ElementType::{F32, F64, I32, I64, U32, U64};
use hlo::ops::Binary;
use hlo::{Dim, ElementType, Error, Result, Shape, Tensor, require};

use super::bits::unsigned;
use super::indexing::{exchanged_positions, take};
use super::random::{self, Algorithm};
use super::sizes::at_most;
use super::statistics::{self, Running, Side};

/// A truncated normal is drawn in groups, each the first few numbers under 2 of its own part of
/// the stream. This many candidates hold too few of those once in 10^19 groups.
const CANDIDATES: usize = 20;
/// The blocks of the stream that each number of a group has to itself.
const RESERVED_BLOCKS: usize = 64;

#[derive(Clone, Copy)]
pub struct Stream<'b> {
    pub algorithm: Algorithm,
    /// The key and the counter, in u64 words.
    pub state: Tensor<'b>,
}

/// Makes each word the mantissa of a float in [1, 2), and subtracts 1. A word for an f64 has its
/// upper half first.
fn fractions(words: Tensor, element: ElementType) -> Tensor {
    let (Some(format), Some(integer)) = (element.float_format(), unsigned(element)) else {
        return super::expected("float", words.convert(element));
    };
    let words = if element == F64 { (words << 32) | (words >> 32) } else { words };
    let mantissa = words.convert(integer) & ((1u64 << format.mantissa_bits) - 1);
    (mantissa | format.encode(1.0)).bitcast(element) - 1
}

/// The Box-Muller transform of pairs along the last axis.
fn normal_pairs(fractions: Tensor) -> Tensor {
    let last = fractions.rank().saturating_sub(1);
    let radius = (-2 * fractions.index_axis(last, 0).max(1e-7).log()).sqrt();
    let angle = (TAU * fractions.index_axis(last, 1).convert(F64)).convert(fractions.element());
    fractions.builder.stack(&[angle.sin() * radius, angle.cos() * radius], last)
}

/// The first elements of `x`, as a tensor of type `ty`.
fn first<'b>(x: Tensor<'b>, ty: &Shape) -> Tensor<'b> {
    x.reshape(&[x.count()]).slice_axis(0, Dim::ZERO..ty.len()).reshape(&ty.dims).convert(ty.element)
}

/// The word that one number of a type is made from.
fn word(element: ElementType) -> ElementType {
    if element.bits() > 32 { U64 } else { U32 }
}

impl<'b> Stream<'b> {
    /// Philox, under a fixed key, spreads two integers over the key and the counter's upper half.
    pub fn from_seed(seed: Tensor<'b>) -> Self {
        let builder = seed.builder;
        let key = builder.integer(U64, 0x0246_1E29_3EC8_F720).reshape(&[1]);
        let state = builder.concatenate(&[key, seed.convert(I64).convert(U64)], 0);
        let mixed = Self { algorithm: Algorithm::Philox, state }.bits(&Shape::new(U64, &[2]));
        let words = [mixed.index_axis(0, 0), builder.integer(U64, 0), mixed.index_axis(0, 1)];
        Self { algorithm: Algorithm::Philox, state: builder.stack(&words, 0) }
    }

    pub fn bits(self, ty: &Shape) -> Tensor<'b> {
        match self.state.builder.status().and_then(|()| ty.check_limits()) {
            Ok(()) => random::generate(self.algorithm, self.state, ty).1,
            Err(error) => self.state.builder.fail(error),
        }
    }

    /// Integers in `[low, high)`.
    pub fn between(self, dims: &[Dim], low: Tensor<'b>, high: Tensor<'b>) -> Result<Tensor<'b>> {
        require!(
            low.element().is_integer() && low.rank() == 0 && low.ty() == high.ty(),
            "expected bounds that are integer scalars, found {} and {}",
            low.ty(),
            high.ty()
        );
        let words = self.bits(&Shape::new(word(low.element()), dims));
        Ok(low + (words % (high - low).convert(words.element())).convert(low.element()))
    }

    /// The precision that floats of a type are drawn in.
    fn precision(self, ty: &Shape) -> Result<ElementType> {
        require!(ty.element.is_float(), "expected a float type, found {}", ty.element);
        match self.algorithm {
            Algorithm::Philox => Ok(if ty.element == F64 { F64 } else { F32 }),
            Algorithm::ThreeFry => {
                Err(Error::new("floats are drawn from Philox only, not from ThreeFry"))
            }
        }
    }

    /// In `[0, 1)`.
    pub fn uniform(self, ty: &Shape) -> Result<Tensor<'b>> {
        Ok(fractions(self.bits(&ty.with_element(word(self.precision(ty)?))), ty.element))
    }

    pub fn normal(self, ty: &Shape) -> Result<Tensor<'b>> {
        let pairs = Shape::new(self.precision(ty)?, &[ty.len().div_ceil(2), 2.into()]);
        Ok(first(normal_pairs(self.uniform(&pairs)?), ty))
    }

    /// Normal numbers within two standard deviations.
    pub fn truncated_normal(self, ty: &Shape) -> Result<Tensor<'b>> {
        let (builder, element) = (self.state.builder, self.precision(ty)?);
        builder.status()?;
        // A group has as many numbers as a block has words.
        let size = 128 / element.bits() as usize;
        let (groups, blocks) = (ty.len().div_ceil(size), CANDIDATES / size);
        let count = |axis| builder.iota(Shape::new(U64, &[groups, blocks.into()]), axis);
        let words = random::philox_blocks(
            self.state,
            count(0) * (size * RESERVED_BLOCKS) + count(1),
            element == F64,
        );
        let pairs = fractions(words, element).reshape(&[groups, (CANDIDATES / 2).into(), 2.into()]);
        let candidates = normal_pairs(pairs).reshape(&[groups, Dim::ONE, CANDIDATES.into()]);

        let is_taken = candidates.abs().lt(2);
        let ranks = Running { axis: 2, is_exclusive: true, is_reversed: false }
            .total(is_taken.convert(I32), Binary::Add);
        let slots = builder.iota(Shape::new(I32, &[size, 1]), 0);
        Ok(first((is_taken & ranks.eq(slots)).select(candidates, 0).sum(&[2]), ty))
    }

    /// Permutes the first axis by Fisher and Yates's exchanges, from the front.
    pub fn shuffle(self, x: Tensor<'b>) -> Result<Tensor<'b>> {
        let count = x.size(0);
        if count.is_at_most(1) {
            return Ok(x);
        }
        at_most(x.builder, count, i32::MAX, || format!("{} has too many rows to shuffle", x.ty()))?;
        let rows = x.builder.iota(Shape::new(U32, &[count]), 0);
        let partners = rows + self.bits(&rows.ty()) % (rows.full_like(count) - rows);
        Ok(take(x, 0, exchanged_positions(partners.convert(I32))?))
    }

    /// Draws `count` classes for each row of logits. A logit that is not finite is never drawn.
    pub fn categorical(self, logits: Tensor<'b>, count: Dim) -> Result<Tensor<'b>> {
        let message = || format!("expected at least one class, found {}", logits.ty());
        at_most(logits.builder, 1, logits.size(1), message)?;
        let logits = logits.is_finite().select(logits, f64::NEG_INFINITY).convert(F64);
        let weights = (logits - logits.reduce_max(&[1]).insert_axis(1)).exp();
        let totals = Running { axis: 1, is_exclusive: false, is_reversed: false }
            .total(weights, Binary::Add);
        let draws = self.uniform(&Shape::new(F64, &[logits.size(0), count]))?;
        statistics::search(totals, draws * totals.reduce_max(&[1]).insert_axis(1), Side::Right)
    }
}
