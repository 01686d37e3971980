//! The native code generator of hlolift: from HLO to callable code. It knows no frontend.

mod clif;
mod element;
mod jit;
mod kernel;
mod machine;
mod options;
mod pipeline;
mod program;
mod scalar;
mod schedule;
mod target;
mod x86;

pub use options::{Cpu, Options, Signature, Stage};
pub use pipeline::{compile, dump};
