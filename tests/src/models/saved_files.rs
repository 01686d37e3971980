//! Files as people save them, and the places that output goes when they are not well.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hlolift::Tensor;
use hlolift::files::{self, Contents};
use tempfile::TempDir;

use super::{repository, trials_of};
use crate::command::{command, hlolift};

trials_of!(
    every_text_format_loads_as_windows_saves_it,
    names_and_paths_need_not_be_ascii,
    arguments_come_in_any_order_and_compression,
    an_lfs_pointer_is_named_whatever_it_stands_for,
    a_checkpoint_is_told_how_to_become_a_model,
    a_closed_pipe_is_no_error,
    a_full_disk_is_reported,
);

const NEGATE: &str = r#"func.func @main(%arg0: tensor<2x3x4xf32> loc("größe/重み")) -> tensor<2x3x4xf32> {
  %0 = stablehlo.negate %arg0 : tensor<2x3x4xf32>
  return %0 : tensor<2x3x4xf32>
}"#;

fn data(path: &str) -> PathBuf {
    repository().join("tests/data").join(path)
}

/// It has [`NEGATE`] as `model.mlir`, and an `x.npy` for it.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("model.mlir"), NEGATE).unwrap();
    fs::copy(data("tensors/plain.npy"), folder.path().join("x.npy")).unwrap();
    folder
}

fn counting(sign: f32) -> Tensor {
    let values: Vec<_> = (0..24u8).map(|n| sign * f32::from(n)).collect();
    Tensor::from_slice(&[2, 3, 4], &values).unwrap()
}

fn every_text_format_loads_as_windows_saves_it() {
    let (folder, mnist) = (folder(), repository().join("examples/mnist"));
    let flags = fs::read_to_string(data("graphs/text/flags")).unwrap();
    for (file, line) in [
        (data("formats/network/lowered.hlo"), "run lowered.hlo -i inputs.npz".into()),
        (data("graphs/text/model.pbtxt"), format!("run -i inputs.npz {flags}")),
        (mnist.join("ops_defs.py"), "composites ops_defs.py".into()),
        (mnist.join("model.mlir"), "lower model.mlir --library ops_defs.py -i digits.npy".into()),
    ] {
        let (name, text) = (file.file_name().unwrap(), fs::read_to_string(&file).unwrap());
        let copy = folder.path().join(name);
        let run = |path: &Path| {
            let word = |word| if name == word { path.to_str().unwrap() } else { word };
            let words: Vec<_> = line.split_whitespace().map(word).collect();
            assert!(words.contains(&path.to_str().unwrap()));
            hlolift(file.parent().unwrap(), &words).success()
        };
        let (expected, windows) = (run(&file), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [windows.into_bytes(), utf16] {
            fs::write(&copy, contents).unwrap();
            assert_eq!(run(&copy), expected, "{name:?}");
        }
    }
}

fn names_and_paths_need_not_be_ascii() {
    let folder = folder();
    let latin1 = cfg!(target_os = "linux").then(|| OsStr::from_bytes(b"caf\xe9"));
    for stem in latin1.into_iter().chain([OsStr::new("mon modèle 模型")]) {
        let inner = folder.path().join(stem);
        fs::create_dir(&inner).unwrap();
        let [model, library, output] =
            ["mlir", "so", "npy"].map(|e| inner.join(stem).with_extension(e));
        fs::write(&model, NEGATE).unwrap();
        assert!(
            command()
                .arg("compile")
                .args([&model, Path::new("-o"), &library])
                .status()
                .unwrap()
                .success()
        );
        for (model, extension) in [(&model, "npz"), (&library, "safetensors")] {
            let input = model.with_extension(extension);
            files::write(&input, &[("größe/重み".into(), counting(1.0))]).unwrap();
            let mut run = command();
            run.arg("run").arg(model).arg("-i").arg(input).arg("-o").arg(&output);
            assert!(run.status().unwrap().success(), "{run:?}");
            assert_eq!(files::read(&output).unwrap(), Contents::Unnamed(counting(-1.0)));
            fs::remove_file(&output).unwrap();
        }
    }
}

fn arguments_come_in_any_order_and_compression() {
    let folder = folder();
    fs::write(folder.path().join("model.mlir"), NEGATE.replace("größe/重み", "x")).unwrap();
    for (flag, file) in [("-i", "big_endian_fortran.npy"), ("--weights", "compressed.npz")] {
        let path = data("tensors").join(file);
        let words = ["run", "model.mlir", flag, path.to_str().unwrap(), "-o", "y.npy"];
        hlolift(folder.path(), &words).success();
        let output = folder.path().join("y.npy");
        assert_eq!(files::read(&output).unwrap(), Contents::Unnamed(counting(-1.0)));
        fs::remove_file(output).unwrap();
    }
}

fn an_lfs_pointer_is_named_whatever_it_stands_for() {
    const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    let folder = folder();
    let refused = |words: &[&str]| hlolift(folder.path(), words).refuses_with("git lfs pull");
    for file in ["a.mlir", "a.mlirbc", "a.pb", "a.pbtxt", "a.tflite", "a.so", "a.npz", "a.py"] {
        fs::write(folder.path().join(file), POINTER).unwrap();
        refused(&["run", file]);
    }
    refused(&["run", "model.mlir", "--weights", "a.npz"]);
    refused(&["run", "model.mlir", "--library", "a.py"]);

    let parts =
        ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];
    fs::create_dir_all(folder.path().join("saved/variables")).unwrap();
    for missing in parts {
        for part in parts {
            let whole = fs::read(data("graphs/regression/model").join(part)).unwrap();
            let contents = if part == missing { POINTER.into() } else { whole };
            fs::write(folder.path().join("saved").join(part), contents).unwrap();
        }
        let flags = fs::read_to_string(data("graphs/regression/flags")).unwrap();
        let flags = flags.split_whitespace().filter(|&word| word != "model");
        refused(&["lower", "saved"].into_iter().chain(flags).collect::<Vec<_>>());
    }
}

fn a_checkpoint_is_told_how_to_become_a_model() {
    let folder = folder();
    fs::copy(data("tensors/stored.npz"), folder.path().join("a.keras")).unwrap();
    fs::write(folder.path().join("a.h5"), b"\x89HDF\r\n\x1a\n\0\0\0\0").unwrap();
    for file in ["a.keras", "a.h5"] {
        hlolift(folder.path(), &["run", file]).refuses_with("`model.export(folder)`");
    }
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn a_closed_pipe_is_no_error() {
    let folder = folder();
    for (line, status) in [
        ("run model.mlir -i x.npy", 0),
        ("lower model.mlir --to asm", 0),
        ("bench model.mlir -i x.npy --seconds 0", 0),
        ("check model.mlir", 0),
        ("--help", 0),
        ("run absent.mlir", 1),
        ("check absent.mlir", 1),
    ] {
        let mut command = command();
        command.current_dir(folder.path()).args(line.split(' '));
        let found = command.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(found.code(), Some(status), "{line}");
    }
}

/// A limit on the size of files fails a write partway, as a full disk does.
fn a_full_disk_is_reported() {
    let folder = folder();
    let text = "func.func @main() -> tensor<9999xi32> {
                  %0 = stablehlo.iota dim = 0 : tensor<9999xi32>
                  return %0 : tensor<9999xi32>
                }";
    fs::write(folder.path().join("model.mlir"), text).unwrap();
    let outputs = ["old.npy", "old.npz", "old.safetensors", "old.o", "old.a", "old.so"];
    outputs.iter().for_each(|file| fs::write(folder.path().join(file), "old").unwrap());
    let limited = |words: String| {
        let (own, mut shell) = (command(), Command::new("sh"));
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {words}");
        shell.arg("-c").arg(script).arg(own.get_program()).current_dir(folder.path());
        let outcome = shell
            .envs(own.get_envs().map(|(name, value)| (name, value.unwrap())))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&outcome.stderr);
        assert!(outcome.status.code() == Some(1) && message.contains("cannot write"), "{message}");
        assert_eq!(message.lines().count(), 1, "{message}");
    };
    for (number, file) in outputs.into_iter().enumerate() {
        limited(format!("{} model.mlir -o {file}", if number < 3 { "run" } else { "compile" }));
        assert_eq!(fs::read(folder.path().join(file)).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2 + outputs.len());
    }
    limited("lower model.mlir --to asm > printed".into());
}
