//! What a model declares about its calls, for hosts that must follow it.

use std::sync::Arc;

use frontend::{Input, Passed};
use hlo::devices::{Grid, Interface};

use super::Model;
use crate::document::Document;
use crate::{ElementType, Error, binding};

/// The arguments of a model that takes just one set of types, without its ops and weights.
pub(crate) struct FixedArguments {
    document: Arc<Document>,
    /// Each with the N of its `argN`.
    inputs: Vec<(usize, Input)>,
}

impl FixedArguments {
    /// Why the model does not take these types.
    pub fn refusal(&self, arguments: &[crate::Type]) -> Error {
        let (expected, found) = (self.inputs.len(), arguments.len());
        let mut pairs = self.inputs.iter().zip(arguments).filter(|_| expected == found);
        match pairs.find_map(|((number, input), ty)| input.check(*number, ty).err()) {
            Some(error) => self.document.error(error),
            None => Error::new(format!("expected {expected} arguments, found {found}")),
        }
    }
}

impl Model {
    /// Nothing if the model leaves a size or an element type open.
    pub(crate) fn fixed_arguments(&self) -> Option<FixedArguments> {
        let fixed = |number: usize| {
            let input = &self.entry.inputs()[number];
            let is_fixed = input.ty.static_dims().is_some() && input.ty.storage().is_ok();
            is_fixed.then(|| (number, input.clone()))
        };
        let inputs = binding::free(&self.weights).map(fixed).collect::<Option<_>>()?;
        Some(FixedArguments { document: Arc::clone(&self.document), inputs })
    }

    /// The name of each argument, which is `argN` if it has no other, and its element type if the
    /// model states one.
    pub fn declared_arguments(&self) -> Vec<(String, Option<ElementType>)> {
        let declared = |number: usize| {
            (self.input_name(number), self.entry.inputs()[number].ty.storage().ok())
        };
        binding::free(&self.weights).map(declared).collect()
    }

    /// What the model calls each of its results, if anything. No two names are equal.
    pub fn result_names(&self) -> Vec<Option<String>> {
        let names = self.module.functions()[self.entry.position()].result_names();
        let mut names = Vec::from_iter(names.iter().map(|name| name.as_deref().map(String::from)));
        for &number in self.entry.differentiated() {
            let name = Some(format!("grad_{}", self.input_name(number)));
            names.push(if names.contains(&name) { None } else { name });
        }
        names
    }

    pub(super) fn input_name(&self, number: usize) -> String {
        self.entry.inputs()[number]
            .name
            .as_deref()
            .map_or_else(|| format!("arg{number}"), Into::into)
    }

    /// Of the result with this name, or the Nth for `outN`.
    pub(super) fn result_position(&self, result: &str) -> crate::Result<usize> {
        let names = self.result_names();
        let numbered =
            || result.strip_prefix("out")?.parse().ok().filter(|&number| number < names.len());
        names.iter().position(|name| name.as_deref() == Some(result)).or_else(numbered).ok_or_else(
            || {
                let name = |(number, name): (usize, &Option<String>)| {
                    name.clone().unwrap_or(format!("out{number}"))
                };
                let names = Vec::from_iter(names.iter().enumerate().map(name));
                Error::new(format!(
                    "there is no result {result:?}: the model has {}",
                    names.join(", ")
                ))
            },
        )
    }

    pub(crate) fn module_name(&self) -> &str {
        self.module.attributes.text("sym_name").unwrap_or("main")
    }

    pub(crate) fn host_interface(
        &self,
        grid: Grid,
    ) -> crate::Result<([Vec<Passed<'_>>; 2], Interface)> {
        Ok((
            self.placed(self.entry.passed(&self.module))?,
            self.placed(self.entry.interface(&self.module, grid))?,
        ))
    }
}
