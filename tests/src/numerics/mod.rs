//! The element-wise ops in generated code: exact ones against the interpreter, and the math
//! functions against higher precision.

mod chlo;
mod exact;
mod reference;
mod ulp;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    exact::trials().into_iter().chain(ulp::trials()).chain(chlo::trials()).collect()
}
