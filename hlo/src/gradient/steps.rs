//! What is known of how many steps a loop takes, in open sizes too.

use crate::ops::{Binary, Compare, Direction, While};
use crate::{Builder, Dim, Op, Result, Tensor};

/// A greater limit only stands for none.
const GREATEST: i64 = 1 << 40;
/// How deeply tests that must all hold may nest.
const MOST_DEPTH: usize = 8;

pub struct Steps {
    pub most: Option<Dim>,
    /// Whether it always takes the most.
    pub is_exact: bool,
    /// For each carried value that counts, what a step adds to it.
    pub increments: Vec<Option<i64>>,
}

fn known(x: Tensor) -> Option<Dim> {
    let is_index = x.count() == 1 && x.element().is_integer() && x.element().bits() >= 32;
    let size = *is_index.then(|| x.builder.evaluate_sizes(x))??.first()?;
    size.integer().is_none_or(|number| number.unsigned_abs() < GREATEST as u64).then_some(size)
}

/// Looks through what changes no count.
fn bare(mut x: Tensor) -> Tensor {
    loop {
        x = match (x.op(), &x.operands()[..]) {
            (Some(Op::Reshape(_)), &[inner]) => inner,
            (Some(Op::Convert(to)), &[inner])
                if inner.element().is_signed() && to.0.is_signed() && to.0.bits() >= 32 =>
            {
                inner
            }
            _ => return x,
        }
    }
}

impl Steps {
    pub fn of(op: &While, operands: &[Tensor]) -> Result<Self> {
        let (scratch, carried) = (Builder::new(), op.body.results().len());
        let argument =
            |(position, &x): (usize, &Tensor)| match known(x).filter(|_| position >= carried) {
                Some(size) => scratch.size(x.element(), size).reshape(&x.sizes()),
                None => scratch.parameter(x.ty()),
            };
        let x = Vec::from_iter(operands.iter().enumerate().map(argument));
        let increment = |(&before, after): (&Tensor, Tensor)| {
            let (Binary::Add, [a, b]) = after.as_op::<Binary, 2>()? else { return None };
            known([(a, b), (b, a)].into_iter().find(|pair| pair.0 == before)?.1)?.integer()
        };
        let increments = Vec::from_iter(x.iter().zip(scratch.inline(&op.body, &x)?).map(increment));
        let limit = |test: Tensor| {
            let (Compare { direction, .. }, [a, b]) = test.as_op::<Compare, 2>()?;
            let (less, greater, more) = match direction {
                Direction::Lt | Direction::Le => (a, b, i64::from(direction == Direction::Le)),
                Direction::Gt | Direction::Ge => (b, a, i64::from(direction == Direction::Ge)),
                _ => return None,
            };
            let motion = |side: Tensor| match x[..carried].iter().position(|&own| own == bare(side))
            {
                Some(position) => known(operands[position]).zip(increments[position]),
                None => known(side).map(|size| (size, 0)),
            };
            let ((start, rise), (end, growth)) = (motion(less)?, motion(greater)?);
            (rise > growth).then(|| (end - start + more).positive_part().div_ceil(rise - growth))
        };
        let (mut tests, mut limits) =
            (vec![(scratch.inline(&op.condition, &x)?[0], 0)], Vec::new());
        while let Some((test, depth)) = tests.pop() {
            match bare(test).as_op::<Binary, 2>() {
                Some((Binary::And, both)) if depth < MOST_DEPTH => {
                    tests.extend(both.map(|test| (test, depth + 1)))
                }
                _ if test.splat().is_some_and(|holds| holds.bits(0) != 0) => {}
                _ => limits.push(limit(bare(test))),
            }
        }
        let most = limits.iter().flatten().copied().reduce(Dim::min);
        Ok(Self { most, is_exact: most.is_some() && !limits.contains(&None), increments })
    }
}
