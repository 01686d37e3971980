//! Calls that end early: failed checks, and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hlo::ElementType::{F32, I32, I64, U8};
use hlo::ops::While;
use hlo::{Builder, Function, Literal, Tensor, Type};
use hlolift::pipeline::{self, Signature};
use hlolift::{Options, Stage};
use runtime::{Library, Model, Parameter, Pool};

use super::{agrees, last_is_fixed, of_two};
use crate::compiled::{compile, load, targets, trials_of};

trials_of!(
    a_check_shows_its_first_failure,
    a_check_in_a_loop_waits_for_its_step,
    checks_leave_loops_their_rewrites,
    a_check_on_weights_fails_when_they_are_bound,
    a_failed_check_leaves_variables_alone,
    endless_loops_are_cancelled,
    short_calls_never_ask,
);

/// The error of a call, which every emitter and the interpreter must agree on.
fn failure(function: &Function, inputs: &[Literal]) -> Option<String> {
    let interpreted = hlo::interpret(function, inputs, &hlo::interpreter::no_custom_calls);
    let expected = interpreted.err().map(|error| error.message);
    let arguments: Vec<_> = inputs.iter().cloned().map(Into::into).collect();
    for (name, options) in targets() {
        let found = compile(function, &options).instance().unwrap().call(&arguments).err();
        assert_eq!(found.map(|error| error.message), expected, "{name}");
    }
    let unchecked = hlo::passes::without_checks(function).unwrap();
    assert!(compile(&unchecked, &Options::default()).instance().unwrap().call(&arguments).is_ok());
    expected
}

fn a_check_shows_its_first_failure() {
    for len in [1, 3, 37, 70_001] {
        let types = [Type::new(I32, &[len]), Type::new(F32, &[len])];
        let function = of_two(types.clone(), |indices, x| {
            let limit = x.builder.integer(U8, 200);
            indices.ge(0).check("{} of {{{}}}, beside {}", &[indices, limit, x]);
            x
        });
        let inputs = |first_bad: usize| {
            let index =
                |i: usize| if i < first_bad { 0 } else { first_bad as i128 - i as i128 - 7 };
            [
                Literal::from_i128s(types[0].clone(), (0..len).map(index)),
                Literal::from_f64s(types[1].clone(), (0..len).map(|i| i as f64 + 0.5)),
            ]
        };
        assert_eq!(failure(&function, &inputs(len)), None);
        let expected = format!("-7 of {{200}}, beside {}.5", len / 2);
        assert_eq!(failure(&function, &inputs(len / 2)), Some(expected));
    }
}

/// Counts from `x` until it meets `end`.
fn counting(body: for<'b> fn(Tensor<'b>)) -> Function {
    let types = [Type::scalar(I64), Type::scalar(I64)];
    let condition = of_two(types.clone(), |x, end| x.ne(end)).into();
    let step = of_two(types.clone(), |x, _| {
        body(x);
        x + 1
    });
    of_two(types, |x, end| x.builder.add(While { condition, body: step.into() }, &[x, end]))
}

fn range(start: i128, end: i128) -> [Literal; 2] {
    [start, end].map(|x| Literal::from_i128(I64, x))
}

fn a_check_in_a_loop_waits_for_its_step() {
    let function = counting(|x| x.lt(5).check("step {}", &[x]));
    assert_eq!(failure(&function, &range(0, 5)), None);
    assert_eq!(failure(&function, &range(0, 9)).unwrap(), "step 5");
    let function = counting(|x| x.full_like(1).lt(0).check("never", &[]));
    assert_eq!(failure(&function, &range(3, 3)), None);
    assert_eq!(failure(&function, &range(3, 4)).unwrap(), "never");
}

fn checks_leave_loops_their_rewrites() {
    let types = [Type::new(F32, &[20, 64]), Type::new(F32, &[64, 64])];
    let function = of_two(types, |x, w| {
        let finals = x.builder.repeat(20, &[x.slice_axis(0, 0..1)], &[x, w], |i, sum, fixed| {
            let product = fixed[0].dynamic_slice(&[i, i.full_like(0)], &[1, 64]).matmul(fixed[1]);
            i.lt(20).check("step {}", &[i]);
            product.is_finite().check("found {}", &[product]);
            Ok(vec![sum[0] + product])
        });
        finals.unwrap()[0]
    });
    agrees(&function);
    let text = |stage| {
        pipeline::dump(&function, &Signature::default(), &Options::default(), stage).unwrap()
    };
    let simplified = text(Stage::Simplified);
    assert_eq!(simplified.matches("stablehlo.while").count(), 1);
    assert!(simplified.find("dot_general") < simplified.find("stablehlo.while"), "{simplified}");
    // The counter's range decides the first.
    assert_eq!(text(Stage::Kernels).matches("Call Check").count(), 1);
}

fn a_check_on_weights_fails_when_they_are_bound() {
    let ty = Type::new(I32, &[40]);
    let function = of_two([ty.clone(), ty.clone()], |x, w| {
        w.lt(39).check("weight {}", &[w]);
        x + w
    });
    let bind = |offset: i128| {
        let program = pipeline::compile(&function, &last_is_fixed(&function), &Options::default());
        let program = program.unwrap();
        assert!(program.main.executable.checks.is_empty());
        let weight = Literal::from_i128s(ty.clone(), offset..offset + 40);
        let parameters =
            vec![Parameter::Argument(ty.clone().into()), Parameter::Weight(weight.into())];
        let pool = Pool::shared(Some(1)).unwrap();
        Model::load(program, parameters, &Library::default(), pool).err().map(|e| e.message)
    };
    assert_eq!((bind(-1), bind(0)), (None, Some("weight 39".into())));
}

fn a_failed_check_leaves_variables_alone() {
    let ty = Type::new(F32, &[100]);
    let function = of_two([ty.clone(), ty.clone()], |x, total| {
        let total = total + x;
        x.ge(0.0).check("negative", &[]);
        total
    });
    let signature = Signature { fixed: Vec::new(), donations: vec![(1, 0)] };
    let program = pipeline::compile(&function, &signature, &Options::default()).unwrap();
    let all = |value: f64| runtime::Tensor::from(Literal::from_f64s(ty.clone(), [value; 100]));
    let parameters =
        vec![Parameter::Argument(ty.clone().into()), Parameter::Variable("total".into(), all(0.0))];
    let mut instance = load(program, parameters, 1).instance().unwrap();
    let succeeded = [2.0, -1.0, 3.0].map(|value| instance.call(&[all(value)]).is_ok());
    assert_eq!(succeeded, [true, false, true]);
    assert_eq!(instance.variables().next().unwrap().1.bytes(), all(5.0).bytes());
}

/// An instance that is cancelled the third time that it asks, and how often it has.
fn impatient(function: &Function) -> (runtime::Instance, Arc<AtomicUsize>) {
    let (mut instance, asked) =
        (compile(function, &Options::default()).instance().unwrap(), Arc::new(AtomicUsize::new(0)));
    let count = Arc::clone(&asked);
    instance.cancel_when(move || count.fetch_add(1, Ordering::Relaxed) == 2);
    (instance, asked)
}

fn endless_loops_are_cancelled() {
    let nested = Builder::function(&[Type::scalar(F32)], |builder, x| {
        let outer = builder.repeat(1 << 29, x, &[], |i, x, _| {
            i.builder.repeat(1000, x, &[], |_, x, _| Ok(vec![x[0].cos()]))
        });
        outer.unwrap()
    });
    let cases = [
        (counting(|_| ()), range(1, 0).to_vec()),
        (nested.unwrap(), vec![Literal::from_f64(F32, 1.0)]),
    ];
    for (function, inputs) in cases {
        let (mut instance, asked) = impatient(&function);
        let arguments: Vec<_> = inputs.into_iter().map(Into::into).collect();
        assert_eq!(instance.call(&arguments).unwrap_err().message, "the call was cancelled");
        assert_eq!(asked.load(Ordering::Relaxed), 3);
    }
}

fn short_calls_never_ask() {
    let (mut instance, asked) = impatient(&counting(|_| ()));
    let results = instance.call(&range(0, 10_000).map(Into::into)).unwrap();
    assert_eq!((Literal::from(&results[0]).i128(0), asked.load(Ordering::Relaxed)), (10_000, 0));
}
