//! The runtime: tensor files, the thread pool, loaded models and library calls.

mod bounds;
mod decompositions;
mod files;
mod library;
mod model;
mod pool;
mod shared_calls;

use std::path::PathBuf;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let modules = [
        bounds::trials,
        decompositions::trials,
        files::trials,
        library::trials,
        model::trials,
        pool::trials,
        shared_calls::trials,
    ];
    modules.into_iter().flat_map(|trials| trials()).collect()
}

fn data(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "data", name].iter().collect()
}

#[track_caller]
fn assert_refused<T>(outcome: hlo::Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("expected an error that says {words:?}") };
    assert!(error.message.contains(words), "{:?} does not say {words:?}", error.message);
}
