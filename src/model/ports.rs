//! The names, element types and sizes that a model declares for its arguments and results.

use frontend::source::{self, Attribute, Name};
use hlo::{Dim, Listing};

use super::Model;
use crate::{ElementType, Result, binding};

/// An argument or a result, as its model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// An argument that has no other name is `argN`. A result may have none.
    pub name: Option<String>,
    /// Absent if the model leaves it open.
    pub element: Option<ElementType>,
    /// Absent if even the rank is open.
    pub sizes: Option<Vec<Size>>,
}

/// The size of one axis of a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    /// The same in every call.
    Fixed(usize),
    /// An open size, or a formula over such, as in `batch` or `2*length + 1`.
    Named(String),
    /// An open size that the model says no more about.
    Unknown,
}

impl Model {
    /// What each call passes, in order.
    pub fn argument_ports(&self) -> Result<Vec<Port>> {
        let shapes = self.unbounded_shapes()?;
        let size =
            |size: &Dim| size.fixed().map_or_else(|| Size::Named(size.to_string()), Size::Fixed);
        let port = |(number, (name, element)): (usize, _)| Port {
            name: Some(name),
            element,
            sizes: self.is_typed(number).then(|| shapes[number].dims.iter().map(size).collect()),
        };
        Ok(binding::free(&self.weights).zip(self.declared_arguments()).map(port).collect())
    }

    /// What each call returns, with tuples flattened.
    pub fn result_ports(&self) -> Vec<Port> {
        let function = &self.module.functions()[self.entry.position()];
        let mut ports = Vec::new();
        for (number, ty) in function.results.iter().enumerate() {
            let annotation =
                function.result_annotation(number).filter(|_| ty.as_tensor().is_some());
            let stated = annotation.and_then(|own| own.get(Listing::SIZES)?.list());
            let stated = stated.map(|sizes| Vec::from_iter(sizes.iter().map(stated_size)));
            let size = |(axis, dim): (usize, &source::Dim)| {
                let open = || stated.as_ref()?.get(axis).cloned();
                dim.known().map(Size::Fixed).or_else(open).unwrap_or(Size::Unknown)
            };
            let tensors = source::Type::flatten([ty]).unwrap_or_default();
            ports.extend((0..ty.tensor_count()).map(|position| {
                let tensor = tensors.get(position);
                let dims = tensor.and_then(|tensor| tensor.dims.as_ref());
                let sizes = dims.map(|dims| dims.iter().enumerate().map(size).collect());
                Port {
                    name: None,
                    element: tensor.and_then(|tensor| tensor.storage().ok()),
                    sizes: sizes.or_else(|| stated.clone()),
                }
            }));
        }
        let arguments =
            (!self.entry.differentiated().is_empty()).then(|| self.argument_ports().ok()).flatten();
        let arguments =
            Vec::from_iter(binding::free(&self.weights).zip(arguments.unwrap_or_default()));
        for number in self.entry.differentiated() {
            let port = arguments.iter().find(|own| own.0 == *number).map(|own| own.1.clone());
            ports.push(port.unwrap_or(Port { name: None, element: None, sizes: None }));
        }
        ports.iter_mut().zip(self.result_names()).for_each(|(port, name)| port.name = name);
        ports
    }

    /// The texts of one of the module's dictionaries, such as `onnx.metadata`.
    #[doc(hidden)]
    pub fn notes(&self, dictionary: &str) -> Vec<(String, String)> {
        let entries = self.module.attributes.get(dictionary).and_then(Attribute::dictionary);
        let note = |(key, value): &(Name, Attribute)| Some((key.to_string(), value.text()?.into()));
        entries.into_iter().flat_map(|entries| &entries.0).filter_map(note).collect()
    }
}

fn stated_size(size: &Attribute) -> Size {
    let number = size.integer().and_then(|number| number.try_into().ok()).map(Size::Fixed);
    let name = size.text().filter(|&name| !matches!(name, "" | "?"));
    number.or(name.map(|name| Size::Named(name.into()))).unwrap_or(Size::Unknown)
}
