//! Chooses how data lies in memory for the target's vectors, and when work is done.
//!
//! Every choice is written in ops: packing a matrix is a transpose that is [`views::Stored`]. So what
//! moves invariant work out of loops and to load time needs to know nothing about packing, and the
//! interpreter can check the result.
//!
//! | Source | Becomes |
//! | --- | --- |
//! | A dot | A [`Contract`](crate::ops::Contract), with its right operand in panels if that repays |
//! | A convolution | The same over a window view of the padded input, or Winograd's |
//! | A dot with weights that have a scale for each block | The same, with their codes packed |
//! | A dot with a very long sum | A loop over pieces of it |
//! | A softmax between two dots | An [`Attention`] |
//! | Any other huge tensor between two products | A loop over chunks of batches or rows |
//! | Pooling | A reduction over a window view; a cumulative one becomes a scan |
//! | A sort by a key of up to 32 bits | A sort of integers that hold key and position, and a gather |
//! | A top-k of a long row | One among the blocks with the greatest maxima |
//! | A scatter of many updates | A batch of partial ones |
//! | A long reduction | Stages whose sizes depend on the shape alone |

mod attention;
mod bfloats;
mod blockwise;
mod bytes;
mod chunks;
mod convolution;
mod depth;
mod long_sums;
mod narrow;
mod panels;
mod product;
mod reduction;
mod scatter;
mod selection;
mod short_axes;
mod views;
mod window;
mod winograd;

use hlo::ops::{Transpose, While, inverse_permutation};
use hlo::{Axes, Builder, Function, Node, Op, Result, Tensor};
use machine::Machine;
use machine::tuning::fusion::MOST_PIECES;
use product::Product;
use rustc_hash::FxHashMap;
use views::Stored;

use crate::invariants;
use crate::ops::Attention;

/// How far a product of floats may stray from a direct sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restructuring {
    /// Only in the order of its terms.
    Never,
    /// In its rounding too.
    Faithful,
    /// Errors, NaN and infinities may also spread to neighbouring results.
    Fastest,
}

/// Replaces dots, convolutions and windows by the ops that kernels are made from, splits long
/// reductions and hoists invariant work out of loops. `fixed` marks the parameters that keep their
/// value over many calls.
pub fn lay_out(
    function: &Function,
    fixed: &[bool],
    machine: Machine,
    restructuring: Restructuring,
) -> Result<Function> {
    let may_round = restructuring != Restructuring::Never;
    let attending = may_round.then(|| attention::fused(function, machine)).transpose()?.flatten();
    let function = attending.as_ref().unwrap_or(function);
    let chunked = chunks::in_chunks(function)?;
    let function = chunked.as_ref().unwrap_or(function);
    let is_fixed = invariants::fixed_values(function, fixed, invariants::Over::Calls);
    let transposes = sole_transposes(function);
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let mut behind_barriers = FxHashMap::default();
        builder.inline_with(function, parameters, |node, operands| {
            let operand_is_fixed = |position: usize| is_fixed[node.operands[position].index()];
            let factors =
                || depth::evened(&node.op, [operands[0], operands[1]], function.ty(node.result()));
            let product = match &node.op {
                Op::Dot(dot) => {
                    let fixed = [0, 1].map(operand_is_fixed);
                    if may_round
                        && let Some(result) =
                            blockwise::product(dot, [operands[0], operands[1]], fixed, machine)
                    {
                        return Ok(vec![result]);
                    }
                    let [lhs, rhs] = factors();
                    if fixed == [false; 2]
                        && let Some(result) = long_sums::in_pieces(
                            dot,
                            [lhs, rhs],
                            function.ty(node.result()),
                            machine,
                        )?
                    {
                        return Ok(vec![result]);
                    }
                    Product::from_dot(dot, lhs, rhs)
                }
                Op::Convolution(op) => {
                    let (pair, ty) = (factors(), function.ty(node.result()));
                    let is_fixed = operand_is_fixed(1);
                    if let Some(y) =
                        winograd::convolve(op, pair, ty, is_fixed, machine, restructuring)?
                    {
                        return Ok(vec![convolution::result(op, y, ty)]);
                    }
                    convolution::product(op, pair[0], pair[1], ty)
                }
                // Each barrier gives a value a name of its own. Weights keep theirs, and one packing.
                Op::Barrier(_) => {
                    let renamed = operands.iter().enumerate().map(|(position, &x)| {
                        if operand_is_fixed(position) {
                            return x;
                        }
                        let latest = behind_barriers.entry(x.value).or_insert(x);
                        *latest = latest.stored();
                        *latest
                    });
                    return Ok(renamed.collect());
                }
                Op::ReduceWindow(op) => return window::lower(op, operands),
                Op::Reduce(op) => {
                    return match short_axes::along_rows(op, operands[0]) {
                        Some((op, rows)) => reduction::split(&op, &[rows, operands[1]]),
                        None => reduction::split(op, operands),
                    };
                }
                Op::Broadcast(op) => return Ok(vec![short_axes::broadcast(op, operands[0])]),
                Op::Concatenate(op) => return Ok(vec![concatenate(operands, op.axis)]),
                Op::Scatter(op)
                    if let Some(result) = scatter::in_parts(op, operands, may_round) =>
                {
                    return Ok(vec![result]);
                }
                Op::Sort(op) => return selection::sort(op, operands),
                Op::TopK(op) => return selection::top_k(op, operands[0]),
                Op::Transpose(op) => {
                    return Ok(vec![views::transposed(operands[0], &op.permutation)]);
                }
                Op::Reshape(op) => {
                    return Ok(vec![views::reshaped(operands[0], &op.dims, machine)]);
                }
                Op::While(op) => return lay_out_loop(op, operands, machine, restructuring),
                op if let Some(op) = op.extension::<Attention>() => {
                    return Ok(vec![attention::with_stored_operands(op, operands, machine)]);
                }
                op => {
                    let mut op = op.clone();
                    if let Op::Case(case) = &mut op {
                        let fixed: Vec<_> = (1..operands.len()).map(operand_is_fixed).collect();
                        for branch in &mut case.branches {
                            *branch = lay_out(branch, &fixed, machine, restructuring)?.into();
                        }
                    }
                    return Ok(builder.try_add(op, operands)?.into_vec());
                }
            };
            let fixed = [operand_is_fixed(0), operand_is_fixed(1)];
            Ok(vec![match (&node.op, &transposes[node.result().index()]) {
                (Op::Convolution(op), _) => convolution::result(
                    op,
                    product.build(fixed, machine),
                    function.ty(node.result()),
                ),
                // The two transposes cancel, and the product is written in its user's order.
                (_, Some(order)) => product
                    .permuted(order)
                    .build(fixed, machine)
                    .transpose(&inverse_permutation(order)),
                _ => product.build(fixed, machine),
            }])
        })
    })
}

/// A wide concatenation is made in stages.
fn concatenate<'b>(pieces: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
    if pieces.len() <= MOST_PIECES {
        return pieces[0].builder.concatenate(pieces, axis);
    }
    let parts: Vec<_> = pieces.chunks(MOST_PIECES).map(|part| concatenate(part, axis)).collect();
    concatenate(&parts, axis)
}

/// For each value whose only user is a transpose, that permutation.
fn sole_transposes(function: &Function) -> Vec<Option<Axes>> {
    let uses = function.use_counts();
    let mut permutations = vec![None; function.value_count()];
    for Node { op, operands, .. } in function.nodes() {
        if let Op::Transpose(Transpose { permutation }) = op
            && uses[operands[0].index()] == 1
        {
            permutations[operands[0].index()] = Some(permutation.clone());
        }
    }
    permutations
}

fn lay_out_loop<'b>(
    op: &While,
    operands: &[Tensor<'b>],
    machine: Machine,
    restructuring: Restructuring,
) -> Result<Vec<Tensor<'b>>> {
    let fixed: Vec<_> =
        (0..operands.len()).map(|position| position >= op.body.results().len()).collect();
    let (condition, body) = (
        lay_out(&op.condition, &fixed, machine, restructuring)?,
        lay_out(&op.body, &fixed, machine, restructuring)?,
    );
    invariants::hoist(&condition, &body, &fixed, operands)
}
