//! Element-wise formulas. Operands broadcast as in NumPy, and numbers take the tensor's type.

use crate::ops::{Binary, Bitcast, Compare, Convert, Direction, Fma, Select, Unary};
use crate::{Dim, ElementType, Op, Sizes, Tensor};

/// A tensor, or a number that becomes a scalar of the element type of the tensor that it meets.
pub trait Operand<'b>: Copy {
    fn beside(self, other: Tensor<'b>) -> Tensor<'b>;

    fn as_tensor(self) -> Option<Tensor<'b>> {
        None
    }
}

impl<'b> Operand<'b> for Tensor<'b> {
    fn beside(self, _: Tensor<'b>) -> Tensor<'b> {
        self
    }

    fn as_tensor(self) -> Option<Tensor<'b>> {
        Some(self)
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Tensor<'b>) -> Tensor<'b> {
        other.builder.scalar(other.element(), self)
    }
}

impl<'b> Operand<'b> for Dim {
    fn beside(self, other: Tensor<'b>) -> Tensor<'b> {
        other.builder.size(other.element(), self)
    }
}

macro_rules! integer_operands {
    ($($integer:ty)*) => {$(
        impl<'b> Operand<'b> for $integer {
            fn beside(self, other: Tensor<'b>) -> Tensor<'b> {
                other.builder.integer(other.element(), self as i128)
            }
        }
    )*};
}

integer_operands!(bool i32 i64 i128 u32 u64 usize);

/// Adds an element-wise op, after broadcasting its operands to one shape.
fn apply<'b, const N: usize>(op: impl Into<Op>, operands: [Tensor<'b>; N]) -> Tensor<'b> {
    let mut dims = Sizes::new();
    for sizes in operands.map(Tensor::sizes) {
        let missing = sizes.len().saturating_sub(dims.len());
        dims.insert_many(0, std::iter::repeat_n(Dim::ONE, missing));
        for (common, size) in dims.iter_mut().rev().zip(sizes.into_iter().rev()) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common && (size - *common).depends_on_data() {
                *common = operands[0].builder.common_size(*common, size);
            }
        }
    }
    operands[0].builder.add(op, &operands.map(|operand| operand.broadcast_to(&dims)))
}

macro_rules! methods {
    (unary: $($f:ident $unary:ident,)* ; binary: $($g:ident $binary:ident,)* ; compare: $($h:ident $direction:ident,)*) => {
        impl<'b> Tensor<'b> {
            $(pub fn $f(self) -> Self {
                self.unary(Unary::$unary)
            })*

            $(pub fn $g(self, other: impl Operand<'b>) -> Self {
                self.binary(Binary::$binary, other)
            })*

            $(pub fn $h(self, other: impl Operand<'b>) -> Self {
                self.compare(Direction::$direction, other)
            })*
        }
    };
}

methods! {
    unary:
        abs Abs, cbrt Cbrt, ceil Ceil, cos Cos, count_leading_zeros CountLeadingZeros, erf Erf,
        exp Exp, exp2 Exp2, expm1 Expm1, floor Floor, imag Imag, is_finite IsFinite, log Log,
        log1p Log1p, log2 Log2, logistic Logistic, pop_count PopCount, real Real,
        round_away_from_zero RoundAwayFromZero, round_to_even RoundToEven, rsqrt Rsqrt, sign Sign,
        sin Sin, sqrt Sqrt, tan Tan, tanh Tanh,;
    binary:
        atan2 Atan2, complex Complex, max Maximum, min Minimum, pow Power,
        shift_right_arithmetic ShiftRightArithmetic, shift_right_logical ShiftRightLogical,;
    compare:
        eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge,
}

impl<'b> Tensor<'b> {
    pub fn unary(self, op: Unary) -> Self {
        self.builder.add(op, &[self])
    }

    pub fn binary(self, op: Binary, other: impl Operand<'b>) -> Self {
        apply(op, [self, other.beside(self)])
    }

    pub fn compare(self, direction: Direction, other: impl Operand<'b>) -> Self {
        apply(Compare { direction, total_order: false }, [self, other.beside(self)])
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        apply(Fma, [self, factor.beside(self), addend.beside(self)])
    }

    /// Chooses by this predicate. At least one of the choices must be a tensor.
    pub fn select(self, on_true: impl Operand<'b>, on_false: impl Operand<'b>) -> Self {
        let typed = on_true.as_tensor().or(on_false.as_tensor()).unwrap_or(self);
        apply(Select, [self, on_true.beside(typed), on_false.beside(typed)])
    }

    pub fn clamp(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Self {
        self.max(low).min(high)
    }

    pub fn convert(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.builder.add(Convert(element), &[self]) }
    }

    pub fn bitcast(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.builder.add(Bitcast(element), &[self]) }
    }

    /// A tensor of this one's type with `value` in every element.
    pub fn full_like(self, value: impl Operand<'b>) -> Self {
        value.beside(self).broadcast_to(&self.sizes())
    }

    pub fn conjugate(self) -> Self {
        if self.element().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Whether the sign bit of an IEEE 754 float is set.
    pub fn sign_bit(self) -> Self {
        let integer = ElementType::of(crate::Kind::Signed, self.element().bits());
        self.bitcast(integer.unwrap_or(ElementType::I8)).lt(0)
    }

    /// This float's magnitude with the sign of `other`.
    pub fn copy_sign(self, other: Self) -> Self {
        other.sign_bit().select(-self.abs(), self.abs())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$trait<T> for Tensor<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        operators!(@number_first $trait $method $op f64);
        operators!(@number_first $trait $method $op i32);
    )*};
    (@number_first $trait:ident $method:ident $op:ident $number:ty) => {
        impl<'b> std::ops::$trait<Tensor<'b>> for $number {
            type Output = Tensor<'b>;

            fn $method(self, other: Tensor<'b>) -> Tensor<'b> {
                self.beside(other).binary(Binary::$op, other)
            }
        }
    };
}

operators! {
    Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft,
}

/// Arithmetic for signed integers and logical for unsigned ones, as in Rust.
impl<'b, T: Operand<'b>> std::ops::Shr<T> for Tensor<'b> {
    type Output = Self;

    fn shr(self, amount: T) -> Self {
        if self.element().is_signed() {
            self.shift_right_arithmetic(amount)
        } else {
            self.shift_right_logical(amount)
        }
    }
}

impl std::ops::Neg for Tensor<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Negate)
    }
}

impl std::ops::Not for Tensor<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
