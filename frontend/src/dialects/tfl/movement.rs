//! Ops that make, move and pick elements. Quantized ones keep their stored integers.

use hlo::ops::Padding;
use hlo::{Dim, Error, Literal, Result, Tensor, Type};

use super::values::{Activation, Value, present, requantize};
use super::{Lowering, lists, many, on_values, one};
use crate::dialects::only;
use crate::dialects::tf::arguments::{axis, components};
use crate::dialects::tf::indexing::checked_gather;
use crate::lower::{Source, Tensors, Values};
use crate::math::{indexing, rearrange};
use crate::source::Quantization;

pub const OPS: &[Lowering] = &[
    stored!("batch_to_space_nd", "BatchToSpaceND"),
    stored!("broadcast_args", "BroadcastArgs"),
    stored!("broadcast_to", "BroadcastTo"),
    stored!("densify", "Identity"),
    stored!("depth_to_space", "DepthToSpace"),
    stored!("expand_dims", "ExpandDims"),
    stored!("fill", "Fill"),
    stored!("gather_nd", "GatherNd"),
    stored!("matrix_diag", "MatrixDiag"),
    stored!("matrix_set_diag", "MatrixSetDiag"),
    stored!("mirror_pad", "MirrorPad"),
    stored!("one_hot", "OneHot"),
    stored!("range", "Range"),
    stored!("rank", "Rank"),
    stored!("reverse_sequence", "ReverseSequence"),
    stored!("reverse_v2", "ReverseV2"),
    stored!("scatter_nd", "ScatterNd"),
    stored!("shape", "Shape"),
    on_values("slice", lists::slice),
    stored!("space_to_depth", "SpaceToDepth"),
    stored!("sparse_to_dense", "SparseToDense"),
    stored!("split", "Split"),
    stored!("split_v", "SplitV"),
    stored!("squeeze", "Squeeze"),
    stored!("tile", "Tile"),
    stored!("transpose", "Transpose"),
    stored!("unpack", "Unpack"),
    stored!("zeros_like", "ZerosLike"),
    stored!("multinomial", "Multinomial"),
    stored!("random_standard_normal", "RandomStandardNormal"),
    stored!("random_uniform", "RandomUniform"),
    stored!("unsorted_segment_max", "UnsortedSegmentMax"),
    stored!("unsorted_segment_min", "UnsortedSegmentMin"),
    stored!("unsorted_segment_prod", "UnsortedSegmentProd"),
    stored!("unsorted_segment_sum", "UnsortedSegmentSum"),
    stored!("segment_sum", "SegmentSum"),
    stored!("unique", "Unique"),
    stored!("where", "Where"),
    one("reshape", reshape),
    one("concatenation", concatenate).shortcut(write_list),
    many("pack", |op| op.lower_as("tf.Pack", &op.aligned_inputs()?)),
    many("pad", pad),
    many("padv2", pad),
    one("dilate", dilate),
    one("space_to_batch_nd", space_to_batch),
    many("strided_slice", strided_slice),
    one("dynamic_update_slice", update_slice),
    one("gather", |op| {
        let [table, indices] = op.inputs()?;
        let (batch, indices) = (op.integer_or("batch_dims", 0)?, indices.stored);
        let batch = if batch < 0 { axis(batch, indices.rank())? } else { batch as usize };
        gather(op, table, indices, axis(op.integer_or("axis", 0)?, table.stored.rank())?, batch)
    }),
    one("embedding_lookup", |op| {
        let [indices, table] = op.inputs()?;
        gather(op, table.as_weights(op.result_element()?), indices.stored, 0, 0)
    }),
];

/// Old files have the shape among the options, with `[0]` for a scalar.
fn reshape<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let inputs = op.optional_inputs::<2>()?;
    let sizes = match inputs[1].map(|shape| shape.stored) {
        Some(shape) if shape.rank() == 1 || op.get("new_shape").is_none() => {
            return op.reshaped(present(&inputs, 0)?.stored, shape);
        }
        _ => Some(Dim::all(&op.integers("new_shape")?))
            .filter(|sizes| sizes[..] != [0])
            .unwrap_or_default(),
    };
    rearrange::reshape(present(&inputs, 0)?.stored, &sizes)
}

fn concatenate<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (along, parts) = (op.integer_or("axis", 0)?, op.aligned_inputs()?);
    let rank = parts.first().ok_or_else(|| Error::new("expected operands"))?.rank();
    activated(op, op.builder.concatenate(&parts, axis(along, rank)?))
}

/// The concatenation that is a write to a list.
fn write_list<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    let list = (op.integer_or("axis", 0)? == 0).then(|| lists::write(op)).flatten();
    list.map(|list| only(activated(op, list)?)).transpose()
}

fn activated<'b>(op: &Source<'b>, stored: Tensor<'b>) -> Result<Tensor<'b>> {
    let quantization = op.result_quantization()?;
    Ok(requantize(Value { stored, quantization }, quantization, Activation::of(op)?))
}

fn pad<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let inputs = op.optional_inputs::<3>()?;
    let (x, amounts) = (present(&inputs, 0)?, present(&inputs, 1)?);
    let zero = || op.builder.integer(x.stored.element(), x.zero().into());
    let value = inputs[2].map_or_else(zero, |value| value.stored.to_scalar());
    op.lower_as("tf.PadV2", &[x.stored, amounts.stored, value])
}

fn dilate<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, factors, value] = op.inputs()?.map(|input| input.stored);
    let factors = op.const_factors(factors, "the dilations", x.rank())?;
    let gaps = factors.iter().map(|factor| Padding { interior: factor - 1, ..Padding::default() });
    Ok(x.pad(value.to_scalar(), &Vec::from_iter(gaps)))
}

/// Stored integers wrap around, so a shift there and back pads with the zero point.
fn space_to_batch<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, block, amounts] = op.inputs()?;
    let pad = |x| Ok(op.lower_as("tf.SpaceToBatchND", &[x, block.stored, amounts.stored])?[0]);
    match x.zero() {
        0 => pad(x.stored),
        zero => pad(x.stored - zero).map(|padded| padded + zero),
    }
}

fn strided_slice<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, begin, end, strides] = op.inputs()?.map(|input| input.stored);
    let end = if op.flag_or("offset", false)? { begin + end } else { end };
    op.lower_as("tf.StridedSlice", &[x, begin, end, strides])
}

fn update_slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, update, start] = op.inputs()?.map(|input| input.stored);
    Ok(x.dynamic_update_slice(update, &components(start, x)?))
}

/// A quantized table with a float result stays narrow: only what is picked is dequantized.
fn gather<'b>(
    op: &Source<'b>,
    table: Value<'b>,
    indices: Tensor<'b>,
    axis: usize,
    batch: usize,
) -> Result<Tensor<'b>> {
    let pick = |x| indexing::gather(x, indices, axis, batch);
    let (picked, element) =
        (checked_gather(op, table.stored, indices, axis, batch)?, op.result_element()?);
    let Some(quantization) = table.quantization.filter(|_| element.is_float()) else {
        return Ok(picked.convert(element));
    };
    let Quantization { axis: Some(channels), scales, zero_points, .. } = quantization else {
        return Ok(Value { stored: picked, ..table }.real().convert(element));
    };
    let parameter = |values: Vec<f64>| {
        let values = Literal::from_f64s(Type::new(element, &[values.len()]), values);
        pick(op.builder.constant(values).broadcast(&table.stored.sizes(), &[*channels]))
    };
    let mut steps = picked.convert(element);
    if zero_points.iter().any(|&zero| zero != 0) {
        steps = steps - parameter(zero_points.iter().map(|&zero| zero as f64).collect())?;
    }
    Ok(steps * parameter(scales.clone())?)
}
