//! The definitions of composite ops, which TFR gives as compositions of other ops.

use std::sync::Arc;

use hlo::{Error, Result};
use rustc_hash::FxHashMap;

use super::{Attribute, Function, Type};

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
pub(crate) fn composite_key(name: &str) -> String {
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
    /// Ends the name of a composite's gradient.
    pub(crate) const GRADIENT: &str = ".gradient";
    pub(crate) fn add(&mut self, function: Function) -> Result<()> {
        let (name, location) = (function.name.clone(), function.location);
        if function.body.is_none() {
            self.declarations.insert(composite_key(&name), Arc::new(function));
        } else if self.bodies.insert(composite_key(&name), Arc::new(function)).is_some() {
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

    pub(crate) fn body(&self, name: &str) -> Option<&Function> {
        self.bodies.get(&composite_key(name)).map(|function| &**function)
    }

    /// The function that is registered as the gradient of a composite.
    pub(crate) fn gradient(&self, name: &str) -> Option<&Function> {
        self.body(&format!("{name}{}", Self::GRADIENT))
    }

    pub(crate) fn declaration(&self, name: &str) -> Option<&Function> {
        self.declarations.get(&composite_key(name)).map(|function| &**function)
    }
}

/// Whether an op of a definition works on what is known while compiling.
pub fn is_compile_time(op: &str) -> bool {
    ["tfr.", "scf.", "arith.", "shape."].iter().any(|dialect| op.starts_with(dialect))
}

/// An attribute as MLIR writes it.
pub fn spelled(value: &Attribute) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    match value {
        Attribute::Bool(value) => value.to_string(),
        Attribute::Integer(value) => value.to_string(),
        Attribute::Float(value) => match *value as f32 {
            value if !value.is_finite() => format!("{:#X} : f32", value.to_bits()),
            value if format!("{value:?}").contains('.') => format!("{value:?} : f32"),
            value => format!("{value:.8e} : f32"),
        },
        Attribute::String(bytes) => {
            let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte);
            let escaped = |&byte: &u8| {
                if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:02X}") }
            };
            format!("\"{}\"", bytes.iter().map(escaped).collect::<String>())
        }
        Attribute::Type(ty) => ty.to_string(),
        Attribute::Integers(values) => list(values.iter().map(i64::to_string).collect()),
        Attribute::List(items) => list(items.iter().map(spelled).collect()),
        _ => "another kind of attribute".into(),
    }
}
