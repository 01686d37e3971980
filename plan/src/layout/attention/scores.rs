//! What happens to each product before the softmax, as a function of scalars. Masks that follow from
//! positions become part of it, and so are never stored.

use hlo::ElementType::{F32, I32, I64};
use hlo::ops::Binary;
use hlo::passes::integer_bounds;
use hlo::{Builder, Dim, Op, Shape, Tensor};
use machine::tuning::attention::MOST_SCORE_OPS;
use machine::{Machine, Operation};

use super::softmax::Views;
use crate::cost;

/// Positions are counted in 32 bits if no open size among them is above this, which a call then checks.
pub const MOST_POSITIONS: i128 = 1 << 28;
/// A bias this low hides its key. Scores are taken to be far smaller.
const HIDING_BIAS: f64 = -1e30;
/// A score that a mask puts in a product's place must be this low to be worth testing for.
const HIDING_SCORE: f64 = -1e3;
/// The exponential of less than minus this is zero.
const UNDERFLOW: f32 = 128.0;

pub struct Scores<'b, 's> {
    scalars: &'s Builder,
    machine: Machine,
    /// The scores of one head. A tensor with fewer elements is worth storing.
    area: usize,
    ops: usize,
    raw: Tensor<'s>,
    /// The dot, and how it is viewed.
    pub product: Option<(Tensor<'b>, Views)>,
    /// In the shape of the weights, each with its parameter.
    pub extras: Vec<(Tensor<'b>, Tensor<'s>)>,
    /// The sizes that are taken to be at most [`MOST_POSITIONS`].
    pub assumed: Vec<Dim>,
}

impl<'b, 's> Scores<'b, 's> {
    pub fn new(scalars: &'s Builder, area: usize, machine: Machine) -> Self {
        let raw = scalars.parameter(Shape::scalar(F32));
        Self {
            scalars,
            machine,
            area,
            ops: 0,
            raw,
            product: None,
            extras: Vec::new(),
            assumed: Vec::new(),
        }
    }

    /// An element of `x`. Integers of 64 bits have been found to fit 32.
    pub fn element(&mut self, x: Tensor<'b>, views: &Views) -> Tensor<'s> {
        let narrowed = if x.element() == I64 { I32 } else { x.element() };
        if let Some(value) = x.splat() {
            return match x.element() {
                I64 => self.scalars.integer(I32, value.i128(0)),
                _ => self.scalars.constant(value),
            };
        }
        let operands = x.operands();
        self.ops += 1;
        let leaf = match x.op().filter(|_| self.ops <= MOST_SCORE_OPS) {
            Some(op @ (Op::Reshape(_) | Op::Transpose(_) | Op::Broadcast(_) | Op::Slice(_))) => {
                return self.element(operands[0], &views.after(op));
            }
            Some(Op::Dot(_)) if self.is_product(x, views) => return self.raw,
            Some(Op::Iota(op)) => x.builder.iota(x.ty().with_element(narrowed), op.axis),
            Some(op) if op.is_elementwise() && self.takes_in(x, views) => {
                let operands = Vec::from_iter(operands.iter().map(|&x| self.element(x, views)));
                return match op {
                    Op::Convert(_) => operands[0].convert(narrowed),
                    op => self.scalars.add(op, &operands),
                };
            }
            _ => x.convert(narrowed),
        };
        let viewed = views.of(leaf);
        if !self.extras.iter().any(|extra| extra.0 == viewed) {
            self.extras.push((viewed, self.scalars.parameter(Shape::scalar(narrowed))));
        }
        self.extras.iter().find(|extra| extra.0 == viewed).expect("it is there now").1
    }

    /// The first dot that has an element for each score is the product.
    fn is_product(&mut self, x: Tensor<'b>, views: &Views) -> bool {
        let (own, own_views) = match &self.product {
            Some(known) => known,
            None if x.element() == F32 && views.only_rearrange() => {
                self.product.insert((x, views.clone()))
            }
            None => return false,
        };
        own_views.of(*own) == views.of(x)
    }

    fn takes_in(&mut self, x: Tensor<'b>, views: &Views) -> bool {
        let (is_wide, is_simple) = {
            let function = x.builder.view();
            let node = function.node(x.value).expect("it has an op");
            let cost = cost::of_element(self.machine, &function, node);
            (
                cost::needs_wide_lanes(self.machine, &function, node),
                cost <= self.machine.cost(Operation::Simple),
            )
        };
        if x.count().hint() < self.area || !is_simple && !views.only_rearrange() {
            return false;
        }
        let mut assumed = Vec::new();
        let mut fits = |x: Tensor| {
            magnitude(x, &mut assumed, MOST_SCORE_OPS).is_some_and(|most| most <= i32::MAX.into())
        };
        let suits = match x.op() {
            _ if !is_wide => true,
            Some(Op::Compare(_) | Op::Binary(Binary::Add | Binary::Subtract)) => {
                x.operands().into_iter().all(|x| x.element() == I64 && fits(x))
            }
            Some(Op::Convert(_)) => x.element() == I64 && x.operands()[0].element() == I32,
            _ => false,
        };
        self.assumed.extend(assumed.into_iter().filter(|_| suits));
        suits
    }

    /// When the masks alone hide a key, and the score of a row above which such a key has no weight.
    pub fn hiding(&self, score: Tensor<'s>) -> Option<(Tensor<'s>, f32)> {
        self.hidden(score).map(|(test, ceiling)| (test, ceiling as f32 + UNDERFLOW))
    }

    /// A test, and the greatest that `x` is where that holds.
    fn hidden(&self, x: Tensor<'s>) -> Option<(Tensor<'s>, f64)> {
        let number = |x: Tensor| x.splat().map(|value| value.f64(0));
        let either = |own: Option<(Tensor<'s>, f64)>, other: Option<(Tensor<'s>, f64)>| {
            own.into_iter().chain(other).reduce(|(a, low), (b, other)| (a | b, low.max(other)))
        };
        match (x.op()?, &x.operands()[..]) {
            (Op::Select(_), &[test, a, b]) if !self.follows_product(test) => {
                let choices = [(!test, b, a), (test, a, b)].into_iter();
                let mut low =
                    choices.filter_map(|(test, low, rest)| Some((test, number(low)?, rest)));
                let (test, ceiling, rest) = low.find(|found| found.1 <= HIDING_SCORE)?;
                either(Some((test, ceiling)), self.hidden(rest))
            }
            (Op::Binary(Binary::Add), &[a, b]) => {
                let (rest, bias) =
                    [(a, b), (b, a)].into_iter().find(|pair| !self.follows_product(pair.1))?;
                let own = number(bias).is_none().then(|| (bias.le(HIDING_BIAS), HIDING_BIAS));
                let found = either(own, self.hidden(rest).filter(|found| found.1 <= HIDING_BIAS));
                found.map(|(test, _)| (test, HIDING_BIAS / 10.0))
            }
            (Op::Binary(Binary::Multiply), &[rest, factor]) => {
                let factor = number(factor).filter(|factor| factor.is_finite() && *factor > 0.0)?;
                self.hidden(rest)
                    .map(|(test, ceiling)| (test, f64::from(ceiling as f32 * factor as f32)))
            }
            (Op::Binary(Binary::Maximum), &[rest, floor]) => {
                let floor = number(floor).filter(|&floor| floor <= HIDING_SCORE)?;
                self.hidden(rest).map(|(test, ceiling)| (test, ceiling.max(floor)))
            }
            _ => None,
        }
    }

    fn follows_product(&self, x: Tensor<'s>) -> bool {
        x == self.raw || x.operands().into_iter().any(|x| self.follows_product(x))
    }
}

/// The greatest magnitude of an integer, if the `assumed` sizes are at most [`MOST_POSITIONS`].
fn magnitude(x: Tensor, assumed: &mut Vec<Dim>, steps: usize) -> Option<i128> {
    let (least, greatest) = integer_bounds(x);
    if least.abs().max(greatest) <= MOST_POSITIONS {
        return Some(least.abs().max(greatest));
    }
    let (op, operands) = (x.op()?, x.operands());
    let size = match op {
        Op::Iota(op) => x.size(op.axis),
        Op::Size(op) if op.0.least() >= -MOST_POSITIONS as i64 => op.0,
        Op::Convert(_)
            if operands[0].element().is_integer()
                && x.element().is_signed()
                && x.element().bits() >= 32 =>
        {
            return magnitude(operands[0], assumed, steps.checked_sub(1)?);
        }
        Op::Binary(Binary::Add | Binary::Subtract) => {
            let steps = (steps / 2).checked_sub(1)?;
            return operands.iter().map(|&x| magnitude(x, assumed, steps)).sum();
        }
        op if op.is_view() => return magnitude(operands[0], assumed, steps.checked_sub(1)?),
        _ => return None,
    };
    assumed.push(Some(size).filter(|size| size.is_open())?);
    Some(MOST_POSITIONS)
}
