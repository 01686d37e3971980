//! TFR, the dialect that defines a TensorFlow op as a composition of others.
//!
//! Everything in a definition but the data of its tensors is known while compiling. So it is
//! evaluated at each use: branches are chosen, loops unrolled, and its calls of builtin ops
//! lowered on the spot, which lets constants fold through them.

mod builtin;
mod evaluate;
mod gradient;
mod outline;
mod quantized;
mod value;

use hlo::{Error, Result, require};
use value::{Item, Known};

use crate::lower::{Composites, Frame, Source, Table, Values};
use crate::source::{
    Attribute, Attributes, Element, Function, Module, Op, Parameter, Role, Type, Vocabulary,
    spelled,
};

/// A definition that is being evaluated, and the chain of its callers.
#[derive(Clone, Copy)]
struct Use<'u> {
    frame: &'u Frame<'u>,
    site: &'u Op,
    definition: &'u Function,
    caller: Option<&'u Use<'u>>,
}

/// A builtin op cannot be defined anew.
fn definition<'m>(table: &Table, module: &'m Module, op: &str) -> Option<&'m Function> {
    module.composites.body(op).filter(|_| table.signature(op).is_none())
}

pub fn defines(table: &Table, module: &Module, op: &str) -> bool {
    definition(table, module, op).is_some()
}

pub fn lower<'b>(source: &Source<'b>) -> Result<Values<'b>> {
    let Source { frame, scope, op, .. } = *source;
    let definition = definition(frame.context.table, frame.context.module, &op.name);
    let definition = definition.expect("the module defines the op");
    let this = Use { frame, site: op, definition, caller: None };
    let tensor_type = |value| {
        let ty = frame.function.ty(value);
        ty.as_tensor().ok_or_else(|| Error::new(format!("expected a tensor, found {ty}")))
    };
    let item = |(&value, &operand)| Item::declared(scope.tensor(operand)?, tensor_type(value)?);
    let items: Vec<_> = op.operands.iter().zip(&source.values).map(item).collect::<Result<_>>()?;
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
    let mut values = value::converted(&results, &elements);
    // A graph says only which of a node's results it uses.
    if elements.iter().all(Option::is_none) {
        values.truncate(elements.len());
    }
    Ok(values)
}

fn attribute_name(parameter: &Parameter) -> &str {
    parameter.attributes.text("tfr.name").ok().or(parameter.name.as_deref()).unwrap_or_default()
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
    let name = attribute_name(parameter);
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
