//! A formula for each rule, with seeded shapes and attributes. Its parameters are between -1 and 1.

use hlo::ElementType::{C128, F64, I32};
use hlo::ops::*;
use hlo::{Axes, Builder, Dim, Literal, Op, Region, Shape, Tensor, Type};

use crate::compiled::Random;

pub type Formula = for<'b> fn(&mut Draw<'b>) -> Vec<Tensor<'b>>;

pub const ALL: &[(&str, Formula)] = &[
    ("real_functions", |draw| functions(draw, false)),
    ("complex_functions", |draw| functions(draw, true)),
    ("kinks", kinks),
    ("moves", moves),
    ("pieces", pieces),
    ("dynamic_slices", dynamic_slices),
    ("gathers_and_scatters", gathers_and_scatters),
    ("sorts", sorts),
    ("reductions", reductions),
    ("softmax", softmax),
    ("windows", windows),
    ("scans", scans),
    ("dots", dots),
    ("convolutions", convolutions),
    ("transforms", transforms),
    ("triangles", triangles),
    ("lapack", lapack),
    ("branches", branches),
    ("counted_loops", counted_loops),
    ("loops_that_the_data_ends", loops_that_the_data_ends),
];

pub struct Draw<'b> {
    pub builder: &'b Builder,
    pub random: Random,
}

impl<'b> Draw<'b> {
    fn within(&mut self, least: usize, most: usize) -> usize {
        least + self.random.bits() as usize % (most - least + 1)
    }

    fn flag(&mut self) -> bool {
        self.within(0, 1) == 1
    }

    fn real(&mut self, dims: &[usize]) -> Tensor<'b> {
        self.builder.parameter(Type::new(F64, dims))
    }

    fn number(&mut self, dims: &[usize], is_complex: bool) -> Tensor<'b> {
        if is_complex { self.real(dims).complex(self.real(dims)) } else { self.real(dims) }
    }

    fn dims(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).map(|_| self.within(1, 4)).collect()
    }

    fn order(&mut self, rank: usize) -> Axes {
        let mut order = Axes::from_iter(0..rank);
        order.sort_by_cached_key(|_| self.random.bits());
        order
    }

    /// Some are out of range.
    fn indices(&mut self, dims: &[usize], size: usize) -> Tensor<'b> {
        let ty = Type::new(I32, dims);
        let values = Vec::from_iter((0..ty.len()).map(|_| self.within(0, size + 1) as i128 - 1));
        self.builder.constant(Literal::from_i128s(ty, values))
    }

    fn padding(&mut self) -> Padding {
        let [low, high] = [(); 2].map(|()| self.within(0, 3) as i64 - 1);
        Padding { interior: self.within(0, 3) / 2, ..Padding::edges(low, high) }
    }

    fn window(&mut self) -> WindowAxis {
        let plain = WindowAxis::new(self.within(1, 3), self.within(1, 3));
        WindowAxis { dilation: self.within(2, 4) / 2, padding: self.padding(), ..plain }
    }

    fn add(&self, op: impl Into<Op>, operands: &[Tensor<'b>]) -> Vec<Tensor<'b>> {
        self.builder.try_add(op, operands).unwrap().into_vec()
    }
}

fn region(types: &[Shape], body: impl for<'r> FnOnce(&[Tensor<'r>]) -> Vec<Tensor<'r>>) -> Region {
    Builder::function(types, |_, x| body(x)).unwrap().into()
}

fn on_scalars(count: usize, body: impl for<'r> FnOnce(&[Tensor<'r>]) -> Vec<Tensor<'r>>) -> Region {
    region(&vec![Shape::scalar(F64); count], body)
}

/// Each with its identity. The last is no single op.
fn combiners() -> Vec<(Region, f64)> {
    let plain = [
        (Binary::Add, 0.0),
        (Binary::Multiply, 1.0),
        (Binary::Maximum, f64::NEG_INFINITY),
        (Binary::Minimum, f64::INFINITY),
    ];
    let own = (on_scalars(2, |x| vec![x[0] + x[1] + x[0] * x[1] * 0.25]), 0.0);
    plain
        .map(|(op, identity)| (Region::binary(op, F64).unwrap(), identity))
        .into_iter()
        .chain([own])
        .collect()
}

fn functions<'b>(draw: &mut Draw<'b>, is_complex: bool) -> Vec<Tensor<'b>> {
    let [x, y] = [(); 2].map(|()| draw.number(&[3], is_complex) * 0.25 + 0.75);
    let unary = Unary::ALL
        .iter()
        .filter(|&&op| op.accepts(x.element()) && op != Unary::IsFinite)
        .map(|&op| x.unary(op));
    let is_ordered = |op| is_complex && matches!(op, Binary::Atan2);
    let binary = Binary::ALL
        .iter()
        .filter(|&&op| op.accepts(x.element()) && !is_ordered(op))
        .map(|&op| x.binary(op, y));
    let parts = if is_complex { x.bitcast(F64) } else { x.fma(y, x).convert(C128) };
    unary.chain(binary).chain([parts, x.convert(F64)]).collect()
}

fn kinks<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, zero) = (draw.real(&[6]), draw.real(&[2]).floor() * 0.0);
    let pair = draw.real(&[3, 2]).bitcast(C128);
    let untaken = [x.gt(0).select(x.sqrt() * x.log(), 0), x.gt(0).select(x / x.max(0), x)];
    [&untaken[..], &[x.abs(), x % 0.3, x.pow(3), x.clamp(-0.5, 0.5), zero, pair * pair]].concat()
}

fn moves<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (dims, order) = (draw.dims(3), draw.order(4));
    let (x, mut wide) = (draw.real(&dims), vec![2; 4]);
    dims.iter().zip(&order).filter(|pair| *pair.0 > 1).for_each(|(&size, &axis)| wide[axis] = size);
    let padded =
        x.pad(0, &[Padding::edges(1, 1); 3]).pad(draw.real(&[]), &[(); 3].map(|()| draw.padding()));
    let (starts, strides) =
        ([(); 3].map(|()| draw.within(0, 1)), [(); 3].map(|()| draw.within(1, 3)));
    let joined = draw.builder.concatenate(&[x, x * x, x.slice_axis(1, 0..0)], 1);
    vec![
        x.broadcast(&wide, &order[..3]),
        x.transpose(&draw.order(3)).reverse(&[0, 2]).reshape(&[x.len()]),
        padded.slice(&starts, &padded.dims(), &strides),
        draw.add(Barrier, &[joined, x])[0],
    ]
}

fn pieces<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let x = draw.real(&[7, 7]);
    let piece = |_| {
        let start = draw.within(0, 5);
        x.slice_axis(draw.within(0, 1), start..start + draw.within(0, 2)).sin()
    };
    (0..8).map(piece).collect()
}

fn dynamic_slices<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, sizes, starts) =
        (draw.real(&[4, 5]), draw.dims(2), [draw.indices(&[], 4), draw.indices(&[], 5)]);
    vec![x.dynamic_slice(&starts, &sizes), x.dynamic_update_slice(draw.real(&sizes), &starts)]
}

fn gathers_and_scatters<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, indices, width) =
        (draw.real(&[2, 3, 4]), draw.indices(&[5, 2, 2], 3), draw.within(1, 3));
    let axes = IndexAxes {
        window: [draw.within(0, 2)][..].into(),
        collapsed: [1][..].into(),
        operand_batching: [0][..].into(),
        indices_batching: [2][..].into(),
        start_map: [2, 1][..].into(),
        index_vector: 1,
    };
    let mut results =
        draw.add(Gather { axes: axes.clone(), sizes: Dim::all(&[1, 1, width]) }, &[x, indices]);
    let updates = draw.real(&results[0].dims());
    let others = [on_scalars(2, |x| vec![x[1]]), Region::binary(Binary::Subtract, F64).unwrap()];
    for body in combiners().into_iter().map(|own| own.0).chain(others) {
        results.extend(draw.add(Scatter { axes: axes.clone(), body }, &[x, indices, updates]));
    }
    results
}

fn sorts<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (dims, axis) = (draw.dims(3), draw.within(0, 2));
    let (keys, values) = (draw.real(&dims), draw.real(&dims));
    let sorted = draw.add(
        Sort { axis, inputs: 2, comparator: on_scalars(4, |x| vec![x[0].gt(x[1])]) },
        &[keys, values],
    );
    let k = draw.within(1, dims[2]);
    [sorted, vec![draw.add(TopK { k }, &[values])[0]]].concat()
}

fn reductions<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let dims = draw.dims(3);
    let axes = Axes::from_iter((0..3).filter(|_| draw.flag()));
    let (x, y, start, mut results) =
        (draw.real(&dims), draw.real(&dims), draw.real(&[]), Vec::new());
    for (body, identity) in combiners() {
        for initial in [draw.builder.scalar(F64, identity), start] {
            results
                .extend(draw.add(Reduce { axes: axes.clone(), body: body.clone() }, &[x, initial]));
        }
    }
    let body = on_scalars(4, |x| [0, 1].map(|n| x[0].gt(x[2]).select(x[n], x[n + 2])).into());
    results.extend(draw.add(Reduce { axes: axes.clone(), body }, &[x, y, start, start]));
    results.extend(draw.add(
        Map { inputs: 2, body: on_scalars(3, |x| vec![(x[0] * x[2]).sin() * x[1]]) },
        &[x, y, start],
    ));
    results.extend(draw.add(
        Map { inputs: 1, body: on_scalars(1, |x| vec![x[0].reshape(&[1]).exp().to_scalar()]) },
        &[x],
    ));
    // A product with a zero in it.
    results.push(y.gt(0.5).select(x - x.floor() * 0.0 - x, x).product(&axes));
    results
}

/// Only where the shift cancels may its gradient be dropped.
fn softmax<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let variant = |variant: usize| {
        let x = draw.real(&[3, 3]);
        let (spread, greatest) =
            (|y: Tensor<'b>, axis| y.unreduce(&[3, 3], &[axis]), x.reduce_max(&[1]));
        let shifted = x - spread(greatest, 1);
        let (powers, sums) = (shifted.exp(), shifted.exp().sum(&[1]));
        match variant {
            0 => powers / spread(sums, 1),
            1 => shifted - spread(sums.log(), 1),
            2 => sums.log() + greatest,
            3 => powers / spread(sums, 0),
            4 => powers / spread(powers.sum(&[0]), 0),
            5 => powers * spread(sums, 1),
            _ => sums.log(),
        }
    };
    (0..7).map(variant).collect()
}

fn windows<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, window) = (draw.real(&[7, 8]), vec![draw.window(), draw.window()]);
    let dense = vec![
        WindowAxis {
            padding: Padding::edges(1, 0),
            ..WindowAxis::new(draw.within(2, 3), draw.within(1, 3))
        };
        2
    ];
    let mut results = Vec::new();
    for (body, identity) in combiners() {
        for window in [window.clone(), dense.clone()] {
            let y = draw.add(
                ReduceWindow { window, body: body.clone() },
                &[x, draw.builder.scalar(F64, identity)],
            )[0];
            results.push(y.is_finite().select(y, 0));
        }
    }
    let (source, start) = (draw.real(&results[1].dims()), draw.real(&[]));
    results.extend(draw.add(
        ReduceWindow { window, body: Region::binary(Binary::Maximum, F64).unwrap() },
        &[x, start],
    ));
    let (select, scatter) =
        (on_scalars(2, |x| vec![x[0].ge(x[1])]), Region::binary(Binary::Add, F64).unwrap());
    results
        .extend(draw.add(SelectAndScatter { window: dense, select, scatter }, &[x, source, start]));
    results
}

fn scans<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, axis, mut window) =
        (draw.real(&[4, 5]), draw.within(0, 1), vec![WindowAxis::new(1, 1); 2]);
    window[axis] = WindowAxis::running(x.size(axis), draw.flag());
    let scan = |(body, identity)| {
        draw.add(
            ReduceWindow { window: window.clone(), body },
            &[x, draw.builder.scalar(F64, identity)],
        )[0]
    };
    combiners().into_iter().map(scan).collect()
}

fn dots<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (batch, summed, is_complex) = (draw.within(0, 2), draw.within(0, 2), draw.flag());
    let shared = draw.dims(batch + summed);
    let [(lhs, left), (rhs, right)] = [(); 2].map(|()| {
        let free = draw.within(0, 2);
        let (dims, order) =
            ([shared.clone(), draw.dims(free)].concat(), draw.order(batch + summed + free));
        (draw.number(&pick(&dims, &order), is_complex), inverse_permutation(&order))
    });
    let dot = Dot {
        lhs_batch: left[..batch].into(),
        rhs_batch: right[..batch].into(),
        lhs_contracting: left[batch..][..summed].into(),
        rhs_contracting: right[batch..][..summed].into(),
        element: lhs.element(),
    };
    let y = draw.add(dot, &[lhs, rhs])[0];
    vec![if draw.flag() { y.real().gt(0).select(y, 0) } else { y }]
}

fn convolutions<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (window, groups) = (vec![draw.window(), draw.window()], draw.within(1, 3));
    let (feature_groups, batch_groups) = if draw.flag() { (groups, 1) } else { (1, groups) };
    let [input, kernel, output] = [(); 3].map(|()| draw.order(4));
    let x = draw
        .real(&pick(&[2 * batch_groups, 7, 8, 2 * feature_groups], &inverse_permutation(&input)));
    let weights = draw.real(&pick(
        &[window[0].size.number(), window[1].size.number(), 2, 3 * groups],
        &inverse_permutation(&kernel),
    ));
    draw.add(
        Convolution { window, input, kernel, output, feature_groups, batch_groups, element: F64 },
        &[x, weights],
    )
}

fn transforms<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (dims, first) = ([2, draw.within(1, 4), draw.within(1, 7)], draw.within(1, 2));
    let (x, z, half) = (
        draw.real(&dims),
        draw.number(&dims, true),
        draw.number(&[2, dims[1], dims[2] / 2 + 1], true),
    );
    [
        (FftKind::Forward, z),
        (FftKind::Inverse, z),
        (FftKind::RealForward, x),
        (FftKind::RealInverse, half),
    ]
    .map(|(kind, x)| draw.add(Fft { kind, lengths: dims[first..].into() }, &[x])[0])
    .into()
}

/// Two matrices whose diagonals are real and dominate.
fn matrices<'b>(draw: &mut Draw<'b>, size: usize, is_complex: bool) -> Tensor<'b> {
    let a = draw.number(&[2, size, size], is_complex);
    let [rows, columns] = [1, 2].map(|axis| draw.builder.iota(a.ty().with_element(F64), axis));
    rows.eq(columns).select((a.real() + rows * 3 + 7).convert(a.element()), a)
}

fn triangles<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (size, is_complex) = (draw.within(1, 4), draw.flag());
    let (a, lower) = (matrices(draw, size, is_complex), draw.flag());
    let mut results = draw.add(Cholesky { lower }, &[a]);
    for transposition in [Transposition::None, Transposition::Transpose, Transposition::Adjoint] {
        let op = TriangularSolve {
            left_side: draw.flag(),
            lower: draw.flag(),
            unit_diagonal: draw.flag(),
            transposition,
        };
        let b = draw.number(&if op.left_side { [2, size, 3] } else { [2, 3, size] }, is_complex);
        results.extend(draw.add(op, &[a, b]));
    }
    results
}

fn lapack<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (n, m, is_complex) = (draw.within(1, 4), draw.within(1, 4), draw.flag());
    let (a, b, bands) =
        (matrices(draw, n, is_complex), draw.real(&[2, n, m]), draw.real(&[3, 2, n]));
    let (uplo, k) = (draw.random.pick(b"LU"), n.min(m));
    let call =
        |routine: &str, options: &[(&str, u8)], operands: &[Tensor<'b>], results: &[Type]| {
            let options = options
                .iter()
                .map(|&(name, letter)| (name.into(), Setting::Integer(letter.into())));
            let (precision, config) = (
                if operands[0].element().is_complex() { 'z' } else { 'd' },
                Setting::Dictionary(options.collect()),
            );
            let results = [results, &[Type::new(I32, &[2])]].concat();
            draw.add(
                CustomCall {
                    target: format!("lapack_{precision}{routine}_ffi"),
                    config,
                    results,
                    has_side_effect: false,
                },
                operands,
            )
        };
    let real = |dims: &[usize]| Type::new(F64, dims);
    let packed =
        call("getrf", &[], &[a.reverse(&[1])], &[a.fixed_ty(), Type::new(I32, &[2, n])])[0];
    let eigen = call(
        if is_complex { "heevd" } else { "syevd" },
        &[("mode", b'V'), ("uplo", uplo)],
        &[a],
        &[a.fixed_ty(), real(&[2, n])],
    );
    let singular = call(
        "gesdd",
        &[("mode", b'S')],
        &[b],
        &[b.fixed_ty(), real(&[2, k]), real(&[2, n, k]), real(&[2, k, m])],
    );
    let system = [bands.index_axis(0, 0), bands.index_axis(0, 1) + 4, bands.index_axis(0, 2), b];
    let solution = call("gtsv", &[], &system, &system.map(Tensor::fixed_ty))[3];
    // The sign or phase of a vector is arbitrary.
    let size = |x: Tensor<'b>| (x * x.conjugate()).real();
    vec![
        packed,
        size(eigen[0]),
        eigen[1],
        singular[1],
        size(singular[2]),
        size(singular[3]),
        solution,
    ]
}

fn branches<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (x, y, index) = (draw.real(&[3]), draw.real(&[3]), draw.indices(&[], 3));
    let types = [x.ty(), y.ty()];
    let branches = vec![
        region(&types, |x| vec![x[0] * x[1], x[1]]),
        region(&types, |x| vec![x[0].exp(), x[0].full_like(1)]),
        region(&types, |x| {
            x[0].builder.repeat(3, x, &[], |_, x, _| Ok(vec![x[1].sin(), x[0] * x[1]])).unwrap()
        }),
    ];
    draw.add(Case { branches }, &[index, x, y])
}

fn counted_loops<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (steps, x, weights) = (draw.within(0, 5), draw.real(&[1, 3]), draw.real(&[3, 3]));
    let (rows, zeros) = (draw.real(&[5, 3]), x.full_like(0));
    let carried = [x, zeros, zeros, rows];
    let results = draw.builder.repeat(steps, &carried, &[weights, rows], |step, x, fixed| {
        let starts = [step, step.full_like(0)];
        let mixed = (x[0].matmul(fixed[0]) + fixed[1].dynamic_slice(&starts, &[1, 3])).tanh();
        let inner = step
            .builder
            .repeat(2, &[mixed], &[x[2]], |_, x, fixed| Ok(vec![(x[0] + fixed[0]).sin()]))?;
        Ok(vec![
            inner[0],
            x[0],
            x[1] * step.convert(F64),
            x[3].dynamic_update_slice(mixed, &starts),
        ])
    });
    results.unwrap()
}

/// The widest values get checkpoints in base 2, and the narrowest in base 256.
fn loops_that_the_data_ends<'b>(draw: &mut Draw<'b>) -> Vec<Tensor<'b>> {
    let (width, steps, has_bound) =
        (draw.random.pick(&[1, 40, 400, 1000]), draw.within(0, 70), draw.within(0, 3) == 0);
    let (x, rate) = (draw.real(&[width]), draw.real(&[]));
    let limit = (rate * 0.0).floor().convert(I32) + steps * if width == 1 { 9 } else { 1 };
    let operands = [draw.builder.integer(I32, 0), x, rate, limit];
    let types = operands.map(Tensor::ty);
    let condition = region(&types, |x| {
        vec![if has_bound { x[0].lt(x[3]) & x[0].lt(50) } else { x[0].lt(x[3]) }]
    });
    let body =
        region(&types, |x| vec![x[0] + 1, x[1] + (x[1] * x[2] + x[0].convert(F64)).sin() * 0.02]);
    vec![draw.add(While { condition, body }, &operands)[1]]
}
