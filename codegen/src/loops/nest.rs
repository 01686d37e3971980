//! Tiles, and the loops around them.

use std::ops::Range;

use hlo::ElementType;
use hlo::ops::Binary::Add;
use indices::{Point, Terms};
use plan::schedule::{Division, Level, Loops, Nest, Run, Tasks};

use super::Writer;
use crate::kernel::{Binary, Index, Val};

/// A run of indices on one axis.
#[derive(Clone, Debug)]
pub struct Extent {
    pub start: Index,
    pub len: usize,
}

impl From<&Range<usize>> for Extent {
    fn from(range: &Range<usize>) -> Self {
        Self { start: range.start.into(), len: range.len() }
    }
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

fn piece(tile: &[Extent], axis: usize, run: Run, number: &Index) -> Tile {
    let mut tile = tile.to_vec();
    let start = (tile[axis].start.clone() + run.offset as i64).plus(number, run.len as i64);
    tile[axis] = Extent { start, len: run.len };
    tile
}

/// The body of a nest. It maps the values that the loops carry.
pub type Body<'b, 's> = dyn FnMut(&mut Writer<'s>, &[Extent], Vec<Val>) -> Vec<Val> + 'b;

impl<'s> Writer<'s> {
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
                self.nest(&piece(tile, level.axis, run, &Index::zero()), inner, carried, body)
            } else {
                let open = self.e.b.open_loop(&Index::zero(), &run.count.into(), &carried);
                let tile = piece(tile, level.axis, run, &open.counter);
                let next = self.nest(&tile, inner, open.current.clone(), body);
                self.e.b.close_loop(open, &next)
            };
        }
        carried
    }

    /// Runs `loops` on their own axes of a tile. If they have stages, they carry sums of `element`.
    pub(super) fn accumulate(
        &mut self,
        tile: &[Extent],
        loops: &Loops,
        element: ElementType,
        initial: Vec<Val>,
        body: &mut Body<'_, 's>,
    ) -> Vec<Val> {
        let mut tile = tile.to_vec();
        loops.bounds.iter().for_each(|(axis, range)| tile[*axis] = range.into());
        self.in_stages(&tile, &loops.stages, element, initial, body)
    }

    fn in_stages(
        &mut self,
        tile: &[Extent],
        stages: &[Vec<Level>],
        element: ElementType,
        initial: Vec<Val>,
        body: &mut Body<'_, 's>,
    ) -> Vec<Val> {
        if let [only] = stages {
            return self.nest(tile, only, initial, body);
        }
        let zeros = vec![self.identity(Add, element); initial.len()];
        self.nest(tile, &stages[0], initial, &mut |s, block, totals| {
            let sums = s.in_stages(block, &stages[1..], element, zeros.clone(), body);
            totals.into_iter().zip(sums).map(|(total, sum)| s.add(element, total, sum)).collect()
        })
    }

    /// Visits the tiles of a nest, or those of the tasks that the kernel is called for.
    pub(super) fn each_tile(&mut self, nest: &Nest, body: &mut dyn FnMut(&mut Self, &[Extent])) {
        let body: &mut Body = &mut |s, tile, carried| {
            body(s, tile);
            carried
        };
        let Some(Tasks { first, division }) = &nest.tasks else {
            let tile: Tile = nest.bounds.iter().map(Extent::from).collect();
            return drop(self.nest(&tile, &nest.levels, Vec::new(), body));
        };
        let bounds = [1, 2].map(|position| {
            let bound = self.e.b.parameter(position);
            let bound = self.e.b.with_constant(Binary::Add, bound, -(*first as i64));
            self.e.b.clamp_value(bound, 0, division.tasks() as i64)
        });
        self.share(nest, &[], division, bounds, body);
    }

    /// Runs the tasks between `bounds`, of those that lie in these `runs` of the first levels.
    fn share(
        &mut self,
        nest: &Nest,
        runs: &[Run],
        division: &Division,
        bounds: [Index; 2],
        body: &mut Body<'_, 's>,
    ) {
        let counts: Vec<_> = runs.iter().map(|run| run.count).collect();
        let (pieces, all) = (counts.iter().product::<usize>() as i64, division.tasks() as i64);
        let mut before = 0;
        for (run, each) in &division.0 {
            let own = (run.count * each.tasks()) as i64;
            let bounds = bounds.clone().map(|bound| {
                if own == all {
                    return bound;
                }
                let whole = match pieces {
                    1 => Index::zero(),
                    _ => self.e.b.divide(&bound, all, 1).expect("a bound is uniform"),
                };
                let rest = self.e.b.clamp(&(bound.plus(&whole, -all) + -before), 0, own);
                self.e.b.clamp(&rest.plus(&whole, own), 0, own * pieces)
            });
            self.share(nest, &[runs, &[*run]].concat(), each, bounds, body);
            before += own;
        }
        if !division.0.is_empty() {
            return;
        }
        let open = self.e.b.open_loop(&bounds[0], &bounds[1], &[]);
        let numbers =
            self.e.b.delinearize(&open.counter, &counts, 1).expect("a counter is uniform");
        let mut tile: Tile = nest.bounds.iter().map(Extent::from).collect();
        for ((level, &run), number) in nest.levels.iter().zip(runs).zip(&numbers) {
            tile = piece(&tile, level.axis, run, number);
        }
        self.nest(&tile, &nest.levels[runs.len()..], Vec::new(), body);
        self.e.b.close_loop(open, &[]);
    }
}
