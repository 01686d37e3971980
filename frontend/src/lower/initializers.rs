//! Functions that run once, when a model is loaded, to give its variables their first values. They
//! are interpreted while the model is compiled, so those values are weights like any others.

use hlo::{Error, Literal, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::composite::Composites;
use super::frame::Context;
use super::variables::Bindings;
use super::{Scope, Tensors, draws};
use crate::source::{Function, Module, Name, Op};
use crate::tensorflow::dataflow;

pub type Values = FxHashMap<Name, Literal>;

/// What a SavedModel's initializers assign.
pub(super) fn of_module(module: &Module, outer: &Scope) -> Result<Values> {
    let composites = Composites::default();
    let context = Context::new(module, &composites);
    let mut functions = Vec::new();
    for name in &module.initializers {
        let function = context.function(name)?;
        // This kind reads the checkpoint, which a text does not come with.
        if function.attributes.text("tf_saved_model.initializer_type").ok() != Some("restore_op") {
            functions.push(only_assignments(module, function));
        }
    }
    Ok(evaluate(&context, outer, &functions)?.into_iter().collect())
}

/// The values that `functions` leave in the variables that they assign, in the order of the names.
pub fn evaluate(
    context: &Context,
    outer: &Scope,
    functions: &[Function],
) -> Result<Vec<(Name, Literal)>> {
    let Some(last) = functions.last() else { return Ok(Vec::new()) };
    let scope = Scope::outermost();
    scope.shared.objects.initialized.get_or_init(Values::default);
    for function in functions {
        let (_, arguments) = Bindings::new(&scope, context.module, function, Tensors::new())?;
        context.call(&scope, function, arguments)?;
    }
    outer.count_steps(scope.steps())?;
    let assigned = scope.assigned_variables().into_iter().filter(|(name, _)| !draws::is_own(name));
    let (names, values): (Vec<_>, Vec<_>) = assigned.unzip();
    let (function, stored) = (scope.builder.finish(&values)?, scope.shared.objects.stored.take());
    let interpret = || {
        require!(
            stored.iter().all(|(variable, _)| *variable.name != *hlo::seed::VARIABLE),
            "an initializer that draws random numbers without a seed is not supported: give it a \
             seed, or save the variable in the checkpoint"
        );
        let arguments: Vec<_> = stored.iter().map(|(_, value)| value.clone()).collect();
        hlo::interpret(&function, &arguments, &|call, _| {
            Err(Error::new(format!("an initializer cannot call {:?}", call.target)))
        })
    };
    Ok(names.into_iter().zip(interpret().map_err(|error| error.at(last.location))?).collect())
}

/// The function less what no assignment needs, such as the filling of lookup tables.
fn only_assignments(module: &Module, function: &Function) -> Function {
    let (mut function, mut needed) = (function.clone(), FxHashSet::default());
    let Some(body) = &mut function.body else { return function };
    let mut kept = Vec::new();
    while let Some(op) = body.ops.pop() {
        let is_used = op.results.clone().any(|result| needed.contains(&result));
        if kept.is_empty() || is_used || assigns(module, &op) {
            needed.extend(op.operands.iter().copied());
            op.regions.iter().for_each(|region| {
                region.walk(&mut |op| needed.extend(op.operands.iter().copied()))
            });
            kept.push(op);
        }
    }
    body.ops.extend(kept.into_iter().rev());
    function
}

/// Whether the op, or any in its regions and in the functions that it reaches, assigns a variable.
fn assigns(module: &Module, op: &Op) -> bool {
    let (mut pending, mut met) = (vec![op], FxHashSet::default());
    while let Some(op) = pending.pop() {
        if dataflow::assigns(&op.name) {
            return true;
        }
        let callees = op.attributes.symbols().filter_map(|name| module.position(name));
        let bodies = callees
            .filter(|&callee| met.insert(callee))
            .flat_map(|callee| &module.functions()[callee].body);
        pending.extend(bodies.chain(&op.regions).flat_map(|region| &region.ops));
    }
    false
}
