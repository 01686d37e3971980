//! Gives a fusion its [`Schedule`]. Each form first settles how wide its vectors are, and then
//! whether it has tasks, since its loops depend on both.

mod attention;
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

use hlo::{Axes, Dim, Function, Op, Sizes};
use machine::tuning::tasks::{ENOUGH, PLENTY};
use machine::{Capabilities, Machine};
pub use ordered::temporaries;

use crate::cost::needs_wide_lanes;
use crate::fusion::leaders;
use crate::ops::{Attention, Contract, Fusion, FusionKind, Mix};
use crate::schedule::{Division, Form, Level, Nest, Schedule, Tail, Tasks, span};

struct Tiler<'f> {
    body: &'f Function,
    /// As much of the machine as the kernel uses.
    machine: Machine,
    lanes: usize,
    /// The number of tasks so far, if the kernel has any.
    tasks: Option<Dim>,
    surplus: Dim,
    /// With so many tasks, a nest is divided no further.
    enough: usize,
    /// As [`Nest::is_chosen`], for the nests that are being made.
    is_chosen: Dim,
}

pub fn schedule(fusion: &Fusion, machine: Machine) -> Schedule {
    let body: &Function = &fusion.body;
    let is_wide = body.results().iter().any(|&result| body.ty(result).element.bytes() == 8)
        || body.nodes().iter().any(|node| needs_wide_lanes(machine, body, node));
    let lanes = machine.lanes(if is_wide { 8 } else { 4 });
    let mut tiler = Tiler {
        body,
        machine,
        lanes,
        tasks: None,
        surplus: Dim::ZERO,
        enough: ENOUGH,
        is_chosen: Dim::ONE,
    };
    let form = match (fusion.kind, &leaders(fusion)[..]) {
        (FusionKind::Rows(_), reductions) => tiler.rows(reductions),
        (FusionKind::Ordered, [root]) => tiler.ordered(root),
        (_, [node]) => match &node.op {
            Op::Reduce(op) => tiler.columns(op, node),
            op if let Some(op) = op.extension::<Contract>() => tiler.product(op, node),
            op if let Some(op) = op.extension::<Attention>() => tiler.attention(op, node),
            op => tiler.mix(op.extension::<Mix>().expect("no other op leads"), node),
        },
        _ => Form::Map(tiler.map()),
    };
    let frame = tiler.frame();
    let Tiler { machine, lanes, tasks, surplus, .. } = tiler;
    let (emitter, capabilities) = (machine.emitter(), machine.capabilities);
    Schedule { emitter, capabilities, lanes, tasks, surplus, form, frame }
}

fn whole(dims: &[Dim]) -> Vec<Range<Dim>> {
    dims.iter().map(|&len| Dim::ZERO..len).collect()
}

impl Tiler<'_> {
    fn use_scalars(&mut self) {
        (self.machine, self.lanes) = (self.machine.for_cranelift(), 1);
    }

    /// Halves vectors that would run along only `len` elements. Empty lanes cost time on processors
    /// that take AVX-512 in two halves.
    fn narrow_for(&mut self, len: Dim) {
        if self.machine.has(Capabilities::AVX512) && len.is_at_most(self.lanes / 2) {
            (self.machine, self.lanes) = (self.machine.without_avx512(), self.lanes / 2);
        }
    }

    /// Gives the kernel tasks if it may have enough to do. `cost` is that of so many `lanes`.
    fn share_if_worthwhile(&mut self, cost: Dim, lanes: usize) {
        self.surplus = cost - self.machine.least_shared_cost() * lanes;
        self.enough =
            (cost.hint() / (self.machine.least_shared_cost() * lanes)).clamp(ENOUGH, PLENTY);
        if !self.surplus.is_below(0) {
            self.tasks.get_or_insert(Dim::ZERO);
        }
    }

    /// As [`Self::nest_with`], where vectors run along `across` and the other remainders are single.
    fn nest(
        &mut self,
        bounds: Vec<Range<Dim>>,
        levels: Vec<Level>,
        shared: usize,
        across: Option<usize>,
    ) -> Nest {
        let tail = vector_tail(across, self.lanes, Tail::Steps(1));
        self.nest_with(bounds, levels, shared, tail)
    }

    /// Up to `shared` outer levels become tasks, if the kernel has any.
    fn nest_with(
        &mut self,
        bounds: Vec<Range<Dim>>,
        mut levels: Vec<Level>,
        shared: usize,
        tail: impl Fn(usize) -> Tail,
    ) -> Nest {
        set_open_tails(levels.iter_mut(), |axis| span(&bounds[axis]), tail);
        let mut nest = Nest { bounds, levels, tasks: None, is_chosen: self.is_chosen };
        if let Some(count) = &mut self.tasks {
            let division = divide(nest.shape(), &nest.levels[..shared], self.enough);
            let first = std::mem::replace(count, *count + division.tasks() * self.is_chosen);
            nest.tasks = Some(Tasks { first, division });
        }
        nest
    }
}

/// The tail of each axis, where vectors run along `across`.
fn vector_tail(across: Option<usize>, lanes: usize, others: Tail) -> impl Fn(usize) -> Tail {
    move |axis| if across == Some(axis) && lanes > 1 { Tail::Mask(lanes) } else { others }
}

/// The last level on each open axis gets its `tail`, and those around it are clipped.
fn set_open_tails<'l>(
    levels: impl DoubleEndedIterator<Item = &'l mut Level>,
    len: impl Fn(usize) -> Dim,
    tail: impl Fn(usize) -> Tail,
) {
    let mut cut = Axes::new();
    for level in levels.rev().filter(|level| len(level.axis).is_open()) {
        level.tail = if cut.contains(&level.axis) { Tail::Clip } else { tail(level.axis) };
        cut.push(level.axis);
    }
}

/// Divides a shape, a level at a time, until it has `enough` pieces.
fn divide(shape: Sizes, levels: &[Level], enough: usize) -> Division {
    let Some((level, inner)) = levels.split_first().filter(|_| enough > 1) else {
        return Division::default();
    };
    let runs = level.runs(shape[level.axis]).into_iter().map(|run| {
        let mut shape = shape.clone();
        shape[level.axis] = run.any_len();
        (run, divide(shape, inner, enough.div_ceil(run.count.least().max(1) as usize)))
    });
    Division(runs.collect())
}
