//! Compares a program whose sums round with the interpreter, on every target and at several open sizes.

use hlo::open::{Sizing, Unknowns};
use hlo::{Dim, Function, Literal, Symbol, Type};
use hlolift::Stage;
use hlolift::pipeline::{self, Signature};
use runtime::{Guard, OpenSizes, Parameter, Tensor, with_guard_pages};

use crate::compiled::{interpret, load, targets};

/// Of the greatest finite magnitude among the results.
const TOLERANCE: f64 = 1e-5;

pub fn open(number: usize, name: &str) -> Dim {
    let origin = hlo::dim::Origin::Argument;
    Dim::symbol(Symbol {
        number,
        name: name.into(),
        origin,
        least: 0,
        greatest: Symbol::LIMIT,
        hint: 32,
    })
}

#[track_caller]
fn assert_close(found: &[Literal], expected: &[Literal], what: &str) {
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.ty(), expected.ty(), "{what}");
        let most = expected.f64s().filter(|x| x.is_finite()).fold(0.0, |most, x| x.abs().max(most));
        for (position, (a, b)) in found.f64s().zip(expected.f64s()).enumerate() {
            let is_close = a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= TOLERANCE * most;
            assert!(is_close, "element {position} is {a}, expected {b}: {what}");
        }
    }
}

/// The schedule must have `kernel`. The last parameters are `weights`, and `draw` makes each other one
/// from its position and type, for each of `calls`: the values of the symbols.
pub fn agrees_closely(
    function: &Function,
    kernel: &str,
    weights: &[Literal],
    calls: &[Vec<usize>],
    mut draw: impl FnMut(usize, Type) -> Literal,
) {
    let shapes = function.types(function.parameters());
    let count = shapes.len() - weights.len();
    let fixed = (0..shapes.len()).map(|number| number >= count).collect();
    let signature = Signature { fixed, donations: Vec::new() };
    let laid_out =
        pipeline::after(function, &signature, &Default::default(), Stage::LaidOut).unwrap();
    let case = |sizes: &Vec<usize>| {
        let argument = |number: usize| draw(number, shapes[number].at(sizes).unwrap());
        let inputs = Vec::from_iter((0..count).map(argument).chain(weights.iter().cloned()));
        let expected = interpret(&function.at(sizes).unwrap(), &inputs);
        if sizes.is_empty() {
            assert_close(
                &interpret(&laid_out, &inputs),
                &expected,
                &format!("laid out as\n{laid_out}"),
            );
        }
        (inputs, expected)
    };
    let cases = Vec::from_iter(calls.iter().map(case));
    for ((name, options), threads) in targets().into_iter().zip([2, 1, 3, 2]) {
        let schedule = pipeline::dump(function, &signature, &options, Stage::Schedule).unwrap();
        assert!(schedule.contains(kernel), "{name}: {function}\n{schedule}");
        let mut program = pipeline::compile(function, &signature, &options).unwrap();
        if !calls[0].is_empty() {
            let declared = Sizing::new(shapes[..count].to_vec(), Vec::new()).unwrap();
            let sized = Unknowns::new(declared, None).unwrap().sizing(function).unwrap();
            program.open = Some(OpenSizes { sizing: sized.unwrap().1, example: calls[0].clone() });
        }
        with_guard_pages(Guard::End, || {
            let guarded = |x: &Literal| Tensor::from(x.clone()).detached().unwrap();
            let arguments = shapes[..count].iter().cloned().map(Parameter::Argument);
            let parameters = arguments.chain(weights.iter().map(guarded).map(Parameter::Weight));
            let mut instance = load(program, parameters.collect(), threads).instance().unwrap();
            for ((inputs, expected), sizes) in cases.iter().zip(calls) {
                let found =
                    instance.call(&Vec::from_iter(inputs[..count].iter().map(guarded))).unwrap();
                let found = Vec::from_iter(found.iter().map(Literal::from));
                assert_close(&found, expected, &format!("{name} at {sizes:?}\n{function}"));
            }
        });
    }
}
