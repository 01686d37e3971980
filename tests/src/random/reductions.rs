//! Steps that combine or order many elements. Whatever the order of combining, each has one answer.

use hlo::ops::{
    Binary, Case, Compare, Direction, Padding, Reduce, ReduceWindow, SelectAndScatter, Sort, TopK,
    WindowAxis,
};
use hlo::{Builder, Dims, ElementType, Literal, Region, Tensor, Type};

use super::compare::Tolerance;
use super::generator::{Generator, Step, has_zero};
use super::movement::padding;

pub const STEPS: &[(usize, Step)] = &[
    (8, reduce),
    (2, argmax),
    (4, reduce_window),
    (1, select_and_scatter),
    (2, softmax),
    (2, layer_norm),
    (2, sort),
    (1, top_k),
];

/// The maximum of two scalars and a captured third, with a branch inside half of the time.
pub fn irregular_maximum(g: &Generator, element: ElementType) -> Region {
    let types = [(); 3].map(|()| Type::scalar(element));
    let maximum = |first: usize| {
        Region::from(
            Builder::function(&types, |_, x| vec![x[first].max(x[1 - first]).max(x[2])]).unwrap(),
        )
    };
    if g.source.percent(50) || element.is_complex() {
        return maximum(0);
    }
    let case = Case { branches: vec![maximum(0), maximum(1)] };
    let branching = Builder::function(&types, |builder, x| {
        vec![builder.add(case, &[&[x[0].convert(ElementType::I32)], x].concat())]
    });
    branching.unwrap().into()
}

/// An op and an input whose reduction by it is exact, with the op's identity.
fn monoid<'b>(g: &Generator<'b>) -> (Binary, Tensor<'b>, Tensor<'b>) {
    use Binary::*;
    let op =
        g.source.pick(&[Add, Add, Add, Add, Maximum, Maximum, Minimum, Multiply, And, Or, Xor]);
    let x = g.any_where(|element| {
        op.accepts(element) && has_zero(element) && (op == Add || !element.is_complex())
    });
    let x = match op {
        Add => g.tamed(x),
        Multiply if x.element().is_float() => g.tamed(x).sign(),
        _ => x,
    };
    (op, x, g.builder.constant(Literal::from_bits(x.element(), op.identity(x.element()).unwrap())))
}

fn reduce(g: &Generator) -> Option<()> {
    let (op, x, identity) = monoid(g);
    let axes = g.source.axes(x.rank());
    let total = if op == Binary::Maximum && x.len() < 500 && g.source.percent(30) {
        let body = irregular_maximum(g, x.element());
        g.builder.add(
            Reduce { axes: axes.clone(), body },
            &[x, identity, g.of_type(&identity.fixed_ty())],
        )
    } else {
        let initial =
            if g.source.percent(85) { identity } else { g.small_input(&identity.fixed_ty()) };
        x.reduce_from(op, initial, &axes)
    };
    g.offer(total)?;
    if g.source.percent(40) { g.offer(x.max(total.unreduce(&x.dims(), &axes))) } else { Some(()) }
}

/// The largest element and the first position at which it stands.
fn argmax(g: &Generator) -> Option<()> {
    let x = Some(g.without_nan(g.any_where(|element| !element.is_complex())))
        .filter(|x| x.rank() > 0)?;
    let axis = g.source.below(x.rank());
    let positions = g.builder.iota(x.fixed_ty().with_element(ElementType::I32), axis);
    let types = [x, positions, x, positions].map(|x| Type::scalar(x.element()));
    let body = Builder::function(&types, |_, x| {
        let keeps = x[0].gt(x[2]) | x[0].eq(x[2]) & x[1].lt(x[3]);
        vec![keeps.select(x[0], x[2]), keeps.select(x[1], x[3])]
    });
    let least = g.builder.constant(Literal::from_bits(x.element(), x.element().extremes().0));
    let operands = [x, positions, least, g.builder.integer(ElementType::I32, i32::MAX.into())];
    let reduce = Reduce { axes: [axis][..].into(), body: body.ok()?.into() };
    g.builder.try_add(reduce, &operands).unwrap().into_iter().try_for_each(|x| g.offer(x))
}

pub fn window_axis(g: &Generator, size: usize) -> WindowAxis {
    let plain =
        WindowAxis::new(g.source.size(1..=size.clamp(1, 3)), g.source.pick(&[1, 1, 1, 2, 2, 3]));
    match g.source.below(10) {
        0..3 => plain,
        3..7 => WindowAxis { padding: Padding::edges(1, g.source.integer(0..=1)), ..plain },
        _ => WindowAxis { dilation: g.source.size(1..=2), padding: padding(g), ..plain },
    }
}

fn window(g: &Generator, dims: &[usize]) -> Vec<WindowAxis> {
    let mut window = vec![WindowAxis::new(1, 1); dims.len()];
    g.source
        .axes(dims.len())
        .into_iter()
        .take(3)
        .for_each(|axis| window[axis] = window_axis(g, dims[axis]));
    window
}

fn reduce_window(g: &Generator) -> Option<()> {
    let (op, x, identity) = monoid(g);
    let mut window = window(g, &x.dims());
    if x.rank() > 0 && !x.is_empty() && g.source.percent(30) {
        // A cumulative reduction, forwards or backwards.
        let axis = g.source.below(x.rank());
        let rest =
            Some(x.dim(axis) as i64 - 1).filter(|&rest| rest as usize * x.len() < 1 << 20)?;
        let padding = g.source.pick(&[Padding::edges(rest, 0), Padding::edges(0, rest)]);
        window.fill(WindowAxis::new(1, 1));
        window[axis] = WindowAxis { padding, ..WindowAxis::new(x.dim(axis), 1) };
    }
    if op == Binary::Maximum && x.len() < 100 && g.source.percent(30) {
        let body = irregular_maximum(g, x.element());
        return g.offer(
            g.builder.add(
                ReduceWindow { window, body },
                &[x, identity, g.of_type(&identity.fixed_ty())],
            ),
        );
    }
    g.offer(
        g.builder.add(
            ReduceWindow { window, body: Region::binary(op, x.element()).ok()? },
            &[x, identity],
        ),
    )
}

fn comparison(types: &[Type], direction: Direction, total_order: bool) -> Region {
    let compare = Compare { direction, total_order };
    Builder::function(types, |builder, x| vec![builder.add(compare, &x[..2])]).unwrap().into()
}

fn select_and_scatter(g: &Generator) -> Option<()> {
    let x = g.without_nan(g.any_where(|element| has_zero(element) && !element.is_complex()));
    let undilated = |axis: WindowAxis| WindowAxis {
        dilation: 1,
        padding: Padding { interior: 0, ..axis.padding },
        ..axis
    };
    let window: Vec<_> = window(g, &x.dims()).into_iter().map(undilated).collect();
    let dims: Dims =
        window.iter().zip(x.dims()).map(|(axis, size)| axis.placements(size).number()).collect();
    let scalar = Type::scalar(x.element());
    let direction = g.source.pick(&[Direction::Ge, Direction::Le, Direction::Gt]);
    let select = comparison(&[scalar.clone(), scalar.clone()], direction, false);
    let op = SelectAndScatter {
        window,
        select,
        scatter: Region::binary(Binary::Add, x.element()).ok()?,
    };
    g.offer(g.builder.add(
        op,
        &[x, g.tamed(g.of_type(&x.fixed_ty().with_dims(&dims))), g.builder.zeros(&scalar)],
    ))
}

/// Small integers in a wide float type, and an axis of theirs, most often the last.
fn rows<'b>(g: &Generator<'b>) -> Option<(Tensor<'b>, [usize; 1])> {
    let x = g.tamed(g.any_where(|element| matches!(element, ElementType::F32 | ElementType::F64)));
    let last = x.rank().checked_sub(1)?;
    Some((x, [if g.source.percent(75) { last } else { g.source.size(0..=last) }]))
}

fn softmax(g: &Generator) -> Option<()> {
    let (x, axes) = rows(g)?;
    let powers = (x - x.reduce_max(&axes).unreduce(&x.dims(), &axes)).exp();
    // Two exponentials of 4 ULP and half a ULP for each addition, in units that may halve.
    let tolerance = Tolerance::Ulps(18 + x.dim(axes[0]) as u64);
    g.offer_within(powers / powers.sum(&axes).unreduce(&x.dims(), &axes), tolerance)
}

/// Both sums are exact and every other op is correctly rounded, so the result is exact.
fn layer_norm(g: &Generator) -> Option<()> {
    let (x, axes) = rows(g)?;
    let (dims, count) = (x.dims(), x.dim(axes[0]));
    let centered = x - (x.sum(&axes) / count).floor().unreduce(&dims, &axes);
    let deviation = ((centered * centered).sum(&axes) / count + 1e-3).sqrt();
    let scale = g.of_type(&x.fixed_ty().with_dims(&[count])).broadcast(&dims, &axes);
    g.offer(centered / deviation.unreduce(&dims, &axes) * scale)
}

fn sort(g: &Generator) -> Option<()> {
    let keys = Some(g.without_nan(g.any())).filter(|x| x.rank() > 0 && x.len() < 20_000)?;
    let mut operands = vec![keys];
    operands.extend(
        (0..g.source.below(3))
            .map(|_| g.of_type(&keys.fixed_ty().with_element(g.source.element()))),
    );
    let inputs = operands.len();
    let mut types: Vec<_> = operands
        .iter()
        .flat_map(|x| [Type::scalar(x.element()), Type::scalar(x.element())])
        .collect();
    let comparator = if keys.len() < 200 && g.source.percent(25) {
        operands.push(g.of_type(&Type::scalar(ElementType::Bool)));
        types.push(Type::scalar(ElementType::Bool));
        Builder::function(&types, |_, x| vec![x[2 * inputs].select(x[0].lt(x[1]), x[0].gt(x[1]))])
            .ok()?
            .into()
    } else {
        comparison(
            &types,
            g.source.pick(&[Direction::Lt, Direction::Gt]),
            keys.element().is_float() && g.source.percent(50),
        )
    };
    let sort = Sort { axis: g.source.below(keys.rank()), inputs, comparator };
    g.builder.try_add(sort, &operands).unwrap().into_iter().try_for_each(|x| g.offer(x))
}

fn top_k(g: &Generator) -> Option<()> {
    let x = g.without_nan(g.any_where(|element| !element.is_complex()));
    let size = *x.dims().last()?;
    g.builder
        .try_add(TopK { k: g.size(size).min(size) }, &[x])
        .unwrap()
        .into_iter()
        .try_for_each(|x| g.offer(x))
}
