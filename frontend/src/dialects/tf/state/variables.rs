//! Variables: resources, and the references of TensorFlow 1, whose updates yield the variable.

use hlo::ElementType::{Bool, I32};
use hlo::ops::Binary;
use hlo::{Result, Tensor, require};

use super::{Lowering, on_values, only};
use crate::lower::{
    Object, Source, Tensors, Value, Values, expected, objects::Variable, to_values,
};
use crate::math::indexing::scatter_rows;

pub const OPS: &[Lowering] = &[
    on_values("VarHandleOp", |op| declare(op, false)),
    on_values("VariableV2", |op| declare(op, true)),
    on_values("Variable", |op| declare(op, true)),
    on_values("ReadVariableOp", read),
    on_values("VarIsInitializedOp", is_initialized),
    on_values("IsVariableInitialized", is_initialized),
    on_values("DisableCopyOnRead", |_| Ok(Values::new())),
    on_values("VariableShape", |op| op.lower_as("tf.Shape", &loaded(op)?).map(to_values)),
    on_values("ResourceGather", |op| {
        let axis = op.builder.integer(I32, op.integer_or("batch_dims", 0)?.into());
        op.lower_as("tf.GatherV2", &[&loaded(op)?[..], &[axis]].concat()).map(to_values)
    }),
    on_values("ResourceGatherNd", |op| op.lower_as("tf.GatherNd", &loaded(op)?).map(to_values)),
    on_values("AssignVariableOp", assign),
    on_values("Assign", assign),
    on_values("AssignAddVariableOp", |op| accumulate(op, Binary::Add)),
    on_values("AssignAdd", |op| accumulate(op, Binary::Add)),
    on_values("AssignSubVariableOp", |op| accumulate(op, Binary::Subtract)),
    on_values("AssignSub", |op| accumulate(op, Binary::Subtract)),
    on_values("ResourceScatterUpdate", |op| scatter(op, None)),
    on_values("ResourceScatterAdd", |op| scatter(op, Some(Binary::Add))),
    on_values("ResourceScatterSub", |op| scatter(op, Some(Binary::Subtract))),
    on_values("ResourceScatterMul", |op| scatter(op, Some(Binary::Multiply))),
    on_values("ResourceScatterDiv", |op| scatter(op, Some(Binary::Divide))),
    on_values("ResourceScatterMin", |op| scatter(op, Some(Binary::Minimum))),
    on_values("ResourceScatterMax", |op| scatter(op, Some(Binary::Maximum))),
    on_values("ScatterUpdate", |op| scatter(op, None)).stateful(),
    on_values("ScatterAdd", |op| scatter(op, Some(Binary::Add))).stateful(),
    on_values("ScatterSub", |op| scatter(op, Some(Binary::Subtract))).stateful(),
    on_values("ResourceScatterNdUpdate", |op| update_as(op, "tf.TensorScatterUpdate")),
    on_values("ResourceScatterNdAdd", |op| update_as(op, "tf.TensorScatterAdd")),
    on_values("ResourceScatterNdSub", |op| update_as(op, "tf.TensorScatterSub")),
    on_values("ResourceScatterNdMin", |op| update_as(op, "tf.TensorScatterMin")),
    on_values("ResourceScatterNdMax", |op| update_as(op, "tf.TensorScatterMax")),
    on_values("ResourceStridedSliceAssign", |op| update_as(op, "tf.TensorStridedSliceUpdate")),
];

fn declare<'b>(op: &Source<'b>, is_reference: bool) -> Result<Values<'b>> {
    let name = match op.text("shared_name").unwrap_or_default() {
        "" => format!("unnamed {}", op.op.location.0),
        name => name.into(),
    };
    let variable = op.scope.variable(op.frame.context, &name, is_reference)?;
    only(op.scope.new_object(Object::Variable(variable)))
}

fn variable(op: &Source, handle: Value) -> Result<Variable> {
    match op.scope.object(handle) {
        Some(Object::Variable(variable)) => Ok(variable),
        other => Err(expected("a variable", other)),
    }
}

/// The operands, with each variable replaced by its value.
fn loaded<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    variable(op, op.first_and_rest()?.0)?;
    let value =
        |&x: &Value<'b>| variable(op, x).map_or_else(|_| op.tensor(x), |v| op.scope.load(&v));
    op.values.iter().map(value).collect()
}

pub fn exactly<'b, const N: usize>(op: &Source<'b>) -> Result<[Tensor<'b>; N]> {
    op.values::<N>()?;
    let values = loaded(op)?;
    Ok(std::array::from_fn(|number| values[number]))
}

/// Gives the leading operands new values of their types.
pub fn update<'b>(op: &Source<'b>, new_values: &[Tensor<'b>]) -> Result<Values<'b>> {
    op.builder.status()?;
    for (&handle, &value) in op.values.iter().zip(new_values) {
        let variable = variable(op, handle)?;
        let (old, new) = (op.scope.load(&variable)?.ty(), value.ty());
        require!(
            old.equals(&new)?,
            "the variable `{}` is {old}, but its update is {new}",
            variable.name
        );
        op.scope.write(variable.cell, value);
    }
    updated(op)
}

fn updated<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let is_reference = variable(op, op.values[0])?.is_reference;
    Ok(op.values[..is_reference.into()].into())
}

fn read<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [value] = exactly(op)?;
    let element = op.element_or("dtype", value.element())?;
    require!(element == value.element(), "expected a variable of {element}, found {}", value.ty());
    only(value)
}

fn is_initialized<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let cell = variable(op, op.values::<1>()?[0])?.cell;
    only(op.builder.integer(Bool, op.scope.read(cell, None).is_some().into()))
}

fn assign<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [handle, value] = op.values()?;
    let (variable, value) = (variable(op, handle)?, op.tensor(value)?);
    if let Some(old) = op.scope.read(variable.cell, None) {
        let may_reshape = !op.flag_or("validate_shape", variable.is_reference)?;
        if !may_reshape || old.element() != value.element() {
            return update(op, &[value]);
        }
    }
    op.scope.write(variable.cell, value);
    updated(op)
}

fn accumulate<'b>(op: &Source<'b>, combine: Binary) -> Result<Values<'b>> {
    let [old, change] = exactly(op)?;
    update(op, &[op.add(combine, &[old, change])?])
}

/// Applies an op on tensors to the variable's value.
fn update_as<'b>(op: &Source<'b>, name: &str) -> Result<Values<'b>> {
    update(op, &op.lower_as(name, &loaded(op)?)?)
}

fn scatter<'b>(op: &Source<'b>, combine: Option<Binary>) -> Result<Values<'b>> {
    let [old, indices, rows] = exactly(op)?;
    op.check_range("index", indices, old.size(0));
    if combine == Some(Binary::Divide) {
        op.check_divisor(rows);
    }
    update(op, &[scatter_rows(old, indices, rows, combine)?])
}
