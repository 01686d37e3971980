//! ONNX's ops, in every version, and those that ONNX Runtime's tools add. Where the standard leaves
//! something open, they do as ONNX Runtime's CPU kernels do.

/// A row for a formula over the first inputs.
macro_rules! node {
    ($name:literal, |$op:ident, [$($input:ident),*]| $body:expr) => {
        $crate::dialects::onnx::one($name, |$op| {
            let [$($input),*] = $op.leading()?;
            Ok($body)
        })
    };
    ($name:literal, |$($input:ident),*| $body:expr) => {
        node!($name, |op, [$($input),*]| $body)
    };
}

mod activations;
mod arguments;
mod attention;
mod control;
mod elementwise;
mod filtering;
mod indexing;
mod linear_attention;
mod losses;
mod microsoft;
mod movement;
mod normalization;
mod packing;
mod products;
mod quantized;
mod random;
mod recurrent;
mod reduction;
mod regions;
mod resizing;
mod sampling;
mod sequences;
mod signal;
mod slicing;
mod values;
mod windows;

use super::rows::{many, on_values, one, only, refused};
use crate::lower::{Dialect, Lowering};

pub const DIALECT: &Dialect = &dialect("onnx");
pub const MICROSOFT: &Dialect = &dialect("com.microsoft");
pub use microsoft::TABLES as MICROSOFT_TABLES;

const fn dialect(name: &'static str) -> Dialect {
    Dialect { has_nodes: true, omits_results: true, ..Dialect::new(name) }
}

pub const TABLES: &[&[Lowering]] = &[
    activations::OPS,
    attention::OPS,
    control::OPS,
    elementwise::OPS,
    filtering::OPS,
    indexing::OPS,
    linear_attention::OPS,
    losses::OPS,
    movement::OPS,
    normalization::OPS,
    packing::OPS,
    products::OPS,
    quantized::OPS,
    random::OPS,
    recurrent::OPS,
    reduction::OPS,
    regions::OPS,
    resizing::OPS,
    sampling::OPS,
    sequences::OPS,
    signal::OPS,
    slicing::OPS,
    values::OPS,
    windows::OPS,
    REFUSED,
];

const STRINGS: &str = "strings are not supported";

const REFUSED: &[Lowering] = &[
    refused("RegexFullMatch", STRINGS),
    refused("StringConcat", STRINGS),
    refused("StringNormalizer", STRINGS),
    refused("StringSplit", STRINGS),
    refused("TfIdfVectorizer", STRINGS),
    refused("ImageDecoder", "decode the image before the call"),
    refused("DequantizePacked", "the block formats of GGUF are not supported"),
];
