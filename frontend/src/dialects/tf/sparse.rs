//! Sparse tensors: a matrix of coordinates, a value for each of its rows, and the dense shape.

use hlo::ElementType::{Bool, I64};
use hlo::ops::Binary::Add;
use hlo::ops::{Padding, other_axes};
use hlo::{Dim, Result, Shape, Tensor, require};

use super::arguments::{of_rank, of_shape};
use super::{Lowering, many, one};
use crate::dialects::sizes::component;
use crate::limits;
use crate::lower::{Source, Tensors};
use crate::math::compaction::{Groups, Picks};
use crate::math::indexing::{never_empty, positions, scatter_nd, scatter_rows, take};
use crate::math::statistics::Running;

pub const OPS: &[Lowering] = &[
    many("SparseFillEmptyRows", fill_empty_rows),
    many("SparseSlice", slice),
    many("SparseReshape", reshape),
    formulas!("SparseReorder", |op, [indices, values, shape]| {
        let order = Groups::new(checked(indices, values, shape)?)?.order;
        [indices, values].map(|x| take(x, 0, order))
    }),
    one("SparseReduceSum", sum),
    one("SparseTensorDenseMatMul", multiply),
];

/// The coordinates.
fn checked<'b>(indices: Tensor<'b>, values: Tensor, shape: Tensor) -> Result<Tensor<'b>> {
    let (count, rank) = (of_rank(values, 1, "the values")?, of_rank(shape, 1, "the shape")?);
    let rank = rank.count().needed()? as usize;
    require!((1..=limits::RANK).contains(&rank), "a sparse tensor cannot have {rank} axes");
    of_shape(indices, &[count.count(), rank.into()], "the indices")
}

/// The entries in the order of their rows, which rows were empty, and where each entry has gone.
fn fill_empty_rows<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [indices, values, shape, default] = op.operands()?;
    let rows = checked(indices, values, shape)?.index_axis(1, 0);
    let count = op.open_size(component(shape, 0), "the number of rows")?;
    op.check_range("row", rows, count);
    let all = op.builder.full(Shape::new(Bool, &[count]), 1.0);
    let is_empty = scatter_rows(all, rows, op.builder.integer(Bool, 0), None)?;
    let added = op.picked(&Picks::new(is_empty), "the number of empty rows")?.convert(I64);
    let origins =
        added.insert_axis(1).pad(0, &[Padding::default(), Padding::edges(0, indices.size(1) - 1)]);
    let indices = op.builder.concatenate(&[indices, origins], 0);
    let filled = op.builder.concatenate(&[values, default.broadcast_to(&added.sizes())], 0);
    let groups = Groups::new(indices.slice_axis(1, 0..1))?;
    let places = groups.unsorted(positions(groups.order, 0))?.cropped(&values.sizes());
    let [indices, filled] = [indices, filled].map(|x| take(x, 0, groups.order));
    Ok([indices, filled, is_empty, places.convert(I64)][..].into())
}

fn slice<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [indices, values, shape, starts, sizes] = op.operands()?;
    let starts = of_shape(starts, &shape.sizes(), "the starts")?;
    let (moved, sizes) =
        (checked(indices, values, shape)? - starts, of_shape(sizes, &shape.sizes(), "the sizes")?);
    let is_inside = (moved.ge(0) & moved.lt(sizes)).all(&[1]);
    let places = op.picked(&Picks::new(is_inside), "the number of entries in the slice")?;
    Ok([take(moved, 0, places), take(values, 0, places), sizes.min(shape - starts).max(0)][..]
        .into())
}

fn reshape<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [indices, shape, stated] = op.operands()?;
    let dims =
        [of_rank(indices, 2, "the indices")?.size(0), of_rank(shape, 1, "the shape")?.count()];
    let (indices, stated) =
        (of_shape(indices, &dims, "the indices")?, of_rank(stated, 1, "the new shape")?);
    let (whole, is_rest) = (shape.product(&[0]), stated.eq(-1));
    let sizes = is_rest.select(whole / is_rest.select(1, stated).product(&[0]).max(1), stated);
    let fits = sizes.product(&[0]).eq(whole)
        & sizes.ge(0).all(&[0])
        & is_rest.convert(I64).sum(&[0]).le(1);
    op.check(fits, "the new shape does not fit {} elements", &[whole]);
    let strides = |sizes| {
        Running { axis: 0, is_exclusive: true, is_reversed: true }
            .total(sizes, hlo::ops::Binary::Multiply)
    };
    let places = (indices * strides(shape)).sum(&[1]).insert_axis(1);
    Ok([places / strides(sizes).max(1) % sizes.max(1), sizes][..].into())
}

fn sum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [indices, values, shape, axes] = op.operands()?;
    let (indices, rank) = (checked(indices, values, shape)?, shape.len());
    let (axes, keeps_axes) = (op.const_axes(axes, rank)?, op.flag_or("keep_dims", false)?);
    let (mut dims, mut places) =
        (vec![Dim::ONE; rank], vec![indices.index_axis(1, 0).full_like(0); rank]);
    let kept = other_axes(rank, &axes);
    for &axis in &kept {
        dims[axis] = op.open_size(component(shape, axis), &format!("the size of axis {axis}"))?;
        places[axis] = indices.index_axis(1, axis);
        op.check_range("index", places[axis], dims[axis]);
    }
    limits::check_shape(&dims)?;
    let zeros = op.builder.zeros(values.ty().with_dims(&dims));
    let sums = scatter_nd(zeros, op.builder.stack(&places, 1), values, Some(Add))?;
    Ok(if keeps_axes {
        sums
    } else {
        sums.reshape(&Vec::from_iter(kept.iter().map(|&axis| dims[axis])))
    })
}

fn multiply<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [indices, values, shape, dense] = op.operands()?;
    let indices = checked(indices, values, of_shape(shape, &[2], "the shape")?)?;
    let conjugate =
        |x: Tensor<'b>| if x.element().is_complex() { x.real().complex(-x.imag()) } else { x };
    let (is_adjoint, dense) = (op.flag_or("adjoint_a", false)?, of_rank(dense, 2, "the matrix")?);
    let dense =
        if op.flag_or("adjoint_b", false)? { conjugate(dense.transpose(&[1, 0])) } else { dense };
    let (outer, values) = if is_adjoint { (1, conjugate(values)) } else { (0, values) };
    let [rows, terms] = [outer, 1 - outer].map(|axis| indices.index_axis(1, axis));
    let count: Dim = op.open_size(component(shape, outer), "the number of rows")?;
    let depth = component(shape, 1 - outer);
    op.check(depth.eq(dense.size(0)), "a sparse axis of size {} does not fit the matrix", &[depth]);
    op.check_range("row", rows, count);
    op.check_range("column", terms, dense.size(0));
    let zeros = op.builder.zeros(dense.ty().with_dims(&[count, dense.size(1)]));
    scatter_rows(zeros, rows, take(never_empty(dense), 0, terms) * values.insert_axis(1), Some(Add))
}
