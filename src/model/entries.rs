//! The other signatures of a model's file, and the variables that it shares with them.

use std::collections::BTreeSet;

use frontend::source::Name;
use hlo::Literal;

use super::Model;
use crate::{Error, Result, Selection};

impl Model {
    /// The signatures of the model's file, or its public functions.
    pub fn signatures(&self) -> Result<Vec<String>> {
        crate::stack::on_large_stack(|| self.placed(self.document.signatures()))
    }

    /// Another signature of the same file, with no weights bound. A SavedModel's checkpoint and any libraries
    /// are read again.
    pub fn signature(&self, name: &str) -> Result<Self> {
        let selection = Selection {
            entry: Some(name.into()),
            libraries: self.libraries.clone(),
            ..Selection::default()
        };
        let model = Self::parse(self.document.clone(), &selection)?;
        Ok(Self { sources: self.sources.clone(), ..model })
    }

    /// As they are stored. One that has become an argument is not shared.
    pub(crate) fn shared_variables(&self) -> Result<impl Iterator<Item = (Name, Literal)>> {
        let stored = crate::stack::on_large_stack(|| {
            Ok::<_, Error>(self.entry.stored_variables(&self.module))
        })?;
        Ok(stored.into_iter().filter(|own| !self.entry.exposes(&own.0)))
    }

    /// Those that must not become weights, even if this signature only reads them.
    pub(crate) fn changing_variables(&mut self) -> &mut BTreeSet<Name> {
        &mut self.entry.changing
    }
}
