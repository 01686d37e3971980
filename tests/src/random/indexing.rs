//! Steps that move elements to or from places that the data chooses, inside the tensor or not.

use hlo::ops::{Binary, Gather, IndexAxes, Scatter, other_axes, pick};
use hlo::{Axes, Builder, Dims, ElementType, Literal, Region, Tensor, Type};

use super::generator::{Generator, Step, has_zero};
use super::reductions::irregular_maximum;

pub const STEPS: &[(usize, Step)] =
    &[(3, dynamic_slice), (3, |g| g.offer(update(g, g.any()))), (4, gather), (4, scatter)];

fn index_element(g: &Generator) -> ElementType {
    g.source.element_where(ElementType::is_integer)
}

/// Indices that are mostly within `0..=most`, or whatever an earlier step made.
fn indices<'b>(g: &Generator<'b>, ty: &Type, most: usize) -> Tensor<'b> {
    if g.source.percent(if g.depth > 0 { 70 } else { 30 }) {
        return g.of_type(ty);
    }
    let index = |_| g.source.integer(-1..=most as i64 + 1).into();
    g.input(Literal::from_i128s(ty.clone(), (0..ty.len()).map(index)))
}

fn window_sizes(g: &Generator, dims: &[usize]) -> Dims {
    dims.iter()
        .map(|&size| if size == 0 || g.source.percent(40) { size } else { g.size(size) })
        .collect()
}

fn starts<'b>(g: &Generator<'b>, x: Tensor<'b>, sizes: &[usize]) -> Vec<Tensor<'b>> {
    let ty = Type::scalar(index_element(g));
    x.dims().iter().zip(sizes).map(|(whole, part)| indices(g, &ty, whole - part)).collect()
}

fn dynamic_slice(g: &Generator) -> Option<()> {
    let x = g.any();
    let sizes = window_sizes(g, &x.dims());
    g.offer(x.dynamic_slice(&starts(g, x, &sizes), &sizes))
}

/// Updates a window of `x`, often from another window of it, which tests updates in place.
pub fn update<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Tensor<'b> {
    let sizes = window_sizes(g, &x.dims());
    let (to, other) = (starts(g, x, &sizes), g.of_type(&x.fixed_ty().with_dims(&sizes)));
    let new = match g.source.below(4) {
        0 => x.dynamic_slice(&starts(g, x, &sizes), &sizes),
        1 => x.dynamic_slice(&to, &sizes).reverse(&g.source.axes(x.rank())) + other,
        _ => other,
    };
    x.dynamic_update_slice(new, &to)
}

/// A gather from `x`: its attributes, its indices and its result's shape.
fn windows<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Option<(Gather, Tensor<'b>, Dims)> {
    let (dims, mut axes) = (x.dims(), IndexAxes::default());
    let mut sizes = window_sizes(g, &dims);
    for axis in 0..dims.len() {
        match g.source.below(10) {
            0..4 => axes.collapsed.push(axis),
            4 => axes.operand_batching.push(axis),
            _ => continue,
        }
        sizes[axis] = dims[axis].min(1);
    }
    let is_started = |axis: &usize| {
        !axes.operand_batching.contains(axis)
            && g.source.percent(if sizes[*axis] < dims[*axis] { 90 } else { 30 })
    };
    axes.start_map = g.source.permutation(dims.len()).into_iter().filter(is_started).collect();

    let window = pick(&sizes, &axes.operand_window(dims.len()));
    let paired = pick(&dims, &axes.operand_batching);
    let room = g.limit / window.iter().chain(&paired).product::<usize>().max(1);
    let unordered = [&paired[..], &g.dims_within(g.source.pick(&[0, 1, 1, 1, 2]), room)].concat();
    let order = g.source.permutation(unordered.len());
    let batch = pick(&unordered, &order);
    axes.index_vector =
        if g.source.percent(70) { batch.len() } else { g.source.size(0..=batch.len()) };
    let place = |axis: usize| axis + usize::from(axis >= axes.index_vector);
    axes.indices_batching = hlo::ops::inverse_permutation(&order)[..paired.len()]
        .iter()
        .map(|&axis| place(axis))
        .collect::<Axes>();
    let mut index_dims = batch.clone();
    if axes.start_map.len() != 1 || axes.index_vector < batch.len() || g.source.percent(50) {
        index_dims.insert(axes.index_vector, axes.start_map.len());
    }

    let rank = batch.len() + window.len();
    axes.window = if g.source.percent(60) {
        other_axes(rank, &Axes::from_iter(0..batch.len()))
    } else {
        g.source.some_axes(window.len(), rank)
    };
    let mut result = batch;
    axes.window.iter().zip(window).for_each(|(&axis, size)| result.insert(axis, size));
    g.fits(&result)?;
    let most = axes.start_map.iter().map(|&axis| dims[axis] - sizes[axis]).min().unwrap_or(0);
    let indices = indices(g, &Type::new(index_element(g), &index_dims), most);
    Some((Gather { axes, sizes: hlo::Dim::all(&sizes) }, indices, result))
}

fn gather(g: &Generator) -> Option<()> {
    let x = g.any();
    let (gather, indices, _) = windows(g, x)?;
    g.offer(g.builder.add(gather, &[x, indices]))
}

/// Updates to one place are applied in the order of their indices.
fn scatter(g: &Generator) -> Option<()> {
    let x = g.any_where(has_zero);
    let (Gather { axes, .. }, indices, dims) = windows(g, x)?;
    let (element, updates) = (x.element(), g.of_type(&x.fixed_ty().with_dims(&dims)));
    let scalar = Type::scalar(element);
    let (body, operands): (Region, _) = match g.source.below(10) {
        0..3 => (
            Region::binary(Binary::Add, element).ok()?,
            vec![g.tamed(x), indices, g.tamed(updates)],
        ),
        3 => (
            Region::binary(g.source.pick(&[Binary::Maximum, Binary::Minimum]), element).ok()?,
            vec![x, indices, updates],
        ),
        4 if updates.len() < 500 => {
            (irregular_maximum(g, element), vec![x, indices, updates, g.of_type(&scalar)])
        }
        5 => {
            let second = Type::scalar(g.source.element());
            let body = Builder::function(
                &[scalar.clone(), second.clone(), scalar, second.clone()],
                |_, x| vec![x[2], x[1].max(x[3])],
            );
            let (y, more) =
                (g.of_type(&second.with_dims(&x.dims())), g.of_type(&second.with_dims(&dims)));
            (body.ok()?.into(), vec![x, y, indices, updates, more])
        }
        _ => (
            Builder::function(&[scalar.clone(), scalar], |_, x| vec![x[1]]).ok()?.into(),
            vec![x, indices, updates],
        ),
    };
    g.builder
        .try_add(Scatter { axes, body }, &operands)
        .unwrap()
        .into_iter()
        .try_for_each(|x| g.offer(x))
}
