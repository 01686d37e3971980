//! Rows whose results are written during the last reduction of the next row.
//!
//! One buffer of kept values serves both rows, since each step reads its part before writing it.

use hlo::Value;
use indices::Point;

use super::Writer;
use super::nest::{Extent, Tile, starts};
use super::rows::Rows;
use crate::element::Source;
use crate::kernel::{Index, Val};

/// A row that has been reduced, and whose results are not yet written.
pub struct Pending {
    /// The axis on which it lies one before the current row.
    axis: usize,
    sources: Vec<(Value, Source)>,
}

impl Rows<'_> {
    fn totals(&self) -> impl Iterator<Item = Value> {
        self.reductions.iter().flat_map(|node| node.results())
    }

    fn sources(&self, row: &[Extent], totals: &[Val]) -> Vec<(Value, Source)> {
        let start = Point::new(&self.form.dims, starts(row), 1).position;
        let kept = self.kept.iter().map(|&(value, _, memory)| {
            (value, Source::Row { memory, start: start.clone(), len: self.form.length() })
        });
        self.totals().zip(totals.iter().map(|&total| Source::Current(total))).chain(kept).collect()
    }
}

impl Writer<'_> {
    /// Does the work of a block of rows along `axis`.
    pub(super) fn overlapped_rows(&mut self, rows: &Rows, block: &[Extent], axis: usize) {
        let row = |number: Index| -> Tile {
            let mut row = block.to_vec();
            row[axis] = Extent::at(number + &block[axis].start);
            row
        };
        let totals = |s: &Self| -> Vec<Val> {
            let bound = |value| match s.e.sources[&value] {
                Source::Current(total) => total,
                _ => unreachable!("the row has been reduced"),
            };
            rows.totals().map(bound).collect()
        };
        let last = block[axis].len - 1;
        self.reduce_passes(rows, &row(Index::zero()), None);
        let first = totals(self);
        let open = self.e.b.open_loop(&Index::zero(), &last.into(), &first);
        let pending =
            Pending { axis, sources: rows.sources(&row(open.counter.clone()), &open.current) };
        self.reduce_passes(rows, &row(open.counter.clone() + 1), Some(&pending));
        let next = totals(self);
        let totals = self.e.b.close_loop(open, &next);
        self.e.sources.extend(rows.sources(&row(last.into()), &totals));
        self.write_row(rows, &row(last.into()));
    }

    /// Writes the pending row's results beside these points of the current one.
    pub(super) fn write_pending(&mut self, rows: &Rows, pending: &Pending, points: &[Point]) {
        let own = self.e.sources.clone();
        self.e.sources.extend(pending.sources.iter().cloned());
        let points: Vec<_> = points.iter().map(|point| point.moved(pending.axis, -1)).collect();
        self.store_some(&rows.form.per_element, &points);
        self.e.sources = own;
    }
}
