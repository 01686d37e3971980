//! Control flow, tuples and tokens.

use std::iter;

use hlo::ops::Barrier;
use hlo::{ElementType, Error, Result, Tensor, require};

use super::namesakes;
use crate::dialects::{Lowering, Rule, expect_compatible, many, row, terminator};
use crate::lower::{Origin, Source, Tensors, to_values};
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
    let stays = yielded.zip(&body.parameters).map(|(yielded, parameter)| yielded == parameter);
    let unchanged =
        stays.zip(operands).flat_map(|(stays, ty)| iter::repeat_n(stays, ty.tensor_count()));
    let last = op.repeat(
        &to_values(op.operands.iter().copied()),
        &Vec::from_iter(unchanged),
        |scope, arguments| scope.tensor(op.frame.run(scope, condition, arguments)?[0]),
        |scope, arguments| op.frame.run(scope, body, arguments),
    );
    op.scope.tensors(&last?)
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
    require!(!op.op.regions.is_empty(), "expected at least one branch (C1)");
    let count = op.result_types().map(|ty| ty.tensor_count()).sum();
    let cells: Vec<_> = (0..count).map(|_| op.scope.cell(Origin::Zeros)).collect();
    op.branch(index, op.op.regions.len(), |scopes| {
        for (scope, region) in scopes.iter().zip(&op.op.regions) {
            let results = op.run(scope, region, Tensors::new())?;
            cells.iter().zip(results).for_each(|(&cell, value)| scope.write(cell, value));
        }
        Ok(())
    })?;
    Ok(cells.iter().filter_map(|&cell| op.scope.read(cell, None)).collect())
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
