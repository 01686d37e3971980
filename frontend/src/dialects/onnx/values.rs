//! Tensors from attributes and sizes.

use hlo::ElementType::{F32, F64, I64};
use hlo::{Dim, Error, Literal, Result, Shape, Tensor, Type, require};

use super::arguments::{counting, from_start, known, scalar, sizes_of};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::{fractions, indexing, widened};

pub const OPS: &[Lowering] = &[
    one("Constant", constant),
    node!("ConstantOfShape", |op, [shape]| {
        let value = match op.get("value") {
            Some(_) => scalar(op.builder.constant(op.dense("value")?.value.clone()), "`value`")?,
            None => op.builder.scalar(F32, 0.0),
        };
        let value = op.builder.evaluate(value).map_or(value, |known| op.builder.constant(known));
        value.broadcast_to(&op.open_sizes(shape, "the shape")?)
    }),
    node!("Shape", |op, [x]| {
        let rank = x.rank() as i64;
        let place = |at: i64| if at < 0 { (at + rank).max(0) } else { at.min(rank) } as usize;
        let (start, end) = (place(op.integer_or("start", 0)?), place(op.integer_or("end", rank)?));
        op.builder.sizes(I64, &x.sizes()[start..end.max(start)])
    }),
    node!("Size", |op, [x]| op.builder.size(I64, x.count())),
    one("Range", range),
    node!("EyeLike", |op, [x]| {
        let ty = Shape::new(I64, &sizes_of::<2>(x, "the input")?);
        let is_on =
            (op.builder.iota(ty.clone(), 1) - op.builder.iota(ty, 0)).eq(op.integer_or("k", 0)?);
        is_on.convert(op.data_type_or("dtype", x.element())?)
    }),
    node!("OneHot", |op, [indices, depth, values]| {
        let depth = fractions::to_integers(scalar(depth, "the depth")?, I64);
        op.check(depth.gt(0), "expected a positive depth, found {}", &[depth]);
        let (depth, axis) =
            (op.open_size(depth, "the depth")?, op.axis_or(-1, indices.rank() + 1)?);
        require!(Dim::all_equal(&values.sizes(), &[2.into()])?, "expected two values, off and on");
        let is_on = indexing::one_hot(from_start(indices.convert(I64), depth), axis, depth);
        is_on.select(values.index_axis(0, 1), values.index_axis(0, 0))
    }),
];

fn constant<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let names = ["value", "sparse_value", "value_int", "value_ints", "value_float", "value_floats"];
    let name = names.into_iter().find(|name| op.get(name).is_some());
    let name = name.ok_or_else(|| Error::new("expected numbers: strings are not supported"))?;
    Ok(op.builder.constant(match name {
        "value_int" => Literal::from_i128(I64, op.integer(name)?.into()),
        "value_float" => Literal::from_f64(F32, op.float(name)?),
        "value_ints" => {
            let values = op.integers(name)?;
            Literal::from_i128s(Type::new(I64, &[values.len()]), values.into_iter().map(i128::from))
        }
        "value_floats" => {
            let values = op.numbers_or_empty(name)?;
            Literal::from_f64s(Type::new(F32, &[values.len()]), values)
        }
        _ => op.dense(name)?.value.clone(),
    }))
}

fn range<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [start, limit, delta] = op.leading()?.map(|x| scalar(widened(x), "each input"));
    let (start, limit, delta) = (start?, limit?, delta?);
    op.check(delta.ne(0), "the step of a range must not be 0", &[]);
    let count = if start.element().is_float() {
        let steps = (limit.convert(F64) - start.convert(F64)) / delta.convert(F64);
        fractions::to_integers(steps.ceil(), I64)
    } else {
        let (distance, step) = (limit.convert(I64) - start.convert(I64), delta.convert(I64));
        match known(distance).zip(known(step).and_then(Dim::integer)) {
            Some((distance, step)) => {
                op.builder.size(I64, (distance * step.signum()).div_ceil(step.saturating_abs()))
            }
            None => (distance + step - step.sign()) / step,
        }
    };
    let count = op.open_size(count.max(0), "the length of a range")?;
    Ok((counting(op, count).convert(start.element()) * delta + start)
        .convert(op.needed(0)?.element()))
}
