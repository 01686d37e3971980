//! One function for devices that share memory. It does no work twice, and needs no collectives.

use super::partition::local_type;
use super::{Interface, Mark};
use crate::{Builder, Dims, Function, Result, Tensor};

/// Takes each block of each parameter once, in the order of [`super::Sharding::block`], and gives the results
/// likewise. The function must have no part that is written for one device.
pub fn merge(function: &Function, interface: &Interface) -> Result<Function> {
    let builder = Builder::new();
    let mut arguments = Vec::new();
    for (ty, sharding) in function.types(function.parameters()).iter().zip(&interface.parameters) {
        let (local, counts) = (local_type(ty, &sharding.tiling())?, sharding.counts());
        let mut blocks = builder.parameters(&vec![local; sharding.block_count()]);
        for (axis, &count) in counts.iter().enumerate().rev().filter(|pair| *pair.1 > 1) {
            blocks = blocks.chunks(count).map(|row| builder.concatenate(row, axis)).collect();
        }
        arguments.push(blocks[0]);
    }
    let mut results = Vec::new();
    for (whole, sharding) in
        unmarked(&builder, function, &arguments)?.into_iter().zip(&interface.results)
    {
        let (mut blocks, counts): (_, Dims) = (vec![whole], sharding.counts());
        for (axis, &count) in counts.iter().enumerate().filter(|pair| *pair.1 > 1) {
            let size = whole.dim(axis) / count;
            let cut = |x| {
                (0..count)
                    .map(move |block| Tensor::slice_axis(x, axis, block * size..(block + 1) * size))
            };
            blocks = blocks.into_iter().flat_map(cut).collect();
        }
        results.extend(blocks);
    }
    builder.finish(&results)
}

fn unmarked<'b>(
    builder: &'b Builder,
    function: &Function,
    arguments: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    builder.inline_with(function, arguments, |node, operands| {
        if let Some(mark) = node.op.extension::<Mark>() {
            return crate::ops::ExtensionOp::expand(mark, builder, operands);
        }
        let mut op = node.op.clone();
        for region in op.regions_mut() {
            let types = region.types(region.parameters());
            *region =
                Builder::try_function(&types, |inner, own| unmarked(inner, region, own))?.into();
        }
        Ok(builder.try_add(op, operands)?.into_vec())
    })
}
