//! Kernels as machine code, from the emitter that the schedule of each names.

mod arm;
pub mod clif;
mod direct;
mod x86;

use cranelift::codegen::Context;
use cranelift::codegen::control::ControlPlane;
use cranelift::module::{FuncId, ModuleReloc};
use hlo::Result;
use machine::{Capabilities, Emitter};

use crate::kernel::{Kernel, Role};
use crate::target::{Target, internal};

pub struct Compiled {
    pub role: Role,
    pub bytes: Vec<u8>,
    pub relocations: Vec<ModuleReloc>,
    /// Only if it was asked for.
    pub assembly: String,
}

/// `id` is the function's position in its module.
pub fn compile(
    kernel: &Kernel,
    (emitter, capabilities): (Emitter, Capabilities),
    id: usize,
    target: &Target,
    disassembles: bool,
) -> Result<Compiled> {
    if kernel.lanes * kernel.widest_lane() > capabilities.vector_bytes() {
        return Err(internal(format_args!("kernel {id} has more lanes than its vectors hold")));
    }
    if emitter != Emitter::Cranelift {
        let (code, disassembly): (_, fn(&_) -> _) = match emitter {
            Emitter::Neon => (arm::emit(kernel, capabilities), arm::disassembly),
            _ => (
                x86::emit(kernel, capabilities, target.literal.default_call_conv()),
                x86::disassembly,
            ),
        };
        let assembly = if disassembles { disassembly(&code) } else { String::new() };
        return Ok(Compiled {
            role: kernel.role,
            bytes: code.bytes,
            relocations: Vec::new(),
            assembly,
        });
    }
    let mut context = Context::for_function(clif::translate(kernel, id, target));
    context.set_disasm(disassembles);
    let isa =
        if kernel.lanes == 1 && kernel.has_loop() { &target.optimizing } else { &target.literal };
    context.compile(&**isa, &mut ControlPlane::default()).map_err(|error| internal(error.inner))?;
    let code = context.take_compiled_code().expect("it has just been compiled");
    let relocation = |relocation| {
        ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(id as u32))
    };
    Ok(Compiled {
        role: kernel.role,
        relocations: code.buffer.relocs().iter().map(relocation).collect(),
        bytes: code.code_buffer().to_vec(),
        assembly: code.vcode.clone().unwrap_or_default(),
    })
}
