//! Holds the gradient of each formula to central differences in f64, along seeded directions. The interpreter
//! runs both, and compiled code must agree with it.

use hlo::ElementType::F64;
use hlo::gradient::{Seed, with_gradients};
use hlo::{Builder, Function, Literal, Type};
use hlolift::Options;

use super::formulas::{self, Draw, Formula};
use crate::compiled::{Random, interpret, run, trial};

const STEP: f64 = 1e-6;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let seeds: u64 = std::env::var("HLOLIFT_PROGRAMS").map_or(10, |count| count.parse().unwrap());
    let test = move |formula| (0..seeds).for_each(|seed| check(formula, seed));
    formulas::ALL
        .iter()
        .map(|&(name, formula)| trial(format!("gradients::rules::{name}"), move || test(formula)))
        .collect()
}

fn numbers(x: &Literal) -> Vec<f64> {
    (0..x.ty().len()).map(|position| x.f64(position)).collect()
}

fn literal(ty: &Type, values: impl IntoIterator<Item = f64>) -> Literal {
    Literal::from_elements(ty.clone(), values.into_iter().map(|value| value.to_bits().into()))
}

fn inner_product(a: &[Literal], b: &[Literal]) -> f64 {
    a.iter().flat_map(numbers).zip(b.iter().flat_map(numbers)).map(|(a, b)| a * b).sum()
}

/// Its last parameters are for the cotangents of its results.
fn function(formula: Formula, seed: u64) -> Function {
    let builder = Builder::new();
    let parts = |y: hlo::Tensor<'_>| {
        if y.element().is_complex() { vec![y.real().value, y.imag().value] } else { vec![y.value] }
    };
    let results =
        formula(&mut Draw { builder: &builder, random: Random(seed) }).into_iter().flat_map(parts);
    let results = Vec::from_iter(results.map(|y| builder.tensor(y)));
    builder.parameters(&Vec::from_iter(results.iter().map(|y| y.ty())));
    builder.finish(&results).unwrap()
}

fn check(formula: Formula, seed: u64) {
    let (function, mut random) = (function(formula, seed), Random(!seed));
    let types =
        Vec::from_iter(function.types(function.parameters()).iter().map(hlo::Shape::to_type));
    assert!(types.iter().all(|ty| ty.element == F64));
    let (outputs, count) = (function.results().len(), types.len() - function.results().len());
    let mut drawn = || {
        Vec::from_iter(
            types.iter().map(|ty| literal(ty, (0..ty.len()).map(|_| random.between(-1.0, 1.0)))),
        )
    };
    let (point, direction) = (drawn(), drawn());
    let seeds =
        Vec::from_iter((0..outputs).map(|result| Seed { result, parameter: Some(count + result) }));
    let gradient = with_gradients(&function, &Vec::from_iter(0..count), &seeds)
        .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{function}"));

    let moved = |step: f64| {
        let shifted = |(x, v): (&Literal, &Literal)| {
            literal(x.ty(), numbers(x).iter().zip(numbers(v)).map(|(x, v)| x + step * v))
        };
        inner_product(
            &interpret(&function, &Vec::from_iter(point.iter().zip(&direction).map(shifted))),
            &point[count..],
        )
    };
    let (expected, found) =
        ((moved(STEP) - moved(-STEP)) / (2.0 * STEP), interpret(&gradient, &point));
    let slope = inner_product(&found[outputs..], &direction);
    assert!(
        (slope - expected).abs() <= 1e-6 * (1.0 + expected.abs()),
        "seed {seed}: the slope is {slope}, not {expected}\n{function}"
    );

    let compiled = run(&gradient, &Options::default(), &point);
    for (ours, exact) in compiled.iter().flat_map(numbers).zip(found.iter().flat_map(numbers)) {
        assert!(
            ours == exact || (ours - exact).abs() <= 1e-9 * (1.0 + exact.abs()),
            "seed {seed}: compiled {ours}, interpreted {exact}\n{gradient}"
        );
    }
}
