//! The signatures of the ops that a composite may call, which `record_signatures.py` writes.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use crate::source::{Signature, composite_key};

/// Of the op with this name, in any of its spellings.
pub fn find(name: &str) -> Option<&'static Signature> {
    type Line = (&'static str, OnceLock<Signature>);
    static LINES: LazyLock<FxHashMap<String, Line>> = LazyLock::new(|| {
        let entry = |line: &'static str| {
            Some((composite_key(line.split_once(' ')?.0), (line, OnceLock::new())))
        };
        include_str!("signatures.txt").lines().filter_map(entry).collect()
    });
    let (line, parsed) = LINES.get(&composite_key(name))?;
    Some(parsed.get_or_init(|| Signature::from_line(line).expect("the table is well formed")))
}

#[test]
fn every_builtin_signature_parses() {
    for line in include_str!("signatures.txt").lines() {
        assert_eq!(Signature::from_line(line).unwrap().name, line.split(' ').next().unwrap());
    }
}
