//! The wide emitter: kernels as AVX2 or AVX-512 code, in one pass.
//!
//! It takes whole kernels, outer loops included: the IR then needs no boundary inside a kernel, and a
//! kernel costs no Cranelift function as well.
//!
//! Both instruction sets keep masks in vector registers, save that AVX-512 leaves a comparison that
//! only selects in a mask register. The code follows the System V convention, calls nothing and
//! needs no relocation.

mod arithmetic;
mod assembler;
mod cast;
mod division;
mod forms;
mod frame;
mod liveness;
mod loops;
mod matrices;
mod memory;
mod registers;
mod words;

use assembler::{Assembler, Operand};
use iced_x86::{Code, Decoder, DecoderOptions};
use liveness::Liveness;
use machine::Capabilities;
use registers::Registers;

use crate::kernel::{Binary, Block, Inst, Kernel, Statement, Ty, Val};

pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Constants follow the instructions.
    pub instruction_bytes: usize,
}

impl MachineCode {
    pub fn disassembly(&self) -> String {
        let decoder = Decoder::new(64, &self.bytes[..self.instruction_bytes], DecoderOptions::NONE);
        decoder
            .into_iter()
            .filter(|instruction| instruction.code() != Code::Int3)
            .map(|instruction| format!("{:6x}  {instruction}\n", instruction.ip()))
            .collect()
    }
}

struct Emitter<'e> {
    asm: Assembler,
    kernel: &'e Kernel,
    capabilities: Capabilities,
    liveness: &'e Liveness,
    registers: Registers,
    /// The number of the current statement, as [`Liveness`] counts.
    position: u32,
    division_slots: Option<[Operand; 3]>,
}

pub fn emit(kernel: &Kernel, capabilities: Capabilities) -> MachineCode {
    let liveness = Liveness::new(kernel);
    let registers = Registers::new(kernel, capabilities);
    let mut emitter = Emitter {
        asm: Assembler::new(),
        kernel,
        capabilities,
        liveness: &liveness,
        registers,
        position: 0,
        division_slots: None,
    };
    emitter.asm.reserve(frame::PROLOGUE_BYTES);
    emitter.block(&kernel.body);
    frame::enclose(emitter.asm, emitter.registers.frame_bytes())
}

impl Emitter<'_> {
    fn is_avx512(&self) -> bool {
        self.capabilities.contains(Capabilities::AVX512)
    }

    /// The size of the register that holds a vector.
    fn width(&self, value: Val) -> usize {
        self.kernel.lanes * self.kernel.ty(value).bytes()
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            self.position += 1;
            match *statement {
                Statement::Define(value)
                    if let Inst::Binary(op @ (Binary::DivSigned | Binary::DivUnsigned), x, y) =
                        *self.kernel.inst(value) =>
                {
                    self.divide(value, op, x, y)
                }
                Statement::Define(value) if self.kernel.ty(value) == Ty::Index => {
                    self.define_word(value)
                }
                Statement::Define(value) => self.define_vector(value),
                Statement::Store { address, storage, count, value } => {
                    self.store(address, storage, count, value)
                }
                Statement::MaskedStore { address, mask, value } => {
                    self.masked_store(address, mask, value)
                }
                Statement::Prefetch(address) => {
                    let memory = self.memory(address);
                    self.asm.emit(Code::Prefetcht1_m8, &[memory]);
                }
                Statement::Matrix(op) => self.matrix_op(op),
                Statement::For(ref statement) => self.for_loop(statement),
                Statement::While(_) | Statement::Switch(_) | Statement::Call(..) => {
                    unreachable!("only procedures have it")
                }
            }
            self.end_statement();
        }
    }
}
