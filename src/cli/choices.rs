//! What the command line calls the variants of public enums. Deriving this would make clap's traits,
//! and so its version, part of the stable API.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::Stage;

/// A name, what it stands for, and its help.
type Choice<T> = (&'static str, T, &'static str);

pub const STAGES: [Choice<Stage>; 11] = [
    ("stablehlo", Stage::Stablehlo, "Valid StableHLO, with static shapes"),
    ("outlined", Stage::Outlined, "With each product, its bias and its activation as a function"),
    ("simplified", Stage::Simplified, "After folding constants and algebraic rewrites"),
    ("legalized", Stage::Legalized, "With ops that no kernel has written as others"),
    ("optimized", Stage::Optimized, "Simplified again"),
    ("laid-out", Stage::LaidOut, "As the ops that kernels are made from"),
    ("fused", Stage::Fused, "With the ops of each kernel grouped"),
    ("schedule", Stage::Schedule, "The emitter, lanes, loops and tasks of each kernel"),
    ("kernels", Stage::Kernels, "The loops of each kernel"),
    ("clif", Stage::Clif, "Cranelift's input"),
    ("asm", Stage::Asm, "Machine code"),
];

pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = Choice<T>>,
) -> impl TypedValueParser<Value = T> {
    let choices = Vec::from_iter(choices);
    let names = choices.iter().map(|&(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(names).map(move |given| {
        choices.iter().find(|choice| choice.0 == given).expect("clap has checked the name").1
    })
}
