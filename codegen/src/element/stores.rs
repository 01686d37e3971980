//! Stores the vectors of a tile together. Lanes that lie apart change places with their neighbours', so that
//! each store is contiguous, and narrow elements are packed into whole vectors.

use hlo::ElementType;
use machine::Emitter;
use rustc_hash::FxHashMap;

use super::Elements;
use crate::kernel::{Binary, Cast, Index, Storage, Ty, Val};

#[derive(Clone)]
pub struct Store {
    pub position: Index,
    pub lanes: usize,
    pub value: Val,
}

/// Groups stores of which each lies `step` after the one before it.
fn runs(stores: Vec<Store>, step: usize) -> Vec<Vec<Store>> {
    let (mut runs, mut expected) = (Vec::<Vec<Store>>::new(), FxHashMap::default());
    for store in stores {
        let number = expected.remove(&(store.position.clone(), store.lanes)).unwrap_or(runs.len());
        expected.insert((store.position.clone() + step, store.lanes), number);
        runs.resize(runs.len().max(number + 1), Vec::new());
        runs[number].push(store);
    }
    runs
}

impl Elements<'_> {
    /// No two of the stores may overlap.
    pub fn store_all(&mut self, base: Val, element: ElementType, stores: Vec<Store>) {
        let (width, mut contiguous) = (self.b.lanes(), Vec::new());
        for run in runs(stores, 1) {
            let Store { position, lanes, .. } = &run[0];
            if *lanes == 1 || position.lane == 1 || run.len() == 1 {
                contiguous.extend(run);
            } else if 2 * run.len() > width {
                run.chunks(width).for_each(|square| self.store_square(base, element, square));
            } else if position.lane == run.len() && !self.b.is_masked() {
                contiguous.extend(self.interleaved(&run));
            } else {
                contiguous.extend(run);
            }
        }
        let packs = self.b.emitter == Emitter::Wide && width == 8 && !self.b.is_masked();
        let in_vector = if packs { (4 / element.bytes()).max(1) } else { 1 };
        for group in runs(contiguous, width).iter().flat_map(|run| run.chunks(in_vector)) {
            if group.len() > 1 && group[0].lanes == width && group[0].position.lane == 1 {
                self.store_packed(base, element, group);
                continue;
            }
            for Store { position, lanes, value } in group {
                self.store(base, element, position, *lanes, *value);
            }
        }
    }

    /// Stores a row for each lane.
    fn store_square(&mut self, base: Val, element: ElementType, columns: &[Store]) {
        let column = |number: usize| columns[number.min(columns.len() - 1)].value;
        let rows = self.b.transposed((0..self.b.lanes()).map(column).collect());
        for lane in self.lanes_to_store(columns[0].lanes) {
            let start = columns[0].position.at_lane(self.b.active_lane(lane)).with_lanes();
            let outer = self.b.set_active_lanes(None);
            self.store(base, element, &start, columns.len(), rows[lane]);
            self.b.set_active_lanes(outer);
        }
    }

    /// The same elements in order, from pieces whose lanes take turns.
    fn interleaved(&mut self, pieces: &[Store]) -> Vec<Store> {
        let (count, lanes) = (pieces.len(), pieces[0].lanes);
        // If the counts share no factor, a piece's elements all end in different lanes: one shuffle places them.
        let shares_shuffle = count % 2 == 1 && lanes.is_power_of_two();
        let vector = |number: usize| {
            let place = |lane: usize| number * lanes + lane.min(lanes - 1);
            let value = pieces.iter().enumerate().fold(None, |others, (piece, own)| {
                let ends_in = |lane| (0..lanes).find(|i| (i * count + piece) % lanes == lane);
                let spread = self.b.permute(own.value, |lane| match shares_shuffle {
                    true => ends_in(lane).unwrap_or(0),
                    false => place(lane) / count,
                });
                let is_own = |lane: usize| place(lane) % count == piece;
                Some(others.map_or(spread, |others| self.b.blend(is_own, spread, others)))
            });
            let position = pieces[0].position.clone().with_lanes() + number * lanes;
            Store { position, lanes, value: value.expect("there is a piece") }
        };
        (0..count).map(vector).collect()
    }

    /// Stores consecutive vectors of eight narrow elements at once.
    fn store_packed(&mut self, base: Val, element: ElementType, group: &[Store]) {
        let (bytes, is_bool) = (element.bytes(), element == ElementType::Bool);
        // Packing saturates. Registers hold integers extended, and masks as 0 or -1.
        let (to_halves, to_bytes) = match is_bool || element.is_integer() && element.is_signed() {
            true => (Binary::PackHalvesSigned, Binary::PackBytesSigned),
            false => (Binary::PackHalvesUnsigned, Binary::PackBytesUnsigned),
        };
        let mut part = |number: usize| {
            let value = group[number.min(group.len() - 1)].value;
            if is_bool {
                let mask = self.b.cast(Cast::Narrow, value, Ty::Mask32);
                return self.b.cast(Cast::Bits, mask, Ty::I32);
            }
            match element.is_integer() {
                true => value,
                false => self.b.with_constant(Binary::And, value, (1 << (8 * bytes)) - 1),
            }
        };
        let parts = [0, 1, 2, 3].map(&mut part);
        let mut packed = self.b.binary(to_halves, parts[0], parts[1]);
        if bytes == 1 {
            let others = self.b.binary(to_halves, parts[2], parts[3]);
            packed = self.b.binary(to_bytes, packed, others);
        }
        if is_bool {
            packed = self.b.with_constant(Binary::And, packed, 0x0101_0101);
        }
        // Each half of the register was packed on its own.
        let source = |lane: usize| lane / bytes % 2 * 4 + lane / (2 * bytes) * bytes + lane % bytes;
        let (packed, words) = (self.b.permute(packed, source), 2 * bytes * group.len());
        let address = self.b.address(base, &group[0].position, bytes);
        self.b.store(address, Storage { bytes: 4, signed: false }, words, packed);
    }
}
