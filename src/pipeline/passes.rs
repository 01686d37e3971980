//! The order of the passes. After them, [`plan::Program`] gives each value a place and each kernel a
//! schedule, and [`codegen::Module`] writes the code.

use hlo::{Function, Result, passes};
use machine::Machine;
use plan::Signature;
use plan::invariants::{self, Split};
use plan::layout::{Restructuring, lay_out};

use crate::options::{Options, Stage};

/// Runs the passes up to and including the one that yields `last`.
pub fn run(
    function: &Function,
    signature: &Signature,
    options: &Options,
    machine: Machine,
    last: Stage,
) -> Result<Function> {
    let Options { fold_constants, fast_math, exact_contractions, .. } = *options;
    let writes_out_matrices = !exact_contractions && !options.library.replaces_built_ins();
    let rules =
        passes::Options { fold_constants, fast_math, exact_contractions, writes_out_matrices };
    let guarded = function.depends_on_data().then(|| function.with_size_guards()).transpose()?;
    let simplified = passes::simplify(guarded.as_ref().unwrap_or(function), &rules)?;
    if last == Stage::Simplified {
        return Ok(simplified);
    }
    let legalized = passes::legalize(&simplified)?;
    if last == Stage::Legalized {
        return Ok(legalized);
    }
    let optimized = match legalized == simplified {
        true => legalized,
        false => passes::keep_legal(&passes::simplify(&legalized, &rules)?)?,
    };
    if last == Stage::Optimized {
        return Ok(optimized);
    }
    let restructuring = match (exact_contractions, fast_math) {
        (true, _) => Restructuring::Never,
        (false, false) => Restructuring::Faithful,
        (false, true) => Restructuring::Fastest,
    };
    lay_out(&optimized, &signature.fixed, machine, restructuring)
}

/// Runs them all, and parts the work on weights alone from the rest. [`plan::Part::all`] fuses each.
pub fn split(
    function: &Function,
    signature: &Signature,
    options: &Options,
    machine: Machine,
) -> Result<Split> {
    invariants::split(
        &run(function, signature, options, machine, Stage::LaidOut)?,
        &signature.fixed,
    )
}
