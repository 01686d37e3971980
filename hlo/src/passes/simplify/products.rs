//! Rules for dots and convolutions. Scales leave their sums, and products of small integers,
//! however a framework spells them, become products of narrow integers.

use super::bounds::{integer_bounds, shifted_axes};
use crate::ElementType::{F32, F64, I16, I32, I64};
use crate::ops::{Binary, Broadcast, Dot, Reduce, Reshape, Transpose, Unary, other_axes, pick};
use crate::strides::strides;
use crate::{Axes, Dim, Op, Sizes, Tensor};

/// Smaller products gain nothing, and keep their rounding.
const LEAST_MULTIPLICATIONS: usize = 1 << 12;
/// How many ops a match looks through.
const MOST_STEPS: usize = 12;

/// A dot or convolution of some size.
struct Product<'b> {
    op: Op,
    operands: [Tensor<'b>; 2],
    /// For each operand's axis, the result's axis if one index goes with each of its own.
    places: [Vec<Option<usize>>; 2],
    depth: Dim,
}

impl<'b> Product<'b> {
    fn new(t: Tensor<'b>) -> Option<Self> {
        let is_product = |op: &Op| matches!(op, Op::Dot(_) | Op::Convolution(_));
        let op = t
            .builder
            .view()
            .node(t.value)
            .map(|node| &node.op)
            .filter(|op| is_product(op))?
            .clone();
        let operands: [Tensor; 2] = t.operands()[..].try_into().ok()?;
        let mut places = operands.map(|x| vec![None; x.rank()]);
        match &op {
            Op::Dot(dot) => {
                let free = [dot.lhs_free(operands[0].rank()), dot.rhs_free(operands[1].rank())];
                let mut next = dot.lhs_batch.len()..;
                for (side, batch) in [&dot.lhs_batch, &dot.rhs_batch].into_iter().enumerate() {
                    batch
                        .iter()
                        .zip(0..)
                        .for_each(|(&axis, place)| places[side][axis] = Some(place));
                    free[side].iter().for_each(|&axis| places[side][axis] = next.next());
                }
            }
            Op::Convolution(conv) => {
                places[0][conv.input[0]] = Some(conv.output[0]).filter(|_| conv.batch_groups == 1);
                places[1][conv.kernel[t.rank() - 1]] = Some(conv.output[t.rank() - 1]);
            }
            _ => return None,
        }
        let summed = places[1].iter().zip(operands[1].sizes()).filter(|(place, _)| place.is_none());
        let depth: Dim = summed.map(|(_, dim)| dim).product();
        ((depth * t.count()).hint() >= LEAST_MULTIPLICATIONS).then_some(Self {
            op,
            operands,
            places,
            depth,
        })
    }

    fn of(&self, operands: [Tensor<'b>; 2], element: crate::ElementType) -> Tensor<'b> {
        let mut op = self.op.clone();
        *op.accumulator_mut().expect("it is a product") = element;
        operands[0].builder.add(op, &operands)
    }

    fn sums_fit_i32(&self, operands: [Tensor; 2]) -> bool {
        let reaches =
            operands.map(integer_bounds).map(|(least, greatest)| (-least).max(greatest) as f64);
        self.depth.greatest() as f64 * reaches[0] * reaches[1] <= i32::MAX.into()
    }

    /// A factor of one operand as a factor of the result, if all terms of a sum share it.
    fn lifted(&self, side: usize, scale: Tensor<'b>, result: Tensor<'b>) -> Option<Tensor<'b>> {
        let strides = strides(scale)?;
        let mut varying: Axes =
            (0..scale.rank()).filter(|&axis| strides[axis] != 0 && scale.size(axis) != 1).collect();
        varying.sort_by_key(|&axis| self.places[side][axis]);
        let places: Axes =
            varying.iter().map(|&axis| self.places[side][axis]).collect::<Option<_>>()?;
        let order = [&varying[..], &other_axes(scale.rank(), &varying)].concat();
        let mut limits = pick(&scale.sizes(), &order);
        limits[varying.len()..].fill(Dim::ONE);
        // No element can be taken from an axis that may have none, so that is broadcast anew.
        let scale = match scale.as_op::<Broadcast, 1>() {
            _ if !scale.ty().is_open() => scale,
            Some((op, [x])) => {
                let mut dims = Sizes::from_elem(Dim::ONE, scale.rank());
                op.axes.iter().zip(x.sizes()).for_each(|(&axis, size)| dims[axis] = size);
                x.broadcast(&dims, &op.axes)
            }
            None => return None,
        };
        let small = scale
            .transpose(&order)
            .slice(&vec![0; order.len()], &limits, &vec![1; order.len()])
            .reshape(&limits[..varying.len()]);
        Some(small.broadcast(&result.sizes(), &places))
    }
}

fn fits_i16(t: Tensor<'_>) -> bool {
    let (least, greatest) = integer_bounds(t);
    least >= i16::MIN.into() && greatest <= i16::MAX.into()
}

/// A float tensor as `values * scale`, where the values are integers or converted from them.
struct Scaled<'b> {
    integers: Tensor<'b>,
    scale: Option<Tensor<'b>>,
}

fn is_repeated(t: Tensor<'_>) -> bool {
    matches!(t.op(), Some(Op::Broadcast(_)))
}

fn as_scaled<'b>(t: Tensor<'b>, steps: usize) -> Option<Scaled<'b>> {
    let (op, operands, steps) = (t.op()?, t.operands(), steps.checked_sub(1)?);
    match (&op, &operands[..]) {
        (Op::Convert(_), &[x]) if x.element().is_integer() && fits_i16(x) => {
            Some(Scaled { integers: x, scale: None })
        }
        (Op::Reshape(_) | Op::Transpose(_), &[x]) => {
            let Scaled { integers, scale } = as_scaled(x, steps)?;
            let moved = |x| t.builder.add(op.clone(), &[x]);
            Some(Scaled { integers: moved(integers), scale: scale.map(moved) })
        }
        (Op::Concatenate(op), pieces) if pieces.len() <= MOST_STEPS && !t.ty().is_open() => {
            let parts: Vec<_> =
                pieces.iter().map(|&x| as_scaled(x, steps.min(4))).collect::<Option<_>>()?;
            let along = |part: &Scaled<'b>| {
                let (scale, others) = (part.scale?, other_axes(t.rank(), &[op.axis]));
                let is_even = pick(&strides(scale)?, &others).iter().all(|&stride| stride == 0);
                (is_even && part.integers.element() == parts[0].integers.element())
                    .then(|| others.iter().rfold(scale, |x, &axis| x.index_axis(axis, 0)))
            };
            let scales: Vec<_> = parts.iter().map(along).collect::<Option<_>>()?;
            let integers = t
                .builder
                .concatenate(&Vec::from_iter(parts.iter().map(|part| part.integers)), op.axis);
            Some(Scaled {
                integers,
                scale: Some(t.builder.concatenate(&scales, 0).broadcast(&t.sizes(), &[op.axis])),
            })
        }
        (&Op::Binary(op @ (Binary::Add | Binary::Subtract)), &[x, zero]) => {
            let zero = zero
                .splat()
                .map(|zero| zero.f64(0))
                .filter(|z| z.fract() == 0.0 && z.abs() < 1e5)?;
            let integers = as_scaled(x, steps).filter(|x| x.scale.is_none())?.integers;
            let integers = integers.convert(I32).binary(op, zero as i32);
            fits_i16(integers).then_some(Scaled { integers, scale: None })
        }
        (Op::Binary(Binary::Multiply), &[x, y]) => {
            let (x, scale) = if is_repeated(y) { (x, y) } else { (y, x) };
            let inner = as_scaled(x, steps).filter(|x| x.scale.is_none() && is_repeated(scale))?;
            Some(Scaled { scale: Some(scale), ..inner })
        }
        _ => None,
    }
}

/// dot(a * s, b * t) => convert(dot(a, b)) * s * t for integers a and b whose sums fit i32, and
/// dot(x, b * t) => dot(x, b) * t, provided that no scale varies within a sum
pub fn factor_out_scales(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let product =
        Product::new(t).filter(|p| t.element() == F32 && p.operands[0].element() == F32)?;
    let [lhs, rhs] = [0, 1].map(|side| {
        let Scaled { integers, scale } = as_scaled(product.operands[side], MOST_STEPS)?;
        Some((
            integers,
            match scale {
                Some(scale) => Some(product.lifted(side, scale, t)?),
                None => None,
            },
        ))
    });
    // Inside the sum, an infinite scale would meet a zero or terms of both signs.
    let poisoned = |scale| Tensor::binary(scale, Binary::Multiply, scale * 0.0 + 1.0);
    let scaled = match (lhs, rhs) {
        (Some((a, s)), Some((b, u))) if product.sums_fit_i32([a, b]) => {
            let element = if a.element() == b.element() { a.element() } else { I16 };
            let sums = product.of([a, b].map(|x| x.convert(element)), I32).convert(F32);
            // The scales meet first: one alone could overflow a sum that both leave finite.
            let Some(scale) = s.into_iter().chain(u).map(poisoned).reduce(|s, u| s * u) else {
                return Some(sums);
            };
            sums * scale
        }
        // Without its scale a sum could overflow, so the other operand shrinks by a power of two.
        (_, Some((b, Some(scale)))) => {
            let (least, greatest) = integer_bounds(b);
            let growth = (product.depth.fixed()? as u128 * (-least).max(greatest) as u128)
                .next_power_of_two();
            let shrunk = product.operands[0] * (growth as f64).recip();
            product.of([shrunk, b.convert(F32)], F32) * poisoned(scale) * growth as f64
        }
        _ => return None,
    };
    // A sum that starts from zero is never a negative zero.
    Some(scaled + 0.0)
}

/// A dot that only scales an operand => a multiplication, which fuses with its neighbours
pub fn product_without_sum(t: Tensor<'_>) -> Option<Tensor<'_>> {
    t.operands().iter().find(|x| x.count() == t.count())?;
    as_multiplication(t, &Axes::from_iter(0..t.rank()))
}

/// transpose(outer product) => a multiplication, which reads the small factors instead
pub fn transpose_of_outer_product(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Transpose { permutation }, [product]) = t.as_op::<Transpose, 1>()?;
    as_multiplication(product, &permutation)
}

/// A dot without a sum, with its axes permuted.
fn as_multiplication<'b>(t: Tensor<'b>, permutation: &[usize]) -> Option<Tensor<'b>> {
    let (dot, x) = t.as_op::<Dot, 2>()?;
    let is_plain = matches!(t.element(), F32 | F64 | I32 | I64)
        && x.iter().all(|x| x.element() == t.element());
    (is_plain && dot.lhs_contracting.iter().all(|&axis| x[0].size(axis) == 1)).then_some(())?;
    let (batch, mut next) = (dot.lhs_batch.len(), dot.lhs_batch.len()..);
    let sides = [
        (x[0], &dot.lhs_batch, &dot.lhs_contracting),
        (x[1], &dot.rhs_batch, &dot.rhs_contracting),
    ];
    let [left, right] = sides.map(|(x, shared, summed)| {
        let kept = [&shared[..], &other_axes(x.rank(), &[&shared[..], summed].concat())].concat();
        let places = Axes::from_iter((0..batch).chain(next.by_ref().take(kept.len() - batch)));
        x.transpose(&[&kept[..], summed].concat())
            .reshape(&pick(&x.sizes(), &kept))
            .broadcast(&t.sizes(), &places)
            .transpose(permutation)
    });
    // A sum that starts from zero is never a negative zero.
    Some(left * right + 0)
}

/// exp(x) / s => exp(x) * (1 / s), where s is the sum that ends a softmax
fn softmax_without_divisions(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Binary::Divide, [weights, spread]) = t.as_op::<Binary, 2>()? else { return None };
    let (broadcast, [sum]) = spread.as_op::<Broadcast, 1>()?;
    let (reduce, [summed, _]) = sum.as_op::<Reduce, 2>()?;
    // The greatest term is then 1, so the reciprocal is in range.
    let (Unary::Exp, [exponent]) = weights.as_op::<Unary, 1>()? else { return None };
    let (Binary::Minimum, [shifted, _]) = exponent.as_op::<Binary, 2>()? else { return None };
    let is_sum = summed == weights && reduce.body.as_monoid() == Some(Binary::Add);
    let is_shifted = shifted_axes(shifted).is_some_and(|axes| axes == reduce.axes);
    (is_sum && is_shifted && exponent == shifted.min(0.0))
        .then(|| weights * t.builder.add(broadcast, &[1.0 / sum]))
}

/// dot(softmax(x), v) => the same with one division for each row of the softmax
pub fn multiply_before_attention(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let product = Product::new(t).filter(|p| matches!(p.op, Op::Dot(_)))?;
    if t.element() != F32 || product.operands[0].element() != F32 {
        return None;
    }
    (0..2).find_map(|side| {
        let mut operands = product.operands;
        // PyTorch joins the batch and the heads just for the product.
        let softmax = operands[side].as_op::<Reshape, 1>().map_or(operands[side], |(_, [x])| x);
        operands[side] = softmax_without_divisions(softmax)?.reshape(&operands[side].sizes());
        Some(product.of(operands, F32))
    })
}

/// dot(a, b) => dot(convert(a), convert(b)) in i16, for wider integers that fit it
pub fn narrow_operands(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let product = Product::new(t).filter(|_| matches!(t.element(), I32 | I64))?;
    let is_needlessly_wide = |x: &Tensor| matches!(x.element(), I32 | I64) && fits_i16(*x);
    product
        .operands
        .iter()
        .all(is_needlessly_wide)
        .then(|| product.of(product.operands.map(|x| x.convert(I16)), t.element()))
}

/// An i64 sum of 16-bit products => one i32 sum if that fits, or one for each byte of the left operand
pub fn split_wide_sum(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let product = Product::new(t).filter(|_| t.element() == I64)?;
    let [a, b] = product.operands;
    if !a.element().is_integer() || a.element().bits() > 16 {
        return None;
    }
    let sum = |a| product.of([a, b], I32).convert(I64);
    if product.sums_fit_i32([a, b]) {
        return Some(sum(a));
    }
    (a.element() == I16 && product.sums_fit_i32([a & 0xff, b]))
        .then(|| (sum(a >> 8) << 8) + sum(a & 0xff))
}

/// convert((convert(x) * convert(m)) >> 32) => multiply_high(x, m), as in fixed-point scaling
pub fn multiply_high(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let shifted =
        t.operands().first().copied().filter(|x| t.element() == I32 && x.element() == I64)?;
    let (Binary::ShiftRightArithmetic, [product, amount]) = shifted.as_op::<Binary, 2>()? else {
        return None;
    };
    let (Binary::Multiply, factors) = product.as_op::<Binary, 2>()? else { return None };
    let fits = |x: &Tensor| {
        [integer_bounds(*x)]
            .iter()
            .all(|&(a, b)| i32::try_from(a).is_ok() && i32::try_from(b).is_ok())
    };
    (amount.splat()?.i128(0) == 32 && factors.iter().all(fits))
        .then(|| factors[0].convert(I32).binary(Binary::MultiplyHigh, factors[1].convert(I32)))
}

#[cfg(test)]
mod tests {
    use super::super::Options;
    use super::super::testing::{check, check_function};
    use super::*;
    use crate::ElementType::I8;
    use crate::{Builder, Type};

    fn scaled(x: Tensor<'_>, axis: usize) -> Tensor<'_> {
        let scale = x
            .builder
            .constant(crate::Literal::from_f64s(Type::new(F32, &[16]), (1..=16).map(f64::from)));
        x.convert(F32) * scale.broadcast(&x.dims(), &[axis])
    }

    #[test]
    fn a_float_product_of_integers_is_done_in_integers() {
        check(
            I8,
            &[16, 16],
            |x| x.convert(F32).matmul(scaled(x, 1)),
            "broadcast_in_dim dot_general convert broadcast_in_dim multiply add",
        );
    }

    #[test]
    fn a_transposed_outer_product_is_not_stored() {
        fn outer(x: Tensor<'_>) -> Tensor<'_> {
            let none = Axes::new;
            let (lhs_batch, rhs_batch, lhs_contracting, rhs_contracting) =
                (none(), none(), none(), none());
            x.builder.add(
                Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting, element: I32 },
                &[x, -x],
            )
        }
        check(I32, &[2, 3], outer, "negate dot_general");
        let expected = "negate broadcast_in_dim broadcast_in_dim multiply";
        check(I32, &[2, 3], |x| outer(x).transpose(&[3, 0, 2, 1]), expected);
    }

    #[test]
    fn a_scale_that_varies_within_a_sum_stays() {
        check(
            I8,
            &[16, 16],
            |x| x.convert(F32).matmul(scaled(x, 0)),
            "convert broadcast_in_dim multiply dot_general",
        );
    }

    #[test]
    fn a_softmax_before_a_product_divides_once_for_each_row() {
        let types = [Type::new(F32, &[2, 3, 8, 32]), Type::new(F32, &[6, 32, 4])];
        let function = Builder::function(&types, |_, x| {
            let weights = (x[0] - x[0].reduce_max(&[3]).unreduce(&x[0].dims(), &[3])).exp();
            let softmax = weights / weights.sum(&[3]).unreduce(&weights.dims(), &[3]);
            vec![softmax.reshape(&[6, 8, 32]).matmul(x[1])]
        });
        let simple = crate::passes::simplify(&function.unwrap(), &Options::default()).unwrap();
        let divisions = simple.nodes().iter().filter(|node| node.op == Binary::Divide.into());
        assert_eq!(Vec::from_iter(divisions.map(|node| simple.ty(node.result()).len())), [48]);
    }

    #[test]
    fn sums_that_could_overflow_stay_in_floats() {
        check(I16, &[16, 16], |x| x.convert(F32).matmul(x.convert(F32)), "convert dot_general");
    }

    #[test]
    fn the_high_half_of_a_product_needs_no_wide_lanes() {
        check(
            I32,
            &[5],
            |x| (((x << 26).convert(I64) * -1_234_567_890) >> 32).convert(I32),
            "broadcast_in_dim shift_left broadcast_in_dim mulhi",
        );
    }

    #[test]
    fn exact_contractions_are_left_alone() {
        let function = Builder::function(&[Type::new(I8, &[16, 16])], |_, x| {
            vec![x[0].convert(F32).matmul(x[0].convert(F32))]
        });
        let options = Options { exact_contractions: true, ..Options::default() };
        check_function(&function.unwrap(), options, "convert dot_general");
    }
}
