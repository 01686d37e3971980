//! The loops that sum one tile of a product, and the instructions that add its terms.

use hlo::ops::Binary;
use hlo::{ElementType, Function, Op, Value};
use indices::Point;
use machine::Emitter;
use plan::schedule::{Multiply, Sum};

use super::Product;
use crate::element::storage;
use crate::kernel::Binary::{And, ShiftLeft};
use crate::kernel::{Cast, Index, Span, Storage, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{self, Extent, whole};
use crate::scalar;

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

impl Writer<'_> {
    pub(super) fn initial_sum(
        &mut self,
        so_far: Option<Val>,
        addends: &[Value],
        element: ElementType,
        point: &Point,
    ) -> Val {
        let addends = self.e.each(addends, point).into_iter().chain(so_far);
        let sum = addends.reduce(|a, b| self.add(element, a, b));
        sum.unwrap_or_else(|| scalar::constant(self.e.b, element, 0))
    }

    pub(super) fn sum_tile(
        &mut self,
        product: &Product,
        tile: &[Extent],
        vectors: &[(Vec<Index>, usize)],
        mut initial: Vec<Val>,
    ) -> Vec<Val> {
        let Product { op, form, way, .. } = *product;
        let &Sum { copies, ref loops, .. } =
            way.sums.of(vectors.len()).expect("each tile has a sum");
        initial.resize(copies * vectors.len(), scalar::constant(self.e.b, op.element, 0));
        let (summed, step) = (whole(op.summed()), way.multiply.terms());
        let sums =
            self.accumulate(&summed, loops, op.element, initial, &mut |s, part, mut sums| {
                if way.matrices.is_none() {
                    s.fetch_next_panel(product, tile, part);
                }
                let turns: Vec<_> =
                    nest::vectors(part, None, 1).into_iter().step_by(step).collect();
                let steps =
                    turns.iter().flat_map(|turn| vectors.iter().map(move |vector| (turn, vector)));
                s.fetch_streams(product, steps, |s, (turn, (kept, _))| {
                    let loops =
                        Vec::from_iter(kept.iter().chain(&turn.0).map(|index| index.at_lane(0)));
                    op.point(s.e.b, 1, &loops, 1)
                });
                let mut order: Vec<_> = (0..turns.len())
                    .flat_map(|turn| (0..vectors.len()).map(move |i| (turn, i)))
                    .collect();
                let across = tile[op.rank - 1].width().div_ceil(s.lanes());
                if form.slides {
                    // Only a window's worth of loads is then alive.
                    order.sort_by_key(|&(_, i)| (i % across, i));
                } else if s.e.b.emitter == Emitter::Neon {
                    // Each row keeps its terms in a register, which leaves one for the columns.
                    order.sort_by_key(|&(turn, i)| (turn, i % across));
                }
                for (turn, i) in order {
                    let ((kept, lanes), sum) =
                        (&vectors[i], &mut sums[turn % copies * vectors.len() + i]);
                    *sum =
                        s.add_terms(product, &[&kept[..], &turns[turn].0].concat(), *lanes, *sum);
                }
                sums
            });
        let total = |first: usize| {
            let copies = sums[first..].iter().step_by(vectors.len()).copied();
            copies.reduce(|a, b| self.add(op.element, a, b)).expect("there is a copy")
        };
        (0..vectors.len()).map(total).collect()
    }

    /// Adds the products of as many neighbouring terms as one step takes.
    fn add_terms(&mut self, product: &Product, loops: &[Index], lanes: usize, sum: Val) -> Val {
        let (Product { op, node, .. }, multiply) = (*product, product.way.multiply);
        let [lhs, rhs] = match multiply.terms() {
            1 => self.e.factors(op, node, loops, lanes),
            _ => self.words(product, loops, lanes),
        };
        match multiply {
            Multiply::Single => self.e.multiply_add(op.element, [lhs, rhs], sum),
            Multiply::HalfPairs => {
                let rhs = self.e.b.with_constant(And, rhs, 0xffff);
                self.e.b.dot_pairs(lhs, rhs, sum)
            }
            Multiply::Pairs => self.e.b.dot_pairs(lhs, rhs, sum),
            Multiply::Bytes => self.e.b.dot_bytes(lhs, rhs, sum),
            Multiply::SmallBytes | Multiply::Octets => unreachable!("it has a sum of its own"),
            Multiply::Bfloats => self.e.b.dot_bfloats(lhs, rhs, sum),
            Multiply::WidenedBfloats => self.widened_bfloats(lhs, rhs, sum),
        }
    }

    /// The terms of one step of each operand, in lanes of 32 bits.
    fn words(&mut self, product: &Product, loops: &[Index], lanes: usize) -> [Val; 2] {
        [0, 1].map(|side| {
            let element = self.e.ty(product.node.operands[side]).element;
            let (base, position) =
                self.locate(product, side, loops, lanes).expect("a packed operand is a view");
            let address = self.e.b.address(base, &position, element.bytes());
            let word = Storage { bytes: 4, signed: true };
            let (storage, span) = match (side, element.bytes() * product.way.multiply.terms()) {
                (0, _) => (word, Span::Uniform),
                (_, 2) => (storage(element), Span::Pairs(lanes)),
                _ => (word, Span::First(lanes)),
            };
            self.e.b.load(Ty::I32, address, storage, span)
        })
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
}
