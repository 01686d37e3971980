//! Arithmetic on vectors.

use super::assembler::{FAR, SPARE_VECTOR, SPARE_WORD};
use super::opcodes::{self, float, integer, lane};
use super::{Emitter, words};
use crate::kernel::{Binary, Condition, Inst, Ty, Unary, Val};

impl Emitter<'_> {
    pub(super) fn define_vector(&mut self, value: Val) {
        match *self.kernel.inst(value) {
            Inst::Unary(op, x) => self.unary(value, op, x),
            Inst::Binary(op, x, y) => self.binary(value, op, x, y),
            Inst::Compare(condition, x, y) => self.compare(value, condition, x, y),
            Inst::Select(mask, x, y) => self.select(value, mask, x, y),
            Inst::Fma(x, y, sum) => self.accumulate(value, float::MUL_ADD, [x, y, sum]),
            Inst::DotBytes(x, y, sum) => self.accumulate(value, integer::DOT_BYTES, [x, y, sum]),
            Inst::DotBfloats(x, y, sum) => self.accumulate(value, float::DOT_BFLOATS, [x, y, sum]),
            Inst::DotOctets(x, y, sum) => {
                self.accumulate(value, [integer::DOT_OCTETS; 2], [x, y, sum])
            }
            Inst::DotPairs(x, y, sum) => {
                let [x, y, sum] = self.read([x, y, sum]);
                let destination = self.long_products(value, 2, [x, y], integer::ADD_NEIGHBOURS);
                self.asm.op(integer::ADD, destination, destination, sum);
            }
            Inst::Cast(cast, x) => self.cast(value, cast, x),
            Inst::Permute(x, ref order) => self.permute(value, x, order),
            Inst::Load(address, storage, span) => self.load(value, address, storage, span),
            ref other => unreachable!("{other:?} is no statement on NEON's vectors"),
        }
    }

    fn unary(&mut self, value: Val, op: Unary, x: Val) {
        let opcode = match op {
            Unary::Abs => float::ABS,
            Unary::Negate => float::NEGATE,
            Unary::Sqrt => float::SQRT,
            Unary::Floor => float::FLOOR,
            Unary::Ceil => float::CEIL,
            Unary::Truncate => float::TRUNCATE,
            Unary::RoundToEven => float::ROUND_TO_EVEN,
            Unary::RoundToHalf => return self.chain(value, &[float::NARROW, float::WIDEN], x),
            Unary::PopCount | Unary::LeadingZeros => unreachable!("only scalars have it"),
        };
        self.chain(value, &[self.sized(opcode, value)], x);
    }

    fn binary(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let ty = self.kernel.ty(value);
        let either =
            |float, integer| self.sized(if ty.is_float() { float } else { integer }, value);
        let opcode = match op {
            Binary::DivSigned | Binary::DivUnsigned => return self.in_words(value, op, x, y),
            Binary::Mul if ty == Ty::I64 => return self.in_words(value, op, x, y),
            Binary::ShiftLeft | Binary::ShiftRightSigned | Binary::ShiftRightUnsigned => {
                return self.shift(value, op, x, y);
            }
            Binary::MulHighSigned => {
                let factors = self.read([x, y]);
                self.long_products(value, 4, factors, opcodes::ODD_LANES);
                return;
            }
            // The instructions for the least and the greatest treat NaN and zeros otherwise.
            Binary::PickLess | Binary::PickGreater => {
                let ([x, y], destination) = (self.read([x, y]), self.fresh(value).number());
                let (greater, less) = if op == Binary::PickLess { (y, x) } else { (x, y) };
                self.asm.op(self.sized(float::GREATER, value), destination, greater, less);
                return self.asm.op(opcodes::SELECT[0], destination, x, y);
            }
            Binary::Add => either(float::ADD, integer::ADD),
            Binary::Sub => either(float::SUB, integer::SUB),
            Binary::Mul => either(float::MUL, integer::MUL),
            Binary::Div => self.sized(float::DIV, value),
            Binary::LowHalves => opcodes::HALVES[0],
            Binary::HighHalves => opcodes::HALVES[1],
            Binary::And => opcodes::AND,
            Binary::AndNot => opcodes::AND_NOT,
            Binary::Or => opcodes::OR,
            Binary::Xor => opcodes::XOR,
            Binary::MinUnsigned | Binary::MinSigned => {
                integer::MIN[usize::from(op == Binary::MinSigned)]
            }
            Binary::MaxUnsigned | Binary::MaxSigned => {
                integer::MAX[usize::from(op == Binary::MaxSigned)]
            }
            Binary::ShuffleBytes
            | Binary::PackHalvesSigned
            | Binary::PackHalvesUnsigned
            | Binary::PackBytesSigned
            | Binary::PackBytesUnsigned
            | Binary::MulEven
            | Binary::MulHighUnsigned => {
                unreachable!("NEON's vectors have no {op:?}")
            }
        };
        let ([x, y], destination) = (self.read([x, y]), self.written(value));
        self.asm.op(opcode, destination, x, y);
    }

    /// Takes 64-bit lanes through general registers.
    fn in_words(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let ([x, y], destination) = (self.read([x, y]), self.written(value));
        for number in 0..2 {
            self.asm.unary(lane::to_word(8, number), SPARE_WORD, x);
            self.asm.unary(lane::to_word(8, number), FAR, y);
            self.asm.op(words::opcode(op), SPARE_WORD, SPARE_WORD, FAR);
            self.asm.unary(lane::at(lane::FROM_WORD, 8, number), destination, SPARE_WORD);
        }
    }

    /// Joins the two vectors of whole products, in a register that no operand is in.
    fn long_products(&mut self, value: Val, bytes: usize, [x, y]: [u32; 2], join: u32) -> u32 {
        let destination = self.fresh(value).number();
        self.asm.op(integer::long_products(bytes, false), SPARE_VECTOR, x, y);
        self.asm.op(integer::long_products(bytes, true), destination, x, y);
        self.asm.op(join, destination, SPARE_VECTOR, destination);
        destination
    }

    fn shift(&mut self, value: Val, op: Binary, x: Val, amount: Val) {
        let (bits, is_signed) =
            (self.kernel.ty(value).bits(), usize::from(op == Binary::ShiftRightSigned));
        if let Some(amount) = self.kernel.constant(amount).map(|amount| amount as u32 % bits) {
            let opcode = match op == Binary::ShiftLeft || amount == 0 {
                true => opcodes::SHIFT_LEFT_BY | (bits + amount) << 16,
                false => opcodes::SHIFT_RIGHT_BY[is_signed] | (2 * bits - amount) << 16,
            };
            return self.chain(value, &[opcode], x);
        }
        let ([x, mut amount], destination) = (self.read([x, amount]), self.written(value));
        if op != Binary::ShiftLeft {
            self.asm.unary(self.sized(integer::NEGATE, value), SPARE_VECTOR, amount);
            amount = SPARE_VECTOR;
        }
        self.asm.op(self.sized(integer::SHIFT[is_signed], value), destination, x, amount);
    }

    fn compare(&mut self, value: Val, condition: Condition, x: Val, y: Val) {
        let is_signed =
            usize::from(!matches!(condition, Condition::LtUnsigned | Condition::LeUnsigned));
        let opcodes = match self.kernel.ty(x).is_float() {
            true => [float::EQUAL, float::GREATER, float::AT_LEAST],
            false => [integer::EQUAL, integer::GREATER[is_signed], integer::AT_LEAST[is_signed]],
        };
        let [equal, greater, at_least] = opcodes.map(|opcode| self.sized(opcode, x));
        let ([x, y], destination) = (self.read([x, y]), self.written(value));
        match condition {
            Condition::Eq | Condition::Ne => self.asm.op(equal, destination, x, y),
            Condition::Lt | Condition::LtUnsigned => self.asm.op(greater, destination, y, x),
            Condition::Le | Condition::LeUnsigned => self.asm.op(at_least, destination, y, x),
            Condition::Unordered if x == y => self.asm.op(equal, destination, x, x),
            Condition::Unordered => {
                self.asm.op(greater, SPARE_VECTOR, x, y);
                self.asm.op(at_least, destination, y, x);
                self.asm.op(opcodes::OR, destination, destination, SPARE_VECTOR);
            }
        }
        if matches!(condition, Condition::Ne | Condition::Unordered) {
            self.asm.unary(opcodes::NOT, destination, destination);
        }
    }

    /// Overwrites whichever operand is not needed again.
    fn select(&mut self, value: Val, mask: Val, x: Val, y: Val) {
        let [set, on_true, on_false] = self.read([mask, x, y]);
        let ways = [(y, 1, on_true, set), (x, 2, on_false, set), (mask, 0, on_true, on_false)];
        let (start, form, first, second) =
            ways.into_iter().find(|way| self.dies_here(way.0)).unwrap_or(ways[0]);
        let destination = self.starting_as(value, start).number();
        self.asm.op(opcodes::SELECT[form], destination, first, second);
    }

    fn accumulate(&mut self, value: Val, [by_vector, by_lane]: [u32; 2], [x, y, sum]: [Val; 3]) {
        let bytes = self.kernel.ty(value).bytes();
        let opcode = self
            .asm
            .lanes
            .get(&value)
            .map_or(by_vector, |&number| lane::factor(by_lane, bytes, number));
        self.anywhere(sum);
        let ([x, y], destination) = (self.read([x, y]), self.starting_as(value, sum).number());
        self.asm.op(self.sized(opcode, value), destination, x, y);
    }
}
