//! Branches and loops.

use hlo::ElementType::{Bool, I32, I64};
use hlo::ops::Check;
use hlo::{Dim, Error, Result, Tensor, require};

use super::arguments::{axis, known, of_rank_at_least, scalar};
use super::sequences::{empty, list, moved};
use super::{Lowering, many, on_values};
use crate::dialects::lists;
use crate::lower::{Body, Object, Scope, Source, Tensors, Value, Values, expected, to_values};
use crate::source::Region;

pub const OPS: &[Lowering] =
    &[on_values("If", branch), on_values("Loop", repeat), many("Scan", scan)];

/// The subgraph that is the attribute of this name.
pub fn body<'b>(op: &Source<'b>, name: &str) -> Result<&'b Region> {
    op.op.regions.get(op.size(name)?).ok_or_else(|| Error::new(format!("`{name}` must be a graph")))
}

/// Each branch of a decoder with and without a cache suits only the shapes of its own calls. So one
/// that cannot be lowered is an error of the calls that take it.
fn branch<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let condition = scalar(op.needed(0)?, "the condition")?.convert(I32);
    let regions = [body(op, "else_branch")?, body(op, "then_branch")?];
    let error = match op.choose(condition, &regions.map(Body::Region), &[]) {
        Err(error) if error.doubt.is_none() && known(condition).is_none() => error,
        results => return results,
    };
    let is_at_fault = |region: &Region| {
        let mut is_there = false;
        region.walk(&mut |own| is_there |= own.location == error.location);
        is_there && error.location != op.op.location
    };
    // An error with open sizes is not known to hold for all of them.
    let is_fixed =
        !op.builder.view().parameters().iter().any(|&x| op.builder.view().ty(x).is_open());
    let Some(faulty) = regions.into_iter().position(is_at_fault).filter(|_| is_fixed) else {
        return Err(error);
    };
    op.frame.context.count_retry()?;
    op.builder.set_location(error.location);
    op.check(condition.ne(faulty), Check::escape(&error.message), &[]);
    Body::Region(regions[1 - faulty]).run(op, op.scope, Values::new())
}

/// The op as it is seen from within one of its regions.
fn within<'s>(op: &'s Source, scope: &'s Scope<'s>) -> Source<'s> {
    Source::new(op.frame, scope, op.op, Values::new())
}

fn yielded(region: &Region) -> &[crate::source::Value] {
    region.ops.last().map_or(&[], |end| &end.operands)
}

/// The state is the step's number, the condition, the body's own values and a list for each output.
fn repeat<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (region, limit) = (body(op, "body")?, op.given_scalar(0, "the trip count")?);
    let first = op.given_scalar(1, "the condition")?.unwrap_or(op.builder.integer(Bool, 1));
    let carried: Values = (2..).map_while(|input| op.given_value(input)).collect();
    let (count, results) = (carried.len(), yielded(region));
    require!(
        region.parameters.len() == count + 2 && results.len() > count,
        "the body does not take and give a condition and {count} values"
    );
    let mut state = to_values([op.builder.integer(I64, 0), first]);
    for value in carried {
        let is_tuple = matches!(op.scope.object(value), Some(Object::Tuple(_)));
        state.push(if is_tuple {
            op.scope.new_object(Object::List(list(op, value)?))
        } else {
            value
        });
    }
    for _ in count + 1..results.len() {
        state.push(op.scope.new_object(Object::List(empty(op)?)));
    }
    let stays = results.iter().zip(&region.parameters[1..]).map(|(result, own)| result == own);
    let mut unchanged = Vec::from_iter([false].into_iter().chain(stays));
    let condition_shape = op.given(1).map_or(Default::default(), |x| x.sizes());
    // With a condition that always holds, the trip count alone says how long the outputs are.
    let always_holds =
        known(first) == Some(Dim::ONE) && (unchanged[1] || is_true(op, region, results[0]));
    unchanged[1] |= always_holds;
    require!(limit.is_some() || !always_holds, "this loop never ends");

    let (depth, limit) = (op.scope.depth, limit.map(|x| x.convert(I64).value));
    let last = op.repeat(
        &state,
        &unchanged,
        |scope, state| {
            let (step, goes_on) = (scope.tensor(state[0])?, scope.tensor(state[1])?);
            Ok(match limit.map(|limit| step.lt(scope.import(depth, limit))) {
                Some(is_within) if always_holds => is_within,
                is_within => is_within.map_or(goes_on, |is_within| is_within & goes_on),
            })
        },
        |scope, state| {
            let mut arguments = Values::from(&state[..count + 2]);
            arguments[1] = scope.tensor(state[1])?.reshape(&condition_shape).into();
            let mut next = Body::Region(region).run(op, scope, arguments)?;
            next[0] = scalar(scope.tensor(next[0])?, "the condition")?.into();
            next.insert(0, (scope.tensor(state[0])? + 1).into());
            for (output, &list) in next.iter_mut().zip(&state).skip(count + 2) {
                let Some(Object::List(list)) = scope.object(list) else {
                    return Err(expected("a list", None));
                };
                let list = lists::push(&within(op, scope), list, scope.tensor(*output)?)?;
                *output = scope.new_object(Object::List(list));
            }
            Ok(next)
        },
    )?;
    let result = |(position, &value): (usize, &Value<'b>)| match op.scope.object(value) {
        Some(Object::List(list)) if position >= count => lists::stack(op, &list).map(Value::Tensor),
        _ => Ok(value),
    };
    last[2..].iter().enumerate().map(result).collect()
}

/// Whether a value is plainly the constant `true`.
fn is_true(op: &Source, region: &Region, mut value: crate::source::Value) -> bool {
    let outer = op.frame.function.body.iter().flat_map(|body| &body.ops);
    for own in region.ops.iter().rev().chain(outer.rev()).filter(|own| own.results.len() == 1) {
        match (&*own.name, &own.operands[..]) {
            _ if own.results.start != value => {}
            ("onnx.Cast", &[operand]) => value = operand,
            ("onnx.Constant", _) => {
                let constant = own.attributes.dense("value");
                return constant.is_ok_and(|x| x.ty.len() == 1 && x.value.f64(0) == 1.0);
            }
            _ => return false,
        }
    }
    false
}

fn scan<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let inputs = op.positive("num_scan_inputs", None)?;
    require!(inputs <= op.operands.len(), "there are fewer inputs than `num_scan_inputs`");
    if op.opset() >= 9 {
        return scan_once(op, &op.operands, inputs);
    }
    // Opset 8 has a batch on the first axis of everything.
    require!(
        op.given(0).is_none(),
        "lengths of sequences are not supported here: use opset 9 or later"
    );
    let batch = op.operands[0].size(0).needed()?;
    require!(
        (1..=crate::limits::SEQUENCE_ITEMS as i64).contains(&batch),
        "a batch of {batch} is not supported"
    );
    let row = |row: i64| {
        scan_once(op, &Vec::from_iter(op.operands.iter().map(|x| x.index_axis(0, row))), inputs)
    };
    let rows: Vec<_> = (0..batch).map(row).collect::<Result<_>>()?;
    Ok((0..rows[0].len())
        .map(|i| op.builder.stack(&Vec::from_iter(rows.iter().map(|row| row[i])), 0))
        .collect())
}

/// The state is the step's number, the body's own values and a list for each output.
fn scan_once<'b>(op: &Source<'b>, operands: &[Tensor<'b>], inputs: usize) -> Result<Tensors<'b>> {
    let (region, (initial, scanned)) =
        (body(op, "body")?, operands.split_at(operands.len() - inputs));
    let setting = |name: &str, number: usize| match op.get(name) {
        Some(_) => op
            .integers(name)?
            .get(number)
            .copied()
            .ok_or_else(|| Error::new(format!("`{name}` is too short"))),
        None => Ok(0),
    };
    let directions = if op.opset() < 9 { "directions" } else { "scan_input_directions" };
    let mut rows = Vec::new();
    for (number, &x) in scanned.iter().enumerate() {
        let x = of_rank_at_least(x, 1, "a scanned input")?;
        let x = moved(x, axis(setting("scan_input_axes", number)?, x.rank())?, 0);
        rows.push(if setting(directions, number)? == 0 { x } else { x.reverse(&[0]) });
    }
    let (length, count, depth) = (rows[0].size(0), initial.len(), op.scope.depth);
    for x in &rows {
        require!(x.size(0).equals(length)?, "the scanned inputs differ in length");
    }
    require!(yielded(region).len() >= count, "the body does not give {count} values");
    let mut state =
        to_values([op.builder.integer(I64, 0)].into_iter().chain(initial.iter().copied()));
    for _ in count..yielded(region).len() {
        state.push(op.scope.new_object(Object::List(lists::reserved(op, None, None, length)?)));
    }
    let rows = Vec::from_iter(rows.iter().map(|x| x.value));
    let last = op.repeat(
        &state,
        &[],
        |scope, state| Ok(scope.tensor(state[0])?.lt(length)),
        |scope, state| {
            let (step, mut arguments) = (scope.tensor(state[0])?, Values::from(&state[1..=count]));
            for x in rows.iter().map(|&x| scope.import(depth, x)) {
                let (mut starts, mut sizes) = (vec![step.full_like(0); x.rank()], x.sizes());
                (starts[0], sizes[0]) = (step, Dim::ONE);
                let row = if length == 0 {
                    scope.builder.zeros(x.ty().with_dims(&sizes))
                } else {
                    x.dynamic_slice(&starts, &sizes)
                };
                arguments.push(row.remove_axis(0).into());
            }
            let mut next = Body::Region(region).run(op, scope, arguments)?;
            next.insert(0, (step + 1).into());
            for (output, &list) in next.iter_mut().zip(&state).skip(count + 1) {
                let Some(Object::List(list)) = scope.object(list) else {
                    return Err(expected("a list", None));
                };
                let list = lists::write(&within(op, scope), list, step, scope.tensor(*output)?)?;
                *output = scope.new_object(Object::List(list));
            }
            Ok(next)
        },
    )?;
    let mut results = op.scope.tensors(&last[1..=count])?;
    for (number, &list) in last[count + 1..].iter().enumerate() {
        let Some(Object::List(list)) = op.scope.object(list) else {
            return Err(expected("a list", None));
        };
        let y = lists::stack(op, &list)?;
        let y = if setting("scan_output_directions", number)? == 0 { y } else { y.reverse(&[0]) };
        results.push(moved(y, 0, axis(setting("scan_output_axes", number)?, y.rank())?));
    }
    Ok(results)
}
