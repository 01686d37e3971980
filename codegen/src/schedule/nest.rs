//! Loop nests. Shapes are static, so a remainder is a second copy of the body and never a test.

use super::Schedule;
use crate::element::Point;
use crate::kernel::{Binary, Index, Val};

/// More tasks than this would not balance the threads any better.
const ENOUGH_TASKS: usize = 64;

/// A run of indices on one axis.
#[derive(Clone, Debug)]
pub struct Extent {
    pub start: Index,
    pub len: usize,
}

/// An extent for each axis.
pub type Tile = Vec<Extent>;

pub fn whole(dims: &[usize]) -> Tile {
    dims.iter().map(|&len| Extent { start: Index::zero(), len }).collect()
}

pub fn starts(tile: &[Extent]) -> Vec<Index> {
    tile.iter().map(|extent| extent.start.clone()).collect()
}

/// The indices at which each vector of a tile starts, row by row, and how many lanes it has.
pub fn vectors(tile: &[Extent], axis: Option<usize>, lanes: usize) -> Vec<(Vec<Index>, usize)> {
    let mut all = vec![(starts(tile), 1)];
    for walked in (0..tile.len()).filter(|&other| Some(other) != axis).chain(axis) {
        let (len, step) = (tile[walked].len, if Some(walked) == axis { lanes } else { 1 });
        let along = |(indices, _): (Vec<Index>, usize)| {
            (0..len).step_by(step).map(move |offset| {
                let (mut indices, count) = (indices.clone(), step.min(len - offset));
                indices[walked].constant += offset as i64;
                indices[walked].lane = i64::from(count > 1);
                (indices, count)
            })
        };
        all = all.into_iter().flat_map(along).collect();
    }
    all
}

pub fn points(dims: &[usize], tile: &[Extent], axis: Option<usize>, lanes: usize) -> Vec<Point> {
    vectors(tile, axis, lanes)
        .into_iter()
        .map(|(indices, count)| Point::new(dims, indices, count))
        .collect()
}

/// A loop that cuts the current extent of an axis into pieces.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    axis: usize,
    step: usize,
    /// Spreads a remainder over several pieces that are one shorter, to avoid a very short one.
    is_even: bool,
}

/// `count` pieces of `len`, from `offset` on.
#[derive(Clone, Copy)]
struct Run {
    offset: usize,
    count: usize,
    len: usize,
}

impl Level {
    pub fn new(axis: usize, step: usize) -> Self {
        Self { axis, step, is_even: false }
    }

    pub fn even(axis: usize, step: usize) -> Self {
        Self { axis, step, is_even: true }
    }

    /// The level whose pieces are `count` of this one's.
    pub fn times(self, count: usize) -> Self {
        Self::new(self.axis, self.step * count)
    }

    pub fn steps(self, tile: &[Extent]) -> usize {
        tile[self.axis].len.div_ceil(self.step)
    }

    fn runs(self, total: usize) -> impl Iterator<Item = Run> {
        let pieces = total.div_ceil(self.step);
        let (len, count, rest) = if self.is_even {
            let len = total.div_ceil(pieces);
            (len, total - pieces * (len - 1), len - 1)
        } else {
            (self.step, total / self.step, total % self.step)
        };
        let runs = [
            Run { offset: 0, count, len },
            Run { offset: count * len, count: pieces - count, len: rest },
        ];
        runs.into_iter().filter(|run| run.count > 0)
    }

    fn piece(self, tile: &[Extent], run: Run, number: &Index) -> Tile {
        let mut tile = tile.to_vec();
        let start =
            (tile[self.axis].start.clone() + run.offset as i64).plus(number, run.len as i64);
        tile[self.axis] = Extent { start, len: run.len };
        tile
    }
}

/// The body of a nest. It maps the values that the loops carry.
pub type Body<'b, 's> = dyn FnMut(&mut Schedule<'s>, &[Extent], Vec<Val>) -> Vec<Val> + 'b;

impl<'s> Schedule<'s> {
    pub(super) fn nest(
        &mut self,
        tile: &[Extent],
        levels: &[Level],
        mut carried: Vec<Val>,
        body: &mut Body<'_, 's>,
    ) -> Vec<Val> {
        let Some((level, inner)) = levels.split_first() else { return body(self, tile, carried) };
        for run in level.runs(tile[level.axis].len) {
            carried = if run.count == 1 {
                self.nest(&level.piece(tile, run, &Index::zero()), inner, carried, body)
            } else {
                let open = self.e.b.open_loop(&Index::zero(), &run.count.into(), &carried);
                let next = self.nest(
                    &level.piece(tile, run, &open.counter),
                    inner,
                    open.current.clone(),
                    body,
                );
                self.e.b.close_loop(open, &next)
            };
        }
        carried
    }

    /// A nest of independent iterations. Up to `shared` outer levels become the kernel's tasks.
    pub(super) fn outer_nest(
        &mut self,
        tile: &[Extent],
        levels: &[Level],
        shared: usize,
        body: &mut dyn FnMut(&mut Self, &[Extent]),
    ) {
        let body: &mut Body = &mut |s, tile, carried| {
            body(s, tile);
            carried
        };
        let Some(first) = self.tasks else {
            return drop(self.nest(tile, levels, Vec::new(), body));
        };
        let mut shares = Shares { tile, levels, shared, runs: Vec::new() };
        let count = shares.tasks();
        self.tasks = Some(first + count);
        let bounds = [1, 2].map(|position| {
            let bound = self.e.b.parameter(position);
            let bound = self.e.b.with_constant(Binary::Add, bound, -(first as i64));
            self.e.b.clamp_value(bound, 0, count as i64)
        });
        self.share(&mut shares, bounds, body);
    }

    /// Runs the tasks between `bounds`, in a loop for each combination of runs. A remainder's tasks
    /// are numbered right after their neighbours, so that one thread gets the data of both.
    fn share(&mut self, shares: &mut Shares, bounds: [Index; 2], body: &mut Body<'_, 's>) {
        let (pieces, next) = (shares.pieces(), shares.next_runs());
        let (all, mut before) = ((shares.tasks() / pieces) as i64, 0);
        for &run in &next {
            shares.runs.push(run);
            let own = (shares.tasks() / pieces) as i64;
            let bounds = bounds.clone().map(|bound| {
                if own == all {
                    return bound;
                }
                let whole = match pieces {
                    1 => Index::zero(),
                    _ => self.e.b.divide(&bound, all, 1).expect("a bound is uniform"),
                };
                let rest = self.e.b.clamp(&(bound.plus(&whole, -all) + -before), 0, own);
                self.e.b.clamp(&rest.plus(&whole, own), 0, own * pieces as i64)
            });
            self.share(shares, bounds, body);
            shares.runs.pop();
            before += own;
        }
        if !next.is_empty() {
            return;
        }
        let Shares { tile, levels, runs, .. } = shares;
        let counts: Vec<_> = runs.iter().map(|run| run.count).collect();
        let open = self.e.b.open_loop(&bounds[0], &bounds[1], &[]);
        let numbers =
            self.e.b.delinearize(&open.counter, &counts, 1).expect("a counter is uniform");
        let tile = levels
            .iter()
            .zip(&*runs)
            .zip(&numbers)
            .fold(tile.to_vec(), |tile, ((level, &run), number)| level.piece(&tile, run, number));
        self.nest(&tile, &levels[runs.len()..], Vec::new(), body);
        self.e.b.close_loop(open, &[]);
    }
}

/// The part of a nest that lies in one run of each of its first levels.
struct Shares<'n> {
    tile: &'n [Extent],
    levels: &'n [Level],
    /// How many levels may be cut into tasks.
    shared: usize,
    runs: Vec<Run>,
}

impl Shares<'_> {
    fn pieces(&self) -> usize {
        self.runs.iter().map(|run| run.count).product()
    }

    /// The runs of the next level, unless each piece is one task.
    fn next_runs(&self) -> Vec<Run> {
        let next = self.levels[..self.shared].get(self.runs.len());
        let Some(level) = next.filter(|_| self.pieces() < ENOUGH_TASKS) else { return Vec::new() };
        let earlier =
            self.levels.iter().zip(&self.runs).rfind(|(outer, _)| outer.axis == level.axis);
        level.runs(earlier.map_or(self.tile[level.axis].len, |(_, run)| run.len)).collect()
    }

    fn tasks(&mut self) -> usize {
        let in_run = |shares: &mut Self, run| {
            shares.runs.push(run);
            let tasks = shares.tasks();
            shares.runs.pop();
            tasks
        };
        match &self.next_runs()[..] {
            [] => self.pieces(),
            runs => runs.iter().map(|&run| in_run(self, run)).sum(),
        }
    }
}
