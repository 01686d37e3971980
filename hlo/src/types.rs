//! Element types and tensor types.

use std::fmt;

use smallvec::SmallVec;

use crate::{Result, require};

/// The sizes of a tensor's axes, outermost first.
pub type Dims = SmallVec<[usize; 4]>;
/// A list of axis numbers.
pub type Axes = SmallVec<[usize; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! element_types {
    ($($variant:ident $name:literal $kind:ident $bits:literal,)*) => {
        /// The type of a tensor's elements.
        ///
        /// In memory, a type under 8 bits takes a byte: signed integers are sign-extended, and the
        /// others zero-extended.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ElementType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The spelling in MLIR.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            #[doc(hidden)]
            pub const fn kind(self) -> Kind {
                match self {
                    $(Self::$variant => Kind::$kind,)*
                }
            }

            /// The bits of one value. A boolean has one.
            pub const fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

element_types! {
    Bool "i1" Bool 1,
    I2 "i2" Signed 2,
    I4 "i4" Signed 4,
    I8 "i8" Signed 8,
    I16 "i16" Signed 16,
    I32 "i32" Signed 32,
    I64 "i64" Signed 64,
    U2 "ui2" Unsigned 2,
    U4 "ui4" Unsigned 4,
    U8 "ui8" Unsigned 8,
    U16 "ui16" Unsigned 16,
    U32 "ui32" Unsigned 32,
    U64 "ui64" Unsigned 64,
    F4E2M1FN "f4E2M1FN" Float 4,
    F6E2M3FN "f6E2M3FN" Float 6,
    F6E3M2FN "f6E3M2FN" Float 6,
    F8E3M4 "f8E3M4" Float 8,
    F8E4M3 "f8E4M3" Float 8,
    F8E4M3FN "f8E4M3FN" Float 8,
    F8E4M3FNUZ "f8E4M3FNUZ" Float 8,
    F8E4M3B11FNUZ "f8E4M3B11FNUZ" Float 8,
    F8E5M2 "f8E5M2" Float 8,
    F8E5M2FNUZ "f8E5M2FNUZ" Float 8,
    F8E8M0FNU "f8E8M0FNU" Float 8,
    BF16 "bf16" Float 16,
    F16 "f16" Float 16,
    F32 "f32" Float 32,
    F64 "f64" Float 64,
    C64 "complex<f32>" Complex 64,
    C128 "complex<f64>" Complex 128,
}

impl ElementType {
    /// The memory that one element takes.
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Whether it is a signed or an unsigned integer. A boolean is neither.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self.kind(), Kind::Signed)
    }

    /// Whether it is a real floating-point number.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether it is a pair of floats.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// The type of a complex number's parts. Any other type is its own.
    pub const fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    #[doc(hidden)]
    pub fn of(kind: Kind, bits: u32) -> Option<Self> {
        Self::ALL.iter().rev().copied().find(|ty| ty.kind() == kind && ty.bits() == bits)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A tensor type. Elements lie in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each element.
    pub element: ElementType,
    /// The size of each axis, outermost first. It dereferences to a slice.
    pub dims: Dims,
}

impl Type {
    /// A type with these sizes, outermost first.
    pub fn new(element: ElementType, dims: &[usize]) -> Self {
        Self { element, dims: dims.into() }
    }

    /// A type of rank 0.
    pub fn scalar(element: ElementType) -> Self {
        Self::new(element, &[])
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The memory that the elements take.
    pub fn bytes(&self) -> usize {
        self.len() * self.element.bytes()
    }
}

#[doc(hidden)]
impl Type {
    /// The most axes that a model's tensors may have. Frontends enforce it.
    pub const MAX_SOURCE_RANK: usize = 32;
    /// Leaves passes room to split a few axes, and then to double the rank with a window.
    pub const MAX_RANK: usize = 2 * Self::MAX_SOURCE_RANK + 16;
    /// The most elements of any tensor, stored or not. Offsets in bytes then fit an `i64`.
    pub const MAX_ELEMENTS: usize = 1 << 58;

    /// Refuses a type whose size or strides could overflow. Every type in a function passes.
    pub fn check_limits(&self) -> Result<()> {
        require!(
            self.rank() <= Self::MAX_RANK,
            "expected a rank of at most {}, found {}",
            Self::MAX_RANK,
            self.rank()
        );
        let elements =
            self.dims.iter().fold(1usize, |product, &size| product.saturating_mul(size.max(1)));
        require!(elements <= Self::MAX_ELEMENTS, "{self} is too large: the limit is 2^58 elements");
        Ok(())
    }

    /// For each axis, the distance in elements between neighbours along it.
    pub fn strides(&self) -> Dims {
        let mut strides: Dims = smallvec::smallvec![1; self.rank()];
        for axis in (1..self.rank()).rev() {
            strides[axis - 1] = strides[axis] * self.dims[axis];
        }
        strides
    }

    /// The same elements on three axes: all before `axis`, it, and all after.
    pub fn around(&self, axis: usize) -> [usize; 3] {
        let (before, rest) = self.dims.split_at(axis);
        [before.iter().product(), rest[0], rest[1..].iter().product()]
    }

    pub fn with_dims(&self, dims: &[usize]) -> Self {
        Self::new(self.element, dims)
    }

    pub fn with_element(&self, element: ElementType) -> Self {
        Self { element, dims: self.dims.clone() }
    }

    /// The index along each axis of the element at a row-major position.
    pub fn index_of(&self, position: usize) -> Dims {
        let strides = self.strides();
        strides.iter().zip(&self.dims).map(|(stride, size)| position / stride % size).collect()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("tensor<")?;
        self.dims.iter().try_for_each(|dim| write!(f, "{dim}x"))?;
        write!(f, "{}>", self.element)
    }
}
