//! The `run` command.

use std::path::PathBuf;

use clap::ArgGroup;

use super::arguments::{Call, Engine, Settings};
use super::comparison::{Expectation, Tolerance};
use super::{results, shared, verify};
use crate::Result;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("comparison").multiple(true))]
pub struct Run {
    #[command(flatten)]
    call: Call,
    /// Write the results, as out0, out1, ..., instead of summarizing them
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What runs the model
    #[arg(long, default_value = "jit")]
    engine: Engine,
    /// Compare the results with the tensors of a file: out0, out1, ..., or their own names
    #[arg(long, value_name = "FILE", group = "comparison")]
    expect: Option<PathBuf>,
    /// Compare the results with the interpreter's, and name the first fusion that differs
    #[arg(long, group = "comparison", conflicts_with = "engine")]
    verify: bool,
    #[command(flatten)]
    tolerance: Tolerance,
}

impl Run {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let (path, mut options) = (&self.call.files.model, settings.options());
        if self.verify && options.seed.is_none() {
            // Both engines must draw the same numbers.
            options.seed = Some(runtime::system_seed()?);
        }
        results::check_destination(self.output.as_deref())?;
        let mut sources = settings.sources(&self.call.files);
        sources.add(&self.expect);
        sources.check(&self.output)?;
        let expectation = self.expect.as_deref().map(Expectation::read).transpose()?;
        let mut source = None;
        let (results, names) = if shared::is_library(path) {
            hlo::require!(
                !self.verify && matches!(self.engine, Engine::Jit),
                "a compiled library cannot be interpreted: give its model"
            );
            let (compiled, arguments) = shared::load(&self.call, settings)?;
            (compiled.instance()?.call(&arguments)?.to_vec(), compiled.result_names().to_vec())
        } else {
            let model = settings.load(path)?;
            let arguments = self.call.arguments(&model, settings.seed)?;
            let (model, arguments) = source.insert((model, arguments));
            (super::run(model, arguments, self.engine, &options)?, model.result_names())
        };
        if self.output.is_some() || !(self.verify || expectation.is_some()) {
            match &self.output {
                Some(path) => results::write(&results, path)?,
                None => results::show(&results, &names)?,
            }
        }
        let expected = expectation.map(|file| file.check(&results, &names, self.tolerance));
        let verified = source.filter(|_| self.verify).map(|(model, arguments)| {
            verify::verify(&model, (&arguments, &results), self.tolerance, &options)
        });
        let failures = expected.into_iter().chain(verified).filter_map(Result::err);
        let causes: Vec<_> = failures.flat_map(|error| error.0).collect();
        if causes.is_empty() { Ok(()) } else { Err(crate::Error(causes)) }
    }
}
