//! What a product fetches ahead of its use, where the hardware's prefetchers would not.

use indices::{Point, Terms, inside_frame};
use machine::CACHE_LINE;
use plan::fusion::frame;

use super::Product;
use crate::kernel::Index;
use crate::loops::Writer;
use crate::loops::nest::{Extent, starts};

impl Writer<'_> {
    /// Fetches the lines of these buffers that a tile's tail will touch.
    pub(in crate::loops) fn fetch_tail(&mut self, buffers: &[usize], points: &[Point]) {
        let body = self.e.function;
        for &buffer in buffers {
            let frame = frame(body).filter(|_| buffer == body.parameters().len());
            let (base, bytes) = (self.e.b.argument(buffer), self.buffer_element(buffer).bytes());
            let mut last: Option<Index> = None;
            for point in points {
                let position = match frame {
                    Some(node) => inside_frame(self.e.b, body, node, point),
                    None => Some(point.position.clone()),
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

    /// Fetches the lines that lie ahead of some points of the right operand, or of what that is widened from.
    pub(super) fn fetch_streams<T>(
        &mut self,
        product: &Product,
        places: impl Iterator<Item = T>,
        point: impl Fn(&mut Self, T) -> Point,
    ) {
        let Some(ahead) = product.form.streams_ahead else { return };
        let (mut source, mut fetched) = (product.node.operands[1], Vec::<Index>::new());
        while let Some(node) = self.e.function.node(source).filter(|node| node.op.is_elementwise())
        {
            source = node.operands[0];
        }
        for place in places {
            let point = point(self, place);
            let Some((base, position)) = self.e.locate(source, &point) else { return };
            let position = &position * self.e.ty(source).element.bytes();
            let is_near = |other: &Index| {
                (position.clone() - other)
                    .as_constant()
                    .is_some_and(|gap| gap.unsigned_abs() < CACHE_LINE as u64)
            };
            if !fetched.iter().any(is_near) {
                let address = self.e.b.address(base, &(position.clone() + ahead), 1);
                self.e.b.prefetch(address);
                fetched.push(position);
            }
        }
    }

    /// The tiles of one panel take turns to fetch the lines of the next.
    pub(super) fn fetch_next_panel(&mut self, product: &Product, tile: &[Extent], part: &[Extent]) {
        let (Some(distance), Some(rows), Some(last)) =
            (product.form.next_panel, product.form.rows, part.last())
        else {
            return;
        };
        let Some((base, position)) =
            self.locate(product, 1, &[starts(tile), starts(part)].concat(), 1)
        else {
            return;
        };
        let bytes = self.e.ty(product.node.operands[1]).element.bytes();
        let lines = (last.width() * tile[tile.len() - 1].width() * bytes).div_ceil(CACHE_LINE);
        // A remainder of open rows may be all that there is.
        let (count, height) = (product.op.sizes[rows], tile[rows].width());
        let is_remainder = product
            .form
            .nest
            .levels
            .iter()
            .rfind(|level| level.axis == rows)
            .is_some_and(|level| height < level.step);
        let turns = if count.is_open() && is_remainder {
            1
        } else {
            lines.min(count.hint() / height).max(1)
        };
        let number =
            self.e.b.divide(&tile[rows].start, tile[rows].len, 1).expect("rows are uniform");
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
