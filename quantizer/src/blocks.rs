//! Weights with a scale for each block of a sum. They are spelled in plain ops, which any compiler can
//! run: constants of bytes and of bf16, and their product as floats.

use hlo::ElementType::{BF16, F32, I4, I8, U8};
use hlo::ops::{Dot, Padding, inverse_permutation, other_axes};
use hlo::{Axes, Builder, Dim, Literal, Op, Tensor, Type};

use crate::Layer;
use crate::parameters::{f32s, relative_error};

/// So many scales are tried on either side of the one that gives a block's extreme the lowest code.
const TRIALS: i32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocking {
    /// 4 or 8.
    pub bits: u32,
    /// Even.
    pub len: usize,
}

/// A matrix whose rows are whole blocks.
pub struct Blocked {
    blocking: Blocking,
    /// Those of 4 bits are two to a byte, the first in the low half.
    codes: Literal,
    scales: Literal,
    /// The length of a row, without the zeros that fill its last block.
    depth: usize,
    pub error: Option<f64>,
}

/// The order of a layer's weights in which they are a row for each result, if they can be in blocks.
pub fn row_order(layer: &Layer) -> Option<Axes> {
    match &layer.op {
        Op::Dot(dot) if dot.rhs_batch.is_empty() => {
            Some(Axes::from([&[layer.axis?], &dot.rhs_contracting[..]].concat()))
        }
        Op::Gather(_) => Some((0..layer.weights.rank()).collect()),
        _ => None,
    }
}

/// Those rows, one after another.
pub fn rows(weights: &Literal, order: &[usize]) -> Option<Vec<f32>> {
    let (values, ty) = (f32s(weights)?, weights.ty());
    if order.is_sorted() {
        return Some(values);
    }
    let along = |places: Vec<usize>, &axis: &usize| {
        let (size, stride) = (ty.dims[axis], ty.strides()[axis]);
        places
            .into_iter()
            .flat_map(|place| (0..size).map(move |index| place + index * stride))
            .collect()
    };
    let (starts, within) = (along(vec![0], &order[0]), order[1..].iter().fold(vec![0], along));
    let places = starts.iter().flat_map(|&start| within.iter().map(move |place| start + place));
    Some(places.map(|place| values[place]).collect())
}

impl Blocking {
    fn code(self, steps: f32) -> f32 {
        // Adding this leaves no fraction, and unlike a call for rounding it runs on vectors.
        const ROUNDER: f32 = 3.0 * (1 << 22) as f32;
        let levels = (1 << (self.bits - 1)) as f32;
        (steps.clamp(-levels, levels - 1.0) + ROUNDER) - ROUNDER
    }

    /// The bf16 that loses least. Large weights count for more, since they matter more to a model.
    fn scale(self, block: &[f32]) -> f32 {
        let extreme =
            block.iter().fold(0.0f32, |most, &x| if x.abs() > most.abs() { x } else { most });
        let levels = (1 << (self.bits - 1)) as f32;
        if !(extreme / levels).is_normal() {
            return 0.0;
        }
        let relative = Vec::from_iter(block.iter().map(|x| x / extreme));
        let mean_square = relative.iter().map(|x| x * x).sum::<f32>() / block.len() as f32;
        let worth = Vec::from_iter(relative.iter().map(|x| (mean_square + x * x).sqrt()));
        let candidate = |trial: i32| {
            let spacing = if self.bits == 4 { 1.0 / 80.0 } else { 1.0 / 256.0 };
            let exact = -extreme / (levels * (1.0 + trial as f32 * spacing));
            f32::from_bits((exact.to_bits() + 0x8000) & 0xffff_0000)
        };
        let loss = |scale: f32| {
            let (step, per_step, mut sums) = (scale / extreme, extreme / scale, [0.0; 8]);
            for (values, worth) in relative.chunks(8).zip(worth.chunks(8)) {
                for ((sum, x), worth) in sums.iter_mut().zip(values).zip(worth) {
                    *sum += worth * (self.code(x * per_step) * step - x).powi(2);
                }
            }
            sums.iter().sum::<f32>()
        };
        let tried = (-TRIALS..=TRIALS).map(candidate).map(|scale| (loss(scale), scale));
        tried.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are trials").1
    }

    pub fn round(self, rows: &[f32], count: usize) -> Blocked {
        let (depth, blocks) = (rows.len() / count, (rows.len() / count).div_ceil(self.len));
        let (mut codes, mut scales, mut lost, mut whole) = (Vec::new(), Vec::new(), 0.0, 0.0);
        for block in rows.chunks(depth).flat_map(|row| row.chunks(self.len)) {
            let (scale, end) = (self.scale(block), codes.len() + self.len);
            for &value in block {
                let code = if scale == 0.0 { 0.0 } else { self.code(value / scale) };
                lost += (f64::from(code) * f64::from(scale) - f64::from(value)).powi(2);
                whole += f64::from(value).powi(2);
                codes.push(code as i8 as u8);
            }
            codes.resize(end, 0);
            scales.extend_from_slice(&scale.to_le_bytes()[2..]);
        }
        let (element, len) = if self.bits == 4 { (U8, self.len / 2) } else { (I8, self.len) };
        if self.bits == 4 {
            codes = codes.chunks(2).map(|pair| pair[0] & 15 | pair[1] << 4).collect();
        }
        let literal = |element, dims: &[usize], data| {
            Literal::new(Type::new(element, dims), data).expect("it was filled")
        };
        Blocked {
            blocking: self,
            codes: literal(element, &[count, blocks, len], codes),
            scales: literal(BF16, &[count, blocks], scales),
            depth,
            error: relative_error(lost, whole),
        }
    }
}

impl Blocked {
    fn real<'b>(&self, builder: &'b Builder) -> Tensor<'b> {
        let (codes, scales) =
            (builder.constant(self.codes.clone()), builder.constant(self.scales.clone()));
        let (count, blocks, len) = (scales.size(0), scales.size(1), Dim::from(self.blocking.len));
        let codes = if self.blocking.bits == 4 {
            codes.bitcast(I4).reshape(&[count, blocks, len])
        } else {
            codes
        };
        let scales = scales.convert(F32).unreduce(&codes.sizes(), &[2]);
        (codes.convert(F32) * scales).reshape(&[count, blocks * len])
    }

    /// The layer's lookup or product, with no bias. `rounds` makes its input bytes, in the same blocks.
    pub fn apply<'b>(
        &self,
        layer: &Layer,
        order: &[usize],
        input: Tensor<'b>,
        rounds: bool,
    ) -> Tensor<'b> {
        let (builder, weights) = (input.builder, self.real(input.builder));
        let Op::Dot(dot) = &layer.op else {
            let table = weights
                .slice_axis(1, 0..self.depth)
                .reshape(&hlo::ops::pick(&layer.weights.dims, order));
            return builder
                .add(layer.op.clone(), &[table.transpose(&inverse_permutation(order)), input]);
        };
        let free = other_axes(input.rank(), &dot.lhs_contracting);
        let dims = [&hlo::ops::pick(&input.sizes(), &free)[..], &[self.depth.into()]].concat();
        let x = input
            .convert(F32)
            .transpose(&[&free[..], &dot.lhs_contracting].concat())
            .reshape(&dims);
        let mut padding = vec![Padding::default(); x.rank()];
        padding[free.len()].high = weights.size(1) - self.depth;
        let x = x.pad(0, &padding);
        let dot = Dot {
            lhs_contracting: [free.len()][..].into(),
            rhs_contracting: [1][..].into(),
            element: F32,
            ..Dot::clone(dot)
        };
        builder
            .add(dot, &[if rounds { x.rounded_in_blocks(self.blocking.len) } else { x }, weights])
    }
}
