//! All that the rest of hlolift knows of a file format.

use std::path::Path;
use std::sync::OnceLock;

use bytes::Bytes;
use hlo::{Location, Result};

use crate::source::{Module, Vocabulary};

type Signatures = fn(&Bytes) -> Result<Vec<String>>;
type ReadSections = fn(&Request, &mut dyn FnMut(Result<Module>));

pub struct Format {
    pub name: &'static str,
    /// Whether a file is of this format. The path is empty for a model in memory.
    pub recognizes: fn(&Path, &Bytes) -> bool,
    pub read: fn(&Request) -> Result<Module>,
    pub locations: Locations,
    /// Whether files are decoded to UTF-8 before they are recognized and read.
    pub is_text: bool,
    /// The name of the file, for a model that is a folder.
    pub in_folder: Option<&'static str>,
    /// What may be chosen as the entry, if the reader reads only the one that is chosen.
    pub signatures: Option<Signatures>,
    /// Whether any tensors may be chosen as the inputs and results.
    pub has_feeds: bool,
    /// Reads each module in turn, if a file may hold several.
    pub read_sections: Option<ReadSections>,
}

/// What the locations in a reader's modules and errors are.
#[derive(Clone, Copy)]
pub enum Locations {
    /// [Ranges](super::span) of the text.
    Spans,
    /// Numbers that this puts into words.
    Described(fn(&File, Location) -> Option<String>),
}

pub struct File {
    pub contents: Bytes,
    /// For a reader that numbers its locations as it goes: what each stands for.
    pub(super) places: OnceLock<Vec<String>>,
}

pub struct Request<'r> {
    pub file: &'r File,
    pub selection: &'r Selection,
    pub vocabulary: &'r dyn Vocabulary,
    /// Reads another file, by its path from the folder of this one.
    pub read_beside: &'r dyn Fn(&str) -> Result<Bytes>,
    /// As `read_beside`, for a path that the model gives, and that must not lead out of the folder.
    pub read_inside: &'r dyn Fn(&str) -> Result<Bytes>,
}

/// Which part of a file is the model. The default is its only or usual one.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The name of a function, or of a SavedModel's or a TFLite model's signature.
    pub entry: Option<String>,
    /// The tensors of a TensorFlow graph that are the inputs, as `node` or `node:1`. By default
    /// they are the placeholders that the results need.
    pub feeds: Vec<String>,
    /// The tensors of a TensorFlow graph that are the results.
    pub fetches: Vec<String>,
}

impl Format {
    /// A format of single binary files, each of which is one module.
    pub(super) const fn new(
        name: &'static str,
        recognizes: fn(&Path, &Bytes) -> bool,
        read: fn(&Request) -> Result<Module>,
        locations: Locations,
    ) -> Self {
        Self {
            name,
            recognizes,
            read,
            locations,
            is_text: false,
            in_folder: None,
            signatures: None,
            has_feeds: false,
            read_sections: None,
        }
    }
}

impl File {
    pub fn new(contents: Bytes) -> Self {
        Self { contents, places: OnceLock::new() }
    }

    /// The contents, for a format that [is text](Format::is_text).
    pub fn text(&self) -> &str {
        str::from_utf8(&self.contents).expect("the file was text when it was opened")
    }
}
