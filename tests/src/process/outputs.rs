//! No command replaces a file that it reads, or leaves a temporary one.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;

use hlolift::{Model, Options, files};

use super::{filled, wait_until, with_product};
use crate::command::command;
use crate::compiled::trials_of;
use crate::folder::Folder;
use crate::models::repository;

trials_of!(
    inputs_are_never_replaced,
    two_outputs_need_two_files,
    a_saved_models_files_are_inputs,
    an_object_spares_its_models_files,
    a_signal_during_linking_leaves_nothing,
    a_signal_during_writing_leaves_nothing,
);

const CALL: &str = "model.mlir --weights w.npz -i x.npy";

fn listing(folder: &Path) -> Vec<(std::ffi::OsString, Option<Vec<u8>>)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut all: Vec<_> = entries.map(|x| (x.file_name(), fs::read(x.path()).ok())).collect();
    all.sort();
    all
}

fn inputs_are_never_replaced() {
    let folder = with_product(4);
    folder.save("golden.npy", &[("", filled(&[2, 4], 0.0))]);
    fs::write(folder.join("index.json"), r#"{"weight_map": {"w": "w.npz"}}"#).unwrap();
    fs::write(folder.join("ops.py"), "").unwrap();
    fs::hard_link(folder.join("w.npz"), folder.join("hard.npz")).unwrap();
    for (link, target) in [("soft.npy", "x.npy"), ("m.h", "model.mlir"), ("w.o", "w.npz")] {
        symlink(target, folder.join(link)).unwrap();
    }
    symlink("model.mlir", folder.join("graph.svg")).unwrap();
    symlink(".", folder.join("here")).unwrap();
    let before = listing(folder.path());
    for (line, input) in [
        (format!("run {CALL} -o ./here/w.npz"), "w.npz"),
        (format!("run {CALL} -o hard.npz"), "w.npz"),
        (format!("run {CALL} -o soft.npy"), "x.npy"),
        (format!("run {CALL} --expect golden.npy -o golden.npy"), "golden.npy"),
        ("run model.mlir --weights index.json -i x.npy -o w.npz".into(), "w.npz"),
        (format!("bench {CALL} -o x.npy"), "x.npy"),
        (format!("bench {CALL} --trace model.mlir"), "model.mlir"),
        (format!("compile {CALL} -o w.o"), "w.npz"),
        (format!("compile {CALL} -o m.o"), "model.mlir"),
        (format!("inspect {CALL} --graph graph.svg"), "model.mlir"),
        (format!("quantize {CALL} --mode weight-only -o model.mlir"), "model.mlir"),
        (format!("quantize {CALL} --calibrate golden.npy -o golden.npy"), "golden.npy"),
        (format!("quantize {CALL} --library ops.py -o ops.py"), "ops.py"),
    ] {
        let message = folder.hlolift(&line).refusal();
        let named = message.split_once("would replace the input ").map(|(_, rest)| rest);
        assert!(named.is_some_and(|rest| rest.contains(input)), "{line}: {message}");
        assert_eq!(listing(folder.path()), before, "{line}");
    }
    folder.hlolift(&format!("run {CALL} -o golden.npy")).success();
}

fn two_outputs_need_two_files() {
    let folder = with_product(4);
    symlink("model.o", folder.join("model.h")).unwrap();
    let before = listing(folder.path());
    folder.hlolift(&format!("bench {CALL} -o y.npy --trace ./y.npy")).refuses_with("same file");
    folder.hlolift(&format!("compile {CALL} -o model.o")).refuses_with("same file");
    assert_eq!(listing(folder.path()), before);
}

fn a_saved_models_files_are_inputs() {
    let folder = Folder::empty();
    fs::create_dir_all(folder.join("saved/variables")).unwrap();
    for file in ["saved/saved_model.pb", "saved/variables/variables.index"] {
        fs::write(folder.join(file), "kept").unwrap();
        for model in ["saved", "saved/saved_model.pb"] {
            folder.hlolift(&format!("quantize {model} -o {file}")).refuses_with("would replace");
        }
    }
}

fn an_object_spares_its_models_files() {
    let folder = Folder::empty();
    let weights = fs::read(repository().join("examples/circle/weights.npz")).unwrap();
    fs::write(folder.join("weights.o"), &weights).unwrap();
    let mut model = Model::load(repository().join("examples/circle/model.mlir")).unwrap();
    model.bind_file(folder.join("weights.o")).unwrap();
    let types = [filled(&[4, 2], 0.0).ty().clone()];
    let object = model.compile_object("circle", &types, &Options::default()).unwrap();
    let refusal = object.write(folder.join("weights.o"), None).unwrap_err();
    assert!(refusal.to_string().contains("would replace the input"), "{refusal}");
    assert_eq!(folder.read("weights.o"), weights);
}

const SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// Whoever runs the tests may ignore some, and children inherit that.
fn heed_signals() {
    // SAFETY: the default action runs no code.
    SIGNALS.into_iter().for_each(|signal| _ = unsafe { libc::signal(signal, libc::SIG_DFL) });
}

fn a_signal_during_linking_leaves_nothing() {
    for signal in SIGNALS {
        let (folder, temporary, tools) = (with_product(4), Folder::empty(), Folder::empty());
        let script = "#!/bin/sh\n: > \"$TMPDIR/own\"\n: > \"$0.started\"\nexec sleep 60\n";
        fs::write(tools.join("cc"), script).unwrap();
        fs::set_permissions(tools.join("cc"), PermissionsExt::from_mode(0o755)).unwrap();
        let (before, mut command) = (listing(folder.path()), command());
        command.current_dir(folder.path()).env("TMPDIR", temporary.path());
        command.args(format!("compile {CALL} -o m.so --linker").split(' ')).arg(tools.join("cc"));
        // SAFETY: `signal` may be called after a fork.
        unsafe {
            command.pre_exec(|| {
                heed_signals();
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        wait_until(|| tools.join("cc.started").exists());
        // SAFETY: the number is that of our child.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((listing(folder.path()), listing(temporary.path())), (before, vec![]));
    }
}

fn a_signal_during_writing_leaves_nothing() {
    for signal in SIGNALS.into_iter().chain([libc::SIGKILL]) {
        let folder = Folder::holding("out", "old");
        let status = super::forks::in_child(|| {
            heed_signals();
            let _ = files::write_atomically(&folder.join("out"), |file| {
                // SAFETY: this only sends a signal.
                unsafe { libc::raise(signal) };
                file.write_all(b"new")
            });
        });
        assert_eq!(status.signal(), Some(signal));
        assert_eq!(listing(folder.path()), [("out".into(), Some(b"old".into()))]);
    }
}
