//! TensorFlow's values that are not tensors: variables, lists, optionals, datasets and strings.
//!
//! They exist only while lowering. Each is passed around as a handle, an empty constant whose type
//! holds its number, so calls and regions need not know of them. Their tensors are in cells.

use std::cell::{OnceCell, RefCell};

use hlo::{ElementType, Error, Literal, Result, Tensor, Type, require};
use rustc_hash::FxHashMap;

use super::{Cell, Origin, Scope, initializers};
use crate::limits;
use crate::source::{Attribute, Integers, Module, Name};

/// A type that TensorFlow lacks, and a size that no model has.
const HANDLE_ELEMENT: ElementType = ElementType::F6E3M2FN;
const HANDLE_DIMS: [usize; 2] = [0, 0x00ff_f1d3];

#[derive(Clone)]
pub enum Object {
    Variable(Variable),
    List(List),
    /// Its components, unless it has no value.
    Optional(Option<Vec<Cell>>),
    Dataset(Dataset),
    Cut(Cut),
    /// Constant strings, which only messages can use.
    Text(Name),
    /// Other strings, and anything else whose contents nothing can use.
    Opaque,
}

#[derive(Clone)]
pub struct Variable {
    pub name: Name,
    pub cell: Cell,
    /// As in TensorFlow 1, where any op may take a variable in the place of its value.
    pub is_reference: bool,
}

/// Items of one shape, stacked in a buffer.
#[derive(Clone)]
pub struct List {
    pub element: Option<ElementType>,
    /// What is declared of an item's sizes, with -1 for those left open.
    pub shape: Option<Integers>,
    pub buffer: Cell,
    pub capacity: usize,
    pub length: Length,
    pub items: Items,
    /// Whether the model promises never to exceed the capacity.
    pub is_bounded: bool,
    /// Set while a loop carries the list, so that its capacity cannot change.
    pub in_loop: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Known(usize),
    Varying(Cell),
}

/// Gradients keep shapes in lists, and need them back as constants.
#[derive(Clone, PartialEq)]
pub enum Items {
    None,
    All(Literal),
    Various,
}

/// What a loop's body has done to a list.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub grows: bool,
    pub shrinks: bool,
}

/// Elements stacked along the first axis of each component.
#[derive(Clone)]
pub struct Dataset {
    pub components: Vec<Cell>,
    /// The functions that each element still goes through, with their further arguments.
    pub maps: Vec<(Name, Vec<Cell>)>,
}

/// The rows of a tensor before a position, or from it on, in TFLite's spelling of a list.
#[derive(Clone)]
pub struct Cut {
    pub whole: Cell,
    pub position: Cell,
    pub is_head: bool,
}

#[derive(Default)]
pub struct Objects {
    all: RefCell<Vec<Object>>,
    variables: RefCell<FxHashMap<Name, Cell>>,
    /// The model's variables that are used, in the order of their parameters.
    pub(super) stored: RefCell<Vec<(Variable, Literal)>>,
    /// Found when the first variable is used.
    pub(super) initialized: OnceCell<initializers::Values>,
}

pub fn handle_number(ty: &Type) -> Option<usize> {
    let (&number, rest) = ty.dims.split_last().filter(|_| ty.element == HANDLE_ELEMENT)?;
    (rest == HANDLE_DIMS).then_some(number)
}

impl Object {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Variable(_) => "a variable",
            Self::List(_) => "a list",
            Self::Optional(_) => "an optional",
            Self::Dataset(_) => "a dataset",
            Self::Cut(_) => "a slice whose size depends on data",
            Self::Text(_) | Self::Opaque => "a string",
        }
    }
}

impl Items {
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only.clone(),
            _ if self == other => self.clone(),
            _ => Self::Various,
        }
    }
}

impl Scope<'_> {
    pub fn handle(&self, object: Object) -> Tensor<'_> {
        let mut all = self.shared.objects.all.borrow_mut();
        let ty = Type::new(HANDLE_ELEMENT, &[HANDLE_DIMS[0], HANDLE_DIMS[1], all.len()]);
        all.push(object);
        self.builder.constant(Literal::from_elements(ty, []))
    }

    pub fn object(&self, tensor: Tensor) -> Option<Object> {
        let number = handle_number(tensor.builder.view().ty(tensor.value))?;
        self.shared.objects.all.borrow().get(number).cloned()
    }

    /// The tensor itself, or the value of a reference to a variable.
    pub fn value<'s>(&'s self, tensor: Tensor<'s>) -> Result<Tensor<'s>> {
        match self.object(tensor) {
            None => Ok(tensor),
            Some(Object::Variable(variable)) if variable.is_reference => self.load(&variable),
            Some(other) => {
                let found = other.describe();
                Err(Error::new(format!("expected a tensor of numbers, found {found}")))
            }
        }
    }

    pub fn load(&self, variable: &Variable) -> Result<Tensor<'_>> {
        self.read(variable.cell, None).ok_or_else(|| {
            let name = &variable.name;
            Error::new(format!(
                "the variable `{name}` is read, but the model has no numbers for it"
            ))
        })
    }

    /// The variable of this name, which becomes a parameter if the module has a value for it.
    pub fn variable(&self, module: &Module, name: &str, is_reference: bool) -> Result<Variable> {
        let initialized = &self.shared.objects.initialized;
        if initialized.get().is_none() {
            let values = initializers::of_module(module, self)?;
            initialized.get_or_init(|| values);
        }
        self.stored_variable(name, is_reference, || {
            if let Some(value) = initialized.get().and_then(|values| values.get(name)) {
                return Ok(Some(value.clone()));
            }
            Ok(match module.variables.get(name) {
                Some(Attribute::Dense(dense)) if dense.value.ty() == &dense.ty => {
                    Some(dense.value.clone())
                }
                Some(Attribute::Dense(dense)) => {
                    limits::check_expansion(&dense.ty)?;
                    Some(Literal::new(dense.ty.clone(), dense.value.data().repeat(dense.ty.len()))?)
                }
                other => {
                    let is_elided = matches!(other, Some(Attribute::Elided(_)));
                    require!(
                        !is_elided,
                        "the value of the variable `{name}` is elided from the file"
                    );
                    None
                }
            })
        })
    }

    /// The variables that have been assigned, in the order of their names.
    pub(super) fn assigned_variables(&self) -> Vec<(Name, Tensor<'_>)> {
        let mut cells: Vec<_> =
            self.shared.objects.variables.borrow().clone().into_iter().collect();
        cells.retain(|&(_, cell)| self.is_written(cell));
        cells.sort_by(|a, b| a.0.cmp(&b.0));
        cells.into_iter().filter_map(|(name, cell)| Some((name, self.read(cell, None)?))).collect()
    }

    /// As [`Self::variable`], with the value that it has before the first call.
    pub fn stored_variable(
        &self,
        name: &str,
        is_reference: bool,
        initial: impl FnOnce() -> Result<Option<Literal>>,
    ) -> Result<Variable> {
        let (objects, name) = (&self.shared.objects, Name::from(name));
        if let Some(&cell) = objects.variables.borrow().get(&name) {
            return Ok(Variable { name, cell, is_reference });
        }
        let value = initial()?;
        let origin = value.as_ref().map_or(Origin::Zeros, |v| Origin::Parameter(v.ty().clone()));
        let variable =
            Variable { name: name.clone(), cell: self.global_cell(origin), is_reference };
        objects.variables.borrow_mut().insert(name, variable.cell);
        if let Some(value) = value {
            self.entry().load(&variable)?;
            objects.stored.borrow_mut().push((variable.clone(), value));
        }
        Ok(variable)
    }
}
