//! A function for particular sizes.

use crate::dim::Origin;
use crate::ops::Check;
use crate::{Builder, Dim, Function, Op, Result, Shape, Symbol, Tensor};

impl Function {
    /// The function for these values of the arguments' symbols. Extensions become what they mean.
    pub fn at(&self, symbols: &[usize]) -> Result<Self> {
        let number = |dim: Dim| {
            dim.substituted(&|symbol: &Symbol| match symbol.origin {
                Origin::Argument => symbols[symbol.number].into(),
                _ => Dim::symbol(symbol.clone()),
            })
        };
        let fixed = |shape: &Shape| {
            shape.with_dims(&Vec::from_iter(shape.dims.iter().map(|&dim| number(dim))))
        };
        let parameters = Vec::from_iter(self.parameters().iter().map(|&x| fixed(self.ty(x))));
        Builder::try_function(&parameters, |builder, parameters| {
            builder.inline_with(self, parameters, |node, operands: &[Tensor]| {
                if let Op::Extension(op) = &node.op {
                    let meaning =
                        Builder::try_function(&self.types(&node.operands), |b, x| op.expand(b, x))?;
                    return builder.inline(&meaning.at(symbols)?, operands);
                }
                let mut op = node.op.clone();
                op.sizes_mut().into_iter().for_each(|size| *size = number(*size));
                // Unlike a fixed one, an open gather may take nothing from an axis with no elements.
                let ty = || fixed(self.ty(node.result()));
                if matches!(op, Op::Gather(_)) && ty().is_empty() {
                    return Ok(vec![builder.zeros(ty())]);
                }
                for region in op.regions_mut() {
                    *region = region.at(symbols)?.into();
                }
                Ok(builder.try_add(op, operands)?.into_vec())
            })
        })
    }

    /// The sizes from data that it defines, each with the place of its definition.
    pub fn data_sizes(&self) -> impl Iterator<Item = (&'static Symbol, crate::Location)> {
        self.checks().filter_map(|(check, location)| Some((check.defines?.as_found()?.0, location)))
    }

    /// Whether it has a check that [assumes](Check::assumes).
    pub fn assumes(&self) -> bool {
        self.checks().any(|(check, _)| check.assumes)
    }

    fn checks(&self) -> impl Iterator<Item = (&Check, crate::Location)> {
        self.nested_nodes()
            .filter_map(|node| Some((<&Check>::try_from(&node.op).ok()?, node.location)))
    }

    /// The symbols that no argument gives, by their numbers.
    pub fn own_symbols(&self) -> Vec<&'static Symbol> {
        let sizes = self.nested_nodes().flat_map(|node| node.op.sizes());
        let mut symbols = Vec::from_iter(
            sizes
                .flat_map(|size| size.symbols())
                .filter(|symbol| symbol.origin != Origin::Argument),
        );
        symbols.sort_by_key(|symbol| symbol.number);
        symbols.dedup();
        symbols
    }

    /// Whether a size is open anywhere in it.
    pub fn is_open(&self) -> bool {
        self.value_types().any(Shape::is_open)
            || self.nodes().iter().any(|node| node.op.open_size().is_some())
    }
}
