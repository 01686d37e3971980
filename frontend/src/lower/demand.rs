//! Which of a function's ops the framework would run. A dialect that prunes skips the stateless ones
//! whose results nothing needs, through calls and conditionals too, so those raise no errors.

use super::{PassesOn, Table};
use crate::source::{Function, Op, Region};

pub struct Demand {
    table: &'static Table,
    /// For each value of the function, whether something needs it.
    is_needed: Vec<bool>,
}

impl Demand {
    /// `wanted` says which results the caller needs, unless that is all of them.
    pub fn new(table: &'static Table, function: &Function, wanted: Option<&[bool]>) -> Self {
        // An op outside any body is one that a composite calls.
        let is_needed = vec![function.body.is_none(); function.types.len()];
        let mut demand = Self { table, is_needed };
        if let Some(body) = &function.body {
            demand.spread(body, wanted);
        }
        demand
    }

    pub fn runs(&self, op: &Op) -> bool {
        op.results.clone().any(|value| self.is_needed[value as usize]) || self.is_kept(op)
    }

    /// Whether an op runs even if nothing needs its results.
    fn is_kept(&self, op: &Op) -> bool {
        let is_stateful = self.table.find(&op.name).is_some_and(|row| row.is_stateful);
        !self.table.dialect_of(&op.name).prunes
            || (is_stateful || self.table.assigns(&op.name))
                && !op.attributes.flag_or(Op::STATELESS, false).unwrap_or(false)
    }

    /// Which results are needed of an op that passes on `what`. A loop needs them all.
    pub fn wanted(&self, op: &Op, what: PassesOn) -> Option<Vec<bool>> {
        let is_needed = op.results.clone().map(|value| self.is_needed[value as usize]);
        (self.table.find(&op.name)?.passes_on == what).then(|| is_needed.collect())
    }

    fn spread(&mut self, region: &Region, wanted: Option<&[bool]>) {
        let Some((end, ops)) = region.ops.split_last() else { return };
        self.need_operands(end, wanted);
        for op in ops.iter().rev() {
            if self.runs(op) {
                self.need_operands(op, self.wanted(op, PassesOn::Operands).as_deref());
                let wanted = self.wanted(op, PassesOn::Results);
                op.regions.iter().for_each(|region| self.spread(region, wanted.as_deref()));
            }
        }
    }

    fn need_operands(&mut self, op: &Op, wanted: Option<&[bool]>) {
        for (position, &value) in op.operands.iter().enumerate() {
            self.is_needed[value as usize] |=
                wanted.is_none_or(|all| all.get(position) == Some(&true));
        }
    }
}
