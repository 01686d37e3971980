//! Products. A tile of results stays in registers through the whole sum, and the fused tail is
//! applied to it there, so no partial sum is ever stored.

use hlo::ops::{Binary, Contract};
use hlo::{Dims, Node};

use super::nest::{self, Extent, Level, starts, whole};
use super::{CACHE_LINE, DISTANT_BYTES, Schedule};
use crate::element::{Point, storage};
use crate::kernel::{Index, Span, Storage, Ty, Val};
use crate::scalar;

/// A right operand up to this size stays in the second-level cache, so the result can be written
/// row by row.
const RESIDENT_BYTES: usize = 128 << 10;
/// The part of the left operand that should stay in the second-level cache.
const BLOCK_BYTES: usize = 192 << 10;
/// With fewer rows in a block, reading the right operand again for each would be the limit.
const LEAST_BLOCK_ROWS: usize = 144;
/// A shorter sum ends before the lines of its tile could arrive.
const LEAST_DEPTH_TO_FETCH: usize = 32;

struct Product<'p> {
    op: &'p Contract,
    node: &'p Node,
    sizes: Dims,
    /// The loop that the rows of a tile run along.
    rows: Option<usize>,
    /// The elements of the last summed loop that one multiplication takes.
    step: usize,
    /// The distance in elements from one panel of the right operand to the next, if it is worth
    /// fetching ahead.
    next_panel: Option<i64>,
}

impl Schedule<'_> {
    pub(super) fn product(&mut self, op: &Contract, node: &Node) {
        let sizes = op
            .loop_sizes(self.e.ty(node.operands[0]), self.e.ty(node.operands[1]))
            .expect("the op is verified");
        let work = sizes.iter().fold(1usize, |work, &size| work.saturating_mul(size));
        // Reading an operand once costs more than multiplying by it.
        let traffic: usize = node.operands.iter().map(|&operand| self.e.ty(operand).len()).sum();
        self.share_if_worthwhile(work.saturating_add(2 * traffic) / self.lanes());
        let own = (0..op.rank).filter(|walker| !op.rhs.contains(walker));
        let rows = own.max_by_key(|&walker| sizes[walker]);
        let mut product = Product { op, node, sizes, rows, step: 1, next_panel: None };
        if op.across >= op.rank && product.sizes.len() > op.rank {
            self.along_depth(&product);
        } else {
            let last = product.sizes.len().saturating_sub(1);
            if op.paired
                && [(0, last, 1), (1, last, 1), (1, op.across, 2)].iter().all(
                    |&(side, walker, distance)| {
                        self.distance(&product, side, walker, 1) == Some(distance)
                    },
                )
            {
                product.step = 2;
            }
            self.along_columns(product);
        }
    }

    /// How far an operand's stored elements lie apart, for `steps` of a loop.
    fn distance(
        &mut self,
        product: &Product,
        side: usize,
        walker: usize,
        steps: usize,
    ) -> Option<i64> {
        let mut position = |steps: usize| {
            let loops: Vec<_> = (0..product.sizes.len())
                .map(|other| Index::from(if other == walker { steps } else { 0 }))
                .collect();
            self.locate(product, side, &loops, 1).map(|(_, position)| position)
        };
        (steps < product.sizes[walker]).then(|| (position(steps)? - &position(0)?).as_constant())?
    }

    fn locate(
        &mut self,
        product: &Product,
        side: usize,
        loops: &[Index],
        lanes: usize,
    ) -> Option<(Val, Index)> {
        let point = self.e.factor_point(product.op, product.node, side, loops, lanes);
        self.e.locate(product.node.operands[side], &point)
    }

    fn along_columns(&mut self, mut product: Product) {
        let (op, lanes) = (product.op, self.lanes());
        let (kept, summed) = product.sizes.split_at(op.rank);
        let Some(&columns) = kept.last() else { return self.map() };
        let (across, depth) = (op.rank - 1, summed.iter().product::<usize>());
        let row_count = product.rows.map_or(1, |walker| kept[walker]);
        let (height, vectors) = self.vectors.tile(row_count, columns.div_ceil(lanes));
        let width = vectors * lanes;
        let [lhs_bytes, rhs_bytes] =
            [0, 1].map(|side| depth * self.e.ty(product.node.operands[side]).element.bytes());

        let outer = (0..across).filter(|&walker| Some(walker) != product.rows);
        let mut levels: Vec<_> = outer.clone().map(|walker| Level::new(walker, 1)).collect();
        let mut shared = levels.len() + 1;
        match product.rows {
            None => levels.push(Level::new(across, width)),
            Some(rows)
                if rhs_bytes * columns <= RESIDENT_BYTES && row_count >= 8 * height
                    || columns <= width =>
            {
                levels.extend([Level::even(rows, height), Level::new(across, width)]);
            }
            Some(rows) => {
                let tasks =
                    outer.map(|walker| kept[walker]).product::<usize>() * columns.div_ceil(width);
                let blocks = row_count.div_ceil((BLOCK_BYTES / lhs_bytes).max(LEAST_BLOCK_ROWS));
                let blocks = if self.tasks.is_some() {
                    blocks.max(16usize.div_ceil(tasks).min(row_count / (4 * height)))
                } else {
                    blocks
                };
                levels.extend([
                    Level::new(rows, row_count.div_ceil(blocks).next_multiple_of(height)),
                    Level::new(across, width),
                    Level::even(rows, height),
                ]);
                shared += 1;
            }
        }
        let (tile, dims) = (whole(kept), Dims::from(kept));
        if product.rows.is_some() && self.e.ty(product.node.operands[1]).bytes() > DISTANT_BYTES {
            product.next_panel = self
                .distance(&product, 1, across, width)
                .filter(|&distance| distance > width as i64 * 2);
        }
        // Rows that are far apart defeat the hardware's prefetchers.
        let fetches_tail = columns > width
            && product.rows.is_some()
            && depth >= LEAST_DEPTH_TO_FETCH
            && self.e.ty(product.node.result()).bytes() > DISTANT_BYTES;
        self.outer_nest(&tile, &levels, shared, &mut |s, tile| {
            let vectors = nest::vectors(tile, Some(across), lanes);
            let points: Vec<_> = vectors
                .iter()
                .map(|(indices, lanes)| Point::new(&dims, indices.clone(), *lanes))
                .collect();
            if fetches_tail {
                s.fetch_tail(&points);
            }
            let sums = s.sum_tile(&product, tile, &vectors);
            for (points, sums) in points.chunks(2).zip(sums.chunks(2)) {
                s.store_results(points, &[product.node.result()], sums);
            }
        });
    }

    fn summed_levels(&self, product: &Product, step: usize) -> Vec<Level> {
        let count = product.sizes.len() - product.op.rank;
        (0..count).map(|axis| Level::new(axis, if axis + 1 == count { step } else { 1 })).collect()
    }

    fn sum_tile(
        &mut self,
        product: &Product,
        tile: &[Extent],
        vectors: &[(Vec<Index>, usize)],
    ) -> Vec<Val> {
        let Product { op, node, step, .. } = *product;
        let unrolling = if self.vectors.bytes > 16 { 4 } else { 1 };
        // A few accumulators would wait for each other, so they take turns with copies of themselves.
        let copies = (8 / vectors.len())
            .clamp(1, unrolling)
            .min(product.sizes[op.rank..].iter().product::<usize>().div_ceil(8));
        let zeros = vec![scalar::constant(self.e.b, op.element, 0); copies * vectors.len()];
        let levels = self.summed_levels(product, unrolling * step);
        let sums = self.nest(
            &whole(&product.sizes[op.rank..]),
            &levels,
            zeros,
            &mut |s, part, mut sums| {
                s.fetch_next_panel(product, tile, part);
                for (turn, (summed, _)) in
                    nest::vectors(part, None, 1).into_iter().step_by(step).enumerate()
                {
                    for ((kept, lanes), sum) in
                        vectors.iter().zip(&mut sums[turn % copies * vectors.len()..])
                    {
                        let loops = [&kept[..], &summed].concat();
                        *sum = if step == 2 {
                            s.add_pair(product, &loops, *lanes, *sum)
                        } else {
                            let factors = s.e.factors(op, node, &loops, *lanes);
                            s.e.multiply_add(op.element, factors, *sum)
                        };
                    }
                }
                sums
            },
        );
        let total = |first: usize| {
            let copies = sums[first..].iter().step_by(vectors.len()).copied();
            copies
                .reduce(|a, b| scalar::apply(self.e.b, &Binary::Add.into(), op.element, &[a, b]))
                .expect("there is a copy")
        };
        (0..vectors.len()).map(total).collect()
    }

    fn add_pair(&mut self, product: &Product, loops: &[Index], lanes: usize, sum: Val) -> Val {
        let [lhs, rhs] = [0, 1].map(|side| {
            let element = self.e.ty(product.node.operands[side]).element;
            let (base, position) =
                self.locate(product, side, loops, lanes).expect("a paired operand is a view");
            let address = self.e.b.address(base, &position, element.bytes());
            let pair = Storage { bytes: 4, signed: true };
            let (storage, span) = match (side, element.bytes()) {
                (0, _) => (pair, Span::Uniform),
                (_, 1) => (storage(element), Span::Pairs(lanes)),
                _ => (pair, Span::First(lanes)),
            };
            self.e.b.load(Ty::I32, address, storage, span)
        });
        self.e.b.dot_pairs(lhs, rhs, sum)
    }

    /// Fetches the lines that a tile's tail will write, and those of operands of the same size,
    /// while the sum runs. A wrong guess about such an operand does no harm.
    fn fetch_tail(&mut self, points: &[Point]) {
        let body = self.e.function;
        let len = self.e.ty(self.computed_results()[0]).len();
        for (number, &value) in body.parameters().iter().chain(body.results()).enumerate() {
            let is_framed = number == body.parameters().len() && self.frame().is_some();
            let is_factor =
                |node: &Node| node.operands.contains(&value) && !node.op.is_elementwise();
            let is_read = number < body.parameters().len();
            if !is_framed
                && (body.ty(value).len() != len || is_read && body.nodes().iter().any(is_factor))
            {
                continue;
            }
            let (base, bytes) = (self.e.b.argument(number), body.ty(value).element.bytes());
            let mut last: Option<Index> = None;
            for point in points {
                let position = if is_framed {
                    self.position_inside(point)
                } else {
                    Some(point.position.clone())
                };
                let is_new = |position: &Index| {
                    let distance =
                        last.as_ref().and_then(|last| (position.clone() - last).as_constant());
                    distance.is_none_or(|distance| {
                        distance.unsigned_abs() as usize * bytes >= CACHE_LINE
                    })
                };
                let Some(position) = position.map(|position| position.at_lane(0)).filter(is_new)
                else {
                    continue;
                };
                let address = self.e.b.address(base, &position, bytes);
                self.e.b.prefetch(address);
                last = Some(position);
            }
        }
    }

    /// The tiles of one panel take turns to fetch the lines of the next.
    fn fetch_next_panel(&mut self, product: &Product, tile: &[Extent], part: &[Extent]) {
        let (Some(distance), Some(rows), Some(last)) =
            (product.next_panel, product.rows, part.last())
        else {
            return;
        };
        let Some((base, position)) =
            self.locate(product, 1, &[starts(tile), starts(part)].concat(), 1)
        else {
            return;
        };
        let bytes = self.e.ty(product.node.operands[1]).element.bytes();
        let lines = (last.len * tile[tile.len() - 1].len * bytes).div_ceil(CACHE_LINE);
        let turns = lines.min(product.sizes[rows] / tile[rows].len).max(1);
        let number =
            self.e.b.divide(&tile[rows].start, tile[rows].len as i64, 1).expect("rows are uniform");
        let rounds = self.e.b.divide(&number, turns as i64, 1).expect("rows are uniform");
        let turn = number.plus(&rounds, -(turns as i64));
        for line in (0..lines).step_by(turns) {
            let position = (position.clone() + distance)
                .plus(&(turn.clone() + line as i64), (CACHE_LINE / bytes) as i64);
            let address = self.e.b.address(base, &position, bytes);
            self.e.b.prefetch(address);
        }
    }

    /// Sums along the lanes, for operands that are both contiguous in the summed loop.
    fn along_depth(&mut self, product: &Product) {
        const ACCUMULATORS: usize = 8;
        let Product { op, node, .. } = *product;
        let (kept, summed) = product.sizes.split_at(op.rank);
        let (lanes, last) = (self.lanes(), op.rank.checked_sub(1));
        let mut levels: Vec<_> = (0..op.rank).map(|walker| Level::new(walker, 1)).collect();
        if let Some(last) = last {
            levels[last] = Level::new(last, ACCUMULATORS);
            if let Some(rows) = product.rows.filter(|&rows| rows != last) {
                levels[rows] = Level::new(rows, (ACCUMULATORS / kept[last]).max(1));
            }
        }
        let add = |s: &mut Self, a: &[Val], b: &[Val]| {
            vec![scalar::apply(s.e.b, &Binary::Add.into(), op.element, &[a[0], b[0]])]
        };
        self.outer_nest(&whole(kept), &levels, levels.len(), &mut |s, tile| {
            let results = nest::vectors(tile, last, 1);
            let copies = (ACCUMULATORS / results.len())
                .clamp(1, 4)
                .min(summed[summed.len() - 1].div_ceil(lanes));
            let zero = scalar::constant(s.e.b, op.element, 0);
            let levels = s.summed_levels(product, copies * lanes);
            let sums = s.nest(
                &whole(summed),
                &levels,
                vec![zero; copies * results.len()],
                &mut |s, part, mut sums| {
                    for (copy, (summed, count)) in
                        nest::vectors(part, Some(part.len() - 1), lanes).into_iter().enumerate()
                    {
                        for ((kept, _), sums) in results.iter().zip(sums.chunks_mut(copies)) {
                            let factors =
                                s.e.factors(op, node, &[&kept[..], &summed].concat(), count);
                            let next = s.e.multiply_add(op.element, factors, sums[copy]);
                            sums[copy] = s.e.b.blend(|lane| lane < count, next, sums[copy]);
                        }
                    }
                    sums
                },
            );
            let mut sums = sums.chunks(copies);
            for point in nest::points(kept, tile, last, lanes) {
                let totals: Vec<_> = sums
                    .by_ref()
                    .take(point.lanes)
                    .map(|copies| s.fold_lanes(copies, 1, &mut { add })[0])
                    .collect();
                let total = s.e.by_lane(point.lanes, |_, lane| totals[lane]);
                s.store_results(&[point], &[node.result()], &[total]);
            }
        });
    }
}
