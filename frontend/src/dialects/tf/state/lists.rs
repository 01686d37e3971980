//! TensorLists, and the TensorArrays of TensorFlow 1, whose flow value stands for their contents.

use hlo::ElementType::I32;
use hlo::{Dim, ElementType, Error, Result, Sizes, Tensor, require};

use super::{Lowering, on_values, only};
use crate::dialects::lists::{self, gather, reaching, read, scatter, stack, write};
use crate::lower::{
    Items, Length, List, Object, OnValues, Source, Value, Values, expected, to_values,
};
use crate::source::{Attribute, Element};

pub const OPS: &[Lowering] = &[
    on_values("TensorListReserve", |op| {
        let [shape, length] = op.values()?;
        yields(op, reserved(op, declared_shape(op, shape), size(op, length)?)?)
    }),
    on_values("EmptyTensorList", |op| {
        let [shape, most] = op.values()?;
        let most = op
            .builder
            .evaluate_sizes(op.tensor(most)?)
            .and_then(|most| most.first().copied())
            .filter(|most| !most.is_below(0));
        let list = reserved(op, declared_shape(op, shape), most.unwrap_or_default())?;
        let (length, items) = (Length::Known(Dim::ZERO), Items::None);
        yields(op, List { length, items, is_bounded: most.is_some(), ..list })
    }),
    on_values("TensorListFromTensor", |op| {
        yields(op, from_tensor(op, op.tensor(op.values::<2>()?[0])?)?)
    }),
    on_values("TensorListGetItem", |op| {
        let [list, index, shape] = op.values()?;
        let index = op.tensor(index)?;
        only(read(op, &list_of(op, list)?.shaped(declared_shape(op, shape)), index)?)
    }),
    on_values("TensorListSetItem", |op| {
        let [list, index, item] = op.values()?;
        let (index, item) = (op.tensor(index)?, op.tensor(item)?);
        let mut list = list_of(op, list)?;
        if op.flag_or("resize_if_index_out_of_bounds", false)? {
            list = reaching(op, list, index)?;
        }
        yields(op, write(op, list, index, item)?)
    }),
    on_values("TensorListPushBack", push),
    on_values("TensorListPopBack", pop),
    on_values("TensorListStack", |op| {
        let [list, shape] = op.values()?;
        let mut list = list_of(op, list)?.shaped(declared_shape(op, shape));
        if let Ok(length) = usize::try_from(op.integer_or("num_elements", -1)?) {
            let found = list.len(op.scope);
            op.check(
                found.eq(length),
                format!("expected a list of {length}, found {{}} items"),
                &[found],
            );
            if let Length::Varying(_) = list.length {
                list.length = Length::Known(length.into());
            }
        }
        only(stack(op, &list)?)
    }),
    on_values("TensorListConcat", |op| concatenate(op, op.first_and_rest()?.0)),
    on_values("TensorListConcatV2", |op| concatenate(op, op.first_and_rest()?.0)),
    on_values("TensorListSplit", |op| {
        let [x, _, lengths] = op.values()?;
        yields(op, lists::split(op, op.tensor(x)?, op.tensor(lengths)?)?)
    }),
    on_values("TensorListGather", |op| {
        let [list, indices, shape] = op.values()?;
        let indices = op.tensor(indices)?;
        only(gather(op, &list_of(op, list)?.shaped(declared_shape(op, shape)), indices)?)
    }),
    on_values("TensorListScatter", scatter_into_new),
    on_values("TensorListScatterV2", scatter_into_new),
    on_values("TensorListScatterIntoExistingList", |op| {
        let [list, items, indices] = op.values()?;
        let (items, indices) = (op.tensor(items)?, op.tensor(indices)?);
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
    on_values("TensorListResize", |op| {
        let [list, length] = op.values()?;
        let (list, length) = (list_of(op, list)?, size(op, length)?);
        let kept = list.resized(op.scope, length.min(lists::len(op, &list)));
        let (items, resized) = (Items::Various, kept.resized(op.scope, length));
        yields(op, List { length: Length::Known(length), items, ..resized })
    }),
    on_values("TensorListLength", |op| length(op, op.values::<1>()?[0])),
    on_values("TensorListElementShape", |op| {
        let (list, element) =
            (list_of(op, op.values::<1>()?[0])?, op.element_or("shape_type", I32)?);
        let actual = list.item_type(op.scope).map(|ty| ty.dims);
        only(match actual.or(list.shape) {
            Some(sizes) => op.builder.sizes(element, &sizes),
            None => op.builder.integer(element, -1),
        })
    }),
];

const fn on_array(name: &'static str, rule: OnValues) -> Lowering {
    on_values(name, rule).stateful()
}

pub const ARRAYS: &[Lowering] = &[
    on_array("TensorArrayV3", |op| {
        let shape =
            op.get("element_shape").and_then(Attribute::integers).map(|sizes| Dim::all(&sizes));
        let list = reserved(op, shape, size(op, op.values::<1>()?[0])?)?;
        let is_bounded = !op.flag_or("dynamic_size", false)?;
        let flow = op.scope.new_object(Object::List(List { is_bounded, ..list }));
        Ok([op.scope.new_object(Object::Opaque), flow][..].into())
    }),
    on_array("TensorArrayReadV3", |op| {
        let [_, index, flow] = op.values()?;
        let index = op.tensor(index)?;
        only(read(op, &list_of(op, flow)?, index)?)
    }),
    on_array("TensorArrayWriteV3", |op| {
        let [_, index, item, flow] = op.values()?;
        let (index, item) = (op.tensor(index)?, op.tensor(item)?);
        yields(op, write(op, reaching(op, list_of(op, flow)?, index)?, index, item)?)
    }),
    on_array("TensorArrayGatherV3", |op| {
        let [_, indices, flow] = op.values()?;
        let indices = op.tensor(indices)?;
        let shape =
            op.get("element_shape").and_then(Attribute::integers).map(|sizes| Dim::all(&sizes));
        only(gather(op, &list_of(op, flow)?.shaped(shape), indices)?)
    }),
    on_array("TensorArrayScatterV3", |op| {
        let [_, indices, items, flow] = op.values()?;
        let (indices, items) = (op.tensor(indices)?, op.tensor(items)?);
        yields(op, scatter(op, reaching(op, list_of(op, flow)?, indices)?, indices, items)?)
    }),
    on_array("TensorArrayConcatV3", |op| concatenate(op, op.values::<2>()?[1])),
    on_array("TensorArraySplitV3", |op| {
        let [_, x, lengths, flow] = op.values()?;
        let is_bounded = list_of(op, flow)?.is_bounded;
        yields(op, List { is_bounded, ..lists::split(op, op.tensor(x)?, op.tensor(lengths)?)? })
    }),
    on_array("TensorArraySizeV3", |op| length(op, op.values::<2>()?[1])),
    on_array("TensorArrayCloseV3", |_| Ok(Values::new())),
];

fn list_of(op: &Source, handle: Value) -> Result<List> {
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

fn yields<'b>(op: &Source<'b>, list: List) -> Result<Values<'b>> {
    only(op.scope.new_object(Object::List(list)))
}

/// A scalar stands for an unknown rank.
fn declared_shape(op: &Source, shape: Value) -> Option<Sizes> {
    let shape = shape.as_tensor()?;
    op.open_integers(shape, "").ok().filter(|_| shape.rank() == 1)
}

fn size<'b>(op: &Source<'b>, x: Value<'b>) -> Result<Dim> {
    lists::size(op, op.tensor(x)?)
}

fn length<'b>(op: &Source<'b>, handle: Value) -> Result<Values<'b>> {
    let list = list_of(op, handle)?;
    let known = list.known_len(op.scope).map(|length| op.builder.size(I32, length));
    only(known.unwrap_or_else(|| list.len(op.scope)))
}

fn reserved(op: &Source, shape: Option<Sizes>, length: Dim) -> Result<List> {
    lists::reserved(op, stated_element(op), shape, length)
}

fn from_tensor<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<List> {
    require!(x.rank() > 0, "expected a tensor with an axis to take items from, found {}", x.ty());
    Ok(reserved(op, None, x.size(0))?.holding(op.scope.keep(Some(x))))
}

fn push<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [list, item] = op.values()?;
    let list = list_of(op, list)?;
    require!(
        !matches!(op.scope.object(item), Some(Object::List(_) | Object::Optional(_))),
        "lists of lists or optionals are not supported: the gradient of a loop or a conditional \
         inside a loop needs them"
    );
    yields(op, lists::push(op, list, op.tensor(item)?)?)
}

fn pop<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [list, shape] = op.values()?;
    let (list, item) = lists::pop(op, list_of(op, list)?.shaped(declared_shape(op, shape)))?;
    Ok([op.scope.new_object(Object::List(list)), item.into()][..].into())
}

/// The items joined along their first axis, and the size of that axis in each.
fn concatenate<'b>(op: &Source<'b>, handle: Value) -> Result<Values<'b>> {
    let declared =
        op.get("element_shape").and_then(Attribute::integers).map(|sizes| Dim::all(&sizes));
    lists::concatenate(op, &list_of(op, handle)?.shaped(declared), 0).map(to_values)
}

fn scatter_into_new<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [items, indices, _, ref length @ ..] = op.values[..] else {
        return Err(Error::new("expected at least 3 operands"));
    };
    let (items, indices) = (op.tensor(items)?, op.tensor(indices)?);
    let length = length
        .first()
        .map(|&length| {
            let length = op.tensor(length)?;
            op.known_integer(length, "the size of a list")?
                .map_or_else(|| lists::size(op, length), Ok)
        })
        .transpose()?;
    let list = match length.filter(|length| !length.is_below(0)) {
        Some(length) => reserved(op, None, length)?,
        None => reaching(op, reserved(op, None, Dim::ZERO)?, indices)?,
    };
    yields(op, scatter(op, list, indices, items)?)
}

/// Adds the operands item by item.
pub fn sum<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let terms = op.values.iter().map(|&x| list_of(op, x)).collect::<Result<Vec<_>>>()?;
    yields(op, lists::sum(op, &terms)?)
}
