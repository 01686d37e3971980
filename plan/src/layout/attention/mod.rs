//! Makes one [`Attention`] of a product, element-wise work, a softmax and a second product. It goes by
//! which element meets which, so transposes and reshapes between them do not matter.

mod scores;
mod softmax;

use std::cmp::Reverse;

use hlo::ElementType::{BF16, F16, F32, I64};
use hlo::ops::{Binary, Dot, Transpose, Unary, inverse_permutation, other_axes, pick};
use hlo::strides::strides;
use hlo::{Axes, Builder, Dim, Function, Op, Result, Sizes, Tensor};
use machine::Machine;
use machine::tuning::attention::*;
use rustc_hash::FxHashMap;
use scores::{MOST_POSITIONS, Scores};
use softmax::{Softmax, Views, source, steps};

use super::product::mapped_at_source;
use super::views::Stored;
use crate::ops::Attention;

/// The function with such ops, or `None` if it has nothing like one.
pub fn fused(function: &Function, machine: Machine) -> Result<Option<Function>> {
    let count = |is: fn(&Op) -> bool| function.nodes().iter().filter(|node| is(&node.op)).count();
    if count(|op| matches!(op, Op::Dot(_))) < 2
        || count(|op| matches!(op, Op::Unary(Unary::Exp))) == 0
    {
        return Ok(None);
    }
    let (counts, mut uses) = (function.use_counts(), FxHashMap::default());
    let rebuilt =
        Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
            builder.inline_with(function, parameters, |node, operands| {
                let mut results = builder.try_add(node.op.clone(), operands)?.into_vec();
                let uses_of = |x: Tensor| uses.get(&x.value).copied().unwrap_or(u32::MAX);
                let found = match node.op {
                    Op::Dot(_) => attend(results[0], None, &uses_of, machine),
                    Op::Binary(Binary::Divide) => {
                        divided(operands[0], operands[1], &uses_of, machine)
                    }
                    _ => None,
                };
                results.iter_mut().zip(found).for_each(|(result, found)| *result = found);
                uses.extend(
                    results
                        .iter()
                        .zip(node.results())
                        .map(|(new, old)| (new.value, counts[old.index()])),
                );
                Ok(results)
            })
        });
    rebuilt.map(Some)
}

/// Attention that divides by the sum of its weights last.
fn divided<'b>(
    blend: Tensor<'b>,
    sums: Tensor<'b>,
    uses: &dyn Fn(Tensor) -> u32,
    machine: Machine,
) -> Option<Tensor<'b>> {
    let (order, product) = match blend.as_op::<Transpose, 1>() {
        Some((op, [product])) => (op.permutation, product),
        None => ((0..blend.rank()).collect(), blend),
    };
    (matches!(product.op(), Some(Op::Dot(_))) && uses(blend) == 1 && uses(product) == 1)
        .then_some(())?;
    let sums = sums.transpose(&inverse_permutation(&order));
    Some(attend(product, Some(sums), uses, machine)?.transpose(&order))
}

/// A dot, as seen from one of its operands.
struct Sides<'b> {
    /// That operand and the other, each with its batch, its free axes and the sum in this order.
    operands: [Tensor<'b>; 2],
    orders: [Axes; 2],
    batch: usize,
    /// The axes of the result: the batch, those of this operand, and those of the other.
    result: Axes,
}

impl<'b> Sides<'b> {
    fn new(product: Tensor<'b>, side: usize) -> Option<Self> {
        let (dot, mut operands) = product.as_op::<Dot, 2>()?;
        let is_float =
            dot.element == F32 && operands.iter().all(|x| matches!(x.element(), F32 | F16 | BF16));
        (is_float && dot.lhs_contracting.len() == 1).then_some(())?;
        let mut orders = [
            [dot.lhs_batch.clone(), dot.lhs_free(operands[0].rank()), dot.lhs_contracting.clone()],
            [dot.rhs_batch.clone(), dot.rhs_free(operands[1].rank()), dot.rhs_contracting.clone()],
        ]
        .map(|parts| Axes::from(parts.concat()));
        let (batch, middle) = (dot.lhs_batch.len(), operands[0].rank() - 1);
        let mut free = [batch..middle, middle..product.rank()];
        if side == 1 {
            operands.reverse();
            orders.reverse();
            free.reverse();
        }
        Some(Self {
            operands,
            orders,
            batch,
            result: (0..batch).chain(free.into_iter().flatten()).collect(),
        })
    }

    fn ordered(&self, side: usize) -> Tensor<'b> {
        self.operands[side].transpose(&self.orders[side])
    }

    fn free(&self, side: usize) -> Sizes {
        pick(
            &self.operands[side].sizes(),
            &self.orders[side][self.batch..self.orders[side].len() - 1],
        )
    }
}

/// What stands for the second product, or for its quotient by `sums`.
fn attend<'b>(
    product: Tensor<'b>,
    sums: Option<Tensor<'b>>,
    uses: &dyn Fn(Tensor) -> u32,
    machine: Machine,
) -> Option<Tensor<'b>> {
    (0..2).find_map(|side| {
        let second = Sides::new(product, side)?;
        let rank = second.orders[0].len() - 1;
        let divisor = match sums {
            Some(sums) => Some((source(sums), steps(sums.transpose(&second.result))?)),
            None => None,
        };
        divisor
            .iter()
            .all(|(_, steps)| steps[rank..].iter().all(|&step| step == 0))
            .then_some(())?;
        let divisor = divisor.as_ref().map(|(sums, steps)| (*sums, &steps[..rank]));
        let views =
            Views::default().after(Transpose { permutation: second.orders[0].clone() }.into());
        let softmax = Softmax::find(second.operands[0], views, divisor, uses)?;
        let (average, keys) = (build(&second, &softmax, machine)?, second.ordered(0).size(rank));
        // With no keys, a division that comes last is of zero by zero.
        Some(match sums.is_some() && !keys.is_at_least(1) {
            true => average / product.builder.size(F32, keys.is_positive_flag()),
            false => average,
        })
    })
}

/// The first product as seen from its queries, and the order in which it has the rows of the weights:
/// their batch axes, and their others. Axes of one element are left out.
fn first_product<'b>(
    (product, views): &(Tensor<'b>, Views),
    batch: usize,
) -> Option<(Sides<'b>, Axes, Axes)> {
    (0..2).find_map(|side| {
        let first = Sides::new(*product, side)?;
        let plain = product.transpose(&first.result).stored();
        let viewed = views.of(plain.transpose(&inverse_permutation(&first.result)));
        let (sizes, strides, last) = (viewed.sizes(), strides(viewed)?, viewed.rank() - 1);
        let count = |sizes: &[Dim]| sizes.iter().product::<Dim>();
        (strides[last] == 1 && sizes[last] == count(&first.free(1))).then_some(())?;
        let mut next = sizes[last];
        let mut by_stride = |axes: std::ops::Range<usize>| {
            let (mut left, mut order) =
                (Axes::from_iter(axes.filter(|&axis| sizes[axis] != 1)), Axes::new());
            while !left.is_empty() {
                order.insert(0, left.remove(left.iter().position(|&axis| strides[axis] == next)?));
                next *= sizes[order[0]];
            }
            Some(order)
        };
        let (free, shared) = (by_stride(batch..last)?, by_stride(0..batch)?);
        (count(&pick(&sizes, &free)) == count(&first.free(0))).then_some((first, shared, free))
    })
}

fn build<'b>(second: &Sides<'b>, softmax: &Softmax<'b>, machine: Machine) -> Option<Tensor<'b>> {
    let (builder, sizes) = (softmax.scores.builder, second.ordered(0).sizes());
    let (last, scalars) = (sizes.len() - 1, Builder::new());
    // Lanes run along the axis that may be longest.
    let length = |&axis: &usize| (sizes[axis].is_open(), sizes[axis].hint());
    let longest = (second.batch..last).max_by_key(length).filter(|&axis| sizes[axis] != 1);
    let (queries, keys) = (longest.map_or(Dim::ONE, |axis| sizes[axis]), sizes[last]);
    let mut scores = Scores::new(&scalars, (queries * keys).hint(), machine);
    let score = scores.element(softmax.scores, &softmax.views);
    let (first, shared, free) = first_product(scores.product.as_ref()?, second.batch)?;
    let depth = first.ordered(0).sizes().last()?.fixed()?;
    let width = second.free(1).iter().product::<Dim>().fixed()?;
    let multiplications = sizes.iter().product::<Dim>() * (depth + width);
    if depth.max(width) > MOST_FEATURES
        || keys.is_at_most(1)
        || multiplications.is_below(LEAST_MULTIPLICATIONS)
    {
        return None;
    }

    let groups = free.iter().copied().filter(|&axis| Some(axis) != longest);
    let axes: Axes = shared.iter().copied().chain(groups.clone()).chain(longest).collect();
    let (batch, found) = (pick(&sizes, &shared), [&shared[..], &free].concat());
    let rows: Sizes =
        batch.iter().copied().chain(groups.map(|axis| sizes[axis])).chain([queries]).collect();
    let ending = |dims: &[Dim], more: &[Dim]| [dims, more].concat();
    let places =
        axes.iter().map(|axis| found.iter().position(|own| own == axis).expect("it is among them"));
    let q = first.operands[0]
        .convert(F32)
        .transpose(&first.orders[0])
        .reshape(&ending(&pick(&sizes, &found), &[depth.into()]));
    let q = q
        .transpose(&Axes::from_iter(places.chain([found.len()])))
        .reshape(&ending(&rows, &[depth.into()]));
    let k = first.ordered(1).reshape(&ending(&batch, &[keys, depth.into()]));
    let rank = second.orders[1].len();
    let units = other_axes(second.batch, &shared).into_iter();
    let order = Axes::from_iter(
        units.chain(shared.clone()).chain([rank - 1]).chain(second.batch..rank - 1),
    );
    let v = second.ordered(1).transpose(&order).reshape(&ending(&batch, &[keys, width.into()]));
    let [k, v] = [k, v].map(unwidened);
    // A few queries would not repay a copy of the keys or the values.
    if queries.is_at_most(machine.few_queries()) && [k, v].iter().any(|&x| last_strides(x)[1] != 1)
    {
        return None;
    }

    let listed = Axes::from([&other_axes(last, &axes)[..], &axes].concat());
    let extra = |&(x, _): &(Tensor<'b>, _)| {
        x.transpose(&[&listed[..], &[last]].concat()).reshape(&ending(&rows, &[keys]))
    };
    let operands = Vec::from_iter([q, k, v].into_iter().chain(scores.extras.iter().map(extra)));
    // The result lies as the queries do, since that is how most models go on to read it.
    let mut order = Axes::from_iter(0..rows.len());
    if let Some(strides) = strides(q) {
        order.sort_by_key(|&axis| {
            Reverse(if rows[axis] == 1 { 0 } else { strides[axis].signed_hint() })
        });
    }
    let hiding = scores.hiding(score);
    let results = Vec::from_iter([score].into_iter().chain(hiding.map(|found| found.0)));
    let op = Attention {
        rows,
        batch: batch.len(),
        keys,
        depth,
        width,
        order: order.clone(),
        score: scalars.finish(&results).ok()?.into(),
        threshold: hiding.map(|found| found.1.to_bits()),
        zeroes_nans: softmax.zeroes_nans,
    };
    for size in scores.assumed.iter().map(|&size| builder.size(I64, size)) {
        size.le(MOST_POSITIONS).check(
            format!("attention takes up to {MOST_POSITIONS} positions, found {{}}"),
            &[size],
        );
    }
    let result =
        builder.add(op, &operands).transpose(&ending_axes(&inverse_permutation(&order), 1));
    let result = result.reshape(&ending(&pick(&sizes, &listed), &second.free(1)));
    let restored = ending_axes(&inverse_permutation(&listed), second.free(1).len());
    Some(result.transpose(&pick(&restored, &inverse_permutation(&second.result))))
}

/// The same view of the halves that a tensor was widened from, if it was.
fn unwidened(x: Tensor) -> Tensor {
    match (x.op(), &x.operands()[..]) {
        (Some(Op::Convert(_)), &[half])
            if x.element() == F32 && matches!(half.element(), F16 | BF16) =>
        {
            half
        }
        (Some(op), &[source, ref rest @ ..]) if op.is_view() => {
            x.builder.add(op, &[&[unwidened(source)], rest].concat())
        }
        _ => x,
    }
}

/// A permutation with so many more axes, which stay last.
fn ending_axes(permutation: &[usize], count: usize) -> Axes {
    permutation.iter().copied().chain(permutation.len()..permutation.len() + count).collect()
}

/// The strides of the last two axes, which a reshape of the others leaves as they are. 0 is not known.
fn last_strides(x: Tensor) -> [Dim; 2] {
    let ends = |x: Tensor| x.sizes().last_chunk::<2>().copied();
    match (strides(x), x.op()) {
        (Some(all), _) => [
            all[x.rank() - 2],
            if x.size(x.rank() - 1) == 1 { Dim::ONE } else { all[x.rank() - 1] },
        ],
        (_, Some(Op::Reshape(_))) if ends(x.operands()[0]) == ends(x) => {
            last_strides(x.operands()[0])
        }
        (_, Some(Op::Transpose(op)))
            if op.permutation.iter().rev().take(2).all(|&axis| axis + 2 >= x.rank()) =>
        {
            let inner = last_strides(x.operands()[0]);
            [2, 1].map(|end| inner[op.permutation[x.rank() - end] + 2 - x.rank()])
        }
        _ => [Dim::ZERO; 2],
    }
}

/// The op, with the operands stored anew that its kernel would be slow to read.
pub fn with_stored_operands<'b>(
    op: &Attention,
    operands: &[Tensor<'b>],
    machine: Machine,
) -> Tensor<'b> {
    let (queries, mut operands) = (op.queries(), operands.to_vec());
    for x in &mut operands[1..Attention::EXTRAS] {
        let [row, feature] = last_strides(*x);
        let is_spread = row != x.size(x.rank() - 1)
            && queries.hint() >= QUERIES_THAT_REPAY_A_COPY
            && row.signed_hint().unsigned_abs().is_multiple_of(CROWDING_STRIDE);
        if feature != 1 || is_spread {
            *x = x.stored();
        }
    }
    let along_queries = |x: Tensor<'b>| {
        let mut swapped = Axes::from_iter(0..x.rank());
        if x.sizes().ends_with(&[queries, op.keys]) && !matches!(x.op(), Some(Op::Iota(_))) {
            swapped.swap(x.rank() - 2, x.rank() - 1);
            return x.transpose(&swapped).stored().transpose(&swapped);
        }
        x
    };
    if !queries.is_at_most(machine.few_queries()) {
        operands[Attention::EXTRAS..]
            .iter_mut()
            .for_each(|x| *x = mapped_at_source(*x, &along_queries));
    }
    operands[0].builder.add(op.clone(), &operands)
}
