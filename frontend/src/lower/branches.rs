//! Conditionals whose branches take and yield any values, and may assign variables.

use hlo::ElementType::Bool;
use hlo::{Axes, Dim, Error, Result, Shape, Tensor, require};

use super::list::{UNKNOWN_ITEMS, misfits};
use super::{
    Body, Cell, Kept, Length, List, Mark, Object, Origin, Ragged, Scope, Source, Value, Values,
    expected,
};

impl<'b> Source<'b> {
    /// Runs one body on `arguments`. An index out of range chooses the last.
    pub fn choose(
        &self,
        index: Tensor<'b>,
        bodies: &[Body],
        arguments: &[Value<'b>],
    ) -> Result<Values<'b>> {
        let outer = self.scope;
        require!(!bodies.is_empty(), "expected at least one branch");
        require!(
            index.rank() == 0 && index.element() != Bool,
            "expected an index, found {}",
            index.ty()
        );
        // The other branches may not even suit these shapes.
        let known = self.builder.evaluate_sizes(index).map(|known| known[0]);
        if let Some(known) = known.filter(|known| !known.is_open()) {
            let chosen = known.fixed().and_then(|number| bodies.get(number));
            return chosen.unwrap_or(&bodies[bodies.len() - 1]).run(self, outer, arguments.into());
        }
        let mark = outer.mark();
        let joined = self.branch(index, bodies.len(), |scopes| {
            let mut results = Vec::new();
            for (scope, body) in scopes.iter().zip(bodies) {
                let arguments = arguments.iter().map(|&x| scope.import_value(outer.depth, x));
                results.push(body.run(self, scope, arguments.collect())?);
            }
            let count = results[0].len();
            require!(
                results.iter().all(|r| r.len() == count),
                "the branches differ in their results"
            );
            let yielded = |number| scopes.iter().zip(&results).map(move |(s, r)| (s, r[number]));
            (0..count)
                .map(|n| join(outer, mark, &Vec::from_iter(yielded(n))))
                .collect::<Result<Vec<_>>>()
        });
        // Where sizes choose the branch, its demands on them hold for some sizes only.
        let joined = joined.map_err(|error| {
            known
                .filter(|size| !size.depends_on_data())
                .map_or(error, |size| Error::needs_number(size).within("the choice of a branch"))
        })?;
        Ok(joined.into_iter().filter_map(|kept| outer.recall(kept)).collect())
    }

    /// As [`Scope::branch`], in this op's scope.
    pub fn branch<T>(
        &self,
        index: Tensor,
        count: usize,
        build: impl for<'s> FnOnce(&'s [Scope<'s>]) -> Result<T>,
    ) -> Result<T> {
        self.scope.branch(&|number| self.size_name(&number.to_string()), index, count, build)
    }
}

/// What `outer` gets for the value that each of some branches yields.
fn join(outer: &Scope, mark: Mark, yielded: &[(&Scope, Value)]) -> Result<Kept> {
    let object = |&(scope, x): &(&Scope, Value)| scope.object(x);
    let has_value =
        |branch: &(_, _)| !matches!(object(branch), Some(Object::Opaque | Object::Text(_)));
    let yielded = &Vec::from_iter(yielded.iter().copied().filter(has_value))[..];
    let Some(first) = yielded.first() else {
        return Ok(Kept::Object(outer.handle(Object::Opaque)));
    };
    let joined = match object(first) {
        Some(Object::List(_)) => {
            let list = |branch: &(_, _)| match object(branch) {
                Some(Object::List(list)) => Ok((branch.0, list)),
                other => Err(expected("a list from each branch", other)),
            };
            Object::List(join_lists(
                outer,
                mark,
                &yielded.iter().map(list).collect::<Result<Vec<_>>>()?,
            )?)
        }
        Some(Object::Optional(_)) => {
            let mut parts: Vec<Vec<_>> = Vec::new();
            for branch in yielded {
                let Some(Object::Optional(own)) = object(branch) else {
                    return Err(expected("an optional from each branch", object(branch)));
                };
                for (number, part) in own.into_iter().flatten().enumerate() {
                    parts.resize(parts.len().max(number + 1), Vec::new());
                    parts[number].extend(branch.0.recall(part).map(|x| (branch.0, x)));
                }
            }
            parts.retain(|part| !part.is_empty());
            let parts =
                parts.iter().map(|part| join(outer, mark, part)).collect::<Result<Vec<_>>>()?;
            Object::Optional(Some(parts).filter(|parts| !parts.is_empty()))
        }
        Some(Object::Variable(variable)) if !variable.is_reference => {
            let is_same = |branch| matches!(object(branch), Some(Object::Variable(v)) if v.cell == variable.cell);
            require!(
                yielded.iter().all(is_same),
                "choosing a variable at run time is not supported"
            );
            Object::Variable(variable)
        }
        _ => return join_tensors(outer, yielded).map(Kept::Tensor),
    };
    Ok(Kept::Object(outer.handle(joined)))
}

fn join_tensors(outer: &Scope, yielded: &[(&Scope, Value)]) -> Result<Cell> {
    let known = |&(scope, x): &(&Scope, Value)| scope.known_value(x.as_tensor()?);
    if let Some(shape) = known(&yielded[0])
        && !shape.sizes.iter().any(|size| size.depends_on_data())
        && yielded.iter().all(|branch| known(branch).as_ref() == Some(&shape))
    {
        return Ok(outer.keep(Some(shape.tensor(&outer.builder))));
    }
    let cell = outer.cell(Origin::Zeros);
    for &(scope, x) in yielded {
        scope.write(cell, scope.tensor(x)?);
    }
    Ok(cell)
}

fn join_lists(outer: &Scope, mark: Mark, lists: &[(&Scope, List)]) -> Result<List> {
    let mut joined = lists[0].1.clone();
    joined.capacity = mark.outside(joined.capacity);
    joined
        .shape
        .iter_mut()
        .flatten()
        .filter(|size| mark.precedes(**size))
        .for_each(|size| *size = -Dim::ONE);
    for (_, list) in lists {
        joined.capacity = joined.capacity.max(mark.outside(list.capacity));
        joined.items = joined.items.join(&list.items);
        joined.is_bounded &= list.is_bounded;
        joined.room = joined.room.filter(|room| list.room.as_ref() == Some(room));
        joined.in_loop = match (joined.in_loop, &list.in_loop) {
            (Some(a), Some(b)) => Some(a.join(b)),
            (a, b) => a.or(b.clone()),
        };
    }
    let is_known = matches!(joined.length, Length::Known(length) if !mark.precedes(length));
    if !is_known || lists.iter().any(|(_, list)| list.length != joined.length) {
        let lengths: Vec<_> =
            lists.iter().map(|(scope, list)| (*scope, list.len(scope).into())).collect();
        joined.length = Length::Varying(join_tensors(outer, &lengths)?);
    }
    let Some((item, axes)) = common_item(lists, mark)? else {
        let origin = |(_, list): &(&Scope, List)| outer.origins(list.buffer).next();
        let shared = origin(&lists[0]);
        require!(lists.iter().all(|list| origin(list) == shared), "{}", UNKNOWN_ITEMS);
        return Ok(List { buffer: shared.unwrap_or_else(|| outer.keep(None)), ..joined });
    };
    let (mut buffers, mut sizes) = (Vec::new(), Vec::new());
    for (scope, list) in lists {
        let list = list.resized(scope, joined.capacity).widened(scope, &item, &axes)?;
        buffers.push((*scope, list.contents(scope, &item)?.into()));
        sizes.extend(list.item_sizes(scope).map(|table| (*scope, table.into())));
    }
    if !axes.is_empty() {
        let rooms =
            lists.iter().find_map(|(_, list)| Some(list.ragged.clone()?.rooms)).unwrap_or_default();
        joined.ragged = Some(Ragged { axes, rooms, sizes: join_tensors(outer, &sizes)? });
    }
    Ok(List { buffer: join_tensors(outer, &buffers)?, ..joined })
}

/// A type that holds the items of all the lists, and the axes on which they do not all fill it.
fn common_item(lists: &[(&Scope, List)], mark: Mark) -> Result<Option<(Shape, Axes)>> {
    let types = Vec::from_iter(lists.iter().filter_map(|(scope, list)| list.item_type(scope)));
    let Some(mut common) = types.first().cloned() else { return Ok(None) };
    let mut axes = Axes::from_iter(
        lists
            .iter()
            .filter_map(|(_, list)| list.ragged.as_ref())
            .flat_map(|ragged| ragged.axes.clone()),
    );
    for ty in &types {
        axes.extend(misfits(&common, ty)?);
        axes.extend((0..ty.rank()).filter(|&axis| mark.precedes(ty.dims[axis])));
        for (size, &own) in common.dims.iter_mut().zip(&ty.dims) {
            *size = mark.outside(*size).max(mark.outside(own));
        }
    }
    let axes = (0..common.rank()).filter(|axis| axes.contains(axis)).collect();
    Ok(Some((common, axes)))
}
