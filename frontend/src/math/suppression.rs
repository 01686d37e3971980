//! Non-maximum suppression: boxes are picked in the order of their scores, unless they overlap an
//! earlier pick. Of equal scores the first goes first. Results are padded, and come with their count.

use hlo::ElementType::{F32, I32, I64};
use hlo::ops::{Binary, Padding, TopK};
use hlo::{Dim, Result, Shape, Tensor};

use super::indexing::{gather_nd, never_empty, positions, scatter_rows, take};
use super::loops::{for_each, repeat_while};
use super::sizes::at_most;
use super::statistics::position_of;

/// The candidates of one round. `top_k` takes time in the square of it.
const ROUND: usize = 32;
/// Drawing a candidate costs as much as comparing so many with a round of picks.
const DRAWING_COST: usize = 16;
/// The key of a box that is no candidate.
const GONE: i32 = i32::MIN;

#[derive(Clone, Copy)]
pub enum Overlap<'b> {
    /// The intersection over the union of `[boxes, 4]`, or of `[classes, boxes, 4]`. A box is any
    /// two opposite corners.
    Boxes(Tensor<'b>),
    /// For each box, its overlap with each that may have been picked.
    Given(Tensor<'b>),
}

#[derive(Clone, Copy)]
pub struct Suppression<'b> {
    pub overlap: Overlap<'b>,
    /// A scalar. An overlap above it drops a box.
    pub limit: Tensor<'b>,
    /// Whether an overlap that equals the limit does so too.
    pub is_inclusive: bool,
    /// An integer scalar: how many may be picked.
    pub most: Tensor<'b>,
    /// The length of the results, and so another limit on the picks.
    pub capacity: Dim,
}

pub struct Picked<'b> {
    /// In i32, and 0 beyond the count.
    pub positions: Tensor<'b>,
    /// In i32.
    pub count: Tensor<'b>,
}

/// The least and the greatest coordinates for each of the two axes, of boxes with these four columns.
fn extents<'b>(column: impl Fn(usize) -> Tensor<'b>) -> [[Tensor<'b>; 2]; 2] {
    [0, 1].map(|axis| {
        let [a, b] = [axis, axis + 2].map(&column);
        [a.min(b), a.max(b)]
    })
}

fn intersection_over_union<'b>(a: [[Tensor<'b>; 2]; 2], b: [[Tensor<'b>; 2]; 2]) -> Tensor<'b> {
    let area = |[y, x]: [[Tensor<'b>; 2]; 2]| (y[1] - y[0]) * (x[1] - x[0]);
    // Choosing is quicker than `min` and `max`, which must care for NaN and the two zeros.
    let [height, width] = [0, 1].map(|axis| {
        let ([a_low, a_high], [b_low, b_high]) = (a[axis], b[axis]);
        a_high.lt(b_high).select(a_high, b_high) - a_low.gt(b_low).select(a_low, b_low)
    });
    let shared = height * width;
    (height.gt(0) & shared.gt(0)).select(shared / (area(a) + area(b) - shared), 0)
}

/// Integers in the order of the scores, with the two zeros equal.
fn keys<'b>(scores: Tensor<'b>, is_candidate: Tensor<'b>) -> Tensor<'b> {
    let scores = scores.convert(F32);
    let bits = scores.eq(0).select(0, scores).bitcast(I32);
    is_candidate.select(bits ^ ((bits >> 31) & i32::MAX), GONE)
}

fn exceeds<'b>(overlap: Tensor<'b>, limit: Tensor<'b>, is_inclusive: bool) -> Tensor<'b> {
    if is_inclusive { overlap.ge(limit) } else { overlap.gt(limit) }
}

/// A count that may be data, as an i32 up to `bound`.
fn count_within(count: Tensor, bound: Dim) -> Tensor {
    count.to_scalar().convert(I64).clamp(0, bound).convert(I32)
}

/// What loops know of a suppression beside its tensors. A candidate's number is `class * boxes + box`.
#[derive(Clone, Copy)]
struct Candidates {
    classes: Dim,
    boxes: Dim,
    is_given: bool,
    shares_boxes: bool,
    is_inclusive: bool,
}

impl Candidates {
    fn class(self, numbers: Tensor) -> Tensor {
        numbers / self.boxes.max(1)
    }

    fn share_class<'b>(self, later: Tensor<'b>, earlier: Tensor<'b>) -> Tensor<'b> {
        self.class(later).insert_axis(1).eq(self.class(earlier))
    }

    /// For each of the later candidates, whether each of the earlier would drop it.
    fn conflicts<'b>(
        self,
        [table, limit]: [Tensor<'b>; 2],
        later: Tensor<'b>,
        earlier: Tensor<'b>,
    ) -> Result<Tensor<'b>> {
        let is_shared = self.shares_boxes && self.classes != 1;
        let [rows, columns] =
            [later, earlier].map(|x| if is_shared { x % self.boxes.max(1) } else { x });
        let overlap = if self.is_given {
            let dims = [later.count(), earlier.count()];
            let pairs = [rows.broadcast(&dims, &[0]), columns.broadcast(&dims, &[1])];
            gather_nd(table, table.builder.stack(&pairs, 2))?
        } else {
            // Each coordinate is gathered on its own, so that vectors load it as it lies.
            let flat = table.reshape(&[table.count()]);
            let [own, other] = [rows.insert_axis(1), columns]
                .map(|rows| extents(|column| take(flat, 0, rows * 4 + column)));
            intersection_over_union(own, other)
        };
        let conflicts = exceeds(overlap, limit, self.is_inclusive);
        Ok(if self.classes == 1 { conflicts } else { conflicts & self.share_class(later, earlier) })
    }

    /// Clears `is_left` for the candidates that one of the picks in `from..to` drops.
    fn survivors<'b>(
        self,
        [table, limit]: [Tensor<'b>; 2],
        [numbers, is_left]: [Tensor<'b>; 2],
        [picks, from, to]: [Tensor<'b>; 3],
    ) -> Result<Tensor<'b>> {
        let [_, is_left] = repeat_while(
            [from, is_left],
            [table, limit, numbers, picks, to],
            |[from, _], [.., to]| from.lt(to),
            |[from, is_left], [table, limit, numbers, picks, to]| {
                let places = (from + from.builder.iota(Shape::new(I32, &[ROUND]), 0)).min(to - 1);
                let conflicts = self.conflicts([table, limit], numbers, take(picks, 0, places))?;
                Ok([from + ROUND, is_left & !conflicts.any(&[1])])
            },
        )?;
        Ok(is_left)
    }
}

/// Which of some ordered candidates stay, given what each conflicts with among those before it. Each
/// step settles at least one more, and few chains of conflicts are long.
fn settled<'b>(is_left: Tensor<'b>, conflicts: Tensor<'b>) -> Result<Tensor<'b>> {
    let [stays, _] = repeat_while(
        [is_left, is_left.any(&[0])],
        [is_left, conflicts],
        |[_, has_changed], _| has_changed,
        |[stays, _], [is_left, conflicts]| {
            let next = is_left & !(conflicts & stays).any(&[1]);
            Ok([next, next.ne(stays).any(&[0])])
        },
    )?;
    Ok(stays)
}

impl<'b> Suppression<'b> {
    /// Picks among the boxes whose element of the vector `is_candidate` is true.
    pub fn pick(&self, scores: Tensor<'b>, is_candidate: Tensor<'b>) -> Result<Picked<'b>> {
        self.pick_among_classes(scores.insert_axis(0), is_candidate.insert_axis(0), self.most)
    }

    /// Picks the best of `[classes, boxes]`, by their row-major positions. Only boxes of one class
    /// drop each other, and each class has at most `most_of_each`.
    ///
    /// A round draws the best candidates that are left, and compares only those with the picks, so
    /// that most boxes are never looked at. Once the draws that came to nothing have cost as much as
    /// comparing all candidates would, that is done.
    pub fn pick_among_classes(
        &self,
        scores: Tensor<'b>,
        is_candidate: Tensor<'b>,
        most_of_each: Tensor<'b>,
    ) -> Result<Picked<'b>> {
        let (builder, all, capacity) = (scores.builder, scores.count(), self.capacity);
        let (zero, length) = (builder.integer(I32, 0), all.max(ROUND));
        if all == 0 || capacity == 0 {
            let positions = builder.zeros(Shape::new(I32, &[capacity]));
            return Ok(Picked { positions, count: zero });
        }
        at_most(builder, all, 1 << 29, || "there may be at most 2^29 scores".into())?;
        let (table, is_given, shares_boxes) = match self.overlap {
            Overlap::Boxes(x) => (x.reshape(&[x.count() / 4, 4.into()]), false, x.rank() == 2),
            Overlap::Given(x) => (x, true, true),
        };
        let (classes, boxes, is_inclusive) = (scores.size(0), scores.size(1), self.is_inclusive);
        let candidates = Candidates { classes, boxes, is_given, shares_boxes, is_inclusive };
        let most_of_each = count_within(most_of_each, boxes);
        let most = count_within(self.most, capacity.min(all)).min(most_of_each * classes);

        let left = keys(scores, is_candidate).reshape(&[all]);

        let left = left.pad(GONE, &[Padding::edges(0, length - all)]);
        let [picks, totals] =
            [capacity, classes].map(|size| builder.zeros(Shape::new(I32, &[size.max(1)])));
        let [table, limit] = [
            if is_given { table.padded_to(&[boxes.max(1); 2]) } else { never_empty(table) },
            self.limit.to_scalar(),
        ]
        .map(|x| x.convert(F32));
        let [count, _, picks, ..] = repeat_while(
            [zero, is_candidate.any(&[0, 1]), picks, totals, left, zero, zero],
            [table, limit, most_of_each, most],
            |[count, has_more, ..], [.., most]| count.lt(most) & has_more,
            |[count, _, picks, mut totals, left, swept, wasted],
             [table, limit, most_of_each, most]| {
                let (builder, rule) = (left.builder, [table, limit]);
                let best = builder.try_add(TopK { k: ROUND }, &[left])?;
                let (drawn, is_left) = (best[1], best[0].ne(GONE));
                let has_more = best[0].index_axis(0, ROUND - 1).ne(GONE);
                let left = scatter_rows(left, drawn, builder.integer(I32, GONE.into()), None)?;

                let is_left =
                    candidates.survivors(rule, [drawn, is_left], [picks, swept, count])?;
                let precedes = positions(drawn, 0).lt(positions(drawn, 0).insert_axis(1));
                let mut stays =
                    settled(is_left, candidates.conflicts(rule, drawn, drawn)? & precedes)?;
                let how_many = |mask| Tensor::convert(mask, I32).sum(&[1]);
                if classes != 1 {
                    let class = candidates.class(drawn);
                    let before = how_many(precedes & stays & candidates.share_class(drawn, drawn));
                    stays = stays & (take(totals, 0, class) + before).lt(most_of_each);
                    totals = scatter_rows(totals, class, stays.convert(I32), Some(Binary::Add))?;
                }
                let places = count + how_many(precedes & stays);
                let places = (stays & places.lt(most)).select(places, -1);
                let picks = scatter_rows(picks, places, drawn, None)?;
                let gained = stays.convert(I32).sum(&[0]);
                let count = (count + gained).min(most);

                let [swept, wasted, left] = repeat_while(
                    [swept, wasted + ROUND - gained, left],
                    [table, limit, picks, totals, most_of_each, has_more & count.lt(most), count],
                    |[swept, wasted, _], [.., goes_on, count]| {
                        let cost = ((count - swept) / ROUND + 1).convert(I64) * length;
                        goes_on & (wasted.convert(I64) * DRAWING_COST).ge(cost)
                    },
                    |[swept, wasted, left],
                     [table, limit, picks, totals, most_of_each, _, count]| {
                        // Numbers that did not depend on the loop would have their boxes gathered in every call.
                        let mut is_left = left.ne(GONE);
                        let numbers = is_left.select(positions(left, 0), 0);
                        if classes != 1 {
                            let own = take(totals, 0, candidates.class(numbers));
                            is_left = is_left & own.lt(most_of_each);
                        }
                        let range = [picks, swept, count];
                        let stays =
                            candidates.survivors([table, limit], [numbers, is_left], range)?;
                        Ok([count, wasted.full_like(0), stays.select(left, GONE)])
                    },
                )?;
                Ok([count, has_more, picks, totals, left, swept, wasted])
            },
        )?;
        Ok(Picked { positions: picks.cropped(&[capacity]), count })
    }

    /// As [`Self::pick`] for each row of `[batch, classes, boxes]`, where the boxes are
    /// `[batch, boxes, 4]`. The positions are `[batch, classes, capacity]`, and the counts `[batch, classes]`.
    pub fn pick_in_each_class(
        &self,
        scores: Tensor<'b>,
        is_candidate: Tensor<'b>,
    ) -> Result<Picked<'b>> {
        let (Overlap::Boxes(boxes) | Overlap::Given(boxes)) = self.overlap;
        let Self { is_inclusive, capacity, .. } = *self;
        let [positions, count] = for_each(
            [scores, is_candidate, boxes],
            [self.limit, self.most],
            |[scores, is_candidate, boxes], [limit, most]| {
                for_each(
                    [scores, is_candidate],
                    [boxes, limit, most],
                    |[scores, is_candidate], [boxes, limit, most]| {
                        let overlap = Overlap::Boxes(boxes);
                        let own = Suppression { overlap, limit, is_inclusive, most, capacity };
                        own.pick(scores, is_candidate).map(|own| [own.positions, own.count])
                    },
                )
            },
        )?;
        Ok(Picked { positions, count })
    }

    /// Each pick also multiplies the other scores by `exp(-overlap² / 2 sigma)`, unless `sigma` is 0.
    /// A box is a candidate while its score is above `threshold`. Also returns the picks' last scores.
    pub fn pick_softly(
        &self,
        scores: Tensor<'b>,
        [threshold, sigma]: [Tensor<'b>; 2],
    ) -> Result<(Picked<'b>, Tensor<'b>)> {
        let (Overlap::Boxes(boxes) | Overlap::Given(boxes)) = self.overlap;
        let (builder, is_inclusive) = (scores.builder, self.is_inclusive);
        let [limit, threshold, sigma] =
            [self.limit, threshold, sigma].map(|x| x.to_scalar().convert(F32));
        let most = count_within(self.most, self.capacity.min(scores.count()));
        let [scores, boxes] = [scores, boxes].map(|x| x.convert(F32));
        let left = keys(scores, scores.gt(threshold));
        let left = left.pad(GONE, &[Padding::edges(0, left.count().max(1) - left.count())]);
        let [[top, bottom], [start, end]] =
            extents(|column| never_empty(boxes).index_axis(1, column));
        let [picks, finals] =
            [I32, F32].map(|element| builder.zeros(Shape::new(element, &[self.capacity.max(1)])));
        let rate = sigma.gt(0).select(-0.5 / sigma, 0);
        let [count, _, picks, finals, ..] = repeat_while(
            [most.full_like(0), left.reduce_max(&[0]), picks, finals, left, never_empty(scores)],
            [top, bottom, start, end, limit, threshold, rate, most],
            |[count, best, ..], [.., most]| count.lt(most) & best.ne(GONE),
            |[count, _, picks, finals, left, scores],
             [top, bottom, start, end, limit, threshold, rate, _]| {
                let place = position_of(left, Binary::Maximum, 0).convert(I32);
                let own = |x| Tensor::dynamic_slice(x, &[place], &[1]);
                let picks = picks.dynamic_update_slice(place.reshape(&[1]), &[count]);
                let finals = finals.dynamic_update_slice(own(scores), &[count]);
                let all = [[top, bottom], [start, end]];
                let overlap = intersection_over_union(all, all.map(|pair| pair.map(own)));
                let scores = scores * (rate * overlap * overlap).exp();
                let stays = scores.gt(threshold)
                    & !exceeds(overlap, limit, is_inclusive)
                    & positions(left, 0).convert(I32).ne(place);
                // A negative score grows, but the frameworks' queues keep its box in its place.
                let left = left.min(keys(scores, stays));
                Ok([count + 1, left.reduce_max(&[0]), picks, finals, left, scores])
            },
        )?;
        let [positions, finals] = [picks, finals].map(|x| x.cropped(&[self.capacity]));
        Ok((Picked { positions, count }, finals))
    }
}

impl<'b> Picked<'b> {
    /// The rows of `x` at some positions, one for each pick, and zeros beyond the count.
    pub fn rows(&self, x: Tensor<'b>, places: Tensor<'b>) -> Tensor<'b> {
        self.zeroed(take(never_empty(x), 0, places))
    }

    /// The boxes, scores and f32 classes that [`Suppression::pick_among_classes`] has picked.
    pub fn detections(&self, boxes: Tensor<'b>, scores: Tensor<'b>) -> [Tensor<'b>; 3] {
        let (places, count) = (self.positions, scores.size(1).max(1));
        let rows = if boxes.rank() == 2 { places % count } else { places };
        // Callers have the scores transposed, and this undoes that.
        let by_box = scores.transpose(&[1, 0]).reshape(&[scores.count()]);
        [
            self.rows(boxes.reshape(&[boxes.count() / 4, 4.into()]), rows),
            self.rows(by_box, places % count * scores.size(0) + places / count),
            (places / count).convert(F32),
        ]
    }

    /// With zeros in the rows beyond the count.
    pub fn zeroed(&self, x: Tensor<'b>) -> Tensor<'b> {
        positions(self.positions, 0).lt(self.count).broadcast(&x.sizes(), &[0]).select(x, 0)
    }
}
