//! The loops that sum one tile of a product, and the instructions that add its terms.

use hlo::layout::Multiplier;
use hlo::ops::Binary;
use hlo::{ElementType, Function, Op, Value};

use super::Product;
use crate::element::{Point, storage};
use crate::kernel::Binary::{And, Mul, Or, ShiftLeft, ShiftRightUnsigned};
use crate::kernel::{Cast, Index, Span, Storage, Ty, Val};
use crate::scalar;
use crate::schedule::Schedule;
use crate::schedule::blocked::Terms;
use crate::schedule::nest::{self, Extent, Level};

/// A row of a window with up to so many taps is unrolled whole.
const MOST_TAPS: usize = 5;

/// What is added to an integer sum before anything else reads it, such as a bias, and the value that
/// results. The sum can start from those terms at no cost.
pub fn integer_addends(body: &Function, sum: Value) -> (Value, Vec<Value>) {
    let (uses, mut total, mut addends) = (body.use_counts(), sum, Vec::new());
    while uses[total.index()] == 1 && body.ty(total).element.is_integer() {
        let Some(user) = body.nodes().iter().find(|node| node.operands.contains(&total)) else {
            break;
        };
        match user.op {
            Op::Reshape(_) => {}
            Op::Binary(Binary::Add) => {
                addends.extend(user.operands.iter().filter(|&&x| x != total))
            }
            _ => break,
        }
        total = user.result();
    }
    (total, addends)
}

impl Schedule<'_> {
    pub(super) fn initial_sum(
        &mut self,
        so_far: Option<Val>,
        addends: &[Value],
        element: ElementType,
        point: &Point,
    ) -> Val {
        let addends = self.e.each(addends, point).into_iter().chain(so_far);
        let add = |a, b| scalar::apply(self.e.b, &Binary::Add.into(), element, &[a, b]);
        addends.reduce(add).unwrap_or_else(|| scalar::constant(self.e.b, element, 0))
    }

    pub(super) fn summed_levels(&self, product: &Product, step: usize) -> Vec<Level> {
        let count = product.sizes.len() - product.op.rank;
        (0..count).map(|axis| Level::new(axis, if axis + 1 == count { step } else { 1 })).collect()
    }

    pub(super) fn sum_tile(
        &mut self,
        product: &Product,
        tile: &[Extent],
        summed: &[Extent],
        vectors: &[(Vec<Index>, usize)],
        mut initial: Vec<Val>,
    ) -> Vec<Val> {
        let Product { op, step, .. } = *product;
        let slides = self.sliding_run(product).is_some();
        let unrolling = if slides {
            MOST_TAPS
        } else if self.vectors.bytes > 16 {
            4
        } else {
            1
        };
        // A few accumulators would wait for each other, so they take turns with copies of themselves.
        let copies = (8 / vectors.len())
            .clamp(1, unrolling)
            .min(summed.iter().map(|extent| extent.len).product::<usize>().div_ceil(8));
        initial.resize(copies * vectors.len(), scalar::constant(self.e.b, op.element, 0));
        let levels = self.summed_levels(product, unrolling * step);
        let terms = Terms::new(op.element, unrolling.div_ceil(copies));
        let sums = self.summing_nest(summed, &levels, terms, initial, &mut |s, part, mut sums| {
            if product.matrices.is_none() {
                s.fetch_next_panel(product, tile, part);
            }
            let turns: Vec<_> = nest::vectors(part, None, 1).into_iter().step_by(step).collect();
            let mut order: Vec<_> = (0..turns.len())
                .flat_map(|turn| (0..vectors.len()).map(move |i| (turn, i)))
                .collect();
            if slides {
                // Only a window's worth of loads is then alive.
                let across = tile[op.rank - 1].len.div_ceil(s.lanes());
                order.sort_by_key(|&(_, i)| (i % across, i));
            }
            for (turn, i) in order {
                let ((kept, lanes), sum) =
                    (&vectors[i], &mut sums[turn % copies * vectors.len() + i]);
                *sum = s.add_terms(product, &[&kept[..], &turns[turn].0].concat(), *lanes, *sum);
            }
            sums
        });
        let total = |first: usize| {
            let copies = sums[first..].iter().step_by(vectors.len()).copied();
            copies
                .reduce(|a, b| scalar::apply(self.e.b, &Binary::Add.into(), op.element, &[a, b]))
                .expect("there is a copy")
        };
        (0..vectors.len()).map(total).collect()
    }

    /// Adds the products of as many neighbouring terms as one step takes.
    fn add_terms(&mut self, product: &Product, loops: &[Index], lanes: usize, sum: Val) -> Val {
        let Product { op, node, .. } = *product;
        if product.step == 1 {
            let [lhs, rhs] = self.e.factors(op, node, loops, lanes);
            let is_short = |&operand: &Value| {
                let element = self.e.ty(operand).element;
                element.is_integer() && ElementType::I16.includes(element)
            };
            if op.element == ElementType::I32
                && node.operands.iter().all(is_short)
                && self.vectors.bytes > 16
            {
                // A pair whose second term is zero costs less than a 32-bit product.
                let rhs = self.e.b.with_constant(And, rhs, 0xffff);
                return self.e.b.dot_pairs(lhs, rhs, sum);
            }
            return self.e.multiply_add(op.element, [lhs, rhs], sum);
        }
        let [lhs, rhs] = [0, 1].map(|side| {
            let element = self.e.ty(product.node.operands[side]).element;
            let (base, position) =
                self.locate(product, side, loops, lanes).expect("a packed operand is a view");
            let address = self.e.b.address(base, &position, element.bytes());
            let word = Storage { bytes: 4, signed: true };
            let (storage, span) = match (side, element.bytes() * product.step) {
                (0, _) => (word, Span::Uniform),
                (_, 2) => (storage(element), Span::Pairs(lanes)),
                _ => (word, Span::First(lanes)),
            };
            self.e.b.load(Ty::I32, address, storage, span)
        });
        match product.step {
            2 if product.stays_normal.is_some() => self.e.b.dot_bfloats(lhs, rhs, sum),
            2 if op.element.is_float() => self.widened_bfloats(lhs, rhs, sum),
            2 => self.e.b.dot_pairs(lhs, rhs, sum),
            _ if self.vectors.multiplier >= Multiplier::Bytes => self.e.b.dot_bytes(lhs, rhs, sum),
            _ => self.bytes_in_pairs(lhs, rhs, sum),
        }
    }

    /// Unlike the instruction for pairs of bf16, this keeps subnormals.
    fn widened_bfloats(&mut self, lhs: Val, rhs: Val, sum: Val) -> Val {
        let b = &mut *self.e.b;
        [(ShiftLeft, 16), (And, 0xffff_0000)].into_iter().fold(sum, |sum, (op, constant)| {
            let [x, y] = [lhs, rhs].map(|pair| {
                let half = b.with_constant(op, pair, constant);
                b.cast(Cast::Bits, half, Ty::F32)
            });
            b.mul_add(x, y, sum)
        })
    }

    /// For a product that was laid out for VNNI, and whose tail then needs Cranelift.
    fn bytes_in_pairs(&mut self, unsigned: Val, signed: Val, sum: Val) -> Val {
        let b = &mut *self.e.b;
        [0, 8].into_iter().fold(sum, |sum, shift| {
            let [x, y] = [unsigned, signed].map(|bytes| {
                let shifted = b.with_constant(ShiftRightUnsigned, bytes, shift);
                b.with_constant(And, shifted, 0x00ff_00ff)
            });
            let signs = b.with_constant(And, y, 0x0080_0080);
            let extension = b.with_constant(Mul, signs, 0xff00 / 0x80);
            let y = b.binary(Or, y, extension);
            b.dot_pairs(x, y, sum)
        })
    }
}
