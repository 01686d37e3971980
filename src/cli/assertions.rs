//! The functions behind StableHLO's `check.*` ops and custom calls.

use hlo::{ElementType, Literal};

use super::results::number;
use crate::{CallResult, Library, Setting, View};

/// The tolerances of the custom calls, which carry none. The ops always pass theirs.
const TOLERANCE: f64 = 1e-3;
const MAX_ULPS: u128 = 3;

pub fn register(library: &mut Library) {
    library.register("check.expect_eq", |_, operands, _| {
        compare(operands, "exactly", |element, a, b| element.decode_f64(a) == element.decode_f64(b))
    });
    library.register("check.expect_almost_eq", |config, operands, _| {
        let tolerance = match entry(config, "tolerance") {
            Some(Setting::Float(bits)) => f64::from_bits(*bits),
            _ => TOLERANCE,
        };
        compare(operands, &format!("within {tolerance:e}"), |element, a, b| {
            let (a, b) = (element.decode_f64(a), element.decode_f64(b));
            a == b || (a - b).abs() <= tolerance
        })
    });
    library.register("check.expect_close", |config, operands, _| {
        let bound = |name, default| match entry(config, name) {
            Some(Setting::Integer(ulps)) => *ulps as u128,
            _ => default,
        };
        let ulps = bound("min_ulp_difference", 0)..=bound("max_ulp_difference", MAX_ULPS);
        compare(
            operands,
            &format!("within {} to {} ULP", ulps.start(), ulps.end()),
            |element, a, b| {
                let are_finite =
                    element.decode_f64(a).is_finite() && element.decode_f64(b).is_finite();
                (are_finite || a == b)
                    && ulps.contains(&rank(element, a).abs_diff(rank(element, b)))
            },
        )
    });
}

fn entry<'c>(config: &'c Setting, name: &str) -> Option<&'c Setting> {
    if let Setting::Dictionary(entries) = config { entries.get(name) } else { None }
}

/// Numbers a type's floats in order, with both zeros at 0.
fn rank(element: ElementType, bits: u128) -> i128 {
    let sign = u128::from(element.float_format().map_or(0, |format| format.sign_mask()));
    if bits & sign == 0 { bits as i128 } else { -((bits ^ sign) as i128) }
}

/// Integers must be equal, and NaN matches NaN. `accepts` judges the bits of other floats, and of
/// each part of a complex number.
fn compare(
    operands: &[View],
    how: &str,
    accepts: impl Fn(ElementType, u128, u128) -> bool,
) -> CallResult {
    let [actual, expected] = operands else { return Err("expected two operands".into()) };
    let ty = actual.ty();
    if ty != expected.ty() {
        return Err(format!("cannot compare {ty} with {}", expected.ty()).into());
    }
    let literal = |view: &View| Literal::new(ty.clone(), view.bytes().to_vec());
    let (actual, expected, part) = (literal(actual)?, literal(expected)?, ty.element.real());
    let agree = |a: u128, b: u128| match part.is_float() {
        true => part.decode_f64(a).is_nan() && part.decode_f64(b).is_nan() || accepts(part, a, b),
        false => a == b,
    };
    let (width, low) = (8 * part.bytes(), |bits: u128| bits % (1 << (8 * part.bytes())));
    let differs = |(_, (a, b)): &(usize, (u128, u128))| {
        !agree(low(*a), low(*b)) || ty.element.is_complex() && !agree(a >> width, b >> width)
    };
    let mut differences = actual.elements().zip(expected.elements()).enumerate().filter(differs);
    let Some((position, (a, b))) = differences.next() else { return Ok(()) };
    let index = ty.index_of(position);
    let (a, b, count) = (number(ty.element, a), number(ty.element, b), 1 + differences.count());
    Err(format!(
        "expected {b} {how} at {index:?}, found {a}; {count} of {} elements differ",
        ty.len()
    )
    .into())
}
