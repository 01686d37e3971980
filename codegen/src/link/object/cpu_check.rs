//! An x86-64 object asks its processor for its features before it first uses them.

use std::collections::BTreeMap;

use cranelift::module::{DataDescription, DataId, FuncId, Linkage, Module};
use cranelift::prelude::{InstBuilder, IntCC, MemFlagsData, Value, types};
use hlo::Result;
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use machine::Capabilities;
use machine::features::{AMX_REQUEST, Word, features, saved_registers};
use runtime::abi::Status;

use super::builder::{Assembly, Body, Functions};
use crate::target::internal;

pub struct CpuCheck {
    /// Returns whether the code can run, and if so sets `flag`.
    function: FuncId,
    /// `cpuid` takes many microseconds under a hypervisor. Threads that race store the same byte.
    flag: DataId,
}

impl CpuCheck {
    /// Makes the function that is being built return unless the code can run.
    pub fn require(&self, b: &mut Body) {
        let (ask, known) = (b.f.create_block(), b.f.create_block());
        let flag = b.data(self.flag);
        let has_passed = b.f.ins().load(types::I8, MemFlagsData::trusted(), flag, 0);
        b.f.ins().brif(has_passed, known, &[], ask, &[]);
        b.f.set_cold_block(ask);
        b.f.switch_to_block(ask);
        let can_run = b.call(self.function, &[]);
        b.require(can_run, |b| b.status(Status::UnsupportedCpu as i32));
        b.f.ins().jump(known, &[]);
        b.f.switch_to_block(known);
    }
}

pub fn define(functions: &mut Functions) -> Result<CpuCheck> {
    let capabilities = functions.target.level.capabilities;
    let mut masks = BTreeMap::<Word, u32>::new();
    for feature in features(capabilities) {
        *masks.entry(feature.word).or_default() |= 1 << feature.bit;
    }
    let cpuid = functions.assemble(".cpuid", 3, cpuid())?;
    let xgetbv = functions.assemble(".xgetbv", 0, xgetbv())?;
    let request = capabilities
        .contains(Capabilities::MATRICES)
        .then(|| functions.assemble(".request_amx", 0, request_amx()))
        .transpose()?;

    let name = format!("{}.cpu_is_checked", functions.prefix);
    let flag =
        functions.module.declare_data(&name, Linkage::Local, true, false).map_err(internal)?;
    let mut zero = DataDescription::new();
    zero.define_zeroinit(1);
    functions.module.define_data(flag, &zero).map_err(internal)?;

    let function = functions.define(".can_run", Linkage::Local, |b, []| {
        let registers = b.on_stack(16);
        let read = |b: &mut Body, Word { leaf, subleaf, register }| {
            let [leaf, subleaf] = [leaf, subleaf].map(|number| b.word(number as usize));
            b.call(cpuid, &[leaf, registers, subleaf]);
            b.f.ins().load(types::I32, MemFlagsData::trusted(), registers, 4 * register as i32)
        };
        for (word, mask) in masks {
            let last = read(b, word.last_leaf());
            let leaf = b.f.ins().iconst(types::I32, i64::from(word.leaf));
            let has_leaf = b.f.ins().icmp(IntCC::UnsignedLessThanOrEqual, leaf, last);
            b.require(has_leaf, |b| b.status(0));
            let bits = read(b, word);
            require_bits(b, bits, mask);
        }
        if saved_registers(capabilities) != 0 {
            let saved = b.call(xgetbv, &[]);
            require_bits(b, saved, saved_registers(capabilities));
        }
        if let Some(request) = request {
            let (error, none) = (b.call(request, &[]), b.status(0));
            let is_granted = b.f.ins().icmp(IntCC::Equal, error, none);
            b.require(is_granted, |b| b.status(0));
        }
        let (yes, flag) = (b.status(1), b.data(flag));
        b.f.ins().istore8(MemFlagsData::trusted(), yes, flag, 0);
        yes
    })?;
    Ok(CpuCheck { function, flag })
}

fn require_bits(b: &mut Body, bits: Value, mask: u32) {
    let mask = b.f.ins().iconst(types::I32, i64::from(mask));
    let present = b.f.ins().band(bits, mask);
    let has_all = b.f.ins().icmp(IntCC::Equal, present, mask);
    b.require(has_all, |b| b.status(0));
}

/// Takes a leaf, where to store the four registers, and a subleaf.
fn cpuid() -> Assembly {
    let mut code = vec![
        Instruction::with1(Code::Push_r64, Register::RBX)?,
        Instruction::with2(Code::Mov_r32_rm32, Register::EAX, Register::EDI)?,
        Instruction::with2(Code::Mov_r32_rm32, Register::ECX, Register::EDX)?,
        Instruction::with(Code::Cpuid),
    ];
    let registers = [Register::EAX, Register::EBX, Register::ECX, Register::EDX];
    for (register, position) in registers.into_iter().zip(0..) {
        let place = MemoryOperand::with_base_displ(Register::RSI, 4 * position);
        code.push(Instruction::with2(Code::Mov_rm32_r32, place, register)?);
    }
    code.extend([
        Instruction::with1(Code::Pop_r64, Register::RBX)?,
        Instruction::with(Code::Retnq),
    ]);
    Ok(code)
}

/// Returns zero if Linux grants it.
fn request_amx() -> Assembly {
    let arguments = [Register::EAX, Register::EDI, Register::ESI].into_iter().zip(AMX_REQUEST);
    arguments
        .map(|(register, value)| Instruction::with2(Code::Mov_r32_imm32, register, value))
        .chain([Code::Syscall, Code::Retnq].map(|code| Ok(Instruction::with(code))))
        .collect()
}

/// Returns the low half of XCR0.
fn xgetbv() -> Assembly {
    Ok(vec![
        Instruction::with2(Code::Xor_r32_rm32, Register::ECX, Register::ECX)?,
        Instruction::with(Code::Xgetbv),
        Instruction::with(Code::Retnq),
    ])
}
