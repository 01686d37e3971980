//! Legalization: rewrites what code generation does not handle in terms of what it does.
//!
//! In a legal function:
//! - Complex types appear only at the boundary. A complex parameter or custom call result feeds a
//!   bitcast to its parts, and a complex result or custom call operand comes from one.
//! - There is no map or select-and-scatter. FFTs and linear algebra are custom calls.
//! - The regions of reductions, scatters and sorts capture nothing, and hold only scalar
//!   constants, element-wise ops and bitcasts that keep the width.
//! - A tensor without elements is unused, or a constant that feeds a result or a custom call.
//! - A bitcast keeps the width or is between types of whole bytes.
//! - No sum or product of many terms has a narrow float type, or a type narrower than its terms.
//! - A gather's slice size is 1 on every collapsed and batching axis.

mod bitcast;
mod complex;
mod complex_math;
mod empty;
pub mod expand;
pub mod loops;

use rustc_hash::FxHashMap;

use crate::ir::builder::Tensors;
use crate::{Builder, Function, Op, Region, Result, Shape, Tensor};

pub fn legalize(function: &Function) -> Result<Function> {
    // Each stage may make what the later ones remove.
    in_stages(function, &[&empty::Empty, &expand::Expand, &complex::Complex])
}

/// For a legal function after it was simplified. That makes no complex arithmetic, and to split the
/// complex values at the boundary again would only copy them.
pub fn keep_legal(function: &Function) -> Result<Function> {
    in_stages(function, &[&empty::Empty, &expand::Expand])
}

fn in_stages(function: &Function, stages: &[&dyn Stage]) -> Result<Function> {
    let mut legal = None;
    for &stage in stages {
        let (current, mut walk) = (legal.as_ref().unwrap_or(function), Walk::new(stage));
        if walk.finds_work(current) {
            legal = Some(walk.entry(current)?);
        }
    }
    Ok(legal.unwrap_or_else(|| function.clone()))
}

/// One kind of thing to remove. If that is a kind of type, its values cross into and out of
/// regions as their parts.
trait Stage {
    /// Whether `function` itself, regions apart, has anything to remove.
    fn finds_work(&self, function: &Function) -> bool;

    /// Adds the equivalent of `op`, whose results have the given types, or returns `None` to have
    /// it copied. The op's regions have been through this stage, and take and return parts.
    fn lower<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Tensor<'b>],
        types: &[Shape],
    ) -> Result<Option<Vec<Tensor<'b>>>>;

    fn split<'b>(&self, whole: Tensor<'b>) -> Tensors<'b> {
        [whole][..].into()
    }

    /// Makes a value of type `ty` from parts, which `next` supplies given their types.
    fn join<'b>(
        &self,
        _: &'b Builder,
        ty: &Shape,
        next: &mut dyn FnMut(Shape) -> Tensor<'b>,
    ) -> Tensor<'b> {
        next(ty.clone())
    }

    /// The form in which a value enters the entry function.
    fn import<'b>(&self, value: Tensor<'b>) -> Tensor<'b> {
        value
    }

    /// The form in which a value leaves the entry function.
    fn export<'b>(&self, value: Tensor<'b>) -> Tensor<'b> {
        value
    }

    /// Adds an op with regions on the parts of its operands, and joins the parts of its results.
    fn add_on_parts<'b>(
        &self,
        builder: &'b Builder,
        op: Op,
        operands: &[Tensor<'b>],
        types: &[Shape],
    ) -> Result<Vec<Tensor<'b>>> {
        let parts: Vec<_> = operands.iter().flat_map(|&operand| self.split(operand)).collect();
        let mut results = builder.try_add(op, &parts)?.into_iter();
        let mut next = |_| results.next().expect("a result for each part");
        Ok(types.iter().map(|ty| self.join(builder, ty, &mut next)).collect())
    }
}

/// Takes a function and its regions through one stage. Shared regions are visited once.
struct Walk<'s> {
    stage: &'s dyn Stage,
    has_work: FxHashMap<Region, bool>,
    lowered: FxHashMap<Region, Region>,
}

impl<'s> Walk<'s> {
    fn new(stage: &'s dyn Stage) -> Self {
        Self { stage, has_work: FxHashMap::default(), lowered: FxHashMap::default() }
    }

    fn finds_work(&mut self, function: &Function) -> bool {
        let mut regions = function.nodes().iter().flat_map(|node| node.op.regions());
        self.stage.finds_work(function) || regions.any(|region| self.finds_work_in(region))
    }

    fn finds_work_in(&mut self, region: &Region) -> bool {
        self.has_work.get(region).copied().unwrap_or_else(|| {
            let found = self.finds_work(region);
            self.has_work.insert(region.clone(), found);
            found
        })
    }

    fn entry(&mut self, function: &Function) -> Result<Function> {
        let (stage, builder) = (self.stage, Builder::new());
        let parameters = builder.parameters(&function.types(function.parameters()));
        let arguments: Vec<_> = parameters.into_iter().map(|value| stage.import(value)).collect();
        let results = self.inline(&builder, function, &arguments)?;
        builder.finish(&results.into_iter().map(|value| stage.export(value)).collect::<Vec<_>>())
    }

    fn region(&mut self, region: &Region) -> Result<Region> {
        if !self.finds_work_in(region) {
            return Ok(region.clone());
        } else if let Some(lowered) = self.lowered.get(region) {
            return Ok(lowered.clone());
        }
        let (stage, builder) = (self.stage, Builder::new());
        let argument = |ty: &Shape| stage.join(&builder, ty, &mut |part| builder.parameter(part));
        let arguments: Vec<_> = region.types(region.parameters()).iter().map(argument).collect();
        let results = self.inline(&builder, region, &arguments)?;
        let parts: Vec<_> = results.into_iter().flat_map(|value| stage.split(value)).collect();
        let lowered = Region::from(builder.finish(&parts)?);
        self.lowered.insert(region.clone(), lowered.clone());
        Ok(lowered)
    }

    fn inline<'b>(
        &mut self,
        builder: &'b Builder,
        function: &Function,
        arguments: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        builder.inline_with(function, arguments, |node, operands| {
            let mut op = node.op.clone();
            for region in op.regions_mut() {
                *region = self.region(region)?;
            }
            let types: Vec<_> = node.results().map(|value| function.ty(value).clone()).collect();
            match self
                .stage
                .lower(builder, &op, operands, &types)
                .map_err(|error| error.at(node.location))?
            {
                Some(results) => Ok(results),
                None if op.regions().is_empty() => Ok(builder.try_add(op, operands)?.into_vec()),
                None => self.stage.add_on_parts(builder, op, operands, &types),
            }
        })
    }
}
