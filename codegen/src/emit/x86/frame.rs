//! A kernel's entry and exit. They are written last, and save only what it has used, since a loop of
//! small kernels would otherwise spend much of its time in them.

use iced_x86::{Code, Register};

use super::MachineCode;
use super::assembler::{Assembler, Operand};

const CALLEE_SAVED: [Register; 5] =
    [Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];
const ALIGNMENT: i32 = 64;
const PAGE: i32 = 4096;

/// What Windows has a callee keep, and System V does not.
const WINDOWS_WORDS: [Register; 2] = [Register::RDI, Register::RSI];
const WINDOWS_VECTORS: std::ops::Range<u8> = 6..16;
const WINDOWS_VECTOR_BYTES: i32 = 160;

pub fn prologue_bytes(is_windows: bool) -> usize {
    if is_windows { 192 } else { 64 }
}

fn windows_vectors() -> impl Iterator<Item = [Operand; 2]> {
    WINDOWS_VECTORS
        .zip((0..).step_by(16))
        .map(|(number, offset)| [Operand::vector(number, 16), Operand::stack(offset)])
}

/// Saves what only Windows keeps, and moves the parameters to where System V has them.
fn enter_from_windows(entry: &mut Assembler) {
    use Register::{R8, RCX, RDI, RDX, RSI, RSP};
    WINDOWS_WORDS.into_iter().for_each(|own| entry.emit(Code::Push_r64, &[Operand::Register(own)]));
    entry
        .emit(Code::Sub_rm64_imm32, &[Operand::Register(RSP), Operand::Word(WINDOWS_VECTOR_BYTES)]);
    windows_vectors()
        .for_each(|[own, slot]| entry.emit(Code::VEX_Vmovups_xmmm128_xmm, &[slot, own]));
    for pair in [[RDI, RCX], [RSI, RDX], [RDX, R8]] {
        entry.emit(Code::Mov_r64_rm64, &pair.map(Operand::Register));
    }
}

fn return_to_windows(body: &mut Assembler) {
    windows_vectors().for_each(|pair| body.emit(Code::VEX_Vmovups_xmm_xmmm128, &pair));
    body.emit(
        Code::Add_rm64_imm32,
        &[Operand::Register(Register::RSP), Operand::Word(WINDOWS_VECTOR_BYTES)],
    );
    WINDOWS_WORDS
        .into_iter()
        .rev()
        .for_each(|own| body.emit(Code::Pop_r64, &[Operand::Register(own)]));
}

/// `body` starts with room for the prologue, and needs a frame of so many bytes.
pub fn enclose(mut body: Assembler, frame_bytes: i32, is_windows: bool) -> MachineCode {
    let [rax, rsp, rbp] = [Register::RAX, Register::RSP, Register::RBP].map(Operand::Register);
    let used = CALLEE_SAVED.into_iter().filter(|&register| body.has_used(register));
    let saved = Vec::from_iter(used.map(Operand::Register).chain((frame_bytes > 0).then_some(rbp)));
    let mut entry = Assembler::new();
    if is_windows {
        enter_from_windows(&mut entry);
    }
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
    entry.aim(onward, prologue_bytes(is_windows));

    saved.iter().rev().for_each(|&register| body.emit(Code::Pop_r64, &[register]));
    if is_windows {
        return_to_windows(&mut body);
    }
    // Without this, the SSE code that follows runs many times slower on Intel processors.
    body.emit(Code::VEX_Vzeroupper, &[]);
    body.emit(Code::Retnq, &[]);
    let (mut code, entry) = (body.finish(), entry.finish());
    code.bytes[..prologue_bytes(is_windows)][..entry.instruction_bytes]
        .copy_from_slice(&entry.bytes[..entry.instruction_bytes]);
    code
}
