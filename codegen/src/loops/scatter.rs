//! Scatters, applied in the order of their indices to results that already hold the inputs.

use hlo::ops::{Scatter, other_axes};
use hlo::{Dim, Node};
use indices::{Point, window_indices};
use plan::schedule;

use super::Writer;
use super::nest;
use super::nest::Extent;
use crate::kernel::{Binary, Index, Ty};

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
            let mut excess = None;
            for (axis, start) in s.e.index_vector(&op.axes, indices, &batch) {
                let last = dims[axis] - sizes[axis];
                // A negative start counts as a large one.
                let kept = s.e.b.with_size(Binary::MinUnsigned, start, last);
                origin[axis] = s.e.b.bounded(kept, Dim::ZERO, last);
                let own = s.e.b.binary(Binary::Sub, start, kept);
                excess = Some(excess.map_or(own, |others| s.e.b.binary(Binary::Or, others, own)));
            }
            let one = s.e.b.integer(Ty::Index, 1);
            let is_inside = excess.map_or(one, |excess| {
                let is_outside = s.e.b.binary(Binary::MinUnsigned, excess, one);
                s.e.b.binary(Binary::Sub, one, is_outside)
            });
            let open = s.e.b.open_if(is_inside, &[], false);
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
            s.e.b.close_loop(open, &[]);
        };
        self.unless_empty(dims.iter().copied(), |s| s.each_tile(&form.nest, update));
    }
}
