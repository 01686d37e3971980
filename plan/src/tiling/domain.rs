//! The axes of a kernel's loops, and which of them suit its lanes.

use std::ops::Range;

use hlo::{Axes, Dim, Sizes};
use indices::{Index, Term};
use machine::CACHE_LINE;
use machine::tuning::loops::*;

use super::Tiler;
use super::probe::Probe;

/// The axes of a loop nest, after joining those that every access walks as one.
pub struct Domain {
    pub dims: Sizes,
    /// For each axis, the innermost of the original ones that it joins.
    pub origins: Axes,
    is_reduced: Vec<bool>,
    /// For each access, the stride that heuristics take it to have on each axis.
    strides: Vec<Vec<i64>>,
    /// For each axis, where a pad or concatenation changes sides.
    cuts: Vec<Vec<Dim>>,
    /// For each axis, whether a gather finds a new start at each step along it.
    pub is_gathered: Vec<bool>,
    /// That of one element.
    pub cost: usize,
}

fn stride(index: &Index, axis: usize) -> Dim {
    index.terms.iter().find(|term| term.0 == Term(axis as u32)).map_or(Dim::ZERO, |term| term.1)
}

/// The indices of an axis of length `len` at which one of `edges` is crossed.
fn cuts(edges: &[(Index, Dim)], axis: usize, len: Dim) -> Vec<Dim> {
    let along =
        edges.iter().filter(|(index, _)| index.terms.len() == 1 && stride(index, axis) != 0);
    let crossing = along.filter_map(|&(ref index, edge)| match index.terms[0].1.integer()? {
        factor @ 1.. => Some((edge - index.constant).div_ceil(factor)),
        factor => Some((index.constant - edge) / -factor + 1),
    });
    let is_inside =
        |cut: &Dim| *cut != 0 && *cut != len && cut.is_at_least(0) && cut.is_at_most(len);
    let mut cuts: Vec<Dim> = Vec::new();
    // One whose place among the others is not known is left to the tests in the loop.
    for cut in crossing.filter(is_inside) {
        let place = cuts.iter().take_while(|other| other.is_at_most(cut)).count();
        if !cuts.contains(&cut) && cuts.get(place).is_none_or(|next| cut.is_at_most(next)) {
            cuts.insert(place, cut);
        }
    }
    cuts
}

impl Tiler<'_> {
    /// `touch` does the work of one element, at the indices that it is given.
    pub(super) fn domain(
        &self,
        dims: &[Dim],
        reduced: &[usize],
        touch: impl FnOnce(&mut Probe, Vec<Index>),
    ) -> Domain {
        let (mut probe, indices) = Probe::new(self.body, self.machine, dims);
        touch(&mut probe, indices);
        let mut groups: Vec<Range<usize>> = Vec::new();
        for axis in (0..dims.len()).filter(|&axis| dims[axis] != 1) {
            let joins = |outer: usize| {
                let in_step = |index| stride(index, outer) == stride(index, axis) * dims[axis];
                reduced.contains(&outer) == reduced.contains(&axis)
                    && probe.positions.iter().all(in_step)
            };
            match groups.last_mut() {
                Some(group) if joins(group.end - 1) => group.end = axis + 1,
                _ => groups.push(axis..axis + 1),
            }
        }
        let origins: Axes = groups.iter().map(|group| group.end - 1).collect();
        // An open stride is no step to a neighbour, whatever its hint.
        let likely = |stride: Dim| stride.integer().unwrap_or(stride.signed_hint().abs().max(2));
        let strides = |index| origins.iter().map(|&axis| likely(stride(index, axis))).collect();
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
    pub fn len(&self) -> Dim {
        self.dims.iter().product()
    }

    pub fn axes(&self, reduced: bool) -> Axes {
        (0..self.dims.len()).filter(|&axis| self.is_reduced[axis] == reduced).collect()
    }

    /// The cost of an element with lanes along `axis`.
    fn cost_along(&self, axis: usize, lanes: usize) -> f64 {
        let len = self.dims[axis].hint();
        let used = len as f64 / len.div_ceil(lanes) as f64;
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

    /// An axis before the last that is better for lanes, even if results must then change lanes to be stored:
    /// the last is short, or narrow elements are transposed.
    pub fn turned(&self, lanes: usize, is_narrow: bool) -> Option<usize> {
        let (last, usual) = (self.dims.len().checked_sub(1)?, self.vector_axis(lanes)?);
        let suits = |&axis: &usize| self.dims[axis].hint() >= LONG_AXIS && !self.is_gathered[axis];
        let Some(len) = self.dims[last].fixed().filter(|&len| len <= SHORT_AXIS) else {
            let is_square = is_narrow && self.cost <= CHEAP_BODY && self.cuts[last].is_empty();
            let count = |axis: usize| self.strides.iter().filter(|s| s[axis].abs() > 1).count();
            let across = (0..last).rev().find(|axis| suits(axis) && count(*axis) == 1)?;
            return (is_square && suits(&last) && count(last) > 0).then_some(across);
        };
        let across = Some(last.checked_sub(1)?).filter(suits)?;
        let access = |strides: &Vec<i64>| match strides[across].unsigned_abs() as usize {
            0 | 1 => 0.0,
            stride @ ..=SHORT_AXIS => SPACED_COST * stride as f64,
            _ => SCATTERED_COST,
        };
        let cost = self.cost as f64 / lanes as f64 + self.strides.iter().map(access).sum::<f64>();
        let in_pieces = if is_narrow { PARTIAL_NARROW_COST } else { (len % 2) as f64 };
        let partial = in_pieces * self.strides.len() as f64 / len as f64;
        let is_better = usual != last || cost < self.cost_along(last, lanes) + partial;
        (is_better && len * self.cost <= DEAREST_BODY).then_some(across)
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
    pub fn run_length(&self, lanes: usize) -> Dim {
        match self.vector_axis(lanes) {
            Some(axis)
                if self.crossing_axis(axis).is_some() && !self.is_mostly_contiguous(axis) =>
            {
                LINES_AT_ONCE.into()
            }
            axis => axis.map_or(Dim::ONE, |axis| self.dims[axis]),
        }
    }

    /// Parts of the domain within which no pad or concatenation changes sides on `axes`.
    pub fn boxes(&self, axes: &[usize]) -> Vec<Vec<Range<Dim>>> {
        // One pad of one axis is always taken apart.
        let most = MOST_BOXES.min(MOST_BOXED_COST / self.cost).max(3);
        let mut boxes = vec![super::whole(&self.dims)];
        for &axis in axes.iter().rev().filter(|&&axis| !self.cuts[axis].is_empty()) {
            if boxes.len() * (self.cuts[axis].len() + 1) > most {
                continue;
            }
            let ends = [&[Dim::ZERO], &self.cuts[axis][..], &[self.dims[axis]]].concat();
            let part = |bounds: &Vec<Range<Dim>>, ends: &[Dim]| {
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
