//! Products. A tile of results stays in registers through the whole sum, and the fused tail is
//! applied to it there, so no partial sum is ever stored.

mod blocks;
mod dots;
mod matrices;
mod octets;
mod prefetch;
mod sum;

use hlo::Node;
use indices::Point;
use plan::ops::Contract;
use plan::schedule::{self, Multiply, Way};

use super::Writer;
use super::nest::{self, Extent};
use crate::kernel::{Cast, Index, MatrixOp, Ty, Val};

#[derive(Clone, Copy)]
struct Product<'p> {
    op: &'p Contract,
    node: &'p Node,
    form: &'p schedule::Product,
    way: &'p Way,
    /// Where matrix registers leave a tile's sums, row by row.
    matrix_sums: Option<Val>,
}

impl Writer<'_> {
    pub(super) fn product(&mut self, form: &schedule::Product, op: &Contract, node: &Node) {
        let matrix_sums = form.way.matrices.as_ref().map(|shape| self.configure_matrices(shape));
        let product = Product { op, node, form, way: &form.way, matrix_sums };
        self.each_tile(&form.nest, &mut |s, tile| {
            if !form.fetched.is_empty() {
                s.fetch_tail(
                    &form.fetched,
                    &nest::points(op.kept(), tile, Some(op.across), s.lanes()),
                );
            }
            let Some(way) = &form.careful else { return s.tile(&product, tile) };
            let stays_normal = s.e.at(node.operands[2], &Point::scalar());
            let careful = Product { way, matrix_sums: None, ..product };
            for (mask, product) in [(stays_normal, &product), (s.e.b.not(stays_normal), &careful)] {
                let flag = s.e.b.cast(Cast::AnyLane, mask, Ty::Index);
                let open = s.e.b.open_if(flag, &[], false);
                s.tile(product, tile);
                s.e.b.close_loop(open, &[]);
            }
        });
        if matrix_sums.is_some() {
            self.e.b.matrix_op(MatrixOp::Release);
        }
        form.thin.iter().for_each(|thin| self.product(thin, op, node));
    }

    /// Where an operand's element is stored, if the operand is a view.
    fn locate(
        &mut self,
        product: &Product,
        side: usize,
        loops: &[Index],
        lanes: usize,
    ) -> Option<(Val, Index)> {
        let point = product.op.point(self.e.b, side, loops, lanes);
        self.e.locate(product.node.operands[side], &point)
    }

    fn tile(&mut self, product: &Product, tile: &[Extent]) {
        let (Product { op, node, way, .. }, lanes) = (*product, self.lanes());
        if let Some((matrices, sums)) = way.matrices.as_ref().zip(product.matrix_sums) {
            self.multiply_matrices(product, matrices, sums, tile);
        }
        let (total, addends) = sum::integer_addends(self.e.function, node.result());
        self.nest(tile, way.parts.as_slice(), Vec::new(), &mut |s, part, carried| {
            let vectors = nest::vectors(part, Some(op.across), lanes);
            let points = nest::points(op.kept(), part, Some(op.across), lanes);
            let start = |((indices, _), point): (&(Vec<Index>, usize), &Point)| {
                let so_far =
                    product.matrix_sums.map(|at| s.matrix_sums(product, at, tile, indices));
                s.initial_sum(so_far, &addends, op.element, point)
            };
            let mut sums: Vec<_> = vectors.iter().zip(&points).map(start).collect();
            if let Some(blocks) = op.blocks {
                sums = s.sum_blocks(product, blocks, &vectors, sums);
            } else if way.multiply == Multiply::Octets {
                sums = s.sum_octets(product, part, &vectors, sums);
            } else if !way.sums.0.is_empty() {
                sums = s.sum_tile(product, part, &vectors, sums);
            }
            // Two at a time leave registers for the tail.
            for (points, sums) in points.chunks(2).zip(sums.chunks(2)) {
                s.store_results(points, &[total], sums);
            }
            carried
        });
    }
}
