//! Bounds on open sizes. Intervals alone would lose that `n - 6 * floordiv(n, 6)` is small, so atoms
//! are also eliminated one by one, the outermost first.

use super::Dim;
use super::polynomial::Polynomial;
use super::store::Form;

/// How many sums one search looks at.
const MOST_STEPS: usize = 48;
/// As a bound, it stands for none.
const HUGE: i128 = i64::MAX as i128;

type Interval = (i128, i128);

pub fn of(form: &Form) -> (i64, i64) {
    let (least, greatest) = match *form {
        Form::Symbol(ref symbol) | Form::Found(ref symbol, _) => {
            (symbol.least as i128, symbol.greatest as i128)
        }
        Form::Positive(a) => (interval(a).0.max(0), interval(a).1.max(0)),
        Form::Counter(_, last) | Form::Bounded(_, last) => (0, interval(last).1.max(0)),
        Form::Product(a, b) => product(interval(a), interval(b)),
        Form::Quotient(a, b) => {
            let ((low, high), (small, large)) = (interval(a), interval(b));
            let over = |x: i128, y: i128| if x.abs() >= HUGE { x } else { x.div_euclid(y.max(1)) };
            (over(low, small).min(over(low, large)), over(high, small).max(over(high, large)))
        }
        Form::Sum(ref sum) => {
            let least = |sum: &Polynomial| least(sum, &mut { MOST_STEPS });
            (least(sum), sum.scaled(-1).map_or(HUGE, |negated| -least(&negated)))
        }
    };
    (
        if least <= -HUGE { i64::MIN } else { least.min(HUGE) as i64 },
        greatest.clamp(-HUGE, HUGE) as i64,
    )
}

fn interval(dim: Dim) -> Interval {
    (i128::from(dim.least()).max(-HUGE), dim.greatest().into())
}

fn product((a, b): Interval, (c, d): Interval) -> Interval {
    let corners = [a * c, a * d, b * c, b * d].map(|corner| corner.clamp(-HUGE, HUGE));
    corners.into_iter().fold((HUGE, -HUGE), |(low, high), x| (low.min(x), high.max(x)))
}

fn least_by_intervals(sum: &Polynomial) -> i128 {
    let mut total = 0;
    for (atoms, factor) in &sum.terms {
        let start = (i128::from(*factor).max(-HUGE), i128::from(*factor).max(-HUGE));
        match atoms.iter().fold(start, |so_far, &atom| product(so_far, interval(atom))).0 {
            least if least <= -HUGE => return -HUGE,
            least => total += least,
        }
    }
    total.clamp(-HUGE, HUGE)
}

fn least(sum: &Polynomial, steps: &mut usize) -> i128 {
    let plain = least_by_intervals(sum);
    if *steps == 0 || sum.terms.iter().filter(|term| !term.0.is_empty()).count() < 2 {
        return plain;
    }
    *steps -= 1;
    least_without_an_atom(sum, steps).map_or(plain, |finer| finer.max(plain))
}

fn least_without_an_atom(sum: &Polynomial, steps: &mut usize) -> Option<i128> {
    let atom = sum.greatest_atom()?;
    let (factor, rest) = sum.linear_in(atom)?;
    let rises = least(&factor, steps) >= 0;
    if !rises && least(&factor.scaled(-1)?, steps) < 0 {
        return None;
    }
    let with = |factor: &Polynomial, value: Polynomial, scale: i64| {
        factor.times(&value)?.plus(&rest, scale)
    };
    let at_its_bound = |steps: &mut usize| {
        let bound = Some(if rises { atom.least() } else { atom.greatest() });
        let bound = bound.filter(|&bound| i128::from(bound).abs() < HUGE)?;
        Some(least(&with(&factor, Polynomial::constant(bound), 1)?, steps))
    };
    let relaxed = match atom.node()?.form {
        // The quotient times the divisor is within one divisor of the numerator.
        Form::Quotient(numerator, divisor) if divisor.least() >= 1 => {
            let mut near = Polynomial::from(numerator);
            if rises {
                near = near.plus(&divisor.into(), -1)?.plus(&Polynomial::constant(1), 1)?;
            }
            match (divisor.integer(), factor.clone().divided(&divisor.into())) {
                (_, Some((whole, left))) if left.terms.is_empty() => {
                    with(&whole, near, 1).map(|sum| least(&sum, steps))
                }
                (Some(divisor), _) => {
                    with(&factor, near, divisor).map(|scaled| match least(&scaled, steps) {
                        least if least <= -HUGE => -HUGE,
                        least => -(-least).div_euclid(divisor.into()),
                    })
                }
                _ => None,
            }
        }
        Form::Counter(_, last) | Form::Found(_, last) | Form::Bounded(_, last) if !rises => {
            Some(least(&with(&factor, last.into(), 1)?, steps))
        }
        Form::Positive(inner) => {
            let (passed, cut) =
                (least(&with(&factor, inner.into(), 1)?, steps), least(&rest, steps));
            Some(if rises { passed.max(cut) } else { passed.min(cut) })
        }
        _ => None,
    };
    relaxed.max(at_its_bound(steps))
}
