//! The axes of a kernel's loops, and which of them suit its lanes.

use std::ops::Range;

use hlo::{Axes, Dims};
use indices::{Index, Term};
use machine::CACHE_LINE;
use machine::tuning::loops::*;

use super::Tiler;
use super::probe::Probe;

/// The axes of a loop nest, after joining those that every access walks as one.
pub struct Domain {
    pub dims: Dims,
    /// For each axis, the innermost of the original ones that it joins.
    pub origins: Axes,
    is_reduced: Vec<bool>,
    /// For each access, its stride on each axis.
    strides: Vec<Vec<i64>>,
    /// For each axis, where a pad or concatenation changes sides.
    cuts: Vec<Vec<usize>>,
    /// For each axis, whether a gather finds a new start at each step along it.
    pub is_gathered: Vec<bool>,
    /// That of one element.
    pub cost: usize,
}

fn stride(index: &Index, axis: usize) -> i64 {
    index.terms.iter().find(|term| term.0 == Term(axis as u32)).map_or(0, |term| term.1)
}

/// The indices of an axis of length `len` at which one of `edges` is crossed.
fn cuts(edges: &[(Index, i64)], axis: usize, len: usize) -> Vec<usize> {
    let along =
        edges.iter().filter(|(index, _)| index.terms.len() == 1 && stride(index, axis) != 0);
    let crossing = along.map(|(index, edge)| match index.terms[0].1 {
        factor @ 1.. => (edge - index.constant + factor - 1).div_euclid(factor),
        factor => (index.constant - edge).div_euclid(-factor) + 1,
    });
    let mut cuts: Vec<_> =
        crossing.filter(|cut| (1..len as i64).contains(cut)).map(|cut| cut as usize).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

impl Tiler<'_> {
    /// `touch` does the work of one element, at the indices that it is given.
    pub(super) fn domain(
        &self,
        dims: &[usize],
        reduced: &[usize],
        touch: impl FnOnce(&mut Probe, Vec<Index>),
    ) -> Domain {
        let (mut probe, indices) = Probe::new(self.body, self.machine, dims);
        touch(&mut probe, indices);
        let mut groups: Vec<Range<usize>> = Vec::new();
        for axis in (0..dims.len()).filter(|&axis| dims[axis] > 1) {
            let joins = |outer: usize| {
                let in_step =
                    |index| stride(index, outer) == stride(index, axis) * dims[axis] as i64;
                reduced.contains(&outer) == reduced.contains(&axis)
                    && probe.positions.iter().all(in_step)
            };
            match groups.last_mut() {
                Some(group) if joins(group.end - 1) => group.end = axis + 1,
                _ => groups.push(axis..axis + 1),
            }
        }
        let origins: Axes = groups.iter().map(|group| group.end - 1).collect();
        let strides = |index| origins.iter().map(|&axis| stride(index, axis)).collect();
        let is_gathered =
            |&axis: &usize| probe.lookups.iter().any(|index| stride(index, axis) != 0);
        Domain {
            dims: groups.iter().map(|group| dims[group.clone()].iter().product()).collect(),
            is_reduced: origins.iter().map(|axis| reduced.contains(axis)).collect(),
            strides: probe.positions.iter().map(strides).collect(),
            cuts: origins.iter().map(|&axis| cuts(&probe.edges, axis, dims[axis])).collect(),
            is_gathered: origins.iter().map(is_gathered).collect(),
            origins,
            cost: probe.cost.max(1),
        }
    }
}

impl Domain {
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn axes(&self, reduced: bool) -> Axes {
        (0..self.dims.len()).filter(|&axis| self.is_reduced[axis] == reduced).collect()
    }

    /// The cost of an element with lanes along `axis`.
    fn cost_along(&self, axis: usize, lanes: usize) -> f64 {
        let used = self.dims[axis] as f64 / self.dims[axis].div_ceil(lanes) as f64;
        let scattered = self.strides.iter().filter(|strides| strides[axis].abs() > 1).count();
        self.cost as f64 / used
            + SCATTERED_COST * scattered as f64
            + if self.is_gathered[axis] { GATHERED_COST } else { 0.0 }
    }

    /// The best of the kept axes for lanes to run along. Ties go to the innermost.
    pub fn vector_axis(&self, lanes: usize) -> Option<usize> {
        let axes = self.axes(false).into_iter().rev();
        axes.min_by(|&a, &b| {
            self.cost_along(a, lanes).total_cmp(&(self.cost_along(b, lanes) + 1e-9))
        })
    }

    pub fn is_mostly_contiguous(&self, axis: usize) -> bool {
        let count = |is_counted: fn(i64) -> bool| {
            self.strides.iter().filter(|strides| is_counted(strides[axis].abs())).count()
        };
        count(|stride| stride == 1) >= CONTIGUOUS_FOR_EACH_OTHER * count(|stride| stride > 1)
    }

    /// The axis along which an access is contiguous, if it takes a cache line for each step of `axis`.
    pub fn crossing_axis(&self, axis: usize) -> Option<usize> {
        let line = (CACHE_LINE / size_of::<f32>()) as i64;
        let scattered = self.strides.iter().filter(|strides| strides[axis].abs() >= line);
        scattered
            .filter_map(|strides| strides.iter().position(|stride| stride.abs() == 1))
            .find(|&other| !self.is_reduced[other])
    }

    /// How many elements a vector can take before it must move to another row.
    pub fn run_length(&self, lanes: usize) -> usize {
        match self.vector_axis(lanes) {
            Some(axis)
                if self.crossing_axis(axis).is_some() && !self.is_mostly_contiguous(axis) =>
            {
                LINES_AT_ONCE
            }
            axis => axis.map_or(1, |axis| self.dims[axis]),
        }
    }

    /// Parts of the domain within which no pad or concatenation changes sides on `axes`.
    pub fn boxes(&self, axes: &[usize]) -> Vec<Vec<Range<usize>>> {
        // One pad of one axis is always taken apart.
        let most = MOST_BOXES.min(MOST_BOXED_COST / self.cost).max(3);
        let mut boxes = vec![super::whole(&self.dims)];
        for &axis in axes.iter().rev().filter(|&&axis| !self.cuts[axis].is_empty()) {
            if boxes.len() * (self.cuts[axis].len() + 1) > most {
                continue;
            }
            let ends = [&[0], &self.cuts[axis][..], &[self.dims[axis]]].concat();
            let part = |bounds: &Vec<Range<usize>>, ends: &[usize]| {
                let mut bounds = bounds.clone();
                bounds[axis] = ends[0]..ends[1];
                bounds
            };
            let parts = |bounds| ends.windows(2).map(move |ends| part(bounds, ends));
            boxes = boxes.iter().flat_map(parts).collect();
        }
        boxes
    }
}
