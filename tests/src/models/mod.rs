//! Models from their text to their results: the readers, the lowerings, the API, the command line.

mod api;
mod cases;
mod command_line;
mod composites;
mod damage;
pub mod data_sizes;
mod edges;
mod examining;
mod formats;
mod limits;
mod named_sizes;
mod namesakes;
mod onnx;
pub mod open_sizes;
mod open_tensorflow;
mod quantizing;
mod random;
mod readers;
mod recorded_sizes;
mod result_names;
mod saved_files;
mod sharing;
mod state;
mod suppression;
mod tensorflow;
mod tflite;
mod upstream;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::compiled::trials_of;

pub fn trials() -> Vec<Trial> {
    [
        cases::trials,
        api::trials,
        command_line::trials,
        edges::trials,
        examining::trials,
        limits::trials,
        damage::trials,
        named_sizes::trials,
        named_sizes::recorded_trials,
        namesakes::trials,
        onnx::trials,
        onnx::recorded_trials,
        random::trials,
        readers::trials,
        recorded_sizes::trials,
        result_names::trials,
        saved_files::trials,
        sharing::trials,
        open_tensorflow::trials,
        open_sizes::trials,
        data_sizes::trials,
        state::trials,
        suppression::trials,
        tensorflow::trials,
        tflite::trials,
        tflite::recorded_trials,
        composites::trials,
        formats::trials,
        formats::recorded_trials,
        quantizing::trials,
        quantizing::case_trials,
        upstream::trials,
    ]
    .into_iter()
    .flat_map(|trials| trials())
    .collect()
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
