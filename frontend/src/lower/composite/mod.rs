//! Uses of composite ops.
//!
//! Everything in a definition but the data of its tensors is known while compiling. So it is
//! evaluated at each use: branches are chosen, loops unrolled, and its calls of builtin ops
//! lowered on the spot, which lets constants fold through them.

mod builtin;
mod evaluate;
mod outline;
mod quantized;
mod value;

use std::cell::{Cell, RefCell};

use hlo::{Error, Result, require};
pub use outline::{Outlines, Treatment};
use value::{Item, Known};

use super::{Frame, Scope, Tensors, survey};
use crate::source::{Attribute, Attributes, Element, Function, Module, Op, Parameter, Type};
use crate::tfr::Role;

/// What all uses in one lowering share.
#[derive(Default)]
pub struct Composites<'m> {
    pub treatment: Treatment<'m>,
    pub outlines: RefCell<Outlines>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

/// A definition that is being evaluated, and the chain of its callers.
#[derive(Clone, Copy)]
struct Use<'u> {
    frame: &'u Frame<'u>,
    site: &'u Op,
    definition: &'u Function,
    caller: Option<&'u Use<'u>>,
}

/// Of an op that the dialect tables lack.
pub fn definition<'m>(module: &'m Module, op: &str) -> Option<&'m Function> {
    module
        .composites
        .body(op)
        .filter(|_| op.starts_with("tf.") && crate::dialects::find(op).is_none())
}

pub fn lower<'b>(
    frame: &Frame,
    scope: &'b Scope,
    op: &Op,
    operands: Tensors<'b>,
) -> Result<Tensors<'b>> {
    let definition = definition(frame.context.module, &op.name);
    let unknown = || survey::refusal(op).expect("the tables lack the op");
    let this = Use { frame, site: op, definition: definition.ok_or_else(unknown)?, caller: None };
    let tensor_type = |value| {
        let ty = frame.function.ty(value);
        ty.as_tensor().ok_or_else(|| Error::new(format!("expected a tensor, found {ty}")))
    };
    let item = |(&value, tensor)| Item::declared(scope.value(tensor)?, tensor_type(value)?);
    let items: Vec<_> = op.operands.iter().zip(operands).map(item).collect::<Result<_>>()?;
    let declared: Vec<_> = op.results.clone().map(tensor_type).collect::<Result<_>>()?;
    let elements: Vec<_> = declared.iter().map(|ty| ty.storage().ok()).collect();

    let arguments = this.bind(items, &op.attributes, elements.first().copied().flatten())?;
    let results = match op.attributes.get("_inline") {
        Some(_) => this.evaluate(scope, arguments)?,
        None => this.apply(scope, &op.name, arguments, &elements)?,
    };
    require!(
        results.len() <= 1 || op.attributes.get(Op::OUTPUT_NAMES_UNKNOWN).is_none(),
        "a graph's function names this op's outputs, but the file does not give their order: \
         export a SavedModel instead"
    );
    let mut tensors = value::tensors(&results);
    value::convert(&mut tensors, &elements);
    // A graph says only which of a node's results it uses.
    if elements.iter().all(Option::is_none) {
        tensors.truncate(elements.len());
    }
    Ok(tensors)
}

fn attribute_name(parameter: &Parameter) -> &str {
    parameter.attributes.text("tfr.name").ok().or(parameter.name.as_deref()).unwrap_or_default()
}

impl<'m> Composites<'m> {
    pub fn new(treatment: Treatment<'m>) -> Self {
        Self { treatment, ..Self::default() }
    }
}

impl Use<'_> {
    fn composites(&self) -> &Composites<'_> {
        self.frame.context.composites
    }

    /// The arguments that an op with these operands and attributes stands for.
    fn bind<'b>(
        &self,
        operands: Vec<Item<'b>>,
        attributes: &Attributes,
        first_result: Option<hlo::ElementType>,
    ) -> Result<Vec<Known<'b>>> {
        self.check_attributes(attributes)?;
        let parameters = &self.definition.parameters;
        let count = |role| parameters.iter().filter(|p| Role::of(&p.ty) == role).count();
        let (singles, lists, found) = (count(Role::Tensor), count(Role::List), operands.len());
        require!(lists <= 1, "a composite may take only one list of tensors");
        require!(
            found == singles || lists == 1 && found > singles,
            "expected {}{singles} operands, found {found}",
            if lists == 1 { "at least " } else { "" }
        );
        let mut operands = operands.into_iter();
        let argument = |parameter: &Parameter| {
            let name = attribute_name(parameter);
            let result_type = first_result.filter(|_| name == "out_type");
            let result_type =
                result_type.map(|element| Attribute::Type(Type::Scalar(Element::Plain(element))));
            match Role::of(&parameter.ty) {
                Role::Tensor => Ok(Known::Tensor(operands.next().expect("they are counted"))),
                Role::List => Ok(Known::List(operands.by_ref().take(found - singles).collect())),
                Role::Attribute => {
                    let value = attributes.get(name).or(parameter.attributes.get("tfr.default"));
                    let value = value.or(result_type.as_ref());
                    let value = value
                        .ok_or_else(|| Error::new(format!("the attribute `{name}` is missing")))?;
                    check_allowed(parameter, value)?;
                    Known::attribute(value.clone()).fit(parameter)
                }
            }
        };
        parameters.iter().map(argument).collect()
    }

    /// A misspelt attribute would otherwise leave a default in force.
    fn check_attributes(&self, attributes: &Attributes) -> Result<()> {
        let declaration = self.frame.context.module.composites.declaration(&self.definition.name);
        let parameters =
            self.definition.parameters.iter().filter(|p| Role::of(&p.ty) == Role::Attribute);
        let names: Vec<_> = parameters.map(attribute_name).collect();
        for (name, value) in &attributes.0 {
            // Without a declaration, those that follow from the operands are told by their form.
            let is_derived = match declaration {
                Some(declaration) => declaration.attributes.get(name).is_some(),
                None => {
                    matches!(value, Attribute::Type(_)) && name.starts_with('T') || **name == *"N"
                }
            };
            require!(
                is_derived
                    || names.contains(&&**name)
                    || name.starts_with('_')
                    || **name == *"device",
                "unknown attribute `{name}`; the composite has: {}",
                if names.is_empty() { "none".into() } else { names.join(", ") }
            );
        }
        Ok(())
    }
}

fn check_allowed(parameter: &Parameter, value: &Attribute) -> Result<()> {
    let (name, spelled) = (attribute_name(parameter), crate::tfr::python::spelled);
    if let Some(allowed) = parameter.attributes.get("tfr.allowed") {
        require!(
            allowed.list().is_some_and(|allowed| allowed.contains(value)),
            "the attribute `{name}` must be one of {}, found {}",
            spelled(allowed),
            spelled(value)
        );
    }
    let minimum = parameter.attributes.integer_or("tfr.minimum", i64::MIN)?;
    let size = value.integer().or(value.list().map(|items| items.len() as i64));
    require!(
        size.is_none_or(|size| size >= minimum),
        "the attribute `{name}` must be at least {minimum}, found {}",
        spelled(value)
    );
    Ok(())
}
