//! The elements that the lanes of a vector stand for.

use hlo::ops::{pick, reshape_groups};
use hlo::{Dim, Sizes};

use crate::{Index, Terms};

/// Indices into any shape with the right number of elements. They are converted only when an op
/// needs its own axes, so reshapes between element-wise ops cost nothing.
#[derive(Clone, Debug)]
pub struct Point {
    dims: Sizes,
    indices: Vec<Index>,
    /// Row-major.
    pub position: Index,
    /// How many lanes count. One means that the point is uniform.
    pub lanes: usize,
}

impl Point {
    pub fn new(dims: &[Dim], mut indices: Vec<Index>, lanes: usize) -> Self {
        debug_assert_eq!(dims.len(), indices.len());
        if lanes == 1 {
            indices.iter_mut().for_each(|index| index.lane = Dim::ZERO);
        }
        let position = Index::linear(&indices, dims);
        Self {
            dims: dims.into(),
            indices,
            lanes: if position.lane == 0 { 1 } else { lanes },
            position,
        }
    }

    /// The point of a result that has only the `kept` axes.
    pub fn kept(dims: &[Dim], kept: &[usize], indices: &[Index], lanes: usize) -> Self {
        Self::new(
            &pick(dims, kept),
            kept.iter().map(|&axis| indices[axis].clone()).collect(),
            lanes,
        )
    }

    pub fn fixed(dims: &[Dim], position: usize) -> Self {
        Self::new(dims, coordinates(dims, position).iter().map(|&index| index.into()).collect(), 1)
    }

    pub fn scalar() -> Self {
        Self::fixed(&[], 0)
    }

    pub fn moved(&self, axis: usize, distance: impl Into<Dim>) -> Self {
        let mut indices = self.indices.clone();
        indices[axis].constant += distance;
        Self::new(&self.dims, indices, self.lanes)
    }

    pub fn lane(&self, lane: Dim) -> Self {
        Self::new(&self.dims, self.indices.iter().map(|index| index.at_lane(lane)).collect(), 1)
    }

    /// The indices into another shape, if the lanes are evenly spaced on each of its axes.
    pub fn indices_in(&self, dims: &[Dim], terms: &mut impl Terms) -> Option<Vec<Index>> {
        if dims == self.dims.as_slice() {
            return Some(self.indices.clone());
        }
        let mut indices = vec![Index::zero(); dims.len()];
        for (from, to) in reshape_groups(&self.dims, dims) {
            let position = Index::linear(&self.indices[from.clone()], &self.dims[from]);
            indices.splice(to.clone(), terms.delinearize(&position, &dims[to], self.lanes)?);
        }
        Some(indices)
    }
}
/// The indices of a position. Of open sizes it can only be the first.
pub fn coordinates(dims: &[Dim], position: usize) -> Sizes {
    let (mut indices, mut position) = (Sizes::from(dims), Dim::from(position));
    for index in indices.iter_mut().rev() {
        (*index, position) = (position % *index, position / *index);
    }
    indices
}
