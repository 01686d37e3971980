//! TensorFlow's files, which have no magic number: a folder or an extension tells them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::Bytes;
use frontend::source::Module;
use frontend::tensorflow::{self, Reader};
use hlo::{Error, Location, Result};

use crate::Selection;
use crate::document::as_utf8;

const SAVED_MODEL: &str = "saved_model.pb";

pub struct Graph {
    kind: Kind,
    /// What the locations stand for, once the file is read.
    places: OnceLock<Vec<String>>,
}

enum Kind {
    Binary,
    Text,
    /// With its folder.
    SavedModel(PathBuf),
}

/// The file that holds the model at `path`.
pub fn model_file(path: &Path) -> PathBuf {
    Some(path.join(SAVED_MODEL)).filter(|file| file.is_file()).unwrap_or(path.into())
}

/// The folder of a SavedModel that is named by its file, or else `path`.
pub fn whole_model(path: &Path) -> PathBuf {
    if path.ends_with(SAVED_MODEL) { path.with_file_name(".") } else { path.into() }
}

impl Graph {
    pub fn detect(file: &Path, contents: &Bytes) -> Option<Self> {
        let kind = match file.extension()?.to_str()? {
            _ if contents.is_empty() => return None,
            _ if file.ends_with(SAVED_MODEL) => Kind::SavedModel(file.parent()?.into()),
            "pb" | "graphdef" => Kind::Binary,
            "pbtxt" => Kind::Text,
            _ => return None,
        };
        Some(Self { kind, places: OnceLock::new() })
    }

    pub fn parse(&self, contents: &Bytes, selection: &Selection) -> Result<Module> {
        let Selection { entry, feeds, fetches, .. } = selection.clone();
        let selection = &tensorflow::Selection { entry, feeds, fetches };
        let mut reader = Reader::default();
        let module = match &self.kind {
            Kind::Binary => reader.graph_def(contents.clone(), selection),
            Kind::Text => {
                let text = as_utf8(contents.clone()).map_err(Error::new)?;
                reader.graph_text(&String::from_utf8_lossy(&text), selection)
            }
            Kind::SavedModel(folder) => {
                let file = |name: &str| {
                    runtime::read_file(&folder.join(name))
                        .map_err(|error| Error::new(format!("cannot read {name}: {error}")))
                };
                reader.saved_model(contents.clone(), &file, selection)
            }
        };
        self.places.get_or_init(|| reader.places);
        module
    }

    pub fn signatures(&self, contents: &Bytes) -> Result<Vec<String>> {
        match self.kind {
            Kind::SavedModel(_) => Reader::signatures(contents.clone()),
            Kind::Binary | Kind::Text => Ok(Vec::new()),
        }
    }

    pub fn describe(&self, location: Location) -> Option<String> {
        self.places.get()?.get(usize::try_from(location.0).ok()?).cloned()
    }
}
