//! The other schedules at sizes that reach their remainders and tasks.

use hlo::ElementType::*;
use hlo::ops::{Compare, Direction, Gather, IndexAxes, Padding, Scatter, Sort, TopK};
use hlo::{Builder, Dim, Function, Literal, Type};
use hlolift::{Cpu, Options, Stage, pipeline};

use super::{agrees, agrees_on, of_two, small_integers, with_ties};
use crate::compiled::{Random, changed, trials_of};

trials_of!(
    short_rows,
    constant_divisors,
    long_divisions,
    word_divisions,
    row_maxima,
    overlapped_rows,
    pairs_of_points,
    spaced_lanes,
    interleaved_pieces,
    short_last_axes,
    packed_stores,
    bytes_as_indices,
    windows_across_edges,
    counted_loops,
    long_reductions,
    transposes,
    sorts,
    top_k,
    wide_scatters
);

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
    for element in [U8, U16, I32, U32, I64, U64] {
        let (ty, (least, greatest)) = (Type::new(element, &[1024]), element.integer_range());
        let divisors = [3, 7, 10, 641 % greatest, greatest / 3, greatest / 2 + 2, greatest];
        let multiples = divisors.iter().flat_map(|d| [greatest / d * d, least / d * d, *d, -d]);
        let edges = multiples.chain([least, 0, greatest]).flat_map(|x| [x - 1, x, x + 1]);
        let others = Vec::from_iter(with_ties(&ty).i128s());
        let input = Literal::from_i128s(ty.clone(), edges.chain(others).take(1024));
        let function = Builder::function(&[ty], |_, x| divisors.map(|d| x[0] / d).into());
        agrees_on(&function.unwrap(), &[input]);
    }
}

/// Quotients of every size, at and beside the multiples of their divisors.
fn word_divisions() {
    for element in [I32, U32, I16, U16, I8] {
        let (mut random, (least, greatest)) = (Random(9), element.integer_range());
        let edges = [least, least + 1, -1, 0, 1, 2, 3, greatest / 2 + 1, greatest - 1, greatest];
        let mut pairs = Vec::from_iter(edges.iter().flat_map(|&x| edges.map(|y| (x, y))));
        while pairs.len() < 30_000 {
            let [x, y] = [0, random.bits() % u64::from(element.bits())].map(|shift| {
                element.decode_i128(u128::from(random.bits()) % (1 << element.bits())) >> shift
            });
            pairs.extend([-1, 0, 1].map(|offset| (x.checked_div(y).unwrap_or(0) * y + offset, y)));
        }
        let ty = Type::new(element, &[pairs.len()]);
        let function = Builder::function(&[&ty, &ty], |_, x| {
            let small = x[0].convert(I64) & 0xfff;
            vec![x[0] / x[1], x[0] % x[1], x[0] / 7, small / 3, x[0].convert(I64) % 1000]
        });
        let (xs, ys): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        agrees_on(&function.unwrap(), &[xs, ys].map(|all| Literal::from_i128s(ty.clone(), all)));
    }
}

/// These go lane by lane or in a loop of their own, within kernels of whole vectors.
fn long_divisions() {
    for element in [I64, U64] {
        let ty = Type::new(element, &[37]);
        let function = Builder::function(&[ty.clone(), ty.clone()], |_, x| {
            vec![x[0] / x[1], x[0] % x[1], x[0] / 7, x[0].pow(x[1])]
        });
        let (least, greatest) = element.integer_range();
        let inputs = [[least, greatest, 5], [-1, -1, 0]].map(|edges| {
            let rest = with_ties(&ty).i128s().skip(edges[2] as usize).collect::<Vec<_>>();
            Literal::from_i128s(ty.clone(), edges.into_iter().chain(rest).cycle().take(37))
        });
        agrees_on(&function.unwrap(), &inputs);
    }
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
            agrees(&function.extract(parameters, chosen, |_| false).unwrap());
        }
    }
}

fn pairs_of_points() {
    agrees(&of_two([Type::new(F32, &[37, 3]), Type::new(F32, &[41, 3])], |a, b| {
        let apart = a.broadcast(&[37, 41, 3], &[0, 2]) - b.broadcast(&[37, 41, 3], &[1, 2]);
        (apart * (apart * apart).sum(&[2]).broadcast(&[37, 41, 3], &[0, 1])).sum(&[1])
    }));
}

fn spaced_lanes() {
    for (element, stride) in [F32, I8, U8, F64, F16]
        .into_iter()
        .flat_map(|element| (2..=6).map(move |stride| (element, stride)))
    {
        let types = [Type::new(element, &[44 * stride + 1]), Type::new(element, &[45])];
        agrees(&of_two(types, |x, y| x.slice(&[0], &x.dims(), &[stride]) + y));
    }
}

fn interleaved_pieces() {
    for (element, count, [rows, columns]) in [
        (F32, 2, [150, 331]),
        (F32, 3, [5, 3]),
        (I8, 4, [3, 45]),
        (F64, 3, [19, 21]),
        (F16, 2, [1, 1]),
        (F32, 19, [7, 9]),
        (I8, 8, [1, 21]),
        (F64, 5, [3, 6]),
    ] {
        let types = [[rows, columns, 1], [columns, rows, 1]].map(|dims| Type::new(element, &dims));
        let function = Builder::function(&types, |b, x| {
            let turned = x[1].transpose(&[1, 0, 2]);
            let pieces = [x[0] + 1, turned, x[0].full_like(3), x[0].reverse(&[1])];
            let pieces = Vec::from_iter((0..count).map(|number| pieces[number % 4] + number / 4));
            let signs = pieces.iter().map(|piece| piece.lt(2)).collect();
            [pieces, signs].map(|pieces| b.concatenate(&pieces, 2)).into()
        });
        agrees(&function.unwrap());
    }
}

fn short_last_axes() {
    for element in [U8, I16, U16, F32, F64] {
        for dims in [[1, 2100, 3], [3, 37, 2], [2, 45, 4], [5, 16, 3]] {
            let types = [Type::new(element, &dims), Type::new(element, &dims[2..])];
            let function = Builder::function(&types, |b, x| {
                let y = x[0].reverse(&[2]) + x[1].broadcast(&dims, &[2]);
                let flipped = x[0].reverse(&[1]);
                let joined =
                    b.concatenate(&[flipped.slice_axis(2, 0..2), y.slice_axis(2, 1..2)], 2);
                vec![y, y.lt(2), flipped, joined, x[0].convert(U16).sum(&[2]) / 3]
            });
            agrees(&function.unwrap());
        }
    }
    let reversed = Builder::function(&[Type::new(U8, &[64, 3])], |_, x| vec![x[0].reverse(&[1])]);
    assert!(!kernels_for_avx2(&reversed.unwrap()).contains("Store8"));
}

fn kernels_for_avx2(function: &Function) -> String {
    let options = changed!(Options::default(); cpu: Cpu::V3);
    pipeline::dump(function, &Default::default(), &options, Stage::Kernels).unwrap()
}

/// Packing saturates, so every bit of every narrow type must come through it.
fn packed_stores() {
    for element in [I4, U4, I8, U8, I16, U16, F16, BF16, F8E5M2] {
        for len in [16, 24, 1021] {
            let ty = Type::new(element, &[len]);
            let function = Builder::function(std::slice::from_ref(&ty), |_, x| {
                let other = x[0].reverse(&[0]);
                let wrapped = if element.is_integer() { x[0] * other - 3 } else { other };
                vec![other, wrapped, other.lt(x[0])]
            });
            let mut input = with_ties(&ty);
            if element.is_integer() {
                input = Literal::from_i128s(ty, Vec::from_iter(input.i128s()));
            }
            agrees_on(function.as_ref().unwrap(), &[input]);
            assert!(kernels_for_avx2(&function.unwrap()).contains("Pack"));
        }
    }
}

/// Only a table for every byte needs no clamp.
fn bytes_as_indices() {
    for (element, len) in [(U8, 255), (U8, 256), (I8, 256)] {
        let function =
            of_two([Type::new(element, &[300, 1]), Type::new(U8, &[len])], |x, table| {
                let first = || [0][..].into();
                let axes = IndexAxes {
                    collapsed: first(),
                    start_map: first(),
                    index_vector: 1,
                    ..IndexAxes::default()
                };
                x.builder.add(Gather { axes, sizes: [Dim::ONE][..].into() }, &[table, x])
            });
        let mut inputs = small_integers(&function);
        inputs[0] = Literal::from_i128s(inputs[0].ty().clone(), 0..300);
        agrees_on(&function, &inputs);
    }
}

/// Each start puts the edges in other lanes.
fn windows_across_edges() {
    for element in [F32, U8] {
        let types = [Type::new(element, &[100]), Type::new(element, &[50]), Type::scalar(I32)];
        let function = Builder::function(&types, |b, x| {
            let padding = Padding { low: 45.into(), high: 45.into(), interior: 0 };
            let joined = b.concatenate(&[x[0], x[1], x[0] + 1], 0);
            let wholes = [joined, x[0].pad(7, &[padding])];
            wholes.map(|whole| whole.dynamic_slice(&[x[2]], &[131]) + 1).into()
        });
        let (function, start) = (function.unwrap(), Type::scalar(I32));
        let mut inputs = small_integers(&function);
        for first in [-1, 3, 38, 44, 45, 46, 93, 119, 500] {
            inputs[2] = Literal::from_i128s(start.clone(), [first]);
            agrees_on(&function, &inputs);
        }
        assert!(kernels_for_avx2(&function).contains("First(8)"));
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
    for element in [F32, U8, I16] {
        let types = [[131, 77], [77, 131]].map(|dims| Type::new(element, &dims));
        agrees(&of_two(types.clone(), |a, b| a.transpose(&[1, 0]) - b));
        agrees(&of_two(types, |a, _| a.transpose(&[1, 0]).lt(3)));
    }
}

fn sorts() {
    let shapes =
        [[1, 16, 1], [3, 67, 2], [2, 700, 1], [21, 5, 1], [2, 14, 11], [9, 2, 3], [5, 33, 1]];
    let kinds = [F32, F16, U32, I8, U64, F64].into_iter().cycle().zip(
        [Direction::Lt, Direction::Gt, Direction::Lt, Direction::Lt, Direction::Gt]
            .into_iter()
            .cycle(),
    );
    for (dims, (element, direction)) in shapes.repeat(3).into_iter().zip(kinds) {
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
    let cases = [
        (F32, 517, 5),
        (F32, 517, 96),
        (F32, 517, 400),
        (F32, 9001, 17),
        (F16, 4096, 40),
        (U32, 1003, 20),
        (I8, 2500, 30),
        (F64, 2050, 100),
        (U64, 700, 18),
    ];
    for (element, len, k) in cases {
        let ty = Type::new(element, &[3, len]);
        let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
            b.try_add(TopK { k }, x).unwrap().into_vec()
        });
        agrees_on(&function.unwrap(), &[with_ties(&ty)]);
    }
}

/// The order of the updates shows, and some are out of range.
fn wide_scatters() {
    for (places, window) in [(5, 130), (3, 600), (7, 1100)] {
        let shapes = [(F32, [places, window]), (I32, [400, 1]), (F32, [400, window])];
        let function = Builder::function(&shapes.map(|(e, dims)| Type::new(e, &dims)), |b, x| {
            let pair = [Type::scalar(F32), Type::scalar(F32)];
            let body = of_two(pair, |old, new| new - old).into();
            let axes = IndexAxes {
                window: [1][..].into(),
                collapsed: [0][..].into(),
                start_map: [0][..].into(),
                index_vector: 1,
                ..IndexAxes::default()
            };
            // The indices run from -1 to 6.
            vec![b.add(Scatter { axes, body }, &[x[0], x[1] + 3, x[2]])]
        });
        agrees(&function.unwrap());
    }
}
