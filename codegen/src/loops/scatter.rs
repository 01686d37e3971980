//! Scatters, applied in the order of their indices to results that already hold the inputs.

use hlo::Node;
use hlo::ops::{Scatter, other_axes};
use indices::{Point, window_indices};
use plan::schedule;

use super::Writer;
use super::nest;
use super::nest::Extent;
use crate::kernel::Index;

impl Writer<'_> {
    pub(super) fn scatter(&mut self, form: &schedule::Scatter, op: &Scatter, node: &Node) {
        let count = node.results().len();
        let (indices, updates) = (node.operands[count], &node.operands[count + 1..]);
        let (dims, update_type) = (&self.e.ty(node.result()).dims, self.e.ty(updates[0]));
        let sizes = op.axes.window_sizes(dims.len(), update_type);
        let batch = other_axes(update_type.rank(), &op.axes.window);
        let update = &mut |s: &mut Self, tile: &[Extent]| {
            let batch: Vec<_> = batch.iter().map(|&axis| tile[axis].start.clone()).collect();
            let mut origin = vec![Index::zero(); dims.len()];
            let mut guards = Vec::new();
            for (axis, start) in s.e.index_vector(&op.axes, indices, &batch) {
                let open = s.e.b.open_if_below(start, dims[axis] - sizes[axis] + 1);
                origin[axis] = open.counter.clone();
                guards.push(open);
            }
            s.nest(tile, &form.window, Vec::new(), &mut |s, window, none| {
                for (at, lanes) in nest::vectors(window, form.across, s.lanes()) {
                    let within = window_indices(&op.axes, dims.len(), &batch, &at);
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
            guards.into_iter().rev().for_each(|open| drop(s.e.b.close_loop(open, &[])));
        };
        self.unless_empty(dims.iter().copied(), |s| s.each_tile(&form.nest, update));
    }
}
