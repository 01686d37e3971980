//! The ops of random programs with open sizes. Each is valid for all the values of the symbols.

use hlo::ElementType::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64};
use hlo::ops::{
    Binary, Convolution, Dot, Gather, IndexAxes, Padding, ReduceWindow, Scatter, Sort, TopK,
    WindowAxis, other_axes, pick,
};
use hlo::{Axes, Builder, Dim, Region, Shape, Sizes, Tensor};

use crate::random::source::Source;

struct Grower<'b> {
    builder: &'b Builder,
    source: &'b Source,
    symbols: &'b [Dim],
}

type Step = for<'b> fn(&Grower<'b>, Tensor<'b>) -> Option<Tensor<'b>>;

const STEPS: &[Step] = &[
    combine,
    combine,
    recode,
    transpose,
    reshape,
    reverse,
    slice,
    pad,
    concatenate,
    count,
    reduce,
    reduce,
    normalize,
    product,
    product,
    product,
    convolve,
    pool,
    scan,
    gather,
    scatter,
    update,
    sort,
    repeat,
];

/// A chain of steps, and some values along it.
pub fn grow<'b>(builder: &'b Builder, source: &'b Source, symbols: &'b [Dim]) -> Vec<Tensor<'b>> {
    let g = Grower { builder, source, symbols };
    let mut dims = g.dims(source.pick(&[0, 1, 1, 2, 2, 3]));
    dims.insert(source.size(0..=dims.len()), symbols[0]);
    let mut values = vec![g.input(&dims)];
    let length = source.size(1..=6);
    while values.len() <= length {
        let next = source.pick(STEPS)(&g, values[values.len() - 1]);
        values.extend(next.filter(|next| next.rank() <= 5));
    }
    let last = values.pop();
    values.into_iter().skip(1).filter(|_| source.percent(25)).chain(last).collect()
}

impl<'b> Grower<'b> {
    fn size(&self) -> Dim {
        match self.source.percent(50) {
            true => {
                self.source.pick(self.symbols) * self.source.pick(&[1, 1, 1, 1, 2, 8])
                    + self.source.pick(&[0, 0, 0, 1])
            }
            false => self.source.pick(&[1, 2, 3, 4, 7, 8, 16, 20, 32]).into(),
        }
    }

    fn dims(&self, rank: usize) -> Sizes {
        (0..rank).map(|_| self.size()).collect()
    }

    fn input(&self, dims: &[Dim]) -> Tensor<'b> {
        if !dims.iter().any(|size| size.depends_on_data()) {
            return self.builder.parameter(Shape::new(F32, dims));
        }
        // No argument can have such a size.
        let (pool, len) = (self.input(&[61.into()]), dims.iter().product::<Dim>());
        let axes = IndexAxes {
            collapsed: [0][..].into(),
            start_map: [0][..].into(),
            index_vector: 1,
            ..IndexAxes::default()
        };
        let places = self.builder.iota(Shape::new(I32, &[len]), 0) % 61;
        self.builder.add(Gather { axes, sizes: Dim::all(&[1]) }, &[pool, places]).reshape(dims)
    }

    fn axis(&self, x: Tensor) -> Option<usize> {
        (x.rank() > 0).then(|| self.source.below(x.rank()))
    }

    /// Indices from before the start to past the end.
    fn indices(&self, dims: &[Dim]) -> Tensor<'b> {
        (self.input(dims) * 3.0 + 4.0).convert(self.source.pick(&[I32, I32, I64]))
    }
}

/// Into -3..=4, by arithmetic that is dear enough to be kept.
fn tamed(x: Tensor<'_>) -> Tensor<'_> {
    x - (x * 0.125).floor() * 8.0 - 3.0
}

fn combine<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let axes = g.source.some_axes(g.source.size(0..=x.rank()), x.rank());
    let other = g.input(&pick(&x.sizes(), &axes)).broadcast(&x.sizes(), &axes);
    Some(tamed(x.binary(g.source.pick(&[Binary::Add, Binary::Multiply, Binary::Maximum]), other)))
}

/// Stores the values in another type.
fn recode<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let stored = x.convert(g.source.pick(&[Bool, I8, I16, I64, F16, BF16, F64]));
    Some(g.builder.add(hlo::ops::Barrier, &[stored]).convert(F32) + 0.0)
}

fn transpose<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    Some(x.transpose(&g.source.permutation(x.rank())))
}

fn reshape<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, mut dims) = (g.axis(x)?, x.sizes());
    let part =
        if g.source.percent(50) { g.source.pick(g.symbols) } else { g.source.pick(&[2, 4]).into() };
    match dims[axis].exact_quotient(part) {
        _ if g.source.percent(25) => dims = pick(&dims, &g.source.permutation(x.rank())),
        Some(rest) => {
            dims[axis] = rest;
            dims.insert(axis + g.source.below(2), part);
        }
        None => {
            let inner = dims.remove(axis);
            dims[axis.checked_sub(1)?] *= inner;
        }
    }
    Some(x.reshape(&dims))
}

fn reverse<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    Some(x.reverse(&[g.axis(x)?]))
}

fn slice<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let axis = g.axis(x)?;
    let (size, mut starts, mut limits, mut strides) =
        (x.size(axis), vec![Dim::ZERO; x.rank()], x.sizes(), vec![1; x.rank()]);
    match g.source.below(5) {
        0 => starts[axis] = size.min(1),
        1 => starts[axis] = (size - 3).positive_part(),
        2 => limits[axis] = size.min(g.size()),
        3 => limits[axis] = size / 2,
        _ => strides[axis] = g.source.size(2..=3),
    }
    Some(x.slice(&starts, &limits, &strides))
}

fn pad<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let mut padding = vec![Padding::default(); x.rank()];
    let edge = || {
        if g.source.percent(20) { g.source.pick(g.symbols) % 4 } else { g.source.below(3).into() }
    };
    for _ in 0..2 {
        padding[g.axis(x)?] =
            Padding { low: edge(), high: edge(), interior: g.source.pick(&[0, 0, 0, 1]) };
    }
    Some(x.pad(2.0, &padding))
}

fn concatenate<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, mut dims) = (g.axis(x)?, x.sizes());
    if g.source.percent(25) {
        return Some(g.builder.stack(&[x, g.input(&dims)], x.rank()));
    }
    dims[axis] = g.size();
    let mut parts = vec![g.input(&dims); g.source.size(1..=2)];
    parts.insert(g.source.size(0..=parts.len()), x);
    Some(g.builder.concatenate(&parts, axis))
}

fn count<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let positions = g.builder.iota(x.ty().with_element(I32), g.axis(x)?);
    Some(tamed(x + (positions + x.size(g.axis(x)?)).convert(F32)))
}

fn reduce<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let axes = if g.source.percent(50) {
        [x.rank().checked_sub(1)?][..].into()
    } else {
        g.source.axes(x.rank())
    };
    let op = g.source.pick(&[Binary::Add, Binary::Add, Binary::Maximum, Binary::Minimum]);
    Some(tamed(x.reduce_from(op, g.builder.scalar(F32, 1.0), &axes)))
}

/// The passes of a softmax.
fn normalize<'b>(_: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axes, dims) = ([x.rank().checked_sub(1)?], x.sizes());
    let shifted = tamed(x - x.reduce_max(&axes).unreduce(&dims, &axes));
    Some(tamed(shifted + shifted.sum(&axes).unreduce(&dims, &axes)))
}

fn product<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let order =
        if g.source.percent(60) { (0..x.rank()).collect() } else { g.source.permutation(x.rank()) };
    let (&summed, rest) = order.split_last()?;
    let batch = Axes::from(&rest[..g.source.size(0..=rest.len()).min(g.source.below(3))]);
    let mut dims = pick(&x.sizes(), &[&batch[..], &[summed]].concat());
    let place = batch.len() + g.source.below(2);
    dims.insert(place, if g.source.percent(30) { 64.into() } else { g.size() });
    let (operand, element) =
        g.source.pick(&[(F32, F32), (F32, F32), (F32, F32), (I8, I32), (F64, F64), (BF16, F32)]);
    let dot = Dot {
        rhs_batch: (0..batch.len()).collect(),
        lhs_contracting: [summed][..].into(),
        rhs_contracting: [2 * batch.len() + 1 - place][..].into(),
        lhs_batch: batch,
        element,
    };
    Some(tamed(g.builder.add(dot, &[x, g.input(&dims)].map(|x| x.convert(operand))).convert(F32)))
}

fn window(g: &Grower) -> WindowAxis {
    let (size, edge) = (g.source.pick(&[1, 2, 3, 3]), g.source.below(2));
    WindowAxis {
        padding: Padding::edges(edge, edge),
        ..WindowAxis::new(size, g.source.pick(&[1, 1, 2]))
    }
}

fn convolve<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let spatial = x.rank().checked_sub(1).filter(|rank| (1..=3).contains(rank))? - 1;
    // Features are added, in numbers that reach Winograd's form too.
    let (features, spatial) = (g.source.pick(&[3, 8, 32]), spatial.max(1));
    let dims = [&x.sizes()[..=spatial], &[features.into()]].concat();
    let x = x
        .sum(&Vec::from_iter(spatial + 1..x.rank()))
        .broadcast(&dims, &Vec::from_iter(0..=spatial))
        + g.input(&dims);
    let same = WindowAxis { padding: Padding::edges(1, 1), ..WindowAxis::new(3, 1) };
    let window = if g.source.percent(50) {
        vec![same; spatial]
    } else {
        (0..spatial).map(|_| window(g)).collect()
    };
    let (groups, axes) = (g.source.pick(&[1, 1, features]), Axes::from_iter(0..spatial + 2));
    let kernel = Sizes::from_iter(
        window.iter().map(|axis| axis.size).chain(Dim::all(&[features / groups, features])),
    );
    let (operand, element) = g.source.pick(&[(F32, F32), (I8, I32)]);
    let op = Convolution {
        window,
        input: axes.clone(),
        kernel: axes.clone(),
        output: axes,
        feature_groups: groups,
        batch_groups: 1,
        element,
    };
    Some(tamed(
        g.builder.add(op, &[tamed(x), g.input(&kernel)].map(|x| x.convert(operand))).convert(F32),
    ))
}

fn windowed<'b>(g: &Grower<'b>, x: Tensor<'b>, window: Vec<WindowAxis>) -> Option<Tensor<'b>> {
    let (op, initial) = g.source.pick(&[(Binary::Add, 0.0), (Binary::Maximum, -8.0)]);
    let body = Region::binary(op, F32).ok()?;
    Some(tamed(g.builder.add(ReduceWindow { window, body }, &[x, g.builder.scalar(F32, initial)])))
}

fn pool<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let mut axes = vec![WindowAxis::new(1, 1); x.rank()];
    (axes[g.axis(x)?], axes[g.axis(x)?]) = (window(g), window(g));
    windowed(g, x, axes)
}

fn scan<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, mut axes) = (g.axis(x)?, vec![WindowAxis::new(1, 1); x.rank()]);
    let size = Some(x.size(axis)).filter(|size| size.is_at_least(1))?;
    axes[axis] = WindowAxis::running(size, g.source.percent(30));
    windowed(g, x, axes)
}

/// How vectors of one index pick along an axis, with the windows' other axes after theirs.
fn along(axis: usize, rank: usize) -> IndexAxes {
    let only = || Axes::from(&[axis][..]);
    IndexAxes {
        window: (1..rank).collect(),
        collapsed: only(),
        start_map: only(),
        index_vector: 1,
        ..IndexAxes::default()
    }
}

fn gather<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, mut sizes) = (g.axis(x).filter(|&axis| x.size(axis).is_at_least(1))?, x.sizes());
    sizes[axis] = Dim::ONE;
    Some(g.builder.add(Gather { axes: along(axis, x.rank()), sizes }, &[x, g.indices(&[g.size()])]))
}

fn scatter<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, count) = (g.axis(x)?, g.size());
    let updates =
        g.input(&[&[count], &pick(&x.sizes(), &other_axes(x.rank(), &[axis]))[..]].concat());
    let op = Scatter { axes: along(axis, x.rank()), body: Region::binary(Binary::Add, F32).ok()? };
    Some(tamed(g.builder.add(op, &[x, g.indices(&[count]), updates])))
}

fn update<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (axis, mut sizes) = (g.axis(x)?, x.sizes());
    sizes[axis] = if g.source.percent(50) { sizes[axis] / 2 } else { sizes[axis].min(1) };
    let starts = vec![g.indices(&[]); x.rank()];
    Some(if g.source.percent(50) {
        x.dynamic_slice(&starts, &sizes)
    } else {
        x.dynamic_update_slice(g.input(&sizes), &starts)
    })
}

fn sort<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let axis = g.axis(x)?;
    if x.size(x.rank() - 1).is_at_least(1)
        && x.size(x.rank() - 1).is_at_most(i32::MAX)
        && g.source.percent(40)
    {
        let results = g.builder.try_add(TopK { k: 1 }, &[x + 0.0]).ok()?;
        return Some(tamed(results[0] + results[1].convert(F32)));
    }
    let comparator =
        Builder::function(&[F32, F32].map(Shape::scalar), |_, x| vec![x[0].lt(x[1])]).ok()?.into();
    Some(g.builder.add(Sort { axis, inputs: 1, comparator }, &[x]))
}

/// A loop over the first axis.
fn repeat<'b>(g: &Grower<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let mut sizes = x.sizes();
    let steps = std::mem::replace(sizes.first_mut().filter(|size| size.is_at_least(1))?, Dim::ONE);
    let results = g.builder.repeat(steps, &[g.input(&sizes), x], &[], |step, carried, _| {
        let mut starts = vec![step.full_like(0); sizes.len()];
        starts[0] = step;
        let total = tamed(carried[0] + carried[1].dynamic_slice(&starts, &sizes));
        Ok(vec![total, carried[1].dynamic_update_slice(total, &starts)])
    });
    Some(results.ok()?[1])
}
