//! Each schedule at sizes that reach its blocks, panels, remainders and tasks.

use hlo::ElementType::{self, *};
use hlo::ops::{Compare, Convolution, Direction, Dot, Padding, Sort, TopK, WindowAxis};
use hlo::{Builder, Function, Literal, Tensor, Type};
use runtime::Parameter;

use super::{agrees, agrees_on, last_is_fixed, small_integers};
use crate::compiled::{Random, interpret, load, trials_of};

trials_of!(
    products,
    integer_products,
    byte_products,
    matrix_products,
    matrix_convolutions,
    subnormal_bfloats,
    depthwise_convolutions,
    widened_weights,
    padded_convolutions,
    transposed_convolutions,
    long_attention,
    many_heads,
    short_rows,
    constant_divisors,
    row_maxima,
    overlapped_rows,
    winograd_floats,
    winograd_integers,
    wide_integer_sums,
    deep_sums,
    pairs_of_points,
    spaced_lanes,
    counted_loops,
    long_reductions,
    transposes,
    sorts,
    top_k
);

fn of_two(
    types: [Type; 2],
    formula: impl for<'b> FnOnce(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Function {
    Builder::function(&types, |_, x| vec![formula(x[0], x[1])]).unwrap()
}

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

fn same_size<'b>(x: Tensor<'b>, w: Tensor<'b>, element: ElementType) -> Tensor<'b> {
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
                    padding: Padding { low, high, interior: i + 1 },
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
    let program = codegen::compile(&function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes < 12 << 20);
    let parameters = inputs.iter().map(|input| Parameter::Argument(input.ty().clone())).collect();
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
    let program = codegen::compile(&function, &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes < 3 << 20);
    agrees(&function);
}

/// Rows of up to two vectors are mingled in fours, and 23 leaves some over.
fn short_rows() {
    for length in [2, 5, 8, 10, 17, 32] {
        let types = [Type::new(F32, &[23, length]), Type::new(F32, &[23, length])];
        agrees(&of_two(types, |x, y| {
            let shifted = (x - x.reduce_max(&[1]).broadcast(&x.dims(), &[0])).abs() * y;
            shifted - shifted.sum(&[1]).broadcast(&x.dims(), &[0])
        }));
    }
}

fn constant_divisors() {
    let ty = Type::new(I32, &[64]);
    let edges =
        [i32::MIN, i32::MIN + 1, -7, -6, -1, 0, 6, 7, i32::MAX - 1, i32::MAX].map(i128::from);
    let input =
        Literal::from_i128s(ty.clone(), edges.into_iter().chain(with_ties(&ty).i128s()).take(64));
    let divisors = [3, 7, 641, 1_000_000_007, (1 << 30) + 1, i32::MAX];
    agrees_on(
        &Builder::function(&[ty], |_, x| divisors.map(|d| x[0] / d).into()).unwrap(),
        &[input],
    );
}

fn row_maxima() {
    let ty = Type::new(F32, &[7, 261]);
    let rows = [
        (-1.5, -0.0),
        (-0.0, 0.0),
        (-2.0, -1.0),
        (3.0, f64::NAN),
        (3.0, -f64::NAN),
        (f64::NEG_INFINITY, f64::NEG_INFINITY),
        (-7.0, f64::INFINITY),
    ];
    let elements = rows.into_iter().enumerate().flat_map(|(row, (usual, odd))| {
        (0..261).map(move |i| if i == 43 * row { odd } else { usual })
    });
    let function = Builder::function(std::slice::from_ref(&ty), |_, x| {
        let greatest = x[0].reduce_max(&[1]);
        vec![greatest.is_nan().select(42.0, greatest)]
    });
    agrees_on(&function.unwrap(), &[Literal::from_f64s(ty, elements)]);
}

/// A softmax's passes, with a function in place of `exp` whose sums are exact.
fn overlapped_rows() {
    let shapes = [&[2, 130][..], &[3, 131], &[203, 517], &[5, 67, 259]];
    for (dims, is_reversed) in
        shapes.map(|dims| (dims, false)).into_iter().chain([(shapes[1], true)])
    {
        let function = Builder::function(&[Type::new(F32, dims)], |_, x| {
            let (last, rows): (_, Vec<_>) = (dims.len() - 1, (0..dims.len() - 1).collect());
            let x = x[0] * (x[0].builder.iota(x[0].ty(), last - 1) % 5.0);
            let weights = (x - x.reduce_max(&[last]).broadcast(dims, &rows)).abs().floor() + 1.0;
            let sums = weights.sum(&[last]);
            let other = if is_reversed { weights.reverse(&[last]) } else { x };
            vec![weights / sums.broadcast(dims, &rows) - other, sums, weights]
        });
        let function = function.unwrap();
        let (parameters, results) = (function.parameters(), function.results());
        for chosen in [&results[..2], &results[1..]] {
            agrees(&function.extract(parameters, chosen, false).unwrap());
        }
    }
}

fn has_winograd(function: &Function, exact_contractions: bool) -> bool {
    // With VNNI, bytes are multiplied directly.
    let cpu = codegen::Cpu::Portable;
    let options = codegen::Options { cpu, exact_contractions, ..Default::default() };
    let fused = codegen::dump(function, &last_is_fixed(function), &options, codegen::Stage::Fused);
    fused.unwrap().contains("mix")
}

/// The true sums are whole numbers, so rounding gives them back unless an error reaches a half.
fn winograd_floats() {
    let shapes: [(&[usize], &[usize]); 3] = [
        (&[1, 14, 15, 47], &[3, 3, 47, 51]),
        (&[1, 9, 11, 63], &[5, 5, 63, 67]),
        (&[1, 151, 99], &[3, 99, 101]),
    ];
    for (image, kernel) in shapes {
        let function = of_two([Type::new(F32, image), Type::new(F32, kernel)], |x, w| {
            (same_size(x, w, F32) * 16.0).round_to_even() + 0.5
        });
        assert!(has_winograd(&function, false) && !has_winograd(&function, true), "{kernel:?}");
        agrees(&function);
    }
}

/// The extremes are where 16-bit transforms or 32-bit sums would overflow.
fn winograd_integers() {
    for (element, features, extreme) in [(I8, 227, -128), (U8, 131, 255)] {
        let types =
            [Type::new(element, &[1, 13, 11, features]), Type::new(element, &[3, 3, features, 59])];
        let function = of_two(types.clone(), |x, w| same_size(x, w, I32));
        assert!(has_winograd(&function, true));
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

fn pairs_of_points() {
    agrees(&of_two([Type::new(F32, &[37, 3]), Type::new(F32, &[41, 3])], |a, b| {
        let apart = a.broadcast(&[37, 41, 3], &[0, 2]) - b.broadcast(&[37, 41, 3], &[1, 2]);
        (apart * (apart * apart).sum(&[2]).broadcast(&[37, 41, 3], &[0, 1])).sum(&[1])
    }));
}

fn spaced_lanes() {
    for (element, stride) in [(F32, 2), (I8, 3), (F64, 4), (F16, 3)] {
        let types = [Type::new(element, &[44 * stride + 1]), Type::new(element, &[45])];
        agrees(&of_two(types, |x, y| x.slice(&[0], &x.dims(), &[stride]) + y));
    }
}

/// The clamps that a counter cannot reach go, and the others must stay.
fn counted_loops() {
    for offset in [-2, 0, 3] {
        agrees(&of_two([Type::new(I32, &[40]), Type::new(I32, &[40])], |x, y| {
            let finals = x.builder.repeat(40, &[x], &[y], |i, x, y| {
                let (ahead, behind) = (i + offset, i - 1);
                let wrapped = behind.lt(0).select(behind + 40, behind);
                let sum = y[0].dynamic_slice(&[ahead], &[1]) + x[0].dynamic_slice(&[wrapped], &[1]);
                Ok(vec![x[0].dynamic_update_slice(sum, &[ahead])])
            });
            finals.unwrap()[0]
        }));
    }
}

fn long_reductions() {
    for (dims, axis) in [([1, 40_009], 1), ([4099, 3], 0), ([131, 150], 0)] {
        agrees(&of_two([Type::new(F32, &dims), Type::scalar(F32)], |x, y| (x * y).sum(&[axis])));
    }
}

fn transposes() {
    agrees(&of_two([Type::new(F32, &[131, 77]), Type::new(F32, &[77, 131])], |a, b| {
        a.transpose(&[1, 0]) - b
    }));
}

/// Half are any bits at all, and the others tie.
fn with_ties(ty: &Type) -> Literal {
    let mut random = Random(2);
    let mask = u64::MAX >> (64 - ty.element.bits());
    let elements: Vec<_> = (0..ty.len())
        .map(|position| u128::from(random.bits() & mask & if position % 2 == 0 { mask } else { 7 }))
        .collect();
    Literal::from_elements(ty.clone(), elements)
}

fn sorts() {
    let shapes =
        [([1, 16, 1], Direction::Lt), ([3, 67, 2], Direction::Gt), ([2, 700, 1], Direction::Lt)];
    for (element, (dims, direction)) in
        [F32, F16, U32, I8, U64, F64].into_iter().zip(shapes.into_iter().cycle())
    {
        for inputs in [1, 2] {
            let ty = Type::new(element, &dims);
            let scalars = [element, element, I32, I32].map(Type::scalar);
            let compare = Compare { direction, total_order: element.is_float() };
            let comparator =
                Builder::function(&scalars[..2 * inputs], |b, x| vec![b.add(compare, &x[..2])])
                    .unwrap()
                    .into();
            let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
                let operands = [x[0], b.iota(ty.with_element(I32), 1)];
                b.try_add(Sort { axis: 1, inputs, comparator }, &operands[..inputs])
                    .unwrap()
                    .into_vec()
            });
            agrees_on(&function.unwrap(), &[with_ties(&ty)]);
        }
    }
}

fn top_k() {
    let ty = Type::new(F32, &[3, 517]);
    for k in [5, 96, 400] {
        let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
            b.try_add(TopK { k }, x).unwrap().into_vec()
        });
        agrees_on(&function.unwrap(), &[with_ties(&ty)]);
    }
}
