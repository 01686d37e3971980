//! Loop nests, their remainders, and their division into tasks.

use std::ops::Range;

use hlo::Dims;

/// What becomes of the indices that do not fill a last piece. Either way, pieces of another length
/// get a second copy of the body, so no iteration tests where the axis ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// They are one short piece.
    Peel,
    /// Several pieces are one shorter, to avoid a very short one.
    Spread,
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
    pub offset: usize,
    pub count: usize,
    pub len: usize,
}

impl Level {
    pub fn new(axis: usize, step: usize) -> Self {
        Self { axis, step, tail: Tail::Peel }
    }

    pub fn spread(axis: usize, step: usize) -> Self {
        Self { axis, step, tail: Tail::Spread }
    }

    pub fn runs(self, total: usize) -> impl Iterator<Item = Run> {
        let pieces = total.div_ceil(self.step);
        let (len, count, rest) = match self.tail {
            Tail::Peel => (self.step, total / self.step, total % self.step),
            Tail::Spread => {
                let len = total.div_ceil(pieces);
                (len, total - pieces * (len - 1), len - 1)
            }
        };
        let runs = [
            Run { offset: 0, count, len },
            Run { offset: count * len, count: pieces - count, len: rest },
        ];
        runs.into_iter().filter(|run| run.count > 0)
    }

    /// The distinct shapes of the pieces that it cuts these into.
    pub fn cut(self, shapes: Vec<Dims>) -> Vec<Dims> {
        let mut pieces = Vec::new();
        for mut shape in shapes {
            for run in self.runs(shape[self.axis]) {
                shape[self.axis] = run.len;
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
    pub bounds: Vec<Range<usize>>,
    /// The outermost first.
    pub levels: Vec<Level>,
    pub tasks: Option<Tasks>,
}

impl Nest {
    pub fn shape(&self) -> Dims {
        self.bounds.iter().map(Range::len).collect()
    }

    pub fn tile_shapes(&self) -> Vec<Dims> {
        self.levels.iter().fold(vec![self.shape()], |shapes, level| level.cut(shapes))
    }
}

#[derive(Clone, Debug)]
pub struct Tasks {
    /// The number of the first among the kernel's.
    pub first: usize,
    pub division: Division,
}

/// The runs of the next level, each with the division of its pieces. With none, this is one task.
///
/// A remainder's tasks are numbered right after their neighbours, so one thread gets the data of both.
#[derive(Clone, Debug, Default)]
pub struct Division(pub Vec<(Run, Division)>);

impl Division {
    pub fn tasks(&self) -> usize {
        self.0.iter().map(|(run, each)| run.count * each.tasks()).sum::<usize>().max(1)
    }
}

/// Loops that carry totals, within a tile.
#[derive(Clone, Debug)]
pub struct Loops {
    /// The axes that they walk, and how far.
    pub bounds: Vec<(usize, Range<usize>)>,
    /// The outermost first. Each stage but the first starts from zero, and adds its sums to those of
    /// the one around it, so that no accumulator grows until the terms are lost in it.
    pub stages: Vec<Vec<Level>>,
}
