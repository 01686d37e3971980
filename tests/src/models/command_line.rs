//! The commands, run as a user runs them.

use hlolift::Tensor;

use super::{repository, trials_of};
use crate::command::hlolift;
use crate::folder::Folder;

trials_of!(
    the_example_runs,
    tensors_bind_by_name_number_or_order,
    wrong_inputs_leave_the_output_alone,
    text_loads_however_it_was_saved,
    the_entry_is_chosen_or_listed,
    inputs_settle_open_sizes,
    bench_reports_and_writes_the_first_call,
    check_counts_failures,
);

const DIFFERENCE: &str = r#"// Subtracts.
func.func @main(%left: tensor<2xi32> {tf.aliasing_output = 0 : i32}, %arg1: tensor<2xi32> loc(#name)) -> tensor<2xi32> {
  %0 = stablehlo.subtract %left, %arg1 : tensor<2xi32>
  return %0 : tensor<2xi32>
}
#name = loc("params['right']")
"#;

/// A folder with a `model.mlir`, and a `ten.npy` and `one.npy` that fit [`DIFFERENCE`].
fn with_model(text: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::holding("model.mlir", text);
    folder.save("ten.npy", &named(&[("", &[10, 20])]));
    folder.save("one.npy", &named(&[("", &[1, 2])]));
    folder
}

fn named(vectors: &[(&str, &[i32])]) -> Vec<(String, Tensor)> {
    let tensor = |values: &[i32]| Tensor::from_slice(&[values.len()], values).unwrap();
    vectors.iter().map(|(name, values)| (name.to_string(), tensor(values))).collect()
}

const NINE_AND_EIGHTEEN: &str = "out0: tensor<2xi32> = [9, 18]\n";

fn the_example_runs() {
    let words = ["run", "model.mlir", "--weights", "weights.npz", "--input", "points.npy"];
    let printed = hlolift(&repository().join("examples/circle"), &words).success();
    let list =
        printed.trim_end().strip_prefix("out0: tensor<4xf32> = ").unwrap().trim_matches(['[', ']']);
    let decisions: Vec<_> = list.split(", ").map(|p| p.parse::<f32>().unwrap() > 0.5).collect();
    assert_eq!(decisions, [true, true, false, false]);
}

fn tensors_bind_by_name_number_or_order() {
    let folder = with_model(DIFFERENCE);
    folder.save("names.safetensors", &named(&[("params['right']", &[1, 2]), ("left", &[10, 20])]));
    folder.save("numbers.npz", &named(&[("arg1", &[1, 2]), ("arg0", &[10, 20])]));
    folder.save("positions.npz", &named(&[("arr_1", &[1, 2]), ("arr_0", &[10, 20])]));
    folder.save("checkpoint.npz", &named(&[("left", &[10, 20]), ("step", &[7])]));
    for flags in [
        "--input names.safetensors",
        "--input numbers.npz",
        "--input positions.npz",
        "--input ten.npy --input one.npy",
        "--input one.npy --weights checkpoint.npz",
        "--input one.npy --weights checkpoint.npz --engine interpreter",
    ] {
        assert_eq!(folder.hlolift(&format!("run model.mlir {flags}")).success(), NINE_AND_EIGHTEEN);
    }
}

fn wrong_inputs_leave_the_output_alone() {
    let folder = with_model(DIFFERENCE);
    folder.save("out.npz", &named(&[("old", &[5])]));
    folder.save("long.npy", &named(&[("", &[1, 2, 3])]));
    folder.save("typo.npz", &named(&[("lfet", &[1, 2])]));
    folder.save("twice.npz", &named(&[("left", &[1, 2]), ("arg0", &[1, 2])]));
    for (inputs, cause) in [
        ("ten.npy", "missing an input for arg1 (`params['right']`): tensor<2xi32>"),
        (
            "long.npy",
            "arg0 (`left`) has the wrong shape: expected tensor<2xi32>, found tensor<3xi32>",
        ),
        ("typo.npz", "unexpected tensor \"lfet\""),
        ("twice.npz", "arg0 (`left`) is given twice"),
        ("ten.npy -i one.npy -i one.npy", "too many tensors"),
        ("absent.npy", "absent.npy: cannot read"),
    ] {
        folder.hlolift(&format!("run model.mlir --output out.npz -i {inputs}")).refuses_with(cause);
        assert_eq!(folder.tensors("out.npz"), named(&[("old", &[5])]));
    }
}

fn text_loads_however_it_was_saved() {
    let windows = format!("\u{feff}{}", DIFFERENCE.replace('\n', "\r\n").replace("  ", "\t"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"// caf\xe9\n", DIFFERENCE.as_bytes()].concat();
    let spaced = DIFFERENCE.replace("<2x", " < 2 x ").replace(", ", "\n,");
    for model in [windows.into_bytes(), utf16, latin1, spaced.into_bytes()] {
        let printed = with_model(model).hlolift("run model.mlir -i ten.npy -i one.npy").success();
        assert_eq!(printed, NINE_AND_EIGHTEEN);
    }
}

fn the_entry_is_chosen_or_listed() {
    let only = DIFFERENCE.replace("@main", "@subtract");
    let printed = with_model(&only).hlolift("run model.mlir -i ten.npy -i one.npy").success();
    assert_eq!(printed, NINE_AND_EIGHTEEN);
    let folder = with_model(only + "func.func @idle() { return }");
    folder.hlolift("run model.mlir").refuses_with("choose an entry among: subtract, idle");
    folder.hlolift("run model.mlir --entry add").refuses_with("there is no function `add`");
    let printed = folder.hlolift("run model.mlir --entry subtract -i ten.npy -i one.npy").success();
    assert_eq!(printed, NINE_AND_EIGHTEEN);
}

fn inputs_settle_open_sizes() {
    let folder = with_model(DIFFERENCE.replace("<2x", "<?x"));
    assert!(folder.hlolift("lower model.mlir").success().contains("tensor<?xi32>"));
    assert!(
        folder
            .hlolift("lower model.mlir -i ten.npy -i one.npy")
            .success()
            .contains("tensor<2xi32>")
    );
    folder.save("long.npy", &named(&[("", &[1, 2, 3])]));
    folder.hlolift("run model.mlir -i ten.npy -i long.npy").refuses_with("stablehlo.subtract");
}

fn bench_reports_and_writes_the_first_call() {
    let folder = with_model(DIFFERENCE);
    let line = "bench model.mlir -i ten.npy -i one.npy --seconds 0 --json --output out.safetensors";
    let figures: serde_json::Value = serde_json::from_str(&folder.hlolift(line).success()).unwrap();
    for name in ["compile_ms", "load_ms", "median_ms", "min_ms", "runs"] {
        assert!(figures[name].as_f64().unwrap() > 0.0, "{name}");
    }
    assert_eq!(folder.tensors("out.safetensors"), named(&[("out0", &[9, 18])]));
}

fn check_counts_failures() {
    let section = |check: &str| {
        format!(
            "func.func @f() {{
               %a = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
               %b = stablehlo.constant dense<[1.0, 2.0005]> : tensor<2xf32>
               %c = stablehlo.constant dense<[1.0, 2.0000005]> : tensor<2xf32>
               {check}
               return
             }}\n// -----\n"
        )
    };
    let call = " : (tensor<2xf32>, tensor<2xf32>) -> ()";
    let sections = [
        "check.expect_eq %a, %c : tensor<2xf32>",
        "check.expect_almost_eq %a, %b : tensor<2xf32>",
        "check.expect_close %a, %c : tensor<2xf32>, tensor<2xf32>",
        "%d = stablehlo.not %a : tensor<2xf32>",
        "%d = = =",
        &format!(
            "stablehlo.custom_call @check.expect_almost_eq(%a, %b) {{has_side_effect = true}}{call}"
        ),
        &format!(
            "stablehlo.custom_call @check.expect_close(%a, %c) {{has_side_effect = true}}{call}"
        ),
    ];
    let outcome = with_model(sections.map(section).concat()).hlolift("check model.mlir");
    outcome.refuses_with("expected 2.0005 within 1e-4 at [1], found 2.0");
    assert_eq!(outcome.0.stdout, b"2 passed, 5 failed\n");
}
