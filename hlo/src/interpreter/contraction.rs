//! Sums of products. Each op is described as a nest of loops that step through its two operands.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use super::movement::{self, Offsets, offsets};
use super::reduction::round_sum;
use crate::ops::{Convolution, Dot, Padding, pick};
use crate::{Dims, ElementType, Kind, Literal, Result, Type};

/// A trip count, and how far each trip steps in the left and in the right operand.
#[derive(Clone, Copy, Default)]
struct Loop(usize, usize, usize);

pub(super) fn dot(op: &Dot, lhs: &Literal, rhs: &Literal, ty: &Type) -> Literal {
    let (left, right) = (lhs.ty(), rhs.ty());
    let (left_strides, right_strides) = (left.strides(), right.strides());
    let shared = |(&l, &r): (&usize, &usize)| Loop(left.dims[l], left_strides[l], right_strides[r]);
    let mut outer: Vec<_> = op.lhs_batch.iter().zip(&op.rhs_batch).map(shared).collect();
    outer.extend(op.lhs_free(left.rank()).iter().map(|&l| Loop(left.dims[l], left_strides[l], 0)));
    outer.extend(
        op.rhs_free(right.rank()).iter().map(|&r| Loop(right.dims[r], 0, right_strides[r])),
    );
    let inner: Vec<_> = op.lhs_contracting.iter().zip(&op.rhs_contracting).map(shared).collect();
    sum_products([lhs, rhs], &outer, &inner, ty)
}

pub(super) fn convolution(
    op: &Convolution,
    lhs: &Literal,
    rhs: &Literal,
    ty: &Type,
) -> Result<Literal> {
    let (last, spatial) = (ty.rank() - 1, op.window.len());
    let mut padding = vec![Padding::default(); ty.rank()];
    op.window.iter().zip(&op.input[1..]).for_each(|(window, &axis)| padding[axis] = window.padding);
    let lhs = movement::pad(&padding, lhs, 0)?;
    let (input, kernel) =
        (pick(&lhs.ty().strides(), &op.input), pick(&rhs.ty().strides(), &op.kernel));
    let (output, features) = (pick(&ty.dims, &op.output), rhs.ty().dims[op.kernel[spatial]]);

    // The output's feature axis is two loops: over the groups, and within one.
    let groups = op.feature_groups * op.batch_groups;
    let per_group = output[last] / groups;
    let group_step =
        if op.batch_groups > 1 { output[0] * input[0] } else { features * input[last] };
    let mut outer = vec![vec![]; ty.rank()];
    outer[op.output[0]] = vec![Loop(output[0], input[0], 0)];
    outer[op.output[last]] =
        vec![Loop(groups, group_step, per_group * kernel[last]), Loop(per_group, 0, kernel[last])];
    let mut inner = Vec::new();
    for (axis, window) in op.window.iter().enumerate() {
        outer[op.output[axis + 1]] =
            vec![Loop(output[axis + 1], input[axis + 1].wrapping_mul(window.stride), 0)];
        inner.push(Loop(
            window.size.number(),
            input[axis + 1].wrapping_mul(window.dilation),
            kernel[axis],
        ));
    }
    inner.push(Loop(features, input[last], kernel[spatial]));
    Ok(sum_products([&lhs, rhs], &outer.concat(), &inner, ty))
}

/// For each trip of the `outer` loops, one element of the result: the sum over the `inner` ones.
fn sum_products(operands: [&Literal; 2], outer: &[Loop], inner: &[Loop], ty: &Type) -> Literal {
    let element = ty.element;
    // Floats enter a float sum exactly. Anything else is first converted to the result's type.
    let [lhs, rhs] = operands.map(|x| {
        let from = x.ty().element;
        let to = if from.real().is_float() && element.real().is_float() { from } else { element };
        (to, x.elements().map(move |bits| to.convert_bits(from, bits)))
    });
    let sums = match element.kind() {
        Kind::Float => {
            let values = [lhs, rhs].map(|(from, x)| x.map(|bits| from.decode_f64(bits)).collect());
            sum(values, outer, inner, |sum| {
                round_sum(element, ElementType::F64, sum.to_bits().into())
            })
        }
        Kind::Complex => {
            let values =
                [lhs, rhs].map(|(from, x)| x.map(|bits| from.decode_complex(bits)).collect());
            sum(values, outer, inner, |sum| element.encode_complex(sum))
        }
        _ => {
            let values = [lhs, rhs]
                .map(|(from, x)| x.map(|bits| Wrapping(from.decode_i128(bits) as i64)).collect());
            sum(values, outer, inner, |sum| element.encode_i128(sum.0.into()))
        }
    };
    Literal::from_elements(ty.clone(), sums)
}

fn sum<T>(
    [lhs, rhs]: [Vec<T>; 2],
    outer: &[Loop],
    inner: &[Loop],
    encode: impl Fn(T) -> u128,
) -> Vec<u128>
where
    T: Copy + Default + Add<Output = T> + Mul<Output = T>,
{
    let terms: Vec<_> = walk(inner).collect();
    let total = |(l, r): (usize, usize)| {
        terms.iter().fold(T::default(), |sum, (i, j)| sum + lhs[l + i] * rhs[r + j])
    };
    walk(outer).map(total).map(encode).collect()
}

fn walk(loops: &[Loop]) -> std::iter::Zip<Offsets, Offsets> {
    let field = |get: fn(&Loop) -> usize| loops.iter().map(get).collect::<Dims>();
    let sizes = field(|each| each.0);
    offsets(0, &sizes, &field(|each| each.1)).zip(offsets(0, &sizes, &field(|each| each.2)))
}
