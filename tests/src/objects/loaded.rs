//! Shared libraries in the runtime's loader, and on the command line.

#![allow(unsafe_code)]

use std::fs;

use hlolift::files;
use hlolift::{Library, Model, Options, Tensor};
use runtime::SharedObject;

use super::{Folder, case, mixed, types};
use crate::compiled::trials_of;

trials_of!(
    results_equal_those_of_the_jit,
    each_instance_has_its_variables,
    custom_calls_come_from_the_loader,
    run_and_bench_take_a_library,
    other_files_are_refused,
);

fn load(model: &Model, arguments: &[Tensor], library: &Library) -> hlo::Result<runtime::Model> {
    let folder = Folder::empty();
    let object = model.compile_object("f", &types(arguments), &Options::default()).unwrap();
    object.write(folder.join("f.so"), None).unwrap();
    // SAFETY: the compiler has just made it.
    unsafe { SharedObject::open(folder.join("f.so")) }?.load(library, Some(3))
}

fn results_equal_those_of_the_jit() {
    let (model, arguments) = mixed();
    let mut jit = model.compile(&Options::default()).unwrap().instance().unwrap();
    let mut loaded = load(&model, &arguments, &Library::default()).unwrap().instance().unwrap();
    assert_eq!(loaded.call(&arguments).unwrap(), jit.call(&arguments).unwrap());
}

fn each_instance_has_its_variables() {
    let x = Tensor::from_slice(&[3], &[10.0, 20.0, 30.0]).unwrap();
    let mut state = Tensor::from_slice(&[100], &[1; 100]).unwrap();
    let model = Model::load(case("counter.mlir")).unwrap();
    let model = load(&model, &[x.clone(), state.clone()], &Library::default()).unwrap();
    let (mut used, fresh, place) =
        (model.instance().unwrap(), model.instance().unwrap(), state.bytes().as_ptr());
    for _ in 0..2 {
        state = used.call_donating([x.clone(), state]).unwrap()[0].clone();
    }
    assert_eq!((state.as_slice::<i32>().unwrap(), state.bytes().as_ptr()), (&[4; 100][..], place));
    let total = |instance: &runtime::Instance| {
        let (_, total) = instance.variables().find(|(name, _)| *name == "dense/total").unwrap();
        total.as_slice::<f64>().unwrap().to_vec()
    };
    assert_eq!([total(&used), total(&fresh)], [[21.0, 42.0, 63.0], [1.0, 2.0, 3.0]]);
}

fn custom_calls_come_from_the_loader() {
    let model = Model::load(case("hosted.mlir")).unwrap();
    let big = Tensor::from_slice(&[512, 512], &vec![1f32; 512 * 512]).unwrap();
    let arguments =
        |first: f32| [big.clone(), Tensor::from_slice(&[4], &[first, 0.0, 0.0, 0.0]).unwrap()];
    let mut library = Library::default();
    let error = load(&model, &arguments(2.0), &library).err().unwrap();
    assert!(error.message.contains("unknown custom call target \"halve\""), "{error}");
    library.register("halve", |_, operands, results| {
        let first = operands[0].as_slice::<f32>()?[0];
        results[0].as_mut_slice()?[0] = first / 2.0;
        if first < 0.0 { Err("it is negative".into()) } else { Ok(()) }
    });
    let mut instance = load(&model, &arguments(2.0), &library).unwrap().instance().unwrap();
    assert!(instance.call(&arguments(-1.0)).unwrap_err().message.contains("it is negative"));
    let results = instance.call(&arguments(2.0)).unwrap();
    assert!(results[0].as_slice::<f32>().unwrap().iter().all(|&sum| sum == 512.0));
    assert_eq!(results[1].as_slice::<num_complex::Complex32>().unwrap(), [1f32.into(); 3]);
}

fn run_and_bench_take_a_library() {
    let folder = Folder::empty();
    let text = "func.func @main(%w: tensor<i32>, %x: tensor<i32>) -> tensor<i32> {
                  %y = stablehlo.subtract %x, %w : tensor<i32>
                  return %y : tensor<i32>
                }";
    fs::write(folder.join("model.mlir"), text).unwrap();
    for (name, value) in [("w", 1), ("x", 10), ("arg1", 10)] {
        let tensors = [(name.into(), Tensor::scalar(value))];
        files::write(&folder.join(&format!("{name}.npz")), &tensors).unwrap();
    }
    folder.hlolift("compile model.mlir --weights w.npz -o f.so").success();
    for input in ["x.npz", "arg1.npz"] {
        assert_eq!(
            folder.hlolift(&format!("run f.so -i {input}")).success(),
            "out0: tensor<i32> = [9]\n"
        );
    }
    assert!(
        folder.hlolift("bench f.so -i x.npz --seconds 0 --json").success().contains("median_ms")
    );
    folder.hlolift("run f.so").refuses_with("missing an input for arg1 (`x`)");
    folder.hlolift("run f.so -i w.npz").refuses_with("unexpected tensor \"w\"");
    folder.hlolift("run f.so -i x.npz --weights w.npz").refuses_with("give --weights to");
}

fn other_files_are_refused() {
    let folder = Folder::with(&["counter.mlir"]);
    for words in ["-o a.o --name a", "-o b.o --name b", "-o whole.so"] {
        folder.hlolift(&format!("compile model.mlir {words}")).success();
    }
    fs::write(folder.join("plain.c"), "int plain_description;").unwrap();
    fs::write(folder.join("cut.so"), &folder.read("whole.so")[..5000]).unwrap();
    fs::write(folder.join("unlinked.so"), folder.read("a.o")).unwrap();
    folder.run("cc -shared -fPIC plain.c -o plain.so");
    folder.run("cc -shared a.o b.o -o both.so");
    for (file, cause) in [
        ("plain.so", "holds no model"),
        ("both.so", "expected one model, found a, b"),
        ("cut.so", "truncated"),
        ("unlinked.so", "not a shared library"),
        ("absent.so", "cannot read"),
        ("a.o", "this is native code"),
    ] {
        folder.hlolift(&format!("run {file}")).refuses_with(cause);
    }
}
