//! What the values of a definition hold while it is evaluated.

use std::rc::Rc;
use std::sync::Arc;

use hlo::{Builder, Dim, ElementType, Error, Literal, Result, Shape, Tensor, require};

use crate::lower::{Handle, ShapeValue, Tensors, Value, Values};
use crate::source::{
    Attribute, Element, Integers, Parameter, Quantization, Role, TensorType, Type, spelled,
};

#[derive(Clone)]
pub enum Known<'b> {
    Tensor(Item<'b>),
    List(Rc<[Item<'b>]>),
    /// A variable or the like, which only the ops written out among those of `tfr` take.
    Object(Handle),
    /// Also scalars and shapes. With the type of its numbers, where that was stated.
    Attribute(Attribute, Option<ElementType>),
    /// An integer or a list of them that would be an attribute, but for an open size in it.
    Open(ShapeValue),
}

#[derive(Clone)]
pub struct Item<'b> {
    pub tensor: Tensor<'b>,
    pub quantization: Option<Arc<Quantization>>,
    /// Made from an attribute, so that it may take the type of the operands beside it.
    pub is_literal: bool,
}

impl<'b> From<Tensor<'b>> for Item<'b> {
    fn from(tensor: Tensor<'b>) -> Self {
        Self { tensor, quantization: None, is_literal: false }
    }
}

impl<'b> From<Tensor<'b>> for Known<'b> {
    fn from(tensor: Tensor<'b>) -> Self {
        Self::Tensor(tensor.into())
    }
}

impl<'b> From<Value<'b>> for Known<'b> {
    fn from(value: Value<'b>) -> Self {
        match value {
            Value::Tensor(tensor) => tensor.into(),
            Value::Object(handle) => Self::Object(handle),
        }
    }
}

impl<'b> Item<'b> {
    pub fn declared(tensor: Tensor<'b>, ty: &TensorType) -> Result<Self> {
        let tensor = ty.storage().map_or(tensor, |element| tensor.convert(element));
        require!(ty.admits(&tensor.ty())?, "expected {ty}, found {}", tensor.ty());
        let quantization =
            if let Element::Quantized(q) = &ty.element { Some(q.clone()) } else { None };
        Ok(Self { quantization, ..tensor.into() })
    }
}

pub fn scalar_element(ty: &Type) -> Option<ElementType> {
    if let Type::Scalar(Element::Plain(element)) = ty { Some(*element) } else { None }
}

/// The tensors among some values, with lists spread out.
pub fn tensors<'b>(values: &[Known<'b>]) -> Tensors<'b> {
    values.iter().flat_map(Known::items).map(|item| item.tensor).collect()
}

/// Gives results the element types that their use declares.
pub fn convert(tensors: &mut [Tensor], elements: &[Option<ElementType>]) {
    for (tensor, element) in tensors.iter_mut().zip(elements) {
        *tensor = element.map_or(*tensor, |element| tensor.convert(element));
    }
}

/// Results with lists spread out, in the element types that their use declares.
pub fn converted<'b>(results: &[Known<'b>], elements: &[Option<ElementType>]) -> Values<'b> {
    let mut values = Values::new();
    for known in results {
        if let Known::Object(handle) = known {
            values.push(Value::Object(*handle));
        }
        for &Item { tensor, .. } in known.items() {
            let element = elements.get(values.len()).copied().flatten();
            values.push(element.map_or(tensor, |element| tensor.convert(element)).into());
        }
    }
    values
}

impl<'b> Known<'b> {
    pub fn attribute(value: Attribute) -> Self {
        Self::Attribute(value, None)
    }

    /// An integer, or a list of them, that may be open.
    pub fn sizes(sizes: &[Dim], is_list: bool, element: Option<ElementType>) -> Self {
        match sizes.iter().map(|size| size.integer()).collect::<Option<Integers>>() {
            Some(numbers) if is_list => Self::Attribute(Attribute::Integers(numbers), element),
            Some(numbers) => Self::Attribute(Attribute::Integer(numbers[0]), element),
            None => {
                let ty = Shape::new(
                    element.unwrap_or(ElementType::I64),
                    is_list.then_some(sizes.len()).as_slice(),
                );
                Self::Open(ShapeValue { ty, sizes: sizes.into() })
            }
        }
    }

    /// As [`Self::integer`], for one that may be open.
    pub fn size(&self) -> Result<Dim> {
        match self {
            Self::Open(open) if open.ty.rank() == 0 => Ok(open.sizes[0]),
            _ => self.integer().map(Dim::from),
        }
    }

    /// A number that is rounded or wrapped to its type.
    pub fn typed(value: &Attribute, element: ElementType) -> Option<Self> {
        let value = match element {
            ElementType::Bool => Attribute::Bool(value.flag()?),
            _ if element.is_float() => {
                Attribute::Float(element.decode_f64(element.encode_f64(value.float()?)))
            }
            _ => Attribute::Integer(
                element.decode_i128(element.encode_i128(value.integer()?.into())) as i64,
            ),
        };
        Some(Self::Attribute(value, Some(element)))
    }

    pub fn items(&self) -> &[Item<'b>] {
        match self {
            Self::Tensor(item) => std::slice::from_ref(item),
            Self::List(items) => items,
            Self::Object(_) | Self::Attribute(..) | Self::Open(_) => &[],
        }
    }

    /// The same with other tensors.
    pub fn map<'s>(&self, mut change: impl FnMut(&Item<'b>) -> Item<'s>) -> Known<'s> {
        match self {
            Self::Tensor(item) => Known::Tensor(change(item)),
            Self::List(items) => Known::List(items.iter().map(change).collect()),
            Self::Object(handle) => Known::Object(*handle),
            Self::Attribute(value, element) => Known::Attribute(value.clone(), *element),
            Self::Open(open) => Known::Open(open.clone()),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        let found = match self {
            Self::Tensor(_) => "a tensor".into(),
            Self::List(_) => "a list of tensors".into(),
            Self::Object(_) => "a value that is no tensor of numbers".into(),
            Self::Attribute(value, _) => spelled(value),
            Self::Open(open) => {
                let size = open.sizes.iter().copied().find(|size| size.is_open());
                return Error::needs_number(size.unwrap_or_default()).within(wanted);
            }
        };
        Error::new(format!("expected {wanted}, found {found}"))
    }

    pub fn item(&self) -> Result<&Item<'b>> {
        if let Self::Tensor(item) = self { Ok(item) } else { Err(self.unexpected("a tensor")) }
    }

    pub fn decoded<'k, T>(
        &'k self,
        wanted: &str,
        decode: impl FnOnce(&'k Attribute) -> Option<T>,
    ) -> Result<T> {
        let decoded = if let Self::Attribute(value, _) = self { decode(value) } else { None };
        decoded.ok_or_else(|| self.unexpected(wanted))
    }

    pub fn value(&self) -> Result<&Attribute> {
        self.decoded("an attribute", Some)
    }

    pub fn integer(&self) -> Result<i64> {
        self.decoded("an integer", Attribute::integer)
    }

    pub fn float(&self) -> Result<f64> {
        self.decoded("a number", Attribute::float)
    }

    /// As the argument of this parameter.
    pub fn fit(self, parameter: &Parameter) -> Result<Self> {
        let fitted = match (Role::of(&parameter.ty), &self) {
            (Role::Attribute, Self::Attribute(value, _))
                if let Some(element) = scalar_element(&parameter.ty) =>
            {
                Self::typed(value, element)
            }
            (Role::Attribute, Self::Attribute(..))
            | (Role::Tensor, Self::Tensor(_))
            | (Role::List, Self::List(_)) => Some(self.clone()),
            _ => None,
        };
        let name = super::attribute_name(parameter);
        fitted
            .ok_or_else(|| self.unexpected(&format!("{} for the parameter `{name}`", parameter.ty)))
    }

    /// A scalar from a number, or a tensor from nested lists, in the type of the numbers.
    pub fn constant(&self, builder: &'b Builder) -> Result<Item<'b>> {
        if let Self::Open(open) = self {
            return Ok(Item { is_literal: true, ..open.tensor(builder).into() });
        }
        let Self::Attribute(value, stated) = self else { return Err(self.unexpected("numbers")) };
        let (mut dims, mut level) = (Vec::new(), vec![value.clone()]);
        let parts = |value: &Attribute| match value {
            Attribute::List(items) => Some(items.to_vec()),
            Attribute::Integers(values) => {
                Some(values.iter().copied().map(Attribute::Integer).collect())
            }
            _ => None,
        };
        while let Some(size) = level.first().and_then(parts).map(|first| first.len()) {
            let rows: Option<Vec<_>> =
                level.iter().map(|row| parts(row).filter(|row| row.len() == size)).collect();
            level = rows.ok_or_else(|| self.unexpected("lists of one length"))?.concat();
            dims.push(size);
            crate::limits::check_shape(&dims)?;
        }
        let element = stated.unwrap_or(match level.first() {
            _ if level.iter().any(|item| matches!(item, Attribute::Float(_))) => ElementType::F32,
            Some(Attribute::Bool(_)) => ElementType::Bool,
            _ => ElementType::I64,
        });
        let bits = |item: &Attribute| match item {
            Attribute::Float(value) => Ok(element.encode_f64(*value)),
            Attribute::Integer(value) => Ok(element.encode_i128((*value).into())),
            Attribute::Bool(value) => Ok(element.encode_i128((*value).into())),
            _ => Err(self.unexpected("numbers")),
        };
        let elements: Vec<_> = level.iter().map(bits).collect::<Result<_>>()?;
        let literal = Literal::from_elements(hlo::Type::new(element, &dims), elements);
        Ok(Item { is_literal: true, ..builder.constant(literal).into() })
    }
}
