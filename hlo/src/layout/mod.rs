//! Chooses how data lies in memory for the target's vectors, and when work is done.
//!
//! Every choice is written in ordinary ops: packing a matrix is a transpose behind a
//! [`crate::ops::Materialize`]. So what moves invariant work out of loops and to load time needs to
//! know nothing about packing, and the interpreter can check the result.

mod bfloats;
mod bytes;
mod chunks;
mod convolution;
mod coordinates;
mod invariants;
mod narrow;
mod product;
mod reduction;
mod selection;
pub(crate) mod strides;
mod window;
mod winograd;

pub use invariants::{Split, split};

use rustc_hash::FxHashMap;

use crate::ops::{Transpose, While, inverse_permutation};
use crate::{Axes, Builder, Function, Node, Op, Result, Tensor};
use product::Product;

/// The target's vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors {
    pub bytes: usize,
    pub registers: usize,
    pub multiplier: Multiplier,
}

/// The instructions that add several products at once. Each has all those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Multiplier {
    /// Two products of 16-bit integers to each lane.
    Pairs,
    /// Four of bytes.
    Bytes,
    /// Two of bf16.
    Bfloats,
    /// Whole matrices of bytes or bf16.
    Matrices,
}

pub const CACHE_LINE: usize = 64;
/// The width of the panels that matrix registers read.
pub const MATRIX_COLUMNS: usize = 32;
/// With fewer rows, vectors are as fast as matrix registers.
pub const MATRIX_ROWS: usize = 6;

impl Vectors {
    /// The rows and vectors of accumulators for a product with so many of each. A tile also needs
    /// a register for each vector, one for a row's element, and a spare.
    pub fn tile(self, rows: usize, vectors: usize) -> (usize, usize) {
        let widest = match rows {
            1 => 8,
            2 => 4,
            3 if self.registers < 32 => 3,
            _ => self.registers / 8,
        };
        let vectors = vectors.min(widest);
        // A convolution needs a general register for each row.
        (((self.registers - 2 - vectors) / vectors).clamp(1, 8).min(rows), vectors)
    }
}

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
    vectors: Vectors,
    restructuring: Restructuring,
) -> Result<Function> {
    let chunked = chunks::in_chunks(function)?;
    let function = chunked.as_ref().unwrap_or(function);
    let is_fixed = invariants::fixed_values(function, fixed);
    let transposes = sole_transposes(function);
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let mut behind_barriers = FxHashMap::default();
        builder.inline_with(function, parameters, |node, operands| {
            let operand_is_fixed = |position: usize| is_fixed[node.operands[position].index()];
            let product = match &node.op {
                Op::Dot(dot) => Product::from_dot(dot, operands[0], operands[1]),
                Op::Convolution(op) => {
                    let (pair, ty) = ([operands[0], operands[1]], function.ty(node.result()));
                    let is_fixed = operand_is_fixed(1);
                    if let Some(y) =
                        winograd::convolve(op, pair, ty, is_fixed, vectors, restructuring)?
                    {
                        return Ok(vec![convolution::result(op, y, ty)]);
                    }
                    convolution::product(op, operands[0], operands[1], ty)
                }
                // Each barrier gives a value a name of its own. Weights keep theirs, and one packing.
                Op::Barrier(_) => {
                    let renamed = operands.iter().enumerate().map(|(position, &x)| {
                        if operand_is_fixed(position) {
                            return x;
                        }
                        let latest = behind_barriers.entry(x.value).or_insert(x);
                        *latest = latest.materialize();
                        *latest
                    });
                    return Ok(renamed.collect());
                }
                Op::ReduceWindow(op) => return window::lower(op, operands),
                Op::Reduce(op) => {
                    let along_rows = coordinates::reduce(op, operands);
                    return along_rows
                        .map_or_else(|| reduction::split(op, operands), |x| Ok(vec![x]));
                }
                Op::Broadcast(op) => return Ok(vec![coordinates::broadcast(op, operands[0])]),
                Op::Concatenate(op) => return Ok(vec![concatenate(operands, op.axis)]),
                Op::Sort(op) => return selection::sort(op, operands),
                Op::TopK(op) => return selection::top_k(op, operands[0]),
                Op::Transpose(op) => {
                    return Ok(vec![strides::transposed(operands[0], &op.permutation)]);
                }
                Op::Reshape(op) => return Ok(vec![strides::reshaped(operands[0], &op.dims)]),
                Op::While(op) => return lay_out_loop(op, operands, vectors, restructuring),
                op => {
                    let mut op = op.clone();
                    if let Op::Case(case) = &mut op {
                        let fixed: Vec<_> = (1..operands.len()).map(operand_is_fixed).collect();
                        for branch in &mut case.branches {
                            *branch = lay_out(branch, &fixed, vectors, restructuring)?.into();
                        }
                    }
                    return Ok(builder.try_add(op, operands)?.into_vec());
                }
            };
            let fixed = [operand_is_fixed(0), operand_is_fixed(1)];
            Ok(vec![match (&node.op, &transposes[node.result().index()]) {
                (Op::Convolution(op), _) => convolution::result(
                    op,
                    product.build(fixed, vectors),
                    function.ty(node.result()),
                ),
                // The two transposes cancel, and the product is written in its user's order.
                (_, Some(order)) => product
                    .permuted(order)
                    .build(fixed, vectors)
                    .transpose(&inverse_permutation(order)),
                _ => product.build(fixed, vectors),
            }])
        })
    })
}

/// A kernel has a loop nest for each piece, so a wide concatenation is made in stages.
fn concatenate<'b>(pieces: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
    const MOST_PIECES: usize = 64;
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
    vectors: Vectors,
    restructuring: Restructuring,
) -> Result<Vec<Tensor<'b>>> {
    let fixed: Vec<_> =
        (0..operands.len()).map(|position| position >= op.body.results().len()).collect();
    let (condition, body) = (
        lay_out(&op.condition, &fixed, vectors, restructuring)?,
        lay_out(&op.body, &fixed, vectors, restructuring)?,
    );
    invariants::hoist(&condition, &body, &fixed, operands)
}
