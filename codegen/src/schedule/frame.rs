//! A result that is a pad: the kernel computes its inside in place, and fills the frame around it.

use hlo::fusion::as_frame;
use hlo::ops::Pad;
use hlo::{Dims, Node, Value};

use super::Schedule;
use crate::element::Point;
use crate::kernel::{Index, Val};

impl<'s> Schedule<'s> {
    /// Only a fusion's first result can be a frame.
    pub(super) fn frame(&self) -> Option<(&'s Pad, &'s Node)> {
        let node = self.e.function.node(self.e.function.results()[0])?;
        as_frame(node).map(|op| (op, node))
    }

    /// The results, with a frame replaced by its inside.
    pub(super) fn computed_results(&self) -> Vec<Value> {
        let mut results = self.e.function.results().to_vec();
        if let Some((_, node)) = self.frame() {
            results[0] = node.operands[0];
        }
        results
    }

    /// Where a point of the frame's inside lies in the result, if its lanes are evenly spaced there.
    pub(super) fn position_inside(&mut self, point: &Point) -> Option<Index> {
        let (op, node) = self.frame()?;
        let (inside, whole) = (self.e.ty(node.operands[0]), self.e.ty(node.result()));
        let (mut runs, mut strides, mut origin) = (Dims::new(), Dims::new(), 0);
        for ((&dim, padding), stride) in inside.dims.iter().zip(&op.padding).zip(whole.strides()) {
            origin += padding.low * stride as i64;
            let outer = if padding.is_none() { strides.pop().and(runs.pop()) } else { None };
            runs.push(outer.unwrap_or(1) * dim);
            strides.push(stride);
        }
        let indices = point.indices_in(&runs, self.e.b)?.into_iter().zip(strides);
        Some(
            indices
                .fold(Index::from(origin), |sum, (index, stride)| sum.plus(&index, stride as i64)),
        )
    }

    pub(super) fn store_inside(&mut self, node: &Node, point: &Point, value: Val) {
        let Some(position) = self.position_inside(point) else {
            for lane in 0..point.lanes {
                let element = self.e.b.permute(value, |_| lane);
                self.store_inside(node, &point.lane(lane), element);
            }
            return;
        };
        let base = self.output(0).base;
        self.e.store(base, self.e.ty(node.result()).element, &position, point.lanes, value);
    }

    /// The frame is a single task. Threads are dealt equal numbers of tasks, so many trivial ones
    /// would leave all the real work to one thread.
    pub(super) fn fill_frame(&mut self, op: &Pad, node: &Node) {
        self.outer_nest(&[], &[], 0, &mut |s, _| {
            let tasks = s.tasks.take();
            s.fill_edges(op, node);
            s.tasks = tasks;
        });
    }

    fn fill_edges(&mut self, op: &Pad, node: &Node) {
        let (inside, whole) = (self.e.ty(node.operands[0]), self.e.ty(node.result()));
        let (mut dims, mut origin) = (whole.dims.clone(), 0);
        for (axis, (padding, stride)) in op.padding.iter().zip(whole.strides()).enumerate() {
            let low = padding.low as usize;
            for (start, len) in [(0, low), (low + inside.dims[axis], padding.high as usize)] {
                dims[axis] = len;
                if len > 0 {
                    let value =
                        |s: &mut Schedule, _: &Point| s.e.at(node.operands[1], &Point::scalar());
                    self.write_window(&dims, &|_| (origin + start * stride).into(), &value);
                }
            }
            (dims[axis], origin) = (inside.dims[axis], origin + low * stride);
        }
    }
}
