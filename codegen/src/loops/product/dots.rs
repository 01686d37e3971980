//! Products that sum along the lanes.

use hlo::Node;
use plan::ops::Contract;
use plan::schedule::{Dots, Sum};

use crate::loops::Writer;
use crate::loops::nest::{self, whole};
use crate::scalar;

impl Writer<'_> {
    pub(in crate::loops) fn dots(&mut self, form: &Dots, op: &Contract, node: &Node) {
        let (lanes, last, summed) = (self.lanes(), op.rank.checked_sub(1), whole(op.summed()));
        self.each_tile(&form.nest, &mut |s, tile| {
            let results = nest::vectors(tile, last, 1);
            let &Sum { copies, ref loops, .. } =
                form.sums.of(results.len()).expect("each tile has a sum");
            let zeros = vec![scalar::constant(s.e.b, op.element, 0); copies * results.len()];
            let sums = s.accumulate(&summed, loops, op.element, zeros, &mut |s, part, mut sums| {
                let vectors = nest::vectors(part, Some(part.len() - 1), lanes);
                for (copy, (summed, count)) in vectors.into_iter().enumerate() {
                    for ((kept, _), sums) in results.iter().zip(sums.chunks_mut(copies)) {
                        let factors = s.e.factors(op, node, &[&kept[..], &summed].concat(), count);
                        let next = s.e.multiply_add(op.element, factors, sums[copy]);
                        sums[copy] = s.e.b.in_lanes(count, next, sums[copy]);
                    }
                }
                sums
            });
            let mut sums = sums.chunks(copies);
            for point in nest::points(op.kept(), tile, last, lanes) {
                let total = |copies| {
                    s.fold_lanes(copies, 1, &mut |s, a, b| vec![s.add(op.element, a[0], b[0])])[0]
                };
                let totals: Vec<_> = sums.by_ref().take(point.lanes).map(total).collect();
                let total = s.e.by_lane(point.lanes, |_, lane| totals[lane]);
                s.store_results(&[point], &[node.result()], &[total]);
            }
        });
    }
}
