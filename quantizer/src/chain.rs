//! Finds what follows a product and belongs to its layer: scales and shifts of each channel, such
//! as a bias or a batch norm, and then a clamp.
//!
//! A product's channels are its last axis. Reshapes keep them innermost, so they are passed over.

use hlo::ops::Binary;
use hlo::{Axes, Dim, Dims, Function, Node, Op, Tensor, Value};

use crate::fixed::{Fixed, Rebuilt, sole_users, stated_range};

/// The bounds of an activation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clamp {
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Clamp {
    /// The operand and the bound of a maximum or a minimum with a constant.
    pub fn of(function: &Function, node: &Node) -> Option<(Value, Self)> {
        let Op::Binary(op @ (Binary::Maximum | Binary::Minimum)) = node.op else { return None };
        let bound = function.splat(node.operands[1]).filter(|_| is_float(function, node))?.f64(0);
        let clamp = match op {
            Binary::Maximum => Self { low: Some(bound), high: None },
            _ => Self { low: None, high: Some(bound) },
        };
        bound.is_finite().then_some((node.operands[0], clamp))
    }

    /// Both clamps as one, if they bound different sides and leave something between.
    fn then(self, next: Self) -> Option<Self> {
        let (low, high) = (self.low.or(next.low), self.high.or(next.high));
        let repeats = self.low.and(next.low).or(self.high.and(next.high)).is_some();
        (!repeats && low.zip(high).is_none_or(|(low, high)| low <= high))
            .then_some(Self { low, high })
    }

    pub fn apply(self, x: Tensor<'_>) -> Tensor<'_> {
        let x = self.low.map_or(x, |low| x.max(low));
        self.high.map_or(x, |high| x.min(high))
    }
}

pub fn is_float(function: &Function, node: &Node) -> bool {
    node.operands.iter().copied().chain(node.results()).all(|value| {
        let ty = function.ty(value);
        ty.element.is_float() && ty.element.bits() >= 16 && !ty.is_empty()
    })
}

/// An operand that has one value for each channel.
pub struct Vector {
    source: Value,
    /// The trailing axes that hold the channels, and where the source's long axes are in them.
    dims: Dims,
    axes: Axes,
}

impl Vector {
    fn of(function: &Function, operand: Value, channels: usize) -> Option<Self> {
        let (dims, node) = (&function.ty(operand).dims, function.node(operand));
        let whole = |source, axes: &[usize]| Self {
            source,
            dims: [channels][..].into(),
            axes: axes.into(),
        };
        if function.ty(operand).len() == channels {
            let reshape = node.filter(|node| matches!(node.op, Op::Reshape(_)));
            return Some(whole(reshape.map_or(operand, |node| node.operands[0]), &[0]));
        }
        let Node { op: Op::Broadcast(op), operands, .. } = node? else { return None };
        let source = operands[0];
        if function.ty(source).len() == 1 {
            return Some(whole(source, &[]));
        }
        let holds_channels = |&first: &usize| dims[first..].iter().product::<Dim>() == channels;
        let first = (0..dims.len()).rfind(holds_channels)?;
        let long = op.axes.iter().zip(&function.ty(source).dims).filter(|(_, size)| **size != 1);
        let axes = long.map(|(place, _)| place.checked_sub(first)).collect::<Option<_>>()?;
        Some(Self { source, dims: Dim::all_fixed(&dims[first..])?, axes })
    }

    pub fn build<'b>(&self, rebuilt: &Rebuilt<'b>) -> Tensor<'b> {
        let long = rebuilt.get(self.source).reshape(&hlo::ops::pick(&self.dims, &self.axes));
        long.broadcast(&self.dims, &self.axes).reshape(&[self.dims.iter().product::<usize>()])
    }
}

pub struct Chain {
    /// Each is an add, subtract, multiply or divide, with the vector on its right.
    pub steps: Vec<(Binary, Vector)>,
    pub clamp: Clamp,
    /// The value that the whole layer computes.
    pub end: Value,
}

impl Chain {
    pub fn empty(product: Value) -> Self {
        Self { steps: Vec::new(), clamp: Clamp::default(), end: product }
    }
}

pub struct Finder<'f> {
    function: &'f Function,
    fixed: &'f Fixed<'f>,
    sole_users: Vec<Option<usize>>,
}

impl<'f> Finder<'f> {
    pub fn new(function: &'f Function, fixed: &'f Fixed<'f>) -> Self {
        Self { function, fixed, sole_users: sole_users(function) }
    }

    /// With `folds`, the weights are fixed and take in any fixed scale. Otherwise the layer gets at
    /// most one bias, which is not computed.
    pub fn follow(&self, product: Value, channels: usize, folds: bool) -> Chain {
        let (function, mut chain, mut value) = (self.function, Chain::empty(product), product);
        while let Some(user) = self.sole_users[value.index()].map(|user| &function.nodes()[user]) {
            if matches!(user.op, Op::Reshape(_)) || stated_range(&user.op).is_some() {
                value = user.result();
                continue;
            }
            if let Some((_, next)) = Clamp::of(function, user) {
                let Some(clamp) = chain.clamp.then(next) else { break };
                chain.clamp = clamp;
            } else {
                let is_open = chain.clamp == Clamp::default() && (folds || chain.steps.is_empty());
                let step = self.step(user, value, channels, folds).filter(|_| is_open);
                let Some(step) = step else { break };
                chain.steps.push(step);
            }
            value = user.result();
            chain.end = value;
        }
        chain
    }

    fn step(
        &self,
        user: &Node,
        x: Value,
        channels: usize,
        folds: bool,
    ) -> Option<(Binary, Vector)> {
        let Op::Binary(op) = user.op else { return None };
        let is_first = user.operands[0] == x;
        let vector = Vector::of(self.function, user.operands[usize::from(is_first)], channels)?;
        let is_fixed = self.fixed.contains(vector.source);
        let fits = match op {
            Binary::Add if !folds => is_fixed || self.function.node(vector.source).is_none(),
            Binary::Add | Binary::Multiply => folds && is_fixed,
            Binary::Subtract | Binary::Divide => folds && is_fixed && is_first,
            _ => false,
        };
        fits.then_some((op, vector))
    }
}
