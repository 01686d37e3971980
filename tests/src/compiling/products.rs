//! Products and convolutions at sizes that reach their blocks, panels, remainders and tasks.

use hlo::ElementType::{self, *};
use hlo::ops::{Convolution, Dot, Padding, WindowAxis};
use hlo::{Function, Literal, Tensor, Type};
use hlolift::Options;
use hlolift::pipeline;
use machine::{Caches, Capabilities, Machine};
use plan::layout::{Restructuring, lay_out};
use runtime::Parameter;

use super::{agrees, agrees_on, last_is_fixed, of_two, small_integers, with_ties};
use crate::compiled::changed;
use crate::compiled::{Random, interpret, load, run, trials_of};

trials_of!(
    products,
    transposed_left_operands,
    integer_products,
    byte_products,
    bytes_need_their_instruction_alone,
    matrix_products,
    matrix_convolutions,
    subnormal_bfloats,
    depthwise_convolutions,
    widened_weights,
    padded_convolutions,
    transposed_convolutions,
    long_attention,
    many_heads,
    masks_and_biases_in_chunks,
    winograd_floats,
    winograd_integers,
    wide_integer_sums,
    deep_sums,
    uneven_tasks
);

fn dot<'b>(a: Tensor<'b>, b: Tensor<'b>, depth_axis: usize, element: ElementType) -> Tensor<'b> {
    let (lhs_contracting, rhs_contracting) = ([1][..].into(), [depth_axis][..].into());
    let op = Dot {
        lhs_batch: Default::default(),
        rhs_batch: Default::default(),
        lhs_contracting,
        rhs_contracting,
        element,
    };
    a.builder.add(op, &[a, b])
}

fn products() {
    for (m, k, n) in [(1, 300, 131), (3, 67, 500), (53, 301, 37), (151, 9, 19)] {
        let lhs = Type::new(F32, &[m, k]);
        agrees(&of_two([lhs.clone(), Type::new(F32, &[k, n])], |a, b| {
            dot(a, b, 0, F32).clamp(-9, 9)
        }));
        agrees(&of_two([lhs, Type::new(F32, &[n, k])], |a, b| dot(a, b, 1, F32) + 1.0));
    }
}

/// Large enough to be packed, with rows left over after whole panels.
fn transposed_left_operands() {
    for (element, sum, [m, k, n]) in
        [(F32, F32, [259, 261, 131]), (I8, I32, [37, 132, 141]), (BF16, F32, [19, 70, 129])]
    {
        let types = [Type::new(element, &[k, m]), Type::new(element, &[k, n])];
        agrees(&of_two(types, |a, b| dot(a.transpose(&[1, 0]), b, 0, sum)));
    }
}

fn integer_products() {
    for (element, m, k, n) in [(I8, 13, 130, 37), (U8, 1, 258, 67), (I8, 7, 131, 21)] {
        agrees(&of_two([Type::new(element, &[m, k]), Type::new(element, &[k, n])], |a, b| {
            dot(a, b, 0, I32)
        }));
    }
}

fn byte_products() {
    for (elements, zeros, [m, k, n]) in [
        ([I8, I8], [0, 0], [33, 132, 70]),
        ([U8, I8], [0, 0], [1, 260, 131]),
        ([U8, U8], [131, 7], [35, 67, 33]),
        ([I8, U8], [-128, 0], [5, 44, 37]),
    ] {
        let types = [Type::new(elements[0], &[m, k]), Type::new(elements[1], &[k, n])];
        // Only Cranelift divides integers.
        for divides in [false, true] {
            agrees(&of_two(types.clone(), |a, b| {
                let sums = dot(a.convert(I16) - zeros[0], b.convert(I16) - zeros[1], 0, I32);
                if divides { sums / (sums.builder.iota(sums.ty(), 1) + 1) } else { sums }
            }));
        }
    }
    for (element, zeros) in [(I8, [-5, 0]), (U8, [128, 100])] {
        let types = [Type::new(element, &[2, 7, 5, 12]), Type::new(element, &[3, 3, 12, 35])];
        agrees(&of_two(types, |x, w| {
            let [x, w] = [(x, zeros[0]), (w, zeros[1])].map(|(x, zero)| x.convert(I16) - zero);
            same_size(x, w, I32)
        }));
    }
}

/// Rows, terms and columns that are left over after whole matrices, and tails that change the lanes.
fn matrix_products() {
    for (element, sum) in [(I8, I32), (BF16, F32)] {
        for [m, k, n] in [[6, 128, 33], [37, 268, 70], [64, 200, 48], [17, 64, 32]] {
            let types = [Type::new(element, &[m, k]), Type::new(element, &[k, n])];
            agrees(&of_two(types, |a, b| match (m, dot(a, b, 0, sum)) {
                (6, sums) => sums.convert(F64) + 0.5,
                (17, sums) => sums.convert(I32) / (a.builder.iota(Type::new(I32, &[m, n]), 1) + 1),
                (_, sums) => sums + sums.builder.iota(sums.ty(), 1),
            }));
        }
    }
}

/// The rows of a matrix must not cross the end of an image's row, and 17 pixels allow no matrix.
fn matrix_convolutions() {
    for (element, sum) in [(U8, I32), (BF16, F32)] {
        for width in [7, 17, 20] {
            let types =
                [Type::new(element, &[1, 3, width, 12]), Type::new(element, &[3, 3, 12, 35])];
            agrees(&of_two(types, |x, w| same_size(x, w, sum)));
        }
    }
}

/// Each result has two terms that count, so it is the same in any order.
fn subnormal_bfloats() {
    let types = [Type::new(BF16, &[16, 64]), Type::new(BF16, &[64, 32])];
    let function = of_two(types.clone(), |a, b| dot(a, b, 0, F32));
    // A subnormal on either side, a subnormal product, and a difference at either side of the limit.
    for exponents in [[-126, 100], [100, -126], [-70, -65], [-56, -57], [-56, -56]] {
        let mantissas = if exponents.contains(&-126) {
            [[0.5, 0.25], [0.5, 0.25]]
        } else {
            [[129.0, 130.0], [129.0, -128.0]].map(|pair| pair.map(|x| x / 128.0))
        };
        let inputs = [0, 1].map(|side| {
            let term = |position: usize| [position % 64, position / 32][side];
            let value = |position| mantissas[side].get(term(position)).copied().unwrap_or(0.0);
            let values = (0..types[side].len()).map(|p| value(p) * 2f64.powi(exponents[side]));
            Literal::from_f64s(types[side].clone(), values)
        });
        agrees_on(&function, &inputs);
    }
}

fn widened_weights() {
    for m in [1, 49] {
        agrees(&of_two([Type::new(F32, &[m, 170]), Type::new(I8, &[170, 131])], |x, w| {
            let scales = x.builder.iota(Type::new(F32, &[131]), 0) % 3.0;
            dot(x, (w.convert(F32) - 2.0) * scales, 0, F32)
        }));
    }
}

fn depthwise_convolutions() {
    for (element, sum) in [(F32, F32), (I8, I32), (U8, I32)] {
        for (width, taps) in [(14, 3), (11, 3), (8, 7)] {
            let types =
                [Type::new(element, &[1, 7, width, 37]), Type::new(element, &[3, taps, 1, 37])];
            agrees(&of_two(types, |x, w| {
                let biases = x.builder.iota(Type::new(sum, &[37]), 0);
                (same_size(x, w, sum) + biases + 3).max(-900)
            }));
        }
    }
}

fn padded_convolutions() {
    fn layer<'b>(x: Tensor<'b>, w: Tensor<'b>, order: [usize; 4]) -> Tensor<'b> {
        let op = Convolution {
            window: vec![WindowAxis { padding: Padding::edges(1, 1), ..WindowAxis::new(3, 1) }; 2],
            input: order[..].into(),
            kernel: (0..4).collect(),
            output: order[..].into(),
            feature_groups: 1,
            batch_groups: 1,
            element: F32,
        };
        x.builder.add(op, &[x, w]).clamp(-3, 3)
    }
    for (dims, order) in [([2, 7, 5, 19], [0, 1, 2, 3]), ([2, 19, 7, 5], [0, 2, 3, 1])] {
        let types = [Type::new(F32, &dims), Type::new(F32, &[3, 3, 19, 19])];
        agrees(&of_two(types, |x, w| layer(layer(x, w, order), w, order)));
    }
}

pub fn same_size<'b>(x: Tensor<'b>, w: Tensor<'b>, element: ElementType) -> Tensor<'b> {
    let axis = |&size: &usize| WindowAxis {
        padding: Padding::edges(size as i64 / 2, size as i64 / 2),
        ..WindowAxis::new(size, 1)
    };
    let op = Convolution {
        window: w.dims()[..w.rank() - 2].iter().map(axis).collect(),
        input: (0..x.rank()).collect(),
        kernel: (0..x.rank()).collect(),
        output: (0..x.rank()).collect(),
        feature_groups: x.dim(x.rank() - 1) / w.dim(w.rank() - 2),
        batch_groups: 1,
        element,
    };
    x.builder.add(op, &[x, w])
}

fn transposed_convolutions() {
    for (sizes, low, high) in [([3, 4], 2, 1), ([5, 3], -1, 3)] {
        agrees(&of_two(
            [Type::new(F32, &[2, 9, 7, 17]), Type::new(F32, &[sizes[0], sizes[1], 17, 29])],
            |x, w| {
                let axis = |i: usize| WindowAxis {
                    padding: Padding { interior: i + 1, ..Padding::edges(low, high) },
                    ..WindowAxis::new(sizes[i], 1)
                };
                let Some(hlo::Op::Convolution(op)) = same_size(x, w, F32).op() else {
                    unreachable!()
                };
                x.builder.add(Convolution { window: vec![axis(0), axis(1)], ..*op }, &[x, w])
            },
        ));
    }
}

/// The interpreter would take minutes, but each row of the result needs only its own query.
fn long_attention() {
    let attend = |queries: usize| {
        of_two([Type::new(F32, &[2, queries, 3]), Type::new(F32, &[2, 2100, 3])], |q, k| {
            // The layers share the huge broadcast of their bound.
            (0..2).fold(q, |q, _| {
                let scores = q.clamp(-4, 4).matmul(k.transpose(&[0, 2, 1]));
                (scores - scores.reduce_max(&[2]).broadcast(&scores.dims(), &[0, 1]))
                    .max(-5.0)
                    .matmul(k)
            })
        })
    };
    let (function, inputs) = (attend(1103), small_integers(&attend(1103)));
    let program = pipeline::compile(&function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes.number() < 12 << 20);
    let parameters =
        inputs.iter().map(|input| Parameter::Argument(input.ty().clone().into())).collect();
    let mut instance = load(program, parameters, 2).instance().unwrap();
    let arguments: Vec<_> = inputs.iter().cloned().map(Into::into).collect();
    let found = Literal::from(&instance.call(&arguments).unwrap()[0]);
    let some_rows = |x: &Literal| {
        let positions = (0..2).flat_map(|head| {
            (0..1103)
                .step_by(58)
                .flat_map(move |row| (0..3).map(move |i| (head * 1103 + row) * 3 + i))
        });
        Literal::from_elements(
            Type::new(F32, &[2, 20, 3]),
            positions.map(|position| x.bits(position)),
        )
    };
    assert_eq!(
        some_rows(&found),
        interpret(&attend(20), &[some_rows(&inputs[0]), inputs[1].clone()])[0]
    );
}

/// The chunks are whole heads, and take in the division and the transpose after the product.
fn many_heads() {
    let types = [Type::new(F32, &[3, 2, 380, 2]), Type::new(F32, &[3, 2, 370, 2])];
    let function = of_two(types, |q, k| {
        let weights = q.matmul(k.transpose(&[0, 1, 3, 2])).max(1.0);
        let sums = weights.sum(&[3]).broadcast(&q.dims(), &[0, 1, 2]);
        (weights.matmul(k) / sums).transpose(&[2, 0, 1, 3])
    });
    let program = pipeline::compile(&function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes.number() < 3 << 20);
    agrees(&function);
}

/// The last chunk of rows overlaps the one before, so its positions start off a multiple.
fn masks_and_biases_in_chunks() {
    const LEN: usize = 1451;
    let ty = Type::new(F32, &[LEN, 1]);
    let inputs = small_integers(&of_two([ty.clone(), ty.clone()], |x, _| x));
    let [x, v] = [0, 1].map(|side| Vec::from_iter(inputs[side].f64s()));
    let bias = |position: usize| (position % 7) as f64;
    let function = of_two([ty.clone(), ty], |x, v| {
        let scores = x.matmul(x.transpose(&[1, 0]));
        let [row, column] = [0, 1].map(|axis| x.builder.iota(scores.ty().with_element(I32), axis));
        let biases = Literal::from_f64s(scores.fixed_ty(), (0..LEN * LEN).map(bias));
        row.ge(column).select(scores + x.builder.constant(biases), 0.0).matmul(v)
    });
    let program = pipeline::compile(&function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes.number() < 4 << 20);
    let row = |i: usize| (0..=i).map(|j| (x[i] * x[j] + bias(i * LEN + j)) * v[j]).sum::<f64>();
    assert!(run(&function, &Default::default(), &inputs)[0].f64s().eq((0..LEN).map(row)));
}

/// The side of the tiles that a convolution's results are made in.
fn winograd_tile(function: &Function, options: &Options) -> Option<char> {
    // With VNNI, bytes are multiplied directly.
    let options = changed!(options.clone(); cpu: hlolift::Cpu::Portable);
    let fused = pipeline::dump(function, &last_is_fixed(function), &options, hlolift::Stage::Fused);
    fused.unwrap().rsplit_once("tile = array<i64: ")?.1.split('>').next()?.chars().last()
}

/// The true sums are whole numbers, so rounding gives them back unless an error reaches a half.
fn winograd_floats() {
    let shapes: [(&[usize], &[usize], _); 4] = [
        (&[1, 14, 15, 83], &[3, 3, 83, 79], [Some('2'), Some('4')]),
        (&[1, 9, 11, 63], &[5, 5, 63, 67], [None, Some('2')]),
        (&[1, 151, 99], &[3, 99, 101], [None, Some('4')]),
        (&[6, 20, 19, 33], &[3, 3, 33, 35], [None, Some('4')]),
    ];
    let fast = changed!(Options::default(); fast_math: true);
    let exact = changed!(fast.clone(); exact_contractions: true);
    for (image, kernel, tiles) in shapes {
        let function = of_two([Type::new(F32, image), Type::new(F32, kernel)], |x, w| {
            // No weight is zero, which would rule the form out.
            (same_size(x, w * 2.0 + 1.0, F32) * 16.0).round_to_even() + 0.5
        });
        assert_eq!([&Options::default(), &fast].map(|o| winograd_tile(&function, o)), tiles);
        assert_eq!(winograd_tile(&function, &exact), None);
        let inputs = small_integers(&function);
        assert!(run(&function, &fast, &inputs) == run(&function, &exact, &inputs));
        if tiles[0].is_some() {
            agrees_on(&function, &inputs);
        }
    }
}

/// The extremes are where 16-bit transforms or 32-bit sums would overflow.
fn winograd_integers() {
    for (element, features, extreme) in [(I8, 227, -128), (U8, 131, 255)] {
        let types =
            [Type::new(element, &[1, 13, 11, features]), Type::new(element, &[3, 3, features, 59])];
        let function = of_two(types.clone(), |x, w| same_size(x, w, I32));
        let exact = changed!(Options::default(); exact_contractions: true);
        assert!(winograd_tile(&function, &exact).is_some());
        agrees_on(
            &function,
            &types.map(|ty| {
                let mut random = Random(3);
                let len = ty.len();
                Literal::from_i128s(
                    ty,
                    (0..len).map(|i| if i < len / 2 { extreme } else { random.bits().into() }),
                )
            }),
        );
    }
}

fn wide_integer_sums() {
    let types = [Type::new(I16, &[9, 1030]), Type::new(I8, &[1030, 21])];
    let function = of_two(types.clone(), |a, b| dot(a, b.convert(I16), 0, I64));
    agrees_on(&function, &types.each_ref().map(with_ties));
    let types = [Type::new(I16, &[9, 66]), Type::new(I16, &[66, 21])];
    agrees_on(&of_two(types.clone(), |a, b| dot(a, b, 0, I32)), &types.each_ref().map(with_ties));
    let types = [Type::new(I32, &[67]), Type::new(I32, &[67])];
    let high = of_two(types.clone(), |a, b| ((a.convert(I64) * b.convert(I64)) >> 32).convert(I32));
    agrees_on(&high, &types.each_ref().map(with_ties));
}

fn deep_sums() {
    agrees(&of_two([Type::new(F32, &[50, 7, 230]), Type::new(F32, &[50, 230, 9])], |a, b| {
        let op = Dot {
            lhs_batch: Default::default(),
            rhs_batch: Default::default(),
            lhs_contracting: [0, 2][..].into(),
            rhs_contracting: [0, 1][..].into(),
            element: F32,
        };
        a.builder.add(op, &[a, b])
    }));
}

/// Remainders of blocks, panels and tiles, in each of several batches.
fn uneven_tasks() {
    for (batch, rows, depth, columns) in [(3, 101, 9, 70), (2, 130, 170, 200), (70, 13, 8, 70)] {
        let types =
            [Type::new(F32, &[batch, rows, depth]), Type::new(F32, &[batch, depth, columns])];
        agrees(&of_two(types, |a, b| a.matmul(b)));
    }
}

fn bytes_need_their_instruction_alone() {
    let function = of_two([Type::new(I8, &[8, 64]), Type::new(I8, &[64, 32])], |x, y| {
        let (lhs_batch, rhs_batch) = Default::default();
        let (lhs_contracting, rhs_contracting) = ([1][..].into(), [0][..].into());
        x.builder.add(
            Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting, element: I32 },
            &[x, y],
        )
    });
    let schedule = |capabilities| {
        let machine = Machine { capabilities, caches: Caches::USUAL, panel_columns: None };
        let laid_out = lay_out(&function, &[false, true], machine, Restructuring::Never).unwrap();
        let parts = [plan::Part::alone(plan::fusion::fuse(&laid_out, machine).unwrap())];
        plan::Program::new(&parts, machine).to_string()
    };
    let avx2 = Capabilities::SSE | Capabilities::FMA | Capabilities::AVX2;
    assert!(schedule(avx2).contains("multiply: Pairs"));
    let with_bytes = schedule(avx2 | Capabilities::DOT_BYTES);
    assert!(
        with_bytes.contains("multiply: Bytes") && !with_bytes.contains("lanes: 16"),
        "{with_bytes}"
    );
}
