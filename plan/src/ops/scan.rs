//! Running reductions.

use hlo::ops::{ExtensionOp, Infer, ReduceWindow, Types, WindowAxis, check, reduced_inputs};
use hlo::{Builder, Region, Result, Shape, Tensor, cost};

/// Running reductions along an axis: element `i` combines the initial value with elements `0..=i`,
/// or `i..` in reverse. Operands: n inputs, n scalar initial values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub axis: usize,
    pub reverse: bool,
    pub body: Region,
}

impl Infer for Scan {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let inputs = reduced_inputs(operands, &self.body, "as for reduce")?;
        check::axis("an axis", self.axis, inputs[0].rank(), "as for reduce")?;
        Ok(inputs.iter().map(|&ty| ty.clone()).collect())
    }
}

impl ExtensionOp for Scan {
    fn name(&self) -> &'static str {
        "scan"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        vec![("dimension", format!("{} : i64", self.axis)), ("reverse", self.reverse.to_string())]
    }

    fn region(&self) -> Option<&Region> {
        Some(&self.body)
    }

    fn expand<'b>(&self, builder: &'b Builder, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let mut window = vec![WindowAxis::new(1, 1); x[0].rank()];
        window[self.axis] = WindowAxis::running(x[0].size(self.axis), self.reverse);
        Ok(builder.try_add(ReduceWindow { window, body: self.body.clone() }, x)?.into_vec())
    }

    fn arithmetic(&self, operands: &[&Shape]) -> u64 {
        cost::total_arithmetic(&self.body).saturating_mul(operands[0].len().hint() as u64)
    }
}
