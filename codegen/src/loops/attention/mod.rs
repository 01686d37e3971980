//! Attention. A tile of rows takes the keys a block at a time: it finds their scores, makes those
//! weights that go on from the blocks before, and blends the values into the average so far. All that
//! it keeps is on the stack, and is the same size for any number of keys.

mod masks;
mod scores;
mod weights;

use hlo::ElementType::F32;
use hlo::{Dim, Node};
use indices::Point;

use machine::CACHE_LINE;
use plan::ops;
use plan::schedule::{self, Level, ScoreLanes, Tail};

use super::Writer;
use super::nest::{self, Extent, starts, whole};
use crate::element::Memory;
use crate::kernel::{Binary, Condition, Index, Ty, Val};

/// Scratch memory of floats.
#[derive(Clone, Copy)]
struct Buffers {
    /// Transposed, where lanes run along them.
    queries: Val,
    /// A block's scores, and then its weights.
    weights: Val,
    /// For each row: its greatest score, the sum of its powers, and the share of the blocks before.
    greatest: Val,
    total: Val,
    kept: Val,
    averages: Val,
    /// A block's keys, and then its values.
    widened: Val,
}

/// The work on one tile.
#[derive(Clone, Copy)]
struct Tile<'t> {
    op: &'t ops::Attention,
    node: &'t Node,
    form: &'t schedule::Attention,
    at: &'t [Extent],
    buffers: Buffers,
    lanes: usize,
    /// How many of its rows count, if that is open. Only the reading of operands is masked.
    active: Option<Dim>,
    /// The first key of those that are widened.
    widened_from: Option<&'t Index>,
}

impl Tile<'_> {
    fn height(&self) -> usize {
        self.at[self.form.rows].width()
    }

    fn is_thin(&self) -> bool {
        self.form.lanes == ScoreLanes::Keys
    }

    /// The distances between the weights of neighbouring rows, and of neighbouring keys.
    fn weight_strides(&self) -> [usize; 2] {
        match self.is_thin() {
            true => [weights::room(self.form.block, self.lanes), 1],
            false => [1, self.height().next_multiple_of(self.lanes)],
        }
    }

    /// Where the numbers of a row are. Where lanes run along keys, each takes a vector.
    fn state(&self, row: &Index) -> Index {
        row * if self.is_thin() { self.lanes } else { 1 }
    }

    /// The vectors that hold those numbers: the first row of each, and the lanes that count.
    fn states(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (height, lanes, is_thin) = (self.height(), self.lanes, self.is_thin());
        let count = move |row: usize| if is_thin { lanes } else { lanes.min(height - row) };
        (0..height).step_by(if is_thin { 1 } else { lanes }).map(move |row| (row, count(row)))
    }

    /// The indices of a row on the op's axes.
    fn row(&self, row: &Index) -> Vec<Index> {
        let mut indices = starts(self.at);
        indices[self.form.rows] = row.clone() + &self.at[self.form.rows].start;
        indices
    }

    fn result(&self, row: &Index, feature: &Index, lanes: usize) -> Point {
        let row = self.row(row);
        let indices = self.op.order.iter().map(|&axis| row[axis].clone()).chain([feature.clone()]);
        Point::new(&self.op.result_dims(), indices.collect(), lanes)
    }

    fn average(&self, row: &Index, feature: &Index) -> Index {
        feature.at_lane(0).plus(row, self.op.width.next_multiple_of(self.lanes))
    }
}

/// The distance between widened keys. It is odd in lines, so that they spread over the sets of the cache.
fn pitch(op: &ops::Attention, lanes: usize) -> usize {
    let line = lanes.max(CACHE_LINE / 4);
    (op.depth.max(op.width).div_ceil(line) | 1) * line
}

impl Writer<'_> {
    pub(super) fn attention(
        &mut self,
        form: &schedule::Attention,
        op: &ops::Attention,
        node: &Node,
    ) {
        let lanes = self.lanes();
        let mut floats = |count: usize| self.e.b.scratch(4 * count);
        let buffers = Buffers {
            queries: floats(if form.lanes == ScoreLanes::Keys {
                0
            } else {
                op.depth * form.height
            }),
            weights: floats(weights::room(form.block, lanes) * form.height),
            greatest: floats(lanes * form.height),
            total: floats(lanes * form.height),
            kept: floats(lanes * form.height),
            averages: floats(op.width.next_multiple_of(lanes) * form.height),
            widened: floats(if form.widens == [false; 2] {
                0
            } else {
                form.block * pitch(op, lanes)
            }),
        };
        self.each_tile(&form.nest, &mut |s, at| {
            let active = s.e.b.set_active_lanes(None);
            let tile = Tile { op, node, form, at, buffers, lanes, active, widened_from: None };
            s.transpose_queries(&tile);

            s.with_visible_keys(&tile, &mut |s, keys| s.average(&tile, keys));
            s.store_averages(&tile);
            s.e.b.set_active_lanes(active);
        });
        form.thin.iter().for_each(|thin| self.attention(thin, op, node));
    }

    fn read_vector(&mut self, base: Val, position: &Index) -> Val {
        let memory = Memory { base, is_mutable: true };
        self.e.load(memory, F32, &position.clone().with_lanes(), self.lanes())
    }

    fn read_uniform(&mut self, base: Val, position: &Index) -> Val {
        self.e.load(Memory { base, is_mutable: true }, F32, position, 1)
    }

    fn write_vector(&mut self, base: Val, position: &Index, value: Val) {
        self.e.store(base, F32, &position.clone().with_lanes(), self.lanes(), value);
    }

    /// An element of an operand, or a vector of them.
    fn operand(&mut self, tile: &Tile, position: usize, indices: Vec<Index>, lanes: usize) -> Val {
        let operand = tile.node.operands[position];
        self.e.at(operand, &Point::new(&self.e.ty(operand).dims, indices, lanes))
    }

    /// Features of a key, or of its value.
    fn of_key(
        &mut self,
        tile: &Tile,
        position: usize,
        [key, feature]: [&Index; 2],
        lanes: usize,
    ) -> Val {
        if let Some(first) = tile.widened_from {
            let place = feature.clone().plus(&(key.clone() - first), pitch(tile.op, tile.lanes));
            return self.e.load(
                Memory { base: tile.buffers.widened, is_mutable: true },
                F32,
                &place,
                lanes,
            );
        }
        let batch = starts(&tile.at[..tile.op.batch]);
        let stored = self.operand(
            tile,
            position,
            [batch, vec![key.clone(), feature.clone()]].concat(),
            lanes,
        );
        self.e.convert(stored, self.e.ty(tile.node.operands[position]).element, F32)
    }

    /// The tile, with a block of the keys or of the values ready to be read.
    fn widened<'t>(&mut self, tile: &Tile<'t>, position: usize, keys: &'t Extent) -> Tile<'t> {
        if !tile.form.widens[position - 1] {
            return *tile;
        }
        let all = whole(&[keys.len, [tile.op.depth, tile.op.width][position - 1].into()]);
        let levels = [Level::new(0, 1), Level::new(1, 2 * tile.form.unrolling * tile.lanes)];
        self.nest(&all, &levels, Vec::new(), &mut |s, part, none| {
            for (at, lanes) in nest::vectors(part, Some(1), tile.lanes) {
                let features =
                    s.of_key(tile, position, [&(at[0].clone() + &keys.start), &at[1]], lanes);
                let place = at[1].at_lane(0).plus(&at[0], pitch(tile.op, tile.lanes));
                s.write_vector(tile.buffers.widened, &place, features);
            }
            none
        });
        Tile { widened_from: Some(&keys.start), ..*tile }
    }

    fn average(&mut self, tile: &Tile, keys: Extent) {
        let Buffers { greatest, total, averages, .. } = tile.buffers;
        // Below every finite score, but not infinite, so that a score less it is not NaN.
        let (zero, lowest) =
            (self.e.b.float(Ty::F32, 0.0), self.e.b.float(Ty::F32, f32::MIN.into()));
        for (row, _) in tile.states() {
            self.write_vector(greatest, &tile.state(&row.into()), lowest);
            self.write_vector(total, &tile.state(&row.into()), zero);
        }
        let all = whole(&[(tile.height() * tile.op.width.next_multiple_of(tile.lanes)).into()]);
        self.nest(&all, &[Level::new(0, 4 * tile.lanes)], Vec::new(), &mut |s, part, none| {
            for (at, _) in nest::vectors(part, Some(0), tile.lanes) {
                s.write_vector(averages, &at[0], zero);
            }
            none
        });
        let blocks = Level { axis: 0, step: tile.form.block, tail: Tail::Clip };
        self.nest(&[keys], &[blocks], Vec::new(), &mut |s, block, none| {
            let with_keys = s.widened(tile, 1, &block[0]);
            s.score_block(&with_keys, &block[0]);
            let with_values = s.widened(tile, 2, &block[0]);
            s.blend(&with_values, &block[0]);
            none
        });
    }

    /// Adds the weighted values of a block to what the averages keep.
    fn blend(&mut self, tile: &Tile, keys: &Extent) {
        let (Buffers { weights, kept, averages, .. }, strides) =
            (tile.buffers, tile.weight_strides());
        let (all, [rows, features]) =
            (whole(&[tile.height(), tile.op.width].map(Dim::from)), tile.form.blend);
        self.nest(&all, &[features, rows], Vec::new(), &mut |s, part, none| {
            let vectors = nest::vectors(part, Some(1), tile.lanes);
            let zeros = vec![s.e.b.float(Ty::F32, 0.0); vectors.len()];
            let across = vectors.len() / part[0].width();
            let level = Level { axis: 0, step: tile.form.unrolling, tail: Tail::Steps(1) };
            let sums = s.nest(&whole(&[keys.len]), &[level], zeros, &mut |s, turn, mut sums| {
                for (number, _) in nest::vectors(turn, None, 1) {
                    let key = number[0].clone() + &keys.start;
                    for (vectors, sums) in vectors.chunks(across).zip(sums.chunks_mut(across)) {
                        let place = (&vectors[0].0[0] * strides[0]).plus(&number[0], strides[1]);
                        let weight = s.read_uniform(weights, &place);
                        for ((at, lanes), sum) in vectors.iter().zip(sums) {
                            let value = s.of_key(tile, 2, [&key, &at[1]], *lanes);
                            *sum = s.e.b.mul_add(weight, value, *sum);
                        }
                    }
                }
                sums
            });
            for ((at, _), sum) in vectors.iter().zip(sums) {
                let place = tile.average(&at[0], &at[1]);
                let (old, share) =
                    (s.read_vector(averages, &place), s.read_uniform(kept, &tile.state(&at[0])));
                let new = s.e.b.mul_add(old, share, sum);
                s.write_vector(averages, &place, new);
            }
            none
        });
    }

    fn store_averages(&mut self, tile: &Tile) {
        let (op, Buffers { total, averages, .. }) = (tile.op, tile.buffers);
        let all = whole(&[tile.active.unwrap_or(tile.height().into()), op.width.into()]);
        let levels = [Level::new(0, 1), tile.form.blend[1]];
        let (zero, nan) = (self.e.b.float(Ty::F32, 0.0), self.e.b.float(Ty::F32, f64::NAN));
        // A row whose scores are all minus infinity has 0/0 for its weights, unless it has no key at all.
        let keys = self.e.b.size(op.keys);
        let keys = self.e.b.bounded(keys, Dim::ZERO, op.keys);
        let has_no_key = self.e.b.indices_equal(&keys, &Index::zero());
        let stand_in = if op.zeroes_nans { zero } else { self.e.b.select(has_no_key, zero, nan) };
        self.nest(&all, &levels, Vec::new(), &mut |s, part, none| {
            let sum = s.read_uniform(total, &tile.state(&part[0].start));
            let has_weights = s.e.b.compare(Condition::Lt, zero, sum);
            let (mut points, mut results) = (Vec::new(), Vec::new());
            for (at, lanes) in nest::vectors(part, Some(1), tile.lanes) {
                let average = s.read_vector(averages, &tile.average(&at[0], &at[1]));
                // A sum that starts from zero is never a negative zero.
                let average = s.e.b.binary(Binary::Add, average, zero);
                results.push(s.e.b.select(has_weights, average, stand_in));
                points.push(tile.result(&at[0], &at[1], lanes));
            }
            s.store_results(&points, &[tile.node.result()], &results);
            none
        });
    }
}
