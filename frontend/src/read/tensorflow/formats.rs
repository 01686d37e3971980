//! TensorFlow's files, which have no magic number: a name or an extension tells them.

use std::path::Path;

use bytes::Bytes;
use hlo::Result;

use super::Reader;
use crate::read::{Format, Locations, Request};
use crate::source::Module;

const SAVED_MODEL_FILE: &str = "saved_model.pb";

pub const SAVED_MODEL: Format = Format {
    in_folder: Some(SAVED_MODEL_FILE),
    signatures: Some(|contents| Reader::signatures(contents.clone())),
    ..graph(
        |path, contents| path.ends_with(SAVED_MODEL_FILE) && !contents.is_empty(),
        |request| {
            read(request, |reader, contents| {
                reader.saved_model(contents, request.read_beside, request.selection)
            })
        },
    )
};

pub const GRAPH_DEF: Format = graph(
    |path, contents| has_extension(path, &["pb", "graphdef"]) && !contents.is_empty(),
    |request| read(request, |reader, contents| reader.graph_def(contents, request.selection)),
);

pub const GRAPH_TEXT: Format = Format {
    is_text: true,
    ..graph(
        |path, _| has_extension(path, &["pbtxt"]),
        |request| {
            read(request, |reader, _| reader.graph_text(request.file.text(), request.selection))
        },
    )
};

const fn graph(
    recognizes: fn(&Path, &Bytes) -> bool,
    read: fn(&Request) -> Result<Module>,
) -> Format {
    let locations = Locations::Described(|file, location| {
        file.places.get()?.get(usize::try_from(location.0).ok()?).cloned()
    });
    Format {
        signatures: Some(|_| Ok(Vec::new())),
        has_feeds: true,
        ..Format::new("TensorFlow", recognizes, read, locations)
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// Keeps the places even if reading fails, since the error refers to one.
fn read(
    request: &Request,
    parse: impl FnOnce(&mut Reader, Bytes) -> Result<Module>,
) -> Result<Module> {
    let mut reader = Reader::default();
    let module = parse(&mut reader, request.file.contents.clone());
    request.file.places.get_or_init(|| reader.places);
    module
}
