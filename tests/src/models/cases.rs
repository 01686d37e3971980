//! The files under `cases/`.
//!
//! - `lowered/` and `refused/`: the first line names a stage of `hlolift lower`. What that prints,
//!   or its refusal, is compared with the snapshot beside the file.
//! - `schedules/`: the first line has flags, and the second some words of the schedule that must fire.
//!   The snapshot has each stage from layout on.
//! - `checked/` and `recorded/`: they pass `hlolift check` on each engine.

use std::fs;
use std::path::{Path, PathBuf};

use hlolift::{Model, Options, Stage};
use libtest_mimic::Trial;

use super::repository;
use crate::command::hlolift;

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![Trial::test("models::manual_lists_the_ops", manual_lists_the_ops)];
    let mut add = |folder: &str, aspect: &str, test: fn(&Path)| {
        for path in files(folder) {
            let name = format!("models::{folder}::{}::{aspect}", stem(&path));
            trials.push(Trial::test(name, move || {
                test(&path);
                Ok(())
            }));
        }
    };
    add("lowered", "snapshot", |path| snapshot(path, true));
    add("lowered", "round_trip", round_trip);
    add("refused", "snapshot", |path| snapshot(path, false));
    add("schedules", "snapshot", stages);
    for folder in ["checked", "recorded"] {
        add(folder, "interpreter", |path| check(path, &["--engine", "interpreter"]));
        add(folder, "jit", |path| check(path, &[]));
        add(folder, "narrow_vectors", |path| check(path, &["--no-wide-vectors"]));
    }
    trials
}

pub fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("tests/cases").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    paths.sort();
    paths
}

pub fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn snapshot(path: &Path, succeeds: bool) {
    let text = fs::read_to_string(path).unwrap();
    let stage = text.lines().next().unwrap().trim_start_matches("// ");
    let (folder, file) = (path.parent().unwrap(), format!("{}.mlir", stem(path)));
    // Layouts follow the width of vectors, so the processor is pinned.
    let outcome = hlolift(folder, &["lower", &file, "--to", stage, "--cpu", "x86-64-v2"]);
    let printed = if succeeds { outcome.success() } else { outcome.refusal() };
    compare_with_snapshot(path, &printed);
}

fn stages(path: &Path) {
    let text = fs::read_to_string(path).unwrap();
    let [flags, words] =
        [0, 1].map(|line| text.lines().nth(line).unwrap().trim_start_matches("// "));
    let (folder, file) = (path.parent().unwrap(), format!("{}.mlir", stem(path)));
    let print = |stage| {
        let target = if flags.contains("armv8") { "aarch64-linux-gnu" } else { "x86_64-linux-gnu" };
        let command = ["lower", &file, "--target", target, "--to", stage];
        let printed =
            hlolift(folder, &Vec::from_iter(command.into_iter().chain(flags.split(' ')))).success();
        assert!(stage != "schedule" || printed.contains(words), "no {words:?} in\n{printed}");
        format!("==== {stage}\n{printed}")
    };
    let stages = ["laid-out", "fused", "schedule", "kernels", "clif", "asm"];
    compare_with_snapshot(path, &stages.map(print).join("\n"));
}

pub fn compare_with_snapshot(path: &Path, printed: &str) {
    insta::with_settings!({snapshot_path => path.parent().unwrap(), prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(stem(path), printed);
    });
}

fn round_trip(path: &Path) {
    let print = |text: &str| {
        let module = frontend::parse_text(text).unwrap();
        let entry = frontend::Entry::new(&module, module.entry(None).unwrap()).unwrap();
        let types: Vec<_> =
            entry.inputs().iter().map(|input| input.ty.to_static().unwrap()).collect();
        Model::from_text(text)
            .unwrap()
            .lower(&types, Stage::Stablehlo, &Options::default())
            .unwrap()
    };
    let mut printed = print(&fs::read_to_string(path).unwrap());
    // Reading a `stablehlo.composite` inlines it.
    if printed.contains("stablehlo.composite") {
        printed = print(&printed);
    }
    assert_eq!(print(&printed), printed);
}

fn check(path: &Path, flags: &[&str]) {
    let functions = fs::read_to_string(path).unwrap().matches("func.func ").count();
    let printed =
        hlolift(&repository(), &[&["check", path.to_str().unwrap()], flags].concat()).success();
    assert_eq!(printed, format!("{functions} passed, 0 failed\n"));
}

/// Everything after the marker is generated. `INSTA_UPDATE=always` rewrites it, as it does snapshots.
fn manual_lists_the_ops() -> Result<(), libtest_mimic::Failed> {
    const MARKER: &str = "<!-- Generated from the tables in frontend/src/dialects. -->\n\n";
    let path = repository().join("docs/ops.md");
    let page = fs::read_to_string(&path)?;
    let (introduction, listed) = page.split_once(MARKER).ok_or("the marker is missing")?;
    let current = frontend::dialects::markdown();
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return Ok(fs::write(&path, [introduction, MARKER, &current].concat())?);
    }
    assert_eq!(
        listed, current,
        "docs/ops.md is out of date: run the tests with INSTA_UPDATE=always"
    );
    Ok(())
}
