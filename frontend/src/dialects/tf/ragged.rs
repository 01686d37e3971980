//! Ragged tensors: flat values, and for each ragged axis the splits, where each row starts and the
//! last one ends.

use hlo::ElementType::I64;
use hlo::ops::Binary::Add;
use hlo::ops::Padding;
use hlo::{Dim, Error, Result, Shape, Tensor, require};

use super::arguments::{common_shape, of_rank};
use super::{Lowering, many, one};
use crate::dialects::sizes::components;
use crate::limits;
use crate::lower::{Source, Tensors};
use crate::math::compaction::running;
use crate::math::indexing::{never_empty, positions, scatter_nd, scatter_rows, take};
use crate::source::Attribute;

pub const OPS: &[Lowering] = &[
    many("RaggedRange", range),
    many("RaggedGather", gather),
    one("RaggedTensorToTensor", to_dense),
    many("RaggedTensorToSparse", to_sparse),
];

/// For each element of a ragged axis, its row and its place in that row, in i64.
struct Places<'b> {
    rows: Tensor<'b>,
    columns: Tensor<'b>,
}

impl<'b> Places<'b> {
    fn from_splits(splits: Tensor<'b>, count: Dim) -> Result<Self> {
        let zeros = splits.builder.zeros(Shape::new(I64, &[count]));
        let starts = scatter_rows(zeros, splits, splits.builder.integer(I64, 1), Some(Add))?;
        let rows = running(starts, Add) - 1;
        Ok(Self { rows, columns: positions(rows, 0) - take(never_empty(splits), 0, rows) })
    }

    /// The rows must ascend.
    fn from_rows(rows: Tensor<'b>) -> Self {
        let places = positions(rows, 0);
        let starts = rows.ne(take(rows, 0, places - 1)).select(places, 0);
        Self { rows, columns: places - running(starts, hlo::ops::Binary::Maximum) }
    }

    fn width(&self) -> Tensor<'b> {
        self.columns.reduce_max(&[0]).max(-1) + 1
    }
}

/// The splits of rows with these i64 lengths, and the places of their elements.
fn laid_out<'b>(
    op: &Source<'b>,
    lengths: Tensor<'b>,
    what: &str,
) -> Result<(Tensor<'b>, Places<'b>)> {
    let splits = running(lengths, Add).pad(0, &[Padding::edges(1, 0)]);
    Ok((splits, Places::from_splits(splits, op.open_size(lengths.sum(&[0]), what)?)?))
}

/// In i64. They must ascend from 0, and end within the `count` elements that they divide.
fn checked_splits<'b>(op: &Source<'b>, splits: Tensor<'b>, count: Dim) -> Result<Tensor<'b>> {
    let splits = of_rank(splits, 1, "the splits")?.convert(I64);
    op.check_ascending(splits, Tensor::le, "the splits do not ascend");
    op.check_range("split", splits, count + 1);
    Ok(splits)
}

fn row_count(splits: Tensor) -> Dim {
    (splits.count() - 1).positive_part()
}

fn range<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let operands: [_; 3] = op.operands()?;
    require!(operands.iter().all(|x| x.rank() <= 1), "expected scalars and vectors");
    let dims = operands
        .iter()
        .try_fold([Dim::ONE][..].into(), |dims: hlo::Sizes, x| common_shape(&dims, &x.sizes()))?;
    let [starts, limits, steps] = operands.map(|x| x.broadcast_to(&dims));
    op.check(steps.ne(0), "the step of a range is 0", &[]);
    let lengths = if starts.element().is_integer() {
        let [starts, limits, steps] = [starts, limits, steps].map(|x| x.convert(I64));
        ((limits - starts) * steps.sign() + steps.abs() - 1).max(0) / steps.abs().max(1)
    } else {
        ((limits - starts) / steps).ceil().max(0).convert(I64)
    };
    op.check(lengths.le(i32::MAX), "a range cannot have {} elements", &[lengths]);
    let (splits, places) = laid_out(op, lengths, "the total length of the ranges")?;
    let [starts, steps] = [starts, steps].map(|x| take(never_empty(x), 0, places.rows));
    let values = starts + places.columns.convert(steps.element()) * steps;
    Ok([splits.convert(op.element_or("Tsplits", I64)?), values][..].into())
}

/// The splits of each axis, checked, and the values, from operands in that order.
fn parts<'b>(op: &Source<'b>, operands: &[Tensor<'b>]) -> Result<(Vec<Tensor<'b>>, Tensor<'b>)> {
    let Some((&values, all @ [_, ..])) = operands.split_last() else {
        return Err(Error::new("expected splits and values"));
    };
    require!(values.rank() > 0, "expected values with rows, found {}", values.ty());
    let count = |axis: usize| all.get(axis + 1).map_or(values.size(0), |&next| row_count(next));
    let checked = |(axis, &splits)| checked_splits(op, splits, count(axis));
    Ok((all.iter().enumerate().map(checked).collect::<Result<_>>()?, values))
}

fn gather<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (&indices, rest) =
        op.operands.split_last().ok_or_else(|| Error::new("expected indices"))?;
    let ((all, values), element) = (parts(op, rest)?, rest[0].element());
    op.check_range("index", indices, row_count(all[0]));
    let (dims, mut results) = (indices.sizes(), Tensors::new());
    for axis in 1..dims.len() {
        let rows: Dim = dims[..axis].iter().product();
        results.push(op.builder.iota(Shape::new(element, &[rows + 1]), 0) * dims[axis]);
    }
    let mut wanted = indices.reshape(&[indices.count()]).convert(I64);
    for (axis, &splits) in all.iter().enumerate() {
        let [starts, ends] = [wanted, wanted + 1].map(|rows| take(never_empty(splits), 0, rows));
        let (splits, places) =
            laid_out(op, ends - starts, &format!("the size of ragged axis {axis}"))?;
        wanted = take(never_empty(starts), 0, places.rows) + places.columns;
        results.push(splits.convert(element));
    }
    // A scalar index drops the outermost axis.
    results.drain(..usize::from(dims.is_empty()));
    results.push(take(never_empty(values), 0, wanted));
    Ok(results)
}

/// The coordinates of each value along the outer axes, given the places along each ragged one.
fn coordinates<'b>(axes: &[Places<'b>]) -> Vec<Tensor<'b>> {
    let mut all = Vec::from_iter(axes.first().map(|first| first.rows));
    for (axis, places) in axes.iter().enumerate() {
        if axis > 0 {
            all.iter_mut().for_each(|x| *x = take(never_empty(*x), 0, places.rows));
        }
        all.push(places.columns);
    }
    all
}

fn places_of<'b>(all: &[Tensor<'b>], values: Tensor<'b>) -> Result<Vec<Places<'b>>> {
    let count = |axis: usize| all.get(axis + 1).map_or(values.size(0), |&next| row_count(next));
    all.iter().enumerate().map(|(axis, &splits)| Places::from_splits(splits, count(axis))).collect()
}

fn to_dense<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [shape, values, default, ref partitions @ ..] = op.operands[..] else {
        return Err(Error::new("expected a shape, values, a default and partitions"));
    };
    let kinds = op.required("row_partition_types", "a list", Attribute::list)?;
    let kinds = Vec::from_iter(kinds.iter().filter_map(Attribute::text));
    require!(kinds.len() == partitions.len(), "expected a type for each partition");
    let (rows, axes) = match kinds[..] {
        ["FIRST_DIM_SIZE", ref rest @ ..]
            if !rest.is_empty() && rest.iter().all(|&kind| kind == "VALUE_ROWIDS") =>
        {
            let places = |&rows: &Tensor<'b>| {
                let rows = of_rank(rows, 1, "the row numbers")?.convert(I64);
                op.check_ascending(rows, Tensor::le, "the row numbers do not ascend");
                Ok(Places::from_rows(rows))
            };
            let axes = partitions[1..].iter().map(places).collect::<Result<_>>()?;
            (partitions[0].to_scalar().convert(I64), axes)
        }
        [_, ..] if kinds.iter().all(|&kind| kind == "ROW_SPLITS") => {
            let (all, values) = parts(op, &[partitions, &[values]].concat())?;
            (op.builder.size(I64, row_count(all[0])), places_of(&all, values)?)
        }
        _ => return Err(Error::new(format!("the partitions {kinds:?} are not supported"))),
    };
    require!(values.rank() > 0, "expected values with rows, found {}", values.ty());

    // A size of -1 is as large as it must be, and so are all if the shape is a scalar.
    let inner = values.sizes()[1..].to_vec();
    let own = [rows].into_iter().chain(axes.iter().map(Places::width));
    let mut sizes = Vec::from_iter(own.chain(inner.iter().map(|&size| op.builder.size(I64, size))));
    if shape.rank() > 0 {
        let stated = components(shape, "the shape")?;
        require!(stated.len() == sizes.len(), "expected a shape of {} axes", sizes.len());
        for (size, stated) in sizes.iter_mut().zip(stated) {
            *size = match op.known_integer(stated, "the shape")? {
                Some(known) if known.is_below(0) => *size,
                Some(known) if known.is_at_least(0) => stated,
                _ => stated.lt(0).select(*size, stated),
            };
        }
    }
    let size = |(axis, &size)| op.open_size(size, &format!("the size of axis {axis}"));
    let dims = sizes.iter().enumerate().map(size).collect::<Result<Vec<_>>>()?;
    limits::check_shape(&dims)?;

    let fit = |(&to, &from): (&Dim, &Dim)| to.min(from);
    let kept = dims[axes.len() + 1..].iter().zip(&inner).map(fit);
    let values = values.cropped(&Vec::from_iter([values.size(0)].into_iter().chain(kept)));
    let rows = default.broadcast_to(&[&[values.size(0)], &dims[axes.len() + 1..]].concat());
    let rows = rows.dynamic_update_slice(values, &vec![op.builder.integer(I64, 0); values.rank()]);
    scatter_nd(default.broadcast_to(&dims), op.builder.stack(&coordinates(&axes), 1), rows, None)
}

fn to_sparse<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (all, values) = parts(op, &op.operands)?;
    let (axes, dims) = (places_of(&all, values)?, values.sizes());
    let outer = coordinates(&axes).into_iter().map(|x| x.broadcast(&dims, &[0]));
    let inner = (1..dims.len()).map(|axis| op.builder.iota(Shape::new(I64, &dims), axis));
    let indices = Vec::from_iter(outer.chain(inner).map(|x| x.reshape(&[x.count()])));
    let mut sizes = vec![op.builder.size(I64, row_count(all[0]))];
    sizes.extend(axes.iter().map(Places::width));
    sizes.extend(dims[1..].iter().map(|&size| op.builder.size(I64, size)));
    let values = values.reshape(&[values.count()]);
    Ok([op.builder.stack(&indices, 1), values, op.builder.stack(&sizes, 0)][..].into())
}
