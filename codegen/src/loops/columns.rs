//! Reductions with an accumulator in each lane.

use hlo::ops::{Reduce, other_axes};
use hlo::{Dim, Node};
use indices::Point;
use plan::schedule::Columns;

use super::Writer;
use super::nest;
use crate::kernel::Index;

impl Writer<'_> {
    pub(super) fn columns(&mut self, Columns { sweep, loops }: &Columns, op: &Reduce, node: &Node) {
        let (inputs, initial) = node.operands.split_at(node.operands.len() / 2);
        let (sums, element) = (Vec::from_iter(node.results()), self.e.ty(node.result()).element);
        let reduced: Vec<_> = loops.bounds.iter().map(|&(axis, _)| axis).collect();
        let kept = other_axes(sweep.dims.len(), &reduced);
        self.sweep(sweep, &mut |s, tile| {
            let mut flat = tile.to_vec();
            reduced.iter().for_each(|&axis| flat[axis].len = Dim::ONE);
            let columns = nest::vectors(&flat, sweep.across, s.lanes());
            let initial = s.e.each(initial, &Point::scalar()).repeat(columns.len());
            let totals = s.accumulate(tile, loops, element, initial, &mut |s, part, mut totals| {
                let window: Vec<_> = reduced.iter().map(|&axis| part[axis].clone()).collect();
                for (offsets, _) in nest::vectors(&window, None, 1) {
                    let at = |(indices, lanes): &(Vec<Index>, usize)| {
                        let mut indices = indices.clone();
                        for (&axis, offset) in reduced.iter().zip(&offsets) {
                            indices[axis] = offset.clone();
                        }
                        Point::new(&sweep.dims, indices, *lanes)
                    };
                    let points: Vec<_> = columns.iter().map(at).collect();
                    let next = s.together(&points, |s, number| {
                        let elements = s.e.each(inputs, &points[number]);
                        let totals = &totals[number * inputs.len()..][..inputs.len()];
                        s.e.region(&op.body, &[totals, &elements].concat())
                    });
                    totals = next.concat();
                }
                totals
            });
            let points: Vec<_> = columns
                .iter()
                .map(|(indices, lanes)| Point::kept(&sweep.dims, &kept, indices, *lanes))
                .collect();
            s.store_results(&points, &sums, &totals);
        });
    }
}
