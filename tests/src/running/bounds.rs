//! No index from the data, and no vector tail, takes generated code outside its buffers. A stray
//! access hits a guard page and ends the test run.

use hlo::ElementType::{self, *};
use hlo::ops::{Gather, IndexAxes, Scatter};
use hlo::{Builder, Function, Literal, Type};
use runtime::{Guard, Tensor, with_guard_pages};

use crate::compiled::{compile, interpret, targets, trials_of};

trials_of!(gather, scatter, dynamic_slices, vector_tails);

const INDEX_TYPES: [ElementType; 6] = [I8, U8, I32, U32, I64, U64];

fn wild(element: ElementType) -> Vec<i128> {
    let (least, greatest) = element.integer_range();
    vec![
        0,
        3,
        12,
        13,
        14,
        36,
        37,
        -1,
        -14,
        least,
        least + 1,
        greatest,
        greatest - 5,
        1 << 31,
        1 << 32,
        1 << 61,
        1 << 62,
    ]
}

fn counting(element: ElementType, dims: &[usize]) -> Literal {
    let ty = Type::new(element, dims);
    Literal::from_i128s(ty.clone(), (0..ty.len() as i128).map(|i| i % 101))
}

fn types(arguments: &[Literal]) -> Vec<Type> {
    arguments.iter().map(|argument| argument.ty().clone()).collect()
}

fn check_guarded(function: &Function, calls: &[Vec<Literal>]) {
    let expected: Vec<_> = calls.iter().map(|arguments| interpret(function, arguments)).collect();
    let guarded = |literal: &Literal| {
        let bytes =
            Literal::from(&Tensor::from_slice(&[literal.data().len()], literal.data()).unwrap());
        Tensor::from_bytes(literal.ty().clone(), bytes.into_data()).unwrap()
    };
    for (target, options) in targets() {
        let model = compile(function, &options);
        for side in [Guard::Start, Guard::End] {
            with_guard_pages(side, || {
                let mut instance = model.instance().unwrap();
                for (arguments, expected) in calls.iter().zip(&expected) {
                    let results =
                        instance.call(&arguments.iter().map(guarded).collect::<Vec<_>>()).unwrap();
                    let found: Vec<_> = results.iter().map(Literal::from).collect();
                    assert!(found == *expected, "{target}: {:?}", types(arguments));
                }
            });
        }
    }
}

/// Windows of a 13×37 operand, and indices for them: rows, single elements, and patches.
fn windows() -> Vec<(IndexAxes, [usize; 2], Literal)> {
    let mut windows = Vec::new();
    for element in INDEX_TYPES {
        for (window, collapsed, start_map, sizes) in [
            (&[1][..], &[0][..], &[0][..], [1, 37]),
            (&[], &[0, 1], &[0, 1], [1, 1]),
            (&[1, 2], &[], &[1, 0], [2, 11]),
        ] {
            let wild = wild(element);
            let pairs = wild.iter().flat_map(|&a| wild.iter().map(move |&b| [b, a]));
            let ty = Type::new(element, &[wild.len().pow(2), start_map.len()]);
            let indices = Literal::from_i128s(
                ty,
                pairs.flat_map(|pair| pair.into_iter().take(start_map.len())),
            );
            let axes = IndexAxes {
                window: window.into(),
                collapsed: collapsed.into(),
                operand_batching: Default::default(),
                indices_batching: Default::default(),
                start_map: start_map.into(),
                index_vector: 1,
            };
            windows.push((axes, sizes, indices));
        }
    }
    windows
}

fn gather() {
    for (axes, sizes, indices) in windows() {
        let arguments = vec![counting(F32, &[13, 37]), indices];
        let op = Gather { axes, sizes: hlo::Dim::all(&sizes) };
        let function = Builder::function(&types(&arguments), |b, x| vec![b.add(op, x)]);
        check_guarded(&function.unwrap(), &[arguments]);
    }
}

fn scatter() {
    for (axes, sizes, indices) in windows() {
        let dims = [&indices.ty().dims[..1], &sizes[axes.collapsed.len()..]].concat();
        let arguments = vec![counting(I32, &[13, 37]), indices, counting(I32, &dims)];
        let sum =
            Builder::function(&[Type::scalar(I32), Type::scalar(I32)], |_, x| vec![x[0] + x[1]]);
        let op = Scatter { axes, body: sum.unwrap().into() };
        let function = Builder::function(&types(&arguments), |b, x| vec![b.add(op, x)]);
        check_guarded(&function.unwrap(), &[arguments]);
    }
}

fn dynamic_slices() {
    for element in INDEX_TYPES {
        let starts: Vec<_> =
            wild(element).into_iter().map(|x| Literal::from_i128(element, x)).collect();
        let call = |row: &Literal, column: &Literal| {
            vec![counting(F32, &[13, 37]), row.clone(), column.clone()]
        };
        let calls: Vec<_> = starts
            .iter()
            .zip(starts.iter().rev())
            .flat_map(|(a, b)| [call(a, a), call(a, b)])
            .collect();
        let function = Builder::function(&types(&calls[0]), |_, x| {
            let patch = x[0].dynamic_slice(&x[1..], &[3, 19]);
            vec![patch, x[0].dynamic_update_slice(-patch, &[x[2], x[1]])]
        });
        check_guarded(&function.unwrap(), &calls);
    }
}

fn vector_tails() {
    for element in [I8, BF16, F32, F64] {
        for width in [1, 3, 17, 67] {
            let arguments = vec![counting(element, &[5, width])];
            let function = Builder::function(&types(&arguments), |_, x| {
                let (x, exact) = (x[0], x[0].convert(F32));
                let product = exact.matmul(exact.transpose(&[1, 0]));
                vec![
                    -x,
                    x.reverse(&[1]),
                    x.transpose(&[1, 0]),
                    x.reduce_max(&[0]),
                    x.reduce_max(&[1]),
                    product,
                ]
            });
            check_guarded(&function.unwrap(), &[arguments]);
        }
    }
}
