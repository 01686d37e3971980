//! Two products and the softmax between them, as one op.

use hlo::ElementType::F32;
use hlo::ops::{Dot, ExtensionOp, Infer, Types, check, pick};
use hlo::{Axes, Builder, Dim, Op, Region, Result, Shape, Sizes, Tensor, require};

use super::array;

/// For each row, the average of the values, weighted by the softmax of its scores.
///
/// The operands are the queries `[rows.., depth]`, the keys `[batch.., keys, depth]`, the values
/// `[batch.., keys, width]`, and then views of masks and biases as `[rows.., keys]`. Keys and values may
/// be narrow floats.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    /// The batch, and then the axes that share their keys. The last is that of the queries.
    pub rows: Sizes,
    pub batch: usize,
    pub keys: Dim,
    pub depth: usize,
    pub width: usize,
    /// The order of the rows' axes in the result, whose last axis is the width.
    pub order: Axes,
    /// From a product and an element of each mask and bias, to its score. With a `threshold` it also
    /// says whether the masks alone hide the key.
    pub score: Region,
    /// The bits of a score above which a row gives its hidden keys a weight of exactly zero.
    pub threshold: Option<u32>,
    /// Whether a row whose weights are NaN has zeros in their place.
    pub zeroes_nans: bool,
}

impl Attention {
    /// The position of the first mask or bias among the operands.
    pub const EXTRAS: usize = 3;

    pub fn queries(&self) -> Dim {
        self.rows[self.rows.len() - 1]
    }

    pub fn score_dims(&self) -> Sizes {
        self.rows.iter().copied().chain([self.keys]).collect()
    }

    pub fn result_dims(&self) -> Sizes {
        pick(&self.rows, &self.order).into_iter().chain([self.width.into()]).collect()
    }

    pub fn multiplications(&self) -> Dim {
        self.score_dims().iter().product::<Dim>() * (self.depth + self.width)
    }
}

impl Infer for Attention {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let count = Self::EXTRAS + self.score.parameters().len() - 1;
        check::count("operands", operands.len(), count, "")?;
        let (batch, [depth, width]) =
            (&self.rows[..self.batch], [self.depth, self.width].map(Dim::from));
        let mut expected = vec![
            [&self.rows[..], &[depth]].concat(),
            [batch, &[self.keys, depth]].concat(),
            [batch, &[self.keys, width]].concat(),
        ];
        expected.resize(count, self.score_dims().to_vec());
        for (expected, found) in expected.iter().zip(operands) {
            require!(
                found.dims[..] == expected[..],
                "expected the shape {expected:?}, found {found}"
            );
        }
        Ok([Shape::new(F32, &self.result_dims())].into())
    }
}

impl ExtensionOp for Attention {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        let mut attributes = vec![("order", array(&self.order))];
        let threshold = self.threshold.map(|bits| format!("{:e} : f32", f32::from_bits(bits)));
        attributes.extend(threshold.map(|text| ("threshold", text)));
        attributes.extend(self.zeroes_nans.then(|| ("zeroes_nans", "true".into())));
        attributes
    }

    fn region(&self) -> Option<&Region> {
        Some(&self.score)
    }

    fn expand<'b>(&self, builder: &'b Builder, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let (dims, last) = (self.score_dims(), self.rows.len());
        let product = |left: Tensor<'b>, right: Tensor<'b>, summed: usize| {
            let dot = Dot {
                lhs_batch: (0..self.batch).collect(),
                rhs_batch: (0..self.batch).collect(),
                lhs_contracting: [last][..].into(),
                rhs_contracting: [self.batch + summed][..].into(),
                element: F32,
            };
            builder.add(dot, &[left, right.convert(F32)])
        };
        let inputs = [&[product(x[0], x[1], 1)], &x[Self::EXTRAS..]].concat();
        let scores = builder.inline_with(&self.score, &inputs, |node, operands| {
            let result = builder.add(node.op.clone(), operands);
            Ok(vec![if let Op::Constant(_) = node.op {
                result.broadcast(&dims, &[])
            } else {
                result
            }])
        })?[0];
        let powers = (scores - scores.reduce_max(&[last]).unreduce(&dims, &[last])).exp();
        let weights = powers / powers.sum(&[last]).unreduce(&dims, &[last]);
        let weights = if self.zeroes_nans { weights.is_nan().select(0, weights) } else { weights };
        Ok(vec![product(weights, x[2], 0).transpose(&[&self.order[..], &[last]].concat())])
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        (self.multiplications().hint() as u64).saturating_mul(2)
    }
}
