//! Discrete Fourier transforms over the last axes of row-major arrays.

use std::sync::Arc;

use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_traits::Zero;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::Threads;

/// How many lines along an outer axis are gathered at once, to use whole cache lines.
const LINES: usize = 16;
/// About so many elements repay a thread's task.
const TASK: usize = 1 << 13;

/// f32 or f64.
pub trait Real: FftNum {
    /// Behind pointers, so that no other crate instantiates the planners.
    fn planners() -> &'static Planners<Self>;
}

pub struct Planners<T> {
    complex: fn(usize, FftDirection) -> Arc<dyn Fft<T>>,
    from_real: fn(usize) -> Arc<dyn RealToComplex<T>>,
    to_real: fn(usize) -> Arc<dyn ComplexToReal<T>>,
}

impl<T: FftNum> Planners<T> {
    const ALL: Self = Self {
        complex: |length, direction| FftPlanner::new().plan_fft(length, direction),
        from_real: |length| RealFftPlanner::new().plan_fft_forward(length),
        to_real: |length| RealFftPlanner::new().plan_fft_inverse(length),
    };
}

impl Real for f32 {
    #[inline(never)]
    fn planners() -> &'static Planners<Self> {
        &Planners::ALL
    }
}

impl Real for f64 {
    #[inline(never)]
    fn planners() -> &'static Planners<Self> {
        &Planners::ALL
    }
}

/// A transform of any number of arrays of one shape. An inverse one divides by their size.
///
/// `Last` transforms the last axis. There must be such an axis, and no length may be zero.
pub struct Transform<T, Last: ?Sized> {
    outer: Vec<Arc<dyn Fft<T>>>,
    last: Arc<Last>,
    scale: Option<T>,
}

fn zeros<T: Zero + Clone>(len: usize) -> Vec<T> {
    vec![T::zero(); len]
}

/// The same lines of both arrays, in pieces for threads.
fn pieces<'a, A, B>(
    (input, input_line): (&'a [A], usize),
    (output, output_line): (&'a mut [B], usize),
) -> impl Iterator<Item = (&'a [A], &'a mut [B])> {
    let lines = TASK.div_ceil(input_line.max(output_line));
    input.chunks(lines * input_line).zip(output.chunks_mut(lines * output_line))
}

impl<T: Real> Transform<T, dyn Fft<T>> {
    pub fn complex(lengths: &[usize], inverse: bool) -> Self {
        let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
        Self::new(lengths, direction, |length| (T::planners().complex)(length, direction))
    }

    pub fn apply(&self, input: &[Complex<T>], output: &mut [Complex<T>], threads: &dyn Threads) {
        self.by_arrays((input, self.last.len()), output, threads, Self::apply_by_axes);
    }

    fn apply_by_axes(
        &self,
        input: &[Complex<T>],
        output: &mut [Complex<T>],
        threads: &dyn Threads,
    ) {
        let length = self.last.len();
        threads.each(pieces((input, length), (output, length)), &|(input, output)| {
            let mut scratch = zeros(self.last.get_immutable_scratch_len());
            self.last.process_immutable_with_scratch(input, output, &mut scratch);
            self.apply_scale(output, Complex::scale);
        });
        along_outer_axes(&self.outer, output, length, threads);
    }
}

impl<T: Real> Transform<T, dyn RealToComplex<T>> {
    /// Keeps the frequencies of the last axis that symmetry does not imply.
    pub fn from_real(lengths: &[usize]) -> Self {
        Self::new(lengths, FftDirection::Forward, T::planners().from_real)
    }

    pub fn apply(&self, input: &[T], output: &mut [Complex<T>], threads: &dyn Threads) {
        self.by_arrays((input, self.last.len()), output, threads, Self::apply_by_axes);
    }

    fn apply_by_axes(&self, input: &[T], output: &mut [Complex<T>], threads: &dyn Threads) {
        let (length, kept) = (self.last.len(), self.last.complex_len());
        threads.each(pieces((input, length), (output, kept)), &|(input, output)| {
            let (mut line, mut scratch) = (zeros(length), self.last.make_scratch_vec());
            for (input, output) in input.chunks(length).zip(output.chunks_mut(kept)) {
                line.copy_from_slice(input);
                let outcome = self.last.process_with_scratch(&mut line, output, &mut scratch);
                outcome.expect("the lengths are the plan's");
            }
        });
        along_outer_axes(&self.outer, output, kept, threads);
    }
}

impl<T: Real> Transform<T, dyn ComplexToReal<T>> {
    /// The inverse of [`Transform::from_real`].
    pub fn to_real(lengths: &[usize]) -> Self {
        Self::new(lengths, FftDirection::Inverse, T::planners().to_real)
    }

    pub fn apply(&self, input: &[Complex<T>], output: &mut [T], threads: &dyn Threads) {
        self.by_arrays((input, self.last.complex_len()), output, threads, Self::apply_by_axes);
    }

    fn apply_by_axes(&self, input: &[Complex<T>], output: &mut [T], threads: &dyn Threads) {
        let (length, kept) = (self.last.len(), self.last.complex_len());
        let mut input = std::borrow::Cow::from(input);
        if !self.outer.is_empty() {
            along_outer_axes(&self.outer, input.to_mut(), kept, threads);
        }
        threads.each(pieces((&input, kept), (output, length)), &|(input, output)| {
            let (mut line, mut scratch) = (zeros(kept), self.last.make_scratch_vec());
            for (input, output) in input.chunks(kept).zip(output.chunks_mut(length)) {
                line.copy_from_slice(input);
                // A real signal's constant and alternating components have no imaginary part.
                line[0].im = T::zero();
                if length % 2 == 0 {
                    line[length / 2].im = T::zero();
                }
                let outcome = self.last.process_with_scratch(&mut line, output, &mut scratch);
                outcome.expect("the lengths are the plan's");
                self.apply_scale(output, |&x, scale| x * scale);
            }
        });
    }
}

impl<T: Real, Last: ?Sized + Send + Sync> Transform<T, Last> {
    /// With enough arrays each thread takes whole ones, which stay in its cache from axis to axis.
    fn by_arrays<A: Sync, B: Send>(
        &self,
        (input, line): (&[A], usize),
        output: &mut [B],
        threads: &dyn Threads,
        apply: fn(&Self, &[A], &mut [B], &dyn Threads),
    ) {
        const LEAST_ARRAYS: usize = 4;
        let len = line * self.outer.iter().map(|axis| axis.len()).product::<usize>();
        match input.len() / len {
            count @ LEAST_ARRAYS.. if !self.outer.is_empty() => {
                let each = output.len() / count;
                threads.each(pieces((input, len), (output, each)), &|(input, output)| {
                    apply(self, input, output, threads)
                });
            }
            _ => apply(self, input, output, threads),
        }
    }

    fn apply_scale<Z>(&self, elements: &mut [Z], times: impl Fn(&Z, T) -> Z) {
        if let Some(scale) = self.scale {
            crate::widely(
                #[inline(always)]
                || {
                    for z in elements {
                        *z = times(z, scale);
                    }
                },
            );
        }
    }

    fn new(lengths: &[usize], direction: FftDirection, last: impl Fn(usize) -> Arc<Last>) -> Self {
        let (&length, outer) = lengths.split_last().expect("a transform has an axis");
        let size = if direction == FftDirection::Inverse { lengths.iter().product() } else { 1 };
        Self {
            outer: outer.iter().map(|&length| (T::planners().complex)(length, direction)).collect(),
            last: last(length),
            scale: T::from_f64(1.0 / size as f64).filter(|_| size > 1),
        }
    }
}

fn along_outer_axes<T: Real>(
    axes: &[Arc<dyn Fft<T>>],
    data: &mut [Complex<T>],
    mut stride: usize,
    threads: &dyn Threads,
) {
    for fft in axes.iter().rev() {
        let (length, slab) = (fft.len(), fft.len() * stride);
        // A task has the same columns of each row, in one slab or in several small ones.
        let width = TASK.div_ceil(length).next_multiple_of(LINES).min(stride);
        let tasks = data.chunks_mut(TASK.next_multiple_of(slab)).flat_map(|slabs| {
            let mut rows: Vec<_> =
                slabs.chunks_mut(stride).map(|row| row.chunks_mut(width)).collect();
            std::iter::from_fn(move || rows.iter_mut().map(Iterator::next).collect())
        });
        threads.each(tasks, &|mut rows: Vec<&mut [Complex<T>]>| {
            let mut lines = zeros(LINES.min(stride) * length);
            let mut scratch = zeros(fft.get_inplace_scratch_len());
            rows.chunks_mut(length)
                .for_each(|rows| down_columns(&**fft, rows, &mut lines, &mut scratch));
        });
        stride = slab;
    }
}

fn down_columns<T: Real>(
    fft: &dyn Fft<T>,
    rows: &mut [&mut [Complex<T>]],
    lines: &mut [Complex<T>],
    scratch: &mut [Complex<T>],
) {
    let (length, width) = (rows.len(), rows[0].len());
    for first in (0..width).step_by(LINES) {
        let lines = &mut lines[..LINES.min(width - first) * length];
        exchange(rows, first, lines, |in_row, in_line| *in_line = *in_row);
        fft.process_with_scratch(lines, scratch);
        exchange(rows, first, lines, |in_row, in_line| *in_row = *in_line);
    }
}

/// Pairs each element of some columns, from the `first`, with its place in the lines.
fn exchange<Z>(
    rows: &mut [&mut [Z]],
    first: usize,
    lines: &mut [Z],
    pair: impl Fn(&mut Z, &mut Z),
) {
    let (length, count) = (rows.len(), lines.len() / rows.len());
    // Four rows at a time, in slices of known length, need no test for each element.
    let (fours, rest) = rows.as_chunks_mut::<4>();
    for (four, start) in fours.iter_mut().zip((0..).step_by(4)) {
        let mut four = four.each_mut().map(|row| &mut row[first..first + count]);
        for j in 0..count {
            four.iter_mut()
                .zip(&mut lines[j * length + start..][..4])
                .for_each(|(row, z)| pair(&mut row[j], z));
        }
    }
    for (row, i) in rest.iter_mut().zip(length / 4 * 4..) {
        (0..count).for_each(|j| pair(&mut row[first + j], &mut lines[j * length + i]));
    }
}
