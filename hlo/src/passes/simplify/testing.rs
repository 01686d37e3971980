//! What the tests of the rules share.

use super::{Options, simplify};
use crate::interpreter::no_custom_calls;
use crate::{Builder, ElementType, Function, Literal, Tensor, Type, interpret};

/// Requires the simplified function to have exactly the `expected` ops besides its constants, and
/// to compute the same. Returns it.
#[track_caller]
pub fn check_function(function: &Function, options: Options, expected: &str) -> Function {
    let simplified = simplify(function, &options).unwrap();
    let names: Vec<_> = simplified
        .nodes()
        .iter()
        .map(|node| node.op.name())
        .filter(|&name| name != "constant")
        .collect();
    assert_eq!(names.join(" "), expected, "\n{simplified}");
    assert_same_values(function, &simplified);
    simplified
}

/// Requires only that a formula computes the same once simplified, and returns that form.
#[track_caller]
pub fn check_values(
    element: ElementType,
    dims: &[usize],
    formula: impl for<'b> FnOnce(Tensor<'b>) -> Tensor<'b>,
) -> Function {
    let function =
        Builder::function(&[Type::new(element, dims)], |_, x| vec![formula(x[0])]).unwrap();
    let simplified = simplify(&function, &Options::default()).unwrap();
    assert_same_values(&function, &simplified);
    simplified
}

#[track_caller]
fn assert_same_values(function: &Function, simplified: &Function) {
    let argument = |(index, ty): (usize, Type)| {
        let values = (0..ty.len()).map(|position| ((position * 7 + index * 3) % 23) as i128 + 1);
        Literal::from_i128s(ty, values)
    };
    let arguments: Vec<_> = function
        .parameters()
        .iter()
        .map(|&x| function.ty(x).to_type())
        .enumerate()
        .map(argument)
        .collect();
    let run = |function| interpret(function, &arguments, &no_custom_calls).unwrap();
    assert_eq!(run(function), run(simplified), "\n{simplified}");
}

/// As [`check_function`], for a formula of one parameter.
#[track_caller]
pub fn check(
    element: ElementType,
    dims: &[usize],
    formula: impl for<'b> FnOnce(Tensor<'b>) -> Tensor<'b>,
    expected: &str,
) -> Function {
    let function = Builder::function(&[Type::new(element, dims)], |_, x| vec![formula(x[0])]);
    check_function(&function.unwrap(), Options::default(), expected)
}
