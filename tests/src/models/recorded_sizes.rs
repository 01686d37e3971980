//! Models whose sizes depend on the data, each compiled once and called several times.
//! `tests/record_data_sizes.py` writes the cases, with the outcomes of TensorFlow and LiteRT.

use std::fs;

use hlolift::{Model, Options, Selection, Tensor};
use libtest_mimic::Trial;
use tempfile::TempDir;

use super::edges::{Case, assert_close, cases};
use crate::compiled::trial;

pub fn trials() -> Vec<Trial> {
    let of = |framework| {
        cases(&format!("sizes/{framework}.npz")).into_iter().map(move |(name, case)| {
            trial(format!("models::recorded_sizes::{framework}::{name}"), move || matches(&case))
        })
    };
    ["tensorflow", "tflite"].into_iter().flat_map(of).collect()
}

fn matches(case: &Case) {
    let folder = TempDir::new().unwrap();
    for (name, contents) in &case.0 {
        if let Some(file) = name.strip_prefix("files/").map(|file| folder.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, contents.bytes()).unwrap();
        }
    }
    let names = |key| case.text(key).unwrap_or_default().split_whitespace().map(Into::into);
    let mut selection = Selection::default();
    selection.feeds.extend(names("feeds"));
    selection.fetches.extend(names("fetches"));
    let path = folder.path().join(case.text("model").unwrap());
    let model = Model::load_selected(path, &selection).unwrap();
    let calls = (0..).map(|call| case.list(&format!("{call}/in")));
    let calls = Vec::from_iter(calls.take_while(|inputs| !inputs.is_empty()));
    let judge = |call: usize, outcome: hlolift::Result<Vec<Tensor>>| match (
        outcome,
        case.text(&format!("{call}/error")),
    ) {
        (Ok(found), None) => assert_close(&found, &case.list(&format!("{call}/out"))),
        (Err(error), Some(part)) if error.to_string().contains(part) => {}
        (outcome, part) => panic!("call {call}: expected {part:?}, found {outcome:?}"),
    };

    // The interpreter keeps no state for a second call.
    let mut options = Options::default();
    judge(0, model.interpret(&calls[0], &options.library));
    for wide_vectors in [true, false] {
        options.wide_vectors = wide_vectors;
        let mut instance = model.compile(&options).unwrap().instance().unwrap();
        for (call, inputs) in calls.iter().enumerate() {
            judge(call, instance.call(inputs).map(<[_]>::to_vec));
        }
    }
}
