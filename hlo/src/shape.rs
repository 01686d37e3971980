//! The types of a function's values, whose sizes may be open.

use std::fmt;

use crate::{Dim, ElementType, Error, Result, Sizes, Type, require};

/// As [`Type`], which is that of a tensor at hand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub element: ElementType,
    pub dims: Sizes,
}

impl Shape {
    pub fn new(element: ElementType, dims: &[impl Into<Dim> + Copy]) -> Self {
        Self { element, dims: Dim::all(dims) }
    }

    pub fn scalar(element: ElementType) -> Self {
        Self { element, dims: Sizes::new() }
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn len(&self) -> Dim {
        self.dims.iter().product()
    }

    /// Whether it never has an element.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&Dim::ZERO)
    }

    pub fn bytes(&self) -> Dim {
        self.len() * self.element.bytes()
    }

    pub fn is_open(&self) -> bool {
        self.dims.iter().any(|dim| dim.is_open())
    }

    pub fn depends_on_data(&self) -> bool {
        self.dims.iter().any(|dim| dim.depends_on_data())
    }

    /// How an object's header describes it: a length, which counts a complex number as two, and the sizes.
    pub fn extent(&self) -> Vec<Dim> {
        [&[self.len() * (self.element.bytes() / self.element.real().bytes())], &self.dims[..]]
            .concat()
    }

    /// As [`Dim::ceiling`], on each axis.
    pub fn ceiling(&self) -> Self {
        Self { element: self.element, dims: self.dims.iter().map(|dim| dim.ceiling()).collect() }
    }

    pub fn fixed(&self) -> Option<Type> {
        Some(Type { element: self.element, dims: Dim::all_fixed(&self.dims)? })
    }

    /// As [`Dim::needed`].
    pub fn needed(&self) -> Result<Type> {
        let open = || self.dims.iter().find(|dim| dim.fixed().is_none()).copied();
        self.fixed().ok_or_else(|| Error::needs_number(open().unwrap_or_default()))
    }

    /// The type of a shape that the caller knows to be fixed.
    #[track_caller]
    pub fn to_type(&self) -> Type {
        self.fixed().expect("the shape is fixed")
    }

    /// The type that heuristics take it to have.
    pub fn hint(&self) -> Type {
        Type { element: self.element, dims: self.dims.iter().map(|dim| dim.hint()).collect() }
    }

    /// The type for these values of the symbols, unless a size is negative or overflows.
    pub fn at(&self, symbols: &[usize]) -> Option<Type> {
        let dims = self.dims.iter().map(|dim| usize::try_from(dim.at(symbols)?).ok());
        Some(Type { element: self.element, dims: dims.collect::<Option<_>>()? })
    }

    /// As [`Type::check_limits`], for the least that its sizes can be. Each call checks the rest.
    pub fn check_limits(&self) -> Result<()> {
        let (rank, most) = (self.rank(), Type::MAX_RANK);
        require!(rank <= most, "expected a rank of at most {most}, found {rank}");
        let mut elements = 1usize;
        for &dim in &self.dims {
            require!(dim.greatest() >= 0, "expected sizes of 0 or more, found {dim}");
            elements = elements.saturating_mul(dim.least().max(1) as usize);
        }
        require!(elements <= Type::MAX_ELEMENTS, "{self} is too large: the limit is 2^58 elements");
        Ok(())
    }

    /// For each axis, the distance in elements between neighbours along it.
    pub fn strides(&self) -> Sizes {
        let mut strides = Sizes::from_elem(Dim::ONE, self.rank());
        for axis in (1..self.rank()).rev() {
            strides[axis - 1] = strides[axis] * self.dims[axis];
        }
        strides
    }

    /// The same elements on three axes: all before `axis`, it, and all after.
    pub fn around(&self, axis: usize) -> [Dim; 3] {
        let (before, rest) = self.dims.split_at(axis);
        [before.iter().product(), rest[0], rest[1..].iter().product()]
    }

    pub fn with_dims(&self, dims: &[impl Into<Dim> + Copy]) -> Self {
        Self::new(self.element, dims)
    }

    pub fn with_element(&self, element: ElementType) -> Self {
        Self { element, dims: self.dims.clone() }
    }

    /// As [`Dim::equals`].
    pub fn equals(&self, other: &Self) -> Result<bool> {
        Ok(self.element == other.element && Dim::all_equal(&self.dims, &other.dims)?)
    }
}

impl From<&Type> for Shape {
    fn from(ty: &Type) -> Self {
        Self::new(ty.element, &ty.dims)
    }
}

impl From<Type> for Shape {
    fn from(ty: Type) -> Self {
        Self::from(&ty)
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Self) -> Self {
        shape.clone()
    }
}

impl PartialEq<Type> for Shape {
    fn eq(&self, ty: &Type) -> bool {
        self.element == ty.element && self.dims[..] == ty.dims[..]
    }
}

/// An open size stands in braces, or with `{:#}` is the `?` of MLIR.
impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("tensor<")?;
        for dim in &self.dims {
            match (dim.is_open(), out.alternate()) {
                (false, _) => write!(out, "{dim}x")?,
                (_, false) => write!(out, "{{{dim}}}x")?,
                _ => out.write_str("?x")?,
            }
        }
        write!(out, "{}>", self.element)
    }
}
