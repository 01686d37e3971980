//! Scatters, applied in the order of their indices to results that already hold the inputs.

use hlo::Node;
use hlo::ops::{Scatter, other_axes};

use super::Schedule;
use super::nest::{self, Level, whole};
use crate::element::{Elements, Point};
use crate::kernel::{Binary, Cast, Index, Ty};

/// Each task reads all the indices, which takes a window of this many elements to repay.
const WINDOW_PER_TASK: usize = 64;
const MOST_TASKS: usize = 16;

impl Schedule<'_> {
    pub(super) fn scatter(&mut self, op: &Scatter, node: &Node) {
        let count = node.results().len();
        let (indices, updates) = (node.operands[count], &node.operands[count + 1..]);
        let (dims, update_type) = (&self.e.ty(node.result()).dims, self.e.ty(updates[0]));
        let sizes = op.axes.window_sizes(dims.len(), update_type);
        let batch = other_axes(update_type.rank(), &op.axes.window);
        let across = op.axes.window.iter().copied().rfind(|&axis| update_type.dims[axis] > 1);
        self.prefers_scalars = across.is_none_or(|axis| update_type.dims[axis] < 4);

        let divided = op.axes.start_map.iter().copied().filter(|&axis| sizes[axis] == 1).min();
        let window = sizes.iter().product();
        let own = divided.and_then(|axis| self.own_places(dims[axis], window, update_type.len()));

        let outer: Vec<_> = batch.iter().map(|&axis| Level::new(axis, 1)).collect();
        let step = |axis| if Some(axis) == across { 2 * self.lanes() } else { 1 };
        let inner: Vec<_> =
            op.axes.window.iter().map(|&axis| Level::new(axis, step(axis))).collect();
        self.nest(&whole(&update_type.dims), &outer, Vec::new(), &mut |s, tile, none| {
            let batch: Vec<_> = batch.iter().map(|&axis| tile[axis].start.clone()).collect();
            let mut origin = vec![Index::zero(); dims.len()];
            let mut is_inside = s.e.b.integer(Ty::Index, 1);
            for (axis, start) in s.e.index_vector(&op.axes, indices, &batch) {
                let last = (dims[axis] - sizes[axis]) as i64;
                origin[axis] = s.e.b.clamp_value(start, 0, last);
                // The start, or the nearest index that is just outside.
                let after = s.e.b.with_constant(Binary::Add, start, 1);
                let shifted = s.e.b.clamp_value(after, 0, last + 2) + -1;
                let is_kept = s.e.b.indices_equal(&origin[axis], &shifted);
                let is_kept = s.e.b.cast(Cast::AnyLane, is_kept, Ty::Index);
                is_inside = s.e.b.binary(Binary::And, is_kept, is_inside);
                if let Some([begin, end]) = own.as_ref().filter(|_| divided == Some(axis)) {
                    for gap in [origin[axis].clone() - begin + 1, end.clone() - &origin[axis]] {
                        let is_positive = s.e.b.clamp(&gap, 0, 1);
                        let is_positive = s.e.b.evaluate(&is_positive);
                        is_inside = s.e.b.binary(Binary::And, is_positive, is_inside);
                    }
                }
            }
            let open = s.e.b.open_if(is_inside, &[], false);
            s.nest(tile, &inner, Vec::new(), &mut |s, window, none| {
                for (at, lanes) in nest::vectors(window, across, s.lanes()) {
                    let within = Elements::window_indices(&op.axes, dims.len(), &batch, &at);
                    let target = Point::new(
                        dims,
                        within
                            .into_iter()
                            .zip(&origin)
                            .map(|(index, start)| index + start)
                            .collect(),
                        lanes,
                    );
                    let old = node.results().enumerate().map(|(position, result)| {
                        let memory = s.output(position);
                        s.e.load(memory, s.e.ty(result).element, &target.position, lanes)
                    });
                    let mut arguments: Vec<_> = old.collect();
                    arguments.extend(s.e.each(updates, &Point::new(&update_type.dims, at, lanes)));
                    for (position, new) in s.e.region(&op.body, &arguments).into_iter().enumerate()
                    {
                        s.store_output(position, &target, new);
                    }
                }
                none
            });
            s.e.b.close_loop(open, &[]);
            none
        });
    }

    /// Cuts an axis of `size` places into tasks, and returns the bounds of the running ones. They
    /// read every index and apply only the updates that land there, so each place keeps its order.
    fn own_places(&mut self, size: usize, window: usize, updates: usize) -> Option<[Index; 2]> {
        let parts = (window / WINDOW_PER_TASK).min(MOST_TASKS).min(size);
        if parts < 2 {
            return None;
        }
        self.share_if_worthwhile(updates.saturating_mul(4) / self.lanes());
        let places = size.div_ceil(parts.next_power_of_two());
        let tasks = size.div_ceil(places);
        *self.tasks.as_mut()? = tasks;
        Some([1, 2].map(|position| {
            let task = self.e.b.parameter(position);
            &self.e.b.clamp_value(task, 0, tasks as i64) * places as i64
        }))
    }
}
