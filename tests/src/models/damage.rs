//! The targets of `fuzz/` on a fixed series of damaged files, without libFuzzer.

use std::panic::catch_unwind;

use hlolift_fuzz::{TARGETS, Target, damage};
use libtest_mimic::Trial;

const DAMAGED_FILES: usize = 1000;

pub fn trials() -> Vec<Trial> {
    let trial = |target: Target| {
        Trial::test(format!("models::damage::{}", target.name), move || {
            never_panics(&target);
            Ok(())
        })
    };
    TARGETS.into_iter().map(trial).collect()
}

fn never_panics(target: &Target) {
    let mut originals = (target.seeds)();
    originals.retain(|original| (target.read)(original).is_ok());
    assert!(!originals.is_empty(), "every seed is refused");
    let mut refused = 0;
    for (original, seed) in originals.iter().cycle().take(DAMAGED_FILES).zip(0..) {
        let damaged = damage(original, seed);
        let outcome = catch_unwind(|| (target.read)(&damaged));
        let outcome = outcome.unwrap_or_else(|_| panic!("on {}", damaged.escape_ascii()));
        refused += usize::from(outcome.is_err());
    }
    assert!((1..DAMAGED_FILES).contains(&refused), "{refused} were refused");
}
