//! TFLite's ops. One lowering serves MLIR text and `.tflite` files, so it may count on the declared
//! element types and quantization, but not on declared shapes.
//!
//! Most ops are TensorFlow's under another name, and differ in what they mean on quantized tensors.

/// A row for an op on the real numbers that its operands stand for: TensorFlow's op of some name,
/// or a formula.
macro_rules! real {
    ($name:literal, $tensorflow:literal) => {
        $crate::dialects::tfl::many($name, |op| op.on_reals(concat!("tf.", $tensorflow)))
    };
    ($name:literal, |$op:ident, [$($operand:ident),*]| $body:expr) => {
        $crate::dialects::tfl::one($name, |$op| {
            let [$($operand),*] = $op.inputs()?.map(|input| input.real());
            $op.finish($body)
        })
    };
}

/// A row for TensorFlow's op of some name on the stored elements, whatever they stand for.
macro_rules! stored {
    ($name:literal, $tensorflow:literal) => {
        $crate::dialects::tfl::many($name, |op| op.on_stored(concat!("tf.", $tensorflow)))
    };
}

mod boxes;
mod elementwise;
mod layers;
mod lists;
mod lookups;
mod mediapipe;
mod movement;
mod products;
mod recurrent;
mod state;
mod values;

use hlo::{Result, Tensor};

use super::{Lowering, refused};
use crate::lower::{Dialect, OnTensors, OnValues, Source};

pub const DIALECT: &Dialect = &Dialect { has_nodes: true, ..Dialect::new("tfl") };

pub const TABLES: &[&[Lowering]] = &[
    boxes::OPS,
    elementwise::OPS,
    layers::OPS,
    lookups::OPS,
    mediapipe::OPS,
    movement::OPS,
    products::OPS,
    recurrent::OPS,
    state::OPS,
    REFUSED,
];

const REFUSED: &[Lowering] = &[
    refused("custom", "custom and Flex ops have their code outside the model"),
    refused("custom_tf", "custom and Flex ops have their code outside the model"),
    refused("delegate", "it was compiled for an accelerator"),
    refused("lsh_projection", "hashing bytes is not supported"),
    refused("skip_gram", "strings are not supported"),
    refused("external_const", "the text leaves its data out: use the .tflite file"),
    refused("pseudo_sparse_const", "sparse constants are read only from .tflite files"),
    refused("pseudo_sparse_qconst", "sparse constants are read only from .tflite files"),
];

/// `tfl.add(%a, %b) <{...}> : ...` or `tfl.add %a, %b {...} : ...`
const SYNTAX: &str = "(? ( % ) ?) % @properties";

const fn one(name: &'static str, rule: for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>) -> Lowering {
    super::one(name, rule).reading_sizes().on_any_types().syntax(SYNTAX)
}

const fn many(name: &'static str, rule: OnTensors) -> Lowering {
    super::many(name, rule).reading_sizes().on_any_types().syntax(SYNTAX)
}

const fn on_values(name: &'static str, rule: OnValues) -> Lowering {
    super::on_values(name, rule).on_any_types().syntax(SYNTAX)
}
