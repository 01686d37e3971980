//! Computes any element of any value of a function, by following index maps back to what is stored.
//!
//! Lanes are carried through as long as their indices stay evenly spaced. Where they do not, each
//! lane is computed on its own, so every op works at every width.

mod arithmetic;
mod movement;
mod storage;
mod stores;

use hlo::{Dim, Function, Node, Op, Shape, Value};
use indices::Point;
use plan::ops::Contract;
use rustc_hash::FxHashMap;
pub use storage::{Memory, storage};
pub use stores::Store;

use crate::kernel::{Cast, Index, KernelBuilder, Ty, Val};
use crate::scalar;

/// Where a value's elements are found, instead of computing them.
#[derive(Clone)]
pub enum Source {
    Memory(Memory),
    /// The kernel's buffer of this number.
    Argument(usize),
    /// Every element, in row-major order.
    Registers(Vec<Val>),
    /// The only element that will be asked for.
    Current(Val),
    /// `len` elements from position `start`. Others are computed.
    Row {
        memory: Memory,
        start: Index,
        len: Dim,
    },
}

pub struct Elements<'e> {
    pub b: &'e mut KernelBuilder,
    pub function: &'e Function,
    pub sources: FxHashMap<Value, Source>,
    known: FxHashMap<(Value, Index, usize), Val>,
    /// How many of the vectors being computed may have to be done again, lane by lane.
    pending_mends: usize,
}

impl<'e> Elements<'e> {
    pub fn new(b: &'e mut KernelBuilder, function: &'e Function) -> Self {
        Self {
            b,
            function,
            sources: FxHashMap::default(),
            known: FxHashMap::default(),
            pending_mends: 0,
        }
    }

    pub fn ty(&self, value: Value) -> &'e Shape {
        self.function.ty(value)
    }

    pub fn at(&mut self, value: Value, point: &Point) -> Val {
        let key = (value, point.position.clone(), point.lanes);
        if let Some(&known) = self.known.get(&key).filter(|&&known| self.b.is_visible(known)) {
            return known;
        }
        let element = self.fetch(value, point).unwrap_or_else(|| {
            let node = self.function.node(value).expect("every parameter has a source");
            self.compute(value, node, point).unwrap_or_else(|| {
                self.by_lane(point.lanes, |e, lane| e.at(value, &point.lane(e.b.active_lane(lane))))
            })
        });
        self.known.insert(key, element);
        element
    }

    pub fn each(&mut self, values: &[Value], point: &Point) -> Vec<Val> {
        values.iter().map(|&value| self.at(value, point)).collect()
    }

    /// All elements of a tiny value.
    pub fn all(&mut self, value: Value) -> Vec<Val> {
        (0..self.ty(value).len().number())
            .map(|position| self.at(value, &Point::fixed(&self.ty(value).dims, position)))
            .collect()
    }

    /// Makes a vector from a uniform value for each lane.
    pub fn by_lane(
        &mut self,
        lanes: usize,
        mut element: impl FnMut(&mut Self, usize) -> Val,
    ) -> Val {
        let first = element(self, 0);
        (1..lanes).fold(first, |vector, lane| {
            let next = element(self, lane);
            self.b.blend(|other| other == lane, next, vector)
        })
    }

    /// `None` asks for the lanes one at a time.
    fn compute(&mut self, value: Value, node: &Node, point: &Point) -> Option<Val> {
        let ty = self.ty(value);
        Some(match &node.op {
            Op::Constant(constant) => {
                scalar::constant(self.b, ty.element, constant.0.bits(0) as u64)
            }
            Op::Size(size) => {
                let size = self.b.size(size.0);
                self.b.cast(Cast::FromIndex, size, Ty::I64)
            }
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Fma(_)
            | Op::Compare(_)
            | Op::Select(_)
            | Op::Convert(_)
            | Op::Bitcast(_) => {
                let operands = self.each(&node.operands, point);
                arithmetic::apply(self.b, self.function, node, &operands)
            }
            Op::Reshape(_) | Op::Barrier(_) => self.at(node.operands[0], point),
            Op::Broadcast(_)
            | Op::Transpose(_)
            | Op::Slice(_)
            | Op::Reverse(_)
            | Op::Window(_)
            | Op::DynamicSlice(_) => {
                let source = self.through_view(node, point)?;
                self.at(node.operands[0], &source)
            }
            Op::Iota(op) => self.iota(op, point)?,
            Op::Pad(op) => self.pad(op, node, point)?,
            Op::Concatenate(op) => self.concatenate(op, node, point)?,
            Op::DynamicUpdateSlice(_) => self.updated(node, point)?,
            Op::Gather(op) => self.gather(op, node, point)?,
            Op::Reduce(op) => {
                self.unrolled_reduction(op, node, point)?[value.index() - node.result().index()]
            }
            op if let Some(op) = op.extension::<Contract>() => {
                self.unrolled_product(op, node, point)?
            }
            Op::Scatter(_) | Op::Sort(_) | Op::TopK(_) | Op::Extension(_) => {
                unreachable!("it leads its kernel, whose loops compute it")
            }
            Op::While(_) | Op::Case(_) | Op::Check(_) | Op::CustomCall(_) => {
                unreachable!("a step of the program has a source")
            }
            Op::Map(_)
            | Op::Fft(_)
            | Op::Cholesky(_)
            | Op::TriangularSolve(_)
            | Op::SelectAndScatter(_) => unreachable!("legalized away"),
            Op::Dot(_) | Op::Convolution(_) | Op::ReduceWindow(_) => {
                unreachable!("laid out as other ops")
            }
        })
    }
}
