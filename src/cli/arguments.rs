//! The commands and their flags.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::choices::{STAGES, one_of};
use super::{examples, made_up};
use crate::sources::Sources;
use crate::{Cpu, Model, Options, Result, Selection, Stage, Tensor};

#[derive(Parser)]
#[command(name = "hlolift", version, about, after_help = examples::ALL)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a model and call it once
    #[command(after_help = examples::RUN)]
    Run(super::run::Run),
    /// Time compiling, loading and calling a model
    #[command(after_help = examples::BENCH)]
    Bench(super::bench::Bench),
    /// Compile a model ahead of time, for a C, C++ or Rust program to link
    #[command(after_help = examples::COMPILE)]
    Compile(super::compile::Compile),
    /// Describe a model: its inputs, outputs, ops, arithmetic and memory
    #[command(after_help = examples::INSPECT)]
    Inspect(super::inspect::Inspect),
    /// Print a model at one stage of compiling
    #[command(after_help = examples::LOWER)]
    Lower {
        #[command(flatten)]
        files: Files,
        /// The stage
        #[arg(long, value_name = "STAGE", default_value = "stablehlo", value_parser = one_of(STAGES))]
        to: Stage,
    },
    /// Write a float model as StableHLO of 8 or 4 bits, with its weights inside
    #[command(after_help = examples::QUANTIZE)]
    Quantize(super::quantize::Quantize),
    /// Translate the @Composite functions of a Python file
    #[command(after_help = examples::COMPOSITES)]
    Composites {
        /// The Python file, which is not run
        file: PathBuf,
        /// What to print
        #[arg(long, default_value = "tfr")]
        emit: Emit,
    },
    /// Verify every function, and run those without parameters with their check.* ops
    #[command(after_help = examples::CHECK)]
    Check {
        /// MLIR files, which `// -----` lines may divide into sections
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// What runs the functions
        #[arg(long, default_value = "jit")]
        engine: Engine,
    },
    /// Print the script that makes a shell complete hlolift's commands and flags
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Files {
    /// The model, in any of the formats that hlolift reads
    pub model: PathBuf,
    /// Arguments, in a .safetensors, .npz or .npy file [repeatable]
    #[arg(short, long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
}

/// A model, and where the arguments of a call come from.
#[derive(Args)]
pub struct Call {
    #[command(flatten)]
    pub files: Files,
    /// Make up the arguments that no --input gives
    #[arg(long)]
    pub random: bool,
}

impl Call {
    pub fn arguments(&self, model: &Model, seed: Option<u64>) -> Result<Vec<Tensor>> {
        let paths = &self.files.input;
        let given = model.given_arguments(paths)?;
        let arguments = if self.random {
            let (types, assumes_sizes) = model.trial_types(paths)?;
            if assumes_sizes {
                made_up::note_sizes();
            }
            made_up::fill(given, &types, seed)?
        } else if given.iter().all(Option::is_some) {
            given.into_iter().flatten().collect()
        } else {
            model.read_arguments(paths).map_err(|mut missing| {
                missing.0[0].message += "; give --input, or --random to make them up";
                missing
            })?
        };
        model.check_bounds(&super::types(&arguments)).map(|()| arguments)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Settings {
    /// Arguments that stay fixed, and are prepared once [repeatable]
    #[arg(long, global = true, value_name = "FILE")]
    weights: Vec<PathBuf>,
    /// Bounds an open size, with both ends included. NAME=N fixes it [repeatable]
    #[arg(long = "size", global = true, value_name = "NAME=MIN..MAX", value_parser = bound)]
    sizes: Vec<(String, RangeInclusive<usize>)>,
    /// Lets a result take an argument's place, so that it is updated in place [repeatable]
    #[arg(long = "donate", global = true, value_name = "ARGUMENT=RESULT", value_parser = donation)]
    donations: Vec<(String, String)>,
    /// Also return the gradient of the sum of the first result by these arguments or weights. NAME* is all weights that start so
    #[arg(long, global = true, value_name = "NAMES", value_delimiter = ',')]
    grad: Vec<String>,
    /// The function to use [default: main, or the only public one]
    #[arg(long, global = true, value_name = "NAME")]
    pub entry: Option<String>,
    /// The signature of a SavedModel or a TFLite model [default: serving_default, or the only one]
    #[arg(long, global = true, value_name = "KEY", conflicts_with = "entry")]
    signature: Option<String>,
    /// The inputs of a TensorFlow graph [default: the placeholders that it needs]
    #[arg(long, global = true, value_name = "TENSORS", value_delimiter = ',')]
    feed: Vec<String>,
    /// The results of a TensorFlow graph [default: its only end]
    #[arg(long, global = true, value_name = "TENSORS", value_delimiter = ',')]
    fetch: Vec<String>,
    /// Definitions of composite ops: tfr.func text, or a .py file [repeatable]
    #[arg(long, global = true, value_name = "FILE")]
    library: Vec<PathBuf>,
    /// Threads for compiling and running [default: the usable cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Allow rewrites like x * 0 = 0, and convolutions that spread errors and NaN between pixels
    #[arg(long, global = true)]
    fast_math: bool,
    /// Never restructure a dot or convolution in a way that changes its rounding
    #[arg(long, global = true)]
    exact_contractions: bool,
    /// Drop the checks that raise an ONNX, TensorFlow or TFLite model's errors
    #[arg(long, global = true)]
    unchecked: bool,
    /// Seeds the random ops that have no seed, and --random [default: the system's, and 0]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// The machine that `compile` and `lower` make code for [default: this one]
    #[arg(long, global = true, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The instructions to use. `compile` takes several, and the object picks [default: native, or portable with --target]
    #[arg(long, global = true, value_delimiter = ',', value_parser = one_of(machine::Level::choices()))]
    cpu: Vec<Cpu>,
    /// Generate all code with Cranelift, whose vectors have 128 bits
    #[arg(long, global = true)]
    no_wide_vectors: bool,
}

fn donation(text: &str) -> Result<(String, String), String> {
    let (argument, result) = text.split_once('=').ok_or("expected ARGUMENT=RESULT")?;
    Ok((argument.into(), result.into()))
}

fn bound(text: &str) -> Result<(String, RangeInclusive<usize>), String> {
    let (name, range) = text.rsplit_once('=').ok_or("expected NAME=MIN..MAX or NAME=N")?;
    let number = |text: &str| {
        text.parse().map_err(|_| format!("expected a size of 0 or more, found {text:?}"))
    };
    let (min, max) = range.split_once("..").unwrap_or((range, range));
    Ok((name.into(), number(min)?..=number(max)?))
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    /// The tfr.func definitions
    Tfr,
    /// The C++ that registers the ops with TensorFlow
    Cc,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Jit,
    Interpreter,
}

impl Settings {
    pub fn options(&self) -> Options {
        Options {
            threads: self.threads,
            target: self.target.clone(),
            other_cpus: self.cpu.iter().skip(1).copied().collect(),
            cpu: self.cpu.first().copied().unwrap_or(if self.target.is_some() {
                Cpu::Portable
            } else {
                Cpu::Native
            }),
            wide_vectors: !self.no_wide_vectors,
            fast_math: self.fast_math,
            exact_contractions: self.exact_contractions,
            unchecked: self.unchecked,
            seed: self.seed,
            ..Options::default()
        }
    }

    /// The first flag that has been given and that only matters to compiling.
    pub fn flag_of_compiling(&self) -> Option<&'static str> {
        let flags = [
            ("--weights", !self.weights.is_empty()),
            ("--size", !self.sizes.is_empty()),
            ("--donate", !self.donations.is_empty()),
            ("--grad", !self.grad.is_empty()),
            ("--entry", self.entry.is_some()),
            ("--signature", self.signature.is_some()),
            ("--feed", !self.feed.is_empty()),
            ("--fetch", !self.fetch.is_empty()),
            ("--library", !self.library.is_empty()),
            ("--fast-math", self.fast_math),
            ("--exact-contractions", self.exact_contractions),
            ("--unchecked", self.unchecked),
            ("--target", self.target.is_some()),
            ("--cpu", !self.cpu.is_empty()),
            ("--no-wide-vectors", self.no_wide_vectors),
        ];
        flags.into_iter().find(|&(_, is_given)| is_given).map(|(flag, _)| flag)
    }

    /// The model with its weights and bounds.
    pub fn load(&self, path: &Path) -> Result<Model> {
        let mut model = Model::load_selected(path, &self.selection())?;
        self.bind(&mut model).map(|()| model)
    }

    pub fn selection(&self) -> Selection {
        let entry = self.entry.clone().or(self.signature.clone());
        let named =
            |names: &[String]| names.iter().filter(|name| !name.is_empty()).cloned().collect();
        Selection {
            entry,
            feeds: named(&self.feed),
            fetches: named(&self.fetch),
            libraries: self.library.clone(),
        }
    }

    pub fn bind(&self, model: &mut Model) -> Result<()> {
        model.bind_files(&self.weights)?;
        self.donations
            .iter()
            .try_for_each(|(argument, result)| model.donate(argument, result).map(drop))?;
        if !self.grad.is_empty() {
            model.differentiate(&Vec::from_iter(self.grad.iter().map(|name| name.trim())))?;
        }
        self.sizes.iter().try_for_each(|(name, range)| model.bound(name, range.clone()).map(drop))
    }

    /// The files that any command reads.
    pub fn sources(&self, files: &Files) -> Sources {
        let mut sources = Sources::of_model(&files.model, &self.selection());
        sources.add(self.weights.iter().chain(&files.input));
        sources
    }
}
