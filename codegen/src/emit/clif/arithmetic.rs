//! Pure values in Cranelift's instructions.

use cranelift::prelude::{FloatCC, InstBuilder, IntCC, Value, types};

use super::Emitter;
use crate::kernel::{Binary, Cast, Condition, Inst, Ty, Unary, Val};

impl Emitter<'_> {
    pub(super) fn define(&mut self, value: Val) -> Value {
        let ty = self.kernel.ty(value);
        match *self.kernel.inst(value) {
            Inst::Constant(_) | Inst::LaneConstants(_) | Inst::Bound => self.get(value),
            Inst::Parameter(position) => self.parameters[position],
            Inst::Scratch => self.f.ins().stack_addr(types::I64, self.scratch, 0),
            Inst::Unary(op @ (Unary::PopCount | Unary::LeadingZeros), x) => {
                self.by_lane(ty, [x], |e, [x]| e.unary(op, x))
            }
            Inst::Unary(op, x) => {
                let x = self.get(x);
                self.unary(op, x)
            }
            Inst::Binary(op, x, y) => self.binary_lanes(op, x, y, ty),
            Inst::Compare(condition, x, y) => {
                let [x, y] = [x, y].map(|operand| self.get(operand));
                self.compare(condition, x, y)
            }
            // Cranelift would jump, and the processor cannot foresee a choice by data.
            Inst::Select(mask, x, y)
                if let Inst::Compare(condition, a, b) = *self.kernel.inst(mask)
                    && ty.is_float()
                    && self.kernel.ty(a) == ty
                    && !self.is_vector(ty)
                    && [a, b].iter().all(|&side| self.kernel.constant(side).is_none()) =>
            {
                let [a, b, x, y] = [a, b, x, y].map(|operand| {
                    let scalar = self.get(operand);
                    let vector = super::vector_of(self.type_of(scalar));
                    self.f.ins().splat(vector, scalar)
                });
                let mask = self.compare(condition, a, b);
                let chosen = self.select(mask, x, y);
                self.f.ins().extractlane(chosen, 0)
            }
            Inst::Select(mask, x, y) => {
                let [mask, x, y] = [mask, x, y].map(|operand| self.get(operand));
                self.select(mask, x, y)
            }
            Inst::Fma(x, y, z) => {
                let [x, y, z] = [x, y, z].map(|operand| self.get(operand));
                self.f.ins().fma(x, y, z)
            }
            Inst::DotPairs(x, y, sum) => {
                let [x, y, sum] = [x, y, sum].map(|operand| self.get(operand));
                let products = self.dot_pairs(x, y);
                self.f.ins().iadd(sum, products)
            }
            Inst::DotBytes(..)
            | Inst::DotOctets(..)
            | Inst::DotHalves(..)
            | Inst::DotBfloats(..) => {
                unreachable!("only our own emitters have it")
            }
            Inst::Cast(cast, x) => self.cast(cast, x, ty),
            Inst::Permute(x, ref order) => {
                let x = self.get(x);
                let bytes = self.shuffle(x, x, ty.bytes(), |lane| order[lane % order.len()].into());
                self.bitcast(bytes, self.ty(ty))
            }
            Inst::Load(address, storage, span) => self.load(ty, address, storage, span),
        }
    }

    /// Applies a scalar op to each lane, for what has no vector instruction.
    fn by_lane<const N: usize>(
        &mut self,
        ty: Ty,
        operands: [Val; N],
        op: impl Fn(&mut Self, [Value; N]) -> Value,
    ) -> Value {
        let operands = operands.map(|operand| self.get(operand));
        if !self.is_vector(ty) {
            return op(self, operands);
        }
        let zero = self.vector_constant(ty, &[0]);
        (0..self.kernel.lanes as u8).fold(zero, |vector, lane| {
            let scalars = operands.map(|operand| self.f.ins().extractlane(operand, lane));
            let scalar = op(self, scalars);
            self.f.ins().insertlane(vector, scalar, lane)
        })
    }

    fn unary(&mut self, op: Unary, x: Value) -> Value {
        let ins = self.f.ins();
        match op {
            Unary::Abs => ins.fabs(x),
            Unary::Negate => ins.fneg(x),
            Unary::Sqrt => ins.sqrt(x),
            Unary::Floor => ins.floor(x),
            Unary::Ceil => ins.ceil(x),
            Unary::Truncate => ins.trunc(x),
            Unary::RoundToEven => ins.nearest(x),
            Unary::RoundToHalf => unreachable!("only our own emitters have it"),
            Unary::PopCount => ins.popcnt(x),
            Unary::LeadingZeros => ins.clz(x),
        }
    }

    fn binary_lanes(&mut self, op: Binary, x: Val, y: Val, ty: Ty) -> Value {
        let is_shift =
            matches!(op, Binary::ShiftLeft | Binary::ShiftRightSigned | Binary::ShiftRightUnsigned);
        let y = match self.kernel.constant(y) {
            Some(amount) if is_shift => self.f.ins().iconst(types::I64, amount as i64),
            _ if is_shift || matches!(op, Binary::DivSigned | Binary::DivUnsigned) => {
                return self.by_lane(ty, [x, y], |e, [x, y]| e.binary(op, x, y));
            }
            _ => self.get(y),
        };
        let x = self.get(x);
        self.binary(op, x, y)
    }

    fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let (is_float, is_vector) =
            (self.type_of(x).lane_type().is_float(), self.type_of(x).is_vector());
        let ins = self.f.ins();
        match op {
            Binary::Add if is_float => ins.fadd(x, y),
            Binary::Sub if is_float => ins.fsub(x, y),
            Binary::Mul if is_float => ins.fmul(x, y),
            Binary::Add => ins.iadd(x, y),
            Binary::Sub => ins.isub(x, y),
            Binary::Mul => ins.imul(x, y),
            Binary::Div => ins.fdiv(x, y),
            Binary::DivSigned => ins.sdiv(x, y),
            Binary::DivUnsigned => ins.udiv(x, y),
            Binary::MulHighUnsigned => ins.umulhi(x, y),
            Binary::ShuffleBytes
            | Binary::PackHalvesSigned
            | Binary::PackHalvesUnsigned
            | Binary::PackBytesSigned
            | Binary::PackBytesUnsigned
            | Binary::MulEven
            | Binary::LowHalves
            | Binary::HighHalves => {
                unreachable!("only our own emitters have it")
            }
            Binary::MulHighSigned if !is_vector => ins.smulhi(x, y),
            Binary::MulHighSigned => {
                let [x_low, y_low] = [x, y].map(|lanes| self.f.ins().swiden_low(lanes));
                let [x_high, y_high] = [x, y].map(|lanes| self.f.ins().swiden_high(lanes));
                let (low, high) =
                    (self.f.ins().imul(x_low, y_low), self.f.ins().imul(x_high, y_high));
                let halves = self.shuffle(low, high, 4, |lane| 2 * lane + 1);
                self.bitcast(halves, types::I32X4)
            }
            Binary::And => ins.band(x, y),
            Binary::AndNot => ins.band_not(x, y),
            Binary::Or => ins.bor(x, y),
            Binary::Xor => ins.bxor(x, y),
            Binary::ShiftLeft => ins.ishl(x, y),
            Binary::ShiftRightSigned => ins.sshr(x, y),
            Binary::ShiftRightUnsigned => ins.ushr(x, y),
            Binary::MinSigned => ins.smin(x, y),
            Binary::MaxSigned => ins.smax(x, y),
            Binary::MinUnsigned => ins.umin(x, y),
            Binary::MaxUnsigned => ins.umax(x, y),
            // Only the spelling with `lt` becomes one instruction.
            Binary::PickLess | Binary::PickGreater => {
                let (less, greater) = if op == Binary::PickLess { (x, y) } else { (y, x) };
                let takes_x = ins.fcmp(FloatCC::LessThan, less, greater);
                self.select(takes_x, x, y)
            }
        }
    }

    /// Before AVX, Cranelift merges a load into `cmpps` or `cmppd` without asking whether it is
    /// aligned, and the instruction faults if it is not. These casts cost nothing and hide the load.
    fn kept_in_register(&mut self, x: Value) -> Value {
        let ty = self.type_of(x);
        if self.target.machine.has(machine::Capabilities::FMA)
            || !ty.is_vector()
            || !ty.lane_type().is_float()
        {
            return x;
        }
        let bits = self.bitcast(x, ty.as_int());
        self.bitcast(bits, ty)
    }

    fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        let (x, y) = (self.kept_in_register(x), self.kept_in_register(y));
        let (integer, float) = match condition {
            Condition::Eq => (IntCC::Equal, FloatCC::Equal),
            Condition::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
            Condition::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
            Condition::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Condition::LtUnsigned => (IntCC::UnsignedLessThan, FloatCC::LessThan),
            Condition::LeUnsigned => (IntCC::UnsignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Condition::Unordered => return self.f.ins().fcmp(FloatCC::Unordered, x, y),
        };
        if self.type_of(x).lane_type().is_float() {
            self.f.ins().fcmp(float, x, y)
        } else {
            self.f.ins().icmp(integer, x, y)
        }
    }

    fn select(&mut self, mask: Value, x: Value, y: Value) -> Value {
        if !self.type_of(x).is_vector() {
            return self.f.ins().select(mask, x, y);
        }
        let mask = self.bitcast(mask, self.type_of(x));
        self.f.ins().bitselect(mask, x, y)
    }

    /// The vector form is the tree that Cranelift matches to one instruction.
    fn dot_pairs(&mut self, x: Value, y: Value) -> Value {
        if self.kernel.lanes == 1 {
            let [x_high, y_high] = [x, y].map(|pair| self.f.ins().sshr_imm_u(pair, 16));
            let [x_low, y_low] = [x, y].map(|pair| {
                let half = self.f.ins().ireduce(types::I16, pair);
                self.f.ins().sextend(types::I32, half)
            });
            let (low, high) = (self.f.ins().imul(x_low, y_low), self.f.ins().imul(x_high, y_high));
            return self.f.ins().iadd(low, high);
        }
        let [x, y] = [x, y].map(|pairs| self.bitcast(pairs, types::I16X8));
        let [x_low, y_low] = [x, y].map(|halves| self.f.ins().swiden_low(halves));
        let [x_high, y_high] = [x, y].map(|halves| self.f.ins().swiden_high(halves));
        let (low, high) = (self.f.ins().imul(x_low, y_low), self.f.ins().imul(x_high, y_high));
        self.f.ins().iadd_pairwise(low, high)
    }

    fn cast(&mut self, cast: Cast, operand: Val, to: Ty) -> Value {
        let (from, lane) = (self.kernel.ty(operand), self.lane_type(to));
        let one_by_one = cast == Cast::FloatToSigned && from == Ty::F64;
        if self.kernel.lanes == 1 || one_by_one {
            return self.by_lane(to, [operand], |e, [x]| e.scalar_cast(cast, x, from, to));
        }
        let (x, ty) = (self.get(operand), self.ty(to));
        match cast {
            Cast::Bits => self.bitcast(x, ty),
            Cast::HalfResize => unreachable!("only our own emitters have it"),
            Cast::SignedToFloat => {
                let x = if to == Ty::F64 { self.f.ins().swiden_low(x) } else { x };
                self.f.ins().fcvt_from_sint(ty, x)
            }
            Cast::FloatToSigned if self.target.is_x86() => self.f.ins().x86_cvtt2dq(ty, x),
            Cast::FloatToSigned => self.f.ins().fcvt_to_sint_sat(ty, x),
            Cast::FloatResize if to == Ty::F64 => self.f.ins().fvpromote_low(x),
            Cast::FloatResize => self.f.ins().fvdemote(x),
            Cast::SignExtend => self.f.ins().swiden_low(x),
            Cast::ZeroExtend => self.f.ins().uwiden_low(x),
            Cast::Narrow => {
                let low_halves = self.shuffle(x, x, 4, |lane| lane % 2 * 2);
                self.bitcast(low_halves, ty)
            }
            Cast::ToIndex => {
                let first = self.f.ins().extractlane(x, 0);
                self.resize(first, lane, true)
            }
            Cast::FromIndex => {
                let scalar = self.resize(x, lane, true);
                self.f.ins().splat(ty, scalar)
            }
            Cast::AnyLane => {
                let is_half = self.kernel.lanes * from.bytes() < 16;
                let mask = if is_half { self.shuffle(x, x, 8, |_| 0) } else { x };
                let any = self.f.ins().vany_true(mask);
                self.resize(any, lane, false)
            }
        }
    }

    fn scalar_cast(&mut self, cast: Cast, x: Value, from: Ty, to: Ty) -> Value {
        let ty = self.lane_type(to);
        match cast {
            _ if from.is_mask() && to.is_mask() => x,
            Cast::Bits if from.is_mask() => {
                let bits = self.f.ins().bmask(ty.as_int(), x);
                self.bitcast(bits, ty)
            }
            Cast::Bits if to.is_mask() => {
                let bits = self.bitcast(x, self.type_of(x).as_int());
                self.f.ins().icmp_imm_u(IntCC::NotEqual, bits, 0)
            }
            Cast::Bits => self.bitcast(x, ty),
            Cast::HalfResize => unreachable!("only our own emitters have it"),
            Cast::SignedToFloat => self.f.ins().fcvt_from_sint(ty, x),
            Cast::FloatToSigned => self.f.ins().fcvt_to_sint_sat(ty, x),
            Cast::FloatResize if to == Ty::F64 => self.f.ins().fpromote(ty, x),
            Cast::FloatResize => self.f.ins().fdemote(ty, x),
            Cast::ZeroExtend | Cast::AnyLane => self.resize(x, ty, false),
            Cast::SignExtend | Cast::Narrow | Cast::ToIndex | Cast::FromIndex => {
                self.resize(x, ty, true)
            }
        }
    }
}
