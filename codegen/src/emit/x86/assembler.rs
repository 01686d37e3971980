//! Encodes instructions, and keeps the constants that follow them.

use iced_x86::{Code, Encoder, Instruction, OpKind, Register};
use rustc_hash::FxHashMap;

use super::MachineCode;
use crate::kernel::Val;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Memory {
        base: Register,
        index: Register,
        scale: u8,
        offset: i32,
    },
    /// An offset among the constants.
    Pool(u32),
    Byte(u8),
    /// An immediate that is sign-extended to 64 bits.
    Word(i32),
}

impl Operand {
    pub fn stack(offset: i32) -> Self {
        Self::at(Register::RSP, offset)
    }

    pub fn at(base: Register, offset: i32) -> Self {
        Self::Memory { base, index: Register::None, scale: 1, offset }
    }

    /// A vector register, seen as `bytes` wide.
    pub fn vector(number: u8, bytes: usize) -> Self {
        let first = match bytes {
            ..=16 => Register::XMM0,
            17..=32 => Register::YMM0,
            _ => Register::ZMM0,
        };
        Self::Register(first + u32::from(number))
    }

    /// The same place, seen as `bytes` wide.
    pub fn resized(self, bytes: usize) -> Self {
        match self {
            Self::Register(register)
                if register >= Register::XMM0 && register <= Register::ZMM31 =>
            {
                Self::vector(((register as u32 - Register::XMM0 as u32) % 32) as u8, bytes)
            }
            other => other,
        }
    }

    /// The low half of a 64-bit general register.
    pub fn low_half(self) -> Self {
        match self {
            Self::Register(register) => {
                Self::Register(Register::EAX + (register as u32 - Register::RAX as u32))
            }
            other => other,
        }
    }

    pub fn advanced(self, bytes: usize) -> Self {
        match self {
            Self::Memory { base, index, scale, offset } => {
                Self::Memory { base, index, scale, offset: offset + bytes as i32 }
            }
            other => other,
        }
    }

    pub fn is_register(self) -> bool {
        matches!(self, Self::Register(_))
    }
}

/// What an AVX-512 instruction does with the lanes that `k1` leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    None,
    Keep,
    Zero,
    /// Keeps those that another register leaves out.
    KeepBy(Register),
}

struct PoolUse {
    displacement_end: usize,
    instruction_end: usize,
    offset: u32,
}

pub struct Assembler {
    /// The constant in `k1`, if it is known to hold one.
    pub k1: Option<u64>,
    /// The last value in each of AVX-512's mask registers from `k2` on. They are never spilled.
    pub masks: [Option<Val>; 6],
    pub division_slots: Option<[Operand; 3]>,
    encoder: Encoder,
    length: usize,
    pool: Vec<u8>,
    pool_offsets: FxHashMap<Vec<u8>, u32>,
    pool_uses: Vec<PoolUse>,
    /// Each is the end of a 32-bit field and its value.
    patches: Vec<(usize, i32)>,
    /// A bit for each general register that an instruction has as an operand.
    used: u16,
}

const BREAKPOINT: u8 = 0xCC;

/// That of a general register, in any of its widths from 16 bits.
fn bit(register: Register) -> u16 {
    let is_general = (Register::AX..=Register::R15).contains(&register);
    if is_general { 1 << ((register as u32 - Register::AX as u32) % 16) } else { 0 }
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            k1: None,
            masks: [None; _],
            division_slots: None,
            encoder: Encoder::new(64),
            length: 0,
            pool: Vec::new(),
            pool_offsets: FxHashMap::default(),
            pool_uses: Vec::new(),
            patches: Vec::new(),
            used: 0,
        }
    }

    pub fn reserve(&mut self, bytes: usize) {
        (0..bytes).for_each(|_| self.encoder.write_u8(BREAKPOINT));
        self.length += bytes;
    }

    pub fn has_used(&self, register: Register) -> bool {
        self.used & bit(register) != 0
    }

    /// A position that a jump may lead to.
    pub fn here(&mut self) -> usize {
        self.k1 = None;
        self.length
    }

    pub fn constant(&mut self, bytes: Vec<u8>) -> Operand {
        Operand::Pool(*self.pool_offsets.entry(bytes).or_insert_with_key(|bytes| {
            let offset = self.pool.len().next_multiple_of(bytes.len());
            self.pool.resize(offset, 0);
            self.pool.extend(bytes);
            offset as u32
        }))
    }

    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.emit_masked(code, operands, Masking::None);
    }

    pub fn emit_masked(&mut self, code: Code, operands: &[Operand], masking: Masking) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        if masking != Masking::None {
            instruction.set_op_mask(if let Masking::KeepBy(mask) = masking {
                mask
            } else {
                Register::K1
            });
            instruction.set_zeroing_masking(masking == Masking::Zero);
        }
        if operands.first() == Some(&Operand::Register(Register::K1)) {
            self.k1 = None;
        }
        let mut pool_offset = None;
        for (position, &operand) in (0..).zip(operands) {
            let kind = match operand {
                Operand::Register(register) => {
                    self.used |= bit(register);
                    instruction.set_op_register(position, register);
                    OpKind::Register
                }
                Operand::Memory { base, index, scale, offset } => {
                    instruction.set_memory_base(base);
                    instruction.set_memory_index(index);
                    instruction.set_memory_index_scale(scale.into());
                    instruction.set_memory_displacement64(i64::from(offset) as u64);
                    instruction.set_memory_displ_size(u32::from(offset != 0));
                    OpKind::Memory
                }
                Operand::Pool(offset) => {
                    pool_offset = Some(offset);
                    instruction.set_memory_base(Register::RIP);
                    instruction.set_memory_displ_size(8);
                    OpKind::Memory
                }
                Operand::Byte(byte) => {
                    instruction.set_immediate8(byte);
                    OpKind::Immediate8
                }
                Operand::Word(word) => {
                    instruction.set_immediate32to64(word.into());
                    OpKind::Immediate32to64
                }
            };
            instruction.set_op_kind(position, kind);
        }
        let start = self.encode(&instruction);
        if let Some(offset) = pool_offset {
            let displacement_end =
                start + self.encoder.get_constant_offsets().displacement_offset() + 4;
            self.pool_uses.push(PoolUse { displacement_end, instruction_end: self.length, offset });
        }
    }

    /// Returns where the instruction starts.
    fn encode(&mut self, instruction: &Instruction) -> usize {
        let length = self
            .encoder
            .encode(instruction, 0)
            .unwrap_or_else(|error| panic!("{:?}: {error}", instruction.code()));
        self.length += length;
        self.length - length
    }

    /// Emits a jump that [`Self::aim`] gives its target.
    pub fn jump(&mut self, code: Code) -> usize {
        self.encode(&Instruction::with_branch(code, 0).expect("the code is a near branch"));
        self.length
    }

    pub fn aim(&mut self, jump: usize, target: usize) {
        self.patch(jump, target as i32 - jump as i32);
    }

    /// Sets the 32-bit field that ends at `end`.
    fn patch(&mut self, end: usize, value: i32) {
        self.patches.push((end, value));
    }

    pub fn finish(mut self) -> MachineCode {
        let mut bytes = self.encoder.take_buffer();
        bytes.resize(self.length.next_multiple_of(64), BREAKPOINT);
        let pool_start = bytes.len();
        bytes.extend(&self.pool);
        let displacements = self.pool_uses.iter().map(|pool_use| {
            (
                pool_use.displacement_end,
                (pool_start + pool_use.offset as usize - pool_use.instruction_end) as i32,
            )
        });
        for (end, value) in displacements.chain(self.patches) {
            bytes[end - 4..end].copy_from_slice(&value.to_le_bytes());
        }
        MachineCode { bytes, instruction_bytes: self.length }
    }
}
