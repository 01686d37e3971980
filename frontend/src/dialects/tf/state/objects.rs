//! What some ops on tensors do with other values. Each function is the shortcut of a row.

use hlo::Result;

use super::{lists, only};
use crate::lower::{Kept, Object, Scope, Source, Value, Values};
use crate::source::Attribute;

type Results<'b> = Result<Option<Values<'b>>>;

fn first_object(op: &Source) -> Option<Object> {
    op.values.iter().find_map(|&value| op.scope.object(value))
}

pub fn constant<'b>(op: &Source<'b>) -> Results<'b> {
    let object = match op.get("value") {
        Some(Attribute::String(text)) => Object::Text(String::from_utf8_lossy(text).into()),
        Some(Attribute::Opaque(_)) => Object::Opaque,
        _ => return Ok(None),
    };
    only(op.scope.new_object(object)).map(Some)
}

/// A reference to a variable is read instead.
pub fn identity<'b>(op: &Source<'b>) -> Results<'b> {
    Ok(match first_object(op) {
        Some(Object::Variable(variable)) if variable.is_reference => None,
        object => object.map(|_| op.values.clone()),
    })
}

pub fn identities<'b>(op: &Source<'b>) -> Results<'b> {
    Ok(first_object(op).map(|_| op.values.clone()))
}

/// A resource may be cast to a type that says more or less about its value.
pub fn cast<'b>(op: &Source<'b>) -> Results<'b> {
    match first_object(op) {
        Some(Object::Variable(_)) => identity(op),
        _ => Ok(None),
    }
}

pub fn sum<'b>(op: &Source<'b>) -> Results<'b> {
    matches!(first_object(op), Some(Object::List(_))).then(|| lists::sum(op)).transpose()
}

pub fn zeros_like<'b>(op: &Source<'b>) -> Results<'b> {
    let is_container = matches!(first_object(op), Some(Object::List(_) | Object::Optional(_)));
    is_container.then(|| only(zeroed(op.scope, op.values[0]))).transpose()
}

fn zeroed<'b>(scope: &'b Scope, value: Value<'b>) -> Value<'b> {
    match (value, scope.object(value)) {
        (Value::Tensor(x), _) => scope.builder.zeros(x.ty()).into(),
        (_, Some(Object::List(list))) => {
            let buffer = scope.read(list.buffer, None).map(|x| scope.builder.zeros(x.ty()));
            scope.new_object(Object::List(list.holding(scope.keep(buffer))))
        }
        (_, Some(Object::Optional(Some(parts)))) => {
            let part = |part: Kept| {
                scope.recall(part).map_or(part, |x| scope.keep_value(zeroed(scope, x)))
            };
            scope.new_object(Object::Optional(Some(parts.into_iter().map(part).collect())))
        }
        _ => value,
    }
}
