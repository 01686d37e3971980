//! Gradients: each rule against differences, and what sources say about them.

mod formulas;
mod rules;
mod signatures;
mod sources;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [rules::trials(), sources::trials(), signatures::trials()].into_iter().flatten().collect()
}
