//! An object computes in IEEE 754's default mode, whatever mode the threads that it is given are in.

use cranelift::module::{FuncId, Linkage};
use cranelift::prelude::{InstBuilder, IntCC, Value, types};
use hlo::Result;
use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::builder::{Assembly, Body, Functions};

/// The bits of MXCSR that are not flags, and their default.
const X86_MODE: (i64, i64) = (0xffc0, 0x1f80);
/// All of FPCR.
const ARM_MODE: (i64, i64) = (0xffff_ffff, 0);
/// `mrs x0, fpcr`, `msr fpcr, x0` and `ret`
const ARM_READ: u32 = 0xd53b_4400;
const ARM_WRITE: u32 = 0xd51b_4400;
const ARM_RETURN: u32 = 0xd65f_03c0;

#[derive(Clone, Copy)]
pub struct FloatMode {
    read: FuncId,
    write: FuncId,
    mask_and_default: (i64, i64),
}

impl FloatMode {
    pub fn define(functions: &mut Functions) -> Result<Self> {
        let (read, write) = (".read_float_mode", ".write_float_mode");
        if functions.target.is_x86() {
            let read = functions.assemble(read, 0, x86_read())?;
            let write = functions.assemble(write, 1, x86_write())?;
            return Ok(Self { read, write, mask_and_default: X86_MODE });
        }
        let mut define = |suffix, words, instruction: u32| {
            let id = functions.declare(suffix, Linkage::Local, words)?;
            functions.define_bytes(
                id,
                [instruction, ARM_RETURN].map(u32::to_le_bytes).as_flattened(),
                &[],
            )
        };
        let (read, write) = (define(read, 0, ARM_READ)?, define(write, 1, ARM_WRITE)?);
        Ok(Self { read, write, mask_and_default: ARM_MODE })
    }

    /// Returns what `work` does, in the default mode. Only a thread in another mode writes it.
    pub fn in_default(&self, b: &mut Body, work: impl Fn(&mut Body) -> Value) -> Value {
        let (mask, default) = self.mask_and_default;
        let saved = b.call(self.read, &[]);
        let saved = b.f.ins().uextend(types::I64, saved);
        let mode = b.f.ins().band_imm_s(saved, mask);
        let differs = b.f.ins().icmp_imm_s(IntCC::NotEqual, mode, default);
        b.require(differs, &work);
        let default = b.word(default as usize);
        b.call(self.write, &[default]);
        let status = work(b);
        b.call(self.write, &[saved]);
        status
    }
}

fn x86_read() -> Assembly {
    Ok(vec![
        Instruction::with1(Code::Push_r64, Register::RAX)?,
        Instruction::with1(Code::Stmxcsr_m32, MemoryOperand::with_base(Register::RSP))?,
        Instruction::with1(Code::Pop_r64, Register::RAX)?,
        Instruction::with(Code::Retnq),
    ])
}

fn x86_write() -> Assembly {
    Ok(vec![
        Instruction::with1(Code::Push_r64, Register::RDI)?,
        Instruction::with1(Code::Ldmxcsr_m32, MemoryOperand::with_base(Register::RSP))?,
        Instruction::with1(Code::Pop_r64, Register::RDI)?,
        Instruction::with(Code::Retnq),
    ])
}
