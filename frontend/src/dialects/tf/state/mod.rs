//! The ops that take functions, regions, or values other than tensors.

mod assertions;
mod branches;
mod calls;
mod datasets;
mod generators;
mod lists;
mod loops;
mod optimizers;
mod variables;
mod xla;

use hlo::{ElementType, Error, Result, Tensor};

use super::{Lowering, many};
use crate::lower::{Object, Scope, Source, Tensors};
use crate::source::{self, Attribute};

pub const TABLES: &[&[Lowering]] = &[
    assertions::OPS,
    branches::OPS,
    calls::OPS,
    datasets::OPS,
    generators::OPS,
    lists::OPS,
    lists::ARRAYS,
    loops::OPS,
    optimizers::OPS,
    optimizers::ON_REFERENCES,
    variables::OPS,
    xla::OPS,
];
pub use calls::DEVICE;

/// An op that is given handles as they are.
const fn on_handles(
    name: &'static str,
    rule: for<'b> fn(&Source<'b>) -> Result<Tensors<'b>>,
) -> Lowering {
    Lowering { takes_handles: true, ..many(name, rule) }
}

fn only(tensor: Tensor) -> Result<Tensors> {
    Ok(smallvec::smallvec![tensor])
}

/// The results of an op on tensors that also applies to handles, if it is given any. Otherwise
/// each reference to a variable among the operands is replaced by its value.
pub fn resolve_handles<'b>(op: &mut Source<'b>) -> Result<Option<Tensors<'b>>> {
    let scope = op.scope;
    let name = op.op.name.strip_prefix("tf.").unwrap_or_default();
    let not_numbers = match op.get("value").filter(|_| name == "Const") {
        Some(Attribute::String(text)) => Some(Object::Text(String::from_utf8_lossy(text).into())),
        Some(Attribute::Opaque(_)) => Some(Object::Opaque),
        _ => None,
    };
    if let Some(object) = not_numbers {
        return only(scope.handle(object)).map(Some);
    }
    let Some(object) = op.operands.iter().find_map(|&operand| scope.object(operand)) else {
        return Ok(None);
    };
    let is_reference = matches!(&object, Object::Variable(variable) if variable.is_reference);
    Ok(Some(match (name, object) {
        ("IdentityN", _) => op.operands.clone(),
        ("Cast", Object::Variable(_))
        | ("Identity" | "StopGradient" | "Snapshot" | "PlaceholderWithDefault", _)
            if !is_reference =>
        {
            op.operands.clone()
        }
        ("ZerosLike", Object::List(_) | Object::Optional(_)) => {
            only(zeros_like(scope, op.operands[0]))?
        }
        ("AddN", Object::List(_)) => only(lists::sum(op)?)?,
        _ => {
            op.operands = op.operands.iter().map(|&x| scope.value(x)).collect::<Result<_>>()?;
            return Ok(None);
        }
    }))
}

fn zeros_like<'b>(scope: &'b Scope, x: Tensor<'b>) -> Tensor<'b> {
    let zeroed = |cell| scope.keep(scope.read(cell, None).map(|x| zeros_like(scope, x)));
    match scope.object(x) {
        Some(Object::List(list)) => scope.handle(Object::List(list.holding(zeroed(list.buffer)))),
        Some(Object::Optional(Some(parts))) => {
            scope.handle(Object::Optional(Some(parts.into_iter().map(zeroed).collect())))
        }
        Some(_) => x,
        None => scope.builder.zeros(&x.ty()),
    }
}

fn expected(what: &str, found: Option<Object>) -> Error {
    let found = found.as_ref().map_or("a tensor", Object::describe);
    Error::new(format!("expected {what}, found {found}"))
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty. TFLite takes any
/// tensor of one element for a scalar.
fn truth<'s>(op: &Source, scope: &'s Scope, x: Tensor<'s>) -> Result<Tensor<'s>> {
    let is_tflite =
        op.is_tflite() || op.frame.context.module.attributes.get("tfl.schema_version").is_some();
    let x = scope.value(x)?;
    Ok(match if is_tflite { x.reshape(&[]) } else { x } {
        x if x.rank() > 0 => scope.builder.integer(ElementType::Bool, (!x.is_empty()).into()),
        x if x.element() == ElementType::Bool => x,
        x => x.ne(0),
    })
}

/// What an op runs: one of its regions, or a function that it names.
#[derive(Clone, Copy)]
enum Body<'b> {
    Region(&'b source::Region),
    Function(&'b source::Function),
}

impl<'b> Body<'b> {
    fn named(op: &Source<'b>, attribute: &str) -> Result<Self> {
        op.function(op.text(attribute)?).map(Self::Function)
    }

    /// Lowers it into `scope`, which is the op's own or lies within it.
    fn run<'s>(self, op: &Source, scope: &'s Scope, arguments: Tensors<'s>) -> Result<Tensors<'s>> {
        scope.builder.set_location(op.op.location);
        let results = match self {
            Self::Region(region) => op.frame.run(scope, region, arguments),
            Self::Function(function) => op.frame.call(scope, op.op, function, arguments),
        };
        scope.builder.set_location(op.op.location);
        results
    }
}

impl<'b> Source<'b> {
    fn function(&self, name: &str) -> Result<&'b source::Function> {
        self.frame.context.function(name)
    }

    /// The first operand and the others.
    fn first_and_rest(&self) -> Result<(Tensor<'b>, &[Tensor<'b>])> {
        let (first, rest) =
            self.operands.split_first().ok_or_else(|| Error::new("expected operands"))?;
        Ok((*first, rest))
    }

    /// An integer operand that must be constant.
    fn count(&self, x: Tensor<'b>, what: &str) -> Result<i64> {
        self.const_integer(self.scope.value(x)?, what)
    }
}
