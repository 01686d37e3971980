//! Reverse-mode differentiation, before any simplification.
//!
//! A [`Pass`] copies a function, and then walks back through it with [`rules::pull_back`]. A cotangent that is
//! `None` is zero. Complex cotangents are not conjugated, so a holomorphic op has the rule of its real namesake.

mod bits;
mod branches;
mod checkpoints;
mod contraction;
mod elementwise;
mod flow;
mod formulas;
mod indexing;
mod lapack;
mod linalg;
mod loops;
mod marks;
mod movement;
mod reduction;
mod residuals;
mod rules;
mod shifts;
mod steps;

use flow::Flow;
pub use marks::Slope;
use rules::Step;
use rustc_hash::FxHashMap;

use crate::{Builder, ElementType, Function, Op, Result, Tensor, Value, require};

type Cotangents<'b> = Vec<Option<Tensor<'b>>>;

/// The cotangent of one result.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    pub result: usize,
    /// The parameter that holds it. Without one it is all ones, which stands for the result's sum.
    pub parameter: Option<usize>,
}

pub fn has_slope(element: ElementType) -> bool {
    element.real().is_float()
}

/// The function with more results: for each of the `parameters`, its gradient.
pub fn with_gradients(
    function: &Function,
    parameters: &[usize],
    seeds: &[Seed],
) -> Result<Function> {
    let (builder, flow) = (Builder::new(), Flow::default());
    let arguments = builder.parameters(&function.types(function.parameters()));
    let (mut varies, mut wanted) =
        (vec![false; arguments.len()], vec![false; function.results().len()]);
    parameters.iter().for_each(|&parameter| varies[parameter] = true);
    seeds.iter().for_each(|seed| wanted[seed.result] = true);
    let pass = Pass::forward(&flow, &builder, function, &arguments, &varies, &wanted)?;
    let mut results = pass.results();
    let mut cotangents = vec![None; results.len()];
    for &Seed { result, parameter } in seeds {
        let (y, ty) = (results[result], results[result].ty());
        require!(
            has_slope(ty.element),
            "out{result} is {ty}, and only floats and complex numbers have gradients"
        );
        let g = parameter.map_or_else(|| y.full_like(1), |parameter| arguments[parameter]);
        let mut sizes = g.sizes();
        for (given, &size) in sizes.iter_mut().zip(&ty.dims).filter(|pair| pair.1.depends_on_data())
        {
            builder.check_equal(
                size,
                std::mem::replace(given, size),
                &format!("expected out{result} and its cotangent to have one shape"),
            );
        }
        let g = g.cropped(&sizes);
        require!(
            g.ty().equals(&ty)?,
            "expected the cotangent of out{result} to be {ty}, found {}",
            g.ty()
        );
        cotangents[result] = Some(g);
    }
    let gradients = pass.backward(&cotangents)?;
    results.extend(parameters.iter().map(|&n| or_zeros(gradients[n], arguments[n])));
    builder.finish(&results)
}

fn or_zeros<'b>(cotangent: Option<Tensor<'b>>, x: Tensor<'b>) -> Tensor<'b> {
    cotangent.unwrap_or_else(|| x.builder.zeros(x.ty()))
}

/// The items whose flags are set.
fn chosen<T: Clone>(items: &[T], flags: &[bool]) -> Vec<T> {
    items.iter().zip(flags).filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect()
}

/// The inverse of [`chosen`].
fn placed<'b>(items: &[Tensor<'b>], flags: &[bool]) -> Cotangents<'b> {
    let mut items = items.iter().copied();
    flags.iter().map(|&flag| flag.then(|| items.next()).flatten()).collect()
}

/// A function that has been copied into a builder, with what the way back needs.
struct Pass<'p, 'b> {
    flow: &'p Flow,
    builder: &'b Builder,
    function: &'p Function,
    copies: Cotangents<'b>,
    /// For each value, whether a gradient passes through it.
    carries: Vec<bool>,
    /// By the node.
    kept: FxHashMap<usize, Kept<'b>>,
}

/// What the copy of an op has computed besides its results.
enum Kept<'b> {
    Order(Tensor<'b>),
    Loop(loops::Record<'b>),
}

impl<'p, 'b> Pass<'p, 'b> {
    /// For gradients by the arguments that vary, of the results that are wanted.
    fn forward(
        flow: &'p Flow,
        builder: &'b Builder,
        function: &'p Function,
        arguments: &[Tensor<'b>],
        varies: &[bool],
        wanted: &[bool],
    ) -> Result<Self> {
        let (copies, carries) =
            (vec![None; function.value_count()], flow.carriers(function, varies, wanted));
        let mut pass =
            Self { flow, builder, function, copies, carries, kept: FxHashMap::default() };
        function
            .parameters()
            .iter()
            .zip(arguments)
            .for_each(|(x, &copy)| pass.copies[x.index()] = Some(copy));
        for (index, node) in function.nodes().iter().enumerate() {
            builder.set_location(node.location);
            let x = pass.copies(node.operands.iter().copied());
            let wanted = pass.carry(node.results());
            let results = match &node.op {
                Op::While(op) if wanted.contains(&true) => {
                    let varies = pass.carry(node.operands.iter().copied());
                    let recorded =
                        loops::record(flow, op, &x, &flow.through_loop(op, &varies, &wanted));
                    let (results, record) = recorded.map_err(|error| error.at(node.location))?;
                    pass.kept.insert(index, Kept::Loop(record));
                    results
                }
                Op::Sort(op) if wanted.contains(&true) => {
                    let (results, order) = indexing::sort_with_order(flow, op, &x)?;
                    pass.kept.insert(index, Kept::Order(order));
                    results
                }
                op => flow.unmarked.add(builder, op, &x)?,
            };
            builder.status()?;
            node.results().zip(results).for_each(|(y, copy)| pass.copies[y.index()] = Some(copy));
        }
        Ok(pass)
    }

    fn copies(&self, values: impl Iterator<Item = Value>) -> Vec<Tensor<'b>> {
        values.map(|x| self.copies[x.index()].expect("operands come first")).collect()
    }

    fn carry(&self, values: impl Iterator<Item = Value>) -> Vec<bool> {
        values.map(|x| self.carries[x.index()]).collect()
    }

    fn results(&self) -> Vec<Tensor<'b>> {
        self.copies(self.function.results().iter().copied())
    }

    /// From the cotangents of the results to those of the parameters.
    fn backward(mut self, cotangents: &[Option<Tensor<'b>>]) -> Result<Cotangents<'b>> {
        let function = self.function;
        let mut terms = vec![Vec::new(); function.value_count()];
        let (formulas, mut anew) = (formulas::find(function, &self.carries), FxHashMap::default());
        // Whether every use so far is behind a `select`, which may hide a NaN.
        let mut is_hidden = vec![true; function.value_count()];
        for (y, g) in function.results().iter().zip(cotangents).filter(|pair| pair.1.is_some()) {
            terms[y.index()].extend(g.filter(|_| self.carries[y.index()]));
            is_hidden[y.index()] = false;
        }
        for (index, node) in function.nodes().iter().enumerate().rev() {
            self.builder.set_location(node.location);
            let g = Vec::from_iter(node.results().map(|y| movement::total(&terms[y.index()])));
            if g.iter().all(Option::is_none) {
                continue;
            }
            let first = node.results().next().expect("one has a cotangent");
            anew.extend(formulas.get(&first).into_iter().flat_map(|own| own.again(&self, index)));
            let (x, y) = anew.remove(&first).map_or_else(
                || (self.copies(node.operands.iter().copied()), self.copies(node.results())),
                |(x, y)| (x, vec![y]),
            );
            let step = Step {
                flow: self.flow,
                builder: self.builder,
                op: &node.op,
                x,
                y,
                g,
                wants: self.carry(node.operands.iter().copied()),
                is_hidden: node.results().all(|y| is_hidden[y.index()]),
            };
            let found = rules::pull_back(&step, self.kept.remove(&index));
            let found =
                self.builder.status().and(found).map_err(|error| error.at(node.location))?;
            for ((x, &copy), g) in node.operands.iter().zip(&step.x).zip(found) {
                let Some(g) = g.filter(|_| self.carries[x.index()]) else { continue };
                // Two ways to one open size need not come to one form.
                terms[x.index()].push(g.cropped(&copy.sizes()));
                is_hidden[x.index()] &= step.is_hidden || matches!(node.op, Op::Select(_));
            }
        }
        Ok(function.parameters().iter().map(|x| movement::total(&terms[x.index()])).collect())
    }
}
