//! Conditionals, and the optionals through which their gradients get intermediate values.

use hlo::ElementType::I32;
use hlo::{Error, Result, Tensor};

use super::{Lowering, on_values, only, truth};
use crate::lower::{Body, Object, OnValues, PassesOn, Source, Values, expected};
use crate::source::Attribute;

const fn conditional(name: &'static str, rule: OnValues) -> Lowering {
    on_values(name, rule).passing_on(PassesOn::Results)
}

pub const OPS: &[Lowering] = &[
    conditional("If", if_else).stateful(),
    conditional("StatelessIf", if_else),
    conditional("XlaIf", if_else).calling_unchecked(),
    conditional("IfRegion", |op| two_ways(op, op.source_regions()?.each_ref().map(Body::Region)))
        .stateful(),
    conditional("Case", case).stateful(),
    conditional("StatelessCase", case),
    conditional("CaseRegion", |op| {
        choose(
            op,
            op.tensor(op.first_and_rest()?.0)?,
            &Vec::from_iter(op.op.regions.iter().map(Body::Region)),
        )
    })
    .stateful(),
    on_values("ToBool", |op| only(truth(op, op.scope, op.values::<1>()?[0])?)),
    // What one branch yields where only the other has a value.
    on_values("FakeParam", |op| only(op.scope.new_object(Object::Opaque))),
    on_values("OptionalNone", |op| only(op.scope.new_object(Object::Optional(None)))),
    on_values("OptionalFromValue", |op| {
        let parts = op.values.iter().map(|&x| op.scope.keep_value(x)).collect();
        only(op.scope.new_object(Object::Optional(Some(parts))))
    }),
    on_values("OptionalGetValue", |op| match op.scope.object(op.values::<1>()?[0]) {
        Some(Object::Optional(parts)) => {
            let read = |parts: Vec<_>| parts.iter().map(|&part| op.scope.recall(part)).collect();
            parts.and_then(read).ok_or_else(|| Error::new("this optional has no value"))
        }
        other => Err(expected("an optional", other)),
    }),
];

fn if_else<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    two_ways(op, [Body::named(op, "then_branch")?, Body::named(op, "else_branch")?])
}

fn two_ways<'b>(op: &Source<'b>, bodies: [Body; 2]) -> Result<Values<'b>> {
    choose(op, (!truth(op, op.scope, op.first_and_rest()?.0)?).convert(I32), &bodies)
}

fn case<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let names = op.required("branches", "a list of functions", Attribute::list)?;
    let body = |name: &Attribute| op.function(name.text().unwrap_or_default()).map(Body::Function);
    choose(
        op,
        op.tensor(op.first_and_rest()?.0)?,
        &names.iter().map(body).collect::<Result<Vec<_>>>()?,
    )
}

/// The operands after the first are the arguments.
fn choose<'b>(op: &Source<'b>, index: Tensor<'b>, bodies: &[Body]) -> Result<Values<'b>> {
    op.choose(index, bodies, &op.values[1..])
}
