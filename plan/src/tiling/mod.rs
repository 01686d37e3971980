//! Gives a fusion its [`Schedule`]. Each form first settles how wide its vectors are, and then
//! whether it has tasks, since its loops depend on both.

mod domain;
mod matrices;
mod ordered;
mod probe;
mod product;
mod reductions;
mod rows;
mod sums;
mod sweep;

use std::ops::Range;

use hlo::{Dims, Function, Op};
use machine::tuning::tasks::ENOUGH;
use machine::{Capabilities, Machine};
pub use ordered::temporaries;

use crate::cost::needs_wide_lanes;
use crate::fusion::leaders;
use crate::ops::{Contract, Fusion, FusionKind, Mix};
use crate::schedule::{Division, Form, Level, Nest, Schedule, Tasks};

struct Tiler<'f> {
    body: &'f Function,
    /// As much of the machine as the kernel uses.
    machine: Machine,
    lanes: usize,
    /// The number of tasks so far, if the kernel has any.
    tasks: Option<usize>,
}

pub fn schedule(fusion: &Fusion, machine: Machine) -> Schedule {
    let body: &Function = &fusion.body;
    let is_wide = body.results().iter().any(|&result| body.ty(result).element.bytes() == 8)
        || body.nodes().iter().any(|node| needs_wide_lanes(machine, body, node));
    let lanes = machine.lanes(if is_wide { 8 } else { 4 });
    let mut tiler = Tiler { body, machine, lanes, tasks: None };
    let form = match (fusion.kind, &leaders(fusion)[..]) {
        (FusionKind::Rows(_), reductions) => tiler.rows(reductions),
        (FusionKind::Ordered, [root]) => tiler.ordered(root),
        (_, [node]) => match &node.op {
            Op::Reduce(op) => tiler.columns(op, node),
            op if let Some(op) = op.extension::<Contract>() => tiler.product(op, node),
            op => tiler.mix(op.extension::<Mix>().expect("no other op leads"), node),
        },
        _ => Form::Map(tiler.map()),
    };
    let frame = tiler.frame();
    let Tiler { machine, lanes, tasks, .. } = tiler;
    let (emitter, capabilities) = (machine.emitter(), machine.capabilities);
    Schedule { emitter, capabilities, lanes, tasks, form, frame }
}

fn whole(dims: &[usize]) -> Vec<Range<usize>> {
    dims.iter().map(|&len| 0..len).collect()
}

impl Tiler<'_> {
    fn use_scalars(&mut self) {
        (self.machine, self.lanes) = (self.machine.for_cranelift(), 1);
    }

    /// Halves vectors that would run along only `len` elements. Empty lanes cost time on processors
    /// that take AVX-512 in two halves.
    fn narrow_for(&mut self, len: usize) {
        if self.machine.has(Capabilities::AVX512) && 2 * len <= self.lanes {
            (self.machine, self.lanes) = (self.machine.without_avx512(), self.lanes / 2);
        }
    }

    /// Gives the kernel tasks if it has enough to do.
    fn share_if_worthwhile(&mut self, cost: usize) {
        if self.machine.is_worth_sharing(cost) {
            self.tasks.get_or_insert(0);
        }
    }

    /// Up to `shared` outer levels become tasks, if the kernel has any.
    fn nest(&mut self, bounds: Vec<Range<usize>>, levels: Vec<Level>, shared: usize) -> Nest {
        let mut nest = Nest { bounds, levels, tasks: None };
        if let Some(count) = &mut self.tasks {
            let division = divide(nest.shape(), &nest.levels[..shared], 1);
            let first = std::mem::replace(count, *count + division.tasks());
            nest.tasks = Some(Tasks { first, division });
        }
        nest
    }
}

/// Divides each of so many `pieces` of a shape, until there are enough.
fn divide(shape: Dims, levels: &[Level], pieces: usize) -> Division {
    let Some((level, inner)) = levels.split_first().filter(|_| pieces < ENOUGH) else {
        return Division::default();
    };
    let runs = level.runs(shape[level.axis]).map(|run| {
        let mut shape = shape.clone();
        shape[level.axis] = run.len;
        (run, divide(shape, inner, pieces * run.count))
    });
    Division(runs.collect())
}
