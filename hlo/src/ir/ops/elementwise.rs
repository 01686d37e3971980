//! Constants, and ops that work element by element on operands of one shape.

use crate::ops::{Infer, Types, check};
use crate::{ElementType, Kind, Literal, Result, Shape, require};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub Literal);

impl Infer for Constant {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [] = check::arity(operands)?;
        Ok([self.0.ty().into()].into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Iota {
    pub ty: Shape,
    pub axis: usize,
}

impl Infer for Iota {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [] = check::arity(operands)?;
        check::axis("iota_dimension", self.axis, self.ty.rank(), "C1")?;
        Domain::Numbers.check(&self.ty)?;
        Ok([self.ty.clone()].into())
    }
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

impl Infer for Unary {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        self.row().1.check(x)?;
        let element = match self {
            Self::Abs | Self::Real | Self::Imag => x.element.real(),
            Self::IsFinite => ElementType::Bool,
            _ => x.element,
        };
        Ok([x.with_element(element)].into())
    }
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
    /// The high half of the product of two i32. Only the simplifier makes it.
    MultiplyHigh,
    Or,
    Power,
    Remainder,
    ShiftLeft,
    ShiftRightArithmetic,
    ShiftRightLogical,
    Subtract,
    Xor,
}

impl Infer for Binary {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x, _] = check::arity(operands)?;
        check::same_type(operands, "C1")?;
        self.row().1.check(x)?;
        require!(
            *self != Self::MultiplyHigh || x.element == ElementType::I32,
            "expected i32, found {x}"
        );
        let element = match (self, x.element) {
            (Self::Complex, ElementType::F32) => ElementType::C64,
            (Self::Complex, _) => ElementType::C128,
            (_, element) => element,
        };
        Ok([x.with_element(element)].into())
    }
}

/// `a * b + c`, rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fma;

impl Infer for Fma {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x, _, _] = check::arity(operands)?;
        check::same_type(operands, "C1")?;
        Domain::Floats.check(x)?;
        Ok([x.clone()].into())
    }
}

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

impl Infer for Compare {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x, y] = check::arity(operands)?;
        check::same_element(x, y, "C1")?;
        check::same_shape(operands, "C2")?;
        require!(
            !self.total_order || x.element.is_float(),
            "expected floats for a total order, found {x} (C3)"
        );
        Ok([x.with_element(ElementType::Bool)].into())
    }
}

/// The predicate has the shape of the other operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Select;

impl Infer for Select {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [predicate, x, y] = check::arity(operands)?;
        require!(
            predicate.element == ElementType::Bool,
            "expected a predicate of i1, found {predicate} (I1)"
        );
        check::same_shape(&[predicate, x], "C1")?;
        check::same_type(&[x, y], "C2")?;
        Ok([x.clone()].into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convert(pub ElementType);

impl Infer for Convert {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        Ok([x.with_element(self.0)].into())
    }
}

/// Between widths, it adds or removes a last axis. A complex number counts as its two parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bitcast(pub ElementType);

impl Infer for Bitcast {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        let (from, to) = (x.element.bits(), self.0.bits());
        require!(
            from.max(to) % from.min(to) == 0,
            "expected one width to divide the other, found {} and {} (C1)",
            x.element,
            self.0
        );
        let mut result = x.with_element(self.0);
        if from > to {
            result.dims.push(((from / to) as usize).into());
        } else if from < to {
            let parts = (to / from) as usize;
            require!(
                result.dims.pop().map_or(Ok(false), |last| last.equals(parts))?,
                "expected a last axis of size {parts} to make {}, found {x} (C1)",
                self.0
            );
        }
        Ok([result].into())
    }
}

/// The element types that an op takes.
#[derive(Clone, Copy)]
enum Domain {
    Any,
    Numbers,
    RealNumbers,
    SignedNumbers,
    Bits,
    Integers,
    Inexact,
    Floats,
    ComplexParts,
}

impl Domain {
    fn contains(self, element: ElementType) -> bool {
        match self {
            Self::Any => true,
            Self::Numbers => element != ElementType::Bool,
            Self::RealNumbers => element.is_integer() || element.is_float(),
            Self::SignedNumbers => !matches!(element.kind(), Kind::Bool | Kind::Unsigned),
            Self::Bits => element == ElementType::Bool || element.is_integer(),
            Self::Integers => element.is_integer(),
            Self::Inexact => element.is_float() || element.is_complex(),
            Self::Floats => element.is_float(),
            Self::ComplexParts => matches!(element, ElementType::F32 | ElementType::F64),
        }
    }

    fn check(self, ty: &Shape) -> Result<()> {
        let expected = match self {
            Self::Any => "any",
            Self::Numbers => "integer, float or complex",
            Self::RealNumbers => "integer or float",
            Self::SignedNumbers => "signed integer, float or complex",
            Self::Bits => "boolean or integer",
            Self::Integers => "integer",
            Self::Inexact => "float or complex",
            Self::Floats => "float",
            Self::ComplexParts => "f32 or f64",
        };
        require!(self.contains(ty.element), "expected {expected} elements, found {ty} (I1)");
        Ok(())
    }
}

macro_rules! table {
    ($family:ident: $($variant:ident $name:literal $domain:ident,)*) => {
        impl $family {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            const fn row(self) -> (&'static str, Domain) {
                match self {
                    $(Self::$variant => ($name, Domain::$domain),)*
                }
            }

            /// The name in StableHLO, less the dialect.
            pub const fn name(self) -> &'static str {
                self.row().0
            }

            pub fn accepts(self, element: ElementType) -> bool {
                self.row().1.contains(element)
            }
        }
    };
}

table! {
    Unary:
    Abs "abs" SignedNumbers,
    Cbrt "cbrt" Inexact,
    Ceil "ceil" Floats,
    Cos "cosine" Inexact,
    CountLeadingZeros "count_leading_zeros" Integers,
    Erf "erf" Floats,
    Exp "exponential" Inexact,
    Exp2 "exp2" Inexact,
    Expm1 "exponential_minus_one" Inexact,
    Floor "floor" Floats,
    Imag "imag" Inexact,
    IsFinite "is_finite" Floats,
    Log "log" Inexact,
    Log1p "log_plus_one" Inexact,
    Log2 "log2" Inexact,
    Logistic "logistic" Inexact,
    Negate "negate" Numbers,
    Not "not" Bits,
    PopCount "popcnt" Integers,
    Real "real" Inexact,
    RoundAwayFromZero "round_nearest_afz" Floats,
    RoundToEven "round_nearest_even" Floats,
    Rsqrt "rsqrt" Inexact,
    Sign "sign" SignedNumbers,
    Sin "sine" Inexact,
    Sqrt "sqrt" Inexact,
    Tan "tan" Inexact,
    Tanh "tanh" Inexact,
}

table! {
    Binary:
    Add "add" Any,
    And "and" Bits,
    Atan2 "atan2" Inexact,
    Complex "complex" ComplexParts,
    Divide "divide" Numbers,
    Maximum "maximum" Any,
    Minimum "minimum" Any,
    Multiply "multiply" Any,
    MultiplyHigh "mulhi" Bits,
    Or "or" Bits,
    Power "power" Numbers,
    Remainder "remainder" RealNumbers,
    ShiftLeft "shift_left" Integers,
    ShiftRightArithmetic "shift_right_arithmetic" Integers,
    ShiftRightLogical "shift_right_logical" Integers,
    Subtract "subtract" Numbers,
    Xor "xor" Bits,
}

impl Binary {
    pub const fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | And | Maximum | Minimum | Multiply | Or | Xor)
    }
}
