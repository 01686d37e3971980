//! The integration tests of hlolift: one binary, in which each module lists its trials.

mod compiled;
mod numerics;
mod random;
mod running;

use libtest_mimic::Arguments;

fn main() {
    let modules = [numerics::trials, random::trials, running::trials];
    let trials = modules.into_iter().flat_map(|trials| trials()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
