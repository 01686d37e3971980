//! The windows that ops slide, from attributes or from constant operands.

use hlo::ops::{Padding, WindowAxis};
use hlo::{Dim, Dims, Result, Sizes, Tensor, require};

use crate::lower::Source;
use crate::source::Attribute;

/// The rows of the `padding` attribute.
pub fn padding(op: &Source) -> Result<Vec<Sizes>> {
    let rows = op.optional("padding", "a matrix of integers", Attribute::rows)?;
    Ok(rows.iter().flatten().map(|row| Dim::all(row)).collect())
}

/// `dilations` names the attributes that dilate the input and the window.
pub fn axes(
    op: &Source,
    sizes: &[Dim],
    padding: &[Sizes],
    dilations: [&str; 2],
) -> Result<Vec<WindowAxis>> {
    let rank = sizes.len();
    require!(
        padding.is_empty() || padding.len() == rank && padding.iter().all(|row| row.len() == 2),
        "expected padding of shape [{rank}, 2]"
    );
    let strides = op.factors("window_strides", rank)?;
    let (input, window) = (op.factors(dilations[0], rank)?, op.factors(dilations[1], rank)?);
    let axis = |i: usize| {
        let (low, high) = padding.get(i).map_or((Dim::ZERO, Dim::ZERO), |row| (row[0], row[1]));
        let padding = Padding { low, high, interior: input[i] - 1 };
        WindowAxis { size: sizes[i], stride: strides[i], dilation: window[i], padding }
    };
    Ok((0..rank).map(axis).collect())
}

/// `dilations` are those of the input and of the window. An empty list of factors means ones.
pub fn from_operands(
    op: &Source,
    [sizes, strides, padding]: [Tensor; 3],
    dilations: Option<[Tensor; 2]>,
) -> Result<Vec<WindowAxis>> {
    let rank = sizes.len();
    let sizes = match op.builder.evaluate(sizes) {
        Some(_) => Dim::all(&op.const_factors(sizes, "the window's sizes", rank)?),
        None => op.open_sizes(sizes, "the window's sizes")?,
    };
    let factors = |list: Option<Tensor>, what| match list.filter(|list| !list.is_empty()) {
        Some(list) => op.const_factors(list, what, rank),
        None => Ok(Dims::from_elem(1, rank)),
    };
    let strides = factors(Some(strides), "the strides")?;
    let input = factors(dilations.map(|[input, _]| input), "the base dilations")?;
    let window = factors(dilations.map(|[_, window]| window), "the window's dilations")?;
    let amounts = op.open_integers(padding, "the padding")?;
    require!(amounts.len() == 2 * rank, "expected two amounts of padding for each of {rank} axes");
    let axis = |i: usize| {
        let padding =
            Padding { low: amounts[2 * i], high: amounts[2 * i + 1], interior: input[i] - 1 };
        WindowAxis { size: sizes[i], stride: strides[i], dilation: window[i], padding }
    };
    Ok((0..rank).map(axis).collect())
}
