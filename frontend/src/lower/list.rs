//! A list of tensors, as branches and loops carry it. An item that was never set is zeros.

use hlo::ElementType::I32;
use hlo::ops::Padding;
use hlo::{Dim, ElementType, Error, Result, Shape, Sizes, Tensor, require};

use super::{Cell, Scope, induction};
use crate::limits;

pub(super) const UNKNOWN_ITEMS: &str =
    "the shape of this list's items is not known here: give the list a full `element_shape`";

/// Items of one shape, stacked in a buffer.
#[derive(Clone)]
pub struct List {
    pub element: Option<ElementType>,
    /// What is declared of an item's sizes, with -1 for those left unknown.
    pub shape: Option<Sizes>,
    pub buffer: Cell,
    pub capacity: Dim,
    pub length: Length,
    pub items: Items,
    /// Whether the model promises never to exceed the capacity.
    pub is_bounded: bool,
    /// Set while a loop carries the list, so that its capacity cannot change.
    pub in_loop: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Known(Dim),
    Varying(Cell),
}

/// Gradients keep shapes in lists, and need them back as constants.
#[derive(Clone, PartialEq)]
pub enum Items {
    None,
    All(super::ShapeValue),
    Various,
}

/// What a loop's body has done to a list.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub grows: bool,
    pub shrinks: bool,
}

impl Items {
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only.clone(),
            _ if self == other => self.clone(),
            _ => Self::Various,
        }
    }
}

impl List {
    pub fn len<'s>(&self, scope: &'s Scope) -> Tensor<'s> {
        match self.length {
            Length::Known(length) => scope.builder.size(I32, length),
            Length::Varying(cell) => scope.read(cell, None).expect("a list has a length"),
        }
    }

    pub fn known_len(&self, scope: &Scope) -> Option<Dim> {
        let length = scope.counter_alone(self.len(scope))?;
        let evaluated = scope.builder.evaluate_sizes(length).map(|sizes| sizes[0]);
        let counted = || induction::last_value(length).filter(|length| length.is_open());
        evaluated.or_else(counted).filter(|length| !length.is_below(0))
    }

    /// Why the length is not known: an open size, or else data, as `message` says.
    pub fn unknown_len(&self, scope: &Scope, message: &str) -> Error {
        let length = scope.counter_alone(self.len(scope));
        match length.and_then(|length| scope.builder.open_size_behind(length)) {
            Some(size) => Error::needs_number(size).within("the length of a list"),
            None => Error::new(message),
        }
    }

    /// The type of the items, once there has been one.
    pub fn item_type(&self, scope: &Scope) -> Option<Shape> {
        scope
            .read(self.buffer, None)
            .map(|buffer| Shape::new(buffer.element(), &buffer.sizes()[1..]))
    }

    /// The buffer, whose items must be of this type.
    pub fn contents<'s>(&self, scope: &'s Scope, item: &Shape) -> Result<Tensor<'s>> {
        let ty = item.with_dims(&[&[self.capacity], &item.dims[..]].concat());
        limits::check_shape(&ty.dims)?;
        let buffer = scope.read(self.buffer, Some(&ty)).expect("the type is given");
        require!(
            buffer.ty().equals(&ty)?,
            "a list of {} is given a {item}: items of several shapes are not supported",
            Shape::new(buffer.element(), &buffer.sizes()[1..])
        );
        Ok(buffer)
    }

    pub fn holding(&self, buffer: Cell) -> Self {
        Self { buffer, items: Items::Various, ..self.clone() }
    }

    pub fn resized(&self, scope: &Scope, capacity: Dim) -> Self {
        if capacity == self.capacity {
            return self.clone();
        }
        let buffer = scope.read(self.buffer, None).map(|buffer| {
            let mut padding = vec![Padding::default(); buffer.rank()];
            padding[0].high = capacity - self.capacity;
            buffer.pad(0, &padding)
        });
        Self { buffer: scope.keep(buffer), capacity, ..self.clone() }
    }

    /// Fills in the sizes that are still unknown.
    pub fn shaped(mut self, more: Option<Sizes>) -> Self {
        match (&mut self.shape, more) {
            (Some(shape), Some(more)) => {
                shape
                    .iter_mut()
                    .zip(more)
                    .filter(|(size, _)| size.is_below(0))
                    .for_each(|(s, n)| *s = n);
            }
            (shape, more) => *shape = shape.take().or(more),
        }
        self
    }

    pub fn buffer<'s>(&self, scope: &'s Scope) -> Result<Tensor<'s>> {
        let shape = self.shape.as_ref().filter(|shape| !shape.iter().any(|size| size.is_below(0)));
        let item = self.item_type(scope).or_else(|| Some(Shape::new(self.element?, shape?)));
        self.contents(scope, &item.ok_or_else(|| Error::new(UNKNOWN_ITEMS))?)
    }
}
