//! Which of a function's ops TensorFlow would run. It prunes the stateless ones whose results
//! nothing needs, through calls and conditionals too, so those raise no errors.

use crate::source::{Function, Op, Region};
use crate::tensorflow::dataflow::assigns;

/// For each value of a function, whether something needs it.
pub struct Demand(Vec<bool>);

impl Demand {
    /// `wanted` says which results the caller needs, unless that is all of them.
    pub fn new(function: &Function, wanted: Option<&[bool]>) -> Self {
        // An op outside any body is one that a composite calls.
        let mut demand = Self(vec![function.body.is_none(); function.types.len()]);
        if let Some(body) = &function.body {
            demand.spread(body, wanted);
        }
        demand
    }

    pub fn runs(&self, op: &Op) -> bool {
        op.results.clone().any(|value| self.0[value as usize]) || is_kept(op)
    }

    /// Which results are needed of an op that passes on those of its bodies. A loop needs them all.
    pub fn wanted(&self, op: &Op) -> Option<Vec<bool>> {
        let passes_on = ["Call", "If", "Case", "IdentityN"].iter().any(|&s| op.name.contains(s));
        passes_on.then(|| op.results.clone().map(|value| self.0[value as usize]).collect())
    }

    fn spread(&mut self, region: &Region, wanted: Option<&[bool]>) {
        let Some((end, ops)) = region.ops.split_last() else { return };
        self.need_operands(end, wanted);
        for op in ops.iter().rev() {
            if self.runs(op) {
                let wanted = self.wanted(op);
                self.need_operands(op, wanted.as_deref().filter(|_| &*op.name == "tf.IdentityN"));
                op.regions.iter().for_each(|region| self.spread(region, wanted.as_deref()));
            }
        }
    }

    fn need_operands(&mut self, op: &Op, wanted: Option<&[bool]>) {
        for (position, &value) in op.operands.iter().enumerate() {
            self.0[value as usize] |= wanted.is_none_or(|all| all.get(position) == Some(&true));
        }
    }
}

/// Whether an op runs even if nothing needs its results. Other dialects prune nothing.
fn is_kept(op: &Op) -> bool {
    const STATEFUL: [&str; 14] = [
        "Apply",
        "Assert",
        "BatchFunction",
        "Case",
        "CheckNumerics",
        "If",
        "LegacyCall",
        "ReduceDataset",
        "ScatterAdd",
        "ScatterSub",
        "ScatterUpdate",
        "Stateful",
        "TensorArray",
        "While",
    ];
    let Some(name) = op.name.strip_prefix("tf.") else { return true };
    (assigns(name) || STATEFUL.iter().any(|start| name.starts_with(start)))
        && !op.attributes.flag_or("is_stateless", false).unwrap_or(false)
}
