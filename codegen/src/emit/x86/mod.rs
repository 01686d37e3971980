//! The wide emitter: kernels as AVX2 or AVX-512 code.
//!
//! Both instruction sets keep masks in vector registers, save that AVX-512 leaves a comparison that
//! only selects in a mask register. The body follows the System V convention, whatever its entry does.

mod arithmetic;
mod assembler;
mod cast;
mod division;
mod forms;
mod frame;
mod matrices;
mod memory;
mod words;

use assembler::{Assembler, Operand};
use cranelift::codegen::isa::CallConv;
use iced_x86::{Code, Decoder, DecoderOptions, Register};
use machine::Capabilities;

use super::direct::{self, FIRST_VECTOR, Isa, MachineCode, Reg};
use crate::kernel::{Binary, For, Inst, Kernel, Statement, Ty, Val};

type Emitter<'e> = direct::Emitter<'e, Assembler>;

const GENERAL: [Register; 13] = {
    use Register::*;
    [RDI, RSI, RDX, RBX, R12, R13, R14, R15, RCX, R8, R9, R10, R11]
};
const RAX: Operand = Operand::Register(Register::RAX);
const K1: Operand = Operand::Register(Register::K1);

pub fn emit(kernel: &Kernel, capabilities: Capabilities, convention: CallConv) -> MachineCode {
    let (mut asm, is_windows) = (Assembler::new(), convention == CallConv::WindowsFastcall);
    asm.reserve(frame::prologue_bytes(is_windows));
    let (body, frame_bytes) = direct::emit(asm, kernel, capabilities);
    frame::enclose(body, frame_bytes, is_windows)
}

pub fn disassembly(code: &MachineCode) -> String {
    let decoder = Decoder::new(64, &code.bytes[..code.instruction_bytes], DecoderOptions::NONE);
    decoder
        .into_iter()
        .filter(|instruction| instruction.code() != Code::Int3)
        .map(|instruction| format!("{:6x}  {instruction}\n", instruction.ip()))
        .collect()
}

impl Isa for Assembler {
    type Place = Operand;
    const WORD_REGISTERS: usize = GENERAL.len();

    fn register(reg: Reg, size: usize) -> Operand {
        match reg.checked_sub(FIRST_VECTOR) {
            Some(number) => Operand::vector(number as u8, size),
            None => Operand::Register(GENERAL[reg]),
        }
    }

    fn stack(offset: i32) -> Operand {
        Operand::stack(offset)
    }

    fn is_register(place: Operand) -> bool {
        place.is_register()
    }

    fn overlap(a: Operand, b: Operand) -> bool {
        a.resized(16) == b.resized(16)
    }

    fn pool(&mut self, bytes: Vec<u8>) -> Operand {
        self.constant(bytes)
    }

    fn holds(&self, value: Val) -> bool {
        self.masks.contains(&Some(value))
    }

    fn label(&mut self) -> usize {
        self.here()
    }

    fn aim_at(&mut self, jump: usize, label: usize) {
        self.aim(jump, label);
    }

    fn transfer(e: &mut Emitter, to: Operand, from: Operand, size: usize) {
        match (to.is_register(), size) {
            (true, 8) => e.asm.emit(Code::Mov_r64_rm64, &[to, from]),
            (false, 8) => e.asm.emit(Code::Mov_rm64_r64, &[to, from]),
            (true, _) => e.vector(forms::LOAD, size, &[to, from]),
            (false, _) => e.vector(forms::STORE, size, &[to, from]),
        }
    }

    fn temporary(e: &Emitter, size: usize) -> Operand {
        if size == 8 { RAX } else { Self::register(e.registers.class(Ty::F32).end, size) }
    }

    fn statement(e: &mut Emitter, statement: &Statement) {
        match *statement {
            Statement::Define(value)
                if let Inst::Binary(op @ (Binary::DivSigned | Binary::DivUnsigned), x, y) =
                    *e.kernel.inst(value) =>
            {
                e.divide(value, op, x, y)
            }
            Statement::Define(value) if e.kernel.ty(value) == Ty::Index => e.define_word(value),
            Statement::Define(value) => e.define_vector(value),
            Statement::Store { address, storage, count, value } => {
                e.store(address, storage, count, value)
            }
            Statement::MaskedStore { address, mask, value } => e.masked_store(address, mask, value),
            Statement::Prefetch(address) => {
                let memory = e.memory(address);
                e.asm.emit(Code::Prefetcht1_m8, &[memory]);
            }
            Statement::Matrix(op) => e.matrix_op(op),
            _ => unreachable!("only procedures have it"),
        }
    }

    fn hold_back(e: &mut Emitter, counter: Val, amount: Val) {
        let counter = e.in_register(counter);
        e.word_op([Code::Sub_r64_rm64, Code::Sub_rm64_imm32], counter, amount);
    }

    fn repeat(e: &mut Emitter, statement: &For, top: usize) {
        let counter = e.anywhere(statement.counter);
        e.asm.emit(Code::Inc_rm64, &[counter]);
        let again = e.test_counter(statement, Code::Jl_rel32_64);
        e.asm.aim(again, top);
    }

    fn skip(e: &mut Emitter, statement: &For) -> usize {
        e.test_counter(statement, Code::Jge_rel32_64)
    }
}

impl Emitter<'_> {
    fn is_avx512(&self) -> bool {
        self.capabilities.contains(Capabilities::AVX512)
    }

    fn test_counter(&mut self, statement: &For, jump: Code) -> usize {
        let counter = self.anywhere(statement.counter);
        self.word_op([Code::Cmp_r64_rm64, Code::Cmp_rm64_imm32], counter, statement.end);
        self.asm.jump(jump)
    }

    /// Gives a mask register to a comparison that only selects, if one is free.
    fn mask_register(&mut self, value: Val) -> Option<Register> {
        let is_free = |mask: &Option<Val>| mask.is_none_or(|mask| self.dies_here(mask));
        let free = self.asm.masks.iter().position(is_free);
        let free = free.filter(|_| self.is_avx512() && self.liveness.only_selects(value))?;
        self.asm.masks[free] = Some(value);
        self.mask_home(value)
    }

    fn mask_home(&self, value: Val) -> Option<Register> {
        let number = self.asm.masks.iter().position(|&mask| mask == Some(value))?;
        Some(Register::K2 + number as u32)
    }
}
