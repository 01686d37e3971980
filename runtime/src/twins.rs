//! Models that are loaded apart keep one copy of the weights that they have in common, as do the
//! signatures of one file.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use hlo::Literal;

use crate::fork::Lock;
use crate::tensor::{Tensor, WeakTensor};

/// A smaller tensor is not worth comparing.
const LEAST_BYTES: usize = 16 << 10;
/// A fingerprint reads so many, from the middle. More places would page in more of a mapped file.
const SAMPLE_BYTES: usize = 1024;

/// The latest weight with each fingerprint. It keeps none alive.
static WEIGHTS: Lock<Table> = Lock::new(Table { weights: BTreeMap::new(), live: 0 });

struct Table {
    weights: BTreeMap<u64, WeakTensor>,
    /// How many there were when the dead ones were last removed.
    live: usize,
}

fn fingerprint(tensor: &Tensor) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one((tensor.ty(), &tensor.bytes()[tensor.bytes().len() / 2..][..SAMPLE_BYTES]))
}

/// A weight in use that has the same type and bits.
pub(crate) fn twin(weight: &Tensor) -> Option<Tensor> {
    let key = (weight.bytes().len() >= LEAST_BYTES).then(|| fingerprint(weight))?;
    let candidate = WEIGHTS.with(|table| table.weights.get(&key)?.upgrade());
    candidate.filter(|other| other == weight)
}

/// The weight to keep in the place of this one, which later models can find.
pub(crate) fn offer(weight: &Tensor) -> Tensor {
    if weight.bytes().len() < LEAST_BYTES {
        return weight.clone();
    }
    // The caller's own handle must stay writable, which one that others can find is not.
    let (key, read_only) = (fingerprint(weight), Tensor::from(Literal::from(weight)));
    WEIGHTS.with(|table| {
        table.weights.insert(key, read_only.downgrade());
        if table.weights.len() > 2 * table.live {
            table.weights.retain(|_, weight| weight.is_alive());
            table.live = table.weights.len();
        }
    });
    read_only
}
