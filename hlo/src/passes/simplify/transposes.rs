//! Transposes sink below other moves and reductions. Data then stays in the order in which it was
//! made, until a product absorbs the transpose or another one cancels it.

use super::broadcasts::squeezed;
use crate::ops::{
    Binary, Concatenate, Dot, Gather, IndexAxes, Pad, Reduce, ReduceWindow, Reverse, Slice,
    Transpose, inverse_permutation, other_axes, pick, reshape_groups,
};
use crate::{Axes, Dim, Tensor};

/// A shorter window would not fill the vectors of a gather.
const LEAST_WINDOW: usize = 8;

fn as_transposed(t: Tensor<'_>) -> Option<(Axes, Tensor<'_>)> {
    t.as_op::<Transpose, 1>().map(|(op, [x])| (op.permutation, x))
}

fn sorted(mut axes: Axes) -> Axes {
    axes.sort_unstable();
    axes
}

/// The place that each of these distinct numbers would have if they were sorted.
fn ranks(keys: &[usize]) -> Axes {
    keys.iter().map(|key| keys.iter().filter(|&other| other < key).count()).collect()
}

/// slice(transpose(x)) => transpose(slice(x))
pub(super) fn slice_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner]) = t.as_op::<Slice, 1>()?;
    let (permutation, x) = as_transposed(inner)?;
    let back = inverse_permutation(&permutation);
    Some(
        x.slice(&pick(&op.starts, &back), &pick(&op.limits, &back), &pick(&op.strides, &back))
            .transpose(&permutation),
    )
}

/// reverse(transpose(x)) => transpose(reverse(x))
pub(super) fn reverse_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner]) = t.as_op::<Reverse, 1>()?;
    let (permutation, x) = as_transposed(inner)?;
    Some(x.reverse(&sorted(pick(&permutation, &op.axes))).transpose(&permutation))
}

/// pad(transpose(x)) => transpose(pad(x))
pub(super) fn pad_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner, value]) = t.as_op::<Pad, 2>()?;
    let (permutation, x) = as_transposed(inner)?;
    let padding = pick(&op.padding, &inverse_permutation(&permutation));
    Some(x.pad(value, &padding).transpose(&permutation))
}

/// reduce_window(transpose(x)) => transpose(reduce_window(x))
pub(super) fn window_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner, initial]) = t.as_op::<ReduceWindow, 2>()?;
    let (permutation, x) = as_transposed(inner)?;
    let window = pick(&op.window, &inverse_permutation(&permutation)).into_vec();
    Some(t.builder.add(ReduceWindow { window, ..op }, &[x, initial]).transpose(&permutation))
}

/// reduce(transpose(x)) => transpose(reduce(x)), if the order of the elements does not matter
pub(super) fn reduce_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner, initial]) = t.as_op::<Reduce, 2>()?;
    let (permutation, x) = as_transposed(inner).filter(|_| op.body.as_monoid().is_some())?;
    let kept = pick(&permutation, &other_axes(x.rank(), &op.axes));
    let op = Reduce { axes: sorted(pick(&permutation, &op.axes)), ..op };
    Some(t.builder.add(op, &[x, initial]).transpose(&ranks(&kept)))
}

/// concatenate(transpose(x), y) => transpose(concatenate(x, transpose(y))), if most of the
/// elements then need no transpose
pub(super) fn concatenate_of_transposes(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Concatenate { axis }, parts) = t.as_variadic::<Concatenate>(usize::MAX)?;
    let (permutation, _) = parts.iter().find_map(|&part| as_transposed(part))?;
    let agrees = |part: &&Tensor| as_transposed(**part).is_some_and(|(own, _)| own == permutation);
    if 2 * parts.iter().filter(agrees).map(|part| part.count()).sum::<Dim>().hint()
        <= t.count().hint()
    {
        return None;
    }
    let inverse = inverse_permutation(&permutation);
    let sources: Vec<_> = parts.iter().map(|part| part.transpose(&inverse)).collect();
    Some(t.builder.concatenate(&sources, permutation[axis]).transpose(&permutation))
}

/// gather(transpose(x)) => transpose(gather(x)), if the windows run along the last axis of x
pub(super) fn gather_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Gather { axes, sizes }, [inner, indices]) = t.as_op::<Gather, 2>()?;
    let (permutation, x) = as_transposed(inner).filter(|_| axes.operand_batching.is_empty())?;
    let sizes = pick(&sizes, &inverse_permutation(&permutation));
    let (start_map, walked) =
        (pick(&permutation, &axes.start_map), pick(&permutation, &axes.operand_window(x.rank())));
    let first_started =
        *start_map.iter().min().filter(|_| sizes[x.rank() - 1].hint() >= LEAST_WINDOW)?;

    // The result's axes follow those of x, with the batch in place of the first that is indexed.
    let batch = t.rank() - walked.len();
    let mut keys: Axes = (first_started..first_started + batch).collect();
    for (&place, &axis) in axes.window.iter().zip(&walked) {
        keys.insert(place, if axis < first_started { axis } else { axis + batch });
    }
    let places = ranks(&keys);
    let axes = IndexAxes {
        window: sorted(pick(&places, &axes.window)),
        collapsed: sorted(pick(&permutation, &axes.collapsed)),
        start_map,
        ..axes
    };
    Some(t.builder.add(Gather { axes, sizes }, &[x, indices]).transpose(&places))
}

/// A dot writes its result in the order of a transpose that follows it, even behind the division
/// that ends a softmax.
fn absorbs_transposes(t: Tensor<'_>) -> bool {
    match t.as_op::<Binary, 2>() {
        Some((Binary::Divide, [dividend, _])) => dividend.as_op::<Dot, 2>().is_some(),
        _ => t.as_op::<Dot, 2>().is_some(),
    }
}

/// reshape(transpose(x)) => transpose(reshape(x)), if it joins only axes that are neighbours in x
pub(super) fn reshape_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (permutation, x) =
        as_transposed(t.operands()[0]).filter(|&(_, x)| !absorbs_transposes(x))?;
    let moving = |t: Tensor| (0..t.rank()).filter(|&axis| t.size(axis) != 1).collect::<Axes>();
    let sources = ranks(&pick(&permutation, &moving(t.operands()[0])));
    let (from, to) = (squeezed(&x.sizes()), squeezed(&t.sizes()));
    let mut groups = reshape_groups(&pick(&from, &sources), &to);
    groups.sort_by_key(|(group, _)| sources[group.start]);
    if !groups.iter().flat_map(|(group, _)| &sources[group.clone()]).is_sorted() {
        return None;
    }
    let order: Axes = groups.iter().flat_map(|(_, group)| group.clone()).collect();
    let (places, mut between) = (moving(t), (0..t.rank()).collect::<Axes>());
    places.iter().zip(pick(&places, &order)).for_each(|(&place, axis)| between[place] = axis);
    Some(x.reshape(&pick(&t.sizes(), &between)).transpose(&inverse_permutation(&between)))
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::*;
    use crate::ElementType::I32;
    use crate::Type;
    use crate::ops::Padding;

    const FEATURES_FIRST: [usize; 4] = [0, 3, 1, 2];

    /// Checks a formula on an image whose features come first, between two layers that keep them last.
    #[track_caller]
    fn check_between(formula: impl for<'b> FnOnce(Tensor<'b>) -> Tensor<'b>, expected: &str) {
        let inverse = inverse_permutation(&FEATURES_FIRST);
        check(
            I32,
            &[2, 3, 5, 8],
            |x| formula(x.transpose(&FEATURES_FIRST)).transpose(&inverse),
            expected,
        );
    }

    #[test]
    fn moves_keep_the_order_of_their_source() {
        check_between(|x| x.slice(&[0, 1, 0, 2], &[2, 8, 2, 5], &[1, 3, 1, 1]), "slice");
        check_between(|x| x.reverse(&[1, 2]), "reverse");
        check_between(|x| x.pad(7, &[0, 1, 2, 3].map(|low| Padding::edges(low, 1))), "pad");
    }

    #[test]
    fn a_concatenation_follows_most_of_its_elements() {
        fn joined(x: Tensor<'_>, others: usize) -> Tensor<'_> {
            x.builder.concatenate(&[x.builder.iota(Type::new(I32, &[2, others, 3, 5]), 1), x], 1)
        }
        check_between(|x| x.builder.concatenate(&[x, -x], 1), "negate concatenate");
        check_between(|x| joined(x, 7), "iota transpose concatenate");
        check_between(|x| joined(x, 8), "transpose iota concatenate transpose");
    }

    #[test]
    fn reductions() {
        check(I32, &[2, 3, 5, 8], |x| x.transpose(&FEATURES_FIRST).sum(&[2, 3]), "reduce");
        check(I32, &[2, 3, 5, 8], |x| x.transpose(&FEATURES_FIRST).sum(&[2]), "reduce transpose");
    }

    #[test]
    fn a_gather_of_pixels_keeps_their_features_together() {
        let axes = IndexAxes {
            window: [0, 1][..].into(),
            collapsed: [2, 3][..].into(),
            start_map: [2, 3][..].into(),
            index_vector: 2,
            ..IndexAxes::default()
        };
        let op = Gather { axes, sizes: crate::Dim::all(&[2, 8, 1, 1]) };
        check_between(
            |x| x.builder.add(op, &[x, x.builder.iota(Type::new(I32, &[4, 6, 2]), 1)]),
            "iota gather",
        );
    }

    #[test]
    fn a_dot_keeps_the_transpose_that_merges_its_heads() {
        fn merged(heads: Tensor<'_>) -> Tensor<'_> {
            heads.transpose(&[2, 0, 1]).reshape(&[4, 8])
        }
        check(I32, &[2, 4, 4], |x| merged(x.matmul(x)), "dot_general transpose reshape");
        check(I32, &[2, 4, 4], |x| merged(x.matmul(x) / x), "dot_general divide transpose reshape");
        check(I32, &[2, 4, 4], |x| merged(-x), "negate reshape transpose");
    }

    #[test]
    fn reshapes() {
        check_between(|x| x.reshape(&[2, 8, 5, 3]), "reshape");
        check_between(|x| x.reshape(&[2, 8, 15]).reshape(&[2, 8, 1, 15]), "reshape");
        check(I32, &[2, 3, 4], |x| x.transpose(&[1, 0, 2]).reshape(&[3, 8]), "transpose reshape");
    }
}
