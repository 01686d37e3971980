//! Products of matrices and vectors.

use hlo::{ElementType, Error, Result, Tensor, require};

use super::arguments::{common_shape, last_axis, of_rank, of_shape};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::contraction::{self, Product};
use crate::math::special::conjugate;

pub const OPS: &[Lowering] = &[
    formula!("MatMul", |op, [a, b]| matrices(op, a, b, a.element())?),
    formula!("SparseMatMul", |op, [a, b]| matrices(op, a, b, ElementType::F32)?),
    formula!("BatchMatMul", |op, [a, b]| batches(op, a, b, a.element())?),
    formula!("BatchMatMulV2", |op, [a, b]| batches(op, a, b, a.element())?),
    formula!("BatchMatMulV3", |op, [a, b]| batches(op, a, b, op.element("Tout")?)?),
    one("Einsum", einsum),
    one("XlaEinsum", einsum),
    one("Cross", cross),
];

fn matrices<'b>(
    op: &Source<'b>,
    a: Tensor<'b>,
    b: Tensor<'b>,
    element: ElementType,
) -> Result<Tensor<'b>> {
    let (flips_a, flips_b) = (op.flag_or("transpose_a", false)?, op.flag_or("transpose_b", false)?);
    let dot = contraction::along((!flips_a).into(), flips_b.into(), element);
    Product::Dot(dot).apply(of_rank(a, 2, "a")?, of_rank(b, 2, "b")?, element)
}

fn batches<'b>(
    op: &Source<'b>,
    a: Tensor<'b>,
    b: Tensor<'b>,
    element: ElementType,
) -> Result<Tensor<'b>> {
    require!(a.rank().min(b.rank()) >= 2, "expected matrices, found {} and {}", a.ty(), b.ty());
    common_shape(&a.sizes()[..a.rank() - 2], &b.sizes()[..b.rank() - 2])?;
    let adjoints = [op.flag_or("adj_x", false)?, op.flag_or("adj_y", false)?];
    let [a, b] =
        [(a, adjoints[0]), (b, adjoints[1])].map(|(x, is)| if is { conjugate(x) } else { x });
    contraction::batch_matmul([a, b], adjoints, element)
}

fn einsum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let first = op.operands.first().ok_or_else(|| Error::new("expected one or two operands"))?;
    contraction::einsum(op.text("equation")?, &op.operands, first.element())
}

fn cross<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [a, b] = op.operands()?;
    let (last, b) = (last_axis(a)?, of_shape(b, &a.sizes(), "b")?);
    require!(a.size(last).equals(3)?, "expected vectors of 3 elements, found {}", a.ty());
    let term = |i: usize, j: usize| a.index_axis(last, i % 3) * b.index_axis(last, j % 3);
    Ok(op.builder.stack(&[0, 1, 2].map(|i| term(i + 1, i + 2) - term(i + 2, i + 1)), last))
}
