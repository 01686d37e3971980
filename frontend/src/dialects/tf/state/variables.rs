//! Variables: resources, and the references of TensorFlow 1, whose updates yield the variable.

use hlo::ElementType::{Bool, I32};
use hlo::ops::Binary;
use hlo::{Result, Tensor, require};

use super::{Lowering, expected, on_handles, only};
use crate::lower::{Object, Source, Tensors, objects::Variable};
use crate::math::indexing::scatter_rows;

pub const OPS: &[Lowering] = &[
    on_handles("VarHandleOp", |op| declare(op, false)),
    on_handles("VariableV2", |op| declare(op, true)),
    on_handles("Variable", |op| declare(op, true)),
    on_handles("ReadVariableOp", read),
    on_handles("VarIsInitializedOp", is_initialized),
    on_handles("IsVariableInitialized", is_initialized),
    on_handles("DisableCopyOnRead", |_| Ok(Tensors::new())),
    on_handles("VariableShape", |op| op.lower_as("tf.Shape", &values(op)?)),
    on_handles("ResourceGather", |op| {
        let axis = op.builder.integer(I32, op.integer_or("batch_dims", 0)?.into());
        op.lower_as("tf.GatherV2", &[&values(op)?[..], &[axis]].concat())
    }),
    on_handles("ResourceGatherNd", |op| op.lower_as("tf.GatherNd", &values(op)?)),
    on_handles("AssignVariableOp", assign),
    on_handles("Assign", assign),
    on_handles("AssignAddVariableOp", |op| accumulate(op, Binary::Add)),
    on_handles("AssignAdd", |op| accumulate(op, Binary::Add)),
    on_handles("AssignSubVariableOp", |op| accumulate(op, Binary::Subtract)),
    on_handles("AssignSub", |op| accumulate(op, Binary::Subtract)),
    on_handles("ResourceScatterUpdate", |op| scatter(op, None)),
    on_handles("ResourceScatterAdd", |op| scatter(op, Some(Binary::Add))),
    on_handles("ResourceScatterSub", |op| scatter(op, Some(Binary::Subtract))),
    on_handles("ResourceScatterMul", |op| scatter(op, Some(Binary::Multiply))),
    on_handles("ResourceScatterDiv", |op| scatter(op, Some(Binary::Divide))),
    on_handles("ResourceScatterMin", |op| scatter(op, Some(Binary::Minimum))),
    on_handles("ResourceScatterMax", |op| scatter(op, Some(Binary::Maximum))),
    on_handles("ScatterUpdate", |op| scatter(op, None)),
    on_handles("ScatterAdd", |op| scatter(op, Some(Binary::Add))),
    on_handles("ScatterSub", |op| scatter(op, Some(Binary::Subtract))),
    on_handles("ResourceScatterNdUpdate", |op| update_as(op, "tf.TensorScatterUpdate")),
    on_handles("ResourceScatterNdAdd", |op| update_as(op, "tf.TensorScatterAdd")),
    on_handles("ResourceScatterNdSub", |op| update_as(op, "tf.TensorScatterSub")),
    on_handles("ResourceScatterNdMin", |op| update_as(op, "tf.TensorScatterMin")),
    on_handles("ResourceScatterNdMax", |op| update_as(op, "tf.TensorScatterMax")),
    on_handles("ResourceStridedSliceAssign", |op| update_as(op, "tf.TensorStridedSliceUpdate")),
];

fn declare<'b>(op: &Source<'b>, is_reference: bool) -> Result<Tensors<'b>> {
    let name = match op.text("shared_name").unwrap_or_default() {
        "" => format!("unnamed {}", op.op.location.0),
        name => name.into(),
    };
    let variable = op.scope.variable(op.frame.context.module, &name, is_reference)?;
    only(op.scope.handle(Object::Variable(variable)))
}

fn variable(op: &Source, handle: Tensor) -> Result<Variable> {
    match op.scope.object(handle) {
        Some(Object::Variable(variable)) => Ok(variable),
        other => Err(expected("a variable", other)),
    }
}

/// The operands, with each variable replaced by its value.
pub fn values<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    variable(op, op.first_and_rest()?.0)?;
    let value =
        |&x: &Tensor<'b>| variable(op, x).map_or_else(|_| op.scope.value(x), |v| op.scope.load(&v));
    op.operands.iter().map(value).collect()
}

pub fn exactly<'b, const N: usize>(op: &Source<'b>) -> Result<[Tensor<'b>; N]> {
    op.operands::<N>()?;
    let values = values(op)?;
    Ok(std::array::from_fn(|number| values[number]))
}

/// Gives the leading operands new values of their types.
pub fn update<'b>(op: &Source<'b>, new_values: &[Tensor<'b>]) -> Result<Tensors<'b>> {
    op.builder.status()?;
    for (&handle, &value) in op.operands.iter().zip(new_values) {
        let variable = variable(op, handle)?;
        let (old, new) = (op.scope.load(&variable)?.ty(), value.ty());
        require!(old == new, "the variable `{}` is {old}, but its update is {new}", variable.name);
        op.scope.write(variable.cell, value);
    }
    updated(op)
}

fn updated<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let is_reference = variable(op, op.operands[0])?.is_reference;
    Ok(op.operands[..is_reference.into()].into())
}

fn read<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [value] = exactly(op)?;
    let element = op.element_or("dtype", value.element())?;
    require!(element == value.element(), "expected a variable of {element}, found {}", value.ty());
    only(value)
}

fn is_initialized<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let cell = variable(op, op.operands::<1>()?[0])?.cell;
    only(op.builder.integer(Bool, op.scope.read(cell, None).is_some().into()))
}

fn assign<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [handle, value] = op.operands()?;
    let (variable, value) = (variable(op, handle)?, op.scope.value(value)?);
    if let Some(old) = op.scope.read(variable.cell, None) {
        let may_reshape = !op.flag_or("validate_shape", variable.is_reference)?;
        if !may_reshape || old.element() != value.element() {
            return update(op, &[value]);
        }
    }
    op.scope.write(variable.cell, value);
    updated(op)
}

fn accumulate<'b>(op: &Source<'b>, combine: Binary) -> Result<Tensors<'b>> {
    let [old, change] = exactly(op)?;
    update(op, &[op.add(combine, &[old, change])?])
}

/// Applies an op on tensors to the variable's value.
fn update_as<'b>(op: &Source<'b>, name: &str) -> Result<Tensors<'b>> {
    update(op, &op.lower_as(name, &values(op)?)?)
}

fn scatter<'b>(op: &Source<'b>, combine: Option<Binary>) -> Result<Tensors<'b>> {
    let [old, indices, rows] = exactly(op)?;
    op.check_range("index", indices, old.dim(0));
    if combine == Some(Binary::Divide) {
        op.check_divisor(rows);
    }
    update(op, &[scatter_rows(old, indices, rows, combine)?])
}
