//! Objects on machines other than this one, as QEMU plays them.

use std::fs::{self, File};
use std::process::Output;

use hlo::Literal;
use hlolift::{Cpu, Library, Model, Options, Tensor};
use libtest_mimic::Trial;

use super::{Folder, mixed, needing, types};
use crate::models::repository;

pub const ARM: [&str; 2] = ["aarch64-linux-gnu-gcc", "qemu-aarch64"];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![needing(&ARM, "aarch64::mixed", || runs_on_arm(mixed()))];
    for file in ["network/plain_6.mlirbc", "halves/model.jaxexport", "quantized/plain.mlirbc"] {
        let (name, path) =
            (file.split('/').next().unwrap(), repository().join("tests/data/formats").join(file));
        trials.push(needing(&ARM, &format!("aarch64::{name}"), move || {
            let model = Model::load(&path).unwrap();
            let arguments = model.read_arguments(&[path.with_file_name("inputs.npz")]).unwrap();
            runs_on_arm((model, arguments));
        }));
    }
    if cfg!(target_arch = "x86_64") {
        trials.push(needing(&["qemu-x86_64"], "a_lesser_processor_is_refused", lesser_processors));
    }
    trials
}

/// The driver, linked with a model.
struct Program {
    folder: Folder,
    sizes: String,
}

impl Program {
    fn new(model: &Model, arguments: &[Tensor], options: &Options, compiler: &str) -> Self {
        let folder = Folder::with(&["driver.c"]);
        let object = model.compile_object("model", &types(arguments), options).unwrap();
        object.write(folder.join("model.o"), None).unwrap();
        folder.run(&format!("{compiler} -static main.c model.o -o main"));
        fs::write(folder.join("inputs"), concatenated(arguments)).unwrap();
        let inputs = arguments.iter().map(|argument| argument.bytes().len().to_string());
        let outputs = object.description().results.iter().map(|ty| ty.0.bytes().to_string());
        let sizes = inputs.chain(["--".into()]).chain(outputs).collect::<Vec<_>>().join(" ");
        Self { folder, sizes }
    }

    fn run(&self, emulator: &str) -> Output {
        let mut command = self.folder.command(&format!("{emulator} ./main {}", self.sizes));
        command.stdin(File::open(self.folder.join("inputs")).unwrap()).output().unwrap()
    }
}

fn concatenated(tensors: &[Tensor]) -> Vec<u8> {
    tensors.iter().flat_map(Tensor::bytes).copied().collect()
}

#[track_caller]
fn assert_agrees(output: Output, expected: &[Tensor]) {
    assert!(output.status.success(), "{output:?}");
    let mut rest = &output.stdout[..];
    for (number, expected) in expected.iter().map(Literal::from).enumerate() {
        let bytes = rest.split_off(..expected.ty().bytes()).unwrap();
        let found = Literal::new(expected.ty().clone(), bytes.to_vec()).unwrap();
        let slack = if expected.ty().element.is_float() { 1e-5 } else { 0.0 };
        for (a, b) in found.f64s().zip(expected.f64s()) {
            assert!(
                a == b || (a - b).abs() <= slack * b.abs().max(1.0),
                "out{number}: {a}, not {b}"
            );
        }
    }
}

fn runs_on_arm((model, arguments): (Model, Vec<Tensor>)) {
    let mut options = Options::default();
    options.target = Some("aarch64-unknown-linux-gnu".into());
    let output =
        Program::new(&model, &arguments, &options, ARM[0]).run("qemu-aarch64 -cpu cortex-a53");
    assert_agrees(output, &model.interpret(&arguments, &Library::default()).unwrap());
}

fn lesser_processors() {
    let (model, arguments) = mixed();
    let expected = model.interpret(&arguments, &Library::default()).unwrap();
    for (cpu, enough, lesser) in [
        (Cpu::V2, Some("Nehalem"), &["core2duo"][..]),
        (Cpu::V3, Some("Haswell"), &["Nehalem", "IvyBridge", "Haswell,-fma", "Haswell,-xsave"]),
        (Cpu::V4Vnni, None, &["Haswell"]),
        (Cpu::V4Amx, None, &["Haswell"]),
    ] {
        let mut options = Options::default();
        options.cpu = cpu;
        let program = Program::new(&model, &arguments, &options, "cc");
        let on = |processor: &str| program.run(&format!("qemu-x86_64 -cpu {processor}"));
        enough.into_iter().for_each(|processor| assert_agrees(on(processor), &expected));
        for processor in lesser {
            assert_eq!(on(processor).status.code(), Some(1), "{cpu:?} on {processor}");
        }
    }
}
