//! The scores of a tile's rows for a block of keys.

use hlo::Dim;
use indices::{Point, Terms};
use machine::CACHE_LINE;
use plan::ops::Attention;
use plan::schedule::{Level, ScoreLanes, Tail};

use super::Tile;
use crate::kernel::{Binary, Index, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{self, Extent, whole};

impl Writer<'_> {
    /// The results of the op's function of a product. Lanes run along the row's index or the key's.
    pub(super) fn score(
        &mut self,
        tile: &Tile,
        product: Val,
        [row, key]: [&Index; 2],
        lanes: usize,
    ) -> Vec<Val> {
        let indices = [tile.row(row), vec![key.clone()]].concat();
        let extras = Attention::EXTRAS..tile.node.operands.len();
        let extras = extras.map(|position| self.operand(tile, position, indices.clone(), lanes));
        let arguments = Vec::from_iter([product].into_iter().chain(extras));
        self.e.region(&tile.op.score, &arguments)
    }

    pub(super) fn transpose_queries(&mut self, tile: &Tile) {
        if tile.is_thin() {
            return;
        }
        let (features, lanes) = (whole(&[tile.op.depth.into()]), tile.lanes);
        let last = tile.active.unwrap_or(tile.height().into()) - 1;
        self.nest(&features, &[Level::new(0, lanes)], Vec::new(), &mut |s, part, none| {
            let (feature, count) = nest::vectors(part, Some(0), lanes).remove(0);
            for (first, _) in tile.states() {
                // Rows that do not count repeat the last that does.
                let read = |row: usize| {
                    s.operand(
                        tile,
                        0,
                        [tile.row(&last.min(row).into()), feature.clone()].concat(),
                        count,
                    )
                };
                let rows = Vec::from_iter((first..first + lanes).map(read));
                for (number, queries) in s.e.b.transposed(rows).into_iter().enumerate().take(count)
                {
                    let place =
                        &(part[0].start.clone() + number) * tile.weight_strides()[1] + first;
                    s.write_vector(tile.buffers.queries, &place, queries);
                }
            }
            none
        });
    }

    /// Leaves the block's weights.
    pub(super) fn score_block(&mut self, tile: &Tile, keys: &Extent) {
        let ScoreLanes::Queries(count) = tile.form.lanes else {
            let rows = whole(&[tile.height().into()]);
            return drop(self.nest(&rows, &[Level::new(0, 1)], Vec::new(), &mut |s, row, none| {
                s.score_along_keys(tile, &row[0].start, keys);
                s.weigh(tile, &row[0].start, keys.len);
                none
            }));
        };
        self.score_along_queries(tile, keys, count);
        self.weigh(tile, &Index::zero(), keys.len);
    }

    /// Takes `count` keys at a time. Those past the block's end repeat its last.
    fn score_along_queries(&mut self, tile: &Tile, keys: &Extent, count: usize) {
        let (stride, vectors) = (tile.weight_strides()[1], Vec::from_iter(tile.states()));
        let open = self.e.b.open_loop(&Index::zero(), &keys.len.div_ceil(count).into(), &[]);
        let places = Vec::from_iter((0..count).map(|number| &open.counter * count + number));
        let within = |place| self.e.b.clamp(place, Dim::ZERO, keys.len - 1) + &keys.start;
        let chosen = Vec::from_iter(places.iter().map(within));
        if tile.form.fetches_rows {
            self.fetch_row(tile, &open.counter);
        }
        let zeros = vec![self.e.b.float(Ty::F32, 0.0); count * vectors.len()];
        let features = whole(&[tile.op.depth.into()]);
        let products = self.nest(
            &features,
            &[Level::new(0, tile.form.unrolling)],
            zeros,
            &mut |s, part, mut sums| {
                for (feature, _) in nest::vectors(part, None, 1) {
                    let read = |&(row, _): &_| {
                        s.read_vector(tile.buffers.queries, &(&feature[0] * stride + row))
                    };
                    let queries = Vec::from_iter(vectors.iter().map(read));
                    for (key, sums) in chosen.iter().zip(sums.chunks_mut(vectors.len())) {
                        let factor = s.of_key(tile, 1, [key, &feature[0]], 1);
                        sums.iter_mut()
                            .zip(&queries)
                            .for_each(|(sum, &x)| *sum = s.e.b.mul_add(factor, x, *sum));
                    }
                }
                sums
            },
        );
        for ((place, key), products) in
            places.iter().zip(&chosen).zip(products.chunks(vectors.len()))
        {
            for (&(row, lanes), &product) in vectors.iter().zip(products) {
                let at = [&Index::from(row).with_lanes(), key];
                let score = self.masked(tile.active, |s| s.score(tile, product, at, lanes))[0];
                self.write_vector(tile.buffers.weights, &(place * stride + row), score);
            }
        }
        self.e.b.close_loop(open, &[]);
    }

    /// Fetches a row of the tile's results, and that of the next tile's queries.
    fn fetch_row(&mut self, tile: &Tile, row: &Index) {
        let lines = |len: usize| (0..len).step_by(CACHE_LINE / 4).map(Index::from);
        let queries = tile.node.operands[0];
        for feature in lines(tile.op.depth) {
            let indices = [tile.row(&(row.clone() + tile.height())), vec![feature]].concat();
            if let Some((base, place)) =
                self.e.locate(queries, &Point::new(&self.e.ty(queries).dims, indices, 1))
            {
                let address = self.e.b.address(base, &place, 4);
                self.e.b.prefetch(address);
            }
        }
        let results =
            Vec::from_iter(lines(tile.op.width).map(|feature| tile.result(row, &feature, 1)));
        self.fetch_tail(&[self.e.function.parameters().len()], &results);
    }

    /// Sums along the lanes for each of a vector of keys, and then folds the sums into that vector.
    fn score_along_keys(&mut self, tile: &Tile, row: &Index, keys: &Extent) {
        let (lanes, features) = (tile.lanes, whole(&[tile.op.depth.into()]));
        let vectors = Level { axis: 0, step: lanes, tail: Tail::Mask(lanes) };
        self.nest(std::slice::from_ref(keys), &[vectors], Vec::new(), &mut |s, part, none| {
            let Extent { start, .. } = &part[0];
            let key =
                |lane: usize| start.clone() + s.e.b.active_lane(lane.min(part[0].width() - 1));
            let chosen = Vec::from_iter((0..lanes).map(key));
            let active = s.e.b.set_active_lanes(None);
            let zeros = vec![s.e.b.float(Ty::F32, 0.0); lanes];
            let level = Level::new(0, tile.form.unrolling * lanes);
            let sums = s.nest(&features, &[level], zeros, &mut |s, part, mut sums| {
                for (feature, count) in nest::vectors(part, Some(0), lanes) {
                    let query =
                        s.operand(tile, 0, [tile.row(row), feature.clone()].concat(), count);
                    for (key, sum) in chosen.iter().zip(&mut sums) {
                        let factor = s.of_key(tile, 1, [key, &feature[0]], count);
                        let next = s.e.b.mul_add(query, factor, *sum);
                        *sum = s.e.b.in_lanes(count, next, *sum);
                    }
                }
                sums
            });
            let (products, at) = (s.totals(sums), [row, &start.clone().with_lanes()]);
            let score = s.masked(active, |s| s.score(tile, products, at, part[0].width()))[0];
            let place = (start.clone() - &keys.start).plus(row, tile.weight_strides()[0]);
            s.write_vector(tile.buffers.weights, &place, score);
            s.e.b.set_active_lanes(active);
            none
        });
    }

    /// From as many vectors as there are lanes, to one that has the sum of each.
    fn totals(&mut self, mut vectors: Vec<Val>) -> Val {
        while let half @ 1.. = vectors.len() / 2 {
            let (b, is_low) = (&mut *self.e.b, |lane: usize| lane & half == 0);
            let fold = |number: usize| {
                let (low, high) = (vectors[number], vectors[number + half]);
                let (staying, moving) = (b.blend(is_low, low, high), b.blend(is_low, high, low));
                let moved = b.permute(moving, |lane| lane ^ half);
                b.binary(Binary::Add, staying, moved)
            };
            vectors = (0..half).map(fold).collect();
        }
        vectors[0]
    }
}
