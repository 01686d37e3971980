//! The command line. A refusal prints its causes, exits with 1 and writes no file.

mod arguments;
mod assertions;
mod bench;
mod check;
mod choices;
mod comparison;
mod compile;
mod examples;
mod inspect;
mod made_up;
mod process;
mod profile;
mod quantize;
mod results;
mod run;
mod shared;
mod verify;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use annotate_snippets::Renderer;
use arguments::{Arguments, Command, Emit, Engine, Settings};
use clap::{CommandFactory, Parser};

pub use self::process::Allocator;
use crate::stack::on_large_stack_for_long;
use crate::{Error, Model, Result, Tensor, Type};

pub fn main() -> ExitCode {
    let command = std::env::current_exe().unwrap_or_default();
    main_with(std::env::args_os(), command.parent().unwrap_or(&command))
}

/// `home` is the folder that it has been installed in. A wrong flag ends the process.
pub fn main_with(words: impl IntoIterator<Item = OsString>, home: &Path) -> ExitCode {
    let Arguments { command, settings } = Arguments::parse_from(words);
    process::set_up();
    let outcome = on_large_stack_for_long(|| execute(command, &settings, home));
    // A file that has changed is the cause of whatever else went wrong.
    outcome.or_else(|error| Ok(runtime::files::check_unchanged()?).and(Err(error))).unwrap_or_else(
        |error: Error| {
            report(&error);
            ExitCode::FAILURE
        },
    )
}

fn execute(command: Command, settings: &Settings, home: &Path) -> Result<ExitCode> {
    match command {
        Command::Run(run) => run.run(settings)?,
        Command::Bench(bench) => bench.run(settings)?,
        Command::Inspect(inspect) => inspect.run(settings)?,
        Command::Compile(compile) => compile.run(settings, home)?,
        Command::Lower { files, to } => {
            let (model, options) = (settings.load(&files.model)?, settings.options());
            let given = (!files.input.is_empty()).then(|| model.fixed_types(&files.input));
            let text = match given.transpose()?.flatten() {
                None => model.lower_open(to, &options)?,
                Some(types) => model.lower(&types, to, &options)?,
            };
            print(text.trim_end())?;
        }
        Command::Quantize(quantize) => quantize.run(settings)?,
        Command::Composites { file, emit } => {
            let text =
                crate::composites::translate(&crate::shelf::Shelf::default(), &file, |file| {
                    match emit {
                        Emit::Tfr => file.to_tfr(frontend::vocabulary()),
                        Emit::Cc => Ok(file.to_registrations()),
                    }
                })?;
            print(text.trim_end())?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "hlolift", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())?;
        }
        Command::Check { files, engine } => return check::check(&files, engine, settings),
    }
    Ok(ExitCode::SUCCESS)
}

fn run(
    model: &Model,
    arguments: &[Tensor],
    engine: Engine,
    options: &crate::Options,
) -> Result<Vec<Tensor>> {
    match engine {
        Engine::Interpreter => model.interpret_with(arguments, options),
        Engine::Jit => {
            let code = model.generate_open(Some(&types(arguments)), options)?;
            Ok(code.load(&options.library)?.instance()?.call(arguments)?.to_vec())
        }
    }
}

fn types(tensors: &[Tensor]) -> Vec<Type> {
    tensors.iter().map(|tensor| tensor.ty().clone()).collect()
}

fn report(error: &Error) {
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tell(&error.render(&if has_colour { Renderer::styled() } else { Renderer::plain() }));
}

/// A model's own text, with nothing that a terminal would obey.
fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Writes a line to standard output. A reader that has seen enough, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    runtime::files::check_unchanged()?;
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
