//! Types as models declare them, which say less than HLO's types (sizes may be unknown) and more
//! (tuples, tokens, quantization).

use std::fmt;
use std::sync::Arc;

use hlo::{Dims, ElementType, Result, Shape, require};
use smallvec::SmallVec;

use super::{Blockwise, Name};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Tensor(Arc<TensorType>),
    Tuple(Arc<TupleType>),
    Token,
    /// `none`, which stands for an optional operand that is left out.
    Absent,
    /// A bare element type, as in attributes.
    Scalar(Element),
    Function(Arc<FunctionType>),
    /// A dialect's own type, by its spelling.
    Opaque(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    pub element: Element,
    /// Absent if even the rank is unknown.
    pub dims: Option<SmallVec<[Dim; 4]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    Known(usize),
    AtMost(usize),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element {
    Plain(ElementType),
    Quantized(Arc<Quantization>),
    Blockwise(Arc<Blockwise>),
    /// Left to follow from the operands.
    Unknown,
    /// A TensorFlow variable, with the type of its value.
    Resource(Option<Arc<TensorType>>),
    Opaque(Name),
}

/// `real = scale * (stored - zero_point)`, for the whole tensor or for each index along an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub storage: ElementType,
    pub min: i64,
    pub max: i64,
    pub expressed: ElementType,
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
}

/// Readers refuse scales that are NaN.
impl Eq for Quantization {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TupleType {
    pub items: Vec<Type>,
    /// How many tensors come before each item, and last how many there are.
    offsets: Vec<usize>,
}

impl TupleType {
    /// Where an item's tensors are among those of the flattened tuple.
    pub fn tensors_of(&self, item: usize) -> std::ops::Range<usize> {
        self.offsets[item]..self.offsets[item + 1]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionType {
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
}

impl Type {
    /// Any tensor at all.
    pub fn unknown() -> Self {
        Self::Tensor(Arc::new(TensorType::UNKNOWN))
    }

    pub fn tuple(items: Vec<Type>) -> Self {
        let mut offsets = vec![0];
        items
            .iter()
            .for_each(|item| offsets.push(offsets[offsets.len() - 1] + item.tensor_count()));
        Self::Tuple(Arc::new(TupleType { items, offsets }))
    }

    pub fn as_tensor(&self) -> Option<&TensorType> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn quantization(&self) -> Option<&Quantization> {
        self.as_tensor()?.quantization()
    }

    /// How many HLO values stand for a value of this type: tuples are flattened, tokens vanish.
    pub fn tensor_count(&self) -> usize {
        match self {
            Self::Tuple(tuple) => tuple.offsets[tuple.items.len()],
            Self::Token | Self::Absent => 0,
            _ => 1,
        }
    }

    /// The types of the HLO values that stand for values of `types`.
    pub fn flatten<'t>(
        types: impl IntoIterator<Item = &'t Type>,
    ) -> Result<SmallVec<[&'t TensorType; 4]>> {
        fn push<'t>(ty: &'t Type, flat: &mut SmallVec<[&'t TensorType; 4]>) -> Result<()> {
            match ty {
                Type::Tensor(tensor) => flat.push(tensor),
                Type::Tuple(tuple) => tuple.items.iter().try_for_each(|item| push(item, flat))?,
                Type::Opaque(name) => return Err(unsupported(name)),
                other => {
                    require!(other.tensor_count() == 0, "expected a tensor type, found {other}");
                }
            }
            Ok(())
        }
        let mut flat = SmallVec::new();
        types.into_iter().try_for_each(|ty| push(ty, &mut flat))?;
        Ok(flat)
    }

    /// Whether some value could have both types.
    pub fn is_compatible(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Tensor(a), Self::Tensor(b)) => match (&a.element, &b.element) {
                (Element::Resource(_), Element::Resource(_)) => true,
                (Element::Unknown, _) | (_, Element::Unknown) => true,
                _ => a.element == b.element && a.shape_meets(b),
            },
            (Self::Tuple(a), Self::Tuple(b)) => {
                a.items.len() == b.items.len()
                    && a.items.iter().zip(&b.items).all(|(a, b)| a.is_compatible(b))
            }
            _ => false,
        }
    }
}

impl From<&hlo::Type> for Type {
    fn from(ty: &hlo::Type) -> Self {
        Self::from(&Shape::from(ty))
    }
}

impl From<&Shape> for Type {
    fn from(ty: &Shape) -> Self {
        let dim = |size: &hlo::Dim| size.fixed().map_or(Dim::Unknown, Dim::Known);
        let dims = Some(ty.dims.iter().map(dim).collect());
        Self::Tensor(Arc::new(TensorType { element: Element::Plain(ty.element), dims }))
    }
}

impl Dim {
    pub fn known(self) -> Option<usize> {
        if let Self::Known(size) = self { Some(size) } else { None }
    }

    fn admits(self, size: usize) -> bool {
        match self {
            Self::Known(known) => size == known,
            Self::AtMost(bound) => size <= bound,
            Self::Unknown => true,
        }
    }
}

impl TensorType {
    pub const UNKNOWN: Self = Self { element: Element::Unknown, dims: None };

    /// Checks the limits, and that quantization parameters fit the shape.
    pub fn new(element: Element, dims: Option<SmallVec<[Dim; 4]>>) -> Result<Self> {
        let ty = Self { element, dims };
        let Some(dims) = &ty.dims else { return Ok(ty) };
        let known: Dims = dims.iter().map(|dim| dim.known().unwrap_or(1)).collect();
        limits::check_shape(&known)?;
        if let Element::Blockwise(blocks) = &ty.element {
            blocks.counts(dims)?;
        }
        if let Some(Quantization { axis: Some(axis), scales, .. }) = ty.quantization() {
            require!(
                dims.get(*axis).is_some_and(|dim| dim.admits(scales.len())),
                "{ty} has no dimension {axis} of size {} for its scales",
                scales.len()
            );
        }
        Ok(ty)
    }

    pub fn quantization(&self) -> Option<&Quantization> {
        if let Element::Quantized(quantization) = &self.element { Some(quantization) } else { None }
    }

    /// The type of the elements in memory.
    pub fn storage(&self) -> Result<ElementType> {
        match &self.element {
            Element::Plain(element) => Ok(*element),
            Element::Quantized(quantization) => Ok(quantization.storage),
            Element::Blockwise(blocks) => Ok(blocks.storage),
            other => Err(unsupported(&other.to_string())),
        }
    }

    pub fn static_dims(&self) -> Option<Dims> {
        self.dims.as_ref()?.iter().map(|dim| dim.known()).collect()
    }

    /// The HLO type, if every size is known.
    pub fn to_static(&self) -> Result<hlo::Type> {
        match self.static_dims() {
            Some(dims) => Ok(hlo::Type { element: self.storage()?, dims }),
            None => Err(hlo::Error::new(format!("expected a static shape, found {self}"))),
        }
    }

    /// Whether a tensor of type `actual` is a value of this type. An open size is made to be.
    pub fn admits(&self, actual: &Shape) -> Result<bool> {
        let has_element =
            self.element == Element::Unknown || self.storage().is_ok_and(|e| e == actual.element);
        if !has_element || self.dims.as_ref().is_some_and(|dims| dims.len() != actual.rank()) {
            return Ok(false);
        }
        for (dim, size) in self.dims.iter().flatten().zip(&actual.dims) {
            match *dim {
                Dim::Known(known) if !size.equals(known)? => return Ok(false),
                Dim::AtMost(bound) if size.is_above(bound) => return Ok(false),
                _ => {}
            }
        }
        match self.quantization() {
            Some(Quantization { axis: Some(axis), scales, .. }) => {
                actual.dims.get(*axis).map_or(Ok(false), |size| size.equals(scales.len()))
            }
            _ => Ok(true),
        }
    }

    fn shape_meets(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (&self.dims, &other.dims) else { return true };
        let fits = |a: &Dim, b: &Dim| a.known().is_none_or(|size| b.admits(size));
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| fits(a, b) && fits(b, a))
    }
}

impl Quantization {
    /// The values that a signed or unsigned integer of at most 32 bits can hold.
    pub fn full_range(storage: ElementType) -> (i64, i64) {
        let (min, max) = storage.integer_range();
        (min as i64, max as i64)
    }

    pub fn verify(&self) -> Result<()> {
        let (low, high) = Self::full_range(self.storage);
        require!(
            low <= self.min && self.min < self.max && self.max <= high,
            "{}:{} is not a range of {}",
            self.min,
            self.max,
            self.storage
        );
        require!(self.expressed.is_float(), "expected a float type, found {}", self.expressed);
        require!(!self.zero_points.is_empty(), "expected at least one scale");
        for &scale in &self.scales {
            let rounded = self.expressed.decode_f64(self.expressed.encode_f64(scale));
            require!(
                rounded > 0.0 && rounded.is_finite(),
                "the scale {scale:e} is not a positive number in the range of {}",
                self.expressed
            );
        }
        for zero_point in &self.zero_points {
            require!(
                (self.min..=self.max).contains(zero_point),
                "the zero point {zero_point} is out of the range {}:{}",
                self.min,
                self.max
            );
        }
        Ok(())
    }
}

fn unsupported(name: &str) -> hlo::Error {
    hlo::Error::new(format!("the type {name} is not supported"))
}

fn write_list(f: &mut fmt::Formatter, types: &[Type]) -> fmt::Result {
    let texts: Vec<_> = types.iter().map(Type::to_string).collect();
    f.write_str(&texts.join(", "))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::Tuple(tuple) => {
                f.write_str("tuple<")?;
                write_list(f, &tuple.items)?;
                f.write_str(">")
            }
            Self::Token => f.write_str("!stablehlo.token"),
            Self::Absent => f.write_str("none"),
            Self::Scalar(element) => element.fmt(f),
            Self::Function(function) => {
                f.write_str("(")?;
                write_list(f, &function.parameters)?;
                f.write_str(") -> (")?;
                write_list(f, &function.results)?;
                f.write_str(")")
            }
            Self::Opaque(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.dims.is_some() { "tensor<" } else { "tensor<*x" })?;
        for dim in self.dims.iter().flatten() {
            match dim {
                Dim::Known(size) => write!(f, "{size}x")?,
                Dim::AtMost(bound) => write!(f, "<={bound}x")?,
                Dim::Unknown => f.write_str("?x")?,
            }
        }
        write!(f, "{}>", self.element)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain(element) => element.fmt(f),
            Self::Blockwise(blocks) => blocks.fmt(f),
            Self::Unknown => f.write_str("?"),
            Self::Resource(None) => f.write_str("!tf_type.resource"),
            Self::Resource(Some(contents)) => write!(f, "!tf_type.resource<{contents}>"),
            Self::Opaque(name) => f.write_str(name),
            Self::Quantized(q) => {
                write!(f, "!quant.uniform<{}", q.storage)?;
                if (q.min, q.max) != Quantization::full_range(q.storage) {
                    write!(f, "<{}:{}>", q.min, q.max)?;
                }
                let pair = |(scale, zero_point)| format!("{scale:?}:{zero_point}");
                let pairs: Vec<_> = q.scales.iter().zip(&q.zero_points).map(pair).collect();
                match q.axis {
                    Some(axis) => write!(f, ":{}:{axis}, {{{}}}>", q.expressed, pairs.join(", ")),
                    None => write!(f, ":{}, {}>", q.expressed, pairs.join(", ")),
                }
            }
        }
    }
}
