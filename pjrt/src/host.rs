//! Elements as hosts know them: their names, their numbers, and the bytes of the narrow ones.

use hlolift::ElementType::{self, *};
use hlolift::{Tensor, Type};

/// With the number in PJRT, and the name in NumPy or ml_dtypes.
pub const ELEMENTS: &[(ElementType, i32, &str)] = &[
    (F32, 11, "float32"),
    (Bool, 1, "bool"),
    (I8, 2, "int8"),
    (I16, 3, "int16"),
    (I32, 4, "int32"),
    (I64, 5, "int64"),
    (U8, 6, "uint8"),
    (U16, 7, "uint16"),
    (U32, 8, "uint32"),
    (U64, 9, "uint64"),
    (F16, 10, "float16"),
    (F64, 12, "float64"),
    (BF16, 13, "bfloat16"),
    (C64, 14, "complex64"),
    (C128, 15, "complex128"),
    (F8E5M2, 16, "float8_e5m2"),
    (F8E4M3FN, 17, "float8_e4m3fn"),
    (F8E4M3B11FNUZ, 18, "float8_e4m3b11fnuz"),
    (F8E5M2FNUZ, 19, "float8_e5m2fnuz"),
    (F8E4M3FNUZ, 20, "float8_e4m3fnuz"),
    (I4, 21, "int4"),
    (U4, 22, "uint4"),
    (I2, 24, "int2"),
    (U2, 25, "uint2"),
    (F8E4M3, 26, "float8_e4m3"),
    (F8E3M4, 27, "float8_e3m4"),
    (F8E8M0FNU, 28, "float8_e8m0fnu"),
    (F4E2M1FN, 29, "float4_e2m1fn"),
    (F6E2M3FN, 32, "float6_e2m3fn"),
    (F6E3M2FN, 33, "float6_e3m2fn"),
];

pub const TOKEN: i32 = 23;

pub fn describe(element: ElementType) -> (i32, &'static str) {
    let row = ELEMENTS.iter().find(|row| row.0 == element).expect("every type has a row");
    (row.1, row.2)
}

/// A tensor in memory of its own, so that it can be donated. `fill` writes the host's bytes.
pub fn tensor(ty: Type, fill: impl FnOnce(&mut [u8])) -> hlolift::Result<Tensor> {
    let mut tensor = Tensor::zeros(ty)?;
    tensor.fill_bytes(fill)?;
    Ok(tensor)
}

/// Hosts keep the unused bits of a narrow element clear, where compiled code extends the sign.
pub fn export(element: ElementType, ours: &[u8], theirs: &mut [u8]) {
    theirs.copy_from_slice(ours);
    if element.bits() < 8 {
        theirs.iter_mut().for_each(|byte| *byte &= (1 << element.bits()) - 1);
    }
}
