//! Movement ops as index maps. Every index that comes from the data is clamped before it is used.

use hlo::ops::{Concatenate, Gather, IndexAxes, Pad, inverse_permutation, other_axes};
use hlo::{Dims, ElementType, Node, Op, Value};

use super::{Elements, Point};
use crate::kernel::{Binary, Cast, Index, Ty, Val};

/// Where an index lies with respect to a range.
enum Placement {
    Inside(Index),
    Outside,
    /// The nearest index inside, and a uniform mask of whether that is the index itself.
    Either(Index, Val),
}

impl Elements<'_> {
    /// The point of a view's operand.
    pub(super) fn through_view(&mut self, node: &Node, point: &Point) -> Option<Point> {
        let (dims, source) = (&self.ty(node.result()).dims, &self.ty(node.operands[0]).dims);
        if source.iter().all(|&dim| dim == 1) {
            return Some(Point::fixed(source, 0));
        }
        if let Some(indices) = point.indices_in(dims, self.b) {
            return Some(Point::new(source, self.view_indices(node, indices), point.lanes));
        }

        // Lanes may still run over the end of an axis into the next, if the view keeps them together.
        let mut position_of = |moved: Option<usize>| {
            let indices = (0..dims.len()).map(|axis| Index::from(i64::from(Some(axis) == moved)));
            Index::linear(&self.view_indices(node, indices.collect()), source)
        };
        let origin = position_of(None);
        let (mut runs, mut strides) = (Dims::new(), Vec::new());
        for axis in (0..dims.len()).filter(|&axis| dims[axis] > 1) {
            let stride = position_of(Some(axis)).constant - origin.constant;
            if let (Some(run), Some(outer)) = (runs.last_mut(), strides.last_mut())
                && *outer == stride * dims[axis] as i64
            {
                (*run, *outer) = (*run * dims[axis], stride);
            } else {
                runs.push(dims[axis]);
                strides.push(stride);
            }
        }
        let position = point
            .indices_in(&runs, self.b)?
            .iter()
            .zip(strides)
            .fold(origin, |sum, (index, stride)| sum.plus(index, stride));
        Some(Point::new(&[source.iter().product()], vec![position], point.lanes))
    }

    fn view_indices(&mut self, node: &Node, indices: Vec<Index>) -> Vec<Index> {
        let source = &self.ty(node.operands[0]).dims;
        let each = |index: &dyn Fn(usize) -> Index| (0..source.len()).map(index).collect();
        match &node.op {
            Op::Broadcast(op) => each(&|axis| {
                if source[axis] == 1 { Index::zero() } else { indices[op.axes[axis]].clone() }
            }),
            Op::Transpose(op) => inverse_permutation(&op.permutation)
                .iter()
                .map(|&axis| indices[axis].clone())
                .collect(),
            Op::Slice(op) => {
                each(&|axis| &indices[axis] * op.strides[axis] as i64 + op.starts[axis] as i64)
            }
            Op::Reverse(op) => each(&|axis| match op.axes.contains(&axis) {
                true => Index::from(source[axis] - 1) - &indices[axis],
                false => indices[axis].clone(),
            }),
            Op::Window(op) => each(&|axis| {
                (&indices[axis] * op.strides[axis] as i64)
                    .plus(&indices[source.len() + axis], op.dilations[axis] as i64)
            }),
            Op::DynamicSlice(op) => {
                let starts = self.starts(&node.operands[1..], source, &op.sizes);
                starts.into_iter().zip(&indices).map(|(start, index)| start + index).collect()
            }
            other => unreachable!("{} is no view", other.name()),
        }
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
    pub fn starts(&mut self, starts: &[Value], dims: &[usize], sizes: &[usize]) -> Vec<Index> {
        let start = |(axis, &start): (usize, &Value)| {
            let start = self.index_value(start, &Point::scalar());
            self.b.clamp_value(start, 0, (dims[axis] - sizes[axis]) as i64)
        };
        starts.iter().enumerate().map(start).collect()
    }

    /// Places `index` among `count` elements that lie `step` apart from zero.
    fn place(
        &mut self,
        index: &Index,
        count: usize,
        step: usize,
        lanes: usize,
    ) -> Option<Placement> {
        let last = ((count - 1) * step) as i64;
        let (least, greatest) = self.b.range_over(index, lanes);
        if greatest < 0 || least > last {
            return Some(Placement::Outside);
        }
        if step == 1 && least >= 0 && greatest <= last {
            return Some(Placement::Inside(index.clone()));
        }
        if let Some(trace) = &mut self.trace {
            trace.edges.extend([(index.clone(), 0), (index.clone(), last + 1)]);
        }
        if index.lane != 0 {
            return None;
        }
        let clamped = self.b.clamp(index, 0, last);
        let nearest = self.b.divide(&clamped, step as i64, 1)?;
        let is_exact = self.b.indices_equal(&(&nearest * step as i64), index);
        Some(Placement::Either(nearest, is_exact))
    }

    /// The element of `inner`, whose origin is at zero of `indices`, or else that of `outer`.
    fn overlay(
        &mut self,
        inner: Value,
        indices: impl Iterator<Item = (Index, usize)>,
        lanes: usize,
        outer: impl FnOnce(&mut Self) -> Option<Val>,
    ) -> Option<Val> {
        let dims = &self.ty(inner).dims;
        let placements: Vec<_> = indices
            .zip(dims)
            .map(|((index, step), &dim)| self.place(&index, dim, step, lanes))
            .collect();
        if placements.iter().any(|placement| matches!(placement, Some(Placement::Outside))) {
            return outer(self);
        }
        let (mut inside, mut is_inside) = (Vec::new(), None);
        for placement in placements {
            match placement? {
                Placement::Inside(index) => inside.push(index),
                Placement::Either(index, mask) => {
                    inside.push(index);
                    is_inside = Some(
                        is_inside.map_or(mask, |others| self.b.binary(Binary::And, others, mask)),
                    );
                }
                Placement::Outside => unreachable!("handled above"),
            }
        }
        let element = self.at(inner, &Point::new(dims, inside, lanes));
        let Some(is_inside) = is_inside else { return Some(element) };
        let other = outer(self)?;
        Some(self.b.select(is_inside, element, other))
    }

    pub(super) fn pad(&mut self, op: &Pad, node: &Node, point: &Point) -> Option<Val> {
        let indices = self.indices_apart(node, point)?.into_iter().zip(&op.padding);
        let indices = indices.map(|(index, padding)| (index + -padding.low, padding.interior + 1));
        self.overlay(node.operands[0], indices, point.lanes, |e| {
            Some(e.at(node.operands[1], &Point::scalar()))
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
        self.overlay(update, indices, point.lanes, |e| Some(e.at(whole, point)))
    }

    pub(super) fn concatenate(
        &mut self,
        op: &Concatenate,
        node: &Node,
        point: &Point,
    ) -> Option<Val> {
        let indices = self.indices_apart(node, point)?;
        self.piece(&node.operands, op.axis, indices, point.lanes)
    }

    fn piece(
        &mut self,
        pieces: &[Value],
        axis: usize,
        mut indices: Vec<Index>,
        lanes: usize,
    ) -> Option<Val> {
        let (&first, rest) = pieces.split_first()?;
        let within = indices.clone().into_iter().map(|index| (index, 1));
        indices[axis].constant -= self.ty(first).dims[axis] as i64;
        self.overlay(first, within, lanes, |e| match rest {
            // No index lies past the last piece, so any value will do.
            [] => Some(crate::scalar::constant(e.b, e.ty(first).element, 0)),
            _ => e.piece(rest, axis, indices, lanes),
        })
    }

    /// The indices for an op that needs every axis on its own, which keeps a schedule from joining them.
    fn indices_apart(&mut self, node: &Node, point: &Point) -> Option<Vec<Index>> {
        let indices = point.indices_in(&self.ty(node.result()).dims, self.b)?;
        indices.iter().for_each(|index| self.note(index));
        Some(indices)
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
            let mut at = batch.to_vec();
            if axes.index_vector < dims.len() {
                at.insert(axes.index_vector, entry.into());
            }
            (axis, self.index_value(indices, &Point::new(dims, at, 1)))
        };
        axes.start_map.iter().enumerate().map(entry).collect()
    }

    /// The indices into the operand of a gather or scatter, before its starts are added.
    pub fn window_indices(
        axes: &IndexAxes,
        rank: usize,
        batch: &[Index],
        windows: &[Index],
    ) -> Vec<Index> {
        let mut indices = vec![Index::zero(); rank];
        axes.operand_window(rank)
            .into_iter()
            .zip(&axes.window)
            .for_each(|(axis, &walker)| indices[axis] = windows[walker].clone());
        for (&axis, &walker) in axes.operand_batching.iter().zip(&axes.indices_batching) {
            indices[axis] = batch[walker - usize::from(walker > axes.index_vector)].clone();
        }
        indices
    }

    pub(super) fn gather(&mut self, op: &Gather, node: &Node, point: &Point) -> Option<Val> {
        let (dims, outer) = (&self.ty(node.operands[0]).dims, self.indices_apart(node, point)?);
        let batch: Vec<_> = other_axes(outer.len(), &op.axes.window)
            .iter()
            .map(|&axis| outer[axis].clone())
            .collect();
        if batch.iter().any(|index| index.lane != 0) {
            return None;
        }
        if let Some(trace) = &mut self.trace {
            trace.lookups.extend_from_slice(&batch);
        }
        let mut indices = Self::window_indices(&op.axes, dims.len(), &batch, &outer);
        for (axis, start) in self.index_vector(&op.axes, node.operands[1], &batch) {
            let start = self.b.clamp_value(start, 0, (dims[axis] - op.sizes[axis].max(1)) as i64);
            indices[axis] = start + &indices[axis];
        }
        Some(self.at(node.operands[0], &Point::new(dims, indices, point.lanes)))
    }
}
