//! TensorLists, and the TensorArrays of TensorFlow 1, whose flow value stands for their contents.
//!
//! An item that was never set is zeros. An index out of range is an error, or else is clamped.

use hlo::ElementType::{I32, I64};
use hlo::ops::Padding;
use hlo::{ElementType, Error, Literal, Result, Tensor, Type, require};

use super::{Lowering, expected, on_handles, only};
use crate::limits;
use crate::lower::{Cell, Items, Length, List, Object, Scope, Source, Tensors};
use crate::math::indexing::{self, scatter_rows};
use crate::source::{Attribute, Element, Integers, sizes};

pub const UNKNOWN_ITEMS: &str =
    "the shape of this list's items is not known here: give the list a full `element_shape`";

pub const OPS: &[Lowering] = &[
    on_handles("TensorListReserve", |op| {
        let [shape, length] = op.operands()?;
        yields(op, reserved(op, declared_shape(op, shape), size(op, length)?)?)
    }),
    on_handles("EmptyTensorList", |op| {
        let [shape, most] = op.operands()?;
        let most = op.builder.evaluate(most).and_then(|most| most.i128s().next()?.try_into().ok());
        let list = reserved(op, declared_shape(op, shape), most.unwrap_or(0))?;
        let (length, items) = (Length::Known(0), Items::None);
        yields(op, List { length, items, is_bounded: most.is_some(), ..list })
    }),
    on_handles("TensorListFromTensor", |op| yields(op, from_tensor(op, op.operands::<2>()?[0])?)),
    on_handles("TensorListGetItem", |op| {
        let [list, index, shape] = op.operands()?;
        only(read(op, &list_of(op, list)?.shaped(declared_shape(op, shape)), index)?)
    }),
    on_handles("TensorListSetItem", |op| {
        let [list, index, item] = op.operands()?;
        let mut list = list_of(op, list)?;
        if op.flag_or("resize_if_index_out_of_bounds", false)? {
            list = reaching(op, list, index)?;
        }
        yields(op, write(op, list, index, item)?)
    }),
    on_handles("TensorListPushBack", push),
    on_handles("TensorListPopBack", pop),
    on_handles("TensorListStack", |op| {
        let [list, shape] = op.operands()?;
        let mut list = list_of(op, list)?.shaped(declared_shape(op, shape));
        if let Ok(length) = usize::try_from(op.integer_or("num_elements", -1)?) {
            let found = list.len(op.scope);
            op.check(
                found.eq(length),
                format!("expected a list of {length}, found {{}} items"),
                &[found],
            );
            if let Length::Varying(_) = list.length {
                list.length = Length::Known(length);
            }
        }
        only(stack(op, &list)?)
    }),
    on_handles("TensorListConcat", |op| concatenate(op, op.first_and_rest()?.0)),
    on_handles("TensorListConcatV2", |op| concatenate(op, op.first_and_rest()?.0)),
    on_handles("TensorListSplit", |op| {
        let [x, _, lengths] = op.operands()?;
        yields(op, from_tensor(op, split(op, x, lengths)?)?)
    }),
    on_handles("TensorListGather", |op| {
        let [list, indices, shape] = op.operands()?;
        gather(op, &list_of(op, list)?.shaped(declared_shape(op, shape)), indices)
    }),
    on_handles("TensorListScatter", scatter_into_new),
    on_handles("TensorListScatterV2", scatter_into_new),
    on_handles("TensorListScatterIntoExistingList", |op| {
        let [list, items, indices] = op.operands()?;
        let list = list_of(op, list)?;
        let is_known = op.builder.evaluate(indices).is_some() && list.in_loop.is_none();
        yields(
            op,
            scatter(
                op,
                if is_known { reaching(op, list, indices)? } else { list },
                indices,
                items,
            )?,
        )
    }),
    on_handles("TensorListResize", |op| {
        let [list, length] = op.operands()?;
        let (list, length) = (list_of(op, list)?, size(op, length)?);
        let kept = list.resized(op.scope, length.min(known_len(op, &list)?));
        let (items, resized) = (Items::Various, kept.resized(op.scope, length));
        yields(op, List { length: Length::Known(length), items, ..resized })
    }),
    on_handles("TensorListLength", |op| length(op, op.operands::<1>()?[0])),
    on_handles("TensorListElementShape", |op| {
        let (list, element) =
            (list_of(op, op.operands::<1>()?[0])?, op.element_or("shape_type", I32)?);
        let actual = list.item_type(op.scope).map(|ty| ty.dims.iter().map(|&n| n as i64).collect());
        only(match actual.or(list.shape) {
            Some(sizes) => {
                let ty = Type::new(element, &[sizes.len()]);
                op.builder.constant(Literal::from_i128s(ty, sizes.into_iter().map(i128::from)))
            }
            None => op.builder.integer(element, -1),
        })
    }),
];

pub const ARRAYS: &[Lowering] = &[
    on_handles("TensorArrayV3", |op| {
        let shape = op.get("element_shape").and_then(Attribute::integers);
        let list = reserved(op, shape, size(op, op.operands::<1>()?[0])?)?;
        let is_bounded = !op.flag_or("dynamic_size", false)?;
        let flow = op.scope.handle(Object::List(List { is_bounded, ..list }));
        Ok([op.scope.handle(Object::Opaque), flow][..].into())
    }),
    on_handles("TensorArrayReadV3", |op| {
        let [_, index, flow] = op.operands()?;
        only(read(op, &list_of(op, flow)?, index)?)
    }),
    on_handles("TensorArrayWriteV3", |op| {
        let [_, index, item, flow] = op.operands()?;
        yields(op, write(op, reaching(op, list_of(op, flow)?, index)?, index, item)?)
    }),
    on_handles("TensorArrayGatherV3", |op| {
        let [_, indices, flow] = op.operands()?;
        let shape = op.get("element_shape").and_then(Attribute::integers);
        gather(op, &list_of(op, flow)?.shaped(shape), indices)
    }),
    on_handles("TensorArrayScatterV3", |op| {
        let [_, indices, items, flow] = op.operands()?;
        yields(op, scatter(op, reaching(op, list_of(op, flow)?, indices)?, indices, items)?)
    }),
    on_handles("TensorArrayConcatV3", |op| concatenate(op, op.operands::<2>()?[1])),
    on_handles("TensorArraySplitV3", |op| {
        let [_, x, lengths, flow] = op.operands()?;
        let is_bounded = list_of(op, flow)?.is_bounded;
        yields(op, List { is_bounded, ..from_tensor(op, split(op, x, lengths)?)? })
    }),
    on_handles("TensorArraySizeV3", |op| length(op, op.operands::<2>()?[1])),
    on_handles("TensorArrayCloseV3", |_| Ok(Tensors::new())),
];

impl List {
    pub(super) fn len<'s>(&self, scope: &'s Scope) -> Tensor<'s> {
        match self.length {
            Length::Known(length) => scope.builder.integer(I32, length as i128),
            Length::Varying(cell) => scope.read(cell, None).expect("a list has a length"),
        }
    }

    pub(super) fn known_len(&self, scope: &Scope) -> Option<usize> {
        scope.evaluate_counter(self.len(scope))?.i128(0).try_into().ok()
    }

    /// The type of the items, once there has been one.
    pub(super) fn item_type(&self, scope: &Scope) -> Option<Type> {
        scope.read(self.buffer, None).map(|buffer| Type::new(buffer.element(), &buffer.dims()[1..]))
    }

    /// The buffer, whose items must be of this type.
    pub(super) fn contents<'s>(&self, scope: &'s Scope, item: &Type) -> Result<Tensor<'s>> {
        let ty = item.with_dims(&[&[self.capacity], &item.dims[..]].concat());
        limits::check_shape(&ty.dims)?;
        let buffer = scope.read(self.buffer, Some(&ty)).expect("the type is given");
        require!(
            buffer.ty() == ty,
            "a list of {} is given a {item}: items of several shapes are not supported",
            Type::new(buffer.element(), &buffer.dims()[1..])
        );
        Ok(buffer)
    }

    pub(super) fn holding(&self, buffer: Cell) -> Self {
        Self { buffer, items: Items::Various, ..self.clone() }
    }

    pub(super) fn resized(&self, scope: &Scope, capacity: usize) -> Self {
        if capacity == self.capacity {
            return self.clone();
        }
        let buffer = scope.read(self.buffer, None).map(|buffer| {
            let mut padding = vec![Padding::default(); buffer.rank()];
            padding[0].high = capacity as i64 - self.capacity as i64;
            buffer.pad(0, &padding)
        });
        Self { buffer: scope.keep(buffer), capacity, ..self.clone() }
    }

    /// Fills in the sizes that are still open.
    fn shaped(mut self, more: Option<Integers>) -> Self {
        match (&mut self.shape, more) {
            (Some(shape), Some(more)) => {
                shape.iter_mut().zip(more).filter(|(size, _)| **size < 0).for_each(|(s, n)| *s = n);
            }
            (shape, more) => *shape = shape.take().or(more),
        }
        self
    }

    fn buffer<'s>(&self, scope: &'s Scope) -> Result<Tensor<'s>> {
        let declared = || Some(Type::new(self.element?, &sizes("", self.shape.as_ref()?).ok()?));
        let item = self.item_type(scope).or_else(declared);
        self.contents(scope, &item.ok_or_else(|| Error::new(UNKNOWN_ITEMS))?)
    }
}

fn list_of(op: &Source, handle: Tensor) -> Result<List> {
    match op.scope.object(handle) {
        Some(Object::List(list)) => {
            Ok(List { element: list.element.or(stated_element(op)), ..list })
        }
        other => Err(expected("a list", other)),
    }
}

/// An attribute says it in a graph, and the type of the last result may in text.
fn stated_element(op: &Source) -> Option<ElementType> {
    let is_item = |name| op.op.name.contains(name);
    let named = ["element_dtype", "dtype"].iter().find_map(|name| match op.get(name)? {
        Attribute::Type(crate::source::Type::Scalar(Element::Plain(element))) => Some(*element),
        _ => None,
    });
    let declared = || op.result_types().last()?.as_tensor()?.storage().ok();
    named.or_else(|| {
        declared()
            .filter(|_| ["GetItem", "Pop", "Stack", "Gather", "Read"].into_iter().any(is_item))
    })
}

fn yields<'b>(op: &Source<'b>, list: List) -> Result<Tensors<'b>> {
    only(op.scope.handle(Object::List(list)))
}

/// A scalar stands for an unknown rank.
fn declared_shape(op: &Source, shape: Tensor) -> Option<Integers> {
    op.const_integers(shape, "").ok().filter(|_| shape.rank() == 1)
}

fn size<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<usize> {
    Ok(sizes("size", &[op.count(x, "the size of a list")?])?[0])
}

fn known_len(op: &Source, list: &List) -> Result<usize> {
    let message = "the length of this list depends on data, which is not supported";
    list.known_len(op.scope).ok_or_else(|| Error::new(message))
}

fn length<'b>(op: &Source<'b>, handle: Tensor) -> Result<Tensors<'b>> {
    let list = list_of(op, handle)?;
    let known = list.known_len(op.scope).map(|length| op.builder.integer(I32, length as i128));
    only(known.unwrap_or_else(|| list.len(op.scope)))
}

fn reserved(op: &Source, shape: Option<Integers>, length: usize) -> Result<List> {
    require!(i32::try_from(length).is_ok(), "a list cannot have {length} items");
    Ok(List {
        element: stated_element(op),
        shape,
        buffer: op.scope.keep(None),
        capacity: length,
        length: Length::Known(length),
        items: Items::Various,
        is_bounded: false,
        in_loop: None,
    })
}

fn from_tensor<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<List> {
    let x = op.scope.value(x)?;
    require!(x.rank() > 0, "expected a tensor with an axis to take items from, found {}", x.ty());
    Ok(reserved(op, None, x.dim(0))?.holding(op.scope.keep(Some(x))))
}

fn check_indices<'b>(op: &Source<'b>, list: &List, indices: Tensor<'b>) -> Result<()> {
    op.check_ranges("list index", op.scope.value(indices)?, list.len(op.scope));
    Ok(())
}

/// Where an item starts in the buffer.
fn starts<'b>(op: &Source<'b>, index: Tensor<'b>, rank: usize) -> Result<Vec<Tensor<'b>>> {
    let index = op.scope.value(index)?;
    require!(
        index.len() == 1 && index.element().is_integer(),
        "expected an index, found {}",
        index.ty()
    );
    let mut starts = vec![op.builder.integer(index.element(), 0); rank];
    starts[0] = index.reshape(&[]);
    Ok(starts)
}

fn read<'b>(op: &Source<'b>, list: &List, index: Tensor<'b>) -> Result<Tensor<'b>> {
    check_indices(op, list, index)?;
    get(op, list, index)
}

fn write<'b>(op: &Source<'b>, list: List, index: Tensor<'b>, item: Tensor<'b>) -> Result<List> {
    check_indices(op, &list, index)?;
    set(op, list, index, item)
}

fn get<'b>(op: &Source<'b>, list: &List, index: Tensor<'b>) -> Result<Tensor<'b>> {
    if let Items::All(item) = &list.items {
        return Ok(op.builder.constant(item.clone()));
    }
    let buffer = list.buffer(op.scope)?;
    let (mut sizes, starts) = (buffer.dims(), starts(op, index, buffer.rank())?);
    sizes[0] = 1;
    Ok(match list.capacity {
        0 => op.builder.zeros(&buffer.ty().with_dims(&sizes[1..])),
        _ => buffer.dynamic_slice(&starts, &sizes).remove_axis(0),
    })
}

fn set<'b>(op: &Source<'b>, list: List, index: Tensor<'b>, item: Tensor<'b>) -> Result<List> {
    let item = op.scope.value(item)?;
    let mut buffer = list.contents(op.scope, &item.ty())?;
    let starts = starts(op, index, buffer.rank())?;
    if list.capacity > 0 {
        buffer = buffer.dynamic_update_slice(item.insert_axis(0), &starts);
    }
    Ok(list.holding(op.scope.keep(Some(buffer))))
}

/// The list made long enough for `indices`, unless its size is fixed.
fn reaching<'b>(op: &Source<'b>, mut list: List, indices: Tensor<'b>) -> Result<List> {
    if list.is_bounded || indices.is_empty() {
        return Ok(list);
    }
    let reach = indices.reshape(&[indices.len()]).reduce_max(&[0]).convert(I32) + 1;
    let length = list.len(op.scope).max(reach);
    if let Some(usage) = &mut list.in_loop {
        usage.grows = true;
        return Ok(List { length: Length::Varying(op.scope.keep(Some(length))), ..list });
    }
    let length = size(op, length)?;
    let resized = list.resized(op.scope, length.max(list.capacity));
    Ok(List { length: Length::Known(length), ..resized })
}

fn push<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [list, item] = op.operands()?;
    let mut list = list_of(op, list)?;
    require!(
        !matches!(op.scope.object(item), Some(Object::List(_) | Object::Optional(_))),
        "lists of lists or optionals are not supported: the gradient of a loop or a conditional \
         inside a loop needs them"
    );
    let end = list.len(op.scope);
    let (length, most) = match list.length {
        Length::Known(length) => (Length::Known(length + 1), length + 1),
        Length::Varying(_) => (Length::Varying(op.scope.keep(Some(end + 1))), list.capacity + 1),
    };
    match &mut list.in_loop {
        _ if list.is_bounded => {
            let message = format!("the list is full: it may have {} items", list.capacity);
            op.check(end.lt(list.capacity), message, &[]);
        }
        Some(usage) => usage.grows = true,
        None => list = list.resized(op.scope, most.max(list.capacity)),
    }
    let items = list.items.join(&op.scope.shape_value(item).map_or(Items::Various, Items::All));
    yields(op, List { length, items, ..set(op, list, end, item)? })
}

fn pop<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [list, shape] = op.operands()?;
    let mut list = list_of(op, list)?.shaped(declared_shape(op, shape));
    let last = list.len(op.scope) - 1;
    op.check(last.ge(0), "the list is empty, so it has no last item", &[]);
    let item = get(op, &list, last)?;
    list.length = match list.length {
        Length::Known(length) => Length::Known(length.saturating_sub(1)),
        Length::Varying(_) => Length::Varying(op.scope.keep(Some(last))),
    };
    list.in_loop.iter_mut().for_each(|usage| usage.shrinks = true);
    Ok([op.scope.handle(Object::List(list)), item][..].into())
}

fn stack<'b>(op: &Source<'b>, list: &List) -> Result<Tensor<'b>> {
    Ok(list.buffer(op.scope)?.slice_axis(0, 0..known_len(op, list)?))
}

/// The items joined along their first axis, and the size of that axis in each.
fn concatenate<'b>(op: &Source<'b>, handle: Tensor) -> Result<Tensors<'b>> {
    let stacked = stack(op, &list_of(op, handle)?)?;
    let [count, rows, ref rest @ ..] = stacked.dims()[..] else {
        return Err(Error::new("scalars cannot be concatenated"));
    };
    let lengths = op.builder.integer(I64, rows as i128).broadcast_to(&[count]);
    Ok([stacked.reshape(&[&[count * rows], rest].concat()), lengths][..].into())
}

/// The inverse of [`concatenate`], as a tensor.
fn split<'b>(op: &Source<'b>, x: Tensor<'b>, lengths: Tensor<'b>) -> Result<Tensor<'b>> {
    let (known, count) = (op.constant(lengths, "the lengths")?, lengths.len());
    let rows = x.dim(0) / count.max(1);
    require!(
        x.rank() > 0 && known.i128s().all(|length| length == rows as i128),
        "items of several shapes are not supported"
    );
    Ok(x.reshape(&[&[count, rows], &x.dims()[1..]].concat()))
}

/// Whether the indices are those of a whole buffer, in order.
fn is_whole(op: &Source, list: &List, indices: Tensor) -> bool {
    indices.dims()[..] == [list.capacity]
        && op
            .builder
            .evaluate(indices)
            .is_some_and(|known| known.i128s().eq(0..list.capacity as i128))
}

fn gather<'b>(op: &Source<'b>, list: &List, indices: Tensor<'b>) -> Result<Tensors<'b>> {
    let buffer = list.buffer(op.scope)?;
    check_indices(op, list, indices)?;
    only(if is_whole(op, list, indices) {
        buffer
    } else {
        indexing::gather(buffer, indices, 0, 0)?
    })
}

fn scatter<'b>(
    op: &Source<'b>,
    list: List,
    indices: Tensor<'b>,
    items: Tensor<'b>,
) -> Result<List> {
    let items = op.scope.value(items)?;
    require!(
        items.rank() > 0 && indices.dims()[..] == [items.dim(0)],
        "expected an item for each index"
    );
    check_indices(op, &list, indices)?;
    let buffer = list.contents(op.scope, &items.ty().with_dims(&items.dims()[1..]))?;
    let buffer = if is_whole(op, &list, indices) {
        items
    } else {
        scatter_rows(buffer, indices, items, None)?
    };
    Ok(list.holding(op.scope.keep(Some(buffer))))
}

fn scatter_into_new<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [items, indices, _, ref length @ ..] = op.operands[..] else {
        return Err(Error::new("expected at least 3 operands"));
    };
    let length = length.first().map_or(Ok(-1), |&length| op.count(length, "the size of a list"))?;
    let list = match usize::try_from(length) {
        Ok(length) => reserved(op, None, length)?,
        Err(_) => reaching(op, reserved(op, None, 0)?, indices)?,
    };
    yields(op, scatter(op, list, indices, items)?)
}

/// Adds the operands item by item.
pub fn sum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let lists = op.operands.iter().map(|&x| list_of(op, x)).collect::<Result<Vec<_>>>()?;
    // One that a loop carries may be more than the zeros that it starts as.
    let mut sum = lists.iter().find(|list| list.in_loop.is_some()).unwrap_or(&lists[0]).clone();
    if let Some(item) = lists.iter().find_map(|list| list.item_type(op.scope)) {
        let terms =
            lists.iter().map(|list| list.resized(op.scope, sum.capacity).contents(op.scope, &item));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        sum = sum.holding(op.scope.keep(terms.into_iter().reduce(|a, b| a + b)));
    }
    Ok(op.scope.handle(Object::List(sum)))
}
