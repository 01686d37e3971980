//! A float product whose weights are small integers, times a scale for each block of its sum, keeps
//! them packed. If the other operand is bytes in blocks too, the sum of each block is one of integers.

mod scaled;

use hlo::ElementType::{F32, I8, I16, I32, U8};
use hlo::ops::{Dot, Padding, inverse_permutation, pick};
use hlo::passes::integer_bounds;
use hlo::{Axes, Dim, Op, Tensor};
use machine::tuning::blocks::*;
use machine::{Capabilities, Emitter, Machine};
use scaled::{Scaled, WHOLE};

use super::views::Stored;
use crate::ops::{Blocks, Contract};

/// The result of the dot, if it is of that kind.
pub fn product<'b>(
    dot: &Dot,
    operands: [Tensor<'b>; 2],
    fixed: [bool; 2],
    machine: Machine,
) -> Option<Tensor<'b>> {
    let side = fixed.iter().rposition(|&is_fixed| is_fixed).filter(|&side| !fixed[1 - side])?;
    let is_float = dot.element == F32 && operands.iter().all(|x| x.element() == F32);
    if !is_float || !dot.lhs_batch.is_empty() {
        return None;
    }
    let free = [dot.lhs_free(operands[0].rank()), dot.rhs_free(operands[1].rank())];
    let kept = [0, 1].map(|side| pick(&operands[side].sizes(), &free[side]));
    let matrix = |side: usize| {
        let (x, summed) = (operands[side], [&dot.lhs_contracting, &dot.rhs_contracting][side]);
        let dims =
            [&kept[side], &pick(&x.sizes(), summed)].map(|sizes| sizes.iter().product::<Dim>());
        x.transpose(&[&free[side][..], summed].concat()).reshape(&dims)
    };
    let weights = Scaled::find(matrix(side))?;
    let result = multiply(matrix(1 - side), weights, machine)?;
    let result = result.reshape(&[&kept[1 - side][..], &kept[side]].concat());
    let (rows, rank) = (kept[1 - side].len(), result.rank());
    Some(match side {
        1 => result,
        _ => result.transpose(&inverse_permutation(&Axes::from_iter(
            (rank - rows..rank).chain(0..rank - rows),
        ))),
    })
}

/// Both operands have the sum as their last axis.
fn multiply<'b>(factors: Tensor<'b>, weights: Scaled<'b>, machine: Machine) -> Option<Tensor<'b>> {
    let (columns, depth) = (weights.integers.size(0).fixed()?, weights.integers.size(1).fixed()?);
    let (least, greatest) = integer_bounds(weights.integers);
    let bits = [2, 4, 8].into_iter().find(|bits| greatest - least < 1 << bits)?;
    let is_bytes = |x: &Scaled| {
        let (least, greatest) = integer_bounds(x.integers);
        x.zero.is_none() && least >= -128 && greatest < 128 && x.alignment() >= SHORTEST.ilog2()
    };
    let bytes = Scaled::find(factors).filter(is_bytes);
    let alignment = weights.alignment().min(bytes.map_or(WHOLE, Scaled::alignment));
    // Bytes with one scale for each sum are read as they are.
    if alignment < SHORTEST.ilog2() || alignment == WHOLE && bits == 8 || depth < USUAL {
        return None;
    }
    let len = match alignment {
        WHOLE => (1 << depth.trailing_zeros()).clamp(USUAL, LONGEST),
        _ => LONGEST.min(1 << alignment),
    };
    let takes_bytes =
        machine.has(Capabilities::DOT_BYTES) || machine.emitter() == Emitter::Wide && bits < 8;
    let middle = 1 << (bits - 1);
    let blocks = Blocks {
        len,
        bits,
        terms: bytes.map_or(1, |_| if takes_bytes { 4 } else { 2 }),
        has_zeros: weights.zero.is_some() || least < -middle || greatest >= middle,
        lanes: machine.panel_columns.unwrap_or(machine.lanes(4)),
    };
    let origin = if blocks.has_zeros { i32::try_from(least).ok()? } else { 0 };
    let words = blocks.packed(Blocks::CODES, words(weights.integers, origin, blocks)).stored();
    let packed = |x: Tensor<'b>| blocks.packed(Blocks::SCALES, x).stored();
    let ones = |x: Tensor<'b>| x.builder.full(x.ty().with_element(F32), 1.0);
    let scales = weights.scale.unwrap_or(ones(weights.integers));
    // Inside the sum, an infinite scale would meet a zero or terms of both signs.
    let scale = for_blocks(scales, len);
    let scale = (scale * (scale * 0.0 + 1.0)).convert(narrowest(scales));
    let mut operands = vec![words, packed(scale)];
    if blocks.has_zeros {
        let zeros = weights.zero.unwrap_or(weights.integers.full_like(0));
        let element = match narrowest(zeros) {
            own if own.is_integer() && own.bits() <= 8 && origin == 0 => own,
            own if own.is_integer() && own.bits() <= 8 && origin.abs() <= 256 => I16,
            _ => F32,
        };
        operands.push(packed((for_blocks(zeros, len).convert(F32) - origin).convert(element)));
    }

    let (rows, count) = (factors.size(0), depth.div_ceil(len));
    // Without its scale a block's sum could overflow, so floats shrink by a power of two.
    let growth = (len << bits) as f64;
    let left = match bytes {
        None => whole_blocks(factors * growth.recip(), len),
        Some(Scaled { integers, scale, .. }) => {
            let integers = whole_blocks(integers.convert(I8), len);
            let sums = integers.reshape(&[rows, count.into(), len.into()]).convert(I32).sum(&[2]);
            let offsets =
                if blocks.has_zeros { (-sums).convert(F32) } else { sums * -blocks.middle() };
            operands.extend([for_blocks(scale.unwrap_or(ones(factors)), len), offsets]);
            integers.convert(if blocks.terms == 2 { I16 } else { I8 })
        }
    };
    operands.insert(0, left.stored());
    let op = Contract {
        lhs: [0, 2][..].into(),
        rhs: [1, 2][..].into(),
        sizes: [rows, columns.into(), (count * len).into()][..].into(),
        rank: 2,
        element: F32,
        across: 1,
        panels: None,
        blocks: Some(blocks),
        widens: false,
        knows_normality: false,
    };
    let sums = factors.builder.add(op, &operands);
    Some(if blocks.is_integer() { sums } else { sums * growth })
}

fn whole_blocks(matrix: Tensor, len: usize) -> Tensor {
    let missing = matrix.size(1).next_multiple_of(len) - matrix.size(1);
    matrix.pad(0, &[Padding::default(), Padding::edges(0, missing)])
}

/// The first element of each block.
fn for_blocks(matrix: Tensor, len: usize) -> Tensor {
    matrix.slice(&[0, 0], &matrix.sizes(), &[1, len])
}

/// The type that the elements behind a view were widened from, or else their own.
fn narrowest(mut x: Tensor) -> hlo::ElementType {
    while x.op().is_some_and(|op| op.is_view()) {
        x = x.operands()[0];
    }
    let source = matches!(x.op(), Some(Op::Convert(_))).then(|| x.operands()[0].element());
    source.filter(|source| source.bytes() < x.element().bytes()).unwrap_or(x.element())
}

/// The codes as [`Blocks::shift`] places them. `origin` is the integer that a zero point of 0 stands for.
fn words(integers: Tensor, origin: i32, blocks: Blocks) -> Tensor {
    let codes = if origin == 0 { integers } else { integers.convert(I32) - origin };
    let codes =
        whole_blocks(if codes.element() == U8 { codes } else { codes.convert(I8) }, blocks.len);
    let (count, parts) = (codes.size(1) / blocks.codes_in_a_word(), 8 / blocks.bits);
    let fours = codes.reshape(&[codes.size(0), count, parts.into(), 4.into()]).bitcast(I32);
    let word = |bits: i64| bits as i32;
    let mask = word(Blocks::repeated(2 * blocks.middle() - 1, 4));
    let part = |number: usize| (fours.index_axis(2, number) & mask) << (blocks.bits * number);
    let mut words = (1..parts).map(part).fold(part(0), |words, next| words | next);
    if blocks.terms == 2 {
        words = words & word(0xff00_00ff) | (words & 0xff00) << 8 | (words >> 8) & 0xff00;
    }
    match blocks.has_zeros || blocks.is_signed() {
        true => words,
        false => words ^ word(Blocks::repeated(blocks.middle(), blocks.codes_in_a_word())),
    }
}
