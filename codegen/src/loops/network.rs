//! Sorts integers with a bitonic network. It makes more comparisons than a merge sort, but they are
//! all known beforehand and fill vectors.

use hlo::ops::Direction;
use hlo::{Dim, ElementType, Node};
use indices::Point;
use plan::schedule::{Level, Network};

use super::Writer;
use super::nest::{self, Extent, whole};
use crate::element::Memory;
use crate::kernel::{Condition, Index, Val};
use crate::scalar;

#[derive(Clone)]
struct Row {
    memory: Memory,
    start: Index,
    element: ElementType,
    direction: Direction,
}

impl Writer<'_> {
    pub(super) fn network(&mut self, form: &Network, node: &Node) {
        let (ty, lanes, dims) = (self.e.ty(node.result()), self.lanes(), form.nest.shape());
        let Network { direction, length, block_vectors, .. } = *form;
        let block = block_vectors * lanes;
        let (least, greatest) = ty.element.extremes();
        let last = if direction == Direction::Lt { greatest } else { least };

        self.each_tile(&form.nest, &mut |s, tile| {
            let start = &((&tile[0].start * dims[2]) + &tile[2].start) * length as i64;
            let row = Row { memory: s.output(1), start, element: ty.element, direction };
            let along =
                |s: &mut Self, tile: &[Extent], body: &dyn Fn(&mut Self, &Point, &Index)| {
                    s.nest(tile, &[Level::new(1, lanes)], Vec::new(), &mut |s, part, none| {
                        for (indices, count) in nest::vectors(part, Some(1), lanes) {
                            let position = indices[1].clone() + &row.start;
                            body(s, &Point::new(&dims, indices, count), &position);
                        }
                        none
                    });
                };
            along(s, tile, &|s, point, position| {
                let element = s.e.at(node.operands[0], point);
                s.e.store(row.memory.base, row.element, position, point.lanes, element);
            });
            let padding = Extent { start: dims[1].into(), len: Dim::from(length) - dims[1] };
            s.nest(&[padding], &[Level::new(0, lanes)], Vec::new(), &mut |s, part, none| {
                let last = scalar::constant(s.e.b, row.element, last as u64);
                s.e.store(
                    row.memory.base,
                    row.element,
                    &(part[0].start.clone() + &row.start).with_lanes(),
                    part[0].width(),
                    last,
                );
                none
            });

            // A stage pairs each position with the one that differs by a mask.
            let merge = |size: usize| {
                [size - 1].into_iter().chain((0..size.ilog2() - 1).rev().map(|bit| 1 << bit))
            };
            let stages: Vec<usize> =
                (1..=length.ilog2()).flat_map(|bits| merge(1 << bits)).collect();
            for masks in stages.chunk_by(|&a, &b| a < block && b < block) {
                if masks[0] < block {
                    s.near_stages(&row, form, masks)
                } else {
                    s.far_stage(&row, length, masks[0])
                }
            }
            along(s, tile, &|s, point, position| {
                let element = s.e.load(row.memory, row.element, position, point.lanes);
                s.store_output(0, point, element);
            });
        });
    }

    /// Applies `change` to the vectors at `offsets` in the row.
    fn change_vectors(
        &mut self,
        row: &Row,
        offsets: &[Index],
        change: impl FnOnce(&mut Self, &mut [Val]),
    ) {
        let lanes = self.lanes();
        let positions: Vec<_> =
            offsets.iter().map(|offset| (offset.clone() + &row.start).with_lanes()).collect();
        let mut vectors: Vec<_> = positions
            .iter()
            .map(|position| self.e.load(row.memory, row.element, position, lanes))
            .collect();
        change(self, &mut vectors);
        positions.iter().zip(vectors).for_each(|(position, vector)| {
            self.e.store(row.memory.base, row.element, position, lanes, vector)
        });
    }

    fn near_stages(&mut self, row: &Row, form: &Network, masks: &[usize]) {
        let (lanes, length, count) = (self.lanes(), form.length, form.block_vectors);
        self.nest(
            &whole(&[length.into()]),
            &[Level::new(0, count * lanes)],
            Vec::new(),
            &mut |s, block, none| {
                let offsets: Vec<_> = (0..count)
                    .map(|vector| block[0].start.clone() + (vector * lanes) as i64)
                    .collect();
                s.change_vectors(row, &offsets, |s, vectors| {
                    for (&mask, vector) in
                        masks.iter().flat_map(|mask| (0..count).map(move |vector| (mask, vector)))
                    {
                        if vector <= vector ^ (mask / lanes) {
                            s.exchange(
                                row,
                                vectors,
                                [vector, vector ^ (mask / lanes)],
                                mask % lanes,
                            );
                        }
                    }
                });
                none
            },
        );
    }

    fn far_stage(&mut self, row: &Row, length: usize, mask: usize) {
        let (lanes, half) = (self.lanes(), 1usize << mask.ilog2());
        let levels = [Level::new(0, 1), Level::new(1, lanes)];
        self.nest(
            &whole(&Dim::all(&[length / (2 * half), half])),
            &levels,
            Vec::new(),
            &mut |s, at, none| {
                let (group, within) = (&at[0].start * (2 * half) as i64, &at[1].start);
                let partner = if mask == half {
                    within.clone() + half as i64
                } else {
                    Index::from(2 * half - lanes) - within
                };
                s.change_vectors(row, &[group.clone() + within, group + &partner], |s, pair| {
                    s.exchange(row, pair, [0, 1], mask % lanes)
                });
                none
            },
        );
    }

    /// Orders each lane of one vector with the lane of another, or of itself, that differs by `mask`.
    fn exchange(&mut self, row: &Row, vectors: &mut [Val], [low, high]: [usize; 2], mask: usize) {
        let b = &mut *self.e.b;
        let (x, y) = (vectors[low], b.permute(vectors[high], |lane| lane ^ mask));
        let less = if row.element.is_signed() { Condition::Lt } else { Condition::LtUnsigned };
        let in_order = if row.direction == Direction::Lt {
            b.compare(less, x, y)
        } else {
            b.compare(less, y, x)
        };
        if low == high {
            let is_second = b.lane_constants(b.ty(in_order), |lane| -i64::from(lane ^ mask < lane));
            let stays = b.binary(crate::kernel::Binary::Xor, in_order, is_second);
            vectors[low] = b.select(stays, x, y);
        } else {
            let second = b.select(in_order, y, x);
            (vectors[low], vectors[high]) =
                (b.select(in_order, x, y), b.permute(second, |lane| lane ^ mask));
        }
    }
}
