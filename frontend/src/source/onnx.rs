//! What ONNX's reader tells its dialect, beside a node's own attributes.

use hlo::ElementType::{self, *};
use hlo::{Error, Result};

/// The attribute with the version of the op's domain.
pub const OPSET: &str = "_opset";
/// The attribute with the positions of the inputs that are left out, in rising order.
pub const ABSENT: &str = "_absent";
pub const STRING: i64 = 8;

/// The type that `TensorProto.DataType` numbers so.
pub fn element(number: i64) -> Result<ElementType> {
    const BEFORE_STRING: [ElementType; 7] = [F32, U8, I8, U16, I16, I32, I64];
    #[rustfmt::skip]
    const AFTER_STRING: [ElementType; 20] = [
        Bool, F16, F64, U32, U64, C64, C128, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, U4, I4,
        F4E2M1FN, F8E8M0FNU, U2, I2, F6E2M3FN, F6E3M2FN,
    ];
    match number {
        1..STRING => Ok(BEFORE_STRING[number as usize - 1]),
        STRING => Err(Error::new("strings are not supported")),
        9..=28 => Ok(AFTER_STRING[number as usize - 9]),
        _ => Err(Error::new(format!("there is no element type {number}"))),
    }
}
