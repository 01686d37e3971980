//! Products. A tile of results stays in registers through the whole sum, and the fused tail is
//! applied to it there, so no partial sum is ever stored.

mod matrices;
mod prefetch;
mod sum;

use hlo::layout::{MATRIX_COLUMNS, Multiplier};
use hlo::ops::{Binary, Contract, reshape_groups};
use hlo::{Dims, Node, Op, Value};
use matrices::Matrices;

use super::blocked::Terms;
use super::nest::{self, Extent, Level, whole};
use super::{DISTANT_BYTES, Schedule};
use crate::element::Point;
use crate::kernel::{Cast, Index, MatrixOp, Ty, Val};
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
/// The rows that one turn of a loop takes, when only the tail is left to do.
const ROWS_OF_A_TAIL: usize = 2;

#[derive(Clone)]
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
    /// The operand that allows the instructions for pairs of bf16, if they are to be used.
    stays_normal: Option<Value>,
    matrices: Option<Matrices>,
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
        let mut product = Product {
            op,
            node,
            sizes,
            rows,
            step: 1,
            next_panel: None,
            stays_normal: None,
            matrices: None,
        };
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
                let has_bfloats = self.vectors.multiplier >= Multiplier::Bfloats;
                product.stays_normal = node.operands.get(2).copied().filter(|_| has_bfloats);
                product.matrices = self.configure_matrices(&product);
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
        let (height, vectors) = match (product.matrices, self.sliding_run(&product)) {
            (Some(matrices), _) => (2 * matrices.height, MATRIX_COLUMNS / lanes),
            (_, Some(run)) => self.sliding_tile(run, columns.div_ceil(lanes)),
            _ => self.vectors.tile(row_count, columns.div_ceil(lanes)),
        };
        let tiles = if product.matrices.is_some() { Level::new } else { Level::even };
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
                levels.extend([tiles(rows, height), Level::new(across, width)]);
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
                    tiles(rows, height),
                ]);
                // Each thread then reads only its own panels, and shares the smaller operand.
                if lhs_bytes * row_count <= (rhs_bytes * columns).min(2 * BLOCK_BYTES) {
                    levels.swap(shared - 1, shared);
                }
                shared += 1;
            }
        }
        let tile = whole(kept);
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
            if fetches_tail {
                s.fetch_tail(&nest::points(&product.sizes[..op.rank], tile, Some(across), lanes));
            }
            let Some(stays_normal) = product.stays_normal else { return s.tile(&product, tile) };
            let holds = s.e.at(stays_normal, &Point::scalar());
            let careful = Product { stays_normal: None, matrices: None, ..product.clone() };
            for (mask, product) in [(holds, &product), (s.e.b.not(holds), &careful)] {
                let flag = s.e.b.cast(Cast::AnyLane, mask, Ty::Index);
                let open = s.e.b.open_if(flag, &[], false);
                s.tile(product, tile);
                s.e.b.close_loop(open, &[]);
            }
        });
        if product.matrices.is_some() {
            self.e.b.matrix_op(MatrixOp::Release);
        }
    }

    /// Computes and stores a tile, in as many parts as the vector registers need.
    fn tile(&mut self, product: &Product, tile: &[Extent]) {
        let (op, lanes) = (product.op, self.lanes());
        let (across, mut summed) = (op.rank - 1, whole(&product.sizes[op.rank..]));
        let mut parts = None;
        if let Some(rows) = product.rows.filter(|_| product.step > 1) {
            let (height, _) = self.vectors.tile(tile[rows].len, tile[across].len.div_ceil(lanes));
            parts = Some(Level::even(rows, height));
            if let (Some(matrices), Some(last)) = (&product.matrices, summed.last_mut()) {
                self.multiply_matrices(product, matrices, tile);
                *last = Extent { start: matrices.covered.into(), len: last.len - matrices.covered };
                if last.len == 0 {
                    parts = Some(Level::new(rows, ROWS_OF_A_TAIL));
                }
            }
        }
        let (total, addends) = sum::integer_addends(self.e.function, product.node.result());
        self.nest(tile, parts.as_slice(), Vec::new(), &mut |s, part, carried| {
            let vectors = nest::vectors(part, Some(across), lanes);
            let points = nest::points(&product.sizes[..op.rank], part, Some(across), lanes);
            let start = |((indices, _), point): (&(Vec<Index>, usize), &Point)| {
                let sums = product.matrices.map(|m| s.matrix_sums(product, &m, tile, indices));
                s.initial_sum(sums, &addends, op.element, point)
            };
            let mut sums: Vec<_> = vectors.iter().zip(&points).map(start).collect();
            if summed.iter().all(|extent| extent.len > 0) {
                sums = s.sum_tile(product, part, &summed, &vectors, sums);
            }
            for (points, sums) in points.chunks(2).zip(sums.chunks(2)) {
                s.store_results(points, &[total], sums);
            }
            carried
        });
    }

    /// The size of the innermost of the left operand's axes that were joined into the rows.
    fn innermost_run(&self, product: &Product) -> Option<usize> {
        let (op, lhs) = (product.op, product.node.operands[0]);
        let axis = op.lhs.iter().position(|&walker| Some(walker) == product.rows)?;
        let dims = &self.e.ty(lhs).dims;
        match self.e.function.node(lhs) {
            Some(Node { op: Op::Reshape(_), operands, .. }) => {
                let source = &self.e.ty(operands[0]).dims;
                let (from, _) =
                    reshape_groups(source, dims).into_iter().find(|(_, to)| to.contains(&axis))?;
                source[from].iter().copied().rfind(|&dim| dim > 1)
            }
            _ => Some(dims[axis]),
        }
    }

    /// If the left operand differs from column to column, as in a depthwise convolution: how many
    /// rows lie evenly spaced in it.
    fn sliding_run(&self, product: &Product) -> Option<usize> {
        let slides = product.op.lhs.contains(&(product.op.rank - 1)) && self.vectors.bytes > 16;
        self.innermost_run(product).filter(|_| slides)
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
            let sums = s.summing_nest(
                &whole(summed),
                &levels,
                Terms::new(op.element, 1),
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
