//! What a model declares about its calls, for hosts that must follow it.

use frontend::source::Type;

use super::Model;
use crate::{ElementType, binding};

impl Model {
    /// The name of each argument, which is `argN` if it has no other, and its element type if the
    /// model states one.
    pub fn declared_arguments(&self) -> Vec<(String, Option<ElementType>)> {
        let declared = |number: usize| {
            let input = &self.entry.inputs()[number];
            let name = input.name.as_deref().map_or_else(|| format!("arg{number}"), Into::into);
            (name, input.ty.storage().ok())
        };
        binding::free(&self.weights).map(declared).collect()
    }

    /// The positions of the function's parameters that are tokens, and of its results that are.
    /// Calls neither pass nor return those.
    #[doc(hidden)]
    pub fn tokens(&self) -> [Vec<usize>; 2] {
        let function = &self.module.functions()[self.entry.position()];
        let parameters = function.parameters.iter().map(|parameter| &parameter.ty);
        [positions_of_tokens(parameters), positions_of_tokens(function.results.iter())]
    }
}

fn positions_of_tokens<'t>(types: impl Iterator<Item = &'t Type>) -> Vec<usize> {
    types.enumerate().filter(|(_, ty)| **ty == Type::Token).map(|(position, _)| position).collect()
}
