//! Control flow, tuples and tokens.

use std::iter;

use hlo::ops::{Barrier, Case, While};
use hlo::{ElementType, Error, Result, Tensor, require};

use super::{namesakes, stateful};
use crate::dialects::{Lowering, Rule, expect_compatible, many, row, terminator};
use crate::lower::{Source, Tensors};
use crate::source::{Attributes, Type};

pub const OPS: &[Lowering] = &[
    terminator("return"),
    many("while", while_loop).syntax("@while").on_any_types(),
    many("if", if_else).on_any_types(),
    many("case", |op| branch(op, op.operands::<1>()?[0])).on_any_types(),
    row("composite", Rule::Call(decomposition))
        .syntax("$name % @regions")
        .shortcut(namesakes::composite),
    many("optimization_barrier", barrier).on_any_types().syntax("@attributes (? ( ) ?) % :each"),
    many("tuple", tuple).syntax("% :result").on_any_types(),
    many("get_tuple_element", tuple_element).syntax("% [ $index ]").on_any_types(),
    many("create_token", token).on_any_types(),
    many("after_all", token).on_any_types(),
];

fn decomposition(composite: &Attributes) -> Result<&str> {
    let name = composite.text("name")?;
    let is_word = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte))
    };
    require!(
        name.contains('.')
            && name.split('.').all(is_word)
            && !name.starts_with(|c: char| c.is_ascii_digit() || c == '$'),
        "expected a name such as \"namespace.op\", found {name:?} (C1)"
    );
    composite.text("decomposition")
}

fn while_loop<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [condition, body] = op.source_regions()?;
    let operands = op.operand_types();
    expect_compatible(
        "the condition's parameters",
        op.parameter_types(condition),
        operands.clone(),
    )?;
    expect_compatible("the body's parameters", op.parameter_types(body), operands.clone())?;
    expect_compatible("the body's results", op.yielded_types(body), operands.clone())?;
    expect_compatible("the results", op.result_types(), operands.clone())?;
    let predicate = Type::from(&hlo::Type::scalar(ElementType::Bool));
    expect_compatible("the condition's result", op.yielded_types(condition), [&predicate])?;

    let yielded = body.ops.last().into_iter().flat_map(|op| &op.operands);
    let changes = yielded.zip(&body.parameters).map(|(yielded, parameter)| yielded != parameter);
    let is_carried: Vec<_> = changes
        .zip(operands)
        .flat_map(|(changes, ty)| iter::repeat_n(changes, ty.tensor_count()))
        .collect();
    if stateful::may_draw(op) {
        return stateful::while_loop(op, &is_carried);
    }
    let (mut regions, captures) = op.loop_regions(&is_carried)?;
    let mut results = op.operands.clone();
    let carried = results.iter_mut().zip(&is_carried).filter(|(_, carried)| **carried);
    let carried: Vec<_> = carried.map(|(value, _)| value).collect();
    let operands: Vec<_> = carried.iter().map(|value| **value).chain(captures).collect();
    let lowered = While { condition: regions.remove(0), body: regions.remove(0) };
    for (value, last) in carried.into_iter().zip(op.add_many(lowered, &operands)?) {
        *value = last;
    }
    Ok(results)
}

fn if_else<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([predicate], [_, _]) = (op.operands()?, op.source_regions()?);
    require!(
        predicate.ty() == hlo::Type::scalar(ElementType::Bool),
        "expected a predicate of type tensor<i1>, found {} (I1)",
        predicate.ty()
    );
    branch(op, (!predicate).convert(ElementType::I32))
}

fn branch<'b>(op: &Source<'b>, index: Tensor<'b>) -> Result<Tensors<'b>> {
    for region in &op.op.regions {
        require!(region.parameters.is_empty(), "expected branches without parameters");
        expect_compatible("each branch's results", op.yielded_types(region), op.result_types())?;
    }
    if stateful::may_draw(op) {
        return stateful::branch(op, index);
    }
    let (branches, captures) = op.regions(&vec![&[][..]; op.op.regions.len()])?;
    op.add_many(Case { branches }, &[&[index], &captures[..]].concat())
}

fn barrier<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    expect_compatible("the results", op.result_types(), op.operand_types())?;
    op.add_many(Barrier, &op.operands)
}

fn tuple<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ty = Type::tuple(op.operand_types().cloned().collect());
    expect_compatible("the result", op.result_types(), [&ty])?;
    Ok(op.operands.clone())
}

fn tuple_element<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [ty @ Type::Tuple(tuple)] = op.operand_types().collect::<Vec<_>>()[..] else {
        return Err(Error::new("expected one operand, a tuple (I1)"));
    };
    let index = op.size("index")?;
    require!(index < tuple.items.len(), "{ty} has no element {index} (C1)");
    expect_compatible("the result", op.result_types(), [&tuple.items[index]])?;
    Ok(op.operands[tuple.tensors_of(index)].into())
}

/// Side effects keep the order of the program, so tokens carry nothing.
fn token<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    require!(op.operand_types().all(|ty| *ty == Type::Token), "expected the operands to be tokens");
    expect_compatible("the result", op.result_types(), [&Type::Token])?;
    Ok(Tensors::new())
}
