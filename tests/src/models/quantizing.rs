//! `hlolift quantize`.
//!
//! Each file under `cases/quantized/` is quantized in every mode, with seeded weights for all its
//! parameters but the first. Its first line says what the int8 mode makes of each layer.

use std::fs;

use hlolift::{ElementType, Model, Options, Tensor, Type};
use libtest_mimic::Trial;

use super::cases::{files, stem};
use super::{repository, trials_of};
use crate::command::{Outcome, hlolift};
use crate::folder::Folder;

trials_of!(
    the_example_keeps_its_answers,
    blocks_stay_close,
    a_tied_table_is_stored_once,
    bytecode_holds_what_text_does,
    fixed_point_scaling_is_kept,
    onnx_models_are_taken,
    stated_ranges_become_scales,
    tensors_between_layers_stay_narrow,
    chosen_layers_stay_float,
    stacked_samples_all_count,
    open_sizes_stay_open,
    samples_of_different_sizes_all_count,
    a_size_that_must_be_fixed_is_reported,
    a_bias_that_dwarfs_its_weights_survives,
    bad_data_names_the_layer_and_writes_nothing,
);

pub fn case_trials() -> Vec<Trial> {
    let trial = |(path, mode): (std::path::PathBuf, &'static str)| {
        Trial::test(format!("models::quantized::{}::{mode}", stem(&path)), move || {
            stays_close(&fs::read_to_string(&path)?, mode);
            Ok(())
        })
    };
    let modes = ["int8", "dynamic-range", "weight-only"];
    let cases = files("quantized").into_iter();
    cases.flat_map(|path| modes.map(|mode| (path.clone(), mode))).map(trial).collect()
}

fn with_model(text: &str) -> Folder {
    Folder::holding("model.mlir", text)
}

impl Folder {
    /// With `x.npy` for the first parameter and `weights.npz` for the rest.
    fn seeded(model: &str) -> Self {
        let (folder, mut state) = (with_model(model), 1u32);
        let mut draw = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as f32 / (1 << 23) as f32 - 1.0
        };
        let compiled = Model::from_text(model).unwrap().compile(&Options::default()).unwrap();
        let tensor = |(number, ty): (usize, &Type)| {
            let values: Vec<_> = (0..ty.len()).map(|_| draw()).collect();
            (format!("arg{number}"), Tensor::from_slice(&ty.dims, &values).unwrap())
        };
        let tensors: Vec<_> = compiled.arguments().iter().enumerate().map(tensor).collect();
        folder.save("x.npy", &tensors[..1]);
        folder.save("weights.npz", &tensors[1..]);
        folder
    }

    fn save_floats(&self, file: &str, dims: &[usize], values: &[f32]) {
        let tensor = Tensor::from_slice(dims, values).unwrap();
        self.save(file, &[("x", tensor)]);
    }

    fn quantize(&self, flags: &str) -> Outcome {
        self.hlolift(&format!("quantize model.mlir -o out.mlir {flags}"))
    }

    fn output(&self) -> String {
        self.text("out.mlir")
    }

    fn results(&self, model: &str) -> Vec<Vec<f32>> {
        self.hlolift(&format!("run {model} --input x.npy --output results.npz")).success();
        self.tensors("results.npz")
            .iter()
            .map(|(_, result)| result.as_slice().unwrap().to_vec())
            .collect()
    }
}

const SEEDED: &str = "--weights weights.npz --calibrate x.npy";

fn modes(report: &str) -> Vec<&str> {
    let rows = report.lines().filter(|line| line.starts_with("composite_"));
    rows.map(|row| row.split_whitespace().nth_back(2).unwrap()).collect()
}

fn percent_error(found: &[f32], expected: &[f32]) -> f32 {
    let lost: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    100.0 * (lost / expected.iter().map(|b| b * b).sum::<f32>()).sqrt()
}

fn stays_close(model: &str, mode: &str) {
    let folder = Folder::seeded(model);
    let report = folder.quantize(&format!("{SEEDED} --mode {mode}")).success();
    let order = ["float", "weight-only", "dynamic-range", "int8"];
    let best = model.lines().next().unwrap().trim_start_matches("// int8: ").split(' ');
    let lesser = |best| *order.iter().find(|&&other| other == best || other == mode).unwrap();
    assert_eq!(modes(&report), best.map(lesser).collect::<Vec<_>>());

    let expected = folder.results("model.mlir --weights weights.npz");
    let found = folder.results("out.mlir --engine interpreter");
    assert_eq!(found.len(), expected.len());
    for (number, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let error = percent_error(found, expected);
        assert!(error < 3.0, "out{number} is off by {error}%");
        let reported = report.split_once(&format!("out{number}: error ")).unwrap().1;
        let reported: f32 = reported.split_once('%').unwrap().0.parse().unwrap();
        assert!((reported - error).abs() < 0.05, "{reported}% is reported for {error}%");
    }
}

const TIED: &str = include_str!("../../cases/quantized/tied_table.mlir");

fn blocks_stay_close() {
    let folder = Folder::seeded(TIED);
    let expected = folder.results("model.mlir --weights weights.npz").remove(0);
    // Even steps of 1/8 or 1/127 over -1..1 lose 6.3% or 0.4%.
    for (flags, most) in [
        ("int4", 7.5),
        ("int4 --block-size 16", 7.5),
        ("int4-weight-only --block-size 64", 7.5),
        ("dynamic-range --block-size 32", 1.0),
        ("weight-only --block-size 32", 1.0),
    ] {
        folder.quantize(&format!("{SEEDED} --mode {flags}")).success();
        assert_eq!(folder.output().contains("xi4>"), flags.starts_with("int4"));
        let found = folder.results("out.mlir").remove(0);
        assert!(
            percent_error(&found, &expected) < most,
            "{flags}: {}",
            percent_error(&found, &expected)
        );
        assert!(
            percent_error(&found, &folder.results("out.mlir --engine interpreter")[0]) < 0.01,
            "{flags}"
        );
    }
    folder.quantize(&format!("{SEEDED} --block-size 32")).refuses_with("block");
}

fn a_tied_table_is_stored_once() {
    let folder = Folder::seeded(TIED);
    for (mode, weights) in [("int4", 96 * 64 + 64 * 32), ("dynamic-range", 96 * 64 + 64 * 64)] {
        folder
            .hlolift(&format!("quantize model.mlir {SEEDED} --mode {mode} -o out.mlirbc"))
            .success();
        let len = fs::read(folder.join("out.mlirbc")).unwrap().len();
        assert!((weights..weights + 4500).contains(&len), "{mode}: {len} bytes");
    }
}

fn bytecode_holds_what_text_does() {
    for path in files("quantized") {
        let folder = Folder::seeded(&fs::read_to_string(path).unwrap());
        for mode in ["int8", "dynamic-range", "weight-only", "int4"] {
            let [text, bytecode] = ["out.mlir", "out.mlirbc"].map(|file| {
                folder
                    .hlolift(&format!("quantize model.mlir {SEEDED} --mode {mode} -o {file}"))
                    .success();
                (
                    folder.hlolift(&format!("lower {file} --to stablehlo")).success(),
                    folder.results(file),
                )
            });
            assert_eq!(text, bytecode, "{mode}");
            assert!(fs::read(folder.join("out.mlirbc")).unwrap().starts_with(b"ML\xefR"));
        }
    }
}

fn fixed_point_scaling_is_kept() {
    let folder = Folder::seeded(
        "func.func @main(%x: tensor<1x8xf32>, %w: tensor<8x8xf32>) -> tensor<1x8xf32> {
          %0 = stablehlo.dot %x, %w : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32>
          %1 = stablehlo.bitcast_convert %0 : (tensor<1x8xf32>) -> tensor<1x8xi32>
          %m = stablehlo.constant dense<[[3, 5, 7, 9, -3, -5, -7, -9]]> : tensor<1x8xi32>
          %2 = \"chlo.mulhi\"(%1, %m) : (tensor<1x8xi32>, tensor<1x8xi32>) -> tensor<1x8xi32>
          %3 = stablehlo.convert %2 : (tensor<1x8xi32>) -> tensor<1x8xf32>
          return %3 : tensor<1x8xf32>
        }",
    );
    for file in ["out.mlir", "out.mlirbc"] {
        folder
            .hlolift(&format!("quantize model.mlir {SEEDED} --mode weight-only -o {file}"))
            .success();
    }
    let text = fs::read_to_string(folder.join("out.mlir")).unwrap();
    assert!(text.contains("chlo.mulhi"), "{text}");
    fs::write(folder.join("stored.mlir"), text.replace("chlo.mulhi", "hlolift.multiply_high"))
        .unwrap();
    for file in ["out.mlirbc", "stored.mlir"] {
        assert_eq!(folder.results(file), folder.results("out.mlir"), "{file}");
    }
}

fn onnx_models_are_taken() {
    let folder = Folder::empty();
    fs::copy(repository().join("tests/data/onnx/dense.onnx"), folder.join("model.onnx")).unwrap();
    let report =
        folder.hlolift("quantize model.onnx --mode int4 --block-size 16 -o out.mlirbc").success();
    assert!(report.contains("int4"), "{report}");
    let [before, after] =
        ["model.onnx", "out.mlirbc"].map(|file| Model::load(folder.join(file)).unwrap());
    assert_eq!(before.result_names(), after.result_names());
    assert_eq!(before.declared_arguments(), after.declared_arguments());
}

fn the_example_keeps_its_answers() {
    let (example, folder) = (repository().join("examples/mnist"), Folder::empty());
    let path = folder.path().join("int8.mlir");
    let line =
        "quantize model.mlir --library ops_defs.py --weights weights.npz --calibrate digits.npy -o";
    let words: Vec<_> = line.split(' ').chain(path.to_str()).collect();
    let report = hlolift(&example, &words).success();
    assert_eq!(modes(&report), ["int8"; 3]);
    assert!(report.contains("(74% saved)"), "{report}");
    let digits = hlolift(&example, &["run", path.to_str().unwrap(), "--input", "digits.npy"]);
    assert_eq!(digits.success(), "out0: tensor<4xi64> = [3, 1, 4, 9]\n");
}

const TWO_LAYERS: &str = r#"func.func @main(%x: tensor<1x2xf32>) -> tensor<1x1xf32> {
  %0 = "quantfork.stats"(%x) {layerStats = dense<[-1.0, 1.55]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %w = stablehlo.constant dense<[[1.27, -2.0], [0.5, 2.54]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[[0.1, -0.2]]> : tensor<1x2xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<1x2xf32>
  %1 = stablehlo.dot %0, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %2 = stablehlo.add %1, %b : tensor<1x2xf32>
  %3 = stablehlo.maximum %2, %zeros : tensor<1x2xf32>
  %4 = "quantfork.stats"(%3) {layerStats = dense<[0.0, 5.1]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %v = stablehlo.constant dense<[[1.27], [-1.0]]> : tensor<2x1xf32>
  %5 = stablehlo.dot %4, %v : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
  return %5 : tensor<1x1xf32>
}"#;

fn stated_ranges_become_scales() {
    let folder = with_model(TWO_LAYERS);
    let report = folder.quantize("").success();
    insta::with_settings!({snapshot_path => repository().join("tests/cases/quantized"), prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("stated_ranges", format!("{report}\n{}", folder.output()));
    });
}

fn tensors_between_layers_stay_narrow() {
    let model = fs::read_to_string(repository().join("tests/cases/quantized/residual_block.mlir"));
    let folder = Folder::seeded(&model.unwrap());
    folder.quantize(SEEDED).success();
    let text = folder.output();
    assert_eq!(text.matches("uniform_dequantize").count(), 1, "{text}");
    assert!(!text.contains("multiply") && !text.contains("subtract"), "{text}");
    let compiled = Model::from_text(&text).unwrap().compile(&Options::default()).unwrap();
    assert_eq!(compiled.arguments(), [Type::new(ElementType::F32, &[2, 3, 8, 8])]);
}

fn chosen_layers_stay_float() {
    let folder = with_model(TWO_LAYERS);
    assert_eq!(modes(&folder.quantize("--keep-float 1").success()), ["float", "int8"]);
    let by_name = folder.quantize("--keep-float composite_dot_general_fn_2").success();
    assert_eq!(modes(&by_name), ["int8", "float"]);
    assert!(folder.output().contains("dense<[[1.27], [-1.0]]> : tensor<2x1xf32>"));
    folder.quantize("--keep-float 3").refuses_with("no layer \"3\": expected a number from 1 to 2");
}

fn stacked_samples_all_count() {
    let folder = with_model(TWO_LAYERS);
    folder.save_floats("rows.npz", &[3, 2], &[0.0, 1.0, 2.0, 3.0, 4.0, 382.0]);
    folder.save_floats("calls.npy", &[2, 1, 2], &[0.0, 1.0, -128.0, 3.0]);
    folder.quantize("--calibrate rows.npz calls.npy").success();
    assert!(folder.output().starts_with("!q0 = !quant.uniform<i8:f32, 2.00000000e0:-64>"));
    folder.save_floats("wide.npy", &[2, 3], &[0.0; 6]);
    folder.quantize("--calibrate wide.npy").refuses_with("expected samples of tensor<1x2xf32>");
}

/// Convolutions with `SAME` and `VALID` padding, and pooling, on pictures of any size.
fn open_sizes_stay_open() {
    let folder = Folder::holding("model.mlir", include_bytes!("../../data/open/images.jaxexport"));
    let save = |file: &str, dims: [usize; 4]| {
        let values =
            Vec::from_iter((0..dims.iter().product()).map(|i: usize| (i as f32 * 1.7).sin()));
        folder.save_floats(file, &dims, &values);
    };
    save("small.npy", [1, 9, 12, 2]);
    save("large.npy", [3, 20, 17, 2]);
    save("tiny.npy", [1, 4, 12, 2]);
    for mode in ["int8", "dynamic-range", "weight-only"] {
        let report =
            folder.quantize(&format!("--calibrate small.npy large.npy --mode {mode}")).success();
        assert_eq!(modes(&report), [mode; 2]);
        assert!(!folder.output().contains("dynamic_conv"), "it takes no weights per channel");
        assert!(report.contains("the model takes tensor<{b}x{h}x{w}x2xf32>"), "{report}");
        for dims in [[2, 15, 10, 2], [1, 11, 22, 2]] {
            save("x.npy", dims);
            for (found, expected) in
                folder.results("out.mlir").iter().zip(folder.results("model.mlir"))
            {
                assert_eq!(found.len(), expected.len());
                assert!(
                    percent_error(found, &expected) < 3.0,
                    "{mode}: {found:?} for {expected:?}"
                );
            }
        }
        folder.hlolift("run out.mlir --input tiny.npy").refuses_with("`h` must be at least 9");
    }
    folder
        .quantize("--calibrate large.npy tiny.npy")
        .refuses_with("tiny.npy: the size `h` must be");
}

fn open_rows() -> String {
    TWO_LAYERS.replace("tensor<1x2xf32>", "tensor<?x2xf32>").replace("tensor<1x1xf32>", "tensor<?x1xf32>")
        .replace("stablehlo.add %1, %b : tensor<?x2xf32>", "chlo.broadcast_add %1, %b : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>")
        .replace("stablehlo.maximum %2, %zeros : tensor<?x2xf32>", "chlo.broadcast_maximum %2, %zeros : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>")
        .replace("> : tensor<?x2xf32>", "> : tensor<1x2xf32>")
}

fn samples_of_different_sizes_all_count() {
    let folder = with_model(&open_rows());
    assert_eq!(modes(&folder.quantize("").success()), ["int8"; 2]);
    folder.save_floats("rows.npy", &[3, 2], &[0.0, 1.0, 2.0, 3.0, 4.0, 382.0]);
    folder.save_floats("none.npy", &[0, 2], &[]);
    folder.save_floats("calls.npy", &[2, 1, 2], &[0.0, 1.0, -128.0, 3.0]);
    folder.quantize("--calibrate rows.npy none.npy calls.npy").success();
    assert!(folder.output().starts_with("!q0 = !quant.uniform<i8:f32, 2.00000000e0:-64>"));
    assert!(folder.output().contains("@main(%arg0: tensor<?x2xf32>"));
}

fn a_size_that_must_be_fixed_is_reported() {
    let transform = "%c = stablehlo.fft %5, type = RFFT, length = [1] : (tensor<?x1xf32>) -> tensor<?x1xcomplex<f32>>
        %6 = stablehlo.real %c : (tensor<?x1xcomplex<f32>>) -> tensor<?x1xf32>
        return %6";
    let folder = with_model(&open_rows().replace("return %5", transform));
    folder.quantize("").refuses_with("is open: give an example with --input");
    folder.save_floats("x.npy", &[2, 2], &[0.0, 1.0, 0.5, -1.0]);
    let report = folder.quantize("--input x.npy").success();
    assert!(
        report.contains("now fixed: x_0 (stablehlo.fft")
            && report.contains("takes tensor<2x2xf32>"),
        "{report}"
    );
}

fn a_bias_that_dwarfs_its_weights_survives() {
    let folder = with_model(&TWO_LAYERS.replace("[[1.27, -2.0], [0.5,", "[[1.0e-12, -2.0], [0.0,"));
    folder.save_floats("x.npy", &[1, 2], &[1.0, -1.0]);
    folder.quantize("").success();
    assert!((folder.results("out.mlir")[0][0] - 0.127).abs() < 1e-3);
}

fn bad_data_names_the_layer_and_writes_nothing() {
    let refuses = |from: &str, to: &str, flags: &str, cause: &str| {
        let folder = with_model(&TWO_LAYERS.replace(from, to));
        folder.save_floats("nan.npy", &[2, 2], &[0.0, 1.0, f32::NAN, 1.0]);
        folder.save_floats("huge.npy", &[1, 2], &[3e38, 0.0]);
        fs::write(folder.join("out.mlir"), "earlier").unwrap();
        folder.quantize(flags).refuses_with(cause);
        assert_eq!(folder.output(), "earlier");
    };
    let nan = "relu_fn_1: NaN reaches it when calibrating on sample 1 of nan.npy";
    refuses("", "", "--calibrate nan.npy", nan);
    refuses("", "", "--calibrate huge.npy", "general_fn_2: an infinity reaches it");
    refuses("dot %0", "dot %x", "", "relu_fn_1: there is no calibration data for its input");
    refuses("[0.0, 5.1]", "[5.1, 0.0]", "", "general_fn_2: `quantfork.stats` gives");
    refuses("[0.0, 5.1]", "[0.0, 0x7FC00000]", "", "the range [0, NaN]");
    refuses(
        "[-1.0]]",
        "[0x7FC00000]]",
        "",
        "general_fn_2: there is NaN or infinity in its weights",
    );
    let unbound = Folder::seeded(include_str!("../../cases/quantized/dots.mlir"));
    unbound.quantize("").refuses_with("give them with --weights");
}
