//! Winograd's transforms. A whole tile is computed at once for a vector of features, so that its
//! elements share their partial sums, and the fused tail is applied before any is stored.

use hlo::ops::{Binary, Unary};
use hlo::{Dim, ElementType, Node};
use indices::{Point, Terms};
use plan::ops::Mix;
use plan::schedule::Nest;

use super::Writer;
use super::nest::{self, Extent};
use crate::kernel::{Index, Val};
use crate::scalar;

type Term = (usize, f64);

impl Writer<'_> {
    pub(super) fn mix(&mut self, nest: &Nest, op: &Mix, node: &Node) {
        self.each_tile(nest, &mut |s, tile| s.mix_tile(op, node, tile));
    }

    fn mix_tile(&mut self, op: &Mix, node: &Node, tile: &[Extent]) {
        let (source, result) = (self.e.ty(node.operands[0]), self.e.ty(node.result()));
        let (corner, lanes) = nest::vectors(tile, Some(3), self.lanes()).swap_remove(0);
        let (mut number, mut size) = (corner.clone(), op.tile());
        if op.image.is_some() {
            for axis in [1, 2] {
                let quotient = self.e.b.divide(&corner[axis], size[axis - 1], 1);
                (number[axis], size[axis - 1]) =
                    (quotient.expect("it is uniform"), tile[axis].width());
            }
        }
        let within = |dims: &[Dim], i: usize, j: usize| {
            Point::new(dims, [&[Index::from(i), j.into()], &number[..]].concat(), lanes)
        };
        for i in 0..size[0] {
            let mut row = Vec::new();
            for b in 0..source.dims[1].number() {
                row.push(self.combine(op.element(), op.row(0, i).collect(), &mut |s, a| {
                    let x = s.e.at(node.operands[0], &within(&source.dims, a, b));
                    s.e.convert(x, source.element, op.element())
                }));
            }
            for j in 0..size[1] {
                let sum = self.combine(op.element(), op.row(1, j).collect(), &mut |_, b| row[b]);
                let point = if op.image.is_some() {
                    let mut indices = corner.clone();
                    indices[1].constant += i as i64;
                    indices[2].constant += j as i64;
                    Point::new(&result.dims, indices, lanes)
                } else {
                    within(&result.dims, i, j)
                };
                self.store_results(&[point], &[node.result()], &[sum]);
            }
        }
    }

    /// A weighted sum, in the form that shares most with those of other rows. The points of the
    /// transform come in pairs `p` and `-p`, so either neighbouring terms have equal weights up to
    /// their sign, or another row has the same even terms and the opposite odd ones.
    fn combine(
        &mut self,
        element: ElementType,
        terms: Vec<Term>,
        value: &mut dyn FnMut(&mut Self, usize) -> Val,
    ) -> Val {
        let mut parts = Vec::new();
        let mut single = [Vec::new(), Vec::new()];
        for run in terms.chunk_by(|a, b| a.0 % 2 == 1 && b.0 == a.0 + 1 && a.1.abs() == b.1.abs()) {
            let values: Vec<_> = run.iter().map(|term| (value(self, term.0), term.1)).collect();
            match run {
                [(position, _)] => single[position % 2].extend(values),
                _ => parts.push(self.factored_sum(element, &values)),
            }
        }
        for terms in single.iter().filter(|terms| !terms.is_empty()) {
            parts.push(self.factored_sum(element, terms));
        }
        parts.sort_by_key(|part| part.1 != 1.0);
        let zero = scalar::constant(self.e.b, element, 0);
        parts
            .into_iter()
            .fold(None, |sum, term| Some(self.add_term(element, sum, term)))
            .unwrap_or(zero)
    }

    /// The sum of the terms, as a value and the weight of the last term that it still lacks. For
    /// integers that weight is only its sign, unless it divides the others.
    fn factored_sum(&mut self, element: ElementType, terms: &[(Val, f64)]) -> (Val, f64) {
        let last = terms[terms.len() - 1].1;
        let divides = terms.iter().all(|term| (term.1 / last).fract() == 0.0);
        let common = if divides { last } else { last.signum() };
        let sum = terms.iter().rev().fold(None, |sum, &(x, weight)| {
            Some(self.add_term(element, sum, (x, weight / common)))
        });
        (sum.expect("there is a term"), common)
    }

    fn add_term(&mut self, element: ElementType, sum: Option<Val>, (x, weight): (Val, f64)) -> Val {
        let b = &mut *self.e.b;
        let factor = scalar::constant(b, element, element.encode_f64(weight) as u64);
        match (sum, weight) {
            (None, 1.0) => x,
            (None, -1.0) => scalar::apply(b, &Unary::Negate.into(), element, &[x]),
            (None, _) => scalar::apply(b, &Binary::Multiply.into(), element, &[x, factor]),
            (Some(sum), 1.0) => scalar::apply(b, &Binary::Add.into(), element, &[sum, x]),
            (Some(sum), -1.0) => scalar::apply(b, &Binary::Subtract.into(), element, &[sum, x]),
            (Some(sum), _) => b.mul_add(x, factor, sum),
        }
    }
}
