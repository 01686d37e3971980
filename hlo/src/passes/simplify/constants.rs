//! Constant folding. It never makes a program's data much larger, and spends little on each node:
//! what is left is for the program that prepares the weights.

use crate::ir::builder::Tensors;
use crate::{Op, Tensor, interpreter};

/// A tensor of at most this many elements is no larger as data than as a formula.
const TINY: usize = 16;
/// About 50 µs, in the unit of [`interpreter::work`].
const WORK_PER_NODE: u64 = 1 << 12;

/// op(constants) => constant
pub fn fold(result: Tensor<'_>) -> Option<Tensors<'_>> {
    let builder = result.builder;
    let function = builder.view();
    let node = function.node(result.value)?;
    let mut stored = 0;
    for &operand in &node.operands {
        match &function.node(operand)?.op {
            Op::Constant(constant) => stored += constant.0.ty().len(),
            Op::Iota(_) => {}
            Op::Broadcast(_) => drop(function.splat(operand)?),
            _ => return None,
        }
    }
    let types: Vec<_> =
        node.results().map(|value| function.ty(value).fixed()).collect::<Option<_>>()?;
    let operand_types: Vec<_> =
        node.operands.iter().map(|&value| function.ty(value).fixed()).collect::<Option<_>>()?;
    let (types, operand_types) = (Vec::from_iter(&types), Vec::from_iter(&operand_types));
    let stays = match node.op {
        Op::Constant(_)
        | Op::While(_)
        | Op::Case(_)
        | Op::CustomCall(_)
        | Op::Barrier(_)
        | Op::Extension(_) => true,
        Op::Iota(_) | Op::Broadcast(_) | Op::Window(_) => types[0].len() > 1,
        // Quantized weights stay bytes, so that their products can be of integers.
        Op::Convert(_) => {
            let from = operand_types[0];
            from.element.is_integer()
                && from.element.bits() == 8
                && from.rank() > 1
                && from.len() > 4 * TINY
        }
        // Legal code holds no complex constants.
        Op::Bitcast(to) => to.0.is_complex(),
        _ => node.op.has_side_effect() || node.op.open_size().is_some(),
    };
    if stays
        || types.iter().chain(&operand_types).any(|ty| ty.len() > stored.max(TINY))
        || interpreter::work(&node.op, &operand_types, &types) > WORK_PER_NODE
    {
        return None;
    }
    let operands = node
        .operands
        .iter()
        .map(|&value| builder.evaluate(builder.tensor(value)))
        .collect::<Option<_>>()?;
    let literals = interpreter::fold(&node.op, operands, &types, WORK_PER_NODE)?;
    drop(function);
    Some(literals.into_iter().map(|literal| builder.constant(literal)).collect())
}

/// constant(all equal) => broadcast(scalar)
pub fn shrink_splat(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let scalar = t.as_constant().filter(|literal| literal.ty().len() > 1)?.splat()?;
    Some(t.builder.constant(scalar).broadcast(&t.sizes(), &[]))
}

#[cfg(test)]
mod tests {
    use super::super::Options;
    use super::super::testing::{check, check_function};
    use crate::ElementType::F32;
    use crate::{Builder, Literal, Type};

    #[test]
    fn folds_small_computations() {
        check(F32, &[4], |x| x + (x.builder.iota(x.ty(), 0) * 2.0).exp(), "add");
    }

    #[test]
    fn leaves_large_iotas_and_broadcasts() {
        check(F32, &[99], |x| x + x.builder.iota(x.ty(), 0).exp(), "iota exponential add");
        check(F32, &[99], |x| x + x.full_like(2.0).exp(), "broadcast_in_dim add");
    }

    #[test]
    fn can_be_turned_off() {
        let function = Builder::function(&[] as &[crate::Shape], |builder, _| {
            vec![builder.scalar(F32, 2.0).exp()]
        });
        check_function(
            &function.unwrap(),
            Options { fold_constants: false, ..Options::default() },
            "exponential",
        );
    }

    #[test]
    fn shrinks_splats() {
        let sevens = Literal::from_f64s(Type::new(F32, &[3]), [7.0; 3]);
        check(F32, &[3], |x| x + x.builder.constant(sevens), "broadcast_in_dim add");
    }
}
