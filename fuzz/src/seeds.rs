//! The files of the tests and examples, as inputs of the targets.

use std::fs;
use std::path::{Path, PathBuf};

use crate::readers::SEPARATOR;

/// A longer text is cut into its functions, since small inputs run faster.
const LONG_BYTES: usize = 4096;

fn paths(extension: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["tests/cases", "tests/data", "examples/circle", "examples/mnist"];
    let (mut pending, mut found) = (folders.map(|folder| root.join(folder)).to_vec(), Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn files(extension: &str) -> Vec<Vec<u8>> {
    paths(extension).iter().map(|path| fs::read(path).unwrap()).collect()
}

pub fn mlir() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for text in paths("mlir").iter().map(|path| fs::read_to_string(path).unwrap()) {
        for section in frontend::read::text::sections(&text).into_iter().map(|range| &text[range]) {
            match section.len() {
                ..LONG_BYTES => seeds.push(section.into()),
                _ => seeds.extend(
                    section.split("\nfunc.func").skip(1).map(|rest| format!("func.func{rest}")),
                ),
            }
        }
    }
    seeds.into_iter().map(String::into_bytes).collect()
}

pub fn bytecode() -> Vec<Vec<u8>> {
    [files("mlirbc"), files("jaxexport")].concat()
}

pub fn hlo() -> Vec<Vec<u8>> {
    files("hlo")
}

pub fn hlo_proto() -> Vec<Vec<u8>> {
    files("pb").into_iter().filter(|file| frontend::read::xla::proto::is_hlo(file)).collect()
}

pub fn checkpoint() -> Vec<Vec<u8>> {
    files("index")
}

pub fn tflite() -> Vec<Vec<u8>> {
    files("tflite")
}

pub fn onnx() -> Vec<Vec<u8>> {
    files("onnx")
}

pub fn tfr() -> Vec<Vec<u8>> {
    let is_library = |path: &PathBuf| fs::read_to_string(path).unwrap().contains("@Composite");
    let libraries = paths("py").into_iter().filter(is_library);
    let with_model = |library: PathBuf| joined(&library, &library.with_file_name("model.mlir"));
    let defines = |text: &Vec<u8>| String::from_utf8_lossy(text).contains("tfr.func");
    mlir().into_iter().filter(defines).chain(libraries.map(with_model)).collect()
}

pub fn graph() -> Vec<Vec<u8>> {
    let seed = |path: &PathBuf| match path.ends_with("saved_model.pb") {
        true => fs::read(path).unwrap(),
        false => joined(&path.with_file_name("flags"), path),
    };
    let is_graph = |path: &&PathBuf| !path.to_string_lossy().ends_with(".hlo.pb");
    paths("pb").iter().filter(is_graph).map(seed).collect()
}

pub fn pbtxt() -> Vec<Vec<u8>> {
    paths("pbtxt").iter().map(|path| joined(&path.with_file_name("flags"), path)).collect()
}

fn joined(first: &Path, second: &Path) -> Vec<u8> {
    [first, second].map(|path| fs::read(path).unwrap()).join(SEPARATOR.as_bytes())
}
