//! A step that reads all of a carried value to make the next cannot write it in place, and would copy it back.
//! Two steps at a time go there and back instead.

use hlo::ops::{Case, While};
use hlo::{Builder, ElementType, Function, Op, Result};
use machine::tuning::memory::{LEAST_ALTERNATED_BYTES, MOST_DOUBLED_NODES};

use super::in_place::is_copied_back;

fn is_worth_doubling(While { condition, body }: &While) -> bool {
    let is_plain = |region: &Function| {
        let is_step = |op: &Op| !op.has_side_effect() && !matches!(op, Op::While(_));
        !region.depends_on_data() && region.nested_nodes().all(|node| is_step(&node.op))
    };
    let is_copied = |position: usize| {
        body.ty(body.results()[position]).bytes().hint() >= LEAST_ALTERNATED_BYTES
            && is_copied_back(body, position, position)
    };
    condition.nodes().len() + body.nodes().len() <= MOST_DOUBLED_NODES
        && is_plain(condition)
        && is_plain(body)
        && (0..body.results().len()).any(is_copied)
}

/// Takes a function that is fused.
pub fn double_steps(function: Function) -> Result<Function> {
    let is_doubled = |op: &Op| matches!(op, Op::While(op) if is_worth_doubling(op));
    if !function.nested_nodes().any(|node| is_doubled(&node.op)) {
        return Ok(function);
    }
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        builder.inline_with(&function, parameters, |node, operands| {
            let mut op = node.op.clone();
            match op {
                Op::While(own) if is_doubled(&node.op) => op = doubled(own)?.into(),
                Op::While(_) | Op::Case(_) => {
                    for region in op.regions_mut() {
                        *region = double_steps(Function::clone(region))?.into();
                    }
                }
                _ => {}
            }
            Ok(builder.try_add(op, operands)?.into_vec())
        })
    })
}

fn doubled(op: While) -> Result<While> {
    let (types, carried) = (op.body.types(op.body.parameters()), op.body.results().len());
    let stop = Builder::function(&types, |_, x| x[..carried].to_vec())?;
    let second = Case { branches: vec![stop.into(), op.body.clone()] };
    let body = Builder::try_function(&types, |builder, x| {
        let next = [&builder.inline(&op.body, x)?[..], &x[carried..]].concat();
        let goes_on = builder.inline(&op.condition, &next)?[0].convert(ElementType::I32);
        Ok(builder.try_add(second, &[&[goes_on], &next[..]].concat())?.into_vec())
    })?;
    Ok(While { body: body.into(), ..op })
}
