//! A top-k kernel inserts each new element among the k so far. For a large k, sorting is quicker.

use crate::ops::{Compare, Direction, Sort, TopK};
use crate::{Builder, ElementType, Result, Tensor, Type};

const MOST_INSERTED: usize = 96;

pub fn top_k<'b>(op: &TopK, input: Tensor<'b>) -> Result<Vec<Tensor<'b>>> {
    let (builder, axis, element) = (input.builder, input.rank() - 1, input.element());
    if op.k <= MOST_INSERTED {
        return Ok(builder.try_add(op.clone(), &[input])?.into_vec());
    }
    let greater = Compare { direction: Direction::Gt, total_order: element.is_float() };
    let parameters = [element, element, ElementType::I32, ElementType::I32].map(Type::scalar);
    let comparator =
        Builder::function(&parameters, |inner, x| vec![inner.add(greater, &x[..2])])?.into();
    let positions = builder.iota(input.ty().with_element(ElementType::I32), axis);
    let sorted = builder.try_add(Sort { axis, inputs: 2, comparator }, &[input, positions])?;
    Ok(sorted.iter().map(|all| all.slice_axis(axis, 0..op.k)).collect())
}
