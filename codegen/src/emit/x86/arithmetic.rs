//! Arithmetic on vectors.

use iced_x86::Code;
use machine::Capabilities;

use super::Emitter;
use super::K1;
use super::assembler::{Masking, Operand};
use super::forms::{self, ByWidth, Form};
use crate::kernel::{Binary, Cast, Condition, Inst, Ty, Unary, Val};

impl Emitter<'_> {
    pub(super) fn define_vector(&mut self, value: Val) {
        match *self.kernel.inst(value) {
            Inst::Unary(op, x) => self.unary(value, op, x),
            Inst::Binary(op, x, y) => self.binary(value, op, x, y),
            Inst::Compare(condition, x, y) => self.compare(value, condition, x, y),
            Inst::Select(mask, x, y) => self.select(value, mask, x, y),
            Inst::Fma(x, y, z) => self.fma(value, x, y, z),
            Inst::DotPairs(x, y, sum) => self.dot_pairs(value, x, y, sum),
            Inst::DotBytes(x, y, sum) => self.accumulate(value, forms::ACCUMULATE_BYTES, x, y, sum),
            Inst::DotHalves(x, y, sum) => {
                self.multiply_then_add(value, [forms::MUL_ADD_BYTES, forms::ADD_HALVES], x, y, sum)
            }
            Inst::DotBfloats(x, y, sum) => {
                self.accumulate(value, forms::ACCUMULATE_BFLOATS, x, y, sum)
            }
            Inst::Cast(cast, x) => self.cast(value, cast, x),
            Inst::Permute(x, ref order) => self.permute(value, x, order),
            Inst::Load(address, storage, span) => self.load(value, address, storage, span),
            ref other => unreachable!("{other:?} is no statement on vectors"),
        }
    }

    /// The form for the lanes of `value`.
    pub(super) fn form(&self, forms: ByWidth, value: Val) -> Form {
        forms[usize::from(self.kernel.ty(value).bytes() == 8)]
    }

    /// A constant shaped like `value`, made from its lanes' sign bit.
    fn sign_constant(&mut self, value: Val, bits: impl Fn(u64) -> u64) -> Operand {
        let ty = self.kernel.ty(value);
        self.pooled(&[bits(1 << (ty.bits() - 1))], ty.bytes(), self.width(value))
    }

    fn unary(&mut self, value: Val, op: Unary, x: Val) {
        const NO_EXCEPTION: u8 = 8;
        let (width, source, destination) =
            (self.width(value), self.in_register(x), self.destination(value));
        let rounding =
            |mode: u8| (self.form(forms::ROUND, value), Operand::Byte(NO_EXCEPTION | mode));
        let (form, last) = match op {
            Unary::Abs => (forms::AND, self.sign_constant(value, |sign| !sign)),
            Unary::Negate => (forms::XOR, self.sign_constant(value, |sign| sign)),
            Unary::RoundToEven => rounding(0),
            Unary::Floor => rounding(1),
            Unary::Ceil => rounding(2),
            Unary::Truncate => rounding(3),
            Unary::RoundToHalf => {
                let halves = self.as_halves(source, width);
                return self.vector(forms::F16_TO_F32, width, &[destination, halves]);
            }
            Unary::Sqrt => {
                return self.vector(self.form(forms::SQRT, value), width, &[destination, source]);
            }
            Unary::PopCount | Unary::LeadingZeros => unreachable!("only scalars have it"),
        };
        self.vector(form, width, &[destination, source, last]);
    }

    fn binary(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let ty = self.kernel.ty(value);
        let lacks_64_bits = ty == Ty::I64 && !self.is_avx512();
        let pick = |float, integer| self.form(if ty.is_float() { float } else { integer }, value);
        let (form, commutes) = match op {
            Binary::Mul if ty == Ty::I64 && self.is_low_half(x) && self.is_low_half(y) => {
                (forms::MUL_LOW_HALVES, true)
            }
            Binary::Mul if lacks_64_bits => return self.multiply_by_halves(value, x, y),
            Binary::ShiftRightSigned if lacks_64_bits => return self.shift_in_signs(value, x, y),
            Binary::ShiftLeft => return self.shift(value, forms::SHIFT_LEFT, x, y),
            Binary::ShiftRightSigned => return self.shift(value, forms::SHIFT_RIGHT_SIGNED, x, y),
            Binary::ShiftRightUnsigned => {
                return self.shift(value, forms::SHIFT_RIGHT_UNSIGNED, x, y);
            }
            Binary::MulEven => (forms::MUL_SIGNED_HALVES, true),
            Binary::ShuffleBytes => (forms::SHUFFLE_BYTES, false),
            Binary::PackHalvesSigned => (forms::PACK_HALVES[1], false),
            Binary::PackHalvesUnsigned => (forms::PACK_HALVES[0], false),
            Binary::PackBytesSigned => (forms::PACK_BYTES[1], false),
            Binary::PackBytesUnsigned => (forms::PACK_BYTES[0], false),
            Binary::MulHighUnsigned => unreachable!("only indices have it"),
            Binary::LowHalves | Binary::HighHalves => unreachable!("only NEON has it"),
            Binary::MulHighSigned => unreachable!("the builder spells it out"),
            Binary::AndNot => return self.three_operands(value, forms::NOT_AND, y, x),
            Binary::Add => (pick(forms::FLOAT_ADD, forms::ADD), true),
            Binary::Sub => (pick(forms::FLOAT_SUB, forms::SUB), false),
            Binary::Mul => (pick(forms::FLOAT_MUL, forms::MUL), true),
            Binary::Div => (self.form(forms::FLOAT_DIV, value), false),
            Binary::PickLess => (self.form(forms::FLOAT_MIN, value), false),
            Binary::PickGreater => (self.form(forms::FLOAT_MAX, value), false),
            Binary::And => (forms::AND, true),
            Binary::Or => (forms::OR, true),
            Binary::Xor => (forms::XOR, true),
            Binary::MinSigned => (forms::MIN_SIGNED, true),
            Binary::MaxSigned => (forms::MAX_SIGNED, true),
            Binary::MinUnsigned => (forms::MIN_UNSIGNED, true),
            Binary::MaxUnsigned => (forms::MAX_UNSIGNED, true),
            Binary::DivSigned | Binary::DivUnsigned => {
                unreachable!("it goes lane by lane")
            }
        };
        let (x, y) = if commutes { self.register_first(x, y) } else { (x, y) };
        self.three_operands(value, form, x, y);
    }

    /// Only the last operand of an instruction may be in memory.
    fn register_first(&self, x: Val, y: Val) -> (Val, Val) {
        let prefers_memory =
            |value| (self.registers.home(value).is_none(), self.kernel.inst(value).is_constant());
        if prefers_memory(x) > prefers_memory(y) { (y, x) } else { (x, y) }
    }

    fn three_operands(&mut self, value: Val, form: Form, x: Val, y: Val) {
        let ((x, y), destination) = (self.pair(x, y), self.destination(value));
        self.vector(form, self.width(value), &[destination, x, y]);
    }

    fn shift(&mut self, value: Val, [by_lanes, by_immediate]: [ByWidth; 2], x: Val, amount: Val) {
        let Some(amount) = self.kernel.constant(amount) else {
            return self.three_operands(value, self.form(by_lanes, value), x, amount);
        };
        let (source, destination) = (self.in_register(x), self.destination(value));
        self.vector(
            self.form(by_immediate, value),
            self.width(value),
            &[destination, source, Operand::Byte(amount as u8)],
        );
    }

    /// Whether the upper half of an I64 is plainly zero.
    fn is_low_half(&self, value: Val) -> bool {
        let constant = |value| self.kernel.constant(value);
        match *self.kernel.inst(value) {
            Inst::Constant(bits) => bits >> 32 == 0,
            Inst::Cast(Cast::ZeroExtend, _) => true,
            Inst::Binary(Binary::And, _, mask) => {
                constant(mask).is_some_and(|mask| mask >> 32 == 0)
            }
            Inst::Binary(Binary::ShiftRightUnsigned, _, amount) => {
                matches!(constant(amount), Some(32..64))
            }
            _ => false,
        }
    }

    fn multiply_by_halves(&mut self, value: Val, x: Val, y: Val) {
        self.anywhere(y);
        let (x, y, result) = (self.in_register(x), self.in_register(y), self.fresh(value));
        let (width, half) = (self.width(value), Operand::Byte(32));
        let cross = self.temporary(width);
        for (product, high, low) in [(cross, x, y), (result, y, x)] {
            self.vector(forms::SHIFT_RIGHT_UNSIGNED[1][1], width, &[product, high, half]);
            self.vector(forms::MUL_LOW_HALVES, width, &[product, product, low]);
        }
        self.vector(forms::ADD[1], width, &[cross, cross, result]);
        self.vector(forms::SHIFT_LEFT[1][1], width, &[cross, cross, half]);
        self.vector(forms::MUL_LOW_HALVES, width, &[result, x, y]);
        self.vector(forms::ADD[1], width, &[result, result, cross]);
    }

    /// Complements negative lanes around an unsigned shift.
    fn shift_in_signs(&mut self, value: Val, x: Val, amount: Val) {
        let ((x, amount), result, width) =
            (self.pair(x, amount), self.fresh(value), self.width(value));
        let signs = self.temporary(width);
        self.vector(forms::XOR, width, &[signs, signs, signs]);
        self.vector(forms::GREATER[1], width, &[signs, signs, x]);
        self.vector(forms::XOR, width, &[result, x, signs]);
        self.vector(forms::SHIFT_RIGHT_UNSIGNED[0][1], width, &[result, result, amount]);
        self.vector(forms::XOR, width, &[result, result, signs]);
    }

    fn compare(&mut self, value: Val, condition: Condition, x: Val, y: Val) {
        let (is_float, width) = (self.kernel.ty(x).is_float(), self.width(value));
        let is_unsigned = matches!(condition, Condition::LtUnsigned | Condition::LeUnsigned);
        if !is_float && !self.is_avx512() {
            return self.compare_without_predicates(value, condition, is_unsigned, x, y);
        }
        let predicate = Operand::Byte(match condition {
            Condition::Eq => 0,
            Condition::Lt | Condition::LtUnsigned => 1,
            Condition::Le | Condition::LeUnsigned => 2,
            Condition::Unordered => 3,
            Condition::Ne => 4,
        });
        let integer = if is_unsigned { forms::UNSIGNED_COMPARE } else { forms::SIGNED_COMPARE };
        let form = self.form(if is_float { forms::FLOAT_COMPARE } else { integer }, value);
        let (x, y) = self.pair(x, y);
        if let Some(register) = self.mask_register(value) {
            return self.vector(form, width, &[Operand::Register(register), x, y, predicate]);
        }
        let destination = self.destination(value);
        if self.is_avx512() {
            self.vector(form, width, &[K1, x, y, predicate]);
            self.vector(self.form(forms::MASK_TO_LANES, value), width, &[destination, K1]);
        } else {
            self.vector(form, width, &[destination, x, y, predicate]);
        }
    }

    /// AVX2 compares integers only for "equal" and signed "greater".
    fn compare_without_predicates(
        &mut self,
        value: Val,
        condition: Condition,
        is_unsigned: bool,
        x: Val,
        y: Val,
    ) {
        let (forms, x, y, is_negated) = match condition {
            Condition::Eq | Condition::Ne => (forms::EQUAL, x, y, condition == Condition::Ne),
            Condition::Lt | Condition::LtUnsigned => (forms::GREATER, y, x, false),
            _ => (forms::GREATER, x, y, true),
        };
        let (form, width) = (self.form(forms, value), self.width(value));
        if is_unsigned {
            self.anywhere(y);
            let (x, y, result) =
                (self.in_register(x), self.in_register(y), self.destination(value));
            let (sign, flipped) = (self.sign_constant(value, |sign| sign), self.temporary(width));
            self.vector(forms::XOR, width, &[flipped, y, sign]);
            self.vector(forms::XOR, width, &[result, x, sign]);
            self.vector(form, width, &[result, result, flipped]);
        } else {
            self.three_operands(value, form, x, y);
        }
        if is_negated {
            let (result, ones) = (self.anywhere(value), self.sign_constant(value, |_| u64::MAX));
            self.vector(forms::XOR, width, &[result, result, ones]);
        }
    }

    /// Sets `k1` to a constant.
    pub(super) fn set_mask(&mut self, bits: u64) {
        if self.asm.k1 != Some(bits) {
            let constant = self.pooled(&[bits], 8, 8);
            self.asm.emit(Code::VEX_Kmovq_kr_km64, &[K1, constant]);
            self.asm.k1 = Some(bits);
        }
    }

    fn select(&mut self, value: Val, mask: Val, on_true: Val, on_false: Val) {
        let (width, pieces_per_lane) = (self.width(value), self.kernel.ty(value).bytes() / 4);
        if let Some(register) = self.mask_home(mask) {
            let ((on_false, on_true), destination) =
                (self.pair(on_false, on_true), self.destination(value));
            let (form, masking) =
                (self.form(forms::MASKED_BLEND, value), Masking::KeepBy(register));
            return self.vector_masked(form, width, &[destination, on_false, on_true], masking);
        }
        let fixed = match self.kernel.inst(mask) {
            Inst::LaneConstants(lanes) => Some(
                (0..width / 4)
                    .map(|piece| (lanes[piece / pieces_per_lane] & 1) << piece)
                    .sum::<u64>(),
            ),
            _ => None,
        };
        self.anywhere(mask);
        let (on_false, on_true) = self.pair(on_false, on_true);
        let mask = fixed.map_or_else(|| self.in_register(mask), |bits| Operand::Byte(bits as u8));
        let destination = self.destination(value);
        if self.is_avx512() {
            match fixed {
                Some(bits) => self.set_mask(bits),
                None => self.vector(forms::SIGN_BITS, width, &[K1, mask]),
            }
            self.vector_masked(
                forms::BLEND,
                width,
                &[destination, on_false, on_true],
                Masking::Keep,
            );
        } else {
            let form = if fixed.is_some() { forms::FIXED_BLEND } else { forms::BLEND };
            self.vector(form, width, &[destination, on_false, on_true, mask]);
        }
    }

    /// The instruction overwrites an operand, so its form depends on which is no longer needed.
    fn fma(&mut self, value: Val, x: Val, y: Val, addend: Val) {
        let is_spare = |value| self.dies_here(value) && self.registers.home(value).is_some();
        let (x, y) = if is_spare(y) && !is_spare(x) { (y, x) } else { (x, y) };
        let (forms, overwritten, second, third) = if is_spare(addend) || !is_spare(x) {
            let (x, y) = self.register_first(x, y);
            (forms::FMA_231, addend, x, y)
        } else if self.register_first(y, addend).0 == y {
            (forms::FMA_213, x, y, addend)
        } else {
            (forms::FMA_132, x, addend, y)
        };
        self.anywhere(overwritten);
        let ((second, third), destination) =
            (self.pair(second, third), self.starting_as(value, overwritten));
        self.vector(self.form(forms, value), self.width(value), &[destination, second, third]);
    }

    fn accumulate(&mut self, value: Val, form: Form, x: Val, y: Val, sum: Val) {
        self.anywhere(sum);
        let ((x, y), destination) = (self.pair(x, y), self.starting_as(value, sum));
        self.vector(form, self.width(value), &[destination, x, y]);
    }

    fn dot_pairs(&mut self, value: Val, x: Val, y: Val, sum: Val) {
        let (x, y) = self.register_first(x, y);
        match self.capabilities.contains(Capabilities::DOT_BYTES) {
            true => self.accumulate(value, forms::ACCUMULATE_PAIRS, x, y, sum),
            false => {
                self.multiply_then_add(value, [forms::MUL_ADD_PAIRS, forms::ADD[0]], x, y, sum)
            }
        }
    }

    fn multiply_then_add(
        &mut self,
        value: Val,
        [multiply, add]: [Form; 2],
        x: Val,
        y: Val,
        sum: Val,
    ) {
        if self.kernel.constant(sum) == Some(0) {
            return self.three_operands(value, multiply, x, y);
        }
        let (width, addend) = (self.width(value), self.anywhere(sum));
        let ((x, y), products) = (self.pair(x, y), self.temporary(width));
        let destination = self.take_over(value, sum).unwrap_or_else(|| self.destination(value));
        self.vector(multiply, width, &[products, x, y]);
        self.vector(add, width, &[destination, products, addend]);
    }
}
