//! XLA's own ops, as TensorFlow exposes them. There is one device, so a shard is the whole.

use hlo::ElementType::{BF16, I32, U8, U32};
use hlo::ops::{
    Compare, Convolution, CustomCall, Direction, Gather, Pad, Padding, Setting, Sort, WindowAxis,
};
use hlo::{Builder, Dims, ElementType, Result, Tensor, Type, require};

use super::arguments::{components, last_axis, of_shape};
use super::dimension_numbers::{ConvolutionAxes, DotAxes, GatherAxes, decode};
use super::{Lowering, many, one};
use crate::dialects::stablehlo::one_device;
use crate::lower::{Source, Tensors};
use crate::math::contraction::Product;
use crate::math::{bits, rearrange};

pub const OPS: &[Lowering] = &[
    many("XlaBroadcastHelper", align_ranks),
    one("XlaConv", convolution),
    one("XlaConvV2", convolution),
    one("XlaDot", dot),
    one("XlaDotV2", dot),
    formula!("XlaDynamicSlice", |op, [x, starts, sizes]| {
        x.dynamic_slice(&components(starts, x)?, &op.const_shape(sizes)?)
    }),
    formula!("XlaDynamicUpdateSlice", |x, update, starts| x
        .dynamic_update_slice(update, &components(starts, x)?)),
    formula!("XlaGather", |op, [x, indices, sizes]| {
        let gather = Gather {
            axes: decode::<GatherAxes>(op)?.axes()?,
            sizes: hlo::Dim::all(&op.const_shape(sizes)?),
        };
        op.add(gather, &[x, indices])?
    }),
    one("XlaPad", pad),
    many("XlaSplitND", split_grid),
    one("XlaConcatND", join_grid),
    one("XlaDequantize", dequantize),
    formulas!("XlaSort", |op, [keys]| sort(op, &[keys])?),
    formulas!("XlaKeyValueSort", |op, [keys, values]| sort(op, &[keys, values])?),
    formula!("XlaReducePrecision", |op, [x]| {
        let exponent = op.size("exponent_bits")?;
        require!(exponent > 0, "expected at least one exponent bit");
        bits::reduce_precision(x, exponent, op.size("mantissa_bits")?)
    }),
    one("XlaCustomCall", custom_call),
    many("XlaOptimizationBarrier", |op| op.add_many(hlo::ops::Barrier, &op.operands)),
    formula!("XlaReplicaId", |op, []| op.builder.integer(I32, 0)),
    formula!("XlaSharding", |x| x),
    formula!("XlaAllReduce", |op, [x, groups]| on_one_device(op, x, groups)?),
    formula!("XlaReduceScatter", |op, [x, groups, _]| on_one_device(op, x, groups)?),
    formula!("CrossReplicaSum", |op, [x, groups]| on_one_device(op, x, groups)?),
    formula!("XlaSetBound", |x, _| x),
    formula!("XlaRemoveDynamicDimensionSize", |x, _| x),
    formula!("XlaSetDynamicDimensionSize", |op, [x, axis, size]| {
        x.slice_axis(
            op.const_axis(axis, x.rank())?,
            hlo::Dim::ZERO..op.open_size(size, "the size")?,
        )
    }),
];

fn on_one_device<'b>(op: &Source<'b>, x: Tensor<'b>, groups: Tensor) -> Result<Tensor<'b>> {
    one_device(&op.const_integers(groups, "the groups")?).map(|()| x)
}

/// Gives the operand of lower rank axes of size 1.
fn align_ranks<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, y, axes] = op.operands()?;
    let axes = op.const_sizes(axes, "broadcast_dims")?;
    let rank = x.rank().max(y.rank());
    let align = |x: Tensor<'b>| {
        let size = |axis| axes.iter().position(|&own| own == axis).map_or(1, |own| x.dim(own));
        let is_aligned = x.rank() == rank || (x.rank() == 0 && axes.is_empty());
        if is_aligned { x } else { x.broadcast(&(0..rank).map(size).collect::<Dims>(), &axes) }
    };
    Ok([align(x), align(y)][..].into())
}

fn product_element(op: &Source, x: Tensor) -> Result<ElementType> {
    op.element_or("preferred_element_type", x.element())
}

fn dot<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, y] = op.operands()?;
    let element = product_element(op, x)?;
    Product::Dot(decode::<DotAxes>(op)?.dot(element)?).apply(x, y, element)
}

fn convolution<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, weights, strides, amounts, gaps, dilations, groups] = op.operands()?;
    let [input, kernel, output] = decode::<ConvolutionAxes>(op)?.axes(x.rank())?;
    let count = x.rank() - 2;
    let strides = op.const_factors(strides, "window_strides", count)?;
    let gaps = op.const_factors(gaps, "lhs_dilation", count)?;
    let dilations = op.const_factors(dilations, "rhs_dilation", count)?;
    let amounts =
        op.const_integers(of_shape(amounts, &[count, 2], "the padding")?, "the padding")?;
    let axis = |i: usize| WindowAxis {
        size: weights.size(kernel[i]),
        stride: strides[i],
        dilation: dilations[i],
        padding: Padding {
            low: amounts[2 * i].into(),
            high: amounts[2 * i + 1].into(),
            interior: gaps[i] - 1,
        },
    };
    let element = product_element(op, x)?;
    let convolution = Convolution {
        window: (0..count).map(axis).collect(),
        input,
        kernel,
        output,
        feature_groups: op.const_size(groups, "feature_group_count")?,
        batch_groups: op.size_or("batch_group_count", 1)?,
        element,
    };
    Product::Convolution(convolution).apply(x, weights, element)
}

fn pad<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, value, low, high, interior] = op.operands()?;
    let amounts =
        |list| op.const_integers(of_shape(list, &[x.rank()], "the padding")?, "the padding");
    let (low, high, interior) = (amounts(low)?, amounts(high)?, amounts(interior)?);
    let interior = crate::source::sizes("padding_interior", &interior)?;
    let axis =
        |i: usize| Padding { low: low[i].into(), high: high[i].into(), interior: interior[i] };
    Ok(x.pad(value, &(0..x.rank()).map(axis).collect::<Vec<_>>()))
}

/// The attribute `paddings` lengthens the end of each axis, or shortens it if `sign` is -1.
fn resize_ends<'b>(op: &Source<'b>, x: Tensor<'b>, sign: i64) -> Result<Tensor<'b>> {
    let amounts = op.sizes_or_empty("paddings")?;
    let padding: Vec<_> =
        amounts.iter().map(|&amount| Padding::edges(0, sign * amount as i64)).collect();
    if padding.is_empty() {
        Ok(x)
    } else {
        op.add(Pad { padding }, &[x, op.builder.integer(x.element(), 0)])
    }
}

/// The counts along each axis of a grid of `cells` in row-major order.
fn grid(op: &Source, name: &str, rank: usize, cells: usize) -> Result<Dims> {
    let counts = op.factors(name, rank)?;
    let product = counts.iter().try_fold(1usize, |product, &count| product.checked_mul(count));
    require!(product == Some(cells), "expected `{name}` to make {cells} parts, found {counts:?}");
    Ok(counts)
}

fn split_grid<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let x = resize_ends(op, op.operands::<1>()?[0], 1)?;
    let mut parts = vec![x];
    for (axis, count) in
        grid(op, "num_splits", x.rank(), op.result_count("N")?)?.into_iter().enumerate()
    {
        let sizes = vec![(x.dim(axis) / count) as i64; count];
        let split = parts.iter().map(|&part| rearrange::split(part, axis, &sizes));
        parts = split.collect::<Result<Vec<_>>>()?.concat();
    }
    Ok(parts.into())
}

fn join_grid<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let mut parts = op.operands.to_vec();
    let rank = parts.first().map_or(0, |first| first.rank());
    for (axis, count) in grid(op, "num_concats", rank, parts.len())?.into_iter().enumerate().rev() {
        parts = parts.chunks(count).map(|row| op.builder.concatenate(row, axis)).collect();
    }
    resize_ends(op, parts[0], -1)
}

/// Each word holds four levels, the first in its highest byte.
fn dequantize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [words] = op.operands()?;
    require!(words.element() == U32, "expected ui32 words, found {}", words.ty());
    op.choice("mode", &[("MIN_COMBINED", ())])?;
    let (last, mut dims) = (last_axis(words)?, words.dims());
    dims[last] *= 4;
    let levels =
        op.builder.stack(&[24, 16, 8, 0].map(|shift| (words >> shift).convert(U8)), last + 1);
    let (min, max) = (op.float("min_range")?, op.float("max_range")?);
    let x = levels.reshape(&dims).convert(BF16) * ((max - min) / 255.0) + min;
    Ok(if op.flag_or("transpose_output", false)? {
        x.transpose(&Dims::from_iter((0..=last).rev()))
    } else {
        x
    })
}

/// Ascending by the first operand, along the last axis.
fn sort<'b>(op: &Source<'b>, inputs: &[Tensor<'b>]) -> Result<Tensors<'b>> {
    let pairs: Vec<_> =
        inputs.iter().flat_map(|x| [0, 1].map(|_| Type::scalar(x.element()))).collect();
    let less = Compare { direction: Direction::Lt, total_order: inputs[0].element().is_float() };
    let comparator =
        Builder::function(&pairs, |builder, x| vec![builder.add(less, &x[..2])])?.into();
    op.add_many(Sort { axis: last_axis(inputs[0])?, inputs: inputs.len(), comparator }, inputs)
}

fn custom_call<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let dims = op.sizes("shape")?;
    crate::limits::check_shape(&dims)?;
    let config = op.required("backend_config", "a string", |value| match value {
        crate::source::Attribute::String(bytes) => Some(Setting::Bytes(bytes.to_vec())),
        _ => None,
    })?;
    let results = vec![Type { element: op.element("dtype")?, dims }];
    op.becomes(CustomCall {
        target: op.text("target_name")?.into(),
        config,
        results,
        has_side_effect: false,
    })
}
