//! Sorts a short row in each lane. Only neighbours change places, so the sort is stable for any comparator.

use hlo::Node;
use hlo::ops::Sort;
use indices::Point;
use plan::schedule::{Level, Nest};

use super::Writer;
use super::nest::{self, whole};
use crate::element::Memory;
use crate::kernel::Index;

impl Writer<'_> {
    pub(super) fn exchanges(&mut self, form: &Nest, op: &Sort, node: &Node) {
        let (dims, lanes, across) =
            (form.shape(), self.lanes(), form.levels.last().map(|level| level.axis));
        let (len, elements) =
            (dims[1].number(), Vec::from_iter(node.results().map(|x| self.e.ty(x).element)));
        let rows = Vec::from_iter(elements.iter().map(|element| {
            (
                Memory { base: self.e.b.scratch(len * lanes * element.bytes()), is_mutable: true },
                *element,
            )
        }));
        let load = |s: &mut Self, place: &Index| {
            Vec::from_iter(rows.iter().map(|&(memory, element)| {
                s.e.load(memory, element, &(place * lanes).with_lanes(), lanes)
            }))
        };
        let store = |s: &mut Self, place: &Index, values: Vec<_>| {
            for (&(memory, element), value) in rows.iter().zip(values) {
                s.e.store(memory.base, element, &(place * lanes).with_lanes(), lanes, value);
            }
        };
        self.each_tile(form, &mut |s, tile| {
            let along = |s: &mut Self, body: &dyn Fn(&mut Self, &Point, &Index)| {
                s.nest(tile, &[Level::new(1, 1)], Vec::new(), &mut |s, at, none| {
                    body(s, &nest::points(&dims, at, across, lanes)[0], &at[1].start);
                    none
                });
            };
            along(s, &|s, point, place| {
                let values = s.e.each(&node.operands, point);
                s.masked(None, |s| store(s, place, values));
            });
            let pass = |s: &mut Self, first: usize| {
                s.nest(
                    &whole(&[((len - first) / 2).into()]),
                    &[Level::new(0, 1)],
                    Vec::new(),
                    &mut |s, pair, none| {
                        let places = [0, 1].map(|side| &pair[0].start * 2 + (first + side));
                        let both = places.each_ref().map(|place| load(s, place));
                        let arguments = Vec::from_iter(
                            both[1].iter().zip(&both[0]).flat_map(|(&right, &left)| [right, left]),
                        );
                        let swaps = s.e.region(&op.comparator, &arguments)[0];
                        for side in [0, 1] {
                            let chosen = both[1 - side]
                                .iter()
                                .zip(&both[side])
                                .map(|(&other, &own)| s.e.b.select(swaps, other, own))
                                .collect();
                            store(s, &places[side], chosen);
                        }
                        none
                    },
                );
            };
            s.masked(None, |s| {
                s.nest(
                    &whole(&[len.div_ceil(2).into()]),
                    &[Level::new(0, 1)],
                    Vec::new(),
                    &mut |s, _, none| {
                        (0..2).filter(|first| first + 2 <= len).for_each(|first| pass(s, first));
                        none
                    },
                )
            });
            along(s, &|s, point, place| {
                for (position, value) in s.masked(None, |s| load(s, place)).into_iter().enumerate()
                {
                    s.store_output(position, point, value);
                }
            });
        });
    }
}
