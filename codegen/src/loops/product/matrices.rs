//! Products in AMX's matrix registers. Two matrices of each operand make four of sums, which go to
//! scratch memory. Vectors take them from there, add any terms that are left, and apply the tail.

use machine::{MATRIX_COLUMNS, MATRIX_SIDE};
use plan::schedule::Matrices;

use super::Product;
use crate::kernel::{Index, MatrixOp, MatrixRows, Span, Storage, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{Extent, starts, whole};
use crate::scalar::register_type;

/// The first register for each part.
const SUMS: u8 = 0;
const LHS: u8 = 4;
const RHS: u8 = 6;

impl Writer<'_> {
    /// Readies the registers, and returns the memory for a tile's sums. A matrix may start above the
    /// tile, so there is room before.
    pub(super) fn configure_matrices(&mut self, &Matrices { height, words, .. }: &Matrices) -> Val {
        let mut shapes = [(height as u8, 4 * MATRIX_SIDE as u8); 8];
        shapes[LHS.into()..RHS.into()].fill((height as u8, 4 * words as u8));
        shapes[RHS.into()..].fill((words as u8, 4 * MATRIX_SIDE as u8));
        self.e.b.matrix_op(MatrixOp::Configure(shapes));
        let scratch = self.e.b.scratch(3 * height * MATRIX_COLUMNS * 4);
        self.e.b.offset(scratch, (height * MATRIX_COLUMNS * 4).into())
    }

    /// Leaves a tile's sums over the covered terms at `sums`.
    pub(super) fn multiply_matrices(
        &mut self,
        product: &Product,
        &Matrices { height, strides, ref loops, .. }: &Matrices,
        sums: Val,
        tile: &[Extent],
    ) {
        let (op, rows) = (product.op, product.form.rows.expect("matrices have rows"));
        // All matrices have one height, so the last overlaps what comes before it.
        let len = tile[rows].width() as i64;
        let tops = (0..len).step_by(height).map(|top| top.min(len - height as i64));
        let lefts = (0..tile[op.across].width() as i64).step_by(MATRIX_SIDE);
        let parts: Vec<_> = (0..)
            .zip(tops)
            .flat_map(|row| (0..).zip(lefts.clone()).map(move |column| (row, column)))
            .collect();
        let sum = |i: u8, j: u8| SUMS + 2 * i + j;

        parts.iter().for_each(|&((i, _), (j, _))| self.e.b.matrix_op(MatrixOp::Zero(sum(i, j))));
        self.accumulate(
            &whole(op.summed()),
            loops,
            op.element,
            Vec::new(),
            &mut |s, part, carried| {
                s.fetch_next_panel(product, tile, part);
                let load = |s: &mut Self, to: u8, side: usize, distance: i64| {
                    let mut loops = [starts(tile), starts(part)].concat();
                    loops[[rows, op.across][side]].constant += distance;
                    let (base, position) =
                        s.locate(product, side, &loops, 1).expect("a packed operand is a view");
                    let bytes = s.e.ty(product.node.operands[side]).element.bytes();
                    let from = s.matrix_rows(base, &position, bytes, strides[side] * bytes as i64);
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
            },
        );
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
        sums: Val,
        tile: &[Extent],
        indices: &[Index],
    ) -> Val {
        let [row, column] = [product.form.rows.expect("matrices have rows"), product.op.across]
            .map(|walker| indices[walker].at_lane(0) - &tile[walker].start);
        let address = self.e.b.address(sums, &column.plus(&row, MATRIX_COLUMNS as i64), 4);
        let (word, span) = (Storage { bytes: 4, signed: true }, Span::First(self.lanes()));
        self.e.b.load_mutable(register_type(product.op.element), address, word, span)
    }
}
