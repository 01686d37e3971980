//! Ops that move elements to places known at compile time, once their size operands are evaluated.

use hlo::ops::{Binary, Concatenate, Pad, Padding, Reverse};
use hlo::{Dim, ElementType, Result, Shape, Sizes, Tensor, require};

use crate::dialects::Quantized::{Own, Real, Stored};
use crate::dialects::sizes::component;
use crate::dialects::{Lowering, one};
use crate::lower::Source;
use crate::math::indexing::take;
use crate::math::rearrange;
use crate::source::{self, Quantization, sizes};

pub const OPS: &[Lowering] = &[
    one("iota", |op| op.operands::<0>().and(iota(op, Dim::all(&op.result_dims()?))))
        .syntax("dim = $iota_dimension")
        .quantized(Real),
    one("dynamic_iota", |op| iota(op, result_shape(op, op.operands::<1>()?[0])?))
        .syntax("% , dim = $iota_dimension")
        .quantized(Own)
        .reading_sizes(),
    one("broadcast", broadcast).syntax("% , sizes = $broadcast_sizes").quantized(Stored),
    one("broadcast_in_dim", |op| broadcast_in_dim(op, op.operands::<1>()?[0], Dim::all(&op.result_dims()?)))
        .syntax("% , dims = $broadcast_dimensions")
        .quantized(Own),
    one("dynamic_broadcast_in_dim", dynamic_broadcast_in_dim)
        .syntax("% , dims = $broadcast_dimensions")
        .quantized(Own)
        .reading_sizes(),
    one("reshape", |op| reshape(op, op.operands::<1>()?[0], Dim::all(&op.result_dims()?))).quantized(Own),
    one("dynamic_reshape", |op| op.operands().and_then(|[x, to]| reshape(op, x, result_shape(op, to)?)))
        .quantized(Own)
        .reading_sizes(),
    one("transpose", transpose).syntax("% , dims = $permutation").quantized(Own),
    one("reverse", |op| op.becomes(Reverse { axes: op.sizes("dimensions")? }))
        .syntax("% , dims = $dimensions")
        .quantized(Stored),
    one("slice", slice).syntax("% @ranges").quantized(Stored),
    one("real_dynamic_slice", real_dynamic_slice).quantized(Stored).reading_sizes(),
    one("concatenate", |op| op.becomes(Concatenate { axis: op.size("dimension")? }))
        .syntax("% , dim = $dimension")
        .quantized(Stored),
    one("pad", pad)
        .syntax("% , low = $edge_padding_low , high = $edge_padding_high , interior = $interior_padding")
        .quantized(Stored),
    one("dynamic_pad", dynamic_pad).quantized(Stored).reading_sizes(),
    one("get_dimension_size", get_dimension_size).syntax("% , dim = $dimension").quantized(Own),
    one("set_dimension_size", set_dimension_size)
        .syntax("% , dim = $dimension")
        .quantized(Stored)
        .reading_sizes(),
];

/// The shape that an operand gives the result. If it is data, the result's type may say what it has to be.
pub fn result_shape(op: &Source, shape: Tensor) -> Result<Sizes> {
    let declared = op.result_type(0)?.dims.as_ref();
    let Some(dims) = declared.filter(|_| op.open_integers(shape, "the shape").is_err()) else {
        return op.open_sizes(shape, "the shape");
    };
    require!(
        shape.element().is_integer() && shape.dims()[..] == [dims.len()],
        "expected a shape of {} integers, found {}",
        dims.len(),
        shape.ty()
    );
    let size = |(axis, dim): (usize, &source::Dim)| {
        let (value, what) = (component(shape, axis), format!("element {axis} of the shape"));
        match *dim {
            source::Dim::Known(size) => Ok(size.into()),
            source::Dim::AtMost(bound) => op.size_within(value, bound.into(), &what),
            source::Dim::Unknown => op.open_size(value, &what),
        }
    };
    dims.iter().enumerate().map(size).collect()
}

fn iota<'b>(op: &Source<'b>, dims: Sizes) -> Result<Tensor<'b>> {
    let element = op.result_element()?;
    Ok(op.builder.iota(Shape { element, dims }, op.size("iota_dimension")?))
}

/// Checks that the result is quantized as the operand is, with `follows` saying whether the
/// operand's quantized axis ends up as the result's.
fn keep_quantization(op: &Source, follows: impl Fn(usize, usize) -> bool) -> Result<()> {
    let (operand, result) = (op.operand_type(0)?, op.result_type(0)?);
    let agrees = match (operand.quantization(), result.quantization()) {
        (
            Some(from @ Quantization { axis: Some(a), .. }),
            Some(to @ Quantization { axis: Some(b), .. }),
        ) => {
            let count = if from.scales.len() == 1 { to.scales.len() } else { 1 };
            let (scales, zero_points) = (from.scales.repeat(count), from.zero_points.repeat(count));
            follows(*a, *b) && *to == Quantization { axis: to.axis, scales, zero_points, ..*from }
        }
        (from, to) => from == to,
    };
    require!(agrees, "expected {result} to keep the scales and zero points of {operand} (C1)");
    Ok(())
}

fn broadcast<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    Ok(x.broadcast_to(&[&Dim::all(&op.sizes("broadcast_sizes")?)[..], &x.sizes()].concat()))
}

fn broadcast_in_dim<'b>(op: &Source<'b>, x: Tensor<'b>, dims: Sizes) -> Result<Tensor<'b>> {
    let axes = op.sizes("broadcast_dimensions")?;
    keep_quantization(op, |from, to| axes.get(from) == Some(&to))?;
    Ok(x.broadcast(&dims, &axes))
}

fn dynamic_broadcast_in_dim<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, shape] = op.operands()?;
    let mut hints = op.sizes_or_empty("known_expanding_dimensions")?;
    hints.extend(op.sizes_or_empty("known_nonexpanding_dimensions")?);
    hints.sort_unstable();
    require!(
        hints.windows(2).all(|pair| pair[0] < pair[1]) && hints.iter().all(|&axis| axis < x.rank()),
        "expected the expansion hints to name distinct axes of the operand, found {hints:?} (C8 to C10)"
    );
    broadcast_in_dim(op, x, result_shape(op, shape)?)
}

fn reshape<'b>(op: &Source<'b>, x: Tensor<'b>, dims: Sizes) -> Result<Tensor<'b>> {
    crate::limits::check_shape(&dims)?;
    let before = |dims: &[Dim], axis| dims.iter().take(axis).product::<Dim>();
    keep_quantization(op, |from, to| {
        before(&x.sizes(), from) == before(&dims, to) && dims.get(to) == Some(&x.size(from))
    })?;
    let is_checked = dims.iter().chain([&x.count()]).any(|size| size.depends_on_data());
    if is_checked { rearrange::reshape(x, &dims) } else { Ok(x.reshape(&dims)) }
}

fn transpose<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x], permutation) = (op.operands()?, op.sizes("permutation")?);
    keep_quantization(op, |from, to| permutation.get(to) == Some(&from))?;
    Ok(x.transpose(&permutation))
}

fn slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    Ok(x.slice(&op.sizes("start_indices")?, &op.sizes("limit_indices")?, &op.sizes("strides")?))
}

fn real_dynamic_slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, starts, limits, strides] = op.operands()?;
    require!(
        starts.dims()[..] == [x.rank()] && limits.ty() == starts.ty(),
        "expected a start and a limit for each of {} axes",
        x.rank()
    );
    if !op.is_settled(strides, "the strides")? {
        return (0..x.rank()).try_fold(x, |x, axis| {
            let [start, limit, stride] = [starts, limits, strides].map(|all| component(all, axis));
            op.check(stride.gt(0), "the stride {} is not positive", &[stride]);
            let count = (limit - start + stride - 1) / stride.max(1);
            let count =
                op.size_within(count, x.size(axis), &format!("the length of axis {axis}"))?;
            Ok(take(x, axis, start + op.builder.iota(start.ty().with_dims(&[count]), 0) * stride))
        });
    }
    let strides = op.const_sizes(strides, "the strides")?;
    if let (Ok(starts), Ok(limits)) = (op.open_integers(starts, ""), op.open_integers(limits, "")) {
        return Ok(x.slice(&starts, &limits, &strides));
    }
    // With symbolic shapes, JAX writes a `dynamic_slice` as limits that are the starts plus sizes.
    let within = |sizes| {
        let size = |axis| {
            op.size_within(
                component(sizes, axis),
                x.size(axis),
                &format!("the length of axis {axis}"),
            )
        };
        (0..x.rank()).map(size).collect::<Result<Sizes>>()
    };
    let sizes = match limits.as_op() {
        Some((Binary::Add, [a, b])) if a == starts || b == starts => {
            within(if a == starts { b } else { a })?
        }
        _ => match op.result_type(0)?.static_dims() {
            Some(dims) => {
                let extent = |(size, stride): (&usize, &usize)| {
                    size.checked_sub(1)
                        .map_or(0, |steps| steps.saturating_mul(*stride).saturating_add(1))
                };
                dims.iter().zip(&strides).map(extent).map(Dim::from).collect()
            }
            None => within(limits - starts)?,
        },
    };
    let starts: Vec<_> = (0..x.rank()).map(|axis| starts.index_axis(0, axis)).collect();
    Ok(x.dynamic_slice(&starts, &sizes).slice(&vec![0; sizes.len()], &sizes, &strides))
}

fn padded<'b>(
    op: &Source<'b>,
    operands: [Tensor<'b>; 2],
    [low, high]: [Sizes; 2],
    interior: &[i64],
) -> Result<Tensor<'b>> {
    let rank = operands[0].rank();
    require!(
        [low.len(), high.len(), interior.len()] == [rank; 3],
        "expected low, high and interior padding for each of {rank} axes (C2)"
    );
    let interior = sizes("interior_padding", interior)?;
    let axis = |i: usize| Padding { low: low[i], high: high[i], interior: interior[i] };
    op.add(Pad { padding: (0..rank).map(axis).collect() }, &operands)
}

fn pad<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (low, high) = (op.integers("edge_padding_low")?, op.integers("edge_padding_high")?);
    padded(op, op.operands()?, [Dim::all(&low), Dim::all(&high)], &op.integers("interior_padding")?)
}

fn dynamic_pad<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, value, low, high, interior] = op.operands()?;
    let known = |amounts| op.known_integers(amounts, "the padding");
    if let (Some(low), Some(high), true) =
        (known(low)?, known(high)?, op.is_settled(interior, "the padding")?)
    {
        return padded(op, [x, value], [low, high], &op.const_integers(interior, "the padding")?);
    }
    require!(
        [low, high, interior].iter().all(|amounts| amounts.dims()[..] == [x.rank()])
            && value.rank() == 0,
        "expected a scalar, and low, high and interior padding for each of {} axes (C2)",
        x.rank()
    );
    (0..x.rank()).try_fold(x, |x, axis| {
        let amounts = [low, high, interior].map(|all| component(all, axis));
        match amounts.iter().all(|amount| amount.splat().is_some_and(|known| known.bits(0) == 0)) {
            true => Ok(x),
            false => op.padded_by_data(x, value, axis, amounts),
        }
    })
}

fn named_axis(op: &Source, x: Tensor) -> Result<usize> {
    let axis = op.size("dimension")?;
    require!(axis < x.rank(), "{} has no dimension {axis} (C1)", x.ty());
    Ok(axis)
}

fn get_dimension_size<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let size = x.size(named_axis(op, x)?);
    require!(!size.is_above(i32::MAX), "the size {size} does not fit an i32");
    Ok(op.builder.size(ElementType::I32, size))
}

fn set_dimension_size<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, size] = op.operands()?;
    require!(size.rank() == 0, "expected a scalar size, found {}", size.ty());
    let axis = named_axis(op, x)?;
    // A bounded axis may be given back more than it has now, whose values are left open.
    let mut dims = x.sizes();
    if let Some(&source::Dim::AtMost(bound)) =
        op.operand_type(0)?.dims.as_ref().and_then(|dims| dims.get(axis))
    {
        dims[axis] = bound.into();
    }
    Ok(x.padded_to(&dims)
        .slice_axis(axis, Dim::ZERO..op.size_within(size, dims[axis], "the size")?))
}
