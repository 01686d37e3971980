//! Loop nests, their remainders, and their division into tasks.

use std::ops::Range;

use hlo::{Dim, Sizes};

/// What becomes of the indices that do not fill a last piece. Pieces of another length get a copy of
/// the body, so no iteration tests where the axis ends. All but the first two are for open lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// They are one short piece.
    Peel,
    /// Several pieces are one shorter, to avoid a very short one.
    Spread,
    /// The last piece is as long as what is left. Further loops must cut it.
    Clip,
    /// They are pieces of 4, 2, 1 and so on, each of which is there or not.
    Halve,
    /// They are pieces of this length, of which the whole is a multiple.
    Steps(usize),
    /// They are vectors of so many lanes, and the last one is masked.
    Mask(usize),
}

/// A loop that cuts the current extent of an axis into pieces.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub axis: usize,
    pub step: usize,
    pub tail: Tail,
}

/// `count` pieces of `len`, from `offset` on.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub offset: Dim,
    pub count: Dim,
    pub len: usize,
    pub last: Last,
}

/// The last piece of a run.
#[derive(Clone, Copy, Debug)]
pub enum Last {
    Whole,
    /// It ends where the run has covered so many indices.
    Clipped(Dim),
    /// As that, but it counts as whole, and a mask leaves out the lanes past the end.
    Masked(Dim),
}

impl Run {
    /// A size that stands for that of each piece.
    pub fn any_len(self) -> Dim {
        match self.last {
            Last::Clipped(_) => Dim::counter(0, (self.len - 1).into()) + 1,
            _ => self.len.into(),
        }
    }
}

/// The length of a range of indices.
pub fn span(range: &Range<Dim>) -> Dim {
    range.end - range.start
}

impl Level {
    pub fn new(axis: usize, step: usize) -> Self {
        Self { axis, step, tail: Tail::Peel }
    }

    pub fn spread(axis: usize, step: usize) -> Self {
        Self { axis, step, tail: Tail::Spread }
    }

    pub fn runs(self, total: Dim) -> Vec<Run> {
        let (mut runs, mut offset) = (Vec::new(), Dim::ZERO);
        let mut take = |len: usize, count: Option<Dim>, last: fn(Dim) -> Last| {
            let (rest, count) = (total - offset, count.unwrap_or((total - offset) / len));
            let last = if len == 0 || rest.is_multiple_of(len) { Last::Whole } else { last(rest) };
            runs.extend((!count.is_at_most(0)).then_some(Run { offset, count, len, last }));
            offset += count * len;
        };
        let (step, whole) = (self.step, |_| Last::Whole);
        match (total.fixed(), self.tail) {
            (Some(0), _) => {}
            (Some(total), Tail::Spread) => {
                let (pieces, len) = (total.div_ceil(step), total.div_ceil(total.div_ceil(step)));
                let count = total - pieces * (len - 1);
                take(len, Some(count.into()), whole);
                take(len - 1, Some((pieces - count).into()), whole);
            }
            (Some(total), _) => {
                take(step, None, whole);
                take(total % step, Some((total % step).min(1).into()), whole);
            }
            (None, Tail::Clip) => take(step, Some(total.div_ceil(step)), Last::Clipped),
            (None, Tail::Halve) => {
                take(step, None, whole);
                (0..step.next_power_of_two().ilog2())
                    .rev()
                    .for_each(|bit| take(1 << bit, None, whole));
            }
            (None, Tail::Mask(lanes)) => {
                take(step, None, whole);
                take(lanes, Some((total % step).div_ceil(lanes)), Last::Masked);
            }
            (None, tail) => {
                take(step, None, whole);
                take(if let Tail::Steps(len) = tail { len } else { 1 }, None, whole);
            }
        }
        runs
    }

    /// The distinct shapes of the pieces that it cuts these into.
    pub fn cut(self, shapes: Vec<Sizes>) -> Vec<Sizes> {
        let mut pieces = Vec::new();
        for mut shape in shapes {
            for run in self.runs(shape[self.axis]) {
                shape[self.axis] = run.any_len();
                if !pieces.contains(&shape) {
                    pieces.push(shape.clone());
                }
            }
        }
        pieces
    }
}

/// Loops whose iterations are independent. What the innermost leaves is a tile.
#[derive(Clone, Debug)]
pub struct Nest {
    pub bounds: Vec<Range<Dim>>,
    /// The outermost first.
    pub levels: Vec<Level>,
    pub tasks: Option<Tasks>,
    /// 1 for the sizes at which the nest runs, and 0 where another does its work.
    pub is_chosen: Dim,
}

impl Nest {
    pub fn shape(&self) -> Sizes {
        self.bounds.iter().map(span).collect()
    }

    pub fn tile_shapes(&self) -> Vec<Sizes> {
        self.levels.iter().fold(vec![self.shape()], |shapes, level| level.cut(shapes))
    }
}

#[derive(Clone, Debug)]
pub struct Tasks {
    /// The number of the first among the kernel's.
    pub first: Dim,
    pub division: Division,
}

/// The runs of the next level, each with the division of its pieces. With none, this is one task.
///
/// A remainder's tasks are numbered right after their neighbours, so one thread gets the data of both.
#[derive(Clone, Debug, Default)]
pub struct Division(pub Vec<(Run, Division)>);

impl Division {
    pub fn tasks(&self) -> Dim {
        if self.0.is_empty() {
            Dim::ONE
        } else {
            self.0.iter().map(|(run, each)| run.count * each.tasks()).sum()
        }
    }
}

/// Loops that carry totals, within a tile.
#[derive(Clone, Debug)]
pub struct Loops {
    /// The axes that they walk, and how far.
    pub bounds: Vec<(usize, Range<Dim>)>,
    /// The outermost first. Each stage but the first starts from zero, and adds its sums to those of
    /// the one around it, so that no accumulator grows until the terms are lost in it.
    pub stages: Vec<Vec<Level>>,
}
