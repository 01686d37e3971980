//! What a function calls its results, in each of the ways that MLIR has been used to say so.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Attribute, Attributes, Function, Name};

/// As in MLIR's generic syntax: a dictionary for each result.
const ANNOTATIONS: &str = "res_attrs";

impl Function {
    pub(crate) fn annotate_results(&mut self, annotations: impl Iterator<Item = Attributes>) {
        let dictionaries = annotations.map(|own| Attribute::Dictionary(Arc::new(own)));
        self.attributes.push(ANNOTATIONS, Attribute::List(dictionaries.collect()));
    }

    pub(crate) fn name_results<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        self.annotate_results(names.map(|name| {
            Attributes(vec![(hlo::Listing::RESULT_NAME.into(), Attribute::Keyword(name.into()))])
        }));
    }

    pub fn result_annotation(&self, number: usize) -> Option<&Attributes> {
        self.attributes.get(ANNOTATIONS)?.list()?.get(number)?.dictionary()
    }

    /// Says what the file calls the sizes of the last results: a list of texts or numbers for each.
    pub(crate) fn name_result_sizes(&mut self, sizes: Vec<Attribute>) {
        let own = |number| self.result_annotation(number).cloned().unwrap_or_default();
        let mut annotations = Vec::from_iter((0..self.results.len()).map(own));
        for (annotation, sizes) in annotations.iter_mut().rev().zip(sizes.into_iter().rev()) {
            annotation.push(hlo::Listing::SIZES, sizes);
        }
        self.attributes.0.retain(|(name, _)| **name != *ANNOTATIONS);
        self.annotate_results(annotations.into_iter());
    }

    /// One for each tensor that the function returns. No two are equal.
    pub fn result_names(&self) -> Vec<Option<Name>> {
        let graph = self.attributes.dictionary("tf.entry_function");
        let fetches = graph.and_then(|graph| graph.text("outputs")).unwrap_or_default();
        let (mut fetches, mut taken) = (fetches.split(','), FxHashSet::default());
        let mut names = Vec::new();
        for (number, ty) in self.results.iter().enumerate() {
            let fetch = fetches.next().map(|fetch| fetch.trim().trim_end_matches(":0").into());
            let annotation = self.result_annotation(number);
            let name = annotation.and_then(stated_name).or(fetch).filter(|name: &Name| {
                ty.as_tensor().is_some() && !name.is_empty() && taken.insert(name.clone())
            });
            names.extend(std::iter::repeat_n(name, ty.tensor_count()));
        }
        names
    }
}

fn stated_name(annotation: &Attributes) -> Option<Name> {
    let text = |name| annotation.text(name).ok();
    let plain = text(hlo::Listing::RESULT_NAME).or_else(|| jax_name(text("jax.result_info")?));
    plain.map(Name::from).or_else(|| joined(annotation.get("tf_saved_model.index_path")?.list()?))
}

/// A path such as `result[1]['a']`. Positions alone are no name, and a lone key is the name.
fn jax_name(path: &str) -> Option<&str> {
    let steps =
        path.strip_prefix("result").filter(|rest| rest.starts_with(['[', '.']) || rest.is_empty());
    let steps = steps.unwrap_or(path);
    if steps.chars().all(|c| c.is_ascii_digit() || c == '[' || c == ']') {
        return None;
    }
    let key = steps.strip_prefix("['").and_then(|rest| rest.strip_suffix("']"));
    let key = key.filter(|key| !key.contains('\''));
    let field = steps.strip_prefix('.').filter(|field| !field.contains(['.', '[']));
    key.or(field).or(Some(path))
}

/// Keys and positions, with dots between them. Positions alone are no name.
fn joined(path: &[Attribute]) -> Option<Name> {
    let step =
        |step: &Attribute| step.text().map(String::from).or(step.integer().map(|n| n.to_string()));
    let steps: Vec<_> = path.iter().map(step).collect::<Option<_>>()?;
    path.iter().any(|step| step.text().is_some()).then(|| steps.join(".").into())
}
