//! How a kernel would read a value if the ops between them were fused.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use hlo::ops::Reduce;
use hlo::{Function, Node, Op, Shape};
use machine::tuning::fusion::LEAST_ROW;

use crate::ops::{Contract, is_product};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Welcome {
    Anything,
    /// The innermost loop of a product has no room for other work.
    Views,
    /// The value must be stored.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub group: usize,
    /// Tells index maps apart. Zero is the aligned one, in which the value is read in row-major
    /// order along with the group's results; a smaller value has an element for each of their rows.
    pub path: u64,
    /// The reduction whose loop does the reading, if any.
    pub pass: Option<usize>,
    /// Whether elements are read more than once.
    pub repeats: bool,
    pub welcome: Welcome,
}

impl Access {
    pub fn aligned(group: usize) -> Self {
        Self { group, path: 0, pass: None, repeats: false, welcome: Welcome::Anything }
    }

    pub fn stored(group: usize) -> Self {
        Self { welcome: Welcome::Nothing, ..Self::aligned(group) }
    }

    pub fn is_aligned(self) -> bool {
        self.path == 0 && self.welcome == Welcome::Anything
    }

    /// How operand `position` of node `number` is read, when its result is read in this way. A
    /// row reduction or frame that `leads` has the kernel's loops follow its operand.
    pub fn through(self, function: &Function, number: usize, position: usize, leads: bool) -> Self {
        let node = &function.nodes()[number];
        let (operand, result) = (function.ty(node.operands[position]), function.ty(node.result()));
        let moved = Self { path: FxBuildHasher.hash_one((self.path, number)) | 1, ..self };
        let grows = |grows: bool| Self { repeats: self.repeats || grows, ..moved };
        match &node.op {
            Op::Bitcast(_) | Op::Reshape(_) | Op::Barrier(_) => self,
            op if op.is_elementwise() => self,
            Op::Broadcast(op) if self.path == 0 && extends_rows(&op.axes, operand, result) => self,
            // A single element is worked out ahead of all loops.
            Op::Broadcast(_) if operand.len() == 1 => Self { path: 1, repeats: false, ..self },
            Op::Broadcast(_) | Op::Window(_) => grows(!result.len().is_at_most(operand.len())),
            Op::Gather(_) if position == 0 => grows(result.len().hint() > operand.len().hint()),
            Op::Reduce(_) if leads && position < node.operands.len() / 2 => {
                Self { pass: Some(number), ..self }
            }
            op if position == 1 && op.extension().is_some_and(|op: &Contract| op.widens) => {
                Self { repeats: false, ..moved }
            }
            Op::Pad(_) if leads && position == 0 => self,
            op if is_product(op) => Self { repeats: true, welcome: Welcome::Views, ..moved },
            Op::TopK(_) => Self { repeats: true, ..moved },
            _ if updated_operands(node).contains(&position) => Self::stored(self.group),
            _ => moved,
        }
    }
}

/// The operands whose memory a node's results would take over.
pub fn updated_operands(node: &Node) -> std::ops::Range<usize> {
    match &node.op {
        Op::DynamicUpdateSlice(_) | Op::Scatter(_) | Op::While(_) => 0..node.results().len(),
        _ => 0..0,
    }
}

/// Whether a broadcast only repeats each element along a row.
fn extends_rows(axes: &[usize], operand: &Shape, result: &Shape) -> bool {
    let moving =
        |ty: &Shape| (0..ty.rank()).filter(|&axis| ty.dims[axis] != 1).collect::<hlo::Axes>();
    let targets: hlo::Axes = moving(operand).iter().map(|&axis| axes[axis]).collect();
    let row = result.len() / operand.len();
    moving(result).starts_with(&targets) && (row == 1 || row.hint() >= LEAST_ROW)
}

/// Whether a reduction takes whole rows: no axis that it keeps follows one that it reduces.
pub fn reduces_rows(op: &Reduce, operand: &Shape) -> bool {
    let first = op.axes.iter().find(|&&axis| operand.dims[axis] != 1);
    first.is_some_and(|&first| {
        (first..operand.rank()).all(|axis| operand.dims[axis] == 1 || op.axes.contains(&axis))
    })
}
