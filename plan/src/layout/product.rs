//! Dots and convolutions as one kind of loop nest: which loop fills the vectors, and whether an
//! operand is packed for it.

use hlo::ops::{Dot, inverse_permutation, other_axes, pick};
use hlo::strides::{Strides, joined, strides};
use hlo::{Axes, Dim, ElementType, Op, Sizes, Tensor};
use machine::tuning::packing::*;
use machine::tuning::products::LEAST_MATRIX_ROWS;
use machine::{CACHE_LINE, Capabilities, MATRIX_COLUMNS, Machine};

use super::narrow::Widened;
use super::panels::{pack, repacked};
use super::views::{Stored, transposed};
use super::{bfloats, bytes};
use crate::ops::Contract;

/// An operand, and the loop that walks each of its axes.
#[derive(Clone)]
pub struct Factor<'b> {
    pub tensor: Tensor<'b>,
    pub loops: Axes,
}

impl<'b> Factor<'b> {
    fn axis(&self, walker: usize) -> Option<usize> {
        self.loops.iter().position(|&other| other == walker)
    }

    fn has(&self, walker: usize) -> bool {
        self.loops.contains(&walker)
    }

    fn strides(&self) -> Strides {
        strides(self.tensor).unwrap_or_else(|| self.tensor.ty().strides().into_iter().collect())
    }

    fn stride(&self, walker: usize) -> Dim {
        self.axis(walker).map_or(Dim::ZERO, |axis| self.strides()[axis])
    }

    /// How far apart neighbours along a loop are taken to lie.
    fn distance(&self, walker: usize) -> usize {
        self.stride(walker).signed_hint().unsigned_abs() as usize
    }

    /// A view whose axes follow `groups`, each a run of loops that becomes one axis.
    fn grouped(&self, groups: &[Axes], sizes: &[Dim]) -> Self {
        let own = || groups.iter().enumerate().filter(|(_, group)| self.has(group[0]));
        let order: Axes =
            own().flat_map(|(_, group)| group).filter_map(|&walker| self.axis(walker)).collect();
        let dims: Sizes = own().map(|(_, group)| size_of(group, sizes)).collect();
        Self {
            tensor: self.tensor.transpose(&order).reshape(&dims),
            loops: own().map(|(number, _)| number).collect(),
        }
    }

    fn without_unit_axes(&self, sizes: &[Dim]) -> Self {
        let loops: Axes = self.loops.iter().copied().filter(|&walker| sizes[walker] != 1).collect();
        let tensor = self.tensor.reshape(&pick(sizes, &loops));
        Self { tensor: if strides(tensor).is_some() { tensor } else { tensor.stored() }, loops }
    }

    /// Stores the operand anew, with `last` as its innermost loops.
    fn stored_with_innermost(&self, last: &[usize]) -> Self {
        let rest = self.loops.iter().filter(|walker| !last.contains(walker));
        let loops: Axes = rest.chain(last).copied().collect();
        let order: Axes = loops.iter().filter_map(|&walker| self.axis(walker)).collect();
        Self { tensor: self.tensor.transpose(&order).stored(), loops }
    }

    /// Whether it is larger than the memory that it views, as windows that overlap are.
    fn repeats_elements(&self) -> bool {
        let reach = |&walker: &usize| {
            self.distance(walker)
                * (self.axis(walker).map_or(1, |axis| self.tensor.size(axis).hint()) - 1)
        };
        self.loops.iter().map(reach).sum::<usize>() + 1 < self.tensor.count().hint()
    }

    fn can_join(&self, outer: usize, inner: usize, sizes: &[Dim]) -> bool {
        joined(&[self.stride(outer), self.stride(inner)], &[sizes[outer], sizes[inner]]).is_some()
    }
}

fn size_of(loops: &[usize], sizes: &[Dim]) -> Dim {
    loops.iter().map(|&walker| sizes[walker]).product()
}

/// Loops below `rank` are the result's axes, and the others are summed.
pub struct Product<'b> {
    pub factors: [Factor<'b>; 2],
    pub sizes: Sizes,
    pub rank: usize,
    pub element: ElementType,
}

/// What the innermost loop of a kernel will run along.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// The result's last axis, with the right operand read where it is.
    Columns,
    /// The same, with the right operand copied into panels.
    Panels,
    /// The last summed loop.
    Depth,
}

impl<'b> Product<'b> {
    pub fn from_dot(dot: &Dot, lhs: Tensor<'b>, rhs: Tensor<'b>) -> Self {
        let (lhs_free, rhs_free) = (dot.lhs_free(lhs.rank()), dot.rhs_free(rhs.rank()));
        let (batch, rank) =
            (dot.lhs_batch.len(), dot.lhs_batch.len() + lhs_free.len() + rhs_free.len());
        let mut sizes: Sizes = smallvec::smallvec![Dim::ZERO; rank + dot.lhs_contracting.len()];
        let mut factor = |tensor: Tensor<'b>, runs: [(&Axes, usize); 3]| {
            let mut loops: Axes = smallvec::smallvec![0; tensor.rank()];
            for (walker, &axis) in runs.into_iter().flat_map(|(axes, first)| (first..).zip(axes)) {
                (loops[axis], sizes[walker]) = (walker, tensor.size(axis));
            }
            Factor { tensor, loops }
        };
        let factors = [
            factor(lhs, [(&dot.lhs_batch, 0), (&lhs_free, batch), (&dot.lhs_contracting, rank)]),
            factor(
                rhs,
                [
                    (&dot.rhs_batch, 0),
                    (&rhs_free, batch + lhs_free.len()),
                    (&dot.rhs_contracting, rank),
                ],
            ),
        ];
        Self { factors, sizes, rank, element: dot.element }
    }

    /// The product whose result is this one's, transposed.
    pub fn permuted(mut self, permutation: &[usize]) -> Self {
        let order: Axes = permutation.iter().copied().chain(self.rank..self.sizes.len()).collect();
        let renumbered = inverse_permutation(&order);
        self.factors.iter_mut().for_each(|factor| factor.loops = pick(&renumbered, &factor.loops));
        Self { sizes: pick(&self.sizes, &order), ..self }
    }

    fn moving(&self, loops: std::ops::Range<usize>) -> Axes {
        loops.filter(|&walker| self.sizes[walker] != 1).collect()
    }

    /// The size of the result's axes that only one factor has.
    fn own(&self, side: usize) -> Dim {
        (0..self.rank)
            .filter(|&walker| !self.factors[1 - side].has(walker))
            .map(|walker| self.sizes[walker])
            .product()
    }

    /// As heuristics take it.
    fn own_size(&self, side: usize) -> usize {
        self.own(side).hint()
    }

    /// The trip count that heuristics take some loops to have.
    fn steps(&self, loops: &[usize]) -> usize {
        size_of(loops, &self.sizes).hint()
    }

    pub fn build(mut self, mut fixed: [bool; 2], machine: Machine) -> Tensor<'b> {
        let dims = Sizes::from(&self.sizes[..self.rank]);
        self.factors = self.factors.each_ref().map(|factor| factor.without_unit_axes(&self.sizes));
        let lanes = machine.lanes(self.element.bytes());
        let kept = self.moving(0..self.rank);

        // Lanes along a short or scattered last axis would be wasted, where a transpose is cheap.
        if let Some(better) =
            self.better_columns(&kept, lanes).or_else(|| self.lighter_columns(&kept, fixed, lanes))
        {
            let order: Axes =
                (0..self.rank).filter(|&axis| axis != better).chain([better]).collect();
            let result = self.permuted(&order).build(fixed, machine);
            return transposed(result, &inverse_permutation(&order));
        }
        if kept.last().is_some_and(|&last| !self.factors[1].has(last)) {
            self.factors.reverse();
            fixed.reverse();
        }
        let mut summed = self.moving(self.rank..self.sizes.len());
        summed.sort_by_key(|&walker| std::cmp::Reverse(self.factors[0].distance(walker)));
        if let Some(outer) = self.deep_loop(&summed, machine) {
            return self.with_kept(outer).build(fixed, machine).sum(&[0]);
        }
        if let Some(paired) = self.with_paired_terms(&kept, &summed, machine) {
            self = paired;
        }
        if let Some(&last) = kept.last().filter(|&&last| self.repays_channels_last(last, machine)) {
            self.factors[1] = self.factors[1].stored_with_innermost(&[last]);
        }
        let takes_bfloats = self.takes_bfloats(&kept, &summed, machine);
        let direction = match takes_bfloats {
            true => Direction::Panels,
            false => self.direction(&kept, &mut summed, fixed[1], machine),
        };
        let (terms, corrections) = match direction == Direction::Panels {
            true if let Some(offsets) = self.byte_offsets(&summed, fixed[1], machine) => {
                let takes_octets = machine.has(Capabilities::DOT_OCTETS)
                    && self.sizes[summed[summed.len() - 1]].is_multiple_of(8);
                (if takes_octets { 8 } else { 4 }, self.move_into_bytes(offsets, machine))
            }
            true if takes_bfloats || self.takes_pairs(&summed) => (2, Vec::new()),
            _ => (1, Vec::new()),
        };
        let sums = self.contract(&kept, &summed, direction, terms, fixed[1], machine);
        corrections.into_iter().fold(sums.reshape(&dims), |sums, term| sums + term)
    }

    /// Whether only the right operand, such as a depthwise filter, is scattered along a loop that both keep.
    fn repays_channels_last(&self, last: usize, machine: Machine) -> bool {
        let [lhs, rhs] = &self.factors;
        lhs.stride(last) == 1
            && rhs.stride(last) != 1
            && 2 * self.steps(&[last]) >= machine.lanes(self.element.bytes())
            && self.own_size(0) >= ROWS_THAT_REPAY_A_TRANSPOSE
            && !rhs.repeats_elements()
    }

    /// The outermost of several summed loops, if a panel would outgrow the second-level cache and
    /// the rest of the sum is long enough to pay for storing partial results.
    fn deep_loop(&self, summed: &[usize], machine: Machine) -> Option<usize> {
        let (&outer, rest) = summed.split_first()?;
        let (depth, rest) = (self.steps(summed), self.steps(rest));
        let partial_sums =
            self.steps(&self.moving(0..self.rank)).saturating_mul(self.steps(&[outer]));
        let suits = depth * 2 * machine.vector_bytes() > machine.caches.panel_bytes()
            && rest >= LEAST_PARTIAL_DEPTH
            && partial_sums <= MOST_PARTIAL_SUMS
            && self.sizes[outer].fixed().is_some_and(|count| count > 4)
            && self.element.bits() >= 32
            && self.factors.iter().all(|factor| factor.has(outer));
        suits.then_some(outer)
    }

    /// The product that keeps a summed loop as its first axis.
    fn with_kept(mut self, walker: usize) -> Self {
        let order: Axes =
            [walker].into_iter().chain(other_axes(self.sizes.len(), &[walker])).collect();
        let renumbered = inverse_permutation(&order);
        self.factors.iter_mut().for_each(|factor| factor.loops = pick(&renumbered, &factor.loops));
        Self { sizes: pick(&self.sizes, &order), rank: self.rank + 1, ..self }
    }

    fn better_columns(&self, kept: &[usize], lanes: usize) -> Option<usize> {
        let (&last, others) = kept.split_last()?;
        let depth = self.steps(&self.moving(self.rank..self.sizes.len()));
        let is_dense =
            |walker: usize| self.factors.iter().all(|f| !f.has(walker) || f.stride(walker) == 1);
        let is_poor = 2 * self.steps(&[last]) < lanes
            || (self.factors.iter().all(|f| f.has(last)) && !is_dense(last));
        let suits = |&walker: &usize| is_dense(walker) && 2 * self.steps(&[walker]) >= lanes;
        others.iter().copied().rfind(suits).filter(|_| is_poor && depth >= 8)
    }

    /// An axis of the other operand, if transposing the result is far less work than transposing
    /// the operand that has its last axis.
    fn lighter_columns(&self, kept: &[usize], fixed: [bool; 2], lanes: usize) -> Option<usize> {
        let &last = kept.last()?;
        let side = usize::from(self.factors[1].has(last));
        let (heavy, light) = (&self.factors[side], &self.factors[1 - side]);
        let gains = !fixed[side]
            && !light.has(last)
            && heavy.stride(last) != 1
            && self.own_size(1 - side) >= ROWS_THAT_REPAY_A_TRANSPOSE
            && heavy.tensor.count().hint() > light.tensor.count().hint() + self.steps(kept);
        kept.iter().copied().rfind(|&walker| {
            gains
                && !heavy.has(walker)
                && light.stride(walker) == 1
                && self.steps(&[walker]) >= 2 * lanes
        })
    }

    /// Also stores a small operand anew, or reorders the summed loops, if the direction needs it.
    fn direction(
        &mut self,
        kept: &[usize],
        summed: &mut Axes,
        is_fixed: bool,
        machine: Machine,
    ) -> Direction {
        let lanes = machine.lanes(self.element.bytes());
        let [lhs, rhs] = &self.factors;
        let (rows, depth) = (self.own_size(0), self.steps(summed));
        let dense_sum = summed
            .iter()
            .position(|&walker| rhs.stride(walker) == 1 && self.steps(&[walker]) >= lanes);
        let Some(&last) = kept.last() else {
            return if summed.is_empty() { Direction::Columns } else { Direction::Depth };
        };
        let is_dense = rhs.stride(last) == 1 && (!lhs.has(last) || lhs.stride(last) == 1);
        let is_large = self.sizes.iter().product::<Dim>().hint() >= LEAST_MULTIPLICATIONS;
        if let Some(position) = dense_sum
            && !is_dense
            && (rows < ROWS_THAT_REPAY_A_TRANSPOSE
                && !(is_fixed && self.steps(&[last]) >= 8 * lanes.min(8))
                || lhs.has(last)
                || 2 * self.steps(&[last]) <= lanes)
        {
            let innermost = summed.remove(position);
            summed.push(innermost);
            if lhs.stride(innermost) != 1 && is_large {
                self.factors[0] = lhs.stored_with_innermost(&[innermost]);
            }
            return Direction::Depth;
        }
        let spread = summed
            .iter()
            .map(|&walker| rhs.distance(walker) * (self.steps(&[walker]) - 1))
            .sum::<usize>();
        let is_spread = spread * rhs.tensor.element().bytes() > machine.caches.compact_bytes()
            && spread > 2 * depth * lanes;
        let repays = match is_dense {
            true if self.takes_pairs(summed) => is_fixed || rows >= ROWS_THAT_REPAY_A_TRANSPOSE,
            true => is_spread && (is_fixed || rows >= ROWS_THAT_REPAY_A_COPY),
            false => is_fixed || rows >= ROWS_THAT_REPAY_A_TRANSPOSE,
        };
        if repays && !lhs.has(last) && (is_large || is_fixed) {
            Direction::Panels
        } else {
            Direction::Columns
        }
    }

    /// The product with its left operand stored anew, if only that lets it take several terms at once.
    fn with_paired_terms(
        &self,
        kept: &[usize],
        summed: &[usize],
        machine: Machine,
    ) -> Option<Self> {
        let ([lhs, rhs], last) = (&self.factors, summed.last_chunk::<1>()?);
        let repays = lhs.tensor.element().bytes() <= 2
            && lhs.stride(last[0]) != 1
            && !lhs.repeats_elements()
            && self.own_size(1) >= COLUMNS_THAT_REPAY_A_COPY;
        let factors = repays.then(|| [lhs.stored_with_innermost(last), rhs.clone()])?;
        Some(Self { factors, sizes: self.sizes.clone(), ..*self }).filter(|paired| {
            paired.takes_pairs(summed) || paired.takes_bfloats(kept, summed, machine)
        })
    }

    /// Whether the sum can take two products of 16-bit integers at a time.
    fn takes_pairs(&self, summed: &[usize]) -> bool {
        let [lhs, rhs] = &self.factors;
        let is_short = |factor: &Factor| {
            factor.tensor.element().is_integer()
                && ElementType::I16.includes(factor.tensor.element())
        };
        matches!(self.element, ElementType::I32 | ElementType::U32)
            && is_short(lhs)
            && is_short(rhs)
            && self.has_pairs(summed)
    }

    /// Whether the terms of the left operand lie in pairs.
    fn has_pairs(&self, summed: &[usize]) -> bool {
        let is_even = |last: usize| self.sizes[last].is_multiple_of(2);
        summed.last().is_some_and(|&last| is_even(last) && self.factors[0].stride(last) == 1)
    }

    /// Whether the sum can take two products of bf16 at a time, and repays the test of its operands.
    fn takes_bfloats(&self, kept: &[usize], summed: &[usize], machine: Machine) -> bool {
        machine.has(Capabilities::DOT_BFLOATS)
            && self.element == ElementType::F32
            && self.factors.iter().all(|factor| factor.tensor.element() == ElementType::BF16)
            && self.has_pairs(summed)
            && kept.last().is_some_and(|&last| !self.factors[0].has(last))
            && self.own_size(0) >= LEAST_MATRIX_ROWS
            && self.own_size(1) >= MATRIX_COLUMNS
    }

    /// The operands' offsets, if the sum can take four products of bytes at a time and gains by it.
    fn byte_offsets(&self, summed: &[usize], is_fixed: bool, machine: Machine) -> Option<[i32; 2]> {
        let suits = machine.has(Capabilities::DOT_BYTES)
            && self.takes_pairs(summed)
            && self.sizes[*summed.last()?].is_multiple_of(4);
        let offsets =
            bytes::offsets(self.factors.each_ref().map(|f| f.tensor), machine).filter(|_| suits)?;
        // An offset costs a pass over the other operand.
        let repays =
            |side: usize| offsets[side] == 0 || self.own_size(side) >= ROWS_THAT_REPAY_A_SUM;
        ((is_fixed || repays(0)) && repays(1)).then_some(offsets)
    }

    /// Joins neighbouring loops that the kernel can walk as one.
    fn groups(&self, kept: &[usize], summed: &[usize], direction: Direction) -> (Vec<Axes>, usize) {
        let [lhs, rhs] = &self.factors;
        let in_step = |outer, inner| {
            lhs.can_join(outer, inner, &self.sizes)
                && (direction == Direction::Panels || rhs.can_join(outer, inner, &self.sizes))
        };
        // The rows of a tile may lie anywhere, so that a convolution's pixels all count as rows.
        let alike = |&outer: &usize, &inner: &usize| match [outer, inner]
            .map(|walker| (lhs.has(walker), rhs.has(walker)))
        {
            [(true, false), (true, false)] => true,
            [a, b] => a == b && in_step(outer, inner),
        };
        let mut groups: Vec<Axes> = kept.chunk_by(alike).map(Axes::from).collect();
        let rank = groups.len();
        groups.extend(summed.chunk_by(|&outer, &inner| in_step(outer, inner)).map(Axes::from));
        (groups, rank)
    }

    /// Whether the left operand lies transposed, with the terms of a tile so far apart that they
    /// crowd into a few sets of the cache, and is read often enough to repay a copy.
    fn repays_packing_rows(&self, kept: &[usize], summed: &[usize], machine: Machine) -> bool {
        let [lhs, rhs] = &self.factors;
        let (bytes, mut rows) =
            (lhs.tensor.element().bytes(), kept.iter().filter(|&&own| !rhs.has(own)));
        let (Some(&row), Some(&term)) = (rows.next_back(), summed.last()) else { return false };
        let step_bytes = lhs.distance(term) * bytes;
        lhs.stride(row) == 1
            && kept.iter().rfind(|&&walker| lhs.has(walker)) == Some(&row)
            && (rows.next().is_none() || (self.sizes[row] * bytes).is_multiple_of(CACHE_LINE))
            && step_bytes >= FAR_STEP_BYTES
            && step_bytes * self.steps(summed) > 16 * machine.caches.compact_bytes()
            && self.own_size(1) >= COLUMNS_THAT_REPAY_A_COPY
    }

    fn contract(
        &self,
        kept: &[usize],
        summed: &[usize],
        direction: Direction,
        terms: usize,
        is_fixed: bool,
        machine: Machine,
    ) -> Tensor<'b> {
        let is_bfloat = terms == 2 && self.element.is_float();
        let paired = terms == 2 && !is_bfloat;
        let (groups, rank) = self.groups(kept, summed, direction);
        let [mut lhs, mut rhs] =
            self.factors.each_ref().map(|factor| factor.grouped(&groups, &self.sizes));
        // Work on all of a weight in each call must not be there for few rows.
        let (rows, is_tall) = (self.own_size(0), self.own(0).is_at_least(ROWS_THAT_REPAY_A_COPY));
        // An element of the left operand meets many columns, so it is widened once, beforehand.
        let computed = match terms {
            2 if is_bfloat => ElementType::BF16,
            2 => ElementType::I16,
            _ => self.element,
        };
        if computed.is_float() || paired {
            lhs.tensor = converted_at_source(lhs.tensor, computed);
        }
        if terms == 1
            && direction != Direction::Depth
            && self.repays_packing_rows(kept, summed, machine)
        {
            let axis = lhs.loops.iter().rposition(|&walker| walker < rank).expect("it has rows");
            let width = CACHE_LINE / lhs.tensor.element().bytes();
            lhs.tensor = repacked(lhs.tensor, axis, width, false);
        }
        let widened = Widened::find(rhs.tensor).filter(|_| is_fixed && terms == 1);
        let widens = widened.is_some() && !is_tall;
        let mut panels = None;
        if direction == Direction::Panels {
            let axis = rhs.axis(rank - 1).expect("the right operand has the columns");
            let takes_matrices = machine.has(Capabilities::MATRICES) && (is_bfloat || terms == 4);
            let lanes = machine.lanes(self.element.bytes());
            // A weight is packed alike for any number of rows, so that all shapes share one copy.
            // Few rows then read several panels side by side.
            let packed_for = if is_fixed { usize::MAX } else { self.own(0).greatest() as usize };
            let side_by_side = is_fixed || rows <= MOST_STREAMING_ROWS;
            let width = match packed_for {
                ..=MOST_STREAMING_ROWS => lanes,
                LEAST_MATRIX_ROWS.. if takes_matrices => MATRIX_COLUMNS,
                _ if let Some(width) = machine.panel_columns.filter(|_| is_fixed) => width,
                _ => {
                    lanes
                        * machine
                            .tile(
                                packed_for,
                                rhs.tensor.size(axis).div_ceil(lanes).greatest() as usize,
                            )
                            .1
                }
            };
            if paired && is_fixed {
                rhs.tensor = narrowest(rhs.tensor);
            }
            let is_widened = widened.is_some();
            if let Some(widened) = widened {
                rhs.tensor = widened.rebuild(&|narrow| repacked(narrow, axis, width, side_by_side));
            }
            if !widens {
                let element =
                    if paired || !computed.is_float() { rhs.tensor.element() } else { computed };
                // A narrow weight stays so in memory. For many rows it is widened once in each call.
                let is_kept = is_fixed && !is_widened;
                let stored = if is_kept { rhs.tensor } else { rhs.tensor.convert(element) };
                let (packing, mut packed) =
                    pack(stored, axis, width, terms, side_by_side && !is_widened);
                if packed.element() != element && is_tall {
                    packed = packed.convert(element).stored();
                }
                (panels, rhs.tensor) = (Some(packing), packed);
            }
        }
        let across =
            if direction == Direction::Depth { groups.len() - 1 } else { rank.saturating_sub(1) };
        let op = Contract {
            lhs: lhs.loops,
            rhs: rhs.loops,
            sizes: groups.iter().map(|group| size_of(group, &self.sizes)).collect(),
            rank,
            element: self.element,
            across,
            panels,
            blocks: None,
            widens,
            knows_normality: is_bfloat,
        };
        let mut operands = vec![lhs.tensor, rhs.tensor];
        if is_bfloat {
            operands.push(bfloats::stays_normal(self.factors.each_ref().map(|f| f.tensor)));
        }
        lhs.tensor.builder.add(op, &operands)
    }
}

/// The integers that a tensor was widened from, behind any views.
fn narrowest(tensor: Tensor) -> Tensor {
    let (least, greatest) = hlo::passes::integer_bounds(tensor);
    let holds = |element: &ElementType| {
        element.integer_range().0 <= least && greatest <= element.integer_range().1
    };
    [ElementType::I8, ElementType::U8]
        .into_iter()
        .find(holds)
        .map_or(tensor, |element| converted_at_source(tensor, element))
}

fn converted_at_source(tensor: Tensor, element: ElementType) -> Tensor {
    if tensor.element() == element {
        tensor
    } else {
        mapped_at_source(tensor, &|x| x.convert(element))
    }
}

/// Maps the elements of the tensor that a chain of views and pads looks at, rather than the view.
pub fn mapped_at_source<'b>(
    tensor: Tensor<'b>,
    map: &dyn Fn(Tensor<'b>) -> Tensor<'b>,
) -> Tensor<'b> {
    let (builder, mut operands) = (tensor.builder, tensor.operands());
    match tensor.op() {
        Some(op @ Op::Pad(_)) => {
            builder.add(op, &[mapped_at_source(operands[0], map), map(operands[1])])
        }
        Some(op @ Op::Barrier(_)) if !matches!(operands[0].op(), Some(Op::Pad(_))) => {
            builder.add(op, &[map(operands[0])])
        }
        Some(op) if op.is_view() || matches!(op, Op::Barrier(_)) => {
            operands[0] = mapped_at_source(operands[0], map);
            builder.add(op, &operands)
        }
        _ => map(tensor),
    }
}
