//! Kernels that take a row at a time: how each pass merges, what the passes keep for each other, and
//! how rows are grouped.

use hlo::ops::{Binary, Reduce, other_axes, pick};
use hlo::{Dim, ElementType, Function, Node, Op, Value};
use indices::Point;
use machine::tuning::reductions::*;

use super::domain::Domain;
use super::{Tiler, sums};
use crate::cost;
use crate::fusion::is_step;
use crate::schedule::{Form, Grouping, Level, Loops, Merger, Pass, Rows, Tail, span};

fn reduction(node: &Node) -> &Reduce {
    let Op::Reduce(op) = &node.op else { unreachable!("a row fusion holds no product") };
    op
}

fn inputs(node: &Node) -> &[Value] {
    &node.operands[..node.operands.len() / 2]
}

impl Tiler<'_> {
    pub(super) fn rows(&mut self, reductions: &[&Node]) -> Form {
        let (body, count) = (self.body, reductions.len());
        let (dims, reduced) =
            (&body.ty(reductions[0].operands[0]).dims, &reduction(reductions[0]).axes);
        let row_count = body.ty(reductions[0].result()).len();
        let (per_row, per_element): (Vec<_>, Vec<_>) =
            (0..body.results().len()).partition(|&i| body.ty(body.results()[i]).len() == row_count);
        let domain = self.domain(dims, reduced, |probe, indices| {
            let row = Point::kept(dims, &other_axes(dims.len(), reduced), &indices, 1);
            let point = Point::new(dims, indices, 1);
            reductions.iter().for_each(|node| probe.reduce(reduction(node), node, &point));
            probe.store(per_row.iter().copied(), &row);
            probe.store(per_element.iter().copied(), &point);
        });
        let (outer, length) =
            (domain.axes(false), pick(&domain.dims, &domain.axes(true)).iter().product::<Dim>());
        if per_element.is_empty() && reductions.iter().all(|node| self.merger(node).is_none()) {
            self.use_scalars();
        }
        // Merging the lanes is most of the work on a short row.
        self.narrow_for(length);
        self.share_if_worthwhile(domain.len() * domain.cost, self.lanes);

        let pass = |(number, node): (usize, &&Node)| self.pass(&domain, length, number, node);
        let passes: Vec<_> = reductions.iter().enumerate().map(pass).collect();
        let writes_apart = passes[count - 1].merger.is_none()
            || needs(body, &pick(body.results(), &per_element), reductions[count - 1]);
        let have_lanes = passes.iter().all(|pass| pass.merger.is_some());
        // A short row has no loops, so its values stay in registers.
        let is_short =
            length.fixed().is_some_and(|length| length <= SHORT_ROW_VECTORS * self.lanes)
                && domain.axes(true).len() == 1
                && have_lanes;
        let mut room = if is_short { 0 } else { MOST_KEPT_BYTES };
        let mut kept = self.shared_values(reductions, count - usize::from(!writes_apart));
        kept.retain(|&(value, _)| {
            let rest =
                room.checked_sub((length * body.ty(value).element.bytes()).greatest() as usize);
            room = rest.unwrap_or(room);
            rest.is_some()
        });
        let overlaps = self.machine.unrolls_freely()
            && length.hint() >= LONG_ROW_VECTORS * self.lanes
            && writes_apart
            && have_lanes
            && !kept.is_empty()
            && kept.iter().all(|&(_, pass)| pass + 1 == count)
            && is_read_in_step(body, reductions, &kept);
        let grouping = match (is_short, overlaps) {
            _ if outer.is_empty() => Grouping::Apart,
            (true, _) => Grouping::Mingled,
            (_, true) => Grouping::Overlapped,
            _ => Grouping::Apart,
        };

        let mut nests = Vec::new();
        for bounds in domain.boxes(&outer) {
            let mut levels: Vec<_> = outer.iter().map(|&axis| Level::new(axis, 1)).collect();
            if let Some(level) = levels.last_mut() {
                level.step = match grouping {
                    Grouping::Apart => 1,
                    Grouping::Mingled => self.machine.unrolling(domain.cost).min(MOST_MINGLED_ROWS),
                    Grouping::Overlapped
                        if let (None, Some(len)) =
                            (self.tasks, span(&bounds[level.axis]).fixed()) =>
                    {
                        len
                    }
                    Grouping::Overlapped => {
                        (row_count.hint() / OVERLAPPED_ROWS).clamp(1, OVERLAPPED_ROWS)
                    }
                };
            }
            let is_block = |axis| grouping == Grouping::Overlapped && outer.last() == Some(&axis);
            let tail = |axis| if is_block(axis) { Tail::Clip } else { Tail::Steps(1) };
            nests.push(self.nest_with(bounds, levels, outer.len(), tail));
        }
        let writing = writes_apart.then(|| match per_element.is_empty() {
            true => Vec::new(),
            false => {
                let vectors = self.machine.unrolling(domain.cost / (count + 1));
                self.along_row(&domain, Some(vectors), None)
            }
        });
        let dims = domain.dims;
        Form::Rows(Rows {
            dims,
            outer,
            nests,
            grouping,
            passes,
            writing,
            kept,
            per_row,
            per_element,
        })
    }

    fn pass(&self, domain: &Domain, length: Dim, number: usize, node: &Node) -> Pass {
        let is_f32 = self.body.ty(node.operands[0]).element == ElementType::F32;
        let (merger, chains) = match self.merger(node) {
            None => (None, 1),
            Some(Merger::Monoid(Binary::Maximum))
                if is_f32 && length.hint() >= LONG_ROW_VECTORS * self.lanes =>
            {
                (Some(Merger::GreatestBits), LEAST_CHAINS)
            }
            merger => {
                let chains = self.machine.unrolling(domain.cost).max(LEAST_CHAINS);
                (merger, chains.min(length.hint().div_ceil(self.lanes)))
            }
        };
        let terms = sums::terms_in_a_step(reduction(node));
        let loops = self.along_row(domain, merger.map(|_| chains), terms);
        // Only a row's first pass reads memory and only its last writes, so the one between fetches
        // for both.
        let fetched = if number == 1 { self.distant(domain.len(), length) } else { Vec::new() };
        Pass { merger, chains, loops, fetched }
    }

    /// Visits a row in order, so many `vectors` at a time or else single elements.
    fn along_row(
        &self,
        domain: &Domain,
        vectors: Option<usize>,
        terms: Option<usize>,
    ) -> Vec<Loops> {
        let axes = domain.axes(true);
        let step = |axis: usize| match vectors {
            Some(count) if Some(&axis) == axes.last() => count * self.lanes,
            _ => 1,
        };
        let tail =
            super::vector_tail(vectors.and(axes.last().copied()), self.lanes, Tail::Steps(1));
        let parts = domain.boxes(if vectors.is_some() { &axes } else { &axes[..1] }).into_iter();
        let bounds =
            parts.map(|part| axes.iter().map(|&axis| (axis, part[axis].clone())).collect());
        bounds.map(|bounds| sums::loops(bounds, step, terms, &tail)).collect()
    }

    /// The buffers of `len` elements that come from beyond the cache, and how far ahead to fetch each.
    /// A wrong guess about an operand does no harm.
    fn distant(&self, len: Dim, row: Dim) -> Vec<(usize, Dim)> {
        let (body, resident) = (self.body, self.machine.caches.resident_bytes());
        let buffers = body.parameters().iter().chain(body.results()).map(|&x| body.ty(x));
        let distant = buffers.enumerate().filter(|(_, ty)| {
            ty.len() == len
                && ty.bytes().hint() >= resident
                && row.hint() * ty.element.bytes() <= self.machine.caches.compact_bytes()
        });
        let ahead = |number: usize| if number < body.parameters().len() { row } else { Dim::ZERO };
        distant.map(|(number, _)| (number, ahead(number))).collect()
    }

    /// How partial results may be merged out of order, if they may.
    fn merger(&self, node: &Node) -> Option<Merger> {
        let (body, op) = (self.body, reduction(node));
        if let Some(monoid) = op.body.as_monoid() {
            return Some(Merger::Monoid(monoid));
        }
        let &[_, position] = inputs(node) else { return None };
        let Op::Iota(iota) = &body.node(position)?.op else { return None };
        let is_position = op.axes[..] == [iota.axis]
            && iota.ty.element.bits() >= 32
            && iota.ty.element.is_integer();
        let only_chooses = op.body.nodes().iter().all(|node| match node.op {
            Op::Select(_) => true,
            Op::Compare(_) | Op::Binary(Binary::And | Binary::Or) => {
                op.body.ty(node.result()).element == ElementType::Bool
            }
            _ => false,
        });
        let length = iota.ty.dims[iota.axis];
        // It starts from the first element.
        let is_long = length.hint() >= LEAST_CHOOSING_VECTORS * self.lanes && length.is_at_least(1);
        (is_position && only_chooses && is_long).then_some(Merger::ByPosition)
    }

    /// The values with an element for each of a row's that several passes read and that take real
    /// work, each with the first of those passes. Later ones come first.
    fn shared_values(&self, reductions: &[&Node], writing: usize) -> Vec<(Value, usize)> {
        let (body, len) = (self.body, self.body.ty(reductions[0].operands[0]).len());
        let mut costs = vec![0usize; body.value_count()];
        for node in body.nodes() {
            let own = match node.op {
                Op::Constant(_) | Op::Reduce(_) | Op::Broadcast(_) => continue,
                _ if node.op.is_view() || is_step(node) => {
                    cost::of_element(self.machine, body, node)
                }
                _ => MOST_REPEATED_COST + 1,
            };
            let operands = node.operands.iter().map(|operand| costs[operand.index()]);
            costs[node.result().index()] = operands.fold(own, usize::saturating_add);
        }

        // The first and last pass that read each value.
        let mut passes = vec![(usize::MAX, 0); body.value_count()];
        let read = |passes: &mut [(usize, usize)], value: Value, (first, last): (usize, usize)| {
            let old = passes[value.index()];
            passes[value.index()] = (old.0.min(first), old.1.max(last));
        };
        body.results().iter().for_each(|&result| read(&mut passes, result, (writing, writing)));
        for (pass, node) in reductions.iter().enumerate() {
            inputs(node).iter().for_each(|&input| read(&mut passes, input, (pass, pass)));
        }
        let mut shared = Vec::new();
        for node in body.nodes().iter().rev().filter(|node| body.ty(node.result()).len() == len) {
            let (first, mut last) = passes[node.result().index()];
            if first < last && costs[node.result().index()] > MOST_REPEATED_COST {
                shared.push((node.result(), first));
                last = first;
            }
            if is_step(node) {
                node.operands.iter().for_each(|&operand| read(&mut passes, operand, (first, last)));
            }
        }
        shared
    }
}

/// Whether any of `values` depends on a result of `node`.
fn needs(body: &Function, values: &[Value], node: &Node) -> bool {
    let mut follows = vec![false; body.value_count()];
    for later in body.nodes() {
        let is_after =
            later.result() == node.result() || later.operands.iter().any(|x| follows[x.index()]);
        later.results().for_each(|result| follows[result.index()] = is_after);
    }
    values.iter().any(|value| follows[value.index()])
}

/// Whether an element of a kept value is only ever needed at its own position. One buffer can then
/// serve two rows, since each step reads its part before writing it.
fn is_read_in_step(body: &Function, reductions: &[&Node], kept: &[(Value, usize)]) -> bool {
    let mut follows_kept = vec![false; body.value_count()];
    kept.iter().for_each(|(value, _)| follows_kept[value.index()] = true);
    for node in body.nodes() {
        let is_reduction = reductions.iter().any(|other| other.result() == node.result());
        if !is_reduction && node.operands.iter().any(|operand| follows_kept[operand.index()]) {
            if !is_step(node) {
                return false;
            }
            follows_kept[node.result().index()] = true;
        }
    }
    true
}
