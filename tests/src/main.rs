//! The integration tests of hlolift: one binary, in which each module lists its trials.

mod command;
mod compiled;
mod compiling;
mod folder;
mod gradients;
mod imports;
mod models;
mod numerics;
mod objects;
mod process;
mod random;
mod running;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    if std::env::var_os(command::AS_COMMAND).is_some() {
        return hlolift::cli::main();
    }
    if std::env::var_os(objects::AS_BUILD_SCRIPT).is_some() {
        return std::process::Termination::report(objects::build_script());
    }
    let modules = [
        compiling::trials,
        gradients::trials,
        imports::trials,
        models::trials,
        numerics::trials,
        objects::trials,
        process::trials,
        random::trials,
        running::trials,
    ];
    let trials = modules.into_iter().flat_map(|trials| trials()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
