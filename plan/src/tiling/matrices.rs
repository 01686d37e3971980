//! Whether a product gains by matrix registers, and the shapes that it gives them.

use hlo::{Dim, Node};
use machine::tuning::products::{LEAST_MATRIX_ROWS, MATRIX_STEP_COST, MATRIX_TRANSFER_COST};
use machine::tuning::sums::MOST_MATRIX_TERMS;
use machine::{Capabilities, MATRIX_COLUMNS, MATRIX_SIDE};

use super::Tiler;
use super::product::summed_loops;
use crate::ops::Contract;
use crate::schedule::{Matrices, Multiply, Tail};

impl Tiler<'_> {
    pub(super) fn matrices(
        &self,
        op: &Contract,
        node: &Node,
        rows: usize,
        multiply: Multiply,
    ) -> Option<Matrices> {
        let suits = match multiply {
            Multiply::Bytes => true,
            Multiply::Bfloats => op.depth().is_at_most(MOST_MATRIX_TERMS),
            _ => false,
        };
        let is_packed = op.panels.as_ref().is_some_and(|panels| panels.width == MATRIX_COLUMNS);
        if !(suits && is_packed && self.machine.has(Capabilities::MATRICES)) {
            return None;
        }
        // A matrix has one height for the whole kernel, and no mask.
        let sizes = Dim::all_fixed(op.summed()).filter(|_| !op.sizes[op.across].is_open())?;
        let (&length, outer) = sizes.split_last()?;
        let (count, terms) = (op.sizes[rows], multiply.terms());
        let (run, row_stride) = self.even_run(op, node, rows)?;
        let (run, row_stride) = (run.fixed()?, row_stride.integer()?);
        let height = match count == run {
            true => run.div_ceil(run.div_ceil(MATRIX_SIDE)),
            false => (1..=MATRIX_SIDE).rfind(|&height| run.is_multiple_of(height))?,
        };
        let all = length / terms;
        let cost = |words: usize| all / words * MATRIX_STEP_COST + all % words;
        let words = (1..=MATRIX_SIDE.min(all)).rev().min_by_key(|&words| cost(words))?;
        let gain = outer.iter().product::<usize>() * all.saturating_sub(cost(words));
        (!count.is_open() && height >= LEAST_MATRIX_ROWS && gain > MATRIX_TRANSFER_COST).then(
            || Matrices {
                height,
                words,
                strides: [row_stride, (MATRIX_COLUMNS * terms) as i64],
                loops: summed_loops(
                    op,
                    Dim::ZERO..(all / words * words * terms).into(),
                    words * terms,
                    None,
                    Tail::Peel,
                ),
            },
        )
    }
}
