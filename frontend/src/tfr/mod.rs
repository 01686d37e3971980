//! TFR, the dialect that defines a TensorFlow op as a composition of others.
//!
//! This holds the definitions, the signatures of the builtin ops, and the translator of Python's
//! `@Composite` functions. Lowering evaluates a definition at each use.

pub mod python;
mod signature;

use std::sync::Arc;

use hlo::{Error, Result};
use rustc_hash::FxHashMap;
pub(crate) use signature::{Port, Signature};

use crate::source::{Function, Type};

/// What a value of a definition holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Tensor,
    List,
    Attribute,
}

impl Role {
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Opaque(name) if name.starts_with("!tfr.tensor_list") => Self::List,
            Type::Opaque(name) if name.starts_with("!tfr.tensor") => Self::Tensor,
            Type::Tensor(_) => Self::Tensor,
            _ => Self::Attribute,
        }
    }
}

/// What `tf.MyOp`, `tf__my_op` and `MyOp` share. Tools disagree on where the underscores go.
pub(crate) fn key(name: &str) -> String {
    let name = name.strip_prefix("tf.").or(name.strip_prefix("tf__")).unwrap_or(name);
    name.replace('_', "").to_ascii_lowercase()
}

/// The `tfr.func`s of a module.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    bodies: FxHashMap<String, Arc<Function>>,
    declarations: FxHashMap<String, Arc<Function>>,
}

impl Definitions {
    pub(crate) fn add(&mut self, function: Function) -> Result<()> {
        let (name, location) = (function.name.clone(), function.location);
        if function.body.is_none() {
            self.declarations.insert(key(&name), Arc::new(function));
        } else if self.bodies.insert(key(&name), Arc::new(function)).is_some() {
            return Err(
                Error::new(format!("the composite @{name} is already defined")).at(location)
            );
        }
        Ok(())
    }

    /// Adds those of a library, less the ones that are defined here already.
    pub fn extend(&mut self, library: Self) {
        for (own, more) in
            [(&mut self.bodies, library.bodies), (&mut self.declarations, library.declarations)]
        {
            for (key, function) in more {
                own.entry(key).or_insert(function);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bodies.is_empty()
    }

    /// The definition of an op that is not builtin.
    pub(crate) fn body(&self, name: &str) -> Option<&Function> {
        self.bodies.get(&key(name)).filter(|_| Signature::builtin(name).is_none()).map(|f| &**f)
    }

    pub(crate) fn declaration(&self, name: &str) -> Option<&Function> {
        self.declarations.get(&key(name)).map(|function| &**function)
    }
}
