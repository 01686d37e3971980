//! Steps with regions that are random programs themselves.

use hlo::ops::{Case, Map, While};
use hlo::{Builder, ElementType, Region, Tensor, Type};

use super::generator::{Generator, Step};
use super::indexing::update;

pub const STEPS: &[(usize, Step)] = &[(5, repeat), (3, branch), (1, map)];

const MAX_DEPTH: usize = 2;

/// A region over `parameters` that takes a few steps and then returns what `finish` chooses.
fn region(
    outer: &Generator,
    parameters: &[Type],
    limit: usize,
    finish: impl for<'r> FnOnce(&Generator<'r>, &[Tensor<'r>]) -> Vec<Tensor<'r>>,
) -> Region {
    let builder = Builder::new();
    let g = Generator::new(&builder, outer.source, limit, outer.depth + 1);
    let parameters = builder.parameters(parameters);
    parameters.iter().for_each(|&x| _ = g.offer(x));
    g.run(g.source.size(0..=4));
    builder.finish(&finish(&g, &parameters)).unwrap().into()
}

/// A value of the type of `old`: itself, an update of it, a function of it, or something else.
fn successor<'b>(g: &Generator<'b>, old: Tensor<'b>) -> Tensor<'b> {
    let new = match g.source.below(10) {
        0 => old,
        1..5 => update(g, old),
        5 | 6 => old + g.of_type(&old.fixed_ty()),
        7 => old.reverse(&g.source.axes(old.rank())),
        _ => g.of_type(&old.fixed_ty()),
    };
    g.offer(new);
    new
}

/// Some values, among which neighbours often have one type or are the same.
fn arguments<'b>(g: &Generator<'b>) -> Option<Vec<Tensor<'b>>> {
    let mut values = vec![(g.depth < MAX_DEPTH).then(|| g.any())?];
    for last in 0..g.source.below(4) {
        values.push(if g.source.percent(40) {
            g.of_type(&values[last].fixed_ty())
        } else {
            g.any()
        });
    }
    Some(values)
}

fn types(values: &[Tensor]) -> Vec<Type> {
    values.iter().map(|x| x.fixed_ty()).collect()
}

/// Operands: a counter, the carried values, the fixed ones, and the counter's limit.
fn repeat(g: &Generator) -> Option<()> {
    let values = arguments(g)?;
    let (carried, counter) =
        (g.source.size(1..=values.len()), g.source.pick(&[ElementType::I32, ElementType::I64]));
    let limit = if g.source.percent(70) {
        g.builder.integer(counter, g.source.pick(&[0, 1, 2, 3, 3, 5]))
    } else {
        g.of_type(&Type::scalar(counter)).min(4)
    };
    let operands = [&[g.builder.integer(counter, 0)], &values[..], &[limit]].concat();
    let condition =
        Builder::function(&types(&operands), |_, x| vec![x[0].lt(x[x.len() - 1])]).ok()?.into();
    let body = region(g, &types(&operands), g.limit, |g, x| {
        [x[0] + 1].into_iter().chain(x[1..=carried].iter().map(|&old| successor(g, old))).collect()
    });
    g.builder
        .try_add(While { condition, body }, &operands)
        .unwrap()
        .into_iter()
        .try_for_each(|x| g.offer(x))
}

fn branch(g: &Generator) -> Option<()> {
    let values = arguments(g)?;
    let results = g.source.size(1..=values.len());
    let branch = |_| {
        region(g, &types(&values), g.limit, |g, x| {
            x[..results].iter().map(|&old| successor(g, old)).collect()
        })
    };
    let case = Case { branches: (0..g.source.size(1..=3)).map(branch).collect() };
    let index = g.of_type(&Type::scalar(ElementType::I32)) % 3;
    g.builder
        .try_add(case, &[&[index], &values[..]].concat())
        .unwrap()
        .into_iter()
        .try_for_each(|x| g.offer(x))
}

fn map(g: &Generator) -> Option<()> {
    let x = Some(g.any()).filter(|x| x.len() < 100 && g.depth < MAX_DEPTH)?;
    let mut operands = vec![x, g.of_type(&x.fixed_ty().with_element(g.source.element()))];
    let mut parameters: Vec<_> = operands.iter().map(|x| Type::scalar(x.element())).collect();
    if g.source.percent(30) {
        operands.push(g.any());
        parameters.push(operands[2].fixed_ty());
    }
    let body =
        region(g, &parameters, 4, |g, x| vec![g.existing(|x| x.rank() == 0).unwrap_or(x[0])]);
    g.offer(g.builder.add(Map { inputs: 2, body }, &operands))
}
