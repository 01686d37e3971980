//! What `compile` writes, and what it refuses.

use std::fs;

use hlolift::files;
use hlolift::{Cpu, Options, Tensor};
use object::{Architecture, BinaryFormat, Object, ObjectSymbol};

use super::{Folder, mixed, types};
use crate::compiled::trials_of;

trials_of!(
    the_bytes_are_reproducible,
    every_target_exports_the_interface_alone,
    a_weight_that_only_prepare_reads_is_left_out,
    a_refusal_leaves_the_output_alone,
    the_description_is_as_released,
);

fn the_bytes_are_reproducible() {
    let folders = [1, 3].map(|threads| {
        let folder = Folder::with(&["mixed.mlir"]);
        let weight: Vec<_> = (0..70 * 37).map(|n| n as i8).collect();
        let weight = [("w".into(), Tensor::from_slice(&[70, 37], &weight).unwrap())];
        files::write(&folder.join("w.npz"), &weight).unwrap();
        for output in ["model.o", "model.a", "model.so"] {
            let line =
                format!("compile model.mlir --weights w.npz --threads {threads} -o {output}");
            folder.hlolift(&line).success();
        }
        folder
    });
    for file in ["model.o", "model.a", "model.so", "model.h"] {
        assert!(folders[0].read(file) == folders[1].read(file), "{file}");
    }
}

fn every_target_exports_the_interface_alone() {
    let folder = Folder::with(&["counter.mlir"]);
    for (target, architecture, format, prefix) in [
        ("x86_64-unknown-linux-musl", Architecture::X86_64, BinaryFormat::Elf, ""),
        ("aarch64-linux-gnu", Architecture::Aarch64, BinaryFormat::Elf, ""),
        ("x86_64-apple-darwin", Architecture::X86_64, BinaryFormat::MachO, "_"),
        ("aarch64-apple-darwin", Architecture::Aarch64, BinaryFormat::MachO, "_"),
        ("x86_64-pc-windows-msvc", Architecture::X86_64, BinaryFormat::Coff, ""),
    ] {
        folder.hlolift(&format!("compile model.mlir --target {target} --name f -o f.o")).success();
        let bytes = folder.read("f.o");
        let file = object::File::parse(&bytes[..]).unwrap();
        assert_eq!((file.architecture(), file.format()), (architecture, format));
        let globals = file.symbols().filter(|symbol| symbol.is_global() || symbol.is_undefined());
        let mut globals: Vec<_> = globals
            .map(|symbol| {
                (symbol.name().unwrap().strip_prefix(prefix).unwrap(), symbol.is_undefined())
            })
            .collect();
        globals.sort();
        let defined =
            ["f_call", "f_description", "f_initial", "f_weights"].map(|name| (name, false));
        assert_eq!(globals, [&defined[..], &[("memcpy", true)]].concat(), "{target}");
    }
}

fn a_weight_that_only_prepare_reads_is_left_out() {
    let mut model = hlolift::Model::from_text(
        "func.func @main(%w: tensor<4096xf32>, %unused: tensor<4096xf32>, %x: tensor<f32>) -> tensor<f32> {
           %zero = stablehlo.constant dense<0.0> : tensor<f32>
           %sum = stablehlo.reduce(%w init: %zero) applies stablehlo.add across dimensions = [0]
             : (tensor<4096xf32>, tensor<f32>) -> tensor<f32>
           %y = stablehlo.multiply %sum, %x : tensor<f32>
           return %y : tensor<f32>
         }",
    )
    .unwrap();
    let ones = Tensor::from_slice(&[4096], &[1.0f32; 4096]).unwrap();
    model.bind("w", ones.clone()).unwrap().bind("unused", ones).unwrap();
    let object = model.compile_object("f", &types(&[Tensor::scalar(0f32)]), &Options::default());
    assert_eq!(object.unwrap().description().weight_bytes, 4);
}

fn a_refusal_leaves_the_output_alone() {
    let folder = Folder::with(&["counter.mlir"]);
    let open = "func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> { return %x : tensor<*xf32> }";
    for (file, text) in [("open.mlir", open), ("old.so", "old"), ("mine.h", "int mine;")] {
        fs::write(folder.join(file), text).unwrap();
    }
    for (words, cause) in [
        ("model.mlir -o old.so --target z80-acme", "unknown target \"z80-acme\""),
        ("model.mlir -o old.so --target aarch64-pc-windows-msvc", "unsupported target"),
        ("model.mlir -o old.so --target aarch64-linux-gnu --cpu x86-64-v3", "has no processor"),
        ("model.mlir -o old.so --linker ./absent", "cannot run the linker `./absent`"),
        ("model.mlir -o old.so --linker false", "the linker `false` failed"),
        ("model.mlir -o old.so --name 2x", "cannot start a C symbol"),
        ("open.mlir -o old.so", "give an example with --input"),
        ("model.mlir -o old.dll", "expected a name that ends in .o"),
        ("model.mlir -o mine.o", "mine.h: the header would replace this file"),
        ("model.mlir -o absent/model.o", "absent/model.o: cannot write"),
    ] {
        folder.hlolift(&format!("compile {words}")).refuses_with(cause);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4, "{words}");
        assert_eq!([folder.read("old.so"), folder.read("mine.h")], [&b"old"[..], b"int mine;"]);
    }
    let (model, arguments) = mixed();
    let mut options = Options::default();
    (options.target, options.cpu) = (Some("aarch64-apple-darwin".into()), Cpu::Portable);
    if !cfg!(target_os = "macos") {
        let error = model.compile_for(&types(&arguments), &options).err().unwrap();
        assert!(error.to_string().contains("cannot run on this machine"), "{error}");
    }
}

/// Objects that have been shipped hold this text, so it must stay readable and keep its meaning.
fn the_description_is_as_released() {
    let json = r#"{"hlolift":1,"name":"f","target":"aarch64-apple-darwin","cpu":"armv8-a",
        "scratch_bytes":128,"weight_bytes":64,
        "arguments":[{"position":2,"name":"x","type":{"element":"f32","shape":[2,3]},"donated_to":0}],
        "results":[{"element":"complex<f64>","shape":[]}],
        "variables":[{"name":"v","type":{"element":"ui4","shape":[1]},"offset":0}],
        "library_calls":[{"target":"g","config":{"dictionary":{"k":{"list":[{"bool":true},
          {"integer":-1},{"float_bits":0},{"bytes":[65]},{"tensor":[{"element":"i8","shape":[]},[7]]}]}}},
          "operands":[],"results":[]}]}"#;
    let json: String = json.split_whitespace().collect();
    let parse = |json: &str| hlolift::Description::parse(json.as_bytes());
    assert_eq!(parse(&json).unwrap().to_json(), json);
    assert_eq!(parse(&json.replacen('{', "{\"later\":0,", 1)).unwrap().to_json(), json);
    assert!(parse(r#"{"hlolift":3}"#).unwrap_err().message.contains("version 3"));
}
