//! Small programs for faults that random ones reach only rarely.

use hlo::ElementType::F32;
use hlo::ops::TopK;
use hlo::{Builder, Function, Literal, Type};
use libtest_mimic::Trial;

use crate::compiled::{interpret, run, targets, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "random::regressions::comparison_of_unaligned_floats",
            comparison_of_unaligned_floats,
        ),
        trial(
            "random::regressions::value_carried_past_a_skipped_loop",
            value_carried_past_a_skipped_loop,
        ),
    ]
}

fn check(function: &Function, arguments: &[Literal]) {
    for (target, options) in targets() {
        assert_eq!(run(function, &options, arguments), interpret(function, arguments), "{target}");
    }
}

/// An SSE comparison faults on a memory operand that is not aligned.
fn comparison_of_unaligned_floats() {
    let ramp = |len: usize| {
        Literal::from_i128s(Type::new(F32, &[len]), (0..len as i128).map(|i| i * i % 7))
    };
    let arguments = [ramp(296), ramp(297), ramp(296)];
    let function = Builder::function(&arguments.each_ref().map(|x| x.ty().clone()), |_, x| {
        vec![x[0].ne(x[1].slice_axis(0, 1..297)).select(x[0], x[2])]
    });
    check(&function.unwrap(), &arguments);
}

/// The middle element of each row skips the insertion, whose threshold the last one then meets.
fn value_carried_past_a_skipped_loop() {
    let rows = (0..8).flat_map(|row| [-5, -7, -3].map(|x| x - 10 * row));
    let x = Literal::from_i128s(Type::new(F32, &[8, 3]), rows);
    let function = Builder::function(&[x.ty().clone()], |builder, x| {
        builder.try_add(TopK { k: 1 }, x).unwrap().into_vec()
    });
    check(&function.unwrap(), &[x]);
}
