//! Singular values and vectors of real bidiagonal matrices, by divide and conquer.
//!
//! faer's own has no threads that we could lend it, and gives wrong factors for some graded matrices.
//! Here the vectors have the caller's precision, and all other numbers are f64.

use std::sync::OnceLock;

use crate::secular::Secular;
use crate::spectral::Svd;
use crate::{Matrix, OneThread, Scalar, Threads};

/// The columns of a task.
const PANEL: usize = 64;

/// With as many elements `above` the diagonal as on it, the matrix has one more column than rows, and the
/// last column of `v` spans its null space. `u` has no rows unless it `wants_left`.
pub(crate) fn singular_values<R: Scalar>(
    diagonal: &[f64],
    above: &[f64],
    wants_left: bool,
    threads: &dyn Threads,
) -> Svd<R> {
    let (order, middle) = (diagonal.len(), diagonal.len() / 2);
    let threads = if order > PANEL { threads } else { &OneThread };
    let half = |side: usize| {
        let rows = if side == 0 { 0..middle } else { middle + 1..order };
        if rows.is_empty() {
            let columns = usize::from(side == 0 || above.len() == order);
            let (u, v) = (Matrix::identity(0, 0), Matrix::identity(columns, columns));
            return Svd { values: Vec::new(), u, v };
        }
        let above = &above[rows.start..rows.end.min(above.len())];
        singular_values(&diagonal[rows], above, wants_left, threads)
    };
    let halves = [OnceLock::new(), OnceLock::new()];
    threads.run(2, &|side| drop(halves[side].set(half(side))));
    let halves = halves.map(|half| half.into_inner().expect("its task has run"));
    let link = [diagonal[middle], above.get(middle).copied().unwrap_or(0.0)];
    Merge::new(&halves, link, threads).combine(&halves, wants_left, threads)
}

/// Takes the element at `from` of the dense row into that at `into`.
struct Rotation {
    from: usize,
    into: usize,
    cosine: f64,
    sine: f64,
}

impl Rotation {
    fn gather(row: &mut [f64], from: usize, into: usize) -> Self {
        let length = row[from].hypot(row[into]);
        let (cosine, sine) =
            if length == 0.0 { (1.0, 0.0) } else { (row[into] / length, row[from] / length) };
        (row[from], row[into]) = (0.0, length);
        Self { from, into, cosine, sine }
    }

    fn undo(&self, x: &mut [f64]) {
        let (from, into) = (x[self.from], x[self.into]);
        x[self.from] = self.cosine * from + self.sine * into;
        x[self.into] = self.cosine * into - self.sine * from;
    }
}

#[derive(Clone, Copy)]
enum Origin {
    /// The vectors at this place, which the dense row leaves as they are.
    Deflated(usize),
    Root(usize),
}

/// In the vectors of its halves a matrix is diagonal, but for the dense row that links them.
struct Merge {
    /// The singular values, descending.
    values: Vec<(f64, Origin)>,
    /// The place of each of the equation's poles.
    places: Vec<usize>,
    equation: Secular,
    rotations: Vec<Rotation>,
    /// Makes one of the halves' two null vectors the whole matrix's.
    nulls: Option<Rotation>,
}

impl Merge {
    fn new<R: Scalar>([top, bottom]: &[Svd<R>; 2], link: [f64; 2], threads: &dyn Threads) -> Self {
        let (middle, poles) =
            (top.values.len(), [&top.values[..], &[0.0], &bottom.values].concat());
        let scale = poles.iter().chain(&link).fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most));
        let mut row =
            Vec::from_iter([(&top.v, middle, link[0]), (&bottom.v, 0, link[1])].iter().flat_map(
                |&(v, i, link)| (0..v.columns()).map(move |j| link / scale * v[(i, j)].re().into()),
            ));
        let nulls =
            (row.len() > poles.len()).then(|| Rotation::gather(&mut row, poles.len(), middle));

        let tolerance = R::EPSILON;
        let mut rising = Vec::from_iter((0..poles.len()).filter(|&place| place != middle));
        rising.sort_by(|&a, &b| poles[a].total_cmp(&poles[b]));
        let (mut places, mut values, mut rotations) = (vec![middle], Vec::new(), Vec::new());
        for place in rising {
            if row[place].abs() <= tolerance {
                values.push((poles[place], Origin::Deflated(place)));
                continue;
            }
            let is_close = |last: &mut usize| {
                *last != middle && poles[place] - poles[*last] <= tolerance * scale
            };
            if let Some(last) = places.pop_if(is_close) {
                rotations.push(Rotation::gather(&mut row, last, place));
                values.push((poles[last], Origin::Deflated(last)));
            }
            places.push(place);
        }
        let mut kept = Vec::from_iter(places.iter().map(|&place| poles[place] / scale));
        // The pole at zero has no left vector to rotate with, so it is kept apart from the next instead.
        if let Some(next) = kept.get_mut(1) {
            *next = next.max(tolerance / 2.0);
            row[middle] = row[middle].abs().max(tolerance / 2.0).copysign(row[middle]);
        }
        let row = Vec::from_iter(places.iter().map(|&place| row[place]));
        let equation = Secular::solve(kept, &row, (R::EPSILON / 64.0).max(f64::EPSILON), threads);
        values
            .extend((0..row.len()).map(|root| (equation.value(root) * scale, Origin::Root(root))));
        values.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self { values, places, equation, rotations, nulls }
    }

    /// Some of the left and right vectors, in terms of those of the halves.
    fn coefficients<R: Scalar>(
        &self,
        first: usize,
        count: usize,
        rows: [usize; 2],
    ) -> [Matrix<R>; 2] {
        let order = self.values.len();
        let mut sides = rows.map(|rows| Matrix::filled(rows, count, R::zero()));
        let (mut vectors, mut x) = ([Vec::new(), Vec::new()], vec![0.0; order + 1]);
        for j in 0..count {
            let origin =
                self.values.get(first + j).map_or(Origin::Deflated(order), |value| value.1);
            if let Origin::Root(number) = origin {
                self.equation.vectors(number, &mut vectors);
            }
            for side in (0..2).filter(|&side| rows[side] > 0) {
                x.fill(0.0);
                match origin {
                    Origin::Deflated(place) => x[place] = 1.0,
                    Origin::Root(_) => {
                        self.places.iter().zip(&vectors[side]).for_each(|(&i, &value)| x[i] = value)
                    }
                }
                let nulls = self.nulls.iter().filter(|_| side == 1);
                self.rotations.iter().rev().chain(nulls).for_each(|rotation| rotation.undo(&mut x));
                sides[side].column_mut(j).iter_mut().zip(&x).for_each(|(to, &x)| *to = flushed(x));
            }
        }
        sides
    }

    fn combine<R: Scalar>(
        self,
        [top, bottom]: &[Svd<R>; 2],
        wants_left: bool,
        threads: &dyn Threads,
    ) -> Svd<R> {
        let (order, middle) = (self.values.len(), top.values.len());
        let rows = [if wants_left { order } else { 0 }, middle + 1 + bottom.v.rows()];
        let (mut u, mut v) = (
            Matrix::filled(rows[0], order, R::zero()),
            Matrix::filled(rows[1], rows[1], R::zero()),
        );
        let mut lefts = u.whole_mut().in_panels(PANEL).filter(|_| wants_left);
        let panels = v.whole_mut().in_panels(PANEL).map(|right| [lefts.next(), Some(right)]);
        threads.each(panels.zip((0..).step_by(PANEL)), &|(panels, first)| {
            let mixes = self.coefficients::<R>(first, PANEL.min(rows[1] - first), rows);
            let bases = [[&top.u, &bottom.u], [&top.v, &bottom.v]];
            for ((panel, mix), bases) in panels.into_iter().zip(mixes).zip(bases) {
                let Some(mut panel) = panel else { continue };
                if bases[0].rows() == middle {
                    (0..panel.columns).for_each(|j| panel.column(j)[middle] = mix[(middle, j)]);
                }
                for (start, basis) in [0, middle + 1].into_iter().zip(bases) {
                    let (rows, columns) = (start..start + basis.rows(), 0..panel.columns);
                    if !rows.is_empty() {
                        let mix = mix.whole().part(rows.clone(), columns);
                        panel.with_rows(rows).add_product(1.0, basis.whole(), mix);
                    }
                }
                panel.elements.iter_mut().for_each(|x| *x = flushed(x.re().into()));
            }
        });
        drop(lefts);
        Svd { values: self.values.iter().map(|value| value.0).collect(), u, v }
    }
}

/// The tails of vectors fade, and their products would be subnormal and slow.
fn flushed<R: Scalar>(x: f64) -> R {
    R::real(if x.abs() < R::EPSILON * R::EPSILON { 0.0 } else { x })
}

/// The eigenvalues and eigenvectors of a symmetric tridiagonal matrix of moderate scale, in no order. Each
/// block is shifted until it is definite. The right singular vectors of its Cholesky factor are then its own.
pub(crate) fn tridiagonal_eigen<R: Scalar>(
    diagonal: &[f64],
    beside: &[f64],
    threads: &dyn Threads,
) -> (Vec<f64>, Matrix<R>) {
    let order = diagonal.len();
    let (mut values, mut vectors) = (Vec::new(), Matrix::filled(order, order, R::zero()));
    let ends_block = |i: usize| {
        let size = || (diagonal[i] * diagonal[i + 1]).abs().sqrt();
        beside.get(i).is_none_or(|x| x.abs() <= R::EPSILON / 2.0 * size() + R::LEAST_NORMAL)
    };
    for last in (0..order).filter(|&i| ends_block(i)) {
        let first = values.len();
        if first == last {
            values.push(diagonal[last]);
            vectors[(last, last)] = R::one();
            continue;
        }
        let (diagonal, beside) = (&diagonal[first..=last], &beside[first..last]);
        let radius = |i: usize| {
            beside[i.saturating_sub(1)..beside.len().min(i + 1)]
                .iter()
                .map(|x| x.abs())
                .sum::<f64>()
        };
        let size = diagonal.iter().chain(beside).fold(0.0, |most, x| x.abs().max(most));
        let shift = (0..diagonal.len()).map(|i| radius(i) - diagonal[i]).fold(f64::MIN, f64::max)
            + 16.0 * f64::EPSILON * size;
        let (mut pivots, mut above) = (Vec::new(), Vec::<f64>::new());
        for (i, x) in diagonal.iter().enumerate() {
            pivots.push(((x + shift) / size - above.last().map_or(0.0, |x| x * x)).sqrt());
            above.extend(beside.get(i).map(|x| x / size / pivots[i]));
        }
        let factor = singular_values(&pivots, &above, false, threads);
        values.extend(factor.values.iter().map(|value| value * value * size - shift));
        vectors.set_block(first, first, &factor.v);
    }
    (values, vectors)
}
