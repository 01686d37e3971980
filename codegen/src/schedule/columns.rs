//! Reductions with an accumulator in each lane. But for long sums they keep the order of the
//! elements, so any region will do.

use hlo::Node;
use hlo::ops::{Reduce, other_axes};

use super::Schedule;
use super::blocked::Terms;
use super::map::kept_point;
use super::nest::{self, Extent, Level};
use crate::element::{Point, Source};
use crate::kernel::Index;

/// A window of up to so many instructions is unrolled.
const MOST_UNROLLED: usize = 40;

impl Schedule<'_> {
    pub(super) fn columns(&mut self, op: &Reduce, node: &Node) {
        let (inputs, initial) = node.operands.split_at(node.operands.len() / 2);
        let (dims, sums): (_, Vec<_>) = (&self.e.ty(inputs[0]).dims, node.results().collect());
        let domain = self.explore(dims, &op.axes, |trial, indices| {
            let elements = trial.e.each(inputs, &Point::new(dims, indices.clone(), 1));
            let elements = trial.e.region(&op.body, &[&elements[..], &elements].concat());
            trial.store_results(
                &[kept_point(dims, &other_axes(dims.len(), &op.axes), &indices, 1)],
                &sums,
                &elements,
            );
        });
        let (kept, reduced) = (domain.axes(false), domain.axes(true));
        let depth: usize = reduced.iter().map(|&axis| domain.dims[axis]).product();
        let step =
            |axis: usize| if depth * domain.cost <= MOST_UNROLLED { domain.dims[axis] } else { 1 };
        let levels: Vec<_> = reduced.iter().map(|&axis| Level::new(axis, step(axis))).collect();
        self.prefers_scalars = kept.is_empty();
        if self.starts_again_for(self.run_length(&domain)) {
            return;
        }
        self.share_if_worthwhile(domain.len().saturating_mul(domain.cost) / self.lanes());

        let count = (self.unrolling(domain.cost) / inputs.len()).max(1);
        self.visit(&domain, count, &mut |s, tile, axis| {
            let flat = |tile: &[Extent]| -> Vec<_> {
                let flat = |(axis, extent): (usize, &Extent)| Extent {
                    len: if kept.contains(&axis) { extent.len } else { 1 },
                    ..extent.clone()
                };
                tile.iter().enumerate().map(flat).collect()
            };
            let columns = nest::vectors(&flat(tile), axis, s.lanes());
            let initial = s.e.each(initial, &Point::scalar()).repeat(columns.len());
            let totals = s.summing_nest(
                tile,
                &levels,
                Terms::of(op),
                initial,
                &mut |s, part, mut totals| {
                    let window: Vec<_> = reduced.iter().map(|&axis| part[axis].clone()).collect();
                    for (offsets, _) in nest::vectors(&window, None, 1) {
                        let at = |(indices, lanes): &(Vec<Index>, usize)| {
                            let mut indices = indices.clone();
                            reduced
                                .iter()
                                .zip(&offsets)
                                .for_each(|(&axis, offset)| indices[axis] = offset.clone());
                            Point::new(&domain.dims, indices, *lanes)
                        };
                        let points: Vec<_> = columns.iter().map(at).collect();
                        let next = s.together(&points, |s, number| {
                            let elements = s.e.each(inputs, &points[number]);
                            s.e.region(
                                &op.body,
                                &[&totals[number * inputs.len()..][..inputs.len()], &elements]
                                    .concat(),
                            )
                        });
                        totals = next.concat();
                    }
                    totals
                },
            );
            let points: Vec<_> = columns
                .iter()
                .map(|(indices, lanes)| kept_point(&domain.dims, &kept, indices, *lanes))
                .collect();
            s.store_results(&points, &sums, &totals);
        });
    }

    /// Makes the elements of a reduction stand for its results from here on.
    pub(super) fn bind(&mut self, node: &Node, elements: &[crate::kernel::Val]) {
        for (result, &element) in node.results().zip(elements) {
            self.e.sources.insert(result, Source::Current(element));
        }
    }
}
