//! Loops. One whose steps have a bound writes what the way back needs on tapes. Any other keeps
//! [checkpoints](super::checkpoints).

use super::branches::repeatable;
use super::checkpoints::Checkpoints;
use super::residuals::{self, Source};
use super::steps::Steps;
use super::{Cotangents, Flow, Pass, Step, chosen, has_slope, or_zeros, placed};
use crate::ElementType::I64;
use crate::ops::While;
use crate::{Builder, Dim, Function, Op, Region, Result, Shape, Tensor, Value, require};

/// Tapes of up to so many bytes are used however small checkpoints would be. A loop that may end early clears
/// them in vain.
const MOST_TAPE_BYTES: usize = 1 << 31;
const MOST_SPARE_TAPE_BYTES: usize = 4 << 20;

/// What a loop leaves for the way back.
pub struct Record<'b> {
    /// For each operand, whether it has a cotangent in some step.
    carries: Vec<bool>,
    count: Tensor<'b>,
    stacks: Vec<Tensor<'b>>,
    memory: Memory,
    /// From the operands of a step, the items of the tapes and the cotangents of the step's results, to those of
    /// its operands.
    backward: Region,
    increments: Vec<Option<i64>>,
}

enum Memory {
    Tapes,
    /// With the loop's body.
    Checkpoints(Checkpoints, Region),
}

fn starts<'b>(stack: Tensor<'b>, position: Tensor<'b>) -> Vec<Tensor<'b>> {
    (0..stack.rank()).map(|axis| if axis == 0 { position } else { position.full_like(0) }).collect()
}

pub fn item<'b>(stack: Tensor<'b>, position: Tensor<'b>) -> Tensor<'b> {
    let mut sizes = stack.sizes();
    sizes[0] = Dim::ONE;
    stack.dynamic_slice(&starts(stack, position), &sizes).remove_axis(0)
}

pub fn with_item<'b>(stack: Tensor<'b>, position: Tensor<'b>, item: Tensor<'b>) -> Tensor<'b> {
    stack.dynamic_update_slice(item.insert_axis(0), &starts(stack, position))
}

/// As [`Builder::repeat`], for steps from `first` up to `end`.
pub fn repeat<'b>(
    [first, end]: [Tensor<'b>; 2],
    carried: &[Tensor<'b>],
    fixed: &[Tensor<'b>],
    body: impl for<'r> FnOnce(Tensor<'r>, &[Tensor<'r>], &[Tensor<'r>]) -> Result<Vec<Tensor<'r>>>,
) -> Result<Vec<Tensor<'b>>> {
    let operands = [&[first], carried, fixed, &[end]].concat();
    let (types, last) = (Vec::from_iter(operands.iter().map(|x| x.ty())), operands.len() - 1);
    let condition = Builder::function(&types, |_, x| vec![x[0].lt(x[last])])?.into();
    let body = Builder::try_function(&types, |inner, x| {
        inner.set_location(first.builder.location());
        Ok([vec![x[0] + 1], body(x[0], &x[1..=carried.len()], &x[carried.len() + 1..last])?]
            .concat())
    })?;
    Ok(first.builder.try_add(While { condition, body: body.into() }, &operands)?[1..].to_vec())
}

/// From a step's operands and the cotangents of its results, to those results and the cotangents of its operands.
fn both_ways(flow: &Flow, body: &Region, carries: &[bool]) -> Result<Function> {
    let (types, wanted) = (body.types(body.parameters()), &carries[..body.results().len()]);
    require!(
        chosen(&types, carries).iter().all(|ty| has_slope(ty.element)),
        "no gradient passes through quantized integers: use the float model"
    );
    Builder::try_function(&[&types[..], &chosen(&types, wanted)].concat(), |builder, parameters| {
        let (x, g) = parameters.split_at(types.len());
        let pass = Pass::forward(flow, builder, body, x, carries, wanted)?;
        let results = pass.results();
        let found = Vec::from_iter(
            pass.backward(&placed(g, wanted))?.into_iter().zip(x).map(|(g, &x)| or_zeros(g, x)),
        );
        Ok([results, chosen(&found, carries)].concat())
    })
}

/// Adds the loop, and returns its results too.
pub fn record<'b>(
    flow: &Flow,
    op: &While,
    operands: &[Tensor<'b>],
    carries: &[bool],
) -> Result<(Vec<Tensor<'b>>, Record<'b>)> {
    let (builder, carried) = (operands[0].builder, op.body.results().len());
    let plain = While {
        condition: flow.unmarked.region(&op.condition)?,
        body: flow.unmarked.region(&op.body)?,
    };
    let (steps, step) = (Steps::of(&plain, operands)?, both_ways(flow, &op.body, carries)?);
    let (own, cotangents) = step.parameters().split_at(operands.len());
    let (results, wanted) = step.results().split_at(carried);
    let source = |position: usize| match steps.increments.get(position) {
        Some(Some(_)) => Source::Derived,
        Some(None) => Source::Forward,
        None if position < operands.len() => Source::Fixed,
        None => Source::Cotangent,
    };
    let sources = Vec::from_iter((0..step.parameters().len()).map(source));
    // What has a size that the step defines cannot be stacked, so such a step is made again.
    let defines_sizes = step
        .nodes()
        .iter()
        .any(|node| matches!(&node.op, Op::Check(check) if check.defines.is_some()));
    let taped = if defines_sizes {
        own[..carried].to_vec()
    } else {
        residuals::choose(&step, &sources, wanted)
    };

    let bytes = |values: &[Value]| {
        values.iter().map(|&x| step.ty(x).bytes().hint()).fold(0, usize::saturating_add)
    };
    let checkpoints = Checkpoints::new(bytes(&own[..carried]), steps.most);
    let allowed = if steps.is_exact { MOST_TAPE_BYTES } else { MOST_SPARE_TAPE_BYTES };
    let allowed = allowed.max(checkpoints.count().saturating_mul(bytes(&own[..carried])));
    let length = steps.most.filter(|most| most.hint().saturating_mul(bytes(&taped)) <= allowed);
    let length = length.map(|most| most.max(1)).or(taped.is_empty().then_some(Dim::ONE));
    let (memory, stacked, forward, backward) = if length.is_some() {
        let inputs = [own, &taped, cotangents].concat();
        let is_kept = |node: &crate::Node| defines_sizes && matches!(node.op, Op::Check(_));
        let backward = step.extract(&inputs, wanted, is_kept)?;
        let is_early = depending_on(&step, cotangents);
        let has_effect = |node: &crate::Node| {
            node.op.has_side_effect() && !node.operands.iter().any(|x| is_early[x.index()])
        };
        let forward = step.extract(own, &[results, &taped].concat(), has_effect)?;
        (Memory::Tapes, &taped[..], forward, repeatable(&backward, backward.results())?)
    } else {
        let forward = plain.body.extract(
            plain.body.parameters(),
            &[plain.body.results(), &plain.body.parameters()[..carried]].concat(),
            |node| node.op.has_side_effect(),
        )?;
        let again = repeatable(&plain.body, plain.body.results())?;
        (
            Memory::Checkpoints(checkpoints, again),
            &own[..carried],
            forward,
            repeatable(&step, wanted)?,
        )
    };

    let length = length.unwrap_or(checkpoints.count().into());
    let stack = |&x: &Value| {
        builder.zeros(Shape::new(step.ty(x).element, &[&[length], &step.ty(x).dims[..]].concat()))
    };
    let added =
        Vec::from_iter([builder.integer(I64, 0)].into_iter().chain(stacked.iter().map(stack)));
    let all = [&added[..], operands].concat();
    let types = Vec::from_iter(all.iter().map(|x| x.ty()));
    let condition = Builder::try_function(&types, |inner, x| {
        inner.inline(&plain.condition, &x[added.len()..])
    })?;
    let body = Builder::try_function(&types, |inner, x| {
        let mut results = inner.inline(&forward, &x[added.len()..])?;
        let position = if let Memory::Checkpoints(checkpoints, _) = memory {
            checkpoints.slot(x[0])
        } else {
            x[0]
        };
        let stacks = x[1..]
            .iter()
            .zip(results.split_off(carried))
            .map(|(&stack, y)| with_item(stack, position, y));
        Ok([x[0] + 1].into_iter().chain(stacks).chain(results).collect())
    })?;
    let mut stacks =
        builder.try_add(While { condition: condition.into(), body: body.into() }, &all)?.into_vec();
    let (results, counted) = (stacks.split_off(added.len()), stacks.remove(0));
    let count =
        steps.most.filter(|_| steps.is_exact).map_or(counted, |most| builder.size(I64, most));
    Ok((
        results,
        Record {
            carries: carries.into(),
            count,
            stacks,
            memory,
            backward,
            increments: steps.increments,
        },
    ))
}

/// For each value, whether it depends on one of these.
fn depending_on(function: &Function, sources: &[Value]) -> Vec<bool> {
    let mut depends = vec![false; function.value_count()];
    sources.iter().for_each(|x| depends[x.index()] = true);
    for node in function.nodes() {
        let flag = node.operands.iter().any(|x| depends[x.index()]);
        node.results().for_each(|y| depends[y.index()] = flag);
    }
    depends
}

impl<'b> Record<'b> {
    pub fn reverse(self, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
        let Self { carries, count, stacks, memory, backward, increments } = self;
        let (carried, operands) = (step.y.len(), step.x.len());
        let last =
            step.x.iter().enumerate().map(|(n, &x)| or_zeros(step.g.get(n).copied().flatten(), x));
        let cotangents = chosen(&Vec::from_iter(last), &carries);
        let (passed, total) = (chosen(&step.y, &carries).len(), cotangents.len());
        // Checkpoints change on the way back, and tapes do not.
        let changing = if let Memory::Checkpoints(..) = memory { stacks.len() } else { 0 };
        if changing > 0 {
            Checkpoints::check(count);
        }
        let state = [&cotangents, &stacks[..changing]].concat();
        let fixed = [&[count], &step.x[..], &stacks[changing..]].concat();
        let found = repeat([count.full_like(0), count], &state, &fixed, |done, state, fixed| {
            let (position, (first, tapes)) = (fixed[0] - 1 - done, fixed[1..].split_at(operands));
            let (cotangents, mut slots) = (&state[..total], state[total..].to_vec());
            let mut arguments = first.to_vec();
            match &memory {
                Memory::Tapes => {
                    for (x, increment) in arguments.iter_mut().zip(&increments) {
                        *x = increment
                            .map_or(*x, |increment| *x + position.convert(x.element()) * increment);
                    }
                    arguments.extend(tapes.iter().map(|&tape| item(tape, position)));
                }
                Memory::Checkpoints(checkpoints, body) => {
                    let values = checkpoints.restore(
                        body,
                        &mut slots,
                        &first[carried..],
                        position,
                        done.eq(0),
                    )?;
                    arguments[..carried].copy_from_slice(&values);
                }
            }
            let mut next =
                done.builder.inline(&backward, &[&arguments, &cotangents[..passed]].concat())?;
            next[passed..]
                .iter_mut()
                .zip(&cotangents[passed..])
                .for_each(|(term, &sum)| *term = sum + *term);
            Ok([next, slots].concat())
        })?;
        Ok(placed(&found, &carries))
    }
}
