//! `NAME_call`: from the C interface, which is fixed, to the context that compiled code takes, which
//! is free to change.
//!
//! The caller's scratch memory holds the arena, and after it the table of buffers.

use std::mem::offset_of;

use cranelift::module::{DataId, FuncId, Linkage, Module};
use cranelift::prelude::{InstBuilder, IntCC, Value};
use cranelift_object::ObjectModule;
use hlo::Result;
use runtime::abi::{ALIGNMENT, Context, Failure, Services, Status};
use runtime::object::Formulas;
use runtime::object::interface::{WEIGHTS_HEADING_BYTES, WEIGHTS_MAGIC, suffix};
use target_lexicon::OperatingSystem;

use super::builder::{Body, Functions, WORD};
use super::cpu_check;
use super::float_mode::FloatMode;
use super::measure::Measure;
use super::version::Version;
use crate::target::{Target, internal};

/// Where a buffer is.
#[derive(Clone, Copy)]
pub enum Origin {
    Input(usize),
    Output(usize),
    /// At an offset in bytes.
    Weights(usize),
}

pub struct Entry {
    /// From the best processor to the least.
    pub versions: Vec<Version>,
    /// What the weights must have in their heading, if the object does not hold them.
    pub stamp: Option<u64>,
    pub formulas: Formulas,
    pub makes_library_calls: bool,
    /// The output that is the variable of [`hlo::seed`].
    pub seed: Option<usize>,
    /// One more than the greatest number of a size from data.
    pub symbol_count: usize,
    /// The numbers of the checks that bound those.
    pub size_checks: Vec<usize>,
}

/// What the scratch memory holds besides the arena: the table, and room to align it all, so that
/// the caller need not.
pub fn overhead(table: &[Origin]) -> usize {
    ALIGNMENT + WORD * table.len()
}

impl Entry {
    /// Returns the symbol through which the code reads its own weights, which is still to be defined.
    pub fn define(
        &self,
        module: &mut ObjectModule,
        prefix: &str,
        target: &Target,
    ) -> Result<Option<DataId>> {
        let name = format!("{prefix}.weights");
        let declare =
            || module.declare_data(&name, Linkage::Import, false, false).map_err(internal);
        let own_weights = self.stamp.is_none().then(declare).transpose()?;
        let functions = &mut Functions { module, target, prefix };
        let cpu_check = cpu_check::define(
            functions,
            &Vec::from_iter(self.versions.iter().map(|own| own.level)),
        )?;
        let mode = FloatMode::define(functions)?;
        let parallel_for = parallel_for(functions, mode)?;
        let Formulas { sizing, scratch_bytes, .. } = &self.formulas;
        let copied = |version: &Version| {
            Vec::from_iter(version.donations.iter().filter_map(|&(entry, output)| {
                match version.table[entry] {
                    Origin::Input(input) if !sizing.arguments[input].is_empty() => {
                        Some((input, output))
                    }
                    _ => None,
                }
            }))
        };
        let copies = self.versions.iter().any(|own| !copied(own).is_empty());
        let copy = copies.then(|| copy_unless_same(functions)).transpose()?;
        let renew_seed = self.seed.map(|_| renew_seed(functions)).transpose()?;

        let measure =
            sizing.is_open().then(|| Measure::define(functions, &self.formulas)).transpose()?;

        let call = |b: &mut Body,
                    [inputs, outputs, scratch, host]: [Value; 4],
                    open: Option<[Value; 2]>| {
            let chosen = cpu_check.require(b);
            let measured = measure
                .as_ref()
                .zip(open)
                .map(|(measure, [sizes, bytes])| measure.require(b, sizes, bytes));
            let host = or_no_services(b, host);
            let library_call = b.load(host, offset_of!(Services, library_call));
            if self.makes_library_calls {
                b.require(library_call, |b| b.status(Status::NoLibrary as i32));
            }
            let lent = b.load(host, offset_of!(Services, weights));
            let weights = match own_weights.map(|own| b.data(own)) {
                Some(own) => b.f.ins().select(lent, lent, own),
                None => after_heading(b, lent, self.stamp.unwrap_or_default()),
            };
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
            // An object neither polls nor releases buffers, so nothing reads the other fields.
            let context = b.on_stack(size_of::<Context>());
            for (field, value) in [
                (offset_of!(Context, arena), arena),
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
            if let count @ 1.. = self.symbol_count.max(sizing.symbol_count()) {
                let symbols = b.on_stack(WORD * count);
                b.store(context, offset_of!(Context, symbols), symbols);
                for (position, symbol) in self.formulas.symbols().into_iter().enumerate() {
                    let value = b.load(open.expect("there is a symbol")[0], WORD * position);
                    b.store(symbols, WORD * symbol.number, value);
                }
            }
            let run = |b: &mut Body, version: &Version| {
                let overhead = overhead(&version.table) as i64;
                let table = match &measured {
                    None => b.f.ins().iadd_imm_s(arena, scratch_bytes.number() as i64 - overhead),
                    Some(measured) => {
                        let bytes = measured.scratch_bytes(b);
                        let end = b.f.ins().iadd(arena, bytes);
                        b.f.ins().iadd_imm_s(end, -overhead)
                    }
                };
                for (position, &origin) in version.table.iter().enumerate() {
                    let buffer = locate(b, origin);
                    b.store(table, WORD * position, buffer);
                }
                for (&(input, output), copy) in copied(version).iter().zip(copy.iter().cycle()) {
                    let [to, from] =
                        [Origin::Output(output), Origin::Input(input)].map(|x| locate(b, x));
                    let bytes = match &measured {
                        None => b.word(sizing.arguments[input].bytes().number()),
                        Some(measured) => measured.argument_bytes(b, input),
                    };
                    b.call(*copy, &[to, from, bytes]);
                }

                b.store(context, offset_of!(Context, buffers), table);
                mode.in_default(b, |b| {
                    let status = b.call(version.main, &[context]);
                    self.size_checks
                        .iter()
                        .fold(status, |status, &number| exceeded_if(b, status, arena, number))
                })
            };
            let (least, better) = self.versions.split_last().expect("there is a version");
            for (version, rank) in better.iter().rev().zip(1..) {
                let is_another = b.f.ins().icmp_imm_s(IntCC::NotEqual, chosen, rank);
                b.require(is_another, |b| run(b, version));
            }
            run(b, least)
        };
        match measure {
            None => {
                functions.define(suffix::CALL, Linkage::Export, |b, words| call(b, words, None))
            }
            Some(_) => functions.define(
                suffix::CALL,
                Linkage::Export,
                |b, [sizes, inputs, outputs, scratch, bytes, host]| {
                    call(b, [inputs, outputs, scratch, host], Some([sizes, bytes]))
                },
            ),
        }?;
        Ok(own_weights)
    }
}

/// Makes the function return unless these are the object's weights.
fn after_heading(b: &mut Body, weights: Value, stamp: u64) -> Value {
    b.require(weights, |b| b.status(Status::NoWeights as i32));
    let found = b.load(weights, WEIGHTS_MAGIC.len());
    let is_own = b.f.ins().icmp_imm_s(IntCC::Equal, found, stamp as i64);
    b.require(is_own, |b| b.status(Status::NoWeights as i32));
    b.f.ins().iadd_imm_s(weights, WEIGHTS_HEADING_BYTES as i64)
}

/// The status of a call, which is another if this is the check that has failed.
fn exceeded_if(b: &mut Body, status: Value, arena: Value, check: usize) -> Value {
    let (failed, exceeded) =
        (b.load(arena, offset_of!(Failure, check)), b.status(Status::SizeExceeded as i32));
    let is_it = b.f.ins().icmp_imm_s(IntCC::Equal, failed, check as i64);
    let has_failed = b.f.ins().icmp_imm_s(IntCC::Equal, status, Status::CheckFailed as i64);
    let both = b.f.ins().band(has_failed, is_it);
    b.f.ins().select(both, exceeded, status)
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
    let is_windows = functions.target.literal.triple().operating_system == OperatingSystem::Windows;
    let source = if is_windows {
        functions.import("rand_s", 1)?
    } else {
        functions.import("getentropy", 2)?
    };
    functions.define(".renew_seed", Linkage::Local, |b, [variable]| {
        let is_given = b.load(variable, WORD);
        let is_wanted = b.f.ins().icmp_imm_s(IntCC::Equal, is_given, 0);
        b.require(is_wanted, |b| b.status(0));
        if is_windows {
            let halves = [0, 4].map(|offset| b.f.ins().iadd_imm_s(variable, offset));
            let [low, high] = halves.map(|half| b.call(source, &[half]));
            return b.f.ins().bor(low, high);
        }
        let bytes = b.word(WORD);
        b.call(source, &[variable, bytes])
    })
}

fn copy_unless_same(functions: &mut Functions) -> Result<FuncId> {
    let memcpy = functions.import("memcpy", 3)?;
    functions.define(".copy_unless_same", Linkage::Local, |b, [to, from, bytes]| {
        let differ = b.f.ins().icmp(IntCC::NotEqual, to, from);
        b.require(differ, |b| b.status(0));
        b.call(memcpy, &[to, from, bytes])
    })
}
