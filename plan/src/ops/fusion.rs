//! The ops of one kernel.

use hlo::ops::{ExtensionOp, Infer, Types, check};
use hlo::{Builder, Dim, Region, Result, Shape, Tensor, cost};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FusionKind {
    /// Results of one shape, each computed element by element.
    Loop,
    /// Reductions that each have this many results, and what comes before and after them.
    Rows(Dim),
    /// One contraction or reduction, and element-wise work on its result.
    Contraction,
    /// An update, scatter, scan, sort or top-k, and the producers of its operands.
    Ordered,
    /// A few elements, all held in registers.
    Scalar,
}

/// A region that becomes one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    pub kind: FusionKind,
    pub body: Region,
}

impl Infer for Fusion {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let results = self.body.types(self.body.results());
        check::region("the body", &self.body, (&[], operands), &results, "as for a call")?;
        Ok(results.into())
    }
}

impl ExtensionOp for Fusion {
    fn name(&self) -> &'static str {
        "fusion"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        vec![("kind", format!("\"{:?}\"", self.kind).to_lowercase())]
    }

    fn region(&self) -> Option<&Region> {
        Some(&self.body)
    }

    fn expand<'b>(&self, builder: &'b Builder, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        builder.inline(&self.body, x)
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        cost::total_arithmetic(&self.body)
    }
}
