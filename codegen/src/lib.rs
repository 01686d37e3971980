//! The native code generator of hlolift: from HLO to callable code. It knows no frontend.

mod clif;
mod element;
mod inspection;
mod jit;
mod kernel;
mod machine;
mod object;
mod options;
mod pipeline;
mod processor;
mod program;
mod scalar;
mod schedule;
mod summary;
mod target;
mod threads;
mod x86;

pub use inspection::{Planned, compile_fused, plan};
pub use object::{Contents, ObjectFile, compile_object};
pub use options::{Cpu, Options, Signature, Stage};
pub use pipeline::{Part, after, compile, compile_with_summaries, dump};
pub use summary::KernelSummary;
