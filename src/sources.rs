//! The files that a job reads, none of which it may replace.

use std::path::{Path, PathBuf};

use runtime::files;

use crate::{Result, Selection, document};

#[derive(Clone, Default)]
pub struct Sources(Vec<PathBuf>);

impl Sources {
    pub fn of_model(path: &Path, selection: &Selection) -> Self {
        let mut sources = Self::default();
        sources.add([document::whole_model(path)]);
        sources.add(&selection.libraries);
        sources
    }

    /// An index brings its shards along.
    pub fn add(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        let all = paths.into_iter().flat_map(|path| files::with_shards(path.as_ref()));
        // The program may change its working folder before it writes.
        self.0.extend(all.map(|path| std::path::absolute(&path).unwrap_or(path)));
    }

    /// Refuses an output that is one of these files, or another of the outputs.
    pub fn check(&self, outputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let outputs: Vec<_> = outputs.into_iter().collect();
        let (outputs, mut files) =
            (Vec::from_iter(outputs.iter().map(AsRef::as_ref)), self.0.clone());
        // Finding these takes another look at the model, which is the first of the files.
        if outputs.iter().any(|output| output.exists()) {
            files.extend(
                self.0.first().into_iter().flat_map(|model| document::external_files(model)),
            );
        }
        Ok(files::check_outputs(&outputs, &files)?)
    }
}
