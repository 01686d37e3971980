//! Each decomposition multiplies back to its matrix: at sizes on both sides of the blocked paths,
//! and for singular, defective and badly scaled matrices.

use linalg::elimination::Triangle;
use linalg::spectral::Vectors;
use linalg::{Double, Matrix, OneThread, Scalar, elimination, householder, schur, spectral};
use num_complex::Complex64;

use crate::compiled::{Random, trials_of};

trials_of!(
    single,
    real,
    complex,
    in_place,
    large_singular_matrices,
    close_and_repeated_values,
    a_large_diagonal_matrix_keeps_its_values,
    eliminations_in_several_panels,
    a_large_graded_matrix_has_singular_vectors,
    non_finite_input_ends
);

fn single() {
    all::<f32>(|_, _| ());
}

fn real() {
    all::<f64>(general_eigenproblem);
}

fn complex() {
    all::<Complex64>(general_eigenproblem);
}

fn all<T: Scalar>(more: fn(&str, &Matrix<T>)) {
    for (m, n) in [
        (0, 0),
        (3, 0),
        (1, 1),
        (2, 2),
        (3, 3),
        (4, 4),
        (7, 7),
        (5, 9),
        (50, 50),
        (70, 41),
        (34, 70),
    ] {
        for (name, a) in matrices::<T>(m, n) {
            let case = format!("{name} {m}x{n}");
            rectangular(&case, &a);
            if m == n {
                hermitian_eigenproblem(&case, &a);
                more(&case, &a);
            }
            eliminations(&case, &a);
        }
    }
}

fn matrices<T: Scalar>(m: usize, n: usize) -> Vec<(&'static str, Matrix<T>)> {
    let mut random = Random(11);
    let values: Vec<_> = (0..m * n)
        .map(|_| Complex64::new(random.between(-1.0, 1.0), random.between(-1.0, 1.0)))
        .collect();
    let dense = Matrix::from_fn(m, n, |i, j| T::from_complex(values[i * n + j]));
    let pattern = |is_one: &dyn Fn(usize, usize) -> bool| {
        Matrix::from_fn(m, n, |i, j| T::real(is_one(i, j).into()))
    };
    vec![
        ("zero", pattern(&|_, _| false)),
        ("ones", pattern(&|_, _| true)),
        ("cycle", pattern(&|i, j| i == (j + 1) % m)),
        ("jordan", pattern(&|i, j| i == j || i == j + 1)),
        ("nilpotent", pattern(&|i, j| i + 1 == j)),
        ("huge", dense.map(|x| x.over_real(T::LEAST_NORMAL.powf(0.65)))),
        ("tiny", dense.map(|x| x.over_real(T::LEAST_NORMAL.powf(-0.65)))),
        ("dense", dense),
    ]
}

fn elements<T: Scalar>(a: &Matrix<T>) -> impl Iterator<Item = T> {
    (0..a.columns()).flat_map(|j| a.column(j).iter().copied())
}

fn size<T: Scalar>(a: &Matrix<T>) -> f64 {
    elements(a).map(|x| x.abs().into()).fold(0.0, f64::max)
}

#[track_caller]
fn assert_close<T: Scalar>(case: &str, found: &Matrix<T>, expected: &Matrix<T>, scale: f64) {
    assert_eq!((found.rows(), found.columns()), (expected.rows(), expected.columns()), "{case}");
    assert!(
        elements(found)
            .zip(elements(expected))
            .all(|(a, b)| (a - b).abs().into() <= tolerance::<T>() * scale),
        "{case}"
    );
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(case: &str, q: &Matrix<T>) {
    assert_close(case, &q.adjoint().product(q), &Matrix::identity(q.columns(), q.columns()), 1.0);
}

/// That of f64 is 1e-12.
fn tolerance<T: Scalar>() -> f64 {
    1e-12 / f64::EPSILON * T::EPSILON
}

fn upper<T: Scalar>(a: &Matrix<T>) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.columns(), |i, j| if i <= j { a[(i, j)] } else { T::zero() })
}

fn scale_columns<T: Scalar>(a: &Matrix<T>, factor: impl Fn(usize) -> T) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.columns(), |i, j| a[(i, j)] * factor(j))
}

fn eliminations<T: Scalar>(case: &str, a: &Matrix<T>) {
    let (m, n, scale) = (a.rows(), a.columns(), size(a));
    let (mut packed, mut order) = (a.clone(), (0..m).collect::<Vec<_>>());
    elimination::lu(&mut packed, &OneThread)
        .into_iter()
        .enumerate()
        .for_each(|(i, other)| order.swap(i, other));
    let l = Matrix::from_fn(m, m, |i, j| {
        if i > j && j < n { packed[(i, j)] } else { T::real((i == j).into()) }
    });
    assert_close(
        case,
        &l.product(&upper(&packed)),
        &Matrix::from_fn(m, n, |i, j| a[(order[i], j)]),
        scale,
    );

    let hermitian =
        Matrix::from_fn(m, m, |i, j| if j < n { a[(i, j)] } else { T::zero() }).hermitian(true);
    let shift = 2.0 * m as f64 * scale + T::LEAST_NORMAL / T::EPSILON;
    let definite =
        Matrix::from_fn(m, m, |i, j| hermitian[(i, j)] + T::real(shift * f64::from(i == j)));
    let l = elimination::cholesky(definite.clone(), &OneThread).expect(case);
    assert_close(case, &l.product(&l.adjoint()), &definite, shift);
    let x = elimination::solve_triangular(definite.clone(), false, false, a.clone(), &OneThread);
    assert_close(case, &upper(&definite).product(&x), a, scale);
}

fn eliminations_in_several_panels() {
    for (m, n) in [(301, 301), (150, 333), (290, 170)] {
        eliminations("real", &matrices::<f64>(m, n).pop().unwrap().1);
        eliminations("complex", &matrices::<Complex64>(m, n).pop().unwrap().1);
    }
}

fn rectangular<T: Scalar>(case: &str, a: &Matrix<T>) {
    let (m, n, scale) = (a.rows(), a.columns(), size(a));
    let mut packed = a.clone();
    let taus = householder::qr(&mut packed, &OneThread);
    let q = householder::multiply_by_q(&packed, &taus, false, Matrix::identity(m, m), &OneThread);
    assert_orthonormal(case, &q);
    if m >= n {
        assert_close(
            case,
            &householder::q(&packed, &taus, &OneThread),
            &Matrix::from_fn(m, n, |i, j| q[(i, j)]),
            1.0,
        );
    }
    assert_close(case, &q.product(&upper(&packed)), a, scale);

    let mut packed = a.clone();
    let (taus, order) = householder::pivoted_qr(&mut packed, |_| false);
    let permuted = Matrix::from_fn(m, n, |i, j| a[(i, order[j])]);
    assert_close(
        case,
        &householder::multiply_by_q(&packed, &taus, true, permuted, &OneThread),
        &upper(&packed),
        scale,
    );

    let thin = spectral::singular_values(a.clone(), Vectors::Thin, &OneThread).expect(case);
    assert!(thin.values.is_sorted_by(|a, b| a >= b), "{case}");
    assert_close(
        case,
        &scale_columns(&thin.u, |j| T::real(thin.values[j])).product(&thin.v.adjoint()),
        a,
        scale,
    );
    let full = spectral::singular_values(a.clone(), Vectors::Full, &OneThread).expect(case);
    [thin.u, thin.v, full.u, full.v].iter().for_each(|q| assert_orthonormal(case, q));
    let values =
        spectral::singular_values(a.clone(), Vectors::None, &OneThread).expect(case).values;
    assert!(
        values.iter().zip(&thin.values).all(|(a, b)| (a - b).abs() <= tolerance::<T>() * scale),
        "{case}"
    );
}

fn hermitian_eigenproblem<T: Scalar>(case: &str, a: &Matrix<T>) {
    let scale = size(a);
    let hermitian = a.hermitian(true);
    let (values, vectors) = spectral::hermitian_eigen(hermitian.clone(), &OneThread).expect(case);
    assert!(values.is_sorted(), "{case}");
    assert_orthonormal(case, &vectors);
    assert_close(
        case,
        &hermitian.product(&vectors),
        &scale_columns(&vectors, |j| T::real(values[j])),
        scale,
    );
}

fn general_eigenproblem<T: Double>(case: &str, a: &Matrix<T>) {
    let (n, scale) = (a.rows(), size(a));

    let schur::Schur { t, z } = schur::Schur::new(a).expect(case);
    assert_orthonormal(case, &z);
    assert_close(case, &z.product(&t).product(&z.adjoint()), a, scale);
    for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&at| !t[at].is_zero()) {
        assert!(!T::IS_COMPLEX && i == j + 1 && t[(i, i)] == t[(j, j)], "{case}");
    }

    let (eigen, a) = (schur::eigen(a, true, true).expect(case), a.map(T::to_complex));
    let (left, right) = (eigen.left.unwrap(), eigen.right.unwrap());
    assert_close(case, &a.product(&right), &scale_columns(&right, |j| eigen.values[j]), scale);
    assert_close(
        case,
        &a.adjoint().product(&left),
        &scale_columns(&left, |j| eigen.values[j].conj()),
        scale,
    );
    let lengths = right.adjoint().product(&right);
    assert!((0..n).all(|j| (lengths[(j, j)].re - 1.0).abs() < 1e-12), "{case}");
}

fn a_large_graded_matrix_has_singular_vectors() {
    let (_, dense) = matrices::<f64>(160, 160).pop().unwrap();
    let a = Matrix::from_fn(160, 160, |i, j| dense[(i, j)] * 0.1f64.powi((i + j) as i32));
    let spectral::Svd { values, u, v } =
        spectral::singular_values(a.clone(), Vectors::Thin, &OneThread).unwrap();
    assert_close("graded", &scale_columns(&u, |j| values[j]).product(&v.adjoint()), &a, 1.0);
    [u, v].iter().for_each(|q| assert_orthonormal("graded", q));
}

/// Divide and conquer must set these aside, or keep their vectors apart.
fn close_and_repeated_values() {
    fn check<T: Scalar>() {
        const N: usize = 135;
        let band = |diagonal: &dyn Fn(usize) -> f64, beside: &dyn Fn(usize) -> f64| {
            Matrix::from_fn(N, N, |i, j| match i.abs_diff(j) {
                0 => T::real(diagonal(i)),
                1 => T::real(beside(i.min(j))),
                _ => T::zero(),
            })
        };
        let glue = |i: usize| if i % 21 == 20 { T::EPSILON.sqrt() } else { 1.0 };
        let mut cases = vec![
            ("second differences", band(&|_| 2.0, &|_| -1.0)),
            ("wilkinson", band(&|i| i.abs_diff(N / 2) as f64, &|_| 1.0)),
            ("glued", band(&|i| (i % 21).abs_diff(10) as f64, &glue)),
            ("nearly identity", band(&|_| 1.0, &|i| T::EPSILON * (i % 7) as f64)),
            ("hollow", band(&|_| 0.0, &|i| 0.5f64.powi(i as i32))),
            ("hilbert", Matrix::from_fn(N, N, |i, j| T::real(1.0 / (i + j + 1) as f64))),
        ];
        cases.extend(matrices::<T>(N, N).pop());
        for (name, a) in cases {
            hermitian_eigenproblem(name, &a);
            rectangular(name, &a);
        }
        for (m, n) in [(130, 51), (52, 66)] {
            matrices::<T>(m, n).iter().for_each(|(name, a)| rectangular(name, a));
        }
    }
    check::<f32>();
    check::<f64>();
    check::<Complex64>();
}

fn a_large_diagonal_matrix_keeps_its_values() {
    let expected = Vec::from_iter((0..80).map(|i| 0.3f64.powi(i)));
    let a = Matrix::from_fn(80, 80, |i, j| if i == j { expected[i * 7 % 80] } else { 0.0 });
    let (values, _) = spectral::hermitian_eigen(a.clone(), &OneThread).unwrap();
    assert!(values.iter().rev().eq(&expected));
    let values = spectral::singular_values(a, Vectors::Thin, &OneThread).unwrap().values;
    assert!(values.iter().zip(&expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-14), "{values:?}");
}

/// They take divide and conquer.
fn large_singular_matrices() {
    matrices::<f32>(97, 80).iter().for_each(|(name, a)| rectangular(name, a));
    let (_, dense) = matrices::<f32>(100, 100).pop().unwrap();
    rectangular(
        "graded",
        &Matrix::from_fn(100, 100, |i, j| dense[(i, j)] * 0.7f32.powi((i + j) as i32)),
    );
}

/// It gives what the routines that copy their operands give.
fn in_place() {
    const ORDER: usize = 150;
    let (_, dense) = matrices::<Complex64>(ORDER, ORDER).pop().unwrap();
    let a = Matrix::from_fn(ORDER, ORDER, |i, j| dense[(i, j)] + 200.0 * f64::from(i == j))
        .hermitian(true);
    let stored = |a: &Matrix<Complex64>, by_rows: bool| {
        Vec::from_iter(elements(&if by_rows { a.transpose() } else { a.clone() }))
    };
    let is_close = |found: &[Complex64], expected: &[Complex64]| {
        found.iter().zip(expected).all(|(a, b)| (a - b).norm() < 1e-12)
    };
    let factor = elimination::cholesky(a.clone(), &OneThread).unwrap();
    for by_rows in [false, true] {
        let mut found = stored(&a, by_rows);
        assert_eq!(elimination::cholesky_in_place(&mut found, by_rows, &OneThread), Some(Ok(())));
        assert!(is_close(&found, &stored(&factor, by_rows)));
        for (lower, count) in [(true, 1), (false, 70)] {
            let (_, b) = matrices::<Complex64>(ORDER, count).pop().unwrap();
            let (elements, mut found) = (stored(&a, by_rows), stored(&b, lower == by_rows));
            let triangle = Triangle {
                elements: &elements,
                order: ORDER,
                stride: ORDER,
                by_rows,
                lower,
                unit_diagonal: false,
            };
            assert!(elimination::solve_in_place(
                triangle,
                &mut found,
                lower == by_rows,
                &OneThread
            ));
            let expected = elimination::solve_triangular(a.clone(), lower, false, b, &OneThread);
            assert!(is_close(&found, &stored(&expected, lower == by_rows)));
        }
    }
}

fn non_finite_input_ends() {
    for bad in [f64::NAN, f64::INFINITY] {
        let a =
            Matrix::from_fn(40, 40, |i, j| if (i, j) == (5, 2) { bad } else { f64::from(i == j) });
        assert!(spectral::singular_values(a.clone(), Vectors::Full, &OneThread).is_none());
        assert!(spectral::hermitian_eigen(a.clone(), &OneThread).is_none());
        assert!(schur::Schur::new(&a).is_none() && schur::eigen(&a, true, true).is_none());
        assert_eq!(elimination::cholesky(a.clone(), &OneThread), Err(6));
        assert_eq!(
            elimination::cholesky_in_place(&mut Vec::from_iter(elements(&a)), false, &OneThread),
            Some(Err(6))
        );
        assert_eq!(elimination::lu(&mut a.clone(), &OneThread).len(), 40);
        assert!(householder::qr(&mut a.clone(), &OneThread)[2].is_nan());
    }
}
