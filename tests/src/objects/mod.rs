//! Models compiled ahead of time, in the programs that users would link them into.
//!
//! All of it needs `cc` and `c++`. A trial that needs more is ignored where that is missing.

mod files;
mod fleets;
mod linked;
mod loaded;
mod machines;
mod open;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use hlolift::{Model, Tensor, Type};
use libtest_mimic::Trial;
pub use linked::{AS_BUILD_SCRIPT, build_script};

use crate::compiled::{Random, trial};
use crate::folder::Folder;
use crate::models::repository;

pub fn trials() -> Vec<Trial> {
    let modules = [
        files::trials,
        fleets::trials,
        linked::trials,
        loaded::trials,
        machines::trials,
        open::trials,
    ];
    modules.into_iter().flat_map(|trials| trials()).collect()
}

/// A trial that is ignored unless each of these programs is installed.
fn needing(programs: &[&str], name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed =
        |program: &&str| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    trial(format!("objects::{name}"), test).with_ignored_flag(!programs.iter().all(is_installed))
}

fn case(file: &str) -> PathBuf {
    repository().join("tests/cases/objects").join(file)
}

impl Folder {
    /// It starts with these cases, each as `model.mlir`, `main.c` or `main.rs`.
    fn with(files: &[&str]) -> Self {
        let folder = Self::empty();
        for file in files {
            let extension = file.rsplit('.').next().unwrap();
            let stem = if extension == "mlir" { "model" } else { "main" };
            fs::copy(case(file), folder.join(&format!("{stem}.{extension}"))).unwrap();
        }
        folder
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.path());
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        String::from_utf8(succeed(&mut self.command(line)).stdout).unwrap()
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
    output
}

/// `mixed.mlir` with its weight bound, and arguments for it.
fn mixed() -> (Model, Vec<Tensor>) {
    use hlolift::ElementType::{F32, F64, I8};
    let mut random = Random(7);
    let mut draw = |element, dims: &[usize], limit: f64| {
        let ty = Type::new(element, dims);
        let values: Vec<_> = (0..ty.len()).map(|_| random.between(-limit, limit)).collect();
        Tensor::from(hlo::Literal::from_f64s(ty, values))
    };
    let mut model = Model::load(case("mixed.mlir")).unwrap();
    model.bind("w", draw(I8, &[70, 37], 129.0)).unwrap();
    (model, vec![draw(I8, &[13, 70], 129.0), draw(F32, &[13, 37], 1.0), draw(F64, &[13, 37], 9.0)])
}

fn types(tensors: &[Tensor]) -> Vec<Type> {
    tensors.iter().map(|tensor| tensor.ty().clone()).collect()
}
