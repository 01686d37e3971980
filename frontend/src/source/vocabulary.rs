//! What a reader may ask about the supported ops, whose tables it never sees.

use super::Signature;

/// Operands with commas between them, attributes, and types.
pub const PLAIN_SYNTAX: &str = "%";

pub trait Vocabulary {
    /// Whether an op of this name is known, even if only to be refused.
    fn has(&self, op: &str) -> bool;

    /// The format of a supported op's pretty syntax in MLIR text.
    fn syntax(&self, op: &str) -> Option<&'static str>;

    /// Of the op that a composite's definition calls by this name.
    fn signature(&self, callee: &str) -> Option<&'static Signature>;
}

/// No ops at all.
impl Vocabulary for () {
    fn has(&self, _: &str) -> bool {
        false
    }

    fn syntax(&self, _: &str) -> Option<&'static str> {
        None
    }

    fn signature(&self, _: &str) -> Option<&'static Signature> {
        None
    }
}
