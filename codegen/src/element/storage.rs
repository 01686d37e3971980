//! Elements in memory and in registers.

use std::ops::RangeInclusive;

use hlo::{ElementType, Shape, Value};
use indices::{Point, Terms};
use machine::Emitter;

use super::{Elements, Source};
use crate::kernel::{Binary, Cast, Condition, Index, Span, Storage, Ty, Val};
use crate::scalar::register_type;

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Val,
    /// Whether this function may write it between two reads.
    pub is_mutable: bool,
}

pub fn storage(element: ElementType) -> Storage {
    Storage { bytes: element.bytes(), signed: element.is_signed() }
}

impl Elements<'_> {
    pub(super) fn fetch(&mut self, value: Value, point: &Point) -> Option<Val> {
        let element = self.ty(value).element;
        Some(match self.sources.get(&value)? {
            &Source::Current(current) => current,
            Source::Memory(_) | Source::Argument(_) => {
                let memory = self.memory(value)?;
                self.load_channel(memory, self.ty(value), point)
                    .unwrap_or_else(|| self.load(memory, element, &point.position, point.lanes))
            }
            Source::Row { memory, start, len } => {
                let (memory, within) = (*memory, point.position.clone() - start);
                let (least, greatest) = self.b.range_over(&within, point.lanes);
                (least.is_at_least(0) && greatest.is_below(len))
                    .then(|| self.load(memory, element, &within, point.lanes))?
            }
            Source::Registers(elements) => {
                let (least, greatest) = self.b.range(&point.position);
                let candidates = least.least().max(0) as usize
                    ..=(greatest.greatest().max(0) as usize).min(elements.len() - 1);
                candidates.clone().skip(1).fold(elements[*candidates.start()], |rest, position| {
                    let is_chosen = self.b.indices_equal(&point.position, &position.into());
                    self.b.select(is_chosen, elements[position], rest)
                })
            }
        })
    }

    fn memory(&mut self, value: Value) -> Option<Memory> {
        match *self.sources.get(&value)? {
            Source::Memory(memory) => Some(memory),
            Source::Argument(position) => {
                Some(Memory { base: self.b.argument(position), is_mutable: false })
            }
            _ => None,
        }
    }

    pub fn load(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        lanes: usize,
    ) -> Val {
        let stored = self.load_stored(memory, element, position, lanes);
        if element != ElementType::Bool {
            return stored;
        }
        let zero = self.b.integer(Ty::I32, 0);
        self.b.compare(Condition::Lt, zero, stored)
    }

    fn load_stored(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        lanes: usize,
    ) -> Val {
        let ty = if element == ElementType::Bool { Ty::I32 } else { register_type(element) };
        let span = match position.lane.integer().filter(|_| !self.b.is_masked()) {
            _ if lanes == 1 => Span::Uniform,
            _ if let Some(mask) = self.mask_for(element, position, ty) => Span::Masked(mask),
            Some(1) => Span::First(lanes),
            Some(stride @ -6..=-1) => {
                let start = Index { lane: (-stride).into(), ..position.at_lane(lanes - 1) };
                let forwards = self.load_stored(memory, element, &start, lanes);
                return self.b.permute(forwards, |lane| (lanes - 1).saturating_sub(lane));
            }
            Some(stride @ 2..=5) if self.takes_spaced(element, stride as usize, lanes, 0) => {
                return self.shuffled(memory, element, position, 0..=0);
            }
            Some(stride @ 2..=6) if lanes > stride as usize => {
                return self.load_spaced(memory, element, position, lanes);
            }
            _ => {
                return self.by_lane(lanes, |e, lane| {
                    e.load_stored(memory, element, &position.at_lane(e.b.active_lane(lane)), 1)
                });
            }
        };
        self.load_span(memory, element, position, ty, span)
    }

    fn load_span(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        ty: Ty,
        span: Span,
    ) -> Val {
        let address = self.b.address(memory.base, position, element.bytes());
        if memory.is_mutable {
            self.b.load_mutable(ty, address, storage(element), span)
        } else {
            self.b.load(ty, address, storage(element), span)
        }
    }

    /// The mask of a last vector, if one instruction can move it. Otherwise the lanes go one by one, and
    /// those that do not count repeat the last that does.
    fn mask_for(&mut self, element: ElementType, position: &Index, ty: Ty) -> Option<Val> {
        let suits =
            self.b.emitter == Emitter::Wide && position.lane == 1 && element.bytes() == ty.bytes();
        suits.then(|| self.b.active_mask(ty))?
    }

    /// Whether one shuffle of bytes picks these lanes, from loads that take so many more elements of each.
    fn takes_spaced(&self, element: ElementType, stride: usize, lanes: usize, more: usize) -> bool {
        let span = |count: usize| ((count - 1) * stride + 1 + more) * element.bytes();
        self.b.emitter == Emitter::Wide
            && [lanes, self.b.lanes()] == [8; 2]
            && !element.is_signed()
            && span(4) <= 16
            && span(8) >= 16
    }

    /// Reads a colour of some pixels, say, with loads that the other colours share.
    fn load_channel(&mut self, memory: Memory, ty: &Shape, point: &Point) -> Option<Val> {
        let (position, lanes) = (&point.position, point.lanes);
        let step = position.lane.integer().filter(|step| (2..=4).contains(&step.abs()))?;
        let (stride, channel) =
            (step.unsigned_abs() as usize, position.constant.integer()?.rem_euclid(step));
        let (least, greatest) = self.b.range_over(position, lanes);
        let after = step.abs() - 1 - channel;
        let suits = self.takes_spaced(ty.element, stride, lanes, stride - 1)
            && ty.element != ElementType::Bool
            && !self.b.is_masked()
            && least.is_at_least(channel)
            && (greatest + after).is_below(ty.len());
        suits.then(|| {
            let first = position.at_lane(if step < 0 { lanes - 1 } else { 0 });
            let start = Index { lane: stride.into(), ..first };
            let forwards = self.shuffled(memory, ty.element, &start, -channel..=after);
            self.b.permute(forwards, |lane| if step < 0 { lanes - 1 - lane } else { lane })
        })
    }

    /// Picks eight lanes out of loads that cover the elements `around` each.
    fn shuffled(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        around: RangeInclusive<i64>,
    ) -> Val {
        let (bytes, stride) = (element.bytes() as i64, position.lane.number() as i64);
        let second = (7 * stride + around.end() - around.start() + 1) * bytes - 16;
        let start = position.clone() + *around.start();
        let halves =
            self.load_span(memory, element, &start, Ty::I32, Span::Halves(second as usize));
        let order = self.b.lane_constants(Ty::I32, |lane| {
            let first = (lane as i64 * stride - around.start()) * bytes - lane as i64 / 4 * second;
            (0..4).map(|byte| (if byte < bytes { first + byte } else { 0x80 }) << (8 * byte)).sum()
        });
        self.b.binary(Binary::ShuffleBytes, halves, order)
    }

    /// Picks lanes that lie a few elements apart out of whole vectors. Those overlap by one, so nothing past
    /// the last lane is read, and they mostly hold their lanes in different places and share one permutation.
    fn load_spaced(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        lanes: usize,
    ) -> Val {
        let stride = position.lane.number();
        let covered = (lanes - 1) * stride + 1;
        let width = covered.min(self.b.lanes());
        // Each has a vector, and the place in that of each lane that it holds.
        let (mut layers, mut done) = (Vec::<(Val, Vec<Option<usize>>)>::new(), 0);
        for start in (0..covered - 1).step_by(width - 1).map(|start| start.min(covered - width)) {
            let own = done..(start + width).div_ceil(stride);
            let first = position.at_lane(0).with_lanes() + start;
            let vector = self.load_stored(memory, element, &first, width);
            let is_taken = |place: usize| own.clone().any(|lane| lane * stride == start + place);
            let has_room = |layer: &(Val, Vec<Option<usize>>)| {
                !layer.1.iter().flatten().any(|&place| is_taken(place))
            };
            let number = layers.iter().position(has_room).unwrap_or(layers.len());
            layers.resize(layers.len().max(number + 1), (vector, vec![None; self.b.lanes()]));
            let (merged, places) = &mut layers[number];
            *merged = self.b.blend(is_taken, vector, *merged);
            own.clone().for_each(|lane| places[lane] = Some(lane * stride - start));
            done = own.end;
        }
        let join = |others, (merged, places): (Val, Vec<Option<usize>>)| {
            let picked = self.b.permute(merged, |lane| places[lane].unwrap_or(0));
            Some(Option::map_or(others, picked, |others| {
                self.b.blend(|lane| places[lane].is_some(), picked, others)
            }))
        };
        layers.into_iter().fold(None, join).expect("there is a lane")
    }

    pub fn store(
        &mut self,
        base: Val,
        element: ElementType,
        position: &Index,
        lanes: usize,
        mut value: Val,
    ) {
        if element == ElementType::Bool {
            let mask = self.b.cast(Cast::Narrow, value, Ty::Mask32);
            let bits = self.b.cast(Cast::Bits, mask, Ty::I32);
            value = self.b.with_constant(Binary::And, bits, 1);
        }
        if lanes > 1
            && let Some(mask) = self.mask_for(element, position, self.b.ty(value))
        {
            let address = self.b.address(base, position, element.bytes());
            return self.b.masked_store(address, mask, value);
        }
        let (count, stores) =
            if position.lane == 1 && !self.b.is_masked() { (lanes, 1) } else { (1, lanes) };
        for lane in self.lanes_to_store(stores) {
            let address =
                self.b.address(base, &position.at_lane(self.b.active_lane(lane)), element.bytes());
            let first = if lane == 0 { value } else { self.b.permute(value, |_| lane) };
            self.b.store(address, storage(element), count, first);
        }
    }

    /// The order in which to store lanes one by one. One that does not count is then written over.
    pub fn lanes_to_store(&self, lanes: usize) -> impl Iterator<Item = usize> + use<> {
        let is_masked = self.b.is_masked();
        (0..lanes).map(move |lane| if is_masked { lanes - 1 - lane } else { lane })
    }

    /// Where a view's element is stored.
    pub fn locate(&mut self, value: Value, point: &Point) -> Option<(Val, Index)> {
        if let Some(memory) = self.memory(value) {
            return Some((memory.base, point.position.clone()));
        }
        let node = self.function.node(value).filter(|node| node.op.is_view())?;
        let source = if let hlo::Op::Reshape(_) = node.op {
            point.clone()
        } else {
            self.through_view(node, point)?
        };
        self.locate(node.operands[0], &source)
    }
}
