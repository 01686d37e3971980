//! An op as its lowering sees it: operands as HLO tensors, attributes, declared types, regions.

use std::ops::Deref;

use hlo::{Builder, Dims, ElementType, Error, Literal, Region, Result, Tensor, require};
use smallvec::SmallVec;

use super::{Frame, Scope};
use crate::dialects::{self, Lowering, Rule};
use crate::source::{self, Attributes, Integers, Op, TensorType, Type};

pub type Tensors<'b> = SmallVec<[Tensor<'b>; 4]>;

pub struct Source<'b> {
    pub builder: &'b Builder,
    /// With tuples flattened and tokens dropped.
    pub operands: Tensors<'b>,
    pub op: &'b Op,
    pub frame: &'b Frame<'b>,
    pub scope: &'b Scope<'b>,
    /// Whether quantized operands and results are seen as the floats that they stand for.
    pub(super) is_dequantized: bool,
}

impl Deref for Source<'_> {
    type Target = Attributes;

    fn deref(&self) -> &Attributes {
        &self.op.attributes
    }
}

impl<'b> Source<'b> {
    pub(super) fn new(
        frame: &'b Frame,
        scope: &'b Scope,
        op: &'b Op,
        operands: Tensors<'b>,
    ) -> Self {
        Self { builder: &scope.builder, operands, op, frame, scope, is_dequantized: false }
    }

    pub(super) fn lower(mut self, lowering: &Lowering) -> Result<Tensors<'b>> {
        if self.op.name.starts_with("tf.")
            && !lowering.takes_handles
            && let Some(results) = dialects::resolve_handles(&mut self)?
        {
            return Ok(results);
        }
        let mut is_quantized = false;
        for ty in self.operand_types().chain(self.result_types()) {
            require!(
                lowering.takes_tuples || ty.as_tensor().is_some(),
                "expected a tensor, found {ty}"
            );
            is_quantized |= ty.quantization().is_some();
        }
        for region in self.op.regions.iter().filter(|_| !lowering.takes_tuples) {
            for ty in [self.parameter_types(region), self.yielded_types(region)].concat() {
                require!(ty.as_tensor().is_some(), "expected a region of tensors, found {ty}");
            }
        }
        if is_quantized { self.lower_quantized(lowering) } else { self.apply(lowering) }
    }

    pub fn apply(&self, lowering: &Lowering) -> Result<Tensors<'b>> {
        match lowering.rule {
            Rule::One(rule) => Ok(smallvec::smallvec![rule(self)?]),
            Rule::Many(rule) => rule(self),
            Rule::Call(_) | Rule::Return | Rule::Refused(_) => unreachable!("not a formula"),
        }
    }

    /// Lowers the op of another name, with this one's attributes and declared results.
    pub fn lower_as(&self, name: &str, operands: &[Tensor<'b>]) -> Result<Tensors<'b>> {
        let lowering = dialects::find(name).expect("the tables have the op");
        // A lowering may count on operands that are no stand-ins.
        self.builder.status()?;
        Self::new(self.frame, self.scope, self.op, operands.into()).apply(lowering)
    }

    pub fn keeps_statistics(&self) -> bool {
        self.frame.context.composites.treatment.keeps_statistics
    }

    pub fn operands<const N: usize>(&self) -> Result<[Tensor<'b>; N]> {
        let wrong = |_| Error::new(format!("expected {N} operands, found {}", self.operands.len()));
        self.operands[..].try_into().map_err(wrong)
    }

    /// Adds an HLO op that has one result.
    pub fn add(&self, op: impl Into<hlo::Op>, operands: &[Tensor<'b>]) -> Result<Tensor<'b>> {
        Ok(self.builder.try_add(op, operands)?[0])
    }

    /// Adds an HLO op that has any number of results.
    pub fn add_many(&self, op: impl Into<hlo::Op>, operands: &[Tensor<'b>]) -> Result<Tensors<'b>> {
        Ok(self.builder.try_add(op, operands)?.into_iter().collect())
    }

    /// Adds an HLO op with this op's operands.
    pub fn becomes(&self, op: impl Into<hlo::Op>) -> Result<Tensor<'b>> {
        self.add(op, &self.operands)
    }

    pub fn ty(&self, value: source::Value) -> &'b Type {
        self.frame.function.ty(value)
    }

    pub fn operand_types(&self) -> impl ExactSizeIterator<Item = &'b Type> + Clone + use<'b> {
        let function = self.frame.function;
        self.op.operands.iter().map(move |&value| function.ty(value))
    }

    pub fn result_types(&self) -> impl ExactSizeIterator<Item = &'b Type> + Clone + use<'b> {
        let function = self.frame.function;
        self.op.results.clone().map(move |value| function.ty(value))
    }

    pub fn operand_type(&self, number: usize) -> Result<&'b TensorType> {
        let ty = self.op.operands.get(number).and_then(|&value| self.ty(value).as_tensor());
        ty.ok_or_else(|| Error::new(format!("expected a tensor as operand {number}")))
    }

    pub fn result_type(&self, number: usize) -> Result<&'b TensorType> {
        let ty = self.op.results.clone().nth(number).and_then(|value| self.ty(value).as_tensor());
        ty.ok_or_else(|| Error::new(format!("expected a tensor as result {number}")))
    }

    /// The element type that the first result is computed in.
    pub fn result_element(&self) -> Result<ElementType> {
        match self.result_type(0)?.quantization() {
            Some(quantization) if self.is_dequantized => Ok(quantization.expressed),
            _ => self.result_type(0)?.storage(),
        }
    }

    /// The declared shape of the first result, for ops that have nothing else to go by.
    pub fn result_dims(&self) -> Result<Dims> {
        Ok(self.result_type(0)?.to_static()?.dims)
    }

    /// The value of a tensor that must follow from constants and the shapes of the inputs.
    pub fn constant(&self, tensor: Tensor, what: &str) -> Result<Literal> {
        self.builder.evaluate(tensor).ok_or_else(|| {
            Error::new(format!(
                "{what} must be constant: sizes that depend on data are not supported"
            ))
        })
    }

    pub fn const_integers(&self, tensor: Tensor, what: &str) -> Result<Integers> {
        let ty = tensor.ty();
        require!(
            ty.element.is_integer() && ty.len() <= 2 * crate::limits::RANK,
            "expected {what} to be a few integers, found {ty}"
        );
        let saturated = |value: i128| value.min(i64::MAX.into()) as i64;
        Ok(self.constant(tensor, what)?.i128s().map(saturated).collect())
    }

    /// A vector of sizes.
    pub fn const_sizes(&self, tensor: Tensor, what: &str) -> Result<Dims> {
        require!(tensor.rank() == 1, "expected {what} to be a vector, found {}", tensor.ty());
        source::sizes(what, &self.const_integers(tensor, what)?)
    }

    /// The op's regions, which must number `N`.
    pub fn source_regions<const N: usize>(&self) -> Result<&'b [source::Region; N]> {
        let found = self.op.regions.len();
        let wrong = |_| Error::new(format!("expected {N} regions, found {found}"));
        self.op.regions[..].try_into().map_err(wrong)
    }

    pub fn parameter_types(&self, region: &source::Region) -> Vec<&'b Type> {
        region.parameters.iter().map(|&value| self.ty(value)).collect()
    }

    /// The declared types of what a region returns.
    pub fn yielded_types(&self, region: &source::Region) -> Vec<&'b Type> {
        let yielded = region.ops.last().into_iter().flat_map(|op| &op.operands);
        yielded.map(|&value| self.ty(value)).collect()
    }

    /// Lowers each region for its list of parameter types. Also returns the values that they
    /// capture, which must end the HLO op's operands.
    pub fn regions(&self, parameters: &[&[hlo::Type]]) -> Result<(Vec<Region>, Tensors<'b>)> {
        let (expected, found) = (parameters.len(), self.op.regions.len());
        require!(expected == found, "expected {expected} regions, found {found}");
        self.scope.regions(parameters, |number, scope, arguments| {
            self.frame.run(scope, &self.op.regions[number], arguments)
        })
    }

    pub fn region(&self, parameters: &[hlo::Type]) -> Result<(Region, Tensors<'b>)> {
        let (mut regions, captures) = self.regions(&[parameters])?;
        Ok((regions.remove(0), captures))
    }

    /// Lowers a loop's condition and body for the operands that `is_carried`. The regions capture
    /// the others, which keeps constants usable as sizes.
    pub fn loop_regions(&self, is_carried: &[bool]) -> Result<(Vec<Region>, Tensors<'b>)> {
        let regions = self.source_regions::<2>()?;
        let operands = || self.operands.iter().zip(is_carried);
        let types: Vec<_> =
            operands().filter(|(_, carried)| **carried).map(|(x, _)| x.ty()).collect();
        self.scope.regions(&[&types, &types], |number, scope, parameters| {
            let mut parameters = parameters.into_iter();
            let arguments = operands().filter_map(|(operand, carried)| match carried {
                true => parameters.next(),
                false => Some(scope.import(self.scope.depth, operand.value)),
            });
            let mut results = self.frame.run(scope, &regions[number], arguments.collect())?;
            if number == 1 {
                let mut is_carried = is_carried.iter();
                results.retain(|_| is_carried.next() != Some(&false));
            }
            Ok(results)
        })
    }

    /// Lowers a function of the module as a region.
    pub fn function_region(&self, name: &str, parameters: &[hlo::Type]) -> Result<Region> {
        let function = self.frame.context.function(name)?;
        let (mut regions, _) = self.scope.regions(&[parameters], |_, scope, arguments| {
            self.frame.call(scope, self.op, function, arguments)
        })?;
        Ok(regions.remove(0))
    }

    /// Lowers the op's one region in its place, with its operands as the arguments.
    pub fn inline_region(&self) -> Result<Tensors<'b>> {
        let [region] = self.source_regions()?;
        self.frame.run(self.scope, region, self.operands.clone())
    }
}
