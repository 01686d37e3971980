//! What a use of a composite becomes: its ops in place, a call of the user's kernel, or a
//! `stablehlo.composite` with a function of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;

use hlo::ops::{CustomCall, Setting};
use hlo::{ElementType, Result, Tensor};

use super::value::{self, Item, Known};
use super::{Use, attribute_name};
use crate::dialects::stablehlo;
use crate::lower::{Scope, Tensors};

/// `tf.MyOp` for `tf__my_op`.
fn op_name(name: &str) -> String {
    let Some(words) = name.strip_prefix("tf__") else {
        return if name.contains('.') { name.into() } else { format!("tf.{name}") };
    };
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        letters
            .next()
            .map(|first| first.to_ascii_uppercase())
            .into_iter()
            .chain(letters)
            .collect::<String>()
    };
    format!("tf.{}", words.split('_').map(capitalized).collect::<String>())
}

impl Use<'_> {
    /// As [`Self::apply`], with no regard for gradients.
    pub(super) fn place<'b>(
        &self,
        scope: &'b Scope,
        name: &str,
        arguments: Vec<Known<'b>>,
        elements: &[Option<ElementType>],
    ) -> Result<Vec<Known<'b>>> {
        let (is_replaced, name) = (self.is_replaced(name), op_name(name));
        if !is_replaced && !self.composites().treatment.outlines {
            return self.evaluate(scope, arguments);
        }
        // Sizes stay known across the boundary, in both directions.
        let (operands, outcome) = (value::tensors(&arguments), RefCell::default());
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let (mut regions, _) = scope.regions(&[&types], |_, inner, parameters| {
            let mut parameters = parameters.into_iter();
            let mut pass = |item: &Item| {
                let (parameter, quantization) =
                    (parameters.next().expect("one for each"), item.quantization.clone());
                let tensor =
                    sizes(item.tensor).map_or(parameter, |sizes| inner.builder.constant(sizes));
                Item { tensor, quantization, is_literal: item.is_literal }
            };
            let results =
                self.evaluate(inner, arguments.iter().map(|known| known.map(&mut pass)).collect())?;
            let mut tensors = value::tensors(&results);
            value::convert(&mut tensors, elements);
            let stand_in = scope.builder.integer(ElementType::I32, 0);
            let outside = |item: &Item| Item {
                tensor: stand_in,
                quantization: item.quantization.clone(),
                is_literal: false,
            };
            let form: Vec<_> = results.iter().map(|known| known.map(outside)).collect();
            outcome.replace((form, Vec::from_iter(tensors.iter().map(|&tensor| sizes(tensor)))));
            Ok(tensors)
        })?;
        let (region, (form, constants)) = (regions.remove(0), outcome.into_inner());
        let (results, config) = (region.types(region.results()), self.configuration(&arguments)?);
        let target = if is_replaced {
            name
        } else {
            self.composites().outlines.borrow_mut().add(name, region)
        };
        let results = results.iter().map(hlo::Shape::needed).collect::<Result<_>>()?;
        let call = CustomCall { target, config, results, has_side_effect: false };
        let results = scope.builder.try_add(call, &operands)?.into_iter().zip(constants);
        let known = |(result, sizes): (_, Option<_>)| {
            sizes.filter(|_| !is_replaced).map_or(result, |sizes| scope.builder.constant(sizes))
        };
        let mut results = results.map(known).collect::<Tensors>().into_iter();
        let mut fill = |item: &Item<'b>| Item {
            tensor: results.next().expect("one for each"),
            ..item.clone()
        };
        Ok(form.iter().map(|known| known.map(&mut fill)).collect())
    }

    pub(super) fn is_replaced(&self, name: &str) -> bool {
        self.composites().treatment.has_kernel.is_some_and(|has_kernel| has_kernel(&op_name(name)))
    }

    fn configuration(&self, arguments: &[Known]) -> Result<Setting> {
        let mut settings = BTreeMap::new();
        for (parameter, argument) in self.definition.parameters.iter().zip(arguments) {
            if let Known::Attribute(value, _) = argument {
                settings.insert(attribute_name(parameter).into(), stablehlo::setting(value)?);
            }
        }
        Ok(Setting::Dictionary(settings))
    }
}

/// The value of a tensor that may serve as a shape, as axes or as padding.
pub(super) fn sizes(tensor: Tensor) -> Option<hlo::Literal> {
    let is_exact = tensor.element().is_integer() || tensor.element() == ElementType::Bool;
    (is_exact && tensor.count().is_at_most(2 * crate::limits::RANK))
        .then(|| tensor.builder.evaluate(tensor))?
}
