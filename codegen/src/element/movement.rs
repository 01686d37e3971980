//! Movement ops as index maps. Every index that comes from the data is clamped before it is used.

use hlo::ops::{Concatenate, Gather, IndexAxes, Pad, other_axes};
use hlo::{Dim, ElementType, Node, Op, Value};
use indices::{Placement, Point, Terms, index_entry, place, through_view, window_indices};

use super::Elements;
use crate::kernel::{Binary, Cast, Index, Inst, Ty, Val};

/// Each holds a copy, for every lane, of all that lies below it.
const MOST_NESTED_MENDS: usize = 2;

impl Elements<'_> {
    pub(super) fn through_view(&mut self, node: &Node, point: &Point) -> Option<Point> {
        let starts = match &node.op {
            Op::DynamicSlice(op) => {
                self.starts(&node.operands[1..], &self.ty(node.operands[0]).dims, &op.sizes)
            }
            _ => Vec::new(),
        };
        through_view(self.b, self.function, node, &starts, point)
    }

    /// A uniform integer from the data, as an index value of the same sign.
    pub fn index_value(&mut self, indices: Value, point: &Point) -> Val {
        let value = self.at(indices, point);
        let value = match self.ty(indices).element {
            ElementType::U64 => self.b.with_constant(Binary::MinUnsigned, value, i64::MAX),
            _ => value,
        };
        let index = self.b.cast(Cast::ToIndex, value, Ty::Index);
        match self.ty(indices).element {
            ElementType::U32 => self.b.with_constant(Binary::And, index, u32::MAX.into()),
            _ => index,
        }
    }

    /// Where a window of `sizes` starts in `dims`, given a scalar for each axis.
    pub fn starts(&mut self, starts: &[Value], dims: &[Dim], sizes: &[Dim]) -> Vec<Index> {
        let start = |(axis, &start): (usize, &Value)| {
            let start = self.index_value(start, &Point::scalar());
            self.b.clamp_value(start, Dim::ZERO, dims[axis] - sizes[axis])
        };
        starts.iter().enumerate().map(start).collect()
    }

    /// Runs `whole`, which takes each vector to lie on one side of every edge, and sets a mask if it does not.
    /// Such a vector is done again, lane by lane.
    fn mended(
        &mut self,
        node: &Node,
        point: &Point,
        whole: impl FnOnce(&mut Self, &mut Val) -> Option<Val>,
    ) -> Option<Val> {
        let mut straddles = self.b.integer(Ty::Mask32, 0);
        let outer = self.pending_mends;
        let value = whole(self, &mut straddles);
        self.pending_mends = outer;
        let value = value?;
        if self.b.as_constant(straddles) == Some(0) {
            return Some(value);
        }
        let any = self.b.cast(Cast::AnyLane, straddles, Ty::Index);
        let open = self.b.open_if(any, &[value], true);
        let mended =
            self.by_lane(point.lanes, |e, lane| e.at(node.result(), &point.lane(lane.into())));
        Some(self.b.close_loop(open, &[mended])[0])
    }

    /// The nearest vector among `count` elements, if `index` is one that seldom lies across their ends.
    fn nearest_vector(
        &mut self,
        index: &Index,
        count: Dim,
        lanes: usize,
        straddles: &mut Val,
    ) -> Option<Placement> {
        let first = index.at_lane(0);
        let (least, greatest) = self.b.range(&first);
        let is_seldom = (greatest - least).hint() >= 4 * lanes && count.is_at_least(lanes);
        (is_seldom && index.lane == 1 && !self.b.is_masked()).then_some(())?;
        if self.b.as_constant(*straddles) == Some(0) {
            (self.pending_mends < MOST_NESTED_MENDS).then(|| self.pending_mends += 1)?;
        }
        let nearest = self.b.clamp(&first, Dim::ZERO, count - lanes);
        let last = first.clone() + (lanes - 1);
        let touching = self.b.clamp(&last, Dim::ZERO, count + (lanes - 2));
        let (is_inside, touches) =
            (self.b.indices_equal(&nearest, &first), self.b.indices_equal(&touching, &last));
        let is_across = self.b.binary(Binary::AndNot, touches, is_inside);
        *straddles = self.b.binary(Binary::Or, *straddles, is_across);
        Some(Placement::Either(nearest.with_lanes()))
    }

    /// The element of `inner`, whose origin is at zero of `indices`, or else that of `outer`.
    fn overlay(
        &mut self,
        inner: Value,
        indices: impl Iterator<Item = (Index, usize)>,
        lanes: usize,
        straddles: &mut Val,
        outer: impl FnOnce(&mut Self, &mut Val) -> Option<Val>,
    ) -> Option<Val> {
        let dims = &self.ty(inner).dims;
        let mut placements = Vec::new();
        for ((index, step), &dim) in indices.zip(dims) {
            match place(self.b, &index, dim, step, lanes) {
                Some(Placement::Outside) => return outer(self, straddles),
                placement => placements.push((placement, index, step)),
            }
        }
        let (mut inside, mut is_inside) = (Vec::new(), None);
        let mut len = Dim::ONE;
        for ((placement, index, step), &dim) in placements.into_iter().zip(dims) {
            let vector =
                || (step == 1).then(|| self.nearest_vector(&index, dim, lanes, straddles))?;
            match placement.or_else(vector)? {
                Placement::Inside(index) => inside.push(index),
                Placement::Either(nearest) => {
                    len *= dim;
                    let mask = self.b.indices_equal(&(&nearest * step), &index);
                    inside.push(nearest);
                    is_inside = Some(
                        is_inside.map_or(mask, |others| self.b.binary(Binary::And, others, mask)),
                    );
                }
                Placement::Outside => unreachable!("handled above"),
            }
        }
        let point = Point::new(dims, inside, lanes);
        let Some(is_inside) = is_inside else { return Some(self.at(inner, &point)) };
        if len.is_at_least(1) {
            let (element, other) = (self.at(inner, &point), outer(self, straddles)?);
            return Some(self.b.select(is_inside, element, other));
        }
        // Without elements there is no nearest one to read.
        let other = outer(self, straddles)?;
        let open = self.b.open_unless_zero(len, &[other]);
        let element = self.at(inner, &point);
        let chosen = self.b.select(is_inside, element, open.current[0]);
        Some(self.b.close_loop(open, &[chosen])[0])
    }

    pub(super) fn pad(&mut self, op: &Pad, node: &Node, point: &Point) -> Option<Val> {
        let indices = self.indices_apart(node, point)?.into_iter().zip(&op.padding);
        let indices = indices.map(|(index, padding)| (index + -padding.low, padding.interior + 1));
        self.mended(node, point, |e, straddles| {
            e.overlay(node.operands[0], indices, point.lanes, straddles, |e, _| {
                Some(e.at(node.operands[1], &Point::scalar()))
            })
        })
    }

    pub(super) fn updated(&mut self, node: &Node, point: &Point) -> Option<Val> {
        let (whole, update) = (node.operands[0], node.operands[1]);
        let starts = self.starts(&node.operands[2..], &self.ty(whole).dims, &self.ty(update).dims);
        let indices = self
            .indices_apart(node, point)?
            .into_iter()
            .zip(&starts)
            .map(|(index, start)| (index - start, 1));
        self.mended(node, point, |e, straddles| {
            e.overlay(update, indices, point.lanes, straddles, |e, _| Some(e.at(whole, point)))
        })
    }

    pub(super) fn concatenate(
        &mut self,
        op: &Concatenate,
        node: &Node,
        point: &Point,
    ) -> Option<Val> {
        let indices = self.indices_apart(node, point)?;
        self.mended(node, point, |e, straddles| {
            e.piece(&node.operands, op.axis, indices, point.lanes, straddles)
        })
    }

    fn piece(
        &mut self,
        pieces: &[Value],
        axis: usize,
        mut indices: Vec<Index>,
        lanes: usize,
        straddles: &mut Val,
    ) -> Option<Val> {
        let (&first, rest) = pieces.split_first()?;
        let within = indices.clone().into_iter().map(|index| (index, 1));
        indices[axis].constant -= self.ty(first).dims[axis];
        self.overlay(first, within, lanes, straddles, |e, straddles| match rest {
            // No index lies past the last piece, so any value will do.
            [] => Some(crate::scalar::constant(e.b, e.ty(first).element, 0)),
            _ => e.piece(rest, axis, indices, lanes, straddles),
        })
    }

    fn indices_apart(&mut self, node: &Node, point: &Point) -> Option<Vec<Index>> {
        point.indices_in(&self.ty(node.result()).dims, self.b)
    }

    /// For each axis of the operand that a gather or scatter indexes, the start given for `batch`.
    pub fn index_vector(
        &mut self,
        axes: &IndexAxes,
        indices: Value,
        batch: &[Index],
    ) -> Vec<(usize, Val)> {
        let dims = &self.ty(indices).dims;
        let entry = |(entry, &axis): (usize, &usize)| {
            (axis, self.index_value(indices, &index_entry(axes, dims, batch, entry, 1)))
        };
        axes.start_map.iter().enumerate().map(entry).collect()
    }

    /// Works out the starts of all the lanes at once, and then fetches each lane from its own.
    fn gather_lanes(
        &mut self,
        op: &Gather,
        node: &Node,
        batch: &[Index],
        within: &[Index],
        lanes: usize,
    ) -> Option<Val> {
        let (dims, ty) = (&self.ty(node.operands[0]).dims, self.ty(node.operands[1]));
        let lasts =
            Vec::from_iter(op.axes.start_map.iter().map(|&axis| dims[axis] - op.sizes[axis]));
        (ty.element.bits() <= 32 && lasts.iter().all(|last| last.is_at_most(i32::MAX)))
            .then_some(())?;
        let given = |entry| {
            self.at(node.operands[1], &index_entry(&op.axes, &ty.dims, batch, entry, lanes))
        };
        let given = Vec::from_iter((0..lasts.len()).map(given));
        // A load gives each lane's start more cheaply than a shuffle does.
        given.iter().any(|&start| !matches!(self.b.inst(start), Inst::Load(..))).then_some(())?;
        let start = |(&start, &last): (&Val, &Dim)| {
            let last = self.b.size(last);
            let start = if ty.element.is_signed() {
                self.b.with_constant(Binary::MaxSigned, start, 0)
            } else {
                start
            };
            let last = self.b.cast(Cast::FromIndex, last, Ty::I32);
            self.b.binary(Binary::MinUnsigned, start, last)
        };
        let starts = Vec::from_iter(given.iter().zip(&lasts).map(start));
        Some(self.by_lane(lanes, |e, lane| {
            let mut indices =
                Vec::from_iter(within.iter().map(|index| index.at_lane(e.b.active_lane(lane))));
            for ((&axis, &starts), &last) in op.axes.start_map.iter().zip(&starts).zip(&lasts) {
                // Only one move in four crosses the halves of a vector, which is slow.
                let quarter = e.b.permute(starts, |other| lane & !3 | other & 3);
                let own = e.b.permute(quarter, |other| other & !3 | lane & 3);
                let own = e.b.cast(Cast::ToIndex, own, Ty::Index);
                indices[axis] = e.b.bounded(own, Dim::ZERO, last) + &indices[axis];
            }
            e.at(node.operands[0], &Point::new(dims, indices, 1))
        }))
    }

    pub(super) fn gather(&mut self, op: &Gather, node: &Node, point: &Point) -> Option<Val> {
        let (dims, outer) = (&self.ty(node.operands[0]).dims, self.indices_apart(node, point)?);
        let batch: Vec<_> = other_axes(outer.len(), &op.axes.window)
            .iter()
            .map(|&axis| outer[axis].clone())
            .collect();
        let mut indices = window_indices(&op.axes, dims.len(), &batch, &outer);
        if batch.iter().any(|index| index.lane != 0) {
            return self.gather_lanes(op, node, &batch, &indices, point.lanes);
        }
        for (axis, start) in self.index_vector(&op.axes, node.operands[1], &batch) {
            let start = self.b.clamp_value(start, Dim::ZERO, dims[axis] - op.sizes[axis]);
            indices[axis] = start + &indices[axis];
        }
        Some(self.at(node.operands[0], &Point::new(dims, indices, point.lanes)))
    }
}
