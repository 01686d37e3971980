//! Kernels that take a row at a time: a pass over it for each reduction, and a last one for the
//! results. What several passes need is kept on the stack.

use hlo::ops::{Reduce, pick};
use hlo::{Dim, Node, Op, Value};
use indices::Point;
use machine::CACHE_LINE;
use plan::schedule::{self, Grouping, Loops, Merger};

use super::nest::{self, Extent, starts};
use super::overlap::Pending;
use super::{Writer, greatest};
use crate::element::{Memory, Source};
use crate::kernel::Val;

/// Does the work of some points of a row, and maps the values that the loops carry.
type Step<'v, 's> = dyn FnMut(&mut Writer<'s>, &[Point], Vec<Val>) -> Vec<Val> + 'v;
type Merge<'v, 's> = dyn FnMut(&mut Writer<'s>, &[Val], &[Val]) -> Vec<Val> + 'v;

pub struct Rows<'r> {
    pub form: &'r schedule::Rows,
    /// Each value that is kept, with the pass that computes it.
    pub kept: Vec<(Value, usize, Memory)>,
    pub reductions: &'r [&'r Node],
}

fn reduction(node: &Node) -> &Reduce {
    let Op::Reduce(op) = &node.op else { unreachable!("a row fusion holds no product") };
    op
}

fn inputs(node: &Node) -> &[Value] {
    &node.operands[..node.operands.len() / 2]
}

impl<'s> Writer<'s> {
    pub(super) fn rows(&mut self, form: &schedule::Rows, reductions: &[&Node]) {
        let mut place = |&(value, pass): &(Value, usize)| {
            let base = self
                .e
                .b
                .scratch(form.length().greatest() as usize * self.e.ty(value).element.bytes());
            (value, pass, Memory { base, is_mutable: true })
        };
        let rows = Rows { form, kept: form.kept.iter().map(&mut place).collect(), reductions };
        for nest in &form.nests {
            self.each_tile(nest, &mut |s, block| match (form.grouping, form.outer.last()) {
                (Grouping::Mingled, Some(&axis)) => s.mingled_rows(&rows, block, axis),
                (Grouping::Overlapped, Some(&axis)) if block[axis].len != 1 => {
                    s.overlapped_rows(&rows, block, axis)
                }
                _ => {
                    s.reduce_passes(&rows, block, None);
                    s.write_row(&rows, block);
                }
            });
        }
    }

    fn mingled_rows(&mut self, rows: &Rows, block: &[Extent], axis: usize) {
        let mut marks = Vec::new();
        for offset in 0..block[axis].width() {
            let mut row = block.to_vec();
            row[axis] = Extent::at(block[axis].start.clone() + offset);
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
        let point = Point::kept(&rows.form.dims, &rows.form.outer, &starts(row), 1);
        self.store_some(&rows.form.per_row, &[point]);
    }

    pub(super) fn write_row(&mut self, rows: &Rows, row: &[Extent]) {
        let Some(loops) = &rows.form.writing else { return };
        self.along_row(rows, row, loops, rows.reductions[0], Vec::new(), &mut |s, points, none| {
            s.store_some(&rows.form.per_element, points);
            none
        });
    }

    pub(super) fn store_some(&mut self, positions: &[usize], points: &[Point]) {
        let values = pick(self.e.function.results(), positions);
        for (point, elements) in
            points.iter().zip(self.together(points, |s, number| s.e.each(&values, &points[number])))
        {
            positions
                .iter()
                .zip(elements)
                .for_each(|(&position, element)| self.store_output(position, point, element));
        }
    }

    /// Visits a row in order, with the totals of `node`.
    fn along_row(
        &mut self,
        rows: &Rows,
        row: &[Extent],
        parts: &[Loops],
        node: &Node,
        initial: Vec<Val>,
        body: &mut Step<'_, 's>,
    ) -> Vec<Val> {
        let element = self.e.ty(node.result()).element;
        parts.iter().fold(initial, |carried, loops| {
            let across = loops.bounds.last().map(|&(axis, _)| axis);
            self.accumulate(row, loops, element, carried, &mut |s, tile, carried| {
                body(s, &nest::points(&rows.form.dims, tile, across, s.lanes()), carried)
            })
        })
    }

    /// Makes the elements of a reduction stand for its results from here on.
    fn bind(&mut self, node: &Node, elements: &[Val]) {
        for (result, &element) in node.results().zip(elements) {
            self.e.sources.insert(result, Source::Current(element));
        }
    }

    fn reduce_row(
        &mut self,
        rows: &Rows,
        number: usize,
        row: &[Extent],
        pending: Option<&Pending>,
    ) {
        let (node, form, pass) = (rows.reductions[number], rows.form, &rows.form.passes[number]);
        let (op, inputs, merger) = (reduction(node), inputs(node), pass.merger);
        let first = Point::new(&form.dims, starts(row), 1);
        let kept = || rows.kept.iter().filter(|kept| kept.1 == number);
        let initial = self.e.each(&node.operands[inputs.len()..], &Point::scalar());

        let on_bits = merger == Some(Merger::GreatestBits);
        let neutral = match merger {
            None => initial.clone(),
            Some(Merger::GreatestBits) => greatest::neutral(self.e.b),
            Some(Merger::Monoid(monoid)) => {
                vec![self.identity(monoid, self.e.ty(inputs[0]).element)]
            }
            // Choosing the first element again changes nothing.
            Some(Merger::ByPosition) => self.e.each(inputs, &first),
        };
        let width = neutral.len();
        let totals = self.along_row(
            rows,
            row,
            &pass.loops,
            node,
            neutral.repeat(pass.chains),
            &mut |s, points, mut totals| {
                pass.fetched.iter().for_each(|&(buffer, ahead)| s.fetch(buffer, ahead, points));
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
                            *next = s.e.b.in_lanes(point.lanes, *next, old)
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
                if form.writing.is_none() && number + 1 == form.passes.len() {
                    s.store_some(&form.per_element, points);
                }
                totals.splice(..points.len() * width, next.concat());
                totals
            },
        );
        for &(value, _, memory) in kept() {
            self.e.sources.insert(
                value,
                Source::Row { memory, start: first.position.clone(), len: form.length() },
            );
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

    /// Fetches the lines of a buffer that lie `ahead` of these points.
    fn fetch(&mut self, buffer: usize, ahead: Dim, points: &[Point]) {
        let bytes = self.buffer_element(buffer).bytes();
        for point in points.iter().step_by((CACHE_LINE / (self.lanes() * bytes)).max(1)) {
            let base = self.e.b.argument(buffer);
            let address = self.e.b.address(base, &(point.position.at_lane(0) + ahead), bytes);
            self.e.b.prefetch(address);
        }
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
