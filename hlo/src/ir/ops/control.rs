//! Control flow.

use crate::ops::{Infer, Types, check};
use crate::{ElementType, Region, Result, Shape, require};

/// Both regions take all operands. The body returns the leading ones, which are carried and are
/// the op's results; the others stay fixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct While {
    pub condition: Region,
    pub body: Region,
}

impl Infer for While {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let predicate = [Shape::scalar(ElementType::Bool)];
        check::region("the condition", &self.condition, (&[], operands), &predicate, "C1")?;
        let carried: Types =
            operands.iter().take(self.body.results().len()).map(|&ty| ty.clone()).collect();
        check::region("the body", &self.body, (&[], operands), &carried, "C2")?;
        Ok(carried)
    }
}

/// Operands: an i32 scalar, then the arguments that every branch takes. An index out of range
/// chooses the last branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub branches: Vec<Region>,
}

impl Infer for Case {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let (index, arguments) = check::leading(operands, 1)?;
        require!(
            *index[0] == Shape::scalar(ElementType::I32),
            "expected an index of type tensor<i32>, found {} (I1)",
            index[0]
        );
        require!(!self.branches.is_empty(), "expected at least one branch (C1)");
        let results = self.branches[0].types(self.branches[0].results());
        for branch in &self.branches {
            check::region("each branch", branch, (&[], arguments), &results, "C2, C3")?;
        }
        Ok(results.into())
    }
}

/// The identity on each operand. What is computed from its results is not shared with the same work
/// on its operands, so a value can be made again instead of being kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier;

impl Infer for Barrier {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        Ok(operands.iter().map(|&ty| ty.clone()).collect())
    }
}

/// Applies a region over scalars at each index of the first `inputs` operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    pub inputs: usize,
    pub body: Region,
}

impl Infer for Map {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        require!(self.inputs > 0, "expected at least one input (C2)");
        let (inputs, captures) = check::leading(operands, self.inputs)?;
        check::same_shape(inputs, "C1")?;
        check::count("result from the body", self.body.results().len(), 1, "C4")?;
        let element = self.body.ty(self.body.results()[0]).element;
        check::region(
            "the body",
            &self.body,
            (&check::scalars(inputs), captures),
            &[Shape::scalar(element)],
            "C4",
        )?;
        Ok([inputs[0].with_element(element)].into())
    }
}
