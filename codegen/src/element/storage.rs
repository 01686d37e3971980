//! Elements in memory and in registers.

use hlo::{ElementType, Value};
use indices::{Point, Terms};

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
                self.load(memory, element, &point.position, point.lanes)
            }
            Source::Row { memory, start, len } => {
                let (memory, within) = (*memory, point.position.clone() - start);
                let (least, greatest) = self.b.range_over(&within, point.lanes);
                (least >= 0 && greatest < *len as i64)
                    .then(|| self.load(memory, element, &within, point.lanes))?
            }
            Source::Registers(elements) => {
                let (least, greatest) = self.b.range(&point.position);
                let candidates =
                    least.max(0) as usize..=(greatest as usize).min(elements.len() - 1);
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
        let span = match position.lane {
            _ if lanes == 1 => Span::Uniform,
            1 => Span::First(lanes),
            -1 => {
                let forwards = self.load_stored(
                    memory,
                    element,
                    &Index { lane: 1, ..position.at_lane(lanes - 1) },
                    lanes,
                );
                return self.b.permute(forwards, |lane| (lanes - 1).saturating_sub(lane));
            }
            2..=4 if lanes > position.lane as usize => {
                return self.load_spaced(memory, element, position, lanes);
            }
            _ => {
                return self.by_lane(lanes, |e, lane| {
                    e.load_stored(memory, element, &position.at_lane(lane), 1)
                });
            }
        };
        let ty = if element == ElementType::Bool { Ty::I32 } else { register_type(element) };
        let address = self.b.address(memory.base, position, element.bytes());
        if memory.is_mutable {
            self.b.load_mutable(ty, address, storage(element), span)
        } else {
            self.b.load(ty, address, storage(element), span)
        }
    }

    /// Picks lanes that lie a few elements apart out of whole vectors. The last of those overlaps
    /// the one before, so that nothing past the last lane is read.
    fn load_spaced(
        &mut self,
        memory: Memory,
        element: ElementType,
        position: &Index,
        lanes: usize,
    ) -> Val {
        let stride = position.lane as usize;
        let covered = (lanes - 1) * stride + 1;
        let width = covered.min(self.b.lanes());
        let mut result = None;
        for start in (0..covered).step_by(width).map(|start| start.min(covered - width)) {
            let first = Index { lane: 1, ..position.at_lane(0) } + start as i64;
            let vector = self.load_stored(memory, element, &first, width);
            let is_here = |lane: usize| (start..start + width).contains(&(lane * stride));
            let picked = self
                .b
                .permute(vector, |lane| if is_here(lane) { lane * stride - start } else { 0 });
            result = Some(result.map_or(picked, |others| self.b.blend(is_here, picked, others)));
        }
        result.expect("there is a lane")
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
        let (count, stores) = if position.lane == 1 { (lanes, 1) } else { (1, lanes) };
        for lane in 0..stores {
            let address = self.b.address(base, &position.at_lane(lane), element.bytes());
            let first = if lane == 0 { value } else { self.b.permute(value, |_| lane) };
            self.b.store(address, storage(element), count, first);
        }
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
