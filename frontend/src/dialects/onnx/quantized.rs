//! Quantized tensors, whose scales and zero points are inputs like any others.
//!
//! Products of them are spelled on integers less their zero points, which layout turns into products
//! of bytes. `DequantizeLinear` is spelled so that the simplifier finds the same in a float product.

use hlo::ElementType::{self, F32, I16, I32, U8};
use hlo::ops::Padding;
use hlo::{Axes, Dim, Result, Tensor, require};

use super::arguments::{along, resized_axis, scalar};
use super::elementwise::narrowed;
use super::products::product;
use super::{Lowering, many, one, windows};
use crate::lower::Source;
use crate::math::widened;

pub const OPS: &[Lowering] = &[
    one("QuantizeLinear", quantize_linear),
    one("DequantizeLinear", dequantize_linear),
    many("DynamicQuantizeLinear", |op| Ok(dynamically(op.needed(0)?)[..].into())),
    node!("MatMulInteger", |op, [a, b]| integer_matmul([a, b], [op.given(2), op.given(3)])?),
    node!("ConvInteger", |op, [x, w]| integer_convolution(op, [x, w], [op.given(2), op.given(3)])?),
    node!("QLinearMatMul", |op, [a, a_scale, a_zero, b, b_scale, b_zero, scale, zero]| {
        let sums = integer_matmul([a, b], [Some(a_zero), Some(b_zero)])?;
        let factor = for_rows(widened(a_scale)) * lone(widened(b_scale)) / for_rows(widened(scale));
        store(sums.convert(F32) * factor, Some(for_rows(zero)), zero.element())
    }),
    node!("QLinearConv", |op, [x, x_scale, x_zero, w, w_scale, w_zero, scale, zero]| {
        let sums = integer_convolution(op, [x, w], [Some(x_zero), Some(w_zero)])?;
        let sums = windows::with_bias(sums, op.given(8)).convert(F32);
        let factor = lone(x_scale) * lone(w_scale) / lone(scale);
        store(sums * spread(factor, 1, sums), Some(lone(zero)), zero.element())
    }),
];

/// A tensor of one element as a scalar, and any other as it is.
pub fn lone(x: Tensor) -> Tensor {
    if x.count() == 1 { x.to_scalar() } else { x }
}

/// A vector has an element for each row of a matrix.
fn for_rows(x: Tensor) -> Tensor {
    if lone(x).rank() == 1 { x.insert_axis(1) } else { lone(x) }
}

/// One number for all of `like`, or one for each index along `axis`.
pub fn spread<'b>(x: Tensor<'b>, axis: usize, like: Tensor<'b>) -> Tensor<'b> {
    match x.as_constant().and_then(|all| all.splat()) {
        Some(same) => x.builder.constant(same),
        None if x.count() == 1 => x.to_scalar(),
        None => along(x, axis, like),
    }
}

/// Nothing for zero points that are all 0, and a scalar for equal ones.
fn plainest(zero: Option<Tensor>) -> Option<Tensor> {
    let same = zero.and_then(|zero| zero.as_constant()?.splat());
    match (zero?, same) {
        (_, Some(same)) if same.bits(0) == 0 => None,
        (zero, Some(same)) => Some(zero.builder.constant(same)),
        (zero, None) => Some(lone(zero)),
    }
}

/// The scale or the zero point of each element of `x`.
fn for_elements<'b>(op: &Source<'b>, given: Tensor<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    if given.count() == 1 {
        return Ok(given.to_scalar());
    }
    let (axis, block) = (op.axis_or(1, x.rank())?, op.size_or("block_size", 0)?);
    if block == 0 {
        return Ok(along(given, axis, x));
    }
    for_blocks(given, x, axis, block)
}

/// The same, where `given` has one for each block along an axis.
pub fn for_blocks<'b>(
    given: Tensor<'b>,
    x: Tensor<'b>,
    axis: usize,
    block: usize,
) -> Result<Tensor<'b>> {
    let mut sizes = x.sizes();
    sizes[axis] = sizes[axis].div_ceil(block);
    require!(
        Dim::all_equal(&given.sizes(), &sizes)?,
        "expected {sizes:?} scales and zero points for blocks of {block}, found {}",
        given.ty()
    );
    let repeated = given
        .unreduce(&[&sizes[..=axis], &[block.into()], &sizes[axis + 1..]].concat(), &[axis + 1]);
    sizes[axis] *= block;
    Ok(resized_axis(repeated.reshape(&sizes), axis, x.size(axis), 0))
}

/// Rounds a number of steps, and then adds the zero point.
pub fn store<'b>(steps: Tensor<'b>, zero: Option<Tensor<'b>>, element: ElementType) -> Tensor<'b> {
    if !element.is_integer() {
        return narrowed(steps, element, true);
    }
    let ((least, greatest), rounded) = (element.integer_range(), steps.round_to_even());
    let shifted = plainest(zero).map_or(rounded, |zero| rounded + zero.convert(rounded.element()));
    shifted.clamp(least, greatest).convert(element)
}

pub fn quantize_linear<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, scale], zero) = (op.leading()?, op.given(2));
    let element =
        zero.map_or_else(|| op.data_type_or("output_dtype", U8), |zero| Ok(zero.element()))?;
    let precision = op.data_type_or("precision", F32)?;
    let steps = widened(x.convert(precision) / for_elements(op, scale.convert(precision), x)?);
    let zero = plainest(zero)
        .map(|zero| for_elements(op, zero.convert(steps.element()), x))
        .transpose()?;
    Ok(match element.is_float() {
        true => narrowed(
            zero.map_or(steps, |zero| steps + zero),
            element,
            op.flag_or("saturate", true)?,
        ),
        false => store(steps, zero, element).quantized_from(x, || {
            let (levels, (least, greatest)) = (steps.round_to_even(), element.integer_range());
            let levels = zero.map_or(levels, |zero| levels + zero);
            levels.ge(least) & levels.le(greatest)
        }),
    })
}

/// The real numbers that `x` stands for.
pub fn real<'b>(x: Tensor<'b>, scale: Tensor<'b>, zero: Option<Tensor<'b>>) -> Tensor<'b> {
    let wide = if x.element().is_float() { F32 } else { I32 };
    plainest(zero).map_or(x, |zero| x.convert(wide) - zero.convert(wide)).convert(F32) * scale
}

pub fn dequantize_linear<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, scale] = op.leading()?;
    let wide = if x.element().is_float() { F32 } else { I32 };
    let zero =
        plainest(op.given(2)).map(|zero| for_elements(op, zero.convert(wide), x)).transpose()?;
    let y = real(x, for_elements(op, scale.convert(F32), x)?, zero);
    let y = y.convert(op.data_type_or("output_dtype", scale.element())?);
    Ok(y.dequantized_from(x))
}

/// As u8 over its own range: the integers, the scale and the zero point.
pub fn dynamically(x: Tensor) -> [Tensor; 3] {
    let all = Axes::from_iter(0..x.rank());
    let (least, greatest) = (x.reduce_min(&all).min(0), x.reduce_max(&all).max(0));
    let scale = greatest.eq(least).select(1, (greatest - least) / 255);
    let zero = (0 - least / scale).clamp(0, 255).round_to_even();
    [store(x / scale, Some(zero), U8), scale, zero.convert(U8)]
}

fn centered<'b>(x: Tensor<'b>, zero: Option<Tensor<'b>>) -> Result<Tensor<'b>> {
    require!(
        x.element().is_integer() && x.element().bits() <= 8,
        "expected bytes, found {}",
        x.ty()
    );
    Ok(zero
        .map_or(x.convert(I16), |zero| x.convert(I16) - zero.convert(I16).broadcast_to(&x.sizes())))
}

/// A zero point that is not constant would make the left factor wider than a byte, so its share is
/// taken from the sums.
pub fn integer_matmul<'b>(
    [a, b]: [Tensor<'b>; 2],
    zeros: [Option<Tensor<'b>>; 2],
) -> Result<Tensor<'b>> {
    if b.element().is_float() {
        return product([a, b].map(|x| x.convert(F32)), [false; 2], F32);
    }
    let (zero, b) = (plainest(zeros[0]).map(for_rows), centered(b, plainest(zeros[1]))?);
    match zero.filter(|zero| zero.as_constant().is_none() && a.rank().min(b.rank()) > 1) {
        None => product([centered(a, zero)?, b], [false; 2], I32),
        Some(zero) => {
            let inner = b.rank() - 2;
            let column_sums = b.convert(I32).sum(&[inner]).insert_axis(inner);
            Ok(product([centered(a, None)?, b], [false; 2], I32)? - column_sums * zero.convert(I32))
        }
    }
}

fn integer_convolution<'b>(
    op: &Source<'b>,
    [x, w]: [Tensor<'b>; 2],
    zeros: [Option<Tensor<'b>>; 2],
) -> Result<Tensor<'b>> {
    let (mut window, groups) = (windows::of_kernel(op, x, w)?, op.positive("group", Some(1))?);
    let zero = plainest(zeros[0]).map(|zero| scalar(zero, "the input's zero point")).transpose()?;
    let w = centered(w, plainest(zeros[1]).map(|zero| spread(zero, 0, w)))?;
    let Some(zero) = zero.filter(|zero| zero.as_constant().is_none()) else {
        return Ok(windows::convolve([centered(x, zero)?, w], window, groups, I32));
    };
    let margins = window.iter_mut().map(|axis| std::mem::take(&mut axis.padding));
    let padded = x.pad(zero, &Vec::from_iter([Padding::default(); 2].into_iter().chain(margins)));
    let sums = windows::convolve([centered(padded, None)?, w], window, groups, I32);
    let excess = w.convert(I32).sum(&Axes::from_iter(1..w.rank())) * zero.convert(I32);
    Ok(sums - along(excess, 1, sums))
}
