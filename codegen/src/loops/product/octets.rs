//! Sums whose instruction takes two rows and two columns of eight bytes, and keeps their four sums in one vector.

use hlo::ElementType::I32;
use plan::schedule::Sum;

use super::Product;
use crate::kernel::Binary::{HighHalves, LowHalves};
use crate::kernel::{Index, Span, Storage, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{self, Extent, whole};
use crate::scalar;

const TERMS: usize = 8;

impl Writer<'_> {
    pub(super) fn sum_octets(
        &mut self,
        product: &Product,
        tile: &[Extent],
        vectors: &[(Vec<Index>, usize)],
        initial: Vec<Val>,
    ) -> Vec<Val> {
        let Product { op, way, .. } = *product;
        let Sum { loops, .. } = way.sums.of(vectors.len()).expect("each tile has a sum");
        let across = tile[op.across].width().div_ceil(self.lanes());
        let rows = Vec::from_iter(vectors.chunks(across).map(|row| &row[0].0));
        // Each pair of columns, by its vector and its first lane.
        let columns = Vec::from_iter(
            (0..across).flat_map(|i| (0..vectors[i].1).step_by(2).map(move |lane| (i, lane))),
        );
        let zeros =
            vec![scalar::constant(self.e.b, I32, 0); rows.len().div_ceil(2) * columns.len()];
        let sums =
            self.accumulate(&whole(op.summed()), loops, I32, zeros, &mut |s, part, mut sums| {
                s.fetch_next_panel(product, tile, part);
                for (turn, _) in nest::vectors(part, None, 1).into_iter().step_by(TERMS) {
                    for (number, &(i, lane)) in columns.iter().enumerate() {
                        let (kept, count) = &vectors[i];
                        let rhs = s.octets(product, 1, [kept, &turn], lane..(lane + 2).min(*count));
                        for (pair, sums) in rows.chunks(2).zip(sums.chunks_mut(columns.len())) {
                            let terms =
                                pair.iter().map(|row| s.octets(product, 0, [row, &turn], 0..1));
                            let lhs = match Vec::from_iter(terms)[..] {
                                [upper, lower] => s.e.b.binary(LowHalves, upper, lower),
                                ref alone => alone[0],
                            };
                            sums[number] = s.e.b.dot_octets(lhs, rhs, sums[number]);
                        }
                    }
                }
                sums
            });
        let total = |(number, initial): (usize, Val)| {
            let (row, i) = (number / across, number % across);
            let own = &sums[row / 2 * columns.len()..];
            let [first, last] =
                [columns.partition_point(|x| x.0 < i), columns.partition_point(|x| x.0 <= i) - 1];
            let sum = self.e.b.binary([LowHalves, HighHalves][row % 2], own[first], own[last]);
            self.add(I32, initial, sum)
        };
        initial.into_iter().enumerate().map(total).collect()
    }

    /// The terms of one step, for a row or for some neighbouring columns.
    fn octets(
        &mut self,
        product: &Product,
        side: usize,
        [kept, turn]: [&[Index]; 2],
        lanes: std::ops::Range<usize>,
    ) -> Val {
        let loops = Vec::from_iter(kept.iter().chain(turn).map(|index| index.at_lane(0)));
        let (base, position) =
            self.locate(product, side, &loops, 1).expect("a packed operand is a view");
        let address = self.e.b.address(base, &(position + TERMS * lanes.start), 1);
        self.e.b.load(
            Ty::I32,
            address,
            Storage { bytes: 4, signed: true },
            Span::First(2 * lanes.len()),
        )
    }
}
