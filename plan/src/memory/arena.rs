//! Gives slots their offsets in the arena. Slots whose lives do not overlap may share memory.

use std::collections::{BTreeMap, BTreeSet};

use machine::CACHE_LINE;
use machine::tuning::memory::{DIVIDED_BYTES, SPARE_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(usize);

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Arena(usize),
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
    bytes: usize,
    /// The first and last step that touch it.
    life: (usize, usize),
}

#[derive(Default)]
pub struct Slots {
    records: Vec<Record>,
    clock: usize,
}

impl Slots {
    /// Starts a new step.
    pub fn tick(&mut self) {
        self.clock += 1;
    }

    pub fn scratch(&mut self, bytes: usize) -> Slot {
        self.add(Place::Arena(0), bytes)
    }

    pub fn buffer(&mut self, index: usize) -> Slot {
        self.add(Place::Buffer(index), 0)
    }

    fn add(&mut self, place: Place, bytes: usize) -> Slot {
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

    pub fn place(&self, slot: Slot) -> Place {
        match self.records[self.resolve(slot).0].home {
            Home::Own(place) => place,
            Home::Shared(_) => unreachable!("the slot is resolved"),
        }
    }

    /// Returns the arena's size, which saturates.
    ///
    /// Threads divide tensors of one size at the same offsets. A large slot that follows only its
    /// equals therefore spares them from taking each other's cache lines, at some cost in memory.
    pub fn allocate(&mut self) -> usize {
        let tight = self.sweep(usize::MAX);
        match self.sweep(DIVIDED_BYTES) {
            roomy if roomy <= tight.saturating_add(SPARE_BYTES) => roomy,
            _ => self.sweep(usize::MAX),
        }
    }

    /// Goes through time, giving each slot the smallest gap that fits. The memory of one with more
    /// than `large` bytes is kept for others of its size.
    fn sweep(&mut self, large: usize) -> usize {
        let in_arena =
            |record: &Record| matches!(record.home, Home::Own(Place::Arena(_))) && record.bytes > 0;
        let slots = self.records.iter().enumerate().filter(|(_, record)| in_arena(record));
        let mut events: Vec<_> = slots
            .flat_map(|(slot, record)| [(record.life.0, false, slot), (record.life.1, true, slot)])
            .collect();
        events.sort_unstable();
        let (mut gaps, mut kept) = (Gaps::default(), BTreeMap::<usize, Vec<usize>>::new());
        for (_, is_end, slot) in events {
            let record = &mut self.records[slot];
            // With an odd number of lines, equal slots side by side start in different cache sets.
            let bytes = record.bytes.next_multiple_of(CACHE_LINE) | CACHE_LINE;
            match record.home {
                Home::Own(Place::Arena(offset)) if is_end => match bytes > large {
                    true => kept.entry(bytes).or_default().push(offset),
                    false => gaps.give(offset, bytes),
                },
                _ => {
                    let equal = kept.get_mut(&bytes).and_then(Vec::pop);
                    record.home =
                        Home::Own(Place::Arena(equal.unwrap_or_else(|| gaps.take(bytes))));
                }
            }
        }
        gaps.end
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
