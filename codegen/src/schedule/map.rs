//! Kernels that compute each element on its own: loop fusions, updates and concatenations.

use hlo::ops::{Concatenate, pick};
use hlo::{Node, Value};

use super::Schedule;
use super::domain::Domain;
use super::nest::{self, Extent, Level, starts};
use crate::element::Point;
use crate::kernel::{Index, Val};

/// A transpose follows this many cache lines at a time. Rows a power of two apart share a set, and
/// a first-level cache has no more ways.
const LINES_AT_ONCE: usize = 8;
/// Where most accesses are not transposed, long runs of those matter more.
const CONTIGUOUS_RUN: usize = 128;
/// How many elements it follows them for.
const CROSSING_BLOCK: usize = 64;
/// The elements in a task that is part of a long row.
const ROW_PART: usize = 2048;
/// Interleaving takes a shuffle for each piece in each vector.
const MOST_INTERLEAVED: usize = 4;

/// Does the work of a tile whose lanes run along the given axis.
type Visitor<'v, 's> = dyn FnMut(&mut Schedule<'s>, &[Extent], Option<usize>) + 'v;

impl<'s> Schedule<'s> {
    pub(super) fn map(&mut self) {
        let dims = &self.e.ty(self.computed_results()[0]).dims;
        let domain = self.explore(dims, &[], |trial, indices| {
            trial.store_results(&[Point::new(dims, indices, 1)], &[], &[])
        });
        if self.starts_again_for(self.run_length(&domain)) {
            return;
        }
        self.share_if_worthwhile(domain.len().saturating_mul(domain.cost + 2) / self.lanes());
        self.visit(&domain, self.unrolling(domain.cost), &mut |s, tile, axis| {
            s.store_results(&nest::points(&domain.dims, tile, axis, s.lanes()), &[], &[]);
        });
    }

    /// How many elements a vector can take before it must move to another row.
    pub(super) fn run_length(&self, domain: &Domain) -> usize {
        match domain.vector_axis(self.lanes()) {
            Some(axis)
                if domain.crossing_axis(axis).is_some() && !domain.is_mostly_contiguous(axis) =>
            {
                LINES_AT_ONCE
            }
            axis => axis.map_or(1, |axis| domain.dims[axis]),
        }
    }

    /// How many vectors to compute at once. Cranelift's time to compile rules out much.
    pub(super) fn unrolling(&self, cost: usize) -> usize {
        match (cost, self.vectors.bytes > 16) {
            (..=24, true) => 4,
            (..=200, true) if self.vectors.registers > 16 => 4,
            (..=200, true) | (..=12, false) => 2,
            _ => 1,
        }
    }

    /// Covers the kept axes of a domain with tiles of `count` vectors.
    pub(super) fn visit(&mut self, domain: &Domain, count: usize, body: &mut Visitor<'_, 's>) {
        let (lanes, kept) = (self.lanes(), domain.axes(false));
        let axis = domain.vector_axis(lanes);
        // Lanes that are put together one by one are independent work enough.
        let count = if axis.is_some_and(|axis| domain.is_irregular(axis)) { 1 } else { count };
        let crossing = axis.and_then(|axis| domain.crossing_axis(axis));
        for tile in domain.kept_boxes() {
            let outer =
                kept.iter().filter(|&&other| Some(other) != axis && Some(other) != crossing);
            let mut levels: Vec<_> = outer.map(|&other| Level::new(other, 1)).collect();
            let mut shared = levels.len();
            match (axis, crossing) {
                (Some(axis), Some(crossing)) => {
                    let run = if domain.is_mostly_contiguous(axis) {
                        CONTIGUOUS_RUN
                    } else {
                        lanes.max(LINES_AT_ONCE)
                    };
                    levels.extend([
                        Level::new(crossing, CROSSING_BLOCK),
                        Level::new(axis, run),
                        Level::new(crossing, 1),
                        Level::new(axis, lanes * count.min(2)),
                    ]);
                    shared += 2;
                }
                (Some(axis), None) => {
                    let len = tile[axis].len;
                    if levels.is_empty() {
                        shared = 1;
                    } else if self.tasks.is_some() && len >= 2 * ROW_PART {
                        levels.push(Level::new(axis, ROW_PART));
                        shared += 1;
                    } else if let Some(&rows) = kept.iter().rfind(|&&other| other != axis) {
                        // Short rows are taken several at a time, for independent work.
                        levels[shared - 1] = Level::new(rows, (count / len.div_ceil(lanes)).max(1));
                    }
                    levels.push(Level::new(axis, lanes * count));
                }
                _ => {}
            }
            self.outer_nest(&tile, &levels, shared, &mut |s, tile| body(s, tile, axis));
        }
    }

    pub(super) fn update(&mut self, root: &Node) {
        let (whole, update) = (self.e.ty(root.result()), root.operands[1]);
        self.share_if_worthwhile(self.e.ty(update).len() * 4 / self.lanes());
        let dims = &self.e.ty(update).dims;
        let origin = |s: &mut Schedule| {
            Index::linear(&s.e.starts(&root.operands[2..], &whole.dims, dims), &whole.dims)
        };
        self.write_window(dims, &origin, &|s, point| s.e.at(update, point));
    }

    pub(super) fn concatenate(&mut self, op: &Concatenate, root: &Node) {
        let whole = self.e.ty(root.result());
        self.share_if_worthwhile(whole.len() * 4 / self.lanes());
        let is_unit = |&piece: &Value| self.e.ty(piece).dims[op.axis..].iter().all(|&dim| dim == 1);
        if root.operands.len() <= MOST_INTERLEAVED && root.operands.iter().all(is_unit) {
            return self.interleave(&root.operands);
        }
        let mut start = 0;
        for &piece in &root.operands {
            let origin = start * whole.strides()[op.axis];
            self.write_window(&self.e.ty(piece).dims, &|_| origin.into(), &|s, point| {
                s.e.at(piece, point)
            });
            start += self.e.ty(piece).dims[op.axis];
        }
    }

    /// Stores each position's elements of all the pieces side by side, as those of a complex number.
    fn interleave(&mut self, pieces: &[Value]) {
        let (ty, count) = (self.e.ty(pieces[0]), pieces.len());
        let write = |s: &mut Schedule, points: &[Point]| {
            let base = s.output(0).base;
            let values = s.together(points, |s, number| s.e.each(pieces, &points[number]));
            for (Point { position, lanes, .. }, values) in points.iter().zip(values) {
                let first = position * count as i64;
                for (number, &value) in values.iter().enumerate() {
                    if position.lane != 1 {
                        s.e.store(
                            base,
                            ty.element,
                            &(first.clone() + number as i64),
                            *lanes,
                            value,
                        );
                        continue;
                    }
                    let place = |lane: usize| number * lanes + lane.min(lanes - 1);
                    let mixed = (0..count).fold(None, |mixed, piece| {
                        let spread = s.e.b.permute(values[piece], |lane| place(lane) / count);
                        let is_own = |lane: usize| place(lane) % count == piece;
                        Some(mixed.map_or(spread, |others| s.e.b.blend(is_own, spread, others)))
                    });
                    let start = Index { lane: 1, ..first.clone() } + (number * lanes) as i64;
                    s.e.store(base, ty.element, &start, *lanes, mixed.expect("there is a piece"));
                }
            }
        };
        let domain = self.explore(&ty.dims, &[], |trial, indices| {
            let point = Point::new(&ty.dims, indices, 1);
            let base = trial.output(0).base;
            for value in trial.e.each(pieces, &point) {
                trial.e.store(base, ty.element, &point.position, 1, value);
            }
        });
        self.visit(&domain, self.unrolling(count * domain.cost), &mut |s, tile, axis| {
            write(s, &nest::points(&domain.dims, tile, axis, s.lanes()));
        });
    }

    /// Writes a part of the result that has the shape `dims` and starts at position `origin`.
    pub(super) fn write_window(
        &mut self,
        dims: &[usize],
        origin: &dyn Fn(&mut Schedule) -> Index,
        element: &dyn Fn(&mut Schedule, &Point) -> Val,
    ) {
        let ty = self.e.ty(self.e.function.results()[0]);
        let strides = ty.strides();
        let write = |s: &mut Schedule, dims: &[usize], strides: &[usize], tile: &[Extent], axis| {
            let vectors = nest::vectors(tile, axis, s.lanes());
            let points: Vec<_> = vectors
                .iter()
                .map(|(indices, lanes)| Point::new(dims, indices.clone(), *lanes))
                .collect();
            let (origin, base) = (origin(s), s.output(0).base);
            for ((indices, lanes), elements) in vectors
                .iter()
                .zip(s.together(&points, |s, number| vec![element(s, &points[number])]))
            {
                let position = indices
                    .iter()
                    .zip(strides)
                    .fold(origin.clone(), |sum, (index, &stride)| sum.plus(index, stride as i64));
                s.e.store(base, ty.element, &position, *lanes, elements[0]);
            }
        };
        let domain = self.explore(dims, &[], |trial, indices| {
            let tile: Vec<_> = indices.into_iter().map(|start| Extent { start, len: 1 }).collect();
            write(trial, dims, &strides, &tile, None);
        });
        let strides = pick(&strides, &domain.origins);
        self.visit(&domain, self.unrolling(domain.cost), &mut |s, tile, axis| {
            write(s, &domain.dims, &strides, tile, axis)
        });
    }
}

/// The point of a result that has only the kept axes.
pub fn kept_point(dims: &[usize], kept: &[usize], indices: &[Index], lanes: usize) -> Point {
    Point::new(&pick(dims, kept), kept.iter().map(|&axis| indices[axis].clone()).collect(), lanes)
}

/// The same for the first element of a tile.
pub fn kept_start(dims: &[usize], kept: &[usize], tile: &[Extent]) -> Point {
    kept_point(dims, kept, &starts(tile), 1)
}
