//! Products. A tile of results stays in registers through the whole sum, and the fused tail is
//! applied to it there, so no partial sum is ever stored.

mod prefetch;
mod sum;

use hlo::ops::{Binary, Contract, reshape_groups};
use hlo::{Dims, Node, Op};

use super::nest::{self, Level, whole};
use super::{DISTANT_BYTES, Schedule};
use crate::element::Point;
use crate::kernel::{Index, Val};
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
        if op.terms < 4 && self.starts_again_for(sizes.get(op.across).copied().unwrap_or(1)) {
            return;
        }
        let mut product = Product { op, node, sizes, rows, step: 1, next_panel: None };
        if op.across >= op.rank && product.sizes.len() > op.rank {
            self.along_depth(&product);
        } else {
            let last = product.sizes.len().saturating_sub(1);
            if op.terms > 1
                && [(0, last, 1), (1, last, 1), (1, op.across, op.terms as i64)].iter().all(
                    |&(side, walker, distance)| {
                        self.distance(&product, side, walker, 1) == Some(distance)
                    },
                )
            {
                product.step = op.terms;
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
        let (height, vectors) = match self.sliding_run(&product) {
            Some(run) => self.sliding_tile(run, columns.div_ceil(lanes)),
            None => self.vectors.tile(row_count, columns.div_ceil(lanes)),
        };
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
        let (total, addends) = sum::integer_addends(self.e.function, product.node.result());
        self.outer_nest(&tile, &levels, shared, &mut |s, tile| {
            let vectors = nest::vectors(tile, Some(across), lanes);
            let points: Vec<_> = vectors
                .iter()
                .map(|(indices, lanes)| Point::new(&dims, indices.clone(), *lanes))
                .collect();
            if fetches_tail {
                s.fetch_tail(&points);
            }
            let initial =
                points.iter().map(|point| s.initial_sum(&addends, op.element, point)).collect();
            let sums = s.sum_tile(&product, tile, &vectors, initial);
            for (points, sums) in points.chunks(2).zip(sums.chunks(2)) {
                s.store_results(points, &[total], sums);
            }
        });
    }

    /// If the left operand differs from column to column, as in a depthwise convolution: how many
    /// rows lie evenly spaced in it.
    fn sliding_run(&self, product: &Product) -> Option<usize> {
        let (op, lhs) = (product.op, product.node.operands[0]);
        let axis = op.lhs.iter().position(|&walker| Some(walker) == product.rows)?;
        let dims = &self.e.ty(lhs).dims;
        let run = match self.e.function.node(lhs) {
            Some(Node { op: Op::Reshape(_), operands, .. }) => {
                let source = &self.e.ty(operands[0]).dims;
                let (from, _) =
                    reshape_groups(source, dims).into_iter().find(|(_, to)| to.contains(&axis))?;
                source[from].iter().copied().rfind(|&dim| dim > 1)?
            }
            _ => dims[axis],
        };
        (op.lhs.contains(&(op.rank - 1)) && self.vectors.bytes > 16).then_some(run)
    }

    /// Rows of one run read the same elements at different taps, so a tile should not cross its end.
    fn sliding_tile(&self, run: usize, vectors: usize) -> (usize, usize) {
        let height = (4..=8).rfind(|&height| run.is_multiple_of(height)).unwrap_or(6);
        (height, vectors.min(self.vectors.registers / 2 / height))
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
