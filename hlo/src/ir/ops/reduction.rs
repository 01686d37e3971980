//! Ops that combine or order many elements through a region over scalars.
//!
//! A region has the element types of the operands: frontends convert where the source promotes.

use crate::ops::{Infer, Padding, Types, check, other_axes, pick};
use crate::{Axes, Dim, Dims, ElementType, Region, Result, Shape, Sizes, Tensor, Type, require};

/// Operands: n inputs, n scalar initial values. Each initial value is combined exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// Ascending.
    pub axes: Axes,
    pub body: Region,
}

impl Infer for Reduce {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let inputs = reduced_inputs(operands, &self.body, "C6")?;
        let x = inputs[0];
        check::in_range("dimensions", &self.axes, x.rank(), "C4")?;
        check::ascending("dimensions", &self.axes, "C5")?;
        let dims = pick(&x.dims, &other_axes(x.rank(), &self.axes));
        Ok(inputs.iter().map(|ty| ty.with_dims(&dims)).collect())
    }
}

/// How a window slides along one axis. Base dilation is interior padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    pub size: Dim,
    pub stride: usize,
    pub dilation: usize,
    pub padding: Padding,
}

impl WindowAxis {
    /// A window of `size` neighbours that moves by `stride`, without padding.
    pub fn new(size: impl Into<Dim>, stride: usize) -> Self {
        Self { size: size.into(), stride, dilation: 1, padding: Padding::default() }
    }

    /// The window that covers all earlier or all later elements of an axis.
    pub fn running(size: Dim, is_reversed: bool) -> Self {
        let others = size - 1;
        let padding =
            if is_reversed { Padding::edges(0, others) } else { Padding::edges(others, 0) };
        Self { padding, ..Self::new(size, 1) }
    }

    /// The distance that the window covers.
    pub fn extent(self) -> Dim {
        if self.size == 0 { Dim::ZERO } else { (self.size - 1) * self.dilation + 1 }
    }

    /// How many places the window takes on an axis of `size` elements.
    pub fn placements(self, size: impl Into<Dim>) -> Dim {
        let padded = self.padding.padded_size(size);
        match padded.is_at_most(0) {
            true => Dim::ZERO,
            false => ((padded - self.extent()) / self.stride + 1).positive_part(),
        }
    }

    /// As [`Self::placements`], for a window that has not been verified.
    pub(super) fn checked_placements(self, size: Dim) -> Result<Dim> {
        require!(self.stride > 0, "expected positive window strides, found 0");
        require!(self.dilation > 0, "expected positive window dilations, found 0");
        require!(
            (self.size.least().max(0) as usize).saturating_mul(self.dilation).max(self.stride)
                <= Type::MAX_ELEMENTS,
            "the window is too large: the limit is 2^58 elements"
        );
        self.padding.checked_size(size)?;
        Ok(self.placements(size))
    }
}

/// Operands: n inputs, n scalar initial values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReduceWindow {
    pub window: Vec<WindowAxis>,
    pub body: Region,
}

impl ReduceWindow {
    /// The axis, and whether it is reversed, if this is a running reduction. It must then make no difference
    /// how often the padding is combined.
    pub fn as_scan(&self, operands: &[Tensor]) -> Result<Option<(usize, bool)>> {
        let mut sliding =
            self.window.iter().enumerate().filter(|(_, axis)| **axis != WindowAxis::new(1, 1));
        let (Some((axis, &window)), None) = (sliding.next(), sliding.next()) else {
            return Ok(None);
        };
        let (size, count) = (operands[0].size(axis), self.body.results().len());
        let is_reversed = window == WindowAxis::running(size, true);
        if !is_reversed && window != WindowAxis::running(size, false) {
            return Ok(None);
        }
        let (builder, rest) = (operands[0].builder, &operands[count..]);
        let twice = builder.inline(&self.body, &[&rest[..count], rest].concat())?;
        let is_kept = |(&once, &twice)| {
            builder.evaluate(once).is_some_and(|once| builder.evaluate(twice) == Some(once))
        };
        Ok(rest.iter().zip(&twice).all(is_kept).then_some((axis, is_reversed)))
    }
}

impl Infer for ReduceWindow {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let inputs = reduced_inputs(operands, &self.body, "C13")?;
        let dims = windowed_dims(&self.window, inputs[0])?;
        Ok(inputs.iter().map(|ty| ty.with_dims(&dims)).collect())
    }
}

/// Operands: the tensor, the source and a scalar initial value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SelectAndScatter {
    pub window: Vec<WindowAxis>,
    pub select: Region,
    pub scatter: Region,
}

impl Infer for SelectAndScatter {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let (tensors, captures) = check::leading(operands, 3)?;
        let [x, source, initial] = check::arity(tensors)?;
        check::same_element(x, source, "C1")?;
        check::scalar_of("an initial value", initial, x, "C3")?;
        let expected = x.with_dims(&windowed_dims(&self.window, x)?);
        require!(
            source.equals(&expected)?,
            "expected a source of type {expected}, found {source} (C2)"
        );
        let predicate = [Shape::scalar(ElementType::Bool)];
        check::region(
            "select",
            &self.select,
            (&check::scalars(&[x, x]), captures),
            &predicate,
            "C9",
        )?;
        check::combiner(&self.scatter, &[x], captures, "C10")?;
        Ok([x.clone()].into())
    }
}

/// Always stable. Operands: `inputs` tensors of one shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    pub axis: usize,
    pub inputs: usize,
    pub comparator: Region,
}

impl Sort {
    /// The direction, if this only puts integers in ascending or descending order.
    pub fn integer_direction(&self) -> Option<super::Direction> {
        use super::Direction::{Gt, Lt};
        let [node] = self.comparator.nodes() else { return None };
        let crate::Op::Compare(compare) = node.op else { return None };
        let is_plain = node.operands[..] == *self.comparator.parameters()
            && self.comparator.ty(node.operands[0]).element.is_integer();
        (is_plain && matches!(compare.direction, Lt | Gt)).then_some(compare.direction)
    }
}

impl Infer for Sort {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        require!(self.inputs > 0, "expected at least one input (C1)");
        let (inputs, captures) = check::leading(operands, self.inputs)?;
        check::same_shape(inputs, "C3")?;
        check::axis("a dimension", self.axis, inputs[0].rank(), "C4")?;
        let pairs: Vec<_> = inputs.iter().flat_map(|&ty| check::scalars(&[ty, ty])).collect();
        let predicate = [Shape::scalar(ElementType::Bool)];
        check::region("the comparator", &self.comparator, (&pairs, captures), &predicate, "C5")?;
        Ok(inputs.iter().map(|&ty| ty.clone()).collect())
    }
}

/// The `k` largest elements along the last axis in total order, descending, and their i32
/// positions. Ties go to the lower position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    pub k: usize,
}

impl Infer for TopK {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        require!(!x.element.is_complex(), "expected real elements, found {x}");
        let mut values = x.clone();
        require!(
            values
                .dims
                .pop()
                .is_some_and(|size| !size.is_below(self.k) && !size.is_above(i32::MAX)),
            "expected a last axis of at least k = {} and under 2^31 elements, found {x}",
            self.k
        );
        values.dims.push(self.k.into());
        let positions = values.with_element(ElementType::I32);
        Ok([values, positions].into_iter().collect())
    }
}

/// Checks n inputs, n initial values and the body's captures, and returns the inputs.
pub fn reduced_inputs<'s, 't>(
    operands: &'s [&'t Shape],
    body: &Region,
    clause: &str,
) -> Result<&'s [&'t Shape]> {
    let count = body.results().len();
    require!(count > 0, "expected a body with at least one result ({clause})");
    let (tensors, captures) = check::leading(operands, 2 * count)?;
    let (inputs, initial_values) = tensors.split_at(count);
    check::same_shape(inputs, "C1")?;
    for (input, initial) in inputs.iter().zip(initial_values) {
        check::scalar_of("an initial value", initial, input, "C2")?;
    }
    check::combiner(body, inputs, captures, clause)?;
    Ok(inputs)
}

fn windowed_dims(window: &[WindowAxis], x: &Shape) -> Result<Sizes> {
    check::count("window dimensions", window.len(), x.rank(), "C4")?;
    require!(
        window.iter().all(|axis| !axis.size.is_at_most(0)),
        "expected positive window dimensions, found 0 (C5)"
    );
    window.iter().zip(&x.dims).map(|(axis, &size)| axis.checked_placements(size)).collect()
}

/// Every placement of a sliding window, as a view. For an operand of rank r the result has r axes
/// of placements and then r axes within the window:
/// `result[p.., w..] = operand[p * strides + w * dilations]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub sizes: Sizes,
    pub strides: Dims,
    pub dilations: Dims,
}

impl Infer for Window {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        for len in [self.sizes.len(), self.strides.len(), self.dilations.len()] {
            check::count("sizes, strides and dilations", len, x.rank(), "one for each axis")?;
        }
        let placements = |axis: usize| {
            let window = WindowAxis::new(self.sizes[axis], self.strides[axis]);
            WindowAxis { dilation: self.dilations[axis], ..window }.checked_placements(x.dims[axis])
        };
        let mut dims = (0..x.rank()).map(placements).collect::<Result<Sizes>>()?;
        dims.extend_from_slice(&self.sizes);
        Ok([x.with_dims(&dims)].into())
    }
}
