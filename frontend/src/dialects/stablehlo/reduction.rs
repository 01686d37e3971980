//! Ops that apply a region over scalars.

use hlo::ops::{Map, Reduce, ReduceWindow, SelectAndScatter, Sort, WindowAxis};
use hlo::{Dim, Error, Kind, Op, Region, Result, Shape, Tensor, require};

use super::window;
use crate::dialects::Quantized::Own;
use crate::dialects::{Lowering, expect_compatible, many, one};
use crate::lower::{Source, Tensors};
use crate::math::quantization;
use crate::source::{self, TensorType};

pub const OPS: &[Lowering] = &[
    many("reduce", reduce).syntax("@reduce").quantized(Own),
    many("reduce_window", reduce_window).quantized(Own),
    one("select_and_scatter", select_and_scatter).quantized(Own),
    many("sort", sort).quantized(Own),
    one("map", map).quantized(Own),
];

/// How many inputs there are, each with an initial value.
fn pairs(op: &Source) -> Result<usize> {
    let count = op.operands.len();
    require!(
        count > 0 && count.is_multiple_of(2),
        "expected inputs and as many initial values (C3)"
    );
    Ok(count / 2)
}

/// Converts operand `number` to the element type of a region's parameter, which may be wider.
pub fn promote<'b>(op: &Source<'b>, number: usize, parameter: &source::Type) -> Result<Tensor<'b>> {
    let from = op.operand_type(number)?;
    let wrong = || Error::new(format!("{from} cannot be promoted to the region's {parameter}"));
    let to = parameter.as_tensor().ok_or_else(wrong)?;
    let family = |ty: &TensorType| {
        let kind = ty.storage().map(|element| element.kind()).ok();
        let kind = if kind == Some(Kind::Unsigned) { Some(Kind::Signed) } else { kind };
        (kind, ty.quantization().map(|quantization| (quantization.expressed, quantization.axis)))
    };
    if family(from) != family(to) || from.storage()?.bits() > to.storage()?.bits() {
        return Err(wrong());
    }
    quantization::convert(op.operands[number], from, to)
}

/// Checks that `region` combines two of each of `count` types, and returns those types.
pub fn combined_types<'b>(
    op: &Source<'b>,
    region: &source::Region,
    count: usize,
) -> Result<Vec<&'b source::Type>> {
    let mut types = op.parameter_types(region);
    require!(
        types.len() == 2 * count,
        "expected a region of {} parameters, found {}",
        2 * count,
        types.len()
    );
    expect_compatible(
        "the region's second half of parameters",
        types.split_off(count),
        types.clone(),
    )?;
    expect_compatible("the region's results", op.yielded_types(region), types.clone())?;
    for (result, ty) in op.result_types().zip(&types) {
        require!(
            ty.as_tensor().and_then(|ty| ty.dims.as_ref()).is_none_or(|dims| dims.is_empty()),
            "a region that combines {ty} is not supported: expected scalars"
        );
        require!(
            result.quantization() == ty.quantization(),
            "expected a result with the element type of the region's {ty}, found {result}"
        );
    }
    Ok(types)
}

/// Lowers the region of an op whose first `count` operands combine with those from `second` on.
/// Returns it with all operands, promoted to its types, and what it captures.
pub fn combiner<'b>(op: &Source<'b>, count: usize, second: usize) -> Result<(Region, Tensors<'b>)> {
    let [region] = op.source_regions()?;
    let mut operands = op.operands.clone();
    for (i, ty) in combined_types(op, region, count)?.into_iter().enumerate() {
        let (a, b) = (op.operand_type(i)?, op.operand_type(second + i)?);
        require!(a.element == b.element, "expected one element type, found {a} and {b}");
        operands[i] = promote(op, i, ty)?;
        operands[second + i] = promote(op, second + i, ty)?;
    }
    let types = scalars(&operands[..count]);
    let (body, captures) = op.region(&[&types[..], &types].concat())?;
    operands.extend(captures);
    Ok((body, operands))
}

pub fn scalars(tensors: &[Tensor]) -> Vec<Shape> {
    tensors.iter().map(|tensor| Shape::scalar(tensor.element())).collect()
}

fn reduce<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (count, mut axes) = (pairs(op)?, op.sizes("dimensions")?);
    axes.sort_unstable();
    let (body, operands) = combiner(op, count, count)?;
    op.add_many(Reduce { axes, body }, &operands)
}

fn window_axes(op: &Source, sizes: &[usize]) -> Result<Vec<WindowAxis>> {
    window::axes(
        op,
        &Dim::all(sizes),
        &window::padding(op)?,
        ["base_dilations", "window_dilations"],
    )
}

fn reduce_window<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let count = pairs(op)?;
    let window = window_axes(op, &op.sizes("window_dimensions")?)?;
    let (body, operands) = combiner(op, count, count)?;
    op.add_many(ReduceWindow { window, body }, &operands)
}

fn select_and_scatter<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, source, initial], [_, scatter]) = (op.operands()?, op.source_regions()?);
    require!(
        x.element() == source.element() && x.element() == initial.element(),
        "expected operands of one element type (C1, C3)"
    );
    let window = window_axes(op, &op.sizes_or_empty("window_dimensions")?)?;
    let wide = combined_types(op, scatter, 1)?[0];
    let mut operands: Tensors = (0..3).map(|i| promote(op, i, wide)).collect::<Result<_>>()?;
    let (compared, summed) = (scalars(&[x, x]), scalars(&operands[..2]));
    let (mut regions, captures) = op.regions(&[&compared, &summed])?;
    let (mut select, scatter) = (regions.remove(0), regions.remove(0));
    let ty = op.operand_type(0)?;
    if compared != summed || ty.quantization() != wide.quantization() {
        // HLO has one type throughout, so the selection narrows its promoted operands again.
        let wide = op.result_type(0)?;
        let types = [summed, captures.iter().map(|capture| capture.ty()).collect()].concat();
        let builder = hlo::Builder::new();
        let mut arguments: Vec<_> = types.into_iter().map(|ty| builder.parameter(ty)).collect();
        for argument in &mut arguments[..2] {
            *argument = quantization::convert(*argument, wide, ty)?;
        }
        select = builder.finish(&builder.inline(&select, &arguments)?)?.into();
    }
    operands.extend(captures);
    op.add(SelectAndScatter { window, select, scatter }, &operands)
}

/// The parameters of a comparator.
pub fn compared_types(inputs: &[Tensor]) -> Vec<Shape> {
    inputs.iter().flat_map(|&input| scalars(&[input, input])).collect()
}

fn sort<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    require!(!op.operands.is_empty(), "expected at least one input (C1)");
    expect_compatible("the results", op.result_types(), op.operand_types())?;
    let (axis, rank) = (op.integer_or("dimension", -1)?, op.operands[0].rank() as i64);
    require!(
        (-rank..rank).contains(&axis),
        "expected a dimension in [-{rank}, {rank}), found {axis} (C4)"
    );
    let (comparator, captures) = op.region(&compared_types(&op.operands))?;
    let sort = Sort { axis: axis.rem_euclid(rank) as usize, inputs: op.operands.len(), comparator };
    op.add_many(sort, &[&op.operands[..], &captures].concat())
}

fn map<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    require!(!op.operands.is_empty(), "expected at least one input (C2)");
    let (dims, axes) = (op.operands[0].sizes(), op.sizes("dimensions")?);
    require!(
        axes.iter().copied().eq(0..dims.len()),
        "expected `dimensions` to list all {} axes in order, found {axes:?} (C3)",
        dims.len()
    );
    let (body, captures) = op.region(&scalars(&op.operands))?;
    let operands = [&op.operands[..], &captures].concat();
    let mapped = op.add(Map { inputs: op.operands.len(), body: body.clone() }, &operands)?;

    let is_scalar = |value| body.ty(value).rank() == 0;
    let is_elementwise = |node: &hlo::Node| {
        (node.op.is_elementwise() || matches!(node.op, Op::Constant(_) | Op::Bitcast(_)))
            && node.results().all(is_scalar)
    };
    if !(body.nodes().iter().all(is_elementwise)
        && body.parameters().iter().copied().all(is_scalar))
    {
        return Ok(mapped);
    }
    let spread: Vec<_> = operands.iter().map(|operand| operand.broadcast_to(&dims)).collect();
    let results = op.builder.inline_with(&body, &spread, |node, operands| {
        Ok(vec![op.add(node.op.clone(), operands)?.broadcast_to(&dims)])
    })?;
    Ok(results[0])
}

pub fn top_k<'b>(op: &Source<'b>, k: usize, largest: bool) -> Result<Tensors<'b>> {
    let Some(&x) = op.operands.first() else { return Err(hlo::Error::new("expected an operand")) };
    let flip = |x: Tensor<'b>| match x.element().is_float() {
        _ if largest => x,
        true => -x,
        false => !x,
    };
    let mut results = op.add_many(hlo::ops::TopK { k }, &[flip(x)])?;
    results[0] = flip(results[0]);
    Ok(results)
}
