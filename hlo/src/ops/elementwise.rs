//! Constants, and ops that work element by element on operands of one shape.

use crate::{ElementType, Literal, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub Literal);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Iota {
    pub ty: Type,
    pub axis: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Abs,
    Cbrt,
    Ceil,
    Cos,
    CountLeadingZeros,
    Erf,
    Exp,
    Exp2,
    Expm1,
    Floor,
    Imag,
    IsFinite,
    Log,
    Log1p,
    Log2,
    Logistic,
    Negate,
    Not,
    PopCount,
    Real,
    RoundAwayFromZero,
    RoundToEven,
    Rsqrt,
    Sign,
    Sin,
    Sqrt,
    Tan,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    And,
    Atan2,
    Complex,
    Divide,
    Maximum,
    Minimum,
    Multiply,
    Or,
    Power,
    Remainder,
    ShiftLeft,
    ShiftRightArithmetic,
    ShiftRightLogical,
    Subtract,
    Xor,
}

/// `a * b + c`, rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fma;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compare {
    pub direction: Direction,
    /// Orders floats as IEEE 754's `totalOrder` does.
    pub total_order: bool,
}

/// The predicate has the shape of the other operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Select;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convert(pub ElementType);

/// Between widths, it adds or removes a last axis. A complex number counts as its two parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bitcast(pub ElementType);
