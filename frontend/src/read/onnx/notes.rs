//! What a file says of itself. It has no bearing on what the model computes.

use bytes::Bytes;

use super::messages::{Model, Note};
use crate::source::{Attribute, Attributes, Name};

/// Two dictionaries of texts: the format's own fields, and those that the author added.
pub fn of(model: &Model) -> Attributes {
    let entry = |key: &str, text: &Bytes| (Name::from(key), Attribute::String(text.clone()));
    let mut about = vec![
        entry("producer_name", &model.producer_name),
        entry("domain", &model.domain),
        entry("description", &model.doc_string),
    ];
    about.extend(model.model_version.map(|version| entry("version", &version.to_string().into())));
    if let Some(graph) = &model.graph {
        about.push(entry("graph_name", &graph.name));
        about.push(entry("graph_description", &graph.doc_string));
    }
    let added = |note: &Note| entry(&String::from_utf8_lossy(&note.key), &note.value);
    let all = [
        ("onnx.about", about),
        ("onnx.metadata", model.metadata_props.iter().map(added).collect()),
    ];
    Attributes(
        all.map(|(name, entries)| (name.into(), Attribute::Dictionary(Attributes(entries).into())))
            .into(),
    )
}
