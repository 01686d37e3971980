//! The NEON emitter: vector kernels for AArch64.
//!
//! Cranelift has no product of bytes by one lane, no conversion of f16 and no prefetch, and is too slow at
//! compiling for loops to be unrolled.
//!
//! Values take `x0` to `x15` and `v0` to `v30`. With two lanes, 32-bit values fill the low half of a register
//! and the other half means nothing.

mod arithmetic;
mod assembler;
mod by_lane;
mod cast;
mod frame;
mod memory;
mod opcodes;
mod words;

use assembler::{Assembler, Place, SP, SPARE_VECTOR, SPARE_WORD};
use machine::Capabilities;
use opcodes::{Access, Condition};

use super::direct::{self, FIRST_VECTOR, Isa, MachineCode, Reg};
use crate::kernel::{For, Kernel, Statement, Ty, Val};

type Emitter<'e> = direct::Emitter<'e, Assembler>;

pub fn emit(kernel: &Kernel, capabilities: Capabilities) -> MachineCode {
    let (kernel, lanes) = by_lane::gather(kernel);
    let (body, frame_bytes) = direct::emit(Assembler::new(lanes), &kernel, capabilities);
    frame::enclose(body, frame_bytes)
}

pub fn disassembly(code: &MachineCode) -> String {
    use yaxpeax_arch::{Decoder, U8Reader};
    let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
    let line = |(number, &word): (usize, &[u8; 4])| {
        let text = decoder.decode(&mut U8Reader::new(&word)).map(|own| own.to_string());
        let text = text.unwrap_or_else(|_| newer_product(u32::from_le_bytes(word)));
        format!("{:6x}  {text}\n", 4 * number)
    };
    code.bytes[..code.instruction_bytes].as_chunks().0.iter().enumerate().map(line).collect()
}

/// The products that the decoder does not know.
fn newer_product(word: u32) -> String {
    let [d, n, m] = [0, 5, 16].map(|first| word >> first & 31);
    let (opcode, [by_vector, by_lane]) = (word & !0x001f_03ff, opcodes::float::DOT_BFLOATS);
    match (0..4).find(|&lane| opcode == opcodes::lane::factor(by_lane, 4, lane)) {
        Some(lane) => format!("bfdot v{d}.4s, v{n}.8h, v{m}.2h[{lane}]"),
        _ if opcode == by_vector => format!("bfdot v{d}.4s, v{n}.8h, v{m}.8h"),
        _ if opcode == opcodes::integer::DOT_OCTETS => format!("smmla v{d}.4s, v{n}.16b, v{m}.16b"),
        _ => format!(".inst {word:#010x}"),
    }
}

impl Isa for Assembler {
    type Place = Place;
    const WORD_REGISTERS: usize = 16;

    fn register(reg: Reg, _: usize) -> Place {
        reg.checked_sub(FIRST_VECTOR)
            .map_or(Place::Word(reg as u32), |own| Place::Vector(own as u32))
    }

    fn stack(offset: i32) -> Place {
        Place::Memory(SP, offset)
    }

    fn is_register(place: Place) -> bool {
        !matches!(place, Place::Memory(..))
    }

    fn overlap(a: Place, b: Place) -> bool {
        a == b
    }

    fn pool(&mut self, bytes: Vec<u8>) -> Place {
        self.constant(bytes)
    }

    fn label(&mut self) -> usize {
        self.sums = Default::default();
        self.words.len()
    }

    fn aim_at(&mut self, jump: usize, label: usize) {
        self.words[jump] = opcodes::branch(label as i32 - jump as i32);
    }

    fn transfer(e: &mut Emitter, to: Place, from: Place, size: usize) {
        let is_word = size == 8;
        let (load, store) = if is_word {
            (Access::load_word(8, false), Access::STORE_WORD)
        } else {
            (Access::load(16), Access::store(16))
        };
        match (to, from) {
            (Place::Memory(base, offset), _) => e.asm.access(store, from.number(), base, offset),
            (_, Place::Memory(base, offset)) => e.asm.access(load, to.number(), base, offset),
            _ if is_word => e.asm.add_constant(to.number(), from.number(), 0),
            _ => e.asm.op(opcodes::OR, to.number(), from.number(), from.number()),
        }
    }

    fn temporary(_: &Emitter, size: usize) -> Place {
        if size == 8 { Place::Word(SPARE_WORD) } else { Place::Vector(SPARE_VECTOR) }
    }

    fn statement(e: &mut Emitter, statement: &Statement) {
        match *statement {
            Statement::Define(value) if e.kernel.ty(value) == Ty::Index => e.define_word(value),
            Statement::Define(value) => e.define_vector(value),
            Statement::Store { address, storage, count, value } => {
                e.store(address, storage, count, value)
            }
            Statement::Prefetch(address) => {
                let memory = e.memory(address, Access::PREFETCH, true);
                e.asm.reach(Access::PREFETCH, opcodes::TO_SECOND_LEVEL, memory, 0);
            }
            _ => unreachable!("no kernel for NEON has it"),
        }
    }

    fn hold_back(e: &mut Emitter, counter: Val, amount: Val) {
        let [counter, amount] = e.read([counter, amount]);
        e.asm.op(opcodes::word::SUB, counter, counter, amount);
    }

    fn repeat(e: &mut Emitter, statement: &For, top: usize) {
        let place = e.anywhere(statement.counter);
        let counter = e.word_or(statement.counter, SPARE_WORD);
        e.asm.add_constant(counter, counter, 1);
        e.copy(place, Place::Word(counter), 8);
        e.compare_words(counter, statement.end);
        e.asm.jump_back(Condition::Less, top);
    }

    fn skip(e: &mut Emitter, statement: &For) -> usize {
        let counter = e.word_or(statement.counter, SPARE_WORD);
        e.compare_words(counter, statement.end);
        e.asm.jump_unless(Condition::Less)
    }
}

impl Emitter<'_> {
    /// The numbers of the registers that these are put in.
    fn read<const N: usize>(&mut self, values: [Val; N]) -> [u32; N] {
        values.iter().for_each(|&value| _ = self.anywhere(value));
        values.map(|value| self.in_register(value).number())
    }

    /// The register for a result that is written only after every operand has been read.
    fn written(&mut self, value: Val) -> u32 {
        self.destination(value).number()
    }

    /// The bit that gives an instruction lanes of this value's width.
    fn sized(&self, opcode: u32, value: Val) -> u32 {
        if self.kernel.ty(value).bytes() == 8 { opcode | opcodes::OF_64_BITS } else { opcode }
    }
}
