//! Expands the ops that code generation lacks, and widens narrow sums.

use super::{Stage, bitcast, loops};
use crate::ops::{
    Binary, CustomCall, IndexAxes, ReduceWindow, Scatter, SelectAndScatter, Setting, WindowAxis,
};
use crate::{
    Builder, Dim, ElementType, Function, Op, Region, Result, Shape, Tensor, Type, combining,
};

pub struct Expand;

/// Why an op is not legal.
enum Fault {
    Map,
    SelectAndScatter,
    LibraryCall,
    /// Its region cannot be the inside of a kernel.
    Region,
    /// It must accumulate with this region.
    NarrowReduction(Region),
    /// It is a reduction with each of these ops.
    SeparateSums(Vec<Binary>),
    /// It must accumulate in this type.
    NarrowProduct(ElementType),
    SubByteBitcast,
    EmptySlice,
}

fn fault(op: &Op, first_operand: impl Fn() -> ElementType) -> Option<Fault> {
    let accumulator = |result: ElementType| match (first_operand().real(), result) {
        (ElementType::F64, ElementType::C64) => Some(ElementType::C128),
        (ElementType::F64, _) if result.is_float() && result != ElementType::F64 => {
            Some(ElementType::F64)
        }
        _ => result.is_narrow_float().then_some(ElementType::F32),
    };
    match op {
        Op::Map(_) => Some(Fault::Map),
        Op::SelectAndScatter(_) => Some(Fault::SelectAndScatter),
        Op::Fft(_) | Op::Cholesky(_) | Op::TriangularSolve(_) => Some(Fault::LibraryCall),
        Op::Reduce(_) | Op::ReduceWindow(_) | Op::Scatter(_) | Op::Sort(_)
            if op.capture_count() > 0 || !is_elementwise(op.regions()[0]) =>
        {
            Some(Fault::Region)
        }
        Op::Reduce(_) | Op::ReduceWindow(_) => {
            let body = op.regions()[0];
            let separate = body.as_separate_sums().map(Fault::SeparateSums);
            separate.or_else(|| body.widened().map(Fault::NarrowReduction))
        }
        Op::Dot(op) => accumulator(op.element).map(Fault::NarrowProduct),
        Op::Convolution(op) => accumulator(op.element).map(Fault::NarrowProduct),
        Op::Bitcast(to) => {
            let (from, to) = (first_operand().bits(), to.0.bits());
            (from != to && from.min(to) < 8).then_some(Fault::SubByteBitcast)
        }
        Op::Gather(op) => op.sizes.contains(&Dim::ZERO).then_some(Fault::EmptySlice),
        _ => None,
    }
}

/// Whether a region holds only scalars, and does to them what could be done to whole tensors.
pub fn is_elementwise(region: &Region) -> bool {
    let is_real = |value| !region.ty(value).element.is_complex();
    region.value_types().all(|ty| ty.rank() == 0)
        && region.nodes().iter().all(|node| match node.op {
            Op::Constant(_) => true,
            Op::Bitcast(_) => is_real(node.operands[0]) && is_real(node.result()),
            ref op => op.is_elementwise(),
        })
}

impl Stage for Expand {
    fn finds_work(&self, function: &Function) -> bool {
        function
            .nodes()
            .iter()
            .any(|node| fault(&node.op, || function.ty(node.operands[0]).element).is_some())
    }

    fn lower<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Tensor<'b>],
        _: &[Shape],
    ) -> Result<Option<Vec<Tensor<'b>>>> {
        add(builder, op.clone(), operands).map(Some)
    }
}

/// Adds `op` or its expansion.
fn add<'b>(builder: &'b Builder, mut op: Op, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let Some(fault) = fault(&op, || x[0].element()) else {
        return Ok(builder.try_add(op, x)?.into_vec());
    };
    let types: Vec<_> = x.iter().map(|x| x.ty()).collect();
    let result = op.infer(&types.iter().collect::<Vec<_>>())?.swap_remove(0);
    let converted = |element| x.iter().map(|x| x.convert(element)).collect::<Vec<_>>();
    let value = match (fault, &mut op) {
        (Fault::Map, Op::Map(map)) if is_elementwise(&map.body) => {
            let arguments: Vec<_> = x.iter().map(|x| x.broadcast_to(&result.dims)).collect();
            builder.inline_with(&map.body, &arguments, |node, operands| {
                Ok(vec![builder.add(node.op.clone(), operands).broadcast_to(&result.dims)])
            })?[0]
        }
        (Fault::Map | Fault::Region, op) => return loops::expand(builder, op, x, &result),
        (Fault::SelectAndScatter, Op::SelectAndScatter(op)) => select_and_scatter(op, x)?,
        (Fault::LibraryCall, op) => {
            let element =
                if result.element.is_narrow_float() { ElementType::F32 } else { result.element };
            let operands = if element == result.element { x.to_vec() } else { converted(element) };
            builder.add(library_call(op, result.with_element(element).needed()?), &operands)
        }
        (Fault::NarrowReduction(body), _) => {
            *op.regions_mut()[0] = body;
            let wide: Vec<_> =
                x.iter().map(|x| x.convert(combining::accumulator(x.element()))).collect();
            let totals = builder.try_add(op, &wide)?;
            return Ok(totals.iter().zip(x).map(|(total, x)| total.convert(x.element())).collect());
        }
        (Fault::SeparateSums(ops), _) => {
            let alone = |(position, &combine): (usize, &Binary)| {
                let mut op = op.clone();
                *op.regions_mut()[0] = Region::binary(combine, x[position].element())?;
                Ok(add(builder, op, &[x[position], x[ops.len() + position]])?[0])
            };
            return ops.iter().enumerate().map(alone).collect();
        }
        (Fault::NarrowProduct(wide), _) => {
            *op.accumulator_mut().expect("a contraction") = wide;
            let as_float = |x: &Tensor<'b>| {
                if x.element().real().is_float() { *x } else { x.convert(result.element) }
            };
            builder.add(op, &x.iter().map(as_float).collect::<Vec<_>>())
        }
        (Fault::SubByteBitcast, _) => bitcast::through_bytes(x[0], &result),
        (Fault::EmptySlice, Op::Gather(gather)) => {
            gather.sizes.iter_mut().for_each(|size| *size = (*size).max(1));
            builder.add(op, x)
        }
        _ => unreachable!("{} cannot have this fault", op.name()),
    };
    Ok(vec![value.convert(result.element)])
}

fn library_call(op: &Op, result: Type) -> CustomCall {
    let text = |name: &str| Setting::Bytes(name.into());
    let settings = match op {
        Op::Fft(op) => vec![
            ("kind", text(op.kind.name())),
            (
                "lengths",
                Setting::List(op.lengths.iter().map(|&n| Setting::Integer(n as i64)).collect()),
            ),
        ],
        Op::Cholesky(op) => vec![("lower", Setting::Bool(op.lower))],
        Op::TriangularSolve(op) => vec![
            ("left_side", Setting::Bool(op.left_side)),
            ("lower", Setting::Bool(op.lower)),
            ("unit_diagonal", Setting::Bool(op.unit_diagonal)),
            ("transpose_a", text(op.transposition.name())),
        ],
        _ => unreachable!("{} is not in the library", op.name()),
    };
    CustomCall {
        target: format!("stablehlo.{}", op.name()),
        config: Setting::Dictionary(
            settings.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        ),
        results: vec![result],
        has_side_effect: false,
    }
}

/// Finds each window's selected position with a windowed reduction, and scatters to it. Padding
/// has position -1, so a window of padding alone is dropped by the scatter.
pub fn select_and_scatter<'b>(
    op: &SelectAndScatter,
    operands: &[Tensor<'b>],
) -> Result<Tensor<'b>> {
    let (x, source, initial, captures) = (operands[0], operands[1], operands[2], &operands[3..]);
    let builder = x.builder;
    let index = if x.count().is_at_most(i32::MAX) { ElementType::I32 } else { ElementType::I64 };

    let body = Builder::new();
    let pair = || (body.parameter(initial.ty()), body.parameter(Shape::scalar(index)));
    let ((a, a_at), (b, b_at)) = (pair(), pair());
    let captured: Vec<_> = captures.iter().map(|capture| body.parameter(capture.ty())).collect();
    let keeps =
        |first, second| body.inline(&op.select, &[&[first, second], &captured[..]].concat());
    // A reduction may meet elements in any order, but `select` must see the earlier one first.
    let prefers_a = a_at.lt(b_at).select(keeps(a, b)?[0], !keeps(b, a)?[0]);
    let takes_a = b_at.lt(0) | a_at.ge(0) & prefers_a;
    let body = body.finish(&[takes_a.select(a, b), takes_a.select(a_at, b_at)])?.into();

    let positions = builder.iota(Shape::new(index, &[x.count()]), 0).reshape(&x.sizes());
    let operands = [&[x, positions, initial, builder.integer(index, -1)], captures].concat();
    let selected =
        add(builder, ReduceWindow { window: op.window.clone(), body }.into(), &operands)?[1];

    // Where windows tile the operand, each element need only ask whether its window chose it.
    let tiles = |(window, dim): (&WindowAxis, Dim)| {
        *window == WindowAxis::new(window.stride, window.stride) && dim.is_multiple_of(window.size)
    };
    if let Some(combine) =
        op.scatter.as_binary().filter(|_| op.window.iter().zip(x.sizes()).all(tiles))
    {
        let split: Vec<_> = op
            .window
            .iter()
            .zip(source.sizes())
            .flat_map(|(window, count)| [count, window.size])
            .collect();
        let outer: Vec<_> = (0..x.rank()).map(|axis| 2 * axis).collect();
        let spread = |y: Tensor<'b>| y.broadcast(&split, &outer);
        let is_chosen = spread(selected).eq(positions.reshape(&split));
        return Ok(is_chosen
            .select(spread(initial.binary(combine, source)), initial)
            .reshape(&x.sizes()));
    }

    let first = || [0][..].into();
    let axes = IndexAxes {
        collapsed: first(),
        start_map: first(),
        index_vector: source.rank(),
        ..IndexAxes::default()
    };
    let operands = [&[initial.broadcast(&[x.count()], &[]), selected, source], captures].concat();
    Ok(add(builder, Scatter { axes, body: op.scatter.clone() }.into(), &operands)?[0]
        .reshape(&x.sizes()))
}
