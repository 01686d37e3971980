//! Arguments for a model that is only to be tried or timed.

use hlo::Kind;

use crate::{Result, Tensor, Type};

/// Wide integers are mostly indices and counts, so they stay under this.
const INDEX_BOUND: u64 = 10;

/// The finalizer of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

pub fn note_sizes() {
    super::tell("note: open sizes are taken as 1, or as small ones that fit; --input gives others");
}

/// Makes up the arguments that are not given. Each depends only on the seed, its number and its type.
pub fn fill(given: Vec<Option<Tensor>>, types: &[Type], seed: Option<u64>) -> Result<Vec<Tensor>> {
    let seed = seed.unwrap_or(0);
    let argument = |((given, ty), number): ((Option<Tensor>, &Type), u64)| {
        given.map_or_else(|| tensor(ty, mix(mix(seed) ^ number)), Ok)
    };
    given.into_iter().zip(types).zip(0..).map(argument).collect()
}

fn tensor(ty: &Type, key: u64) -> Result<Tensor> {
    // This refuses a tensor that memory cannot hold.
    drop(Tensor::zeros(ty.clone())?);
    let part = ty.element.real();
    let mut bytes = vec![0; ty.bytes()];
    for (element, position) in bytes.chunks_mut(part.bytes()).zip(0..) {
        let random = mix(key.wrapping_add(position));
        let bits = match part.kind() {
            Kind::Bool => (random & 1).into(),
            Kind::Float | Kind::Complex => part.encode_f64(random as i64 as f64 / 2f64.powi(63)),
            _ if part.bits() <= 16 => part.encode_i128(random.into()),
            _ => (random % INDEX_BOUND).into(),
        };
        element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
    }
    Ok(Tensor::from_bytes(ty.clone(), bytes)?)
}
