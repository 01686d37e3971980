//! Small codes in a stream of bits.

use hlo::ElementType::{U8, U64};
use hlo::ops::{inverse_permutation, other_axes};
use hlo::{Dim, Literal, Result, Tensor, Type, require};

use super::arguments::{resized_axis, scalar};
use super::{Lowering, one};
use crate::lower::Source;

pub const OPS: &[Lowering] = &[one("Pack", pack), one("Unpack", unpack)];

/// Numbers as digits along the last axis, the least significant first.
#[derive(Clone, Copy)]
struct Digits {
    radix: u64,
    count: usize,
}

impl Digits {
    fn bits(count: u32) -> Self {
        Self { radix: 2, count: count as usize }
    }

    fn places(self, like: Tensor) -> Tensor {
        let places = (0..self.count as u32).map(|power| i128::from(self.radix).pow(power));
        like.builder.constant(Literal::from_i128s(Type::new(U64, &[self.count]), places))
    }

    fn split(self, x: Tensor) -> Tensor {
        let (last, mut sizes) = (x.rank().saturating_sub(1), x.sizes());
        sizes.iter_mut().skip(last).for_each(|size| *size *= self.count);
        (x.convert(U64).insert_axis(last + 1) / self.places(x) % self.radix).reshape(&sizes)
    }

    /// Makes `numbers` of them, from as many digits as there are and then zeros.
    fn join(self, x: Tensor, numbers: Dim) -> Tensor {
        let last = x.rank().saturating_sub(1);
        let sizes = [&x.sizes()[..last], &[numbers, self.count.into()]].concat();
        let digits = resized_axis(x.convert(U64), last, numbers * self.count, 0).reshape(&sizes);
        (digits * self.places(x)).sum(&[last + 1])
    }
}

/// The codes of a group, and the bits of its number.
fn group(op: &Source) -> Result<[Digits; 2]> {
    let (radix, count) = match op.get("bits") {
        Some(_) => (1 << op.positive("bits", None)?.min(9), 1),
        None => (op.positive("radix", None)? as u64, op.positive("group_size", None)?),
    };
    let values = radix.checked_pow(count as u32).filter(|&values| values < 1 << 63).unwrap_or(0);
    require!((2..=256).contains(&radix) && values > 0, "the codes or their groups are too wide");
    Ok([Digits { radix, count }, Digits::bits((values - 1).ilog2() + 1)])
}

fn on_rows<'b>(
    op: &Source<'b>,
    formula: impl FnOnce(Tensor<'b>, Dim) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let x = op.needed(0)?;
    let axis = op.axis_or(-1, x.rank())?;
    let order = [&other_axes(x.rank(), &[axis])[..], &[axis]].concat();
    Ok(formula(x.transpose(&order), x.size(axis)).transpose(&inverse_permutation(&order)))
}

fn pack<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([codes, bits], element) = (group(op)?, op.data_type_or("output_type", U8)?);
    require!(element.is_integer(), "expected words of integers, found {element}");
    on_rows(op, |x, length| {
        let (groups, word) = (length.div_ceil(codes.count), Digits::bits(element.bits()));
        word.join(bits.split(codes.join(x, groups)), (groups * bits.count).div_ceil(word.count))
            .convert(element)
    })
}

fn unpack<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([codes, bits], [words, count]) = (group(op)?, op.leading()?);
    require!(words.element().is_integer(), "expected words of integers, found {}", words.ty());
    let count = op.open_size(scalar(count, "the count")?, "the count")?;
    on_rows(op, |x, _| {
        let groups =
            bits.join(Digits::bits(x.element().bits()).split(x), count.div_ceil(codes.count));
        resized_axis(codes.split(groups), x.rank() - 1, count, 0).convert(U8)
    })
}
