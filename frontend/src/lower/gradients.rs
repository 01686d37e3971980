//! What an entry is differentiated by, and the stored tensors that become its inputs for that.

use std::collections::BTreeMap;

use hlo::gradient::{Seed, has_slope, with_gradients};
use hlo::{Error, Literal, Result, Tensor, require};

use super::frame::Context;
use super::objects::stored_value;
use super::{Composites, Entry, Input, Lowered, Scope, initializers};
use crate::source::{Attribute, Module, Name, Op, Type};

#[derive(Clone, Debug, Default)]
pub(super) struct Gradients {
    /// The numbers of inputs.
    pub by: Vec<usize>,
    seeds: Vec<Seed>,
    /// The inputs that stand for stored tensors.
    exposed: Vec<usize>,
}

impl Entry {
    /// The variables that the model stores or initializes, with their first values. A value that cannot be had is left out,
    /// and is an error only for a lowering that needs it.
    pub fn stored_variables(&self, module: &Module) -> BTreeMap<Name, Literal> {
        let mut all = BTreeMap::new();
        for name in module.variables.keys().filter(|name| !module.is_part_of_table(name)) {
            all.extend(
                stored_value(module, name).ok().flatten().map(|value| (name.clone(), value)),
            );
        }
        let (composites, scope) = (Composites::default(), Scope::outermost());
        let context = Context::new(self.table, module, &composites);
        let mut called = Vec::new();
        self.walk(module, &mut |op| {
            called.extend(op.initializer().and_then(|name| context.function(name).ok()).cloned())
        });
        all.extend(initializers::evaluate(&context, &scope, &called).unwrap_or_default());
        all.extend(initializers::of_module(&context, &scope).unwrap_or_default());
        all
    }

    /// The constants that have names. A name that stands for several has no value.
    pub fn stored_constants(&self, module: &Module) -> BTreeMap<Name, Option<Literal>> {
        let mut all = BTreeMap::new();
        self.walk(module, &mut |op| {
            if let (Some(name), Some(Attribute::Dense(dense))) =
                (op.weight_name(), op.attributes.get("value"))
            {
                let value = dense.expanded().ok();
                all.entry(name.into())
                    .and_modify(|own: &mut Option<_>| {
                        *own = own.take().filter(|own| Some(own) == value.as_ref())
                    })
                    .or_insert(value);
            }
        });
        all
    }

    fn walk<'m>(&self, module: &'m Module, visit: &mut impl FnMut(&'m Op)) {
        self.reached
            .iter()
            .flat_map(|&position| &module.functions()[position].body)
            .for_each(|body| body.walk(visit));
    }

    /// Adds an input in the place of a stored variable or constant, and returns its number.
    pub fn expose(&mut self, name: &str, ty: &hlo::Type) -> usize {
        self.gradients.exposed.push(self.inputs.len());
        self.inputs.push(Input::new(Some(name), ty));
        self.inputs.len() - 1
    }

    pub fn exposes(&self, name: &str) -> bool {
        self.gradients
            .exposed
            .iter()
            .any(|&number| self.inputs[number].name.as_deref() == Some(name))
    }

    /// Makes the results be followed by gradients by these inputs. Each of the `results` gets an input, with the
    /// name beside it, for its cotangent. Without any, the sum of the first result is differentiated.
    pub fn differentiate(
        &mut self,
        module: &Module,
        by: Vec<usize>,
        results: &[(usize, String)],
    ) -> Result<()> {
        for &number in &by {
            let input = &self.inputs[number];
            if input.ty.storage().is_ok_and(|element| !has_slope(element)) {
                return Err(no_gradient(input, number, &input.ty));
            }
        }
        let declared = Type::flatten(&module.functions()[self.position].results)?;
        require!(!declared.is_empty(), "the model has no result to differentiate");
        self.gradients.seeds =
            Vec::from_iter(results.is_empty().then_some(Seed { result: 0, parameter: None }));
        for (result, name) in results {
            self.gradients.seeds.push(Seed { result: *result, parameter: Some(self.inputs.len()) });
            let stand_in = Input::new(Some(name), &hlo::Type::scalar(hlo::ElementType::F32));
            self.inputs.push(Input { ty: declared[*result].clone(), ..stand_in });
        }
        self.gradients.by = by;
        Ok(())
    }

    /// The inputs whose gradients follow the declared results.
    pub fn differentiated(&self) -> &[usize] {
        &self.gradients.by
    }

    pub(super) fn expose_in(&self, scope: &Scope, parameters: &[Tensor]) {
        for &number in &self.gradients.exposed {
            scope.stand_in(
                self.inputs[number].name.clone().expect("it was given one"),
                parameters[number],
            );
        }
    }

    /// `declared` results come before those that are the last values of variables.
    pub(super) fn add_gradients(
        &self,
        scope: &Scope,
        lowered: &mut Lowered,
        declared: usize,
    ) -> Result<()> {
        let (Gradients { by, seeds, .. }, function) = (&self.gradients, &lowered.function);
        for (name, _) in scope.assigned_variables() {
            require!(
                !self.exposes(&name),
                "the model assigns the variable `{name}`, so that cannot become an argument: choose a signature that only reads it"
            );
        }
        let ty = |number: usize| function.ty(function.parameters()[number]);
        if let Some(&number) = by.iter().find(|&&number| !has_slope(ty(number).element)) {
            return Err(no_gradient(&self.inputs[number], number, ty(number)));
        }
        let whole = with_gradients(function, by, seeds)?;
        let mut results = whole.results().to_vec();
        results[declared..].rotate_right(by.len());
        lowered.function =
            whole.extract(whole.parameters(), &results, |node| node.op.has_side_effect())?;
        lowered
            .donations
            .iter_mut()
            .filter(|pair| pair.1 >= declared)
            .for_each(|pair| pair.1 += by.len());
        Ok(())
    }
}

fn no_gradient(input: &Input, number: usize, ty: &dyn std::fmt::Display) -> Error {
    let message = format!(
        "{} is {ty}, and only floats and complex numbers have gradients",
        input.describe(number)
    );
    Error::new(message).at(input.location)
}
