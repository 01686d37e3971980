//! From bytes to HLO, as the `hlolift` crate takes each format.

use bytes::Bytes;
use frontend::read::tensorflow::Reader;
use frontend::read::{Selection, jax, python, span, xla};
use frontend::{parse_text, vocabulary};
use hlo::{Location, Result};

use crate::checksums;
use crate::lowering::lower;

/// Ends the Python library of a `tfr` input, and the fetches of a `graph` or `pbtxt` input.
pub const SEPARATOR: &str = "\n// -----\n";

const SAVED_MODEL: &[u8] =
    include_bytes!("../../tests/data/graphs/reference_variables/model/saved_model.pb");
const SHARD: &[u8] = include_bytes!(
    "../../tests/data/graphs/reference_variables/model/variables/variables.data-00000-of-00001"
);

/// A message quotes its place, which must therefore be in the text.
fn quote(text: &str) -> impl Fn(Location) {
    move |location| {
        let span = span(location).unwrap_or_default();
        assert!(text.get(span.clone()).is_some(), "{span:?} is not in the text");
    }
}

pub fn mlir(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    lower(parse_text(&text), quote(&text))
}

pub fn hlo(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    lower(xla::text::parse(&text, vocabulary()), quote(&text))
}

pub fn hlo_proto(input: &[u8]) -> Result<()> {
    let file = Bytes::copy_from_slice(input);
    lower(xla::proto::parse(&file, vocabulary()), |location| {
        drop(xla::proto::describe(&file, location))
    })
}

pub fn bytecode(input: &[u8]) -> Result<()> {
    let file = Bytes::copy_from_slice(input);
    let (module, artifact) = match file.starts_with(frontend::read::bytecode::MAGIC) {
        true => (frontend::read::bytecode::parse(&file, vocabulary()), file),
        false if jax::is_export(&file) => (jax::parse(&file, vocabulary()), jax::artifact(&file)?),
        false => return Err(hlo::Error::new("unrecognized format")),
    };
    lower(module, |location| drop(frontend::read::bytecode::describe(&artifact, location)))
}

pub fn tflite(input: &[u8]) -> Result<()> {
    let file = Bytes::copy_from_slice(input);
    let keys = frontend::read::tflite::signatures(&file)?;
    let module = frontend::read::tflite::parse(&file, keys.first().map(String::as_str));
    lower(module, |location| drop(frontend::read::tflite::describe(&file, location)))
}

/// The file is its own external data.
pub fn onnx(input: &[u8]) -> Result<()> {
    let (file, mut places) = (Bytes::copy_from_slice(input), Vec::new());
    let module =
        frontend::read::onnx::parse(&file, vocabulary(), &|_| Ok(file.clone()), &mut places);
    lower(module, |location| {
        assert!(location == Location::UNKNOWN || location.0 < places.len() as u64)
    })
}

/// A model with its own `tfr.func`s, or a Python library and then a model.
pub fn tfr(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let Some((library, model)) = text.split_once(SEPARATOR) else { return mlir(input) };
    let translation = python::File::parse(library).and_then(|file| {
        file.to_registrations();
        file.to_tfr(vocabulary())
    });
    let translation = translation.inspect_err(|error| quote(library)(error.location))?;
    let library = parse_text(&translation);
    let library = library.inspect_err(|error| quote(&translation)(error.location))?;
    let mut module = parse_text(model);
    module.iter_mut().for_each(|module| module.composites.extend(library.composites.clone()));
    lower(module, quote(model))
}

/// The index of a checkpoint whose graph and shard are fixed.
pub fn checkpoint(input: &[u8]) -> Result<()> {
    let index = Bytes::from(checksums::corrected(input));
    let files =
        |name: &str| Ok(if name.ends_with(".index") { index.clone() } else { SHARD.into() });
    lower(Reader::default().saved_model(SAVED_MODEL.into(), &files, &Selection::default()), drop)
}

/// Options as on the command line and then a GraphDef, or a SavedModel with no checkpoint.
pub fn graph(input: &[u8]) -> Result<()> {
    let (mut reader, file) = (Reader::default(), Bytes::copy_from_slice(input));
    let module = match selection(input) {
        Some((selection, graph)) => reader.graph_def(file.slice(graph..), &selection),
        None => {
            let entry = Reader::signatures(file.clone())?.pop();
            let files = |name: &str| Err(hlo::Error::new(format!("there is no {name}")));
            reader.saved_model(file, &files, &Selection { entry, ..Selection::default() })
        }
    };
    lower(module, drop)
}

pub fn pbtxt(input: &[u8]) -> Result<()> {
    let (selection, graph) = selection(input).unwrap_or_default();
    let text = String::from_utf8_lossy(&input[graph..]);
    lower(Reader::default().graph_text(&text, &selection), drop)
}

/// The feeds and fetches ahead of a graph, and where it starts.
fn selection(input: &[u8]) -> Option<(Selection, usize)> {
    let end = input.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR.as_bytes())?;
    let options = String::from_utf8_lossy(&input[..end]);
    let names = |option| {
        let value = options.split_whitespace().skip_while(|word| *word != option).nth(1);
        value.iter().flat_map(|names| names.split(',')).map(String::from).collect()
    };
    let selection =
        Selection { feeds: names("--feed"), fetches: names("--fetch"), ..Selection::default() };
    Some((selection, end + SEPARATOR.len()))
}
