//! The values that are not tensors: variables, lists, optionals, datasets and strings.
//!
//! They exist only while lowering, and never change. Their tensors are in cells, so an object may be
//! passed into any region as it is.

use std::cell::{OnceCell, RefCell};

use hlo::{Dim, Error, Literal, Result, Tensor, require};
use rustc_hash::FxHashMap;

use super::{Capacity, Cell, Context, Kept, List, Origin, Scope, Value, initializers};

use crate::source::{Attribute, Module, Name};

/// The identity of an [`Object`].
#[derive(Clone, Copy, PartialEq)]
pub struct Handle(usize);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "lists are most of the objects that a model has")]
pub enum Object {
    Variable(Variable),
    List(List),
    /// Its components, unless it has no value.
    Optional(Option<Vec<Kept>>),
    /// Tensors whose number is fixed.
    Tuple(Vec<Cell>),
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

/// Elements stacked along the first axis of each component.
#[derive(Clone)]
pub struct Dataset {
    pub components: Vec<Cell>,
    /// The functions that each element still goes through, with their further arguments.
    pub maps: Vec<(Name, Vec<Kept>)>,
}

/// The rows of a tensor before a position, or from it on, in TFLite's spelling of a list.
#[derive(Clone)]
pub struct Cut {
    pub whole: Cell,
    pub position: Cell,
    pub is_head: bool,
    /// Of the number of its rows.
    pub name: String,
}

impl Cut {
    /// The tensor that it is, for any use but a write to a list.
    pub(super) fn rows<'s>(&self, scope: &'s Scope) -> Tensor<'s> {
        let [whole, position] =
            [self.whole, self.position].map(|cell| scope.read(cell, None).expect("it was kept"));
        let last = whole.size(0);
        let position = scope.define_size(position, &Capacity { name: self.name.clone(), last });
        whole.slice_axis(0, if self.is_head { Dim::ZERO..position } else { position..last })
    }
}

#[derive(Default)]
pub struct Objects {
    all: RefCell<Vec<Object>>,
    variables: RefCell<FxHashMap<Name, Cell>>,
    stand_ins: RefCell<FxHashMap<Name, Cell>>,
    /// The model's variables that are used, in the order of their parameters.
    pub(super) stored: RefCell<Vec<(Variable, Literal)>>,
    /// Found when the first variable is used.
    pub(super) initialized: OnceCell<initializers::Values>,
}

impl Object {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Variable(_) => "a variable",
            Self::List(_) => "a list",
            Self::Optional(_) => "an optional",
            Self::Tuple(_) => "a sequence of several shapes",
            Self::Dataset(_) => "a dataset",
            Self::Cut(_) => "a slice whose size depends on data",
            Self::Text(_) | Self::Opaque => "a string",
        }
    }
}

impl Scope<'_> {
    pub fn handle(&self, object: Object) -> Handle {
        let mut all = self.shared.objects.all.borrow_mut();
        all.push(object);
        Handle(all.len() - 1)
    }

    pub fn new_object(&self, object: Object) -> Value<'_> {
        Value::Object(self.handle(object))
    }

    /// Nothing, for a tensor.
    pub fn object(&self, value: Value) -> Option<Object> {
        let Value::Object(Handle(number)) = value else { return None };
        Some(self.shared.objects.all.borrow()[number].clone())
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
    pub fn variable(&self, context: &Context, name: &str, is_reference: bool) -> Result<Variable> {
        let initialized = &self.shared.objects.initialized;
        if initialized.get().is_none() {
            let values = initializers::of_module(context, self)?;
            initialized.get_or_init(|| values);
        }
        self.stored_variable(name, is_reference, || {
            if let Some(value) = initialized.get().and_then(|values| values.get(name)) {
                return Ok(Some(value.clone()));
            }
            stored_value(context.module, name)
        })
    }

    /// Puts a value in the place of the stored variable or constant of this name.
    pub(super) fn stand_in(&self, name: Name, value: Tensor) {
        let (objects, kept) = (&self.shared.objects, self.keep(Some(value)));
        objects.variables.borrow_mut().insert(name.clone(), self.global_cell(Origin::Cell(kept)));
        objects.stand_ins.borrow_mut().insert(name, kept);
    }

    pub(super) fn standing_in_for(&self, op: &crate::source::Op) -> Option<Tensor<'_>> {
        let stand_ins = self.shared.objects.stand_ins.borrow();
        let name = (!stand_ins.is_empty()).then(|| op.weight_name())??;
        self.read(*stand_ins.get(name)?, None)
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

pub(super) fn stored_value(module: &Module, name: &str) -> Result<Option<Literal>> {
    match module.variables.get(name) {
        Some(Attribute::Dense(dense)) => dense.expanded().map(Some),
        other => {
            require!(
                !matches!(other, Some(Attribute::Elided(_))),
                "the value of the variable `{name}` is elided from the file"
            );
            Ok(None)
        }
    }
}
