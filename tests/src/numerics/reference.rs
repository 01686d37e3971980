//! The math functions in 192-bit arithmetic, to measure f64 results by.

use astro_float_num::{BigFloat, Consts, RoundingMode};
use hlo::Op;
use hlo::ops::{Binary, Unary};

const BITS: usize = 192;
const MODE: RoundingMode = RoundingMode::None;

pub struct Reference(Consts);

impl Reference {
    pub fn new() -> Self {
        Self(Consts::new().unwrap())
    }

    /// What the function's true value exceeds `rounded` by, in units of `2^unit`. The arguments and
    /// `rounded` must be finite and not zero.
    pub fn excess(&mut self, op: &Op, [x, y]: [f64; 2], rounded: f64, unit: i32) -> f64 {
        let difference = self.value(op, x, y).sub(&big(rounded), BITS, MODE);
        let (words, _, _, exponent, _) = difference.as_raw_parts().expect("a finite value");
        let magnitude =
            libm::ldexp(words.last().map_or(0.0, |&top| top as f64), exponent - 64 - unit);
        if difference.is_negative() { -magnitude } else { magnitude }
    }

    fn value(&mut self, op: &Op, x: f64, y: f64) -> BigFloat {
        let (constants, a, one) = (&mut self.0, big(x), big(1.0));
        match op {
            Op::Unary(Unary::Expm1 | Unary::Log1p | Unary::Tanh | Unary::Sin | Unary::Tan)
                if x.abs() < 1e-25 =>
            {
                a
            }
            Op::Unary(Unary::Exp | Unary::Exp2 | Unary::Cos) if x.abs() < 1e-25 => one,
            Op::Unary(Unary::Tanh | Unary::Erf | Unary::Expm1) if x < -50.0 => big(-1.0),
            Op::Unary(Unary::Tanh | Unary::Erf | Unary::Logistic) if x > 50.0 => one,
            Op::Unary(Unary::Exp) => a.exp(BITS, MODE, constants),
            Op::Unary(Unary::Exp2) => {
                a.mul(&constants.ln_2(BITS, MODE), BITS, MODE).exp(BITS, MODE, constants)
            }
            Op::Unary(Unary::Expm1) => a.exp(BITS, MODE, constants).sub(&one, BITS, MODE),
            Op::Unary(Unary::Logistic) => {
                a.neg().exp(BITS, MODE, constants).add(&one, BITS, MODE).reciprocal(BITS, MODE)
            }
            Op::Unary(Unary::Tanh) => a.tanh(BITS, MODE, constants),
            Op::Unary(Unary::Erf) => erf(x, constants),
            Op::Unary(Unary::Log) => a.ln(BITS, MODE, constants),
            Op::Unary(Unary::Log2) => {
                a.ln(BITS, MODE, constants).div(&constants.ln_2(BITS, MODE), BITS, MODE)
            }
            Op::Unary(Unary::Log1p) => a.add(&one, BITS, MODE).ln(BITS, MODE, constants),
            Op::Unary(Unary::Sin) => reduced(&a, constants).sin(BITS, MODE, constants),
            Op::Unary(Unary::Cos) => reduced(&a, constants).cos(BITS, MODE, constants),
            Op::Unary(Unary::Tan) => reduced(&a, constants).tan(BITS, MODE, constants),
            Op::Unary(Unary::Cbrt) => a.cbrt(BITS, MODE),
            Op::Unary(Unary::Rsqrt) => a.sqrt(BITS, MODE).reciprocal(BITS, MODE),
            Op::Binary(Binary::Power) => {
                let logarithm = a.abs().ln(BITS, MODE, constants).mul(&big(y), BITS, MODE);
                let power = logarithm.exp(BITS, MODE, constants);
                if x < 0.0 && y % 2.0 != 0.0 { power.neg() } else { power }
            }
            Op::Binary(Binary::Atan2) => {
                let half_turns = big(if y < 0.0 { x.signum() } else { 0.0 });
                let offset = constants.pi(BITS, MODE).mul(&half_turns, BITS, MODE);
                a.div(&big(y), BITS, MODE).atan(BITS, MODE, constants).add(&offset, BITS, MODE)
            }
            _ => unreachable!("{op:?}"),
        }
    }
}

fn big(x: f64) -> BigFloat {
    let (fraction, exponent) = libm::frexp(x);
    let mut value = BigFloat::from_f64(fraction, BITS);
    if x != 0.0 {
        value.set_exponent(exponent);
    }
    value
}

/// Less whole turns, with enough of π for any f64.
fn reduced(x: &BigFloat, constants: &mut Consts) -> BigFloat {
    let wide = 1024 + BITS;
    let turn = constants.pi(wide, MODE).mul(&big(2.0), wide, MODE);
    x.sub(&x.div(&turn, wide, MODE).int().mul(&turn, wide, MODE), BITS, MODE)
}

/// `2/√π exp(-x²) Σ x (2x²)^k / (2k + 1)!!`, whose terms all have one sign.
fn erf(x: f64, constants: &mut Consts) -> BigFloat {
    let x = big(x.clamp(-8.0, 8.0));
    let square = x.mul(&x, BITS, MODE);
    let (mut term, mut sum) = (x.clone(), x);
    for k in 1.. {
        term = term.mul(&square, BITS, MODE).div(&big(f64::from(k) + 0.5), BITS, MODE);
        sum = sum.add(&term, BITS, MODE);
        if term.exponent().unwrap() < sum.exponent().unwrap() - 90 {
            break;
        }
    }
    let root = constants.pi(BITS, MODE).sqrt(BITS, MODE).div(&big(2.0), BITS, MODE);
    sum.mul(&square.neg().exp(BITS, MODE, constants), BITS, MODE).div(&root, BITS, MODE)
}
