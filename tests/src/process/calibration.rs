//! Data that measures nothing gives no scale and no error figure.

use std::fs;

use super::{filled, product, with_product};
use crate::compiled::trials_of;

trials_of!(blank_data_is_refused, a_blank_layer_is_named, zero_over_zero_is_not_reported);

const QUANTIZE: &str = "quantize model.mlir --weights w.npz -o out.mlir";

fn blank_data_is_refused() {
    let folder = with_product(4);
    for (value, mode) in [(0.0, "int8"), (255.0, "int8"), (0.0, "weight-only")] {
        folder.save("blank.npy", &[("", filled(&[2, 4], value))]);
        let outcome = folder.hlolift(&format!("{QUANTIZE} --mode {mode} --calibrate blank.npy"));
        outcome.refuses_with("blank.npy: the calibration data is blank");
        assert!(!folder.join("out.mlir").exists());
    }
    folder.hlolift(&format!("{QUANTIZE} --calibrate blank.npy x.npy")).success();
}

fn a_blank_layer_is_named() {
    let folder = with_product(4);
    let signs = "%s = stablehlo.sign %x : tensor<?x4xf32> %y = stablehlo.dot %s";
    let model = product(4).replace("%y = stablehlo.dot %x", signs);
    fs::write(folder.join("model.mlir"), model).unwrap();
    let outcome = folder.hlolift(&format!("{QUANTIZE} --calibrate x.npy"));
    outcome.refuses_with("fn_1: what leads to it is 1 throughout all the calibration data");
}

fn zero_over_zero_is_not_reported() {
    let folder = with_product(4);
    folder.save("w.npz", &[("w", filled(&[4, 4], 0.0))]);
    folder.save("blank.npy", &[("", filled(&[2, 4], 0.0))]);
    let report = folder.hlolift(&format!("{QUANTIZE} --calibrate x.npy")).success();
    assert!(report.contains("out0: not measured") && !report.contains("0.00%"), "{report}");
    let report = folder.hlolift(&format!("{QUANTIZE} --mode weight-only -i blank.npy")).success();
    assert!(!report.contains("out0") && !report.contains("0.00%"), "{report}");
}
