//! What a product fetches ahead of its use, where the hardware's prefetchers would not.

use hlo::Node;

use super::Product;
use crate::element::Point;
use crate::kernel::Index;
use crate::schedule::nest::{Extent, starts};
use crate::schedule::{CACHE_LINE, Schedule};

impl Schedule<'_> {
    /// Fetches the lines that a tile's tail will write, and those of operands of the same size,
    /// while the sum runs. A wrong guess about such an operand does no harm.
    pub(super) fn fetch_tail(&mut self, points: &[Point]) {
        let body = self.e.function;
        let len = self.e.ty(self.computed_results()[0]).len();
        for (number, &value) in body.parameters().iter().chain(body.results()).enumerate() {
            let is_framed = number == body.parameters().len() && self.frame().is_some();
            let is_factor =
                |node: &Node| node.operands.contains(&value) && !node.op.is_elementwise();
            let is_read = number < body.parameters().len();
            if !is_framed
                && (body.ty(value).len() != len || is_read && body.nodes().iter().any(is_factor))
            {
                continue;
            }
            let (base, bytes) = (self.e.b.argument(number), body.ty(value).element.bytes());
            let mut last: Option<Index> = None;
            for point in points {
                let position = if is_framed {
                    self.position_inside(point)
                } else {
                    Some(point.position.clone())
                };
                let is_new = |position: &Index| {
                    let distance =
                        last.as_ref().and_then(|last| (position.clone() - last).as_constant());
                    distance.is_none_or(|distance| {
                        distance.unsigned_abs() as usize * bytes >= CACHE_LINE
                    })
                };
                let Some(position) = position.map(|position| position.at_lane(0)).filter(is_new)
                else {
                    continue;
                };
                let address = self.e.b.address(base, &position, bytes);
                self.e.b.prefetch(address);
                last = Some(position);
            }
        }
    }

    /// The tiles of one panel take turns to fetch the lines of the next.
    pub(super) fn fetch_next_panel(&mut self, product: &Product, tile: &[Extent], part: &[Extent]) {
        let (Some(distance), Some(rows), Some(last)) =
            (product.next_panel, product.rows, part.last())
        else {
            return;
        };
        let Some((base, position)) =
            self.locate(product, 1, &[starts(tile), starts(part)].concat(), 1)
        else {
            return;
        };
        let bytes = self.e.ty(product.node.operands[1]).element.bytes();
        let lines = (last.len * tile[tile.len() - 1].len * bytes).div_ceil(CACHE_LINE);
        let turns = lines.min(product.sizes[rows] / tile[rows].len).max(1);
        let number =
            self.e.b.divide(&tile[rows].start, tile[rows].len as i64, 1).expect("rows are uniform");
        let rounds = self.e.b.divide(&number, turns as i64, 1).expect("rows are uniform");
        let turn = number.plus(&rounds, -(turns as i64));
        for line in (0..lines).step_by(turns) {
            let position = (position.clone() + distance)
                .plus(&(turn.clone() + line as i64), (CACHE_LINE / bytes) as i64);
            let address = self.e.b.address(base, &position, bytes);
            self.e.b.prefetch(address);
        }
    }
}
