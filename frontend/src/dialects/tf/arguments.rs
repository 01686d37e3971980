//! Attributes and constant operands as TensorFlow's ops spell them.

use hlo::{ElementType, Error, Result};

use crate::lower::Source;
use crate::source::{Attribute, Element, Type};

impl<'b> Source<'b> {
    /// A float attribute, which TensorFlow keeps as an f32.
    pub fn float_or(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self.optional(name, "a number", Attribute::float)?.unwrap_or(default.into()))
    }

    /// The type that an attribute names, or else the one that is declared for a result.
    fn stated_element(&self, name: &str, result: usize) -> Result<Option<ElementType>> {
        let named = self.optional(name, "a numeric type", |value| match value {
            Attribute::Type(Type::Scalar(Element::Plain(element))) => Some(*element),
            Attribute::Type(Type::Tensor(tensor)) => tensor.storage().ok(),
            _ => None,
        })?;
        Ok(named.or_else(|| self.result_type(result).ok()?.storage().ok()))
    }

    /// The element type of the first result, which the attribute `name` chooses.
    pub fn element(&self, name: &str) -> Result<ElementType> {
        let missing = || Error::new(format!("the attribute `{name}`, a type, is missing"));
        self.stated_element(name, 0)?.ok_or_else(missing)
    }

    pub fn element_or(&self, name: &str, default: ElementType) -> Result<ElementType> {
        Ok(self.stated_element(name, 0)?.unwrap_or(default))
    }
}
