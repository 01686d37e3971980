//! The native code generator of hlolift.
#![allow(dead_code, unused_imports)]

mod kernel;
mod options;
mod scalar;

pub use options::{Cpu, Options, Signature, Stage};

pub fn compile(_: &hlo::Function, _: &Signature, _: &Options) -> hlo::Result<runtime::Program> {
    Err(hlo::Error::new("code generation is not available"))
}

pub fn dump(_: &hlo::Function, _: &Signature, _: &Options, _: Stage) -> hlo::Result<String> {
    Err(hlo::Error::new("code generation is not available"))
}
