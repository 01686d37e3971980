//! How much a compiled program stores, and how often it compiles a kernel.

use hlo::ElementType::{F32, I8, I32};
use hlo::ops::{Barrier, While};
use hlo::{Builder, Function, Tensor, Type};
use hlolift::pipeline::{self, Signature};
use hlolift::{Options, Stage};
use runtime::Program;

use super::{agrees, last_is_fixed};
use crate::compiled::trials_of;

trials_of!(
    loop_updates_in_place,
    donated_update_in_place,
    swapped_results,
    steps_go_there_and_back,
    layers_share_memory_and_code,
    rows_take_their_operands_place,
    sizes_stay_apart_while_that_is_cheap,
    weights_stay_narrow,
    work_behind_a_barrier_is_done_again,
    a_frame_is_one_task
);

fn compile(function: &Function, signature: &Signature) -> Program {
    pipeline::compile(function, signature, &Options::default()).unwrap()
}

/// Runs `step` on two tensors for the counts 0 to 8.
fn counted_loop(
    ty: &Type,
    step: for<'b> fn(Tensor<'b>, Tensor<'b>, Tensor<'b>) -> [Tensor<'b>; 2],
) -> Function {
    let carried = [Type::scalar(I32), ty.clone(), ty.clone()];
    let condition = Builder::function(&carried, |_, x| vec![x[0].lt(9)]).unwrap().into();
    let body =
        Builder::function(&carried, |_, x| [&[x[0] + 1][..], &step(x[0], x[1], x[2])].concat())
            .unwrap()
            .into();
    let function = Builder::function(&carried[1..], |b, x| {
        b.try_add(While { condition, body }, &[b.integer(I32, 0), x[0], x[1]]).unwrap()[1..]
            .to_vec()
    });
    function.unwrap()
}

fn loop_updates_in_place() {
    let ty = Type::new(F32, &[10_000]);
    let function = counted_loop(&ty, |i, a, b| {
        [a.dynamic_update_slice(a.dynamic_slice(&[i * 7], &[40]) + 1.0, &[i]), b * 2.0]
    });
    agrees(&function);
    assert!(
        compile(&function, &Signature::default()).main.executable.arena_bytes.number()
            < ty.bytes() / 10
    );
}

fn donated_update_in_place() {
    let types = [Type::new(F32, &[100, 64]), Type::new(F32, &[1, 64]), Type::scalar(I32)];
    let function =
        Builder::function(&types, |_, x| vec![x[0].dynamic_update_slice(x[1], &[x[2], x[2]])])
            .unwrap();
    let calls = |donations| {
        let text = pipeline::dump(
            &function,
            &Signature { fixed: Vec::new(), donations },
            &Options::default(),
            Stage::Kernels,
        );
        text.unwrap().matches("Call Kernel").count()
    };
    assert_eq!((calls(vec![(0, 0)]), calls(Vec::new())), (1, 2));
}

fn swapped_results() {
    let ty = Type::new(I32, &[50]);
    agrees(&counted_loop(&ty, |_, a, b| [b, a]));
    agrees(&counted_loop(&ty, |_, a, b| [a + b, a]));
    agrees(&counted_loop(&ty, |_, a, b| [a.reverse(&[0]) + b, a - b]));
}

/// Only the last of an odd number of steps is copied back.
fn steps_go_there_and_back() {
    for count in [0, 1, 2, 9] {
        let function = Builder::function(&[Type::new(I32, &[40, 40])], |b, x| {
            b.repeat(count, x, &[], |_, x, _| Ok(vec![x[0].transpose(&[1, 0]) * 3 + x[0]])).unwrap()
        });
        agrees(&function.unwrap());
    }
    let ty = Type::new(I32, &[1000]);
    let function = counted_loop(&ty, |_, a, b| [a.reverse(&[0]) + b, b * 3]);
    agrees(&function);
    let text =
        pipeline::dump(&function, &Signature::default(), &Options::default(), Stage::Kernels);
    let text = text.unwrap();
    // The copies are those of the two arguments, and that one.
    let [copies, steps] =
        [0, 1].map(|kernel| text.matches(&format!("Call Kernel({kernel})")).count());
    assert_eq!((copies, steps), (3, 2), "{text}");
}

fn layers_share_memory_and_code() {
    let ty = Type::new(F32, &[32, 32]);
    let stack = |layers: usize| {
        let function = Builder::function(&[ty.clone(), ty.clone()], |_, x| {
            vec![(0..layers).fold(x[0], |y, _| y.matmul(x[1]).tanh())]
        });
        let (function, signature) = (function.unwrap(), Signature::default());
        let kernels =
            pipeline::dump(&function, &signature, &Options::default(), Stage::Kernels).unwrap();
        (
            kernels.matches("; Kernel").count(),
            compile(&function, &signature).main.executable.arena_bytes.number(),
        )
    };
    assert_eq!(stack(30), (1, 2 * (ty.bytes() + runtime::abi::ALIGNMENT)));
}

fn rows_take_their_operands_place() {
    for length in [5, 37, 300] {
        let types = [Type::new(F32, &[601, 16]), Type::new(F32, &[16, length])];
        let function = Builder::function(&types, |_, x| {
            let scores = x[0].matmul(x[1]);
            let greatest = scores.reduce_max(&[1]).broadcast(&scores.dims(), &[0]);
            vec![x[0].transpose(&[1, 0]).matmul((scores - greatest).abs())]
        });
        let function = function.unwrap();
        agrees(&function);
        let arena = compile(&function, &Signature::default()).main.executable.arena_bytes.number();
        assert!(length < 300 || arena < 2 * 601 * length * F32.bytes(), "{arena}");
    }
}

fn sizes_stay_apart_while_that_is_cheap() {
    let arena = |rows: usize| {
        let widths = [64, 200, 208, 216, 224, 64];
        let mut types = vec![Type::new(F32, &[rows, widths[0]])];
        types.extend(widths.windows(2).map(|pair| Type::new(F32, pair)));
        let function = Builder::function(&types, |_, x| {
            vec![x[1..].iter().fold(x[0], |x, &weights| x.matmul(weights).abs())]
        });
        let fixed = (0..types.len()).map(|position| position > 0).collect();
        let signature = Signature { fixed, donations: Vec::new() };
        compile(&function.unwrap(), &signature).main.executable.arena_bytes.number()
            / rows
            / F32.bytes()
    };
    assert_eq!(arena(1000), 200 + 208 + 216 + 224);
    assert!(arena(100_000) <= 200 + 208 + 216);
}

fn weights_stay_narrow() {
    for rows in [1, 200] {
        let types = [Type::new(F32, &[rows, 512]), Type::new(I8, &[512, 512])];
        let function =
            Builder::function(&types, |_, x| vec![x[0].matmul(x[1].convert(F32) * 0.3)]).unwrap();
        let prepare =
            compile(&function, &last_is_fixed(&function)).prepare.expect("the weights are packed");
        // Streamed panels have gaps between them.
        let packed: usize = prepare.executable.results.iter().map(|ty| ty.bytes().number()).sum();
        assert!((types[1].bytes()..types[1].bytes() * 9 / 8).contains(&packed), "{packed}");
    }
}

fn a_frame_is_one_task() {
    let tasks = |edge: i64| -> usize {
        let ty = Type::new(F32, &[256, 256]);
        let padding = [hlo::ops::Padding::edges(edge, edge); 2];
        let function = Builder::function(&[ty], |_, x| vec![x[0].matmul(x[0]).pad(0, &padding)]);
        let (signature, options) = (Signature::default(), Options::default());
        let text =
            pipeline::dump(&function.unwrap(), &signature, &options, Stage::Schedule).unwrap();
        text.rsplit("tasks: ").next().unwrap().lines().next().unwrap().parse().unwrap()
    };
    assert_eq!(tasks(1), tasks(0) + 1);
}

/// As under `jax.checkpoint`: a wide value of each layer is needed again on the way back.
fn work_behind_a_barrier_is_done_again() {
    let wide = Type::new(F32, &[16, 512]);
    let types = [Type::new(F32, &[16, 8]), Type::new(F32, &[8, 512])];
    let layers = |has_barriers: bool| {
        super::of_two(types.clone(), |x, w| {
            let widen = |x| Tensor::matmul(x, w).clamp(-1, 1);
            let narrow = |y| Tensor::matmul(y, w.transpose(&[1, 0])).clamp(-2, 2);
            let inputs = std::iter::successors(Some(x), |&x| Some(narrow(widen(x))));
            let inputs: Vec<_> = inputs.take(9).collect();
            inputs[..8].iter().rev().fold(inputs[8], |back, &x| {
                let both = x.builder.try_add(Barrier, &[x, back]).unwrap();
                narrow(widen(if has_barriers { both[0] } else { x }) * widen(both[1]))
            })
        })
    };
    agrees(&layers(true));
    let [kept, made_again] = [false, true].map(|has_barriers| {
        let function = layers(has_barriers);
        compile(&function, &last_is_fixed(&function)).main.executable.arena_bytes.number()
            / wide.bytes()
    });
    assert!(kept >= 8 && made_again <= 3, "{kept} and {made_again}");
}
