//! Ops that combine elements through a region. Sums, products and extremes have rules of their own, and any
//! other region is differentiated as a loop.

use super::elementwise::times;
use super::indexing::index_type;
use super::loops::{item, with_item};
use super::{Cotangents, Step};
use crate::combining::accumulator;
use crate::ops::{
    Binary, Gather, IndexAxes, Map, Padding, Reduce, ReduceWindow, SelectAndScatter, WindowAxis,
};
use crate::ops::{inverse_permutation, other_axes, pick};
use crate::passes::legalize::expand::{self, is_elementwise};
use crate::{Axes, Builder, Dim, Region, Result, Shape, Sizes, Tensor};

/// The op of a reduction of one tensor that starts from its identity.
fn plain_monoid(body: &Region, operands: &[Tensor]) -> Option<Binary> {
    let (op, initial) = (body.as_monoid()?, operands[1].builder.evaluate(operands[1])?);
    let is_zero = op == Binary::Add && initial.bits(0) == 0;
    (is_zero || op.identity(operands[1].element()) == Some(initial.bits(0))).then_some(op)
}

pub fn reduce<'b>(op: &Reduce, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let (x, g) = (step.x[0], step.first());
    let spread = |y: Tensor<'b>| y.unreduce(&x.sizes(), &op.axes);
    Ok(match (plain_monoid(&op.body, &step.x), op.body.as_monoid()) {
        (_, Some(Binary::Add)) => {
            step.each(|n| if n == 0 { spread(g) } else { g.sum(&other_axes(g.rank(), &[])) })
        }
        (Some(Binary::Maximum | Binary::Minimum), _) => {
            // Ties share it.
            let wins = x.eq(spread(step.y[0])) | x.is_nan();
            let count = wins.convert(accumulator(g.element())).sum(&op.axes);
            let share = (g.convert(count.element()) / count).convert(g.element());
            vec![Some(wins.select(spread(share), 0))]
        }
        (Some(Binary::Multiply), _) => {
            vec![Some(times(spread(g), product_of_others(x, &op.axes)?))]
        }
        (None, Some(combine)) => {
            return step
                .by_way_of(|_, x| Ok(vec![x[0].reduce(combine, &op.axes).binary(combine, x[1])]));
        }
        _ if !is_elementwise(&op.body) => return step.by_way_of_loops(),
        _ => {
            return step.by_way_of(|_, x| {
                let (inputs, rest) = x.split_at(step.y.len());
                let rows = Vec::from_iter(inputs.iter().map(|&x| as_rows(x, &op.axes)));
                Ok(running(&op.body, &rows, rest)?.split_off(rows.len()))
            });
        }
    })
}

/// With `axes` as one, which comes first.
fn as_rows<'b>(x: Tensor<'b>, axes: &[usize]) -> Tensor<'b> {
    let (sizes, others) = (x.sizes(), other_axes(x.rank(), axes));
    let length: Dim = pick(&sizes, axes).into_iter().product();
    x.transpose(&[axes, &others].concat())
        .reshape(&[&[length], &pick(&sizes, &others)[..]].concat())
}

/// That of all earlier elements times that of all later ones, which needs no division.
fn product_of_others<'b>(x: Tensor<'b>, axes: &[usize]) -> Result<Tensor<'b>> {
    if x.is_empty() {
        return Ok(x);
    }
    let rows = as_rows(x, axes);
    let (length, one) = (rows.size(0), x.builder.scalar(x.element(), 1.0));
    let side = |is_reversed: bool| {
        let edges =
            |a: Dim, b: Dim| if is_reversed { Padding::edges(b, a) } else { Padding::edges(a, b) };
        let (mut padding, mut window) =
            (vec![Padding::default(); rows.rank()], vec![WindowAxis::new(1, 1); rows.rank()]);
        padding[0] = edges(Dim::ONE, Dim::ZERO);
        window[0] =
            WindowAxis { padding: edges(length, Dim::ZERO), ..WindowAxis::new(length + 1, 1) };
        let op = ReduceWindow { window, body: Region::binary(Binary::Multiply, x.element())? };
        let start = Dim::from(usize::from(is_reversed));
        Ok::<_, crate::Error>(
            x.builder.add(op, &[rows.pad(one, &padding), one]).slice_axis(0, start..start + length),
        )
    };
    let order = [axes, &other_axes(x.rank(), axes)].concat();
    Ok((side(false)? * side(true)?)
        .reshape(&pick(&x.sizes(), &order))
        .transpose(&inverse_permutation(&order)))
}

/// Applies a region over scalars to whole tensors, which broadcast to the first.
fn pointwise<'b>(body: &Region, arguments: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, sizes) = (arguments[0].builder, arguments[0].sizes());
    let arguments = Vec::from_iter(arguments.iter().map(|x| x.broadcast_to(&sizes)));
    builder.inline_with(body, &arguments, |node, x| {
        Ok(vec![builder.add(node.op.clone(), x).broadcast_to(&sizes)])
    })
}

/// Combines rows one by one. It returns the total after each, and then the last totals. `rest` is the initial
/// values and the captures.
fn running<'b>(body: &Region, rows: &[Tensor<'b>], rest: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, count, sizes) = (rows[0].builder, rows.len(), rows[0].sizes());
    let (initial, captures) = rest.split_at(count);
    let stacks = rows.iter().map(|x| builder.zeros(x.ty()));
    let carried = Vec::from_iter(stacks.chain(initial.iter().map(|x| x.broadcast_to(&sizes[1..]))));
    if sizes[0] == 0 {
        return Ok(carried);
    }
    builder.repeat(sizes[0], &carried, &[rows, captures].concat(), |step, carried, fixed| {
        let row = Vec::from_iter(fixed[..count].iter().map(|&x| item(x, step)));
        let totals = pointwise(body, &[&carried[count..], &row, &fixed[count..]].concat())?;
        let stacks =
            carried.iter().zip(&totals).map(|(&stack, &total)| with_item(stack, step, total));
        Ok(stacks.chain(totals.iter().copied()).collect())
    })
}

pub fn window<'b>(op: &ReduceWindow, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let (builder, x, g) = (step.builder, step.x[0], step.first());
    let zero = builder.zeros(Shape::scalar(g.element()));
    let is_dense = op.window.iter().all(|axis| axis.dilation == 1 && axis.padding.interior == 0);
    let plain =
        ReduceWindow { window: op.window.clone(), body: step.flow.unmarked.region(&op.body)? };
    match (plain_monoid(&op.body, &step.x), plain.as_scan(&step.x)?) {
        _ if x.is_empty() && !step.wants[step.y.len()..].contains(&true) => Ok(Vec::new()),
        (Some(Binary::Add), _) => {
            let window =
                op.window.iter().zip(x.sizes()).map(|(axis, size)| axis.transposed(size)).collect();
            Ok(vec![Some(builder.add(ReduceWindow { window, body: op.body.clone() }, &[g, zero]))])
        }
        (_, Some((axis, is_reversed))) if is_elementwise(&op.body) => step.by_way_of(|_, x| {
            let (inputs, rest) = x.split_at(step.y.len());
            let order = [&[axis], &other_axes(x[0].rank(), &[axis])[..]].concat();
            let turned = &[0][..usize::from(is_reversed)];
            let rows = Vec::from_iter(inputs.iter().map(|x| x.transpose(&order).reverse(turned)));
            let stacks = running(&op.body, &rows, rest)?.into_iter().take(rows.len());
            Ok(stacks.map(|y| y.reverse(turned).transpose(&inverse_permutation(&order))).collect())
        }),
        (Some(extreme @ (Binary::Maximum | Binary::Minimum)), _) if is_dense => {
            // The first extreme of a window gets it all, as in every framework.
            let select = Builder::function(&vec![zero.ty(); 2], |_, x| {
                vec![if extreme == Binary::Maximum { x[0].ge(x[1]) } else { x[0].le(x[1]) }]
            })?;
            let scatter = Region::binary(Binary::Add, g.element())?;
            let op = SelectAndScatter { window: op.window.clone(), select: select.into(), scatter };
            Ok(vec![Some(builder.add(op, &[x, g, zero]))])
        }
        _ => step.by_way_of(|builder, x| {
            let ((inputs, rest), rank) = (x.split_at(step.y.len()), x[0].rank());
            let windows =
                inputs.iter().zip(rest).map(|(&x, &initial)| windows(x, initial, &op.window));
            let operands = Vec::from_iter(windows.chain(rest.iter().copied()));
            Ok(builder
                .try_add(Reduce { axes: (0..rank).collect(), body: op.body.clone() }, &operands)?
                .into_vec())
        }),
    }
}

/// The axes within the window, and then those of its placements.
fn windows<'b>(x: Tensor<'b>, initial: Tensor<'b>, window: &[WindowAxis]) -> Tensor<'b> {
    let (builder, padded) =
        (x.builder, x.pad(initial, &Vec::from_iter(window.iter().map(|axis| axis.padding))));
    let placements = window.iter().zip(x.sizes()).map(|(axis, size)| axis.placements(size));
    let sizes = Sizes::from_iter(window.iter().map(|axis| axis.size).chain(placements));
    let ty = Shape::new(index_type(padded.count()), &sizes);
    let position = window.iter().enumerate().fold(builder.zeros(&ty), |outer, (axis, own)| {
        outer * padded.size(axis)
            + builder.iota(&ty, axis) * own.dilation
            + builder.iota(&ty, window.len() + axis) * own.stride
    });
    let first = Axes::from_elem(0, 1);
    let axes = IndexAxes {
        collapsed: first.clone(),
        start_map: first,
        index_vector: sizes.len(),
        ..IndexAxes::default()
    };
    builder
        .add(Gather { axes, sizes: Dim::all(&[1]) }, &[padded.reshape(&[padded.count()]), position])
}

pub fn select_and_scatter<'b>(
    op: &SelectAndScatter,
    step: &Step<'_, 'b>,
) -> Result<Cotangents<'b>> {
    step.by_way_of(|_, x| Ok(vec![expand::select_and_scatter(op, x)?]))
}

pub fn map<'b>(op: &Map, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    if is_elementwise(&op.body) {
        step.by_way_of(|_, x| pointwise(&op.body, x))
    } else {
        step.by_way_of_loops()
    }
}
