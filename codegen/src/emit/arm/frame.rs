//! A kernel's entry and exit.

use super::MachineCode;
use super::assembler::{Assembler, FAR, POOL, SP, SPARE_WORD, SUMS, ZERO};
use super::opcodes::{self, Access, Condition, word};

/// These store two registers below the stack pointer and lower that: general ones, and the low halves of vectors.
const PUSH: [u32; 2] = [0xa9bf_03e0, 0x6dbf_03e0];
const POP: [u32; 2] = [0xa8c1_03e0, 0x6cc1_03e0];
/// The kind and the first of each pair that a callee must keep.
const SAVED: [(usize, u32); 7] =
    [(0, SUMS), (0, SUMS + 2), (0, POOL), (1, 8), (1, 10), (1, 12), (1, 14)];
const PAGE: i32 = 4096;

/// `body` needs a frame of so many bytes.
pub fn enclose(mut body: Assembler, frame_bytes: i32) -> MachineCode {
    let pair =
        |opcodes: [u32; 2], (kind, first): (usize, u32)| opcodes[kind] | (first + 1) << 10 | first;
    let (mut entry, frame_bytes) = (Assembler::default(), (frame_bytes + 15) / 16 * 16);
    entry.words.extend(SAVED.map(|saved| pair(PUSH, saved)));
    if frame_bytes >= PAGE {
        // Each page is touched, so that none can be on the far side of a guard.
        entry.add_constant(FAR, SP, 0);
        entry.add_constant(SPARE_WORD, SP, -(frame_bytes / PAGE * PAGE));
        let probe = entry.words.len();
        entry.add_constant(FAR, FAR, -PAGE);
        entry.add_constant(SP, FAR, 0);
        entry.access(Access::STORE_WORD, ZERO, FAR, 0);
        entry.op(word::COMPARE, ZERO, FAR, SPARE_WORD);
        entry.jump_back(Condition::Above, probe);
    }
    if frame_bytes > 0 {
        entry.add_constant(SP, SP, -(frame_bytes % PAGE));
        body.add_constant(SP, SP, frame_bytes);
    }
    body.words
        .extend(SAVED.into_iter().rev().map(|saved| pair(POP, saved)).chain([opcodes::RETURN]));

    // Two additions reach the constants.
    let (own, count) = (entry.words.len(), entry.words.len() + 3 + body.words.len());
    let distance = (4 * (count.next_multiple_of(4) - own)) as u32;
    assert!(distance < 1 << 24, "no kernel is so long");
    entry.words.push(word::OWN_ADDRESS | POOL);
    entry.unary(word::ADD_CONSTANT | word::IN_PAGES | distance >> 12 << 10, POOL, POOL);
    entry.unary(word::ADD_CONSTANT | (distance & 0xfff) << 10, POOL, POOL);

    let mut bytes =
        Vec::from_iter(entry.words.iter().chain(&body.words).flat_map(|word| word.to_le_bytes()));
    bytes.resize(4 * count.next_multiple_of(4), 0);
    bytes.extend(body.pool);
    MachineCode { bytes, instruction_bytes: 4 * count }
}
