//! Factorizations and solves of tiny matrices, written out element by element. One matrix then stays in
//! registers, and a batch of them fills vectors. The conventions are those of the runtime's routines.

use crate::ElementType::{F32, F64, I32};
use crate::ops::{CustomCall, Setting, Transposition, TriangularSolve};
use crate::{Op, Tensor};

/// The work grows with the cube of the order, and so would the time to compile.
const MOST_ORDER: usize = 4;

/// Each element has the shape of the batch.
type Rows<'b> = Vec<Vec<Tensor<'b>>>;

pub fn written_out<'b>(op: &Op, x: &[Tensor<'b>]) -> Option<Vec<Tensor<'b>>> {
    let first = *x.first().filter(|x| matches!(x.element(), F32 | F64) && x.rank() >= 2)?;
    let order =
        first.size(first.rank() - 1).fixed().filter(|order| (1..=MOST_ORDER).contains(order))?;
    (first.size(first.rank() - 2) == order && x.iter().all(|x| x.count().is_at_least(1)))
        .then_some(())?;
    match (op, x) {
        (Op::Cholesky(op), &[a]) => Some(vec![cholesky(a, op.lower)[0]]),
        (Op::TriangularSolve(op), &[a, b]) => Some(vec![solve(op, a, b)?]),
        (Op::CustomCall(call), _) => {
            // A call that does not fit its routine is left for the runtime to refuse.
            let fits = |results: &Vec<Tensor>| {
                results.iter().map(|x| x.ty()).eq(call.results.iter().map(crate::Shape::from))
            };
            lapack(call, x).filter(fits)
        }
        _ => None,
    }
}

fn lapack<'b>(call: &CustomCall, x: &[Tensor<'b>]) -> Option<Vec<Tensor<'b>>> {
    let Setting::Dictionary(options) = &call.config else { return None };
    let is = |name: &str, [yes, no]: &[u8; 2]| match options.get(name)? {
        Setting::Integer(code) if [yes, no].iter().any(|&&letter| *code == letter.into()) => {
            Some(*code == (*yes).into())
        }
        _ => None,
    };
    let routine =
        call.target.strip_prefix("lapack_")?.strip_prefix(['s', 'd'])?.strip_suffix("_ffi")?;
    match (routine, x) {
        ("potrf", &[a]) => Some(cholesky(a, is("uplo", b"LU")?).into()),
        ("getrf", &[a]) => Some(lu(a).into()),
        ("trsm", &[a, b]) => {
            let transposes = is("trans_x", b"TN").or(is("trans_x", b"CN"))?;
            let op = TriangularSolve {
                left_side: is("side", b"LR")?,
                lower: is("uplo", b"LU")?,
                unit_diagonal: is("diag", b"UN")?,
                transposition: if transposes {
                    Transposition::Transpose
                } else {
                    Transposition::None
                },
            };
            Some(vec![solve(&op, a, b)?])
        }
        _ => None,
    }
}

fn lines(x: Tensor, axis: usize) -> Vec<Tensor> {
    (0..x.dim(axis)).map(|position| x.index_axis(axis, position)).collect()
}

/// The rows, or else the columns.
fn elements(a: Tensor, by_rows: bool) -> Rows {
    let batch = a.rank() - 2;
    lines(a, batch + usize::from(!by_rows)).into_iter().map(|line| lines(line, batch)).collect()
}

fn matrix<'b>(rows: &Rows<'b>, by_rows: bool, like: Tensor<'b>) -> Tensor<'b> {
    let places = (0..rows.len()).flat_map(|i| (0..rows.len()).map(move |j| (i, j)));
    let all = Vec::from_iter(places.map(|(i, j)| if by_rows { rows[i][j] } else { rows[j][i] }));
    like.builder.stack(&all, like.rank() - 2).reshape(&like.sizes())
}

/// The position, from 1, of the first that holds, or else 0.
fn first_position<'b>(failures: &[Tensor<'b>]) -> Tensor<'b> {
    let none = failures[0].builder.zeros(failures[0].ty().with_element(I32));
    failures
        .iter()
        .enumerate()
        .rfold(none, |later, (position, failed)| failed.select(position + 1, later))
}

/// The factor, which is NaN throughout if there is none, and `info`.
fn cholesky(given: Tensor, lower: bool) -> [Tensor; 2] {
    let (mut a, mut failures) = (elements(given, lower), Vec::new());
    for k in 0..a.len() {
        failures.push(!a[k][k].gt(0.0));
        a[k][k] = a[k][k].sqrt();
        for i in k + 1..a.len() {
            (a[i][k], a[k][i]) = (a[i][k] / a[k][k], a[k][k].full_like(0.0));
            (k + 1..=i).for_each(|j| a[i][j] = a[i][j] - a[i][k] * a[j][k]);
        }
    }
    let info = first_position(&failures);
    a.iter_mut().flatten().for_each(|x| *x = info.eq(0).select(*x, f64::NAN));
    [matrix(&a, lower, given), info]
}

/// The packed factors, the row that each was swapped with, and `info`.
fn lu(given: Tensor) -> [Tensor; 3] {
    let (mut a, mut swaps, mut failures) = (elements(given, true), Vec::new(), Vec::new());
    for k in 0..a.len() {
        let own = given.builder.zeros(a[k][k].ty().with_element(I32)).full_like(k + 1);
        let (_, chosen) = (k + 1..a.len()).fold((a[k][k].abs(), own), |(greatest, row), i| {
            let wins = a[i][k].abs().gt(greatest);
            (wins.select(a[i][k].abs(), greatest), wins.select(i + 1, row))
        });
        for i in k + 1..a.len() {
            let is_chosen = chosen.eq(i + 1);
            let exchanged =
                |(&upper, &lower)| (is_chosen.select(lower, upper), is_chosen.select(upper, lower));
            (a[k], a[i]) = a[k].iter().zip(&a[i]).map(exchanged).unzip();
        }
        swaps.push(chosen);
        failures.push(a[k][k].eq(0.0));
        for i in k + 1..a.len() {
            a[i][k] = failures[k].select(a[i][k], a[i][k] / a[k][k]);
            (k + 1..a.len()).for_each(|j| a[i][j] = a[i][j] - a[i][k] * a[k][j]);
        }
    }
    [
        matrix(&a, true, given),
        given.builder.stack(&swaps, given.rank() - 2),
        first_position(&failures),
    ]
}

/// Each unknown is a whole row or column of the result.
fn solve<'b>(op: &TriangularSolve, a: Tensor<'b>, b: Tensor<'b>) -> Option<Tensor<'b>> {
    let (batch, transposes) =
        (a.rank() - 2, (op.transposition != Transposition::None) == op.left_side);
    let axis = batch + usize::from(!op.left_side);
    let fits = b.rank() == a.rank()
        && b.element() == a.element()
        && a.sizes()[..batch] == b.sizes()[..batch];
    (fits && b.size(axis) == a.size(batch)).then_some(())?;
    let (a, mut x) = (elements(a, !transposes), lines(b, axis));
    let (dims, axes) = (x[0].sizes(), Vec::from_iter(0..batch));
    let mut order = Vec::from_iter(0..x.len());
    if op.lower == transposes {
        order.reverse();
    }
    for (done, &k) in order.iter().enumerate() {
        if !op.unit_diagonal {
            x[k] = x[k] / a[k][k].broadcast(&dims, &axes);
        }
        order[done + 1..]
            .iter()
            .for_each(|&i| x[i] = x[i] - x[k] * a[i][k].broadcast(&dims, &axes));
    }
    Some(b.builder.stack(&x, axis))
}
