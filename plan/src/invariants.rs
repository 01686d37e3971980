//! Separates the work that depends only on fixed parameters: a model's weights, or what a loop
//! does not change.

use hlo::ops::{Case, While, pick};
use hlo::{Builder, Function, Node, Op, Result, Tensor, Value};
use machine::tuning::memory::SLACK_BYTES;

use crate::ops::is_product;

/// How long a value must stay the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    /// Open sizes change from one to the next.
    Calls,
    Steps,
}

/// For each value, whether it depends on constants and fixed parameters alone. Loops and library
/// calls never count: done ahead of time, they could hang or fail where the program would not.
pub fn fixed_values(function: &Function, fixed: &[bool], over: Over) -> Vec<bool> {
    let mut is_fixed = vec![false; function.value_count()];
    function
        .parameters()
        .iter()
        .zip(fixed)
        .for_each(|(parameter, &fixed)| is_fixed[parameter.index()] = fixed);
    for node in function.nodes() {
        if let Op::Barrier(_) = node.op {
            let pairs = node.results().zip(&node.operands);
            pairs.for_each(|(result, x)| is_fixed[result.index()] = is_fixed[x.index()]);
            continue;
        }
        let is_total = !matches!(node.op, Op::While(_) | Op::Case(_) | Op::CustomCall(_));
        let is_closed = || node.op.open_size().is_none();
        // What has sizes from data must not pass the checks on them.
        let fixed = is_total
            && (is_closed() || over == Over::Steps)
            && !function.has_data_sizes(node)
            && node.operands.iter().all(|operand| is_fixed[operand.index()]);
        node.results().for_each(|result| is_fixed[result.index()] = fixed);
    }
    is_fixed
}

/// The computed values that are better kept than made again, and that the rest of the function uses.
fn worth_keeping(
    function: &Function,
    is_fixed: &[bool],
    is_late: impl Fn(&Node) -> bool,
) -> Vec<Value> {
    let mut source_bytes = vec![0usize; function.value_count()];
    let mut is_widened = vec![false; function.value_count()];
    let mut is_kept = vec![false; function.value_count()];
    function
        .parameters()
        .iter()
        .for_each(|&value| source_bytes[value.index()] = function.ty(value).bytes().hint());
    for node in
        function.nodes().iter().filter(|node| node.results().any(|value| is_fixed[value.index()]))
    {
        let sources = node
            .operands
            .iter()
            .fold(0usize, |sum, operand| sum.saturating_add(source_bytes[operand.index()]));
        for result in node.results() {
            let bytes = function.ty(result).bytes().hint();
            is_kept[result.index()] = match node.op {
                Op::Constant(_) | Op::Size(_) | Op::Iota(_) | Op::Bitcast(_) => false,
                ref op if is_product(op) => true,
                // Narrow weights are widened in each call, so that they stay narrow in memory.
                Op::Barrier(_) if node.operands.len() == 1 => !is_widened[node.operands[0].index()],
                _ => !node.op.is_view() && bytes <= sources.saturating_add(SLACK_BYTES),
            };
            let widens = matches!(node.op, Op::Convert(_))
                || node.operands.iter().any(|operand| is_widened[operand.index()]);
            is_widened[result.index()] = widens && !is_kept[result.index()];
            let is_stored = is_kept[result.index()]
                || node.operands.is_empty() && !matches!(node.op, Op::Iota(_));
            source_bytes[result.index()] = if is_stored { bytes } else { sources };
        }
    }

    let mut is_used = vec![false; function.value_count()];
    function.results().iter().for_each(|result| is_used[result.index()] = true);
    for node in function.nodes().iter().rev() {
        if is_late(node)
            || node.results().any(|value| is_used[value.index()] && !is_kept[value.index()])
        {
            node.operands.iter().for_each(|operand| is_used[operand.index()] = true);
        }
    }
    let computed = function.nodes().iter().flat_map(|node| node.results());
    computed.filter(|value| is_kept[value.index()] && is_used[value.index()]).collect()
}

/// A function in two parts.
pub struct Split {
    /// Takes the original parameters, and reads only fixed ones.
    pub early: Function,
    /// Takes the original parameters, and then the results of `early`.
    pub late: Function,
}

/// Splits a whole program. Its checks on fixed values are made early, and so only once.
pub fn split(function: &Function, fixed: &[bool]) -> Result<Split> {
    let is_fixed = fixed_values(function, fixed, Over::Calls);
    let is_early = |node: &Node| {
        matches!(&node.op, Op::Check(check) if check.is_optional())
            && node.operands.iter().all(|x| is_fixed[x.index()])
    };
    split_effects(function, &is_fixed, is_early)
}

fn split_effects(
    function: &Function,
    is_fixed: &[bool],
    is_early: impl Fn(&Node) -> bool,
) -> Result<Split> {
    let is_late = |node: &Node| node.op.has_side_effect() && !is_early(node);
    let kept = worth_keeping(function, is_fixed, is_late);
    let all: Vec<_> = function.parameters().iter().chain(&kept).copied().collect();
    Ok(Split {
        early: function.extract(function.parameters(), &kept, &is_early)?,
        late: function.extract(&all, function.results(), is_late)?,
    })
}

/// Builds a loop, with the invariant work of its body ahead of it.
pub fn hoist<'b>(
    condition: &Function,
    body: &Function,
    fixed: &[bool],
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let builder = operands[0].builder;
    let location = builder.location();
    // The loop may take no step, and then makes no check.
    let Split { early, late } =
        split_effects(body, &fixed_values(body, fixed, Over::Steps), |_| false)?;
    let operands = [operands, &builder.inline(&early, operands)?].concat();
    let condition = Builder::try_function(&late.types(late.parameters()), |inner, all| {
        inner.inline(condition, all)
    })?;

    // A weight that has been packed must not stay an operand, or it would be kept twice.
    let (in_condition, in_body) = (condition.use_counts(), late.use_counts());
    let is_needed = |&position: &usize| {
        position < late.results().len()
            || in_condition[condition.parameters()[position].index()]
                + in_body[late.parameters()[position].index()]
                > 0
    };
    let needed: Vec<_> = (0..operands.len()).filter(is_needed).collect();
    let op = While {
        condition: condition.with_parameters(&needed)?.into(),
        body: late.with_parameters(&needed)?.into(),
    };
    builder.set_location(location);
    Ok(builder.try_add(op, &pick(&operands, &needed))?.into_vec())
}

/// Builds a `case`, with the work of its branches on fixed operands ahead of it.
pub fn hoist_from_branches<'b>(
    index: Tensor<'b>,
    branches: &[Function],
    fixed: &[bool],
    given: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let (builder, mut operands, mut lates) = (index.builder, given.to_vec(), Vec::new());
    let location = builder.location();
    for branch in branches {
        let Split { early, late } =
            split_effects(branch, &fixed_values(branch, fixed, Over::Calls), |_| false)?;
        let first = operands.len();
        operands.extend(builder.inline(&early, given)?);
        lates.push((late, (0..given.len()).chain(first..operands.len()).collect::<Vec<_>>()));
    }
    let mut needed = Vec::new();
    for (late, positions) in &lates {
        let uses = late.use_counts();
        let pairs = late.parameters().iter().zip(positions);
        needed.extend(pairs.filter(|(x, _)| uses[x.index()] > 0).map(|(_, &position)| position));
    }
    needed.sort_unstable();
    needed.dedup();
    let types: Vec<_> = operands.iter().map(|x| x.ty()).collect();
    let branch = |(late, positions): &(Function, Vec<usize>)| {
        let whole = Builder::try_function(&types, |inner, all| {
            inner.set_location(location);
            inner.inline(late, &pick(all, positions))
        });
        Ok(whole?.with_parameters(&needed)?.into())
    };
    let op = Case { branches: lates.iter().map(branch).collect::<Result<_>>()? };
    builder.set_location(location);
    Ok(builder.try_add(op, &[&[index], &pick(&operands, &needed)[..]].concat())?.into_vec())
}
