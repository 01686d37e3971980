//! The ops that expose HLO's own, with a function over scalars for the region.

use hlo::ops::{Reduce, ReduceWindow, Scatter, SelectAndScatter, Sort};
use hlo::{Error, Region, Result, Tensor};

use super::Lowering;
use crate::dialects::stablehlo::window_from_operands;
use crate::dialects::tf::dimension_numbers::{GatherAxes, decode};
use crate::dialects::tf::many;
use crate::lower::{OnTensors, Source, Tensors};

const fn with_function(name: &'static str, rule: OnTensors) -> Lowering {
    many(name, rule).calling_unchecked()
}

pub const OPS: &[Lowering] = &[
    with_function("XlaReduce", reduce),
    with_function("XlaVariadicReduce", reduce),
    with_function("XlaVariadicReduceV2", reduce),
    with_function("XlaReduceWindow", |op| {
        let [x, initial, sizes, strides, base_dilations, dilations, padding] = op.operands()?;
        let window =
            window_from_operands(op, [sizes, strides, padding], Some([base_dilations, dilations]))?;
        op.add_many(
            ReduceWindow { window, body: region(op, "computation", &[x, x])? },
            &[x, initial],
        )
    }),
    with_function("XlaSelectAndScatter", |op| {
        let [x, sizes, strides, padding, source, initial] = op.operands()?;
        let window = window_from_operands(op, [sizes, strides, padding], None)?;
        let (select, scatter) = (region(op, "select", &[x, x])?, region(op, "scatter", &[x, x])?);
        op.add_many(SelectAndScatter { window, select, scatter }, &[x, source, initial])
    }),
    with_function("XlaScatter", scatter),
    with_function("XlaVariadicSort", sort),
];

/// The function that an attribute names, for an element of each of `like`.
fn region(op: &Source, attribute: &str, like: &[Tensor]) -> Result<Region> {
    let scalars: Vec<_> = like.iter().map(|x| hlo::Shape::scalar(x.element())).collect();
    op.function_region(op.text(attribute)?, &scalars)
}

fn reduce<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let mut axes = op.sizes("dimensions_to_reduce")?;
    axes.sort_unstable();
    op.add_many(Reduce { axes, body: region(op, "reducer", &op.operands)? }, &op.operands)
}

fn scatter<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([x, _, _], axes) = (op.operands()?, decode::<GatherAxes>(op)?.axes()?);
    op.add_many(Scatter { axes, body: region(op, "update_computation", &[x, x])? }, &op.operands)
}

fn sort<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [ref inputs @ .., axis] = op.operands[..] else {
        return Err(Error::new("expected operands"));
    };
    let axis = op.const_axis(axis, inputs.first().map_or(0, |x| x.rank()))?;
    let pairs: Vec<_> = inputs.iter().flat_map(|&x| [x, x]).collect();
    let comparator = region(op, "comparator", &pairs)?;
    op.add_many(Sort { axis, inputs: inputs.len(), comparator }, inputs)
}
