//! Calls, regions that only say where their ops run, and StableHLO inside a TensorFlow graph.

use hlo::{ElementType, Error, Result, require};

use super::{Lowering, on_values, only};
use crate::dialects::{Rule, refused, row, terminator};
use crate::lower::{Body, Entry, Object, PassesOn, Source, Values, to_values};
use crate::read::bytecode;
use crate::source::Attribute;

const fn call(name: &'static str) -> Lowering {
    row(name, Rule::Call(|call| call.text("f"))).reading_sizes()
}

pub const OPS: &[Lowering] = &[
    call("PartitionedCall").passing_on(PassesOn::Results),
    call("StatefulPartitionedCall").passing_on(PassesOn::Results).stateful(),
    call("LegacyCall").passing_on(PassesOn::Results).stateful(),
    // One request is a batch by itself.
    call("BatchFunction").stateful(),
    terminator("Yield"),
    on_values("NoOp", nothing),
    // Nothing is printed.
    on_values("PrintV2", nothing),
    on_values("StringFormat", |op| only(op.scope.new_object(Object::Opaque))),
    on_values("Print", |op| only(op.first_and_rest()?.0)),
    on_values("XlaCallModule", call_module)
        .on_any_types()
        .passing_on(PassesOn::Results)
        .calling_unchecked(),
];

pub const DEVICE: &[Lowering] = &[
    on_values("cluster", in_place),
    on_values("launch", in_place),
    on_values("parallel_execute", in_place),
    row("cluster_func", Rule::Call(|call| call.text("func"))).reading_sizes(),
    row("launch_func", Rule::Call(|call| call.text("func"))).reading_sizes(),
    terminator("return"),
    refused("replicate", "it needs several devices"),
];

fn nothing<'b>(_: &Source<'b>) -> Result<Values<'b>> {
    Ok(Values::new())
}

fn in_place<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let mut results = Values::new();
    for region in &op.op.regions {
        results.extend(Body::Region(region).run(op, op.scope, Values::new())?);
    }
    Ok(results)
}

/// The module is serialized, unless a pass has made it functions of the surrounding one.
fn call_module<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let operands = to_values(op.scope.tensors(&op.values)?);
    let (table, mut arguments) = (op.frame.context.table, operands.clone());
    let platforms = op.get("platforms").and_then(Attribute::list).unwrap_or_default();
    if platforms.len() > 1 {
        let is_cpu = |name: &Attribute| name.text().is_some_and(|n| n.eq_ignore_ascii_case("cpu"));
        let index = platforms.iter().position(is_cpu);
        let index =
            index.ok_or_else(|| Error::new("the CPU is not among the module's platforms"))?;
        arguments.insert(0, op.builder.integer(ElementType::I32, index as i128).into());
    }
    let bytes = match op.get("module") {
        Some(Attribute::String(bytes)) if !bytes.is_empty() => bytes,
        _ => {
            let function = op.function(op.text("_entry_function")?)?;
            // A pass may have dropped the index of the platform.
            if function.parameters.len() == op.values.len() {
                arguments.clone_from(&operands);
            }
            return Body::Function(function).run(op, op.scope, arguments);
        }
    };
    require!(
        op.get("dim_args_spec").and_then(Attribute::list).is_none_or(<[_]>::is_empty),
        "`dim_args_spec` is not supported: export the model with a newer JAX"
    );
    let within = |errors: Vec<Error>| {
        let messages: Vec<_> = errors.into_iter().map(|error| error.message).collect();
        Error::new(format!("in its module: {}", messages.join("; ")))
    };
    let mut module = bytecode::parse(bytes, table).map_err(|error| within(vec![error]))?;
    module.relocate(op.op.location);
    let main = module.position("main").map_or_else(|| module.entry(None), Ok)?;
    Entry::with_table(table, &module, main).map_err(within)?;
    op.frame.context.call_in(&module, op.scope, &module.functions()[main], arguments)
}
