//! Integer work in a narrower type, where vectors have more lanes or a quicker way.

use super::bounds::integer_bounds;
use crate::ElementType::{I32, I64, U16};
use crate::ops::{Binary, Reduce};
use crate::{Builder, Node, Op, Result, Shape, Tensor};

/// x / y => convert(convert(x) / convert(y)), where both are small and y is positive. The same for a remainder.
pub fn narrow_division(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let is_division = |op: &Binary| matches!(op, Binary::Divide | Binary::Remainder);
    let (op, [x, y]) = t
        .as_op::<Binary, 2>()
        .filter(|(op, _)| is_division(op) && t.element().is_integer() && t.rank() > 0)?;
    let [(least, greatest), divisors] = [x, y].map(integer_bounds);
    let holds = |narrow: &crate::ElementType| {
        let (low, high) = narrow.integer_range();
        narrow.bits() < t.element().bits() && least >= low && greatest.max(divisors.1) <= high
    };
    // A power of two is a shift anyway.
    let is_shift = divisors.0 == divisors.1 && divisors.0.count_ones() == 1;
    let narrow = [U16, I32].into_iter().find(holds).filter(|_| divisors.0 > 0 && !is_shift)?;
    Some(x.convert(narrow).binary(op, y.convert(narrow)).convert(t.element()))
}

/// An argmax with positions of 64 bits => one with 32, if its reducer only compares them and chooses among them
pub fn narrow_positions<'b>(op: &Reduce, x: &[Tensor<'b>]) -> Result<Option<Vec<Tensor<'b>>>> {
    let (&[values, positions, first_value, first_position], body) = (x, &op.body) else {
        return Ok(None);
    };
    let fits = |x: Tensor| {
        x.element() == I64
            && [integer_bounds(x)]
                .iter()
                .all(|&(a, b)| a >= i32::MIN.into() && b <= i32::MAX.into())
    };
    let only_chooses = |node: &Node| {
        let mut touched = node.operands.iter().copied().chain(node.results());
        matches!(node.op, Op::Compare(_) | Op::Select(_))
            || touched.all(|x| body.ty(x).element != I64)
    };
    if values.element() == I64
        || !fits(positions)
        || !fits(first_position)
        || !body.nodes().iter().all(only_chooses)
    {
        return Ok(None);
    }
    let types = [values.element(), I32, values.element(), I32].map(Shape::scalar);
    let narrow = Builder::try_function(&types, |inner, parameters| {
        let mut known = parameters.to_vec();
        for node in body.nodes() {
            let operands = Vec::from_iter(node.operands.iter().map(|x| known[x.index()]));
            known.extend(inner.try_add(node.op.clone(), &operands)?);
        }
        Ok(body.results().iter().map(|x| known[x.index()]).collect())
    })?;
    let operands = [values, positions.convert(I32), first_value, first_position.convert(I32)];
    let results =
        values.builder.try_add(Reduce { axes: op.axes.clone(), body: narrow.into() }, &operands)?;
    Ok(Some(vec![results[0], results[1].convert(I64)]))
}
