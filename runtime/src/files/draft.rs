//! Files that appear whole or not at all, even if a signal ends the process.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hlo::{Error, Result};
use tempfile::NamedTempFile;

use super::identity::destination;
use super::{check_unchanged, in_file};
use crate::process::Deferral;

/// A filled file beside the one that it is to become. Dropping it removes it.
pub struct Draft<'p> {
    path: &'p Path,
    destination: PathBuf,
    file: NamedTempFile,
    /// Last, so that it is dropped after the file.
    deferral: Deferral,
}

impl<'p> Draft<'p> {
    pub fn new(
        path: &'p Path,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<Self> {
        let attempt = || {
            let destination = destination(path)?;
            let old = fs::metadata(path).ok();
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let deferral = Deferral::new()?;
            let file = tempfile::Builder::new()
                .permissions(old.map_or(PermissionsExt::from_mode(0o666), |old| old.permissions()))
                .tempfile_in(destination.parent().unwrap_or(&destination))
                .map_err(|error| io::Error::from(error.kind()))?;
            let mut writer = BufWriter::new(file.as_file());
            fill(&mut writer)?;
            writer.flush()?;
            drop(writer);
            Ok(Self { path, destination, file, deferral })
        };
        attempt().map_err(|error| unwritable(path, error))
    }

    /// Gives the drafts their names. No signal comes between two of them.
    pub fn commit<const N: usize>(drafts: [Self; N]) -> Result<()> {
        check_unchanged()?;
        for draft in &drafts {
            draft.deferral.check().map_err(|error| unwritable(draft.path, error))?;
        }
        drafts.into_iter().try_for_each(|Self { path, destination, file, deferral: _deferral }| {
            file.persist(destination).map(drop).map_err(|error| unwritable(path, error.error))
        })
    }
}

/// Fills a new file and then renames it to `path`, so that readers never see a part of it.
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    Draft::commit([Draft::new(path, fill)?])
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    in_file(path, format!("cannot write: {error}"))
}
