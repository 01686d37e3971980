//! Ops that compiled code hands to a library.

use std::collections::BTreeMap;

use crate::{Dims, Literal, Type};

/// A value in a custom call's configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Bool(bool),
    Integer(i64),
    /// The bits of an f64.
    Float(u64),
    Bytes(Vec<u8>),
    Tensor(Literal),
    List(Vec<Setting>),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FftKind {
    Forward,
    Inverse,
    RealForward,
    RealInverse,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fft {
    pub kind: FftKind,
    pub lengths: Dims,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cholesky {
    pub lower: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transposition {
    None,
    Transpose,
    Adjoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transposition: Transposition,
}
