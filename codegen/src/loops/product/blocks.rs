//! The sum of a tile whose weights are codes. Each block has a sum of its own, which is then scaled.

use hlo::ElementType::F32;
use hlo::Value;
use indices::{Point, Terms};
use machine::Emitter;
use plan::ops::Blocks;
use plan::schedule::Multiply;

use super::Product;
use crate::kernel::Binary::{And, Mul, ShiftLeft, ShiftRightSigned, ShiftRightUnsigned, Sub, Xor};
use crate::kernel::{Cast, Index, Span, Storage, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{Extent, whole};

/// The indices of the first result in a vector, and its lanes.
type Vector = (Vec<Index>, usize);

impl Writer<'_> {
    pub(super) fn sum_blocks(
        &mut self,
        product: &Product,
        blocks: Blocks,
        vectors: &[Vector],
        initial: Vec<Val>,
    ) -> Vec<Val> {
        let (op, way) = (product.op, product.way);
        let loops = &way.sums.of(vectors.len()).expect("each tile has a sum").loops;
        self.accumulate(&whole(op.summed()), loops, F32, initial, &mut |s, block, totals| {
            let number = s.e.b.divide(&block[0].start, blocks.len, 1).expect("a block is uniform");
            let is_centred = s.centres_codes(product, blocks);
            let start = |vector| match (blocks.is_integer(), blocks.has_zeros || is_centred) {
                (true, false) => s.of_row(product, blocks.offsets(), vector, &number),
                (true, true) => s.e.b.integer(Ty::I32, 0),
                (false, _) => s.e.b.float(Ty::F32, 0.0),
            };
            let starts = vectors.iter().map(start).collect();
            let sums = s.nest(block, way.within_block.as_slice(), starts, &mut |s, part, sums| {
                let count = blocks.codes_in_a_word();
                let first = s.e.b.divide(&part[0].start, count, 1).expect("a term is uniform");
                let words = (0..part[0].width() / count)
                    .flat_map(|word| vectors.iter().map(move |vector| (word, vector)));
                s.fetch_streams(product, words, |s, (word, (at, _))| {
                    s.packed(
                        product,
                        blocks,
                        Blocks::CODES,
                        [&at[1].at_lane(0), &(first.clone() + word)],
                        1,
                    )
                    .1
                });
                s.add_codes(product, blocks, vectors, (&part[0], &number), sums)
            });
            let add = |((vector, mut sum), total): ((&Vector, Val), Val)| {
                let mut scale = s.of_columns(product, blocks, Blocks::SCALES, vector, &number);
                if blocks.is_integer() {
                    sum = s.e.b.cast(Cast::SignedToFloat, sum, Ty::F32);
                    if blocks.has_zeros {
                        let mut zero =
                            s.of_columns(product, blocks, Blocks::ZEROS, vector, &number);
                        if is_centred {
                            let middle = s.e.b.float(Ty::F32, blocks.middle() as f64);
                            zero = s.e.b.binary(Sub, zero, middle);
                        }
                        let offset = s.of_row(product, blocks.offsets(), vector, &number);
                        sum = s.e.b.mul_add(zero, offset, sum);
                    }
                    let own = s.of_row(product, blocks.factor_scales(), vector, &number);
                    scale = s.e.b.binary(Mul, scale, own);
                }
                s.e.b.mul_add(sum, scale, total)
            };
            vectors.iter().zip(sums).zip(totals).map(add).collect()
        })
    }

    /// NEON multiplies signed bytes, so codes of 8 bits count from their middle.
    fn centres_codes(&self, product: &Product, blocks: Blocks) -> bool {
        self.e.b.emitter == Emitter::Neon
            && product.way.multiply == Multiply::Bytes
            && blocks.bits == 8
    }

    /// Adds some of the terms of the block that has this number.
    fn add_codes(
        &mut self,
        product: &Product,
        blocks: Blocks,
        vectors: &[Vector],
        (terms, number): (&Extent, &Index),
        mut sums: Vec<Val>,
    ) -> Vec<Val> {
        let (multiply, zero) = (product.way.multiply, self.e.b.integer(Ty::I32, 0));
        let mut halves = vec![zero; sums.len()];
        for term in (0..terms.width()).step_by(blocks.terms) {
            for (i, vector) in vectors.iter().enumerate() {
                let codes = self.codes(product, blocks, vector, &terms.start, term);
                let factors = self.factors_at(product, vector, terms.start.clone() + term);
                match multiply {
                    Multiply::Pairs => sums[i] = self.e.b.dot_pairs(factors, codes, sums[i]),
                    Multiply::Bytes => sums[i] = self.e.b.dot_bytes(codes, factors, sums[i]),
                    Multiply::SmallBytes => {
                        halves[i] = self.e.b.dot_halves(codes, factors, halves[i])
                    }
                    _ => {
                        let mut steps = self.e.b.cast(Cast::SignedToFloat, codes, Ty::F32);
                        if blocks.has_zeros {
                            let zero =
                                self.of_columns(product, blocks, Blocks::ZEROS, vector, number);
                            steps = self.e.b.binary(Sub, steps, zero);
                        }
                        sums[i] = self.e.b.mul_add(factors, steps, sums[i]);
                    }
                }
            }
        }
        if multiply == Multiply::SmallBytes {
            let ones = self.e.b.integer(Ty::I32, Blocks::repeated(1, 2));
            sums.iter_mut()
                .zip(halves)
                .for_each(|(sum, halves)| *sum = self.e.b.dot_pairs(halves, ones, *sum));
        }
        sums
    }

    /// The codes of one instruction, which come so many terms after `first`.
    fn codes(
        &mut self,
        product: &Product,
        blocks: Blocks,
        (at, lanes): &Vector,
        first: &Index,
        term: usize,
    ) -> Val {
        let count = blocks.codes_in_a_word();
        let word = self.e.b.divide(first, count, 1).expect("a term is uniform") + term / count;
        let (operand, point) = self.packed(product, blocks, Blocks::CODES, [&at[1], &word], *lanes);
        let (word, shift) = (self.e.at(operand, &point), blocks.shift(term % count));
        if self.centres_codes(product, blocks) {
            return self.e.b.with_constant(Xor, word, Blocks::repeated(blocks.middle(), 4));
        }
        let mut shifted = |op, x, amount: usize| {
            if amount == 0 { x } else { self.e.b.with_constant(op, x, amount as i64) }
        };
        if blocks.is_signed() {
            let at_top = shifted(ShiftLeft, word, 32 - blocks.bits - shift);
            return shifted(ShiftRightSigned, at_top, 32 - blocks.bits);
        }
        let (fields, mask) = (
            shifted(ShiftRightUnsigned, word, shift),
            Blocks::repeated(2 * blocks.middle() - 1, blocks.terms),
        );
        self.e.b.with_constant(And, fields, mask)
    }

    fn packed(
        &mut self,
        product: &Product,
        blocks: Blocks,
        position: usize,
        at: [&Index; 2],
        lanes: usize,
    ) -> (Value, Point) {
        let operand = product.node.operands[position];
        (operand, blocks.point(self.e.b, position, &self.e.ty(operand).dims, at, lanes))
    }

    /// The factors of one instruction, in every lane.
    fn factors_at(&mut self, product: &Product, (at, _): &Vector, term: Index) -> Val {
        let (left, loops) = (product.node.operands[0], [at[0].clone(), Index::zero(), term]);
        let (point, element) = (product.op.point(self.e.b, 0, &loops, 1), self.e.ty(left).element);
        if element.is_float() {
            return self.e.at(left, &point);
        }
        let (base, position) = self.e.locate(left, &point).expect("the factors are stored");
        let address = self.e.b.address(base, &position, element.bytes());
        self.e.b.load(Ty::I32, address, Storage { bytes: 4, signed: true }, Span::Uniform)
    }

    /// What an operand has for a vector's row in one block.
    fn of_row(
        &mut self,
        product: &Product,
        position: usize,
        (at, _): &Vector,
        block: &Index,
    ) -> Val {
        let operand = product.node.operands[position];
        self.e.at(
            operand,
            &Point::new(&self.e.ty(operand).dims, vec![at[0].clone(), block.clone()], 1),
        )
    }

    /// What a packed operand has for a vector's columns in one block, as f32.
    fn of_columns(
        &mut self,
        product: &Product,
        blocks: Blocks,
        position: usize,
        (at, lanes): &Vector,
        block: &Index,
    ) -> Val {
        let (operand, point) = self.packed(product, blocks, position, [&at[1], block], *lanes);
        let stored = self.e.at(operand, &point);
        self.e.convert(stored, self.e.ty(operand).element, F32)
    }
}
