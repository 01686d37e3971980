//! All the functions of a program, in the kernel IR.

use std::fmt::Write;

use hlo::Result;
use machine::{Capabilities, Emitter};
use plan::Program;
use rayon::prelude::*;

use crate::emit::{self, Compiled, clif};
use crate::kernel::{Block, Callee, Kernel, Statement};
use crate::loops;
use crate::procedures::{Hooks, Procedures};
use crate::target::{Target, internal};

pub struct Module<'m> {
    pub(crate) program: &'m Program<'m>,
    pub(crate) target: &'m Target,
    /// The program's kernels, and then its procedures.
    functions: Vec<Kernel>,
    /// The number of the procedure that starts each part.
    pub(crate) entries: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Kernels,
    Clif,
    Assembly,
}

impl<'m> Module<'m> {
    pub fn new(program: &'m Program, target: &'m Target, hooks: Hooks) -> Self {
        let kernels = program.kernels.par_iter().with_max_len(1);
        let mut functions: Vec<_> =
            kernels.map(|kernel| loops::write(&kernel.fusion, &kernel.schedule)).collect();
        let has_fma = target.machine.has(Capabilities::FMA);
        let mut procedures = Procedures::new(&program.kernels, has_fma, hooks);
        let entries = program.parts.iter().map(|(_, memory)| procedures.add(memory)).collect();
        functions.extend(procedures.all);
        Self { program, target, functions, entries }
    }

    fn emitter(&self, id: usize) -> (Emitter, Capabilities) {
        match self.program.kernels.get(id) {
            Some(kernel) => (kernel.schedule.emitter, kernel.schedule.capabilities),
            None => (Emitter::Cranelift, self.target.machine.for_cranelift().capabilities),
        }
    }

    pub(crate) fn edit_calls(&mut self, mut edit: impl FnMut(&mut Callee)) {
        self.functions.iter_mut().for_each(|function| edit_calls(&mut function.body, &mut edit));
    }

    pub(crate) fn emit(&self, disassembles: bool) -> Result<Vec<Compiled>> {
        let all = self.functions.par_iter().with_max_len(1).enumerate();
        all.map(|(id, kernel)| {
            emit::compile(kernel, self.emitter(id), id, self.target, disassembles)
        })
        .collect()
    }

    pub fn listing(&self, listing: Listing) -> Result<String> {
        let compiled = if listing == Listing::Assembly { self.emit(true)? } else { Vec::new() };
        let mut text = String::new();
        for (id, kernel) in self.functions.iter().enumerate() {
            let body = match (listing, self.emitter(id).0) {
                (Listing::Kernels, _) => kernel.to_string(),
                (Listing::Clif, Emitter::Wide) => "  ; made by the wide emitter\n".into(),
                (Listing::Clif, Emitter::Neon) => "  ; made by the NEON emitter\n".into(),
                (Listing::Clif, _) => clif::translate(kernel, id, self.target).to_string(),
                (Listing::Assembly, _) => compiled[id].assembly.clone(),
            };
            let part = self.entries.iter().position(|&entry| entry == id);
            let name = part.map(|part| format!(" ({})", self.program.parts[part].0.name()));
            let (role, name, lanes) = (kernel.role, name.unwrap_or_default(), kernel.lanes);
            writeln!(text, "; {role:?} {id}{name}, lanes: {lanes}\n{body}").map_err(internal)?;
        }
        Ok(text)
    }
}

fn edit_calls(block: &mut Block, edit: &mut impl FnMut(&mut Callee)) {
    for statement in block {
        match statement {
            Statement::Call(callee, _) => edit(callee),
            Statement::For(own) => edit_calls(&mut own.body, edit),
            Statement::While(own) => {
                [&mut own.head, &mut own.body].into_iter().for_each(|part| edit_calls(part, edit))
            }
            Statement::Switch(own) => {
                own.branches.iter_mut().for_each(|(part, _)| edit_calls(part, edit))
            }
            _ => {}
        }
    }
}
