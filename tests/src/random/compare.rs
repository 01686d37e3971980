//! How far a result may be from the interpreter's. A NaN always matches any other NaN.

use hlo::{ElementType, Literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// The same bits.
    Exact,
    /// This many floats apart.
    Ulps(u64),
    /// This many epsilons of the expected element's modulus.
    OfModulus(u64),
    /// This many epsilons of the largest expected modulus.
    OfLargest(u64),
}

pub fn compare(
    found: &[Literal],
    expected: &[Literal],
    tolerances: &[Tolerance],
) -> Result<(), String> {
    if !found.iter().map(Literal::ty).eq(expected.iter().map(Literal::ty)) {
        return Err("the results have other types".into());
    }
    for (index, ((found, expected), &tolerance)) in
        found.iter().zip(expected).zip(tolerances).enumerate()
    {
        let element = expected.ty().element;
        let modulus = |bits| element.decode_complex(bits).norm();
        let largest = if let Tolerance::OfLargest(_) = tolerance {
            expected.elements().map(modulus).fold(0.0, f64::max)
        } else {
            0.0
        };
        let is_wrong = |&(_, (a, b)): &(usize, (u128, u128))| {
            a != b && !is_close(element, a, b, tolerance, largest)
        };
        if let Some((position, (a, b))) =
            found.elements().zip(expected.elements()).enumerate().find(is_wrong)
        {
            let (a, b) = (describe(element, a), describe(element, b));
            return Err(format!(
                "element {position} of result {index} is {a}, expected {b} ({tolerance:?})"
            ));
        }
    }
    Ok(())
}

fn is_close(
    element: ElementType,
    found: u128,
    expected: u128,
    tolerance: Tolerance,
    largest: f64,
) -> bool {
    let Some(format) = element.real().float_format() else { return false };
    let (z, w) = (element.decode_complex(found), element.decode_complex(expected));
    let epsilon = 0.5f64.powi(format.mantissa_bits as i32);
    let rank = |x: f64| i128::from(format.encode(x) & format.magnitude_mask()) * x.signum() as i128;
    [(z.re, w.re), (z.im, w.im)].into_iter().all(|(a, b)| match tolerance {
        _ if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
        _ if a.to_bits() == b.to_bits() => true,
        Tolerance::Exact => false,
        Tolerance::Ulps(ulps) => {
            a.signum() == b.signum() && rank(a).abs_diff(rank(b)) <= ulps.into()
        }
        Tolerance::OfModulus(count) => {
            b.is_finite()
                && (a - b).abs()
                    <= count as f64 * epsilon * if w.is_finite() { w.norm() } else { b.abs() }
        }
        Tolerance::OfLargest(count) => (a - b).abs() <= count as f64 * epsilon * largest,
    })
}

pub fn describe(element: ElementType, bits: u128) -> String {
    match element.kind() {
        hlo::Kind::Float => format!("{:?}", element.decode_f64(bits)),
        hlo::Kind::Complex => format!("{:?}", element.decode_complex(bits)),
        _ if element.encode_i128(element.decode_i128(bits)) != bits => format!("{bits:#x}"),
        _ => element.decode_i128(bits).to_string(),
    }
}
