//! What the code generator promises beyond right numbers, and its paths that take larger tensors
//! than random programs have.

mod attention;
mod blockwise;
mod closely;
mod failures;
mod memory;
mod products;
mod rewrites;
mod schedules;
mod sums;

use hlo::{Builder, Function, Literal, Type};
use hlolift::pipeline::{self, Signature};
use libtest_mimic::Trial;
use runtime::{Guard, Parameter, Tensor, with_guard_pages};

use crate::compiled::{Random, changed, interpret, load, targets};

pub fn trials() -> Vec<Trial> {
    [
        attention::trials,
        blockwise::trials,
        failures::trials,
        memory::trials,
        products::trials,
        rewrites::trials,
        schedules::trials,
        sums::trials,
    ]
    .into_iter()
    .flat_map(|trials| trials())
    .collect()
}

fn of_two(
    types: [Type; 2],
    formula: impl for<'b> FnOnce(hlo::Tensor<'b>, hlo::Tensor<'b>) -> hlo::Tensor<'b>,
) -> Function {
    Builder::function(&types, |_, x| vec![formula(x[0], x[1])]).unwrap()
}

/// The last parameter is a weight.
fn last_is_fixed(function: &Function) -> Signature {
    let count = function.parameters().len();
    Signature { fixed: (1..=count).map(|number| number == count).collect(), donations: Vec::new() }
}

/// Integers small enough that every sum is exact, in any order.
fn small_integers(function: &Function) -> Vec<Literal> {
    let mut random = Random(1);
    let draw = |ty: Type| {
        let greatest = if ty.element.bits() == 8 { 128 } else { 4 };
        let values: Vec<_> = (0..ty.len())
            .map(|_| i128::from(random.bits() % (2 * greatest)) - i128::from(greatest))
            .collect();
        Literal::from_i128s(ty, values)
    };
    function.parameters().iter().map(|&x| function.ty(x).to_type()).map(draw).collect()
}

/// Half are any bits at all, and the others tie.
fn with_ties(ty: &Type) -> Literal {
    let mut random = Random(2);
    let mask = u64::MAX >> (64 - ty.element.bits());
    let elements: Vec<_> = (0..ty.len())
        .map(|position| u128::from(random.bits() & mask & if position % 2 == 0 { mask } else { 7 }))
        .collect();
    Literal::from_elements(ty.clone(), elements)
}

/// Requires the interpreter's bits from every emitter and thread count, with and without weights.
fn agrees_on(function: &Function, inputs: &[Literal]) {
    let expected = interpret(function, inputs);
    let mut targets = targets();
    // Where there is AMX, the native code leaves these instructions few products.
    let level = machine::Level::named(hlolift::Cpu::V4Bf16).unwrap();
    if machine::Level::of_host(level.capabilities) == Some(level) {
        let options = changed!(hlolift::Options::default(); cpu: hlolift::Cpu::V4Bf16);
        targets.push(("x86-64-v4-bf16", options));
    }
    for ((name, options), threads) in targets.into_iter().zip([5, 2, 1, 3, 2]) {
        for signature in [Signature::default(), last_is_fixed(function)] {
            let program = pipeline::compile(function, &signature, &options).unwrap();
            let results: Vec<_> = with_guard_pages(Guard::End, || {
                let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
                for (position, input) in inputs.iter().enumerate() {
                    let tensor = Tensor::from(input.clone()).detached().unwrap();
                    if signature.fixed.get(position) == Some(&true) {
                        parameters.push(Parameter::Weight(tensor));
                    } else {
                        parameters.push(Parameter::Argument(input.ty().clone().into()));
                        arguments.push(tensor);
                    }
                }
                let mut instance = load(program, parameters, threads).instance().unwrap();
                instance.call(&arguments).unwrap().iter().map(Literal::from).collect()
            });
            assert!(results == expected, "{name}, {signature:?}\n{function}");
        }
    }
}

fn agrees(function: &Function) {
    agrees_on(function, &small_integers(function));
}
