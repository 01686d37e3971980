//! Composite ops from Python files, and kernels that replace them. The cases `tfr_*` under
//! `cases/` show what each feature of TFR lowers to.

use std::fs;
use std::path::Path;

use hlolift::{Model, Options, Selection, Stage, Tensor};
use tempfile::TempDir;

use super::{repository, trials_of};
use crate::command::hlolift;

trials_of!(
    the_example_reads_digits,
    definitions_and_registrations_are_printed,
    python_control_flow_has_its_meaning,
    a_kernel_replaces_its_composite,
    unsupported_python_is_pointed_out,
    attributes_are_checked,
);

const MNIST: [&str; 7] =
    ["model.mlir", "--library", "ops_defs.py", "--weights", "weights.npz", "--input", "digits.npy"];

fn the_example_reads_digits() {
    let printed = hlolift(&repository().join("examples/mnist"), &[&["run"], &MNIST[..]].concat());
    assert_eq!(printed.success(), "out0: tensor<4xi64> = [3, 1, 4, 9]\n");
}

fn definitions_and_registrations_are_printed() {
    for form in ["tfr", "cc"] {
        let words = ["composites", "ops_defs.py", "--emit", form];
        let printed = hlolift(&repository().join("examples/mnist"), &words).success();
        let folder = repository().join("tests/cases/composites");
        insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("mnist_{form}"), printed);
        });
    }
}

/// A model that uses `tf.Mine`, whose function has this body. Its file is saved as on Windows.
fn model(body: &str, attributes: &str) -> hlolift::Result<Model> {
    let library = format!(
        "\u{feff}@tf.RegisterGradient('Mine')\n\
         def _gradient(op, grad):\n  while grad: yield f'''{{op}}\n(''', lambda: ...\n\n\
         @composite.Composite('Mine', inputs=['x: float'], outputs=['y: float'],\n\
         \x20   attrs=['n: int >= -5 = 3', 'mode: {{\"A\", \"B\"}} = \"A\"'])\n\
         def mine(x, n, mode):  # (\n  {}\n",
        body.replace('\n', "\n  ")
    );
    let text = format!(
        "func.func @main(%x: tensor<f32>) -> tensor<f32> {{
           %y = \"tf.Mine\"(%x) {{{attributes}}} : (tensor<f32>) -> tensor<f32>
           return %y : tensor<f32>
         }}"
    );
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(Path::new(name));
    fs::write(path("ops.py"), library.replace('\n', "\r\n")).unwrap();
    fs::write(path("model.mlir"), text).unwrap();
    let mut selection = Selection::default();
    selection.libraries.push(path("ops.py"));
    Model::load_selected(path("model.mlir"), &selection)
}

fn at_ten(model: &Model, options: &Options) -> hlolift::Result<f32> {
    let mut instance = model.compile(options)?.instance()?;
    Ok(instance.call(&[Tensor::from_slice(&[], &[10.0f32])?])?[0].as_slice::<f32>()?[0])
}

fn python_control_flow_has_its_meaning() {
    let countdown =
        "s = 0\nfor i in range(n, 0, -1):\n  s += i * i\nreturn tf.raw_ops.Add(x=x, y=s)";
    let early = "if n < 0: return x\nif mode != 'A':\n  n = -n\nelif n == 3:\n  return 0.5\n\
                 return math_ops.Mul(y=n / 2, x=x)";
    let unpacked = "a, b = tf.raw_ops.Unpack(value=[x, 4], num=2)\na, b = b, a\n\
                    return tf.raw_ops.Sub(x=a, y=b)";
    for (body, attributes, expected) in [
        (countdown, "", 24.0),
        (countdown, "n = -1", 10.0),
        (early, "n = -1", 10.0),
        (early, "", 0.5),
        (early, "n = 5", 25.0),
        (early, "mode = \"B\"", -15.0),
        (unpacked, "", -6.0),
    ] {
        let result = at_ten(&model(body, attributes).unwrap(), &Options::default()).unwrap();
        assert_eq!(result, expected, "{body} with {attributes}");
    }
}

fn a_kernel_replaces_its_composite() {
    let (model, mut options) =
        (model("return tf.raw_ops.Neg(x=x)", "n = 7").unwrap(), Options::default());
    let types = [Tensor::from_slice(&[], &[0.0f32]).unwrap().ty().clone()];
    assert!(
        model
            .lower(&types, Stage::Stablehlo, &options)
            .unwrap()
            .contains("stablehlo.composite \"tf.Mine\"")
    );
    assert_eq!(at_ten(&model, &options).unwrap(), -10.0);
    options.library.register("tf.Mine", |config, operands, results| {
        let hlolift::Setting::Dictionary(attributes) = config else { panic!("{config:?}") };
        assert_eq!(attributes["n"], hlolift::Setting::Integer(7));
        results[0].as_mut_slice::<f32>()?[0] = operands[0].as_slice::<f32>()?[0] + 1.0;
        Ok(())
    });
    assert_eq!(at_ten(&model, &options).unwrap(), 11.0);
}

fn unsupported_python_is_pointed_out() {
    for (body, cause) in [
        ("while n: pass", "`while` is not supported"),
        ("if n > 0 and n < 2: pass", "`and` is not supported"),
        ("return x + 1", "not supported on a tensor and an integer"),
        ("return tf.raw_ops.Neg(z=x)", "the parameters are: x"),
        ("return y", "`y` is not defined"),
    ] {
        let message = model(body, "").err().unwrap().to_string();
        assert!(message.contains(cause) && message.contains("ops.py:9:"), "{message}");
    }
}

fn attributes_are_checked() {
    for (attributes, cause) in [
        ("mode = \"C\"", "must be one of [\"A\", \"B\"], found \"C\""),
        ("n = -6", "must be at least -5"),
        ("n = 1.5 : f32", "expected i64 for the parameter `n`"),
        ("m = 1", "unknown attribute `m`"),
    ] {
        let outcome = at_ten(&model("return x", attributes).unwrap(), &Options::default());
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
