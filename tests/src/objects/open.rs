//! Objects with open sizes, and the flag that bounds those.

#![allow(unsafe_code)]

use hlolift::{Description, ElementType, Library, Model, Options, Tensor, Type};
use libtest_mimic::Trial;
use runtime::SharedObject;
use serde_json::{Value, json};

use super::linked::{COMPILERS, build};
use super::machines::ARM;
use super::{Folder, case, needing};
use crate::compiled::Random;
use crate::models::repository;

const PROGRAMS: [(&str, &str); 3] = [
    ("batches", " --size x_0=0..300 --size state_0=1..1000"),
    ("cube", ""),
    ("picks", " --size tile_0=0..3"),
];

const LAYER: &str = "func.func @main(%x: tensor<?x70xf32>, %w: tensor<70x37xf32>, %b: tensor<?x37xf32>) -> tensor<?x37xf32> {
  %y = stablehlo.dot %x, %w : (tensor<?x70xf32>, tensor<70x37xf32>) -> tensor<?x37xf32>
  %z = stablehlo.add %y, %b : tensor<?x37xf32>
  return %z : tensor<?x37xf32>
}";

const FOREIGN: &str =
    "func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<f32>, tensor<?xf32>) {
  %z = stablehlo.custom_call @total(%x) : (tensor<?xf32>) -> tensor<f32>
  return %z, %y : tensor<f32>, tensor<?xf32>
}";

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        needing(&[], "open::results_and_errors_are_the_jits", results_and_errors_are_the_jits),
        needing(&[], "open::run_and_bench_take_any_sizes", run_and_bench_take_any_sizes),
        needing(&[], "open::bad_bounds_are_refused", bad_bounds_are_refused),
        needing(&[], "open::a_forced_size_is_named", a_forced_size_is_named),
        needing(&[], "open::tflite_opens_only_when_asked", tflite_opens_only_when_asked),
        needing(&[], "open::damaged_sizes_are_refused", damaged_sizes_are_refused),
        needing(&[], "open::inspect_and_lower_show_symbols", inspect_and_lower_show_symbols),
    ];
    for (name, flags) in PROGRAMS {
        let compiled = move |more: &str| {
            let folder = Folder::with(&[&format!("{name}.mlir"), &format!("{name}.c")]);
            folder.hlolift(&format!("compile model.mlir -o model.o{flags}{more}")).success();
            folder
        };
        trials.push(needing(&[], &format!("open::c::{name}"), move || {
            let folder = compiled("");
            for compiler in COMPILERS {
                build(&folder, compiler, "model.o");
                folder.run("./main");
            }
        }));
        trials.push(needing(&ARM, &format!("open::aarch64::{name}"), move || {
            let folder = compiled(" --target aarch64-linux-gnu");
            build(&folder, &format!("{} -static", ARM[0]), "model.o");
            folder.run("qemu-aarch64 -cpu cortex-a53 ./main");
        }));
    }
    trials
}

fn floats(dims: &[usize]) -> Tensor {
    let (ty, mut random) = (Type::new(ElementType::F32, dims), Random(3));
    let values = Vec::from_iter((0..ty.len()).map(|_| random.between(-1.0, 1.0)));
    hlo::Literal::from_f64s(ty, values).into()
}

/// The same results or the same error, for arguments of each of these shapes.
fn agree(model: &Model, calls: &[Vec<Vec<usize>>]) {
    let (folder, options) = (Folder::empty(), Options::default());
    let object = model.compile_open_object("f", &options).unwrap();
    object.write(folder.join("f.so"), None).unwrap();
    // SAFETY: the compiler has just made it.
    let object = unsafe { SharedObject::open(folder.join("f.so")) }.unwrap();
    let mut loaded = object.load(&Library::default(), Some(3)).unwrap().instance().unwrap();
    let mut jit = model.compile(&options).unwrap().instance().unwrap();
    for shapes in calls {
        let arguments = Vec::from_iter(shapes.iter().map(|dims| floats(dims)));
        match (loaded.call(&arguments), jit.call(&arguments)) {
            (Ok(found), Ok(expected)) => assert_eq!(found, expected, "{shapes:?}"),
            (Err(found), Err(expected)) => {
                assert_eq!(format!("<text>: {found}"), expected.to_string())
            }
            (found, expected) => panic!("{shapes:?}: {:?} and {:?}", found.err(), expected.err()),
        }
    }
}

fn results_and_errors_are_the_jits() {
    let mut layer = Model::from_text(LAYER).unwrap();
    layer.bind("w", floats(&[70, 37])).unwrap().bound("x_0", 0..=2000).unwrap();
    agree(&layer, &[0, 1, 5, 2000, 2001, 13].map(|rows| vec![vec![rows, 70], vec![rows, 37]]));
    let cube = |[a, b, c]: [usize; 3]| vec![vec![a], vec![a], vec![b], vec![c]];
    let calls = [[0, 0, 0], [1, 1, 1], [9, 4, 35], [3, 0, 2]].map(cube);
    agree(&Model::load(case("cube.mlir")).unwrap(), &calls);
}

fn with_layer() -> Folder {
    let folder = Folder::holding("m.mlir", LAYER);
    folder.save("w.npz", &[("w", floats(&[70, 37]))]);
    folder
}

fn run_and_bench_take_any_sizes() {
    let folder = with_layer();
    folder.hlolift("compile m.mlir --weights w.npz --size x_0=2..9 -o m.so").success();
    let save = |x, b| folder.save("in.npz", &[("x", floats(&[x, 70])), ("b", floats(&[b, 37]))]);
    for rows in [2, 9] {
        save(rows, rows);
        folder.hlolift("run m.mlir --weights w.npz -i in.npz -o out.npz --verify").success();
        folder.hlolift("run m.so -i in.npz --expect out.npz").success();
    }
    folder.hlolift("bench m.so -i in.npz --seconds 0").success();
    save(3, 4);
    let contradiction = "axis 0 of arg2 (`b`) has the size 4, but must be `x_0`, where `x_0` is 3 by axis 0 of arg0 (`x`)";
    folder.hlolift("run m.so -i in.npz").refuses_with(contradiction);
    save(10, 10);
    for command in ["run m.so", "run m.mlir --weights w.npz --size x_0=2..9"] {
        let line = format!("{command} -i in.npz");
        folder.hlolift(&line).refuses_with("`x_0` must be at most 9, but is 10");
        assert!(folder.hlolift(&format!("{command} --random")).success().contains("<2x37xf32>"));
    }
    folder.save("b.npz", &[("b", floats(&[5, 37]))]);
    assert!(folder.hlolift("run m.so -i b.npz --random").success().contains("<5x37xf32>"));
    folder.hlolift("run m.so --random --size x_0=3").refuses_with("compiled already");
}

fn bad_bounds_are_refused() {
    let folder = with_layer();
    for (size, cause) in [
        ("rows=1..4", r#"the model's open sizes are "x_0", "b_0""#),
        ("x_0=5..4", "cannot be at least 5 and at most 4"),
        ("x_0=3000000000", "must be at most 2147483647"),
        ("x_0=1..4 --size x_0=5", "must be at most 4"),
        ("x_0=1..4 --size b_0=5..6", "--size"),
    ] {
        folder.hlolift(&format!("compile m.mlir -o m.o --size {size}")).refuses_with(cause);
    }
    for size in ["x_0", "x_0=-1..4", "x_0=1..", "x_0=a"] {
        let outcome = folder.hlolift(&format!("compile m.mlir -o m.o --size {size}"));
        assert_eq!(outcome.0.status.code(), Some(2), "{size}");
    }
    // With no size left open, the interface is that of fixed shapes.
    folder.hlolift("compile m.mlir -o m.o --size x_0=4").success();
    let header = folder.text("m.h");
    assert!(header.contains("MODEL_OUT0_SHAPE {4, 37}") && !header.contains("model_sizes"));
}

fn a_forced_size_is_named() {
    let folder = Folder::holding("m.mlir", FOREIGN);
    for words in ["custom_call", "m.mlir:2", "give an example with --input, or --size x_0=N"] {
        folder.hlolift("compile m.mlir -o m.o").refuses_with(words);
    }
    folder.hlolift("compile m.mlir -o m.o --size x_0=6").success();
    assert!(folder.text("m.h").contains("size_t dim_y_0;"));
    let report = folder.hlolift("inspect m.mlir --json").success();
    let sizes = &serde_json::from_str::<Value>(&report).unwrap()["sizes"];
    assert!(sizes[0]["forced_by"].as_str().unwrap().contains("(line 2)"), "{sizes}");
    assert_eq!(sizes[1]["forced_by"], Value::Null);
}

fn tflite_opens_only_when_asked() {
    let model = std::fs::read(repository().join("tests/data/tflite/signatures.tflite")).unwrap();
    let folder = Folder::holding("m.tflite", model);
    for (flags, is_open) in [("", false), (" --size rows_0=2..8", true)] {
        folder.hlolift(&format!("compile m.tflite --signature add -o m.so{flags}")).success();
        assert_eq!(folder.text("m.h").contains("model_sizes"), is_open);
        folder.hlolift("run m.so --random").success();
    }
}

fn damaged_sizes_are_refused() {
    let object = Model::from_text(LAYER).unwrap().compile_open_object("f", &Options::default());
    let whole: Value = serde_json::from_str(&object.unwrap().description().to_json()).unwrap();
    let read = |json: &Value| Description::parse(json.to_string().as_bytes())?.formulas();
    assert!(read(&whole).is_ok());
    for (place, damage) in [
        ("/hlolift", json!(1)),
        ("/sizes", json!(null)),
        ("/sizes/steps/0", json!({"add": [0, 0]})),
        ("/sizes/steps/0", json!({"symbol": 1})),
        ("/sizes/symbols/0/min", json!(u64::MAX)),
        ("/sizes/scratch_bytes", json!(9999)),
        ("/sizes/results", json!([])),
    ] {
        let mut damaged = whole.clone();
        *damaged.pointer_mut(place).unwrap() = damage;
        assert!(read(&damaged).is_err(), "{place}");
    }
}

fn inspect_and_lower_show_symbols() {
    let folder = with_layer();
    let report = folder.hlolift("inspect m.mlir --size x_0=2..9").success();
    for words in ["x_0  2 to 9", "b_0  taken to be x_0", "out0  tensor<{x_0}x37xf32>"] {
        assert!(report.contains(words), "{report}");
    }
    for stage in ["simplified", "fused", "schedule"] {
        assert!(folder.hlolift(&format!("lower m.mlir --to {stage}")).success().contains("x_0"));
    }
    // The profile counts the work of the call, whatever sizes the code was tuned for.
    let line =
        "bench m.mlir --weights w.npz --random --size x_0=3..900 --seconds 0 --profile --json";
    let figures: Value = serde_json::from_str(&folder.hlolift(line).success()).unwrap();
    let work =
        |row: &Value| row["gflops"].as_f64().unwrap() * row["median_ms"].as_f64().unwrap() * 1e6;
    let work: f64 = figures["kernels"].as_array().unwrap().iter().map(work).sum();
    assert!((1.0..2.0).contains(&(work / (2.0 * 3.0 * 70.0 * 37.0))), "{work}");
}
