//! Loops and branches in a module that has `rng`. Their values pass through cells, as TensorFlow's
//! do, so that the place in the random stream is carried along with them.

use hlo::{Result, Tensor, require};

use crate::lower::{Cell, Origin, Scope, Source, Tensors};

pub fn may_draw(op: &Source) -> bool {
    ["stablehlo.rng", "mhlo.rng"].iter().any(|name| op.frame.context.module.has_op(name))
}

fn read<'s>(scope: &'s Scope, cells: &[Cell]) -> Tensors<'s> {
    cells.iter().filter_map(|&cell| scope.read(cell, None)).collect()
}

pub fn while_loop<'b>(op: &Source<'b>, is_carried: &[bool]) -> Result<Tensors<'b>> {
    let (outer, [condition, body]) = (op.scope, op.source_regions()?);
    let cell = |(&operand, &is_carried): (&Tensor, &bool)| match outer.keep(Some(operand)) {
        first if is_carried => outer.cell(Origin::Cell(first)),
        fixed => fixed,
    };
    let cells: Vec<_> = op.operands.iter().zip(is_carried).map(cell).collect();
    let last = outer.repeat_while(|before, inside| {
        let verdict = op.run(before, condition, read(before, &cells))?;
        let next = op.run(inside, body, read(inside, &cells))?;
        for ((&cell, value), _) in cells.iter().zip(next).zip(is_carried).filter(|(_, is)| **is) {
            inside.write(cell, value);
        }
        Ok(verdict[0])
    })?;
    last.add()?.into_iter().for_each(|(cell, value)| outer.write(cell, value));
    Ok(read(outer, &cells))
}

pub fn branch<'b>(op: &Source<'b>, index: Tensor<'b>) -> Result<Tensors<'b>> {
    let (outer, regions) = (op.scope, &op.op.regions);
    require!(!regions.is_empty(), "expected at least one branch");
    let count = op.result_types().map(|ty| ty.tensor_count()).sum();
    let cells: Vec<_> = (0..count).map(|_| outer.cell(Origin::Zeros)).collect();
    outer.branch(index, regions.len(), |scopes| {
        for (scope, region) in scopes.iter().zip(regions) {
            let results = op.run(scope, region, Tensors::new())?;
            cells.iter().zip(results).for_each(|(&cell, value)| scope.write(cell, value));
        }
        Ok(())
    })?;
    Ok(read(outer, &cells))
}
