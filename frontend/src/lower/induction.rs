//! The last value of a loop's counter, where the number of steps is an open size.

use hlo::ops::{Binary, Direction, While};
use hlo::{Builder, Dim, Function, Op, Symbol, Tensor};

/// How many tests of a condition are taken apart.
const MOST_TESTS: usize = 4;

/// Guesses from the first step that each carried value goes on evenly, and proves it for any step.
pub(super) fn last_value(counter: Tensor) -> Option<Dim> {
    let Op::While(While { condition, body }) = counter.op()? else { return None };
    let scalar =
        |x: Tensor| x.builder.evaluate_sizes(x).filter(|_| x.rank() == 0).map(|sizes| sizes[0]);
    let first: Vec<Dim> = counter.operands().into_iter().map(scalar).collect::<Option<_>>()?;
    let builder = Builder::new();
    let apply = |function: &Function, values: &[Dim]| {
        let parameters = function.parameters().iter().zip(values);
        let arguments = parameters.map(|(&x, &value)| builder.size(function.ty(x).element, value));
        builder.inline(function, &Vec::from_iter(arguments)).ok()
    };
    let next =
        |values: &[Dim]| apply(&body, values)?.into_iter().map(scalar).collect::<Option<Vec<_>>>();
    let second = next(&first)?;
    let after = |steps: Dim| {
        let value = |(i, &start): (usize, &Dim)| {
            second.get(i).map_or(start, |&next| start + (next - start) * steps)
        };
        Vec::from_iter(first.iter().enumerate().map(value))
    };
    let step = Symbol {
        number: usize::MAX,
        name: "step".into(),
        least: 0,
        greatest: Symbol::LIMIT,
        hint: 1,
        origin: hlo::dim::Origin::Argument,
    };
    let any = Dim::symbol(step.clone());
    if next(&after(any))? != after(any + 1)[..second.len()] {
        return None;
    }
    let steps = steps_while(*apply(&condition, &after(any))?.first()?, &step, MOST_TESTS)?;
    let result =
        counter.builder.view().node(counter.value)?.results().position(|x| x == counter.value)?;
    Some(after(steps)[result])
}

/// The first step at which a test fails.
fn steps_while(test: Tensor, step: &Symbol, budget: usize) -> Option<Dim> {
    let (operands, budget) = (test.operands(), budget.checked_sub(1)?);
    let size = |side: usize| Some(test.builder.evaluate_sizes(operands[side])?[0]);
    let room = match test.op()? {
        Op::Binary(Binary::And) => {
            let [a, b] = [0, 1].map(|side| steps_while(operands[side], step, budget));
            return Some(a?.min(b?));
        }
        Op::Compare(compare) => match compare.direction {
            Direction::Lt => size(1)? - size(0)?,
            Direction::Le => size(1)? - size(0)? + 1,
            Direction::Gt => size(0)? - size(1)?,
            Direction::Ge => size(0)? - size(1)? + 1,
            _ => return None,
        },
        _ => return None,
    };
    let (change, room) = room.linear_in(step).filter(|(change, _)| *change < 0)?;
    Some(room.positive_part().div_ceil(change.checked_neg()?))
}
