//! Library calls that are large enough for threads to share.

use hlo::ElementType::{C64, C128, F32, F64};
use hlo::ops::{Cholesky, Fft, FftKind, Transposition, TriangularSolve};
use hlo::{Builder, Function, Literal, Type};
use hlolift::Options;
use hlolift::pipeline::{self, Signature};
use num_complex::Complex64;
use runtime::Tensor;

use crate::compiled::{Random, arguments, interpret, load, trials_of};

trials_of!(transforms, factors_and_solutions);

/// Square matrices get a diagonal that makes them positive definite.
fn drawn(ty: Type, random: &mut Random) -> Literal {
    let [rows, columns] = *ty.dims.last_chunk().unwrap();
    let elements: Vec<_> = (0..ty.len())
        .map(|place| match rows == columns && place / columns % rows == place % columns {
            true => Complex64::from(2.0 * rows as f64),
            false => Complex64::new(random.between(-1.0, 1.0), random.between(-1.0, 1.0)),
        })
        .map(|z| ty.element.encode_complex(z))
        .collect();
    Literal::from_elements(ty, elements)
}

/// Requires the interpreter's result, and the same bits from any number of threads.
fn check(function: &Function) {
    let mut random = Random(3);
    let types = function.types(function.parameters());
    let inputs: Vec<_> = types.into_iter().map(|ty| drawn(ty.to_type(), &mut random)).collect();
    let [alone, shared] = [1, 3].map(|threads| {
        let program = pipeline::compile(function, &Signature::default(), &Options::default());
        let model = load(program.unwrap(), arguments(function), threads);
        let inputs: Vec<_> = inputs.iter().cloned().map(Tensor::from).collect();
        Literal::from(&model.instance().unwrap().call(&inputs).unwrap()[0])
    });
    assert!(alone == shared, "{function}");

    let element = alone.ty().element;
    let [found, expected] = [&alone, &interpret(function, &inputs)[0]].map(|result| {
        result.elements().map(|bits| element.decode_complex(bits)).collect::<Vec<_>>()
    });
    let scale = expected.iter().map(|z| z.norm()).fold(0.0, f64::max);
    let tolerance = scale * if element.real() == F64 { 1e-13 } else { 1e-5 };
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).norm() <= tolerance), "{function}");
}

fn transforms() {
    use FftKind::*;
    for (kind, element, dims, lengths) in [
        (Forward, C64, &[301, 60][..], &[60][..]),
        (Inverse, C128, &[2, 70, 151], &[70, 151]),
        (RealForward, F32, &[131, 9, 22], &[9, 22]),
        (RealForward, F64, &[20, 33, 45], &[20, 33, 45]),
        (RealInverse, C128, &[130, 76], &[130, 150]),
        (RealInverse, C64, &[5, 90, 31], &[90, 61]),
    ] {
        let op = Fft { kind, lengths: lengths.into() };
        check(&Builder::function(&[Type::new(element, dims)], |b, x| vec![b.add(op, x)]).unwrap());
    }
}

fn factors_and_solutions() {
    for (element, batch, order, others, lower) in
        [(F32, 401, 5, 3, true), (F64, 1, 170, 150, false), (C64, 3, 140, 70, true)]
    {
        let square = Type::new(element, &[batch, order, order]);
        let factor = Builder::function(std::slice::from_ref(&square), |b, x| {
            vec![b.add(Cholesky { lower }, x)]
        });
        check(&factor.unwrap());
        for (left_side, dims) in [(true, [batch, order, others]), (false, [batch, others, order])] {
            let transposition = if lower { Transposition::Adjoint } else { Transposition::None };
            let op = TriangularSolve { left_side, lower, unit_diagonal: false, transposition };
            let types = [square.clone(), Type::new(element, &dims)];
            check(&Builder::function(&types, |b, x| vec![b.add(op, x)]).unwrap());
        }
    }
}
