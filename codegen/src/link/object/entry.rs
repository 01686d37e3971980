//! `NAME_call`: from the C interface, which is fixed, to the context that compiled code takes, which
//! is free to change.
//!
//! The caller's scratch memory holds the arena, and after it the table of buffers.

use std::mem::offset_of;

use cranelift::module::{DataId, FuncId, Linkage, Module};
use cranelift::prelude::{InstBuilder, IntCC, Value};
use cranelift_object::ObjectModule;
use hlo::Result;
use runtime::abi::{ALIGNMENT, Context, Services, Status};
use runtime::object::interface::suffix;

use super::builder::{Body, Functions};
use super::cpu_check;
use super::float_mode::FloatMode;
use crate::emit::clif::word_signature;
use crate::target::{Target, internal};

const WORD: usize = size_of::<u64>();

/// Where a buffer is.
#[derive(Clone, Copy)]
pub enum Origin {
    Input(usize),
    Output(usize),
    /// At an offset in bytes.
    Weights(usize),
}

pub struct Entry {
    pub main: FuncId,
    pub table: Vec<Origin>,
    /// An entry of the table, the output that must start with its value, and their size.
    pub donations: Vec<(usize, usize, usize)>,
    pub arena_bytes: usize,
    pub makes_library_calls: bool,
    /// The output that is the variable of [`hlo::seed`].
    pub seed: Option<usize>,
}

impl Entry {
    /// With room to align it, so that the caller need not.
    pub fn scratch_bytes(&self) -> usize {
        ALIGNMENT + self.arena_bytes + WORD * self.table.len()
    }

    /// Returns the symbol through which the code reads its weights, which is still to be defined.
    pub fn define(
        &self,
        module: &mut ObjectModule,
        prefix: &str,
        target: &Target,
    ) -> Result<DataId> {
        let name = format!("{prefix}.weights");
        let own_weights =
            module.declare_data(&name, Linkage::Import, false, false).map_err(internal)?;
        let functions = &mut Functions { module, target, prefix };
        let cpu_check = target.is_x86().then(|| cpu_check::define(functions)).transpose()?;
        let mode = FloatMode::define(functions)?;
        let parallel_for = parallel_for(functions, mode)?;
        let copied = self.donations.iter().filter(|&&(entry, _, bytes)| {
            bytes > 0 && matches!(self.table[entry], Origin::Input(_))
        });
        let copied: Vec<_> = copied.collect();
        let copy = (!copied.is_empty()).then(|| copy_unless_same(functions)).transpose()?;
        let renew_seed = self.seed.map(|_| renew_seed(functions)).transpose()?;

        functions.define(
            suffix::CALL,
            Linkage::Export,
            |b, [inputs, outputs, scratch, host]| {
                cpu_check.iter().for_each(|check| check.require(b));
                let host = or_no_services(b, host);
                let library_call = b.load(host, offset_of!(Services, library_call));
                if self.makes_library_calls {
                    b.require(library_call, |b| b.status(Status::NoLibrary as i32));
                }
                let (moved, own) =
                    (b.load(host, offset_of!(Services, weights)), b.data(own_weights));
                let weights = b.f.ins().select(moved, moved, own);
                let locate = |b: &mut Body, origin| match origin {
                    Origin::Input(number) => b.load(inputs, WORD * number),
                    Origin::Output(number) => b.load(outputs, WORD * number),
                    Origin::Weights(offset) => b.f.ins().iadd_imm_s(weights, offset as i64),
                };

                if let Some((output, renew)) = self.seed.zip(renew_seed) {
                    let variable = locate(b, Origin::Output(output));
                    let failure = b.call(renew, &[variable]);
                    let is_seeded = b.f.ins().icmp_imm_s(IntCC::Equal, failure, 0);
                    b.require(is_seeded, |b| b.status(Status::CallFailed as i32));
                }

                let arena = b.f.ins().iadd_imm_s(scratch, ALIGNMENT as i64 - 1);
                let arena = b.f.ins().band_imm_s(arena, -(ALIGNMENT as i64));
                let table = b.f.ins().iadd_imm_s(arena, self.arena_bytes as i64);
                for (position, &origin) in self.table.iter().enumerate() {
                    let buffer = locate(b, origin);
                    b.store(table, WORD * position, buffer);
                }
                for (&(entry, output, bytes), copy) in copied.into_iter().zip(copy.iter().cycle()) {
                    let [to, from] =
                        [Origin::Output(output), self.table[entry]].map(|x| locate(b, x));
                    let bytes = b.word(bytes);
                    b.call(*copy, &[to, from, bytes]);
                }

                // An object neither polls nor releases buffers, so nothing reads the other fields.
                let context = b.on_stack(size_of::<Context>());
                for (field, value) in [
                    (offset_of!(Context, arena), arena),
                    (offset_of!(Context, buffers), table),
                    (offset_of!(Context, services.parallel_for), b.function(parallel_for)),
                    (offset_of!(Context, services.pool), host),
                    (offset_of!(Context, services.library_call), library_call),
                    (
                        offset_of!(Context, services.library),
                        b.load(host, offset_of!(Services, library)),
                    ),
                ] {
                    b.store(context, field, value);
                }
                mode.in_default(b, |b| b.call(self.main, &[context]))
            },
        )?;
        Ok(own_weights)
    }
}

/// A null host stands for one whose members are all null.
fn or_no_services(b: &mut Body, host: Value) -> Value {
    let (none, null) = (b.on_stack(size_of::<Services>()), b.word(0));
    (0..size_of::<Services>()).step_by(WORD).for_each(|offset| b.store(none, offset, null));
    b.f.ins().select(host, host, none)
}

/// Stands before the host's own, which may be missing, and whose threads may be in any mode.
fn parallel_for(functions: &mut Functions, mode: FloatMode) -> Result<FuncId> {
    let task = functions.define(".task", Linkage::Local, |b, [job, begin, end]| {
        let (kernel, data) = (b.load(job, 0), b.load(job, WORD));
        mode.in_default(b, |b| b.call_pointer(kernel, &[data, begin, end]))
    })?;
    functions.define(".parallel_for", Linkage::Local, |b, [host, kernel, data, tasks]| {
        let function = b.load(host, offset_of!(Services, parallel_for));
        b.require(function, |b| {
            let first = b.word(0);
            b.call_pointer(kernel, &[data, first, tasks])
        });
        let pool = b.load(host, offset_of!(Services, pool));
        let (job, task) = (b.on_stack(2 * WORD), b.function(task));
        b.store(job, 0, kernel);
        b.store(job, WORD, data);
        b.call_pointer(function, &[pool, task, job, tasks])
    })
}

/// Gives the variable a seed from the system, unless it has been given one. 0 is success.
fn renew_seed(functions: &mut Functions) -> Result<FuncId> {
    let signature = word_signature(2, true, functions.target);
    let getentropy = functions.module.declare_function("getentropy", Linkage::Import, &signature);
    let getentropy = getentropy.map_err(internal)?;
    functions.define(".renew_seed", Linkage::Local, |b, [variable]| {
        let is_given = b.load(variable, WORD);
        let is_wanted = b.f.ins().icmp_imm_s(IntCC::Equal, is_given, 0);
        b.require(is_wanted, |b| b.status(0));
        let bytes = b.word(WORD);
        b.call(getentropy, &[variable, bytes])
    })
}

fn copy_unless_same(functions: &mut Functions) -> Result<FuncId> {
    let signature = word_signature(3, true, functions.target);
    let memcpy = functions.module.declare_function("memcpy", Linkage::Import, &signature);
    let memcpy = memcpy.map_err(internal)?;
    functions.define(".copy_unless_same", Linkage::Local, |b, [to, from, bytes]| {
        let differ = b.f.ins().icmp(IntCC::NotEqual, to, from);
        b.require(differ, |b| b.status(0));
        b.call(memcpy, &[to, from, bytes])
    })
}
