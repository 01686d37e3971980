//! The `check` command. Each function passes or fails, and so does a section that does not parse.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use frontend::Entry;
use frontend::source::Module;

use super::arguments::{Engine, Settings};
use super::assertions;
use crate::document::Document;
use crate::{Model, Options, Result};

struct Checker<'s> {
    engine: Engine,
    options: Options,
    /// The name of the only functions to check.
    only: Option<&'s str>,
    passed: usize,
    failed: usize,
}

pub fn check(files: &[PathBuf], engine: Engine, settings: &Settings) -> Result<ExitCode> {
    let mut options = Options { fold_constants: false, ..settings.options() };
    assertions::register(&mut options.library);
    let mut checker =
        Checker { engine, options, only: settings.entry.as_deref(), passed: 0, failed: 0 };
    for path in files {
        match Document::read(path).map(Arc::new) {
            Ok(document) => document.parse_sections(|module| checker.section(&document, module)),
            Err(error) => checker.record(Err(error)),
        }
    }
    let Checker { passed, failed, only, .. } = checker;
    if let Some(name) = only {
        hlo::require!(passed + failed > 0, "there is no function `{name}`");
    }
    super::print(&format!("{passed} passed, {failed} failed"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Checker<'_> {
    fn record(&mut self, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.passed += 1,
            Err(error) => {
                super::report(&error);
                self.failed += 1;
            }
        }
    }

    fn section(&mut self, document: &Arc<Document>, module: hlo::Result<Module>) {
        let module = match module {
            Ok(module) => Arc::new(module),
            Err(error) => return self.record(Err(document.error(error))),
        };
        // Lowering a function verifies those it calls, so a chain of calls is walked once.
        let mut is_verified = vec![false; module.functions().len()];
        for (position, function) in module.functions().iter().enumerate() {
            if function.body.is_none() || self.only.is_some_and(|name| *name != *function.name) {
                continue;
            }
            if is_verified[position] && !function.parameters.is_empty() {
                self.record(Ok(()));
                continue;
            }
            let entry = Entry::new(&module, position).map_err(|errors| document.errors(errors));
            let outcome = entry.and_then(|entry| {
                let verified = entry.verify(&module).map_err(|error| document.error(error))?;
                verified.iter().for_each(|&position| is_verified[position] = true);
                if function.parameters.is_empty() {
                    let model = Model::new(Arc::clone(document), Arc::clone(&module), entry);
                    super::run(&model, &[], self.engine, &self.options)?;
                }
                Ok(())
            });
            self.record(outcome);
        }
    }
}
