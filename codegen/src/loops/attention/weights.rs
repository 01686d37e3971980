//! From a block's scores to its weights. They are divided by the sum so far before they meet the
//! values, so an average never grows beyond those.

use hlo::Dim;
use hlo::ElementType::F32;
use hlo::ops::Unary;

use super::{Buffers, Tile};
use crate::kernel::Binary::{self, Add, Div, Mul, PickGreater, PickLess, Sub};
use crate::kernel::{Condition, Index, Ty, Val};
use crate::loops::Writer;
use crate::scalar;

/// The vectors in one turn of a loop.
const VECTORS: usize = 4;

/// The weights that a row has room for, with what is written past the end of its block.
pub fn room(block: usize, lanes: usize) -> usize {
    block + VECTORS * lanes
}

impl Writer<'_> {
    /// Takes one row if lanes run along keys, and otherwise all of them.
    pub(super) fn weigh(&mut self, tile: &Tile, row: &Index, keys: Dim) {
        let Buffers { weights, greatest, total, kept, .. } = tile.buffers;
        let ([row_stride, key_stride], lanes) = (tile.weight_strides(), tile.lanes);
        // The scores are one run of vectors, which take turns to belong to so many of the state.
        let (first, len, period) =
            (row * row_stride, keys * key_stride, key_stride.div_ceil(lanes));
        let states = Vec::from_iter((0..period).map(|number| tile.state(row) + number * lanes));
        let [zero, one, nothing] =
            [0.0, 1.0, f64::NEG_INFINITY].map(|x| self.e.b.float(Ty::F32, x));
        if !len.is_multiple_of(VECTORS * lanes) {
            (0..VECTORS).for_each(|number| {
                self.write_vector(weights, &(first.clone() + len + number * lanes), nothing)
            });
        }
        let pass = |s: &mut Self,
                    initial: Val,
                    merge: Binary,
                    map: &dyn Fn(&mut Self, Val, usize) -> Val| {
            let open = s.e.b.open_loop(
                &Index::zero(),
                &len.div_ceil(VECTORS * lanes).into(),
                &[initial; VECTORS],
            );
            let place =
                |number: usize| first.clone().plus(&open.counter, VECTORS * lanes) + number * lanes;
            let (mut marks, mut next) = (Vec::new(), Vec::new());
            for (number, &so_far) in open.current.iter().enumerate() {
                marks.push(s.e.b.mark());
                let old = s.read_vector(weights, &place(number));
                let new = map(s, old, number % period);
                if new != old {
                    s.write_vector(weights, &place(number), new);
                }
                next.push(s.e.b.binary(merge, new, so_far));
            }
            s.e.b.interleave(&marks);
            let chains = s.e.b.close_loop(open, &next);
            let merged = |number: usize| {
                let own = Vec::from_iter(chains[number..].iter().step_by(period).copied());
                match tile.is_thin() {
                    true => s
                        .fold_lanes(&own, 1, &mut |s, a, b| vec![s.e.b.binary(merge, a[0], b[0])])
                        [0],
                    false => own
                        .into_iter()
                        .reduce(|a, b| s.e.b.binary(merge, a, b))
                        .expect("it has a chain"),
                }
            };
            Vec::from_iter((0..period).map(merged))
        };
        // A NaN among the scores does not become the maximum, and reaches the sum.
        let mut shifts = pass(self, nothing, PickGreater, &|_, score, _| score);
        let mut earlier = Vec::new();
        for (shift, state) in shifts.iter_mut().zip(&states) {
            let (old, sum) = (self.read_vector(greatest, state), self.read_vector(total, state));
            *shift = self.e.b.binary(PickGreater, *shift, old);
            self.write_vector(greatest, state, *shift);
            let factor = self.power(old, *shift);
            earlier.push(self.e.b.binary(Mul, sum, factor));
        }
        let mut factors = pass(self, zero, Add, &|s, score, number| s.power(score, shifts[number]));
        for ((factor, earlier), state) in factors.iter_mut().zip(earlier).zip(&states) {
            let sum = self.e.b.binary(Add, earlier, *factor);
            let (is_zero, reciprocal) =
                (self.e.b.compare(Condition::Eq, sum, zero), self.e.b.binary(Div, one, sum));
            *factor = self.e.b.select(is_zero, zero, reciprocal);
            let share = self.e.b.binary(Mul, earlier, *factor);
            self.write_vector(total, state, sum);
            self.write_vector(kept, state, share);
        }
        pass(self, zero, Add, &|s, power, number| s.e.b.binary(Mul, power, factors[number]));
    }

    /// The exponential of a score less a maximum. The bound tells it that it cannot overflow.
    fn power(&mut self, score: Val, greatest: Val) -> Val {
        let (difference, zero) =
            (self.e.b.binary(Sub, score, greatest), self.e.b.float(Ty::F32, 0.0));
        let bounded = self.e.b.binary(PickLess, zero, difference);
        scalar::apply(self.e.b, &Unary::Exp.into(), F32, &[bounded])
    }
}
