//! The stages from a verified function to machine code.

use std::fmt::Write;
use std::sync::Arc;

use hlo::layout::{Restructuring, Split, lay_out, split};
use hlo::{Function, Result, fusion, passes};
use rayon::prelude::*;
use runtime::{EntryPoint, Executable, Input, Program};

use crate::jit::Code;
use crate::kernel::Kernel;
use crate::machine::{self, Compiled};
use crate::program::{Kernels, Plan, Procedures};
use crate::schedule::{Scheduled, schedule};
use crate::target::Wide;
use crate::target::{Target, internal};
use crate::threads::on_threads;
use crate::{KernelSummary, Options, Signature, Stage, clif};

const PREPARE: &str = "prepare";

/// One of the two functions of a program.
pub struct Part {
    pub name: &'static str,
    pub function: Function,
    pub inputs: Vec<Input>,
    pub donations: Vec<(usize, usize)>,
}

impl Part {
    /// Keeps only the parameters that the function reads, so that the runtime can let go of others.
    fn new(
        name: &'static str,
        function: &Function,
        model_parameters: usize,
        donations: &[(usize, usize)],
    ) -> Result<Self> {
        let uses = function.use_counts();
        let used: Vec<_> = (0..function.parameters().len())
            .filter(|&position| uses[function.parameters()[position].index()] > 0)
            .collect();
        let input = |&position: &usize| {
            position
                .checked_sub(model_parameters)
                .map_or(Input::Parameter(position), Input::Prepared)
        };
        let renumbered = |&(parameter, result): &(usize, usize)| {
            Some((used.binary_search(&parameter).ok()?, result))
        };
        Ok(Self {
            name,
            function: fusion::fuse(&function.with_parameters(&used)?)?,
            inputs: used.iter().map(input).collect(),
            donations: donations.iter().filter_map(renumbered).collect(),
        })
    }
}

/// The passes before fusion, up to and including the one that yields `last`.
fn run_passes(
    function: &Function,
    signature: &Signature,
    options: &Options,
    target: &Target,
    last: Stage,
) -> Result<Function> {
    let options = passes::Options {
        fold_constants: options.fold_constants,
        fast_math: options.fast_math,
        exact_contractions: options.exact_contractions,
    };
    let simple = passes::simplify(function, &options)?;
    if last == Stage::Simplified {
        return Ok(simple);
    }
    let mut legal = passes::legalize(&simple)?;
    if last >= Stage::Optimized && legal != simple {
        legal = passes::keep_legal(&passes::simplify(&legal, &options)?)?;
    }
    if last < Stage::LaidOut {
        return Ok(legal);
    }
    let restructuring = match (options.exact_contractions, options.fast_math) {
        (true, _) => Restructuring::Never,
        (false, false) => Restructuring::Faithful,
        (false, true) => Restructuring::Fastest,
    };
    lay_out(&legal, &signature.fixed, target.vectors(target.wide), restructuring)
}

/// The function at one of the stages before fusion.
pub fn after(
    function: &Function,
    signature: &Signature,
    options: &Options,
    stage: Stage,
) -> Result<Function> {
    let target = Target::for_object(options)?;
    on_threads(options, || run_passes(function, signature, options, &target, stage))
}

/// The work on weights alone, if there is any, and then the rest.
pub fn fuse(
    function: &Function,
    signature: &Signature,
    options: &Options,
    target: &Target,
) -> Result<Vec<Part>> {
    let laid_out = run_passes(function, signature, options, target, Stage::LaidOut)?;
    let Split { early, late } = split(&laid_out, &signature.fixed)?;
    let count = function.parameters().len();
    let mut donations = signature.donations.clone();
    donations.retain(|&(parameter, result)| {
        signature.fixed.get(parameter) != Some(&true)
            && function.ty(function.parameters()[parameter])
                == function.ty(function.results()[result])
    });
    let prepare = (!early.nodes().is_empty()).then(|| Part::new(PREPARE, &early, count, &[]));
    prepare.into_iter().chain([Part::new("main", &late, count, &donations)]).collect()
}

pub struct Functions<'f> {
    pub plans: Vec<Plan<'f>>,
    kernels: Vec<Scheduled>,
    fusions: Vec<hlo::ops::Fusion>,
    procedures: Vec<Kernel>,
    pub entries: Vec<usize>,
}

impl<'f> Functions<'f> {
    pub fn new(parts: &'f [Part], target: &Target, options: &Options) -> Self {
        let mut fusions = Kernels::default();
        let plan = |part: &'f Part| {
            Plan::new(&part.function, &part.donations, part.name == PREPARE, &mut fusions)
        };
        let plans: Vec<_> = parts.iter().map(plan).collect();
        let kernels: Vec<_> = fusions
            .fusions
            .par_iter()
            .with_max_len(1)
            .map(|fusion| schedule(fusion, target))
            .collect();
        let mut procedures = Procedures::new(&kernels, target.has_fma, options);
        let entries = plans.iter().map(|plan| procedures.add(plan)).collect();
        Self { plans, procedures: procedures.all, kernels, fusions: fusions.fusions, entries }
    }

    /// Every function in the order of the module, and its instruction set if it is for the wide emitter.
    fn all(&self) -> Vec<(&Kernel, Option<Wide>)> {
        let kernels = self.kernels.iter().map(|scheduled| (&scheduled.kernel, scheduled.wide));
        kernels.chain(self.procedures.iter().map(|procedure| (procedure, None))).collect()
    }

    pub fn compile(&self, target: &Target, disassembles: bool) -> Result<Vec<Compiled>> {
        let all = self.all().into_par_iter().with_max_len(1).enumerate();
        all.map(|(id, (kernel, wide))| machine::compile(kernel, wide, id, target, disassembles))
            .collect()
    }
}

/// Makes each part callable in this process.
pub fn jit(
    parts: &[Part],
    target: &Target,
    options: &Options,
) -> Result<(Vec<runtime::Stage>, Vec<KernelSummary>)> {
    let functions = Functions::new(parts, target, options);
    let code = Arc::new(Code::new(&functions.compile(target, false)?, target)?);
    let fusions = functions.fusions.iter().enumerate().filter(|_| options.profile);
    let summaries =
        fusions.map(|(id, fusion)| KernelSummary::new(id, code.address(id), fusion)).collect();
    let stage = |((part, plan), entry): ((&Part, Plan), usize)| runtime::Stage {
        inputs: part.inputs.clone(),
        executable: Executable {
            entry: EntryPoint::Procedure(code.entry(entry)),
            code: code.clone(),
            parameters: part.function.types(part.function.parameters()),
            results: part.function.types(part.function.results()),
            constants: plan.constants,
            arena_bytes: plan.arena_bytes,
            library_calls: plan.library_calls,
            checks: plan.checks,
            donations: part.donations.clone(),
        },
    };
    Ok((parts.iter().zip(functions.plans).zip(functions.entries).map(stage).collect(), summaries))
}

pub fn compile(function: &Function, signature: &Signature, options: &Options) -> Result<Program> {
    compile_with_summaries(function, signature, options).map(|(program, _)| program)
}

/// There are summaries only if [`Options::profile`] is set.
pub fn compile_with_summaries(
    function: &Function,
    signature: &Signature,
    options: &Options,
) -> Result<(Program, Vec<KernelSummary>)> {
    let target = Target::for_jit(options)?;
    on_threads(options, || {
        let parts = fuse(function, signature, options, &target)?;
        let (mut stages, summaries) = jit(&parts, &target, options)?;
        let main = stages.pop().expect("there is a main part");
        Ok((Program { main, prepare: stages.pop() }, summaries))
    })
}

/// The program as text, at one of its stages.
pub fn dump(
    function: &Function,
    signature: &Signature,
    options: &Options,
    stage: Stage,
) -> Result<String> {
    let target = Target::for_object(options)?;
    on_threads(options, || {
        if stage < Stage::Fused {
            return Ok(run_passes(function, signature, options, &target, stage)?.to_string());
        }
        let parts = fuse(function, signature, options, &target)?;
        if stage == Stage::Fused {
            return Ok(parts
                .iter()
                .map(|part| format!("// {}\n{}", part.name, part.function))
                .collect::<Vec<_>>()
                .join("\n"));
        }
        let functions = Functions::new(&parts, &target, options);
        let compiled =
            if stage == Stage::Asm { functions.compile(&target, true)? } else { Vec::new() };
        let mut text = String::new();
        for (id, (kernel, wide)) in functions.all().into_iter().enumerate() {
            let body = match stage {
                Stage::Asm => compiled[id].assembly.clone(),
                Stage::Clif if wide.is_some() => "  ; made by the wide emitter\n".into(),
                Stage::Clif => clif::translate(kernel, id, &target).to_string(),
                _ => kernel.to_string(),
            };
            let entry = functions
                .entries
                .iter()
                .position(|&entry| entry == id)
                .map(|part| format!(" ({})", parts[part].name));
            writeln!(
                text,
                "; {:?} {id}{}, lanes: {}\n{body}",
                kernel.role,
                entry.unwrap_or_default(),
                kernel.lanes
            )
            .map_err(internal)?;
        }
        Ok(text)
    })
}
