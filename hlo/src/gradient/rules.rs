//! The table of rules.

use super::{Cotangents, Flow, Kept, Pass, branches, contraction, elementwise, has_slope};
use super::{indexing, lapack, linalg, marks, movement, reduction};
use crate::ops::inverse_permutation;
use crate::{Builder, Error, Op, Result, Tensor};

/// An op on the way back. At least one of its results has a cotangent.
pub struct Step<'s, 'b> {
    pub flow: &'s Flow,
    pub builder: &'b Builder,
    /// Its regions still have their marks.
    pub op: &'s Op,
    pub x: Vec<Tensor<'b>>,
    pub y: Vec<Tensor<'b>>,
    pub g: Cotangents<'b>,
    /// For each operand, whether its cotangent is needed.
    pub wants: Vec<bool>,
    /// Whether a `select` lies on every way from here to the results.
    pub is_hidden: bool,
}

/// The cotangents of the first operands.
pub fn pull_back<'b>(step: &Step<'_, 'b>, kept: Option<Kept<'b>>) -> Result<Cotangents<'b>> {
    let Step { x, g: cotangents, .. } = step;
    let g = step.first();
    let one = |cotangent| Ok(vec![Some(cotangent)]);
    if !has_slope(x[0].element()) && step.wants[0] && step.op.regions().is_empty() {
        return Err(Error::new(
            "no gradient passes through quantized integers: use the float model",
        ));
    }
    match step.op {
        _ if step.y.iter().all(|y| y.is_empty()) => Ok(Vec::new()),
        Op::Unary(_) | Op::Binary(_) | Op::Fma(_) | Op::Select(_) => elementwise::any(step),
        Op::Convert(_) => one(g.convert(x[0].element())),
        Op::Bitcast(_) => one(elementwise::bitcast(x[0], g)),
        Op::Barrier(_) => Ok(cotangents.clone()),

        Op::Broadcast(op) => one(movement::broadcast(op, x[0], g)),
        Op::Reshape(_) => one(g.reshape(&x[0].sizes())),
        Op::Transpose(op) => one(g.transpose(&inverse_permutation(&op.permutation))),
        Op::Reverse(op) => one(g.reverse(&op.axes)),
        Op::Slice(op) => one(movement::slice(op, x[0], g)),
        Op::Pad(op) => Ok(movement::pad(op, step)),
        Op::Concatenate(op) => Ok(movement::concatenate(op, x, g)),

        Op::DynamicSlice(_) => one(step.builder.zeros(x[0].ty()).dynamic_update_slice(g, &x[1..])),
        Op::DynamicUpdateSlice(_) => Ok(indexing::update(x, g)),
        Op::Gather(op) => one(indexing::gather(op, x, g)?),
        Op::Scatter(op) => indexing::scatter(op, step),
        Op::Sort(op) if let Some(Kept::Order(order)) = kept => indexing::sort(op, step, order),
        Op::TopK(_) => one(indexing::put_along(x[0], x[0].rank() - 1, step.y[1], g)?),

        Op::Reduce(op) => reduction::reduce(op, step),
        Op::ReduceWindow(op) => reduction::window(op, step),
        Op::SelectAndScatter(op) => reduction::select_and_scatter(op, step),
        Op::Map(op) => reduction::map(op, step),
        Op::Dot(op) => Ok(contraction::dot(op, step)),
        Op::Convolution(op) => contraction::convolution(op, step),

        Op::Fft(op) => one(linalg::fft(op, g)),
        Op::Cholesky(op) => one(linalg::cholesky(op.lower, step.y[0], g)),
        Op::TriangularSolve(op) => Ok(linalg::triangular_solve(*op, x[0], step.y[0], g)),
        Op::CustomCall(call) => lapack::any(call, step),

        Op::Case(op) => branches::case(op, step),
        Op::While(_) if let Some(Kept::Loop(record)) = kept => record.reverse(step),
        op if let Some(mark) = op.extension() => marks::pull_back(mark, step),
        op => Err(no_rule(op.name())),
    }
}

pub fn no_rule(what: &str) -> Error {
    Error::new(format!("there is no gradient for {what}"))
}

impl<'b> Step<'_, 'b> {
    /// The first cotangent that there is.
    pub fn first(&self) -> Tensor<'b> {
        *self.g.iter().flatten().next().expect("a result has a cotangent")
    }

    /// Applies `rule` to the number of each operand that is wanted.
    pub fn each(&self, rule: impl Fn(usize) -> Tensor<'b>) -> Cotangents<'b> {
        (0..self.x.len()).map(|number| self.wants[number].then(|| rule(number))).collect()
    }

    /// Differentiates a formula that means the same as the op. What only its results need stays dead.
    pub fn by_way_of(
        &self,
        formula: impl for<'f> FnOnce(&'f Builder, &[Tensor<'f>]) -> Result<Vec<Tensor<'f>>>,
    ) -> Result<Cotangents<'b>> {
        let types = Vec::from_iter(self.x.iter().map(|x| x.ty()));
        let function = Builder::try_function(&types, |inner, x| {
            inner.set_location(self.builder.location());
            formula(inner, x)
        })?;
        let wanted = Vec::from_iter(self.g.iter().map(Option::is_some));
        Pass::forward(self.flow, self.builder, &function, &self.x, &self.wants, &wanted)?
            .backward(&self.g)
    }

    /// By way of loops over single elements, which serve any region.
    pub fn by_way_of_loops(&self) -> Result<Cotangents<'b>> {
        self.by_way_of(|builder, x| {
            crate::passes::legalize::loops::expand(builder, self.op, x, &self.y[0].ty())
        })
    }
}
