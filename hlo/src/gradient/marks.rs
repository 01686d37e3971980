//! What a source says about gradients. A mark's results are its first operands, and none outlives differentiation.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::elementwise::times;
use super::{Cotangents, Step, has_slope, movement, or_zeros};
use crate::ops::{Extension, ExtensionOp, Infer, Types, check};
use crate::{Builder, ElementType, Error, Function, Op, Region, Result, Shape, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slope {
    /// Pairs follow: a tensor that broadcasts to the result, and the slope by it. A boolean slope is 1 or 0.
    Pointwise,
    /// The inputs follow the outputs. The region takes all of those and a cotangent for each output. It gives
    /// a cotangent for each input, where integers stand for none.
    Given { outputs: usize, backward: Region },
    /// A gradient that comes here is an error with this message. The inputs follow the outputs.
    Refused { outputs: usize, message: String },
    /// Integers, the floats that they were rounded from, and whether those lay within the range.
    Quantized,
}

impl Slope {
    fn outputs(&self) -> usize {
        match self {
            Self::Given { outputs, .. } | Self::Refused { outputs, .. } => *outputs,
            Self::Pointwise | Self::Quantized => 1,
        }
    }

    pub(super) fn passes(&self, operand: usize) -> bool {
        match self {
            Self::Pointwise => operand % 2 == 1,
            _ => operand >= self.outputs(),
        }
    }
}

impl From<Slope> for Op {
    fn from(mark: Slope) -> Self {
        Extension::new(mark).into()
    }
}

impl Infer for Slope {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        Ok(check::leading(operands, self.outputs())?.0.iter().map(|&ty| ty.clone()).collect())
    }
}

impl ExtensionOp for Slope {
    fn name(&self) -> &'static str {
        "slope"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn expand<'b>(&self, _: &'b Builder, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        Ok(operands[..self.outputs()].into())
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        0
    }
}

/// These change nothing unless the builder [keeps slopes](Builder::keeps_slopes).
impl<'b> Tensor<'b> {
    /// States the slopes of this tensor by others, in place of those of the formula that made it.
    pub fn with_slopes<const N: usize>(self, pairs: impl FnOnce() -> [[Self; 2]; N]) -> Self {
        // The formulas of slopes state none of their own, or that would not end.
        if !has_slope(self.element()) || !self.builder.keeps_slopes.replace(false) {
            return self;
        }
        let pairs = pairs().into_iter().flatten();
        self.builder.keeps_slopes.set(true);
        self.builder.add(Slope::Pointwise, &Vec::from_iter([self].into_iter().chain(pairs)))
    }

    /// Its gradient goes straight to `x`.
    pub fn sloping_as(self, x: Self) -> Self {
        self.with_slopes(|| [[x, x.builder.integer(ElementType::Bool, 1)]])
    }

    pub fn without_slope(self) -> Self {
        self.with_slopes(|| [])
    }

    /// Refuses a gradient that would pass from this tensor to one of the `inputs`.
    pub fn refusing_slope(self, inputs: &[Self], message: impl FnOnce() -> String) -> Self {
        match self.builder.keeps_slopes.get() && has_slope(self.element()) {
            true => self.builder.add(
                Slope::Refused { outputs: 1, message: message() },
                &[&[self], inputs].concat(),
            ),
            false => self,
        }
    }

    /// States the slopes by some tensors, and refuses a gradient by `others`.
    pub fn with_some_slopes<const N: usize>(
        self,
        pairs: impl FnOnce() -> [[Self; 2]; N],
        others: &[Self],
        what: &str,
    ) -> Self {
        if !self.builder.keeps_slopes.get() {
            return self;
        }
        let refusing =
            self.without_slope().refusing_slope(others, || super::rules::no_rule(what).message);
        let (stated, one) = (self.with_slopes(pairs), self.builder.integer(ElementType::Bool, 1));
        self.with_slopes(|| [[stated, one], [refusing, one]])
    }

    /// Notes that these integers are `real`, quantized.
    pub fn quantized_from(self, real: Self, is_within: impl FnOnce() -> Self) -> Self {
        match self.builder.keeps_slopes.get() && has_slope(real.element()) {
            true => self.builder.add(Slope::Quantized, &[self, real, is_within()]),
            false => self,
        }
    }

    /// Notes that this is `codes`, dequantized. If those have just been quantized, a gradient goes straight through.
    pub fn dequantized_from(self, codes: Self) -> Self {
        match (codes.op(), &codes.operands()[..]) {
            (Some(op), &[_, real, is_within]) if op.extension() == Some(&Slope::Quantized) => {
                self.with_slopes(|| [[real, is_within]])
            }
            _ => self,
        }
    }
}

pub(super) fn pull_back<'b>(mark: &Slope, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let Step { x, y, .. } = step;
    match mark {
        Slope::Pointwise => Ok((0..x.len())
            .map(|n| {
                let (g, &slope) =
                    (step.first(), x.get(n + 1).filter(|_| n % 2 == 1 && step.wants[n])?);
                let term = match slope.element() {
                    ElementType::Bool => slope.select(g, 0),
                    element => times(g.convert(element), slope),
                };
                Some(movement::summed_to(term, x[n]).convert(x[n].element()))
            })
            .collect()),
        Slope::Given { outputs, backward } => {
            let g = step.g.iter().zip(y).map(|(&g, &y)| or_zeros(g, y));
            let arguments = Vec::from_iter(x.iter().copied().chain(g));
            let found = step.flow.unmarked.inline(step.builder, backward, &arguments)?;
            let found = found.into_iter().map(|g| has_slope(g.element()).then_some(g));
            Ok(std::iter::repeat_n(None, *outputs).chain(found).collect())
        }
        Slope::Refused { message, .. } => Err(Error::new(message)),
        Slope::Quantized => Ok(Vec::new()),
    }
}

/// Copies ops less their marks.
#[derive(Default)]
pub struct Unmarked(RefCell<FxHashMap<Region, Region>>);

impl Unmarked {
    pub fn add<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        if let Some(mark) = op.extension::<Slope>() {
            return mark.expand(builder, operands);
        }
        let mut op = op.clone();
        for region in op.regions_mut() {
            *region = self.region(region)?;
        }
        Ok(builder.try_add(op, operands)?.into_vec())
    }

    pub fn inline<'b>(
        &self,
        builder: &'b Builder,
        function: &Function,
        arguments: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        builder.inline_with(function, arguments, |node, operands| {
            self.add(builder, &node.op, operands)
        })
    }

    pub fn region(&self, region: &Region) -> Result<Region> {
        if let Some(known) = self.0.borrow().get(region) {
            return Ok(known.clone());
        }
        let types = region.types(region.parameters());
        let plain = Region::from(Builder::try_function(&types, |builder, x| {
            self.inline(builder, region, x)
        })?);
        self.0.borrow_mut().insert(region.clone(), plain.clone());
        Ok(plain)
    }
}
