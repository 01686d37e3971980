//! The sizes among an op's attributes, and the constraints on them that a type rule can only refute.

use smallvec::SmallVec;

use super::{Infer, Op, Types, check, other_axes, pick};
use crate::{Dim, ElementType, Result, Shape};

/// A size as an i64 scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size(pub Dim);

impl Infer for Size {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [] = check::arity(operands)?;
        Ok([Shape::scalar(ElementType::I64)].into())
    }
}

/// Lists an op's sizes by `&` or by `&mut`.
macro_rules! sizes {
    (@window $op:ident, $iter:ident, $($borrow:tt)+) => {
        $op.window.$iter()
            .flat_map(|x| [$($borrow)+ x.size, $($borrow)+ x.padding.low, $($borrow)+ x.padding.high])
            .collect()
    };
    ($op:expr, $iter:ident, $($borrow:tt)+) => {
        match $op {
            Op::Size(op) => smallvec::smallvec![$($borrow)+ op.0],
            Op::Check(op) => op.defines.$iter().collect(),
Op::Iota(op) => op.ty.dims.$iter().collect(),
            Op::Broadcast(op) => op.dims.$iter().collect(),
            Op::Reshape(op) => op.dims.$iter().collect(),
            Op::Slice(op) => op.starts.$iter().chain(op.limits.$iter()).collect(),
            Op::Pad(op) => op.padding.$iter().flat_map(|x| [$($borrow)+ x.low, $($borrow)+ x.high]).collect(),
            Op::DynamicSlice(op) => op.sizes.$iter().collect(),
            Op::Gather(op) => op.sizes.$iter().collect(),
            Op::Window(op) => op.sizes.$iter().collect(),
            Op::ReduceWindow(op) => sizes!(@window op, $iter, $($borrow)+),
            Op::SelectAndScatter(op) => sizes!(@window op, $iter, $($borrow)+),
            Op::Convolution(op) => sizes!(@window op, $iter, $($borrow)+),
            _ => SmallVec::new(),
        }
    };
}

impl Op {
    pub(crate) fn sizes_mut(&mut self) -> SmallVec<[&mut Dim; 8]> {
        sizes!(self, iter_mut, &mut)
    }

    /// The sizes among its attributes.
    pub fn sizes(&self) -> SmallVec<[&Dim; 8]> {
        sizes!(self, iter, &)
    }

    /// Whether it defines or uses a size from data, here or in its regions.
    pub fn depends_on_data(&self) -> bool {
        self.sizes().iter().any(|size| size.depends_on_data())
            || self.regions().iter().any(|region| region.depends_on_data())
    }

    /// An open size among its attributes or in its regions.
    pub fn open_size(&self) -> Option<Dim> {
        self.own_open_size().or_else(|| self.regions().iter().find_map(|region| region.open_size()))
    }

    pub(crate) fn own_open_size(&self) -> Option<Dim> {
        self.sizes().into_iter().copied().find(|size| size.is_open())
    }

    /// Pairs of which the first must be at most the second.
    pub(crate) fn inequalities(&self, operands: &[&Shape]) -> Vec<[Dim; 2]> {
        let within = |sizes: &[Dim], bounds: &[Dim]| {
            Vec::from_iter(sizes.iter().zip(bounds).map(|(&a, &b)| [a, b]))
        };
        match self {
            Self::Slice(op) => {
                let axes = op.starts.iter().zip(&op.limits).zip(&operands[0].dims);
                axes.flat_map(|((&start, &limit), &size)| {
                    [[Dim::ZERO, start], [start, limit], [limit, size]]
                })
                .collect()
            }
            Self::DynamicSlice(op) => within(&op.sizes, &operands[0].dims),
            Self::DynamicUpdateSlice(_) => within(&operands[1].dims, &operands[0].dims),
            Self::Gather(op) => {
                let (x, takes_any) =
                    (operands[0], op.axes.batch_dims(operands[1]).iter().product::<Dim>().min(1));
                let least = |axis: usize| {
                    if op.axes.collapsed.contains(&axis) { takes_any } else { op.sizes[axis] }
                };
                let axes = other_axes(x.rank(), &op.axes.operand_batching).into_iter();
                axes.filter(|&axis| x.dims[axis] != 0)
                    .map(|axis| [least(axis), x.dims[axis]])
                    .collect()
            }
            Self::Scatter(op) => {
                let (x, updates) = (operands[0], operands[op.body.results().len() + 1]);
                within(
                    &pick(&updates.dims, &op.axes.window),
                    &pick(&x.dims, &op.axes.operand_window(x.rank())),
                )
            }
            Self::TopK(op) => {
                let length = operands[0].dims[operands[0].rank() - 1];
                vec![[op.k.into(), length], [length, i32::MAX.into()]]
            }
            Self::ReduceWindow(op) => padded(&op.window, &operands[0].dims),
            Self::SelectAndScatter(op) => padded(&op.window, &operands[0].dims),
            Self::Convolution(op) => padded(&op.window, &pick(&operands[0].dims, &op.input[1..])),
            _ => Vec::new(),
        }
    }
}

/// Layout stores the padded operand, and so an open axis must not be cropped below nothing.
fn padded(window: &[super::WindowAxis], dims: &[Dim]) -> Vec<[Dim; 2]> {
    let sizes = window
        .iter()
        .zip(dims)
        .flat_map(|(axis, &size)| [axis.size, axis.padding.padded_size(size)]);
    sizes.filter(|size| size.is_open()).map(|size| [Dim::ZERO, size]).collect()
}
