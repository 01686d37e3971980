//! A handle with operators on a kernel's values, so that numerical code reads as formulas.
//!
//! A Rust number takes the type of the other operand. An integer beside a float stands for bits.

use std::cell::{RefCell, RefMut};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use hlo::{ElementType, FloatFormat};

use crate::kernel::{Binary, Cast, Condition, KernelBuilder, Ty, Unary, Val};

/// Hides the lifetime of the borrowed builder.
pub trait Shared {
    fn get(&self) -> RefMut<'_, KernelBuilder>;
}

impl Shared for RefCell<&mut KernelBuilder> {
    fn get(&self) -> RefMut<'_, KernelBuilder> {
        RefMut::map(self.borrow_mut(), |builder| &mut **builder)
    }
}

#[derive(Clone, Copy)]
pub struct Lanes<'b> {
    builder: &'b dyn Shared,
    pub val: Val,
}

pub trait Operand<'b>: Copy {
    fn beside(self, other: Lanes<'b>) -> Lanes<'b>;
}

impl<'b> Operand<'b> for Lanes<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Lanes<'b>) -> Lanes<'b> {
        other.float_of(other.ty(), self)
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, other: Lanes<'b>) -> Lanes<'b> {
        other.integer_of(other.ty(), self)
    }
}

macro_rules! methods {
    ($($unary:ident $u:ident),*; $($binary:ident $b:ident),*; $($compare:ident $c:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.emit(|b| b.unary(Unary::$u, self.val))
        })*
        $(pub fn $binary(self, other: impl Operand<'b>) -> Self {
            self.binary(Binary::$b, other)
        })*
        $(pub fn $compare(self, other: impl Operand<'b>) -> Self {
            let other = other.beside(self);
            self.emit(|b| b.compare(Condition::$c, self.val, other.val))
        })*
    };
}

impl<'b> Lanes<'b> {
    pub fn new(builder: &'b dyn Shared, val: Val) -> Self {
        Self { builder, val }
    }

    fn emit(self, build: impl FnOnce(&mut KernelBuilder) -> Val) -> Self {
        Self { val: build(&mut self.builder.get()), ..self }
    }

    pub fn ty(self) -> Ty {
        self.builder.get().ty(self.val)
    }

    pub fn has_fma(self) -> bool {
        self.builder.get().has_fma()
    }

    /// Whether the kernel has one lane, and so pays nothing for the ops that work lane by lane.
    pub fn is_scalar(self) -> bool {
        self.builder.get().lanes() == 1
    }

    pub fn as_constant(self) -> Option<u64> {
        self.builder.get().as_constant(self.val)
    }

    /// The encoding of an F32 or F64.
    pub fn format(self) -> FloatFormat {
        let element = self.by_width(ElementType::F32, ElementType::F64);
        element.float_format().expect("a float type")
    }

    /// Chooses by whether the lanes have 32 or 64 bits.
    pub fn by_width<T>(self, narrow: T, wide: T) -> T {
        if self.ty().bytes() == 4 { narrow } else { wide }
    }

    pub fn splat(self, value: impl Operand<'b>) -> Self {
        value.beside(self)
    }

    pub fn float_of(self, ty: Ty, value: f64) -> Self {
        debug_assert!(ty.is_float());
        self.emit(|b| b.float(ty, value))
    }

    pub fn integer_of(self, ty: Ty, value: i64) -> Self {
        self.emit(|b| b.integer(ty, value))
    }

    pub fn binary(self, op: Binary, other: impl Operand<'b>) -> Self {
        let other = other.beside(self);
        self.emit(|b| b.binary(op, self.val, other.val))
    }

    methods! {
        abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, truncate Truncate, round_to_even RoundToEven,
        pop_count PopCount, leading_zeros LeadingZeros;
        and_not AndNot, shift_right_signed ShiftRightSigned, min_signed MinSigned,
        max_signed MaxSigned, pick_less PickLess, pick_greater PickGreater;
        eq Eq, ne Ne, lt Lt, le Le, lt_unsigned LtUnsigned, le_unsigned LeUnsigned,
        unordered Unordered
    }

    pub fn gt(self, other: impl Operand<'b>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'b>) -> Self {
        other.beside(self).le(self)
    }

    /// Keeps NaN.
    pub fn at_least(self, low: f64) -> Self {
        self.splat(low).pick_greater(self)
    }

    /// Keeps NaN.
    pub fn at_most(self, high: f64) -> Self {
        self.splat(high).pick_less(self)
    }

    /// Fused only where the target can.
    pub fn mul_add(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        let (factor, addend) = (factor.beside(self), addend.beside(self));
        self.emit(|b| b.mul_add(self.val, factor.val, addend.val))
    }

    /// Of a mask.
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        let on_false = on_false.beside(on_true);
        self.emit(|b| b.select(self.val, on_true.val, on_false.val))
    }

    pub fn replace_where(self, mask: Self, replacement: impl Operand<'b>) -> Self {
        mask.select(replacement.beside(self), self)
    }

    /// Zero bits where the mask is clear, which is cheaper than a select.
    pub fn only_where(self, mask: Self) -> Self {
        self & mask.mask_as(self.ty())
    }

    pub fn converts_halves(self) -> bool {
        self.builder.get().emitter != machine::Emitter::Cranelift
    }

    /// Whether one instruction gives the whole products of halves of lanes.
    pub fn multiplies_halves(self) -> bool {
        self.builder.get().emitter == machine::Emitter::Wide
    }

    pub fn float_bounds(self) -> (f64, f64) {
        self.builder.get().float_bounds(self.val)
    }

    pub fn integer_bounds(self) -> (i64, i64) {
        self.builder.get().integer_bounds(self.val)
    }

    /// A mask as lanes of all ones or all zeros of any type.
    pub fn mask_as(self, ty: Ty) -> Self {
        let resize = if ty.bytes() == 8 { Cast::SignExtend } else { Cast::Narrow };
        self.cast(resize, ty.mask()).cast(Cast::Bits, ty)
    }

    pub fn cast(self, cast: Cast, ty: Ty) -> Self {
        self.emit(|b| b.cast(cast, self.val, ty))
    }

    pub fn bits(self) -> Self {
        self.cast(Cast::Bits, self.ty().integer())
    }

    pub fn as_float(self) -> Self {
        self.cast(Cast::Bits, self.by_width(Ty::F32, Ty::F64))
    }

    /// The low 32 bits of an integer.
    pub fn low_half(self) -> Self {
        self.cast(Cast::Narrow, Ty::I32)
    }

    pub fn resize(self, ty: Ty) -> Self {
        self.cast(Cast::FloatResize, ty)
    }

    /// Of a float: a zero with its sign.
    pub fn sign_bit(self) -> Self {
        self & -0.0
    }

    /// As [`Self::on_lanes`], for a mask that should seldom have any.
    pub fn on_rare_lanes<const N: usize>(
        self,
        values: [Self; N],
        body: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.on_lanes(true, values, body)
    }

    /// Replaces `values` in the lanes of this mask by those of `body`, which runs only if it has any.
    pub fn on_lanes<const N: usize>(
        self,
        is_rare: bool,
        values: [Self; N],
        body: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let any = self.cast(Cast::AnyLane, Ty::Index);
        let open = self.builder.get().open_if(any.val, &values.map(|value| value.val), is_rare);
        let replacements = body();
        let next: [_; N] = std::array::from_fn(|i| {
            let kept = Self { val: open.current[i], ..self };
            if self.is_scalar() { replacements[i] } else { self.select(replacements[i], kept) }.val
        });
        let results = self.builder.get().close_loop(open, &next);
        std::array::from_fn(|i| Self { val: results[i], ..self })
    }

    /// Applies `step` while any lane of `pending` is set, and only to those lanes.
    pub fn repeat_while<const N: usize>(
        values: [Self; N],
        pending: impl Fn([Self; N]) -> Self,
        step: impl FnOnce([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let builder = values[0].builder;
        let wrap = |vals: &[Val]| std::array::from_fn(|i| Self::new(builder, vals[i]));
        let carried = |values: [Self; N]| {
            let mask = pending(values);
            let all = values.iter().chain([&mask]).map(|value| value.val);
            (Vec::from_iter(all), mask.cast(Cast::AnyLane, Ty::Index).val)
        };
        let (initial, any) = carried(values);
        let open = builder.get().open_if(any, &initial, false);
        let (current, mask): ([Self; N], _) =
            (wrap(&open.current), Self::new(builder, open.current[N]));
        let stepped = step(current);
        let (next, any) = carried(std::array::from_fn(|i| mask.select(stepped[i], current[i])));
        wrap(&builder.get().close_repeating(open, &next, any))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*; $($left:ident $left_method:ident),*) => {
        $(impl<'b, T: Operand<'b>> $trait<T> for Lanes<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        })*
        $(impl<'b> $left<Lanes<'b>> for f64 {
            type Output = Lanes<'b>;

            fn $left_method(self, other: Lanes<'b>) -> Lanes<'b> {
                other.splat(self).$left_method(other)
            }
        })*
    };
}

// `>>` shifts zeros in.
operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or,
    BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRightUnsigned;
    Sub sub, Div div
}

impl Neg for Lanes<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() {
            self.emit(|b| b.unary(Unary::Negate, self.val))
        } else {
            self.splat(0) - self
        }
    }
}

impl Not for Lanes<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.emit(|b| b.not(self.val))
    }
}
