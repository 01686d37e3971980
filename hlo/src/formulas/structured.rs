//! Formulas for reductions, products and loops.

use crate::ops::{Binary, Dot, Reduce, While, other_axes};
use crate::{Axes, Builder, Dim, ElementType, Error, Literal, Region, Result, Tensor};

impl Builder {
    /// A loop of `count` steps. Given the i64 step number, the carried values and the fixed ones,
    /// `body` returns the next carried values. Their final ones are the result.
    pub fn repeat<'b>(
        &'b self,
        count: impl Into<Dim>,
        carried: &[Tensor<'b>],
        fixed: &[Tensor<'b>],
        body: impl for<'r> FnOnce(Tensor<'r>, &[Tensor<'r>], &[Tensor<'r>]) -> Result<Vec<Tensor<'r>>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let operands = [&[self.integer(ElementType::I64, 0)], carried, fixed].concat();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let condition = Self::function(&types, |_, x| vec![x[0].lt(count.into())])?.into();
        let inner = self.for_region();
        let x = inner.parameters(&types);
        let next = body(x[0], &x[1..=carried.len()], &x[carried.len() + 1..])?;
        let body = inner.finish(&[vec![x[0] + 1], next].concat())?.into();
        Ok(self.try_add(While { condition, body }, &operands)?[1..].to_vec())
    }
}

impl Tensor<'_> {
    /// Combines the elements along `axes`, in any order, starting from `initial`.
    pub fn reduce_from(self, op: Binary, initial: Self, axes: &[usize]) -> Self {
        let mut axes = Axes::from(axes);
        axes.sort_unstable();
        match Region::binary(op, self.element()) {
            Ok(body) => self.builder.add(Reduce { axes, body }, &[self, initial]),
            Err(error) => self.builder.fail(error),
        }
    }

    /// Combines the elements along `axes`, starting from the op's identity.
    pub fn reduce(self, op: Binary, axes: &[usize]) -> Self {
        let Some(identity) = op.identity(self.element()) else {
            return self.builder.fail(Error::new(format!("{} has no identity", op.name())));
        };
        self.reduce_from(
            op,
            self.builder.constant(Literal::from_bits(self.element(), identity)),
            axes,
        )
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Add, axes)
    }

    pub fn product(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Multiply, axes)
    }

    pub fn reduce_max(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Maximum, axes)
    }

    pub fn reduce_min(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Minimum, axes)
    }

    pub fn all(self, axes: &[usize]) -> Self {
        self.reduce(Binary::And, axes)
    }

    pub fn any(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Or, axes)
    }

    /// Repeats the result of a reduction along the reduced `axes`, back to the shape `dims`.
    pub fn unreduce(self, dims: &[impl Into<Dim> + Copy], axes: &[usize]) -> Self {
        self.broadcast(dims, &other_axes(dims.len(), axes))
    }

    /// Multiplies matrices on the last two axes. The axes before them are batch axes of both.
    pub fn matmul(self, other: Self) -> Self {
        let batch = self.rank().saturating_sub(2);
        let dot = Dot {
            lhs_batch: (0..batch).collect(),
            rhs_batch: (0..batch).collect(),
            lhs_contracting: [batch + 1][..].into(),
            rhs_contracting: [batch][..].into(),
            element: self.element(),
        };
        self.builder.add(dot, &[self, other])
    }
}
