//! An object asks its processor for its features before it first uses them.

use std::collections::BTreeMap;

use cranelift::module::{DataDescription, FuncId, Linkage, Module};
use cranelift::prelude::{InstBuilder, IntCC, MemFlagsData, Value, types};
use hlo::Result;
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use machine::features::{AMX_REQUEST, Word, features, saved_registers};
use machine::{Capabilities, Level};
use runtime::abi::Status;
use runtime::object::interface::suffix;

use super::builder::{Assembly, Body, Functions};
use crate::target::internal;

/// A function that returns which of the levels runs here, counted from the least, or -1.
pub struct CpuCheck(FuncId);

impl CpuCheck {
    /// Makes the function that is being built return if there is none.
    pub fn require(&self, b: &mut Body) -> Value {
        let rank = b.call(self.0, &[]);
        let can_run = b.f.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, rank, 0);
        b.require(can_run, |b| b.status(Status::UnsupportedCpu as i32));
        rank
    }
}

/// The levels go from the best to the least.
pub fn define(functions: &mut Functions, levels: &[Level]) -> Result<CpuCheck> {
    let test = if functions.target.is_x86() { x86_test } else { arm_test };
    let test = |(number, level): (usize, &Level)| {
        test(functions, &format!(".can_run{number}"), level.capabilities)
    };
    let tests: Vec<_> = levels.iter().enumerate().map(test).collect::<Result<_>>()?;

    // `cpuid` takes many microseconds under a hypervisor. Threads that race store the same byte.
    let name = format!("{}.cpu_plus_one", functions.prefix);
    let known =
        functions.module.declare_data(&name, Linkage::Local, true, false).map_err(internal)?;
    let mut zero = DataDescription::new();
    zero.define_zeroinit(1);
    functions.module.define_data(known, &zero).map_err(internal)?;

    let function = functions.define(".cpu", Linkage::Local, |b, []| {
        let known = b.data(known);
        let stored = b.f.ins().uload8(types::I32, MemFlagsData::trusted(), known, 0);
        let is_unknown = b.f.ins().icmp_imm_s(IntCC::Equal, stored, 0);
        b.require(is_unknown, |b| b.f.ins().iadd_imm_s(stored, -1));
        for (&test, rank) in tests.iter().zip((0..levels.len() as i32).rev()) {
            let can_run = b.call(test, &[]);
            let cannot = b.f.ins().icmp_imm_s(IntCC::Equal, can_run, 0);
            b.require(cannot, |b| {
                let stored = b.status(rank + 1);
                b.f.ins().istore8(MemFlagsData::trusted(), stored, known, 0);
                b.status(rank)
            });
        }
        b.status(-1)
    })?;
    if levels.len() > 1 {
        functions.define(suffix::CPU, Linkage::Export, |b, []| b.call(function, &[]))?;
    }
    Ok(CpuCheck(function))
}

/// All of Apple's processors have the products of bytes. Linux says what one has.
fn arm_test(functions: &mut Functions, name: &str, capabilities: Capabilities) -> Result<FuncId> {
    /// Each with its entry of the auxiliary vector, and its bit there.
    const OPTIONAL: [(Capabilities, usize, u32); 3] = [
        (Capabilities::DOT_BYTES, 16, 20),
        (Capabilities::DOT_OCTETS, 26, 13),
        (Capabilities::DOT_BFLOATS, 26, 14),
    ];
    let is_apple = functions.target.literal.triple().operating_system.is_like_darwin();
    let asks = capabilities.contains(Capabilities::DOT_BYTES) && !is_apple;
    let getauxval = asks.then(|| functions.import("getauxval", 1)).transpose()?;
    functions.define(name, Linkage::Local, |b, []| {
        for (capability, key, bit) in OPTIONAL {
            if let Some(getauxval) = getauxval.filter(|_| capabilities.contains(capability)) {
                let key = b.word(key);
                let bits = b.call(getauxval, &[key]);
                require_bits(b, bits, 1 << bit);
            }
        }
        b.status(1)
    })
}

fn x86_test(functions: &mut Functions, name: &str, capabilities: Capabilities) -> Result<FuncId> {
    let mut masks = BTreeMap::<Word, u32>::new();
    for feature in features(capabilities) {
        *masks.entry(feature.word).or_default() |= 1 << feature.bit;
    }
    let cpuid = functions.assemble(&format!("{name}.cpuid"), 3, cpuid())?;
    let xgetbv = functions.assemble(&format!("{name}.xgetbv"), 0, xgetbv())?;
    let request = || functions.assemble(&format!("{name}.request_amx"), 0, request_amx());
    let request = capabilities.contains(Capabilities::MATRICES).then(request).transpose()?;
    functions.define(name, Linkage::Local, |b, []| {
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
        b.status(1)
    })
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
