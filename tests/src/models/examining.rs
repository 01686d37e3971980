//! The commands for seeing inside a model and for hunting a wrong number.

use hlolift::Tensor;
use serde_json::{Value, json};

use super::{repository, trials_of};
use crate::command::hlolift;
use crate::folder::Folder;

trials_of!(
    inspect_counts_work_and_memory,
    inspect_describes_what_cannot_be_compiled,
    inspect_lists_signatures,
    a_trial_takes_open_sizes_as_one,
    the_picture_folds_layers_and_escapes_names,
    expect_judges_each_result,
    expect_knows_nan_and_large_integers,
    verify_names_the_fusion,
    verify_names_the_pass,
    lower_prints_every_pass,
    made_up_inputs_follow_the_seed,
    help_has_examples_and_completions_have_flags,
);

fn with_model(text: &str) -> Folder {
    Folder::holding("m.mlir", text)
}

impl Folder {
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.hlolift(line).success()).unwrap()
    }
}

fn vector<T: hlolift::Element>(values: &[T]) -> Tensor {
    Tensor::from_slice(&[values.len()], values).unwrap()
}

/// Five steps of `tanh(x w)`, for any number of rows.
const LOOP: &str = "
func.func @main(%w: tensor<32x32xf32>, %x: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %h = %x) : tensor<i32>, tensor<?x32xf32>
  cond {
    %more = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %sum = stablehlo.dot %h, %w : (tensor<?x32xf32>, tensor<32x32xf32>) -> tensor<?x32xf32>
    %next = stablehlo.tanh %sum : tensor<?x32xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, tensor<?x32xf32>
  }
  return %0#1 : tensor<?x32xf32>
}";

const UNRANKED: &str =
    "func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> { return %x : tensor<*xf32> }";

fn with_loop() -> Folder {
    let folder = with_model(LOOP);
    let matrix = |rows: usize| {
        let values: Vec<_> = (0..rows * 32).map(|i| (i as f32).sin() / 4.0).collect();
        Tensor::from_slice(&[rows, 32], &values).unwrap()
    };
    folder.save("w.npz", &[("w", matrix(32))]);
    folder.save("x.npy", &[("", matrix(4))]);
    folder
}

fn inspect_counts_work_and_memory() {
    let folder = with_loop();
    let report = folder.json("inspect m.mlir --weights w.npz -i x.npy --json");
    let product = 5 * 2 * 4 * 32 * 32;
    assert_eq!(report["ops"][0], json!({"name": "dot_general", "count": 1, "arithmetic": product}));
    assert_eq!(report["arithmetic"], product + 5 * (4 * 32 + 2));
    assert_eq!(report["weight_bytes"], 32 * 32 * 4);
    assert!(report["scratch_bytes"].as_u64() >= Some(4 * 32 * 4), "{report}");
    assert_eq!(report["source_ops"]["stablehlo.constant"], 3);
    assert_eq!(report["inputs"][0]["is_weight"], true);
    assert_eq!(report["inputs"][1]["shape"], json!([null, 32]));
    assert_eq!(report["outputs"][0]["shape"], json!([4, 32]));
    let text = folder.hlolift("inspect m.mlir --weights w.npz -i x.npy").success();
    for line in ["Arithmetic  41.6 k operations in a call", "  arg1 x  tensor<{x_0}x32xf32>"] {
        assert!(text.lines().any(|own| own == line), "{text}");
    }
    folder.hlolift("inspect m.mlir -i x.npy").refuses_with("wrong shape");
}

fn inspect_describes_what_cannot_be_compiled() {
    let open = with_model(UNRANKED).json("inspect m.mlir --json");
    assert!(open["unsupported"][0].as_str().unwrap().contains("--input"), "{open}");
    let folder = with_model(&LOOP.replace("tanh", "tanhh").replace(".add", ".plus"));
    let report = folder.json("inspect m.mlir --json");
    assert_eq!(report["inputs"][1]["name"], "x");
    assert_eq!(report["unsupported"].as_array().unwrap().len(), 2);
    assert!(folder.hlolift("inspect m.mlir").success().contains("`stablehlo.tanh`? (line 12)"));
    folder.hlolift("inspect m.mlir --graph m.svg").refuses_with("unsupported op");
    assert!(!folder.join("m.svg").exists());
}

fn inspect_lists_signatures() {
    let data = repository().join("tests/data");
    for (words, line) in [
        (&["tflite/signatures.tflite"][..], "add (shown), negate"),
        (&["tflite/signatures.tflite", "--signature", "negate"], "add, negate (shown)"),
        (&["graphs/regression/model"], "serving_default (shown), train"),
    ] {
        let text = hlolift(&data, &[&["inspect"], words].concat()).success();
        assert!(text.contains(&format!("Signatures  {line}\n")), "{text}");
    }
}

fn the_picture_folds_layers_and_escapes_names() {
    let ty = "tensor<64x64xf32>";
    let mut model = format!("func.func @main(%h0: {ty} loc(\"<a&b>\")) -> {ty} {{\n");
    for layer in 0..7 {
        model += &format!(
            "%s{layer} = stablehlo.dot %h{layer}, %h{layer} : ({ty}, {ty}) -> {ty}
             %h{} = stablehlo.tanh %s{layer} : {ty}\n",
            layer + 1
        );
    }
    let folder = with_model(&format!("{model} return %h7 : {ty} }}"));
    folder.hlolift("inspect m.mlir --graph m.png").refuses_with(".svg");
    folder.hlolift("inspect m.mlir --graph m.svg").success();
    let svg = folder.text("m.svg");
    assert!(svg.contains(">7 times<") && svg.contains("arg0 &lt;a&amp;b&gt;"), "{svg}");
    assert_eq!(svg.matches("tanh").count(), 1, "{svg}");

    let folder = with_loop();
    folder.hlolift("inspect m.mlir --weights w.npz -i x.npy --graph m.svg").success();
    assert!(folder.text("m.svg").contains(">loop"));
}

const IDENTITY: &str = "
func.func @main(%x: tensor<3xf32>, %i: tensor<2xi64>) -> (tensor<3xf32>, tensor<2xi64>) {
  return %x, %i : tensor<3xf32>, tensor<2xi64>
}";

fn expect_judges_each_result() {
    let (folder, integers) = (with_model(IDENTITY), vector(&[1i64, 2]));
    folder.save("in.npz", &[("x", vector(&[1f32, 2.0, 0.0])), ("i", integers.clone())]);
    let expect = |tensors: &[(&str, Tensor)], flags: &str| {
        folder.save("e.npz", tensors);
        folder.hlolift(&format!("run m.mlir -i in.npz --expect e.npz{flags}"))
    };
    let near = [("out0", vector(&[1f64, 2.0001, 1e-5])), ("out1", integers.clone())];
    assert_eq!(
        expect(&near, "").success(),
        "out0 matches e.npz within 1.0e-4\nout1 equals e.npz\n"
    );
    expect(&near, " --rtol 0").refuses_with("2 of 3 elements");
    let far = [("out0", vector(&[1f32, 2.5, 0.1])), ("out1", vector(&[1i64, 3]))];
    expect(&far, "").refuses_with("the most at [1]: expected 2.5, found 2.0");
    expect(&far, "").refuses_with("out1 differs");
    expect(&far, " --atol 1").success();
    assert!(expect(&near[1..], "").success().contains("has 1 of the 2 results"));
    expect(&[("out0", vector(&[1f32]))], "").refuses_with("expected tensor<1xf32>");
    expect(&[("out2", integers.clone())], "").refuses_with("the model has 2 results");
    expect(&[("a", integers.clone()), ("b", integers)], "").refuses_with("out0, out1");
}

fn expect_knows_nan_and_large_integers() {
    let (folder, special) = (with_model(IDENTITY), [f32::NAN, f32::INFINITY, 1.0]);
    folder.save("in.npz", &[("x", vector(&special)), ("i", vector(&[1i64 << 60, 0]))]);
    let expect = |name, tensor| {
        folder.save("e.npz", &[(name, tensor)]);
        folder.hlolift("run m.mlir -i in.npz --expect e.npz")
    };
    expect("out0", vector(&special)).success();
    for wrong in [
        [0.0, f32::INFINITY, 1.0],
        [f32::NAN, 9.0, 1.0],
        [f32::NAN, f32::INFINITY, f32::INFINITY],
        [f32::NAN, f32::INFINITY, f32::NAN],
    ] {
        expect("out0", vector(&wrong)).refuses_with("1 of 3");
    }
    expect("out1", vector(&[(1i64 << 60) + 1, 0])).refuses_with("1 of 2");
}

/// With no tolerance, the rounding of a kernel stands in for a fault in it.
fn verify_names_the_fusion() {
    let (folder, line) = (with_loop(), "run m.mlir --weights w.npz -i x.npy --verify");
    assert!(folder.hlolift(line).success().starts_with("out0 matches the interpreter's within"));
    let message = folder.hlolift(&format!("{line} --rtol 0")).refusal();
    for part in
        ["out0 differs", "the first fusion that differs is kernel", "contract(", "m.mlir:11"]
    {
        assert!(message.contains(part), "{message}");
    }
}

fn verify_names_the_pass() {
    let folder = with_model(
        "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
           %zero = stablehlo.constant dense<0.0> : tensor<2xf32>
           %0 = stablehlo.multiply %x, %zero : tensor<2xf32>
           return %0 : tensor<2xf32>
         }",
    );
    folder.save("x.npy", &[("", vector(&[f32::NAN, 1.0]))]);
    folder.hlolift("run m.mlir -i x.npy --verify").success();
    folder
        .hlolift("run m.mlir -i x.npy --verify --fast-math")
        .refuses_with("`lower --to simplified`");
}

fn lower_prints_every_pass() {
    let folder = with_model(
        "func.func @main(%z: tensor<16x16xcomplex<f32>>, %x: tensor<16x16xf32>) -> tensor<16x16xf32> {
           %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
           %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
           %2 = stablehlo.abs %z : (tensor<16x16xcomplex<f32>>) -> tensor<16x16xf32>
           %3 = stablehlo.dot %1, %2 : (tensor<16x16xf32>, tensor<16x16xf32>) -> tensor<16x16xf32>
           return %3 : tensor<16x16xf32>
         }",
    );
    let has = |stage: &str| {
        let text = folder.hlolift(&format!("lower m.mlir --to {stage}")).success();
        ["transpose", "sqrt", "dot_general"].map(|op| text.contains(op))
    };
    assert_eq!(has("stablehlo"), [true, false, true]);
    assert_eq!(has("simplified"), [false, false, true]);
    assert_eq!(has("legalized")[1..], [true, true]);
    assert_eq!(has("laid-out")[1..], [true, false]);
}

fn made_up_inputs_follow_the_seed() {
    let folder = with_model(IDENTITY);
    let results = |line: &str| {
        folder.hlolift(&format!("{line} -o out.npz")).success();
        folder.tensors("out.npz").into_iter().map(|(_, tensor)| tensor).collect::<Vec<_>>()
    };
    let first = results("run m.mlir --random");
    let floats = first[0].as_slice::<f32>().unwrap();
    assert!(floats.iter().all(|x| x.abs() <= 1.0) && floats[0] != floats[1]);
    assert_eq!(first, results("bench m.mlir --random --seed 0 --seconds 0"));
    assert_ne!(first[0], results("run m.mlir --random --seed 1")[0]);
    folder.save("i.npz", &[("i", vector(&[70i64, 80]))]);
    assert_eq!(results("run m.mlir --random -i i.npz"), [first[0].clone(), vector(&[70i64, 80])]);
    folder.hlolift("run m.mlir").refuses_with("--random");
    with_model(UNRANKED).hlolift("run m.mlir --random").refuses_with("its size is open");
}

fn a_trial_takes_open_sizes_as_one() {
    let folder = with_loop();
    assert!(folder.hlolift("run m.mlir --random").success().starts_with("out0: tensor<1x32xf32>"));
    assert!(folder.hlolift("inspect m.mlir").success().contains("Open sizes  taken as 1"));
    for (flags, rows) in [("--json", 1), ("--json -i x.npy", 4)] {
        let report = folder.json(&format!("inspect m.mlir --weights w.npz {flags}"));
        assert_eq!(report["outputs"][0]["shape"], json!([rows, 32]));
        assert_eq!(report["assumes_sizes"], rows == 1);
    }
}

fn help_has_examples_and_completions_have_flags() {
    let folder = with_model("");
    for command in ["run", "bench", "compile", "lower", "inspect", "quantize", "check"] {
        let help = folder.hlolift(&format!("{command} --help")).success();
        assert!(help.contains(&format!("Examples:\n  hlolift {command} ")), "{help}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            folder.hlolift(&format!("completions {shell}")).success().contains("no-wide-vectors")
        );
    }
}
