//! What models say about their gradients, and the ways to ask for those.

use std::fs;

use hlolift::{Model, Options, Tensor};

use crate::command::hlolift;
use crate::compiled::trials_of;
use crate::folder::Folder;
use crate::models::repository;

trials_of!(
    gradients_are_tensorflows,
    a_registered_gradient_is_used,
    a_faulty_gradient_is_refused_where_it_is_needed,
    the_examples_gradients_are_those_of_its_definitions,
    a_named_weight_becomes_an_argument,
    a_c_program_starts_from_the_stored_weights,
    cotangents_are_given,
    gradients_are_printed,
    derived_programs,
    what_has_no_gradient_is_named,
    a_nan_that_is_passed_over_spoils_nothing,
    bits_and_rectifiers,
);

fn gradients_are_tensorflows() {
    for name in ["keras", "stated", "special", "control"] {
        let (folder, output) =
            (repository().join("tests/data/gradients").join(name), Folder::empty());
        let (names, library) =
            (fs::read_to_string(folder.join("names")).unwrap(), output.join("model.so"));
        let (library, model) = (library.to_str().unwrap(), ["model", "--grad", names.trim()]);
        let check =
            ["-i", "inputs.npz", "--expect", "expected.npz", "--rtol", "1e-4", "--atol", "1e-5"];
        hlolift(&folder, &[&["compile"], &model[..], &["-o", library]].concat()).success();
        for model in [&model[..], &[library]] {
            hlolift(&folder, &[&["run"], model, &check].concat()).success();
        }
    }
}

/// With a composite that squares `x` and adds `y`, and `gradient` after it in its file.
fn with_composite(gradient: &str) -> Folder {
    let library = format!(
        "@Composite('Mine', inputs=['x: T', 'y: T'], attrs=['factor: float = 5.0', 'mode: string = \"A\"'],\n\
         \x20   derived_attrs=['T: type'], outputs=['z: T'])\n\
         def mine(x, y, factor, mode):\n  return tf.raw_ops.AddV2(x=tf.raw_ops.Mul(x=x, y=x), y=y)\n\n{gradient}\n"
    );
    let folder = Folder::holding("ops.py", library);
    let model = "func.func @main(%x: tensor<1x2xf32>, %y: tensor<1x2xf32>, %w: tensor<1x2xf32>) -> tensor<1x2xf32> {
        %z = \"tf.Mine\"(%x, %y) : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
        %scaled = stablehlo.multiply %z, %w : tensor<1x2xf32>
        return %scaled : tensor<1x2xf32>
    }";
    fs::write(folder.join("model.mlir"), model).unwrap();
    let row = |values: [f32; 2]| Tensor::from_slice(&[1, 2], &values).unwrap();
    folder
        .save("in.npz", &[("x", row([1.0, 3.0])), ("y", row([1.0, 1.0])), ("w", row([1.0, 2.0]))]);
    folder
}

fn registered(body: &str) -> String {
    format!("@tf.RegisterGradient('Mine')\ndef slope(op, grad):\n  {}", body.replace('\n', "\n  "))
}

fn gradients(folder: &Folder, words: &str) -> Vec<Vec<f32>> {
    folder.hlolift(&format!("run {words} -i in.npz -o out.npz")).success();
    folder.tensors("out.npz")[1..].iter().map(|own| own.1.as_slice().unwrap().to_vec()).collect()
}

fn a_registered_gradient_is_used() {
    let words = "model.mlir --library ops.py --grad x,y";
    assert_eq!(gradients(&with_composite(""), words), [[2.0, 12.0], [1.0, 2.0]]);
    for (body, expected) in [
        ("return grad * op.get_attr('factor'), None", [[5.0, 10.0], [0.0, 0.0]]),
        (
            "x, y = op.inputs\nreturn [gen_math_ops.mul(grad, op.outputs[0]), -x]",
            [[2.0, 20.0], [-1.0, -3.0]],
        ),
        (
            "if op.get_attr('mode') == b'A':\n  return [None, mine(grad, grad)]\nreturn grad, grad",
            [[0.0, 0.0], [2.0, 6.0]],
        ),
        (
            "return grad @ (tf.transpose(grad) @ grad), grad / tf.cast(tf.reduce_sum(tf.shape(grad)) + 1, op.get_attr('T'))",
            [[5.0, 10.0], [0.25, 0.5]],
        ),
    ] {
        let folder = with_composite(&registered(body));
        assert_eq!(gradients(&folder, words), expected, "{body}");
        fs::write(folder.join("ops.mlir"), folder.hlolift("composites ops.py").success()).unwrap();
        assert_eq!(gradients(&folder, &words.replace("ops.py", "ops.mlir")), expected, "{body}");
    }
}

fn a_faulty_gradient_is_refused_where_it_is_needed() {
    for (body, cause) in [
        (
            "return [own for own in op.inputs]",
            "`for` is not supported here in a composite (line 8 of its file)",
        ),
        ("return grad", "expected a gradient or `None` for each of 2 inputs, found 1"),
        (
            "return tf.reduce_sum(grad), None",
            "input 0 is tensor<1x2xf32>, but its gradient is tensor<f32>",
        ),
    ] {
        let folder = with_composite(&registered(body));
        folder.hlolift("run model.mlir --library ops.py --grad x -i in.npz").refuses_with(cause);
        assert_eq!(gradients(&folder, "model.mlir --library ops.py --grad w"), [[2.0, 10.0]]);
    }
}

fn the_examples_gradients_are_those_of_its_definitions() {
    let example = repository().join("examples/mnist");
    let text = fs::read_to_string(example.join("ops_defs.py")).unwrap();
    let folder = Folder::holding("plain.py", text.replace("@tf.RegisterGradient", "@unused"));
    for file in ["model.mlir", "ops_defs.py", "weights.npz", "digits.npy"] {
        fs::copy(example.join(file), folder.join(file)).unwrap();
    }
    folder.save("labels.npz", &[("labels", Tensor::from_slice(&[4], &[8i64, 7, 4, 0]).unwrap())]);
    let run = "run model.mlir --entry losses --weights weights.npz -i digits.npy -i labels.npz --grad images,*";
    folder.hlolift(&format!("{run} --library plain.py -o plain.npz")).success();
    folder
        .hlolift(&format!("{run} --library ops_defs.py --expect plain.npz --rtol 1e-4 --atol 1e-4"))
        .success();
    assert_eq!(folder.tensors("plain.npz").len(), 8);
}

const SCALED: &str =
    "func.func @main(%w: tensor<2xf32>, %x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %y = stablehlo.multiply %w, %x : tensor<2xf32>
  %z = stablehlo.multiply %y, %x : tensor<2xf32>
  return %y, %z : tensor<2xf32>, tensor<2xf32>
}";

fn pair(values: [f32; 2]) -> Tensor {
    Tensor::from_slice(&[2], &values).unwrap()
}

fn with_weight() -> Folder {
    let folder = Folder::holding("model.mlir", SCALED);
    folder.save("w.npz", &[("w", pair([2.0, 3.0]))]);
    folder.save("in.npz", &[("x", pair([5.0, 7.0]))]);
    folder
}

fn a_named_weight_becomes_an_argument() {
    let (folder, words) = (with_weight(), "model.mlir --weights w.npz --grad x,w");
    assert_eq!(gradients(&folder, words)[1..], [[2.0, 3.0], [5.0, 7.0]]);
    folder.save("other.npz", &[("w", pair([-1.0, 0.0]))]);
    assert_eq!(gradients(&folder, &format!("{words} -i other.npz"))[1], [-1.0, 0.0]);
    folder.save("x.npy", &[("x", pair([1.0, 1.0]))]);
    assert!(
        folder
            .hlolift(&format!("run {words} -i x.npy"))
            .success()
            .contains("grad_x: tensor<2xf32> = [2.0, 3.0]")
    );

    // Those inside a file, by the names that it has for them.
    for file in ["onnx/dense.onnx", "tflite/float_layers.tflite"] {
        let mut model = Model::load(repository().join("tests/data").join(file)).unwrap();
        let (names, arguments) = (model.weight_names().unwrap(), model.declared_arguments().len());
        assert!(!names.is_empty(), "{file}");
        model.differentiate(&["*"]).unwrap();
        assert_eq!(model.starting_values().iter().flatten().count(), names.len());
        assert_eq!(
            model.compile(&Options::default()).unwrap().arguments().len(),
            arguments + names.len()
        );
    }
}

fn a_c_program_starts_from_the_stored_weights() {
    let folder = with_weight();
    folder.hlolift("compile model.mlir --weights w.npz --grad w -o model.o").success();
    let program = "#include \"model.h\"
        static char scratch[MODEL_SCRATCH_BYTES + 1];
        int main(void) {
          model_trainable weights = model_start;
          float x[] = {5, 7}, y[2], z[2], slope[2];
          for (int step = 0; step < 2; step++) {
            if (model_run(weights.in_w, x, y, z, slope, scratch, NULL)) return 1;
            weights.in_w[1] -= slope[1];
          }
          return y[0] != 10 || y[1] != -28;
        }";
    fs::write(folder.join("main.c"), program).unwrap();
    let succeeds = |words: &[&str]| {
        std::process::Command::new(words[0])
            .args(&words[1..])
            .current_dir(folder.path())
            .status()
            .unwrap()
            .success()
    };
    assert!(
        succeeds(&["cc", "main.c", "model.o", "-lm"])
            && succeeds(&[folder.join("a.out").to_str().unwrap()])
    );
}

fn cotangents_are_given() {
    let mut model = Model::from_text(&SCALED.replace("2x", "?x")).unwrap();
    model.differentiate_with(&["x"], &["out1", "out0"]).unwrap();
    let compiled = model.compile(&Options::default()).unwrap();
    assert_eq!((compiled.open_sizes().len(), compiled.result_position("grad_x")), (1, Some(2)));
    let (mut instance, arguments) =
        (compiled.instance().unwrap(), [[2.0, 3.0], [5.0, 7.0], [1.0, 0.0], [0.5, 2.0]].map(pair));
    assert_eq!(instance.call(&arguments).unwrap()[2].as_slice::<f32>().unwrap(), [21.0, 6.0]);
}

fn gradients_are_printed() {
    for name in ["keras", "control"] {
        let source = repository().join("tests/data/gradients").join(name);
        let folder = Folder::empty();
        let words = |line: &'static str| Vec::from_iter(line.split(' '));
        fs::write(
            folder.join("out.mlir"),
            hlolift(&source, &words("lower model --grad x")).success(),
        )
        .unwrap();
        let Some(text) = folder.join("out.mlir").to_str().map(String::from) else { unreachable!() };
        hlolift(&source, &["check", &text]).success();
    }
    let folder = with_weight();
    fs::write(folder.join("out.mlir"), folder.hlolift("lower model.mlir --grad w,x").success())
        .unwrap();
    assert_eq!(gradients(&folder, "out.mlir -i w.npz")[1..], [[5.0, 7.0], [2.0, 3.0]]);
}

/// The first line of each file has the names to differentiate by.
fn derived_programs() {
    let folder = repository().join("tests/cases/gradients");
    for name in ["softmax_loss", "counted_loop"] {
        let file = format!("{name}.mlir");
        let text = fs::read_to_string(folder.join(&file)).unwrap();
        let names = &text.lines().next().unwrap()[3..];
        let printed =
            hlolift(&folder, &["lower", &file, "--grad", names, "--to", "simplified"]).success();
        insta::with_settings!({snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, printed);
        });
    }
}

/// The gradient by `%x`, of a function of `%x` and `%k` whose last line makes `%y`.
fn slopes(lines: &str, x: [f32; 2]) -> hlolift::Result<Vec<f32>> {
    let text = format!("func.func @main(%x: tensor<2xf32>, %k: tensor<2xi32>) -> tensor<2xf32> {{\n{lines}\nreturn %y : tensor<2xf32>\n}}
        func.func private @relu(%x: tensor<2xf32>) -> tensor<2xf32> {{
          %0 = stablehlo.constant dense<0.0> : tensor<2xf32>
          %y = stablehlo.maximum %x, %0 : tensor<2xf32>
          return %y : tensor<2xf32>
        }}");
    let mut instance =
        Model::from_text(&text)?.differentiate(&["x"])?.compile(&Options::default())?.instance()?;
    Ok(instance.call(&[pair(x), Tensor::from_slice(&[2], &[i32::MIN, 1 << 24])?])?[1]
        .as_slice()?
        .to_vec())
}

fn what_has_no_gradient_is_named() {
    for (lines, cause) in [
        (
            "%y = \"tf.PreventGradient\"(%x) {message = \"no\"} : (tensor<2xf32>) -> tensor<2xf32>",
            "allows no gradient here: \"no\"",
        ),
        (
            "%y = stablehlo.custom_call @mine(%x) : (tensor<2xf32>) -> tensor<2xf32>",
            "no gradient for the custom call \"mine\"",
        ),
        (
            "%y = chlo.zeta %x, %x : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>",
            "no gradient for the exponent of zeta",
        ),
        (
            "%q = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xi8> %y = stablehlo.convert %q : (tensor<2xi8>) -> tensor<2xf32>",
            "quantized integers",
        ),
    ] {
        let message = slopes(lines, [2.0; 2]).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("<text>:2:"), "{message}");
    }
    let folder = Folder::holding("model.mlir", SCALED);
    folder
        .hlolift("lower model.mlir --grad v")
        .refuses_with("no argument or weight \"v\" to differentiate by; the model has: w, x");
    folder.hlolift("lower model.mlir --grad x,arg1").refuses_with("asked for twice");
    Folder::holding("model.mlir", SCALED.replace("f32", "i32"))
        .hlolift("lower model.mlir --grad x")
        .refuses_with("only floats");
}

fn a_nan_that_is_passed_over_spoils_nothing() {
    let lines =
        "%rows = stablehlo.constant dense<[[0x7FC00000, 1.0], [2.0, 3.0]]> : tensor<2x2xf32>
        %all = stablehlo.dot %rows, %x : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
        %root = stablehlo.sqrt %all : tensor<2xf32>
        %is = stablehlo.is_finite %root : (tensor<2xf32>) -> tensor<2xi1>
        %0 = stablehlo.constant dense<0.0> : tensor<2xf32>
        %y = stablehlo.select %is, %root, %0 : tensor<2xi1>, tensor<2xf32>";
    assert_eq!(slopes(lines, [2.0, 0.0]).unwrap(), [0.5, 0.75]);
}

fn bits_and_rectifiers() {
    let scaled = "%bits = stablehlo.bitcast_convert %x : (tensor<2xf32>) -> tensor<2xi32>
        %sum = stablehlo.add %bits, %k : tensor<2xi32>
        %y = stablehlo.bitcast_convert %sum : (tensor<2xi32>) -> tensor<2xf32>";
    assert_eq!(slopes(scaled, [0.3, -5.0]).unwrap(), [-1.0, 4.0]);
    assert_eq!(
        slopes("%y = call @relu(%x) : (tensor<2xf32>) -> tensor<2xf32>", [0.0, 1.0]).unwrap(),
        [0.0, 1.0]
    );
    let rounded = "%q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32, 0.5>>
        %y = stablehlo.uniform_dequantize %q : (tensor<2x!quant.uniform<i8:f32, 0.5>>) -> tensor<2xf32>";
    assert_eq!(slopes(rounded, [0.3, 70.0]).unwrap(), [1.0, 0.0]);
}
