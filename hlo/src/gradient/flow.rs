//! Which values a gradient passes through: those that vary with the chosen parameters, and that a wanted
//! result varies with.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::marks::Unmarked;
use super::{Slope, has_slope, shifts};
use crate::ops::{Unary, While};
use crate::{ElementType, Function, Node, Op, Region, Value};

type Answers = FxHashMap<(Region, Vec<bool>), Vec<bool>>;

/// What all the passes of one differentiation remember about regions.
#[derive(Default)]
pub struct Flow {
    /// From the flags of the parameters to those of the results, and the other way.
    answers: [RefCell<Answers>; 2],
    pub unmarked: Unmarked,
}

fn flags(all: &[bool], values: &[Value]) -> Vec<bool> {
    values.iter().map(|x| all[x.index()]).collect()
}

/// Returns whether that changed anything.
fn join(flags: &mut [bool], more: &[bool]) -> bool {
    let set = |(flag, &other): (&mut bool, &bool)| other && !std::mem::replace(flag, true);
    flags.iter_mut().zip(more).map(set).filter(|&is_new| is_new).count() > 0
}

/// Whether the results of an op without control flow have a slope by one of its operands.
fn passes(function: &Function, node: &Node, operand: usize) -> bool {
    let element = function.ty(node.operands[operand]).element;
    match &node.op {
        Op::Unary(Unary::Ceil | Unary::Floor | Unary::RoundAwayFromZero | Unary::RoundToEven) => {
            false
        }
        Op::Unary(Unary::Sign) => element.is_complex(),
        // Only between complex numbers and their parts do bits keep their meaning.
        Op::Bitcast(to) => {
            to.0.real() == element.real() || to.0.is_integer() && element.is_integer()
        }
        Op::Gather(_) | Op::DynamicSlice(_) => operand == 0,
        Op::SelectAndScatter(_) => operand > 0,
        op => op.extension::<Slope>().is_none_or(|mark| mark.passes(operand)),
    }
}

/// Whether a value varies, or did before the last few element-wise ops.
fn was_varying(function: &Function, varies: &[bool], x: Value, depth: usize) -> bool {
    const MOST_DEPTH: usize = 8;
    let is_step = |node: &&Node| {
        depth < MOST_DEPTH && node.op.is_elementwise() && !matches!(node.op, Op::Compare(_))
    };
    let operands = function.node(x).filter(is_step).map_or(&[][..], |node| &node.operands);
    varies[x.index()] || operands.iter().any(|&x| was_varying(function, varies, x, depth + 1))
}

impl Flow {
    pub fn carriers(&self, function: &Function, varies: &[bool], wanted: &[bool]) -> Vec<bool> {
        let both = self.varying(function, varies).into_iter().zip(self.needed(function, wanted));
        both.map(|(varies, is_needed)| varies && is_needed).collect()
    }

    /// For each operand of a loop, whether a gradient passes through it in some step.
    pub fn through_loop(&self, op: &While, varies: &[bool], wanted: &[bool]) -> Vec<bool> {
        let both =
            self.varying_in_loop(op, varies).into_iter().zip(self.needed_in_loop(op, wanted));
        both.map(|(varies, is_needed)| varies && is_needed).collect()
    }

    /// Integers vary only if they are quantized from what does, so that a gradient which meets them is refused.
    fn varying(&self, function: &Function, parameters: &[bool]) -> Vec<bool> {
        let mut varies = vec![false; function.value_count()];
        function
            .parameters()
            .iter()
            .zip(parameters)
            .for_each(|(x, &flag)| varies[x.index()] = flag);
        for node in function.nodes() {
            let operands = flags(&varies, &node.operands);
            let mut results = vec![false; node.results().len()];
            match &node.op {
                // Rounding has no slope, but here it only serves to quantize.
                Op::Convert(to) if to.0.is_integer() && to.0.bits() <= 16 => {
                    results[0] = was_varying(function, &varies, node.operands[0], 0)
                }
                _ if !operands.contains(&true) => {}
                Op::While(op) => _ = join(&mut results, &self.varying_in_loop(op, &operands)),
                Op::Case(op) => op.branches.iter().for_each(|branch| {
                    _ = join(&mut results, &self.across(branch, 0, &operands[1..]))
                }),

                op => {
                    let sources = || {
                        (0..operands.len()).filter(|&n| operands[n] && passes(function, node, n))
                    };
                    let is_quantized = op.extension() == Some(&Slope::Quantized)
                        || sources().any(|n| function.ty(node.operands[n]).element.is_integer());
                    for (flag, y) in results.iter_mut().zip(node.results()) {
                        let element = function.ty(y).element;
                        *flag = sources().next().is_some()
                            && (has_slope(element) || is_quantized && element != ElementType::Bool);
                    }
                }
            }
            node.results().zip(results).for_each(|(y, flag)| varies[y.index()] = flag);
        }
        varies
    }

    fn needed(&self, function: &Function, results: &[bool]) -> Vec<bool> {
        let (mut needed, idle) = (vec![false; function.value_count()], shifts::idle(function));
        function.results().iter().zip(results).for_each(|(y, &flag)| needed[y.index()] |= flag);
        for node in function.nodes().iter().rev() {
            let results = Vec::from_iter(node.results().map(|y| needed[y.index()]));
            let mut operands = vec![false; node.operands.len()];
            match &node.op {
                _ if !results.contains(&true) => {}
                Op::While(op) => operands = self.needed_in_loop(op, &results),
                Op::Case(op) => op.branches.iter().for_each(|branch| {
                    _ = join(&mut operands[1..], &self.across(branch, 1, &results))
                }),
                _ => operands = (0..operands.len()).map(|n| passes(function, node, n)).collect(),
            }
            for (x, flag) in node.operands.iter().zip(operands) {
                needed[x.index()] |=
                    flag && !idle.contains(x) && function.ty(*x).element != ElementType::Bool;
            }
        }
        needed
    }

    fn varying_in_loop(&self, op: &While, operands: &[bool]) -> Vec<bool> {
        let mut varies = operands.to_vec();
        while let next = self.across(&op.body, 0, &varies)
            && join(&mut varies, &next)
        {}
        varies
    }

    fn needed_in_loop(&self, op: &While, results: &[bool]) -> Vec<bool> {
        let mut needed = results.to_vec();
        needed.resize(op.body.parameters().len(), false);
        while let next = self.across(&op.body, 1, &needed[..results.len()])
            && join(&mut needed, &next)
        {}
        needed
    }

    fn across(&self, region: &Region, direction: usize, given: &[bool]) -> Vec<bool> {
        let key = (region.clone(), given.to_vec());
        let known = self.answers[direction].borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            let answer = match direction {
                0 => flags(&self.varying(region, given), region.results()),
                _ => flags(&self.needed(region, given), region.parameters()),
            };
            self.answers[direction].borrow_mut().insert(key, answer.clone());
            answer
        })
    }
}
