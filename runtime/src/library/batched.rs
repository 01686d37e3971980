//! Runs a routine on each matrix of a batch, in f64 or its complex numbers whatever the element
//! type, after checking the call's types against the routine's signature.

use hlo::{Dims, ElementType, Error, Result, Type, require};
use linalg::{Matrix, Scalar};

use super::Function;
use crate::{LibraryCall, View, ViewMut, check_memory};

/// What a call's first operand says about the others.
pub(super) struct Batch<'a> {
    pub site: &'a LibraryCall,
    pub element: ElementType,
    /// The axes after the batch's.
    pub core: &'a [usize],
    dims: &'a [usize],
}

impl<'a> Batch<'a> {
    pub fn new(site: &'a LibraryCall, core_rank: usize) -> Result<Self> {
        let first = site.operands.first().ok_or_else(|| Error::new("expected an operand"))?;
        require!(
            first.rank() >= core_rank && (first.element.is_float() || first.element.is_complex()),
            "expected a float or complex operand with at least {core_rank} axes, found {first}"
        );
        let (dims, core) = first.dims.split_at(first.rank() - core_rank);
        Ok(Self { site, element: first.element, core, dims })
    }

    /// The type of a batch of arrays with these axes.
    pub fn of(&self, element: ElementType, core: &[usize]) -> Type {
        Type { element, dims: self.dims.iter().chain(core).copied().collect() }
    }

    pub fn like(&self, core: &[usize]) -> Type {
        self.of(self.element, core)
    }

    /// The length of an operand's axis, counted from the last as 1. Zero if there is none, for
    /// [`Self::routine`] to refuse.
    pub fn dim(&self, operand: usize, from_end: usize) -> usize {
        let ty = self.site.operands.get(operand);
        ty.and_then(|ty| ty.dims.iter().rev().nth(from_end - 1)).map_or(0, |&dim| dim)
    }

    pub fn routine(
        &self,
        operands: &[Type],
        results: &[Type],
        run: impl Fn(&mut Item) + Send + Sync + 'static,
    ) -> Result<Function> {
        /// The routines hold about this many widened copies of a matrix at once.
        const COPIES: usize = 6;
        check_types("operands", operands, &self.site.operands)?;
        check_types("results", results, &self.site.call.results)?;
        let rank = self.dims.len();
        let has_output = results.iter().any(|ty| !ty.is_empty());
        let count: usize = if has_output { self.dims.iter().product() } else { 0 };
        let largest = operands.iter().chain(results).map(|ty| ty.len() / count.max(1)).max();
        let widened = if self.element.is_complex() { 16 } else { 8 };
        check_memory(largest.unwrap_or(0).saturating_mul(COPIES * widened), "its workspace")?;
        Ok(Box::new(move |operands, results| {
            (0..count).for_each(|index| run(&mut Item { operands, results, rank, index }));
            Ok(())
        }))
    }
}

pub(super) fn check_types(what: &str, expected: &[Type], found: &[Type]) -> Result<()> {
    let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    require!(
        expected == found,
        "expected the {what} ({}), found ({})",
        list(expected),
        list(found)
    );
    Ok(())
}

/// One member of a batch. A vector is a matrix of one row, and so is a scalar.
pub(super) struct Item<'a, 'o, 'r> {
    operands: &'a [View<'o>],
    results: &'a mut [ViewMut<'r>],
    rank: usize,
    index: usize,
}

impl Item<'_, '_, '_> {
    fn shape(&self, ty: &Type) -> (usize, usize) {
        let core: Dims = ty.dims[self.rank..].iter().rev().copied().chain([1, 1]).take(2).collect();
        (core[1], core[0])
    }

    pub fn matrix<T: Scalar>(&self, operand: usize) -> Matrix<T> {
        let View { ty, bytes } = self.operands[operand];
        let ((rows, columns), width) = (self.shape(ty), ty.element.bytes());
        Matrix::from_fn(rows, columns, |i, j| {
            let stored = &bytes[((self.index * rows + i) * columns + j) * width..][..width];
            let bits = match *stored {
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
                _ => stored.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
            };
            T::from_complex(ty.element.decode_complex(bits))
        })
    }

    /// Fills a result from a function of its row and column.
    pub fn set<T: Scalar>(&mut self, result: usize, value: impl Fn(usize, usize) -> T) {
        let ty = self.results[result].ty;
        let ((rows, columns), width) = (self.shape(ty), ty.element.bytes());
        let bytes = &mut self.results[result].bytes[self.index * rows * columns * width..];
        let positions = (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
        for ((i, j), stored) in positions.zip(bytes.chunks_exact_mut(width)) {
            let bits = ty.element.encode_complex(value(i, j).to_complex()).to_le_bytes();
            stored.copy_from_slice(&bits[..width]);
        }
    }

    pub fn set_matrix<T: Scalar>(&mut self, result: usize, matrix: &Matrix<T>) {
        self.set(result, |i, j| matrix[(i, j)]);
    }

    /// Fills every float or complex result with NaN, and every integer with `info`.
    pub fn fail(&mut self, info: usize) {
        for result in 0..self.results.len() {
            let value =
                if self.results[result].ty.element.is_integer() { info as f64 } else { f64::NAN };
            self.set(result, |_, _| num_complex::Complex64::new(value, value));
        }
    }
}

/// Instantiates a planner for the scalar type that the call's first operand needs.
macro_rules! by_scalar {
    ($plan:ident) => {
        |site: &$crate::LibraryCall| match site.operands.first() {
            Some(ty) if ty.element.is_complex() => $plan::<num_complex::Complex64>(site),
            _ => $plan::<f64>(site),
        }
    };
}

pub(super) use by_scalar;
