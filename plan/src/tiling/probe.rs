//! Follows one element of a fusion back to what is stored, with a symbol for each of its indices.
//!
//! That shows how each access moves with each axis, and what the element costs.

use hlo::ops::{Gather, Reduce, other_axes, pick};
use hlo::{Dim, Function, Node, Op, Value};
use indices::{
    Index, Ledger, Placement, Point, Term, Terms, coordinates, index_entry, inside_frame, place,
    through_view, window_indices,
};
use machine::{Machine, Operation};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cost;
use crate::fusion::{computed_results, frame};
use crate::ops::Contract;

/// What a term stands for, unless it is the index of an axis.
#[derive(PartialEq, Eq, Hash)]
enum Meaning {
    Quotient(Index, Dim),
    Clamped(Index, Dim, Dim),
    /// An element of the data, clamped to at most the number.
    Start(Value, Index, Dim),
}

pub struct Probe<'p> {
    body: &'p Function,
    machine: Machine,
    ledger: Ledger,
    /// The terms below this number are the indices of the axes.
    rank: usize,
    innermost: Term,
    terms: FxHashMap<Meaning, Term>,
    seen: FxHashSet<(Value, Index)>,
    /// The results of the reductions that have been made.
    reduced: FxHashSet<Value>,
    /// Where memory is touched, and the indices that an op needs on their own.
    pub positions: Vec<Index>,
    /// The indices by which gathers look up their starts.
    pub lookups: Vec<Index>,
    /// An index, and a value of it from which on the computation differs.
    pub edges: Vec<(Index, Dim)>,
    pub cost: usize,
}

impl Terms for Probe<'_> {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn quotient(&mut self, numerator: &Index, divisor: Dim, _: Dim) -> Term {
        self.term(Meaning::Quotient(numerator.clone(), divisor))
    }

    fn clamped(&mut self, index: &Index, least: Dim, greatest: Dim) -> Index {
        let term = self.term(Meaning::Clamped(index.clone(), least, greatest));
        self.ledger.bounded(term, least, greatest)
    }
}

impl<'p> Probe<'p> {
    /// Also returns the index of each axis.
    pub fn new(body: &'p Function, machine: Machine, dims: &[Dim]) -> (Self, Vec<Index>) {
        let mut ledger = Ledger::default();
        let index = |(&dim, axis): (&Dim, u32)| ledger.bounded(Term(axis), Dim::ZERO, dim - 1);
        let indices = dims.iter().zip(0..).map(index).collect();
        let probe = Self {
            body,
            machine,
            ledger,
            rank: dims.len(),
            innermost: Term(dims.iter().rposition(|&dim| dim != 1).unwrap_or(0) as u32),
            terms: FxHashMap::default(),
            seen: FxHashSet::default(),
            reduced: FxHashSet::default(),
            positions: Vec::new(),
            lookups: Vec::new(),
            edges: Vec::new(),
            cost: 0,
        };
        (probe, indices)
    }

    fn term(&mut self, meaning: Meaning) -> Term {
        let next = Term((self.rank + self.terms.len()) as u32);
        *self.terms.entry(meaning).or_insert(next)
    }

    fn spend(&mut self, operation: Operation, count: usize) {
        self.cost += count * self.machine.cost(operation);
    }

    pub fn access(&mut self, position: Index) {
        self.positions.push(position);
        self.spend(Operation::Access, 1);
    }

    /// Computes and stores some of the results.
    pub fn store(&mut self, results: impl IntoIterator<Item = usize>, point: &Point) {
        let values = computed_results(self.body);
        for result in results {
            self.read(values[result], point);
            let position = match frame(self.body).filter(|_| result == 0) {
                Some(node) => uniform(inside_frame(self, self.body, node, point)),
                None => point.position.clone(),
            };
            self.access(position);
        }
    }

    /// Takes one step of a reduction, whose results are known from then on.
    pub fn reduce(&mut self, op: &Reduce, node: &Node, point: &Point) {
        self.step(op, node, point);
        self.reduced.extend(node.results());
    }

    fn step(&mut self, op: &Reduce, node: &Node, point: &Point) {
        node.operands[..node.operands.len() / 2].iter().for_each(|&x| self.read(x, point));
        let nodes = op.body.nodes().iter();
        self.cost +=
            nodes.map(|node| cost::of_element(self.machine, &op.body, node)).sum::<usize>();
    }

    pub fn read(&mut self, value: Value, point: &Point) {
        if self.reduced.contains(&value) || !self.seen.insert((value, point.position.clone())) {
            return;
        }
        let body = self.body;
        // What is the same along the innermost axis rises out of its loop.
        let varies = point.position.terms.last().is_some_and(|term| term.0 >= self.innermost);
        let Some(node) = body.node(value) else {
            self.positions.push(point.position.clone());
            return self.spend(Operation::Access, varies.into());
        };
        let cost = cost::of_element(self.machine, body, node);
        self.cost += if varies { cost } else { cost.min(1) };
        let (dims, x) = (&body.ty(value).dims, &node.operands);
        match &node.op {
            Op::Iota(op) => {
                let index = uniform(point.indices_in(&op.ty.around(op.axis), self)).swap_remove(1);
                self.positions.push(index);
                self.spend(Operation::Simple, 1);
            }
            Op::Pad(op) => {
                let indices = self.apart(dims, point).into_iter().zip(&op.padding);
                let indices = indices.map(|(index, edge)| (index + -edge.low, edge.interior + 1));
                self.overlay(x[0], indices);
            }
            Op::Concatenate(op) => {
                let mut indices = self.apart(dims, point);
                for &piece in x {
                    if !self.overlay(piece, indices.iter().map(|index| (index.clone(), 1))) {
                        break;
                    }
                    indices[op.axis].constant -= body.ty(piece).dims[op.axis];
                }
            }
            Op::DynamicUpdateSlice(_) => {
                let starts = self.starts(&x[2..], dims, &body.ty(x[1]).dims);
                let indices = self.apart(dims, point).into_iter().zip(&starts);
                if self.overlay(x[1], indices.map(|(index, start)| (index - start, 1))) {
                    self.read(x[0], point);
                }
            }
            Op::Gather(op) => self.gather(op, node, point),
            Op::Reduce(op) => self.unrolled(op, node, point),
            op if let Some(op) = op.extension::<Contract>() => {
                let mut loops = uniform(point.indices_in(op.kept(), self));
                loops.resize(op.sizes.len(), Index::zero());
                for side in [0, 1] {
                    let point = op.point(self, side, &loops, 1);
                    self.read(x[side], &point);
                }
            }
            op if op.is_view() && !matches!(op, Op::Reshape(_)) => {
                let starts = match op {
                    Op::DynamicSlice(op) => self.starts(&x[1..], &body.ty(x[0]).dims, &op.sizes),
                    _ => Vec::new(),
                };
                let source = uniform(through_view(self, body, node, &starts, point));
                self.read(x[0], &source);
            }
            _ => x.iter().for_each(|&operand| self.read(operand, point)),
        }
    }

    /// The indices for an op that needs every axis on its own, which keeps them from being joined.
    fn apart(&mut self, dims: &[Dim], point: &Point) -> Vec<Index> {
        let indices = uniform(point.indices_in(dims, self));
        self.positions.extend_from_slice(&indices);
        indices
    }

    /// Reads `inner`, whose origin is at zero of `indices`. Returns whether they may lie outside it.
    fn overlay(&mut self, inner: Value, indices: impl Iterator<Item = (Index, usize)>) -> bool {
        let dims = &self.body.ty(inner).dims;
        let (mut inside, mut may_be_outside) = (Vec::new(), false);
        for ((index, step), &dim) in indices.zip(dims) {
            inside.push(match uniform(place(self, &index, dim, step, 1)) {
                Placement::Outside => return true,
                Placement::Inside(index) => index,
                Placement::Either(nearest) => {
                    self.edges.extend([(index.clone(), Dim::ZERO), (index, (dim - 1) * step + 1)]);
                    self.spend(Operation::Simple, 3);
                    may_be_outside = true;
                    nearest
                }
            });
        }
        self.read(inner, &Point::new(dims, inside, 1));
        may_be_outside
    }

    /// An index from the data, of at most `greatest`.
    fn start(&mut self, value: Value, point: &Point, greatest: Dim) -> Index {
        self.read(value, point);
        let term = self.term(Meaning::Start(value, point.position.clone(), greatest));
        self.ledger.bounded(term, Dim::ZERO, greatest)
    }

    fn starts(&mut self, starts: &[Value], dims: &[Dim], sizes: &[Dim]) -> Vec<Index> {
        let start =
            |axis: usize| self.start(starts[axis], &Point::scalar(), dims[axis] - sizes[axis]);
        (0..starts.len()).map(start).collect()
    }

    fn gather(&mut self, op: &Gather, node: &Node, point: &Point) {
        let [dims, index_dims] = [0, 1].map(|side| &self.body.ty(node.operands[side]).dims);
        let outer = self.apart(&self.body.ty(node.result()).dims, point);
        let batch = other_axes(outer.len(), &op.axes.window);
        let batch: Vec<_> = batch.iter().map(|&axis| outer[axis].clone()).collect();
        self.lookups.extend_from_slice(&batch);
        let mut indices = window_indices(&op.axes, dims.len(), &batch, &outer);
        for (entry, &axis) in op.axes.start_map.iter().enumerate() {
            let entry = index_entry(&op.axes, index_dims, &batch, entry, 1);
            let start = self.start(node.operands[1], &entry, dims[axis] - op.sizes[axis]);
            indices[axis] = start + &indices[axis];
        }
        self.read(node.operands[0], &Point::new(dims, indices, 1));
    }

    fn unrolled(&mut self, op: &Reduce, node: &Node, point: &Point) {
        let dims = &self.body.ty(node.operands[0]).dims;
        let mut indices = vec![Index::zero(); dims.len()];
        let kept = uniform(point.indices_in(&self.body.ty(node.result()).dims, self));
        for (axis, index) in other_axes(dims.len(), &op.axes).into_iter().zip(kept) {
            indices[axis] = index;
        }
        let reduced = pick(dims, &op.axes);
        for position in 0..reduced.iter().product::<Dim>().number() {
            for (&axis, index) in op.axes.iter().zip(coordinates(&reduced, position)) {
                indices[axis] = index.into();
            }
            self.step(op, node, &Point::new(dims, indices.clone(), 1));
        }
    }
}

fn uniform<T>(answer: Option<T>) -> T {
    answer.expect("one lane is always evenly spaced")
}
