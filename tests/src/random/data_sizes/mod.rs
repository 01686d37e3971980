//! Random chains of TensorFlow's ops whose sizes depend on the data. The JIT, under guard pages, and an
//! object must give what the interpreter does, and that what plain Rust does.

#![allow(unsafe_code)]

mod steps;

use hlolift::{Library, Model, Options, Tensor};
use libtest_mimic::{Failed, Trial};
use runtime::{Guard, SharedObject, with_guard_pages};

use self::steps::{Step, Text};
use super::source::Source;
use super::{MAX_FAILURES, setting};
use crate::folder::Folder;

/// No value on the way is longer.
const MOST_ELEMENTS: usize = 600;

pub fn trials() -> Vec<Trial> {
    vec![Trial::test("random::data_sizes", run)]
}

fn run() -> Result<(), Failed> {
    let (first, count) = (setting("HLOLIFT_SEED", 0)?, setting("HLOLIFT_PROGRAMS", 60)?);
    let failure = |seed: u64| {
        let source = Source::new(seed);
        // Each step comes first in turn.
        let drawn = (0..source.size(0..=3)).map(|_| source.pick(steps::ALL));
        let chain =
            Vec::from_iter([steps::ALL[seed as usize % steps::ALL.len()]].into_iter().chain(drawn));
        let len = source.pick(&[None, None, Some(0), Some(9), Some(300)]);
        let text = Text::function(len, &chain);
        Some(format!("HLOLIFT_SEED={seed}: {}\n{text}", check(&text, &chain, len, &source).err()?))
    };
    let failures: Vec<_> = (first..first + count).filter_map(failure).take(MAX_FAILURES).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

/// Lets windows be shorter, and bounds each size that the compiler asks a bound for.
fn object(mut model: Model, options: &Options, folder: &Folder) -> hlolift::Result<runtime::Model> {
    for number in 0..4 {
        _ = model.bound(&format!("strided_slice_{number}"), 0..=MOST_ELEMENTS);
    }
    let object = loop {
        let error = match model.compile_open_object("f", options) {
            Ok(object) => break object,
            Err(error) => error,
        };
        let text = error.to_string();
        let (name, _) =
            text.split_once("`--size ").and_then(|(_, rest)| rest.split_once('=')).ok_or(error)?;
        model.bound(name, 0..=MOST_ELEMENTS)?;
    };
    object.write(folder.join("f.so"), None)?;
    // SAFETY: the compiler has just made it.
    Ok(unsafe { SharedObject::open(folder.join("f.so")) }?.load(&Library::default(), Some(2))?)
}

fn check(
    text: &str,
    chain: &[Step],
    len: Option<usize>,
    source: &Source,
) -> Result<(), Box<dyn std::error::Error>> {
    let (model, folder, mut options) =
        (Model::from_text(text)?, Folder::empty(), Options::default());
    options.wide_vectors = source.percent(70);
    with_guard_pages(source.pick(&[Guard::Start, Guard::End]), || {
        let mut jit = model.compile(&options)?.instance()?;
        let mut loaded = object(model.clone(), &options, &folder)?.instance()?;
        for (own, k) in [(0, 0), (1, 1), (7, 0), (17, 3), (33, 40), (90, 70), (5, 2)] {
            let greatest = source.pick(&[0, 4, 30]);
            let values = Vec::from_iter(
                (0..len.unwrap_or(own)).map(|_| source.integer(0..=greatest) as i32),
            );
            let apply = |values: Vec<i32>, step: &Step| {
                Some((step.meaning)(&values, k)).filter(|next| next.len() < MOST_ELEMENTS / 2)
            };
            let Some(expected) = chain.iter().try_fold(values.clone(), apply) else { continue };
            let arguments = [
                Tensor::from_slice(&[values.len()], &values)?,
                Tensor::from_slice(&[], &[k as i32])?,
            ];
            for (name, found) in [
                ("the interpreter", model.interpret(&arguments, &options.library)),
                ("the JIT", jit.call(&arguments).map(<[_]>::to_vec)),
                ("the object", loaded.call(&arguments).map(<[_]>::to_vec).map_err(Into::into)),
            ] {
                let found =
                    found.map_err(|error| format!("{name}, on {values:?} and {k}: {error}"))?;
                if found != [Tensor::from_slice(&[expected.len()], &expected)?] {
                    let found = found[0].as_slice::<i32>()?;
                    return Err(format!(
                        "of {values:?} and {k}, {name} makes {found:?} for {expected:?}"
                    )
                    .into());
                }
            }
        }
        Ok(())
    })
}
