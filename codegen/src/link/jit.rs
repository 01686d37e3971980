//! Makes compiled functions callable in this process.

#![allow(unsafe_code)]

use std::sync::Mutex;

use cranelift::module::{FuncId, Module, default_libcall_names};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use hlo::Result;
use runtime::abi::{ALIGNMENT, Entry};

use crate::emit::Compiled;
use crate::emit::clif;
use crate::kernel::Role;
use crate::target::{Target, internal};

/// Executable memory, which is freed when this is dropped.
pub struct Code {
    /// The lock only makes the module `Sync`.
    module: Mutex<Option<JITModule>>,
    entries: Vec<Option<Entry>>,
    addresses: Vec<usize>,
}

impl Code {
    pub fn new(functions: &[Compiled], target: &Target) -> Result<Self> {
        const PAGES_OF_SLACK: usize = 256 << 10;
        let size: usize = functions
            .iter()
            .map(|function| function.bytes.len() + 2 * ALIGNMENT + 32 * function.relocations.len())
            .sum();
        let mut builder = JITBuilder::with_isa(target.literal.clone(), default_libcall_names());
        // One reservation keeps every function within reach of a relative call.
        builder.memory_provider(Box::new(
            ArenaMemoryProvider::new_with_size(2 * size + PAGES_OF_SLACK).map_err(|error| {
                hlo::Error::new(format!("cannot allocate memory for the code: {error}"))
            })?,
        ));
        let mut code = Self {
            module: Mutex::new(Some(JITModule::new(builder))),
            entries: Vec::new(),
            addresses: Vec::new(),
        };
        let module =
            code.module.get_mut().ok().and_then(Option::as_mut).expect("the module is new");

        let declare = |function: &Compiled| {
            module
                .declare_anonymous_function(&clif::signature(function.role, target))
                .map_err(internal)
        };
        let ids: Vec<FuncId> = functions.iter().map(declare).collect::<Result<_>>()?;
        for (function, &id) in functions.iter().zip(&ids) {
            module
                .define_function_bytes(id, ALIGNMENT as u64, &function.bytes, &function.relocations)
                .map_err(internal)?;
        }
        module.finalize_definitions().map_err(internal)?;
        code.addresses = ids.iter().map(|&id| module.get_finalized_function(id).addr()).collect();
        let entry = |(function, id): (&Compiled, FuncId)| {
            // SAFETY: a procedure is compiled with the signature of an `Entry`.
            (function.role == Role::Procedure).then(|| unsafe {
                std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id))
            })
        };
        code.entries = functions.iter().zip(ids).map(entry).collect();
        Ok(code)
    }

    pub fn address(&self, id: usize) -> usize {
        self.addresses[id]
    }

    /// The pointer is valid for as long as `self` is.
    pub fn entry(&self, id: usize) -> Entry {
        self.entries[id].expect("the function is a procedure")
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: every executable that points into the module holds this value, so none is left.
            unsafe { module.free_memory() };
        }
    }
}
