//! Passes from a function to an equivalent one.

use crate::{Function, Result};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Evaluates small computations on constants at compile time.
    pub fold_constants: bool,
    /// Allows rewrites that change rounding, NaN, infinities or the sign of zero.
    pub fast_math: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { fold_constants: true, fast_math: false }
    }
}

pub fn simplify(function: &Function, _: &Options) -> Result<Function> {
    Ok(function.clone())
}

pub fn legalize(function: &Function) -> Result<Function> {
    Ok(function.clone())
}
