//! Ops at their edges: values that are easy to get wrong, errors, and sizes that take some finding.
//! `tests/record_edges.py` writes the cases, with the outcomes of TensorFlow and LiteRT.

use std::collections::BTreeMap;
use std::fs;

use hlo::Literal;
use hlolift::files::{self, Contents};
use hlolift::{Model, Options, Selection, Tensor};
use libtest_mimic::Trial;
use tempfile::TempDir;

use super::repository;

/// The tensors of one case, by their names within it.
#[derive(Default)]
pub struct Case(pub BTreeMap<String, Tensor>);

/// Those of an archive under `tests/data`, by their names.
pub fn cases(archive: &str) -> BTreeMap<String, Case> {
    let path = repository().join("tests/data").join(archive);
    let Ok(Contents::Named(tensors)) = files::read(&path) else { panic!("{path:?} is unfit") };
    let mut cases = BTreeMap::<String, Case>::new();
    for (name, tensor) in tensors {
        let (case, part) = name.split_once('/').unwrap();
        cases.entry(case.into()).or_default().0.insert(part.into(), tensor);
    }
    cases
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (framework, file) in [("tensorflow", "model.pb"), ("tflite", "model.tflite")] {
        trials.extend(cases(&format!("edges/{framework}.npz")).into_iter().map(|(name, case)| {
            Trial::test(format!("models::edges::{framework}::{name}"), move || {
                case.matches_the_framework(file);
                Ok(())
            })
        }));
    }
    trials
}

impl Case {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|text| str::from_utf8(text.bytes()).unwrap())
    }

    pub fn list(&self, kind: &str) -> Vec<Tensor> {
        (0..).map_while(|number| self.0.get(&format!("{kind}{number}")).cloned()).collect()
    }

    fn matches_the_framework(&self, file: &str) {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(file), self.0["model"].bytes()).unwrap();
        let names = |key| self.text(key).unwrap_or_default().split_whitespace().map(Into::into);
        let mut selection = Selection::default();
        selection.feeds.extend(names("feeds"));
        selection.fetches.extend(names("fetches"));
        let model = Model::load_selected(folder.path().join(file), &selection).unwrap();
        let (inputs, options) = (self.list("in"), Options::default());
        let types: Vec<_> = inputs.iter().map(|input| input.ty().clone()).collect();
        let compiled = || -> hlolift::Result<_> {
            Ok(model.compile_for(&types, &options)?.instance()?.call(&inputs)?.to_vec())
        };
        for outcome in [model.interpret(&inputs, &options.library), compiled()] {
            match (outcome, self.text("error")) {
                (Ok(found), None) => assert_close(&found, &self.list("out")),
                (Err(error), Some(part)) if error.to_string().contains(part) => {}
                (Ok(found), Some(part)) => {
                    panic!("expected an error with `{part}`, found {found:?}")
                }
                (Err(error), part) => panic!("expected {part:?}, found the error: {error}"),
            }
        }
    }
}

pub fn assert_close(found: &[Tensor], expected: &[Tensor]) {
    assert_eq!(found.len(), expected.len());
    for pair in found.iter().zip(expected) {
        let [found, expected] = [pair.0, pair.1].map(Literal::from);
        assert_eq!(found.ty(), expected.ty());
        let part = found.ty().element.real();
        if !part.is_float() {
            assert_eq!(pair.0, pair.1);
            continue;
        }
        let parts = |x: &Literal| {
            let ty = hlo::Type::new(part, &[x.data().len() / part.bytes()]);
            Vec::from_iter(Literal::new(ty, x.data().clone()).unwrap().f64s())
        };
        let is_close = |(a, b): (f64, f64)| {
            a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 2e-5 * b.abs().clamp(0.1, 1e300)
        };
        assert!(parts(&found).into_iter().zip(parts(&expected)).all(is_close), "{pair:?}");
    }
}
