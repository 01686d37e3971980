//! Chooses among the ways to order elements. A sort of integers alone runs on vectors, so other
//! sorts become one where they can: each element's key and position are packed in an integer.

use hlo::ops::{Compare, Direction, Gather, IndexAxes, Sort, TopK};
use hlo::{Builder, Dim, ElementType, Function, Op, Result, Shape, Tensor};
use machine::tuning::sorting::{LEAST_NETWORK_ROW, MOST_INSERTED};

pub fn top_k<'b>(op: &TopK, input: Tensor<'b>) -> Result<Vec<Tensor<'b>>> {
    let (builder, axis, element) = (input.builder, input.rank() - 1, input.element());
    if op.k <= MOST_INSERTED {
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
    let less = Compare { direction: Direction::Lt, total_order: false };
    let comparator =
        Builder::function(&[I64, I64].map(Shape::scalar), |inner, x| vec![inner.add(less, x)])?
            .into();
    let order = builder.add(Sort { axis: 1, inputs: 1, comparator }, &[packed]).convert(I32);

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
    if element.bits() > 32 || (element.is_float() && !(total_order && element.bits() >= 16)) {
        return None;
    }
    let key = match (key, ElementType::of(hlo::Kind::Signed, element.bits())) {
        (float, Some(integer)) if element.is_float() => {
            let bits = float.bitcast(integer).convert(ElementType::I32);
            bits ^ ((bits >> 31) & i32::MAX)
        }
        (unsigned, _) if element == ElementType::U32 => {
            unsigned.bitcast(ElementType::I32) ^ i32::MIN
        }
        (integer, _) => integer.convert(ElementType::I32),
    };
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
