//! Kernels that take a row at a time: a pass over it for each reduction, and a last one for the
//! results. What several passes need is kept on the stack.

use hlo::ops::{Binary, Reduce, other_axes};
use hlo::{ElementType, Function, Node, Op, Value};

use super::blocked::Terms;
use super::domain::Domain;
use super::greatest;
use super::map::{kept_point, kept_start};
use super::nest::{self, Extent, Level, starts};
use super::overlap::Pending;
use super::{CACHE_LINE, DISTANT_BYTES, Schedule};
use crate::element::{Memory, Point, Source};
use crate::kernel::Val;
use crate::scalar;

/// Beyond this the kept values would leave the cache, and are computed again instead.
const MOST_KEPT_BYTES: usize = 256 << 10;
const MOST_MINGLED_ROWS: usize = 4;

/// Does the work of some points of a row, and maps the values that the loops carry.
type Step<'v, 's> = dyn FnMut(&mut Schedule<'s>, &[Point], Vec<Val>) -> Vec<Val> + 'v;
type Merge<'v, 's> = dyn FnMut(&mut Schedule<'s>, &[Val], &[Val]) -> Vec<Val> + 'v;

pub struct Rows<'r> {
    pub domain: Domain,
    pub length: usize,
    /// Each value that is kept, with the pass that computes it.
    pub kept: Vec<(Value, usize, Memory)>,
    pub reductions: &'r [&'r Node],
    /// The positions of the results with an element for each row, and of the others.
    per_row: Vec<usize>,
    pub per_element: Vec<usize>,
    /// The pass that writes the latter: the last reduction's if they do not need it, or one more.
    pub writing: usize,
}

fn reduction(node: &Node) -> &Reduce {
    let Op::Reduce(op) = &node.op else { unreachable!("a row fusion holds no product") };
    op
}

fn inputs(node: &Node) -> &[Value] {
    &node.operands[..node.operands.len() / 2]
}

impl<'s> Schedule<'s> {
    pub(super) fn rows(&mut self, reductions: &[&Node]) {
        let body = self.e.function;
        let dims = &body.ty(reductions[0].operands[0]).dims;
        let (reduced, row_count) =
            (&reduction(reductions[0]).axes, body.ty(reductions[0].result()).len());
        let (per_row, per_element): (Vec<_>, Vec<_>) =
            (0..body.results().len()).partition(|&i| body.ty(body.results()[i]).len() == row_count);
        let domain = self.explore(dims, reduced, |trial, indices| {
            let (point, row) = (
                Point::new(dims, indices.clone(), 1),
                kept_point(dims, &other_axes(dims.len(), reduced), &indices, 1),
            );
            for node in reductions {
                let elements = trial.e.each(inputs(node), &point);
                let elements =
                    trial.e.region(&reduction(node).body, &[&elements[..], &elements].concat());
                trial.bind(node, &elements);
            }
            trial.store_some(&per_row, &[row]);
            trial.store_some(&per_element, &[point]);
        });
        let (outer, length) = (domain.axes(false), domain.len() / row_count);
        self.prefers_scalars =
            reductions.iter().all(|node| self.merger(node).is_none()) && per_element.is_empty();
        // Merging the lanes is most of the work on a short row.
        if self.starts_again_for(length) {
            return;
        }
        self.share_if_worthwhile(domain.len().saturating_mul(domain.cost) / self.lanes());

        let last = reductions[reductions.len() - 1];
        let waits = needs(body, &hlo::ops::pick(body.results(), &per_element), last);
        let writing = reductions.len() - usize::from(!waits && self.has_lanes(last));
        // A short row has no loops, so its values stay in registers.
        let is_short = length <= 2 * self.lanes()
            && domain.axes(true).len() == 1
            && reductions.iter().all(|node| self.has_lanes(node));
        let mut room = if is_short { 0 } else { MOST_KEPT_BYTES };
        let mut kept = Vec::new();
        for (value, pass) in shared_values(body, reductions, writing, domain.len()) {
            let bytes = length.saturating_mul(body.ty(value).element.bytes());
            if let Some(rest) = room.checked_sub(bytes) {
                room = rest;
                kept.push((
                    value,
                    pass,
                    Memory { base: self.e.b.scratch(bytes), is_mutable: true },
                ));
            }
        }
        let rows = Rows { domain, length, kept, reductions, per_row, per_element, writing };
        for tile in rows.domain.kept_boxes() {
            let mut levels: Vec<_> = outer.iter().map(|&axis| Level::new(axis, 1)).collect();
            if let (Some(level), Some(&axis)) = (levels.last_mut(), outer.last()) {
                let count = match is_short {
                    true => self.unrolling(rows.domain.cost).min(MOST_MINGLED_ROWS),
                    false => self.rows_in_block(&rows, tile[axis].len),
                };
                *level = Level::new(axis, count);
            }
            self.outer_nest(&tile, &levels, levels.len(), &mut |s, block| match outer.last() {
                Some(&axis) if is_short => s.short_rows(&rows, block, axis),
                Some(&axis) if block[axis].len > 1 => s.overlapped_rows(&rows, block, axis),
                _ => {
                    s.reduce_passes(&rows, block, None);
                    s.write_row(&rows, block);
                }
            });
        }
    }

    /// A short row is one long chain of dependent instructions, so several are mingled.
    fn short_rows(&mut self, rows: &Rows, block: &[Extent], axis: usize) {
        let mut marks = Vec::new();
        for offset in 0..block[axis].len {
            let mut row = block.to_vec();
            row[axis] = Extent { start: block[axis].start.clone() + offset as i64, len: 1 };
            marks.push(self.e.b.mark());
            self.reduce_passes(rows, &row, None);
            self.write_row(rows, &row);
        }
        self.e.b.interleave(&marks);
    }

    /// Makes every pass over a row but the one that writes it.
    pub(super) fn reduce_passes(&mut self, rows: &Rows, row: &[Extent], pending: Option<&Pending>) {
        rows.kept.iter().for_each(|(value, ..)| drop(self.e.sources.remove(value)));
        let count = rows.reductions.len();
        for pass in 0..count {
            self.reduce_row(rows, pass, row, pending.filter(|_| pass + 1 == count));
        }
        let point = kept_start(&rows.domain.dims, &rows.domain.axes(false), row);
        self.store_some(&rows.per_row, &[point]);
    }

    pub(super) fn write_row(&mut self, rows: &Rows, row: &[Extent]) {
        if rows.per_element.is_empty() || rows.writing < rows.reductions.len() {
            return;
        }
        let count = self.unrolling(rows.domain.cost / (rows.reductions.len() + 1));
        self.along_row(&rows.domain, row, count, None, Vec::new(), &mut |s, points, none| {
            s.store_some(&rows.per_element, points);
            none
        });
    }

    pub(super) fn store_some(&mut self, positions: &[usize], points: &[Point]) {
        let values = hlo::ops::pick(self.e.function.results(), positions);
        for (point, elements) in
            points.iter().zip(self.together(points, |s, number| s.e.each(&values, &points[number])))
        {
            positions
                .iter()
                .zip(elements)
                .for_each(|(&position, element)| self.store_output(position, point, element));
        }
    }

    /// Visits a row in order, `count` vectors at a time, or single elements if that is zero.
    fn along_row(
        &mut self,
        domain: &Domain,
        row: &[Extent],
        count: usize,
        terms: Option<Terms>,
        mut carried: Vec<Val>,
        body: &mut Step<'_, 's>,
    ) -> Vec<Val> {
        let axes = domain.axes(true);
        let last = axes[axes.len() - 1];
        let levels: Vec<_> = axes
            .iter()
            .map(|&axis| {
                Level::new(axis, if axis == last { (count * self.lanes()).max(1) } else { 1 })
            })
            .collect();
        for part in domain.boxes(row.to_vec(), if count == 0 { &axes[..1] } else { &axes }) {
            carried = self.summing_nest(&part, &levels, terms, carried, &mut |s, tile, carried| {
                body(s, &nest::points(&domain.dims, tile, Some(last), s.lanes()), carried)
            });
        }
        carried
    }

    /// Whether a reduction takes a row by vectors.
    pub(super) fn has_lanes(&self, node: &Node) -> bool {
        self.merger(node).is_some()
    }

    /// How partial results may be merged out of order, if they may.
    fn merger(&self, node: &Node) -> Option<Merger> {
        let op = reduction(node);
        if let Some(monoid) = op.body.as_monoid() {
            return Some(Merger::Monoid(monoid));
        }
        let is_position = |value| matches!(self.e.function.node(value), Some(Node { op: Op::Iota(iota), .. }) if op.axes[..] == [iota.axis] && iota.ty.element.bits() >= 32 && iota.ty.element.is_integer());
        let only_chooses = op.body.nodes().iter().all(|node| {
            matches!(node.op, Op::Compare(_) | Op::Select(_) | Op::Binary(Binary::And | Binary::Or))
                && (op.body.ty(node.result()).element == ElementType::Bool
                    || matches!(node.op, Op::Select(_)))
        });
        let is_long =
            self.e.ty(node.operands[0]).len() >= 4 * self.lanes() * self.e.ty(node.result()).len();
        matches!(inputs(node), &[_, position] if is_position(position) && only_chooses && is_long)
            .then_some(Merger::ByPosition)
    }

    fn reduce_row(&mut self, rows: &Rows, pass: usize, row: &[Extent], pending: Option<&Pending>) {
        let (node, domain, length) = (rows.reductions[pass], &rows.domain, rows.length);
        let (op, inputs) = (reduction(node), inputs(node));
        let first = Point::new(&domain.dims, starts(row), 1);
        let kept = || rows.kept.iter().filter(|kept| kept.1 == pass);
        let initial = self.e.each(&node.operands[inputs.len()..], &Point::scalar());

        let merger = self.merger(node);
        let count = match merger {
            None => 0,
            Some(_) => self.unrolling(domain.cost).max(2).min(length.div_ceil(self.lanes())),
        };
        let on_bits = matches!(merger, Some(Merger::Monoid(Binary::Maximum)))
            && self.e.ty(inputs[0]).element == ElementType::F32
            && length >= 8 * self.lanes();
        let count = if on_bits { 2 } else { count };
        let neutral = match merger {
            _ if on_bits => greatest::neutral(self.e.b),
            None => initial.clone(),
            Some(Merger::Monoid(monoid)) => {
                vec![self.identity(monoid, self.e.ty(inputs[0]).element)]
            }
            // Choosing the first element again changes nothing.
            Some(Merger::ByPosition) => self.e.each(inputs, &first),
        };
        let width = neutral.len();
        let totals = self.along_row(
            domain,
            row,
            count,
            Terms::of(op),
            neutral.repeat(count.max(1)),
            &mut |s, points, mut totals| {
                if pass == 1 {
                    s.fetch_next_row(domain.len(), length, points);
                }
                if let Some(pending) = pending {
                    s.write_pending(rows, pending, points);
                }
                let next = s.together(points, |s, number| {
                    let (point, totals) = (&points[number], &totals[number * width..][..width]);
                    let elements = s.e.each(inputs, point);
                    let mut next = match on_bits {
                        true => greatest::step(s.e.b, totals, elements[0]),
                        false => s.e.region(&op.body, &[totals, &elements].concat()),
                    };
                    if merger.is_some() {
                        next.iter_mut().zip(totals).for_each(|(next, &old)| {
                            *next = s.e.b.blend(|lane| lane < point.lanes, *next, old)
                        });
                    }
                    next
                });
                for (&(value, _, memory), point) in
                    kept().flat_map(|kept| points.iter().map(move |point| (kept, point)))
                {
                    let element = s.e.at(value, point);
                    s.e.store(
                        memory.base,
                        s.e.ty(value).element,
                        &(point.position.clone() - &first.position),
                        point.lanes,
                        element,
                    );
                }
                if pass == rows.writing {
                    s.store_some(&rows.per_element, points);
                }
                totals.splice(..points.len() * width, next.concat());
                totals
            },
        );
        for &(value, _, memory) in kept() {
            self.e
                .sources
                .insert(value, Source::Row { memory, start: first.position.clone(), len: length });
        }

        let Some(merger) = merger else { return self.bind(node, &totals) };
        let total = if on_bits {
            let total =
                self.fold_lanes(&totals, width, &mut |s, a, b| greatest::merge(s.e.b, a, b));
            vec![greatest::finish(self.e.b, &total)]
        } else {
            self.fold_lanes(&totals, width, &mut |s, a, b| s.merge(merger, node, a, b))
        };
        let total = self.e.region(&op.body, &[initial, total].concat());
        self.bind(node, &total);
    }

    /// Only a row's first pass reads memory and only its last writes, so the one between fetches
    /// for both. A wrong guess about an operand of `len` elements does no harm.
    fn fetch_next_row(&mut self, len: usize, row: usize, points: &[Point]) {
        let body = self.e.function;
        for (number, &value) in body.parameters().iter().chain(body.results()).enumerate() {
            let (ty, ahead) =
                (body.ty(value), if number < body.parameters().len() { row } else { 0 });
            if ty.len() != len
                || ty.bytes() < DISTANT_BYTES
                || row * ty.element.bytes() > DISTANT_BYTES / 8
            {
                continue;
            }
            let per_line = (CACHE_LINE / (self.lanes() * ty.element.bytes())).max(1);
            for point in points.iter().step_by(per_line) {
                let base = self.e.b.argument(number);
                let address = self.e.b.address(
                    base,
                    &(point.position.at_lane(0) + ahead as i64),
                    ty.element.bytes(),
                );
                self.e.b.prefetch(address);
            }
        }
    }

    pub(super) fn identity(&mut self, monoid: Binary, element: ElementType) -> Val {
        // Positive zero would lose the sign of a sum of negative zeros.
        let bits = if monoid == Binary::Add {
            Some(element.encode_f64(-0.0))
        } else {
            monoid.identity(element)
        };
        scalar::constant(self.e.b, element, bits.expect("a monoid has an identity") as u64)
    }

    fn merge(&mut self, merger: Merger, node: &Node, a: &[Val], b: &[Val]) -> Vec<Val> {
        let mut arguments = [a, b].concat();
        if let Merger::ByPosition = merger {
            let in_order = self.e.b.compare(crate::kernel::Condition::LeUnsigned, a[1], b[1]);
            arguments = arguments
                .iter()
                .zip([b, a].concat())
                .map(|(&kept, swapped)| self.e.b.select(in_order, kept, swapped))
                .collect();
        }
        self.e.region(&reduction(node).body, &arguments)
    }

    /// Merges accumulators of `width` values each, and then their lanes, into uniform values.
    pub(super) fn fold_lanes(
        &mut self,
        totals: &[Val],
        width: usize,
        merge: &mut Merge<'_, 's>,
    ) -> Vec<Val> {
        let mut pending: std::collections::VecDeque<_> =
            totals.chunks(width).map(<[Val]>::to_vec).collect();
        let mut total = pending.pop_front().expect("there is an accumulator");
        while let Some(next) = pending.pop_front() {
            pending.push_back(merge(self, &total, &next));
            total = pending.pop_front().expect("one was just added");
        }
        for distance in (0..self.lanes().ilog2()).rev().map(|bit| 1 << bit) {
            let partners: Vec<_> = total
                .iter()
                .map(|&value| self.e.b.permute(value, |lane| lane ^ distance))
                .collect();
            total = merge(self, &total, &partners);
        }
        total
    }
}

#[derive(Clone, Copy)]
enum Merger {
    Monoid(Binary),
    /// An argmax or the like: a choice between two elements, taken in the order of their positions.
    ByPosition,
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

/// Whether each element of the result comes from the operands' elements at the same position.
pub fn is_step(node: &Node) -> bool {
    node.op.is_elementwise() || matches!(node.op, Op::Reshape(_) | Op::Bitcast(_))
}

/// The values of `len` elements that several passes read and that take real work, each with the
/// first of those passes. Later ones come first.
fn shared_values(
    body: &Function,
    reductions: &[&Node],
    writing: usize,
    len: usize,
) -> Vec<(Value, usize)> {
    const CHEAP: usize = 2;
    let mut costs = vec![0usize; body.value_count()];
    for node in body.nodes() {
        let own = match node.op {
            Op::Binary(Binary::Add | Binary::Subtract | Binary::Multiply)
            | Op::Select(_)
            | Op::Convert(_) => 1,
            Op::Constant(_) | Op::Reduce(_) | Op::Broadcast(_) => continue,
            _ if node.op.is_view() => 0,
            _ => CHEAP + 1,
        };
        costs[node.result().index()] = node
            .operands
            .iter()
            .fold(own, |sum, operand| sum.saturating_add(costs[operand.index()]));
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
        if first < last && costs[node.result().index()] > CHEAP {
            shared.push((node.result(), first));
            last = first;
        }
        if is_step(node) {
            node.operands.iter().for_each(|&operand| read(&mut passes, operand, (first, last)));
        }
    }
    shared
}
