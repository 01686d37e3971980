//! An entry's variables: those that it takes as resource parameters, and those that the model
//! stores. Each is a parameter in HLO, and a result too if something assigns it.

use hlo::{Literal, Result, Tensor, require};

use super::{Context, Object, Origin, Scope, Tensors, Value, Values, objects};
use crate::source::{Function, Name};

/// A variable that the model stores.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub value: Literal,
    /// Whether its new value is among the results, and takes its place for the next call.
    pub is_assigned: bool,
}

impl Variable {
    /// Whether this is the variable of [`hlo::seed`].
    pub fn is_seed(&self) -> bool {
        hlo::seed::is_variable(&self.name, self.value.ty())
    }

    /// Its value before the first call, if `seed` is given to the random ops that have none.
    pub fn first_value(&self, seed: Option<u64>) -> Literal {
        if self.is_seed() { hlo::seed::value(seed) } else { self.value.clone() }
    }
}

pub struct Bindings {
    /// With the position of the HLO parameter.
    resources: Vec<(usize, objects::Variable)>,
    inputs: usize,
}

impl Bindings {
    /// Also returns the function's arguments, given the tensors that its caller passes.
    pub fn new<'s>(
        scope: &'s Scope,
        context: &Context,
        function: &Function,
        passed: Tensors<'s>,
    ) -> Result<(Self, Values<'s>)> {
        let mut bindings = Self { resources: Vec::new(), inputs: passed.len() };
        let (mut passed, mut arguments) = (passed.into_iter().enumerate(), Values::new());
        for parameter in &function.parameters[function.size_parameters().len()..] {
            let is_resource = parameter.resource_contents().is_some();
            if let Some(name) = parameter.bound_name() {
                let variable = scope.variable(context, name, false);
                let argument = variable.and_then(|variable| match is_resource {
                    true => Ok(scope.new_object(Object::Variable(variable))),
                    false => scope
                        .load(&variable)
                        .map(Value::Tensor)
                        .or_else(|_| Ok(scope.new_object(Object::Opaque))),
                });
                arguments.push(argument.map_err(|error| error.at(parameter.location))?);
            } else if is_resource && let Some((position, value)) = passed.next() {
                let cell = scope.cell(Origin::Cell(scope.keep(Some(value))));
                let name = parameter.name.clone().unwrap_or(format!("arg{position}").into());
                let variable = objects::Variable { name, cell, is_reference: false };
                arguments.push(scope.new_object(Object::Variable(variable.clone())));
                bindings.resources.push((position, variable));
            } else {
                arguments.extend(
                    passed
                        .by_ref()
                        .take(parameter.ty.tensor_count())
                        .map(|(_, x)| Value::Tensor(x)),
                );
            }
        }
        Ok((bindings, arguments))
    }

    /// Appends the last values of the assigned variables to `results`, and pairs each with its
    /// parameter in `donations`. Returns the stored ones, whose parameters follow the inputs.
    pub fn finish<'s>(
        self,
        scope: &'s Scope,
        results: &mut Tensors<'s>,
        donations: &mut Vec<(usize, usize)>,
        changing: &std::collections::BTreeSet<Name>,
    ) -> Result<Vec<Variable>> {
        let fits = |position: usize, value: Tensor| {
            let function = scope.builder.view();
            function.ty(function.parameters()[position]) == function.ty(value.value)
        };
        for (position, variable) in self.resources.iter().filter(|(_, v)| scope.is_written(v.cell))
        {
            let last = scope.load(variable)?;
            donations.extend(fits(*position, last).then_some((*position, results.len())));
            results.push(last);
        }
        let mut variables = Vec::new();
        for ((variable, value), position) in
            scope.shared.objects.stored.take().into_iter().zip(self.inputs..)
        {
            let is_assigned = scope.is_written(variable.cell) || changing.contains(&variable.name);
            if is_assigned {
                let last = scope.load(&variable)?;
                require!(
                    fits(position, last),
                    "the variable `{}` is {} but is assigned {}: its shape cannot change",
                    variable.name,
                    value.ty(),
                    last.ty()
                );
                donations.push((position, results.len()));
                results.push(last);
            }
            variables.push(Variable { name: variable.name, value, is_assigned });
        }
        Ok(variables)
    }
}
