//! ONNX models. `tests/record_onnx.py` writes those under `data/onnx`, with ONNX Runtime's results.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use bytes::Bytes;
use hlo::Literal;
use hlolift::files::{self, Contents};
use hlolift::{Model, Options, Tensor};
use libtest_mimic::Trial;

use super::cases::compare_with_snapshot;
use super::{repository, trials_of};
use crate::command::hlolift;
use crate::folder::Folder;

trials_of!(
    sizes_stay_open,
    alike_caches_are_taken_to_be_equal,
    a_model_is_lowered_as_recorded,
    faults_are_named_with_their_nodes,
    quantized_products_multiply_bytes,
    weights_in_blocks_stay_packed,
    errors_of_the_runtime_are_raised,
    a_branch_that_does_not_fit_fails_when_taken,
    every_command_takes_a_model,
    constants_stay_in_the_file,
    external_data_stays_in_the_folder,
    external_data_may_be_linked_as_the_hub_does,
    external_data_is_not_replaced,
    a_size_that_one_number_fits_is_printed,
    truncated_files_are_refused,
    deep_subgraphs_are_refused,
    other_files_are_named,
);

const RECORDED: &[&str] = &[
    "blocks",
    "caches",
    "checks",
    "control",
    "decoder",
    "dense",
    "encodings",
    "fused",
    "groups",
    "images",
    "integer_products",
    "merged",
    "namesakes",
    "old_opset",
    "picking",
    "quantized",
    "recurrent",
    "shapes",
];

pub fn recorded_trials() -> Vec<Trial> {
    let trials = RECORDED.iter().flat_map(|name| {
        ["interpreter", "jit", "narrow_vectors"].map(|engine| {
            Trial::test(format!("models::onnx::{name}::{engine}"), move || {
                matches_runtime(&Model::load(data(&format!("{name}.onnx"))).unwrap(), name, engine);
                Ok(())
            })
        })
    });
    trials.collect()
}

fn data(file: &str) -> PathBuf {
    repository().join("tests/data/onnx").join(file)
}

fn contents(file: &str) -> Vec<u8> {
    fs::read(data(file)).unwrap()
}

fn matches_runtime(model: &Model, name: &str, engine: &str) {
    let Ok(Contents::Named(recorded)) = files::read(&data(&format!("{name}.npz"))) else {
        panic!("{name} has no results");
    };
    let recorded: BTreeMap<_, _> = recorded.into_iter().collect();
    let list = |kind: &str, call: usize| -> Vec<Tensor> {
        (0..)
            .map_while(|number| recorded.get(&format!("{kind}_{call}_{number}")).cloned())
            .collect()
    };
    let mut options = Options::default();
    options.wide_vectors = engine == "jit";
    let mut instance =
        (engine != "interpreter").then(|| model.compile(&options).unwrap().instance().unwrap());
    let (steps, mut faults) = (Literal::from(&recorded["steps"]).f64(0), Vec::new());
    for call in (0..).take_while(|&call| !list("out", call).is_empty()) {
        let results = match &mut instance {
            Some(instance) => instance.call(&list("in", call)).unwrap().to_vec(),
            None => model.interpret(&list("in", call), &options.library).unwrap(),
        };
        assert_eq!(results.len(), list("out", call).len());
        for ((found, expected), name) in
            results.iter().zip(list("out", call)).zip(model.result_names())
        {
            let [found, expected] = [found, &expected].map(Literal::from);
            let allowed = |value: f64| match found.ty().element {
                element if element.is_float() => 1e-5 * value.abs().clamp(1.0, 1e9),
                element => steps * f64::from(element.bits() == 8),
            };
            let is_close = |&(a, b): &(f64, f64)| (a - b).abs() <= allowed(b);
            let differing = found.f64s().zip(expected.f64s()).find(|pair| !is_close(pair));
            if found.ty() != expected.ty() || differing.is_some() {
                faults.push(format!(
                    "{name:?} of call {call}: {}, {}, {differing:?}",
                    found.ty(),
                    expected.ty()
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn sizes_stay_open() {
    for name in RECORDED {
        let report = hlolift(&data(""), &["inspect", &format!("{name}.onnx")]).success();
        assert!(!report.contains("compiled again"), "{report}");
    }
}

/// The last input is like the others, but nothing needs it to be as long.
fn alike_caches_are_taken_to_be_equal() {
    let folder = Folder::holding("model.onnx", contents("caches.onnx"));
    for (last, is_merged) in [(3, true), (4, false)] {
        let zeros =
            |length: usize| Tensor::from_slice(&[2, length], &vec![0f32; 2 * length]).unwrap();
        let inputs = (0..9).map(|i| (format!("arg{i}"), zeros(if i == 8 { last } else { 3 })));
        folder.save("in.npz", &Vec::from_iter(inputs));
        let report = folder.hlolift("inspect model.onnx --input in.npz").success();
        assert_eq!(report.contains("s8  taken to be"), is_merged, "{report}");
    }
}

fn a_model_is_lowered_as_recorded() {
    let printed = hlolift(&data(""), &["lower", "checks.onnx", "--to", "stablehlo"]).success();
    compare_with_snapshot(&data("checks.onnx"), &printed);
}

fn faults_are_named_with_their_nodes() {
    for name in ["cycle", "doubling", "mismatch", "recursion", "sequence_input", "unsupported"] {
        let file = format!("{name}.onnx");
        let message = hlolift(&data("refused"), &["lower", &file]).refusal();
        compare_with_snapshot(&data("refused").join(file), &message);
    }
}

fn quantized_products_multiply_bytes() {
    let words = ["lower", "integer_products.onnx", "--to", "schedule", "--cpu", "x86-64-v3"];
    let schedule = hlolift(&data(""), &words).success();
    let products = Vec::from_iter(schedule.lines().filter(|line| line.contains("contract(")));
    assert_eq!(products.len(), 3, "{schedule}");
    for line in products {
        let factors = line.split("contract(").nth(1).unwrap().split(')').next().unwrap();
        assert!(!factors.contains("f32"), "{line}");
    }
}

fn weights_in_blocks_stay_packed() {
    let words = ["lower", "blocks.onnx", "--to", "schedule", "--cpu", "x86-64-v3"];
    let schedule = hlolift(&data(""), &words).success();
    let products = Vec::from_iter(schedule.lines().filter(|line| line.contains("contract(")));
    assert_eq!(products.len(), 12, "{schedule}");
    for line in products {
        assert!(line.contains("bits in blocks of"), "{line}");
    }
    assert_eq!(
        schedule.matches("contract(<{n}x128xi8>").count(),
        4,
        "only level 4 rounds the input"
    );
}

fn errors_of_the_runtime_are_raised() {
    let model = Model::load(data("checks.onnx")).unwrap();
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let mut call = |index: i64, divisor: i64| {
        let [index, divisor] = [index, divisor].map(|x| Tensor::from_slice(&[], &[x]).unwrap());
        let results =
            instance.call(&[Tensor::from_slice(&[3], &[1f32, 2.0, 3.0]).unwrap(), index, divisor]);
        results.map(|all| all[0].as_slice::<f32>().unwrap()[0]).map_err(|error| error.to_string())
    };
    assert_eq!(call(-3, 1), Ok(1.0));
    for (index, divisor, cause, node) in [
        (3, 1, "index 3", "`lookup`"),
        (-4, 1, "index -4", "`lookup`"),
        (0, 0, "by zero", "`share`"),
    ] {
        let message = call(index, divisor).unwrap_err();
        assert!(message.contains(cause) && message.contains(node), "{message}");
    }
}

fn a_branch_that_does_not_fit_fails_when_taken() {
    let model = Model::load(data("merged.onnx")).unwrap();
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let [x, past, mask] =
        [2, 3, 5].map(|size| Tensor::from_slice(&[size], &vec![1f32; size]).unwrap());
    let refusal = instance.call(&[x, past, mask, Tensor::from_slice(&[1], &[false]).unwrap()]);
    let message = refusal.err().unwrap().to_string();
    assert!(message.contains("onnx.Reshape") && message.contains("do not fit"), "{message}");
}

fn every_command_takes_a_model() {
    let folder = Folder::holding("model.onnx", contents("dense.onnx"));
    let x = Vec::from_iter((0..96).map(|i| (i as f32).sin() / 4.0));
    folder.save("in.npz", &[("arg0", Tensor::from_slice(&[3, 32], &x).unwrap())]);
    folder.hlolift("run model.onnx --input in.npz --verify -o out.npz").success();
    fs::write(
        folder.join("model.mlir"),
        folder.hlolift("lower model.onnx --to stablehlo").success(),
    )
    .unwrap();
    folder.hlolift("compile model.onnx --size b=1..8 -o model.so").success();
    folder.hlolift("quantize model.onnx --mode weight-only -o small.mlir").success();
    for converted in ["model.mlir", "model.so", "small.mlir --atol 0.02"] {
        folder.hlolift(&format!("run {converted} --input in.npz --expect out.npz")).success();
    }
}

fn constants_stay_in_the_file() {
    let beside = Bytes::from(contents("external.data"));
    for name in ["dense.onnx", "external.onnx"] {
        let (file, vocabulary) = (Bytes::from(contents(name)), frontend::vocabulary());
        let module = frontend::read::onnx::parse(
            &file,
            vocabulary,
            &|_| Ok(beside.clone()),
            &mut Vec::new(),
        );
        let mut count = 0;
        module.unwrap().functions()[0].body.as_ref().unwrap().walk(&mut |op| {
            if let Ok(dense) = op.attributes.dense("value") {
                let start = dense.value.data().as_ptr();
                assert!([&file, &beside].iter().any(|own| own.as_ptr_range().contains(&start)));
                count += 1;
            }
        });
        assert_eq!(count, 3);
    }
}

fn external_data_stays_in_the_folder() {
    matches_runtime(&Model::load(data("external.onnx")).unwrap(), "dense", "jit");
    let refusal = Model::from_bytes(contents("external.onnx")).err().unwrap().to_string();
    assert!(refusal.contains("loaded from its file"), "{refusal}");

    let folder = Folder::holding("outer.data", contents("external.data"));
    fs::create_dir_all(folder.join("model/a_folder_here")).unwrap();
    fs::write(folder.join("model/too_short.bin"), [0; 100]).unwrap();
    symlink("../outer.data", folder.join("model/external.link")).unwrap();
    symlink("..", folder.join("model/up")).unwrap();
    for (location, cause) in [
        ("../outer.data", "within the model's folder"),
        ("external.link", "within the model's folder"),
        ("up/outer.data", "within the model's folder"),
        ("/nowhere.data", "within the model's folder"),
        ("a_folder_here", "within the model's folder"),
        ("external.data", "cannot read \"external.data\""),
        ("too_short.bin", "it may be truncated"),
    ] {
        let mut model = contents("external.onnx");
        for start in 0..model.len() {
            if model[start..].starts_with(b"external.data") {
                model[start..][..location.len()].copy_from_slice(location.as_bytes());
            }
        }
        fs::write(folder.join("model/model.onnx"), model).unwrap();
        folder.hlolift("lower model/model.onnx").refuses_with(cause);
    }
}

fn external_data_may_be_linked_as_the_hub_does() {
    let folder = Folder::empty();
    ["blobs", "snapshot"].iter().for_each(|name| fs::create_dir(folder.join(name)).unwrap());
    for (blob, name) in ["external.onnx", "external.data"].into_iter().enumerate() {
        fs::write(folder.join(&format!("blobs/{blob}")), contents(name)).unwrap();
        symlink(format!("../blobs/{blob}"), folder.join("snapshot").join(name)).unwrap();
    }
    matches_runtime(&Model::load(folder.join("snapshot/external.onnx")).unwrap(), "dense", "jit");
}

fn external_data_is_not_replaced() {
    let folder = Folder::holding("model.onnx", contents("external.onnx"));
    fs::write(folder.join("external.data"), contents("external.data")).unwrap();
    fs::hard_link(folder.join("external.data"), folder.join("out.npz")).unwrap();
    folder.hlolift("run model.onnx --random -o out.npz").refuses_with("external.data");
}

fn a_size_that_one_number_fits_is_printed() {
    let printed = hlolift(&data(""), &["lower", "groups.onnx", "--to", "stablehlo"]).success();
    assert!(printed.contains("%arg0: tensor<?x4x3xf32>"), "{printed}");
}

fn truncated_files_are_refused() {
    let file = contents("dense.onnx");
    for length in [3, 10, 100, file.len() / 2, file.len() - 1] {
        let folder = Folder::holding("model.onnx", &file[..length]);
        folder.hlolift("lower model.onnx").refuses_with("truncated");
    }
}

fn deep_subgraphs_are_refused() {
    let field = |number: u8, contents: Vec<u8>| {
        let length = [contents.len() as u8 | 0x80, (contents.len() >> 7) as u8];
        [&[number << 3 | 2][..], &length, &contents].concat()
    };
    // A graph's node's attribute's graph.
    let graph = (0..1000).fold(Vec::new(), |graph, _| field(1, field(5, field(6, graph))));
    let folder = Folder::holding("model.onnx", [vec![8, 10], field(7, graph)].concat());
    folder.hlolift("lower model.onnx").refuses_with("nests deeper than the limit");
}

fn other_files_are_named() {
    for (start, kind) in [
        (&b"GGUF\x03\0\0\0"[..], "GGUF"),
        (b"\x08\x03\0\0\0\0\0\0{\"w\":", "safetensors"),
        (b"\x80\x04\x95\x10\0\0", "pickle"),
        (b"\x14\0\0\0ORTM\0\0", ".ort format"),
    ] {
        Folder::holding("model.onnx", start).hlolift("inspect model.onnx").refuses_with(kind);
    }
}
