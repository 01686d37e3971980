//! What a loop keeps of each step for the way back. The rest is computed again from that.

use crate::ops::{Binary, Unary};
use crate::{Function, Op, Value};

/// How many ops are looked through for a better value to keep.
const MOST_DEPTH: usize = 16;

fn is_cheap(op: &Op) -> bool {
    match op {
        Op::Unary(op) => matches!(
            op,
            Unary::Negate | Unary::Abs | Unary::Not | Unary::Real | Unary::Imag | Unary::Sign
        ),
        Op::Binary(op) => {
            !matches!(op, Binary::Divide | Binary::Remainder | Binary::Power | Binary::Atan2)
        }
        Op::Pad(_) | Op::Concatenate(_) | Op::Bitcast(_) | Op::Gather(_) => true,
        op => op.is_view() || op.is_elementwise(),
    }
}

/// What the way back has of one of a step's parameters, or of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// It is the same in all steps.
    Fixed,
    /// It follows cheaply from the step's number and from what is kept.
    Derived,
    Forward,
    Cotangent,
}

struct Choice<'f> {
    step: &'f Function,
    sources: Vec<Source>,
    kept: Vec<Value>,
}

/// The values to keep, so that the way back can compute `wanted`.
pub fn choose(step: &Function, parameters: &[Source], wanted: &[Value]) -> Vec<Value> {
    let mut sources = vec![Source::Fixed; step.value_count()];
    step.parameters().iter().zip(parameters).for_each(|(x, &source)| sources[x.index()] = source);
    for node in step.nodes() {
        let source =
            match node.operands.iter().map(|x| sources[x.index()]).max().unwrap_or(Source::Fixed) {
                Source::Cotangent => Source::Cotangent,
                source
                    if node.op.has_side_effect()
                        || source == Source::Derived && !is_cheap(&node.op) =>
                {
                    Source::Forward
                }
                source => source,
            };
        node.results().for_each(|y| sources[y.index()] = source);
    }
    let is_late = |x: Value| sources[x.index()] == Source::Cotangent;
    let live = step.nodes().iter().zip(step.sources_of(wanted));
    let late = live
        .filter(|(node, is_live)| *is_live && is_late(node.result()))
        .flat_map(|pair| &pair.0.operands);
    let mut needed = Vec::from_iter(late.chain(wanted).copied().filter(|&x| !is_late(x)));
    needed.sort_unstable();
    needed.dedup();
    let mut choice = Choice { step, sources, kept: Vec::new() };
    needed.into_iter().for_each(|x| choice.provide(x, 0));
    choice.kept
}

impl Choice<'_> {
    fn is_at_hand(&mut self, x: Value, depth: usize) -> bool {
        if self.sources[x.index()] == Source::Forward
            && let Some(node) =
                self.step.node(x).filter(|node| depth < MOST_DEPTH && is_cheap(&node.op))
            && node.operands.iter().all(|&operand| self.is_at_hand(operand, depth + 1))
        {
            self.sources[x.index()] = Source::Derived;
        }
        self.sources[x.index()] < Source::Forward
    }

    /// Keeps it, or the one thing of no greater size that it follows from, which may serve others too.
    fn provide(&mut self, x: Value, depth: usize) {
        if self.is_at_hand(x, 0) {
            return;
        }
        let (step, bytes) = (self.step, |x| self.step.ty(x).bytes().hint());
        let operands = step
            .node(x)
            .filter(|node| depth < MOST_DEPTH && is_cheap(&node.op))
            .map(|node| &node.operands);
        let is_smaller = Vec::from_iter(
            operands.into_iter().flatten().map(|&own| (own, bytes(own) <= bytes(x))),
        );
        let mut missing =
            Vec::from_iter(is_smaller.into_iter().filter(|own| !self.is_at_hand(own.0, 0)));
        missing.dedup();
        match missing[..] {
            [(only, true)] => self.provide(only, depth + 1),
            _ => self.kept.push(x),
        }
        self.sources[x.index()] = Source::Derived;
    }
}
