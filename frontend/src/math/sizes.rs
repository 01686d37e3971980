//! What formulas require of sizes that may be open.

use hlo::ElementType::I64;
use hlo::ops::Check;
use hlo::{Builder, Dim, Error, Result};

/// Requires `a <= b`. If that depends on open sizes, each call checks it.
pub fn at_most(
    builder: &Builder,
    a: impl Into<Dim>,
    b: impl Into<Dim>,
    message: impl FnOnce() -> String,
) -> Result<()> {
    let (a, b) = (a.into(), b.into());
    if a.is_at_most(b) {
        return Ok(());
    }
    if !a.is_open() && !b.is_open() || a.is_above(b) {
        return Err(Error::new(message()));
    }
    builder.size(I64, a).le(b).check(Check::escape(&message()), &[]);
    Ok(())
}

/// As [`Dim::equals`], for whether `size` is a multiple of `divisor`.
pub fn divides(divisor: usize, size: Dim) -> Result<bool> {
    Ok(divisor > 0 && (size / divisor * divisor).equals(size)?)
}
