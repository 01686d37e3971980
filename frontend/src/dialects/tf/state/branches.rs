//! Conditionals, and the optionals through which their gradients get intermediate values.

use hlo::ElementType::{Bool, I32};
use hlo::{Error, Result, Tensor, require};

use super::{Body, Lowering, expected, on_handles, only, truth};
use crate::lower::{Cell, Length, List, Object, Origin, Scope, Source, Tensors, Usage};
use crate::source::Attribute;

pub const OPS: &[Lowering] = &[
    on_handles("If", if_else),
    on_handles("StatelessIf", if_else),
    on_handles("XlaIf", if_else),
    on_handles("IfRegion", |op| two_ways(op, op.source_regions()?.each_ref().map(Body::Region))),
    on_handles("Case", case),
    on_handles("StatelessCase", case),
    on_handles("CaseRegion", |op| {
        choose(op, op.first_and_rest()?.0, &Vec::from_iter(op.op.regions.iter().map(Body::Region)))
    }),
    on_handles("ToBool", |op| only(truth(op, op.scope, op.operands::<1>()?[0])?)),
    // What one branch yields where only the other has a value.
    on_handles("FakeParam", |op| only(op.scope.handle(Object::Opaque))),
    on_handles("OptionalNone", |op| only(op.scope.handle(Object::Optional(None)))),
    on_handles("OptionalFromValue", |op| {
        let parts = op.operands.iter().map(|&x| op.scope.keep(Some(x))).collect();
        only(op.scope.handle(Object::Optional(Some(parts))))
    }),
    on_handles("OptionalGetValue", |op| match op.scope.object(op.operands::<1>()?[0]) {
        Some(Object::Optional(parts)) => {
            let read =
                |parts: Vec<_>| parts.iter().map(|&part| op.scope.read(part, None)).collect();
            parts.and_then(read).ok_or_else(|| Error::new("this optional has no value"))
        }
        other => Err(expected("an optional", other)),
    }),
];

fn if_else<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    two_ways(op, [Body::named(op, "then_branch")?, Body::named(op, "else_branch")?])
}

fn two_ways<'b>(op: &Source<'b>, bodies: [Body; 2]) -> Result<Tensors<'b>> {
    choose(op, (!truth(op, op.scope, op.first_and_rest()?.0)?).convert(I32), &bodies)
}

fn case<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let names = op.required("branches", "a list of functions", Attribute::list)?;
    let body = |name: &Attribute| op.function(name.text().unwrap_or_default()).map(Body::Function);
    choose(op, op.first_and_rest()?.0, &names.iter().map(body).collect::<Result<Vec<_>>>()?)
}

/// Runs one body on the operands after the first. An index out of range chooses the last.
fn choose<'b>(op: &Source<'b>, index: Tensor<'b>, bodies: &[Body]) -> Result<Tensors<'b>> {
    let (outer, index, arguments) = (op.scope, op.scope.value(index)?, &op.operands[1..]);
    require!(!bodies.is_empty(), "expected at least one branch");
    require!(
        index.rank() == 0 && index.element() != Bool,
        "expected an index, found {}",
        index.ty()
    );
    // The other branches may not even suit these shapes.
    if let Some(known) = op.builder.evaluate(index) {
        let chosen = usize::try_from(known.i128(0)).ok().and_then(|number| bodies.get(number));
        return chosen.unwrap_or(&bodies[bodies.len() - 1]).run(op, outer, arguments.into());
    }
    let cells = outer.branch(index, bodies.len(), |scopes| {
        let mut results = Vec::new();
        for (scope, body) in scopes.iter().zip(bodies) {
            let arguments = arguments.iter().map(|x| scope.import(outer.depth, x.value));
            results.push(body.run(op, scope, arguments.collect())?);
        }
        let count = results[0].len();
        require!(results.iter().all(|r| r.len() == count), "the branches differ in their results");
        let yielded = |number| scopes.iter().zip(&results).map(move |(s, r)| (s, r[number]));
        (0..count).map(|n| join(outer, &Vec::from_iter(yielded(n)))).collect::<Result<Vec<_>>>()
    })?;
    Ok(cells.into_iter().filter_map(|cell| outer.read(cell, None)).collect())
}

/// The cell of `outer` that gets what each of some branches yields.
fn join(outer: &Scope, yielded: &[(&Scope, Tensor)]) -> Result<Cell> {
    let object = |&(scope, x): &(&Scope, Tensor)| scope.object(x);
    let has_value =
        |branch: &(_, _)| !matches!(object(branch), Some(Object::Opaque | Object::Text(_)));
    let yielded = &Vec::from_iter(yielded.iter().copied().filter(has_value))[..];
    let Some(&(first_scope, first)) = yielded.first() else {
        return Ok(outer.keep(Some(outer.handle(Object::Opaque))));
    };
    let joined = match object(&yielded[0]) {
        Some(Object::List(_)) => {
            let list = |branch: &(_, _)| match object(branch) {
                Some(Object::List(list)) => Ok((branch.0, list)),
                other => Err(expected("a list from each branch", other)),
            };
            Object::List(join_lists(outer, &yielded.iter().map(list).collect::<Result<Vec<_>>>()?)?)
        }
        Some(Object::Optional(_)) => {
            let mut parts: Vec<Vec<_>> = Vec::new();
            for branch in yielded {
                let Some(Object::Optional(cells)) = object(branch) else {
                    return Err(expected("an optional from each branch", object(branch)));
                };
                for (number, cell) in cells.into_iter().flatten().enumerate() {
                    parts.resize(parts.len().max(number + 1), Vec::new());
                    parts[number].extend(branch.0.read(cell, None).map(|x| (branch.0, x)));
                }
            }
            parts.retain(|part| !part.is_empty());
            let cells = parts.iter().map(|part| join(outer, part)).collect::<Result<Vec<_>>>()?;
            Object::Optional(Some(cells).filter(|cells| !cells.is_empty()))
        }
        Some(Object::Variable(variable)) if !variable.is_reference => {
            let is_same = |branch| matches!(object(branch), Some(Object::Variable(v)) if v.cell == variable.cell);
            require!(
                yielded.iter().all(is_same),
                "choosing a variable at run time is not supported"
            );
            Object::Variable(variable)
        }
        _ => {
            let shape = first_scope.shape_value(first);
            if let Some(shape) = shape
                && yielded.iter().all(|&(scope, x)| scope.shape_value(x).as_ref() == Some(&shape))
            {
                return Ok(outer.keep(Some(outer.builder.constant(shape))));
            }
            let cell = outer.cell(Origin::Zeros);
            for &(scope, x) in yielded {
                scope.write(cell, scope.value(x)?);
            }
            return Ok(cell);
        }
    };
    Ok(outer.keep(Some(outer.handle(joined))))
}

fn join_lists(outer: &Scope, lists: &[(&Scope, List)]) -> Result<List> {
    let mut joined = lists[0].1.clone();
    for (_, list) in lists {
        joined.capacity = joined.capacity.max(list.capacity);
        joined.items = joined.items.join(&list.items);
        joined.is_bounded &= list.is_bounded;
        joined.in_loop = match (joined.in_loop, list.in_loop) {
            (Some(a), Some(b)) => {
                Some(Usage { grows: a.grows | b.grows, shrinks: a.shrinks | b.shrinks })
            }
            (a, b) => a.or(b),
        };
    }
    if !lists
        .iter()
        .all(|(_, list)| matches!(list.length, Length::Known(_)) && list.length == joined.length)
    {
        let lengths: Vec<_> = lists.iter().map(|(scope, list)| (*scope, list.len(scope))).collect();
        joined.length = Length::Varying(join(outer, &lengths)?);
    }
    joined.buffer = match lists.iter().find_map(|(scope, list)| list.item_type(scope)) {
        Some(item) => {
            let buffers = lists.iter().map(|(scope, list)| {
                Ok((*scope, list.resized(scope, joined.capacity).contents(scope, &item)?))
            });
            join(outer, &buffers.collect::<Result<Vec<_>>>()?)?
        }
        None => {
            let origin = |(_, list): &(&Scope, List)| outer.origins(list.buffer).next();
            let shared = origin(&lists[0]);
            require!(
                lists.iter().all(|list| origin(list) == shared),
                "{}",
                super::lists::UNKNOWN_ITEMS
            );
            shared.unwrap_or_else(|| outer.keep(None))
        }
    };
    Ok(joined)
}
