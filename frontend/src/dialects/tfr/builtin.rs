//! The ops of the dialect tables, as a definition calls them.

use hlo::{Error, Result, Tensor, require};

use super::value::{self, Item, Known};
use super::{Use, attribute_name};
use crate::lower::{Lowering, Rule, Scope, Source, Tensors, Value, Values, to_values};
use crate::source::{self, Attributes, Function, Op, Port, Role, Signature, Type};

impl Use<'_> {
    /// `arguments` are the op's inputs and then its attributes, of which the last may be left out.
    pub(super) fn builtin<'b>(
        &self,
        scope: &'b Scope,
        call: &Op,
        signature: &Signature,
        arguments: &[Known<'b>],
    ) -> Result<Vec<Known<'b>>> {
        let (count, found) = (signature.inputs.len(), arguments.len());
        require!(found >= count, "expected {count} inputs, found {found}");
        let (inputs, settings) = arguments.split_at(count);

        // A declaration records the order of the TensorFlow that wrote the call.
        let declaration = self.frame.context.module.composites.declaration(&signature.name);
        let declared = declaration.and_then(|declaration| declaration.parameters.get(count..));
        let mut names: Vec<_> = declared.unwrap_or_default().iter().map(attribute_name).collect();
        if names.len() < settings.len() || names.contains(&"") {
            names = signature.settings.iter().map(|setting| &*setting.name).collect();
        }
        require!(
            settings.len() <= names.len(),
            "expected at most {} arguments, found {found}",
            count + names.len()
        );
        let attribute = |(name, known): (&str, &Known)| Ok((name.into(), known.value()?.clone()));
        let attributes =
            Attributes(names.into_iter().zip(settings).map(attribute).collect::<Result<_>>()?);

        let operands = operands(&signature.inputs, inputs)?;
        let results = self.lower_op(
            scope,
            &format!("tf.{}", signature.name),
            attributes,
            to_values(operands),
            Vec::new(),
        )?;
        let results = scope.tensors(&results)?;
        let roles: Vec<_> =
            call.results.clone().map(|value| Role::of(self.definition.ty(value))).collect();
        let singles = roles.iter().filter(|&&role| role != Role::List).count();
        require!(singles <= results.len(), "the op has {} results, not {singles}", results.len());
        let (listed, mut results) = (results.len() - singles, results.into_iter().map(Item::from));
        let group = |role| match role {
            Role::List => Some(Known::List(results.by_ref().take(listed).collect())),
            _ => results.next().map(Known::Tensor),
        };
        Ok(roles.into_iter().filter_map(group).collect())
    }

    /// An op that is written out among those of `tfr`.
    pub(super) fn ordinary<'b>(
        &self,
        scope: &'b Scope,
        op: &Op,
        operands: &[Known<'b>],
    ) -> Result<Vec<Known<'b>>> {
        require!(op.regions.is_empty(), "ops with regions are not supported beside those of `tfr`");
        let types: Vec<_> =
            op.results.clone().map(|value| self.definition.ty(value).clone()).collect();
        let elements: Vec<_> = types.iter().map(|ty| ty.as_tensor()?.storage().ok()).collect();
        let results = if self.frame.context.table.find(&op.name).is_some() {
            let value = |operand: &Known<'b>| match operand {
                Known::Object(handle) => Ok(Value::Object(*handle)),
                _ => plain(operand.item()?).map(Value::Tensor),
            };
            let values = operands.iter().map(value).collect::<Result<_>>()?;
            let results = self.lower_op(scope, &op.name, op.attributes.clone(), values, types)?;
            results.into_iter().map(Known::from).collect()
        } else {
            let items =
                operands.iter().map(|operand| operand.item().cloned()).collect::<Result<_>>()?;
            let callee = self.callee(&op.name)?;
            let arguments =
                callee.bind(items, &op.attributes, elements.first().copied().flatten())?;
            callee.apply(scope, &op.name, arguments, &elements)?
        };
        Ok(value::converted(&results, &elements).into_iter().map(Known::from).collect())
    }

    fn lower_op<'b>(
        &self,
        scope: &'b Scope,
        name: &str,
        attributes: Attributes,
        operands: Values<'b>,
        results: Vec<Type>,
    ) -> Result<Values<'b>> {
        let lowering = match self.frame.context.table.find(name) {
            Some(lowering)
                if matches!(lowering.rule, Rule::One(_) | Rule::Many(_) | Rule::Values(_)) =>
            {
                lowering
            }
            Some(Lowering { rule: Rule::Refused(reason), .. }) => {
                return Err(Error::new(format!("unsupported op `{name}`: {reason}")));
            }
            _ => {
                return Err(Error::new(format!("the op `{name}` is not supported in a composite")));
            }
        };
        scope.count_steps(operands.len())?;
        let ty = |x: &Value| x.as_tensor().map_or_else(Type::unknown, |x| Type::from(&x.ty()));
        let types: Vec<_> = operands.iter().map(ty).chain(results).collect();
        let (count, location) = (operands.len() as source::Value, self.site.location);
        let (results, regions) = (count..types.len() as source::Value, Vec::new());
        let op = Op {
            name: name.into(),
            operands: (0..count).collect(),
            results,
            attributes,
            regions,
            location,
        };
        let function = Function {
            name: self.definition.name.clone(),
            is_public: false,
            parameters: Vec::new(),
            results: Vec::new(),
            attributes: Attributes::default(),
            body: None,
            types,
            location,
        };
        let operands =
            operands.iter().map(|&operand| scope.import_value(scope.depth, operand)).collect();
        let frame = self.frame.callee(self.site, &function);
        let results = Source::new(&frame, scope, &op, operands).lower(lowering);
        scope.builder.status()?;
        Ok(results?.iter().map(|&result| scope.import_value(scope.depth, result)).collect())
    }
}

fn plain<'b>(item: &Item<'b>) -> Result<Tensor<'b>> {
    require!(
        item.quantization.is_none(),
        "expected plain numbers: pass a quantized tensor through `quant_raw_data`"
    );
    Ok(item.tensor)
}

/// Inputs of a fixed type are converted to it, and the items of a list to the type of the first.
/// A literal takes the type of the other inputs that share its type attribute.
fn operands<'b>(ports: &[Port], inputs: &[Known<'b>]) -> Result<Tensors<'b>> {
    let mut operands = Tensors::new();
    for (port, input) in ports.iter().zip(inputs) {
        let is_mixed = port.count.as_ref() == Some(&port.element);
        match (input, &port.count) {
            (Known::Tensor(_), None) | (Known::List(_), Some(_)) => {}
            (_, None) => return Err(input.unexpected(&format!("a tensor as `{}`", port.name))),
            (_, Some(_)) => {
                return Err(input.unexpected(&format!("a list of tensors as `{}`", port.name)));
            }
        }
        let peers = ports.iter().zip(inputs).filter(|(other, _)| other.element == port.element);
        let rank =
            |item: &&Item| (item.is_literal, item.is_literal && !item.tensor.element().is_float());
        let leader = peers
            .flat_map(|(_, input)| input.items())
            .min_by_key(rank)
            .map(|item| item.tensor.element());
        for item in input.items() {
            let tensor = plain(item)?;
            let adapts = |element: &hlo::ElementType| match item.is_literal {
                true => !(tensor.element().is_float() && element.is_integer()),
                false => port.count.is_some(),
            };
            let element = port.fixed_element().or(leader.filter(adapts).filter(|_| !is_mixed));
            operands.push(element.map_or(tensor, |element| tensor.convert(element)));
        }
    }
    Ok(operands)
}
