//! Whether two paths lead to one file, through links or other spellings.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use file_id::{FileId, get_file_id};
use hlo::Result;

use super::in_file;

#[derive(PartialEq)]
enum Identity {
    Existing(FileId),
    /// A folder, and a name that is not in it yet.
    New(FileId, OsString),
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        if let Ok(id) = get_file_id(path) {
            return Some(Self::Existing(id));
        }
        let path = destination(path).ok()?;
        Some(Self::New(get_file_id(path.parent()?).ok()?, path.file_name()?.into()))
    }
}

/// Where opening `path` for writing would put the file: at the end of its symbolic links.
pub(super) fn destination(path: &Path) -> std::io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(std::io::Error::other("Too many levels of symbolic links"))
}

/// Refuses an output that is one of the inputs, or a file inside one, or another of the outputs.
pub fn check_outputs(outputs: &[&Path], inputs: &[PathBuf]) -> Result<()> {
    let identities: Vec<_> = outputs.iter().map(|output| Identity::of(output)).collect();
    for (number, (output, identity)) in outputs.iter().zip(&identities).enumerate() {
        let problem = match identity {
            None => continue,
            Some(Identity::Existing(id)) if let Some(input) = find(*id, inputs) => {
                format!("the output would replace the input {}", input.display())
            }
            _ => match identities[..number].iter().position(|earlier| earlier == identity) {
                Some(other) => format!("the output {} is the same file", outputs[other].display()),
                None => continue,
            },
        };
        return Err(in_file(output, problem + ": choose another name"));
    }
    Ok(())
}

/// The path of this file among some files and folders.
fn find(wanted: FileId, paths: &[PathBuf]) -> Option<PathBuf> {
    let (mut pending, mut visited) = (paths.to_vec(), HashSet::new());
    while let Some(path) = pending.pop() {
        let Ok(id) = get_file_id(&path) else { continue };
        if id == wanted {
            return Some(path);
        }
        if path.is_dir() && visited.insert(id) {
            pending.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|x| x.path()));
        }
    }
    None
}
