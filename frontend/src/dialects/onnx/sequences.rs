//! Sequences and optionals.
//!
//! A sequence is a [`List`], which loops and branches can change. Until they do, one of several shapes
//! is just its items, whose sizes so stay known. An optional is whether it has a value, and then that value if it may have one.

use hlo::ElementType::{Bool, I64};
use hlo::{Dim, Error, Result, Tensor, require};

use super::arguments::{axis, counting, from_start, known, scalar};
use super::control::body;
use super::movement::parts;
use super::{Lowering, on_values, only};
use crate::dialects::lists;
use crate::limits;
use crate::lower::{Items, Length, List, Object, Source, Value, Values, expected};
use crate::math::indexing::take;

pub const OPS: &[Lowering] = &[
    on_values("SequenceEmpty", |op| from_items(op, &[]).and_then(only)),
    on_values("SequenceConstruct", |op| {
        from_items(op, &op.scope.tensors(&op.values)?).and_then(only)
    }),
    on_values("SequenceLength", |op| only(length(op, op.needed_value(0)?)?)),
    on_values("SequenceAt", item),
    on_values("SequenceInsert", insert),
    on_values("SequenceErase", erase),
    on_values("SplitToSequence", split),
    on_values("ConcatFromSequence", concatenate),
    on_values("SequenceMap", map),
    on_values("Optional", |op| {
        let value = op.given_value(0);
        let flag = Value::Tensor(op.builder.integer(Bool, value.is_some().into()));
        let parts = [flag].into_iter().chain(value).map(|part| op.scope.keep_value(part));
        only(op.scope.new_object(Object::Optional(Some(parts.collect()))))
    }),
    on_values("OptionalHasElement", |op| only(contents(op)?.0)),
    on_values("OptionalGetElement", |op| {
        let (flag, value) = contents(op)?;
        op.check(flag, "the optional has no value", &[]);
        only(value.ok_or_else(|| Error::new("the optional has no value"))?)
    }),
];

/// Anything but an optional counts as one that has it.
fn contents<'b>(op: &Source<'b>) -> Result<(Tensor<'b>, Option<Value<'b>>)> {
    let given = op.given_value(0);
    let Some(Object::Optional(Some(parts))) = given.and_then(|value| op.scope.object(value)) else {
        return Ok((op.builder.integer(Bool, given.is_some().into()), given));
    };
    let mut parts = parts.into_iter().map(|part| op.scope.recall(part));
    let flag =
        parts.next().flatten().ok_or_else(|| Error::new("the optional is not known here"))?;
    Ok((op.tensor(flag)?, parts.next().flatten()))
}

pub fn empty(op: &Source) -> Result<List> {
    Ok(List { items: Items::None, ..lists::reserved(op, None, None, Dim::ZERO)? })
}

/// The list of the slices along the first axis.
fn from_stacked<'b>(op: &Source<'b>, stacked: Tensor<'b>) -> Result<Value<'b>> {
    op.builder.status()?;
    let list = lists::reserved(op, Some(stacked.element()), None, stacked.size(0))?;
    Ok(op.scope.new_object(Object::List(list.holding(op.scope.keep(Some(stacked))))))
}

fn from_items<'b>(op: &Source<'b>, items: &[Tensor<'b>]) -> Result<Value<'b>> {
    let Some(first) = items.first() else {
        return Ok(op.scope.new_object(Object::List(empty(op)?)));
    };
    require!(
        items.iter().all(|x| x.element() == first.element()),
        "the items differ in their element type"
    );
    match items.iter().all(|x| x.sizes() == first.sizes()) {
        true => from_stacked(op, op.builder.stack(items, 0)),
        false => Ok(op
            .scope
            .new_object(Object::Tuple(items.iter().map(|&x| op.scope.keep(Some(x))).collect()))),
    }
}

pub fn list(op: &Source, sequence: Value) -> Result<List> {
    match op.scope.object(sequence) {
        Some(Object::List(list)) => Ok(list),
        Some(Object::Tuple(cells)) => {
            let mut items = cells.into_iter().filter_map(|cell| op.scope.read(cell, None));
            items.try_fold(empty(op)?, |list, item| lists::push(op, list, item))
        }
        other => Err(expected("a sequence", other)),
    }
}

fn items<'b>(op: &Source<'b>, sequence: Value<'b>) -> Result<Vec<Tensor<'b>>> {
    if let Some(Object::Tuple(cells)) = op.scope.object(sequence) {
        return Ok(cells.into_iter().filter_map(|cell| op.scope.read(cell, None)).collect());
    }
    let list = list(op, sequence)?;
    let (count, limit) = (lists::len(op, &list).needed()? as usize, limits::SEQUENCE_ITEMS);
    require!(count <= limit, "a sequence of {count} exceeds the limit of {limit} separate items");
    (0..count).map(|position| read(op, &list, op.builder.size(I64, position.into()))).collect()
}

/// Whether the items are, or with `new` are to be, kept one by one.
fn is_separate(op: &Source, sequence: Value, new: Option<Tensor>) -> bool {
    match op.scope.object(sequence) {
        Some(Object::List(list)) => {
            let differs =
                list.item_type(op.scope).zip(new).is_some_and(|(own, new)| own != new.ty());
            let is_counted =
                matches!(list.length, Length::Known(length) if length.is_at_most(limits::RANK));
            differs && is_counted && list.in_loop.is_none()
        }
        other => matches!(other, Some(Object::Tuple(_))),
    }
}

fn length<'b>(op: &Source<'b>, sequence: Value<'b>) -> Result<Tensor<'b>> {
    if let Some(Object::Tuple(cells)) = op.scope.object(sequence) {
        return Ok(op.builder.size(I64, cells.len().into()));
    }
    let list = list(op, sequence)?;
    Ok(list
        .known_len(op.scope)
        .map_or_else(|| list.len(op.scope).convert(I64), |length| op.builder.size(I64, length)))
}

/// A position that may count from the end, and may lie up to `beyond` past the last item.
fn position<'b>(
    op: &Source<'b>,
    given: Tensor<'b>,
    length: Tensor<'b>,
    beyond: i32,
) -> Result<Tensor<'b>> {
    let given = scalar(given, "the position")?.convert(I64);
    let message = "the position {} is out of range for a sequence of {}";
    op.check(given.ge(-length) & given.lt(length + beyond), message, &[given, length]);
    Ok(from_start(given, length))
}

/// The separate items, if a position among them is a number. A `new` one may come last.
fn separate<'b>(
    op: &Source<'b>,
    new: Option<Tensor>,
    at: Tensor,
) -> Result<Option<(Vec<Tensor<'b>>, usize)>> {
    let sequence = op.needed_value(0)?;
    let Some(at) = known(at).and_then(Dim::fixed).filter(|_| is_separate(op, sequence, new)) else {
        return Ok(None);
    };
    let all = items(op, sequence)?;
    Ok((at < all.len() + usize::from(new.is_some())).then_some((all, at)))
}

fn read<'b>(op: &Source<'b>, list: &List, at: Tensor<'b>) -> Result<Tensor<'b>> {
    match known(at)
        .filter(|at| list.ragged.is_none() && at.is_at_least(0) && at.is_below(list.capacity))
    {
        Some(at) => Ok(list.buffer(op.scope)?.index_axis(0, at)),
        None => lists::read(op, list, at),
    }
}

fn item<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let sequence = op.needed_value(0)?;
    let at = position(op, op.needed(1)?, length(op, sequence)?, 0)?;
    match separate(op, None, at)? {
        Some((all, at)) => only(all[at]),
        None => only(read(op, &list(op, sequence)?, at)?),
    }
}

/// The list with each item from the place that `source` gives for its own.
fn rearranged<'b>(
    op: &Source<'b>,
    mut list: List,
    source: impl Fn(Tensor<'b>) -> Tensor<'b>,
) -> Result<List> {
    let sources = source(counting(op, list.capacity));
    let shuffled = |all: Tensor<'b>| op.scope.keep(Some(take(all, 0, sources)));
    if let Some((table, ragged)) = list.item_sizes(op.scope).zip(list.ragged.as_mut()) {
        ragged.sizes = shuffled(table);
    }
    Ok(list.holding(shuffled(list.buffer(op.scope)?)))
}

fn insert<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (sequence, new) = (op.needed_value(0)?, op.needed(1)?);
    let end = length(op, sequence)?;
    let at = op.given(2).map(|given| position(op, given, end, 1)).transpose()?;
    if let Some((mut all, at)) = separate(op, Some(new), at.unwrap_or(end))? {
        all.insert(at, new);
        return from_items(op, &all).and_then(only);
    }
    let mut list = lists::push(op, list(op, sequence)?, new)?;
    if let Some(at) = at {
        list = rearranged(op, list, |own| own.eq(at).select(end, own - own.gt(at).convert(I64)))?;
    }
    only(op.scope.new_object(Object::List(list)))
}

fn erase<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let sequence = op.needed_value(0)?;
    let given = op.given(1).unwrap_or(op.builder.integer(I64, -1));
    let at = position(op, given, length(op, sequence)?, 0)?;
    if let Some((mut all, at)) = separate(op, None, at)? {
        all.remove(at);
        return from_items(op, &all).and_then(only);
    }
    let list = rearranged(op, list(op, sequence)?, |own| own + own.ge(at).convert(I64))?;
    only(op.scope.new_object(Object::List(lists::pop(op, list)?.0)))
}

fn split<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let x = op.needed(0)?;
    let axis = op.axis_or(0, x.rank())?;
    let each = match op.given(1) {
        Some(lengths) if lengths.rank() > 0 => {
            return from_items(op, &parts(op, x, axis, lengths)?).and_then(only);
        }
        Some(length) => op.open_size(length, "the length of a part")?,
        None => Dim::ONE,
    };
    require!(!each.is_at_most(0), "expected a positive length, found {each}");
    let (size, count) = (x.size(axis), x.size(axis).div_ceil(each.max(1)));
    if count * each != size {
        let (count, limit) = (count.needed()? as usize, limits::SEQUENCE_ITEMS);
        require!(
            count <= limit,
            "a sequence of {count} exceeds the limit of {limit} separate items"
        );
        let part =
            |number: usize| x.slice_axis(axis, each * number..(each * (number + 1)).min(size));
        return from_items(op, &Vec::from_iter((0..count).map(part))).and_then(only);
    }
    let (mut sizes, keeps) = (x.sizes(), op.given(1).is_some() || op.flag_or("keepdims", true)?);
    sizes[axis] = count;
    sizes.insert_many(axis + 1, keeps.then_some(each));
    from_stacked(op, moved(x.reshape(&sizes), axis, 0)).and_then(only)
}

/// Moves one axis, and keeps the order of the others.
pub fn moved(x: Tensor, from: usize, to: usize) -> Tensor {
    let mut order = hlo::ops::other_axes(x.rank(), &[from]);
    order.insert(to.min(order.len()), from);
    x.transpose(&order)
}

fn concatenate<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (sequence, is_new) = (op.needed_value(0)?, op.is_set("new_axis")?);
    let place = |rank: usize| axis(op.integer("axis")?, rank + usize::from(is_new));
    if is_separate(op, sequence, None) {
        let all = items(op, sequence)?;
        let axis = place(all[0].rank())?;
        return only(if is_new {
            op.builder.stack(&all, axis)
        } else {
            op.builder.concatenate(&all, axis)
        });
    }
    let list = list(op, sequence)?;
    op.check(list.len(op.scope).gt(0), "the sequence is empty", &[]);
    let axis = place(list.buffer(op.scope)?.rank().saturating_sub(1))?;
    only(if is_new {
        moved(lists::stack(op, &list)?, 0, axis)
    } else {
        lists::concatenate(op, &list, axis)?[0]
    })
}

fn map<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let count = items(op, op.needed_value(0)?)?.len();
    let column = |&value: &Value<'b>| {
        value.as_tensor().map_or_else(|| items(op, value), |x| Ok(vec![x; count]))
    };
    let columns: Vec<_> = op.values.iter().map(column).collect::<Result<_>>()?;
    require!(columns.iter().all(|column| column.len() == count), "the sequences differ in length");
    let mut results = vec![Vec::new(); op.output_count()];
    for row in 0..count {
        let own = op.run(
            op.scope,
            body(op, "body")?,
            columns.iter().map(|column| column[row]).collect(),
        )?;
        results.iter_mut().zip(own).for_each(|(all, result)| all.push(result));
    }
    results.iter().map(|all| from_items(op, all)).collect()
}
