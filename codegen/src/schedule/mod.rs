//! Turns a fusion into a kernel: the order of its loops, its tiles, and its tasks for threads.
//!
//! Tasks only ever divide the results, so their number and order cannot change a sum.

mod blocked;
mod columns;
mod domain;
mod frame;
mod greatest;
mod map;
mod mix;
mod nest;
mod network;
mod overlap;
mod product;
mod rows;
mod scan;
mod scatter;
mod sort;

use hlo::fusion::is_unrolled;
use hlo::layout::{CACHE_LINE, Vectors};
use hlo::ops::{Fusion, FusionKind};
use hlo::{Function, Node, Op, Value};

pub use self::rows::is_step;
use crate::element::{Elements, Memory, Point, Source};
use crate::kernel::{Kernel, KernelBuilder, Role, Statement, Ty, Val};
use crate::target::{Target, Wide};
use crate::x86;

/// Less work than this, in instructions, takes about as long as waking the other threads.
const LEAST_PARALLEL_WORK: usize = 24_000;
/// A larger tensor comes from beyond the second-level cache.
const DISTANT_BYTES: usize = 128 << 10;

pub struct Scheduled {
    pub kernel: Kernel,
    /// The instruction set, if the kernel is for the wide emitter.
    pub wide: Option<Wide>,
    /// `None` if it is not worth sharing between threads.
    pub tasks: Option<usize>,
}

/// A kernel under construction. Its arguments are the fusion's operands, then its results, then
/// its [`temporaries`].
struct Schedule<'s> {
    e: Elements<'s>,
    vectors: Vectors,
    /// The number of tasks so far, if the kernel has any.
    tasks: Option<usize>,
    /// Set by a schedule that found no use for vectors.
    prefers_scalars: bool,
    /// Set by a schedule that stopped because AVX2 suits it better than AVX-512.
    prefers_half: bool,
}

/// The sizes of the buffers that a fusion's kernel needs for itself.
pub fn temporaries(fusion: &Fusion) -> Vec<usize> {
    let Some(node @ Node { op: Op::Sort(op), .. }) = fusion.body.nodes().last() else {
        return Vec::new();
    };
    let bytes = |ty: &hlo::Type| match network::direction(op, ty) {
        Some(_) => ty.bytes() / ty.dims[op.axis] * network::padded_length(op, ty),
        None => 2 * ty.bytes(),
    };
    node.results().map(|result| bytes(fusion.body.ty(result))).collect()
}

/// Tries the widest vectors first. Only the finished kernel shows whether they suit it, since math
/// functions bring ops and types of their own.
pub fn schedule(fusion: &Fusion, target: &Target) -> Scheduled {
    let body = &fusion.body;
    let mut lane_bytes =
        if body.results().iter().any(|&result| body.ty(result).element.bytes() == 8) {
            8
        } else {
            4
        };
    let (mut wide, mut is_scalar) = (target.wide, false);
    loop {
        let vectors = target.vectors(wide);
        let lanes = if is_scalar { 1 } else { vectors.bytes / lane_bytes };
        let mut builder = KernelBuilder::new(Role::Kernel, lanes, target.has_fma);
        builder.is_wide = wide.is_some();
        let mut schedule = Schedule::new(&mut builder, body, vectors);
        schedule.fusion(fusion.kind);
        let Schedule { tasks, prefers_scalars, prefers_half, .. } = schedule;
        let kernel = builder.finish();
        if prefers_scalars && !is_scalar {
            (wide, is_scalar) = (None, true);
        } else if prefers_half {
            wide = Some(Wide::Avx2);
        } else if lanes * widest_lane(&kernel) > vectors.bytes {
            lane_bytes = 8;
        } else if wide.is_some() && !x86::supports(&kernel) {
            wide = None;
        } else {
            return Scheduled { kernel, wide, tasks: tasks.filter(|&tasks| tasks > 0) };
        }
    }
}

fn widest_lane(kernel: &Kernel) -> usize {
    let mut widest = 4;
    kernel.walk(&kernel.body, &mut |statement| {
        let defined = if let Statement::Define(value) = statement { Some(*value) } else { None };
        let types =
            statement.operands(kernel).into_iter().chain(defined).map(|value| kernel.ty(value));
        widest = types.filter(|&ty| ty != Ty::Index).map(Ty::bytes).fold(widest, usize::max);
    });
    widest
}

impl<'s> Schedule<'s> {
    fn new(builder: &'s mut KernelBuilder, body: &'s Function, vectors: Vectors) -> Self {
        let mut schedule = Self {
            e: Elements::new(builder, body),
            vectors,
            tasks: None,
            prefers_scalars: false,
            prefers_half: false,
        };
        // Pointers are read where they are first needed, since there may be thousands.
        for (position, &parameter) in body.parameters().iter().enumerate() {
            schedule.e.sources.insert(parameter, Source::Argument(position));
        }
        schedule
    }

    fn fusion(&mut self, kind: FusionKind) {
        let body = self.e.function;
        let is_sum = |node: &&Node| matches!(node.op, Op::Reduce(_) | Op::Contract(_) | Op::Mix(_));
        let sums: Vec<_> =
            body.nodes().iter().filter(is_sum).filter(|node| !is_unrolled(body, node)).collect();
        match (kind, &sums[..]) {
            (FusionKind::Rows(_), _) => self.rows(&sums),
            (FusionKind::Ordered, _) => self.ordered(&body.nodes()[body.nodes().len() - 1]),
            (_, [node @ Node { op: Op::Contract(op), .. }]) => self.product(op, node),
            (_, [node @ Node { op: Op::Reduce(op), .. }]) => self.columns(op, node),
            (_, [node @ Node { op: Op::Mix(op), .. }]) => self.mix(op, node),
            _ => self.map(),
        }
        if let Some((op, node)) = self.frame() {
            self.fill_frame(op, node);
        }
    }

    fn ordered(&mut self, root: &Node) {
        match &root.op {
            Op::DynamicUpdateSlice(_) => self.update(root),
            Op::Concatenate(op) => self.concatenate(op, root),
            Op::Scatter(op) => self.scatter(op, root),
            Op::Scan(op) => self.scan(op, root),
            Op::Sort(op) => match network::direction(op, self.e.ty(root.result())) {
                Some(direction) => self.sort_integers(op, root, direction),
                None => self.sort(op, root),
            },
            Op::TopK(op) => self.top_k(op, root),
            other => unreachable!("{} is not ordered", other.name()),
        }
    }

    fn lanes(&self) -> usize {
        self.e.b.lanes()
    }

    /// Whether to stop and start again with AVX2, for vectors that would run along only `len`
    /// elements. Empty lanes cost time on processors that take AVX-512 in two halves.
    fn starts_again_for(&mut self, len: usize) -> bool {
        self.prefers_half |= self.vectors.bytes > 32 && 2 * len <= self.lanes();
        self.prefers_half
    }

    /// The buffer of a result or, past those, of a temporary.
    fn output(&mut self, position: usize) -> Memory {
        Memory {
            base: self.e.b.argument(self.e.function.parameters().len() + position),
            is_mutable: true,
        }
    }

    fn store_output(&mut self, position: usize, point: &Point, value: Val) {
        if let Some((_, node)) = self.frame().filter(|_| position == 0) {
            return self.store_inside(node, point, value);
        }
        let (base, element) =
            (self.output(position).base, self.e.ty(self.e.function.results()[position]).element);
        self.e.store(base, element, &point.position, point.lanes, value);
    }

    /// Computes `values` at independent points, with their instructions mingled.
    fn together(
        &mut self,
        points: &[Point],
        mut compute: impl FnMut(&mut Self, usize) -> Vec<Val>,
    ) -> Vec<Vec<Val>> {
        let mut marks = Vec::new();
        let mut each = |number| {
            marks.push(self.e.b.mark());
            compute(self, number)
        };
        let values = (0..points.len()).map(&mut each).collect();
        self.e.b.interleave(&marks);
        values
    }

    /// Stores the results, given each point's elements of the `known` values. All are computed
    /// before any is stored, since a result may take the place of an operand.
    fn store_results(&mut self, points: &[Point], known: &[Value], elements: &[Val]) {
        let results = self.computed_results();
        let values = self.together(points, |s, number| {
            for (&value, &element) in known.iter().zip(&elements[number * known.len()..]) {
                s.e.sources.insert(value, Source::Current(element));
            }
            s.e.each(&results, &points[number])
        });
        for (point, values) in points.iter().zip(values) {
            values
                .into_iter()
                .enumerate()
                .for_each(|(position, value)| self.store_output(position, point, value));
        }
    }

    /// Gives the kernel tasks if it has enough to do.
    fn share_if_worthwhile(&mut self, instructions: usize) {
        // An AVX-512 instruction often takes as long as two others.
        if instructions >= LEAST_PARALLEL_WORK / self.vectors.bytes.div_ceil(32) {
            self.tasks.get_or_insert(0);
        }
    }
}
