//! The readers of TensorFlow's GraphDefs and SavedModels.
//!
//! They yield the ops that the `tf` dialect has in text, so both share their lowerings. A graph
//! declares no types for its nodes' results, and only what the chosen outputs need is read.

mod attributes;
mod checkpoint;
pub(crate) mod dataflow;
mod formats;
mod graph;
mod init_op;
mod messages;
mod outputs;
mod saved_model;
mod tables;
mod text_format;

use bytes::Bytes;
pub use formats::{GRAPH_DEF, GRAPH_TEXT, SAVED_MODEL};
use hlo::{Error, Location, Result};
use prost::Message;

use super::Selection;
use crate::source::Module;

/// Reads one file. The module's one public function is the selected part.
#[derive(Default)]
pub struct Reader {
    /// What each location in the module and in errors stands for.
    pub places: Vec<String>,
}

impl Reader {
    pub fn graph_def(&mut self, file: Bytes, selection: &Selection) -> Result<Module> {
        hlo::require!(
            selection.entry.is_none(),
            "a GraphDef has no entries or signatures: choose its feeds and fetches instead"
        );
        let graph = decode(file, "GraphDef")?;
        let feeds = self_named(&selection.feeds);
        let mut converter = graph::Converter::new(&graph, &[], self);
        let mut module = converter.module(&feeds, &self_named(&selection.fetches))?;
        let fillers = init_op::table_fillers(&graph, &module)?;
        converter.add_initializer(&mut module, &fillers).map(|()| module)
    }

    pub fn graph_text(&mut self, text: &str, selection: &Selection) -> Result<Module> {
        self.graph_def(text_format::to_binary(text, "GraphDef")?, selection)
    }

    fn place(&mut self, description: String) -> Location {
        self.places.push(description);
        Location(self.places.len() as u64 - 1)
    }
}

/// Pairs of the name of an input or a result, and that of its tensor in the graph.
type Named<'g> = Vec<(&'g str, &'g str)>;

fn self_named(tensors: &[String]) -> Named<'_> {
    tensors.iter().map(|tensor| (&tensor[..], &tensor[..])).collect()
}

/// The constant that MLIR keeps as a `TensorProto` in text, for types that it has no literal of.
pub(crate) fn tensor_from_text(text: &str) -> Result<crate::source::Attribute> {
    attributes::tensor(&decode(text_format::to_binary(text, "TensorProto")?, "tensor")?)
}

fn decode<M: Message + Default>(bytes: Bytes, what: &str) -> Result<M> {
    M::decode(bytes).map_err(|error| {
        Error::new(format!("this is not a {what}, or it is truncated or damaged: {error}"))
    })
}

/// Names to choose from, for a message.
fn choices<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    const SHOWN: usize = 24;
    let names = Vec::from_iter(names);
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
