//! Removes tensors without elements. Each becomes a constant, which has no parts.

use super::Stage;
use crate::ir::builder::Tensors;
use crate::ops::{Gather, IndexAxes, Padding, ReduceWindow, Scatter};
use crate::{Builder, Dim, Function, Literal, Op, Result, Shape, Tensor, Type};

pub struct Empty;

fn nothing<'b>(builder: &'b Builder, ty: &Shape) -> Tensor<'b> {
    let fixed = ty.fixed().unwrap_or_else(|| Type::new(ty.element, &[0]));
    builder.constant(Literal::from_elements(fixed, [])).reshape(&ty.dims)
}

impl Stage for Empty {
    fn finds_work(&self, function: &Function) -> bool {
        function.value_types().any(Shape::is_empty)
    }

    fn split<'b>(&self, whole: Tensor<'b>) -> Tensors<'b> {
        (!whole.is_empty()).then_some(whole).into_iter().collect()
    }

    fn join<'b>(
        &self,
        builder: &'b Builder,
        ty: &Shape,
        next: &mut dyn FnMut(Shape) -> Tensor<'b>,
    ) -> Tensor<'b> {
        if ty.is_empty() { nothing(builder, ty) } else { next(ty.clone()) }
    }

    fn import<'b>(&self, value: Tensor<'b>) -> Tensor<'b> {
        if value.is_empty() { nothing(value.builder, &value.ty()) } else { value }
    }

    fn lower<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        x: &[Tensor<'b>],
        types: &[Shape],
    ) -> Result<Option<Vec<Tensor<'b>>>> {
        if let Op::CustomCall(_) = op {
            let results = builder.try_add(op.clone(), x)?;
            return Ok(Some(results.into_iter().map(|result| self.import(result)).collect()));
        }
        if let Op::Barrier(_) = op {
            return self.add_on_parts(builder, op.clone(), x, types).map(Some);
        }
        let is_control = matches!(op, Op::While(_) | Op::Case(_) | Op::Check(_));
        if !is_control && types.iter().all(Shape::is_empty) {
            return Ok(Some(types.iter().map(|ty| nothing(builder, ty)).collect()));
        } else if is_control || !x.iter().any(|operand| operand.is_empty()) {
            return Ok(None);
        }
        let (count, dims) = (types.len(), &types[0].dims);
        let filled = |values: &[Tensor<'b>], dims: &[Dim]| {
            values.iter().map(|value| value.broadcast(dims, &[])).collect::<Vec<_>>()
        };
        Ok(Some(match op {
            Op::Pad(_) => filled(&x[1..], dims),
            Op::Concatenate(op) => {
                let parts: Vec<_> = x.iter().flat_map(|&part| self.split(part)).collect();
                vec![builder.concatenate(&parts, op.axis)]
            }
            Op::DynamicUpdateSlice(_) => vec![x[0]],
            Op::Dot(_) | Op::Convolution(_) => vec![builder.zeros(&types[0])],
            Op::Reduce(_) if x[0].is_empty() => filled(&x[count..2 * count], dims),
            Op::SelectAndScatter(_) if x[1].is_empty() => filled(&x[2..3], dims),
            Op::ReduceWindow(op) if x[0].is_empty() => {
                let mut op = ReduceWindow::clone(op);
                let mut padded = x[0].sizes();
                for (size, window) in padded.iter_mut().zip(&mut op.window) {
                    *size = window.padding.padded_size(*size);
                    window.padding = Padding::default();
                }
                let operands = [&filled(&x[count..2 * count], &padded), &x[count..]].concat();
                self.add_on_parts(builder, op.into(), &operands, types)?
            }
            Op::Gather(_) if x[0].is_empty() => vec![builder.zeros(&types[0])],
            Op::Gather(op) => {
                let (axes, indices) = start_on_new_axis(&op.axes, x[0].rank(), x[1]);
                let gather =
                    Gather { axes, sizes: op.sizes.iter().copied().chain([Dim::ONE]).collect() };
                vec![builder.add(gather, &[x[0].insert_axis(x[0].rank()), indices])]
            }
            Op::Scatter(_) if x[count + 1].is_empty() => x[..count].to_vec(),
            Op::Scatter(op) if x[count].is_empty() => {
                let (axes, indices) = start_on_new_axis(&op.axes, dims.len(), x[count]);
                let inputs: Vec<_> =
                    x[..count].iter().map(|input| input.insert_axis(dims.len())).collect();
                let operands = [&inputs[..], &[indices], &x[count + 1..]].concat();
                let scatter = Scatter { axes, body: op.body.clone() };
                let results = self.add_on_parts(builder, scatter.into(), &operands, types)?;
                results.into_iter().map(|result| result.reshape(dims)).collect()
            }
            _ => return Ok(None),
        }))
    }
}

/// Replaces index vectors without entries by ones that start a new last axis of the operand at 0.
fn start_on_new_axis<'b>(
    axes: &IndexAxes,
    rank: usize,
    indices: Tensor<'b>,
) -> (IndexAxes, Tensor<'b>) {
    let (mut axes, mut ty) = (axes.clone(), indices.ty());
    axes.collapsed.push(rank);
    axes.start_map.push(rank);
    ty.dims[axes.index_vector] = Dim::ONE;
    (axes, indices.builder.zeros(&ty))
}
