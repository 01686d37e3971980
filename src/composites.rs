//! Libraries of composite ops: `tfr.func` text, or Python files of `@Composite` functions.

use std::path::Path;

use frontend::read::python;
use frontend::source::{Definitions, Module};

use crate::document::Document;
use crate::shelf::Shelf;
use crate::{Error, Result};

/// The text that `write` makes of a Python file's composites.
pub fn translate(
    shelf: &Shelf,
    path: &Path,
    write: impl FnOnce(&python::File) -> hlo::Result<String>,
) -> Result<String> {
    let document = Document::read_text(shelf, path)?;
    python::File::parse(document.text())
        .and_then(|file| write(&file))
        .map_err(|error| document.error(error))
}

pub fn read(shelf: &Shelf, path: &Path) -> Result<Definitions> {
    let document = match path.extension().is_some_and(|extension| extension == "py") {
        true => {
            let name = format!("the translation of {}", path.display());
            Document::from_bytes(
                &name,
                translate(shelf, path, |file| file.to_tfr(frontend::vocabulary()))?.into(),
            )?
        }
        false => Document::read_text(shelf, path)?,
    };
    let Module { composites, .. } =
        frontend::parse_text(document.text()).map_err(|error| document.error(error))?;
    if composites.is_empty() {
        return Err(Error::new(format!("{}: the library defines no `tfr.func`", path.display())));
    }
    Ok(composites)
}
