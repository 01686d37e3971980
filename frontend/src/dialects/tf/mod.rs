//! TensorFlow's ops. One lowering serves MLIR text and GraphDef nodes alike, so it may count on
//! neither declared result types nor attributes that have a default or follow from the types.

/// A row whose result is a formula over its operands, and over the op where that is named first.
macro_rules! formula {
    ($name:literal, |$op:ident, [$($operand:pat_param),*]| $body:expr) => {
        $crate::dialects::tf::one($name, |$op| {
            let [$($operand),*] = $op.operands()?;
            Ok($body)
        })
    };
    ($name:literal, |$($operand:pat_param),*| $body:expr) => {
        formula!($name, |op, [$($operand),*]| $body)
    };
}

/// As `formula!`, for a formula that yields a list of results.
macro_rules! formulas {
    ($name:literal, |$op:ident, [$($operand:pat_param),*]| $body:expr) => {
        $crate::dialects::tf::many($name, |$op| {
            let [$($operand),*] = $op.operands()?;
            Ok($body.into_iter().collect())
        })
    };
}

pub(super) mod arguments;
mod boxes;
mod convolution;
mod decoding;
mod dimension_numbers;
mod elementwise;
mod fake_quantization;
mod filtering;
mod images;
pub(super) mod indexing;
mod layers;
mod linalg;
mod movement;
mod pooling;
mod products;
mod ragged;
mod random;
mod reduction;
mod refused;
mod segments;
mod signatures;
pub(super) mod slicing;
mod sparse;
pub mod state;
mod uniform_quantization;
mod values;
mod xla;

use hlo::{Result, Tensor};

use super::{Lowering, tfr};
use crate::lower::{Composer, Dialect, OnTensors, Source};
use crate::read::tensorflow::dataflow;

pub const DIALECT: &Dialect = &Dialect {
    name: "tf",
    has_nodes: true,
    prunes: true,
    omits_results: true,
    assigns: dataflow::assigns,
    composites: Some(Composer {
        defines: tfr::defines,
        lower: tfr::lower,
        signature: signatures::find,
    }),
};

pub const TABLES: &[&[Lowering]] = &[
    boxes::OPS,
    convolution::OPS,
    decoding::OPS,
    elementwise::UNARY,
    elementwise::BINARY,
    elementwise::ACTIVATIONS,
    fake_quantization::OPS,
    filtering::OPS,
    images::OPS,
    indexing::OPS,
    layers::OPS,
    linalg::DIAGONALS,
    linalg::DECOMPOSITIONS,
    linalg::FOURIER,
    movement::OPS,
    pooling::OPS,
    products::OPS,
    ragged::OPS,
    random::OPS,
    reduction::OPS,
    refused::OPS,
    segments::OPS,
    slicing::OPS,
    sparse::OPS,
    uniform_quantization::OPS,
    values::OPS,
    xla::OPS,
];

/// Shapes and axes are operands here, so no op is checked before its operands are known.
const fn one(name: &'static str, rule: for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>) -> Lowering {
    super::one(name, rule).reading_sizes()
}

const fn many(name: &'static str, rule: OnTensors) -> Lowering {
    super::many(name, rule).reading_sizes()
}
