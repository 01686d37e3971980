//! Ops that give the same elements another shape or order, or repeat them.

use hlo::ElementType::I64;
use hlo::ops::other_axes;
use hlo::{Axes, Dim, Result, Shape, Sizes, Tensor, require};

use super::arguments::{axes, known, numbers, of_rank_at_least, scalar, share, sizes_of};
use super::{Lowering, many, on_values, one};
use crate::limits;
use crate::lower::{Source, Tensors};
use crate::math::{indexing, rearrange};

pub const OPS: &[Lowering] = &[
    on_values("Identity", |op| Ok(op.values.clone())),
    one("Reshape", reshape),
    one("Squeeze", squeeze),
    one("Unsqueeze", unsqueeze),
    node!("Flatten", |op, [x]| {
        let is_last = op.integer_or("axis", 1)? == x.rank() as i64;
        let (axis, sizes) = (if is_last { x.rank() } else { op.axis_or(1, x.rank())? }, x.sizes());
        x.reshape(&[sizes[..axis].iter().product::<Dim>(), sizes[axis..].iter().product()])
    }),
    node!("Transpose", |op, [x]| match op.get("perm") {
        Some(_) => x.transpose(&op.sizes("perm")?),
        None => x.transpose(&Axes::from_iter((0..x.rank()).rev())),
    }),
    one("Expand", expand),
    node!("Tile", |op, [x, repeats]| {
        let counts = op.open_sizes(repeats, "the repeats")?;
        require!(counts.len() == x.rank(), "expected a count for each axis of {}", x.ty());
        rearrange::tile(x, &counts)
    }),
    node!("Concat", |op, [first]| {
        // Exporters join empty tensors of any shape.
        let mut parts = Tensors::from_iter(op.operands.iter().copied().filter(|x| !x.is_empty()));
        if parts.is_empty() {
            parts = op.operands.clone();
        }
        op.builder.concatenate(&parts, op.axis_or(1, first.rank())?)
    }),
    many("Split", split),
    one("DepthToSpace", depth_to_space),
    one("SpaceToDepth", space_to_depth),
    node!("Trilu", |op, [x]| {
        let ty = Shape::new(I64, &of_rank_at_least(x, 2, "the input")?.sizes()[x.rank() - 2..]);
        let offsets = op.builder.iota(ty.clone(), 1) - op.builder.iota(ty, 0);
        let k = op.given(1).map_or(Ok(op.builder.integer(I64, 0)), |k| scalar(k, "`k`"))?;
        if op.flag_or("upper", true)? { offsets.ge(k) } else { offsets.le(k) }.select(x, 0)
    }),
    node!("ReverseSequence", |op, [x, lengths]| {
        let [batch, time] = [op.size_or("batch_axis", 1)?, op.size_or("time_axis", 0)?];
        require!(batch.min(time) == 0 && batch.max(time) == 1, "expected the axes 0 and 1");
        let x = of_rank_at_least(x, 2, "the input")?;
        op.check_range("length", lengths, x.size(time) + 1);
        indexing::reverse_sequences(x, lengths, batch, time)
    }),
];

/// A 0 keeps the size that its axis has. An open size is taken as it is, even if a call makes it 0.
fn reshape<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, keeps) = (op.needed(0)?, !op.is_set("allowzero")?);
    let mut shape = op.needed_list("shape", 1)?;
    for (axis, size) in shape.iter_mut().enumerate().take(x.rank()).filter(|_| keeps) {
        *size = match known(*size) {
            Some(Dim::ZERO) => op.builder.size(I64, x.size(axis)),
            Some(_) => *size,
            None => (*size).eq(0).select(x.size(axis), *size),
        };
    }
    match shape.iter().map(|&size| known(size)).collect::<Option<Sizes>>() {
        Some(sizes) => {
            // Exporters may give each input a batch of its own, and then reshape one by another's.
            let part: Dim = sizes.iter().filter(|&&size| size != -1).product();
            if let Some((new, old)) = sizes.first().zip(x.sizes().first())
                && sizes.contains(&-Dim::ONE)
                && [new, old]
                    .iter()
                    .all(|size| size.as_symbol().is_some() && !size.depends_on_data())
                && !x.count().is_multiple_of(*new)
                && (x.count() / *old).is_multiple_of(part / *new)
            {
                new.equals(old)?;
            }
            rearrange::reshape(x, &sizes)
        }
        None => op.reshaped(x, op.builder.stack(&shape, 0)),
    }
}

/// The input and the shape broadcast against each other.
fn expand<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, mut shape) = (op.needed(0)?, op.needed_list("shape", 1)?);
    let one = op.builder.integer(I64, 1);
    shape.splice(..0, vec![one; x.rank().saturating_sub(shape.len())]);
    let own = [&vec![Dim::ONE; shape.len() - x.rank()][..], &x.sizes()].concat();
    let size = |(axis, (size, own)): (usize, (Tensor<'b>, Dim))| {
        let what = format!("the size of axis {axis}");
        match known(size) {
            Some(Dim::ONE) => Ok(own),
            Some(size) if size == own || !size.depends_on_data() && size.is_open() => Ok(size),
            None | Some(_) if own == 1 => op.open_size(size, &what),
            Some(size) if !size.is_open() => op.open_size(op.builder.size(I64, size), &what),
            _ if own.is_open() => op.open_size(size.eq(1).select(own, size), &what),
            _ => {
                op.check(
                    size.eq(1) | size.eq(own),
                    format!("an axis of size {own} does not broadcast to {{}}"),
                    &[size],
                );
                Ok(own)
            }
        }
    };
    Ok(x.broadcast_to(
        &shape.into_iter().zip(own).enumerate().map(size).collect::<Result<Sizes>>()?,
    ))
}

/// The `count` of `sizes` that are not flagged, when the flags depend on data.
pub fn unflagged<'b>(
    op: &Source<'b>,
    sizes: &[Dim],
    flags: &[Tensor<'b>],
    count: usize,
) -> Result<Sizes> {
    let (mut next, most) =
        (op.builder.integer(I64, 0), sizes.iter().fold(Dim::ZERO, |a, b| a.max(b)));
    let mut kept = vec![next; count];
    for (&size, &flag) in sizes.iter().zip(flags) {
        for (axis, own) in kept.iter_mut().enumerate() {
            *own = (!flag & next.eq(axis)).select(size, *own);
        }
        next = next + (!flag).convert(I64);
    }
    op.check(next.eq(count), "expected distinct axes", &[]);
    let size = |(axis, size)| op.size_within(size, most, &format!("the size of axis {axis}"));
    kept.into_iter().enumerate().map(size).collect()
}

fn squeeze<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, list) = (op.needed(0)?, op.integer_list("axes", 1)?.unwrap_or_default());
    let Some(mut numbers) = numbers(&list) else {
        let count = x.rank().saturating_sub(list.len());
        let sizes = unflagged(op, &x.sizes(), &op.axis_flags(&list, x.rank())?, count)?;
        return rearrange::reshape(x, &sizes);
    };
    if list.is_empty() {
        // The rank depends on which open sizes are 1.
        for (axis, size) in x.sizes().into_iter().enumerate() {
            numbers.extend((!size.is_above(1) && size.needed()? == 1).then_some(axis as i64));
        }
    }
    let dropped = axes(&numbers, x.rank())?;
    for &axis in &dropped {
        require!(x.size(axis).equals(1)?, "axis {axis} of {} does not have size 1", x.ty());
    }
    Ok(x.reshape(&Sizes::from_iter(
        other_axes(x.rank(), &dropped).iter().map(|&axis| x.size(axis)),
    )))
}

fn unsqueeze<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, list) = (op.needed(0)?, op.needed_list("axes", 1)?);
    let rank = x.rank() + list.len();
    require!(rank <= limits::RANK, "a rank of {rank} exceeds the limit of {}", limits::RANK);
    let mut sizes = Sizes::from_elem(Dim::ONE, rank);
    if let Some(numbers) = numbers(&list) {
        let kept = other_axes(rank, &axes(&numbers, rank)?);
        kept.into_iter().zip(x.sizes()).for_each(|(axis, size)| sizes[axis] = size);
        return Ok(x.reshape(&sizes));
    }
    let (mut next, most) =
        (op.builder.integer(I64, 0), x.sizes().iter().fold(Dim::ONE, |a, b| a.max(b)));
    for (size, flag) in sizes.iter_mut().zip(op.axis_flags(&list, rank)?) {
        let pick = |rest, axis| (!flag & next.eq(axis)).select(x.size(axis), rest);
        *size = op.size_within((0..x.rank()).fold(next.full_like(1), pick), most, "a size")?;
        next = next + (!flag).convert(I64);
    }
    op.check(next.eq(x.rank()), "expected distinct axes", &[]);
    rearrange::reshape(x, &sizes)
}

/// Cuts an axis into parts of the given lengths.
pub fn parts<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    axis: usize,
    lengths: Tensor<'b>,
) -> Result<Vec<Tensor<'b>>> {
    let ([count], limit) = (sizes_of(lengths, "the lengths")?, limits::SEQUENCE_ITEMS);
    require!(!count.is_above(limit), "{count} parts exceed the limit of {limit}");
    rearrange::split(x, axis, &op.part_sizes(lengths, x.size(axis))?)
}

fn split<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (x, count) = (op.needed(0)?, op.output_count().max(1));
    let axis = op.axis_or(0, x.rank())?;
    let lengths = if let Some(lengths) = op.given(1).filter(|lengths| !lengths.is_empty()) {
        lengths
    } else if op.get("split").is_some() {
        op.builder.sizes(I64, &Dim::all(&op.sizes("split")?))
    } else {
        let whole = x.size(axis);
        let each = if op.get("num_outputs").is_some() {
            whole.div_ceil(count)
        } else {
            share(whole, count, "elements")?
        };
        let lengths = [vec![each; count - 1], vec![whole - each * (count - 1)]].concat();
        require!(!lengths[count - 1].is_below(0), "{whole} elements do not make {count} parts");
        return Ok(rearrange::split(x, axis, &lengths)?.into());
    };
    require!(lengths.count().equals(count)?, "expected a length for each of {count} outputs");
    Ok(parts(op, x, axis, lengths)?.into())
}

/// The side of a block, and whether a channel's pixels lie together.
fn blocks(op: &Source) -> Result<(Dim, bool)> {
    Ok((op.positive("blocksize", None)?.into(), op.word("mode", &["DCR", "CRD"])? == "CRD"))
}

fn depth_to_space<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, (side, are_together)) = (op.needed(0)?, blocks(op)?);
    let [batch, depth, height, width] = sizes_of(x, "the input")?;
    let depth = share(depth, side * side, "channels")?;
    let spread = match are_together {
        true => {
            x.reshape(&[batch, depth, side, side, height, width]).transpose(&[0, 1, 4, 2, 5, 3])
        }
        false => {
            x.reshape(&[batch, side, side, depth, height, width]).transpose(&[0, 3, 4, 1, 5, 2])
        }
    };
    Ok(spread.reshape(&[batch, depth, height * side, width * side]))
}

fn space_to_depth<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, (side, are_together)) = (op.needed(0)?, blocks(op)?);
    let [batch, depth, height, width] = sizes_of(x, "the input")?;
    let (height, width) = (share(height, side, "rows")?, share(width, side, "columns")?);
    let order = if are_together { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    let gathered = x.reshape(&[batch, depth, height, side, width, side]).transpose(&order);
    Ok(gathered.reshape(&[batch, depth * side * side, height, width]))
}
