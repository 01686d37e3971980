//! Measures each math function's error over its whole range. `--nocapture` prints the figures, and
//! `HLOLIFT_ULP_SCALE=N` takes N times the samples.

use std::f64::consts::{FRAC_PI_2, LN_2};

use hlo::ElementType::{self, F32, F64};
use hlo::ops::Binary::{Atan2, Power};
use hlo::ops::Unary::*;
use hlo::{Builder, Function, Literal, Op, Type};
use libtest_mimic::Trial;

use super::reference::Reference;
use crate::compiled::{Random, interpret, run, targets, trial};

pub const BOUND: f64 = 3.0;
/// Beyond a correctly rounded result, as far as a good libm goes.
const POWER_BOUND: f64 = 0.8;

pub fn trials() -> Vec<Trial> {
    let unary =
        [Exp, Exp2, Expm1, Logistic, Tanh, Erf, Log, Log2, Log1p, Sin, Cos, Tan, Cbrt, Rsqrt];
    let ops = unary.map(Op::Unary).into_iter().chain([Atan2, Power].map(Op::Binary));
    let cases = ops.flat_map(|op| [(op.clone(), F32), (op, F64)]);
    cases
        .map(|(op, element)| {
            trial(format!("numerics::ulp::{}::{element}", op.name()), move || measure(&op, element))
        })
        .collect()
}

fn measure(op: &Op, element: ElementType) {
    let scale = std::env::var("HLOLIFT_ULP_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut random = Random(7);
    let specials = special_values(element);
    let mut points: Vec<[f64; 2]> = match op {
        Op::Unary(_) => specials.iter().map(|&x| [x, 1.0]).collect(),
        _ => specials.iter().flat_map(|&x| specials.iter().map(move |&y| [x, y])).collect(),
    };
    let samples = scale * if element == F32 { 200_000 } else { 6_000 };
    points.extend((0..samples).map(|_| sample(op, element, &mut random)));
    let round = |x: f64| element.decode_f64(element.encode_f64(x));
    let points: Vec<_> = points.into_iter().map(|point| point.map(round)).collect();

    // libm's f64 is exact enough to judge an f32. An f64 needs what libm's result falls short by.
    let (function, arguments) = program(op, F64, &points);
    let wide: Vec<f64> = interpret(&function, &arguments)[0].f64s().collect();
    let mut reference = Reference::new();
    let shortfalls: Vec<f64> = (points.iter().zip(&wide))
        .map(|(point, &wide)| {
            let is_ordinary = [point[0], point[1], wide].iter().all(|x| x.is_finite() && *x != 0.0);
            if element == F64 && is_ordinary {
                reference.excess(op, *point, wide, last_place(element, wide))
            } else {
                0.0
            }
        })
        .collect();

    let (function, arguments) = program(op, element, &points);
    let bound = if *op == Op::Binary(Power) { POWER_BOUND } else { BOUND };
    let mut report = format!("{} {element}", op.name());
    let mut is_within_bound = true;
    for (target, options) in targets() {
        let results = run(&function, &options, &arguments).remove(0);
        let errors = results
            .f64s()
            .enumerate()
            .map(|(i, found)| (error(element, found, wide[i], shortfalls[i]), i));
        let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        report += &format!(" | {target} {worst:.2} at {:?}", &points[at][..arguments.len()]);
        is_within_bound &= worst <= bound;
    }
    println!("{report}");
    assert!(is_within_bound, "more than {bound} ULP: {report}");
}

fn program(op: &Op, element: ElementType, points: &[[f64; 2]]) -> (Function, Vec<Literal>) {
    let ty = Type::new(element, &[points.len()]);
    let arity = if matches!(op, Op::Unary(_)) { 1 } else { 2 };
    let function = Builder::function(&vec![ty.clone(); arity], |b, x| vec![b.add(op.clone(), x)]);
    let argument = |i: usize| Literal::from_f64s(ty.clone(), points.iter().map(|point| point[i]));
    (function.unwrap(), (0..arity).map(argument).collect())
}

/// The exponent of the last place of `x`. A power of two takes that of the numbers below it.
fn last_place(element: ElementType, x: f64) -> i32 {
    let format = element.float_format().unwrap();
    libm::ilogb(x.abs().next_down().max(f64::MIN_POSITIVE)).max(format.min_exponent())
        - format.mantissa_bits as i32
}

/// In ULP. NaN, an infinite true value and the sign must be matched exactly.
pub fn error(element: ElementType, found: f64, wide: f64, shortfall: f64) -> f64 {
    let rounded = element.decode_f64(element.encode_f64(wide));
    if found.is_nan() && wide.is_nan() || found.is_infinite() && found == rounded {
        return 0.0;
    }
    let is_wrong = !found.is_finite()
        || !wide.is_finite()
        || found.is_sign_negative() != wide.is_sign_negative();
    if is_wrong {
        f64::INFINITY
    } else {
        (libm::ldexp(found - wide, -last_place(element, wide)) - shortfall).abs()
    }
}

pub fn special_values(element: ElementType) -> Vec<f64> {
    let format = element.float_format().unwrap();
    let (least, normal) = (format.decode(1), libm::ldexp(1.0, format.min_exponent()));
    // The f32 and the f64 that come nearest to a multiple of π/2.
    let hardest = [libm::ldexp(16367173.0, 72), libm::ldexp(6381956970095103.0, 797)];
    let plain = [
        0.0,
        least,
        normal - least,
        normal,
        0.5,
        1.0,
        2.0,
        2.5,
        3.0,
        27.0,
        1e9 + 1.0,
        format.max(),
        f64::INFINITY,
        f64::NAN,
    ];
    plain.into_iter().chain(hardest).flat_map(|x| [x, -x]).collect()
}

/// Any bit pattern, or a point where reductions switch, cancel, overflow or underflow.
pub fn argument(element: ElementType, random: &mut Random) -> f64 {
    let format = element.float_format().unwrap();
    let nudge =
        random.between(-1.0, 1.0) * random.between(-f64::from(format.mantissa_bits), 0.0).exp2();
    let range = f64::from(format.bias + format.mantissa_bits as i32 + 2);
    match random.bits() % 10 {
        0..=2 => element.decode_f64(random.bits().into()),
        3 | 4 => random.between(-1.5, 1.5),
        5 => random.between(-7.0, 7.0),
        6 => random.between(-range, range) * random.pick(&[1.0, LN_2]),
        7 => random.between(-30.0, 30.0).exp2() * random.pick(&[1.0, -1.0]),
        8 => random.pick(&[1.0, -1.0, f64::from(format.bias + 1) * LN_2]) * (1.0 + nudge),
        _ => random.between(0.0, 22.0).exp2().round() * FRAC_PI_2,
    }
}

fn sample(op: &Op, element: ElementType, random: &mut Random) -> [f64; 2] {
    let (x, y) = (argument(element, random), argument(element, random));
    let format = element.float_format().unwrap();
    let range = f64::from(format.bias + format.mantissa_bits as i32);
    match (op, random.bits() % 4) {
        (Op::Unary(_), _) => [x, 1.0],
        // Results of every size, which magnify the logarithm's error most for a base near 1.
        (Op::Binary(Power), 0 | 1) => [x.abs(), random.between(-range, range) / x.abs().log2()],
        (Op::Binary(Power), 2) => [x, random.between(-30.0, 30.0).round()],
        (Op::Binary(Atan2), 0 | 1) => [x, x * random.between(-3.0, 3.0)],
        _ => [x, y],
    }
}
