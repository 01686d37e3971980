//! Collects instructions, and the constants that follow them.

use rustc_hash::FxHashMap;

use super::opcodes::{self, Access, Condition, word};
use crate::kernel::Val;

/// Holds an offset that is too large for its instruction, and otherwise anything.
pub const FAR: u32 = 16;
pub const SPARE_WORD: u32 = 17;
/// The first of those that hold [`Assembler::sums`].
pub const SUMS: u32 = 19;
pub const POOL: u32 = 23;
/// Which of the two it is depends on the instruction.
pub const SP: u32 = 31;
pub const ZERO: u32 = 31;
pub const SPARE_VECTOR: u32 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Word(u32),
    Vector(u32),
    /// A base and an offset.
    Memory(u32, i32),
}

impl Place {
    pub fn number(self) -> u32 {
        match self {
            Self::Word(number) | Self::Vector(number) => number,
            Self::Memory(..) => unreachable!("it has been put in a register"),
        }
    }
}

/// No instruction takes both an index and an offset.
#[derive(Clone, Copy)]
pub enum Memory {
    Offset(u32, i32),
    Indexed { base: u32, index: u32, is_scaled: bool },
}

#[derive(Default)]
pub struct Assembler {
    pub words: Vec<u32>,
    pub pool: Vec<u8>,
    pool_offsets: FxHashMap<Vec<u8>, i32>,
    /// The bases, indices and scales that have been added up since the last label.
    pub sums: [Option<(Val, Val, u8)>; 4],
    pub oldest_sum: usize,
    /// The products whose second factor is one lane.
    pub lanes: FxHashMap<Val, usize>,
}

impl Assembler {
    pub fn new(lanes: FxHashMap<Val, usize>) -> Self {
        Self { lanes, ..Self::default() }
    }

    pub fn op(&mut self, opcode: u32, destination: u32, first: u32, second: u32) {
        self.words.push(opcode | second << 16 | first << 5 | destination);
    }

    pub fn unary(&mut self, opcode: u32, destination: u32, source: u32) {
        self.op(opcode, destination, source, 0);
    }

    pub fn constant(&mut self, bytes: Vec<u8>) -> Place {
        let offset = self.pool_offsets.entry(bytes).or_insert_with_key(|bytes| {
            self.pool.resize(self.pool.len().next_multiple_of(bytes.len()), 0);
            self.pool.extend(bytes);
            (self.pool.len() - bytes.len()) as i32
        });
        Place::Memory(POOL, *offset)
    }

    pub fn set(&mut self, destination: u32, value: i32) {
        let (low, high) = (value as u32 & 0xffff, value as u32 >> 16);
        let (first, rest) = match value {
            0.. => (word::SET_AMONG_ZEROS | low << 5, 0),
            _ => (word::CLEAR_AMONG_ONES | (low ^ 0xffff) << 5, 0xffff),
        };
        self.words.push(first | destination);
        if high != rest {
            self.words.push(word::SET_QUARTER | 1 << 21 | high << 5 | destination);
        }
    }

    /// Of up to 24 bits.
    pub fn add_constant(&mut self, destination: u32, mut source: u32, value: i32) {
        let opcode = if value < 0 { word::SUB_CONSTANT } else { word::ADD_CONSTANT };
        let (pages, rest) = (value.unsigned_abs() >> 12, value.unsigned_abs() & 0xfff);
        assert!(pages < 1 << 12, "{value} is too large");
        if pages > 0 {
            self.unary(opcode | word::IN_PAGES | pages << 10, destination, source);
            source = destination;
        }
        if rest > 0 || pages == 0 {
            self.unary(opcode | rest << 10, destination, source);
        }
    }

    pub fn access(&mut self, access: Access, register: u32, base: u32, offset: i32) {
        match access.at_offset(offset) {
            Some(opcode) => self.unary(opcode, register, base),
            None => {
                self.set(FAR, offset);
                self.op(access.at_index(false), register, base, FAR);
            }
        }
    }

    /// Only memory without an index can be reached `further` on.
    pub fn reach(&mut self, access: Access, register: u32, memory: Memory, further: usize) {
        match memory {
            Memory::Offset(base, offset) => {
                self.access(access, register, base, offset + further as i32)
            }
            Memory::Indexed { base, index, is_scaled } => {
                self.op(access.at_index(is_scaled), register, base, index)
            }
        }
    }

    /// Returns the position of a jump that is still to be aimed, and reaches any distance.
    pub fn jump_unless(&mut self, condition: Condition) -> usize {
        self.words.extend(opcodes::branch_if(condition, 2).into_iter().chain([0]));
        self.words.len() - 1
    }

    pub fn jump_back(&mut self, condition: Condition, label: usize) {
        let distance = label as i32 - self.words.len() as i32;
        match opcodes::branch_if(condition, distance) {
            Some(near) => self.words.push(near),
            None => {
                self.jump_unless(condition);
                self.words.pop();
                self.words.extend([opcodes::branch(2), opcodes::branch(distance - 2)]);
            }
        }
    }
}
