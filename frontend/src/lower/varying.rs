//! Tensors whose sizes differ between branches, or change from step to step of a loop. HLO's regions
//! have one type for each result, so such a tensor passes padded, with its sizes as values.

use hlo::ElementType::I64;

use hlo::{Dim, Result, Shape, Sizes, Tensor, require};

use super::appending::extends;
use super::{Capacity, Cell, Mark, Origin, Scope, Source};

/// The position of a value among others, and one of its axes.
type Axis = (usize, usize);

/// The axes that are equal in each branch, but differ between them.
pub(super) struct Differences(Vec<Difference>);

struct Difference {
    axes: Vec<Axis>,
    /// In each branch.
    sizes: Vec<Dim>,
    last: Dim,
}

fn is_alike(a: &Shape, b: &Shape) -> bool {
    a.element == b.element && a.rank() == b.rank()
}

/// The sizes of the value at `position`, with others on some axes.
fn resized<'a>(
    position: usize,
    x: Tensor,
    changes: impl Iterator<Item = (&'a [Axis], Dim)>,
) -> Sizes {
    let mut sizes = x.sizes();
    for (axes, size) in changes {
        axes.iter().filter(|axis| axis.0 == position).for_each(|axis| sizes[axis.1] = size);
    }
    sizes
}

impl Differences {
    /// Pads the results of the branches that began at `mark` to the same types, and appends the sizes.
    pub fn evened(branches: &mut [Vec<Tensor>], mark: Mark) -> Result<Self> {
        let mut all: Vec<Difference> = Vec::new();
        for (position, first) in branches[0].iter().map(|x| x.ty()).enumerate() {
            for other in branches.iter().map(|results| results[position].ty()) {
                require!(is_alike(&first, &other), "the branches yield {first} and {other}");
            }
            for (axis, &size) in first.dims.iter().enumerate() {
                let sizes =
                    Vec::from_iter(branches.iter().map(|results| results[position].size(axis)));
                if let Some(same) = all.iter_mut().find(|known| known.sizes == sizes) {
                    same.axes.push((position, axis));
                } else if mark.precedes(size) || sizes.iter().any(|&other| other != size) {
                    let last =
                        sizes.iter().map(|&size| mark.outside(size)).fold(Dim::ZERO, Dim::max);
                    all.push(Difference { axes: vec![(position, axis)], sizes, last });
                }
            }
        }
        for (number, results) in branches.iter_mut().enumerate().filter(|_| !all.is_empty()) {
            for (position, x) in results.iter_mut().enumerate() {
                *x = x.padded_to(&resized(
                    position,
                    *x,
                    all.iter().map(|own| (&own.axes[..], own.last)),
                ));
            }
            let builder = results[0].builder;
            results.extend(all.iter().map(|own| builder.size(I64, own.sizes[number])));
        }
        Ok(Self(all))
    }

    /// What the chosen branch yielded, from the results of the op.
    pub fn restored<'s>(
        &self,
        scope: &'s Scope,
        results: &[Tensor<'s>],
        name: &dyn Fn(usize) -> String,
    ) -> Vec<Tensor<'s>> {
        let (padded, sizes) = results.split_at(results.len() - self.0.len());
        let define = |(number, own): (usize, &'_ Difference)| {
            scope.define_size(sizes[number], &Capacity { name: name(number), last: own.last })
        };
        let sizes = Vec::from_iter(self.0.iter().enumerate().map(define));
        let changes = || self.0.iter().map(|own| &own.axes[..]).zip(sizes.iter().copied());
        padded
            .iter()
            .enumerate()
            .map(|(position, &x)| x.cropped(&resized(position, x, changes())))
            .collect()
    }
}

/// Axes of a loop's values that are equal at each step, and change between steps.
#[derive(Clone, PartialEq)]
pub(super) struct Change {
    axes: Vec<Axis>,
    first: Dim,
    /// Whether they may come to exceed their first size.
    grows: bool,
    /// What they never fall below.
    least: usize,
    /// Whether each step appends to all of their values.
    appends: bool,
}

/// Where a loop keeps the sizes that change.
pub(super) struct Changing<'c>(Vec<(&'c Change, Capacity, Cell)>);

/// Those sizes, as one scope has them.
pub(super) struct Current<'c>(&'c Changing<'c>, Vec<Dim>);

impl<'c> Changing<'c> {
    pub fn new(op: &Source, changes: &'c [Change]) -> Result<Self> {
        let place = |change: &'c Change| {
            let (position, axis) = change.axes[0];
            let what = format!("axis {axis} of the loop's value {position}");
            let capacity = match change.grows {
                true => op.capacity(&what, None)?,
                false => Capacity { name: op.size_name(&what), last: change.first },
            };
            let first = op.scope.keep(Some(op.builder.size(I64, change.first)));
            Ok((change, capacity, op.scope.cell(Origin::Cell(first))))
        };
        changes.iter().map(place).collect::<Result<_>>().map(Self)
    }

    /// The buffer for the first value at a position.
    pub fn buffer<'s>(&self, position: usize, x: Tensor<'s>) -> Tensor<'s> {
        x.padded_to(&resized(position, x, self.0.iter().map(|own| (&own.0.axes[..], own.1.last))))
    }

    pub fn current(&'c self, scope: &Scope) -> Current<'c> {
        let size = |(change, capacity, cell): &(&Change, Capacity, Cell)| {
            scope.define_size_from(
                scope.read(*cell, None).expect("it has a first value"),
                change.least,
                capacity,
            )
        };
        Current(self, self.0.iter().map(size).collect())
    }
}

/// A tensor that a loop carries: before the first step, and before and after any step.
pub(super) struct Carried<'s> {
    pub position: usize,
    pub first: Sizes,
    pub before: Tensor<'s>,
    pub after: Tensor<'s>,
}

impl Current<'_> {
    /// The value that the buffer at a position holds.
    pub fn value<'s>(&self, position: usize, buffer: Tensor<'s>) -> Tensor<'s> {
        let axes = self.0.0.iter().map(|own| &own.0.axes[..]);
        buffer.cropped(&resized(position, buffer, axes.zip(self.1.iter().copied())))
    }

    /// Prepares a body for appending to the value at a position.
    pub fn expect_appends(&self, scope: &Scope, position: usize, buffer: Tensor) {
        let mut axes = Vec::new();
        for (change, capacity, _) in self.0.0.iter().filter(|own| own.0.appends) {
            axes.extend(
                change
                    .axes
                    .iter()
                    .filter(|axis| axis.0 == position)
                    .map(|axis| (axis.1, capacity.clone())),
            );
        }
        if !axes.is_empty() {
            scope.append_in_place(self.value(position, buffer), buffer, axes);
        }
    }

    /// The changes that a body has shown, which split and extend those that it was lowered for.
    pub fn revised(&self, carried: &[Carried]) -> Result<Vec<Change>> {
        let mut found = Vec::<(_, Change)>::new();
        for &Carried { position, ref first, before, after } in carried {
            let (from, to) = (before.ty(), after.ty());
            require!(
                is_alike(&from, &to),
                "a value enters the loop as {from} and leaves its body as {to}"
            );
            for (axis, (&size, &next)) in from.dims.iter().zip(&to.dims).enumerate() {
                let (first, axis) = (first[axis], (position, axis));
                let number = self.0.0.iter().position(|own| own.0.axes.contains(&axis));
                let known = number.map(|number| self.0.0[number].0);
                let appends = known.is_some_and(|known| known.appends) || extends(after, before);
                let key = (number, first, next, appends);
                if let Some((_, same)) = found.iter_mut().find(|own| own.0 == key) {
                    same.axes.push(axis);
                } else if known.is_some() || size != next {
                    let grows = known.is_some_and(|known| known.grows) || !next.is_at_most(first);
                    // Only a size that never falls keeps a bound, so that revisions end.
                    let least = known.map_or(first.least().max(0) as usize, |known| known.least);
                    let least = if next.is_at_least(least) { least } else { 0 };
                    found.push((
                        key,
                        Change { axes: vec![axis], first, grows, least, appends: appends && grows },
                    ));
                }
            }
        }
        Ok(found.into_iter().map(|(_, change)| change).collect())
    }

    /// Notes the sizes that a step leaves. It must come before [`Self::stored`].
    pub fn advance(&self, scope: &Scope, carried: &[Carried]) {
        for (change, capacity, cell) in &self.0.0 {
            let (position, axis) = change.axes[0];
            let own = carried.iter().find(|own| own.position == position).expect("it is carried");
            scope.make_room(own.after.size(axis), capacity);
            scope.write(*cell, scope.builder.size(I64, own.after.size(axis)));
        }
    }

    /// The buffer after a step.
    pub fn stored<'s>(
        &self,
        scope: &'s Scope,
        buffer: Tensor<'s>,
        carried: &Carried<'s>,
    ) -> Tensor<'s> {
        if !self.0.0.iter().flat_map(|own| &own.0.axes).any(|axis| axis.0 == carried.position) {
            return carried.after;
        }
        let origin = vec![scope.builder.integer(I64, 0); buffer.rank()];
        scope
            .buffer_of(carried.after)
            .filter(|own| own.ty() == buffer.ty())
            .unwrap_or_else(|| buffer.dynamic_update_slice(carried.after, &origin))
    }
}
