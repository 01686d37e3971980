//! What the command line calls the variants of public enums. Deriving this would make clap's traits,
//! and so its version, part of the stable API.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::{Cpu, Stage};

/// A name, what it stands for, and its help.
type Choice<T> = (&'static str, T, &'static str);

pub const CPUS: &[Choice<Cpu>] = &[
    ("native", Cpu::Native, "The one that is compiling"),
    ("portable", Cpu::Portable, "Any recent one: x86-64-v3, or AArch64"),
    ("x86-64-v2", Cpu::V2, "With SSE4.2"),
    ("x86-64-v3", Cpu::V3, "With AVX2 and FMA"),
    ("x86-64-v4", Cpu::V4, "With AVX-512"),
    ("x86-64-v4-vnni", Cpu::V4Vnni, "With AVX-512 and its integer products"),
    ("x86-64-v4-bf16", Cpu::V4Bf16, "With AVX-512 and its integer and bf16 products"),
    ("x86-64-v4-amx", Cpu::V4Amx, "With all of those and AMX, on Linux"),
];

pub const STAGES: &[Choice<Stage>] = &[
    ("stablehlo", Stage::Stablehlo, "Valid StableHLO, with static shapes"),
    ("outlined", Stage::Outlined, "With each product, its bias and its activation as a function"),
    ("simplified", Stage::Simplified, "After folding constants and algebraic rewrites"),
    ("legalized", Stage::Legalized, "With ops that no kernel has written as others"),
    ("optimized", Stage::Optimized, "Simplified again"),
    ("laid-out", Stage::LaidOut, "As the ops that kernels are made from"),
    ("fused", Stage::Fused, "With the ops of each kernel grouped"),
    ("kernels", Stage::Kernels, "The loops of each kernel"),
    ("clif", Stage::Clif, "Cranelift's input"),
    ("asm", Stage::Asm, "Machine code"),
];

pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [Choice<T>],
) -> impl TypedValueParser<Value = T> {
    let names = choices.iter().map(|&(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(names).map(move |given| {
        choices.iter().find(|choice| choice.0 == given).expect("clap has checked the name").1
    })
}
