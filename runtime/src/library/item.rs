//! The members of a batch, read into matrices and written back from them.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use hlo::{ElementType, Type};
use linalg::{Matrix, Scalar, Threads};
use num_complex::Complex64;
use smallvec::SmallVec;

use crate::{View, ViewMut};

/// One member of a batch. A vector is a matrix of one row, and so is a scalar.
pub(super) struct Item<'a, 'o, 'r> {
    operands: &'a [View<'o>],
    /// Each starts at this member's bytes.
    results: SmallVec<[ViewMut<'r>; 6]>,
    rank: usize,
    index: usize,
    pub threads: &'a dyn Threads,
}

fn shape(ty: &Type, batch_rank: usize) -> (usize, usize) {
    match ty.dims[batch_rank..] {
        [] => (1, 1),
        [columns] => (1, columns),
        [.., rows, columns] => (rows, columns),
    }
}

fn member_bytes(ty: &Type, batch_rank: usize) -> usize {
    let (rows, columns) = shape(ty, batch_rank);
    rows * columns * ty.element.bytes()
}

impl Item<'_, '_, '_> {
    /// Runs a routine on each of `count` members, so many to a task. The batch has `rank` axes.
    pub fn each(
        operands: &[View],
        results: &mut [ViewMut],
        rank: usize,
        count: usize,
        members: usize,
        threads: &dyn Threads,
        run: &(dyn Fn(&mut Item) + Sync),
    ) {
        let results = results.iter_mut().map(|ViewMut { ty, bytes }| ViewMut { ty, bytes });
        let mut rest = Item { operands, results: results.collect(), rank, index: 0, threads };
        let tasks = (0..count).step_by(members).map(|first| {
            let members = members.min(count - first);
            (rest.split_off(members), members)
        });
        threads.each(tasks, &|(mut task, members)| {
            (0..members).for_each(|_| run(&mut task.split_off(1)));
        });
    }

    /// Moves on by so many members, and gives the first of them with the results of all.
    fn split_off(&mut self, members: usize) -> Self {
        let results = self.results.iter_mut().map(|ViewMut { ty, bytes }| {
            let taken = bytes.split_off_mut(..members * member_bytes(ty, self.rank));
            ViewMut { ty, bytes: taken.expect("the batch has these members") }
        });
        let first = Self { results: results.collect(), ..*self };
        self.index += members;
        first
    }

    #[cfg(feature = "lapack")]
    pub fn matrix<T: Scalar>(&self, operand: usize) -> Matrix<T> {
        self.turned(operand, false)
    }

    /// An operand, or its transpose.
    pub fn turned<T: Scalar>(&self, operand: usize, transposes: bool) -> Matrix<T> {
        let View { ty, bytes } = self.operands[operand];
        let ((rows, columns), size) = (shape(ty, self.rank), member_bytes(ty, self.rank));
        let bytes = &bytes[self.index * size..][..size];
        let (m, n, steps) =
            if transposes { (columns, rows, [1, columns]) } else { (rows, columns, [columns, 1]) };
        let place = move |i: usize, j: usize| i * steps[0] + j * steps[1];
        match ty.element {
            _ if size == 0 => Matrix::filled(m, n, T::zero()),
            ElementType::F32 => {
                Matrix::read(m, n, cast_slice(bytes), !transposes, |x: f32| T::real(x.into()))
            }
            ElementType::F64 => Matrix::read(m, n, cast_slice(bytes), !transposes, T::real),
            ElementType::C64 => {
                Matrix::read(m, n, cast_slice(bytes), !transposes, |x: [f32; 2]| {
                    T::from_complex(Complex64::new(x[0].into(), x[1].into()))
                })
            }
            ElementType::C128 => {
                Matrix::read(m, n, cast_slice(bytes), !transposes, |x: [f64; 2]| {
                    T::from_complex(Complex64::new(x[0], x[1]))
                })
            }
            element => Matrix::from_fn(m, n, |i, j| {
                let stored = &bytes[place(i, j) * element.bytes()..][..element.bytes()];
                let bits = stored.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                T::from_complex(element.decode_complex(bits))
            }),
        }
    }

    #[cfg(feature = "lapack")]
    pub fn clear(&mut self, result: usize) {
        self.results[result].bytes.fill(0);
    }

    /// The first operand, and the first result as a copy of the last, if they are stored as `T`.
    pub fn in_place<T: Scalar + Pod>(&mut self) -> Option<(&[T], &mut [T])> {
        let [a, b] = [0, self.operands.len() - 1].map(|operand| {
            let View { ty, bytes } = self.operands[operand];
            &bytes[self.index * member_bytes(ty, self.rank)..][..member_bytes(ty, self.rank)]
        });
        let ViewMut { ty, bytes } = &mut self.results[0];
        (ty.element.bytes() == size_of::<T>() && ty.element.is_complex() == T::IS_COMPLEX)
            .then_some(())?;
        bytes.copy_from_slice(b);
        bytemuck::try_cast_slice(a).ok().zip(bytemuck::try_cast_slice_mut(bytes).ok())
    }

    /// Fills a result from a function of its row and column.
    pub fn set<T: Scalar>(&mut self, result: usize, value: impl Fn(usize, usize) -> T) {
        let ViewMut { ty, bytes } = &mut self.results[result];
        let ((rows, columns), width) = (shape(ty, self.rank), ty.element.bytes());
        let positions = (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
        for ((i, j), stored) in positions.zip(bytes.chunks_exact_mut(width)) {
            let bits = ty.element.encode_complex(value(i, j).to_complex()).to_le_bytes();
            stored.copy_from_slice(&bits[..width]);
        }
    }

    #[cfg(feature = "lapack")]
    pub fn set_matrix<T: Scalar>(&mut self, result: usize, matrix: &Matrix<T>) {
        self.set_turned(result, matrix, false);
    }

    /// Fills a result with a matrix of its shape, or with the transpose of one.
    pub fn set_turned<T: Scalar>(&mut self, result: usize, matrix: &Matrix<T>, transposes: bool) {
        let ViewMut { ty, bytes } = &mut self.results[result];
        match ty.element {
            _ if bytes.is_empty() => {}
            ElementType::F32 => {
                matrix.write(cast_slice_mut(bytes), !transposes, |x| x.to_complex().re as f32)
            }
            ElementType::F64 => {
                matrix.write(cast_slice_mut(bytes), !transposes, |x| x.to_complex().re)
            }
            ElementType::C64 => matrix.write(cast_slice_mut(bytes), !transposes, |x| {
                [x.to_complex().re as f32, x.to_complex().im as f32]
            }),
            ElementType::C128 => matrix.write(cast_slice_mut(bytes), !transposes, |x| {
                [x.to_complex().re, x.to_complex().im]
            }),
            _ => self.set(result, |i, j| matrix[if transposes { (j, i) } else { (i, j) }]),
        }
    }

    /// Fills every float or complex result with NaN, and every integer with `info`.
    pub fn fail(&mut self, info: usize) {
        for result in 0..self.results.len() {
            let value =
                if self.results[result].ty.element.is_integer() { info as f64 } else { f64::NAN };
            self.set(result, |_, _| Complex64::new(value, value));
        }
    }
}
