//! Rewrites that take a program off a slow path. Each fires, and keeps the results.

use hlo::ElementType::*;
use hlo::ops::{
    Binary, Cholesky, Convolution, CustomCall, Dot, IndexAxes, Padding, Scatter, Setting,
    Transposition, TriangularSolve, WindowAxis,
};
use hlo::{Builder, Function, Literal, Region, Tensor, Type};
use hlolift::{Stage, pipeline};

use super::closely::{agrees_closely, open};
use super::products::same_size;
use super::{agrees, agrees_on, last_is_fixed, of_two, small_integers};
use crate::compiled::{Random, interpret, run, trials_of};

trials_of!(
    sums_of_rows_in_a_loop,
    rows_swapped_in_a_loop,
    finished_members_of_a_batch,
    transposed_convolutions_of_any_stride,
    complex_products,
    scatters_in_parts,
    tiny_matrices,
    tiny_matrices_that_fail,
    short_sorts_of_open_batches,
    huge_images_go_in_bands,
    joined_weights_stay_narrow,
    a_flattened_roll_stays_in_vectors,
    depthwise_filters_get_their_channels_last,
);

fn at(function: &Function, stage: Stage) -> String {
    pipeline::dump(function, &Default::default(), &Default::default(), stage).unwrap()
}

/// Whether no kernel but an update writes a tensor of this shape, beside one that makes its first value.
#[track_caller]
fn assert_only_updates(function: &Function, shape: &str) {
    let schedule = at(function, Stage::Schedule);
    let is_whole = |line: &&str| {
        line.starts_with("kernel")
            && line.contains(shape)
            && !line.contains("update")
            && !line.contains("scatter")
    };
    assert!(schedule.lines().filter(is_whole).all(|line| line.contains(": copy ->")), "{schedule}");
    let program = pipeline::compile(function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes.number() < 4000, "{schedule}");
}

fn rows(window: usize) -> IndexAxes {
    let first = || [0][..].into();
    IndexAxes {
        window: (1..=window).collect(),
        collapsed: first(),
        start_map: first(),
        index_vector: 1,
        ..IndexAxes::default()
    }
}

fn scatter(axes: IndexAxes, op: Binary, operands: [Tensor; 3]) -> Tensor {
    let body = Region::binary(op, operands[0].element()).unwrap();
    operands[0].builder.add(Scatter { axes, body }, &operands)
}

fn sums_of_rows_in_a_loop() {
    let function = of_two([Type::new(F32, &[3, 16]), Type::new(I32, &[3, 1])], |x, places| {
        let zeros = x.builder.zeros(Type::new(F32, &[100, 16]));
        let total = x.builder.repeat(30, &[zeros], &[x, places], |step, total, fixed| {
            let zeros = total[0].full_like(0);
            let window = |start| zeros.dynamic_update_slice(fixed[0], &[start, step.full_like(0)]);
            let scattered =
                scatter(rows(1), Binary::Add, [zeros, fixed[1] + step.convert(I32), fixed[0]]);
            Ok(vec![scattered + (total[0] + (window(step * 4) + window(step)))])
        });
        total.unwrap()[0]
    });
    assert_only_updates(&function, "100x16");
    agrees(&function);
}

fn rows_swapped_in_a_loop() {
    let function = Builder::function(&[Type::new(F32, &[100, 16])], |builder, x| {
        let swapped = builder.repeat(40, x, &[], |step, x, _| {
            let [first, second] = [step, step * 7 % 100].map(|row| [row, step.full_like(0)]);
            let [a, b] = [first, second].map(|start| x[0].dynamic_slice(&start, &[1, 16]));
            Ok(vec![x[0].dynamic_update_slice(b, &first).dynamic_update_slice(a + 1, &second)])
        });
        swapped.unwrap()
    });
    let function = function.unwrap();
    assert_only_updates(&function, "100x16");
    agrees(&function);
}

fn finished_members_of_a_batch() {
    let function = of_two([Type::new(F32, &[5, 300]), Type::new(I32, &[5, 1])], |x, places| {
        let finals = x.builder.repeat(20, &[x], &[places], |step, x, fixed| {
            let (places, x) = (fixed[0] + step.convert(I32), x[0]);
            let goes_on = places.reshape(&[5]).lt(9).broadcast(&x.sizes(), &[0]);
            let [first, second] = [0, 1].map(|axis| [axis][..].into());
            let axes = IndexAxes {
                collapsed: Clone::clone(&second),
                operand_batching: Clone::clone(&first),
                indices_batching: first,
                start_map: second,
                index_vector: 1,
                ..IndexAxes::default()
            };
            let ones = x.builder.full(Type::new(F32, &[5]), 1.0);
            let x = goes_on.select(scatter(axes, Binary::Add, [x, places, ones]), x);
            Ok(vec![goes_on.select(
                x.dynamic_update_slice(ones.insert_axis(1), &[step.full_like(0), step + 50]),
                x,
            )])
        });
        finals.unwrap()[0]
    });
    assert_only_updates(&function, "5x300");
    agrees(&function);
}

fn transposed_convolutions_of_any_stride() {
    // The sizes of the kernel, the strides, the padding and the groups.
    for (sizes, steps, [low, high], groups) in [
        ([8, 8], [4, 8], [5, 7], 1),
        ([1, 5], [2, 7], [0, 3], 1),
        ([9, 4], [5, 5], [-2, 9], 4),
        ([3, 3], [2, 2], [2, 1], 4),
    ] {
        let types = [
            Type::new(F32, &[2, 6, 5, 24]),
            Type::new(
                F32,
                &[sizes[0], sizes[1], 24 / groups, if sizes == [3, 3] { 96 } else { 12 }],
            ),
        ];
        let function = of_two(types, |x, w| {
            let axis = |i: usize| WindowAxis {
                padding: Padding { interior: steps[i] - 1, ..Padding::edges(low, high) },
                ..WindowAxis::new(sizes[i], 1)
            };
            let order = || (0..4).collect();
            let op = Convolution {
                window: vec![axis(0), axis(1)],
                input: order(),
                kernel: order(),
                output: order(),
                feature_groups: groups,
                batch_groups: 1,
                element: F32,
            };
            x.builder.add(op, &[x, w])
        });
        let dilated = format!("lhs_dilation = array<i64: {}", steps[0]);
        assert!(
            function.to_string().contains(&dilated)
                && !at(&function, Stage::Optimized).contains(&dilated)
        );
        agrees(&function);
    }
}

fn complex_products() {
    for (large, summed, form) in (0..2).flat_map(|large| {
        (0..2).flat_map(move |summed| (0..3).map(move |form| (large, summed, form)))
    }) {
        let function = of_two([Type::new(C64, &[40, 40]), Type::new(C64, &[40, 3])], |a, x| {
            let a = [a, a.transpose(&[1, 0]), a.real().complex(-a.imag()).transpose(&[1, 0])][form];
            let (mut operands, mut axes) = ([a, x], [summed, 0]);
            operands.rotate_left(large);
            axes.rotate_left(large);
            let [lhs_contracting, rhs_contracting] = axes.map(|axis| [axis][..].into());
            a.builder.add(
                Dot {
                    lhs_batch: Default::default(),
                    rhs_batch: Default::default(),
                    lhs_contracting,
                    rhs_contracting,
                    element: C64,
                },
                &operands,
            )
        });
        assert_eq!(at(&function, Stage::Optimized).matches("dot_general").count(), 1);
        let mut random = Random(5);
        let inputs = [[40, 40], [40, 3]].map(|dims| {
            let mut part = || u128::from((1.0 + (random.bits() % 97) as f32).to_bits());
            Literal::from_elements(
                Type::new(C64, &dims),
                Vec::from_iter((0..dims[0] * dims[1]).map(|_| part() | part() << 32)),
            )
        });
        agrees_on(&function, &inputs);
    }
}

fn scatters_in_parts() {
    for (element, op, window) in
        [(F32, Binary::Add, None), (I32, Binary::Maximum, Some(3)), (F64, Binary::Minimum, Some(9))]
    {
        let count = 66_001usize.div_ceil(window.unwrap_or(1));
        let shaped =
            |rows: usize| Type::new(element, &Vec::from_iter([rows].into_iter().chain(window)));
        let function =
            Builder::function(&[shaped(6), Type::new(I32, &[count, 1]), shaped(count)], |_, x| {
                vec![scatter(rows(x[0].rank() - 1), op, [-x[0], x[1], x[2]])]
            });
        let function = function.unwrap();
        assert!(at(&function, Stage::Schedule).contains("scatter -> <8x6"));
        agrees(&function);
    }
}

fn lapack<'b>(
    routine: &str,
    x: Tensor<'b>,
    options: &[(&str, u8)],
    more: &[&[usize]],
) -> Vec<Tensor<'b>> {
    let config = Setting::Dictionary(
        options
            .iter()
            .map(|&(name, letter)| (name.into(), Setting::Integer(letter.into())))
            .collect(),
    );
    let results =
        [x.fixed_ty()].into_iter().chain(more.iter().map(|dims| Type::new(I32, dims))).collect();
    let call = CustomCall {
        target: format!("lapack_d{routine}_ffi"),
        config,
        results,
        has_side_effect: false,
    };
    x.builder.try_add(call, &[x]).unwrap().into_vec()
}

fn factorizations(a: Tensor) -> Vec<Tensor> {
    let (batch, order) = (a.dim(0), a.dim(1));
    let lower = a.builder.add(Cholesky { lower: true }, &[a]);
    [
        lapack("getrf", a, &[], &[&[batch, order], &[batch]]),
        lapack("potrf", a, &[("uplo", b'U')], &[&[batch]]),
        vec![lower],
    ]
    .concat()
}

fn tiny_matrices() {
    let mut random = Random(8);
    for (batch, order) in [(1, 1), (1, 3), (11, 2), (19, 4)] {
        let function =
            Builder::function(&[Type::new(F64, &[batch, order, order])], |builder, x| {
                let [i, j] = [1, 2].map(|axis| builder.iota(x[0].ty(), axis));
                let definite = i.eq(j).select(x[0] + 6.0, x[0]);
                let solve = |number: usize| {
                    let [left_side, lower, unit_diagonal, transposes] =
                        [0, 1, 2, 3].map(|bit| number >> bit & 1 == 1);
                    let transposition =
                        if transposes { Transposition::Adjoint } else { Transposition::None };
                    builder.add(
                        TriangularSolve { left_side, lower, unit_diagonal, transposition },
                        &[definite, x[0]],
                    )
                };
                [
                    factorizations(definite),
                    factorizations(x[0])[..3].to_vec(),
                    (0..16).map(solve).collect(),
                ]
                .concat()
            });
        let function = function.unwrap();
        assert!(!at(&function, Stage::Optimized).contains("custom_call"));
        agrees_closely(&function, "main", &[], &[vec![]], |_, ty| {
            Literal::from_f64s(
                ty.clone(),
                Vec::from_iter((0..ty.len()).map(|_| random.between(-1.0, 1.0))),
            )
        });
    }
}

fn tiny_matrices_that_fail() {
    let ty = Type::new(F64, &[4, 2, 2]);
    let function = Builder::function(&[&ty], |_, x| factorizations(x[0])).unwrap();
    let input = [Literal::from_f64s(
        ty,
        [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 2.0, 4.0, 0.0, 1.0, 0.0, 1.0, 4.0, 2.0, 2.0, 2.0],
    )];
    let printed = |results: Vec<Literal>| {
        Vec::from_iter(results.iter().map(|x| format!("{:?}", Vec::from_iter(x.f64s()))))
    };
    assert_eq!(
        printed(run(&function, &Default::default(), &input)),
        printed(interpret(&function, &input))
    );
}

fn short_sorts_of_open_batches() {
    let (ty, mut random) = (hlo::Shape::new(F32, &[open(0, "rows"), 6.into()]), Random(4));
    let function = Builder::function(&[ty], |builder, x| {
        let comparator = of_two([F32; 2].map(Type::scalar), |a, b| a.floor().gt(b.floor())).into();
        let columns =
            Vec::from_iter((0..6).map(|column| x[0].slice_axis(1, column..column + 1) * column));
        vec![
            builder.add(hlo::ops::Sort { axis: 1, inputs: 1, comparator }, x),
            builder.concatenate(&columns, 1),
        ]
    });
    agrees_closely(
        &function.unwrap(),
        "exchanges",
        &[],
        &[0, 1, 8, 21].map(|rows| vec![rows]),
        |_, ty| {
            Literal::from_f64s(
                ty.clone(),
                Vec::from_iter((0..ty.len()).map(|_| random.between(0.0, 3.0))),
            )
        },
    );
}

fn huge_images_go_in_bands() {
    for dims in [[1, 135, 130, 96], [7, 51, 50, 96]] {
        let function = of_two([Type::new(F32, &dims), Type::new(F32, &[3, 3, 96, 96])], |x, w| {
            same_size(x, w, F32)
        });
        let (signature, mut options) = (last_is_fixed(&function), hlolift::Options::default());
        let inputs = small_integers(&function);
        let weights = Literal::from_f64s(
            inputs[1].ty().clone(),
            Vec::from_iter(inputs[1].f64s().map(|x| x + 0.5)),
        );
        let [banded, direct] = [false, true].map(|is_exact| {
            options.exact_contractions = is_exact;
            assert_eq!(
                pipeline::dump(&function, &signature, &options, Stage::LaidOut)
                    .unwrap()
                    .contains("while"),
                !is_exact
            );
            let program = pipeline::compile(&function, &signature, &options).unwrap();
            assert!(program.main.executable.arena_bytes.number() < 32 << 20);
            let parameters = vec![
                runtime::Parameter::Argument(inputs[0].ty().clone().into()),
                runtime::Parameter::Weight(weights.clone().into()),
            ];
            let mut instance = crate::compiled::load(program, parameters, 2).instance().unwrap();
            Literal::from(&instance.call(&[inputs[0].clone().into()]).unwrap()[0])
        });
        assert!(banded == direct);
    }
}

/// As the gates of a quantized LSTM are.
fn joined_weights_stay_narrow() {
    let function = of_two([Type::new(F32, &[1, 300]), Type::new(I8, &[4, 300, 64])], |x, w| {
        let gates =
            [0, 1, 2, 3].map(|gate| w.index_axis(0, gate).convert(F32) * f64::from(3 << gate));
        x.matmul(x.builder.concatenate(&gates, 1))
    });
    let schedule =
        pipeline::dump(&function, &last_is_fixed(&function), &Default::default(), Stage::Schedule)
            .unwrap();
    assert!(schedule.contains("convert contract("), "{schedule}");
    agrees(&function);
}

fn a_flattened_roll_stays_in_vectors() {
    let function = of_two([Type::new(F32, &[9, 2, 32]), Type::new(F32, &[9, 64])], |x, y| {
        let rolled = x.builder.concatenate(&[x.slice_axis(2, 31..32), x.slice_axis(2, 0..31)], 2);
        (rolled - x).reshape(&[9, 64]) * y
    });
    assert!(!at(&function, Stage::Kernels).contains(" Eq "));
    agrees(&function);
}

fn depthwise_filters_get_their_channels_last() {
    let types = [Type::new(F32, &[1, 9, 9, 37]), Type::new(F32, &[37, 1, 3, 3])];
    let function = of_two(types, |x, w| same_size(x, w.transpose(&[2, 3, 1, 0]), F32));
    assert!(at(&function, Stage::Schedule).contains("copy -> <3x3x1x37xf32>"));
    agrees(&function);
}
