//! Constants, variables and control flow.

use std::slice;

use hlo::{Literal, Result};

use super::{Lowering, many, on_values};
use crate::dialects::{only, terminator};
use crate::limits;
use crate::lower::{Object, Source, Tensors, Values, initializers};

pub const OPS: &[Lowering] = &[
    on_values("pseudo_const", constant),
    on_values("pseudo_qconst", constant),
    many("no_value", |_| Ok(Tensors::new())),
    terminator("yield"),
    on_values("while", |op| op.forward_to("tf.While")),
    on_values("if", |op| {
        op.forward_to(if op.op.regions.is_empty() { "tf.If" } else { "tf.IfRegion" })
    }),
    on_values("var_handle", |op| {
        let parts = [op.text_or("container", "")?, op.text_or("shared_name", "")?];
        let name = if parts[0].is_empty() { parts[1].into() } else { parts.join("/") };
        let variable = op.scope.variable(op.frame.context, &name, false)?;
        only(op.scope.new_object(Object::Variable(variable)))
    }),
    on_values("read_variable", |op| op.forward_to("tf.ReadVariableOp")),
    on_values("assign_variable", |op| op.forward_to("tf.AssignVariableOp")),
    many("call_once", initialize),
];

fn constant<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (element, dense) = (op.result_element()?, op.dense("value")?);
    if op.get("tfl.is_variable").is_some() {
        // A state starts at zero. The value in a text only keeps it apart from other constants.
        let ty = dense.ty.with_element(element);
        limits::check_expansion(&ty)?;
        let zero = op.result_quantization()?.map_or(0, |quantization| quantization.zero_points[0]);
        let zeros = Literal::from_i128(element, zero.into()).data().repeat(ty.len());
        let name = format!("state {} of {}", op.op.results.start, op.frame.function.name);
        let variable =
            op.scope.stored_variable(&name, true, || Literal::new(ty, zeros).map(Some))?;
        return only(op.scope.new_object(Object::Variable(variable)));
    }
    // A text spells all stored integers as signed ones.
    let value = op.builder.constant(dense.value.clone());
    let is_respelt = op.result_quantization()?.is_some() && value.element().is_integer();
    only(if is_respelt { value.convert(element) } else { value }.broadcast_to(&dense.ty.dims))
}

/// What the function assigns to variables becomes their initial values.
fn initialize<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let context = op.frame.context;
    let function = context.function(op.text("session_init_function")?)?;
    for (name, value) in initializers::evaluate(context, op.scope, slice::from_ref(function))? {
        op.scope.stored_variable(&name, false, || Ok(Some(value)))?;
    }
    Ok(Tensors::new())
}
