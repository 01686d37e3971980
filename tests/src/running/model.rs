//! Loaded models and their instances.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::Arc;
use std::thread;

use hlo::ElementType::F32;
use hlo::{Builder, Function, Literal, Type};
use hlolift::Options;
use hlolift::cli::Allocator;
use hlolift::pipeline::{self, Signature};
use runtime::files::{self, Contents};
use runtime::{Library, Model, Parameter, Pool, Tensor};

use super::assert_refused;
use crate::compiled::{Random, arguments, compile, load, trials_of};

trials_of!(
    arguments_are_checked,
    kept_results_are_not_overwritten,
    a_steady_call_allocates_nothing,
    smaller_sizes_allocate_nothing,
    sizes_from_data_allocate_nothing,
    a_donated_argument_is_updated_in_place,
    a_shared_donated_argument_is_copied,
    threads_share_one_model,
    ten_thousand_calls_agree_and_allocate_nothing,
    code_is_freed_with_the_last_instance,
    mapped_weights_survive_being_prepared,
    a_plan_beyond_memory_is_refused,
);

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the command's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises.
        unsafe { Allocator.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { Allocator.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn increment() -> Function {
    Builder::function(&[Type::new(F32, &[100])], |_, x| vec![x[0] + 1.0]).unwrap()
}

fn donating() -> Model {
    let signature = Signature { donations: vec![(0, 0)], ..Signature::default() };
    load(
        pipeline::compile(&increment(), &signature, &Options::default()).unwrap(),
        arguments(&increment()),
        1,
    )
}

fn filled(value: f32) -> Tensor {
    Tensor::from_slice(&[100], &[value; 100]).unwrap()
}

/// `tanh(x w) w`, which is large enough to use the pool.
fn layers() -> (Function, [Tensor; 2]) {
    let types = [Type::new(F32, &[96, 256]), Type::new(F32, &[256, 256])];
    let function = Builder::function(&types, |_, x| vec![x[0].matmul(x[1]).tanh().matmul(x[1])]);
    let mut random = Random(1);
    let values = types.map(|ty| {
        Literal::from_f64s(ty.clone(), (0..ty.len()).map(|_| random.between(-0.1, 0.1))).into()
    });
    (function.unwrap(), values)
}

fn with_weight(function: &Function, x: &Tensor, weight: Tensor, threads: usize) -> Model {
    let signature = Signature { fixed: vec![false, true], ..Signature::default() };
    let program = pipeline::compile(function, &signature, &Options::default()).unwrap();
    load(
        program,
        vec![Parameter::Argument(x.ty().clone().into()), Parameter::Weight(weight)],
        threads,
    )
}

fn arguments_are_checked() {
    let mut instance = compile(&increment(), &Options::default()).instance().unwrap();
    assert_refused(instance.call(&[]), "expected 1 arguments, found 0");
    assert_refused(instance.call(&[Tensor::scalar(1f32)]), "argument 0 has the wrong shape");
    let integers = Tensor::from_slice(&[100], &[0i32; 100]).unwrap();
    assert_refused(instance.call(&[integers]), "expected tensor<100xf32>, found tensor<100xi32>");
    assert_eq!(instance.call(&[filled(1.0)]).unwrap(), [filled(2.0)]);
}

fn kept_results_are_not_overwritten() {
    let mut instance = compile(&increment(), &Options::default()).instance().unwrap();
    let kept = [0.0, 1.0, 2.0, 3.0].map(|x| instance.call(&[filled(x)]).unwrap()[0].clone());
    assert_eq!(kept, [1.0, 2.0, 3.0, 4.0].map(filled));
}

fn a_steady_call_allocates_nothing() {
    let steady = |call: &mut dyn FnMut()| {
        (0..3).for_each(|_| call());
        let before = ALLOCATIONS.get();
        (0..10).for_each(|_| call());
        assert!(before > 0 && ALLOCATIONS.get() == before);
    };
    let (function, [x, weight]) = layers();
    let mut instance = with_weight(&function, &x, weight, 2).instance().unwrap();
    steady(&mut || _ = instance.call(std::slice::from_ref(&x)).unwrap());

    for model in [compile(&increment(), &Options::default()), donating()] {
        let (mut instance, mut state) = (model.instance().unwrap(), Some(filled(0.0)));
        steady(&mut || state = instance.call(state.as_slice()).unwrap().first().cloned());
        steady(&mut || state = instance.call_donating(state.take()).unwrap().first().cloned());
        assert_eq!(state, Some(filled(26.0)));
    }
}

fn smaller_sizes_allocate_nothing() {
    let model = hlolift::Model::from_text(crate::models::open_sizes::OUTER_PRODUCT).unwrap();
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let all = [90, 3, 0, 64, 90].map(|len| [Tensor::zeros(Type::new(F32, &[len])).unwrap()]);
    instance.call(&all[0]).unwrap();
    let before = ALLOCATIONS.get();
    all.iter().for_each(|x| assert_eq!(instance.call(x).unwrap()[0].dims(), x[0].dims()));
    assert_eq!(ALLOCATIONS.get(), before);
}

fn sizes_from_data_allocate_nothing() {
    let model = hlolift::Model::from_text(crate::models::data_sizes::COUNTING).unwrap();
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let counts = [900, 3, 0, 64, 900];
    let all = counts.map(|count| [Tensor::from_slice(&[1], &[count as i64]).unwrap()]);
    instance.call(&all[0]).unwrap();
    let before = ALLOCATIONS.get();
    for (x, count) in all.iter().zip(counts) {
        assert_eq!(instance.call(x).unwrap()[0].dims(), [count]);
    }
    assert_eq!(ALLOCATIONS.get(), before);
}

fn a_donated_argument_is_updated_in_place() {
    let (mut instance, mut state) = (donating().instance().unwrap(), filled(0.0));
    let address = state.bytes().as_ptr();
    for step in 1..4u8 {
        state = instance.call_donating([state]).unwrap()[0].clone();
        assert_eq!((state.bytes().as_ptr(), &state), (address, &filled(step.into())));
    }
}

fn a_shared_donated_argument_is_copied() {
    let mut instance = donating().instance().unwrap();
    let (kept, borrowed) = (filled(0.0), Tensor::from(Literal::from(&filled(5.0))));
    let first = instance.call_donating([kept.clone()]).unwrap()[0].clone();
    assert_eq!(instance.call_donating([first.clone()]).unwrap(), [filled(2.0)]);
    assert_eq!(instance.call(std::slice::from_ref(&kept)).unwrap(), [filled(1.0)]);
    assert_eq!(instance.call_donating([borrowed]).unwrap(), [filled(6.0)]);
    assert_eq!([kept, first], [0.0, 1.0].map(filled));
}

fn ten_thousand_calls_agree_and_allocate_nothing() {
    let (function, [x, weight]) = layers();
    let (model, x) = (with_weight(&function, &x, weight, 2), [x]);
    let expected = model.instance().unwrap().call(&x).unwrap().to_vec();
    let caller = || {
        let mut instance = model.instance().unwrap();
        let before = ALLOCATIONS.get();
        (0..10_000 / 8).for_each(|_| assert!(instance.call(&x).unwrap() == expected));
        assert_eq!(ALLOCATIONS.get(), before);
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(caller))));
}

fn threads_share_one_model() {
    let (function, [x, weight]) = layers();
    let run =
        |model: &Model| model.instance().unwrap().call(std::slice::from_ref(&x)).unwrap().to_vec();
    let expected = run(&with_weight(&function, &x, weight.clone(), 1));
    for threads in [2, 5] {
        let model = with_weight(&function, &x, weight.clone(), threads);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..20).for_each(|_| assert_eq!(run(&model), expected)));
            }
        });
    }
}

fn code_is_freed_with_the_last_instance() {
    const MODELS: usize = 200;
    let program =
        pipeline::compile(&increment(), &Signature::default(), &Options::default()).unwrap();
    let code = Arc::downgrade(&program.main.executable.code);
    let mut instance = load(program, arguments(&increment()), 1).instance().unwrap();
    assert_eq!(instance.call(&[filled(1.0)]).unwrap(), [filled(2.0)]);
    drop(instance);
    assert_eq!(code.strong_count(), 0);

    if cfg!(target_os = "linux") {
        // Other tests hold a few models meanwhile, so this looks for a leak in every one.
        let executable_pages = || {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let ranges = maps.lines().filter_map(|line| line.split_once(" r-x")?.0.split_once('-'));
            let address = |text| usize::from_str_radix(text, 16).unwrap();
            ranges.map(|(start, end)| (address(end) - address(start)) / 4096).sum::<usize>()
        };
        let growths = (0..MODELS).filter(|_| {
            let before = executable_pages();
            drop(compile(&increment(), &Options::default()));
            executable_pages() > before
        });
        assert!(growths.count() < MODELS / 2);
    }
}

fn mapped_weights_survive_being_prepared() {
    let (function, [x, weight]) = layers();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weight.npy");
    files::write(&path, &[(String::new(), weight.clone())]).unwrap();
    let Contents::Unnamed(mapped) = files::read(&path).unwrap() else { unreachable!() };
    let [from_file, from_memory] = [&mapped, &weight].map(|weight| {
        let mut instance = with_weight(&function, &x, weight.clone(), 1).instance().unwrap();
        instance.call(std::slice::from_ref(&x)).unwrap().to_vec()
    });
    assert_eq!(from_file, from_memory);
    assert_eq!([mapped, weight], [0; 2].map(|_| layers().1[1].clone()));
}

fn a_plan_beyond_memory_is_refused() {
    let function = Builder::function(&[Type::scalar(F32)], |_, x| {
        vec![x[0].broadcast_to(&[1 << 22, 1 << 22])]
    })
    .unwrap();
    let pool = Pool::shared(Some(1)).unwrap();
    let program = pipeline::compile(&function, &Signature::default(), &Options::default());
    let model = program
        .and_then(|program| Model::load(program, arguments(&function), &Library::default(), pool));
    assert_refused(model, "memory");
}
