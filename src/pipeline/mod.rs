//! From a verified function to machine code, or to any stage on the way. [`passes`] has the order.

mod passes;
mod store;
mod threads;

use codegen::{Contents, Hooks, Listing, Loaded, Module, ObjectFile, Target};
use hlo::{Function, Result};
use machine::Machine;
pub use plan::Signature;
use plan::invariants::Split;
use plan::ops::Fusion;
use plan::{Part, Program};
use runtime::{Library, Parameter, Pool};
pub(crate) use store::{Store, Wanted};
use threads::on_threads;

use crate::options::{Options, Stage};

/// A program once all is decided.
pub(crate) struct Planned {
    /// The work on weights alone, if there is any, and then the rest.
    pub parts: Vec<Part>,
    /// By their numbers in the listings.
    pub kernels: Vec<Fusion>,
    pub scratch_bytes: hlo::Dim,
}

/// What each kernel does, by the address of its code.
pub(crate) type Summaries = Vec<(usize, Fusion)>;

fn jit_target(options: &Options) -> Result<Target> {
    hlo::require!(
        options.other_cpus.is_empty(),
        "only an object holds code for several processors: name one, or `compile`"
    );
    Target::for_jit(options.target.as_deref(), options.cpu, options.wide_vectors)
}

fn object_target(options: &Options) -> Result<Target> {
    Target::for_object(options.target.as_deref(), options.cpu, options.wide_vectors)
}

fn hooks(options: &Options) -> Hooks {
    Hooks { polls: true, profiles: options.recording.is_some() }
}

fn parts(
    function: &Function,
    signature: &Signature,
    options: &Options,
    machine: Machine,
) -> Result<Vec<Part>> {
    Part::all(&passes::split(function, signature, options, machine)?, signature, machine)
}

/// There are summaries only for a profile.
fn load(
    parts: &[Part],
    target: &Target,
    options: &Options,
) -> Result<(runtime::Program, Summaries)> {
    let program = Program::new(parts, target.machine);
    let Loaded { mut parts, addresses } = Module::new(&program, target, hooks(options)).load()?;
    let kernels = program.kernels.iter().filter(|_| options.recording.is_some());
    let summaries = addresses.into_iter().zip(kernels.map(|kernel| kernel.fusion.clone()));
    let main = parts.pop().expect("there is a part");
    Ok((runtime::Program { main, prepare: parts.pop(), open: None }, summaries.collect()))
}

pub fn compile(
    function: &Function,
    signature: &Signature,
    options: &Options,
) -> Result<runtime::Program> {
    let target = jit_target(options)?;
    on_threads(options, || {
        Ok(load(&parts(function, signature, options, target.machine)?, &target, options)?.0)
    })
}

/// As [`compile`], but the program prepares only what `store` lacks.
pub(crate) fn compile_sharing(
    function: &Function,
    signature: &Signature,
    (store, parameters): (&Store, &[Parameter]),
    options: &Options,
) -> Result<(runtime::Program, Summaries, Wanted)> {
    /// Compiling fewer ops leaves too little behind to repay a walk over the heap.
    const LEAST_TRIMMED_OPS: usize = 1000;
    let target = jit_target(options)?;
    let compiled = on_threads(options, || {
        let Split { early, late } = passes::split(function, signature, options, target.machine)?;
        let (wanted, early) = store.find(early, parameters, target.machine.capabilities)?;
        let parts = Part::all(&Split { early, late }, signature, target.machine)?;
        let (program, summaries) = load(&parts, &target, options)?;
        Ok((program, summaries, wanted))
    });
    if function.nodes().len() >= LEAST_TRIMMED_OPS {
        runtime::process::trim_heap();
    }
    compiled
}

/// Compiles a function of nodes from a [`Planned`] program as it stands, with no pass.
pub(crate) fn compile_fused(function: Function, options: &Options) -> Result<runtime::Program> {
    let target = jit_target(options)?;
    on_threads(options, || Ok(load(&[Part::alone(function)], &target, options)?.0))
}

pub(crate) fn compile_object(
    function: &Function,
    signature: &Signature,
    contents: &Contents,
    options: &Options,
) -> Result<ObjectFile> {
    let cpus = [&[options.cpu], &options.other_cpus[..]].concat();
    let targets = Target::for_fleet(options.target.as_deref(), &cpus, options.wide_vectors)?;
    on_threads(options, || {
        let parts =
            targets.iter().map(|target| parts(function, signature, options, target.machine));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let (early, main): (Vec<_>, Vec<_>) =
            parts.iter().map(|own| own.split_at(own.len() - 1)).unzip();
        let programs = Vec::from_iter(
            main.into_iter().zip(&targets).map(|(main, own)| Program::new(main, own.machine)),
        );
        let modules = programs
            .iter()
            .zip(&targets)
            .map(|(program, own)| Module::new(program, own, Hooks::default()));
        ObjectFile::new(modules.collect(), contents, |number| {
            if early[number].is_empty() {
                return Ok(Vec::new());
            }
            // It runs here, but its layouts are the object's already.
            let part = load(early[number], &targets[number].for_preparing()?, options)?.0.main;
            part.prepare(contents.parameters, &Library::default(), Pool::shared(options.threads)?)
        })
    })
}

/// The function at one of the stages from simplifying to layout.
pub fn after(
    function: &Function,
    signature: &Signature,
    options: &Options,
    stage: Stage,
) -> Result<Function> {
    let machine = object_target(options)?.machine;
    on_threads(options, || passes::run(function, signature, options, machine, stage))
}

pub(crate) fn planned(
    function: &Function,
    signature: &Signature,
    options: &Options,
) -> Result<Planned> {
    let machine = object_target(options)?.machine;
    on_threads(options, || {
        let parts = parts(function, signature, options, machine)?;
        let program = Program::new(&parts, machine);
        let scratch_bytes = program.parts[parts.len() - 1].1.arena_bytes;
        let kernels = program.kernels.into_iter().map(|kernel| kernel.fusion).collect();
        Ok(Planned { kernels, scratch_bytes, parts })
    })
}

/// The program as text, at one of the stages from simplifying on.
pub fn dump(
    function: &Function,
    signature: &Signature,
    options: &Options,
    stage: Stage,
) -> Result<String> {
    if stage < Stage::Fused {
        return Ok(after(function, signature, options, stage)?.to_string());
    }
    let target = object_target(options)?;
    on_threads(options, || {
        let parts = parts(function, signature, options, target.machine)?;
        if stage == Stage::Fused {
            return Ok(Vec::from_iter(parts.iter().map(Part::to_string)).join("\n"));
        }
        let program = Program::new(&parts, target.machine);
        let listing = match stage {
            Stage::Schedule => return Ok(program.to_string()),
            Stage::Kernels => Listing::Kernels,
            Stage::Clif => Listing::Clif,
            _ => Listing::Assembly,
        };
        Module::new(&program, &target, hooks(options)).listing(listing)
    })
}
