//! Programs in C, C++ and Rust. Each one's own assertions are the test.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use super::{Folder, needing, succeed};
use crate::models::repository;

#[path = "../../../examples/rust/build.rs"]
mod example;

/// With this variable set, the test binary is a build script: the example's, or one for the
/// `model.mlir` at hand.
pub const AS_BUILD_SCRIPT: &str = "HLOLIFT_TEST_AS_BUILD_SCRIPT";

/// The folder in which all the workspace's targets are built, for the trials that link the runtime.
const RUNTIME: &str = "HLOLIFT_RUNTIME";

pub const COMPILERS: [&str; 2] = ["cc -std=c99", "c++ -std=c++11 -x c++"];
const CIRCLE: &str = "(0, 0): 1.00\n(0.5, -0.5): 1.00\n(1, 1): 0.00\n(-1.5, 0): 0.01\n";

pub fn build_script() -> hlolift::Result<()> {
    if Path::new("build.rs").exists() {
        return example::main();
    }
    let mut build = hlolift::Build::new("model", "model.mlir");
    if Path::new("trainable.npz").exists() {
        (build.weights, build.grad) = (vec!["trainable.npz".into()], vec!["*".into()]);
    }
    build.run()
}

pub fn trials() -> Vec<Trial> {
    let lacks_runtime = std::env::var_os(RUNTIME).is_none();
    vec![
        needing(&[], "c::the_example", || assert_eq!(c_example().run("./main"), CIRCLE)),
        needing(&["valgrind"], "c::is_small_and_clean", is_small_and_clean),
        needing(&[], "c::variables_and_donation", variables_and_donation),
        needing(&[], "c::two_models_with_odd_names", two_models_with_odd_names),
        needing(&[], "c::seeds_and_names_of_results", seeds_and_names_of_results),
        needing(&[], "c::checks_and_rounding_modes", checks_and_rounding_modes),
        needing(&[], "rust::trains", a_weight_starts_from_its_stored_value),
        needing(&[], "c::a_host_of_its_own", || hosted("")),
        needing(&[], "c::the_runtime", || {
            hosted(&format!(
                " -DWITH_RUNTIME {}/examples/libruntime_library.a -lpthread -ldl",
                runtime().display()
            ))
        })
        .with_ignored_flag(lacks_runtime),
        needing(&[], "rust::the_example", || {
            let (folder, example) = (Folder::empty(), repository().join("examples/rust"));
            assert_eq!(rust(&folder, &example, "src/main.rs", &[]), CIRCLE);
        }),
        needing(&[], "rust::variables_and_donation", || rust_case("counter", &[])),
        needing(&[], "rust::open_sizes", || rust_case("batches", &[])),
        needing(&[], "rust::sizes_from_data", || rust_case("window", &[])),
        needing(&[], "rust::checks", || rust_case("checked", &[])),
        needing(&[], "rust::odd_names_and_types", || rust_case("names", &[])),
        needing(&[], "rust::the_runtime", || {
            let folder = runtime().display().to_string();
            let library = format!("--extern=hlolift_runtime={folder}/libhlolift_runtime.rlib");
            rust_case("hosted", &[library, format!("-Ldependency={folder}/deps")]);
        })
        .with_ignored_flag(lacks_runtime),
    ]
}

fn runtime() -> PathBuf {
    repository().join(std::env::var_os(RUNTIME).expect("the runtime has been built"))
}

pub fn build(folder: &Folder, compiler: &str, objects: &str) {
    let strict = "-Wall -Wextra -Werror -pedantic";
    folder.run(&format!("{compiler} {strict} main.c -x none {objects} -lm -o main"));
}

fn seeds_and_names_of_results() {
    let folder = Folder::with(&["draws.mlir", "draws.c"]);
    folder.hlolift("compile model.mlir -o model.o").success();
    build(&folder, COMPILERS[0], "model.o");
    folder.run("./main");
}

fn c_example() -> Folder {
    let (folder, examples) = (Folder::empty(), repository().join("examples"));
    for file in ["c/main.c", "circle/model.mlir", "circle/weights.npz"] {
        std::fs::copy(examples.join(file), folder.join(file.split_once('/').unwrap().1)).unwrap();
    }
    folder
        .hlolift(
            "compile model.mlir --weights weights.npz --name circle --cpu portable -o circle.o",
        )
        .success();
    build(&folder, "cc -s", "circle.o");
    folder
}

fn is_small_and_clean() {
    let folder = c_example();
    assert!(folder.read("main").len() < 100_000);
    assert_eq!(folder.run("valgrind --quiet --error-exitcode=1 --leak-check=full ./main"), CIRCLE);
}

fn variables_and_donation() {
    let folder = Folder::with(&["counter.mlir", "counter.c"]);
    for (compiler, file) in COMPILERS.into_iter().cycle().zip(["model.o", "model.a", "./model.so"])
    {
        folder.hlolift(&format!("compile model.mlir -o {file}")).success();
        build(&folder, compiler, file);
        folder.run("./main");
    }
}

fn two_models_with_odd_names() {
    let folder = Folder::with(&["names.mlir", "names.c"]);
    folder.hlolift("compile model.mlir -o model.o").success();
    folder.hlolift("compile model.mlir -o other.a --name other").success();
    for compiler in COMPILERS {
        build(&folder, compiler, "model.o other.a");
        folder.run("./main");
    }
}

fn checks_and_rounding_modes() {
    let folder = Folder::with(&["checked.mlir", "checked.c"]);
    folder.hlolift("compile model.mlir -o model.so").success();
    for compiler in COMPILERS {
        build(&folder, compiler, "./model.so");
        folder.run("./main");
    }
    folder.save("in.npz", &[("i", hlolift::Tensor::from_slice(&[], &[-8i64]).unwrap())]);
    for model in ["model.so", "model.mlir", "model.mlir --engine interpreter"] {
        let line = format!("run {model} --input in.npz --random");
        folder.hlolift(&line).refuses_with("-8 is not {100%s}");
    }
    folder.hlolift("compile model.mlir --unchecked -o free.so").success();
    for model in ["free.so", "model.mlir --unchecked --verify"] {
        folder.hlolift(&format!("run {model} --input in.npz --random")).success();
    }
}

fn hosted(flags: &str) {
    let folder = Folder::with(&["hosted.mlir", "hosted.c"]);
    let notes = folder.hlolift("compile model.mlir -o model.o").success();
    for words in ["\"stablehlo.fft\"", "--crate-type staticlib", "\"halve\", which the program"] {
        assert!(notes.contains(words), "{notes}");
    }
    build(&folder, COMPILERS[0], &format!("model.o{flags}"));
    folder.run("./main");
}

fn a_weight_starts_from_its_stored_value() {
    let folder = Folder::with(&["trained.mlir", "trained.rs"]);
    let weight = hlolift::Tensor::from_slice(&[2], &[2.0f32, 3.0]).unwrap();
    folder.save("trainable.npz", &[("w", weight)]);
    rust(&folder, folder.path(), "main.rs", &[]);
}

fn rust_case(name: &str, flags: &[String]) {
    let folder = Folder::with(&[&format!("{name}.mlir"), &format!("{name}.rs")]);
    rust(&folder, folder.path(), "main.rs", flags);
}

/// Does what Cargo would with a package, but with the compiler that is built already.
fn rust(output: &Folder, package: &Path, main: &str, flags: &[String]) -> String {
    let mut script = Command::new(std::env::current_exe().unwrap());
    let target = output.run("rustc --print host-tuple");
    script.env(AS_BUILD_SCRIPT, "1").env("OUT_DIR", output.path()).env("TARGET", target.trim());
    let printed = String::from_utf8(succeed(script.current_dir(package)).stdout).unwrap();
    let flag = |line: &str| match line.strip_prefix("cargo::")?.split_once('=')? {
        ("rustc-link-search", folder) => Some(format!("-L{folder}")),
        ("rustc-link-lib", library) => Some(format!("-l{library}")),
        _ => None,
    };
    let mut rustc = output.command("rustc --edition=2024 -Dwarnings -o main");
    rustc.env("OUT_DIR", output.path()).arg(package.join(main)).args(flags);
    succeed(rustc.args(printed.lines().filter_map(flag)));
    output.run("./main")
}
