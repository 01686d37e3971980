//! libFuzzer's entry points. `FUZZ_TARGET` names the target, and `FUZZ_SEEDS` where its seeds go.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;
use std::{env, fs};

use hlolift_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let names = TARGETS.map(|target| target.name).join(", ");
    let target = TARGETS.iter().find(|target| target.name == name);
    target.unwrap_or_else(|| panic!("there is no target `{name}`; choose among: {names}"))
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| drop((TARGET.read)(input)));

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    if seed.is_multiple_of(3) {
        return libfuzzer_sys::fuzzer_mutate(buffer, size, most);
    }
    let damaged = hlolift_fuzz::damage(&buffer[..size], seed);
    let size = damaged.len().min(most);
    buffer[..size].copy_from_slice(&damaged[..size]);
    size
});

#[cfg(fuzzing)]
fn write_seeds() {
    let Some(folder) = env::var_os("FUZZ_SEEDS").map(std::path::PathBuf::from) else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Without libFuzzer, this reads the files that it is given.
#[cfg(not(fuzzing))]
fn main() {
    for path in env::args().skip(1) {
        println!("{path}: {:?}", (TARGET.read)(&fs::read(&path).unwrap()));
    }
}
