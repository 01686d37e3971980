//! An op as its lowering sees it: operands as HLO tensors, attributes, declared types, regions.

use std::ops::Deref;

use hlo::{
    Builder, Dim, Dims, ElementType, Error, Literal, Region, Result, Shape, Sizes, Tensor, require,
};

use super::{Frame, Lowering, OnQuantized, Rule, Scope, Tensors, Value, Values, to_values};
use crate::source::{self, Attributes, Element, Integers, Op, TensorType, Type};

pub struct Source<'b> {
    pub builder: &'b Builder,
    /// The operands as they are passed, with tuples flattened and tokens dropped.
    pub values: Values<'b>,
    /// For a rule on tensors: the same, with each reference to a variable read. Otherwise empty.
    pub operands: Tensors<'b>,
    pub op: &'b Op,
    pub frame: &'b Frame<'b>,
    pub scope: &'b Scope<'b>,
    /// Whether quantized operands and results are seen as the floats that they stand for.
    pub is_dequantized: bool,
}

impl Deref for Source<'_> {
    type Target = Attributes;

    fn deref(&self) -> &Attributes {
        &self.op.attributes
    }
}

impl<'b> Source<'b> {
    pub fn new(frame: &'b Frame, scope: &'b Scope, op: &'b Op, values: Values<'b>) -> Self {
        let (builder, operands) = (&scope.builder, Tensors::new());
        Self { builder, values, operands, op, frame, scope, is_dequantized: false }
    }

    /// As [`Self::new`], ready for [`Self::apply`].
    pub fn on_tensors(
        frame: &'b Frame,
        scope: &'b Scope,
        op: &'b Op,
        operands: Tensors<'b>,
    ) -> Self {
        let values = to_values(operands.iter().copied());
        Self { operands, ..Self::new(frame, scope, op, values) }
    }

    pub(super) fn shortcut(&self, lowering: &Lowering) -> Result<Option<Values<'b>>> {
        lowering.shortcut.map_or(Ok(None), |shortcut| shortcut(self))
    }

    pub fn lower(mut self, lowering: &Lowering) -> Result<Values<'b>> {
        if let Some(results) = self.shortcut(lowering)? {
            return Ok(results);
        }
        if !matches!(lowering.rule, Rule::Values(_)) {
            self.operands = self.scope.tensors(&self.values)?;
        }
        let mut is_quantized = false;
        for ty in self.operand_types().chain(self.result_types()) {
            require!(
                lowering.takes_tuples || ty.as_tensor().is_some(),
                "expected a tensor, found {ty}"
            );
            let is_blockwise =
                ty.as_tensor().is_some_and(|ty| matches!(ty.element, Element::Blockwise(_)));
            require!(
                lowering.takes_tuples || !is_blockwise,
                "{ty} is quantized in blocks, and so must be dequantized first, or be the weights of a product"
            );
            is_quantized |= ty.quantization().is_some();
        }
        for region in self.op.regions.iter().filter(|_| !lowering.takes_tuples) {
            for ty in [self.parameter_types(region), self.yielded_types(region)].concat() {
                require!(ty.as_tensor().is_some(), "expected a region of tensors, found {ty}");
            }
        }
        match lowering.on_quantized {
            OnQuantized::Refused if is_quantized => {
                Err(Error::new("quantized tensors are not allowed here"))
            }
            OnQuantized::Adapted(adapter) if is_quantized => adapter(self, lowering).map(to_values),
            _ if let Rule::Values(rule) = lowering.rule => rule(&self),
            _ => self.apply(lowering).map(to_values),
        }
    }

    /// Applies a row's rule alone, which must be one on tensors.
    pub fn apply(&self, lowering: &Lowering) -> Result<Tensors<'b>> {
        match lowering.rule {
            Rule::One(rule) => Ok(smallvec::smallvec![rule(self)?]),
            Rule::Many(rule) => rule(self),
            _ => unreachable!("not a formula"),
        }
    }

    /// Lowers the op of another name, with this one's attributes and declared results.
    pub fn lower_as(&self, name: &str, operands: &[Tensor<'b>]) -> Result<Tensors<'b>> {
        let lowering = self.frame.context.table.find(name).expect("the table has the op");
        // A lowering may count on operands that are no stand-ins.
        self.builder.status()?;
        Self::on_tensors(self.frame, self.scope, self.op, operands.into()).apply(lowering)
    }

    /// Lowers this op by the rule of another, which must be one on values.
    pub fn forward_to(&self, name: &str) -> Result<Values<'b>> {
        match self.frame.context.table.find(name).map(|lowering| &lowering.rule) {
            Some(Rule::Values(rule)) => rule(self),
            _ => unreachable!("{name} has a rule on values"),
        }
    }

    pub fn function(&self, name: &str) -> Result<&'b source::Function> {
        self.frame.context.function(name)
    }

    pub fn keeps_statistics(&self) -> bool {
        self.frame.context.composites.treatment.keeps_statistics
    }

    pub fn operands<const N: usize>(&self) -> Result<[Tensor<'b>; N]> {
        exactly(&self.operands)
    }

    pub fn values<const N: usize>(&self) -> Result<[Value<'b>; N]> {
        exactly(&self.values)
    }

    /// As [`Scope::tensor`].
    pub fn tensor(&self, value: Value<'b>) -> Result<Tensor<'b>> {
        self.scope.tensor(value)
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
        self.builder.evaluate(tensor).ok_or_else(|| match self.builder.open_size_behind(tensor) {
            Some(size) => Error::needs_number(size).within(what),
            None => Error::new(format!("{what} must be constant")),
        })
    }

    pub fn const_integers(&self, tensor: Tensor, what: &str) -> Result<Integers> {
        let ty = tensor.ty();
        require!(
            ty.element.is_integer() && ty.len().needed()? <= 2 * crate::limits::RANK as i64,
            "expected {what} to be a few integers, found {ty}"
        );
        let saturated = |value: i128| value.min(i64::MAX.into()) as i64;
        Ok(self.constant(tensor, what)?.i128s().map(saturated).collect())
    }

    pub fn const_integer(&self, x: Tensor, what: &str) -> Result<i64> {
        require!(x.len() == 1, "expected {what} to be one integer, found {}", x.ty());
        Ok(self.const_integers(x, what)?[0])
    }

    /// A vector of sizes.
    pub fn const_sizes(&self, tensor: Tensor, what: &str) -> Result<Dims> {
        require!(tensor.rank() == 1, "expected {what} to be a vector, found {}", tensor.ty());
        source::sizes(what, &self.const_integers(tensor, what)?)
    }

    /// As [`Self::const_integers`], for integers that may depend on open sizes.
    pub fn open_integers(&self, tensor: Tensor, what: &str) -> Result<Sizes> {
        let is_few =
            tensor.element().is_integer() && tensor.count().is_at_most(2 * crate::limits::RANK);
        let is_open = is_few && self.builder.evaluate(tensor).is_none();
        match is_open
            .then(|| self.builder.evaluate_sizes(self.builder.tensor(tensor.value)))
            .flatten()
        {
            Some(sizes) => Ok(sizes.into()),
            None => Ok(Dim::all(&self.const_integers(tensor, what)?)),
        }
    }

    /// As [`Self::const_integer`], for one that may depend on open sizes.
    pub fn open_integer(&self, x: Tensor, what: &str) -> Result<Dim> {
        require!(x.count().equals(1)?, "expected {what} to be one integer, found {}", x.ty());
        Ok(self.open_integers(x, what)?[0])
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

    /// Lowers one of the op's regions, which takes and yields tensors, into `scope`.
    pub fn run<'s>(
        &self,
        scope: &'s Scope,
        region: &'b source::Region,
        arguments: Tensors<'s>,
    ) -> Result<Tensors<'s>> {
        scope.tensors(&self.frame.run(scope, region, to_values(arguments))?)
    }

    /// Lowers each region for its list of parameter types. Also returns the values that they
    /// capture, which must end the HLO op's operands.
    pub fn regions(&self, parameters: &[&[Shape]]) -> Result<(Vec<Region>, Tensors<'b>)> {
        let (expected, found) = (parameters.len(), self.op.regions.len());
        require!(expected == found, "expected {expected} regions, found {found}");
        self.scope.regions(parameters, |number, scope, arguments| {
            self.run(scope, &self.op.regions[number], arguments)
        })
    }

    pub fn region(&self, parameters: &[Shape]) -> Result<(Region, Tensors<'b>)> {
        let (mut regions, captures) = self.regions(&[parameters])?;
        Ok((regions.remove(0), captures))
    }

    /// Lowers a function of the module as a region.
    pub fn function_region(&self, name: &str, parameters: &[Shape]) -> Result<Region> {
        let function = self.function(name)?;
        let (mut regions, _) = self.scope.regions(&[parameters], |_, scope, arguments| {
            scope.tensors(&self.frame.call(scope, self.op, function, to_values(arguments))?)
        })?;
        Ok(regions.remove(0))
    }

    /// Lowers the op's one region in its place, with its operands as the arguments.
    pub fn inline_region(&self) -> Result<Tensors<'b>> {
        let [region] = self.source_regions()?;
        self.run(self.scope, region, self.operands.clone())
    }
}

fn exactly<T: Copy, const N: usize>(operands: &[T]) -> Result<[T; N]> {
    let wrong = |_| Error::new(format!("expected {N} operands, found {}", operands.len()));
    operands.try_into().map_err(wrong)
}
