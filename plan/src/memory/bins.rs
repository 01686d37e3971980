//! Lets slots of unrelated open sizes share memory, as the layers of a network that shrinks its pictures
//! can. A bin holds slots whose lives do not overlap, and is as large as the largest of them.

use std::collections::BTreeMap;

use hlo::Dim;

/// A size as a unit and a number of bytes for each, and the first and last step of its life.
pub type Tenant = ((Dim, usize), (usize, usize));

#[derive(Default)]
struct Bin {
    /// From each birth to its death.
    lives: BTreeMap<usize, usize>,
    /// The most bytes for each unit.
    sizes: Vec<(Dim, usize)>,
}

impl Bin {
    fn is_free(&self, (birth, death): (usize, usize)) -> bool {
        self.lives.range(..=death).next_back().is_none_or(|(_, &last)| last < birth)
    }
}

/// The offset of each slot and the total, unless that takes more than so many bins.
pub fn share(slots: &[Tenant], most_bins: usize) -> Option<(Vec<Dim>, Dim)> {
    let mut order = Vec::from_iter(0..slots.len());
    order.sort_by_key(|&number| {
        std::cmp::Reverse(slots[number].0.0.hint().saturating_mul(slots[number].0.1))
    });
    let (mut bins, mut homes) = (Vec::<Bin>::new(), vec![0; slots.len()]);
    for number in order {
        let ((unit, bytes), life) = slots[number];
        homes[number] = bins.iter().position(|bin| bin.is_free(life)).unwrap_or(bins.len());
        if homes[number] == most_bins {
            return None;
        }
        bins.resize_with(bins.len().max(homes[number] + 1), Bin::default);
        let Bin { lives, sizes } = &mut bins[homes[number]];
        lives.insert(life.0, life.1);
        match sizes.iter_mut().find(|known| known.0 == unit) {
            Some(known) => known.1 = known.1.max(bytes),
            None => sizes.push((unit, bytes)),
        }
    }
    let mut ends = vec![Dim::ZERO];
    for bin in &bins {
        let sizes = Vec::from_iter(bin.sizes.iter().map(|&(unit, bytes)| unit * bytes));
        ends.push((ends[ends.len() - 1] + greatest(&sizes)).whole());
    }
    Some((homes.into_iter().map(|home| ends[home]).collect(), ends[bins.len()]))
}

/// By halves, so that the formula stays shallow.
fn greatest(sizes: &[Dim]) -> Dim {
    match sizes.split_at(sizes.len() / 2) {
        ([], only) => only[0].whole(),
        (first, second) => greatest(first).max(greatest(second)).whole(),
    }
}
