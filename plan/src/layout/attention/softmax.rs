//! Finds that the operand of a product is a softmax along its sum.

use hlo::ElementType::F32;
use hlo::ops::{Binary, Compare, Direction, Reduce, Select, Unary, other_axes, pick};
use hlo::strides::{Strides, strides};
use hlo::{Axes, Dim, Op, Tensor};

/// Moves that lead from some tensor to the shape of the weights, the last first.
#[derive(Clone, Default)]
pub struct Views(Vec<Op>);

impl Views {
    /// With one more, that comes before them.
    pub fn after(&self, view: Op) -> Self {
        Self([&self.0[..], &[view]].concat())
    }

    pub fn of<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.0.iter().rev().fold(x, |x, view| x.builder.add(view.clone(), &[x]))
    }

    /// Whether they leave each element exactly once.
    pub fn only_rearrange(&self) -> bool {
        self.0.iter().all(rearranges)
    }
}

fn rearranges(op: &Op) -> bool {
    matches!(op, Op::Reshape(_) | Op::Transpose(_))
}

/// The steps on an axis of one element are 0.
pub fn steps(x: Tensor) -> Option<Strides> {
    let step = |(stride, size): (Dim, Dim)| if size == 1 { Dim::ZERO } else { stride };
    Some(strides(x)?.into_iter().zip(x.sizes()).map(step).collect())
}

pub struct Softmax<'b> {
    pub scores: Tensor<'b>,
    pub views: Views,
    pub zeroes_nans: bool,
}

struct Walk<'b, 'u> {
    at: Tensor<'b>,
    views: Views,
    uses: &'u dyn Fn(Tensor) -> u32,
}

impl<'b> Walk<'b, '_> {
    /// Goes to a tensor, and through the moves that make it. What anything else needs must be stored.
    fn go(&mut self, to: Tensor<'b>, readers: u32) -> Option<()> {
        self.at = to;

        while let Some(view) = self.at.op().filter(rearranges) {
            ((self.uses)(self.at) <= readers).then_some(())?;
            (self.views, self.at) = (self.views.after(view), self.at.operands()[0]);
        }
        ((self.uses)(self.at) <= readers).then_some(())
    }
}

impl<'b> Softmax<'b> {
    /// `views` take `weights` to a shape whose last axis is the sum. With a `divisor`, the weights
    /// have yet to be divided by that, whose steps along the other axes it gives.
    pub fn find(
        weights: Tensor<'b>,
        views: Views,
        divisor: Option<(Tensor<'b>, &[Dim])>,
        uses: &dyn Fn(Tensor) -> u32,
    ) -> Option<Self> {
        let mut walk = Walk { at: weights, views, uses };
        walk.go(weights, if divisor.is_some() { 2 } else { 1 })?;
        // Weights that a narrow product would round keep their precision.
        if let (Some(Op::Convert(_)), &[wide]) = (walk.at.op(), &walk.at.operands()[..])
            && wide.element() == F32
            && divisor.is_none()
        {
            walk.go(wide, 1)?;
        }
        (walk.at.element() == F32).then_some(())?;
        let without_nans = without_nans(walk.at).filter(|_| divisor.is_none());
        if let Some(weights) = without_nans {
            walk.go(weights, 3)?;
        }
        let (powers, sums) = match (divisor, walk.at.as_op::<Binary, 2>()) {
            (Some((sums, _)), _) => (walk.at, sums),
            (_, Some((Binary::Divide, [powers, sums]))) => (powers, sums),
            (_, Some((Binary::Multiply, [a, b]))) => [(a, b), (b, a)]
                .into_iter()
                .find(|pair| matches!(pair.0.op(), Some(Op::Unary(_))))?,
            _ => return None,
        };
        let is_product =
            divisor.is_none() && matches!(walk.at.op(), Some(Op::Binary(Binary::Multiply)));
        let mut total = source(sums);
        if is_product {
            let (Binary::Divide, [one, sums]) = total.as_op::<Binary, 2>()? else { return None };
            total = unshaped(one.splat().filter(|one| one.f64(0) == 1.0).map(|_| sums)?);
        }
        let (sum, [summed, zero]) = total.as_op::<Reduce, 2>()?;
        let axis = reduced_axis(&sum, summed, powers)?;
        let (dims, views) = (powers.sizes(), walk.views);
        let is_sum = sum.body.as_monoid() == Some(Binary::Add) && zero.splat()?.f64(0) == 0.0;
        (is_sum && uses(summed).max(uses(powers)) <= 2).then_some(())?;

        // The rows must be those of the product, and each must meet its own sum and maximum.
        let spread =
            total.reshape(&pick(&dims, &other_axes(dims.len(), &[axis]))).unreduce(&dims, &[axis]);
        let expected = steps(views.of(spread))?;
        let (&along, rows) = expected.split_last()?;
        let is_aligned = match divisor {
            Some((_, found)) => found == rows,
            None => steps(sums)? == steps(spread)?,
        };
        (is_aligned && along == 0 && views.of(spread).size(rows.len()) == dims[axis])
            .then_some(())?;
        let (Unary::Exp, [mut exponent]) = powers.as_op::<Unary, 1>()? else { return None };
        if let Some((Binary::Minimum, [shifted, zero])) = exponent.as_op::<Binary, 2>() {
            exponent = zero.splat().filter(|zero| zero.f64(0) == 0.0).map(|_| shifted)?;
        }
        let (Binary::Subtract, [scores, shifts]) = exponent.as_op::<Binary, 2>()? else {
            return None;
        };
        let is_shifted =
            steps(shifts)? == steps(spread)? && is_maximum(source(shifts), scores, axis);
        is_shifted.then_some(Self { scores, views, zeroes_nans: without_nans.is_some() })
    }
}

/// `x`, if this is `select(x != x, 0, x)`.
fn without_nans(chosen: Tensor) -> Option<Tensor> {
    let (Select, [test, zero, x]) = chosen.as_op::<Select, 3>()?;
    let (compare, operands) = test.as_op::<Compare, 2>()?;
    let is_test =
        compare == Compare { direction: Direction::Ne, total_order: false } && operands == [x, x];
    (is_test && zero.splat()?.f64(0) == 0.0).then_some(x)
}

/// What a chain of views looks at. It takes part of nothing.
pub fn source(mut x: Tensor) -> Tensor {
    while x.op().is_some_and(|op| rearranges(&op) || matches!(op, Op::Broadcast(_))) {
        x = x.operands()[0];
    }
    x
}

fn unshaped(mut x: Tensor) -> Tensor {
    while let Some(Op::Reshape(_)) = x.op() {
        x = x.operands()[0];
    }
    x
}

/// The one axis of `x` that the op reduces, if its operand is `x` but for axes of one element.
fn reduced_axis(op: &Reduce, operand: Tensor, x: Tensor) -> Option<usize> {
    let &[axis] = &op.axes[..] else { return None };
    let [from, to] =
        [operand, x].map(|x| Axes::from_iter((0..x.rank()).filter(|&axis| x.size(axis) != 1)));
    let is_same = unshaped(operand).value == unshaped(x).value
        && pick(&operand.sizes(), &from) == pick(&x.sizes(), &to);
    Some(to[from.iter().position(|&own| own == axis).filter(|_| is_same)?])
}

/// Whether `shift` is each row's maximum. Where that is not finite the weights are NaN, whatever
/// stands in for it.
fn is_maximum<'b>(shift: Tensor<'b>, scores: Tensor<'b>, axis: usize) -> bool {
    let is_lowest = |x: Tensor| x.splat().is_some_and(|x| x.f64(0) <= f32::MIN.into());
    let shift = unshaped(shift);
    match (shift.op(), &shift.operands()[..]) {
        (Some(Op::Reduce(op)), &[reduced, initial]) => {
            reduced_axis(&op, reduced, scores) == Some(axis)
                && op.body.as_monoid() == Some(Binary::Maximum)
                && initial.splat().is_some_and(|x| x.f64(0) == f64::NEG_INFINITY)
        }
        (Some(Op::Binary(Binary::Maximum)), &[x, floor] | &[floor, x])
            if is_lowest(floor) && floor.splat().is_some_and(|x| x.f64(0).is_infinite()) =>
        {
            is_maximum(x, scores, axis)
        }
        (Some(Op::Select(_)), &[test, x, _]) => {
            test == x.is_finite() && is_maximum(x, scores, axis)
        }
        _ => false,
    }
}
