//! Loops that carry any values, and may assign variables.
//!
//! What a body passes on unchanged is not carried, so that it stays usable as a size. A list is
//! first assumed to keep its capacity, a full one its length, and equal items their value. If the
//! body proves otherwise, or changes the size of a tensor, the loop is lowered again.

use std::collections::BTreeMap;

use hlo::{Error, Result, Tensor, require};

use super::list::UNKNOWN_ITEMS;
use super::varying::{Carried, Changing, Current};
use super::{
    Capacity, Cell, Items, Length, List, Object, Origin, Ragged, Scope, Source, Usage, Value,
    Values, expected,
};

/// How an operand of the loop reaches its regions.
enum Passed<'b> {
    Fixed(Value<'b>),
    /// With its first sizes.
    Carried(Cell, hlo::Sizes),
    /// As the regions see it.
    List(Box<List>),
}

impl<'b> Source<'b> {
    /// Applies `body` to `initial` while `condition` holds. `unchanged` says which of the values the
    /// body is known to pass on as they are.
    pub fn repeat(
        &self,
        initial: &[Value<'b>],
        unchanged: &[bool],
        condition: impl for<'s> Fn(&'s Scope<'s>, Values<'s>) -> Result<Tensor<'s>>,
        body: impl for<'s> Fn(&'s Scope<'s>, Values<'s>) -> Result<Values<'s>>,
    ) -> Result<Values<'b>> {
        let outer = self.scope;
        let is_cut = |value| matches!(outer.object(value), Some(Object::Cut(_)));
        let loaded =
            |&value| if is_cut(value) { outer.tensor(value).map(Value::Tensor) } else { Ok(value) };
        let initial = initial.iter().map(loaded).collect::<Result<Vec<_>>>()?;
        let is_fixed = |position: usize| unchanged.get(position) == Some(&true);
        let mut assumed = BTreeMap::new();
        for (position, &operand) in initial.iter().enumerate() {
            if let Some(Object::List(mut list)) =
                outer.object(operand).filter(|_| !is_fixed(position))
            {
                if list.capacity == 0 || list.length != Length::Known(list.capacity) {
                    list.length = Length::Varying(outer.keep(Some(list.len(outer))));
                }
                assumed.insert(position, list);
            }
        }
        let mut changes = Vec::new();
        loop {
            let changing = Changing::new(self, &changes)?;
            let pass =
                |(position, &operand): (usize, &Value<'b>)| match (assumed.get(&position), operand)
                {
                    (Some(list), _) => Passed::List(entering(outer, list).into()),
                    (None, Value::Tensor(first)) if !is_fixed(position) => {
                        let buffer = outer.keep(Some(changing.buffer(position, first)));
                        Passed::Carried(outer.cell(Origin::Cell(buffer)), first.sizes())
                    }
                    (None, _) => Passed::Fixed(operand),
                };
            let passed: Vec<_> = initial.iter().enumerate().map(pass).collect();
            let (mut left, mut found) = (BTreeMap::new(), Vec::new());
            let repetition = outer.repeat_while(|before, inside| {
                let verdict = condition(
                    before,
                    arguments(outer, before, &passed, &changing.current(before)),
                )?;
                let current = changing.current(inside);
                let given = arguments(outer, inside, &passed, &current);
                for (position, passed) in passed.iter().enumerate() {
                    if let Passed::Carried(cell, _) = passed
                        && let Some(buffer) = inside.read(*cell, None)
                    {
                        current.expect_appends(inside, position, buffer);
                    }
                }
                let results = body(inside, given.clone())?;
                let carried = carried(inside, &passed, &given, &results)?;
                inside.builder.status()?;
                found = current.revised(&carried)?;
                if found == changes {
                    left = step(inside, &passed, &results, &current, &carried)?;
                }
                Ok(verdict)
            })?;
            if found != changes {
                self.frame.context.count_retry()?;
                changes = found;
                continue;
            }

            let has_lists = !assumed.is_empty();
            let mut revised = |last: &BTreeMap<Cell, Tensor>| {
                let mut lists = Vec::new();
                for (&position, list) in &mut assumed {
                    let Passed::List(carried) = &passed[position] else {
                        unreachable!("it was assumed")
                    };
                    let result = revise(self, position, list, [carried, &left[&position]], last)?;
                    lists.push(result.map(|result| (position, result)));
                }
                Ok::<Option<BTreeMap<_, _>>, Error>(lists.into_iter().collect())
            };
            if has_lists && revised(&repetition.rehearse()?)?.is_none() {
                self.frame.context.count_retry()?;
                continue;
            }
            let last = repetition.add()?;
            let mut lists =
                revised(&last)?.expect("the rehearsal has shown that the assumptions hold");
            last.iter().for_each(|(&cell, &value)| outer.write(cell, value));
            let current = changing.current(outer);
            let result = |(position, passed): (usize, &Passed<'b>)| match *passed {
                Passed::Fixed(operand) => Some(operand),
                Passed::Carried(cell, _) => {
                    Some(current.value(position, outer.read(cell, None)?).into())
                }
                Passed::List(_) => Some(outer.new_object(Object::List(lists.remove(&position)?))),
            };
            return Ok(passed.iter().enumerate().filter_map(result).collect());
        }
    }
}

/// The list in cells that the body can write.
fn entering(outer: &Scope, list: &List) -> List {
    let length = match list.length {
        Length::Varying(cell) => Length::Varying(outer.cell(Origin::Cell(cell))),
        known => known,
    };
    let buffer = outer.cell(Origin::Cell(list.buffer));
    let ragged = list
        .ragged
        .clone()
        .map(|ragged| Ragged { sizes: outer.cell(Origin::Cell(ragged.sizes)), ..ragged });
    let start = list.in_loop.as_ref().map_or(outer.mark(), |usage| usage.start);
    let in_loop = Some(Usage { grows: false, shrinks: false, start, misfit: None });
    List { buffer, length, in_loop, ragged, ..list.clone() }
}

fn arguments<'s>(
    outer: &Scope,
    scope: &'s Scope,
    passed: &[Passed],
    current: &Current,
) -> Values<'s> {
    let argument = |(position, passed): (usize, &Passed)| match passed {
        Passed::Fixed(operand) => scope.import_value(outer.depth, *operand),
        Passed::Carried(cell, _) => {
            current.value(position, scope.read(*cell, None).expect("it has a first value")).into()
        }
        Passed::List(list) => scope.new_object(Object::List(List::clone(list))),
    };
    passed.iter().enumerate().map(argument).collect()
}

/// What a body has made of the tensors that it was given.
fn carried<'s>(
    scope: &'s Scope,
    passed: &[Passed],
    given: &[Value<'s>],
    results: &[Value<'s>],
) -> Result<Vec<Carried<'s>>> {
    let (count, found) = (passed.len(), results.len());
    require!(count == found, "expected {count} results from the body, found {found}");
    let mut all = Vec::new();
    for (position, passed) in passed.iter().enumerate() {
        if let Passed::Carried(_, first) = passed {
            let (before, after) =
                (scope.tensor(given[position])?, scope.tensor(results[position])?);
            all.push(Carried { position, first: first.clone(), before, after });
        }
    }
    Ok(all)
}

/// Writes the body's results, and returns the lists among them.
fn step<'s>(
    scope: &'s Scope,
    passed: &[Passed],
    results: &[Value<'s>],
    current: &Current,
    tensors: &[Carried<'s>],
) -> Result<BTreeMap<usize, List>> {
    current.advance(scope, tensors);
    let mut tensors = tensors.iter();
    // Every read comes before the first write.
    let (mut writes, mut lists) = (Vec::new(), BTreeMap::new());
    for (position, (passed, &result)) in passed.iter().zip(results).enumerate() {
        match (passed, scope.object(result)) {
            (Passed::Fixed(operand), found) => {
                let is_alike = match (*operand, result) {
                    (Value::Tensor(first), Value::Tensor(next)) => first.ty().equals(&next.ty())?,
                    (first, next) => first == next,
                };
                require!(
                    is_alike || matches!(found, Some(Object::Opaque | Object::Text(_))),
                    "a loop that replaces {} is not supported",
                    scope.object(*operand).map_or("a fixed value", |object| object.describe())
                );
            }
            (Passed::Carried(cell, _), _) => {
                let both = scope.read(*cell, None).zip(tensors.next());
                writes
                    .extend(both.map(|(buffer, own)| (*cell, current.stored(scope, buffer, own))));
            }
            (Passed::List(carried), Some(Object::List(list))) => {
                match list.item_type(scope).or_else(|| carried.item_type(scope)) {
                    Some(item) => writes.push((carried.buffer, list.contents(scope, &item)?)),
                    None => {
                        require!(
                            scope.origins(list.buffer).any(|origin| origin == carried.buffer),
                            "{}",
                            UNKNOWN_ITEMS
                        );
                    }
                }
                writes.extend(
                    carried.ragged.as_ref().map(|ragged| ragged.sizes).zip(list.item_sizes(scope)),
                );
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
    op: &Source,
    position: usize,
    assumed: &mut List,
    [carried, left]: [&List; 2],
    last: &BTreeMap<Cell, Tensor>,
) -> Result<Option<List>> {
    let (outer, items) = (op.scope, assumed.items.join(&left.items));
    let usage = left.in_loop.as_ref().or(carried.in_loop.as_ref()).expect("the loop carries it");
    if let Some((item, axes)) = usage.misfit.as_ref().filter(|_| assumed.in_loop.is_none()) {
        *assumed = with_rooms(op, position, assumed, item, axes)?;
        return Ok(None);
    }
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
    if let Some((ragged, own)) = result.ragged.as_mut().zip(carried.ragged.as_ref())
        && let Some(&sizes) = last.get(&own.sizes)
    {
        ragged.sizes = outer.keep(Some(sizes));
    }
    if let Some(around) = result.in_loop.take() {
        result.in_loop = Some(around.join(usage));
    } else if usage.grows {
        let Some(length) = result.known_len(outer).filter(|_| !usage.shrinks) else {
            let room = op.capacity(&format!("the length of the loop's list {position}"), None)?;
            outer.define_size(assumed.len(outer), &room);
            *assumed = List { room: Some(room.clone()), ..assumed.resized(outer, room.last) };
            return Ok(None);
        };
        if !length.is_at_most(assumed.capacity) {
            *assumed = assumed.resized(outer, length.max(assumed.capacity));
            return Ok(None);
        }
        result.length = Length::Known(length);
    }
    Ok(Some(result))
}

/// The list with room for any size on these axes of its items, which are otherwise like `item`.
fn with_rooms(
    op: &Source,
    position: usize,
    list: &List,
    item: &hlo::Shape,
    axes: &[usize],
) -> Result<List> {
    let stored = list.item_type(op.scope);
    let (mut padded, mut rooms) = (stored.clone().unwrap_or(item.clone()), Vec::<Capacity>::new());
    for axis in (0..item.rank()).filter(|axis| axes.contains(axis)) {
        let room =
            op.capacity(&format!("axis {axis} of the items of the loop's list {position}"), None)?;
        stored.iter().for_each(|stored| op.scope.make_room(stored.dims[axis], &room));
        padded.dims[axis] = room.last;
        rooms.push(room);
    }
    let mut list = list.widened(op.scope, &padded, axes)?;
    list.ragged.iter_mut().for_each(|ragged| ragged.rooms.append(&mut rooms));
    Ok(list)
}
