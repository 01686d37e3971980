//! Loops whose number of steps is known, and the integers that count them.

use crate::ops::{Binary, Compare, Direction, While};
use crate::{Function, Op, Value};

/// Past this a count could wrap around in i32.
const LIMIT: i128 = 1 << 30;
/// How many ops an index or a test is followed through.
const MOST_OPS: usize = 8;

/// An integer that is `start + step * i` in iteration `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progression {
    pub start: i64,
    pub step: i64,
}

pub struct Counted {
    /// At least one.
    pub steps: usize,
    /// For each carried value.
    pub counters: Vec<Option<Progression>>,
}

fn constant(function: &Function, value: Value) -> Option<i64> {
    let ty = function.ty(value);
    let is_index = ty.rank() == 0 && ty.element.is_signed() && ty.element.bits() >= 32;
    let literal = function.splat(value).filter(|_| is_index && ty.element.is_integer())?;
    Some(literal.i128(0)).filter(|x| x.abs() < LIMIT).map(|x| x as i64)
}

/// For how many steps a test in a loop's condition holds, if that is at least one.
fn steps_while(
    condition: &Function,
    test: Value,
    counters: &[Option<Progression>],
    budget: usize,
) -> Option<usize> {
    let (test, budget) = (condition.node(test)?, budget.checked_sub(1)?);
    // TensorFlow's loops test `maximum_iterations` too.
    if test.op == Op::Binary(Binary::And) {
        let [a, b] = [0, 1].map(|i| steps_while(condition, test.operands[i], counters, budget));
        return Some(a?.min(b?));
    }
    let Op::Compare(Compare { direction, .. }) = test.op else { return None };
    let Progression { start, step } =
        (*counters.get(condition.parameter_index(test.operands[0])?)?)?;
    let bound = constant(condition, test.operands[1])?;
    let distance = match (direction, step.signum()) {
        (Direction::Lt, 1) | (Direction::Gt, -1) => (bound - start) * step.signum(),
        (Direction::Le, 1) | (Direction::Ge, -1) => (bound - start) * step.signum() + 1,
        _ => return None,
    };
    let distance = usize::try_from(distance).ok().filter(|&x| x > 0)?;
    Some(distance.div_ceil(step.unsigned_abs() as usize))
}

impl Counted {
    /// `operands` are those of the loop in `function`.
    pub fn new(function: &Function, op: &While, operands: &[Value]) -> Option<Self> {
        let progression = |position: usize| {
            let node = op.body.node(op.body.results()[position])?;
            let is_step = node.op == Op::Binary(Binary::Add)
                && node.operands[0] == op.body.parameters()[position];
            let step = constant(&op.body, *node.operands.get(1).filter(|_| is_step)?)?;
            Some(Progression { start: constant(function, operands[position])?, step })
        };
        let mut counters: Vec<_> = (0..op.body.results().len()).map(progression).collect();
        let steps = steps_while(&op.condition, op.condition.results()[0], &counters, MOST_OPS)?;
        for counter in &mut counters {
            *counter = counter.filter(|counter| counter.stays_small(steps));
        }
        Some(Self { steps, counters })
    }

    /// The least and greatest value in any iteration.
    pub fn range(&self, Progression { start, step }: Progression) -> (i64, i64) {
        let last = start + step * (self.steps as i64 - 1);
        (start.min(last), start.max(last))
    }

    /// How a value of the loop's body goes with the iterations.
    pub fn progression(&self, body: &Function, value: Value) -> Option<Progression> {
        self.follow(body, value, MOST_OPS)
    }

    fn follow(&self, body: &Function, value: Value, budget: usize) -> Option<Progression> {
        if let Some(position) = body.parameter_index(value) {
            return *self.counters.get(position)?;
        }
        if let Some(start) = constant(body, value) {
            return Some(Progression { start, step: 0 });
        }
        let (node, budget) = (body.node(value)?, budget.checked_sub(1)?);
        let of = |value: Value| self.follow(body, value, budget);
        let combined = |operands: &[Value], sign: i64| {
            let (a, b) = (of(operands[0])?, of(operands[1])?);
            Some(Progression { start: a.start + sign * b.start, step: a.step + sign * b.step })
        };
        let result = match node.op {
            Op::Binary(Binary::Add) => combined(&node.operands, 1),
            Op::Binary(Binary::Subtract) => combined(&node.operands, -1),
            // A negative index counts from the end.
            Op::Select(_) => {
                let is_less =
                    |op: &Op| matches!(op, Op::Compare(Compare { direction: Direction::Lt, .. }));
                let test = body.node(node.operands[0]).filter(|test| is_less(&test.op))?;
                match self.range(combined(&test.operands, -1)?) {
                    (0.., _) => of(node.operands[2]),
                    (_, ..0) => of(node.operands[1]),
                    _ => None,
                }
            }
            _ => None,
        };
        result.filter(|result| result.stays_small(self.steps))
    }
}

impl Progression {
    fn stays_small(self, steps: usize) -> bool {
        i128::from(self.start).abs() + i128::from(self.step).abs() * (steps as i128) < LIMIT
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::I32;
    use crate::{Builder, Tensor, Type};

    /// Of a loop in which the first value goes up by 1 from 0, the second by 2, and the third doubles.
    fn steps(test: for<'b> fn(&[Tensor<'b>]) -> Tensor<'b>) -> Option<usize> {
        let types = vec![Type::scalar(I32); 3];
        let condition = Builder::function(&types, |_, x| vec![test(x)]).unwrap().into();
        let body = Builder::function(&types, |_, x| vec![x[0] + 1, x[1] + 2, x[2] * 2]);
        let starts = Builder::function(&[] as &[crate::Shape], |builder, _| {
            [0, 0, 1].map(|start| builder.integer(I32, start)).into()
        });
        let (op, starts) = (While { condition, body: body.unwrap().into() }, starts.unwrap());
        Counted::new(&starts, &op, starts.results()).map(|counted| counted.steps)
    }

    #[test]
    fn the_first_of_two_tests_to_fail_ends_a_loop() {
        assert_eq!(steps(|x| x[0].lt(40) & x[1].lt(9)), Some(5));
        assert_eq!(steps(|x| x[0].lt(3) & x[1].lt(9)), Some(3));
        assert_eq!(steps(|x| x[0].lt(40) & x[2].lt(9)), None);
        assert_eq!(steps(|x| x[0].lt(40) | x[1].lt(9)), None);
    }
}
