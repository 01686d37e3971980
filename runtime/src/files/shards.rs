//! A checkpoint in several files, and the `index.json` that says which of them has each tensor.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use hlo::{Error, Result, require};
use serde::Deserialize;

use super::{Contents, in_file, read_one};
use crate::{Tensor, read_file};

/// The files of an index, and the names of the tensors that each is to have.
type Shards = BTreeMap<PathBuf, BTreeSet<String>>;

pub(super) fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// A tensor file, and its shards if it is an index that can be read.
pub fn with_shards(path: &Path) -> Vec<PathBuf> {
    let shards = (is_index(path) && path.is_file()).then(|| shards(path).ok()).flatten();
    shards.unwrap_or_default().into_keys().chain([path.into()]).collect()
}

/// Reads only the shards that have a wanted tensor, unless none has.
pub(super) fn read(index: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Contents> {
    let mut shards = shards(index).map_err(|error| in_file(index, error))?;
    let has_wanted = |names: &BTreeSet<String>| names.iter().any(|name| is_wanted(name));
    if shards.values().any(has_wanted) {
        shards.retain(|_, names| has_wanted(names));
    }
    let mut all = Vec::new();
    for (shard, names) in shards {
        all.extend(listed_tensors(&shard, names).map_err(|error| in_file(index, error))?);
    }
    Ok(Contents::Named(all))
}

fn listed_tensors(shard: &Path, mut names: BTreeSet<String>) -> Result<Vec<(String, Tensor)>> {
    let Contents::Named(mut tensors) = read_one(shard)? else {
        return Err(in_file(shard, "expected a shard whose tensors have names, found an npy file"));
    };
    tensors.retain(|(name, _)| names.remove(name));
    match names.first() {
        Some(name) => Err(in_file(shard, format!("the shard lacks the tensor {name:?}"))),
        None => Ok(tensors),
    }
}

fn shards(index: &Path) -> Result<Shards> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with a `weight_map`")]
    struct Index {
        weight_map: BTreeMap<String, PathBuf>,
    }
    let text = read_file(index).map_err(|error| Error::new(format!("cannot read: {error}")))?;
    let Index { weight_map } = serde_json::from_slice(&text)
        .map_err(|error| Error::new(format!("not an index of shards: {error}")))?;
    require!(!weight_map.is_empty(), "the index lists no tensor");
    let mut shards = Shards::new();
    for (name, shard) in weight_map {
        // By spelling alone, since Hugging Face's cache makes each shard a link to another folder.
        require!(
            shard.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "the shard {shard:?} of tensor {name:?} is outside the index's folder"
        );
        shards.entry(index.with_file_name(shard)).or_default().insert(name);
    }
    Ok(shards)
}
