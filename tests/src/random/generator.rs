//! Grows a function step by step. Each step takes its operands from the values made so far.

use std::cell::RefCell;

use hlo::ops::Padding;
use hlo::{Builder, Dims, ElementType, Literal, Tensor, Type};

use super::compare::Tolerance;
use super::source::{SMALL, Source};
use super::{arithmetic, control, indexing, movement, products, reductions};

/// A kind of step. It may decline, by returning `None`.
pub type Step = for<'b> fn(&Generator<'b>) -> Option<()>;

pub struct Generator<'b> {
    pub builder: &'b Builder,
    pub source: &'b Source,
    /// About the most elements that a tensor should have.
    pub limit: usize,
    /// How many regions enclose this one.
    pub depth: usize,
    /// Every value that may be a result. The exact ones may be operands too.
    pub values: RefCell<Vec<(Tensor<'b>, Tolerance)>>,
    /// The values known to hold only small integers.
    small: RefCell<Vec<Tensor<'b>>>,
    pub arguments: RefCell<Vec<Literal>>,
}

impl<'b> Generator<'b> {
    pub fn new(builder: &'b Builder, source: &'b Source, limit: usize, depth: usize) -> Self {
        let (values, small, arguments) = Default::default();
        Self { builder, source, limit, depth, values, small, arguments }
    }

    pub fn run(&self, steps: usize) {
        let families = [
            arithmetic::STEPS,
            movement::STEPS,
            indexing::STEPS,
            reductions::STEPS,
            products::STEPS,
            control::STEPS,
        ];
        let weighted =
            families.concat().into_iter().enumerate().flat_map(|(kind, (weight, step))| {
                std::iter::repeat_n(step, weight * self.source.emphasis(kind))
            });
        let choices: Vec<_> = weighted.collect();
        if self.values.borrow().is_empty() {
            self.any();
        }
        (0..4 * steps).filter_map(|_| self.source.pick(&choices)(self)).take(steps).for_each(drop);
    }

    /// Offers a value that has exactly one right answer.
    pub fn offer(&self, x: Tensor<'b>) -> Option<()> {
        self.offer_within(x, Tolerance::Exact)
    }

    pub fn offer_within(&self, x: Tensor<'b>, tolerance: Tolerance) -> Option<()> {
        self.builder.status().expect("the generator makes valid programs");
        self.fits(&x.dims())?;
        self.values.borrow_mut().push((x, tolerance));
        Some(())
    }

    /// Declines a shape that is much too large.
    pub fn fits(&self, dims: &[usize]) -> Option<()> {
        (dims.len() <= 6
            && dims.iter().map(|&size| size.max(1)).product::<usize>() <= 4 * self.limit)
            .then_some(())
    }

    /// The size of an axis: mostly small, sometimes around a multiple of a vector, rarely zero.
    pub fn size(&self, most: usize) -> usize {
        let size = match self.source.below(100) {
            0 => 0,
            1..12 => 1,
            12..60 if self.limit < 5000 => self.source.size(2..=9),
            12..85 => {
                self.source.pick(&[4, 8, 16, 16, 32, 64, 128]) + self.source.pick(&[0, 1, 1, 1, 2])
                    - 1
            }
            _ => {
                self.source.size(1..=most.clamp(1, self.source.pick(&[600, 600, 600, usize::MAX])))
            }
        };
        if size > most { self.source.size(1..=most.max(1)) } else { size }
    }

    /// A shape of at most `room` elements.
    pub fn dims_within(&self, rank: usize, mut room: usize) -> Dims {
        let mut dims = Dims::from_elem(1, rank);
        for axis in self.source.permutation(rank) {
            dims[axis] = self.size(room);
            room /= dims[axis].max(1);
        }
        dims
    }

    /// A new parameter, or in a region and now and then elsewhere a constant.
    pub fn input(&self, literal: Literal) -> Tensor<'b> {
        if self.depth > 0 || self.source.percent(15) {
            return self.builder.constant(literal);
        }
        let parameter = self.builder.parameter(literal.ty().clone());
        self.arguments.borrow_mut().push(literal);
        parameter
    }

    /// An exact value that passes a test, most likely a recent one.
    pub fn existing(&self, accepts: impl Fn(Tensor<'b>) -> bool) -> Option<Tensor<'b>> {
        let values = self.values.borrow();
        let candidates: Vec<_> = values
            .iter()
            .filter(|&&(x, tolerance)| tolerance == Tolerance::Exact && accepts(x))
            .collect();
        let recent = if self.source.percent(70) { 1 } else { candidates.len().max(1) };
        candidates.iter().rev().nth(self.source.below(recent)).map(|&&(x, _)| x)
    }

    /// Any exact value, or a new one.
    pub fn any(&self) -> Tensor<'b> {
        self.existing(|x| !x.is_empty() || self.source.percent(40))
            .filter(|_| self.source.percent(92))
            .unwrap_or_else(|| {
                let dims =
                    self.dims_within(self.source.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 5]), self.limit);
                let x =
                    self.input(self.source.wild_literal(&Type::new(self.source.element(), &dims)));
                self.offer(x);
                x
            })
    }

    /// Any exact value, converted if its element type is not accepted.
    pub fn any_where(&self, accepts: impl Fn(ElementType) -> bool) -> Tensor<'b> {
        let x = self.any();
        if accepts(x.element()) { x } else { x.convert(self.source.element_where(accepts)) }
    }

    /// A value of this type: an old one, made to fit if need be, a broadcast, or a new one.
    pub fn of_type(&self, ty: &Type) -> Tensor<'b> {
        let old = match self.source.below(10) {
            0..5 => self.existing(|x| x.dims() == ty.dims),
            5..7 => self.existing(|x| !x.is_empty()).map(|x| self.refit(x, &ty.dims)),
            7 if ty.rank() > 0 => {
                let axes = self.source.some_axes(self.source.below(ty.rank()), ty.rank());
                Some(
                    self.of_type(&ty.with_dims(&hlo::ops::pick(&ty.dims, &axes)))
                        .broadcast(&ty.dims, &axes),
                )
            }
            _ => None,
        };
        old.map_or_else(|| self.input(self.source.wild_literal(ty)), |x| x.convert(ty.element))
    }

    /// Crops or pads `x` to a shape, axis by axis if it has the rank.
    fn refit(&self, x: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
        let flat = [dims.iter().product()];
        let (x, target) =
            if x.rank() == dims.len() { (x, dims) } else { (x.reshape(&[x.len()]), &flat[..]) };
        let padding: Vec<_> = x
            .dims()
            .iter()
            .zip(target)
            .map(|(&from, &to)| Padding::edges(0, to as i64 - from as i64))
            .collect();
        x.pad(1, &padding).reshape(dims)
    }

    /// `x`, made into small integers.
    pub fn tamed(&self, x: Tensor<'b>) -> Tensor<'b> {
        let element = x.element();
        if self.small.borrow().contains(&x) || !element.real().is_float() {
            x
        } else if self.source.percent(50) {
            self.small_input(&x.fixed_ty())
        } else if element.is_complex() {
            self.tamed(x.real()).complex(self.tamed(x.imag()))
        } else {
            let tame = x.is_nan().select(1.0, x).clamp(-SMALL, SMALL).floor();
            self.small.borrow_mut().push(tame);
            tame
        }
    }

    pub fn small_input(&self, ty: &Type) -> Tensor<'b> {
        let x = self.input(self.source.small_literal(ty));
        self.small.borrow_mut().push(x);
        self.offer(x);
        x
    }

    /// `x` without NaN, whose sign and payload are not specified.
    pub fn without_nan(&self, x: Tensor<'b>) -> Tensor<'b> {
        if x.element().real().is_float() { x.is_nan().select(1.0, x) } else { x }
    }
}

/// Whether sums of small integers can be written in this type.
pub fn has_zero(element: ElementType) -> bool {
    element != ElementType::F8E8M0FNU
}
