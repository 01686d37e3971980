//! Ops that compiled code hands to a library.

use std::collections::BTreeMap;

use crate::ops::{Infer, Types, check};
use crate::{Dims, ElementType, Error, Literal, Result, Shape, Type, require};

/// A value in a custom call's configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// `true` or `false`
    Bool(bool),
    /// An integer of any width.
    Integer(i64),
    /// The bits of an f64.
    Float(u64),
    /// A string, which need not be UTF-8.
    Bytes(Vec<u8>),
    /// Dense elements. `Tensor::from` takes a clone of them.
    Tensor(Literal),
    /// An array.
    List(Vec<Setting>),
    /// Values by their names.
    Dictionary(BTreeMap<String, Setting>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomCall {
    pub target: String,
    /// The source's `backend_config`: a dictionary, or opaque bytes.
    pub config: Setting,
    pub results: Vec<Type>,
    pub has_side_effect: bool,
}

impl Infer for CustomCall {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        // A library prepares each call for its types.
        operands.iter().try_for_each(|operand| operand.needed().map(drop))?;
        Ok(self.results.iter().map(Shape::from).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FftKind {
    Forward,
    Inverse,
    RealForward,
    RealInverse,
}

impl FftKind {
    /// The spelling in StableHLO.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Forward => "FFT",
            Self::Inverse => "IFFT",
            Self::RealForward => "RFFT",
            Self::RealInverse => "IRFFT",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fft {
    pub kind: FftKind,
    pub lengths: Dims,
}

impl Infer for Fft {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        let x = &x.needed()?;
        let lengths = &self.lengths;
        require!(
            (1..=x.rank().min(3)).contains(&lengths.len()),
            "expected 1 to 3 lengths and no more than {x} has axes, found {lengths:?} (C1, C3)"
        );
        let (element, expected) = match (self.kind, x.element) {
            (FftKind::RealForward, ElementType::F32) => (Some(ElementType::C64), "f32 or f64"),
            (FftKind::RealForward, ElementType::F64) => (Some(ElementType::C128), "f32 or f64"),
            (FftKind::RealForward, _) => (None, "f32 or f64"),
            (FftKind::RealInverse, element) => {
                (element.is_complex().then(|| element.real()), "complex")
            }
            (_, element) => (element.is_complex().then_some(element), "complex"),
        };
        let element = element
            .ok_or_else(|| Error::new(format!("expected {expected} elements, found {x} (C2)")))?;

        let mut halved = lengths.clone();
        let last = lengths.len() - 1;
        halved[last] = if lengths[last] == 0 { 0 } else { lengths[last] / 2 + 1 };
        let (from, to) = match self.kind {
            FftKind::Forward | FftKind::Inverse => return Ok([x.into()].into()),
            FftKind::RealForward => (lengths, &halved),
            FftKind::RealInverse => (&halved, lengths),
        };
        let (batch, transformed) = x.dims.split_at(x.rank() - lengths.len());
        require!(
            transformed == &from[..],
            "expected an operand whose shape ends in {from:?}, found {x} (C4, C5)"
        );
        Ok([Shape::new(element, &[batch, to].concat())].into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cholesky {
    pub lower: bool,
}

impl Infer for Cholesky {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [a] = check::arity(operands)?;
        check_square(a, "C2, C3")?;
        Ok([a.clone()].into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transposition {
    None,
    Transpose,
    Adjoint,
}

impl Transposition {
    /// The spelling in StableHLO.
    pub const fn name(self) -> &'static str {
        match self {
            Self::None => "NO_TRANSPOSE",
            Self::Transpose => "TRANSPOSE",
            Self::Adjoint => "ADJOINT",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transposition: Transposition,
}

impl Infer for TriangularSolve {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [a, b] = check::arity(operands)?;
        check::same_element(a, b, "C1")?;
        b.needed()?;
        check_square(a, "C2, C3")?;
        let rank = a.rank();
        let shared = if self.left_side { rank - 2 } else { rank - 1 };
        require!(
            b.rank() == rank
                && a.dims[..rank - 2] == b.dims[..rank - 2]
                && b.dims[shared] == a.dims[shared],
            "expected a right-hand side that agrees with {a} on the batch axes and axis {shared}, found {b} (C2, C3)"
        );
        Ok([b.clone()].into())
    }
}

fn check_square(a: &Shape, clause: &str) -> Result<()> {
    require!(a.element.real().is_float(), "expected float or complex elements, found {a} (I1)");
    require!(
        matches!(a.needed()?.dims[..], [.., rows, columns] if rows == columns),
        "expected square matrices, found {a} ({clause})"
    );
    Ok(())
}
