//! ONNX models, as ops of the dialects `onnx` and `com.microsoft`.
//!
//! The graph becomes one function, with subgraphs as regions and local functions written out.
//! ONNX Runtime holds a model to the types of its inputs alone, so no other shape binds it.
//! Constants share the bytes of their file unless they are sparse, packed or varints.

mod graph;
mod messages;
mod notes;
mod order;
mod ports;
mod tensors;

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use hlo::{Error, Result};
use prost::Message;

use super::{Format, Locations, Request};
use crate::source::{Module, Vocabulary};

pub const FORMAT: Format = Format::new(
    "ONNX",
    is_model,
    read,
    Locations::Described(|file, location| {
        file.places.get()?.get(usize::try_from(location.0).ok()?).cloned()
    }),
);

/// There is no magic number, but writers start with the version of the IR, which is small.
fn is_model(path: &Path, contents: &Bytes) -> bool {
    let is_field = |tag: u8| b"\x08\x12\x1a\x22\x28\x32\x3a\x42\x72".contains(&tag);
    match contents[..] {
        [8, 3..32, next, ..] if is_field(next) => true,
        [first, ..] => is_field(first) && path.extension().is_some_and(|own| own == "onnx"),
        [] => false,
    }
}

fn read(request: &Request) -> Result<Module> {
    let (file, mut places) = (request.file, Vec::new());
    let module = parse(&file.contents, request.vocabulary, request.read_inside, &mut places);
    file.places.get_or_init(|| places);
    module
}

/// `read_file` gives external data. `places` gets what each location stands for.
pub fn parse(
    file: &Bytes,
    vocabulary: &dyn Vocabulary,
    read_file: &dyn Fn(&str) -> Result<Bytes>,
    places: &mut Vec<String>,
) -> Result<Module> {
    let model = messages::Model::decode(file.clone()).map_err(|error| {
        Error::new(match error.to_string() {
            text if text.contains("recursion limit") => {
                "this ONNX model nests deeper than the limit of 30 subgraphs".into()
            }
            text => format!("this ONNX model is truncated or damaged: {text}"),
        })
    })?;
    let mut module = Module::default();
    module.add(graph::main(&model, vocabulary, tensors::Data::new(read_file), places)?)?;
    module.attributes = notes::of(&model);
    Ok(module)
}

/// The paths of a model's external data, from its folder. A file that cannot be read has none.
pub fn external_names(file: &Bytes) -> BTreeSet<String> {
    let (model, mut names) =
        (messages::Model::decode(file.clone()).unwrap_or_default(), BTreeSet::new());
    let mut graphs = Vec::from_iter(&model.graph);
    let mut nodes = Vec::from_iter(model.functions.iter().flat_map(|function| &function.node));
    let mut note =
        |tensor: &messages::Tensor| names.extend(tensor.entry("location").map(String::from));
    while !(graphs.is_empty() && nodes.is_empty()) {
        for graph in graphs.drain(..) {
            let sparse = graph.sparse_initializer.iter().flat_map(|x| [&x.values, &x.indices]);
            graph.initializer.iter().chain(sparse).for_each(&mut note);
            nodes.extend(&graph.node);
        }
        for node in nodes.drain(..) {
            node.attribute.iter().filter_map(|setting| setting.t.as_deref()).for_each(&mut note);
            graphs.extend(node.subgraphs());
        }
    }
    names
}
