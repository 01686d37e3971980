//! Finds that a float matrix is `(integers - zero) * scale`, and how far its scales stay the same.

use hlo::ElementType::I32;
use hlo::ops::{Binary, reshape_groups};
use hlo::passes::integer_bounds;
use hlo::{Op, Tensor};

/// How many ops a match looks through.
const MOST_STEPS: usize = 12;
/// The alignment of what is the same along a whole axis.
pub const WHOLE: u32 = u32::MAX;

/// Each part has the shape of the whole.
#[derive(Clone, Copy)]
pub struct Scaled<'b> {
    pub integers: Tensor<'b>,
    pub zero: Option<Tensor<'b>>,
    pub scale: Option<Tensor<'b>>,
}

impl<'b> Scaled<'b> {
    pub fn find(matrix: Tensor<'b>) -> Option<Self> {
        Self::within(matrix, MOST_STEPS)
    }

    fn plain(integers: Tensor<'b>) -> Self {
        Self { integers, zero: None, scale: None }
    }

    fn within(x: Tensor<'b>, steps: usize) -> Option<Self> {
        let (op, steps) = (x.op()?, steps.checked_sub(1)?);
        let unscaled = |x| Self::within(x, steps).filter(|found| found.scale.is_none());
        match (&op, &x.operands()[..]) {
            (Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_), &[source]) => {
                let Self { integers, zero, scale } = Self::within(source, steps)?;
                let moved = |part| x.builder.add(op.clone(), &[part]);
                Some(Self {
                    integers: moved(integers),
                    zero: zero.map(moved),
                    scale: scale.map(moved),
                })
            }
            (Op::Convert(_), &[source]) if source.element().is_integer() => {
                let centered = Self::within(source, steps).filter(|found| found.zero.is_some());
                centered.or(Some(Self::plain(source)))
            }
            (&Op::Binary(op @ (Binary::Add | Binary::Subtract)), &[steps, zero]) => {
                let integers = match x.element().is_integer() {
                    true if cannot_wrap([steps, zero]) => steps,
                    true => return None,
                    false => unscaled(steps).filter(|found| found.zero.is_none())?.integers,
                };
                match zero.splat().map(|zero| zero.f64(0)) {
                    Some(zero)
                        if zero.fract() == 0.0 && zero.abs() <= 256.0 && is_small(integers) =>
                    {
                        Some(Self::plain(integers.convert(I32).binary(op, zero as i32)))
                    }
                    _ => (op == Binary::Subtract && is_repeated(zero))
                        .then_some(Self { zero: Some(zero), ..Self::plain(integers) }),
                }
            }
            (Op::Binary(Binary::Multiply), &[a, b]) if x.element().is_float() => {
                let (steps, scale) =
                    [(a, b), (b, a)].into_iter().find(|pair| is_repeated(pair.1))?;
                Some(Self { scale: Some(scale), ..unscaled(steps)? })
            }
            _ => None,
        }
    }

    /// The logarithm of the longest blocks of each row that have one scale and one zero point.
    pub fn alignment(self) -> u32 {
        self.zero
            .into_iter()
            .chain(self.scale)
            .map(|x| alignment(x, 1, MOST_STEPS))
            .fold(WHOLE, u32::min)
    }
}

fn is_small(integers: Tensor) -> bool {
    let (least, greatest) = integer_bounds(integers);
    least >= -256 && greatest <= 256
}

fn cannot_wrap(operands: [Tensor; 2]) -> bool {
    operands.into_iter().all(|x| x.element().is_signed() && x.element().bits() >= 16 && is_small(x))
}

fn is_repeated(x: Tensor) -> bool {
    let mut chain = std::iter::successors(Some(x), |x| x.op()?.is_view().then(|| x.operands()[0]));
    chain.by_ref().take(MOST_STEPS).any(|x| matches!(x.op(), Some(Op::Broadcast(_))))
}

/// The elements along `axis` are equal within each aligned run of two to this power.
fn alignment(x: Tensor, axis: usize, steps: usize) -> u32 {
    let (Some(op), Some(&source), Some(steps)) =
        (x.op(), x.operands().first(), steps.checked_sub(1))
    else {
        return 0;
    };
    let of =
        |axis: usize| if source.size(axis) == 1 { WHOLE } else { alignment(source, axis, steps) };
    match op {
        Op::Broadcast(op) => op.axes.iter().position(|&to| to == axis).map_or(WHOLE, of),
        Op::Transpose(op) => of(op.permutation[axis]),
        Op::Slice(op) if op.starts[axis] == 0 && op.strides[axis] == 1 => of(axis),
        Op::Reshape(op) => {
            let groups = reshape_groups(&source.sizes(), &op.dims);
            let Some((from, to)) = groups.into_iter().find(|(_, to)| to.contains(&axis)) else {
                return 0;
            };
            if from.clone().all(|axis| of(axis) == WHOLE) {
                return WHOLE;
            }
            let twos = |size: hlo::Dim| size.fixed().map_or(0, usize::trailing_zeros);
            let is_innermost = (axis + 1..to.end).all(|later| op.dims[later] == 1);
            let innermost =
                from.rev().find(|&axis| source.size(axis) != 1).filter(|_| is_innermost);
            innermost.map_or(0, |own| of(own).min(twos(source.size(own))).min(twos(op.dims[axis])))
        }
        _ => 0,
    }
}
