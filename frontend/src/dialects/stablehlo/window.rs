//! The attributes of ops that slide a window.

use hlo::ops::{Padding, WindowAxis};
use hlo::{Result, require};

use crate::lower::Source;
use crate::source::{Attribute, Integers};

/// The rows of the `padding` attribute.
pub fn padding(op: &Source) -> Result<Vec<Integers>> {
    Ok(op.optional("padding", "a matrix of integers", Attribute::rows)?.unwrap_or_default())
}

/// `dilations` names the attributes that dilate the input and the window.
pub fn axes(
    op: &Source,
    sizes: &[usize],
    padding: &[Integers],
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
        let (low, high) = padding.get(i).map_or((0, 0), |row| (row[0], row[1]));
        let padding = Padding { low, high, interior: input[i] - 1 };
        WindowAxis { size: sizes[i], stride: strides[i], dilation: window[i], padding }
    };
    Ok((0..rank).map(axis).collect())
}
