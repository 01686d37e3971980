//! Reductions, running totals, and searches.

use hlo::ElementType::{I32, I64};
use hlo::ops::Binary::{self, Add, And, Maximum, Minimum, Multiply, Or};
use hlo::ops::{Compare, Direction, Sort, TopK, other_axes};
use hlo::{Builder, Dim, Literal, Result, Shape, Sizes, Tensor, Type, require};

use super::arguments::{axis, last_axis, of_rank, of_shape};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::sizes::at_most;
use crate::math::special::conjugate;
use crate::math::statistics::{self, Running, Side};
use crate::math::{indexing, widely};
use crate::source::Attribute;

pub const OPS: &[Lowering] = &[
    one("All", |op| reduce(op, |x, axes| x.reduce(And, axes))),
    one("Any", |op| reduce(op, |x, axes| x.reduce(Or, axes))),
    one("Max", |op| reduce(op, Tensor::reduce_max)),
    one("Min", |op| reduce(op, Tensor::reduce_min)),
    one("Mean", |op| reduce(op, statistics::mean)),
    one("Prod", |op| reduce(op, |x, axes| widely(x, |x| x.product(axes)))),
    one("Sum", |op| reduce(op, |x, axes| widely(x, |x| x.sum(axes)))),
    one("EuclideanNorm", |op| reduce(op, norm)),
    one("ArgMax", |op| position(op, Maximum)),
    one("ArgMin", |op| position(op, Minimum)),
    formula!("Cumsum", |op, [x, axis]| running(op, x, axis)?.total(x, Add)),
    formula!("Cumprod", |op, [x, axis]| running(op, x, axis)?.total(x, Multiply)),
    formula!("CumulativeLogsumexp", |op, [x, axis]| running(op, x, axis)?.log_sum_exp(x)),
    formulas!("TopK", |op, [x]| top_k(op, x, op.size("k")?.into())?),
    formulas!("TopKV2", |op, [x, k]| {
        let top = top_k(op, x, op.size_within(k, x.size(last_axis(x)?), "k")?)?;
        [top[0], top[1].convert(op.stated_element("index_type", 1)?.unwrap_or(I32))]
    }),
    many("ApproxTopK", approximate_top_k),
    formula!("InTopK", |op, [x, targets]| {
        in_top_k(x, targets, op.builder.integer(I64, op.integer("k")?.into()))?
    }),
    formula!("InTopKV2", |x, targets, k| in_top_k(x, targets, k)?),
    formula!("NthElement", |op, [x, n]| {
        let (n, last) = (op.open_size(n, "n")?, last_axis(x)?);
        at_most(op.builder, n + 1, x.size(last), || {
            format!("{} has no element {n} in a row", x.ty())
        })?;
        let k = if op.flag_or("reverse", false)? { n + 1 } else { x.size(last) - n };
        largest(op, x, k)?[0].index_axis(last, k - 1)
    }),
    one("LowerBound", |op| bound(op, Side::Left)),
    one("UpperBound", |op| bound(op, Side::Right)),
    one("Bucketize", bucketize),
];

fn reduce<'b>(
    op: &Source<'b>,
    formula: fn(Tensor<'b>, &[usize]) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let [x, axes] = op.operands()?;
    let axes = op.const_axes(axes, x.rank())?;
    let kept: Sizes =
        (0..x.rank()).map(|i| if axes.contains(&i) { Dim::ONE } else { x.size(i) }).collect();
    let reduced = formula(x, &axes);
    Ok(if op.flag_or("keep_dims", false)? { reduced.reshape(&kept) } else { reduced })
}

fn norm<'b>(x: Tensor<'b>, axes: &[usize]) -> Tensor<'b> {
    widely(x, |x| match (x * conjugate(x)).sum(axes) {
        sum if sum.element().is_integer() => {
            sum.convert(hlo::ElementType::F64).sqrt().convert(x.element())
        }
        sum => sum.sqrt(),
    })
}

fn position<'b>(op: &Source<'b>, extreme: Binary) -> Result<Tensor<'b>> {
    let [x, axis] = op.operands()?;
    let axis = op.const_axis(axis, x.rank())?;
    at_most(op.builder, 1, x.size(axis), || format!("axis {axis} of {} is empty", x.ty()))?;
    Ok(statistics::position_of(x, extreme, axis).convert(op.element_or("output_type", I64)?))
}

fn running(op: &Source, x: Tensor, axis: Tensor) -> Result<Running> {
    Ok(Running {
        axis: op.const_axis(axis, x.rank())?,
        is_exclusive: op.flag_or("exclusive", false)?,
        is_reversed: op.flag_or("reverse", false)?,
    })
}

/// Unlike HLO's total order, this one has the two zeros equal, so that the first comes first.
fn top_k<'b>(op: &Source<'b>, x: Tensor<'b>, k: Dim) -> Result<Tensors<'b>> {
    if !x.element().is_float() {
        return largest(op, x, k);
    }
    let (places, last) = (largest(op, x.eq(0).select(0, x), k)?[1], last_axis(x)?);
    Ok([indexing::gather(x, places, last, last)?, places][..].into())
}

/// HLO's `top_k`, which for an open `k`, as in `tf.sort`, is the start of a sorted row.
fn largest<'b>(op: &Source<'b>, x: Tensor<'b>, k: Dim) -> Result<Tensors<'b>> {
    if let Some(k) = k.fixed() {
        return op.add_many(TopK { k }, &[x]);
    }
    let axis = last_axis(x)?;
    at_most(op.builder, k, x.size(axis), || {
        format!("the rows of {} have fewer than {k} elements", x.ty())
    })?;
    let scalars = [x.element(), x.element(), I32, I32].map(Shape::scalar);
    let greater = Compare { direction: Direction::Gt, total_order: x.element().is_float() };
    let comparator = Builder::function(&scalars, |b, x| vec![b.add(greater, &x[..2])])?.into();
    let places = op.builder.iota(x.ty().with_element(I32), axis);
    let sorted = op.add_many(Sort { axis, inputs: 2, comparator }, &[x, places])?;
    Ok(sorted.iter().map(|x| x.slice_axis(axis, Dim::ZERO..k)).collect())
}

/// The exact answer meets every recall target.
fn approximate_top_k<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x] = op.operands()?;
    require!(op.flag_or("aggregate_to_topk", true)?, "`aggregate_to_topk` must be true");
    let along = axis(op.integer_or("reduction_dimension", -1)?, x.rank())?;
    let order = [&other_axes(x.rank(), &[along])[..], &[along]].concat();
    let is_largest = op.flag_or("is_max_k", true)?;
    let flip = |x: Tensor<'b>| if is_largest { x } else { -x };
    let top = op.add_many(TopK { k: op.size("k")? }, &[flip(x).transpose(&order)])?;
    let back = hlo::ops::inverse_permutation(&order);
    Ok([flip(top[0]), top[1]].iter().map(|x| x.transpose(&back)).collect())
}

/// A tie counts in the target's favour, and a row that is not finite against it.
fn in_top_k<'b>(x: Tensor<'b>, targets: Tensor<'b>, k: Tensor<'b>) -> Result<Tensor<'b>> {
    let targets = of_shape(targets, &[of_rank(x, 2, "the predictions")?.size(0)], "the targets")?;
    let own = indexing::gather(x, targets, 1, 1)?.insert_axis(1);
    let better = x.gt(own).convert(I32).sum(&[1]).convert(k.element());
    Ok(better.lt(k) & x.is_finite().all(&[1]) & targets.ge(0) & targets.lt(x.size(1)))
}

fn bound<'b>(op: &Source<'b>, side: Side) -> Result<Tensor<'b>> {
    let [sorted, values] = op.operands()?;
    let (sorted, values) =
        (of_rank(sorted, 2, "the sorted rows")?, of_rank(values, 2, "the values")?);
    Ok(statistics::search(sorted, values, side)?.convert(op.element_or("out_type", I32)?))
}

fn bucketize<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let floats = |list: &Attribute| match list.list() {
        Some(items) => items.iter().map(Attribute::float).collect::<Option<Vec<_>>>(),
        None => Some(list.integers()?.iter().map(|&value| value as f64).collect()),
    };
    let edges = op.required("boundaries", "a list of numbers", floats)?;
    require!(edges.is_sorted(), "expected ascending `boundaries`");
    let element = if x.element().is_float() { x.element() } else { hlo::ElementType::F32 };
    let edges =
        op.builder.constant(Literal::from_f64s(Type::new(element, &[1, edges.len()]), edges));
    let values = x.convert(element).reshape(&[Dim::ONE, x.count()]);
    Ok(statistics::search(edges, values, Side::Right)?.reshape(&x.sizes()))
}
