//! The ops that take functions, regions, or values other than tensors.

mod assertions;
mod branches;
mod calls;
mod datasets;
mod generators;
mod lists;
mod loops;
pub(super) mod objects;
mod optimizers;
mod tables;
mod variables;
mod xla;

use hlo::{ElementType, Error, Result, Tensor};

use super::Lowering;
use crate::dialects::{on_values, only};
use crate::lower::{Scope, Source, Value};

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
    tables::OPS,
    variables::OPS,
    xla::OPS,
];
pub use calls::DEVICE;

/// A scalar is true unless it is zero, and any other tensor unless it is empty. TFLite takes any
/// tensor of one element for a scalar.
fn truth<'s>(op: &Source, scope: &'s Scope, x: Value<'s>) -> Result<Tensor<'s>> {
    let is_tflite =
        op.is_tflite() || op.frame.context.module.attributes.get("tfl.schema_version").is_some();
    let x = scope.tensor(x)?;
    Ok(match if is_tflite { x.to_scalar() } else { x } {
        x if x.rank() > 0 => scope.builder.size(ElementType::Bool, x.count().min(1)),
        x if x.element() == ElementType::Bool => x,
        x => x.ne(0),
    })
}

impl<'b> Source<'b> {
    /// The first operand and the others.
    fn first_and_rest(&self) -> Result<(Value<'b>, &[Value<'b>])> {
        let (first, rest) =
            self.values.split_first().ok_or_else(|| Error::new("expected operands"))?;
        Ok((*first, rest))
    }

    /// An integer operand that must be constant.
    fn count(&self, x: Value<'b>, what: &str) -> Result<i64> {
        self.const_integer(self.tensor(x)?, what)
    }
}
