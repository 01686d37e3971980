//! The reduction of a Hermitian matrix to a real tridiagonal one.
//!
//! Each step updates the rest of the matrix and multiplies it by the next reflector in one pass. Rows are
//! padded to whole runs, and the squares on the diagonal are kept whole, so that no loop has a ragged end.

use crate::householder::Reflector;
use crate::matrix::{dot, subtract_multiple};
use crate::{Matrix, Scalar};

const RUN: usize = 8;

/// Reads the lower triangle. Leaves the band in its place with the reflectors below it, as LAPACK does, and
/// returns their taus.
pub fn tridiagonalize<T: Scalar>(a: &mut Matrix<T>) -> Vec<T> {
    let (n, padded) = (a.rows(), a.rows().next_multiple_of(RUN));
    let mut work = Matrix::filled(padded, padded, T::zero());
    work.set_block(0, 0, a);
    for j in 0..n {
        (j / RUN * RUN..j).for_each(|i| work[(i, j)] = a[(j, i)].conj());
        work[(j, j)] = T::real(a[(j, j)].re().into());
    }
    // `u wᴴ + w uᴴ` has yet to be subtracted.
    let [mut u, mut w, mut v, mut image] = [(); 4].map(|()| vec![T::zero(); padded]);
    let mut taus = Vec::new();
    for k in 0..n {
        let column = &mut work.column_mut(k)[k..n];
        subtract_multiple(column, w[k].conj(), &u[k..]);
        subtract_multiple(column, u[k].conj(), &w[k..]);
        column[0] = T::real(column[0].re().into());
        let tau = (k + 1 < n).then(|| Reflector::onto_axis(&mut column[1..]).tau);
        a.column_mut(k)[k..].copy_from_slice(column);
        let Some(tau) = tau else { break };
        (u[k], w[k]) = (T::zero(), T::zero());
        v[..=k].fill(T::zero());
        v[k + 1] = T::one();
        v[k + 2..n].copy_from_slice(&column[2..]);
        image.fill(T::zero());
        crate::widely(
            #[inline(always)]
            || {
                for j in (k.next_multiple_of(2)..n).step_by(2) {
                    let (left, right) = work.column_pair(j, j + 1);
                    update_and_multiply([left, right], j, [&u, &w, &v], &mut image);
                }
            },
        );
        image[..=k].fill(T::zero());
        image.iter_mut().for_each(|x| *x = *x * tau);
        let along = tau * dot(&image, &v) * T::real(0.5);
        subtract_multiple(&mut image, along, &v);
        (u, w, v, image) = (v, image, u, w);
        taus.push(tau);
    }
    taus
}

/// Updates column `j` and the next, and adds what they and their mirror images give to the product with `v`.
#[inline(always)]
fn update_and_multiply<T: Scalar>(
    columns: [&mut [T]; 2],
    j: usize,
    vectors: [&[T]; 3],
    image: &mut [T],
) {
    let start = j / RUN * RUN;
    let [left, right] = columns.map(|column| column[start..].as_chunks_mut::<RUN>().0);
    let [u, w, v] = vectors.map(|vector| &vector[start..].as_chunks::<RUN>().0[..left.len()]);
    let (right, sums) =
        (&mut right[..left.len()], &mut image[start..].as_chunks_mut::<RUN>().0[..left.len()]);
    let own = [j, j + 1].map(|j| [vectors[0][j].conj(), vectors[1][j].conj(), vectors[2][j]]);
    let (mut dots, square) = ([[T::zero(); RUN]; 2], sums[0]);
    for run in 0..left.len() {
        let (u, w, v, mut sum) = (u[run], w[run], v[run], sums[run]);
        let mut pair = [left[run], right[run]];
        for side in 0..2 {
            let [own_u, own_w, own_v] = own[side];
            for i in 0..RUN {
                pair[side][i] -= u[i] * own_w + w[i] * own_u;
                dots[side][i] = dots[side][i] + pair[side][i].conj() * v[i];
                sum[i] = sum[i] + pair[side][i] * own_v;
            }
        }
        ([left[run], right[run]], sums[run]) = (pair, sum);
    }
    // The square on the diagonal is its own mirror image.
    sums[0] = square;
    for (to, dots) in image[j..].iter_mut().zip(dots) {
        *to = std::hint::black_box(dots).into_iter().fold(*to, T::add);
    }
}
