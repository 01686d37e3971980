//! Fourier transforms, windows and mel filters. A complex number is a last axis of two floats.

use std::f64::consts::{LN_10, TAU};

use hlo::ElementType::{F32, F64, I64};
use hlo::ops::{Fft, FftKind, inverse_permutation, other_axes};
use hlo::{Dim, Error, Result, Tensor, require};

use super::arguments::{counting, of_rank_at_least, resized_axis, scalar, sizes_of};
use super::products::matmul;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::indexing::take;
use crate::math::sizes::at_most;
use crate::math::widened;

pub const OPS: &[Lowering] = &[
    one("DFT", fourier),
    one("STFT", short_time),
    one("HannWindow", |op| cosines(op, [0.5, 0.5, 0.0])),
    one("BlackmanWindow", |op| cosines(op, [0.42, 0.5, 0.08])),
    one("HammingWindow", |op| match op.opset() {
        ..29 => cosines(op, [25.0 / 46.0, 21.0 / 46.0, 0.0]),
        _ => cosines(op, [op.number_or("alpha", 0.54)?, op.number_or("beta", 0.46)?, 0.0]),
    }),
    one("MelWeightMatrix", mel_weights),
];

/// The library's transforms need fixed sizes. With open ones, so many points are a product instead.
const MOST_POINTS_BY_PRODUCT: usize = 2048;

#[derive(Clone, Copy)]
struct Transform {
    length: Dim,
    is_inverse: bool,
    is_one_sided: bool,
}

impl Transform {
    fn bins(self) -> Dim {
        if self.is_one_sided { self.length / 2 + 1 } else { self.length }
    }

    /// Along the last axis but one.
    fn apply<'b>(self, op: &Source<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
        let last = of_rank_at_least(x, 2, "the signal")?.rank() - 2;
        let parts = x.size(last + 1).needed()?;
        require!(matches!(parts, 1 | 2), "expected a last axis of 1 or 2 floats, found {}", x.ty());
        at_most(op.builder, 1, self.length, || "a transform needs a positive length".into())?;
        let wide = resized_axis(
            widened(x),
            last,
            if self.is_inverse { self.bins() } else { self.length },
            0,
        );
        let (real, imaginary) =
            (wide.index_axis(last + 1, 0), (parts == 2).then(|| wide.index_axis(last + 1, 1)));
        let is_short =
            self.length.is_at_most(MOST_POINTS_BY_PRODUCT) || self.length.depends_on_data();
        let [real, imaginary] = match is_short && (wide.ty().is_open() || self.length.is_open()) {
            true => self.by_product(op, real, imaginary)?,
            false => self.by_library(op, real, imaginary)?,
        };
        let parts =
            if self.is_inverse && self.is_one_sided { &[real][..] } else { &[real, imaginary] };
        Ok(op.builder.stack(parts, last + 1).convert(x.element()))
    }

    fn by_library<'b>(
        self,
        op: &Source<'b>,
        real: Tensor<'b>,
        imaginary: Option<Tensor<'b>>,
    ) -> Result<[Tensor<'b>; 2]> {
        let kind = match (self.is_inverse, self.is_one_sided) {
            (true, true) => FftKind::RealInverse,
            (true, false) => FftKind::Inverse,
            (false, true) if imaginary.is_none() => FftKind::RealForward,
            (false, _) => FftKind::Forward,
        };
        let x = if kind == FftKind::RealForward {
            real
        } else {
            real.complex(imaginary.unwrap_or(real.full_like(0)))
        };
        op.builder.status()?;
        let y = op.add(Fft { kind, lengths: [self.length.needed()? as usize][..].into() }, &[x])?;
        let y = if self.is_inverse { y } else { resized_axis(y, y.rank() - 1, self.bins(), 0) };
        Ok([y.real(), y.imag()])
    }

    fn by_product<'b>(
        self,
        op: &Source<'b>,
        real: Tensor<'b>,
        imaginary: Option<Tensor<'b>>,
    ) -> Result<[Tensor<'b>; 2]> {
        let (from, to) =
            if self.is_inverse { (self.bins(), self.length) } else { (self.length, self.bins()) };
        let rows = counting(op, from).insert_axis(1);
        let turns = (rows * counting(op, to) % self.length.max(1)).convert(F64) / self.length;
        let angles = turns * if self.is_inverse { TAU } else { -TAU };
        // Half a spectrum stands for its mirror image too.
        let is_doubled =
            rows.gt(0) & (rows * 2).lt(self.length) & (self.is_inverse && self.is_one_sided);
        let factor =
            (is_doubled.convert(F64) + 1) / if self.is_inverse { self.length } else { Dim::ONE };
        // The first and the middle bin of a real signal are real, which decides their phase.
        let sin = turns.eq(0.5).select(0, angles.sin());
        let [cos, sin] = [angles.cos(), sin].map(|wave| (wave * factor).convert(real.element()));
        let [a, b] = [matmul(real, cos)?, matmul(real, sin)?];
        imaginary.map_or(Ok([a, b]), |y| Ok([a - matmul(y, sin)?, b + matmul(y, cos)?]))
    }
}

fn given_size(op: &Source, input: usize, what: &str) -> Result<Option<Dim>> {
    op.given_scalar(input, what)?.map(|size| op.open_size(size, what)).transpose()
}

fn fourier<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, length) =
        (of_rank_at_least(op.needed(0)?, 2, "the signal")?, given_size(op, 1, "the length")?);
    let (is_inverse, is_one_sided, last) =
        (op.is_set("inverse")?, op.is_set("onesided")?, x.rank() - 1);
    let usual = op.integer_or("axis", if op.opset() < 20 { 1 } else { -2 })?;
    let axis = op.given(2).unwrap_or(op.builder.integer(I64, usual.into()));
    op.along_axis(axis, [last, x.rank()], |axis| {
        let own =
            if is_inverse && is_one_sided { ((x.size(axis) - 1) * 2).max(1) } else { x.size(axis) };
        let transform = Transform { length: length.unwrap_or(own), is_inverse, is_one_sided };
        let order = [&other_axes(last, &[axis])[..], &[axis, last]].concat();
        Ok(transform.apply(op, x.transpose(&order))?.transpose(&inverse_permutation(&order)))
    })
}

fn short_time<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, step], window) = (op.leading()?, op.given(2));
    let x = if x.rank() == 2 { x.insert_axis(2) } else { x };
    let ([_, samples, _], step) =
        (sizes_of(x, "the signal")?, scalar(step, "the step")?.convert(I64));
    let length = match window {
        Some(window) => sizes_of::<1>(window, "the window")?[0],
        None => given_size(op, 3, "the frame's length")?
            .ok_or_else(|| Error::new("expected a window or a length"))?,
    };
    op.check(step.gt(0), "expected a positive step, found {}", &[step]);
    at_most(op.builder, length, samples, || "the signal is shorter than a frame".into())?;
    let frames = op.builder.size(I64, (samples - length).positive_part()) / step.max(1) + 1;
    let frames = op.size_within(frames, samples + 1, "the frames")?;
    let framed = take(x, 1, counting(op, frames).insert_axis(1) * step + counting(op, length));
    let framed = window.map_or(framed, |window| framed * window.insert_axis(1));
    Transform { length, is_inverse: false, is_one_sided: op.flag_or("onesided", true)? }
        .apply(op, framed)
}

fn cosines<'b>(op: &Source<'b>, [a, b, c]: [f64; 3]) -> Result<Tensor<'b>> {
    let size = op.open_size(scalar(op.needed(0)?, "the size")?, "the size")?;
    let period = if op.flag_or("periodic", true)? { size } else { size - 1 };
    let angles = counting(op, size).convert(F64) * TAU / period;
    Ok((a - b * angles.cos() + c * (2 * angles).cos())
        .convert(op.data_type_or("output_datatype", F32)?))
}

fn mel_weights<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [count, length, rate, low, high] = op.leading()?.map(|x| scalar(x, "each input"));
    let (count, length) = (op.open_size(count?, "the bins")?, length?.convert(I64));
    let rows =
        counting(op, op.open_size(length / 2 + 1, "the length")?).convert(F64).insert_axis(1);
    let [low, high] =
        [low?, high?].map(|hertz| 2595.0 / LN_10 * (hertz.convert(F64) / 700).log1p());
    let mels = counting(op, count + 2).convert(F64) * ((high - low) / (count + 2)) + low;
    let edges = ((length + 1).convert(F64) * (700 * (mels / 2595 * LN_10).expm1())
        / rate?.convert(F64))
    .floor();
    let [start, peak, end] =
        [0, 1, 2].map(|first| edges.slice_axis(0, Dim::from(first)..count + first));
    let slopes = rows.lt(peak).select((rows - start) / (peak - start), (end - rows) / (end - peak));
    let weights = rows.eq(peak).select(1, (rows.gt(start) & rows.lt(end)).select(slopes, 0));
    Ok(weights.convert(op.data_type_or("output_datatype", F32)?))
}
