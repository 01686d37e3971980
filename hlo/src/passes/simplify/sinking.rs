//! Moves sink below element-wise ops, which then meet their producers and repeat no work.

use smallvec::SmallVec;

use super::broadcasts::{is_uniform, squeezed, uniform_as, varying_axes};
use crate::ops::{Broadcast, Reshape, Transpose, pick};
use crate::{Axes, Dim, Op, Tensor};

/// op(move(x), move(y)) => move(op(x, y)), where uniform operands go along with any move
pub fn sink_moves(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let operands = t.operands();
    let is_move_or_constant = |x: &Tensor<'_>| {
        let function = x.builder.view();
        let op = function.node(x.value).map(|node| &node.op);
        matches!(op, Some(Op::Broadcast(_) | Op::Reshape(_) | Op::Transpose(_) | Op::Constant(_)))
    };
    if !operands.iter().all(is_move_or_constant) || t.rank() == 0 || t.rank() != operands[0].rank()
    {
        return None;
    }
    // The bitcasts of complex numbers stay at the boundary, where legalization put them.
    let op = t.op()?;
    if matches!(op, Op::Bitcast(_))
        && (t.element().is_complex() || operands[0].element().is_complex())
    {
        return None;
    }
    let varying = operands.iter().copied().filter(|&x| !is_uniform(x)).collect();
    let site = Site { result: t, op, operands, varying };
    sink_broadcasts(&site).or_else(|| sink_transposes(&site)).or_else(|| sink_reshapes(&site))
}

/// An element-wise op whose operands may all be moves.
struct Site<'b> {
    result: Tensor<'b>,
    op: Op,
    operands: SmallVec<[Tensor<'b>; 4]>,
    /// The operands that are not uniform.
    varying: SmallVec<[Tensor<'b>; 4]>,
}

impl<'b> Site<'b> {
    /// The op in the shape `dims`, with each varying operand replaced by `source` of it.
    fn apply(&self, dims: &[Dim], source: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
        let moved = |&x: &Tensor<'b>| {
            if self.varying.contains(&x) { source(x) } else { uniform_as(x, dims) }
        };
        self.result
            .builder
            .add(self.op.clone(), &self.operands.iter().map(moved).collect::<SmallVec<[_; 4]>>())
    }
}

/// Works on just the axes along which some operand varies.
fn sink_broadcasts<'b>(site: &Site<'b>) -> Option<Tensor<'b>> {
    let broadcasts: Vec<_> =
        site.varying.iter().map(|x| x.as_op::<Broadcast, 1>()).collect::<Option<_>>()?;
    let dims = site.result.sizes();
    if let [(first, [x]), rest @ ..] = &broadcasts[..]
        && rest.iter().all(|(op, [y])| op == first && x.sizes() == y.sizes())
    {
        return Some(site.apply(&x.sizes(), |x| x.operands()[0]).broadcast(&dims, &first.axes));
    }
    let varying: Axes = broadcasts.iter().flat_map(|(op, [x])| varying_axes(op, *x)).collect();
    let axes: Axes = (0..dims.len()).filter(|axis| varying.contains(axis)).collect();
    let small = pick(&dims, &axes);
    if small.iter().product::<Dim>() == site.result.count() {
        return None;
    }
    let narrowed = |operand| {
        let (op, [x]) =
            &broadcasts[site.varying.iter().take_while(|&&other| other != operand).count()];
        let places: Axes = varying_axes(op, *x)
            .iter()
            .map(|axis| axes.partition_point(|kept| kept < axis))
            .collect();
        x.reshape(&squeezed(&x.sizes())).broadcast(&small, &places)
    };
    Some(site.apply(&small, narrowed).broadcast(&dims, &axes))
}

/// A broadcast goes along too, since it takes in the inverse transpose.
fn sink_transposes<'b>(site: &Site<'b>) -> Option<Tensor<'b>> {
    let (first, [x]) = site.varying.iter().find_map(|x| x.as_op::<Transpose, 1>())?;
    let agrees = |y: &Tensor<'b>| {
        y.as_op::<Transpose, 1>().is_some_and(|(op, _)| op == first)
            || y.as_op::<Broadcast, 1>().is_some()
    };
    let inverse = crate::ops::inverse_permutation(&first.permutation);
    site.varying
        .iter()
        .all(agrees)
        .then(|| site.apply(&x.sizes(), |x| x.transpose(&inverse)).transpose(&first.permutation))
}

/// The sources may differ in axes of size 1.
fn sink_reshapes<'b>(site: &Site<'b>) -> Option<Tensor<'b>> {
    let (first, [x]) = site.varying.first()?.as_op::<Reshape, 1>()?;
    let dims = x.sizes();
    let agrees = |y: &Tensor<'b>| {
        y.as_op::<Reshape, 1>().is_some_and(|(_, [y])| squeezed(&y.sizes()) == squeezed(&dims))
    };
    site.varying
        .iter()
        .all(agrees)
        .then(|| site.apply(&dims, |x| x.reshape(&dims)).reshape(&first.dims))
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::F32;

    #[test]
    fn broadcasts_sink() {
        let function = check(
            F32,
            &[3],
            |x| x.broadcast_to(&[4, 3]).exp() * x.broadcast_to(&[4, 3]),
            "exponential multiply broadcast_in_dim",
        );
        assert_eq!(function.ty(function.nodes()[1].result()).len(), 3);
    }

    #[test]
    fn different_broadcasts_leave_only_their_common_axes() {
        check(
            F32,
            &[3],
            |x| x.broadcast(&[3, 5, 3], &[0]) - x.broadcast(&[3, 5, 3], &[2]),
            "broadcast_in_dim broadcast_in_dim subtract broadcast_in_dim",
        );
    }

    #[test]
    fn transposes_sink_and_cancel() {
        check(
            F32,
            &[2, 3],
            |x| (x.transpose(&[1, 0]).exp() + 2.0).transpose(&[1, 0]),
            "exponential broadcast_in_dim add",
        );
    }

    #[test]
    fn reshapes_sink_and_cancel() {
        check(
            F32,
            &[2, 3],
            |x| (x.reshape(&[6]).exp() * x.reshape(&[6])).reshape(&[2, 3]),
            "exponential multiply",
        );
    }

    #[test]
    fn nothing_sinks_through_a_barrier() {
        check(
            F32,
            &[2, 3],
            |x| {
                x.builder.add(crate::ops::Barrier, &[x.transpose(&[1, 0])]).exp().transpose(&[1, 0])
            },
            "transpose optimization_barrier exponential transpose",
        );
    }
}
