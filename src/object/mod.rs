//! Models compiled ahead of time, and the files that they are shipped as.

mod failures;
mod header;
mod link;
mod ports;
pub(crate) mod runtime_library;
mod sizes;
pub(crate) mod wrapper;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use codegen::ObjectFile;
use runtime::files::Draft;
use runtime::object::Description;
use runtime::object::interface::{WEIGHTS_EXTENSION, WEIGHTS_MAGIC};
use target_lexicon::BinaryFormat;

pub(crate) use self::sizes::stated;
use crate::sources::Sources;
use crate::{Error, Result};

/// A model as machine code and prepared weights, for another program to link.
///
/// ```
/// use hlolift::{ElementType, Model, Options, Type};
///
/// let model = Model::from_text(
///     "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
///        %y = stablehlo.tanh %x : tensor<?xf32>
///        return %y : tensor<?xf32>
///      }",
/// )?;
/// let mut options = Options::default();
/// options.target = Some("aarch64-unknown-linux-gnu".into());
/// let object = model.compile_object("squash", &[Type::new(ElementType::F32, &[8])], &options)?;
/// assert!(object.header().contains("#define SQUASH_IN_X_LENGTH 8"));
/// # let folder = tempfile::tempdir()?;
/// object.write(folder.path().join("squash.o"), None)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Object {
    pub(crate) file: ObjectFile,
    pub(crate) sources: Sources,
}

/// What an object is written as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Relocatable,
    Archive,
    Shared,
}

impl Form {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("o" | "obj") => Ok(Self::Relocatable),
            Some("a" | "lib") => Ok(Self::Archive),
            Some("so" | "dylib" | "dll") => Ok(Self::Shared),
            _ => Err(Error::new(format!(
                "{}: expected a name that ends in .o, .a, .so or .dylib, or .obj, .lib or .dll",
                path.display()
            ))),
        }
    }
}

impl Object {
    /// What the object takes, gives and needs. It holds the same as JSON.
    pub fn description(&self) -> &Description {
        &self.file.description
    }

    /// The declarations for C and C++.
    pub fn header(&self) -> String {
        header::text(self.description())
    }

    /// Writes a `.o`, `.a`, `.so` or `.dylib`, or for Windows a `.obj`, `.lib` or `.dll`, as the name asks. Beside
    /// it go the header, and any weights that it does not hold. If this fails, a file at `path` is untouched.
    /// None may be a file that the model was read from.
    ///
    /// A shared library is linked by `linker`, a C compiler. By default that is `cc`, or for another
    /// kind of Linux machine the likes of `aarch64-linux-gnu-gcc`.
    pub fn write(&self, path: impl AsRef<Path>, linker: Option<&Path>) -> Result<()> {
        let path = path.as_ref();
        let (form, header_path) = (Form::of(path)?, header_beside(path));
        check_destination(path, &self.sources)?;
        let triple = &self.file.triple;
        hlo::require!(
            triple.binary_format == BinaryFormat::Coff
                || !["obj", "lib", "dll"].iter().any(|&own| path.extension() == Some(own.as_ref())),
            "{}: expected a name that ends in .o, .a, .so or .dylib, since {triple} is not Windows",
            path.display()
        );
        let linked =
            (form == Form::Shared).then(|| link::shared(&self.file, path, linker)).transpose()?;
        let object = Draft::new(path, |file| match linked {
            Some(mut linked) => std::io::copy(&mut linked, file).map(drop),
            None if form == Form::Archive => self.file.write_archive(file),
            None => self.file.write(file),
        })?;
        let header = Draft::new(&header_path, |file| file.write_all(self.header().as_bytes()))?;
        let Some(weights) = &self.file.weights else { return Ok(Draft::commit([header, object])?) };
        let weights_path = path.with_extension(WEIGHTS_EXTENSION);
        self.sources.check([path, &header_path, &weights_path])?;
        check_replaceable(&weights_path, WEIGHTS_MAGIC, "weights")?;
        Ok(Draft::commit([header, Draft::new(&weights_path, |file| weights.write(file))?, object])?)
    }
}

pub(crate) fn header_beside(object: &Path) -> PathBuf {
    object.with_extension("h")
}

/// Refuses a path that an object, or its header, must not be written to.
pub(crate) fn check_destination(path: &Path, sources: &Sources) -> Result<()> {
    Form::of(path)?;
    sources.check([path, &header_beside(path)])?;
    check_replaceable(&header_beside(path), header::FIRST_WORDS.as_bytes(), "header")
}

/// `model.h` may well be a file of the user's own. Ours start with `mark`.
fn check_replaceable(path: &Path, mark: &[u8], what: &str) -> Result<()> {
    let mut start = Vec::new();
    if let Ok(file) = File::open(path)
        && file.take(mark.len() as u64).read_to_end(&mut start).is_ok()
    {
        hlo::require!(
            start.is_empty() || start == mark,
            "{}: the {what} would replace this file, which hlolift did not write: move it, or \
             choose another output",
            path.display()
        );
    }
    Ok(())
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    hlo::require!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "the name {name:?} cannot start a C symbol: expected a letter, then letters, digits or _"
    );
    hlo::require!(!name.eq_ignore_ascii_case("hlolift"), "the name {name:?} is the runtime's own");
    Ok(())
}
