//! The static library that serves an object's library calls. Releases keep it beside the command.

use std::fs::File;
use std::path::{Path, PathBuf};

use runtime::files::write_atomically;
use runtime::object::Description;
use target_lexicon::Triple;

use crate::sources::Sources;
use crate::{Error, Result};

const NAME: &str =
    if cfg!(target_env = "msvc") { "hlolift_runtime.lib" } else { "libhlolift_runtime.a" };

/// Copies it from `home` to the folder of `object`, if it is there and suits that. Returns the copy's path.
pub fn write_beside(
    object: &Path,
    description: &Description,
    home: &Path,
    sources: &Sources,
) -> Result<Option<PathBuf>> {
    let kind = |triple: Triple| (triple.architecture, triple.operating_system, triple.environment);
    let suits = description.target.parse().map(kind) == Ok(kind(Triple::host()));
    let (original, copy) = (home.join(NAME), object.with_file_name(NAME));
    if !suits || !original.is_file() {
        return Ok(None);
    }
    hlo::require!(
        copy != object,
        "{}: that is the name of the runtime library: choose another",
        copy.display()
    );
    sources.check([&copy])?;
    let unreadable = |error| Error::new(format!("{}: cannot read: {error}", original.display()));
    let mut library = File::open(&original).map_err(unreadable)?;
    write_atomically(&copy, |file| std::io::copy(&mut library, file).map(drop))?;
    Ok(Some(copy))
}
