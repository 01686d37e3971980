//! Integers that are constant although they are computed from data, as `(i + 1) * 4 - i * 4` is.

use std::collections::BTreeMap;

use hlo::ops::{Binary, Unary};
use hlo::{Dim, Dims, Op, Tensor, Value};

/// How many elements a search looks at.
const MOST_STEPS: usize = 256;

/// A tensor, the row-major position of one of its elements, and a factor.
type Term<'b> = (Tensor<'b>, usize, i64);

/// The value of a scalar, which may be open, if the data in its sums and multiples cancels.
pub fn constant(scalar: Tensor) -> Option<Dim> {
    let mut factors: BTreeMap<(Value, usize), i64> = [((scalar.value, 0), 1)].into();
    let (mut sum, mut open) = (0i64, Dim::ZERO);
    // Taking the latest value apart first lets the earlier ones cancel before they are looked at.
    for _ in 0..MOST_STEPS {
        let Some(((value, position), factor)) = factors.pop_last() else { return Some(open + sum) };
        let x = scalar.builder.tensor(value);
        if factor == 0 {
            continue;
        }
        if !x.element().is_integer() || x.ty().is_open() {
            return None;
        }
        if let Some(known) = known(x, position) {
            sum = sum.checked_add(known.checked_mul(factor)?)?;
            continue;
        }
        if let Some(sizes) = x.builder.evaluate_sizes(x) {
            open += sizes[position] * factor;
            continue;
        }
        for (part, position, own) in terms(x, position)? {
            let total = factors.entry((part.value, position)).or_default();
            *total = total.checked_add(own.checked_mul(factor)?)?;
        }
    }
    None
}

/// The integer that a scalar only repeats, through moves and conversions. Equal ones are one tensor.
pub fn source(scalar: Tensor) -> Tensor {
    let (mut x, mut position) = (scalar, 0);
    while let Some(&[(part, place, 1)]) = terms(x, position).as_deref()
        && part.element().is_integer()
        && part.element() != hlo::ElementType::U64
    {
        (x, position) = (part, place);
    }
    if x.rank() == 0 { x } else { x.reshape(&[x.count()]).index_axis(0, position) }
}

fn known(x: Tensor, position: usize) -> Option<i64> {
    x.builder.evaluate(x)?.i128(position).try_into().ok()
}

/// The terms whose sum an element is.
fn terms(x: Tensor, position: usize) -> Option<Vec<Term>> {
    let operands = x.operands();
    if operands.iter().any(|x| x.ty().is_open()) {
        return None;
    }
    let (first, mut index) = (*operands.first()?, coordinates(position, &x.dims()));
    let term = |operand: usize, factor| (operands[operand], position, factor);
    Some(match x.op()? {
        Op::Binary(Binary::Add) => vec![term(0, 1), term(1, 1)],
        Op::Binary(Binary::Subtract) => vec![term(0, 1), term(1, -1)],
        Op::Binary(Binary::Multiply) => {
            vec![(0..2).find_map(|side| Some(term(side, known(operands[1 - side], position)?)))?]
        }
        Op::Unary(Unary::Negate) => vec![term(0, -1)],
        // Narrower integers wrap around within the size of an axis.
        Op::Convert(_) if x.element().bits().min(first.element().bits()) >= 32 => vec![term(0, 1)],
        Op::Reshape(_) => vec![term(0, 1)],
        Op::Slice(slice) => {
            let starts = hlo::Dim::all_fixed(&slice.starts)?;
            vec![element(first, |axis| starts[axis] + index[axis] * slice.strides[axis])]
        }
        Op::Broadcast(spread) => {
            vec![element(first, |axis| index[spread.axes[axis]] % first.dim(axis))]
        }
        Op::Concatenate(join) => {
            let part = operands.iter().find(|part| {
                let rest = index[join.axis].checked_sub(part.dim(join.axis));
                rest.map(|rest| index[join.axis] = rest).is_none()
            })?;
            vec![element(*part, |axis| index[axis])]
        }
        _ => return None,
    })
}

fn coordinates(mut position: usize, dims: &[usize]) -> Dims {
    let mut index = Dims::from(dims);
    for size in index.iter_mut().rev() {
        (*size, position) = (position % *size, position / *size);
    }
    index
}

fn element(x: Tensor, coordinate: impl Fn(usize) -> usize) -> Term {
    (x, (0..x.rank()).fold(0, |position, axis| position * x.dim(axis) + coordinate(axis)), 1)
}
