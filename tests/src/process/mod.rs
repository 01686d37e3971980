//! hlolift among files that change, signals, forks, limits and floating-point modes.

#![allow(unsafe_code)]

mod calibration;
mod float_mode;
mod forks;
mod limits;
mod outputs;
mod ownership;
mod shards;

use std::process::Command;
use std::time::{Duration, Instant};

use hlolift::Tensor;
use libtest_mimic::Trial;

use crate::compiled::trial;
use crate::folder::Folder;

pub fn trials() -> Vec<Trial> {
    let shared = [calibration::trials, limits::trials, shards::trials];
    let isolated = [float_mode::trials, forks::trials, outputs::trials, ownership::trials];
    let shared = shared.into_iter().flat_map(|trials| trials());
    shared.chain(isolated.into_iter().flat_map(|trials| trials()).map(alone)).collect()
}

/// The trial in a process of its own, whose threads and memory no other trial shares.
fn alone(inner: Trial) -> Trial {
    const IS_ALONE: &str = "HLOLIFT_TEST_ALONE";
    if std::env::var_os(IS_ALONE).is_some() {
        return inner;
    }
    let name = inner.name().to_owned();
    trial(name.clone(), move || {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.env(IS_ALONE, "1").args(["--exact", &name]).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && said.contains("1 passed"), "{}: {said}", output.status);
    })
}

fn filled(dims: &[usize], value: f32) -> Tensor {
    Tensor::from_slice(dims, &vec![value; dims.iter().product()]).unwrap()
}

/// `x w`, for any number of rows.
fn product(size: usize) -> String {
    let (x, w) = (format!("tensor<?x{size}xf32>"), format!("tensor<{size}x{size}xf32>"));
    format!(
        "func.func @main(%x: {x}, %w: {w}) -> {x} {{
           %y = stablehlo.dot %x, %w : ({x}, {w}) -> {x}
           return %y : {x}
         }}"
    )
}

/// A folder with [`product`] as `model.mlir`, ones as `w.npz`, and two rows as `x.npy`.
fn with_product(size: usize) -> Folder {
    let folder = Folder::holding("model.mlir", product(size));
    folder.save("w.npz", &[("w", filled(&[size, size], 1.0))]);
    let rows = [vec![1f32; size], vec![2.0; size]].concat();
    folder.save("x.npy", &[("x", Tensor::from_slice(&[2, size], &rows).unwrap())]);
    folder
}

#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "it did not happen in a minute");
        std::thread::sleep(Duration::from_millis(1));
    }
}
