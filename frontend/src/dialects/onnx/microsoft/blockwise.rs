//! Weights of a few bits, with a scale and a zero point for each block.

use hlo::ElementType::{F32, U8};
use hlo::{Dim, Result, Shape, Tensor, require};

use super::super::arguments::{axis, of_rank_at_least, resized, resized_axis};
use super::super::indexing::take;
use super::super::products::product;
use super::super::quantized::for_blocks;
use super::super::{Lowering, one};
use super::layers::plus;
use crate::lower::Source;

pub const OPS: &[Lowering] = &[one("MatMulNBits", matmul), one("GatherBlockQuantized", gather)];

/// The `accuracy_level` that lets the activations be rounded to 8 bits.
const BYTES_SUFFICE: usize = 4;

fn bits(op: &Source) -> Result<usize> {
    let bits = op.size_or("bits", 4)?;
    require!(matches!(bits, 2 | 4 | 8), "expected weights of 2, 4 or 8 bits, found {bits}");
    Ok(bits)
}

/// The codes of these sizes, whose last axis is packed in whole bytes. The low bits come first.
fn codes<'b>(bytes: Tensor<'b>, sizes: &[Dim], bits: usize) -> Result<Tensor<'b>> {
    let (&count, outer) = sizes.split_last().expect("there is an axis");
    let (each, width, rows) = (8 / bits, count.div_ceil(8 / bits), outer.iter().product::<Dim>());
    require!(
        bytes.element() == U8 && bytes.count() == rows * width,
        "expected {rows} rows of {width} bytes, found {}",
        bytes.ty()
    );
    let shifts = bytes.builder.iota(Shape::new(U8, &[each]), 0) * bits;
    let all = (bytes.reshape(&[rows, width, Dim::ONE]) >> shifts) & ((1 << bits) - 1);
    Ok(resized(all.reshape(&[rows, width * each]), &[rows, count], 0).reshape(sizes))
}

/// Each column of the weights has a scale and a zero point for each block of its rows.
fn matmul<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, packed, scales], bits) = (op.leading()?, bits(op)?);
    require!(op.given(4).is_none(), "blocks whose rows are not neighbours are not supported");
    let [depth, columns, block] = ["K", "N", "block_size"].map(|name| op.positive(name, None));
    let (depth, columns, block) = (Dim::from(depth?), Dim::from(columns?), block?);
    let (blocks, last) = (depth.div_ceil(block), of_rank_at_least(x, 1, "the input")?.rank() - 1);
    require!(x.size(last).equals(depth)?, "expected rows of {depth} elements, found {}", x.ty());
    let zeros = match op.given(3) {
        Some(zeros) if zeros.element() == U8 => codes(zeros, &[columns, blocks], bits)?,
        Some(zeros) => zeros,
        None => op.builder.full(Shape::new(F32, &[columns, blocks]), f64::from(1 << (bits - 1))),
    };
    let [zeros, scales] =
        [zeros, scales].map(|x| x.convert(F32).reshape(&[columns, blocks, Dim::ONE]));
    let steps =
        codes(packed, &[columns, blocks * block], bits)?.reshape(&[columns, blocks, block.into()]);
    let weights = ((steps.convert(F32) - zeros) * scales).reshape(&[columns, blocks * block]);
    let factors = match op.size_or("accuracy_level", 0)? {
        BYTES_SUFFICE => {
            [resized_axis(x, last, blocks * block, 0).rounded_in_blocks(block), weights]
        }
        _ => [x.convert(F32), resized(weights, &[columns, depth], 0)],
    };
    let sums = product(factors, [false, true], F32)?;
    Ok(plus(sums, op.given(5).map(|bias| bias.convert(F32))).convert(x.element()))
}

/// Only the rows that are taken are ever widened, since the gather's kernel computes its operand.
fn gather<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([table, indices, scales], bits) = (op.leading()?, bits(op)?);
    let (rank, block) =
        (of_rank_at_least(table, 1, "the table")?.rank(), op.positive("block_size", Some(128))?);
    require!(scales.rank() == rank, "expected scales of rank {rank}, found {}", scales.ty());
    let (along, scaled) = (op.integer_or("gather_axis", 0)?, op.integer_or("quantize_axis", 1)?);
    let (mut steps, mut zeros) = (table, op.given(3));
    let mut usual_zero = 0;
    if table.element() == U8 {
        let mut sizes = table.sizes();
        sizes[rank - 1] *= 8 / bits;
        (steps, usual_zero) = (codes(table, &sizes, bits)?, 1 << (bits - 1));
        zeros = zeros.map(|zeros| codes(zeros, &scales.sizes(), bits)).transpose()?;
    }
    let spread =
        |each: Tensor<'b>| for_blocks(each.convert(F32), steps, axis(scaled, rank)?, block);
    let centered = match zeros {
        Some(zeros) => steps.convert(F32) - spread(zeros)?,
        None => steps.convert(F32) - usual_zero,
    };
    Ok(take(op, centered * spread(scales)?, axis(along, rank)?, indices)?.convert(scales.element()))
}
