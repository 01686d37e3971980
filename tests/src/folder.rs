//! A temporary folder in which to run the command.

use std::fs;
use std::path::{Path, PathBuf};

use hlolift::Tensor;
use hlolift::files::{self, Contents};
use tempfile::TempDir;

use crate::command::{Outcome, hlolift};

pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn holding(file: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self::empty();
        fs::write(folder.join(file), contents).unwrap();
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, file: &str) -> PathBuf {
        self.path().join(file)
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.join(file)).unwrap()
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.join(file)).unwrap()
    }

    pub fn save(&self, file: &str, tensors: &[(impl ToString, Tensor)]) {
        let named: Vec<_> = tensors.iter().map(|(name, x)| (name.to_string(), x.clone())).collect();
        files::write(&self.join(file), &named).unwrap();
    }

    pub fn tensors(&self, file: &str) -> Vec<(String, Tensor)> {
        match files::read(&self.join(file)).unwrap() {
            Contents::Named(tensors) => tensors,
            Contents::Unnamed(_) => panic!("the tensors of {file} have no names"),
        }
    }

    pub fn hlolift(&self, line: &str) -> Outcome {
        hlolift(self.path(), &Vec::from_iter(line.split_whitespace()))
    }
}
