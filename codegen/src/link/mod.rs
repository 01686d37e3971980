//! Joins a module's machine code into something that can be called: here, or from an object file.

mod jit;
pub mod object;

use std::sync::Arc;

use hlo::{Dim, Op, Result};
use plan::Part;
use plan::memory::{Memory, Site};
use runtime::abi::Failure;
use runtime::{CheckSite, EntryPoint, Executable, Input, LibraryCall};

use crate::Module;

/// A program that this process can run.
pub struct Loaded {
    pub parts: Vec<runtime::Part>,
    /// Where the code of each kernel starts.
    pub addresses: Vec<usize>,
}

impl Module<'_> {
    pub fn load(&self) -> Result<Loaded> {
        let functions = self.emit(false)?;
        let code = Arc::new(jit::Code::new(&functions, self.target)?);
        let part = |((part, memory), &entry): (&(&Part, Memory), &usize)| runtime::Part {
            inputs: inputs(part),
            executable: Executable {
                entry: EntryPoint::Procedure(code.entry(entry)),
                code: code.clone(),
                code_bytes: functions.iter().map(|function| function.bytes.len()).sum(),
                parameters: part.function.types(part.function.parameters()),
                results: part.function.types(part.function.results()),
                constants: memory.constants.clone(),
                arena_bytes: arena_bytes(memory),
                extents: part.extents(),
                own_symbols: part.function.own_symbols(),
                library_calls: memory.library_calls.iter().map(library_call).collect(),
                checks: memory.checks.iter().map(check_site).collect(),
                donations: part.donations.clone(),
            },
        };
        Ok(Loaded {
            parts: self.program.parts.iter().zip(&self.entries).map(part).collect(),
            addresses: (0..self.program.kernels.len()).map(|id| code.address(id)).collect(),
        })
    }
}

fn inputs(part: &Part) -> Vec<Input> {
    let input = |&position: &usize| match position.checked_sub(part.model_parameters) {
        Some(prepared) => Input::Prepared(prepared),
        None => Input::Parameter(position),
    };
    part.inputs.iter().map(input).collect()
}

/// A check that fails leaves its report in the arena.
fn arena_bytes(memory: &Memory) -> Dim {
    memory.arena_bytes.max(if memory.checks.is_empty() { 0 } else { size_of::<Failure>() })
}

fn library_call(&(function, node): &Site) -> LibraryCall {
    let Op::CustomCall(call) = &node.op else { unreachable!("it was planned as a call") };
    let operands = node.operands.iter().map(|&x| function.ty(x).to_type()).collect();
    LibraryCall { call: (**call).clone(), operands, location: node.location }
}

fn check_site(&(function, node): &Site) -> CheckSite {
    let Op::Check(check) = &node.op else { unreachable!("it was planned as a check") };
    let shown = node.operands[1..].iter().map(|&x| function.ty(x).element).collect();
    CheckSite { check: check.clone(), shown, location: node.location }
}
