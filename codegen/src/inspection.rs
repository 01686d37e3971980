//! The parts of a program one at a time, for describing it and for finding where a number goes wrong.

use hlo::ops::Fusion;
use hlo::{Function, Result};
use runtime::{Input, Program};

use crate::pipeline::{Part, fuse, jit};
use crate::program::{Kernels, Plan};
use crate::target::Target;
use crate::threads::on_threads;
use crate::{Options, Signature};

/// A program once it is fused and its memory is planned.
pub struct Planned {
    /// The work on weights alone, if there is any.
    pub prepare: Option<Part>,
    pub main: Part,
    /// By their numbers in the listings of `dump`.
    pub kernels: Vec<Fusion>,
    pub scratch_bytes: usize,
}

pub fn plan(function: &Function, signature: &Signature, options: &Options) -> Result<Planned> {
    let target = Target::for_object(options)?;
    on_threads(options, || {
        let mut parts = fuse(function, signature, options, &target)?;
        let (main, mut kernels) = (parts.pop().expect("there is a main part"), Kernels::default());
        for prepare in &parts {
            Plan::new(&prepare.function, &prepare.donations, true, &mut kernels);
        }
        let scratch_bytes =
            Plan::new(&main.function, &main.donations, false, &mut kernels).arena_bytes;
        Ok(Planned { prepare: parts.pop(), main, kernels: kernels.fusions, scratch_bytes })
    })
}

/// Compiles a function of nodes from a [`Planned`] program as it stands, with no pass.
pub fn compile_fused(function: Function, options: &Options) -> Result<Program> {
    let target = Target::for_jit(options)?;
    let inputs = (0..function.parameters().len()).map(Input::Parameter).collect();
    let part = Part { name: "main", function, inputs, donations: Vec::new() };
    let (mut stages, _) = on_threads(options, || jit(&[part], &target, options))?;
    Ok(Program { main: stages.remove(0), prepare: None })
}
