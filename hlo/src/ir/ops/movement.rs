//! Ops that move elements to places known at compile time.

use std::ops::Range;

use crate::ops::{Infer, Types, check, pick};
use crate::{Axes, Dims, Error, Result, Type, require};

/// Operand axis `i` becomes result axis `axes[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Broadcast {
    pub dims: Dims,
    pub axes: Axes,
}

impl Infer for Broadcast {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("broadcast_dimensions", self.axes.len(), x.rank(), "C2")?;
        check::in_range("broadcast_dimensions", &self.axes, self.dims.len(), "C3")?;
        check::distinct("broadcast_dimensions", &self.axes, "C4")?;
        for (axis, (&found, size)) in x.dims.iter().zip(pick(&self.dims, &self.axes)).enumerate() {
            require!(
                found == 1 || found == size,
                "expected axis {axis} of {x} to have size 1 or {size}, found {found} (C5)"
            );
        }
        Ok([x.with_dims(&self.dims)].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reshape {
    pub dims: Dims,
}

impl Infer for Reshape {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        let result = x.with_dims(&self.dims);
        result.check_limits()?;
        require!(
            result.len() == x.len(),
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
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::permutation("dims", &self.permutation, x.rank(), "C2")?;
        Ok([x.with_dims(&pick(&x.dims, &self.permutation))].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub starts: Dims,
    pub limits: Dims,
    pub strides: Dims,
}

impl Infer for Slice {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("start indices", self.starts.len(), x.rank(), "C2")?;
        check::count("limit indices", self.limits.len(), x.rank(), "C2")?;
        check::count("strides", self.strides.len(), x.rank(), "C2")?;
        let mut result = x.clone();
        for (axis, size) in result.dims.iter_mut().enumerate() {
            let (start, limit) = (self.starts[axis], self.limits[axis]);
            require!(
                start <= limit && limit <= *size,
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
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::in_range("dimensions", &self.axes, x.rank(), "C3")?;
        check::distinct("dimensions", &self.axes, "C2")?;
        Ok([x.clone()].into())
    }
}

/// The padding of one axis. Negative edges crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: usize,
}

impl Padding {
    pub fn edges(low: i64, high: i64) -> Self {
        Self { low, high, interior: 0 }
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    /// The size of an axis after padding. It is negative if more is cropped than there is.
    pub fn padded_size(self, size: usize) -> i64 {
        self.low + (size + size.saturating_sub(1) * self.interior) as i64 + self.high
    }

    /// As [`Self::padded_size`], for amounts that have not been verified.
    pub(super) fn checked_size(self, size: usize) -> Result<i64> {
        let amounts = [
            self.low.unsigned_abs() as usize,
            self.high.unsigned_abs() as usize,
            self.interior.saturating_mul(size.max(1)),
        ];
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
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x, value] = check::arity(operands)?;
        check::scalar_of("a padding value", value, x, "C1")?;
        check::count("paddings", self.padding.len(), x.rank(), "C2")?;
        let mut result = x.clone();
        for (axis, size) in result.dims.iter_mut().enumerate() {
            let padded = self.padding[axis].checked_size(*size)?;
            require!(
                padded >= 0,
                "expected padding to leave axis {axis} a size of 0 or more, found {padded} (C4)"
            );
            *size = padded as usize;
        }
        Ok([result].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Concatenate {
    pub axis: usize,
}

impl Infer for Concatenate {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        require!(!operands.is_empty(), "expected at least one operand (C3)");
        let first = operands[0];
        check::axis("a dimension", self.axis, first.rank(), "C4")?;
        let mut result = first.clone();
        for &next in &operands[1..] {
            check::same_element(first, next, "C1")?;
            let agrees = |axis: usize| axis == self.axis || first.dims[axis] == next.dims[axis];
            require!(
                first.rank() == next.rank() && (0..first.rank()).all(agrees),
                "expected shapes that differ only on axis {}, found {first} and {next} (C2)",
                self.axis
            );
            result.dims[self.axis] = result.dims[self.axis].saturating_add(next.dims[self.axis]);
        }
        Ok([result].into())
    }
}

/// The shortest runs of axes in two shapes of one size that hold the same elements. Trailing axes
/// of size 1 are in no run.
pub fn reshape_groups(
    from: &[usize],
    to: &[usize],
) -> smallvec::SmallVec<[(Range<usize>, Range<usize>); 4]> {
    let mut groups = smallvec::SmallVec::new();
    let (mut i, mut j) = (0, 0);
    while i < from.len() && j < to.len() {
        let (first, mut sizes) = ((i, j), (from[i], to[j]));
        (i, j) = (i + 1, j + 1);
        while sizes.0 != sizes.1 {
            if sizes.0 < sizes.1 {
                (sizes.0, i) = (sizes.0 * from[i], i + 1);
            } else {
                (sizes.1, j) = (sizes.1 * to[j], j + 1);
            }
        }
        groups.push((first.0..i, first.1..j));
    }
    groups
}
