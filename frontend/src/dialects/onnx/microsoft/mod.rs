//! The ops that ONNX Runtime's optimizer and quantizer leave in a model.

mod attention;
mod blockwise;
mod layers;
mod quantized;

use super::{Lowering, refused};

pub const TABLES: &[&[Lowering]] =
    &[attention::OPS, blockwise::OPS, layers::OPS, quantized::OPS, REFUSED];

const BLOCKS: &str = "this form of weights in blocks is not supported";
const SEARCH: &str = "export the model's step alone, and search in the calling program";

const REFUSED: &[Lowering] = &[
    refused("MatMulBnb4", BLOCKS),
    refused("BeamSearch", SEARCH),
    refused("GreedySearch", SEARCH),
    refused("Sampling", SEARCH),
    refused("WhisperBeamSearch", SEARCH),
];
