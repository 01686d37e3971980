//! The files that a model was read from, from which it can be read again on another machine.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use hlo::Literal;
use runtime::fork::Lock;

use crate::{ElementType, Result, Tensor, Type};

/// Stands in front of the file system. Clones share the files, and the default one keeps none.
#[derive(Clone, Default)]
pub struct Shelf(Option<Arc<Lock<BTreeMap<PathBuf, Bytes>>>>);

impl Shelf {
    /// One that has copies of these files, and keeps any other that is read. The empty path is
    /// that of a model which has no file.
    pub fn of(files: impl IntoIterator<Item = (PathBuf, Bytes)>) -> Result<Self> {
        let copy = |(path, contents): (_, Bytes)| {
            let tensor =
                Tensor::from_bytes(Type::new(ElementType::U8, &[contents.len()]), contents)?;
            Ok((path, Literal::from(&tensor.set_aside()?).data().clone()))
        };
        Ok(Self(Some(Arc::new(Lock::new(files.into_iter().map(copy).collect::<Result<_>>()?)))))
    }

    /// All that it keeps.
    pub fn files(&self) -> BTreeMap<PathBuf, Bytes> {
        self.0.as_ref().map(|files| files.with(|files| files.clone())).unwrap_or_default()
    }

    pub(crate) fn get(&self, path: &Path) -> Option<Bytes> {
        self.0.as_ref()?.with(|files| files.get(path).cloned())
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<Bytes> {
        self.get_or(path, || runtime::read_file(path))
    }

    pub(crate) fn get_or<E>(
        &self,
        path: &Path,
        read: impl FnOnce() -> Result<Bytes, E>,
    ) -> Result<Bytes, E> {
        let contents = self.get(path).map_or_else(read, Ok)?;
        if let Some(files) = &self.0 {
            files.with(|files| files.insert(path.into(), contents.clone()));
        }
        Ok(contents)
    }
}
