//! Trigonometric functions, on `|x| = n π/2 + r` with `|r| <= π/4`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::coefficients::{ATAN, COS, SIN};
use super::exponential::nearest;
use crate::kernel::{Cast, Ty};
use crate::scalar::convert::low_half_to_float;
use crate::scalar::exact::{ordered_sum, power_of_two, two_product, two_sum};
use crate::scalar::integer::multiply_high;
use crate::scalar::lanes::Lanes;

/// What π/2 has beyond [`FRAC_PI_2`].
const HALF_PI_REST: f64 = 6.123233995736766e-17;

/// A little below π/4.
const SURELY_REDUCED: f64 = 0.78;

/// π/2 as sums. Without FMA, all parts but the last have 33 bits, so their multiples are exact.
const FUSED_F32: &[f64] = &[1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15];
const FUSED_F64: &[f64] = &[FRAC_PI_2, HALF_PI_REST, -1.4973849048591698e-33];
const UNFUSED_F32: &[f64] = &[1.5707963267341256, 6.077100506506192e-11];
const UNFUSED_F64: &[f64] =
    &[1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

/// The bits of 2/π after 34 zeros: `floor(2/π * 2^(19 * 64 - 34))`.
const TWO_OVER_PI: [u64; 19] = [
    0x0000_0000_28be_60db,
    0x9391_054a_7f09_d5f4,
    0x7d4d_3770_36d8_a566,
    0x4f10_e410_7f94_58ea,
    0xf7ae_f158_6dc9_1b8e,
    0x9093_74b8_0192_4bba,
    0x8274_6487_3f87_7ac7,
    0x2c4a_69cf_ba20_8d7d,
    0x4bae_d121_3a67_1c09,
    0xad17_df90_4e64_758e,
    0x60d4_ce7d_2721_17e2,
    0xef7e_4a0e_c7fe_25ff,
    0xf781_6603_fbcb_c462,
    0xd682_9b47_db4d_9fb3,
    0xc9f2_c26d_d3d1_8fd9,
    0xa797_fa8b_5d49_eeb1,
    0xfaf9_7c5e_cf41_ce7d,
    0xe294_a4ba_9afe_d7ec,
    0x47e3_5742_1580_cc11,
];

struct Reduced<'b> {
    /// An integer whose low two bits are those of `n`.
    quadrant: Lanes<'b>,
    r: Lanes<'b>,
    /// What rounding took from `r`.
    error: Lanes<'b>,
}

fn reduce(x: Lanes<'_>) -> Reduced<'_> {
    if !x.is_scalar() {
        return reduce_any(x);
    }
    // The steps of a loop wait for it, and to a small angle it does nothing.
    let unchanged = [x.bits().splat(0), x, x.splat(0.0)];
    let [quadrant, r, error] = (!x.lt(SURELY_REDUCED)).on_lanes(false, unchanged, || {
        let Reduced { quadrant, r, error } = reduce_any(x);
        [quadrant, r, error]
    });
    Reduced { quadrant, r, error }
}

fn reduce_any(x: Lanes<'_>) -> Reduced<'_> {
    let near = match (x.ty(), x.has_fma()) {
        (Ty::F32, true) => subtract_multiple(x, FUSED_F32),
        (Ty::F32, false) => subtract_multiple(x.resize(Ty::F64), UNFUSED_F32).narrowed(),
        (_, true) => subtract_multiple(x, FUSED_F64),
        (_, false) => subtract_multiple(x, UNFUSED_F64),
    };
    let is_huge = x.ge(power_of_two(x.by_width(16, 20))) & x.lt(f64::INFINITY);
    let [quadrant, r, error] = is_huge.on_rare_lanes([near.quadrant, near.r, near.error], || {
        let far = if x.ty() == Ty::F32 { reduce_huge_f32(x) } else { reduce_huge_f64(x) };
        [far.quadrant, far.r, far.error]
    });
    Reduced { quadrant, r, error }
}

/// Cody and Waite's reduction.
fn subtract_multiple<'b>(x: Lanes<'b>, half_pi: &[f64]) -> Reduced<'b> {
    let (n, biased) = nearest(x, FRAC_2_PI, 0);
    let (mut r, mut error) = (n.mul_add(-half_pi[0], x), x.splat(0.0));
    for &part in &half_pi[1..] {
        let next = n.mul_add(-part, r);
        let product = n * -part;
        let (sum, sum_error) = two_sum(r, product);
        error = error + ((sum - next) + (sum_error + n.mul_add(-part, -product)));
        r = next;
    }
    Reduced { quadrant: biased.bits(), r, error }
}

/// `N` words of 2/π, from the bit that is worth 2 in its product with a significand whose last
/// place is `2^(offset - 32)`. Earlier bits only add whole turns. There are no tables in a kernel,
/// so each of the offset's `word_bits` upper bits selects between constants.
fn window<const N: usize>(offset: Lanes<'_>, word_bits: u32) -> [Lanes<'_>; N] {
    let width = i64::from(offset.ty().bits());
    let parts = |word: u64| (1..=64 / width).map(move |part| word >> (64 - part * width));
    let mut words = Vec::from_iter(
        TWO_OVER_PI.into_iter().flat_map(parts).map(|word| offset.splat(word as i64)),
    );
    for distance in (0..word_bits).rev().map(|bit| 1 << bit) {
        let stays = (offset & (width * distance as i64)).eq(0);
        words = (0..N + distance).map(|i| stays.select(words[i], words[i + distance])).collect();
    }
    let shift = offset & (width - 1);
    std::array::from_fn(|i| (words[i] << shift) | (words[i + 1] >> 1 >> (shift ^ (width - 1))))
}

/// Payne and Hanek's reduction: `x * 2/π` modulo 4, in fixed point with 62 bits after the point. It takes no
/// lanes of 64 bits, which would halve the vectors of its whole kernel.
fn reduce_huge_f32(x: Lanes<'_>) -> Reduced<'_> {
    let m = (x.bits() & ((1 << 23) - 1)) | (1 << 23);
    let (turns, fraction) = times_window(m, window((x.bits() >> 23) - (127 + 23 - 32), 3));
    let quadrant = (turns + (1 << 29)) >> 30;
    let rest = turns - (quadrant << 30);
    let pieces =
        [(rest & !0xff, 32), ((rest & 0xff) << 16 | fraction >> 16, 16), (fraction & 0xffff, 0)];
    let [high, middle, low] =
        pieces.map(|(bits, place)| bits.cast(Cast::SignedToFloat, Ty::F32) * power_of_two(place));
    let (sum, first_error) = two_sum(high, middle);
    let (sum, second_error) = two_sum(sum, low);
    Reduced::from_turns(quadrant, sum, first_error + second_error)
}

/// The upper two of the three lowest words in the product of a significand and three words.
fn times_window<'b>(
    m: Lanes<'b>,
    [first, second, third]: [Lanes<'b>; 3],
) -> (Lanes<'b>, Lanes<'b>) {
    let fraction = m * second + multiply_high(third, m);
    let carry = fraction.lt_unsigned(m * second).mask_as(m.ty());
    (m * first + multiply_high(second, m) - carry, fraction)
}

/// An f64 can lie within 2^-61 of a multiple of π/2, so this keeps 126 bits after the point.
fn reduce_huge_f64(x: Lanes<'_>) -> Reduced<'_> {
    let m = (x.bits() & ((1 << 52) - 1)) | (1 << 52);
    let (turns, fraction) = times_window(m, window((x.bits() >> 52) - (1023 + 52 - 32), 4));
    let quadrant = (turns + (1 << 61)) >> 62;
    let rest = turns - (quadrant << 62);
    let high = (rest >> 32).low_half().cast(Cast::SignedToFloat, Ty::F64) * power_of_two(32);
    let low = low_half_to_float(rest);
    let (sum, first_error) = ordered_sum(high, low);
    let (sum, second_error) = two_sum(sum, low_half_to_float(fraction >> 32) * power_of_two(-32));
    let rest = low_half_to_float(fraction).mul_add(power_of_two(-64), first_error + second_error);
    Reduced::from_turns(quadrant, sum, rest)
}

impl<'b> Reduced<'b> {
    /// From `sum + rest` quarter turns, in units of 2^-62.
    fn from_turns(quadrant: Lanes<'b>, sum: Lanes<'b>, rest: Lanes<'b>) -> Self {
        let (unit, beyond) = (power_of_two(-62), sum.by_width(FUSED_F32[1], HALF_PI_REST));
        let (r, error) = two_product(sum, sum.splat(FRAC_PI_2 * unit));
        let (r, error) =
            ordered_sum(r, rest.mul_add(FRAC_PI_2 * unit, sum.mul_add(beyond * unit, error)));
        Self { quadrant, r, error }
    }

    fn narrowed(self) -> Self {
        let r = self.r.resize(Ty::F32);
        let error = (self.r - r.resize(Ty::F64)).resize(Ty::F32);
        Self { quadrant: self.quadrant.low_half(), r, error }
    }

    /// The sine of an angle that is `r` past the start of `quadrant`.
    fn sine(&self, quadrant: Lanes<'b>) -> Lanes<'b> {
        let (r, z) = (self.r, self.r * self.r);
        let (sin, cos) = (SIN.at(z).mul_add(r * z, r), COS.at(z).mul_add(z, 1.0));
        (quadrant & 1).eq(0).select(sin, cos) ^ sign_from_bit(quadrant, 1)
    }
}

/// Negative zero where a bit of an integer is set.
fn sign_from_bit(x: Lanes<'_>, bit: u32) -> Lanes<'_> {
    (x << i64::from(x.ty().bits() - 1 - bit)).as_float().sign_bit()
}

pub fn sin(x: Lanes<'_>) -> Lanes<'_> {
    let reduced = reduce(x.abs());
    reduced.sine(reduced.quadrant) ^ x.sign_bit()
}

pub fn cos(x: Lanes<'_>) -> Lanes<'_> {
    let reduced = reduce(x.abs());
    reduced.sine(reduced.quadrant + 1)
}

/// A quotient magnifies the rounding errors of the reduction and of its two sides, so they are
/// added back to first order.
pub fn tan(x: Lanes<'_>) -> Lanes<'_> {
    let Reduced { quadrant, r, error } = reduce(x.abs());
    let z = r * r;
    let sin = ordered_sum(r, SIN.at(z).mul_add(r * z, error));
    let cos = ordered_sum(r.splat(1.0), COS.at(z).mul_add(z, -r * error));
    let is_even = (quadrant & 1).eq(0);
    let [above, below] =
        [(sin, cos), (cos, sin)].map(|(a, b)| (is_even.select(a.0, b.0), is_even.select(a.1, b.1)));
    let quotient = above.0 / below.0;
    let corrected = quotient + (above.1 - quotient * below.1) / below.0;
    corrected ^ sign_from_bit(quadrant, 0) ^ x.sign_bit()
}

/// The angle in the first octant, reflected into its own.
pub fn atan2<'b>(y: Lanes<'b>, x: Lanes<'b>) -> Lanes<'b> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let t = is_steep.select(run, rise) / is_steep.select(rise, run);
    // Two zeros give 0, and two infinities 1.
    let t = t.replace_where(rise.eq(run), x.splat(1.0).only_where(run.gt(0.0)));
    let z = t * t;
    let angle = ATAN.at(z).mul_add(t * z, t);

    let is_left = x.bits().lt(0);
    let quarters = is_steep.select(x.splat(1.0), x.splat(2.0).only_where(is_left));
    let angle = angle ^ x.splat(-0.0).only_where(is_steep ^ is_left);
    let rest = x.by_width(FUSED_F32[1], HALF_PI_REST);
    quarters.mul_add(FRAC_PI_2, quarters.mul_add(rest, angle)) | y.sign_bit()
}
