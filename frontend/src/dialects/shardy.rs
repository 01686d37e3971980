//! Shardy's ops. With one device, each shard is the whole tensor, and their attributes are not read.

use hlo::devices::{Mark, Sharding, Split, Tiling};
use hlo::{Error, Result, Tensor, require};

use super::{Lowering, identity, many, pass_through, terminator};
use crate::lower::{Source, Tensors};
use crate::source::{Attribute, Type};

pub const OPS: &[Lowering] = &[
    many("sharding_constraint", constraint).syntax("% @skip").on_any_types(),
    many("reshard", constraint).syntax("% @skip").on_any_types(),
    identity("propagation_barrier").syntax("% allowed_direction = $allowed_direction"),
    many("sharding_group", |_| Ok(Default::default())).syntax("% group_id = $group_id :operands"),
    many("manual_computation", manual_computation)
        .syntax("( % ) in_shardings = @skip out_shardings = @skip manual_axes = @skip @region")
        .on_any_types(),
    many("named_computation", |op| op.inline_region())
        .syntax("@skip ( % ) (? in_shardings = @skip ?) (? out_shardings = @skip ?) @region")
        .on_any_types(),
    terminator("return"),
    // Module-level, where the reader takes it.
    many("mesh", |_| Ok(Default::default())).syntax("$sym_name = @skip :none"),
];

fn stated<'b>(op: &Source<'b>, name: &str) -> Result<&'b Attribute> {
    let unread = || Error::new("several devices need Shardy's shardings, in a portable artifact");
    op.op.attributes.get(name).ok_or_else(unread)
}

fn constrained<'b>(x: Tensor<'b>, splits: Vec<Option<Split>>) -> Tensor<'b> {
    if splits.iter().all(Option::is_none) {
        x
    } else {
        x.builder.add(Mark::Constraint(splits), &[x])
    }
}

/// Inside a program a tensor always has its full value, so to be unreduced asks nothing of it.
fn constraint<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let results = pass_through(op)?;
    let (&[x], 2..) = (&results[..], op.grid().partitions) else { return Ok(results) };
    let stated = stated(op, "sharding")?;
    let sharding = op.mesh(stated)?.sharding(stated, x.rank())?;
    Ok([if sharding.order.is_some() { x } else { constrained(x, sharding.splits) }][..].into())
}

/// How a tensor crosses the edge of a region that is written for one device.
struct Crossing {
    sharding: Sharding,
    /// All the axes that the region is written for.
    manual: Split,
    /// The part of each split that lies along those, and the rest.
    blocks: Tiling,
    inside: Vec<Option<Split>>,
}

fn crossings<'b>(
    op: &Source<'b>,
    name: &str,
    types: impl Iterator<Item = &'b Type>,
) -> Result<Vec<Crossing>> {
    let list = |name| {
        stated(op, name)?
            .list()
            .ok_or_else(|| Error::new(format!("expected `{name}` to be a list")))
    };
    let (shardings, types) = (list(name)?, Vec::from_iter(types));
    require!(shardings.len() == types.len(), "expected {} shardings in `{name}`", types.len());
    let crossing = |stated, rank| {
        let mesh = op.mesh(stated)?;
        let (sharding, manual) = (mesh.sharding(stated, rank)?, mesh.split(list("manual_axes")?)?);
        require!(
            sharding.order.is_none(),
            "a mesh with its devices in the order {:?} cannot have manual axes",
            mesh.devices
        );
        let cut = |split: &Option<Split>| match split.as_ref().map(|split| along(split, &manual)) {
            Some([blocks, rest]) => (blocks, Some(rest).filter(|rest| !rest.is_whole())),
            None => (Split::default(), None),
        };
        let (blocks, inside) = sharding.splits.iter().map(cut).unzip();
        Ok(Crossing { sharding, manual, blocks, inside })
    };
    let rank = |ty: &Type| Some(ty.as_tensor()?.dims.as_ref()?.len());
    shardings
        .iter()
        .zip(types)
        .filter_map(|(stated, ty)| Some(crossing(stated, rank(ty)?)))
        .collect()
}

/// The digits of `split` that `manual` has too, and the others.
fn along(split: &Split, manual: &Split) -> [Split; 2] {
    let (mut parts, mut rest) = ([Split::default(), Split::default()], split.clone());
    while let Some([digit, others]) = (2..=rest.count()).find_map(|count| rest.cut(count)) {
        let part = &mut parts[usize::from(!digit.overlaps(manual))];
        (*part, rest) = (Split::nested([&*part, &digit]), others);
    }
    parts
}

fn manual_computation<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    if op.grid().partitions == 1 {
        return op.inline_region();
    }
    let ([region], with) = (op.source_regions()?, op.collectives());
    let entering = crossings(op, "in_shardings", op.operand_types())?;
    let leaving = crossings(op, "out_shardings", op.result_types())?;
    require!(entering.len() == op.operands.len(), "expected tensors of known rank and tokens");
    let enter = |(&x, Crossing { sharding, manual, blocks, inside }): (&Tensor<'b>, Crossing)| {
        let x = op.add(Mark::Enter { blocks, manual: manual.clone() }, &[x])?;
        let spread = |x, (split, combine): &(Split, _)| {
            with.spread_along(x, &along(split, &manual)[0], *combine)
        };
        Ok(sharding.unreduced.iter().fold(constrained(x, inside), spread))
    };
    let arguments = op.operands.iter().zip(entering).map(enter).collect::<Result<_>>()?;
    let results = op.by_hand(|| op.run(op.scope, region, arguments))?;
    op.builder.set_location(op.op.location);
    let leave = |(x, Crossing { sharding, manual, blocks, inside }): (Tensor<'b>, Crossing)| {
        let reduce = |x, (split, combine): &(Split, _)| {
            with.reduce_along(x, &along(split, &manual)[0], *combine)
        };
        op.add(
            Mark::Leave(blocks),
            &[constrained(sharding.unreduced.iter().fold(x, reduce), inside)],
        )
    };
    results.into_iter().zip(leaving).map(leave).collect()
}
