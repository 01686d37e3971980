//! Functions that run once, when a model is loaded, to give its variables their first values. They
//! are interpreted while the model is compiled, so those values are weights like any others.

use hlo::{Error, Literal, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Context;
use super::variables::Bindings;
use super::{Composites, Scope, Tensors, draws};
use crate::source::{Function, Name, Op};

pub type Values = FxHashMap<Name, Literal>;

/// What the module's initializers assign.
pub(super) fn of_module(context: &Context, outer: &Scope) -> Result<Values> {
    let (module, composites) = (context.module, Composites::default());
    let context = Context::new(context.table, module, &composites);
    let mut functions = Vec::new();
    for name in &module.initializers {
        let function = context.function(name)?;
        // This kind reads the checkpoint, which a text does not come with.
        if !function.restores_checkpoint() {
            functions.push(only_assignments(&context, function));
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
        let (_, arguments) = Bindings::new(&scope, context, function, Tensors::new())?;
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

/// The function less what no assignment needs, such as the reading of files.
fn only_assignments(context: &Context, function: &Function) -> Function {
    let (mut function, mut needed) = (function.clone(), FxHashSet::default());
    let Some(body) = &mut function.body else { return function };
    let mut kept = Vec::new();
    while let Some(op) = body.ops.pop() {
        let is_used = op.results.clone().any(|result| needed.contains(&result));
        if kept.is_empty() || is_used || assigns(context, &op) {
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
fn assigns(context: &Context, op: &Op) -> bool {
    let Context { table, module, .. } = context;
    let (mut pending, mut met) = (vec![op], FxHashSet::default());
    while let Some(op) = pending.pop() {
        if table.assigns(&op.name) {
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
