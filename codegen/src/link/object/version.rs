//! The code of a model for one kind of processor, and what several such versions share.

use cranelift::module::{FuncId, Linkage, Module as _, ModuleRelocTarget};
use cranelift_object::ObjectModule;
use hlo::{Dim, Literal, Result, require};
use runtime::abi::ALIGNMENT;
use runtime::object::{CallSite, Check};
use runtime::{Input, Parameter, Tensor};

use super::Contents;
use super::data::Blob;
use super::entry::{self, Origin};
use crate::Module;
use crate::emit::clif;
use crate::kernel::{Callee, Role};
use crate::link::{arena_bytes, check_site, inputs, library_call};
use crate::target::internal;

pub struct Version {
    pub level: machine::Level,
    pub main: FuncId,
    pub table: Vec<Origin>,
    /// An entry of the table, and the output that must start with its value.
    pub donations: Vec<(usize, usize)>,
    pub scratch_bytes: Dim,
}

/// Each is there once, however many versions have it.
#[derive(Default)]
pub struct Shared {
    pub weights: Blob,
    pub library_calls: Vec<CallSite>,
    pub checks: Vec<Check>,
    function_count: u32,
}

impl Shared {
    /// The module has only a main part, of whose results the first are `returned`. `prepare` runs the work on
    /// weights, once the rest is in order.
    pub fn add(
        &mut self,
        object: &mut ObjectModule,
        (mut module, returned): (Module, usize),
        contents: &Contents,
        prepare: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<Version> {
        let (main, memory) = &module.program.parts[0];
        let calls = Vec::from_iter(memory.library_calls.iter().map(library_call));
        calls.iter().try_for_each(|call| contents.library.check_if_known(call))?;
        require!(
            !memory.arena_bytes.is_above(i64::MAX / 2),
            "the model needs more scratch memory than a program can address"
        );
        let calls = numbers(&mut self.library_calls, calls.iter().map(Into::into));
        let checks = memory.checks.iter().map(|site| Check::new(&check_site(site), contents.place));
        let checks = numbers(&mut self.checks, checks);
        module.edit_calls(|callee| match callee {
            Callee::Library(number) => *number = calls[*number],
            Callee::Check(number) => *number = checks[*number],
            _ => {}
        });

        let mut table = self.inputs(&inputs(main), (contents.parameters, returned), &prepare()?);
        table.extend((0..main.function.results().len()).map(Origin::Output));
        table.extend(memory.constants.iter().map(|own| Origin::Weights(self.weights.share(own))));
        Ok(Version {
            level: module.target.level,
            main: FuncId::from_u32(
                self.define(object, &module, contents.name)? + module.entries[0] as u32,
            ),
            scratch_bytes: arena_bytes(memory).next_multiple_of(ALIGNMENT)
                + entry::overhead(&table),
            donations: main.donations.clone(),
            table,
        })
    }

    /// Says where each is. The fixed ones join the weights.
    fn inputs(
        &mut self,
        inputs: &[Input],
        (parameters, returned): (&[Parameter], usize),
        prepared: &[Tensor],
    ) -> Vec<Origin> {
        let (mut arguments, mut variables) = (0.., returned..);
        let passed = |parameter: &Parameter| match parameter {
            Parameter::Argument(_) => arguments.next().map(Origin::Input),
            Parameter::Variable(..) => variables.next().map(Origin::Output),
            Parameter::Weight(_) => None,
        };
        let passed: Vec<_> = parameters.iter().map(passed).collect();
        let mut embed = |literal: Literal| Origin::Weights(self.weights.share(&literal));
        let input = |input: &Input| match *input {
            Input::Prepared(number) => embed((&prepared[number]).into()),
            Input::Parameter(number) => match &parameters[number] {
                Parameter::Weight(weight) => embed(weight.into()),
                _ => passed[number].expect("the caller passes it"),
            },
        };
        inputs.iter().map(input).collect()
    }

    /// Returns the number of the first function. The object has no others yet than those of versions.
    fn define(&mut self, object: &mut ObjectModule, module: &Module, name: &str) -> Result<u32> {
        let first = self.function_count;
        for mut function in module.emit(false)? {
            let role = if function.role == Role::Kernel { "kernel" } else { "procedure" };
            let (name, signature) = (
                format!("{name}.{role}{}", self.function_count),
                clif::signature(function.role, module.target),
            );
            for relocation in &mut function.relocations {
                if let ModuleRelocTarget::User { index, .. } = &mut relocation.name {
                    *index += first;
                }
            }
            let id =
                object.declare_function(&name, Linkage::Local, &signature).map_err(internal)?;
            object
                .define_function_bytes(id, ALIGNMENT as u64, &function.bytes, &function.relocations)
                .map_err(internal)?;
            self.function_count += 1;
        }
        Ok(first)
    }
}

/// The position of each item in a list, which gains those that earlier versions did not have.
fn numbers<T: PartialEq>(all: &mut Vec<T>, items: impl Iterator<Item = T>) -> Vec<usize> {
    let earlier = all.len();
    let number = |(own, item): (usize, T)| {
        let mut likely_first = (own..earlier).chain(0..own.min(earlier));
        likely_first.find(|&number| all[number] == item).unwrap_or_else(|| {
            all.push(item);
            all.len() - 1
        })
    };
    items.enumerate().map(number).collect()
}
