//! Gives slots their offsets in the arena. Slots whose lives do not overlap may share memory.
//!
//! Slots whose sizes are multiples of one open size are packed as numbers are, in a part of the arena
//! that grows with it. Where that is wasteful, the large ones go into [`bins`] instead.

use super::bins;

use std::collections::{BTreeMap, BTreeSet};

use hlo::Dim;
use machine::CACHE_LINE;
use machine::tuning::memory::{
    BINNED_PART, DIVIDED_BYTES, LARGE_SCALE, LEAST_SAVED_PART, LEAST_STAGGERED_BYTES, MOST_BINS,
    SPARE_BYTES,
};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(usize);

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Arena(Dim),
    /// An entry of the context's table.
    Buffer(usize),
}

enum Home {
    Own(Place),
    /// The slot has been merged into another.
    Shared(Slot),
}

struct Record {
    home: Home,
    bytes: Dim,
    /// The first and last step that touch it.
    life: (usize, usize),
}

#[derive(Default)]
pub struct Slots {
    /// The buffers that the program writes.
    pub(super) outputs: std::ops::Range<usize>,
    records: Vec<Record>,
    clock: usize,
}

impl Slots {
    /// Starts a new step.
    pub fn tick(&mut self) {
        self.clock += 1;
    }

    pub fn scratch(&mut self, bytes: Dim) -> Slot {
        self.add(Place::Arena(Dim::ZERO), bytes.ceiling())
    }

    pub fn buffer(&mut self, index: usize) -> Slot {
        self.add(Place::Buffer(index), Dim::ZERO)
    }

    fn add(&mut self, place: Place, bytes: Dim) -> Slot {
        self.records.push(Record { home: Home::Own(place), bytes, life: (self.clock, self.clock) });
        Slot(self.records.len() - 1)
    }

    /// The slot that `slot` has been merged into, or itself.
    pub fn resolve(&self, mut slot: Slot) -> Slot {
        while let Home::Shared(other) = self.records[slot.0].home {
            slot = other;
        }
        slot
    }

    pub fn touch(&mut self, slot: Slot) {
        let slot = self.resolve(slot);
        self.records[slot.0].life.1 = self.clock;
    }

    /// `into` is the older, and is touched again later, so its life covers both.
    pub fn merge(&mut self, slot: Slot, into: Slot) {
        self.records[slot.0].home = Home::Shared(into);
    }

    pub fn is_read_only(&self, slot: Slot) -> bool {
        matches!(self.place(slot), Place::Buffer(index) if !self.outputs.contains(&index))
    }

    pub fn place(&self, slot: Slot) -> Place {
        match self.records[self.resolve(slot).0].home {
            Home::Own(place) => place,
            Home::Shared(_) => unreachable!("the slot is resolved"),
        }
    }

    /// Returns the arena's size, which saturates.
    pub fn allocate(&mut self) -> Dim {
        let in_arena = |record: &Record| {
            matches!(record.home, Home::Own(Place::Arena(_))) && record.bytes != 0
        };
        let all =
            Vec::from_iter((0..self.records.len()).filter(|&slot| in_arena(&self.records[slot])));
        let apart = self.in_parts(&all);
        let (offsets, bytes) =
            self.in_bins(&all).filter(|binned| is_much_less(binned.1, apart.1)).unwrap_or(apart);
        for (slot, offset) in offsets {
            self.records[slot].home = Home::Own(Place::Arena(offset));
        }
        bytes
    }

    fn in_parts(&self, slots: &[usize]) -> Placement {
        let mut parts: Vec<(Dim, Vec<(usize, usize)>)> = vec![(Dim::ONE, Vec::new())];
        let mut numbers = FxHashMap::from_iter([(Dim::ONE, 0)]);
        for &slot in slots {
            let (unit, bytes) = in_units(self.records[slot].bytes);
            let number = *numbers.entry(unit).or_insert(parts.len());
            parts.extend((number == parts.len()).then(|| (unit, Vec::new())));
            parts[number].1.push((slot, bytes));
        }
        let (mut placed, mut end) = (Vec::new(), Dim::ZERO);
        for (unit, slots) in parts {
            let (offsets, bytes) = self.pack(&slots, unit.hint());
            placed.extend(
                slots.iter().zip(offsets).map(|(&(slot, _), offset)| (slot, end + unit * offset)),
            );
            end += unit * bytes;
        }
        (placed, end)
    }

    fn in_bins(&self, slots: &[usize]) -> Option<Placement> {
        let open = |&slot: &usize| {
            Some(self.records[slot].bytes).filter(|bytes| bytes.is_open()).map(Dim::hint)
        };
        let least = slots.iter().filter_map(open).max()? / BINNED_PART;
        let (large, small): (Vec<_>, Vec<_>) =
            slots.iter().partition(|slot| open(slot).is_some_and(|bytes| bytes >= least));
        let tenant = |&slot: &usize| (in_units(self.records[slot].bytes), self.records[slot].life);
        let (offsets, bytes) = bins::share(&Vec::from_iter(large.iter().map(tenant)), MOST_BINS)?;
        let (mut placed, end) = self.in_parts(&small);
        let end = end.whole();
        placed.extend(large.into_iter().zip(offsets.into_iter().map(|offset| end + offset)));
        Some((placed, end + bytes))
    }

    /// The offsets and the total for slots of these sizes, which will be about `scale` times as large.
    ///
    /// Threads divide tensors of one size at the same offsets. A large slot that follows only its
    /// equals therefore spares them from taking each other's cache lines, at some cost in memory.
    fn pack(&self, slots: &[(usize, usize)], scale: usize) -> (Vec<usize>, usize) {
        let (tight, roomy) =
            (self.sweep(slots, usize::MAX), self.sweep(slots, DIVIDED_BYTES / scale));
        if roomy.1 <= tight.1.saturating_add(SPARE_BYTES / scale) { roomy } else { tight }
    }

    /// Goes through time, giving each slot the smallest gap that fits. The memory of one with more
    /// than `large` bytes is kept for others of its size.
    fn sweep(&self, slots: &[(usize, usize)], large: usize) -> (Vec<usize>, usize) {
        let ends = |(number, &(slot, _)): (usize, &(usize, usize))| {
            let (birth, death) = self.records[slot].life;
            [(birth, false, number), (death, true, number)]
        };
        let mut events: Vec<_> = slots.iter().enumerate().flat_map(ends).collect();
        events.sort_unstable();
        let (mut gaps, mut kept) = (Gaps::default(), BTreeMap::<usize, Vec<usize>>::new());
        let mut offsets = vec![0; slots.len()];
        for (_, is_end, number) in events {
            let (offset, bytes) = (&mut offsets[number], slots[number].1);
            match (is_end, bytes > large) {
                (true, true) => kept.entry(bytes).or_default().push(*offset),
                (true, false) => gaps.give(*offset, bytes),
                _ => {
                    *offset =
                        kept.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| gaps.take(bytes))
                }
            }
        }
        (offsets, gaps.end)
    }
}

/// Slots with their offsets, and the total.
type Placement = (Vec<(usize, Dim)>, Dim);

fn is_much_less(bytes: Dim, other: Dim) -> bool {
    [1, LARGE_SCALE].into_iter().all(|scale| {
        let mut symbols = Vec::new();
        for symbol in other.symbols() {
            symbols.resize(symbols.len().max(symbol.number + 1), 0);
            symbols[symbol.number] = symbol.greatest.min(symbol.hint * scale);
        }
        bytes
            .at(&symbols)
            .zip(other.at(&symbols))
            .is_some_and(|(own, other)| own < other - other / LEAST_SAVED_PART)
    })
}

/// A size and a whole number of cache lines, whose product holds `bytes`.
fn in_units(bytes: Dim) -> (Dim, usize) {
    let content = bytes.content() as usize;
    // With an odd number of lines, equal slots side by side start in different cache sets.
    let odd = |bytes: usize| bytes.next_multiple_of(CACHE_LINE) | CACHE_LINE;
    match (bytes.fixed(), 1 << content.trailing_zeros()) {
        (Some(bytes), _) => (Dim::ONE, odd(bytes)),
        (_, CACHE_LINE..) if content >= LEAST_STAGGERED_BYTES => (bytes / content, odd(content)),
        (_, CACHE_LINE..) => (bytes / content, content),
        (_, power) => {
            ((bytes / content).div_ceil(CACHE_LINE / power), content / power * CACHE_LINE)
        }
    }
}

#[derive(Default)]
struct Gaps {
    by_offset: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    end: usize,
}

impl Gaps {
    fn remove(&mut self, offset: usize) -> usize {
        let size = self.by_offset.remove(&offset).unwrap_or(0);
        self.by_size.remove(&(size, offset));
        size
    }

    fn ending_at(&self, end: usize) -> Option<usize> {
        self.by_offset
            .range(..end)
            .next_back()
            .filter(|(offset, size)| offset.saturating_add(**size) == end)
            .map(|(&offset, _)| offset)
    }

    fn take(&mut self, bytes: usize) -> usize {
        let fitting = self.by_size.range((bytes, 0)..).next().map(|&(_, offset)| offset);
        let offset = fitting.or(self.ending_at(self.end)).unwrap_or(self.end);
        let size = self.remove(offset);
        if size > bytes {
            self.give(offset + bytes, size - bytes);
        }
        self.end = self.end.max(offset.saturating_add(bytes));
        offset
    }

    fn give(&mut self, offset: usize, bytes: usize) {
        let start = self.ending_at(offset).unwrap_or(offset);
        let size = self
            .remove(start)
            .saturating_add(bytes)
            .saturating_add(self.remove(offset.saturating_add(bytes)));
        self.by_offset.insert(start, size);
        self.by_size.insert((size, start));
    }
}
