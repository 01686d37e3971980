//! Chooses among the ways to order elements. A sort of integers alone runs on vectors, so other
//! sorts become one where they can: each element's key and position are packed in an integer.

use hlo::ops::{Compare, Direction, Gather, IndexAxes, Padding, Sort, TopK};
use hlo::{Axes, Builder, Dim, ElementType, Function, Op, Result, Shape, Tensor};
use machine::tuning::sorting::*;

pub fn top_k<'b>(op: &TopK, input: Tensor<'b>) -> Result<Vec<Tensor<'b>>> {
    let (builder, axis, element) = (input.builder, input.rank() - 1, input.element());
    let (len, has_keys) = (input.size(axis).fixed(), ordered_integers(input).is_some());
    if let Some(len) =
        len.filter(|&len| op.k > MOST_ALWAYS_INSERTED && len >= LEAST_BLOCK * LEAST_BLOCK * op.k)
        && has_keys
    {
        return among_best_blocks(op, input, len);
    }
    let can_pack = len.is_some() && has_keys && element.bits() <= 32;
    if op.k <= if can_pack { MOST_ALWAYS_INSERTED } else { MOST_INSERTED } {
        return Ok(builder.try_add(op.clone(), &[input])?.into_vec());
    }
    let greater = Compare { direction: Direction::Gt, total_order: element.is_float() };
    let parameters = [element, element, ElementType::I32, ElementType::I32].map(Shape::scalar);
    let comparator =
        Builder::function(&parameters, |inner, x| vec![inner.add(greater, &x[..2])])?.into();
    let positions = builder.iota(input.ty().with_element(ElementType::I32), axis);
    let sorted = sort(&Sort { axis, inputs: 2, comparator }, &[input, positions])?;
    Ok(sorted.iter().map(|all| all.slice_axis(axis, 0..op.k)).collect())
}

/// The k greatest elements lie in the k blocks with the greatest maxima. Ties go to the earlier in both.
fn among_best_blocks<'b>(op: &TopK, input: Tensor<'b>, len: usize) -> Result<Vec<Tensor<'b>>> {
    let (builder, mut dims) = (input.builder, input.sizes());
    dims.pop();
    let (rows, block) = (dims.iter().product::<Dim>(), 1usize << (len / op.k).isqrt().ilog2());
    let (input, count) = (input.reshape(&[rows, len.into()]), len / block);
    let blocks = input.slice_axis(1, 0..count * block).reshape(&[rows, count.into(), block.into()]);
    let maxima = ordered_integers(blocks).expect("the caller has asked").reduce_max(&[2]);
    let chosen = builder.add(ascending(ElementType::I32)?, &[top_k(op, maxima)?[1]]);
    let kept = along_rows(blocks, chosen).reshape(&[rows, (op.k * block).into()]);
    let candidates = match count * block {
        covered if covered < len => {
            builder.concatenate(&[kept, input.slice_axis(1, covered..len)], 1)
        }
        _ => kept,
    };
    let best = top_k(op, candidates)?;
    // What no whole block covers counts as one more.
    let chosen = chosen.pad(count, &[Padding::default(), Padding::edges(0, 1)]);
    let positions = along_rows(chosen, best[1] >> block.ilog2()) * block + (best[1] & (block - 1));
    dims.push(op.k.into());
    Ok(vec![best[0].reshape(&dims), positions.reshape(&dims)])
}

/// From each row of `x`, what lies at that row's `positions` on the second axis.
fn along_rows<'b>(x: Tensor<'b>, positions: Tensor<'b>) -> Tensor<'b> {
    let [first, second] = [0, 1].map(|axis| Axes::from_iter([axis]));
    let axes = IndexAxes {
        window: (2..x.rank()).collect(),
        collapsed: second.clone(),
        operand_batching: first.clone(),
        indices_batching: first,
        start_map: second,
        index_vector: 2,
    };
    let mut sizes = x.sizes();
    sizes[..2].fill(Dim::ONE);
    x.builder.add(Gather { axes, sizes }, &[x, positions])
}

/// A sort of integers along their second axis.
fn ascending(element: ElementType) -> Result<Sort> {
    let less = Compare { direction: Direction::Lt, total_order: false };
    let comparator =
        Builder::function(&[element; 2].map(Shape::scalar), |inner, x| vec![inner.add(less, x)])?;
    Ok(Sort { axis: 1, inputs: 1, comparator: comparator.into() })
}

/// Signed integers of 32 or 64 bits that are in the total order of the elements.
fn ordered_integers(x: Tensor) -> Option<Tensor> {
    let element = x.element();
    let (wide, greatest) = if element.bits() > 32 {
        (ElementType::I64, i64::MAX)
    } else {
        (ElementType::I32, i32::MAX.into())
    };
    match ElementType::of(hlo::Kind::Signed, element.bits()) {
        Some(integer) if element.is_float() && element.bits() >= 16 => {
            let bits = x.bitcast(integer).convert(wide);
            Some(bits ^ ((bits >> (wide.bits() - 1)) & greatest))
        }
        _ if element.is_float() => None,
        _ if !element.is_signed() && element.bits() >= 32 => Some(x.bitcast(wide) ^ !greatest),
        _ => Some(x.convert(wide)),
    }
}

pub fn sort<'b>(op: &Sort, inputs: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    use ElementType::{I32, I64};
    let (builder, dims) = (inputs[0].builder, inputs[0].sizes());
    let is_packable =
        dims[op.axis].fixed().is_some_and(|len| (LEAST_NETWORK_ROW..1 << 31).contains(&len))
            && op.integer_direction().is_none();
    let Some(key) = key(op, inputs).filter(|_| is_packable) else {
        return Ok(builder.try_add(op.clone(), inputs)?.into_vec());
    };
    let shape =
        [dims[..op.axis].iter().product(), dims[op.axis], dims[op.axis + 1..].iter().product()];
    let packed = (key.reshape(&shape).convert(I64) << 32)
        | builder.iota(Shape::new(I32, &shape), 1).convert(I64);
    let order = builder.add(ascending(I64)?, &[packed]).convert(I32);

    let (along, across) = ([1][..].into(), [0, 2][..].into());
    let axes = IndexAxes {
        collapsed: Clone::clone(&along),
        operand_batching: Clone::clone(&across),
        indices_batching: across,
        start_map: along,
        index_vector: 3,
        ..IndexAxes::default()
    };
    let gather = Gather { axes, sizes: Dim::all(&[1, 1, 1]) };
    Ok(inputs
        .iter()
        .map(|input| builder.add(gather.clone(), &[input.reshape(&shape), order]).reshape(&dims))
        .collect())
}

/// An i32 for each element that ascends as the comparator wants, if it compares one function of
/// each side.
fn key<'b>(op: &Sort, inputs: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    let comparison = op.comparator.node(op.comparator.results()[0])?;
    let Op::Compare(Compare {
        direction: direction @ (Direction::Lt | Direction::Gt),
        total_order,
    }) = comparison.op
    else {
        return None;
    };
    let [first, second] = [0, 1].map(|side| {
        at_every_element(&one_sided(&op.comparator, side, comparison.operands[side])?, inputs)
    });
    // The builder shares equal nodes, so equal functions give one tensor.
    let key = first.filter(|_| first == second)?;
    let element = key.element();
    // Without a total order, a NaN would have no place.
    if element.bits() > 32 || element.is_float() && !total_order {
        return None;
    }
    let key = ordered_integers(key)?;
    Some(if direction == Direction::Gt { !key } else { key })
}

fn at_every_element<'b>(function: &Function, inputs: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    let builder = inputs[0].builder;
    let results = builder.inline_with(function, inputs, |node, operands| {
        let result = builder.add(node.op.clone(), operands);
        Ok(vec![if operands.is_empty() {
            result.broadcast(&inputs[0].sizes(), &[])
        } else {
            result
        }])
    });
    Some(results.ok()?[0])
}

/// `value` as a function of one side's parameters, unless it depends on the other's.
fn one_sided(comparator: &Function, side: usize, value: hlo::Value) -> Option<Function> {
    let whole = comparator.extract(comparator.parameters(), &[value], |_| false).ok()?;
    let (uses, count) = (whole.use_counts(), whole.parameters().len());
    let ignores_other = (1 - side..count).step_by(2).all(|position| uses[position] == 0);
    ignores_other
        .then(|| whole.with_parameters(&(side..count).step_by(2).collect::<Vec<_>>()).ok())?
}
