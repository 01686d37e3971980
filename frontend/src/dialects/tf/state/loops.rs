//! Loops.
//!
//! What a body passes on unchanged is not carried, so that it stays usable as a size. A list is
//! first assumed to keep its capacity, a full one its length, and equal items their value. If the
//! body proves otherwise, the loop is lowered again.

use std::collections::BTreeMap;

use hlo::{Error, Result, Tensor, require};
use rustc_hash::FxHashMap;

use super::{Body, Lowering, expected, lists, on_handles, truth};
use crate::limits;
use crate::lower::{Cell, Items, Length, List, Object, Origin, Scope, Source, Tensors, Usage};
use crate::source::Op;

pub const OPS: &[Lowering] = &[
    on_handles("While", while_loop),
    on_handles("StatelessWhile", while_loop),
    on_handles("XlaWhile", while_loop),
    on_handles("WhileRegion", while_loop),
];

/// How an operand of the loop reaches its regions.
enum Passed<'b> {
    Fixed(Tensor<'b>),
    Carried(Cell),
    /// As the regions see it.
    List(List),
}

/// The condition and the body of `op`, if it is a loop.
fn bodies<'b>(source: &Source<'b>, op: &'b Op) -> Result<[Body<'b>; 2]> {
    let named = |name| source.function(op.attributes.text(name)?).map(Body::Function);
    match &op.regions[..] {
        [condition, body] => Ok([Body::Region(condition), Body::Region(body)]),
        _ => Ok([named("cond")?, named("body")?]),
    }
}

/// For each result of a body, whether it is plainly the parameter at its position.
fn unchanged<'b>(source: &Source<'b>, body: Body<'b>, depth: usize) -> Vec<bool> {
    let region = match body {
        Body::Region(region) => Some(region),
        Body::Function(function) => function.body.as_ref(),
    };
    // Past a limit, lowering the body fails.
    let is_allowed = depth < limits::NESTING && source.scope.count_steps(1).is_ok();
    let Some(region) = region.filter(|_| is_allowed) else { return Vec::new() };
    let mut positions: FxHashMap<_, _> = region.parameters.iter().copied().zip(0..).collect();
    for op in &region.ops {
        let passes = match op.name.strip_prefix("tf.") {
            Some("Identity" | "IdentityN") => vec![true; op.operands.len()],
            Some(name) if OPS.iter().any(|row| row.name == name) => bodies(source, op)
                .map_or(Vec::new(), |[_, body]| unchanged(source, body, depth + 1)),
            _ => continue,
        };
        for ((operand, result), passes) in op.operands.iter().zip(op.results.clone()).zip(passes) {
            if let Some(&position) = positions.get(operand).filter(|_| passes) {
                positions.insert(result, position);
            }
        }
    }
    let yielded = region.ops.last().into_iter().flat_map(|end| &end.operands);
    yielded.zip(0..).map(|(value, position)| positions.get(value) == Some(&position)).collect()
}

fn while_loop<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (outer, [condition, body]) = (op.scope, bodies(op, op.op)?);
    let unchanged = unchanged(op, body, 0);
    let is_fixed = |position: usize| unchanged.get(position) == Some(&true);
    let mut assumed = BTreeMap::new();
    for (position, &operand) in op.operands.iter().enumerate() {
        if let Some(Object::List(mut list)) = outer.object(operand).filter(|_| !is_fixed(position))
        {
            if list.capacity == 0 || list.length != Length::Known(list.capacity) {
                list.length = Length::Varying(outer.keep(Some(list.len(outer))));
            }
            assumed.insert(position, list);
        }
    }
    loop {
        let pass = |(position, &operand): (usize, &Tensor<'b>)| match assumed.get(&position) {
            Some(list) => Passed::List(entering(outer, list)),
            None if is_fixed(position) || outer.object(operand).is_some() => Passed::Fixed(operand),
            None => Passed::Carried(outer.cell(Origin::Cell(outer.keep(Some(operand))))),
        };
        let passed: Vec<_> = op.operands.iter().enumerate().map(pass).collect();
        let mut left = BTreeMap::new();
        let repetition = outer.repeat_while(|before, inside| {
            let verdict = condition.run(op, before, arguments(outer, before, &passed))?;
            require!(verdict.len() == 1, "expected one result from the condition");
            left =
                step(inside, &passed, &body.run(op, inside, arguments(outer, inside, &passed))?)?;
            truth(op, before, verdict[0])
        })?;

        let has_lists = !assumed.is_empty();
        let mut revised = |last: &BTreeMap<Cell, Tensor>| {
            let mut lists = Vec::new();
            for (&position, list) in &mut assumed {
                let Passed::List(carried) = &passed[position] else {
                    unreachable!("it was assumed")
                };
                let result = revise(outer, list, carried, &left[&position], last)?;
                lists.push(result.map(|result| (position, result)));
            }
            Ok::<Option<BTreeMap<_, _>>, Error>(lists.into_iter().collect())
        };
        if has_lists && revised(&repetition.rehearse()?)?.is_none() {
            op.frame.context.count_retry()?;
            continue;
        }
        let last = repetition.add()?;
        let mut lists = revised(&last)?.expect("the rehearsal has shown that the assumptions hold");
        last.iter().for_each(|(&cell, &value)| outer.write(cell, value));
        let result = |(position, passed): (usize, &Passed<'b>)| match *passed {
            Passed::Fixed(operand) => Some(operand),
            Passed::Carried(cell) => outer.read(cell, None),
            Passed::List(_) => Some(outer.handle(Object::List(lists.remove(&position)?))),
        };
        return Ok(passed.iter().enumerate().filter_map(result).collect());
    }
}

/// The list in cells that the body can write.
fn entering(outer: &Scope, list: &List) -> List {
    let length = match list.length {
        Length::Varying(cell) => Length::Varying(outer.cell(Origin::Cell(cell))),
        known => known,
    };
    let buffer = outer.cell(Origin::Cell(list.buffer));
    List { buffer, length, in_loop: Some(Usage::default()), ..list.clone() }
}

fn arguments<'s>(outer: &Scope, scope: &'s Scope, passed: &[Passed]) -> Tensors<'s> {
    let argument = |passed: &Passed| match passed {
        Passed::Fixed(operand) => Some(scope.import(outer.depth, operand.value)),
        Passed::Carried(cell) => scope.read(*cell, None),
        Passed::List(list) => Some(scope.handle(Object::List(list.clone()))),
    };
    passed.iter().filter_map(argument).collect()
}

/// Writes the body's results, and returns the lists among them.
fn step<'s>(
    scope: &'s Scope,
    passed: &[Passed],
    results: &[Tensor<'s>],
) -> Result<BTreeMap<usize, List>> {
    let (count, found) = (passed.len(), results.len());
    require!(count == found, "expected {count} results from the body, found {found}");
    // Every read comes before the first write.
    let (mut writes, mut lists) = (Vec::new(), BTreeMap::new());
    for (position, (passed, &result)) in passed.iter().zip(results).enumerate() {
        match (passed, scope.object(result)) {
            (Passed::Fixed(operand), found) => {
                require!(
                    operand.ty() == result.ty()
                        || matches!(found, Some(Object::Opaque | Object::Text(_))),
                    "a loop that replaces {} is not supported",
                    scope.object(*operand).map_or("a fixed value", |object| object.describe())
                );
            }
            (Passed::Carried(cell), _) => writes.push((*cell, scope.value(result)?)),
            (Passed::List(carried), Some(Object::List(list))) => {
                match list.item_type(scope).or_else(|| carried.item_type(scope)) {
                    Some(item) => writes.push((carried.buffer, list.contents(scope, &item)?)),
                    None => {
                        require!(
                            scope.origins(list.buffer).any(|origin| origin == carried.buffer),
                            "{}",
                            lists::UNKNOWN_ITEMS
                        );
                    }
                }
                if let Length::Varying(cell) = carried.length {
                    writes.push((cell, list.len(scope)));
                }
                lists.insert(position, list);
            }
            (Passed::List(_), other) => return Err(expected("a list from the body", other)),
        }
    }
    writes.into_iter().for_each(|(cell, value)| scope.write(cell, value));
    Ok(lists)
}

/// The list after the loop, or nothing if `assumed` had to change. `left` is what the body made of
/// `carried`, and `last` are the loop's results.
fn revise(
    outer: &Scope,
    assumed: &mut List,
    carried: &List,
    left: &List,
    last: &BTreeMap<Cell, Tensor>,
) -> Result<Option<List>> {
    let (items, usage) = (assumed.items.join(&left.items), left.in_loop.unwrap_or_default());
    let loses_items = assumed.items != Items::None && assumed.items != items;
    let loses_length = matches!(assumed.length, Length::Known(_)) && assumed.length != left.length;
    if loses_items {
        assumed.items = Items::Various;
    }
    if loses_length {
        assumed.length = Length::Varying(outer.keep(Some(assumed.len(outer))));
    }
    if loses_items || loses_length {
        return Ok(None);
    }
    let buffer = last.get(&carried.buffer).map_or(assumed.buffer, |&x| outer.keep(Some(x)));
    let mut result = List { buffer, items, ..assumed.clone() };
    if let Length::Varying(cell) = carried.length
        && let Some(&length) = last.get(&cell)
    {
        result.length = Length::Varying(outer.keep(Some(length)));
    }
    if let Some(around) = &mut result.in_loop {
        *around =
            Usage { grows: around.grows | usage.grows, shrinks: around.shrinks | usage.shrinks };
    } else if usage.grows {
        let length = result.known_len(outer).filter(|_| !usage.shrinks).ok_or_else(|| {
            Error::new(
                "a list grows in this loop to a size that depends on data: give the loop a \
                 `maximum_iterations`, or the TensorArray a fixed size",
            )
        })?;
        if length > assumed.capacity {
            *assumed = assumed.resized(outer, length);
            return Ok(None);
        }
        result.length = Length::Known(length);
    }
    Ok(Some(result))
}
