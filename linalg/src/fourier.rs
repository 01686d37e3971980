//! Discrete Fourier transforms over the last axes of row-major arrays.

use std::sync::Arc;

use num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

/// How many lines along an outer axis are gathered at once, to use whole cache lines.
const LINES: usize = 16;

/// f32 or f64.
pub trait Real: FftNum {
    /// Not generic, so that no other crate instantiates rustfft.
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>>;
}

impl Real for f32 {
    #[inline(never)]
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>> {
        FftPlanner::new().plan_fft(length, direction)
    }
}

impl Real for f64 {
    #[inline(never)]
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>> {
        FftPlanner::new().plan_fft(length, direction)
    }
}

/// A transform of any number of arrays of one shape. An inverse one divides by their size.
pub struct Transform<T> {
    outer: Vec<Arc<dyn Fft<T>>>,
    last: Arc<dyn Fft<T>>,
    scale: T,
}

impl<T: Real> Transform<T> {
    /// There must be at least one length, and none may be zero.
    pub fn new(lengths: &[usize], inverse: bool) -> Self {
        let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let mut outer: Vec<_> = lengths.iter().map(|&length| T::plan(length, direction)).collect();
        let scale = if inverse { 1.0 / lengths.iter().product::<usize>() as f64 } else { 1.0 };
        let last = outer.pop().expect("a transform has an axis");
        Self { outer, last, scale: T::from_f64(scale).expect("a float") }
    }

    pub fn complex(&self, input: &[Complex<T>], output: &mut [Complex<T>]) {
        output.iter_mut().zip(input).for_each(|(output, input)| *output = input.scale(self.scale));
        self.last.process(output);
        self.along_outer_axes(output, self.last.len());
    }

    /// Keeps the frequencies of the last axis that symmetry does not imply.
    pub fn real_to_complex(&self, input: &[T], output: &mut [Complex<T>]) {
        let (length, kept) = (self.last.len(), self.last.len() / 2 + 1);
        let (mut line, mut scratch) = self.line_buffers();
        for (input, output) in input.chunks(length).zip(output.chunks_mut(kept)) {
            line.iter_mut().zip(input).for_each(|(z, &x)| *z = x.into());
            self.last.process_with_scratch(&mut line, &mut scratch);
            output.copy_from_slice(&line[..kept]);
        }
        self.along_outer_axes(output, kept);
    }

    /// The inverse of [`Self::real_to_complex`].
    pub fn complex_to_real(&self, input: &[Complex<T>], output: &mut [T]) {
        let (length, kept) = (self.last.len(), self.last.len() / 2 + 1);
        let (mut line, mut scratch) = self.line_buffers();
        let mut input = input.to_vec();
        self.along_outer_axes(&mut input, kept);
        for (input, output) in input.chunks(kept).zip(output.chunks_mut(length)) {
            line[..kept].copy_from_slice(input);
            (kept..length).for_each(|k| line[k] = input[length - k].conj());
            // A real signal's constant and alternating components have no imaginary part.
            line[0].im = T::zero();
            if length % 2 == 0 {
                line[length / 2].im = T::zero();
            }
            self.last.process_with_scratch(&mut line, &mut scratch);
            output.iter_mut().zip(&line).for_each(|(x, z)| *x = z.re * self.scale);
        }
    }

    fn line_buffers(&self) -> (Vec<Complex<T>>, Vec<Complex<T>>) {
        let zeros = |len| vec![Complex::zero(); len];
        (zeros(self.last.len()), zeros(self.last.get_inplace_scratch_len()))
    }

    fn along_outer_axes(&self, data: &mut [Complex<T>], mut stride: usize) {
        for fft in self.outer.iter().rev() {
            let length = fft.len();
            let mut lines = Vec::with_capacity(LINES.min(stride) * length);
            let mut scratch = vec![Complex::zero(); fft.get_inplace_scratch_len()];
            for slab in data.chunks_mut(length * stride) {
                for first in (0..stride).step_by(LINES) {
                    let columns = first..stride.min(first + LINES);
                    lines.clear();
                    columns.clone().for_each(|j| lines.extend(slab[j..].iter().step_by(stride)));
                    fft.process_with_scratch(&mut lines, &mut scratch);
                    for (j, line) in columns.zip(lines.chunks(length)) {
                        slab[j..].iter_mut().step_by(stride).zip(line).for_each(|(x, &z)| *x = z);
                    }
                }
            }
            stride *= length;
        }
    }
}
