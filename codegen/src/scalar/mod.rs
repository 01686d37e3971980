//! Element-wise HLO ops and the math functions, written once in the kernel IR.
//!
//! In registers, a boolean is a mask of either width; an integer of up to 32 bits is an I32,
//! extended as its signedness says; and a float narrower than f32 is its bits in an I32.
//!
//! A lane's result depends neither on the other lanes nor on their number, no input traps, and
//! nothing here calls out of the kernel.

mod convert;
mod exact;
mod float;
mod integer;
mod lanes;
mod math;
mod narrow;

use std::cell::RefCell;

use hlo::ops::{Bitcast, Convert};
use hlo::{ElementType, Kind, Op};
use smallvec::SmallVec;

use self::lanes::Lanes;
use crate::kernel::{KernelBuilder, Ty, Val};

pub fn register_type(element: ElementType) -> Ty {
    match (element, element.kind()) {
        (ElementType::F32, _) => Ty::F32,
        (ElementType::F64, _) => Ty::F64,
        (_, Kind::Bool) => Ty::Mask32,
        _ if element.bits() == 64 => Ty::I64,
        _ => Ty::I32,
    }
}

/// A constant from its bytes in memory.
pub fn constant(b: &mut KernelBuilder, element: ElementType, bits: u64) -> Val {
    let unused = 64 - 8 * element.bytes() as u32;
    let bits = match element.kind() {
        Kind::Bool => u64::from(bits != 0).wrapping_neg(),
        Kind::Signed => ((bits << unused) as i64 >> unused) as u64,
        _ => bits,
    };
    b.constant(register_type(element), bits)
}

/// Applies an element-wise op or a same-width bitcast. `element` is the type of the last operand.
pub fn apply(b: &mut KernelBuilder, op: &Op, element: ElementType, operands: &[Val]) -> Val {
    let builder = RefCell::new(b);
    let operands: SmallVec<[_; 3]> =
        operands.iter().map(|&val| Lanes::new(&builder, val)).collect();
    let is_float = element.is_float();
    let result = match (op, &operands[..]) {
        (&Op::Unary(op), &[x]) if is_float => float::unary(op, element, x),
        (&Op::Unary(op), &[x]) => integer::unary(op, element, x),
        (&Op::Binary(op), &[x, y]) if is_float => float::binary(op, element, x, y),
        (&Op::Binary(op), &[x, y]) => integer::binary(op, element, x, y),
        (&Op::Compare(op), &[x, y]) if is_float => float::compare(op, element, x, y),
        (&Op::Compare(op), &[x, y]) => integer::compare(op.direction, element, x, y),
        (Op::Fma(_), &[x, y, z]) => float::fma(element, x, y, z),
        (Op::Select(_), &[mask, x, y]) => mask.select(x, y),
        (&Op::Convert(Convert(to)), &[x]) => convert::convert(element, to, x),
        (&Op::Bitcast(Bitcast(to)), &[x]) => convert::bitcast(element, to, x),
        _ => unreachable!("{op:?} is not element-wise"),
    };
    result.val
}
