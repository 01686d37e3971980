//! Products in AMX's matrix registers. Two matrices of each operand make four of sums, which go to
//! scratch memory. Vectors take them from there, add any terms that are left, and apply the tail.

use hlo::layout::{MATRIX_COLUMNS, MATRIX_ROWS, Multiplier};

use super::Product;
use crate::kernel::{Index, KernelBuilder, MatrixOp, MatrixRows, Role, Span, Storage, Ty, Val};
use crate::scalar::register_type;
use crate::schedule::Schedule;
use crate::schedule::nest::{Extent, starts, whole};

/// A register has up to so many rows, of so many 32-bit words.
const SIDE: usize = 16;
/// The first register for each part.
const SUMS: u8 = 0;
const LHS: u8 = 4;
const RHS: u8 = 6;
/// What one step costs, and what moving the sums costs, in words that vectors add in that time.
const STEP_COST: usize = 2;
const TRANSFER_COST: usize = 8;
/// A matrix of sums is one accumulator, so a longer sum of floats is left to vectors, in blocks.
const MOST_FLOAT_TERMS: usize = 1 << 15;

/// How a product is cut into matrices.
#[derive(Clone, Copy)]
pub struct Matrices {
    /// The rows of a left matrix.
    pub height: usize,
    /// The elements of the last summed loop that one step takes.
    depth: usize,
    /// How much of that loop the steps cover.
    pub covered: usize,
    /// The bytes from one row of each operand's matrices to the next.
    strides: [i64; 2],
    /// The sums of a tile, row by row. A matrix may start above the tile, so there is room before.
    sums: Val,
}

impl<'s> Schedule<'s> {
    /// Readies the registers, if the product is laid out for them and gains by them.
    pub(super) fn configure_matrices(&mut self, product: &Product) -> Option<Matrices> {
        let (Product { op, step, .. }, last) = (product, product.sizes.len() - 1);
        let bytes = self.e.ty(product.node.operands[1]).element.bytes();
        let depth: usize = product.sizes[op.rank..].iter().product();
        let suits = self.vectors.multiplier == Multiplier::Matrices
            && (*step == 4 || product.stays_normal.is_some() && depth <= MOST_FLOAT_TERMS);
        let rows = product.rows.filter(|_| suits)?;
        let (count, words) = (product.sizes[rows], product.sizes[last] / step);
        let (run, row_stride) = [Some(count), self.innermost_run(product)]
            .into_iter()
            .flatten()
            .find_map(|run| Some((run, self.even_stride(product, 0, rows, run, 1)?)))?;
        let height = match run == count {
            true => count.div_ceil(count.div_ceil(SIDE)),
            false => (1..=SIDE).rfind(|&height| run.is_multiple_of(height))?,
        };
        let cost = |taken: usize| words / taken * STEP_COST + words % taken;
        let taken = (1..=SIDE.min(words)).rev().min_by_key(|&taken| cost(taken))?;
        let outer: usize = product.sizes[op.rank..last].iter().product();
        let is_dense = self.even_stride(product, 0, last, product.sizes[last], 1) == Some(1);
        // Whole rows of a panel are read, so it must have been padded to them.
        let panel_stride = self
            .even_stride(product, 1, last, product.sizes[last], *step)
            .filter(|&stride| stride == (MATRIX_COLUMNS * step) as i64)?;
        if !is_dense
            || height < MATRIX_ROWS
            || outer * (words.saturating_sub(cost(taken))) <= TRANSFER_COST
        {
            return None;
        }

        let mut shapes = [(height as u8, 4 * SIDE as u8); 8];
        shapes[LHS.into()..RHS.into()].fill((height as u8, 4 * taken as u8));
        shapes[RHS.into()..].fill((taken as u8, 4 * SIDE as u8));
        self.e.b.matrix_op(MatrixOp::Configure(shapes));
        let scratch = self.e.b.scratch(3 * height * MATRIX_COLUMNS * 4);
        Some(Matrices {
            height,
            depth: taken * step,
            covered: words / taken * taken * step,
            strides: [row_stride, panel_stride].map(|stride| stride * bytes as i64),
            sums: self.e.b.offset(scratch, height * MATRIX_COLUMNS * 4),
        })
    }

    /// How far an operand's elements lie apart for each `step` of a loop, if that never varies within
    /// any `run` of its indices.
    fn even_stride(
        &self,
        product: &Product,
        side: usize,
        walker: usize,
        run: usize,
        step: usize,
    ) -> Option<i64> {
        let mut builder = KernelBuilder::new(Role::Kernel, 1, false);
        let mut trial = Schedule::new(&mut builder, self.e.function, self.vectors);
        let mut counter =
            |count: usize| trial.e.b.open_loop(&Index::zero(), &count.into(), &[]).counter;
        let mut loops: Vec<_> = product.sizes.iter().map(|&size| counter(size)).collect();
        loops[walker] = &counter(product.sizes[walker] / run) * run as i64;
        let within = counter(run / step);
        let (_, first) = trial.locate(product, side, &loops, 1)?;
        loops[walker] = loops[walker].clone().plus(&within, step as i64);
        let moved = trial.locate(product, side, &loops, 1)?.1 - &first;
        let stride = moved.terms.first()?.1;
        (moved == &within * stride).then_some(stride)
    }

    /// Leaves a tile's sums over the covered terms in scratch memory.
    pub(super) fn multiply_matrices(
        &mut self,
        product: &Product,
        matrices: &Matrices,
        tile: &[Extent],
    ) {
        let Matrices { height, depth, covered, strides, sums } = *matrices;
        let (op, rows) = (product.op, product.rows.expect("matrices have rows"));
        // All matrices have one height, so the last overlaps what comes before it.
        let len = tile[rows].len as i64;
        let tops = (0..len).step_by(height).map(|top| top.min(len - height as i64));
        let lefts = (0..tile[op.across].len as i64).step_by(SIDE);
        let parts: Vec<_> = (0..)
            .zip(tops)
            .flat_map(|row| (0..).zip(lefts.clone()).map(move |column| (row, column)))
            .collect();
        let sum = |i: u8, j: u8| SUMS + 2 * i + j;

        parts.iter().for_each(|&((i, _), (j, _))| self.e.b.matrix_op(MatrixOp::Zero(sum(i, j))));
        let mut summed = whole(&product.sizes[op.rank..]);
        summed.last_mut().expect("there is a sum").len = covered;
        let levels = self.summed_levels(product, depth);
        self.nest(&summed, &levels, Vec::new(), &mut |s, part, carried| {
            s.fetch_next_panel(product, tile, part);
            let load = |s: &mut Self, to: u8, side: usize, distance: i64| {
                let mut loops = [starts(tile), starts(part)].concat();
                loops[[rows, op.across][side]].constant += distance;
                let (base, position) =
                    s.locate(product, side, &loops, 1).expect("a packed operand is a view");
                let bytes = s.e.ty(product.node.operands[side]).element.bytes();
                let from = s.matrix_rows(base, &position, bytes, strides[side]);
                s.e.b.matrix_op(MatrixOp::Load { to, from, is_reused: side == 1 });
            };
            for &((i, top), (j, left)) in &parts {
                if j == 0 {
                    load(s, LHS + i, 0, top);
                }
                if i == 0 {
                    load(s, RHS + j, 1, left);
                }
                let (ty, lhs, rhs) = (register_type(op.element), LHS + i, RHS + j);
                s.e.b.matrix_op(MatrixOp::MultiplyAdd { ty, sum: sum(i, j), lhs, rhs });
            }
            carried
        });
        for ((i, top), (j, left)) in parts {
            let position = (top * MATRIX_COLUMNS as i64 + left).into();
            let to = self.matrix_rows(sums, &position, 4, 4 * MATRIX_COLUMNS as i64);
            self.e.b.matrix_op(MatrixOp::Store { from: sum(i, j), to });
        }
    }

    fn matrix_rows(
        &mut self,
        base: Val,
        position: &Index,
        bytes: usize,
        stride: i64,
    ) -> MatrixRows {
        let first = self.e.b.address(base, position, bytes);
        MatrixRows { first, stride: self.e.b.integer(Ty::Index, stride) }
    }

    /// One vector of the sums that [`Self::multiply_matrices`] left for this tile.
    pub(super) fn matrix_sums(
        &mut self,
        product: &Product,
        matrices: &Matrices,
        tile: &[Extent],
        indices: &[Index],
    ) -> Val {
        let [row, column] = [product.rows.expect("matrices have rows"), product.op.across]
            .map(|walker| indices[walker].at_lane(0) - &tile[walker].start);
        let address = self.e.b.address(matrices.sums, &column.plus(&row, MATRIX_COLUMNS as i64), 4);
        let (word, span) = (Storage { bytes: 4, signed: true }, Span::First(self.lanes()));
        self.e.b.load_mutable(register_type(product.op.element), address, word, span)
    }
}
