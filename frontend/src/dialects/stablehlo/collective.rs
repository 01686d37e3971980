//! Collectives on one device, where they move nothing, and the ops that need more than one.

use hlo::{ElementType, Result, Tensor, require};

use super::reduction::{combined_types, promote, scalars};
use crate::dialects::Quantized::Own;
use crate::dialects::{Lowering, many, one, pass_through, refused};
use crate::lower::{Source, Tensors};
use crate::source::Attribute;

const NEEDS_HOST: &str = "it exchanges data with a host or another device";
const NEEDS_STREAMS: &str = "it overlaps communication between devices";

pub const OPS: &[Lowering] = &[
    one("replica_id", device_number),
    one("partition_id", device_number),
    many("all_gather", |op| unchanged(op, &["all_gather_dim"])).quantized(Own),
    many("all_to_all", all_to_all).quantized(Own),
    many("collective_broadcast", |op| unchanged(op, &[])).quantized(Own),
    many("cross-replica-sum", |op| unchanged(op, &[])).quantized(Own),
    many("all_reduce", |op| reduced(op, &[])).quantized(Own),
    many("collective_reduce", |op| reduced(op, &[])).quantized(Own),
    many("reduce_scatter", |op| reduced(op, &["scatter_dimension"])).quantized(Own),
    many("collective_permute", permute).quantized(Own),
    refused("infeed", NEEDS_HOST),
    refused("outfeed", NEEDS_HOST),
    refused("send", NEEDS_HOST),
    refused("recv", NEEDS_HOST),
    refused("async_start", NEEDS_STREAMS),
    refused("async_done", NEEDS_STREAMS),
];

fn device_number<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    op.operands().map(|[]| op.builder.integer(ElementType::U32, 0))
}

pub fn one_device(devices: &[i64]) -> Result<()> {
    require!(
        devices.iter().all(|&device| device == 0),
        "collectives over several devices are not supported, and this one names {devices:?}"
    );
    Ok(())
}

/// Checks the groups and the attributes that name `axes`, and returns how many operands are data.
fn data_operands(op: &Source, axes: &[&str]) -> Result<usize> {
    let kind = "a matrix of devices: groups from a mesh of several devices are not supported";
    let groups = op.required("replica_groups", kind, Attribute::rows)?;
    // -1 pads groups of unequal sizes.
    let devices: Vec<_> = groups.into_iter().flatten().filter(|&device| device != -1).collect();
    one_device(&devices)?;
    require!(devices.len() <= 1, "expected each device once in `replica_groups`");
    if op.flag_or("use_global_device_ids", false)? {
        let channel = op.dictionary("channel_handle")?.integer("handle")?;
        require!(channel > 0, "expected a positive channel with `use_global_device_ids`");
    }
    let count = op.operands.len().saturating_sub(op.flag_or("has_dynamic_root", false)?.into());
    require!(count > 0, "expected at least one operand with data");
    if let Some(roots) = op.operands.get(count) {
        let expected = hlo::Type::new(ElementType::I32, &[count]);
        require!(roots.ty() == expected, "expected roots of type {expected}, found {}", roots.ty());
    }
    for name in axes {
        let axis = op.size(name)?;
        require!(
            op.operands[..count].iter().all(|x| axis < x.rank()),
            "`{name}` is out of range: {axis}"
        );
    }
    Ok(count)
}

fn unchanged<'b>(op: &Source<'b>, axes: &[&str]) -> Result<Tensors<'b>> {
    Ok(op.operands[..data_operands(op, axes)?].into())
}

fn all_to_all<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let results = unchanged(op, &["split_dimension", "concat_dimension"])?;
    require!(op.integer("split_count")? == 1, "collectives over several devices are not supported");
    Ok(results)
}

/// With nothing to combine, the region only decides the type.
fn reduced<'b>(op: &Source<'b>, axes: &[&str]) -> Result<Tensors<'b>> {
    let (count, [region]) = (data_operands(op, axes)?, op.source_regions()?);
    let ty = combined_types(op, region, 1)?[0];
    let results: Tensors = (0..count).map(|i| promote(op, i, ty)).collect::<Result<_>>()?;
    op.region(&scalars(&[results[0]; 2]))?;
    Ok(results)
}

fn permute<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let pairs = op.required("source_target_pairs", "a matrix of devices", Attribute::rows)?;
    pairs.iter().try_for_each(|pair| one_device(pair))?;
    let results = pass_through(op)?;
    match &pairs[..] {
        [] => Ok(results.iter().map(|x| op.builder.zeros(x.ty())).collect()),
        [pair] if pair.len() == 2 => Ok(results),
        _ => Err(hlo::Error::new("expected distinct pairs of a source and a target (C1 to C3)")),
    }
}
