//! Lookup tables, which the module keeps as two variables: the keys in ascending order, and their values.

use hlo::{Literal, Result, require};

use super::attributes;
use crate::source::Attribute;

/// Whether an op of this name yields a table.
pub fn declares(op: &str) -> bool {
    const STARTS: [&str; 3] = ["HashTable", "MutableHashTable", "AnonymousHashTable"];
    STARTS.iter().any(|start| op.trim_start_matches("tf.").starts_with(start))
}

/// Whether an op of this name fills a table from tensors.
pub fn fills(op: &str) -> bool {
    let name = op.trim_start_matches("tf.").trim_end_matches("V2");
    matches!(name, "InitializeTable" | "LookupTableImport")
}

/// A checkpoint's keys and values, in order. Strings stay as they are, since no lookup can use them.
pub fn sorted(entries: [Attribute; 2]) -> Result<[Attribute; 2]> {
    let [Attribute::Dense(keys), Attribute::Dense(values)] = &entries else { return Ok(entries) };
    let [keys, values] = [&keys.value, &values.value];
    require!(
        keys.ty().element.is_integer()
            && keys.ty().rank() == 1
            && values.ty().dims.first() == keys.ty().dims.first(),
        "expected integer keys with a value each, found {} and {}",
        keys.ty(),
        values.ty()
    );
    let mut order = Vec::from_iter(0..keys.ty().len());
    order.sort_by_cached_key(|&position| keys.i128(position));
    let arranged = |x: &Literal| {
        let width = x.data().len() / order.len().max(1);
        let rows = order.iter().flat_map(|row| &x.data()[row * width..][..width]);
        attributes::dense(x.ty().clone(), rows.copied().collect())
    };
    Ok([arranged(keys)?, arranged(values)?])
}
