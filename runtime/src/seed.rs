//! Seeds from the system, for the random ops that have none.

use hlo::{Error, Result};

use crate::Tensor;

/// Each is read anew, so that a forked child does not repeat its parent's.
pub fn system_seed() -> Result<u64> {
    getrandom::u64()
        .map_err(|error| Error::new(format!("the system gives no random seed: {error}")))
}

/// Gives the variable of [`hlo::seed`] a new seed, unless it has been given one.
pub(crate) fn renew(variable: &mut Tensor) -> Result<()> {
    let (seed, is_given) = variable.make_mut()?.1.split_at_mut(size_of::<u64>());
    if is_given.iter().all(|&byte| byte == 0) {
        seed.copy_from_slice(&system_seed()?.to_le_bytes());
    }
    Ok(())
}
