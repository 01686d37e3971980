//! Arithmetic for every kind of number, where HLO's ops take only some.

use hlo::{Kind, Tensor};

fn is_unsigned(x: Tensor) -> bool {
    x.element().kind() == Kind::Unsigned
}

pub fn abs(x: Tensor) -> Tensor {
    if is_unsigned(x) { x } else { x.abs() }
}

pub fn sign(x: Tensor) -> Tensor {
    if is_unsigned(x) { x.min(1) } else { x.sign() }
}

/// Integers are round already.
pub fn rounded<'b>(x: Tensor<'b>, round: fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    if x.element().is_integer() { x } else { round(x) }
}

pub fn truncate(x: Tensor) -> Tensor {
    x.lt(0).select(x.ceil(), x.floor())
}

/// Whether a division that rounds towards zero has rounded up.
fn is_rounded_up<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    (x % y).ne(0) & (x % y).lt(0).ne(y.lt(0))
}

pub fn floor_divide<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    match x.element().kind() {
        Kind::Signed => x / y - is_rounded_up(x, y).convert(x.element()),
        _ => rounded(x / y, Tensor::floor),
    }
}

/// The remainder that has the sign of the divisor.
pub fn floor_remainder<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    if is_unsigned(x) { x % y } else { is_rounded_up(x, y).select(x % y + y, x % y) }
}
