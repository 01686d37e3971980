//! A kernel's entry and exit. They are written last, and save only what it has used, since a loop of
//! small kernels would otherwise spend much of its time in them.

use iced_x86::{Code, Register};

use super::MachineCode;
use super::assembler::{Assembler, Operand};

pub const PROLOGUE_BYTES: usize = 64;
const CALLEE_SAVED: [Register; 5] =
    [Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];
const ALIGNMENT: i32 = 64;
const PAGE: i32 = 4096;

/// `body` starts with room for the prologue, and needs a frame of so many bytes.
pub fn enclose(mut body: Assembler, frame_bytes: i32) -> MachineCode {
    let [rax, rsp, rbp] = [Register::RAX, Register::RSP, Register::RBP].map(Operand::Register);
    let used = CALLEE_SAVED.into_iter().filter(|&register| body.has_used(register));
    let saved = Vec::from_iter(used.map(Operand::Register).chain((frame_bytes > 0).then_some(rbp)));
    let mut entry = Assembler::new();
    saved.iter().for_each(|&register| entry.emit(Code::Push_r64, &[register]));
    if frame_bytes > 0 {
        entry.emit(Code::Mov_r64_rm64, &[rbp, rsp]);
        entry.emit(Code::Mov_r64_rm64, &[rax, rsp]);
        entry.emit(Code::Sub_rm64_imm32, &[rax, Operand::Word(frame_bytes)]);
        entry.emit(Code::And_rm64_imm32, &[rax, Operand::Word(-ALIGNMENT)]);
        if frame_bytes > PAGE - 2 * ALIGNMENT {
            // Each page is touched, so that none can be on the far side of a guard.
            let probe = entry.here();
            entry.emit(Code::Test_rm64_r64, &[Operand::stack(0), rax]);
            entry.emit(Code::Sub_rm64_imm32, &[rsp, Operand::Word(PAGE)]);
            entry.emit(Code::Cmp_r64_rm64, &[rsp, rax]);
            let again = entry.jump(Code::Ja_rel32_64);
            entry.aim(again, probe);
        }
        entry.emit(Code::Mov_r64_rm64, &[rsp, rax]);
        body.emit(Code::Mov_r64_rm64, &[rsp, rbp]);
    }
    let onward = entry.jump(Code::Jmp_rel32_64);
    entry.aim(onward, PROLOGUE_BYTES);

    saved.iter().rev().for_each(|&register| body.emit(Code::Pop_r64, &[register]));
    // Without this, the SSE code that follows runs many times slower on Intel processors.
    body.emit(Code::VEX_Vzeroupper, &[]);
    body.emit(Code::Retnq, &[]);
    let (mut code, entry) = (body.finish(), entry.finish());
    code.bytes[..PROLOGUE_BYTES][..entry.instruction_bytes]
        .copy_from_slice(&entry.bytes[..entry.instruction_bytes]);
    code
}
