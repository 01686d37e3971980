//! Collectives, and the ops that need a host. On one device a collective moves nothing.

use hlo::devices::{Grid, Groups};
use hlo::ops::Map;
use hlo::{ElementType, Error, Result, Tensor, require};

use super::reduction::{combined_types, promote, scalars};
use crate::dialects::Quantized::Own;
use crate::dialects::{Lowering, many, one, pass_through, refused};
use crate::lower::{Source, Tensors};
use crate::source::Attribute;

const NEEDS_HOST: &str = "it exchanges data with a host or another device";
const NEEDS_STREAMS: &str = "it overlaps communication between devices";

pub const OPS: &[Lowering] = &[
    one("replica_id", |op| op.operands().map(|[]| op.collectives().number / op.grid().partitions)),
    one("partition_id", |op| {
        op.operands().map(|[]| op.collectives().number % op.grid().partitions)
    }),
    many("all_gather", all_gather).quantized(Own),
    many("all_to_all", all_to_all).quantized(Own),
    many("collective_broadcast", broadcast).quantized(Own),
    many("cross-replica-sum", sum).quantized(Own),
    many("all_reduce", |op| reduced(op, Reduction::All)).quantized(Own),
    many("collective_reduce", |op| reduced(op, Reduction::ToRoot)).quantized(Own),
    many("reduce_scatter", |op| reduced(op, Reduction::Scattered)).quantized(Own),
    many("collective_permute", permute).quantized(Own),
    refused("infeed", NEEDS_HOST),
    refused("outfeed", NEEDS_HOST),
    refused("send", NEEDS_HOST),
    refused("recv", NEEDS_HOST),
    refused("async_start", NEEDS_STREAMS),
    refused("async_done", NEEDS_STREAMS),
];

pub fn one_device(devices: &[i64]) -> Result<()> {
    require!(
        devices.iter().all(|&device| device == 0),
        "collectives over several devices are not supported, and this one names {devices:?}"
    );
    Ok(())
}

/// What the numbers in an op's groups count.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    Replicas,
    Partitions,
    /// Each stands for all its partitions.
    WholeReplicas,
    Devices,
}

impl Numbering {
    /// `on_channel` is that of an op with a channel and no global numbers.
    fn of(op: &Source, on_channel: Self) -> Result<Self> {
        let has_channel = op.get("channel_handle").is_some()
            && op.dictionary("channel_handle")?.integer_or("handle", 0)? > 0;
        let is_global = op.flag_or("use_global_device_ids", false)?;
        require!(
            has_channel || !is_global,
            "expected a positive channel with `use_global_device_ids`"
        );
        Ok(match (is_global, has_channel) {
            (true, _) => Self::Devices,
            (_, true) => on_channel,
            _ => Self::Replicas,
        })
    }

    fn count(self, grid: Grid) -> usize {
        match self {
            Self::Replicas | Self::WholeReplicas => grid.replicas,
            Self::Partitions => grid.partitions,
            Self::Devices => grid.devices(),
        }
    }

    /// The lists of devices that lists of such numbers stand for.
    fn expand(self, grid: Grid, lists: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
        let (Grid { replicas, partitions }, count) = (grid, self.count(grid));
        if let Some(list) = lists.iter().find(|list| list.iter().any(|&number| number >= count)) {
            return Err(Error::new(match grid.devices() {
                1 => format!(
                    "collectives over several devices need the JAX back end, and this one names {list:?}"
                ),
                _ => format!("expected numbers below {count}, found {list:?}"),
            }));
        }
        let each = |copies: usize, device: &dyn Fn(usize, usize) -> usize| {
            let copy = |copy| {
                lists.iter().map(move |list| list.iter().map(|&own| device(copy, own)).collect())
            };
            (0..copies).flat_map(copy).collect()
        };
        Ok(match self {
            Self::Replicas => {
                each(partitions, &|partition, replica| replica * partitions + partition)
            }
            Self::Partitions => {
                each(replicas, &|replica, partition| replica * partitions + partition)
            }
            Self::Devices => lists.into(),
            Self::WholeReplicas => {
                let members = |list: &Vec<usize>| {
                    (0..partitions)
                        .flat_map(|own| list.iter().map(move |replica| replica * partitions + own))
                        .collect()
                };
                lists.iter().map(members).collect()
            }
        })
    }
}

/// -1 pads rows of unequal lengths.
fn rows(op: &Source, name: &str) -> Result<Vec<Vec<usize>>> {
    let rows = op.required(name, "a matrix of devices", Attribute::rows)?;
    let numbers = |row: &crate::source::Integers| {
        Vec::from_iter(row.iter().filter(|&&own| own != -1).map(|&own| own as usize))
    };
    Ok(rows.iter().map(numbers).filter(|row| !row.is_empty()).collect())
}

fn are_distinct(numbers: impl Iterator<Item = usize>) -> bool {
    let mut seen = rustc_hash::FxHashSet::default();
    numbers.into_iter().all(|number| seen.insert(number))
}

fn groups(op: &Source, on_channel: Numbering) -> Result<Groups> {
    let (grid, numbering) = (op.grid(), Numbering::of(op, on_channel)?);
    let mut lists =
        match op.op.attributes.get("replica_groups").filter(|own| own.dictionary().is_some()) {
            Some(axes) => op.mesh(axes)?.groups(axes, grid.partitions)?,
            None => rows(op, "replica_groups")?,
        };
    if lists.is_empty() {
        lists.push((0..numbering.count(grid)).collect());
    }
    let lists = numbering.expand(grid, &lists)?;
    require!(
        are_distinct(lists.iter().flatten().copied()),
        "expected each device once in `replica_groups`"
    );
    Ok(Groups::new(grid.devices(), lists))
}

fn even_groups(op: &Source, on_channel: Numbering) -> Result<Groups> {
    let groups = groups(op, on_channel)?;
    require!(
        groups.are_even(),
        "expected `replica_groups` to hold all devices, in groups of one size"
    );
    Ok(groups)
}

/// The operands with data, and a root for each if the op has those.
fn data<'o, 'b>(op: &'o Source<'b>) -> Result<(&'o [Tensor<'b>], Option<Tensor<'b>>)> {
    let count = op.operands.len().saturating_sub(op.flag_or("has_dynamic_root", false)?.into());
    require!(count > 0, "expected at least one operand with data");
    let (roots, expected) =
        (op.operands.get(count).copied(), hlo::Type::new(ElementType::I32, &[count]));
    if let Some(roots) = roots {
        require!(roots.ty() == expected, "expected roots of type {expected}, found {}", roots.ty());
    }
    Ok((&op.operands[..count], roots))
}

/// An axis of every operand, which is to be cut into so many equal parts.
fn axis(op: &Source, name: &str, parts: usize) -> Result<usize> {
    let axis = op.size(name)?;
    for x in data(op)?.0 {
        require!(axis < x.rank(), "`{name}` is out of range: {axis}");
        require!(
            x.size(axis).is_multiple_of(parts),
            "{parts} devices cannot share axis {axis} of {} evenly",
            x.ty()
        );
    }
    Ok(axis)
}

fn all_gather<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (groups, axis) =
        (even_groups(op, Numbering::WholeReplicas)?, axis(op, "all_gather_dim", 1)?);
    Ok(op.operands.iter().map(|&x| op.collectives().all_gather(x, axis, &groups)).collect())
}

fn all_to_all<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let groups = even_groups(op, Numbering::Partitions)?;
    let (count, size) = (op.size("split_count")?, groups.size());
    require!(
        count == size,
        "expected `split_count` to be the {size} devices of a group, found {count}"
    );
    let axes = [axis(op, "split_dimension", count)?, axis(op, "concat_dimension", 1)?];
    Ok(op.operands.iter().map(|&x| op.collectives().all_to_all(x, axes, &groups)).collect())
}

fn broadcast<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (groups, (operands, roots), with) =
        (groups(op, Numbering::Partitions)?, data(op)?, op.collectives());
    let one = |(number, &x): (usize, &Tensor<'b>)| match roots {
        Some(roots) => with.broadcast_from(x, roots.index_axis(0, number), &groups),
        None => with.broadcast(x, &groups),
    };
    Ok(operands.iter().enumerate().map(one).collect())
}

fn sum<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let groups = groups(op, Numbering::Replicas)?;
    Ok(data(op)?
        .0
        .iter()
        .map(|&x| op.collectives().all_reduce(x, &groups, &|a, b| a + b))
        .collect())
}

enum Reduction {
    All,
    /// The other devices get zeros.
    ToRoot,
    Scattered,
}

fn reduced<'b>(op: &Source<'b>, reduction: Reduction) -> Result<Tensors<'b>> {
    let (groups, (operands, roots), with) =
        (groups(op, Numbering::WholeReplicas)?, data(op)?, op.collectives());
    let ([region], count) = (op.source_regions()?, operands.len());
    let ty = combined_types(op, region, 1)?[0];
    let promoted: Tensors = (0..count).map(|i| promote(op, i, ty)).collect::<Result<_>>()?;
    let (body, captures) = op.region(&scalars(&[promoted[0]; 2]))?;
    let combine = |a: Tensor<'b>, b| match body.as_binary() {
        Some(binary) => a.binary(binary, b),
        None => op
            .builder
            .add(Map { inputs: 2, body: body.clone() }, &[&[a, b], &captures[..]].concat()),
    };
    let one = |(number, x): (usize, Tensor<'b>)| match reduction {
        Reduction::All => Ok(with.all_reduce(x, &groups, &combine)),
        Reduction::ToRoot => {
            let root = roots
                .map_or(op.builder.integer(ElementType::I32, 0), |all| all.index_axis(0, number));
            let is_root = with.rank(&groups).eq(root.clamp(0, groups.size().max(1) - 1));
            Ok(is_root.select(with.all_reduce(x, &groups, &combine), op.builder.zeros(x.ty())))
        }
        Reduction::Scattered => {
            let (groups, axis) = (
                even_groups(op, Numbering::WholeReplicas)?,
                axis(op, "scatter_dimension", groups.size())?,
            );
            Ok(with.reduce_scatter(x, axis, &groups, &combine))
        }
    };
    promoted.into_iter().enumerate().map(one).collect()
}

fn permute<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let pairs = Numbering::of(op, Numbering::Partitions)?
        .expand(op.grid(), &rows(op, "source_target_pairs")?)?;
    require!(
        pairs.iter().all(|pair| pair.len() == 2)
            && (0..2).all(|side| are_distinct(pairs.iter().map(|pair| pair[side]))),
        "expected distinct pairs of a source and a target (C1 to C3)"
    );
    let mut sources = vec![None; op.grid().devices()];
    pairs.iter().for_each(|pair| sources[pair[1]] = Some(pair[0]));
    Ok(pass_through(op)?
        .into_iter()
        .map(|x| op.collectives().permute(x, |device| sources[device]))
        .collect())
}
