//! JAX's exports for several platforms, whose `main` takes the index of one.

use std::sync::Arc;

use hlo::Literal;

use crate::source::{Attribute, Attributes, Dense, Module, Op, Parameter};

/// Fixes the first parameter of `main`, if it selects among the platforms of an export.
pub fn choose_platform(module: &mut Module, index: usize) {
    let Some(main) = module.position("main").map(|main| module.function_mut(main)) else { return };
    let is_index = |parameter: &&Parameter| {
        parameter.attributes.text("jax.global_constant").is_ok_and(|name| name == "_platform_index")
    };
    let ty =
        main.parameters.first().filter(is_index).and_then(|p| p.ty.as_tensor()?.to_static().ok());
    let (Some(ty), Some(body)) = (ty, &mut main.body) else { return };
    let value = Literal::from_i128(ty.element, index as i128);
    let (result, location) = (body.parameters.remove(0), main.parameters.remove(0).location);
    let constant = Op {
        name: "stablehlo.constant".into(),
        operands: Default::default(),
        results: result..result + 1,
        attributes: Attributes(vec![(
            "value".into(),
            Attribute::Dense(Arc::new(Dense { ty, value })),
        )]),
        regions: Vec::new(),
        location,
    };
    body.ops.insert(0, constant);
}
