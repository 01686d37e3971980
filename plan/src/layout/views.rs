//! Moves that know what they cost: storing a tensor, and views that would be slow to read.

use hlo::ops::{Barrier, Transpose, pick};
use hlo::strides::strides;
use hlo::{Dim, Op, Tensor};
use machine::{CACHE_LINE, Machine};
use rustc_hash::FxHashSet;

/// How many ops a search for seams looks at.
const MOST_SEARCHED: usize = 32;

pub trait Stored {
    /// The same tensor, which is stored in row-major order: from here on, that is what a barrier
    /// of one operand means.
    fn stored(self) -> Self;
}

impl Stored for Tensor<'_> {
    fn stored(self) -> Self {
        self.builder.add(Barrier, &[self])
    }
}

/// Transposes, merging with a transpose before.
pub fn transposed<'b>(tensor: Tensor<'b>, permutation: &[usize]) -> Tensor<'b> {
    match tensor.as_op::<Transpose, 1>() {
        Some((first, [source])) => source.transpose(&pick(&first.permutation, permutation)),
        None => tensor.transpose(permutation),
    }
}

/// Reshapes. A large transpose is stored first if the reshape buries its source's last axis: the
/// users could not then follow that axis, and would fetch a cache line for each element. So is a tensor
/// with seams in its rows, such as a roll, whose users would have to test each lane for its side.
pub fn reshaped<'b>(tensor: Tensor<'b>, dims: &[Dim], machine: Machine) -> Tensor<'b> {
    let view = tensor.reshape(dims);
    let is_scattered = tensor.as_op::<Transpose, 1>().is_some()
        && tensor.ty().bytes().hint() >= machine.caches.scattered_bytes()
        && strides(view).is_none()
        && last_step_bytes(tensor) >= CACHE_LINE;
    if is_scattered || buries_seams(tensor, dims, machine) {
        tensor.stored().reshape(dims)
    } else {
        view
    }
}

fn buries_seams(tensor: Tensor, dims: &[Dim], machine: Machine) -> bool {
    let row = |dims: &[Dim]| dims.iter().rfind(|&&dim| dim != 1).copied();
    let (own, lanes) = (row(&tensor.sizes()), machine.lanes(4));
    if own == row(dims) || own.is_none_or(|own| own.hint() < 2 * lanes) {
        return false;
    }
    let (mut pending, mut seen) = (vec![tensor], FxHashSet::default());
    while let Some(x) = pending.pop().filter(|_| seen.len() < MOST_SEARCHED) {
        let (Some(op), true) = (x.op(), row(&x.sizes()) == own && seen.insert(x.value)) else {
            continue;
        };
        match op {
            Op::Concatenate(op) if op.axis + 1 == x.rank() => {
                let is_whole = |piece: &Tensor| piece.size(op.axis).is_multiple_of(lanes);
                if !x.operands().iter().all(is_whole) {
                    return true;
                }
            }
            Op::Concatenate(_) | Op::Reshape(_) => pending.extend(x.operands()),
            op if op.is_elementwise() => pending.extend(x.operands()),
            _ => {}
        }
    }
    false
}

fn last_step_bytes(tensor: Tensor) -> usize {
    let last = (0..tensor.rank()).rfind(|&axis| tensor.size(axis) != 1);
    let stride = last.zip(strides(tensor)).map_or(0, |(axis, strides)| strides[axis].signed_hint());
    stride.unsigned_abs() as usize * tensor.element().bytes()
}
