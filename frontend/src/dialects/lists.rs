//! What the ops of any dialect do with a [`List`]. An index out of range is an error, or else is
//! clamped.

use hlo::ElementType::{I32, I64};
use hlo::ops::Binary;
use hlo::{Dim, ElementType, Result, Shape, Sizes, Tensor, require};

use crate::lower::{Capacity, Cell, Items, Length, List, Ragged, Source};
use crate::math::compaction::Picks;
use crate::math::indexing::{self, scatter_rows};
use crate::math::sizes::at_most;
use crate::math::statistics::Running;

const SEVERAL_SHAPES: &str = "this op does not take a list whose items have several shapes";

/// A list of zeros. `shape` has -1 for the sizes of an item that are left unknown.
pub fn reserved(
    op: &Source,
    element: Option<ElementType>,
    shape: Option<Sizes>,
    length: Dim,
) -> Result<List> {
    at_most(op.builder, length, i32::MAX, || format!("a list cannot have {length} items"))?;
    Ok(List {
        element,
        shape,
        buffer: op.scope.keep(None),
        capacity: length,
        length: Length::Known(length),
        items: Items::Various,
        is_bounded: false,
        in_loop: None,
        room: None,
        ragged: None,
    })
}

/// A number of items.
pub fn size(op: &Source, x: Tensor) -> Result<Dim> {
    op.open_size(x, "the size of a list")
}

/// The length as a size, which may be one from data.
pub fn len(op: &Source, list: &List) -> Dim {
    list.known_len(op.scope).unwrap_or_else(|| {
        let name =
            list.room.as_ref().map_or_else(|| op.size_name("the length"), |room| room.name.clone());
        op.scope.define_size(list.len(op.scope), &Capacity { name, last: list.capacity })
    })
}

/// The sizes of items that lie along the first axis of `buffer` and have these rows of a ragged list's
/// table. They must agree but on the axis that is `exempt`.
fn shared_sizes<'b>(
    op: &Source<'b>,
    list: &List,
    buffer: Tensor<'b>,
    table: Tensor<'b>,
    exempt: Option<usize>,
) -> Sizes {
    let mut sizes = buffer.sizes();
    for &axis in
        list.ragged.iter().flat_map(|ragged| &ragged.axes).filter(|&&axis| Some(axis) != exempt)
    {
        let all = table.index_axis(1, axis);
        let size = all.reduce_max(&[0]).max(0);
        all.eq(size).check(
            format!("expected items of one shape, found the sizes {{}} and {{}} on axis {axis}"),
            &[all, size],
        );
        let capacity =
            Capacity { name: op.size_name(&format!("axis {axis}")), last: sizes[axis + 1] };
        sizes[axis + 1] = op.scope.define_size(size, &capacity);
    }
    sizes
}

/// The items that `pick` takes from the buffer, which must have one shape.
fn taken<'b>(
    op: &Source<'b>,
    list: &List,
    pick: impl Fn(Tensor<'b>) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let items = pick(list.buffer(op.scope)?)?;
    match list.item_sizes(op.scope) {
        Some(table) => Ok(items.cropped(&shared_sizes(op, list, items, pick(table)?, None))),
        None => Ok(items),
    }
}

/// Writes a tensor at an index of a buffer. It may be smaller than a place there.
fn placed<'b>(
    op: &Source<'b>,
    buffer: Tensor<'b>,
    index: Tensor<'b>,
    x: Tensor<'b>,
) -> Result<Cell> {
    let starts = starts(op, index, buffer.rank())?;
    let is_empty = buffer.size(0) == 0;
    Ok(op.scope.keep(Some(if is_empty {
        buffer
    } else {
        buffer.dynamic_update_slice(x.insert_axis(0), &starts)
    })))
}

/// Notes that a loop has raised the length of a list to `length`.
fn grow<'b>(op: &Source<'b>, list: &mut List, length: Tensor<'b>) {
    match &list.room {
        Some(room) => _ = op.scope.define_size(length, room),
        None => list.in_loop.iter_mut().for_each(|usage| usage.grows = true),
    }
}

fn check_indices<'b>(op: &Source<'b>, list: &List, indices: Tensor<'b>) -> Result<()> {
    op.check_ranges("list index", indices, list.len(op.scope));
    Ok(())
}

/// Where an item starts in the buffer.
fn starts<'b>(op: &Source<'b>, index: Tensor<'b>, rank: usize) -> Result<Vec<Tensor<'b>>> {
    require!(
        index.count().equals(1)? && index.element().is_integer(),
        "expected an index, found {}",
        index.ty()
    );
    let mut starts = vec![op.builder.integer(index.element(), 0); rank];
    starts[0] = index.to_scalar();
    Ok(starts)
}

pub fn read<'b>(op: &Source<'b>, list: &List, index: Tensor<'b>) -> Result<Tensor<'b>> {
    check_indices(op, list, index)?;
    get(op, list, index)
}

pub fn write<'b>(op: &Source<'b>, list: List, index: Tensor<'b>, item: Tensor<'b>) -> Result<List> {
    check_indices(op, &list, index)?;
    set(op, list, index, item)
}

fn get<'b>(op: &Source<'b>, list: &List, index: Tensor<'b>) -> Result<Tensor<'b>> {
    if let Items::All(item) = &list.items {
        return Ok(item.tensor(op.builder));
    }
    let item = taken(op, list, |buffer| {
        let (mut sizes, starts) = (buffer.sizes(), starts(op, index, buffer.rank())?);
        sizes[0] = Dim::ONE;
        Ok(match list.capacity {
            Dim::ZERO => op.builder.zeros(buffer.ty().with_dims(&sizes)),
            _ => buffer.dynamic_slice(&starts, &sizes),
        })
    });
    Ok(item?.remove_axis(0))
}

fn set<'b>(op: &Source<'b>, mut list: List, index: Tensor<'b>, item: Tensor<'b>) -> Result<List> {
    if !list.admit(op.scope, &item.ty())? {
        return Ok(list);
    }
    let buffer = list.contents(op.scope, &list.item_type(op.scope).unwrap_or(item.ty()))?;
    if let Some((table, ragged)) = list.item_sizes(op.scope).zip(list.ragged.as_mut()) {
        ragged.sizes = placed(op, table, index, op.builder.sizes(I64, &item.sizes()))?;
    }
    Ok(list.holding(placed(op, buffer, index, item)?))
}

/// The list made long enough for `indices`, unless its size is fixed.
pub fn reaching<'b>(op: &Source<'b>, mut list: List, indices: Tensor<'b>) -> Result<List> {
    if list.is_bounded || indices.is_empty() {
        return Ok(list);
    }
    let reach = indices.reshape(&[indices.count()]).reduce_max(&[0]).convert(I32) + 1;
    let length = list.len(op.scope).max(reach);
    if list.in_loop.is_some() {
        grow(op, &mut list, length);
        return Ok(List { length: Length::Varying(op.scope.keep(Some(length))), ..list });
    }
    let length = size(op, length)?;
    let resized = list.resized(op.scope, length.max(list.capacity));
    Ok(List { length: Length::Known(length), ..resized })
}

/// Whether the indices are those of a whole buffer, in order.
fn is_whole(op: &Source, list: &List, indices: Tensor) -> bool {
    indices.sizes()[..] == [list.capacity]
        && op
            .builder
            .evaluate(indices)
            .is_some_and(|known| known.i128s().eq(0..known.ty().len() as i128))
}

pub fn gather<'b>(op: &Source<'b>, list: &List, indices: Tensor<'b>) -> Result<Tensor<'b>> {
    check_indices(op, list, indices)?;
    let is_whole = is_whole(op, list, indices);
    taken(
        op,
        list,
        |buffer| if is_whole { Ok(buffer) } else { indexing::gather(buffer, indices, 0, 0) },
    )
}

pub fn scatter<'b>(
    op: &Source<'b>,
    list: List,
    indices: Tensor<'b>,
    items: Tensor<'b>,
) -> Result<List> {
    require!(
        items.rank() > 0 && Dim::all_equal(&indices.sizes(), &[items.size(0)])?,
        "expected an item for each index"
    );
    require!(list.ragged.is_none(), "{}", SEVERAL_SHAPES);
    check_indices(op, &list, indices)?;
    let buffer = list.contents(op.scope, &items.ty().with_dims(&items.sizes()[1..]))?;
    let buffer = if is_whole(op, &list, indices) {
        items
    } else {
        scatter_rows(buffer, indices, items, None)?
    };
    Ok(list.holding(op.scope.keep(Some(buffer))))
}

pub fn push<'b>(op: &Source<'b>, mut list: List, item: Tensor<'b>) -> Result<List> {
    let end = list.len(op.scope);
    let (length, most) = match list.length {
        Length::Known(length) => (Length::Known(length + 1), length + 1),
        Length::Varying(_) => (Length::Varying(op.scope.keep(Some(end + 1))), list.capacity + 1),
    };
    match list.in_loop {
        _ if list.is_bounded => {
            let (text, value) = op.stated(list.capacity);
            op.check(
                end.lt(list.capacity),
                format!("the list is full: it may have {text} items"),
                value.as_slice(),
            );
        }
        Some(_) => grow(op, &mut list, end + 1),
        None => list = list.resized(op.scope, most.max(list.capacity)),
    }
    let known = op
        .scope
        .known_value(item)
        .filter(|known| !known.sizes.iter().any(|size| size.depends_on_data()));
    let items = list.items.join(&known.map_or(Items::Various, Items::All));
    Ok(List { length, items, ..set(op, list, end, item)? })
}

/// The list less its last item, and that item.
pub fn pop<'b>(op: &Source<'b>, mut list: List) -> Result<(List, Tensor<'b>)> {
    let last = list.len(op.scope) - 1;
    op.check(last.ge(0), "the list is empty, so it has no last item", &[]);
    let item = get(op, &list, last)?;
    list.length = match list.length {
        Length::Known(length) => Length::Known((length - 1).positive_part()),
        Length::Varying(_) => Length::Varying(op.scope.keep(Some(last))),
    };
    list.in_loop.iter_mut().for_each(|usage| usage.shrinks = true);
    Ok((list, item))
}

pub fn stack<'b>(op: &Source<'b>, list: &List) -> Result<Tensor<'b>> {
    let length = len(op, list);
    taken(op, list, |buffer| Ok(buffer.slice_axis(0, Dim::ZERO..length)))
}

/// The items joined along an axis, and the i64 size of that axis in each.
pub fn concatenate<'b>(op: &Source<'b>, list: &List, axis: usize) -> Result<[Tensor<'b>; 2]> {
    let count = len(op, list);
    let mut items = list.buffer(op.scope)?.slice_axis(0, Dim::ZERO..count);
    require!(
        axis + 1 < items.rank(),
        "the items of this list have no axis {axis} to be joined along"
    );
    let table = list.item_sizes(op.scope).map(|table| table.slice_axis(0, Dim::ZERO..count));
    if let Some(table) = table {
        items = items.cropped(&shared_sizes(op, list, items, table, Some(axis)));
    }
    let (rows, mut dims) = (items.size(axis + 1), Sizes::from(&items.sizes()[1..]));
    dims[axis] = count * rows;
    let order = Vec::from_iter((1..=axis).chain([0]).chain(axis + 1..items.rank()));
    let joined = items.transpose(&order).reshape(&dims);
    let Some(lengths) = table.map(|table| table.index_axis(1, axis)) else {
        return Ok([joined, op.builder.size(I64, rows).broadcast_to(&[count])]);
    };
    let is_used = op.builder.iota(Shape::new(I64, &[count, rows]), 1).lt(lengths.insert_axis(1));
    Ok([indexing::take(joined, axis, op.picked(&Picks::new(is_used), "the joined size")?), lengths])
}

/// The inverse of [`concatenate`], along the first axis.
pub fn split<'b>(op: &Source<'b>, x: Tensor<'b>, lengths: Tensor<'b>) -> Result<List> {
    require!(
        x.rank() > 0 && lengths.rank() == 1,
        "expected rows and their counts, found {} and {}",
        x.ty(),
        lengths.ty()
    );
    let (lengths, count) = (lengths.convert(I64), lengths.count());
    let total = lengths.sum(&[0]);
    op.check(lengths.ge(0), "the length {} is negative", &[lengths]);
    op.check(
        total.eq(x.size(0)),
        "the lengths add up to {}, but there are {} rows",
        &[total, total.full_like(x.size(0))],
    );
    let rows = op.size_within(lengths.reduce_max(&[0]).max(0), x.size(0), "the greatest length")?;
    let list = reserved(op, Some(x.element()), None, count)?;
    if count * rows == x.size(0) {
        return Ok(list
            .holding(op.scope.keep(Some(x.reshape(&[&[count, rows], &x.sizes()[1..]].concat())))));
    }
    let firsts =
        Running { axis: 0, is_exclusive: true, is_reversed: false }.total(lengths, Binary::Add);
    let places = op.builder.iota(Shape::new(I64, &[count, rows]), 1) + firsts.insert_axis(1);
    let is_first = op.builder.iota(Shape::new(I64, &[count, x.rank().into()]), 1).eq(0);
    let sizes = op
        .scope
        .keep(Some(is_first.select(lengths.insert_axis(1), op.builder.sizes(I64, &x.sizes()))));
    let ragged = Some(Ragged { axes: [0][..].into(), rooms: Vec::new(), sizes });
    Ok(List { ragged, ..list.holding(op.scope.keep(Some(indexing::take(x, 0, places)))) })
}

/// Adds one or more lists item by item.
pub fn sum(op: &Source, lists: &[List]) -> Result<List> {
    require!(lists.iter().all(|list| list.ragged.is_none()), "{}", SEVERAL_SHAPES);
    // One that a loop carries may be more than the zeros that it starts as.
    let mut sum = lists.iter().find(|list| list.in_loop.is_some()).unwrap_or(&lists[0]).clone();
    if let Some(item) = lists.iter().find_map(|list| list.item_type(op.scope)) {
        let terms =
            lists.iter().map(|list| list.resized(op.scope, sum.capacity).contents(op.scope, &item));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        sum = sum.holding(op.scope.keep(terms.into_iter().reduce(|a, b| a + b)));
    }
    Ok(sum)
}
