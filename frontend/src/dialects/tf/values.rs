//! Ops that make tensors, pass them on, or compute with shapes.

use hlo::ElementType::{I32, I64};
use hlo::ops::Convert;
use hlo::{Dim, Dims, Error, Result, Shape, Sizes, Tensor, require};

use super::arguments::{common_shape, of_rank};
use super::state::objects;
use super::{Lowering, many, one};
use crate::lower::PassesOn;
use crate::lower::{Source, Tensors};
use crate::math::affine;
use crate::math::indexing::take;
use crate::math::sizes::at_most;
use crate::source::{Attribute, Op, Region};

pub const OPS: &[Lowering] = &[
    one("Const", constant).shortcut(objects::constant),
    one("HostConst", constant),
    formula!("DebugGradientIdentity", |x| x),
    formula!("DeepCopy", |x| x),
    formula!("GuaranteeConst", |x| x),
    formula!("Identity", |x| x).shortcut(objects::identity),
    formula!("PlaceholderWithDefault", |x| x).shortcut(objects::identity),
    formula!("PreventGradient", |op, [x]| {
        let reason = op.text_or("message", "")?;
        x.refusing_slope(&[x], || {
            format!("tf.PreventGradient: the model allows no gradient here: {reason:?}")
        })
    }),
    formula!("Snapshot", |x| x).shortcut(objects::identity),
    formula!("StopGradient", |x| x.without_slope()).shortcut(objects::identity),
    formula!("_EagerConst", |x| x),
    one("EnsureShape", ensure_shape),
    many("IdentityN", identities).shortcut(objects::identities).passing_on(PassesOn::Operands),
    formula!("Empty", |op, [shape]| {
        op.builder.zeros(Shape::new(op.element("dtype")?, &op.open_shape(shape)?))
    }),
    formula!("Fill", |op, [shape, value]| value.to_scalar().broadcast_to(&op.open_shape(shape)?)),
    formula!("OnesLike", |x| x.full_like(1)),
    formula!("ZerosLike", |x| x.full_like(0)).shortcut(objects::zeros_like),
    one("Range", range),
    one("LinSpace", lin_space),
    formula!("DeviceIndex", |op, []| {
        let names = op.required("device_names", "a list", Attribute::list)?;
        let before = names.iter().take_while(|name| name.text() != Some("CPU"));
        op.builder.integer(I32, before.count() as i128)
    }),
    formula!("Rank", |op, [x]| op.builder.integer(I32, x.rank() as i128)),
    formula!("Size", |op, [x]| sizes(op, &[x.count()])?.to_scalar()),
    formula!("Shape", |op, [x]| sizes(op, &x.sizes())?),
    many("ShapeN", |op| op.operands.iter().map(|x| sizes(op, &x.sizes())).collect()),
    formula!("BroadcastArgs", |op, [a, b]| {
        op.builder.sizes(a.element(), &common_shape(&op.open_shape(a)?, &op.open_shape(b)?)?)
    }),
    many("BroadcastGradientArgs", broadcast_axes),
    many("ConcatOffset", concat_offsets),
    one("DataFormatDimMap", map_axes),
    one("DataFormatVecPermute", permute_by_format),
];

fn constant<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let dense = op.dense("value")?;
    Ok(op.builder.constant(dense.value.clone()).broadcast_to(&dense.ty.dims))
}

/// A shape of unknown rank is no list, and an unknown size is -1.
fn ensure_shape<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    if let Ok(shape) = op.integers("shape") {
        let size =
            |(axis, &stated): (usize, &i64)| if stated < 0 { x.size(axis) } else { stated.into() };
        let expected = Sizes::from_iter(shape.iter().enumerate().map(size));
        require!(
            Dim::all_equal(&x.sizes(), &expected)?,
            "expected the shape {shape:?}, found {}",
            x.ty()
        );
    }
    Ok(x)
}

fn sizes<'b>(op: &Source<'b>, sizes: &[Dim]) -> Result<Tensor<'b>> {
    let element = op.element_or("out_type", I32)?;
    let message = || format!("the sizes {sizes:?} do not fit {element}");
    require!(element.is_integer(), "{}", message());
    if element.bits() < 64 {
        let most = element.integer_range().1 as i64;
        sizes.iter().try_for_each(|size| at_most(op.builder, size, most, message))?;
    }
    Ok(op.builder.sizes(element, sizes))
}

/// How many steps a range takes, if its ends are integers of which one is open.
fn open_count(op: &Source, [start, limit]: [Tensor; 2], step: f64) -> Result<Option<Dim>> {
    let whole = |x: Tensor| match (op.builder.evaluate(x), x.as_op::<Convert, 1>()) {
        _ if x.element().is_integer() => None,
        (Some(known), _) => (known.f64(0).fract() == 0.0).then(|| Dim::from(known.f64(0) as i64)),
        (_, converted) => affine::constant(converted?.1[0]),
    };
    let distance = match start.element().float_format() {
        Some(_) => whole(limit).zip(whole(start)).map(|(limit, start)| limit - start),
        None => affine::constant(limit.convert(I64) - start.convert(I64)),
    };
    let is_whole = step.fract() == 0.0 && (1.0..f64::from(i32::MAX)).contains(&step.abs());
    let Some(distance) = distance.filter(|distance| is_whole && distance.is_open()) else {
        return Ok(None);
    };
    let ahead = distance * step.signum() as i64;
    at_most(op.builder, 0, ahead, || {
        format!("a step of {step} does not lead from the start to the limit")
    })?;
    if let Some(format) = start.element().float_format() {
        let exact = 2i64 << format.mantissa_bits;
        at_most(op.builder, ahead, exact, || {
            format!("an open range of {} cannot be longer than {exact}", start.element())
        })?;
    }
    Ok(Some(ahead.div_ceil(step.abs() as i64)))
}

fn range<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [start, limit, step] = op.operands()?.map(|x| x.to_scalar());
    let from_data = || {
        let is_ahead = step.gt(0).select(limit.ge(start), limit.le(start));
        op.check(is_ahead, "a step of {} does not lead from {} to {}", &[step, start, limit]);
        op.range_from_data([start, limit, step])
    };
    let is_data = |error: &Error| error.doubt.is_none() || error.is_about_data();
    let (element, stride) = match op.constant(step, "the step") {
        Err(error) if is_data(&error) => return from_data(),
        stride => (start.element(), stride?),
    };
    let numbers = |count: Dim| start + op.builder.iota(start.ty().with_dims(&[count]), 0) * step;
    if let Some(count) = open_count(op, [start, limit], stride.f64(0))? {
        return Ok(numbers(count));
    }
    let count = if element.is_integer() {
        let value = |x| op.constant(x, "the start and the limit").map(|x| x.i128(0));
        let distance = match (value(start), value(limit)) {
            (Ok(start), Ok(limit)) => limit - start,
            (Err(error), _) | (_, Err(error)) => {
                match affine::constant(limit.convert(I64) - start.convert(I64))
                    .and_then(Dim::integer)
                {
                    None if is_data(&error) => return from_data(),
                    distance => distance.ok_or(error)?.into(),
                }
            }
        };
        let stride = stride.i128(0);
        (stride != 0 && distance * stride.signum() >= 0)
            .then(|| distance.unsigned_abs().div_ceil(stride.unsigned_abs()) as usize)
    } else {
        // The quotient is rounded to the op's type before it is rounded up.
        let distance = match op.constant(limit - start, "the start and the limit") {
            Err(error) if is_data(&error) => return from_data(),
            distance => distance?.f64(0),
        };
        let count = element.decode_f64(element.encode_f64(distance / stride.f64(0))).ceil();
        (count.is_finite() && distance * stride.f64(0) >= 0.0).then_some(count as usize)
    };
    let Some(count) = count else {
        let stride = stride.f64(0);
        return Err(Error::new(format!(
            "a step of {stride} does not lead from the start to the limit"
        )));
    };
    Ok(numbers(count.into()))
}

fn lin_space<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [start, stop, count] = op.operands()?.map(|x| x.to_scalar());
    let count = op.open_size(count, "the count")?;
    at_most(op.builder, 1, count, || "expected a positive count".into())?;
    if count == 1 {
        return Ok(start.reshape(&[1]));
    }
    let steps = op.builder.iota(start.ty().with_dims(&[count - 1]), 0);
    let before = start + steps * ((stop - start) / (count - 1));
    let last =
        if count.is_open() { op.builder.size(I64, count).eq(1).select(start, stop) } else { stop };
    Ok(op.builder.concatenate(&[before, last.reshape(&[1])], 0))
}

/// For each of two shapes, the axes along which a broadcast repeats it.
fn broadcast_axes<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [a, b] = op.operands()?;
    let shapes = [op.open_shape(a)?, op.open_shape(b)?];
    let rank = common_shape(&shapes[0], &shapes[1])?.len();
    // An open size that turns out to be 1 is one more such axis, over which a sum changes nothing.
    if let Some(&size) = shapes.iter().flatten().find(|size| size.is_open() && !size.is_above(1))
        && shapes[0] != shapes[1]
        && !op.frame.function.body.as_ref().is_some_and(|body| is_only_summed(op.op, body))
    {
        return Err(Error::needs_number(size));
    }
    let repeated = |shape: &Sizes| {
        let is_unit = |&axis: &usize| {
            (axis + shape.len()).checked_sub(rank).is_none_or(|own| shape[own] == 1)
        };
        let axes: Dims = (0..rank).filter(|_| shapes[0] != shapes[1]).filter(is_unit).collect();
        op.vector(a.element(), &axes)
    };
    Ok(shapes.iter().map(repeated).collect())
}

/// Whether the results of `op` are only the axes of sums, whose ranks do not depend on them.
fn is_only_summed(op: &Op, body: &Region) -> bool {
    let is_reshaped = |sum: &Op| {
        only_users(sum, body, &|user, position| {
            position == 0 && matches!(&*user.name, "tf.Reshape" | "tfl.reshape")
        })
    };
    only_users(op, body, &|user, position| {
        matches!(&*user.name, "tf.Sum" | "tfl.sum")
            && position == 1
            && (user.attributes.flag_or("keep_dims", false).unwrap_or(false) || is_reshaped(user))
    })
}

/// Whether `accepts` holds for each op that takes a result of `op`, and the position of that operand.
fn only_users(op: &Op, body: &Region, accepts: &dyn Fn(&Op, usize) -> bool) -> bool {
    let mut holds = true;
    body.walk(&mut |user| {
        let mut operands = user.operands.iter().enumerate();
        holds &= operands
            .all(|(position, value)| !op.results.contains(value) || accepts(user, position));
    });
    holds
}

fn concat_offsets<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [axis, first, ..] = op.operands[..] else {
        return Err(Error::new("expected an axis and shapes"));
    };
    let axis = op.const_axis(axis, of_rank(first, 1, "a shape")?.len())?;
    let is_joined = op.builder.iota(first.ty(), 0).eq(axis);
    let mut end = first.full_like(0);
    let offset = |&shape| {
        let next = end + is_joined.select(shape, 0);
        std::mem::replace(&mut end, next)
    };
    Ok(op.operands[1..].iter().map(offset).collect())
}

/// For each letter of `letters`, its position in `format`.
fn positions(letters: &str, format: &str) -> Result<Dims> {
    let found: Option<Dims> = letters.chars().map(|letter| format.find(letter)).collect();
    found.filter(|found| !found.is_empty() && found.len() == format.len()).ok_or_else(|| {
        Error::new(format!(
            "expected formats with the same letters, found {letters:?} and {format:?}"
        ))
    })
}

fn map_axes<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let table = positions(op.text_or("src_format", "NHWC")?, op.text_or("dst_format", "NCHW")?)?;
    Ok(take(op.vector(x.element(), &table), 0, (x + table.len()) % table.len()))
}

fn permute_by_format<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    let (from, to) = (op.text_or("src_format", "NHWC")?, op.text_or("dst_format", "NCHW")?);
    // A shorter vector holds the spatial axes alone.
    let [from, to] = [from, to].map(|format| match format.len() == x.dim(0) {
        true => format.to_owned(),
        false => format.replace(['N', 'C'], ""),
    });
    require!(from.len() == x.dim(0), "expected an entry for each axis of {from}, found {}", x.ty());
    Ok(take(x, 0, op.vector(I32, &positions(&to, &from)?)))
}

/// This is also what `tf.custom_gradient` leaves. That of `tf.nn.silu` is the true one.
fn identities<'b>(op: &Source<'b>) -> Result<crate::lower::Tensors<'b>> {
    let is_silu =
        |y: &Tensor| y.operands().iter().any(|x| x.op() == Some(hlo::ops::Unary::Logistic.into()));
    let is_silu = op
        .operands
        .first()
        .is_some_and(|y| is_silu(y) && y.op() == Some(hlo::ops::Binary::Multiply.into()));
    let message = || {
        "a gradient from `tf.custom_gradient` is not supported: define the op as a composite, and register its gradient".into()
    };
    let is_custom = op.get(Op::OTHER_GRADIENT).is_some() && !is_silu;
    Ok(op
        .operands
        .iter()
        .map(|&y| if is_custom { y.refusing_slope(&op.operands, message) } else { y })
        .collect())
}
