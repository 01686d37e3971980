//! A list of tensors, as branches and loops carry it. An item that was never set is zeros.

use hlo::ElementType::{I32, I64};
use hlo::{Axes, Dim, ElementType, Error, Result, Shape, Sizes, Tensor, require};

use super::{Capacity, Cell, Mark, Scope, induction};
use crate::limits;

pub(super) const UNKNOWN_ITEMS: &str =
    "the shape of this list's items is not known here: give the list a full `element_shape`";

/// Items stacked in a buffer.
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
    /// The capacity, if it is there for a length that loops raise by an unknown amount.
    pub room: Option<Capacity>,
    pub ragged: Option<Ragged>,
}

/// Items of several shapes, each of which is padded to the buffer's.
#[derive(Clone)]
pub struct Ragged {
    /// Of an item. On the others, all have the buffer's size.
    pub axes: Axes,
    /// The sizes that loops have made room for, among those of the buffer.
    pub rooms: Vec<Capacity>,
    /// A row for each item, with its size on each of its axes.
    pub sizes: Cell,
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
#[derive(Clone)]
pub struct Usage {
    pub grows: bool,
    pub shrinks: bool,
    /// Where the outermost loop that carries the list began.
    pub start: Mark,
    /// The type of an item that the buffer could not take, and the axes that kept it out.
    pub misfit: Option<(Shape, Axes)>,
}

impl Usage {
    pub fn join(self, other: &Self) -> Self {
        let (grows, shrinks) = (self.grows | other.grows, self.shrinks | other.shrinks);
        Self { grows, shrinks, misfit: self.misfit.or(other.misfit.clone()), ..self }
    }
}

/// The axes on which two items may differ. Sizes of the arguments are made equal instead.
pub(super) fn misfits(a: &Shape, b: &Shape) -> Result<Axes> {
    require!(a.element == b.element && a.rank() == b.rank(), "a list of {a} is given a {b}");
    let mut axes = Axes::new();
    for (axis, (&a, &b)) in a.dims.iter().zip(&b.dims).enumerate() {
        if (a - b).depends_on_data() || !a.equals(b)? {
            axes.push(axis);
        }
    }
    Ok(axes)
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
            "a list of {} is given a {item}",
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
        let resized = |cell| {
            scope.keep(
                scope
                    .read(cell, None)
                    .map(|x| x.padded_to(&[&[capacity], &x.sizes()[1..]].concat())),
            )
        };
        let ragged =
            self.ragged.clone().map(|ragged| Ragged { sizes: resized(ragged.sizes), ..ragged });
        Self { buffer: resized(self.buffer), capacity, room: None, ragged, ..self.clone() }
    }

    /// The table of a ragged list.
    pub fn item_sizes<'s>(&self, scope: &'s Scope) -> Option<Tensor<'s>> {
        scope.read(self.ragged.as_ref()?.sizes, None)
    }

    /// The list with a buffer for items of this type, which they need not fill on `axes`.
    pub fn widened(&self, scope: &Scope, item: &Shape, axes: &[usize]) -> Result<Self> {
        if axes.is_empty() {
            return Ok(self.clone());
        }
        let unset = (0..item.rank())
            .map(|axis| if axes.contains(&axis) { Dim::ZERO } else { item.dims[axis] });
        let own = self.item_type(scope).unwrap_or_else(|| item.with_dims(&Sizes::from_iter(unset)));
        let table = || {
            scope.builder.sizes(I64, &own.dims).broadcast_to(&[self.capacity, own.rank().into()])
        };
        let sizes = scope.keep(Some(self.item_sizes(scope).unwrap_or_else(table)));
        let buffer =
            self.contents(scope, &own)?.padded_to(&[&[self.capacity], &item.dims[..]].concat());
        let (earlier, rooms) =
            self.ragged.clone().map(|ragged| (ragged.axes, ragged.rooms)).unwrap_or_default();
        let axes =
            (0..item.rank()).filter(|axis| axes.contains(axis) || earlier.contains(axis)).collect();
        Ok(Self {
            buffer: scope.keep(Some(buffer)),
            ragged: Some(Ragged { axes, rooms, sizes }),
            ..self.clone()
        })
    }

    /// The list with a buffer that takes an item of this type. A loop's cannot change: there the answer is
    /// false, and the list asks the loop for another.
    pub fn admit(&mut self, scope: &Scope, item: &Shape) -> Result<bool> {
        for (declared, size) in self.shape.iter().flatten().zip(&item.dims) {
            if declared.fixed().is_some() && size.depends_on_data() {
                size.equals(declared)?;
            }
        }
        let mut stored = self.item_type(scope);
        let mut axes = stored.as_ref().map_or(Ok(Axes::new()), |stored| misfits(stored, item))?;
        let Some(usage) = &mut self.in_loop else {
            if let Some(stored) = &mut stored {
                axes.iter()
                    .for_each(|&axis| stored.dims[axis] = stored.dims[axis].max(item.dims[axis]));
                *self = self.widened(scope, stored, &axes)?;
            }
            return Ok(true);
        };
        match stored.zip(self.ragged.as_ref()) {
            Some((stored, ragged)) => axes.retain(|&mut axis| {
                let room = ragged.rooms.iter().find(|room| room.last == stored.dims[axis]);
                let room = room.filter(|_| ragged.axes.contains(&axis));
                room.inspect(|room| scope.make_room(item.dims[axis], room)).is_none()
            }),
            None => {
                axes.extend((0..item.rank()).filter(|&axis| usage.start.precedes(item.dims[axis])))
            }
        }
        let fits = axes.is_empty();
        usage.misfit = usage.misfit.take().or((!fits).then(|| (item.clone(), axes)));
        Ok(fits)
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
