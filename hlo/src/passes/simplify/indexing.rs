//! Rules that turn indexing by data into something plainer.

use crate::ops::{Broadcast, DynamicSlice, Gather, IndexAxes, Scatter, pick};
use crate::{Axes, Dim, ElementType, Op, Sizes, Tensor};

/// dynamic_slice(x, constants) => slice(x)
pub fn constant_dynamic_slice(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (DynamicSlice { sizes }, operands) = t.as_variadic(usize::MAX)?;
    let x = operands[0];
    let start = |axis: usize| match x.size(axis) - sizes[axis] {
        Dim::ZERO => Some(Dim::ZERO),
        last => {
            Some(last.min(operands[axis + 1].splat()?.i128(0).clamp(0, i64::MAX.into()) as i64))
        }
    };
    let starts: Sizes = (0..sizes.len()).map(start).collect::<Option<_>>()?;
    let limits: Sizes = starts.iter().zip(&sizes).map(|(&start, size)| start + size).collect();
    Some(x.slice(&starts, &limits, &vec![1; sizes.len()]))
}

/// An update of every element => the update
pub fn whole_update(t: Tensor<'_>) -> Option<Tensor<'_>> {
    Some(t.operands()[1]).filter(|update| update.count() == t.count())
}

/// The start on each axis of an operand, if `indices` is one index vector.
fn single_start<'b>(axes: &IndexAxes, indices: Tensor<'b>, rank: usize) -> Option<Vec<Tensor<'b>>> {
    if indices.count() != axes.start_map.len() {
        return None;
    }
    let mut starts = vec![indices.builder.integer(indices.element(), 0); rank];
    for (entry, &axis) in axes.start_map.iter().enumerate() {
        starts[axis] = indices.reshape(&[indices.count()]).index_axis(0, entry);
    }
    Some(starts)
}

/// A gather of one window => reshape(dynamic_slice(x))
pub fn single_gather(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, indices]) = t.as_op::<Gather, 2>()?;
    let starts = single_start(&op.axes, indices, x.rank())?;
    Some(x.dynamic_slice(&starts, &op.axes.window_sizes(x.rank(), &t.ty())).reshape(&t.sizes()))
}

/// A scatter of one window => dynamic_update_slice(x), which writes the old values back if the
/// window is not inside
pub fn single_scatter(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, indices, update]) = t.as_op::<Scatter, 3>()?;
    let combine = op.body.as_binary();
    if combine.is_none() && op.body.results() != &op.body.parameters()[1..] {
        return None;
    }
    let starts = single_start(&op.axes, indices, x.rank())?;
    let sizes = op.axes.window_sizes(x.rank(), &update.ty());
    if !sizes.iter().zip(x.sizes()).all(|(size, whole)| size.is_at_most(whole)) {
        return None;
    }
    // A negative start becomes a large one.
    let fits =
        |&axis: &usize| starts[axis].convert(ElementType::U64).le(x.size(axis) - sizes[axis]);
    let inside = op.axes.start_map.iter().map(fits).reduce(|a, b| a & b)?;
    let (old, update) = (x.dynamic_slice(&starts, &sizes), update.reshape(&sizes));
    let new = combine.map_or(update, |combine| old.binary(combine, update));
    Some(x.dynamic_update_slice(inside.select(new, old), &starts))
}

/// select(p, update(x), x) => the update, where p holds. That is how a batch of loops keeps its finished members.
pub fn select_of_update(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let &[holds, updated, x] = &t.operands()[..] else { return None };
    let is_update = |op: &Op| matches!(op, Op::DynamicUpdateSlice(_) | Op::Scatter(_));
    let is_small = |part: Tensor| part.count().hint() <= x.count().hint() / 8;
    match (updated.op().filter(is_update)?, &updated.operands()[..]) {
        (Op::DynamicUpdateSlice(_), &[whole, update, ref starts @ ..])
            if whole == x && is_small(update) =>
        {
            let [holds, old] = [holds, x].map(|x| x.dynamic_slice(starts, &update.sizes()));
            Some(x.dynamic_update_slice(holds.select(update, old), starts))
        }
        (Op::Scatter(op), &[whole, indices, updates]) if whole == x && is_small(updates) => {
            let (spread, [holds]) = holds.as_op::<Broadcast, 1>()?;
            let of_indices = |axis| op.axes.operand_batching.iter().position(|own| own == axis);
            let moving = Axes::from_iter((0..holds.rank()).filter(|&axis| holds.size(axis) != 1));
            let holds = holds.reshape(&pick(&holds.sizes(), &moving));
            let places: Axes = pick(&spread.axes, &moving)
                .iter()
                .map(|axis| Some(op.axes.indices_batching[of_indices(axis)?]))
                .collect::<Option<_>>()?;
            let can_miss = matches!(indices.element(), ElementType::I32 | ElementType::I64)
                && !op.axes.start_map.is_empty();
            let indices = can_miss
                .then(|| holds.broadcast(&indices.sizes(), &places).select(indices, i32::MIN))?;
            Some(t.builder.add(*op, &[x, indices, updates]))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::{F32, I32};
    use crate::ops::{Gather, IndexAxes, Scatter};
    use crate::{Builder, Tensor, Type};

    fn rows() -> IndexAxes {
        let (first, second) = ([0][..].into(), [0][..].into());
        IndexAxes {
            window: [0][..].into(),
            collapsed: first,
            start_map: second,
            ..IndexAxes::default()
        }
    }

    fn set_row<'b>(x: Tensor<'b>, row: Tensor<'b>) -> Tensor<'b> {
        let body = Builder::function(&[Type::scalar(F32), Type::scalar(F32)], |_, x| vec![x[1]]);
        let update = x.builder.full(Type::new(F32, &[3]), 99.0);
        x.builder.add(Scatter { axes: rows(), body: body.unwrap().into() }, &[x, row, update])
    }

    #[test]
    fn constant_starts_are_clamped() {
        check(F32, &[6], |x| x.dynamic_slice(&[x.builder.integer(I32, 5)], &[2]), "slice");
        check(F32, &[6], |x| x.dynamic_update_slice(-x, &[x.builder.integer(I32, 5)]), "negate");
    }

    #[test]
    fn a_constant_gather_of_one_row_is_a_slice() {
        let gather = Gather { axes: rows(), sizes: crate::Dim::all(&[1, 3]) };
        check(
            F32,
            &[4, 3],
            |x| x.builder.add(gather, &[x, x.builder.integer(I32, 2)]),
            "slice reshape",
        );
    }

    #[test]
    fn a_scatter_of_one_row_is_an_update_unless_it_is_outside() {
        check(
            F32,
            &[4, 3],
            |x| set_row(x, x.builder.integer(I32, 2)),
            "broadcast_in_dim dynamic_update_slice",
        );
        check(
            F32,
            &[4, 3],
            |x| set_row(x, x.builder.integer(I32, -1)),
            "slice dynamic_update_slice",
        );
    }
}
