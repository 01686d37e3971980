//! Lookups by integer keys.

use hlo::ElementType::{F32, I64, U8};
use hlo::ops::Binary::Add;
use hlo::{Dim, Result, Shape, Tensor, require};

use super::{Lowering, many, on_values, one};
use crate::dialects::tf::arguments::{of_rank, of_shape, row_dims};
use crate::lower::{Source, Tensors};
use crate::math::indexing::{never_empty, scatter_nd, take};
use crate::math::lookup::Table;

pub const OPS: &[Lowering] = &[
    on_values("hashtable", |op| op.forward_to("tf.HashTableV2")),
    on_values("hashtable_import", |op| op.forward_to("tf.LookupTableImportV2")),
    on_values("hashtable_find", |op| op.forward_to("tf.LookupTableFindV2")),
    on_values("hashtable_size", |op| op.forward_to("tf.LookupTableSizeV2")),
    many("hashtable_lookup", look_up),
    one("embedding_lookup_sparse", combine_embeddings),
];

/// The keys must ascend. A missing row has no bit set, whatever that stands for.
fn look_up<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [wanted, keys, values] = op.inputs()?.map(|input| input.stored);
    row_dims(values, of_rank(keys, 1, "the keys")?)?;
    let zero = op.builder.zeros(Shape::scalar(values.element()));
    let [rows, is_found] = Table { keys, values }.find(of_rank(wanted, 1, "the lookups")?, zero)?;
    Ok([rows, is_found.convert(U8)][..].into())
}

/// The weighted sum of the rows that each last axis of a sparse tensor names.
fn combine_embeddings<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [ids, indices, shape, weights, table] = op.inputs()?.map(|input| input.real());
    let (count, rank) = (of_rank(ids, 1, "the ids")?.count(), shape.count().needed()? as usize);
    require!(rank > 0 && table.rank() > 1, "expected a sparse shape, and a table with rows");
    let (shape, weights) = (shape.reshape(&[rank]), of_shape(weights, &[count], "the weights")?);
    let places =
        of_shape(indices, &[count, Dim::from(rank)], "the indices")?.slice_axis(1, 0..rank - 1);
    let outer = op.open_shape(shape.slice_axis(0, 0..rank - 1))?;
    let zeros = op.builder.zeros(Shape::new(F32, &outer));
    op.check_range("id", ids, table.size(0));
    op.check_places(places.convert(I64), zeros);

    let rows = take(never_empty(table), 0, ids);
    let sums = op.builder.zeros(Shape::new(F32, &[&outer, &rows.sizes()[1..]].concat()));
    let sums = scatter_nd(sums, places, rows * weights.broadcast(&rows.sizes(), &[0]), Some(Add))?;
    let total = |x| scatter_nd(zeros, places, x, Some(Add));
    let divisor = match op.choice_or_first("combiner", &[("SUM", 0), ("MEAN", 1), ("SQRTN", 2)])? {
        0 => return Ok(sums),
        1 => total(weights)?,
        _ => total(weights * weights)?.sqrt(),
    };
    let divisor = total(weights.full_like(1))?.gt(0).select(divisor, 1);
    Ok(sums / divisor.broadcast(&sums.sizes(), &Vec::from_iter(0..rank - 1)))
}
