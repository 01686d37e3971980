//! Ops that reshape, join, repeat, pad and reorder tensors.

use hlo::ops::{inverse_permutation, other_axes, pick};
use hlo::{Axes, Error, Result, Tensor, require};

use super::arguments::{axis, of_rank, of_shape};
use super::{Lowering, many, one};
use crate::dialects::sizes::component;
use crate::lower::{Source, Tensors};
use crate::math::affine;
use crate::math::indexing::{self, positions};
use crate::math::rearrange::{self, Mirror};
use crate::math::sizes::divides;
use crate::math::special::conjugate;

pub const OPS: &[Lowering] = &[
    formula!("Reshape", |op, [x, shape]| op.reshaped(x, shape)?),
    formula!("ExpandDims", |op, [x, axis]| x.insert_axis(op.const_axis(axis, x.rank() + 1)?)),
    one("Squeeze", squeeze),
    formula!("BroadcastTo", |op, [x, shape]| x.broadcast_to(&op.open_shape(shape)?)),
    formula!("Tile", |op, [x, counts]| {
        rearrange::tile(
            x,
            &op.open_sizes(of_shape(counts, &[x.rank()], "multiples")?, "multiples")?,
        )
    }),
    one("Transpose", transpose),
    one("ConjugateTranspose", |op| transpose(op).map(conjugate)),
    one("InvertPermutation", invert),
    one("Concat", |op| concatenate(op, op.operands.split_first())),
    one("ConcatV2", |op| concatenate(op, op.operands.split_last())),
    one("ParallelConcat", |op| Ok(op.builder.concatenate(&op.operands, 0))),
    one("Pack", |op| {
        let rank = op.operands.first().map_or(0, |first| first.rank());
        Ok(op.builder.stack(&op.operands, axis(op.integer_or("axis", 0)?, rank + 1)?))
    }),
    many("Unpack", unpack),
    many("Split", split),
    many("SplitV", split_unevenly),
    formula!("Pad", |op, [x, amounts]| pad(op, x, amounts, op.builder.integer(x.element(), 0))?),
    formula!("PadV2", |op, [x, amounts, value]| pad(op, x, amounts, value)?),
    formula!("MirrorPad", |op, [x, amounts]| mirror(op, amounts, x.rank())?.pad(x)?),
    formula!("MirrorPadGrad", |op, [g, amounts]| mirror(op, amounts, g.rank())?.fold(g)?),
    formula!("Reverse", |op, [x, flags]| {
        let flags = op.constant(of_shape(flags, &[x.rank()], "dims")?, "dims")?;
        x.reverse(&(0..x.rank()).filter(|&axis| flags.bits(axis) != 0).collect::<Axes>())
    }),
    formula!("ReverseV2", |op, [x, axes]| x.reverse(&op.const_axes(axes, x.rank())?)),
    formula!("ReverseSequence", |op, [x, lengths]| {
        let batch = axis(op.integer_or("batch_dim", 0)?, x.rank())?;
        let lengths = of_shape(lengths, &[x.size(batch)], "the lengths")?;
        let along = axis(op.integer("seq_dim")?, x.rank())?;
        op.check_range("length", lengths, x.size(along) + 1);
        indexing::reverse_sequences(x, lengths, batch, along)
    }),
    one("Roll", roll),
    formula!("SpaceToBatch", |op, [x, amounts]| {
        rearrange::space_to_batch(x, &[block(op)?; 2], &op.const_margins(amounts, "paddings", 2)?)?
    }),
    formula!("BatchToSpace", |op, [x, amounts]| {
        rearrange::batch_to_space(x, &[block(op)?; 2], &op.const_margins(amounts, "crops", 2)?)?
    }),
    formula!("SpaceToBatchND", |op, [x, block, amounts]| {
        let block = op.const_factors(block, "the block", block.len())?;
        rearrange::space_to_batch(x, &block, &op.const_margins(amounts, "paddings", block.len())?)?
    }),
    formula!("BatchToSpaceND", |op, [x, block, amounts]| {
        let block = op.const_factors(block, "the block", block.len())?;
        rearrange::batch_to_space(x, &block, &op.const_margins(amounts, "crops", block.len())?)?
    }),
    one("SpaceToDepth", |op| with_features_last(op, rearrange::space_to_depth)),
    one("DepthToSpace", |op| with_features_last(op, rearrange::depth_to_space)),
];

fn squeeze<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let listed = if op.get("squeeze_dims").is_some() {
        op.integers("squeeze_dims")?
    } else {
        Default::default()
    };
    let mut axes = listed.iter().map(|&value| axis(value, x.rank())).collect::<Result<Axes>>()?;
    for &axis in &axes {
        require!(x.size(axis).equals(1)?, "expected axis {axis} of {} to have size 1", x.ty());
    }
    if axes.is_empty() {
        let (found, known): (Axes, Axes) =
            (0..x.rank()).partition(|&axis| x.size(axis).depends_on_data());
        axes.extend(
            known.into_iter().filter(|&axis| !x.size(axis).is_above(1) && x.dim(axis) == 1),
        );
        for axis in found {
            let message = format!(
                "axis {axis} has come to size 1, so the rank would depend on the data: name the axes to squeeze"
            );
            op.builder.size(hlo::ElementType::I64, x.size(axis)).ne(1).check(message, &[]);
        }
    }
    Ok(x.reshape(&pick(&x.sizes(), &other_axes(x.rank(), &axes))))
}

fn transpose<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, order] = op.operands()?;
    let order = op.const_integers(order, "the permutation")?;
    Ok(x.transpose(&order.iter().map(|&value| axis(value, x.rank())).collect::<Result<Axes>>()?))
}

fn invert<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let places = positions(of_rank(x, 1, "the permutation")?, 0);
    op.check_range("index", x, x.count());
    let inverse = indexing::scatter_rows(x, x, places, None)?;
    let is_found = indexing::take(x, 0, inverse).eq(places);
    op.check(is_found, "the permutation repeats an index, and lacks {}", &[places]);
    Ok(inverse)
}

fn concatenate<'b>(
    op: &Source<'b>,
    operands: Option<(&Tensor<'b>, &[Tensor<'b>])>,
) -> Result<Tensor<'b>> {
    let Some((&axis, parts @ [first, ..])) = operands else {
        return Err(Error::new("expected an axis and at least one tensor"));
    };
    Ok(op.builder.concatenate(parts, op.const_axis(axis, first.rank())?))
}

fn unpack<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([x], count) = (op.operands()?, op.result_count("num")?);
    let axis = axis(op.integer_or("axis", 0)?, x.rank())?;
    require!(
        x.size(axis).equals(count)?,
        "expected {count} slices along axis {axis} of {}",
        x.ty()
    );
    Ok((0..count).map(|position| op.folded(x.index_axis(axis, position))).collect())
}

fn split<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([axis, x], count) = (op.operands()?, op.result_count("num_split")?);
    let axis = op.const_axis(axis, x.rank())?;
    require!(
        divides(count, x.size(axis))?,
        "axis {axis} of {} does not divide into {count} parts",
        x.ty()
    );
    Ok(rearrange::split(x, axis, &vec![x.size(axis) / count; count])?.into())
}

fn split_unevenly<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, sizes, axis] = op.operands()?;
    let sizes = of_shape(sizes, &[op.result_count("num_split")?], "the sizes")?;
    let axis = op.const_axis(axis, x.rank())?;
    Ok(rearrange::split(x, axis, &op.part_sizes(sizes, x.size(axis))?)?.into())
}

fn pad<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    amounts: Tensor<'b>,
    value: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let is_known = op.open_integers(amounts, "paddings").is_ok();
    if !is_known && let Some(padded) = pad_at_run_time(op, x, amounts, value) {
        return Ok(padded);
    }
    let margins = op.const_margins(amounts, "paddings", x.rank())?;
    Ok(x.pad(value, &Vec::from_iter(margins.into_iter().map(rearrange::edges))))
}

/// The amounts of an axis may be data if their sum is not, as in the gradient of a slice.
fn pad_at_run_time<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    amounts: Tensor<'b>,
    value: Tensor<'b>,
) -> Option<Tensor<'b>> {
    let amounts = of_shape(amounts, &[x.rank(), 2], "paddings").ok()?;
    let (mut dims, mut starts) = (x.sizes(), Vec::new());
    for (axis, size) in dims.iter_mut().enumerate() {
        let [low, high] = [0, 1].map(|side| component(amounts.index_axis(0, axis), side));
        *size += affine::constant(low + high).filter(|sum| !sum.is_below(0))?;
        starts.push(low);
    }
    op.check(amounts.ge(0), "the padding {} is negative", &[amounts]);
    Some(value.broadcast_to(&dims).dynamic_update_slice(x, &starts))
}

fn mirror(op: &Source, amounts: Tensor, rank: usize) -> Result<Mirror> {
    let skipped = op.choice("mode", &[("REFLECT", 1), ("SYMMETRIC", 0)])?;
    Ok(Mirror { margins: op.const_margins(amounts, "paddings", rank)?, skipped })
}

fn roll<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [mut x, shifts, axes] = op.operands()?;
    let shifts = of_shape(shifts, &axes.sizes(), "the shifts")?.reshape(&[axes.len()]);
    for (number, &value) in op.const_integers(axes, "the axes")?.iter().enumerate() {
        x = rearrange::roll(x, axis(value, x.rank())?, shifts.index_axis(0, number));
    }
    Ok(x)
}

fn block(op: &Source) -> Result<usize> {
    let size = op.size("block_size")?;
    require!(
        (1..1 << 31).contains(&size),
        "expected a positive `block_size` under 2^31, found {size}"
    );
    Ok(size)
}

fn with_features_last<'b>(
    op: &Source<'b>,
    formula: fn(Tensor<'b>, usize) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let ([x], axes) = (op.operands()?, op.image_axes(4)?);
    let result = formula(of_rank(x, 4, "the images")?.transpose(&axes), block(op)?)?;
    Ok(result.transpose(&inverse_permutation(&axes)))
}
