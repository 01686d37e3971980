//! The limits on a model's size. Below them, time and memory are close to linear in it.

use hlo::{Dim, ElementType, Error, Result, Shape, Type, require};

/// A fuzzer could not tell a model just below a limit from a hang, so it gets lower ones.
const SCALE: usize = if cfg!(fuzzing) { 256 } else { 1 };

/// How deep regions, attributes and types may nest. Regions count through calls.
pub const NESTING: usize = 256;
pub const RANK: usize = Type::MAX_SOURCE_RANK;
/// The ops of an entry function once every call is inlined.
pub const INLINED_OPS: usize = 5_000_000 / SCALE;
/// The ops that lowering visits and builds. One op of a model may stand for very many.
pub const LOWERING_STEPS: usize = 4 * INLINED_OPS;
/// The parts of a type or attribute alias once the aliases in it are written out.
pub const ALIAS_PARTS: usize = (1 << 20) / SCALE;
/// The results of the nodes of one TensorFlow graph or function.
pub const GRAPH_TENSORS: usize = 4 * INLINED_OPS;
/// The size of a tensor that a file abbreviates and that must be written out.
pub const EXPANDED_BYTES: usize = (1 << 31) / SCALE;
/// The items of a sequence that are lowered one by one.
pub const SEQUENCE_ITEMS: usize = 65_536 / SCALE;
/// How often loops are lowered anew because their lists turned out to change.
pub const LOOP_RETRIES: usize = 4096 / SCALE;

pub(crate) fn check_expansion(ty: &Type) -> Result<()> {
    require!(ty.bytes() <= EXPANDED_BYTES, "{ty} exceeds the limit of 2 GiB on abbreviated data");
    Ok(())
}

pub(crate) fn check_shape(dims: &[impl Into<Dim> + Copy]) -> Result<()> {
    require!(dims.len() <= RANK, "a rank of {} exceeds the limit of {RANK}", dims.len());
    let too_large = |_| Error::new("this shape is too large: the limit is 2^58 elements");
    Shape::new(ElementType::Bool, dims).check_limits().map_err(too_large)
}

pub(crate) fn too_deep() -> Error {
    Error::new(format!("this nests deeper than the limit of {NESTING} levels"))
}

/// The blocks of a sub-channel type in bytecode, where one number may stand for all their scales.
pub const SUB_CHANNEL_BLOCKS: usize = 1 << 27;
