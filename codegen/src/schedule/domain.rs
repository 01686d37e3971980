//! Finds the shape of a kernel's loops by a trial run: it computes one element symbolically, and
//! looks at how each access moves with each axis.

use std::ops::Range;

use hlo::{Axes, Dims};

use super::Schedule;
use super::nest::{Extent, Tile, whole};
use crate::element::Trace;
use crate::kernel::{Index, KernelBuilder, Role, Statement, Ty};

/// Each box is a copy of the kernel's body.
const MOST_BOXES: usize = 32;

/// The axes of a loop nest, after joining those that every access walks as one.
pub struct Domain {
    pub dims: Dims,
    /// For each axis, the innermost of the original ones that it joins.
    pub origins: Axes,
    pub is_reduced: Vec<bool>,
    /// For each access, its stride on each axis.
    strides: Vec<Vec<i64>>,
    /// For each axis, where a pad or concatenation changes sides.
    cuts: Vec<Vec<usize>>,
    /// For each axis, whether a gather finds a new start at each step along it.
    is_gathered: Vec<bool>,
    /// The instructions that one element takes.
    pub cost: usize,
}

impl Schedule<'_> {
    /// `touch` does the work of one element, at the indices that it is given.
    pub(super) fn explore(
        &self,
        dims: &[usize],
        reduced: &[usize],
        touch: impl FnOnce(&mut Schedule, Vec<Index>),
    ) -> Domain {
        let mut builder = KernelBuilder::new(Role::Kernel, 1, self.e.b.has_fma());
        builder.is_wide = self.e.b.is_wide;
        let mut trial = Schedule::new(&mut builder, self.e.function, self.vectors);
        trial.e.trace = Some(Trace::default());
        let loops: Vec<_> =
            dims.iter().map(|&dim| trial.e.b.open_loop(&Index::zero(), &dim.into(), &[])).collect();
        let counters: Vec<_> =
            loops.iter().map(|open| open.counter.terms.first().map(|term| term.0)).collect();
        touch(&mut trial, loops.iter().map(|open| open.counter.clone()).collect());
        let trace = trial.e.trace.take().unwrap_or_default();
        loops.into_iter().rev().for_each(|open| drop(builder.close_loop(open, &[])));

        let stride = |index: &Index, axis: usize| {
            index.terms.iter().find(|term| Some(term.0) == counters[axis]).map_or(0, |term| term.1)
        };
        let mut groups: Vec<Range<usize>> = Vec::new();
        for axis in (0..dims.len()).filter(|&axis| dims[axis] > 1) {
            let joins = |outer: usize| {
                reduced.contains(&outer) == reduced.contains(&axis)
                    && trace.positions.iter().all(|index| {
                        stride(index, outer) == stride(index, axis) * dims[axis] as i64
                    })
            };
            match groups.last_mut() {
                Some(group) if joins(group.end - 1) => group.end = axis + 1,
                _ => groups.push(axis..axis + 1),
            }
        }
        let origins: Axes = groups.iter().map(|group| group.end - 1).collect();
        let cuts = |&axis: &usize| {
            let along = trace
                .edges
                .iter()
                .filter(|(index, _)| index.terms.len() == 1 && stride(index, axis) != 0);
            let crossing = along.map(|(index, edge)| match index.terms[0].1 {
                factor @ 1.. => (edge - index.constant + factor - 1).div_euclid(factor),
                factor => (index.constant - edge).div_euclid(-factor) + 1,
            });
            let mut cuts: Vec<_> = crossing
                .filter(|cut| (1..dims[axis] as i64).contains(cut))
                .map(|cut| cut as usize)
                .collect();
            cuts.sort_unstable();
            cuts.dedup();
            cuts
        };
        Domain {
            dims: groups.iter().map(|group| dims[group.clone()].iter().product()).collect(),
            is_reduced: origins.iter().map(|axis| reduced.contains(axis)).collect(),
            strides: trace
                .positions
                .iter()
                .map(|index| origins.iter().map(|&axis| stride(index, axis)).collect())
                .collect(),
            cuts: origins.iter().map(cuts).collect(),
            is_gathered: origins
                .iter()
                .map(|&axis| trace.lookups.iter().any(|index| stride(index, axis) != 0))
                .collect(),
            origins,
            cost: cost(builder),
        }
    }
}

fn cost(builder: KernelBuilder) -> usize {
    let kernel = builder.unpruned();
    let mut block = &kernel.body;
    let mut cost = 0;
    loop {
        let is_work = |statement: &&Statement| !matches!(statement, Statement::Define(value) if kernel.ty(*value) == Ty::Index);
        let inner = block.iter().find_map(|statement| match statement {
            Statement::For(inner) if !inner.rare && inner.carried.is_empty() => Some(&inner.body),
            _ => None,
        });
        cost += block.iter().filter(is_work).count() - usize::from(inner.is_some());
        match inner {
            Some(inner) => block = inner,
            None => return cost.max(1),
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

    /// The instructions that an element takes with lanes along `axis`.
    pub fn cost_along(&self, axis: usize, lanes: usize) -> f64 {
        let used = self.dims[axis] as f64 / self.dims[axis].div_ceil(lanes) as f64;
        let scattered = self.strides.iter().filter(|strides| strides[axis].abs() > 1).count();
        self.cost as f64 / used
            + 2.0 * scattered as f64
            + if self.is_gathered[axis] { 6.0 } else { 0.0 }
    }

    pub fn is_irregular(&self, axis: usize) -> bool {
        self.is_gathered[axis]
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
        count(|stride| stride == 1) >= 3 * count(|stride| stride > 1)
    }

    /// The axis along which an access is contiguous, if it takes a cache line for each step of `axis`.
    pub fn crossing_axis(&self, axis: usize) -> Option<usize> {
        let scattered = self.strides.iter().filter(|strides| strides[axis].abs() >= 16);
        scattered
            .filter_map(|strides| strides.iter().position(|stride| stride.abs() == 1))
            .find(|&other| !self.is_reduced[other])
    }

    /// Parts of `tile` within which no pad or concatenation changes sides on `axes`.
    pub fn boxes(&self, tile: Tile, axes: &[usize]) -> Vec<Tile> {
        let most = MOST_BOXES.min(4096 / self.cost).max(3);
        let mut boxes = vec![tile];
        for &axis in axes.iter().rev().filter(|&&axis| !self.cuts[axis].is_empty()) {
            if boxes.len() * (self.cuts[axis].len() + 1) > most {
                continue;
            }
            let bounds: Vec<_> =
                [0].iter().chain(&self.cuts[axis]).chain([&self.dims[axis]]).copied().collect();
            let part = |tile: &Tile, ends: &[usize]| {
                let mut tile = tile.clone();
                tile[axis] = Extent { start: ends[0].into(), len: ends[1] - ends[0] };
                tile
            };
            boxes = boxes
                .iter()
                .flat_map(|tile| bounds.windows(2).map(|ends| part(tile, ends)))
                .collect();
        }
        boxes
    }

    pub fn kept_boxes(&self) -> Vec<Tile> {
        self.boxes(whole(&self.dims), &self.axes(false))
    }
}
