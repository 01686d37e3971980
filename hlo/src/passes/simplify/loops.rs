//! Loops with a known number of steps. A short one is unrolled. Of a long one, the work that
//! depends only on slices of its inputs is done beforehand for all steps at once: it then fills
//! vectors, or reads a matrix once instead of in every step.

use crate::counting::{Counted, Progression};
use crate::ops::{Binary, Broadcast, Concatenate, Dot, Reduce, Unary, While, other_axes, pick};
use crate::{Axes, Builder, Dim, Function, Node, Op, Result, Sizes, Tensor, Value};

const MOST_UNROLLED_STEPS: usize = 8;
const MOST_UNROLLED_OPS: usize = 640;
/// Work on up to so many elements is scalar code inside the loop.
const TINY: usize = 12;
const LEAST_STEPS_FOR_VECTORS: usize = 64;
const LEAST_STEPS_FOR_PRODUCTS: usize = 8;
const LEAST_MATRIX: usize = 1 << 12;
/// Limits on what is kept for all the steps.
const MOST_KEPT: usize = 8;
const MOST_KEPT_BYTES: usize = 32 << 20;

/// Adds something better in place of a loop, if there is such.
pub fn rewrite<'b>(op: &While, operands: &[Tensor<'b>]) -> Result<Option<Vec<Tensor<'b>>>> {
    let values: Vec<_> = operands.iter().map(|x| x.value).collect();
    let counted = Counted::new(&operands[0].builder.view(), op, &values);
    let Some(counted) = counted.filter(|_| !op.condition.has_side_effect()) else {
        return Ok(None);
    };
    if is_worth_unrolling(&op.body, counted.steps) {
        let mut state = operands.to_vec();
        for _ in 0..counted.steps {
            let next = operands[0].builder.inline(&op.body, &state)?;
            state.splice(..next.len(), next);
        }
        state.truncate(op.body.results().len());
        return Ok(Some(state));
    }
    Batching::new(op, counted).map(|batching| batching.apply(operands)).transpose()
}

/// Only element-wise work gains by fusing from one step into the next, but any work gains by fusing
/// with what is around a single step.
fn is_worth_unrolling(body: &Function, steps: usize) -> bool {
    let fuses = |node: &Node| {
        node.op.is_elementwise()
            || node.op.is_view()
            || matches!(node.op, Op::Constant(_) | Op::Concatenate(_) | Op::Bitcast(_))
            || matches!(node.op, Op::Check(_))
    };
    steps <= MOST_UNROLLED_STEPS
        && steps * body.nodes().len() <= MOST_UNROLLED_OPS
        && (steps <= 1 || body.nodes().iter().all(fuses))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    Fixed,
    /// On the slices that the steps take of fixed tensors.
    Sliced,
    Carried,
}

struct Batching<'f> {
    op: &'f While,
    counted: Counted,
    /// A carried value that goes up by one.
    counter: usize,
    dependences: Vec<Dependence>,
    /// The values that are computed beforehand and that the loop reads.
    kept: Vec<Value>,
}

impl<'f> Batching<'f> {
    fn new(op: &'f While, counted: Counted) -> Option<Self> {
        let body = &*op.body;
        let counter = counted.counters.iter().position(|c| c.is_some_and(|c| c.step == 1))?;
        let mut dependences = vec![Dependence::Fixed; body.value_count()];
        body.parameters()[..body.results().len()]
            .iter()
            .for_each(|p| dependences[p.index()] = Dependence::Carried);
        let mut this = Self { op, counted, counter, dependences, kept: Vec::new() };
        for node in body.nodes() {
            let dependence = this.dependence(node);
            node.results().for_each(|result| this.dependences[result.index()] = dependence);
        }

        let is_sliced =
            |node: &&Node| node.results().any(|value| this.is_sliced(value)) && !node.op.is_view();
        let sliced = || body.nodes().iter().filter(is_sliced);
        let products = sliced().filter(|node| this.is_large_product(node));
        let tiny = || {
            sliced()
                .filter(|node| this.is_tiny(node) && this.counted.steps >= LEAST_STEPS_FOR_VECTORS)
        };
        let work: usize =
            tiny().map(|node| body.ty(node.result()).len().hint() * weight(&node.op)).sum();
        let kept = this.frontier(products.clone().chain(tiny()));
        let reloads: usize = kept.iter().map(|&value| body.ty(value).len().hint().min(TINY)).sum();
        let pays = work >= 32 + 4 * reloads && kept.len() <= MOST_KEPT;
        this.kept = if pays { kept } else { this.frontier(products) };
        let bytes: usize = this
            .kept
            .iter()
            .map(|&value| body.ty(value).bytes().hint())
            .fold(0, usize::saturating_add);
        (!this.kept.is_empty() && bytes.saturating_mul(this.counted.steps) <= MOST_KEPT_BYTES)
            .then_some(this)
    }

    fn is_sliced(&self, value: Value) -> bool {
        self.dependences[value.index()] == Dependence::Sliced
    }

    fn is_tiny(&self, node: &Node) -> bool {
        node.operands
            .iter()
            .copied()
            .chain(node.results())
            .all(|value| self.op.body.ty(value).len().is_at_most(TINY))
    }

    fn is_large_product(&self, node: &Node) -> bool {
        matches!(&node.op, Op::Dot(dot) if dot.lhs_batch.is_empty())
            && self.counted.steps >= LEAST_STEPS_FOR_PRODUCTS
            && node
                .operands
                .iter()
                .any(|&x| !self.is_sliced(x) && self.op.body.ty(x).len().hint() >= LEAST_MATRIX)
    }

    fn dependence(&self, node: &Node) -> Dependence {
        let body = &self.op.body;
        let of = |value: &Value| self.dependences[value.index()];
        let batches = match &node.op {
            Op::DynamicSlice(_)
                if of(&node.operands[0]) == Dependence::Fixed && self.walk(node).is_some() =>
            {
                return Dependence::Sliced;
            }
            Op::While(_) | Op::Case(_) | Op::CustomCall(_) | Op::Barrier(_) | Op::Check(_) => {
                return Dependence::Carried;
            }
            Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_) => true,
            // Repeated for all the steps, it could be far larger than the inputs.
            Op::Broadcast(_) | Op::Concatenate(_) => self.is_tiny(node),
            Op::Reduce(_) => {
                self.is_tiny(node)
                    && node.operands.len() == 2
                    && of(&node.operands[1]) == Dependence::Fixed
            }
            Op::Dot(dot) => {
                let is_plain =
                    body.ty(node.operands[0]).element == dot.element && dot.element.bits() >= 32;
                self.is_large_product(node) || self.is_tiny(node) && is_plain
            }
            op => op.is_elementwise(),
        };
        match node.operands.iter().map(of).max().unwrap_or(Dependence::Fixed) {
            Dependence::Sliced if !batches || body.ty(node.result()).is_empty() => {
                Dependence::Carried
            }
            dependence => dependence,
        }
    }

    /// The starts of a slice that moves by one in each step, along an axis on which it is one thick.
    fn walk(&self, node: &Node) -> Option<(usize, Vec<Progression>)> {
        let body = &self.op.body;
        let (whole, part) = (body.ty(node.operands[0]), body.ty(node.result()));
        let starts: Vec<_> = node.operands[1..]
            .iter()
            .map(|&x| self.counted.progression(body, x))
            .collect::<Option<_>>()?;
        let axis = starts.iter().position(|start| start.step.abs() == 1)?;
        let fits = |(other, &start): (usize, &Progression)| {
            let (least, greatest) = self.counted.range(start);
            (other == axis || start.step == 0)
                && least >= 0
                && (part.dims[other] + greatest).is_at_most(whole.dims[other])
        };
        (part.dims[axis] == 1 && !part.is_empty() && starts.iter().enumerate().all(fits))
            .then_some((axis, starts))
    }

    /// Of `chosen` and what they need, the computed values that the rest of the body reads.
    fn frontier<'n>(&self, chosen: impl Iterator<Item = &'n Node>) -> Vec<Value> {
        let body = &self.op.body;
        let is_chosen = body.sources_of(&chosen.map(Node::result).collect::<Vec<_>>());
        let mut is_read = vec![false; body.value_count()];
        body.results().iter().for_each(|result| is_read[result.index()] = true);
        let mut kept = Vec::new();
        for (node, is_chosen) in body.nodes().iter().zip(is_chosen).rev() {
            if !node.results().any(|value| is_read[value.index()]) && !node.op.has_side_effect() {
                continue;
            }
            if is_chosen && self.is_sliced(node.result()) && !node.op.is_view() {
                kept.push(node.result());
            } else {
                node.operands.iter().for_each(|operand| is_read[operand.index()] = true);
            }
        }
        kept
    }

    fn apply<'b>(&self, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let (builder, body) = (operands[0].builder, &*self.op.body);
        let location = builder.location();
        let sources = body.sources_of(&self.kept);
        let batches = builder.inline_nodes(body, operands, sources, &self.kept, |node, x| {
            if self.is_sliced(node.result()) {
                return Ok(vec![self.batch(node, x)]);
            }
            Ok(builder.try_add(node.op.clone(), x)?.into_vec())
        })?;
        // A step's elements lie together, unless they are too few to fill a vector.
        let step_axis = |value: Value| {
            if body.ty(value).len().is_at_most(TINY) { body.ty(value).rank() } else { 0 }
        };
        let stored = self
            .kept
            .iter()
            .zip(batches)
            .map(|(&value, batch)| moved_axis(batch, batch.rank() - 1, step_axis(value)));
        let all: Vec<_> = operands.iter().copied().chain(stored).collect();
        let types: Vec<_> = all.iter().map(|x| x.ty()).collect();

        let start = self.counted.counters[self.counter].map_or(0, |counter| counter.start);
        let rest = Builder::try_function(&types, |inner, parameters| {
            let step = parameters[self.counter] - start;
            inner.inline_with(body, parameters, |node, x| {
                let is_result = |&value: &Value| node.results().next() == Some(value);
                let Some(position) = self.kept.iter().position(is_result) else {
                    return Ok(inner.try_add(node.op.clone(), x)?.into_vec());
                };
                let (batch, axis) =
                    (parameters[operands.len() + position], step_axis(node.result()));
                let (mut starts, mut sizes) =
                    (vec![step.full_like(0); batch.rank()], batch.sizes());
                (starts[axis], sizes[axis]) = (step, Dim::ONE);
                Ok(vec![batch.dynamic_slice(&starts, &sizes).remove_axis(axis)])
            })
        })?;
        let condition =
            Builder::try_function(&types, |inner, all| inner.inline(&self.op.condition, all))?;
        builder.set_location(location);
        Ok(builder
            .try_add(While { condition: condition.into(), body: rest.into() }, &all)?
            .into_vec())
    }

    /// A node's result for all the steps, which are its last axis. So are they of sliced operands.
    fn batch<'b>(&self, node: &Node, x: &[Tensor<'b>]) -> Tensor<'b> {
        let (builder, steps, ty) =
            (x[0].builder, Dim::from(self.counted.steps), self.op.body.ty(node.result()));

        let each = |position: usize| match self.is_sliced(node.operands[position]) {
            true => x[position],
            false => x[position].broadcast(
                &with(&x[position].sizes(), steps),
                &(0..x[position].rank()).collect::<Axes>(),
            ),
        };
        let all = || (0..x.len()).map(each).collect::<Vec<_>>();
        match &node.op {
            Op::DynamicSlice(_) => {
                let (axis, starts) = self.walk(node).expect("that is why it is sliced");
                let firsts: Sizes =
                    starts.iter().map(|&start| self.counted.range(start).0.into()).collect();
                let mut limits: Sizes =
                    firsts.iter().zip(&ty.dims).map(|(&first, dim)| first + dim).collect();
                limits[axis] = firsts[axis] + steps;
                let walked = x[0].slice(&firsts, &limits, &vec![1; firsts.len()]);
                let walked = if starts[axis].step < 0 { walked.reverse(&[axis]) } else { walked };
                moved_axis(walked.insert_axis(axis), axis + 1, ty.rank())
            }
            Op::Reshape(_) => x[0].reshape(&with(&ty.dims, steps)),
            Op::Transpose(op) => x[0].transpose(&with(&op.permutation, ty.rank())),
            Op::Slice(op) => x[0].slice(
                &with(&op.starts, Dim::ZERO),
                &with(&op.limits, steps),
                &with(&op.strides, 1),
            ),
            Op::Broadcast(Broadcast { dims, axes }) => {
                x[0].broadcast(&with(dims, steps), &with(axes, ty.rank()))
            }
            Op::Concatenate(Concatenate { axis }) => builder.concatenate(&all(), *axis),
            Op::Reduce(op @ Reduce { .. }) => builder.add(op.clone(), x),
            Op::Dot(dot) if self.is_large_product(node) => {
                let product = builder.add(node.op.clone(), x);
                let on_left = self.is_sliced(node.operands[0]);
                moved_axis(
                    product,
                    if on_left { dot.lhs_free(x[0].rank()).len() - 1 } else { ty.rank() },
                    ty.rank(),
                )
            }
            Op::Dot(dot) => tiny_product(dot, [each(0), each(1)], &with(&ty.dims, steps)),
            op => builder.add(op.clone(), &all()),
        }
    }
}

/// The instructions that an element takes in scalar code, roughly.
fn weight(op: &Op) -> usize {
    match op {
        Op::Concatenate(_) => 0,
        Op::Unary(Unary::Abs | Unary::Negate | Unary::Not) => 1,
        Op::Unary(_) | Op::Binary(Binary::Atan2 | Binary::Power) => 20,
        Op::Binary(Binary::Divide) | Op::Dot(_) | Op::Reduce(_) => 3,
        _ => 1,
    }
}

fn with<T: Copy>(list: &[T], last: T) -> Vec<T> {
    [list, &[last]].concat()
}

fn moved_axis(x: Tensor<'_>, from: usize, to: usize) -> Tensor<'_> {
    let mut order = other_axes(x.rank(), &[from]);
    order.insert(to, from);
    x.transpose(&order)
}

/// A dot as element-wise products and a short sum, which fuse with their neighbours.
fn tiny_product<'b>(dot: &Dot, [lhs, rhs]: [Tensor<'b>; 2], result: &[Dim]) -> Tensor<'b> {
    let summed = pick(&lhs.sizes(), &dot.lhs_contracting);
    let dims = [&summed[..], result].concat();
    let mut next = summed.len() + dot.lhs_batch.len()..;
    let mut spread = |x: Tensor<'b>, contracting: &[usize], batch: &[usize]| {
        let shared = [contracting, batch].concat();
        let place = |axis: usize| match shared.iter().position(|&other| other == axis) {
            _ if axis + 1 == x.rank() => dims.len() - 1,
            place => place.or_else(|| next.next()).expect("the range has no end"),
        };
        x.broadcast(&dims, &(0..x.rank()).map(place).collect::<Axes>())
    };
    let terms = spread(lhs, &dot.lhs_contracting, &dot.lhs_batch)
        * spread(rhs, &dot.rhs_contracting, &dot.rhs_batch);
    terms.sum(&(0..summed.len()).collect::<Axes>())
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::{F32, I32};
    use crate::{Op, Tensor};

    /// Adds up `step` of each row of `x`, from the last row if `backwards`.
    fn scan<'b>(
        x: Tensor<'b>,
        backwards: bool,
        step: for<'s> fn(Tensor<'s>, Tensor<'s>) -> Tensor<'s>,
    ) -> Tensor<'b> {
        let (steps, first) = (x.dim(0), x.slice_axis(0, 0..1));
        let finals = x.builder.repeat(steps, &[step(first, x)], &[x], |i, sums, fixed| {
            let i = if backwards { i.full_like(steps as i64 - 1) - i } else { i };
            let row = fixed[0].dynamic_slice(&[i, i.full_like(0)], &[1, fixed[0].dim(1)]);
            Ok(vec![sums[0] * 3 + step(row, fixed[0])])
        });
        finals.unwrap()[0]
    }

    fn body_ops(function: &crate::Function) -> String {
        let Op::While(op) = &function.nodes().last().unwrap().op else { panic!("{function}") };
        op.body.nodes().iter().map(|node| node.op.name()).collect::<Vec<_>>().join(" ")
    }

    fn simplified(
        dims: [usize; 2],
        formula: for<'b> fn(Tensor<'b>) -> Tensor<'b>,
    ) -> crate::Function {
        super::super::testing::check_values(I32, &dims, formula)
    }

    #[test]
    fn a_short_loop_is_unrolled() {
        check(
            F32,
            &[2],
            |x| x.builder.repeat(3, &[x], &[], |_, x, _| Ok(vec![x[0].exp()])).unwrap()[0],
            "exponential exponential exponential",
        );
    }

    #[test]
    fn a_single_step_is_inlined_whatever_it_does() {
        check(
            I32,
            &[3, 3],
            |x| x.builder.repeat(1, &[x], &[], |_, x, _| Ok(vec![x[0].matmul(x[0])])).unwrap()[0],
            "dot_general",
        );
    }

    #[test]
    fn a_product_with_a_fixed_matrix_leaves_the_loop() {
        let forwards = simplified([64, 64], |x| scan(x, false, |row, all| row.matmul(all)));
        let backwards =
            simplified([64, 64], |x| scan(x, true, |row, all| all.matmul(row.transpose(&[1, 0]))));
        assert!(!(body_ops(&forwards) + &body_ops(&backwards)).contains("dot_general"));
    }

    #[test]
    fn tiny_work_on_the_inputs_leaves_the_loop() {
        let function = simplified([70, 6], |x| {
            scan(x, true, |row, _| {
                let matrix = row.reshape(&[2, 3]);
                matrix.matmul(matrix.transpose(&[1, 0]) / 2).pow(3) + (row.pow(row).sum(&[0, 1]))
            })
        });
        assert!(!body_ops(&function).contains("dot_general"), "{function}");
    }
}
