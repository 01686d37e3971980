//! Random programs, checked against the interpreter's run of the unoptimized program.
//!
//! Programs are built so that every result has one right value, or a stated distance from it: sums
//! take small integers, and nothing computes on an approximate value. A failure prints its seed and
//! a shrunk program.
//!
//! `HLOLIFT_SEED` is the first seed and `HLOLIFT_PROGRAMS` the number of programs in each test.
//! With `HLOLIFT_TRACE` set, each seed is printed before its program runs, which places a crash.

mod arithmetic;
mod checks;
mod compare;
mod control;
mod data_sizes;
mod generator;
mod indexing;
mod movement;
mod open;
mod products;
mod program;
mod reductions;
mod regressions;
mod source;

use std::panic::{AssertUnwindSafe, catch_unwind};

use libtest_mimic::{Failed, Trial};
use program::{Case, Program};

/// A long run stops after this many failures.
const MAX_FAILURES: usize = 5;

type Check = fn(&Case) -> Result<(), String>;

pub fn trials() -> Vec<Trial> {
    let checks: [(&str, Check, u64); 4] = [
        ("simplified", checks::simplified, 300),
        ("legalized", checks::legalized, 300),
        ("printed", checks::printed, 300),
        ("compiled", checks::compiled, 300),
    ];
    let trial =
        |(name, check, count)| Trial::test(format!("random::{name}"), move || run(check, count));
    checks
        .map(trial)
        .into_iter()
        .chain(open::trials())
        .chain(data_sizes::trials())
        .chain(regressions::trials())
        .collect()
}

fn setting(name: &str, default: u64) -> Result<u64, Failed> {
    std::env::var(name).map_or(Ok(default), |text| {
        text.parse().map_err(|_| format!("{name} must be a whole number, found {text:?}").into())
    })
}

fn run(check: Check, count: u64) -> Result<(), Failed> {
    let (first, count) = (setting("HLOLIFT_SEED", 0)?, setting("HLOLIFT_PROGRAMS", count)?);
    let outcome = |case: &Case| {
        catch_unwind(AssertUnwindSafe(|| check(case))).unwrap_or_else(|_| Err("panicked".into()))
    };
    let failure = |seed: u64| {
        if std::env::var_os("HLOLIFT_TRACE").is_some() {
            eprintln!("seed {seed}");
        }
        let program = Program::generate(seed);
        outcome(&program.case()).err()?;
        let (case, reason) = program.shrink(outcome);
        Some(format!("HLOLIFT_SEED={seed}: {reason}\n{case}"))
    };
    let failures: Vec<_> = (first..first + count).filter_map(failure).take(MAX_FAILURES).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}
