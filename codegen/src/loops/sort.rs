//! Sorting and top-k. Whatever a comparator answers, every index stays within its row.

use hlo::ops::{Compare, Direction, Sort, TopK};
use hlo::{Dim, ElementType, Node};
use indices::Point;
use plan::schedule::{self, Level, Nest};

use super::Writer;
use super::nest::{self, Extent, starts};
use crate::element::Memory;
use crate::kernel::{Binary, Cast, Condition, Index, Ty, Val};
use crate::scalar;

impl Writer<'_> {
    /// A stable merge sort without branches, between the two halves of each temporary.
    pub(super) fn merge_sort(&mut self, nest: &Nest, op: &Sort, node: &Node) {
        let dims = nest.shape();
        let (length, passes) = (dims[1], dims[1].doublings());
        let elements: Vec<_> = node.results().map(|result| self.e.ty(result).element).collect();

        self.each_tile(nest, &mut |s, row| {
            let number = (&row[0].start * dims[2]) + &row[2].start;
            let mut halves = [Vec::new(), Vec::new()];
            for (position, element) in elements.iter().enumerate() {
                let (base, offset) = (
                    s.output(elements.len() + position).base,
                    s.e.b.evaluate(&(&number * (length * (2 * element.bytes())))),
                );
                let first = s.e.b.binary(Binary::Add, base, offset);
                halves[0].push(first);
                halves[1].push(s.e.b.offset(first, length * element.bytes()));
            }
            s.nest(row, &[Level::new(1, 1)], Vec::new(), &mut |s, at, none| {
                for (position, value) in
                    s.e.each(&node.operands, &Point::new(&dims, starts(at), 1))
                        .into_iter()
                        .enumerate()
                {
                    s.e.store(halves[0][position], elements[position], &at[1].start, 1, value);
                }
                none
            });

            let firsts = [s.e.b.integer(Ty::Index, 1), s.e.b.size(length)];
            let open = s.e.b.open_loop(
                &Index::zero(),
                &passes.into(),
                &[&firsts[..], &halves.concat()].concat(),
            );
            let (from, to) = open.current[2..].split_at(elements.len());
            let pairs = s.e.b.with_constant(Binary::Add, open.current[1], 1);
            let pairs = s.e.b.with_constant(Binary::ShiftRightUnsigned, pairs, 1);
            let doubled = s.e.b.with_constant(Binary::Mul, open.current[0], 2);
            s.merge_runs(op, &elements, [from, to], [open.current[0], pairs], length);
            let next = [&[doubled, pairs][..], to, from].concat();
            let sorted = s.e.b.close_loop(open, &next).split_off(2);
            s.nest(row, &[Level::new(1, 1)], Vec::new(), &mut |s, at, none| {
                for (position, value) in
                    s.load_each(&sorted, &elements, &at[1].start).into_iter().enumerate()
                {
                    s.store_output(position, &Point::new(&dims, starts(at), 1), value);
                }
                none
            });
        });
    }

    fn load_each(&mut self, bases: &[Val], elements: &[ElementType], at: &Index) -> Vec<Val> {
        bases
            .iter()
            .zip(elements)
            .map(|(&base, &element)| self.e.load(Memory { base, is_mutable: true }, element, at, 1))
            .collect()
    }

    /// Merges `pairs` pairs of sorted runs of `width` elements.
    fn merge_runs(
        &mut self,
        op: &Sort,
        elements: &[ElementType],
        [from, to]: [&[Val]; 2],
        [width, pairs]: [Val; 2],
        length: Dim,
    ) {
        let b = &mut *self.e.b;
        let (pairs, zero) = (b.bounded(pairs, Dim::ZERO, length), b.integer(Ty::Index, 0));
        let pair = b.open_loop(&Index::zero(), &pairs, &[zero]);
        let mut advance = |start| {
            let end = b.binary(Binary::Add, start, width);
            b.with_size(Binary::MinSigned, end, length)
        };
        let (low, middle) = (pair.current[0], advance(pair.current[0]));
        let high = advance(middle);
        let (start, end) = (b.bounded(low, Dim::ZERO, length), b.bounded(high, Dim::ZERO, length));
        let step = b.open_loop(&start, &end, &[low, middle]);
        let (left, right) = (step.current[0], step.current[1]);
        let [left_remains, right_remains] = [(left, middle), (right, high)].map(|(at, end)| {
            let [at, end] = [at, end].map(|index| b.cast(Cast::FromIndex, index, Ty::I64));
            b.compare(Condition::Lt, at, end)
        });

        let [lefts, rights] = [left, right].map(|at| {
            let at = self.e.b.with_size(Binary::MinSigned, at, length - 1);
            let at = self.e.b.bounded(at, Dim::ZERO, length);
            self.load_each(from, elements, &at)
        });
        let arguments: Vec<_> =
            rights.iter().zip(&lefts).flat_map(|(&right, &left)| [right, left]).collect();
        let right_is_less = self.e.region(&op.comparator, &arguments)[0];
        let left_is_next = self.e.b.binary(Binary::AndNot, left_remains, right_is_less);
        let takes_right = self.e.b.binary(Binary::AndNot, right_remains, left_is_next);
        for position in 0..elements.len() {
            let next = self.e.b.select(takes_right, rights[position], lefts[position]);
            self.e.store(to[position], elements[position], &step.counter, 1, next);
        }
        let b = &mut *self.e.b;
        let taken = b.cast(Cast::AnyLane, takes_right, Ty::Index);
        let after_left = b.with_constant(Binary::Add, left, 1);
        let next = [b.binary(Binary::Sub, after_left, taken), b.binary(Binary::Add, right, taken)];
        b.close_loop(step, &next);
        b.close_loop(pair, &[high]);
    }

    pub(super) fn top_k(&mut self, form: &schedule::TopK, op: &TopK, node: &Node) {
        let (input, ty, dims) = (node.operands[0], self.e.ty(node.operands[0]), form.nest.shape());
        let length = dims[1];
        let greater =
            Compare { direction: Direction::Gt, total_order: ty.element.is_float() }.into();
        let is_greater = |s: &mut Self, a, b| scalar::apply(s.e.b, &greater, ty.element, &[a, b]);

        self.each_tile(&form.nest, &mut |s, row| {
            let (first, memories) = (&row[0].start * op.k as i64, [s.output(0), s.output(1)]);
            let types = [ty.element, ElementType::I32];
            // Returns what is then in the last of the `filled` slots, and what fell out of it.
            let insert = |s: &mut Self, at: &[Extent], filled: &Index| {
                let new = s.e.at(input, &Point::new(&dims, starts(at), 1));
                let position = s.e.b.index_lanes(&at[1].start, Ty::I32);
                let open = s.e.b.open_loop(&Index::zero(), filled, &[new, position]);
                let slot = first.clone() + &open.counter;
                let old = [0, 1].map(|side| s.e.load(memories[side], types[side], &slot, 1));
                let moves = is_greater(s, new, old[0]);
                let next = [0, 1].map(|side| {
                    let stays = s.e.b.select(moves, open.current[side], old[side]);
                    s.e.store(memories[side].base, types[side], &slot, 1, stays);
                    s.e.b.select(moves, old[side], open.current[side])
                });
                s.e.b.close_loop(open, &next)
            };
            let least = |s: &mut Self| {
                vec![s.e.load(memories[0], ty.element, &(first.clone() + (op.k as i64 - 1)), 1)]
            };
            let part = |start: usize, len| [row[0].clone(), Extent { start: start.into(), len }];

            s.nest(&part(0, op.k.into()), &[Level::new(1, 1)], Vec::new(), &mut |s, at, none| {
                for (side, last) in insert(s, at, &at[1].start).into_iter().enumerate() {
                    s.e.store(
                        memories[side].base,
                        types[side],
                        &(first.clone() + &at[1].start),
                        1,
                        last,
                    );
                }
                none
            });
            if length == op.k {
                return;
            }
            // Runs `body` if an element of `tile` is above the threshold, which it then updates.
            let if_above =
                |s: &mut Self,
                 tile: &[Extent],
                 threshold: Vec<Val>,
                 body: &mut dyn FnMut(&mut Self, Vec<Val>) -> Vec<Val>| {
                    let mut any = s.e.b.integer(Ty::Mask32, 0);
                    for point in nest::points(&dims, tile, Some(1), s.lanes()) {
                        let element = s.e.at(input, &point);
                        let is_above = is_greater(s, element, threshold[0]);
                        any = s.e.b.binary(Binary::Or, is_above, any);
                    }
                    let any = s.e.b.cast(Cast::AnyLane, any, Ty::Index);
                    let open = s.e.b.open_if(any, &threshold, true);
                    let next = body(s, open.current.clone());
                    s.e.b.close_loop(open, &next)
                };
            let (threshold, levels) = (least(s), [Level::new(1, form.run)]);
            s.nest(&part(op.k, length - op.k), &levels, threshold, &mut |s, tile, threshold| {
                if_above(s, tile, threshold, &mut |s, threshold| {
                    s.nest(tile, &[Level::new(1, 1)], threshold, &mut |s, at, threshold| {
                        if_above(s, at, threshold, &mut |s, _| {
                            insert(s, at, &op.k.into());
                            least(s)
                        })
                    })
                })
            });
        });
    }
}
