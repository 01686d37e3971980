//! Ops that move elements to places known at compile time.

use std::ops::Range;

use crate::ops::{Infer, Types, check, pick};
use crate::{Axes, Dim, Dims, Error, Result, Shape, Sizes, Type, require};

/// Operand axis `i` becomes result axis `axes[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Broadcast {
    pub dims: Sizes,
    pub axes: Axes,
}

impl Infer for Broadcast {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("broadcast_dimensions", self.axes.len(), x.rank(), "C2")?;
        check::in_range("broadcast_dimensions", &self.axes, self.dims.len(), "C3")?;
        check::distinct("broadcast_dimensions", &self.axes, "C4")?;
        for (axis, (&found, size)) in x.dims.iter().zip(pick(&self.dims, &self.axes)).enumerate() {
            require!(
                found == 1 || found.equals(size)?,
                "expected axis {axis} of {x} to have size 1 or {size}, found {found} (C5)"
            );
        }
        Ok([x.with_dims(&self.dims)].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reshape {
    pub dims: Sizes,
}

impl Infer for Reshape {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        let result = x.with_dims(&self.dims);
        result.check_limits()?;
        require!(
            result.len().equals(x.len())?,
            "expected a result with the {} elements of {x}, found {result} with {} (C2)",
            x.len(),
            result.len()
        );
        Ok([result].into())
    }
}

/// Result axis `i` is operand axis `permutation[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transpose {
    pub permutation: Axes,
}

impl Infer for Transpose {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::permutation("dims", &self.permutation, x.rank(), "C2")?;
        Ok([x.with_dims(&pick(&x.dims, &self.permutation))].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub starts: Sizes,
    pub limits: Sizes,
    pub strides: Dims,
}

impl Infer for Slice {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("start indices", self.starts.len(), x.rank(), "C2")?;
        check::count("limit indices", self.limits.len(), x.rank(), "C2")?;
        check::count("strides", self.strides.len(), x.rank(), "C2")?;
        let mut result = x.clone();
        for (axis, size) in result.dims.iter_mut().enumerate() {
            let (start, limit) = (self.starts[axis], self.limits[axis]);
            require!(
                !start.is_below(0) && !start.is_above(limit) && !limit.is_above(*size),
                "expected a range within 0:{size} on axis {axis}, found {start}:{limit} (C3)"
            );
            require!(
                self.strides[axis] > 0,
                "expected a positive stride on axis {axis}, found 0 (C4)"
            );
            *size = (limit - start).div_ceil(self.strides[axis]);
        }
        Ok([result].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reverse {
    pub axes: Axes,
}

impl Infer for Reverse {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::in_range("dimensions", &self.axes, x.rank(), "C3")?;
        check::distinct("dimensions", &self.axes, "C2")?;
        Ok([x.clone()].into())
    }
}

/// The padding of one axis. Negative edges crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub low: Dim,
    pub high: Dim,
    pub interior: usize,
}

impl Padding {
    pub fn edges(low: impl Into<Dim>, high: impl Into<Dim>) -> Self {
        Self { low: low.into(), high: high.into(), interior: 0 }
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    /// The size of an axis after padding. It is negative if more is cropped than there is.
    pub fn padded_size(self, size: impl Into<Dim>) -> Dim {
        let size = size.into();
        let between =
            if self.interior == 0 { Dim::ZERO } else { (size - 1).positive_part() * self.interior };
        self.low + size + between + self.high
    }

    /// As [`Self::padded_size`], for amounts that have not been verified.
    pub(super) fn checked_size(self, size: Dim) -> Result<Dim> {
        let least =
            |amount: Dim| amount.least().max(amount.greatest().saturating_neg()).max(0) as usize;
        let amounts =
            [least(self.low), least(self.high), self.interior.saturating_mul(least(size).max(1))];
        if amounts.iter().any(|&amount| amount > Type::MAX_ELEMENTS) {
            return Err(Error::new("the padding is too large: the limit is 2^58 elements"));
        }
        Ok(self.padded_size(size))
    }
}

/// Operands: the tensor and a scalar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pad {
    pub padding: Vec<Padding>,
}

impl Infer for Pad {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x, value] = check::arity(operands)?;
        check::scalar_of("a padding value", value, x, "C1")?;
        check::count("paddings", self.padding.len(), x.rank(), "C2")?;
        let mut result = x.clone();
        for (axis, size) in result.dims.iter_mut().enumerate() {
            let padded = self.padding[axis].checked_size(*size)?;
            require!(
                !padded.is_below(0),
                "expected padding to leave axis {axis} a size of 0 or more, found {padded} (C4)"
            );
            *size = padded;
        }
        Ok([result].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Concatenate {
    pub axis: usize,
}

impl Infer for Concatenate {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        require!(!operands.is_empty(), "expected at least one operand (C3)");
        let first = operands[0];
        check::axis("a dimension", self.axis, first.rank(), "C4")?;
        let mut result = first.clone();
        for &next in &operands[1..] {
            check::same_element(first, next, "C1")?;
            let others = |ty: &Shape| pick(&ty.dims, &check::other_axes(ty.rank(), &[self.axis]));
            require!(
                first.rank() == next.rank() && Dim::all_equal(&others(first), &others(next))?,
                "expected shapes that differ only on axis {}, found {first} and {next} (C2)",
                self.axis
            );
            result.dims[self.axis] += next.dims[self.axis];
        }
        Ok([result].into())
    }
}

/// The shortest runs of axes in two shapes of one size that hold the same elements. Trailing axes
/// of size 1 are in no run.
pub fn reshape_groups(
    from: &[Dim],
    to: &[Dim],
) -> smallvec::SmallVec<[(Range<usize>, Range<usize>); 4]> {
    let mut groups = smallvec::SmallVec::new();
    let (mut i, mut j) = (0, 0);
    while i < from.len() && j < to.len() {
        let (first, mut sizes) = ((i, j), (from[i], to[j]));
        (i, j) = (i + 1, j + 1);
        while sizes.0 != sizes.1 && (i < from.len() || j < to.len()) {
            // Each side must come to a multiple of the other, so that one has to grow which is none.
            let is_less = match sizes.0.fixed().zip(sizes.1.fixed()) {
                Some((a, b)) => a < b,
                None => !sizes.0.is_multiple_of(sizes.1),
            };
            if i < from.len() && (is_less || j == to.len()) {
                (sizes.0, i) = (sizes.0 * from[i], i + 1);
            } else {
                (sizes.1, j) = (sizes.1 * to[j], j + 1);
            }
        }
        groups.push((first.0..i, first.1..j));
    }
    groups
}
