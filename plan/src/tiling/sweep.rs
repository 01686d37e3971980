//! Kernels that compute each element on its own: loop fusions, updates, concatenations and frames.

use hlo::ops::Concatenate;
use hlo::{Dim, Node, Op, Value};
use indices::{Index, Point};
use machine::tuning::loops::*;
use machine::tuning::tasks::{COPY_COST, MIX_COST, ROW_PART, STORE_COST};

use super::domain::Domain;
use super::{Tiler, whole};
use crate::fusion::{computed_results, frame};
use crate::ops::Mix;
use crate::schedule::{Form, Frame, Level, Piece, Sweep, span};

impl Tiler<'_> {
    pub(super) fn map(&mut self) -> Sweep {
        let results = computed_results(self.body);
        let dims = &self.body.ty(results[0]).dims;
        let domain = self.domain(dims, &[], |probe, indices| {
            probe.store(0..results.len(), &Point::new(dims, indices, 1));
        });
        let is_narrow = |x: &Value| self.body.ty(*x).element.bytes() < 4;
        let is_narrow = self.body.parameters().iter().chain(&results).any(is_narrow);
        let turned = domain.turned(self.lanes, is_narrow).filter(|_| self.machine.unrolls_freely());
        self.narrow_for(turned.map_or(domain.run_length(self.lanes), |_| LINES_AT_ONCE.into()));
        self.share_if_worthwhile(domain.len() * (domain.cost + STORE_COST), self.lanes);
        if let Some(across) = turned {
            return self.turned_sweep(&domain, across);
        }
        let is_long = domain.len().hint() >= LONG_MAP && domain.cost <= DEAREST_BODY;
        self.sweep(
            &domain,
            self.machine.unrolling(if is_long { domain.cost.min(CHEAP_BODY) } else { domain.cost }),
        )
    }

    /// Lanes run along `across`, and a tile has enough of the last axis to store whole vectors.
    fn turned_sweep(&mut self, domain: &Domain, across: usize) -> Sweep {
        let (lanes, last) = (self.lanes, domain.dims.len() - 1);
        let outer = Vec::from_iter((0..last).filter(|&axis| axis != across));
        let mut levels = Vec::from_iter(outer.iter().map(|&axis| Level::new(axis, 1)));
        match domain.dims[last].fixed().filter(|&len| len <= SHORT_AXIS) {
            Some(len) => levels.extend([
                Level::new(across, ROW_PART),
                Level::new(across, lanes * self.machine.unrolling(len * len * domain.cost)),
            ]),
            None => levels.extend([
                Level::new(across, CROSSING_BLOCK),
                Level::new(last, CROSSING_BLOCK),
                Level::new(last, lanes),
                Level::new(across, lanes),
            ]),
        }
        let shared = outer.len() + (levels.len() - outer.len()) / 2;
        let nest = |bounds| self.nest(bounds, levels.clone(), shared, Some(across));
        let nests = domain.boxes(&Vec::from_iter(0..last)).into_iter().map(nest).collect();
        let (dims, origins) = (domain.dims.clone(), domain.origins.clone());
        Sweep { dims, origins, across: Some(across), nests }
    }

    /// Covers the kept axes of a domain with tiles of `count` vectors.
    pub(super) fn sweep(&mut self, domain: &Domain, count: usize) -> Sweep {
        let (lanes, kept) = (self.lanes, domain.axes(false));
        let across = domain.vector_axis(lanes);
        // Lanes that are put together one by one are independent work enough.
        let count = if across.is_some_and(|axis| domain.is_gathered[axis]) { 1 } else { count };
        let crossing = across.and_then(|axis| domain.crossing_axis(axis));
        // Short rows are taken several at a time, for independent work.
        let rows = |len: Dim| (count / (len.greatest().max(1) as usize).div_ceil(lanes)).max(1);
        let mut nests = Vec::new();
        for bounds in domain.boxes(&kept) {
            let outer = kept.iter().filter(|&&axis| Some(axis) != across && Some(axis) != crossing);
            let mut levels: Vec<_> = outer.map(|&axis| Level::new(axis, 1)).collect();
            let mut shared = levels.len();
            match (across, crossing) {
                (Some(axis), Some(crossing)) => {
                    let run = match domain.is_mostly_contiguous(axis) {
                        true => CONTIGUOUS_RUN,
                        false => lanes.max(LINES_AT_ONCE),
                    };
                    levels.extend([
                        Level::new(crossing, CROSSING_BLOCK),
                        Level::new(axis, run),
                        Level::new(crossing, rows(span(&bounds[axis]))),
                        Level::new(axis, lanes * count.min(MOST_CROSSING_VECTORS)),
                    ]);
                    shared += 2;
                }
                (Some(axis), None) => {
                    let len = span(&bounds[axis]);
                    if levels.is_empty() {
                        shared = 1;
                    } else if self.tasks.is_some() && len.hint() >= 2 * ROW_PART {
                        levels.push(Level::new(axis, ROW_PART));
                        shared += 1;
                    } else {
                        levels[shared - 1].step = rows(len);
                    }
                    levels.push(Level::new(axis, lanes * count));
                }
                _ => {}
            }
            nests.push(self.nest(bounds, levels, shared, across));
        }
        Sweep { dims: domain.dims.clone(), origins: domain.origins.clone(), across, nests }
    }

    /// Writes a window of the first result that has the shape `dims`, from `source` or else a constant.
    fn window(&mut self, dims: &[Dim], source: Option<Value>) -> Sweep {
        let result = &self.body.ty(self.body.results()[0]).dims;
        let domain = self.domain(dims, &[], |probe, indices| {
            let point = Point::new(dims, indices.clone(), 1);
            source.into_iter().for_each(|source| probe.read(source, &point));
            probe.access(Index::linear(&indices, result));
        });
        self.sweep(&domain, self.machine.unrolling(domain.cost))
    }

    pub(super) fn update(&mut self, root: &Node) -> Form {
        let update = self.body.ty(root.operands[1]);
        self.share_if_worthwhile(update.len() * COPY_COST, self.lanes);
        Form::Update(self.window(&update.dims, Some(root.operands[1])))
    }

    pub(super) fn concatenate(&mut self, op: &Concatenate, root: &Node) -> Form {
        let (body, pieces) = (self.body, &root.operands);
        let result = body.ty(root.result());
        self.share_if_worthwhile(result.len() * COPY_COST, self.lanes);
        let is_unit = |&piece: &Value| body.ty(piece).dims[op.axis..].iter().all(|&dim| dim == 1);
        if pieces.iter().all(is_unit) {
            let dims = &body.ty(pieces[0]).dims;
            let domain = self.domain(dims, &[], |probe, indices| {
                let point = Point::new(dims, indices, 1);
                pieces.iter().for_each(|&piece| probe.read(piece, &point));
                pieces.iter().for_each(|_| probe.access(point.position.clone()));
            });
            let count = self.machine.unrolling(pieces.len() * domain.cost);
            return Form::Interleave(self.sweep(&domain, count));
        }
        let is_short = result.dims[op.axis..].iter().product::<Dim>().is_at_most(SHORT_AXIS);
        if is_short && result.len().hint() >= SHORT_AXIS * LONG_AXIS {
            return Form::Map(self.map());
        }
        let mut end = Dim::ZERO;
        let mut place = |&piece: &Value| {
            let (dims, origin) = (&body.ty(piece).dims, end * result.strides()[op.axis]);
            end += dims[op.axis];
            Piece { origin, sweep: self.window(dims, Some(piece)) }
        };
        Form::Concatenate(pieces.iter().map(&mut place).collect())
    }

    pub(super) fn frame(&mut self) -> Option<Frame> {
        let node = frame(self.body)?;
        let Op::Pad(op) = &node.op else { unreachable!("a frame is a pad") };
        let (inside, result) = (self.body.ty(node.operands[0]), self.body.ty(node.result()));
        let (task, tasks) = (self.nest(Vec::new(), Vec::new(), 0, None), self.tasks.take());
        let (mut dims, mut corner, mut edges) = (result.dims.clone(), Dim::ZERO, Vec::new());
        for (axis, (padding, stride)) in op.padding.iter().zip(result.strides()).enumerate() {
            let low = padding.low;
            for (start, len) in [(Dim::ZERO, low), (low + inside.dims[axis], padding.high)] {
                dims[axis] = len;
                if len != 0 {
                    let sweep = self.window(&dims, None);
                    edges.push(Piece { origin: corner + start * stride, sweep });
                }
            }
            (dims[axis], corner) = (inside.dims[axis], corner + low * stride);
        }
        self.tasks = tasks;
        Some(Frame { task, edges })
    }

    /// A tile is one of the transform's, for a vector of features.
    pub(super) fn mix(&mut self, op: &Mix, node: &Node) -> Form {
        let (source, result) = (self.body.ty(node.operands[0]), self.body.ty(node.result()));
        let larger = std::cmp::max_by_key(source.len(), result.len(), |len| len.hint());
        self.share_if_worthwhile(larger * MIX_COST, self.lanes);
        let (dims, steps) = match op.image {
            Some(_) => (&result.dims[..], op.tile()),
            None => (&result.dims[2..], [1, 1]),
        };
        let steps = [1, steps[0], steps[1], self.lanes];
        let levels = (0..4).map(|axis| Level::new(axis, steps[axis])).collect();
        Form::Mix(self.nest(whole(dims), levels, 3, Some(3)))
    }
}
