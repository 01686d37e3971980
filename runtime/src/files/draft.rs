//! Files that appear whole or not at all, even if a signal ends the process.

#![allow(unsafe_code)]

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use hlo::{Error, Result};
use tempfile::TempPath;

use super::identity::destination;
use super::{check_unchanged, in_file};
use crate::process::Deferral;

/// A filled file beside the one that it is to become. Dropping it removes it.
pub struct Draft<'p> {
    path: &'p Path,
    destination: PathBuf,
    file: File,
    /// Where the system allows, the file has no name yet, and so goes however the process ends.
    name: Option<(TempPath, Deferral)>,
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
            let folder = destination.parent().unwrap_or(&destination);
            let permissions = permissions(old);
            let (file, name) = match permissions.as_ref().and_then(|own| nameless(folder, own)) {
                Some(file) => (file, None),
                None => {
                    let deferral = Deferral::new()?;
                    let mut builder = tempfile::Builder::new();
                    permissions.into_iter().for_each(|own| _ = builder.permissions(own));
                    let file = builder.tempfile_in(folder);
                    let (file, name) = file.map_err(|error| error.kind())?.into_parts();
                    (file, Some((name, deferral)))
                }
            };
            let mut writer = BufWriter::new(&file);
            fill(&mut writer)?;
            writer.flush()?;
            drop(writer);
            Ok(Self { path, destination, file, name })
        };
        attempt().map_err(|error| unwritable(path, error))
    }

    /// Gives the drafts their names. No signal comes between two of them.
    pub fn commit<const N: usize>(drafts: [Self; N]) -> Result<()> {
        check_unchanged()?;
        let _deferral = Deferral::new().map_err(|error| unwritable(drafts[0].path, error))?;
        drafts.into_iter().try_for_each(|Self { path, destination, file, name }| {
            let name = name.map_or_else(|| link_beside(&file, &destination), |(name, _)| Ok(name));
            let renamed = name.and_then(|name| Ok(name.persist(destination)?));
            renamed.map_err(|error| unwritable(path, error))
        })
    }
}

/// Those of the file that is replaced, or of any new one.
#[cfg(unix)]
fn permissions(old: Option<fs::Metadata>) -> Option<Permissions> {
    Some(old.map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |old| old.permissions()))
}

/// A file takes those of its folder.
#[cfg(windows)]
fn permissions(_: Option<fs::Metadata>) -> Option<Permissions> {
    None
}

#[cfg(target_os = "linux")]
fn nameless(folder: &Path, permissions: &Permissions) -> Option<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let mut options = File::options();
    options.write(true).mode(permissions.mode()).custom_flags(libc::O_TMPFILE);
    options.open(folder).ok().filter(|file| crate::memory::path_of(file).exists())
}

#[cfg(not(target_os = "linux"))]
fn nameless(_: &Path, _: &Permissions) -> Option<File> {
    None
}

#[cfg(not(target_os = "linux"))]
fn link_beside(_: &File, _: &Path) -> io::Result<TempPath> {
    unreachable!("every draft has a name")
}

/// A link cannot replace a file, so a temporary name comes first.
#[cfg(target_os = "linux")]
fn link_beside(file: &File, destination: &Path) -> io::Result<TempPath> {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;

    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, linkat};
    let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let link = |name: &Path| {
        let (old, new) = (text(&crate::memory::path_of(file))?, text(name)?);
        // SAFETY: both paths end in a zero byte.
        match unsafe { linkat(AT_FDCWD, old.as_ptr(), AT_FDCWD, new.as_ptr(), AT_SYMLINK_FOLLOW) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    let folder = destination.parent().unwrap_or(destination);
    Ok(tempfile::Builder::new().make_in(folder, link)?.into_temp_path())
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
