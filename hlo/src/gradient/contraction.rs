//! Dots and convolutions.

use super::{Cotangents, Step};
use crate::ops::{Convolution, Dot, Padding, WindowAxis, inverse_permutation, pick};
use crate::{Axes, Dim, Op, Result, Tensor};

/// Whether it only shows a parameter or a constant.
fn is_given(x: Tensor) -> bool {
    let behind = |x: &Tensor<'_>| x.op().filter(Op::is_view).map(|_| x.operands()[0].value);
    let source =
        std::iter::successors(Some(x.value), |&value| behind(&x.builder.tensor(value))).last();
    source.is_some_and(|value| x.builder.tensor(value).operands().is_empty())
}

pub fn dot<'b>(op: &Dot, step: &Step<'_, 'b>) -> Cotangents<'b> {
    let (g, batch) = (step.first(), op.lhs_batch.len());
    let free = [op.lhs_free(step.x[0].rank()), op.rhs_free(step.x[1].rank())];
    let in_result =
        [batch..batch + free[0].len(), batch + free[0].len()..g.rank()].map(Axes::from_iter);
    let (batches, summed) =
        ([&op.lhs_batch, &op.rhs_batch], [&op.lhs_contracting, &op.rhs_contracting]);
    step.each(|own| {
        let other = 1 - own;
        let mut factor = step.x[other].convert(g.element());
        // Weights are taken to be finite, so that they can still be packed once.
        if step.is_hidden && (is_given(step.x[own]) || !is_given(step.x[other])) {
            // A row that is NaN spoils only its own results, and those may all have been passed over.
            let is_used = g.ne(0).any(&in_result[own]);
            factor = is_used
                .broadcast(&factor.sizes(), &[&batches[other][..], &free[other]].concat())
                .select(factor, 0);
        }
        let mut order = Axes::from_iter(0..summed[own].len());
        order.sort_by_key(|&place| summed[other][place]);
        // Each keeps its side, so that a product of matrices needs no transposition.
        let mut sides = [
            (g, Axes::from_iter(0..batch), &in_result[other], free[own].clone()),
            (factor, batches[other].clone(), &free[other], pick(summed[own], &order)),
        ];
        sides.rotate_left(own);
        let [(lhs, lhs_batch, lhs_summed, first), (rhs, rhs_batch, rhs_summed, second)] = sides;
        let dot = Dot {
            lhs_batch,
            rhs_batch,
            lhs_contracting: lhs_summed.clone(),
            rhs_contracting: rhs_summed.clone(),
            element: g.element(),
        };
        let axes = [&batches[own][..], &first, &second].concat();
        step.builder
            .add(dot, &[lhs, rhs])
            .transpose(&inverse_permutation(&axes))
            .convert(step.x[own].element())
    })
}

pub fn convolution<'b>(op: &Convolution, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    if op.batch_groups > 1 {
        return step.by_way_of(|_, x| Ok(vec![by_feature_groups(op, x[0], x[1])]));
    }
    let g = step.first();
    let [x, kernel] = [0, 1].map(|number| step.x[number].convert(g.element()));
    Ok(step.each(|number| {
        let found = if number == 0 {
            op.by_input(&x.sizes(), kernel, g)
        } else {
            op.by_kernel(x, &kernel.sizes(), g)
        };
        found.convert(step.x[number].element())
    }))
}

/// The same convolution, with the groups of its batch moved among the features.
fn by_feature_groups<'b>(op: &Convolution, x: Tensor<'b>, kernel: Tensor<'b>) -> Tensor<'b> {
    let (x, last, groups) = (x.transpose(&op.input), x.rank() - 1, op.batch_groups);
    let mut sizes = x.sizes();
    sizes[0] = sizes[0] / groups;
    let parted = x.reshape(&[&[groups.into()], &sizes[..]].concat());
    sizes[last] *= groups;
    let x = parted.transpose(&Axes::from_iter((1..=last).chain([0, last + 1]))).reshape(&sizes);
    x.builder.add(
        Convolution {
            input: (0..=last).collect(),
            feature_groups: groups,
            batch_groups: 1,
            ..op.clone()
        },
        &[x, kernel],
    )
}

impl WindowAxis {
    fn dilated(self, size: Dim) -> Dim {
        Padding { interior: self.padding.interior, ..Padding::default() }.padded_size(size)
    }

    /// The window over this one's places that brings each of `size` elements those that covered it, mirrored.
    pub fn transposed(self, size: Dim) -> Self {
        self.transposed_over(size, self.placements(size))
    }

    /// The same, where it slides over `count` places.
    pub fn transposed_over(self, size: Dim, count: Dim) -> Self {
        let low = self.extent() - 1 - self.padding.low;
        let mut padding = Padding { low, high: Dim::ZERO, interior: self.stride - 1 };
        padding.high = self.dilated(size) + self.extent() - 1 - padding.padded_size(count);
        Self { stride: self.padding.interior + 1, padding, ..self }
    }
}

/// These need a convolution without batch groups.
impl Convolution {
    /// The cotangent of its input, which has the shape `dims`.
    pub fn by_input<'b>(&self, dims: &[Dim], kernel: Tensor<'b>, g: Tensor<'b>) -> Tensor<'b> {
        if g.is_empty() || kernel.is_empty() || dims.contains(&Dim::ZERO) {
            return g.builder.zeros(g.ty().with_dims(dims));
        }
        let (spatial, groups, kernel) =
            (self.window.len(), self.feature_groups, kernel.transpose(&self.kernel));
        let window =
            self.window.iter().zip(&self.input[1..]).map(|(own, &axis)| own.transposed(dims[axis]));
        // Within each group, the input and output features change places.
        let (sizes, axes) = (&kernel.sizes()[..spatial], Axes::from_iter(0..spatial));
        let (inputs, outputs) = (kernel.size(spatial), kernel.size(spatial + 1) / groups);
        let kernel = kernel
            .reverse(&axes)
            .reshape(&[sizes, &[inputs, groups.into(), outputs]].concat())
            .transpose(&[&axes[..], &[spatial + 2, spatial + 1, spatial]].concat())
            .reshape(&[sizes, &[outputs, inputs * groups]].concat());
        let (input, output) = (self.output.clone(), self.input.clone());
        g.builder.add(
            Self {
                window: window.collect(),
                input,
                kernel: (0..spatial + 2).collect(),
                output,
                ..*self
            },
            &[g, kernel],
        )
    }

    /// That of its kernel, which has the shape `dims`. The cotangent slides over the input, and the batch is summed.
    pub fn by_kernel<'b>(&self, x: Tensor<'b>, dims: &[Dim], g: Tensor<'b>) -> Tensor<'b> {
        if g.is_empty() || x.is_empty() {
            return x.builder.zeros(x.ty().with_dims(dims));
        }
        let last = dims.len() - 1;
        let slide = |(number, forward): (usize, &WindowAxis)| {
            let size = g.size(self.output[number + 1]);
            let reach = (size - 1) * forward.stride + forward.extent();
            let high =
                reach - forward.padding.low - forward.dilated(x.size(self.input[number + 1]));
            WindowAxis {
                size,
                stride: forward.dilation,
                dilation: forward.stride,
                padding: Padding { high, ..forward.padding },
            }
        };
        let (mut input, mut kernel, mut output) =
            (self.input.clone(), self.output.clone(), self.kernel.clone());
        input.swap(0, last);
        kernel[..last].rotate_left(1);
        output[..last].rotate_right(1);
        let window = self.window.iter().enumerate().map(slide).collect();
        let op = Self {
            window,
            input,
            kernel,
            output,
            feature_groups: 1,
            batch_groups: self.feature_groups,
            ..*self
        };
        x.builder.add(op, &[x, g])
    }
}
