//! What a source value stands for while it is lowered: a tensor of HLO, or an object.

use hlo::{Error, Result, Tensor};
use smallvec::SmallVec;

use super::{Cell, Handle, Object, Scope};

#[derive(Clone, Copy, PartialEq)]
pub enum Value<'b> {
    Tensor(Tensor<'b>),
    Object(Handle),
}

pub type Tensors<'b> = SmallVec<[Tensor<'b>; 4]>;
pub type Values<'b> = SmallVec<[Value<'b>; 4]>;

/// A value that an object holds, which any scope within its own can recall.
#[derive(Clone, Copy)]
pub enum Kept {
    Tensor(Cell),
    Object(Handle),
}

impl<'b> From<Tensor<'b>> for Value<'b> {
    fn from(tensor: Tensor<'b>) -> Self {
        Self::Tensor(tensor)
    }
}

impl<'b> Value<'b> {
    pub fn as_tensor(self) -> Option<Tensor<'b>> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

pub fn to_values<'b>(tensors: impl IntoIterator<Item = Tensor<'b>>) -> Values<'b> {
    tensors.into_iter().map(Value::Tensor).collect()
}

/// The error for a value that is `found`, or a tensor if that is nothing.
pub fn expected(what: &str, found: Option<Object>) -> Error {
    let found = found.as_ref().map_or("a tensor", Object::describe);
    Error::new(format!("expected {what}, found {found}"))
}

impl Scope<'_> {
    /// The tensor itself, or the value of a reference to a variable.
    pub fn tensor<'s>(&'s self, value: Value<'s>) -> Result<Tensor<'s>> {
        match (value, self.object(value)) {
            (Value::Tensor(tensor), _) => Ok(tensor),
            (_, Some(Object::Variable(variable))) if variable.is_reference => self.load(&variable),
            (_, Some(Object::Cut(cut))) => Ok(cut.rows(self)),
            (_, other) => Err(expected("a tensor of numbers", other)),
        }
    }

    pub fn tensors<'s>(&'s self, values: &[Value<'s>]) -> Result<Tensors<'s>> {
        values.iter().map(|&value| self.tensor(value)).collect()
    }

    /// As [`Self::import`]. An object is the same in every scope.
    pub fn import_value(&self, depth: usize, value: Value) -> Value<'_> {
        match value {
            Value::Tensor(tensor) => self.import(depth, tensor.value).into(),
            Value::Object(handle) => Value::Object(handle),
        }
    }

    pub fn keep_value(&self, value: Value) -> Kept {
        match value {
            Value::Tensor(tensor) => Kept::Tensor(self.keep(Some(tensor))),
            Value::Object(handle) => Kept::Object(handle),
        }
    }

    /// Nothing, where [`Self::read`] gives nothing.
    pub fn recall(&self, kept: Kept) -> Option<Value<'_>> {
        match kept {
            Kept::Tensor(cell) => self.read(cell, None).map(Value::Tensor),
            Kept::Object(handle) => Some(Value::Object(handle)),
        }
    }
}
