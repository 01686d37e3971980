//! Loops that carry any values, and may assign variables.
//!
//! What a body passes on unchanged is not carried, so that it stays usable as a size. A list is
//! first assumed to keep its capacity, a full one its length, and equal items their value. If the
//! body proves otherwise, the loop is lowered again.

use std::collections::BTreeMap;

use hlo::{Error, Result, Tensor, require};

use super::list::UNKNOWN_ITEMS;
use super::{
    Cell, Items, Length, List, Object, Origin, Scope, Source, Usage, Value, Values, expected,
};

/// How an operand of the loop reaches its regions.
enum Passed<'b> {
    Fixed(Value<'b>),
    Carried(Cell),
    /// As the regions see it.
    List(List),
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
        loop {
            let pass =
                |(position, &operand): (usize, &Value<'b>)| match (assumed.get(&position), operand)
                {
                    (Some(list), _) => Passed::List(entering(outer, list)),
                    (None, Value::Tensor(first)) if !is_fixed(position) => {
                        Passed::Carried(outer.cell(Origin::Cell(outer.keep(Some(first)))))
                    }
                    (None, _) => Passed::Fixed(operand),
                };
            let passed: Vec<_> = initial.iter().enumerate().map(pass).collect();
            let mut left = BTreeMap::new();
            let repetition = outer.repeat_while(|before, inside| {
                let verdict = condition(before, arguments(outer, before, &passed))?;
                left = step(inside, &passed, &body(inside, arguments(outer, inside, &passed))?)?;
                Ok(verdict)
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
                self.frame.context.count_retry()?;
                continue;
            }
            let last = repetition.add()?;
            let mut lists =
                revised(&last)?.expect("the rehearsal has shown that the assumptions hold");
            last.iter().for_each(|(&cell, &value)| outer.write(cell, value));
            let result = |(position, passed): (usize, &Passed<'b>)| match *passed {
                Passed::Fixed(operand) => Some(operand),
                Passed::Carried(cell) => outer.read(cell, None).map(Value::Tensor),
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
    List { buffer, length, in_loop: Some(Usage::default()), ..list.clone() }
}

fn arguments<'s>(outer: &Scope, scope: &'s Scope, passed: &[Passed]) -> Values<'s> {
    let argument = |passed: &Passed| match passed {
        Passed::Fixed(operand) => Some(scope.import_value(outer.depth, *operand)),
        Passed::Carried(cell) => scope.read(*cell, None).map(Value::Tensor),
        Passed::List(list) => Some(scope.new_object(Object::List(list.clone()))),
    };
    passed.iter().filter_map(argument).collect()
}

/// Writes the body's results, and returns the lists among them.
fn step<'s>(
    scope: &'s Scope,
    passed: &[Passed],
    results: &[Value<'s>],
) -> Result<BTreeMap<usize, List>> {
    let (count, found) = (passed.len(), results.len());
    require!(count == found, "expected {count} results from the body, found {found}");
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
            (Passed::Carried(cell), _) => writes.push((*cell, scope.tensor(result)?)),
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
            result.unknown_len(
                outer,
                "a list grows in this loop to a size that depends on data: give the loop a \
                 `maximum_iterations`, or the TensorArray a fixed size",
            )
        })?;
        if !length.is_at_most(assumed.capacity) {
            *assumed = assumed.resized(outer, length.max(assumed.capacity));
            return Ok(None);
        }
        result.length = Length::Known(length);
    }
    Ok(Some(result))
}
