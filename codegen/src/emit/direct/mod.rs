//! What our own emitters share. They write a kernel in one pass, and allocate registers as they go.
//!
//! They take whole kernels, outer loops included: the IR then needs no boundary inside a kernel, and a
//! kernel costs no Cranelift function as well. The code calls nothing and needs no relocation.

mod liveness;
mod loops;
mod registers;

use liveness::Liveness;
use machine::Capabilities;
use registers::Registers;
pub use registers::{FIRST_VECTOR, Reg};

use crate::kernel::{Block, For, Kernel, Statement, Ty, Val};

pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Constants follow the instructions.
    pub instruction_bytes: usize,
}

/// An assembler, and what the allocator needs of its instructions.
pub trait Isa: Sized {
    /// A register or memory.
    type Place: Copy + PartialEq;
    /// How many general registers values may take. The first three bring the parameters.
    const WORD_REGISTERS: usize;

    fn register(reg: Reg, size: usize) -> Self::Place;
    fn stack(offset: i32) -> Self::Place;
    fn is_register(place: Self::Place) -> bool;
    /// Whether they are one place, at whatever sizes.
    fn overlap(a: Self::Place, b: Self::Place) -> bool;
    fn pool(&mut self, bytes: Vec<u8>) -> Self::Place;
    /// Whether the value is in a register that the allocator does not manage.
    fn holds(&self, _: Val) -> bool {
        false
    }

    /// A position that may be jumped to.
    fn label(&mut self) -> usize;
    fn aim_at(&mut self, jump: usize, label: usize);

    /// At most one of the places is memory.
    fn transfer(e: &mut Emitter<Self>, to: Self::Place, from: Self::Place, size: usize);
    /// The register of a size that belongs to no value.
    fn temporary(e: &Emitter<Self>, size: usize) -> Self::Place;
    /// Any but a loop.
    fn statement(e: &mut Emitter<Self>, statement: &Statement);
    /// Takes `amount` from the counter.
    fn hold_back(e: &mut Emitter<Self>, counter: Val, amount: Val);
    /// Adds one to the counter, and jumps to `top` unless it has reached its end. No value changes its place.
    fn repeat(e: &mut Emitter<Self>, statement: &For, top: usize);
    /// A jump for a counter that starts at its end. No value changes its place.
    fn skip(e: &mut Emitter<Self>, statement: &For) -> usize;
}

pub struct Emitter<'e, I> {
    pub asm: I,
    pub kernel: &'e Kernel,
    pub capabilities: Capabilities,
    pub liveness: &'e Liveness,
    pub registers: Registers,
    /// The number of the current statement, as [`Liveness`] counts.
    position: u32,
}

/// Adds a kernel's body, and returns the size of the frame that it needs.
pub fn emit<I: Isa>(asm: I, kernel: &Kernel, capabilities: Capabilities) -> (I, i32) {
    let (liveness, registers) =
        (&Liveness::new(kernel), Registers::new(kernel, capabilities, I::WORD_REGISTERS));
    let mut emitter = Emitter { asm, kernel, capabilities, liveness, registers, position: 0 };
    emitter.block(&kernel.body);
    (emitter.asm, emitter.registers.frame_bytes())
}

impl<I: Isa> Emitter<'_, I> {
    /// The size of the register that holds a vector.
    pub fn width(&self, value: Val) -> usize {
        (self.kernel.lanes * self.kernel.ty(value).bytes()).max(16)
    }

    /// The size of a value in its register or slot.
    pub fn size(&self, value: Val) -> usize {
        if self.kernel.ty(value) == Ty::Index { 8 } else { self.width(value) }
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            self.position += 1;
            match statement {
                Statement::For(statement) => self.for_loop(statement),
                _ => I::statement(self, statement),
            }
            self.end_statement();
        }
    }
}
