//! What the ops of any dialect do with a [`List`]. An index out of range is an error, or else is
//! clamped.

use hlo::ElementType::I32;
use hlo::{Dim, ElementType, Result, Sizes, Tensor, require};

use crate::lower::{Items, Length, List, Source};
use crate::math::indexing::{self, scatter_rows};
use crate::math::sizes::at_most;
use crate::source::sizes;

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
    })
}

/// A number of items, which must follow from constants and sizes.
pub fn size(op: &Source, x: Tensor) -> Result<Dim> {
    let size = op.open_integer(x, "the size of a list")?;
    sizes("size", size.integer().as_slice())?;
    at_most(op.builder, 0, size, || format!("a list cannot have {size} items")).map(|()| size)
}

pub fn known_len(op: &Source, list: &List) -> Result<Dim> {
    let message = "the length of this list depends on data, which is not supported";
    list.known_len(op.scope).ok_or_else(|| list.unknown_len(op.scope, message))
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
    let buffer = list.buffer(op.scope)?;
    let (mut sizes, starts) = (buffer.sizes(), starts(op, index, buffer.rank())?);
    sizes[0] = Dim::ONE;
    Ok(match list.capacity {
        Dim::ZERO => op.builder.zeros(buffer.ty().with_dims(&sizes[1..])),
        _ => buffer.dynamic_slice(&starts, &sizes).remove_axis(0),
    })
}

fn set<'b>(op: &Source<'b>, list: List, index: Tensor<'b>, item: Tensor<'b>) -> Result<List> {
    let mut buffer = list.contents(op.scope, &item.ty())?;
    let starts = starts(op, index, buffer.rank())?;
    if list.capacity != 0 {
        buffer = buffer.dynamic_update_slice(item.insert_axis(0), &starts);
    }
    Ok(list.holding(op.scope.keep(Some(buffer))))
}

/// The list made long enough for `indices`, unless its size is fixed.
pub fn reaching<'b>(op: &Source<'b>, mut list: List, indices: Tensor<'b>) -> Result<List> {
    if list.is_bounded || indices.is_empty() {
        return Ok(list);
    }
    let reach = indices.reshape(&[indices.count()]).reduce_max(&[0]).convert(I32) + 1;
    let length = list.len(op.scope).max(reach);
    if let Some(usage) = &mut list.in_loop {
        usage.grows = true;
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
    let buffer = list.buffer(op.scope)?;
    check_indices(op, list, indices)?;
    Ok(if is_whole(op, list, indices) { buffer } else { indexing::gather(buffer, indices, 0, 0)? })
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
    match &mut list.in_loop {
        _ if list.is_bounded => {
            let (text, value) = op.stated(list.capacity);
            op.check(
                end.lt(list.capacity),
                format!("the list is full: it may have {text} items"),
                value.as_slice(),
            );
        }
        Some(usage) => usage.grows = true,
        None => list = list.resized(op.scope, most.max(list.capacity)),
    }
    let items = list.items.join(&op.scope.known_value(item).map_or(Items::Various, Items::All));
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
    Ok(list.buffer(op.scope)?.slice_axis(0, Dim::ZERO..known_len(op, list)?))
}

/// Adds one or more lists item by item.
pub fn sum(op: &Source, lists: &[List]) -> Result<List> {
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
