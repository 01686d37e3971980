//! The prepared tensors of one model, which all its compiled versions share.

use std::collections::HashMap;
use std::sync::Arc;

use hlo::{Function, Literal, Op, Result};
use machine::Capabilities;
use plan::Recipe;
use runtime::fork::Lock;
use runtime::{Parameter, Tensor, WeakTensor};

/// Arithmetic on weights rounds differently with other instructions.
type Key = (Capabilities, Recipe);

/// It keeps no prepared tensor alive: the last compiled model that reads one frees it.
#[derive(Clone, Default)]
pub(crate) struct Store(Arc<Lock<HashMap<Key, WeakTensor>>>);

/// The prepared tensors that one program needs, each as it was found or with the key to keep it under.
#[derive(Default)]
pub(crate) struct Wanted(Vec<std::result::Result<Tensor, Option<Key>>>);

impl Store {
    /// Looks for the results of `early`, and returns what remains to be done of it.
    pub fn find(
        &self,
        early: Function,
        parameters: &[Parameter],
        capabilities: Capabilities,
    ) -> Result<(Wanted, Function)> {
        let weight = |parameter: &Parameter| match parameter {
            Parameter::Weight(weight) => Some(Literal::from(weight)),
            _ => None,
        };
        let weights: Vec<_> = parameters.iter().map(weight).collect();
        let find = |&result| {
            let key = Recipe::new(&early, result, &weights).map(|recipe| (capabilities, recipe));
            key.as_ref().and_then(|key| self.0.with(|all| all.get(key)?.upgrade())).ok_or(key)
        };
        let wanted: Vec<_> = early.results().iter().map(find).collect();
        let missing = early.results().iter().zip(&wanted).filter(|(_, found)| found.is_err());
        let missing: Vec<_> = missing.map(|(&result, _)| result).collect();
        let rest = match missing.len() == wanted.len() {
            true => early,
            false => early
                .extract(early.parameters(), &missing, |node| matches!(node.op, Op::Check(_)))?,
        };
        Ok((Wanted(wanted), rest))
    }

    /// All the prepared tensors, given those that were missing.
    pub fn complete(&self, wanted: Wanted, made: Vec<Tensor>) -> Vec<Tensor> {
        let mut made = made.into_iter();
        // Recipes hold weights, which may run a user's code when they are dropped, so not under the lock.
        let mut spent: Vec<_> = self.0.with(|all| {
            all.extract_if(|_, tensor| !tensor.is_alive()).map(|(key, _)| key).collect()
        });
        let mut keep = |key: Option<Key>| {
            let tensor = made.next().expect("each that was missing has been made");
            spent.extend(key.and_then(|key| {
                self.0.with(|all| {
                    let old = all.remove_entry(&key);
                    all.insert(key, tensor.downgrade());
                    old.map(|(key, _)| key)
                })
            }));
            tensor
        };
        wanted.0.into_iter().map(|found| found.unwrap_or_else(&mut keep)).collect()
    }
}
