//! The encodings of instructions, with zeros for their registers. Those of vectors are for four lanes of 32 bits.

/// Makes the lanes of arithmetic twice as wide.
pub const OF_64_BITS: u32 = 1 << 22;

pub const AND: u32 = 0x4e20_1c00;
pub const AND_NOT: u32 = 0x4e60_1c00;
pub const OR: u32 = 0x4ea0_1c00;
pub const XOR: u32 = 0x6e20_1c00;
pub const NOT: u32 = 0x6e20_5800;
/// The destination starts as the mask, as the value where that is clear, or as the one where it is set.
pub const SELECT: [u32; 3] = [0x6e60_1c00, 0x6ea0_1c00, 0x6ee0_1c00];

pub const SHIFT_LEFT_BY: u32 = 0x4f00_5400;
/// Unsigned, and signed.
pub const SHIFT_RIGHT_BY: [u32; 2] = [0x6f00_0400, 0x4f00_0400];
pub const ODD_LANES: u32 = 0x4e80_5800;
/// The low halves of two vectors, and the high ones.
pub const HALVES: [u32; 2] = [0x4ec0_3800, 0x4ec0_7800];
pub const PICK_BYTES: u32 = 0x4e00_0000;

pub mod float {
    pub const ADD: u32 = 0x4e20_d400;
    pub const SUB: u32 = 0x4ea0_d400;
    pub const MUL: u32 = 0x6e20_dc00;
    pub const DIV: u32 = 0x6e20_fc00;
    /// By a vector, and by one of its lanes.
    pub const MUL_ADD: [u32; 2] = [0x4e20_cc00, 0x4f80_1000];
    pub const DOT_BFLOATS: [u32; 2] = [0x6e40_fc00, 0x4f40_f000];
    pub const EQUAL: u32 = 0x4e20_e400;
    pub const AT_LEAST: u32 = 0x6e20_e400;
    pub const GREATER: u32 = 0x6ea0_e400;
    pub const ABS: u32 = 0x4ea0_f800;
    pub const NEGATE: u32 = 0x6ea0_f800;
    pub const SQRT: u32 = 0x6ea1_f800;
    pub const ROUND_TO_EVEN: u32 = 0x4e21_8800;
    pub const FLOOR: u32 = 0x4e21_9800;
    pub const CEIL: u32 = 0x4ea1_8800;
    pub const TRUNCATE: u32 = 0x4ea1_9800;
    pub const FROM_SIGNED: u32 = 0x4e21_d800;
    pub const TO_SIGNED: u32 = 0x4ea1_b800;
    /// From and to the low half of a register, which holds floats of half the width.
    pub const WIDEN: u32 = 0x0e21_7800;
    pub const NARROW: u32 = 0x0e21_6800;
}

pub mod integer {
    pub const ADD: u32 = 0x4ea0_8400;
    pub const SUB: u32 = 0x6ea0_8400;
    pub const MUL: u32 = 0x4ea0_9c00;
    pub const NEGATE: u32 = 0x6ea0_b800;
    pub const EQUAL: u32 = 0x6ea0_8c00;
    /// These are unsigned, and signed.
    pub const MAX: [u32; 2] = [0x6ea0_6400, 0x4ea0_6400];
    pub const MIN: [u32; 2] = [0x6ea0_6c00, 0x4ea0_6c00];
    pub const GREATER: [u32; 2] = [0x6ea0_3400, 0x4ea0_3400];
    pub const AT_LEAST: [u32; 2] = [0x6ea0_3c00, 0x4ea0_3c00];
    /// To the right if the amount is negative.
    pub const SHIFT: [u32; 2] = [0x6ea0_4400, 0x4ea0_4400];
    pub const ADD_NEIGHBOURS: u32 = 0x4ea0_bc00;
    pub const GREATEST_LANE: u32 = 0x6eb0_a800;
    /// By a vector, and by one of its lanes.
    pub const DOT_BYTES: [u32; 2] = [0x4e80_9400, 0x4f80_e000];
    pub const DOT_OCTETS: u32 = 0x4e80_a400;

    /// The whole signed products in the low or the high half of two vectors with lanes of so many bytes.
    pub fn long_products(bytes: usize, is_high: bool) -> u32 {
        0x0e20_c000 | u32::from(is_high) << 30 | bytes.ilog2() << 22
    }

    /// From lanes of so many bytes in the low half of a register.
    pub fn widen(bytes: usize, is_signed: bool) -> u32 {
        0x0f00_a400 | u32::from(!is_signed) << 29 | (8 * bytes as u32) << 16
    }

    /// To those.
    pub fn narrow(bytes: usize) -> u32 {
        0x0e21_2800 | bytes.ilog2() << 22
    }
}

/// On general registers.
pub mod word {
    pub const ADD: u32 = 0x8b00_0000;
    pub const SUB: u32 = 0xcb00_0000;
    pub const COMPARE: u32 = 0xeb00_0000;
    pub const AND: u32 = 0x8a00_0000;
    pub const OR: u32 = 0xaa00_0000;
    pub const XOR: u32 = 0xca00_0000;
    pub const MUL: u32 = 0x9b00_7c00;
    pub const MUL_HIGH_UNSIGNED: u32 = 0x9bc0_7c00;
    pub const DIV_UNSIGNED: u32 = 0x9ac0_0800;
    pub const DIV_SIGNED: u32 = 0x9ac0_0c00;
    pub const SHIFT_LEFT: u32 = 0x9ac0_2000;
    pub const SHIFT_RIGHT_UNSIGNED: u32 = 0x9ac0_2400;
    pub const SHIFT_RIGHT_SIGNED: u32 = 0x9ac0_2800;
    /// These take twelve bits, from bit 10 on. Register 31 is the stack pointer.
    pub const ADD_CONSTANT: u32 = 0x9100_0000;
    pub const SUB_CONSTANT: u32 = 0xd100_0000;
    pub const COMPARE_CONSTANT: u32 = 0xf100_0000;
    /// Shifts those bits by twelve.
    pub const IN_PAGES: u32 = 1 << 22;
    /// These take sixteen bits, from bit 5 on, and from bit 21 on which quarter they are.
    pub const SET_AMONG_ZEROS: u32 = 0xd280_0000;
    pub const CLEAR_AMONG_ONES: u32 = 0x9280_0000;
    pub const SET_QUARTER: u32 = 0xf280_0000;
    pub const OWN_ADDRESS: u32 = 0x1000_0000;
    pub const ONE_UNLESS_EQUAL: u32 = 0x9a9f_07e0;

    /// Shifts the second operand of `ADD` or `OR`.
    pub fn shifted(opcode: u32, amount: u32, is_right: bool) -> u32 {
        opcode | u32::from(is_right) << 22 | amount << 10
    }

    pub fn choose(condition: super::Condition) -> u32 {
        0x9a80_0000 | (condition as u32) << 12
    }
}

/// Moves of one lane, which each names by its size and its number.
pub mod lane {
    pub const SPLAT: u32 = 0x4e00_0400;
    pub const SPLAT_WORD: u32 = 0x4e00_0c00;
    pub const FROM_FIRST: u32 = 0x6e00_0400;
    pub const FROM_WORD: u32 = 0x4e00_1c00;

    pub fn at(opcode: u32, bytes: usize, lane: usize) -> u32 {
        opcode | (((2 * lane + 1) * bytes) as u32) << 16
    }

    /// Extends its sign.
    pub fn to_word(bytes: usize, lane: usize) -> u32 {
        at(if bytes == 8 { 0x4e00_3c00 } else { 0x4e00_2c00 }, bytes, lane)
    }

    /// For the second factor of a product.
    pub fn factor(opcode: u32, bytes: usize, lane: usize) -> u32 {
        let word = (lane * bytes / 4) as u32;
        opcode | word >> 1 << 11 | (word & 1) << 21
    }
}

/// The bytes of two vectors, from this one on.
pub fn bytes_from(first: usize) -> u32 {
    0x6e00_0000 | (first as u32) << 11
}

#[derive(Clone, Copy)]
pub enum Condition {
    Below = 3,
    Above = 8,
    Less = 11,
    Greater = 12,
}

/// Distances count instructions.
pub fn branch(distance: i32) -> u32 {
    0x1400_0000 | distance as u32 & 0x03ff_ffff
}

pub fn branch_if(condition: Condition, distance: i32) -> Option<u32> {
    (distance.abs() < 1 << 18)
        .then_some(0x5400_0000 | (distance as u32 & 0x7ffff) << 5 | condition as u32)
}

pub const RETURN: u32 = 0xd65f_03c0;
/// What a prefetch has in the place of a register.
pub const TO_SECOND_LEVEL: u32 = 2;

/// A load or a store, before the form of its address is chosen.
#[derive(Clone, Copy)]
pub struct Access {
    opcode: u32,
    pub bytes: usize,
}

impl Access {
    pub const STORE_WORD: Self = Self { opcode: 0xf800_0000, bytes: 8 };
    pub const PREFETCH: Self = Self { opcode: 0xf880_0000, bytes: 8 };

    /// Of the first bytes of a vector register.
    pub fn store(bytes: usize) -> Self {
        Self {
            opcode: 0x3c00_0000 | if bytes == 16 { 1 << 23 } else { bytes.ilog2() << 30 },
            bytes,
        }
    }

    /// Clears the others.
    pub fn load(bytes: usize) -> Self {
        Self { opcode: Self::store(bytes).opcode | 1 << 22, bytes }
    }

    pub fn load_word(bytes: usize, is_signed: bool) -> Self {
        let kind = if is_signed && bytes < 8 { 2 } else { 1 };
        Self { opcode: 0x3800_0000 | bytes.ilog2() << 30 | kind << 22, bytes }
    }

    /// `None` if no form holds the offset.
    pub fn at_offset(self, offset: i32) -> Option<u32> {
        let (count, rest) = (offset / self.bytes as i32, offset % self.bytes as i32);
        match offset {
            0.. if rest == 0 && count < 1 << 12 => {
                Some(self.opcode | 1 << 24 | (count as u32) << 10)
            }
            -256..256 => Some(self.opcode | (offset as u32 & 0x1ff) << 12),
            _ => None,
        }
    }

    /// The index counts bytes, or if it `is_scaled` whole accesses.
    pub fn at_index(self, is_scaled: bool) -> u32 {
        self.opcode | 0x0020_6800 | u32::from(is_scaled) << 12
    }
}
