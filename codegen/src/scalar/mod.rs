//! Element-wise HLO ops and the math functions, written once in the kernel IR.
//!
//! In registers, a boolean is a mask of either width; an integer of up to 32 bits is an I32,
//! extended as its signedness says; and a float narrower than f32 is its bits in an I32.

use hlo::{ElementType, Kind, Op};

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
pub fn apply(_b: &mut KernelBuilder, op: &Op, element: ElementType, _operands: &[Val]) -> Val {
    unimplemented!("{op:?} on {element}")
}
