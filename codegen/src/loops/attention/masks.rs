//! Skips the keys at either end that the masks hide from all of a tile's rows.

use hlo::Dim;
use plan::schedule::{Level, Tail};

use super::Tile;
use crate::kernel::Binary::{Add, And, MaxSigned, MinSigned, Mul, Or, Sub};
use crate::kernel::{Cast, Condition, Index, Ty, Val};
use crate::loops::Writer;
use crate::loops::nest::{Extent, whole};

impl Writer<'_> {
    /// Runs `attend` on the keys that may have a weight. If it leaves a row with no score far above those
    /// of hidden keys, as where a mask hides them all, it runs again on every key.
    pub(super) fn with_visible_keys(
        &mut self,
        tile: &Tile,
        attend: &mut dyn FnMut(&mut Self, Extent),
    ) {
        let keys = tile.op.keys;
        let Some(threshold) = tile.op.threshold else {
            return attend(self, Extent { start: Index::zero(), len: keys });
        };
        let (visible, all) =
            (self.visible_keys(tile), [Dim::ZERO, keys].map(|size| self.e.b.size(size)));
        let always = self.e.b.integer(Ty::Index, 1);
        let open = self.e.b.open_if(always, &visible, false);
        let [start, len] = [0, 1].map(|end| self.e.b.bounded(open.current[end], Dim::ZERO, keys));
        let len = self.e.b.as_size(&len, keys);
        attend(self, Extent { start, len });

        let threshold = self.e.b.constant(Ty::F32, threshold.into());
        let none = self.e.b.integer(Ty::Mask32, 0);
        let mut is_low = none;
        for (row, lanes) in tile.states() {
            let greatest = self.read_vector(tile.buffers.greatest, &tile.state(&row.into()));
            let own = self.e.b.compare(Condition::Le, greatest, threshold);
            let own = self.masked(tile.active, |s| s.e.b.in_lanes(lanes, own, none));
            is_low = self.e.b.binary(Or, own, is_low);
        }
        let skipped = self.e.b.binary(Sub, all[1], open.current[1]);
        let is_low = self.e.b.cast(Cast::AnyLane, is_low, Ty::Index);
        let again = self.e.b.binary(MinSigned, skipped, is_low);
        self.e.b.close_repeating(open, &all, again);
    }

    /// The first key of the first run that is not hidden, and how many there are to the end of the last.
    fn visible_keys(&mut self, tile: &Tile) -> [Val; 2] {
        let (keys, lanes) = (tile.op.keys, tile.lanes);
        let [zero, count] = [Dim::ZERO, keys].map(|size| self.e.b.size(size));
        let runs = Level { axis: 0, step: tile.form.run, tail: Tail::Clip };
        let within = match tile.is_thin() {
            true => Level { axis: 0, step: lanes, tail: Tail::Mask(lanes) },
            false => Level::new(0, 1),
        };
        let (every, product) = (self.e.b.integer(Ty::Mask32, -1), self.e.b.float(Ty::F32, 0.0));
        let ends = self.nest(&whole(&[keys]), &[runs], vec![count, zero], &mut |s, run, ends| {
            let hidden = s.nest(run, &[within], vec![every], &mut |s, part, mut hidden| {
                for (row, count) in tile.states() {
                    let (row, key) = (Index::from(row), part[0].start.clone());
                    let test = |s: &mut Self, at: [Index; 2], lanes: usize| {
                        let own = s.score(tile, product, at.each_ref(), lanes)[1];
                        s.e.b.in_lanes(lanes, own, every)
                    };
                    let own = match tile.is_thin() {
                        true => test(s, [row, key.with_lanes()], part[0].width()),
                        false => s.masked(tile.active, |s| test(s, [row.with_lanes(), key], count)),
                    };
                    hidden[0] = s.e.b.binary(And, hidden[0], own);
                }
                hidden
            });
            let (b, Extent { start, len }) = (&mut *s.e.b, &run[0]);
            let is_visible = b.not(hidden[0]);
            let is_visible = b.cast(Cast::AnyLane, is_visible, Ty::Index);
            let [before, end] = [start.clone() + -keys, start.clone() + *len].map(|index| {
                let index = b.evaluate(&index);
                b.binary(Mul, index, is_visible)
            });
            let start = b.binary(Add, count, before);
            vec![b.binary(MinSigned, ends[0], start), b.binary(MaxSigned, ends[1], end)]
        });
        let start = self.e.b.binary(MinSigned, ends[0], ends[1]);
        [start, self.e.b.binary(Sub, ends[1], start)]
    }
}
