//! The ops that expose HLO's own, with a function over scalars for the region.

use hlo::ops::{Padding, Reduce, ReduceWindow, Scatter, SelectAndScatter, Sort, WindowAxis};
use hlo::{Error, Region, Result, Tensor, Type, require};

use super::{Lowering, many};
use crate::dialects::tf::dimension_numbers::{GatherAxes, decode};
use crate::lower::{Source, Tensors};

pub const OPS: &[Lowering] = &[
    many("XlaReduce", reduce),
    many("XlaVariadicReduce", reduce),
    many("XlaVariadicReduceV2", reduce),
    many("XlaReduceWindow", |op| {
        let [x, initial, sizes, strides, base_dilations, dilations, padding] = op.operands()?;
        let window = window(op, [sizes, strides, padding], Some([base_dilations, dilations]))?;
        op.add_many(
            ReduceWindow { window, body: region(op, "computation", &[x, x])? },
            &[x, initial],
        )
    }),
    many("XlaSelectAndScatter", |op| {
        let [x, sizes, strides, padding, source, initial] = op.operands()?;
        let window = window(op, [sizes, strides, padding], None)?;
        let (select, scatter) = (region(op, "select", &[x, x])?, region(op, "scatter", &[x, x])?);
        op.add_many(SelectAndScatter { window, select, scatter }, &[x, source, initial])
    }),
    many("XlaScatter", scatter),
    many("XlaVariadicSort", sort),
];

/// The function that an attribute names, for an element of each of `like`.
fn region(op: &Source, attribute: &str, like: &[Tensor]) -> Result<Region> {
    let scalars: Vec<_> = like.iter().map(|x| Type::scalar(x.element())).collect();
    op.function_region(op.text(attribute)?, &scalars)
}

fn reduce<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let mut axes = op.sizes("dimensions_to_reduce")?;
    axes.sort_unstable();
    op.add_many(Reduce { axes, body: region(op, "reducer", &op.operands)? }, &op.operands)
}

fn window(
    op: &Source,
    [sizes, strides, padding]: [Tensor; 3],
    dilations: Option<[Tensor; 2]>,
) -> Result<Vec<WindowAxis>> {
    let sizes = op.const_sizes(sizes, "the window's sizes")?;
    let each = |x: Option<Tensor>, what| match x.filter(|x| !x.is_empty()) {
        Some(x) if x.len() == sizes.len() => op.const_sizes(x, what),
        Some(_) => Err(Error::new(format!("expected {what} for each axis of the window"))),
        None => Ok(hlo::Dims::from_elem(1, sizes.len())),
    };
    let strides = each(Some(strides), "a stride")?;
    let base_dilations = each(dilations.map(|[base, _]| base), "a base dilation")?;
    let dilations = each(dilations.map(|[_, window]| window), "a dilation")?;
    let padding = op.const_integers(padding, "the padding")?;
    require!(padding.len() == 2 * sizes.len(), "expected a pair of paddings for each axis");
    let axis = |axis: usize| {
        let interior = base_dilations[axis].checked_sub(1);
        let interior = interior.ok_or_else(|| Error::new("a base dilation must be positive"))?;
        let padding = Padding { low: padding[2 * axis], high: padding[2 * axis + 1], interior };
        Ok(WindowAxis {
            size: sizes[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            padding,
        })
    };
    (0..sizes.len()).map(axis).collect()
}

fn scatter<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([x, _, _], axes) = (op.operands()?, decode::<GatherAxes>(op)?.axes()?);
    op.add_many(Scatter { axes, body: region(op, "update_computation", &[x, x])? }, &op.operands)
}

fn sort<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [ref inputs @ .., axis] = op.operands[..] else {
        return Err(Error::new("expected operands"));
    };
    let (axis, rank) = (op.count(axis, "the axis")?, inputs.first().map_or(0, |x| x.rank()) as i64);
    require!((-rank..rank).contains(&axis), "expected an axis in [-{rank}, {rank}), found {axis}");
    let pairs: Vec<_> = inputs.iter().flat_map(|&x| [x, x]).collect();
    let comparator = region(op, "comparator", &pairs)?;
    op.add_many(
        Sort { axis: axis.rem_euclid(rank) as usize, inputs: inputs.len(), comparator },
        inputs,
    )
}
