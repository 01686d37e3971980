//! The reader of MLIR bytecode, versions 0 to 6: portable artifacts (VHLO) and plain StableHLO.
//!
//! It yields the source ops that the text reader yields for the same module. The elements of
//! constants are slices of the file, and are not touched. A location is an offset in the file.

mod builtin;
mod container;
mod decoder;
mod ops;
mod properties;
mod shardy;
pub(crate) mod stablehlo;
mod stream;
mod vhlo;

use bytes::Bytes;
use container::Container;
use decoder::Decoder;
use hlo::{Location, Result};
use stream::Stream;

use super::{Format, Locations};
use crate::source::{Module, Vocabulary};

pub(crate) use container::Section;
pub(crate) use ops::has;

/// How every file starts.
pub const MAGIC: &[u8] = b"ML\xEFR";

pub const FORMAT: Format = Format::new(
    "MLIR bytecode",
    |_, contents| contents.starts_with(MAGIC),
    |request| parse(&request.file.contents, request.vocabulary),
    Locations::Described(|file, location| describe(&file.contents, location)),
);

pub fn parse(file: &Bytes, vocabulary: &dyn Vocabulary) -> Result<Module> {
    ops::Reader::read(Decoder::new(&Container::open(file)?), vocabulary)
}

/// Says where a location from this reader is: the line that made the op, if the file records it.
pub fn describe(file: &Bytes, location: Location) -> Option<String> {
    let span = crate::read::span(location).filter(|span| span.end <= file.len())?;
    let source_line = || {
        let mut op = Stream::new(file, span.start..file.len());
        let _name_and_mask = (op.index().ok()?, op.byte().ok()?);
        Decoder::new(&Container::open(file).ok()?).source_line(op)
    };
    // Only the locations of ops have a length.
    Some(match (!span.is_empty()).then(source_line).flatten() {
        Some(line) => format!("from {line}"),
        None => format!("at byte {} of the bytecode", span.start),
    })
}
