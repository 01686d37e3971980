//! The gradient of a use of a composite: the one that is registered for it, or else that of its definition.
//!
//! A registered one is a `tfr.func`. It takes lists of the inputs, the outputs and the cotangents, and then the
//! composite's attributes. It returns a list, in which a tensor that holds no floats stands for `None`.

use hlo::gradient::{Slope, has_slope};
use hlo::{ElementType, Error, Region, Result, Tensor, require};

use super::Use;
use super::outline::sizes;
use super::value::{self, Item, Known};
use crate::lower::{Scope, Tensors};
use crate::source::Function;

impl Use<'_> {
    /// `elements` are the types that the use declares for its results.
    pub(super) fn apply<'b>(
        &self,
        scope: &'b Scope,
        name: &str,
        arguments: Vec<Known<'b>>,
        elements: &[Option<ElementType>],
    ) -> Result<Vec<Known<'b>>> {
        if !scope.builder.keeps_slopes.get() {
            return self.place(scope, name, arguments, elements);
        }
        let results = self.place(scope, name, arguments.clone(), elements)?;
        let (inputs, outputs) = (value::tensors(&arguments), value::tensors(&results));
        let marked: Tensors =
            match self.frame.context.module.composites.gradient(&self.definition.name) {
                Some(gradient) => {
                    let depth = self.composites().depth.get();
                    let mark = match self.backward(scope, gradient, &arguments, [&outputs, &inputs])
                    {
                        Ok(backward) => Slope::Given { outputs: outputs.len(), backward },
                        Err(error) if error.doubt.is_some() => return Err(error),
                        // It is a fault only if a gradient comes this way.
                        Err(error) => Slope::Refused {
                            outputs: outputs.len(),
                            message: format!("the gradient of {name}: {}", error.message),
                        },
                    };
                    self.composites().depth.set(depth);
                    scope
                        .builder
                        .try_add(mark, &[&outputs[..], &inputs].concat())?
                        .into_iter()
                        .collect()
                }
                None if self.is_replaced(name) => {
                    let defined = value::tensors(&self.evaluate(scope, arguments)?);
                    outputs.iter().zip(defined).map(|(y, defined)| y.sloping_as(defined)).collect()
                }
                None => return Ok(results),
            };
        // Integers may be sizes, which must stay known.
        let mut marked = marked
            .into_iter()
            .zip(outputs)
            .map(|(marked, y)| if has_slope(y.element()) { marked } else { y });
        let mut fill =
            |item: &Item<'b>| Item { tensor: marked.next().expect("one for each"), ..item.clone() };
        Ok(results.iter().map(|known| known.map(&mut fill)).collect())
    }

    fn backward(
        &self,
        scope: &Scope,
        gradient: &Function,
        arguments: &[Known],
        [outputs, inputs]: [&[Tensor]; 2],
    ) -> Result<Region> {
        if let Ok(reason) = gradient.attributes.text("tfr.refusal") {
            return Err(Error::new(reason));
        }
        let outside = Vec::from_iter(outputs.iter().chain(inputs).chain(outputs));
        let types = Vec::from_iter(outside.iter().map(|x| x.ty()));
        let (mut regions, _) = scope.regions(&[&types], |_, inner, parameters| {
            inner.builder.keeps_slopes.set(false);
            let known = |(&own, outer): (&_, &&Tensor)| {
                sizes(**outer).map_or(own, |sizes| inner.builder.constant(sizes))
            };
            let all = Vec::from_iter(parameters.iter().zip(&outside).map(known));
            let (y, rest) = all.split_at(outputs.len());
            let (x, g) = rest.split_at(inputs.len());
            // TensorFlow's cotangents are the conjugates of ours.
            let g = Vec::from_iter(g.iter().map(|g| g.conjugate()));
            let lists =
                [x, y, &g].map(|tensors| Known::List(tensors.iter().map(|&x| x.into()).collect()));
            let settings = arguments
                .iter()
                .filter(|known| matches!(known, Known::Attribute(..) | Known::Open(_)));
            let settings =
                settings.map(|known| known.map(|_| unreachable!("an attribute holds no tensor")));
            let this = Use { definition: gradient, caller: None, ..*self };
            let found =
                value::tensors(&this.evaluate(inner, lists.into_iter().chain(settings).collect())?);
            require!(
                found.len() == x.len(),
                "expected a gradient or `None` for each of {} inputs, found {}",
                x.len(),
                found.len()
            );
            for (number, (g, x)) in found.iter().zip(x).enumerate() {
                require!(
                    !has_slope(g.element()) || !has_slope(x.element()) || g.ty().equals(&x.ty())?,
                    "input {number} is {}, but its gradient is {}",
                    x.ty(),
                    g.ty()
                );
            }
            Ok(found.into_iter().map(Tensor::conjugate).collect())
        })?;
        Ok(regions.remove(0))
    }
}
