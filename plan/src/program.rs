//! A whole program once all is decided: its parts, their memory, and the kernels that they share.

use std::fmt;

use hlo::{Dim, Function, Result, Type};
use machine::Machine;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::fusion::fuse;
use crate::invariants::Split;
use crate::memory::{Kernels, Memory, double_steps};
use crate::ops::Fusion;
use crate::schedule::Schedule;
use crate::{Summary, tiling};

/// How a function's parameters will be used.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// For each parameter, whether it is a weight. Those past the end are not.
    pub fixed: Vec<bool>,
    /// Pairs of a parameter and the result that may take over its memory.
    pub donations: Vec<(usize, usize)>,
}

/// One of the two functions of a program, fused.
#[derive(Clone)]
pub struct Part {
    /// Whether it is the work on weights alone, which runs once.
    pub prepares: bool,
    pub function: Function,
    /// For each of its parameters, the position among the model's and then the prepared values.
    pub inputs: Vec<usize>,
    /// How many parameters the model has.
    pub model_parameters: usize,
    pub donations: Vec<(usize, usize)>,
}

impl Part {
    /// The work on weights alone, if there is any, and then the rest.
    pub fn all(
        Split { early, late }: &Split,
        signature: &Signature,
        machine: Machine,
    ) -> Result<Vec<Self>> {
        let mut donations = signature.donations.clone();
        donations.retain(|&(parameter, result)| {
            signature.fixed.get(parameter) != Some(&true)
                && late.ty(late.parameters()[parameter]) == late.ty(late.results()[result])
        });
        // Only the parameters that a part reads are kept, so that the runtime can let go of others.
        let part = |prepares, part: &Function, donations: &[(usize, usize)]| {
            let uses = part.use_counts();
            let is_read = |&position: &usize| uses[part.parameters()[position].index()] > 0;
            let inputs: Vec<_> = (0..part.parameters().len()).filter(is_read).collect();
            let renumbered = |&(parameter, result): &(usize, usize)| {
                Some((inputs.binary_search(&parameter).ok()?, result))
            };
            Ok(Self {
                prepares,
                function: double_steps(fuse(
                    &if prepares { largest_first(part)? } else { part.clone() }
                        .with_parameters(&inputs)?,
                    machine,
                )?)?,
                donations: donations.iter().filter_map(renumbered).collect(),
                model_parameters: early.parameters().len(),
                inputs,
            })
        };
        let prepare = (!early.nodes().is_empty()).then(|| part(true, early, &[]));
        prepare.into_iter().chain([part(false, late, &donations)]).collect()
    }

    /// A function that is fused already, as the only part.
    pub fn alone(function: Function) -> Self {
        let count = function.parameters().len();
        let (inputs, donations) = ((0..count).collect(), Vec::new());
        Self { prepares: false, function, inputs, model_parameters: count, donations }
    }

    /// The open sizes that each call must find to be at most [`Type::MAX_ELEMENTS`].
    pub fn extents(&self) -> Vec<Dim> {
        let regions = self.function.nested_nodes().flat_map(|node| node.op.regions());
        let shapes =
            regions.flat_map(|region| region.value_types()).chain(self.function.value_types());
        let mut seen = FxHashSet::default();
        let lens = shapes.filter(|shape| shape.is_open()).map(|shape| shape.ceiling().len());
        lens.filter(|&len| seen.insert(len) && !len.is_at_most(Type::MAX_ELEMENTS)).collect()
    }

    pub fn name(&self) -> &'static str {
        if self.prepares { "prepare" } else { "main" }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "// {}\n{}", self.name(), self.function)
    }
}

pub struct Kernel {
    pub fusion: Fusion,
    pub schedule: Schedule,
}

pub struct Program<'f> {
    pub parts: Vec<(&'f Part, Memory<'f>)>,
    /// Equal fusions are one kernel. They are numbered in the order of first use.
    pub kernels: Vec<Kernel>,
}

impl<'f> Program<'f> {
    pub fn new(parts: &'f [Part], machine: Machine) -> Self {
        let mut kernels = Kernels::default();
        let mut place = |part: &'f Part| {
            (part, Memory::new(&part.function, &part.donations, part.prepares, &mut kernels))
        };
        let parts = parts.iter().map(&mut place).collect();
        let kernel = |fusion| Kernel { schedule: tiling::schedule(&fusion, machine), fusion };
        Self { parts, kernels: kernels.fusions.into_par_iter().map(kernel).collect() }
    }
}

impl fmt::Display for Program<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (part, memory) in &self.parts {
            writeln!(out, "// {}: {} bytes of scratch memory", part.name(), memory.arena_bytes)?;
        }
        for (number, Kernel { fusion, schedule }) in self.kernels.iter().enumerate() {
            write!(out, "\nkernel {number}: {}\n{schedule}", Summary::new(fusion).description)?;
        }
        Ok(())
    }
}

/// A weight is in memory beside its packed form until that is complete. For the largest, that should be
/// before the others have taken their memory.
fn largest_first(preparing: &Function) -> Result<Function> {
    const LEAST_PART: usize = 16;
    let bytes = |&result: &hlo::Value| preparing.ty(result).bytes().hint();
    let total: usize = preparing.results().iter().map(bytes).sum();
    let large = Vec::from_iter(
        preparing.results().iter().copied().filter(|result| bytes(result) > total / LEAST_PART),
    );
    if preparing.nodes().iter().any(|node| node.op.has_side_effect()) {
        return Ok(preparing.clone());
    }
    hlo::Builder::try_function(&preparing.types(preparing.parameters()), |builder, parameters| {
        builder.inline_values(preparing, parameters, &large, |node, x| {
            Ok(builder.try_add(node.op.clone(), x)?.into_vec())
        })?;
        builder.inline(preparing, parameters)
    })
}
