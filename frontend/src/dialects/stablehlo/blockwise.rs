//! The ops that take sub-channel types. Each is tried before its row's rule, which never meets one.

use hlo::{Dim, Literal, Result, Tensor, require};

use crate::dialects::only;
use crate::lower::{Source, Values};
use crate::source::{Blockwise, Element, TensorType};

fn blocks(ty: &TensorType) -> Option<&Blockwise> {
    if let Element::Blockwise(blocks) = &ty.element { Some(blocks) } else { None }
}

/// The scale and any zero point of each element of `x`, in the expressed type.
fn parameters<'b>(x: Tensor<'b>, blocks: &Blockwise) -> Result<(Tensor<'b>, Option<Tensor<'b>>)> {
    let dims = Vec::from_iter(x.dims().into_iter().map(crate::source::Dim::Known));
    let counts = blocks.counts(&dims)?;
    let parted =
        counts.iter().zip(x.sizes()).flat_map(|(&count, size)| [Dim::from(count), size / count]);
    let (parted, axes) =
        (Vec::from_iter(parted), Vec::from_iter((0..x.rank()).map(|axis| 2 * axis)));
    let spread = |each: &Literal| {
        let each = x.builder.constant(each.reshaped(&counts)).convert(blocks.expressed);
        each.broadcast(&parted, &axes).reshape(&x.sizes())
    };
    Ok((spread(&blocks.scales), blocks.zero_points.as_ref().map(spread)))
}

fn real<'b>(x: Tensor<'b>, blocks: &Blockwise) -> Result<Tensor<'b>> {
    let ((scale, zero), steps) = (parameters(x, blocks)?, x.convert(blocks.expressed));
    Ok(zero.map_or(steps, |zero| steps - zero) * scale)
}

/// The operands, if the one at `position` is of such a type.
fn operands<'b>(
    op: &Source<'b>,
    position: usize,
) -> Result<Option<(Vec<Tensor<'b>>, &'b Blockwise)>> {
    let found = op.operand_types().nth(position).and_then(|ty| blocks(ty.as_tensor()?));
    found.map(|blocks| Ok((op.scope.tensors(&op.values)?.to_vec(), blocks))).transpose()
}

fn result<'b>(op: &Source<'b>) -> Option<&'b Blockwise> {
    blocks(op.result_types().next()?.as_tensor()?)
}

pub fn constant<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    result(op).map(|_| only(super::elementwise::constant(op)?)).transpose()
}

pub fn dequantize<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    operands(op, 0)?.map(|(x, blocks)| only(real(x[0], blocks)?)).transpose()
}

pub fn quantize<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    let Some(blocks) = result(op) else { return Ok(None) };
    let expected = Element::Plain(blocks.expressed);
    require!(op.operand_type(0)?.element == expected, "expected an operand of {expected} (C2)");
    let x = op.scope.tensors(&op.values)?[0];
    let (scale, zero) = parameters(x, blocks)?;
    let steps = zero.map_or(x / scale, |zero| x / scale + zero);
    only(steps.clamp(blocks.min, blocks.max).round_to_even().convert(blocks.storage)).map(Some)
}

/// A product of floats with such weights.
pub fn hybrid<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    let Some((mut x, blocks)) = operands(op, 1)? else { return Ok(None) };
    let expected = Element::Plain(blocks.expressed);
    require!(
        op.operand_type(0)?.element == expected && op.result_type(0)?.element == expected,
        "expected a left operand and a result of {expected}, beside weights in blocks"
    );
    x[1] = real(x[1], blocks)?;
    only(op.lower_as(&op.op.name, &x)?[0]).map(Some)
}
