//! Attributes, and accessors that accept every spelling that dialects have used for one meaning:
//! a list of integers may be an array, a list or a dense tensor, and an enum a keyword or a string.

use std::sync::Arc;

use bytes::Bytes;
use hlo::{Axes, ElementType, Error, Literal, Result, require};
use smallvec::SmallVec;

use super::{Name, Type};

pub type Integers = SmallVec<[i64; 4]>;

/// Lists of integers describe axes, so a longer splat is a mistake and is not expanded.
const MAX_SPLAT_INTEGERS: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Unit,
    Bool(bool),
    Integer(i64),
    Float(f64),
    String(Bytes),
    /// A case of a dialect's enum.
    Keyword(Name),
    Symbol(Name),
    Type(Type),
    Integers(Integers),
    List(Arc<[Attribute]>),
    /// Also a dialect's struct, such as `#stablehlo.gather<...>`.
    Dictionary(Arc<Attributes>),
    Dense(Arc<Dense>),
    /// A tensor whose data the file leaves out, by the name that stands in for it.
    Elided(Name),
    /// A dialect's own attribute, by its spelling.
    Opaque(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    pub ty: hlo::Type,
    /// Of type `ty`, or a scalar that every element equals.
    pub value: Literal,
}

impl Dense {
    /// From the bytes that MLIR keeps: every element or a single one, with booleans perhaps packed
    /// eight to a byte. The bytes are shared unless the elements are narrower than a byte.
    pub fn from_bytes(ty: hlo::Type, mut data: Bytes) -> Result<Self> {
        let element = ty.element;
        if element == ElementType::Bool
            && data.len() != ty.len()
            && data.len() == ty.len().div_ceil(8)
        {
            data = (0..ty.len()).map(|i| (data[i / 8] >> (i % 8)) & 1).collect();
        } else if element.bits() < 8 {
            data = data.iter().map(|&byte| element.encode_i128(byte.into()) as u8).collect();
        }
        let is_splat = data.len() == element.bytes();
        let value = Literal::new(if is_splat { ty.with_dims(&[]) } else { ty.clone() }, data)?;
        Ok(Self { ty, value })
    }

    fn integer(&self, position: usize) -> Option<i64> {
        let position = if self.value.ty().rank() == 0 { 0 } else { position };
        let is_exact = self.ty.element.is_integer() || self.ty.element == ElementType::Bool;
        is_exact.then(|| self.value.i128(position).try_into().ok())?
    }
}

impl Attribute {
    /// A tensor of strings. Only messages use one, so it is kept as they show it.
    pub fn strings(elements: &[impl AsRef<[u8]>]) -> Self {
        const MOST_ELEMENTS: usize = 8;
        const MOST_BYTES: usize = 1000;
        let shown = elements.iter().take(MOST_ELEMENTS).map(AsRef::as_ref);
        let shown: Vec<_> = shown.map(|text| &text[..text.len().min(MOST_BYTES)]).collect();
        Self::String(shown.join(&b' ').into())
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(*value),
            Self::Dense(dense) if dense.ty.rank() == 0 => dense.integer(0),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { self.integer().map(|i| i as f64) }
    }

    pub fn flag(&self) -> Option<bool> {
        match self {
            Self::Unit => Some(true),
            Self::Bool(value) => Some(*value),
            _ => self.integer().filter(|value| matches!(value, 0 | 1)).map(|value| value == 1),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::String(bytes) => str::from_utf8(bytes).ok(),
            Self::Keyword(name) | Self::Symbol(name) => Some(name),
            _ => None,
        }
    }

    /// A flat list of integers or booleans.
    pub fn integers(&self) -> Option<Integers> {
        match self {
            Self::Integers(values) => Some(values.clone()),
            Self::List(items) => {
                items.iter().map(|item| item.integer().or(item.flag().map(i64::from))).collect()
            }
            Self::Dense(dense) if dense.ty.rank() <= 1 => self.dense_integers(),
            _ => None,
        }
    }

    /// The rows of a matrix of integers.
    pub fn rows(&self) -> Option<Vec<Integers>> {
        match self {
            Self::List(rows) => rows.iter().map(Self::integers).collect(),
            Self::Integers(values) if values.is_empty() => Some(Vec::new()),
            Self::Dense(dense) if dense.ty.rank() == 2 => {
                let values = self.dense_integers()?;
                Some(values.chunks(dense.ty.dims[1].max(1)).map(Integers::from).collect())
            }
            _ => None,
        }
    }

    fn dense_integers(&self) -> Option<Integers> {
        let Self::Dense(dense) = self else { return None };
        if dense.ty.len() > MAX_SPLAT_INTEGERS.max(dense.value.ty().len()) {
            return None;
        }
        (0..dense.ty.len()).map(|i| dense.integer(i)).collect()
    }

    pub fn list(&self) -> Option<&[Attribute]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn dictionary(&self) -> Option<&Attributes> {
        if let Self::Dictionary(entries) = self { Some(entries) } else { None }
    }
}

/// Named attributes, in the order of the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub Vec<(Name, Attribute)>);

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    pub fn push(&mut self, name: impl Into<Name>, value: Attribute) {
        self.0.push((name.into(), value));
    }

    /// The names of functions, alone or in lists.
    pub fn symbols(&self) -> impl Iterator<Item = &Name> {
        let values = self.0.iter().filter(|(key, _)| &**key != "call_target_name");
        let items = values.flat_map(|(_, x)| x.list().unwrap_or(std::slice::from_ref(x)));
        items.filter_map(|item| if let Attribute::Symbol(name) = item { Some(name) } else { None })
    }

    /// Decodes an attribute that may be absent. `kind` describes what `decode` accepts.
    pub fn optional<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        decode: impl FnOnce(&'a Attribute) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || Error::new(format!("the attribute `{name}` must be {kind}"));
        self.get(name).map(|value| decode(value).ok_or_else(wrong)).transpose()
    }

    pub fn required<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        decode: impl FnOnce(&'a Attribute) -> Option<T>,
    ) -> Result<T> {
        self.optional(name, kind, decode)?
            .ok_or_else(|| Error::new(format!("the attribute `{name}`, {kind}, is missing")))
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        self.required(name, "an integer", Attribute::integer)
    }

    pub fn integer_or(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional(name, "an integer", Attribute::integer)?.unwrap_or(default))
    }

    /// An axis or a count.
    pub fn size(&self, name: &str) -> Result<usize> {
        Ok(sizes(name, &[self.integer(name)?])?[0])
    }

    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        if self.get(name).is_some() { self.size(name) } else { Ok(default) }
    }

    pub fn float(&self, name: &str) -> Result<f64> {
        self.required(name, "a number", Attribute::float)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.optional(name, "true or false", Attribute::flag)?.unwrap_or(default))
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        self.required(name, "a name or a string", Attribute::text)
    }

    pub fn integers(&self, name: &str) -> Result<Integers> {
        self.required(name, "a list of integers", Attribute::integers)
    }

    /// Axes or counts.
    pub fn sizes(&self, name: &str) -> Result<Axes> {
        sizes(name, &self.integers(name)?)
    }

    pub fn sizes_or_empty(&self, name: &str) -> Result<Axes> {
        if self.get(name).is_some() { self.sizes(name) } else { Ok(Axes::new()) }
    }

    pub fn dictionary(&self, name: &str) -> Result<&Attributes> {
        self.required(name, "a dictionary", Attribute::dictionary)
    }

    /// The value that goes with the case of an enum.
    pub fn choice<T: Copy>(&self, name: &str, cases: &[(&str, T)]) -> Result<T> {
        let found = self.text(name)?;
        cases.iter().find(|(case, _)| *case == found).map(|(_, value)| *value).ok_or_else(|| {
            let cases: Vec<_> = cases.iter().map(|(case, _)| *case).collect();
            Error::new(format!("`{name}` must be one of {}, found {found}", cases.join(", ")))
        })
    }

    pub fn dense(&self, name: &str) -> Result<&Dense> {
        if let Some(Attribute::Elided(resource)) = self.get(name) {
            return Err(Error::new(format!(
                "the data of this constant (`{resource}`) is elided or missing from the file; \
                 export the model again with its large constants"
            )));
        }
        self.required(name, "a dense tensor", |value| match value {
            Attribute::Dense(dense) => Some(&**dense),
            _ => None,
        })
    }

    /// Refuses a struct with a misspelt field, which would otherwise count as left out.
    pub fn expect_only(&self, fields: &[&str]) -> Result<()> {
        for (name, _) in &self.0 {
            require!(
                fields.contains(&&**name),
                "unknown field `{name}`; expected one of {}",
                fields.join(", ")
            );
        }
        Ok(())
    }
}

/// Refuses negative numbers in what the user knows as `name`.
pub fn sizes(name: &str, values: &[i64]) -> Result<Axes> {
    let negative = |value| Error::new(format!("`{name}` must not be negative, found {value}"));
    values.iter().map(|&value| usize::try_from(value).map_err(|_| negative(value))).collect()
}

impl Dense {
    /// With every element written out.
    pub(crate) fn expanded(&self) -> Result<Literal> {
        if self.value.ty() == &self.ty {
            return Ok(self.value.clone());
        }
        crate::limits::check_expansion(&self.ty)?;
        Literal::new(self.ty.clone(), self.value.data().repeat(self.ty.len()))
    }
}
