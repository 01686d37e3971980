//! Where a program asks whether it should stop.
//!
//! Its work is estimated while it is compiled, and taken from the context's fuel while it runs. Only
//! when that is used up does it call the runtime, so short calls and short loops never do.

use hlo::{Function, Node, Op, cost};
use machine::tuning::procedures::{LIBRARY_WORK, NODE_WORK};
use plan::ops::Fusion;
use runtime::abi::FUEL;

use crate::kernel::{Callee, KernelBuilder};

/// Work that the code so far has done, and has not yet taken from the fuel.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unpaid(u64);

impl Unpaid {
    /// Counts a node, less its loop's body or its branches.
    pub fn add_node(&mut self, function: &Function, node: &Node) {
        let written = || node.results().map(|result| function.ty(result).len().hint() as u64).max();
        let work = match &node.op {
            Op::CustomCall(_) => written().unwrap_or(1).saturating_mul(LIBRARY_WORK),
            op if let Some(fusion) = op.extension::<Fusion>() => {
                cost::arithmetic(function, node).max(plan::cost::traffic(&fusion.body))
            }
            _ => 0,
        };
        self.add(Self(work.saturating_add(NODE_WORK)));
    }

    pub fn add(&mut self, more: Self) {
        self.0 = self.0.saturating_add(more.0);
    }

    pub fn times(self, steps: usize) -> Self {
        Self(self.0.saturating_mul(steps as u64))
    }

    pub fn is_due(self) -> bool {
        self.0 >= FUEL
    }

    pub fn pay(&mut self, b: &mut KernelBuilder) {
        b.call(Callee::Poll(std::mem::take(&mut self.0).clamp(NODE_WORK, FUEL)), Vec::new());
    }
}
