//! A model's file: which format it has, and where in it a location lies.

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use encoding_rs::UTF_8;
use frontend::source::Module;
use frontend::{bytecode, jax, text, tflite, xla};
use hlo::Location;

use crate::error::{Diagnostic, Place};
use crate::tensorflow::{self, Graph};
use crate::{Error, Result, Selection};

/// How much of a line is kept after the place of an error. A line may hold megabytes of weights.
const TRAILING_BYTES: usize = 200;

/// Files that people take for models: how they start, and what to do instead.
const MISTAKEN: &[(&[&[u8]], &str)] = &[
    (
        &[b"\x7fELF", b"\xcf\xfa\xed\xfe", b"!<arch>\n"],
        "this is native code, not a model; of the files that `compile` makes, `run` and `bench` \
         take those that end in .so or .dylib",
    ),
    (
        &[b"PK\x03\x04", b"\x89HDF"],
        "unrecognized format: this is a zip or HDF5 archive, as .keras, .h5, .pt and .npz files \
         are; export a Keras model with `model.export(folder)` and a PyTorch module through \
         torchax, and give tensors with --weights or --input",
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    MlirText,
    HloText,
    HloProto,
    Bytecode,
    JaxExport,
    TensorFlow,
    TfLite,
}

pub struct Document {
    name: String,
    format: Format,
    contents: Bytes,
    graph: Option<Graph>,
}

impl Document {
    pub fn from_bytes(name: &str, contents: Bytes) -> Result<Self> {
        let (format, contents) = match contents {
            _ if contents.starts_with(bytecode::MAGIC) => (Format::Bytecode, contents),
            _ if tflite::is_model(&contents) => (Format::TfLite, contents),
            _ if xla::proto::is_hlo(&contents) => (Format::HloProto, contents),
            _ if jax::is_export(&contents) => (Format::JaxExport, contents),
            _ => {
                let contents = as_utf8(contents)
                    .map_err(|problem| Error::new(format!("{name}: {problem}")))?;
                (Format::MlirText, contents)
            }
        };
        let mut document = Self { name: name.into(), format, contents, graph: None };
        if format == Format::MlirText && text::xla::is_hlo(document.text()) {
            document.format = Format::HloText;
        }
        Ok(document)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (name, file) = (path.display().to_string(), tensorflow::model_file(path));
        let contents = match runtime::read_file(&file) {
            Ok(contents) => contents,
            Err(_) if file.is_dir() => {
                let problem = "this directory is not a SavedModel: it has no saved_model.pb";
                return Err(Error::new(format!("{name}: {problem}")));
            }
            Err(error) => return Err(Error::new(format!("{name}: cannot read: {error}"))),
        };
        match Graph::detect(&file, &contents).filter(|_| !xla::proto::is_hlo(&contents)) {
            Some(graph) => {
                Ok(Self { name, format: Format::TensorFlow, contents, graph: Some(graph) })
            }
            None => Self::from_bytes(&name, contents),
        }
    }

    /// A file that is text, whatever it looks like.
    pub fn read_text(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let contents = runtime::read_file(path).map_err(|error| format!("cannot read: {error}"));
        let contents = contents.and_then(as_utf8);
        let contents = contents.map_err(|problem| Error::new(format!("{name}: {problem}")))?;
        Ok(Self { name, format: Format::MlirText, contents, graph: None })
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.contents).expect("the file was text when it was opened")
    }

    /// The module, and the position in it of the function that is selected.
    pub fn select(&self, selection: &Selection) -> Result<(Module, usize)> {
        let mut module = self.parse(selection).map_err(|error| self.error(error))?;
        let is_chosen = matches!(self.format, Format::TensorFlow | Format::TfLite);
        let entry = module.entry(selection.entry.as_deref().filter(|_| !is_chosen));
        let entry = entry.map_err(|error| self.error(error))?;
        for path in &selection.libraries {
            module.composites.extend(crate::composites::read(path)?);
        }
        Ok((module, entry))
    }

    /// The names that may be chosen as the entry.
    pub fn signatures(&self) -> hlo::Result<Vec<String>> {
        match &self.graph {
            Some(graph) => graph.signatures(&self.contents),
            None if self.format == Format::TfLite => tflite::signatures(&self.contents),
            None => Ok(self.parse(&Selection::default())?.public_names()),
        }
    }

    pub fn format_name(&self) -> &'static str {
        match self.format {
            Format::MlirText => "MLIR text",
            Format::HloText => "HLO text",
            Format::HloProto => "HLO protocol buffer",
            Format::Bytecode => "MLIR bytecode",
            Format::JaxExport => "jax.export",
            Format::TensorFlow => "TensorFlow",
            Format::TfLite => "TFLite",
        }
    }

    fn parse(&self, selection: &Selection) -> hlo::Result<Module> {
        if let Some(graph) = &self.graph {
            return graph.parse(&self.contents, selection);
        }
        hlo::require!(
            selection.feeds.is_empty() && selection.fetches.is_empty(),
            "only a GraphDef or a SavedModel has tensors to feed and fetch"
        );
        match self.format {
            Format::TensorFlow => unreachable!("it has a graph"),
            Format::MlirText => text::parse(self.text()),
            Format::HloText => text::xla::parse(self.text()),
            Format::HloProto => xla::proto::parse(&self.contents),
            Format::Bytecode => bytecode::parse(&self.contents),
            Format::TfLite => tflite::parse(&self.contents, selection.entry.as_deref()),
            Format::JaxExport => jax::parse(&self.contents),
        }
    }

    /// A module for each part of MLIR text between `// -----` lines. Other formats have one.
    pub fn parse_sections(&self, mut each: impl FnMut(hlo::Result<Module>)) {
        if self.format != Format::MlirText {
            return each(self.parse(&Selection::default()));
        }
        let text = self.text();
        text::sections(text)
            .into_iter()
            .for_each(|section| each(text::parse_section(text, section)));
    }

    pub fn error(&self, error: hlo::Error) -> Error {
        self.errors(vec![error])
    }

    pub fn errors(&self, errors: Vec<hlo::Error>) -> Error {
        Error(
            errors
                .into_iter()
                .map(|error| self.diagnostic(error.message, error.location))
                .collect(),
        )
    }

    fn diagnostic(&self, message: String, location: Location) -> Diagnostic {
        if let (Format::MlirText | Format::HloText, Some(span)) =
            (self.format, text::span(location))
        {
            return Diagnostic { message, place: Some(self.place(span)) };
        }
        let origin = self.origin(location);
        let origin = if origin.is_empty() { origin } else { format!(" ({origin})") };
        Diagnostic { message: format!("{}: {message}{origin}", self.name), place: None }
    }

    /// A location in words, or nothing if it is unknown.
    pub fn origin(&self, location: Location) -> String {
        let origin = match (self.format, text::span(location)) {
            (_, None) => None,
            (Format::MlirText | Format::HloText, Some(span)) => {
                Some(format!("line {}", self.place(span).line_number))
            }
            (Format::TensorFlow, _) => {
                self.graph.as_ref().and_then(|graph| graph.describe(location))
            }
            (Format::TfLite, _) => tflite::describe(&self.contents, location),
            (Format::HloProto, _) => xla::proto::describe(&self.contents, location),
            (Format::Bytecode, _) => bytecode::describe(&self.contents, location),
            (Format::JaxExport, _) => jax::artifact(&self.contents)
                .ok()
                .and_then(|inner| bytecode::describe(&inner, location)),
        };
        origin.unwrap_or_default()
    }

    fn place(&self, span: std::ops::Range<usize>) -> Place {
        let text = self.text();
        let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let rest = &text[span.start..text.floor_char_boundary(span.start + TRAILING_BYTES)];
        let end = span.start + rest.find(['\r', '\n']).unwrap_or(rest.len());
        Place {
            file: self.name.clone(),
            line_number: 1 + text[..start].bytes().filter(|&byte| byte == b'\n').count(),
            line: text[start..end].into(),
            span: span.start - start..span.end.min(end) - start,
        }
    }
}

fn mistaken(start: &[u8]) -> Option<&'static str> {
    let row = MISTAKEN.iter().find(|(magics, _)| magics.iter().any(|own| start.starts_with(own)));
    row.map(|&(_, advice)| advice)
}

/// Text as UTF-8, without its byte order mark. Anything else is refused with what it is.
pub fn as_utf8(contents: Bytes) -> Result<Bytes, String> {
    let problem = match &contents[..contents.len().min(1024)] {
        [] => "the file is empty",
        start if let Some(advice) = mistaken(start) => advice,
        start if UTF_8.decode(start).0.contains('\0') => {
            "unrecognized format: this binary data is not a model, or is truncated; expected MLIR \
             text or bytecode, HLO, a SavedModel, a GraphDef, a .tflite file, or a file of \
             jax.export"
        }
        _ => {
            return Ok(match UTF_8.decode(&contents).0 {
                Cow::Borrowed(text) => contents.slice_ref(text.as_bytes()),
                Cow::Owned(text) => text.into(),
            });
        }
    };
    Err(problem.into())
}
