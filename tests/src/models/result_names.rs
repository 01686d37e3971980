//! What models call their results, wherever those are shown.

use std::path::PathBuf;

use hlolift::{Model, Options, Selection, Tensor};

use super::{repository, trials_of};
use crate::command::hlolift;
use crate::folder::Folder;

trials_of!(
    each_format_names_them,
    mlir_has_several_ways,
    commands_show_and_keep_them,
    expected_tensors_may_use_them,
);

fn data(path: &str) -> PathBuf {
    repository().join("tests/data").join(path)
}

fn names(model: hlolift::Result<Model>) -> String {
    let names = model.unwrap().result_names().into_iter();
    Vec::from_iter(names.map(|name| name.unwrap_or("-".into()))).join(" ")
}

fn each_format_names_them() {
    let numbered = [0, 1, 10, 2, 3, 4, 5, 6, 7, 8, 9].map(|number| format!("output_{number}"));
    assert_eq!(names(Model::load(data("graphs/generator/model"))), numbered.join(" "));
    assert_eq!(names(Model::load_entry(data("tflite/signatures.tflite"), "add")), "output_0");
    assert_eq!(names(Model::load(data("tflite/seeded.tflite"))), "t1 t3 t6");
    assert_eq!(names(Model::load(data("formats/trees/model.jaxexport"))), "scaled sum");
    assert_eq!(names(Model::load(data("formats/halves/model.jaxexport"))), "-");
    let mut selection = Selection::default();
    selection.fetches = vec!["Identity_1:0".into(), "TopKV2:1".into()];
    let graph = Model::load_selected(data("graphs/text/model.pbtxt"), &selection);
    assert_eq!(names(graph), "Identity_1 TopKV2:1");
}

fn mlir_has_several_ways() {
    let named = |annotations: [&str; 2], attributes: &str| {
        let [a, b] = annotations.map(|annotation| format!("tensor<f32> {{{annotation}}}"));
        names(Model::from_text(&format!(
            "func.func @main(%x: tensor<f32>, %t: !stablehlo.token) -> ({a}, !stablehlo.token, {b})
               attributes {{{attributes}}} {{
               return %x, %t, %x : tensor<f32>, !stablehlo.token, tensor<f32>
             }}"
        )))
    };
    let jax = |paths: [&str; 2]| {
        let [a, b] = paths.map(|path| format!("jax.result_info = \"{path}\""));
        named([&a, &b], "")
    };
    assert_eq!(jax(["result[0]", "result[1]['a']"]), "- result[1]['a']");
    assert_eq!(jax(["result.mean", "['results']"]), "mean results");
    assert_eq!(jax(["same", "same"]), "same -");
    let paths = ["tf_saved_model.index_path = [0]", "tf_saved_model.index_path = [\"a\", 1]"];
    assert_eq!(named(paths, ""), "- a.1");
    assert_eq!(named(["", ""], "tf.entry_function = {outputs = \"y:0,,z:1\"}"), "y z:1");
}

const NAMED: &str = r#"func.func @main(%x: tensor<f32>) -> (
    tensor<f32> {hlolift.name = "*/ \"odd\"\0A"}, tensor<f32>, tensor<f32> {hlolift.name = "out0"}) {
  %y = stablehlo.negate %x : tensor<f32>
  %z = stablehlo.add %x, %x : tensor<f32>
  return %x, %y, %z : tensor<f32>, tensor<f32>, tensor<f32>
}"#;

fn folder() -> Folder {
    let folder = Folder::holding("model.mlir", NAMED);
    folder.save("x.npz", &[("arg0", Tensor::scalar(1f32))]);
    folder
}

fn commands_show_and_keep_them() {
    let folder = folder();
    let run = |line: &str| folder.hlolift(line).success();
    std::fs::write(folder.join("lowered.mlir"), run("lower model.mlir")).unwrap();
    run("compile model.mlir -o model.so");
    for model in ["model.mlir", "lowered.mlir", "model.so"] {
        let shown = run(&format!("run {model} -i x.npz"));
        let titles: Vec<_> = shown.lines().map(|line| line.split(':').next().unwrap()).collect();
        assert_eq!(titles, ["out0 */ \"odd\"\\n", "out1", "out2 out0"], "{model}");
    }
    assert!(folder.text("model.h").contains(r#"/* "\x2a/ \x22odd\x22\x0a", tensor<f32> */"#));
    assert!(run("inspect model.mlir").contains("out2 out0"));
    assert!(run("inspect model.mlir --json").replace(' ', "").contains(r#""name":"out0""#));
    let compiled = Model::from_text(NAMED).unwrap().compile(&Options::default()).unwrap();
    assert_eq!((compiled.result_position("out0"), compiled.result_position("y")), (Some(2), None));

    let train = ["run", "model", "--signature", "train", "-i", "inputs.npz"];
    assert!(hlolift(&data("graphs/regression"), &train).success().contains("\nout1 steps: "));
}

fn expected_tensors_may_use_them() {
    let folder = folder();
    let check = |file: &str| folder.hlolift(&format!("run model.mlir -i x.npz --expect {file}"));
    folder.hlolift("run model.mlir -i x.npz -o own.npz").success();
    check("own.npz").success();
    let save = |file, names: [&str; 2]| {
        folder.save(file, &[(names[0], Tensor::scalar(2f32)), (names[1], Tensor::scalar(1f32))]);
    };
    save("named.safetensors", ["out0", "*/ \"odd\"\n"]);
    assert!(check("named.safetensors").success().contains("out2 out0 equals"));
    save("wrong.npz", ["out2", "even"]);
    check("wrong.npz").refuses_with("\"out0\", found \"even\"");
}
