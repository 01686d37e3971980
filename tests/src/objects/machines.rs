//! Objects on machines other than this one, as QEMU and Wine play them.

use std::fs::{self, File};
use std::process::Output;

use hlo::Literal;
use hlolift::{Cpu, Library, Model, Options, Tensor};
use libtest_mimic::Trial;

use super::{Folder, mixed, needing, types};
use crate::compiled::changed;
use crate::models::repository;

pub const ARM: [&str; 2] = ["aarch64-linux-gnu-gcc", "qemu-aarch64"];

const WINDOWS: [&str; 2] = ["x86_64-w64-mingw32-gcc", "wine"];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![needing(&ARM, "aarch64::mixed", || runs_on_arm(mixed()))];
    trials.push(needing(&ARM, "aarch64::product_of_weights", || runs_on_arm(product_of_weights())));
    trials.push(needing(&ARM, "aarch64::narrow_products", || runs_on_arm(narrow_products())));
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
        trials.push(needing(&["qemu-x86_64"], "a_fleet_picks_its_best", a_fleet_picks_its_best));
        trials.push(needing(&WINDOWS, "windows", runs_on_windows));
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
        folder.run(&format!("{compiler} -static main.c model.o -o main.exe"));
        fs::write(folder.join("inputs"), concatenated(arguments)).unwrap();
        let inputs = arguments.iter().map(|argument| argument.bytes().len().to_string());
        let outputs = object.description().results.iter().map(|ty| ty.0.bytes().to_string());
        let sizes = inputs.chain(["--".into()]).chain(outputs).collect::<Vec<_>>().join(" ");
        Self { folder, sizes }
    }

    fn run(&self, emulator: &str) -> Output {
        let mut command = self.folder.command(&format!("{emulator} ./main.exe {}", self.sizes));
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

/// Each emulator must run the code of the level beside it.
fn assert_picks(
    (model, arguments): (Model, Vec<Tensor>),
    options: &Options,
    compiler: &str,
    picks: &[(&str, &str)],
) {
    let program = Program::new(&model, &arguments, options, compiler);
    let expected = model.interpret(&arguments, &Library::default()).unwrap();
    for &(emulator, level) in picks {
        let output = program.run(emulator);
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(&format!("[{level}]")),
            "{output:?}"
        );
        match level {
            "none" => assert_eq!(output.status.code(), Some(1)),
            _ => assert_agrees(output, &expected),
        }
    }
}

fn runs_on_arm(case: (Model, Vec<Tensor>)) {
    let target = Some("aarch64-unknown-linux-gnu".into());
    let options = changed!(Options::default(); target: target, cpu: Cpu::Armv8, other_cpus: vec![Cpu::Armv8Dot, Cpu::Armv8Matrix]);
    let picks = [
        ("qemu-aarch64 -cpu cortex-a53", "armv8-a"),
        ("qemu-aarch64 -cpu neoverse-n1", "armv8-a+dotprod"),
        ("qemu-aarch64 -cpu max", "armv8-a+i8mm+bf16"),
    ];
    assert_picks(case, &options, ARM[0], &picks);
}

/// It is computed while compiling, by a processor that need not have the object's instructions.
fn product_of_weights() -> (Model, Vec<Tensor>) {
    let mut model = Model::from_text(
        "func.func @main(%a: tensor<32x64xi8>, %b: tensor<64x32xi8>, %x: tensor<32x32xi32>) -> tensor<32x32xi32> {
           %z = stablehlo.dot %a, %b : (tensor<32x64xi8>, tensor<64x32xi8>) -> tensor<32x32xi32>
           %y = stablehlo.add %z, %x : tensor<32x32xi32>
           return %y : tensor<32x32xi32>
         }",
    ).unwrap();
    let bytes = Vec::from_iter((0..2048).map(|n| (n * n / 7) as i8));
    for (name, dims) in [("a", [32, 64]), ("b", [64, 32])] {
        model.bind(name, Tensor::from_slice(&dims, &bytes).unwrap()).unwrap();
    }
    (model, vec![Tensor::from_slice(&[32, 32], &[1; 1024]).unwrap()])
}

/// Odd rows, every remainder of columns, and a wider tail.
fn narrow_products() -> (Model, Vec<Tensor>) {
    let mut products = vec![("bf16", "f32", "f32", [35, 40, 37])];
    for (sizes, tail) in [[1, 72, 70], [7, 40, 19], [13, 24, 33], [12, 36, 16]]
        .into_iter()
        .zip(["i32", "i32", "i64", "i32"])
    {
        products.extend(["i8", "ui8"].map(|factor| (factor, "i32", tail, sizes)));
    }
    let (mut parameters, mut body, mut results) = (Vec::new(), String::new(), Vec::new());
    let (mut weights, mut arguments) = (Vec::new(), Vec::new());
    for (n, &(factor, sum, tail, [rows, depth, columns])) in products.iter().enumerate() {
        let ty =
            |dims: [usize; 2], element: &str| format!("tensor<{}x{}x{element}>", dims[0], dims[1]);
        let (left, right, both) = ([rows, depth], [depth, columns], [rows, columns]);
        for (name, dims, all) in [("x", left, &mut arguments), ("w", right, &mut weights)] {
            parameters.push(format!("%{name}{n}: {}", ty(dims, "i8")));
            body += &format!(
                "%{name}_{n} = stablehlo.convert %{name}{n} : ({}) -> {}\n",
                ty(dims, "i8"),
                ty(dims, factor)
            );
            let bytes = Vec::from_iter((0..dims[0] * dims[1]).map(|i| (i * i / 7 + n) as i8));
            all.push(Tensor::from_slice(&dims, &bytes).unwrap());
        }
        let [left, right, sum, tail] = [(left, factor), (right, factor), (both, sum), (both, tail)]
            .map(|(dims, element)| ty(dims, element));
        body += &format!(
            "%z{n} = stablehlo.dot %x_{n}, %w_{n} : ({left}, {right}) -> {sum}
             %y{n} = stablehlo.convert %z{n} : ({sum}) -> {tail}\n"
        );
        results.push((format!("%y{n}"), tail));
    }
    let (names, types): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let [parameters, names, types] = [parameters, names, types].map(|list| list.join(", "));
    let text =
        format!("func.func @main({parameters}) -> ({types}) {{ {body} return {names} : {types} }}");
    let mut model = Model::from_text(&text).unwrap();
    for (n, weight) in weights.into_iter().enumerate() {
        model.bind(&format!("w{n}"), weight).unwrap();
    }
    (model, arguments)
}

fn a_fleet_picks_its_best() {
    let options = changed!(Options::default(); cpu: Cpu::V3, other_cpus: vec![Cpu::V4Amx, Cpu::V2, Cpu::V3Vnni]);
    let picks = [
        ("qemu-x86_64 -cpu core2duo", "none"),
        ("qemu-x86_64 -cpu IvyBridge", "x86-64-v2"),
        ("qemu-x86_64 -cpu Haswell", "x86-64-v3"),
    ];
    for case in [mixed(), product_of_weights()] {
        assert_picks(case, &options, "cc", &picks);
    }
}

fn runs_on_windows() {
    let (model, arguments) = mixed();
    let expected = model.interpret(&arguments, &Library::default()).unwrap();
    for cpu in [Cpu::V2, Cpu::Native] {
        let options =
            changed!(Options::default(); target: Some("x86_64-pc-windows-gnu".into()), cpu: cpu);
        assert_agrees(
            Program::new(&model, &arguments, &options, WINDOWS[0]).run(WINDOWS[1]),
            &expected,
        );
    }
}

fn lesser_processors() {
    let (model, arguments) = mixed();
    let expected = model.interpret(&arguments, &Library::default()).unwrap();
    for (cpu, enough, lesser) in [
        (Cpu::V2, Some("Nehalem"), &["core2duo"][..]),
        (Cpu::V3, Some("Haswell"), &["Nehalem", "IvyBridge", "Haswell,-fma", "Haswell,-xsave"]),
        (Cpu::V3Vnni, None, &["Haswell"]),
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
