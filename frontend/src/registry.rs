//! The formats that are read, and the dialects that their ops are lowered through.

use std::sync::LazyLock;

use hlo::{Error, Result};

use crate::dialects;
use crate::lower::{Entry, Table};
use crate::read::{self, Format, bytecode, jax, text, xla};
use crate::source::{Module, Vocabulary};

/// A file has the first format that recognizes it.
pub const FORMATS: &[Format] = &[
    #[cfg(feature = "onnx")]
    read::onnx::FORMAT,
    xla::proto::FORMAT,
    #[cfg(feature = "tensorflow")]
    read::tensorflow::SAVED_MODEL,
    #[cfg(feature = "tensorflow")]
    read::tensorflow::GRAPH_DEF,
    bytecode::FORMAT,
    #[cfg(feature = "tflite")]
    read::tflite::FORMAT,
    jax::FORMAT,
    #[cfg(feature = "tensorflow")]
    read::tensorflow::GRAPH_TEXT,
    xla::text::FORMAT,
    text::FORMAT,
];

/// For the message about a file that has none of them.
pub const FORMATS_IN_WORDS: &str = "ONNX, MLIR text or bytecode, HLO, a SavedModel, a GraphDef, a .tflite file, or a file of jax.export";

/// The features that this build lacks.
pub fn left_out() -> impl Iterator<Item = &'static str> {
    let all = [
        ("onnx", cfg!(feature = "onnx")),
        ("tensorflow", cfg!(feature = "tensorflow")),
        ("tflite", cfg!(feature = "tflite")),
    ];
    all.into_iter().filter(|own| !own.1).map(|own| own.0)
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(dialects::FAMILIES));

/// The ops of all the dialects, for a reader.
pub fn vocabulary() -> &'static dyn Vocabulary {
    &*TABLE
}

/// Reads MLIR text.
pub fn parse_text(text: &str) -> Result<Module> {
    text::parse(text, vocabulary())
}

impl Entry {
    /// Takes the function at `position`. All the ops that stand in the way are reported together.
    pub fn new(module: &Module, position: usize) -> Result<Self, Vec<Error>> {
        Self::with_table(&TABLE, module, position)
    }
}
