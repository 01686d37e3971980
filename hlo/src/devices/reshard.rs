//! A device's block of a tensor, and the ways from one tiling to another.

use super::{Collectives, Groups, Split, Tiling};
use crate::ops::Binary;
use crate::{Dims, Tensor};

#[derive(Clone)]
pub struct Block<'b> {
    pub local: Tensor<'b>,
    pub tiling: Tiling,
}

impl<'b> Block<'b> {
    pub fn whole(local: Tensor<'b>) -> Self {
        Self { local, tiling: vec![Split::default(); local.rank()] }
    }

    /// Those of the whole tensor.
    pub fn dims(&self) -> Dims {
        self.local
            .dims()
            .iter()
            .zip(&self.tiling)
            .map(|(size, split)| size * split.count())
            .collect()
    }

    /// The tiling that has the `wished` splits where they are even, and keeps of the others what it can.
    pub fn granted(&self, wished: &[Option<Split>]) -> Tiling {
        let is_free = |own: &Split| wished.iter().flatten().all(|other| !own.overlaps(other));
        let choose = |((wish, own), size): ((&Option<Split>, &Split), usize)| {
            let [first, _] = match wish {
                Some(wish) => wish.finest_cut(|first| size.is_multiple_of(first.count())),
                None => own.finest_cut(is_free),
            };
            first
        };
        wished.iter().zip(&self.tiling).zip(self.dims()).map(choose).collect()
    }
}

impl<'b> Collectives<'b> {
    pub(super) fn groups(self, split: &Split) -> Groups {
        Groups::along(self.devices, split)
    }

    pub(super) fn reshard(self, block: &Block<'b>, tiling: &[Split]) -> Tensor<'b> {
        // Past what they have in common, an axis is gathered along one split and cut along the other.
        let remainders = |(from, to): (&Split, &Split)| {
            let [common, gathered] = from.finest_cut(|first| to.within(first).is_some());
            (gathered, to.within(&common).unwrap_or_default())
        };
        let (gathered, mut cut): (Vec<_>, Vec<_>) =
            block.tiling.iter().zip(tiling).map(remainders).unzip();
        let mut x = block.local;
        for (axis, split) in gathered.iter().enumerate().filter(|(_, split)| !split.is_whole()) {
            let takes_over = |&other: &usize| cut[other] == *split && gathered[other].is_whole();
            x = match (0..cut.len()).find(takes_over) {
                Some(other) => {
                    cut[other] = Split::default();
                    self.all_to_all(x, [other, axis], &self.groups(split))
                }
                None => self.all_gather(x, axis, &self.groups(split)),
            };
        }
        if cut.iter().all(Split::is_whole) {
            return x;
        }
        let sizes =
            Dims::from_iter(x.dims().iter().zip(&cut).map(|(size, split)| size / split.count()));
        let start = |(split, &size): (&Split, &usize)| {
            self.coordinate(split).convert(crate::ElementType::I64) * size
        };
        x.dynamic_slice(&Vec::from_iter(cut.iter().zip(&sizes).map(start)), &sizes)
    }

    /// Combines the values along a split.
    pub fn reduce_along(self, x: Tensor<'b>, split: &Split, op: Binary) -> Tensor<'b> {
        match split.is_whole() {
            true => x,
            false => self.all_reduce(x, &self.groups(split), &|total, next| total.binary(op, next)),
        }
    }

    /// Values along a split that [`Self::reduce_along`] combines into `x`.
    pub fn spread_along(self, x: Tensor<'b>, split: &Split, op: Binary) -> Tensor<'b> {
        match op.identity(x.element()).filter(|_| !split.is_whole()) {
            Some(identity) => {
                let identity = x.builder.constant(crate::Literal::from_bits(x.element(), identity));
                self.coordinate(split).eq(0).select(x, identity)
            }
            None => x,
        }
    }
}
