//! A model's file: which format it has, and where in it a location lies.

use std::path::Path;

use bytes::Bytes;

use crate::error::{Diagnostic, Place};
use crate::{Error, Result};

/// How much of a line is kept after the place of an error. A line may hold megabytes of weights.
const TRAILING_BYTES: usize = 200;

/// A file up to this size is copied, so that it can be edited while its model is in use.
const COPIED_BYTES: usize = 4 << 20;

pub struct Document {
    name: String,
    contents: Bytes,
}

impl Document {
    pub fn from_text(text: &str) -> Self {
        Self { name: "<text>".into(), contents: Bytes::copy_from_slice(text.as_bytes()) }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let contents = runtime::map_file(path).map_err(|error| format!("cannot read: {error}"));
        match contents.and_then(as_utf8) {
            Ok(contents) if contents.len() <= COPIED_BYTES => {
                Ok(Self { name, contents: Bytes::copy_from_slice(&contents) })
            }
            Ok(contents) => Ok(Self { name, contents }),
            Err(problem) => Err(Error::new(format!("{name}: {problem}"))),
        }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.contents).expect("the file was text when it was opened")
    }

    pub fn error(&self, error: hlo::Error) -> Error {
        self.errors(vec![error])
    }

    pub fn errors(&self, errors: Vec<hlo::Error>) -> Error {
        let diagnostic = |hlo::Error { message, location }| match frontend::text::span(location) {
            Some(span) => Diagnostic { message, place: Some(self.place(span)) },
            None => Diagnostic { message: format!("{}: {message}", self.name), place: None },
        };
        Error(errors.into_iter().map(diagnostic).collect())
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

/// Takes text in the encodings that editors and shells save, and says what anything else is.
fn as_utf8(contents: Bytes) -> Result<Bytes, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        Ok(String::from_utf16_lossy(&units).into())
    };
    match &contents[..] {
        [] => Err("the file is empty".into()),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [b'M', b'L', 0xEF, b'R', ..] => {
            Err("MLIR bytecode is not supported: save the model as MLIR text".into())
        }
        bytes if bytes.starts_with(b"version https://git-lfs.") => {
            Err("this is a Git LFS pointer, not the model itself: fetch it with `git lfs pull`"
                .into())
        }
        bytes if bytes[..bytes.len().min(1024)].contains(&0) => {
            Err("unrecognized format: expected MLIR text, found binary data".into())
        }
        bytes if str::from_utf8(bytes).is_ok() => Ok(contents),
        bytes => Ok(String::from_utf8_lossy(bytes).into_owned().into()),
    }
}
