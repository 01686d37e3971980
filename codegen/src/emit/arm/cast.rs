//! Conversions and permutations of vectors.

use super::Emitter;
use super::assembler::{Place, SPARE_VECTOR};
use super::opcodes::{self, OF_64_BITS, float, integer, lane};
use crate::kernel::{Cast, Ty, Val};

impl Emitter<'_> {
    pub(super) fn cast(&mut self, value: Val, cast: Cast, x: Val) {
        let (from, to) = (self.kernel.ty(x), self.kernel.ty(value));
        let steps: &[u32] = match cast {
            Cast::Bits => {
                self.starting_as(value, x);
                return;
            }
            Cast::FromIndex => &[lane::at(lane::SPLAT_WORD, to.bytes(), 0)],
            Cast::HalfResize if to == Ty::F32 => &[integer::narrow(2), float::WIDEN],
            Cast::HalfResize => &[float::NARROW, integer::widen(2, false)],
            Cast::FloatResize if to == Ty::F64 => &[float::WIDEN | OF_64_BITS],
            Cast::FloatResize => &[float::NARROW | OF_64_BITS],
            Cast::SignedToFloat if to == Ty::F64 => {
                &[integer::widen(4, true), float::FROM_SIGNED | OF_64_BITS]
            }
            Cast::SignedToFloat => &[float::FROM_SIGNED],
            Cast::FloatToSigned if from == Ty::F64 => {
                &[float::TO_SIGNED | OF_64_BITS, integer::narrow(4)]
            }
            Cast::FloatToSigned => &[float::TO_SIGNED],
            Cast::SignExtend | Cast::ZeroExtend => &[integer::widen(4, cast == Cast::SignExtend)],
            Cast::Narrow => &[integer::narrow(4)],
            Cast::ToIndex | Cast::AnyLane => unreachable!("{cast:?} makes no vector"),
        };
        self.chain(value, steps, x);
    }

    /// Applies instructions of one operand in turn.
    pub(super) fn chain(&mut self, value: Val, steps: &[u32], x: Val) {
        let ([mut source], destination) = (self.read([x]), self.written(value));
        for &opcode in steps {
            self.asm.unary(opcode, destination, source);
            source = destination;
        }
    }

    pub(super) fn permute(&mut self, value: Val, x: Val, order: &[u8]) {
        let bytes = self.kernel.ty(value).bytes();
        if order.iter().all(|&lane| lane == order[0]) {
            return self.chain(value, &[lane::at(lane::SPLAT, bytes, order[0].into())], x);
        }
        let ([source], destination) = (self.read([x]), self.written(value));
        let places = Vec::from_iter(order.iter().flat_map(|&lane| {
            (0..bytes).map(move |byte| (usize::from(lane) * bytes + byte) as u64)
        }));
        let turned = |(byte, &place): (usize, &u64)| place == (places[0] + byte as u64) % 16;
        if places.iter().enumerate().all(turned) {
            return self.asm.op(
                opcodes::bytes_from(places[0] as usize),
                destination,
                source,
                source,
            );
        }
        let places = self.pooled(&places, 1, 16);
        self.copy(Place::Vector(SPARE_VECTOR), places, 16);
        self.asm.op(opcodes::PICK_BYTES, destination, source, SPARE_VECTOR);
    }
}
