//! The tiles of a product, their order, and the instructions that sum them. Which loop the lanes take
//! and how the right operand is packed were settled by layout, and stand in the op.

use std::ops::Range;

use hlo::ops::reshape_groups;
use hlo::strides::{joined, strides_in};
use hlo::{Dim, ElementType, Node, Op, Sizes, Value};
use machine::tuning::blocks::MOST_SMALL_BYTES;
use machine::tuning::packing::{
    FETCHED_BYTES, LEAST_FETCHED_BYTES, LEAST_STREAMED_BYTES, MOST_STREAMING_ROWS,
};
use machine::tuning::products::*;
use machine::{Capabilities, Emitter, MATRIX_COLUMNS};

use super::{Tiler, sums, whole};
use crate::fusion::{computed_results, frame};
use crate::ops::Contract;
use crate::schedule::{
    Dots, Form, Level, Loops, Matrices, Multiply, Nest, Product, Sum, Sums, Tail, Way, span,
};

/// The summed loops, of which the last covers only `last`, in steps of `step`.
pub fn summed_loops(
    op: &Contract,
    last: Range<Dim>,
    step: usize,
    terms: Option<usize>,
    tail: Tail,
) -> Loops {
    let mut bounds: Vec<_> = whole(op.summed()).into_iter().enumerate().collect();
    bounds.last_mut().into_iter().for_each(|bound| bound.1 = last.clone());
    let count = bounds.len();
    let terms = terms.filter(|_| op.element.is_float());
    sums::loops(
        bounds,
        |axis| if axis + 1 == count { step } else { 1 },
        terms,
        |axis| if axis + 1 == count { tail } else { Tail::Steps(1) },
    )
}

/// The sum for each of these numbers of accumulators.
fn each_sum(counts: impl Iterator<Item = usize>, sum: impl Fn(usize) -> (usize, Loops)) -> Sums {
    let mut sums = Sums::default();
    for accumulators in counts {
        if sums.of(accumulators).is_none() {
            let (copies, loops) = sum(accumulators);
            sums.0.push(Sum { accumulators, copies, loops });
        }
    }
    sums
}

impl Tiler<'_> {
    pub(super) fn product(&mut self, op: &Contract, node: &Node) -> Form {
        if op.sizes.is_empty() {
            return Form::Map(self.map());
        }
        // The instructions for bytes are worth some empty lanes.
        if op.terms() < Multiply::Bytes.terms() && op.blocks.is_none() {
            self.narrow_for(op.sizes[op.across]);
        }
        // Reading an operand once costs more than multiplying by it.
        let traffic: Dim = node.operands.iter().map(|&operand| self.body.ty(operand).len()).sum();
        self.share_if_worthwhile(op.multiplications() + traffic * 2, self.lanes);
        let own = (0..op.rank).filter(|&walker| !op.rhs.contains(&walker) && op.sizes[walker] != 1);
        let rows = own.max_by_key(|&walker| op.sizes[walker].hint());
        match op.across < op.rank {
            true => Form::Product(self.for_any_rows(op, node, rows).into()),
            false => Form::Dots(self.along_depth(op, rows)),
        }
    }

    fn multiply(&self, op: &Contract, node: &Node) -> Multiply {
        if let Some(blocks) = op.blocks {
            return match blocks.terms {
                1 => Multiply::Single,
                2 => Multiply::Pairs,
                _ if self.machine.has(Capabilities::DOT_BYTES) => Multiply::Bytes,
                _ => Multiply::SmallBytes,
            };
        }
        let is_short = |&operand: &Value| {
            let element = self.body.ty(operand).element;
            element.is_integer() && ElementType::I16.includes(element)
        };
        // Work on weights may have been stored at any point of a view, and so in another order.
        let last = op.sizes.len() - 1;
        let is_dense = || self.even_run(op, node, last) == Some((op.sizes[last], Dim::ONE));
        // An object's weights are prepared on this machine, whichever they were laid out for.
        let takes_bytes = self.machine.has(Capabilities::DOT_BYTES)
            && self.body.ty(node.operands[0]).element.is_signed()
                == self.machine.has(Capabilities::NEON);
        match if op.terms() > 1 && is_dense() { op.terms() } else { 1 } {
            8 if takes_bytes && self.machine.has(Capabilities::DOT_OCTETS) => Multiply::Octets,
            4 if takes_bytes => Multiply::Bytes,
            2 if !op.element.is_float() => Multiply::Pairs,
            2 if self.machine.has(Capabilities::DOT_BFLOATS) => Multiply::Bfloats,
            2 => Multiply::WidenedBfloats,
            _ if op.element == ElementType::I32
                && node.operands.iter().all(is_short)
                && self.machine.emitter() == Emitter::Wide =>
            {
                Multiply::HalfPairs
            }
            _ => Multiply::Single,
        }
    }

    /// A few rows wait for memory, which delivers several panels side by side faster than one.
    fn for_any_rows(&mut self, op: &Contract, node: &Node, rows: Option<usize>) -> Product {
        let (count, weights) =
            (rows.map_or(Dim::ONE, |rows| op.sizes[rows]), self.body.ty(node.operands[1]));
        let may_be_thin = count.is_open()
            && count.content().max(count.least()) <= MOST_STREAMING_ROWS as i64
            && weights.bytes().fixed().is_some_and(|bytes| bytes >= LEAST_STREAMED_BYTES)
            && op.sizes[op.across].is_at_least(self.machine.tile(1, usize::MAX).1 * self.lanes)
            && !op.lhs.contains(&op.across);
        if !may_be_thin {
            return self.along_columns(op, node, rows, false);
        }
        self.is_chosen = (count - MOST_STREAMING_ROWS).is_positive_flag();
        let thick = self.along_columns(op, node, rows, false);
        self.is_chosen = Dim::ONE - self.is_chosen;
        let thin = self.along_columns(op, node, rows, true);
        self.is_chosen = Dim::ONE;
        Product { thin: Some(thin.into()), ..thick }
    }

    fn along_columns(
        &mut self,
        op: &Contract,
        node: &Node,
        rows: Option<usize>,
        is_thin: bool,
    ) -> Product {
        let (machine, lanes, columns) = (self.machine, self.lanes, op.sizes[op.across]);
        let multiply = self.multiply(op, node);
        let matrices = rows
            .filter(|_| op.blocks.is_none())
            .and_then(|rows| self.matrices(op, node, rows, multiply));
        let slides = op.lhs.contains(&op.across) && machine.unrolls_freely();
        let run = rows.filter(|_| slides).and_then(|rows| self.innermost_run(op, node, rows));
        // Tiles are made for the most rows and columns that there can be.
        let most = |size: Dim| size.greatest() as usize;
        let all = (
            rows.filter(|_| !is_thin).map_or(1, |rows| most(op.sizes[rows])),
            most(columns).div_ceil(lanes),
        );
        let (height, vectors) = match (&matrices, run) {
            _ if let Some(blocks) = op.blocks => {
                machine.block_tile(all.0, all.1, blocks.is_integer())
            }
            (Some(matrices), _) => (2 * matrices.height, MATRIX_COLUMNS / lanes),
            (_, Some(run)) => machine.sliding_tile(run.hint(), all.1),
            _ => machine.tile(all.0, all.1),
        };
        let level = if matrices.is_some() { Level::new } else { Level::spread };
        let width = vectors * lanes;
        let nest = self.tiles(op, node, rows.map(|rows| level(rows, height)), width, is_thin);
        let rows = rows.filter(|_| !is_thin);

        let is_tall = matrices.is_some();
        let way = |multiply, matrices: Option<Matrices>| {
            let parts = rows.filter(|_| is_tall);
            self.way(op, &nest, parts, run.is_some(), multiply, matrices)
        };
        let columns = columns.hint();
        let is_distant =
            |value| self.body.ty(value).bytes().hint() > machine.caches.resident_bytes();
        // The hardware keeps up by itself where each loaded vector takes little work.
        let is_narrow = op.blocks.is_some() || op.widens;
        let streams = all.0 <= MOST_STREAMING_ROWS
            && is_narrow
            && self.body.ty(node.operands[1]).bytes().hint() >= LEAST_FETCHED_BYTES;
        // Rows that are far apart defeat the hardware's prefetchers.
        let fetches_tail = columns > width
            && rows.is_some()
            && op.depth().hint() >= LEAST_DEPTH_TO_FETCH
            && is_distant(node.result());
        Product {
            rows,
            thin: None,
            slides: run.is_some(),
            way: way(multiply, matrices),
            careful: (multiply == Multiply::Bfloats).then(|| way(Multiply::WidenedBfloats, None)),
            next_panel: self.distance_of_columns(op, node, width).filter(|&distance| {
                rows.is_some()
                    && op.blocks.is_none()
                    && is_distant(node.operands[1])
                    && columns > width
                    && distance.hint() > 2 * width
            }),
            streams_ahead: streams.then_some(FETCHED_BYTES),
            fetched: if fetches_tail { self.buffers_of_tail() } else { Vec::new() },
            nest,
        }
    }

    /// Orders the tiles so that what they share stays in the cache.
    fn tiles(
        &mut self,
        op: &Contract,
        node: &Node,
        rows: Option<Level>,
        width: usize,
        is_thin: bool,
    ) -> Nest {
        let (bounds, caches) = (whole(op.kept()), self.machine.caches);
        let kept = Vec::from_iter(op.kept().iter().map(|size| size.hint()));
        let tail = super::vector_tail(Some(op.across), self.lanes, Tail::Halve);
        let outer = (0..op.across).filter(|&walker| rows.is_none_or(|rows| rows.axis != walker));
        let mut levels: Vec<_> = outer.clone().map(|walker| Level::new(walker, 1)).collect();
        let (shared, panels) = (levels.len() + 1, Level::new(op.across, width));
        let Some(rows) = rows.filter(|_| !is_thin) else {
            levels.extend([panels].into_iter().chain(rows));
            return self.nest_with(bounds, levels, shared, tail);
        };
        let (count, columns, height) = (kept[rows.axis], kept[op.across], rows.step);
        let [row_bytes, column_bytes] = [0, 1]
            .map(|side| op.depth().hint() * self.body.ty(node.operands[side]).element.bytes());
        let column_bytes = column_bytes / op.blocks.map_or(1, |blocks| blocks.codes_in_a_word());
        let is_resident = column_bytes * columns <= caches.resident_bytes();
        if is_resident && count >= LEAST_TILES_IN_A_COLUMN * height
            || op.sizes[op.across].is_at_most(width)
        {
            levels.extend([rows, panels]);
            return self.nest_with(bounds, levels, shared, tail);
        }
        let tasks = outer.map(|walker| kept[walker]).product::<usize>() * columns.div_ceil(width);
        let cached = (caches.block_bytes() / row_bytes).max(LEAST_BLOCK_ROWS);
        let mut blocks = count.div_ceil(cached);
        if self.tasks.is_some() {
            let most = count / (LEAST_TILES_IN_A_TASK * height);
            blocks = blocks.max(LEAST_TASKS.div_ceil(tasks).min(most));
        }
        // Open rows may be far more or fewer than their hint, and so keep the cache's block.
        let is_open = op.sizes[rows.axis].is_open();
        let block = if is_open { cached } else { count.div_ceil(blocks) }.next_multiple_of(height);
        levels.extend([Level::new(rows.axis, block), panels, rows]);
        // Each thread then reads only its own panels, and shares the smaller operand.
        if row_bytes * count <= (column_bytes * columns).min(2 * caches.block_bytes()) {
            levels.swap(shared - 1, shared);
        }
        // A task of one tile keeps this order. With open rows, counting them would cost more than it gains.
        self.nest_with(bounds, levels, shared + if is_open { 1 } else { 2 }, tail)
    }

    /// A tile that was sized for matrix registers is cut into `parts` along that axis.
    fn way(
        &self,
        op: &Contract,
        nest: &Nest,
        parts: Option<usize>,
        slides: bool,
        multiply: Multiply,
        matrices: Option<Matrices>,
    ) -> Way {
        let covered = matrices.as_ref().and_then(|matrices| matrices.loops.bounds.last());
        let rest = covered.map_or(Dim::ZERO, |(_, range)| range.end)
            ..op.summed().last().map_or(Dim::ONE, |&len| len);
        if let Some(rows) = parts.filter(|_| span(&rest) == 0) {
            let parts = Some(Level::new(rows, ROWS_OF_A_TAIL));
            return Way { matrices, multiply, parts, within_block: None, sums: Sums::default() };
        }
        let parts = parts.map(|rows| {
            Level::spread(
                rows,
                self.machine.tile(op.sizes[rows].hint(), MATRIX_COLUMNS / self.lanes).0,
            )
        });
        let unrolling = match (slides, self.machine.unrolls_freely()) {
            (true, _) => MOST_TAPS,
            (_, true) => UNROLLING,
            _ => 1,
        };
        let depth = (op.depth() / op.summed().last().unwrap_or(&Dim::ONE) * span(&rest)).hint();
        let vectors = |shape: Sizes| {
            (shape[..op.across].iter().product::<Dim>() * shape[op.across].div_ceil(self.lanes))
                .number()
        };
        let shapes = parts.iter().fold(nest.tile_shapes(), |shapes, level| level.cut(shapes));
        let sums = each_sum(shapes.into_iter().map(vectors), |count| {
            if let Some(blocks) = op.blocks {
                return (1, summed_loops(op, rest.clone(), blocks.len, Some(1), Tail::Peel));
            }
            let most = if multiply == Multiply::Octets { 1 } else { unrolling };
            let copies =
                (ACCUMULATORS / count).clamp(1, most).min(depth.div_ceil(TERMS_FOR_A_COPY));
            let (step, terms) = (unrolling * multiply.terms(), unrolling.div_ceil(copies));
            (
                copies,
                summed_loops(op, rest.clone(), step, Some(terms), Tail::Steps(multiply.terms())),
            )
        });
        let within_block = op.blocks.map(|blocks| {
            let turn = if multiply.terms() == 4 { MOST_SMALL_BYTES } else { 2 * UNROLLING };
            Level::new(0, turn.max(blocks.codes_in_a_word()))
        });
        Way { matrices, multiply, parts, within_block, sums }
    }

    /// How many stored elements lie between a column of the right operand and the one `width` later.
    fn distance_of_columns(&self, op: &Contract, node: &Node, width: usize) -> Option<Dim> {
        if let Some(panels) = &op.panels {
            return width
                .is_multiple_of(panels.width)
                .then(|| panels.stride() * (width / panels.width));
        }
        let axis = op.rhs.iter().position(|&walker| walker == op.across)?;
        Some(strides_in(self.body, node.operands[1])?[axis] * width).filter(|x| x.is_at_least(0))
    }

    /// The results, and the operands of the same size that are no factors. A wrong guess about such
    /// an operand does no harm.
    fn buffers_of_tail(&self) -> Vec<usize> {
        let (body, inputs) = (self.body, self.body.parameters().len());
        let len = body.ty(computed_results(body)[0]).len();
        let is_in_tail = |&(number, &value): &(usize, &Value)| {
            let is_factor =
                |node: &Node| node.operands.contains(&value) && !node.op.is_elementwise();
            let is_factor = number < inputs && body.nodes().iter().any(is_factor);
            number == inputs && frame(body).is_some() || body.ty(value).len() == len && !is_factor
        };
        let buffers = body.parameters().iter().chain(body.results()).enumerate();
        buffers.filter(is_in_tail).map(|(number, _)| number).collect()
    }

    /// How many elements of the left operand lie evenly spaced along a loop, and how far apart. Those
    /// are not all if the loop joins several axes, as a convolution's rows do.
    pub(super) fn even_run(&self, op: &Contract, node: &Node, walker: usize) -> Option<(Dim, Dim)> {
        let axis = op.lhs.iter().position(|&own| own == walker)?;
        match strides_in(self.body, node.operands[0]) {
            Some(strides) => Some((op.sizes[walker], strides[axis])),
            None => {
                let (source, axes) = self.joined_axes(node.operands[0], axis)?;
                let (dims, strides) = (&self.body.ty(source).dims, strides_in(self.body, source)?);
                let whole = joined(&strides[axes.clone()], &dims[axes.clone()]);
                let inner = axes.rev().find(|&axis| dims[axis] != 1)?;
                Some(
                    whole
                        .map_or((dims[inner], strides[inner]), |stride| (op.sizes[walker], stride)),
                )
            }
        }
    }

    /// If a value is a reshape: its source, and the axes of that which make one of its own.
    fn joined_axes(&self, value: Value, axis: usize) -> Option<(Value, Range<usize>)> {
        let Node { op: Op::Reshape(op), operands, .. } = self.body.node(value)? else {
            return None;
        };
        let groups = reshape_groups(&self.body.ty(operands[0]).dims, &op.dims);
        groups.into_iter().find(|(_, to)| to.contains(&axis)).map(|(from, _)| (operands[0], from))
    }

    /// The size of the innermost of the left operand's axes that were joined into the rows.
    fn innermost_run(&self, op: &Contract, node: &Node, rows: usize) -> Option<Dim> {
        let axis = op.lhs.iter().position(|&walker| walker == rows)?;
        let Some((source, axes)) = self.joined_axes(node.operands[0], axis) else {
            return Some(op.sizes[rows]);
        };
        self.body.ty(source).dims[axes].iter().copied().rfind(|&dim| dim != 1)
    }

    fn along_depth(&mut self, op: &Contract, rows: Option<usize>) -> Dots {
        let (kept, lanes, length) = (op.kept(), self.lanes, op.sizes[op.across]);
        let mut levels: Vec<_> = (0..op.rank).map(|walker| Level::new(walker, 1)).collect();
        if let Some(last) = op.rank.checked_sub(1) {
            levels[last].step = ACCUMULATORS;
            if let Some(rows) = rows.filter(|&rows| rows != last) {
                levels[rows].step = (ACCUMULATORS / kept[last].greatest() as usize).max(1);
            }
        }
        let nest = self.nest(whole(kept), levels, op.rank, None);
        let counts =
            nest.tile_shapes().into_iter().map(|shape| shape.iter().product::<Dim>().number());
        let sums = each_sum(counts, |count| {
            let copies =
                (ACCUMULATORS / count).clamp(1, UNROLLING).min(length.hint().div_ceil(lanes));
            (
                copies,
                summed_loops(op, Dim::ZERO..length, copies * lanes, Some(1), Tail::Mask(lanes)),
            )
        });
        Dots { nest, sums }
    }
}
