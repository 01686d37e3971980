//! What a loop's body appends to a value is written into that value's buffer, and the longer value is
//! read from there. So a step copies only what is new, even if it goes on to read all of it.

use std::cell::RefCell;

use hlo::ElementType::I64;
use hlo::ops::Concatenate;
use hlo::{Dim, Tensor, Value};
use rustc_hash::FxHashMap;

use super::{Capacity, Scope};

/// Axes, each with its capacity.
type Growing = Vec<(usize, Capacity)>;

/// The state of one scope.
#[derive(Default)]
pub(super) struct Appending {
    /// For a value that is the start of a buffer: the buffer, and the axes that grow.
    buffers: RefCell<FxHashMap<Value, (Value, Growing)>>,
    /// Values as they are read from a later state of their buffer, so that the earlier one is free.
    renamed: RefCell<FxHashMap<Value, Value>>,
}

impl Appending {
    pub fn latest(&self, mut value: Value) -> Value {
        while let Some(&later) = self.renamed.borrow().get(&value) {
            value = later;
        }
        value
    }
}

/// Whether `after` is `before` with more at the ends of its axes.
pub(super) fn extends(after: Tensor, before: Tensor) -> bool {
    let head =
        |x: &Tensor<'_>| x.as_variadic::<Concatenate>(usize::MAX).map(|(_, parts)| parts[0].value);
    let heads = std::iter::successors(head(&after), |&value| head(&after.builder.tensor(value)));
    heads.into_iter().any(|value| value == before.value)
}

impl Scope<'_> {
    pub(super) fn append_in_place(&self, x: Tensor, buffer: Tensor, axes: Growing) {
        self.appending.buffers.borrow_mut().insert(x.value, (buffer.value, axes));
    }

    /// The buffer that starts with `x`, if appending has made it.
    pub(super) fn buffer_of(&self, x: Tensor) -> Option<Tensor<'_>> {
        self.appending.buffers.borrow().get(&x.value).map(|own| self.builder.tensor(own.0))
    }

    /// The result of an op, which is read from a buffer if it appends to one.
    pub(super) fn appended<'s>(&'s self, x: Tensor<'s>) -> Tensor<'s> {
        let mut buffers = self.appending.buffers.borrow_mut();
        let joined = (!buffers.is_empty()).then(|| x.as_variadic(usize::MAX)).flatten();
        let Some((Concatenate { axis }, parts)) = joined else { return x };
        let Some((buffer, axes)) = buffers.get(&parts[0].value).cloned() else { return x };
        let Some((_, capacity)) = axes.iter().find(|own| own.0 == axis) else { return x };
        self.make_room(x.size(axis), capacity);
        let start =
            |own| self.builder.size(I64, if own == axis { parts[0].size(axis) } else { Dim::ZERO });
        let (tail, starts) =
            (self.builder.concatenate(&parts[1..], axis), Vec::from_iter((0..x.rank()).map(start)));
        let buffer = self.builder.tensor(buffer).dynamic_update_slice(tail, &starts);
        let [head, whole] = [parts[0], x].map(|own| buffer.cropped(&own.sizes()));
        buffers.remove(&parts[0].value);
        buffers.insert(whole.value, (buffer.value, axes));
        self.appending.renamed.borrow_mut().insert(parts[0].value, head.value);
        whole
    }
}
