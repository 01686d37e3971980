//! The inputs and outputs of the main graph.

use std::sync::Arc;

use hlo::dim::Symbol;
use hlo::{Error, Listing, Location, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::messages::{Size, TensorInfo, ValueInfo};
use crate::source::{Attribute, Attributes, Dim, Element, Name, Parameter, TensorType, Type, onnx};

/// An optional input must be given.
fn tensor_of(port: &ValueInfo) -> Result<Option<&TensorInfo>> {
    let Some(ty) = &port.ty else { return Ok(None) };
    let ty = ty.optional.as_ref().and_then(|optional| optional.contents.as_ref()).unwrap_or(ty);
    require!(
        ty.sequence.is_none() && ty.map.is_none(),
        "a model takes and returns only tensors, not sequences or maps"
    );
    Ok(ty.tensor.as_ref())
}

fn element_of(tensor: Option<&TensorInfo>) -> Result<Element> {
    match tensor.map_or(0, |tensor| tensor.elem_type) {
        0 => Ok(Element::Unknown),
        number => onnx::element(number.into()).map(Element::Plain),
    }
}

pub fn result(port: &ValueInfo) -> Result<Type> {
    let element = tensor_of(port).and_then(element_of);
    let element = element.map_err(|error| error.within(format!("the output {:?}", port.name)))?;
    Ok(Type::Tensor(Arc::new(TensorType { element, dims: None })))
}

/// An output's shape in numbers and names, which is only shown.
pub fn stated_sizes(port: &ValueInfo) -> Attribute {
    let size = |size: &Size| match size.dim_value {
        Some(number) => Attribute::Integer(number),
        None => Attribute::Keyword(size.dim_param[..].into()),
    };
    let shape = tensor_of(port).ok().flatten().and_then(|tensor| tensor.shape.as_ref());
    shape.map_or(Attribute::Unit, |shape| Attribute::List(shape.dim.iter().map(size).collect()))
}

/// An identifier for each `dim_param`. One that reads as a formula, such as `past_length + 1`, is a
/// name like any other: exporters write what held for their example, and the ops show what holds.
#[derive(Default)]
pub struct SizeNames<'m> {
    by_text: FxHashMap<&'m str, Name>,
    taken: FxHashSet<Name>,
}

impl<'m> SizeNames<'m> {
    fn of(&mut self, size: &'m Size) -> Option<Name> {
        let words = size.dim_param.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        if stem.is_empty() {
            return None;
        }
        let stem = if stem.starts_with(char::is_alphabetic) { stem } else { format!("n{stem}") };
        let fresh = || {
            let mut name = Name::from(stem);
            while !self.taken.insert(name.clone()) {
                name = format!("{name}_{}", self.taken.len()).into();
            }
            name
        };
        Some(self.by_text.entry(&size.dim_param).or_insert_with(fresh).clone())
    }

    pub fn parameter(&mut self, port: &'m ValueInfo) -> Result<Parameter> {
        let blame = |error: Error| error.within(format!("the input {:?}", port.name));
        let tensor = tensor_of(port).map_err(blame)?;
        let sizes = tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| &shape.dim);
        let dim = |size: &Size| {
            size.dim_value.and_then(|size| size.try_into().ok()).map_or(Dim::Unknown, Dim::Known)
        };
        let dims = sizes.map(|sizes| sizes.iter().map(dim).collect());
        let ty = element_of(tensor).and_then(|element| TensorType::new(element, dims));
        let ty = Type::Tensor(Arc::new(ty.map_err(blame)?));

        let names = Vec::from_iter(sizes.into_iter().flatten().map(|size| self.of(size)));
        let text = |name: &Option<Name>| Attribute::Keyword(name.clone().unwrap_or("?".into()));
        let any = Attribute::Integers([0, Symbol::LIMIT as i64][..].into());
        let bounds = names.iter().flatten().map(|name| (name.clone(), any.clone()));
        let mut attributes = Attributes::default();
        attributes.push(Listing::SIZES, Attribute::List(names.iter().map(text).collect()));
        attributes
            .push(Listing::BOUNDS, Attribute::Dictionary(Attributes(bounds.collect()).into()));
        attributes.push(Parameter::NAMES_MAY_LIE, Attribute::Unit);
        let name = Some(port.name[..].into());
        Ok(Parameter { name, ty, attributes, location: Location::UNKNOWN })
    }
}
