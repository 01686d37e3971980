//! A model's file: which format it has, and where in it a location lies.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use encoding_rs::UTF_8;
use frontend::read::{self, File, Format, Locations, Request};
use frontend::source::Module;
use frontend::{FORMATS, FORMATS_IN_WORDS};
use hlo::Location;

use crate::error::{Diagnostic, Place};
use crate::shelf::Shelf;
use crate::{Error, Result, Selection};

/// How much of a line is kept after the place of an error. A line may hold megabytes of weights.
const TRAILING_BYTES: usize = 200;

/// Files that people take for models: how they start, and what to do instead.
const MISTAKEN: &[(&[&[u8]], &str)] = &[
    (
        &[b"\x7fELF", b"\xcf\xfa\xed\xfe", b"!<arch>\n"],
        "this is native code, not a model; of the files that `compile` makes, `run` and `bench` \
         take those that end in .so, .dylib or .dll",
    ),
    (
        &[b"PK\x03\x04", b"\x89HDF"],
        "unrecognized format: this is a zip or HDF5 archive, as .keras, .h5, .pt and .npz files \
         are; export a Keras model with `model.export(folder)` and a PyTorch module with \
         `torch.onnx.export`, and give tensors with --weights or --input",
    ),
    (
        &[b"GGUF"],
        "this is a GGUF file, which holds weights for llama.cpp but no program; give the model's \
         ONNX export",
    ),
    (
        &[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"],
        "this is a Python pickle, as old .pt and .bin files are, and only Python can load it; \
         export the module with `torch.onnx.export`",
    ),
];

const SAFETENSORS: &str = "this is a safetensors file, which holds tensors but no program; give \
                           a model, and tensors with --weights or --input";
const ORT: &str =
    "this is in ONNX Runtime's own .ort format; give the .onnx file that it was made from";

pub struct Document {
    name: String,
    /// Empty for a model in memory.
    path: PathBuf,
    format: &'static Format,
    file: File,
    /// The way to the files that go with it.
    shelf: Shelf,
}

/// The names of the files that hold the models which are folders.
fn inner_files() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().filter_map(|format| format.in_folder)
}

/// The folder of a model that is named by the file in it, or else `path`.
pub fn whole_model(path: &Path) -> PathBuf {
    match inner_files().any(|file| path.ends_with(file)) {
        true => path.with_file_name("."),
        false => path.into(),
    }
}

#[cfg(not(feature = "onnx"))]
pub fn external_files(_: &Path) -> Vec<PathBuf> {
    Vec::new()
}

/// The files that hold a model's external data.
#[cfg(feature = "onnx")]
pub fn external_files(model: &Path) -> Vec<PathBuf> {
    use std::io::Read;
    let (file, mut start) = (model.is_file().then(|| std::fs::File::open(model).ok()), Vec::new());
    let is_onnx = file.flatten().is_some_and(|file| file.take(8).read_to_end(&mut start).is_ok())
        && (read::onnx::FORMAT.recognizes)(model, &start.into());
    let contents = is_onnx.then(|| runtime::read_file(model).ok()).flatten();
    let names = contents.iter().flat_map(read::onnx::external_names);
    names.map(|name| model.with_file_name("").join(name)).collect()
}

impl Document {
    fn new(name: String, path: PathBuf, contents: Bytes) -> Result<Self> {
        let find = |is_text, contents: &Bytes| {
            let mut formats = FORMATS.iter().filter(|format| format.is_text == is_text);
            formats.find(|format| (format.recognizes)(&path, contents))
        };
        let (format, contents) =
            match find(false, &contents).filter(|_| mistaken(&contents).is_none()) {
                Some(format) => (format, contents),
                None => {
                    let contents = as_utf8(contents)
                        .map_err(|problem| Error::new(format!("{name}: {problem}")))?;
                    (find(true, &contents).expect("any text is taken for MLIR"), contents)
                }
            };
        Ok(Self { name, path, format, file: File::new(contents), shelf: Shelf::default() })
    }

    pub fn from_bytes(name: &str, contents: Bytes) -> Result<Self> {
        Self::new(name.into(), PathBuf::new(), contents)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::read_through(&Shelf::default(), path)
    }

    pub fn read_through(shelf: &Shelf, path: &Path) -> Result<Self> {
        let mut inner = inner_files().map(|file| path.join(file));
        let is_there = |file: &PathBuf| shelf.get(file).is_some() || file.is_file();
        let inner = shelf.get(path).is_none().then(|| inner.find(is_there)).flatten();
        let name =
            if path.as_os_str().is_empty() { "<bytes>".into() } else { path.display().to_string() };
        let file = inner.unwrap_or(path.into());
        match shelf.read(&file) {
            Ok(contents) => Ok(Self { shelf: shelf.clone(), ..Self::new(name, file, contents)? }),
            Err(_) if file.is_dir() => {
                let problem = "this directory is not a SavedModel: it has no saved_model.pb";
                Err(Error::new(format!("{name}: {problem}")))
            }
            Err(error) => Err(Error::new(format!("{name}: cannot read: {error}"))),
        }
    }

    /// A file that is text, whatever it looks like.
    pub fn read_text(shelf: &Shelf, path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let contents = shelf.read(path).map_err(|error| format!("cannot read: {error}"));
        let contents = contents.and_then(as_utf8);
        let contents = contents.map_err(|problem| Error::new(format!("{name}: {problem}")))?;
        let (format, file) = (&read::text::FORMAT, File::new(contents));
        Ok(Self { name, path: path.into(), format, file, shelf: shelf.clone() })
    }

    pub fn text(&self) -> &str {
        self.file.text()
    }

    /// The module, and the position in it of the function that is selected.
    pub fn select(&self, selection: &Selection) -> Result<(Module, usize)> {
        let mut module = self.parse(selection).map_err(|error| self.error(error))?;
        let is_chosen = self.format.signatures.is_some();
        let entry = module.entry(selection.entry.as_deref().filter(|_| !is_chosen));
        let entry = entry.map_err(|error| self.error(error))?;
        for path in &selection.libraries {
            module.composites.extend(crate::composites::read(&self.shelf, path)?);
        }
        Ok((module, entry))
    }

    /// The names that may be chosen as the entry.
    pub fn signatures(&self) -> hlo::Result<Vec<String>> {
        match self.format.signatures {
            Some(signatures) => signatures(&self.file.contents),
            None => Ok(self.parse(&Selection::default())?.public_names()),
        }
    }

    pub fn format_name(&self) -> &'static str {
        self.format.name
    }

    fn parse(&self, selection: &Selection) -> hlo::Result<Module> {
        hlo::require!(
            self.format.has_feeds || selection.feeds.is_empty() && selection.fetches.is_empty(),
            "only a GraphDef or a SavedModel has tensors to feed and fetch"
        );
        self.request(selection, self.format.read)
    }

    /// A module for each part of MLIR text between `// -----` lines. Other formats have one.
    pub fn parse_sections(&self, mut each: impl FnMut(hlo::Result<Module>)) {
        let whole = &Selection::default();
        match self.format.read_sections {
            Some(read) => self.request(whole, |request| read(request, &mut each)),
            None => each(self.parse(whole)),
        }
    }

    fn request<T>(&self, selection: &Selection, read: impl FnOnce(&Request) -> T) -> T {
        let Selection { entry, feeds, fetches, .. } = selection.clone();
        read(&Request {
            file: &self.file,
            selection: &read::Selection { entry, feeds, fetches },
            vocabulary: frontend::vocabulary(),
            read_beside: &|name| {
                self.shelf
                    .read(&self.path.with_file_name("").join(name))
                    .map_err(|error| hlo::Error::new(format!("cannot read {name}: {error}")))
            },
            read_inside: &|name| {
                self.read_inside(Path::new(name))
                    .map_err(|error| hlo::Error::new(format!("cannot read {name:?}: {error}")))
            },
        })
    }

    /// A file in the model's folder. If the model's file is a link, as in the cache of the Hugging Face
    /// hub, the folder that it leads to counts too.
    fn read_inside(&self, name: &Path) -> io::Result<Bytes> {
        let outside = || io::Error::other("external data must be a file within the model's folder");
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        let path = self.path.with_file_name("").join(name);
        self.shelf.get_or(&path, || {
            if self.path.as_os_str().is_empty() {
                return Err(io::Error::other(
                    "a model with external data must be loaded from its file",
                ));
            }
            let (model, real) = (std::path::absolute(&self.path)?, path.canonicalize()?);
            let folders = [
                model.with_file_name("").canonicalize()?,
                model.canonicalize()?.with_file_name(""),
            ];
            match real.is_file() && folders.iter().any(|folder| real.starts_with(folder)) {
                true => runtime::read_file(&real),
                false => Err(outside()),
            }
        })
    }

    pub fn error(&self, error: hlo::Error) -> Error {
        self.errors(vec![error])
    }

    pub fn errors(&self, errors: Vec<hlo::Error>) -> Error {
        Error(errors.into_iter().map(|error| self.diagnostic(error)).collect())
    }

    fn diagnostic(&self, error: hlo::Error) -> Diagnostic {
        let hlo::Error { message, location, is_out_of_memory, .. } = error;
        if let (Locations::Spans, Some(span)) = (self.format.locations, read::span(location)) {
            return Diagnostic { message, place: Some(self.place(span)), is_out_of_memory };
        }
        let origin = self.origin(location);
        let origin = if origin.is_empty() { origin } else { format!(" ({origin})") };
        Diagnostic {
            message: format!("{}: {message}{origin}", self.name),
            place: None,
            is_out_of_memory,
        }
    }

    /// A location in words, or nothing if it is unknown.
    pub fn origin(&self, location: Location) -> String {
        let origin = read::span(location).and_then(|span| match self.format.locations {
            Locations::Spans => Some(format!("line {}", self.place(span).line_number)),
            Locations::Described(describe) => describe(&self.file, location),
        });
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
    match start {
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => return Some(SAFETENSORS),
        [_, _, _, _, b'O', b'R', b'T', b'M', ..] => return Some(ORT),
        _ => {}
    }
    let row = MISTAKEN.iter().find(|(magics, _)| magics.iter().any(|own| start.starts_with(own)));
    row.map(|&(_, advice)| advice)
}

/// Text as UTF-8, without its byte order mark. Anything else is refused with what it is.
fn as_utf8(contents: Bytes) -> Result<Bytes, String> {
    let problem = match &contents[..contents.len().min(1024)] {
        [] => "the file is empty",
        start if let Some(advice) = mistaken(start) => advice,
        start if UTF_8.decode(start).0.contains('\0') => {
            let lacking =
                frontend::left_out().map(|name| format!("; this build lacks the feature `{name}`"));
            return Err(format!(
                "unrecognized format: this binary data is not a model, or is truncated; expected \
                 {FORMATS_IN_WORDS}{}",
                String::from_iter(lacking)
            ));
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
