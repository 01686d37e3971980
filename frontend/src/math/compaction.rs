//! Formulas that pick some elements. How many is data: the caller makes a size of it.

use hlo::ElementType::{Bool, I32};
use hlo::ops::{Binary, Compare, Direction, Sort};
use hlo::{Builder, Dim, Result, Shape, Tensor};

use super::indexing::{index_type, scatter_rows, take};
use super::statistics::Running;

/// The true elements of a vector.
pub struct Picks<'b> {
    mask: Tensor<'b>,
    /// For each element, how many true ones come before it.
    pub ranks: Tensor<'b>,
    /// How many there are.
    pub count: Tensor<'b>,
}

/// Each element of a vector combined with all before it.
pub fn running(x: Tensor, op: Binary) -> Tensor {
    Running { axis: 0, is_exclusive: false, is_reversed: false }.total(x, op)
}

impl<'b> Picks<'b> {
    /// The mask is taken in row-major order.
    pub fn new(mask: Tensor<'b>) -> Self {
        let mask = mask.reshape(&[mask.count()]);
        let ones = mask.convert(index_type(mask.count()));
        Self { mask, ranks: running(ones, Binary::Add) - ones, count: ones.sum(&[0]) }
    }

    /// Their positions, where `count` is the size that [`Self::count`] has become.
    pub fn positions(&self, count: Dim) -> Result<Tensor<'b>> {
        let (builder, ty) = (self.mask.builder, self.ranks.ty());
        let none = builder.zeros(ty.with_dims(&[count]));
        scatter_rows(none, self.mask.select(self.ranks, -1), builder.iota(ty, 0), None)
    }
}

/// For each of the first axes, the coordinates of these row-major positions in a tensor of shape `dims`.
pub fn coordinates<'b>(positions: Tensor<'b>, dims: &[Dim]) -> Vec<Tensor<'b>> {
    let mut rest = positions;
    let next = |(axis, &size): (usize, &Dim)| {
        let own = if axis == 0 { rest } else { rest % size.max(1) };
        rest = rest / size.max(1);
        own
    };
    let mut all = Vec::from_iter(dims.iter().enumerate().rev().map(next));
    all.reverse();
    all
}

/// The rows of a matrix, grouped by their values. The two zeros are equal, and a NaN equals nothing.
pub struct Groups<'b> {
    /// The positions of the rows in ascending order of their values, and equal ones as they come.
    pub order: Tensor<'b>,
    /// For each in that order, whether it is the first of its value.
    pub starts: Tensor<'b>,
}

/// The order once it is sorted stably by a key for each row.
fn sorted<'b>(order: Tensor<'b>, keys: Tensor<'b>) -> Result<Tensor<'b>> {
    let scalars = [keys.element(), keys.element(), I32, I32].map(Shape::scalar);
    let less = Compare { direction: Direction::Lt, total_order: keys.element().is_float() };
    let comparator = Builder::function(&scalars, |b, x| vec![b.add(less, &x[..2])])?.into();
    Ok(keys.builder.try_add(Sort { axis: 0, inputs: 2, comparator }, &[keys, order])?[1])
}

impl<'b> Groups<'b> {
    pub fn new(rows: Tensor<'b>) -> Result<Self> {
        let (builder, count, width) = (rows.builder, rows.size(0), rows.size(1));
        let rows = match rows.element() {
            Bool => rows.convert(I32),
            element if element.is_float() => rows.eq(0).select(0, rows),
            _ => rows,
        };
        let places = builder.iota(Shape::new(I32, &[count]), 0);
        let order = match width.fixed() {
            _ if rows.is_empty() => places,
            Some(1) => sorted(places, rows.remove_axis(1))?,
            _ => builder.repeat(width, &[places], &[rows], |step, order, rows| {
                let column = take(rows[0], 1, step.full_like(width - 1) - step);
                Ok(vec![sorted(order[0], take(column, 0, order[0]))?])
            })?[0],
        };
        let values = take(rows, 0, order);
        let starts = values.ne(take(values, 0, places - 1)).any(&[1]) | places.eq(0);
        Ok(Self { order, starts })
    }

    /// Gives each row the value that `sorted` has at its place in the order.
    pub fn unsorted(&self, sorted: Tensor<'b>) -> Result<Tensor<'b>> {
        scatter_rows(sorted.full_like(0), self.order, sorted, None)
    }

    /// For each row, the position of the first that equals it.
    pub fn firsts(&self) -> Result<Tensor<'b>> {
        let places = self.order.builder.iota(self.order.ty(), 0);
        self.unsorted(take(self.order, 0, running(self.starts.select(places, 0), Binary::Maximum)))
    }
}
