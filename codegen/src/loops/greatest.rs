//! The maximum of many f32, found on their bits. IEEE 754's takes five dependent instructions on
//! x86, for NaN and the sign of zero, where this takes three independent ones.

use crate::kernel::{Binary, Cast, Condition, KernelBuilder, Ty, Val};

/// The first finds the answer unless all are negative, the second if they are, and the third a
/// NaN with its sign set.
const OPS: [Binary; 3] = [Binary::MaxSigned, Binary::MinUnsigned, Binary::MaxUnsigned];

fn least(b: &mut KernelBuilder) -> Val {
    b.constant(Ty::I32, f32::NEG_INFINITY.to_bits().into())
}

pub fn neutral(b: &mut KernelBuilder) -> Vec<Val> {
    vec![least(b); OPS.len()]
}

pub fn step(b: &mut KernelBuilder, totals: &[Val], element: Val) -> Vec<Val> {
    let bits = b.cast(Cast::Bits, element, Ty::I32);
    merge(b, totals, &[bits; OPS.len()])
}

pub fn merge(b: &mut KernelBuilder, totals: &[Val], others: &[Val]) -> Vec<Val> {
    (0..OPS.len()).map(|i| b.binary(OPS[i], totals[i], others[i])).collect()
}

pub fn finish(b: &mut KernelBuilder, totals: &[Val]) -> Val {
    let [positive, negative, nan] = [0, 1, 2].map(|i| totals[i]);
    let (zero, least) = (b.integer(Ty::I32, 0), least(b));
    let (are_negative, has_nan) =
        (b.compare(Condition::Lt, positive, zero), b.compare(Condition::LtUnsigned, least, nan));
    let greatest = b.select(are_negative, negative, positive);
    let greatest = b.select(has_nan, nan, greatest);
    b.cast(Cast::Bits, greatest, Ty::F32)
}
