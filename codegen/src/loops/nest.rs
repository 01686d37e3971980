//! Tiles, and the loops around them.

use std::ops::Range;

use hlo::ops::Binary::Add;
use hlo::{Dim, ElementType};
use indices::{Point, Terms};
use plan::schedule::{Division, Last, Level, Loops, Nest, Run, Tasks, span};

use super::Writer;
use crate::kernel::{Binary, Index, Val};

/// A run of indices on one axis.
#[derive(Clone, Debug)]
pub struct Extent {
    pub start: Index,
    pub len: Dim,
}

impl Extent {
    pub fn at(start: Index) -> Self {
        Self { start, len: Dim::ONE }
    }

    /// The length on an axis of a tile, which its loops have made a number.
    pub fn width(&self) -> usize {
        self.len.number()
    }
}

impl From<&Range<Dim>> for Extent {
    fn from(range: &Range<Dim>) -> Self {
        Self { start: range.start.into(), len: span(range) }
    }
}

/// An extent for each axis.
pub type Tile = Vec<Extent>;

pub fn whole(dims: &[Dim]) -> Tile {
    dims.iter().map(|&len| Extent { start: Index::zero(), len }).collect()
}

pub fn starts(tile: &[Extent]) -> Vec<Index> {
    tile.iter().map(|extent| extent.start.clone()).collect()
}

/// The indices at which each vector of a tile starts, row by row, and how many lanes it has.
pub fn vectors(tile: &[Extent], axis: Option<usize>, lanes: usize) -> Vec<(Vec<Index>, usize)> {
    let mut all = vec![(starts(tile), 1)];
    for walked in (0..tile.len()).filter(|&other| Some(other) != axis).chain(axis) {
        let (len, step) = (tile[walked].width(), if Some(walked) == axis { lanes } else { 1 });
        let along = |(indices, _): (Vec<Index>, usize)| {
            (0..len).step_by(step).map(move |offset| {
                let (mut indices, count) = (indices.clone(), step.min(len - offset));
                indices[walked].constant += offset;
                indices[walked].lane = i64::from(count > 1).into();
                (indices, count)
            })
        };
        all = all.into_iter().flat_map(along).collect();
    }
    all
}

pub fn points(dims: &[Dim], tile: &[Extent], axis: Option<usize>, lanes: usize) -> Vec<Point> {
    vectors(tile, axis, lanes)
        .into_iter()
        .map(|(indices, count)| Point::new(dims, indices, count))
        .collect()
}

/// The body of a nest. It maps the values that the loops carry.
pub type Body<'b, 's> = dyn FnMut(&mut Writer<'s>, &[Extent], Vec<Val>) -> Vec<Val> + 'b;

impl<'s> Writer<'s> {
    /// Runs `inner` on the piece of a run that has this number.
    fn in_piece<T>(
        &mut self,
        tile: &[Extent],
        axis: usize,
        run: Run,
        number: &Index,
        inner: impl FnOnce(&mut Self, &[Extent]) -> T,
    ) -> T {
        let (mut tile, mut len, mut number) = (tile.to_vec(), Dim::from(run.len), number.clone());
        if let Last::Clipped(total) | Last::Masked(total) = run.last {
            let counter = self.e.b.as_size(&number, run.count - 1);
            (len, number) = ((total - counter * run.len).min(run.len), counter.into());
        }
        tile[axis] =
            Extent { start: (tile[axis].start.clone() + run.offset).plus(&number, run.len), len };
        let Last::Masked(_) = run.last else { return inner(self, &tile) };
        tile[axis].len = run.len.into();
        let outer = self.e.b.set_active_lanes(Some(len));
        let result = inner(self, &tile);
        self.e.b.set_active_lanes(outer);
        result
    }

    /// Runs `body` if there is any element on these axes. Their loops may then hoist any load.
    pub(super) fn unless_empty(
        &mut self,
        lens: impl Iterator<Item = Dim>,
        body: impl FnOnce(&mut Self),
    ) {
        let len: Dim = lens.filter(|len| !len.is_at_least(1)).product();
        let open = (len != 1).then(|| self.e.b.open_unless_zero(len, &[]));
        body(self);
        open.into_iter().for_each(|open| drop(self.e.b.close_loop(open, &[])));
    }

    pub(super) fn nest(
        &mut self,
        tile: &[Extent],
        levels: &[Level],
        mut carried: Vec<Val>,
        body: &mut Body<'_, 's>,
    ) -> Vec<Val> {
        let Some((level, inner)) = levels.split_first() else { return body(self, tile, carried) };
        for run in level.runs(tile[level.axis].len) {
            let open = match run.count {
                Dim::ONE => None,
                // A remainder may be empty, and then there is no element for what would rise out of it.
                count if count.is_open() && (run.offset != 0 || count.is_at_most(1)) => {
                    Some(self.e.b.open_guarded_loop(count, &carried))
                }
                count => Some(self.e.b.open_loop(&Index::zero(), &count.into(), &carried)),
            };
            let (number, current) = open.as_ref().map_or((Index::zero(), carried), |open| {
                (open.counter.clone(), open.current.clone())
            });
            let next = self.in_piece(tile, level.axis, run, &number, |s, tile| {
                s.nest(tile, inner, current, body)
            });
            carried = match open {
                Some(open) => self.e.b.close_loop(open, &next),
                None => next,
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
        let mut axes = Vec::from_iter(nest.levels.iter().map(|level| level.axis));
        axes.sort_unstable();
        axes.dedup();
        self.unless_empty(
            axes.into_iter().map(|axis| span(&nest.bounds[axis])).chain([nest.is_chosen]),
            |s| {
                let tile: Tile = nest.bounds.iter().map(Extent::from).collect();
                let Some(Tasks { first, division }) = &nest.tasks else {
                    return drop(s.nest(&tile, &nest.levels, Vec::new(), body));
                };
                let bounds = [1, 2].map(|position| {
                    let bound = s.e.b.parameter(position);
                    let bound = s.e.b.with_size(Binary::Add, bound, -*first);
                    s.e.b.clamp_value(bound, Dim::ZERO, division.tasks())
                });
                // A nest that is one task has no loop to skip it.
                let open =
                    division.0.is_empty().then(|| s.e.b.open_loop(&bounds[0], &bounds[1], &[]));
                s.share(&tile, &nest.levels, division, bounds, body);
                open.into_iter().for_each(|open| drop(s.e.b.close_loop(open, &[])));
            },
        );
    }

    /// Runs the tasks of a tile that lie between `bounds`, in the order that its loops would take anyway.
    fn share(
        &mut self,
        tile: &[Extent],
        levels: &[Level],
        division: &Division,
        bounds: [Index; 2],
        body: &mut Body<'_, 's>,
    ) {
        if division.0.is_empty() {
            return drop(self.nest(tile, levels, Vec::new(), body));
        }
        let mut before = Dim::ZERO;
        for (run, inner) in &division.0 {
            let (each, own) = (inner.tasks(), run.count * inner.tasks());
            self.unless_empty([run.count, each].into_iter(), |s| {
                let bounds =
                    bounds.clone().map(|bound| s.e.b.clamp(&(bound + -before), Dim::ZERO, own));
                let [first, end] =
                    [bounds[0].clone(), bounds[1].clone() + (each - 1)].map(|task| {
                        let piece = s.e.b.divide(&task, each, 1).expect("a bound is uniform");
                        s.e.b.clamp(&piece, Dim::ZERO, run.count)
                    });
                let open = s.e.b.open_loop(&first, &end, &[]);
                let within = bounds.map(|bound| bound.plus(&open.counter, -each));
                s.in_piece(tile, levels[0].axis, *run, &open.counter, |s, tile| {
                    s.share(tile, &levels[1..], inner, within, body)
                });
                s.e.b.close_loop(open, &[]);
            });
            before += own;
        }
    }
}
