//! Measures the CHLO functions in f32, as the composites that JAX sends, against libm's f64.

use hlo::ElementType::F32;
use hlo::{Function, Literal, Type};
use libtest_mimic::Trial;

use super::ulp::{BOUND, argument, error, special_values};
use crate::compiled::{Random, run, targets, trial};

type Exact = fn(f64) -> f64;

const FUNCTIONS: [(&str, Exact); 11] = [
    ("acos", libm::acos),
    ("acosh", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("asin", libm::asin),
    ("asinh", libm::asinh),
    ("atan", libm::atan),
    ("atanh", libm::atanh),
    ("cosh", libm::cosh),
    ("erf_inv", erf_inv),
    ("erfc", libm::erfc),
    ("lgamma", |x| if x.is_infinite() { f64::INFINITY } else { libm::lgamma(x) }),
    ("sinh", libm::sinh),
];

pub fn trials() -> Vec<Trial> {
    let measured =
        |(name, exact)| trial(format!("numerics::ulp::chlo::{name}"), move || measure(name, exact));
    FUNCTIONS.map(measured).into()
}

/// By Newton's method, which climbs to the root of a concave function without passing it.
fn erf_inv(y: f64) -> f64 {
    let step =
        |x: f64, _| x + (y.abs() - libm::erf(x)) * (x * x).exp() / std::f64::consts::FRAC_2_SQRT_PI;
    match y.abs() {
        ..1.0 => (0..30).fold(0.0, step).copysign(y),
        1.0 => y * f64::INFINITY,
        _ => f64::NAN,
    }
}

/// Its decomposition is the identity.
fn composite(name: &str, ty: &Type) -> Function {
    let text = format!(
        "func.func private @same(%x: {ty}) -> {ty} {{ return %x : {ty} }}
         func.func @main(%x: {ty}) -> {ty} {{
           %y = stablehlo.composite \"chlo.{name}\" %x {{decomposition = @same, version = 1 : i32}}
             : ({ty}) -> {ty}
           return %y : {ty}
         }}"
    );
    let module = frontend::parse_text(&text).unwrap();
    let entry = frontend::Entry::new(&module, module.entry(None).unwrap()).unwrap();
    entry.lower(&module, &[ty.into()], Default::default()).unwrap().function
}

fn measure(name: &str, exact: Exact) {
    let scale = std::env::var("HLOLIFT_ULP_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let (mut random, mut points) = (Random(7), special_values(F32));
    points.extend((0..scale * 200_000).map(|_| argument(F32, &mut random)));
    let points = Literal::from_f64s(Type::new(F32, &[points.len()]), points);
    let (function, wide) = (composite(name, points.ty()), Vec::from_iter(points.f64s().map(exact)));
    let (mut report, mut is_within_bound) = (format!("{name} f32"), true);
    for (target, options) in targets() {
        let results = run(&function, &options, std::slice::from_ref(&points)).remove(0);
        let errors = results.f64s().zip(&wide).map(|(found, &wide)| error(F32, found, wide, 0.0));
        let (at, worst) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        report += &format!(" | {target} {worst:.2} at {:e}", points.f64(at));
        is_within_bound &= worst <= BOUND;
    }
    println!("{report}");
    assert!(is_within_bound, "more than {BOUND} ULP: {report}");
}
