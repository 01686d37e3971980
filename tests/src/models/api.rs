//! The Rust API.

use std::thread;

use hlolift::{Compiled, ElementType, Model, Options, Scratch, Setting, Tensor, Type};

use super::trials_of;

trials_of!(
    threads_share_a_compiled_model,
    calls_check_their_arguments,
    each_shape_gets_its_own_code,
    donations_skip_the_weights,
    models_share_a_scratch,
    custom_calls_get_their_configuration,
);

const SCALE: &str = "
    func.func @main(%factor: tensor<i32> {jax.buffer_donor = true}, %x: tensor<?xi32> {jax.buffer_donor = true})
        -> (tensor<i32>, tensor<?xi32>) {
      %y = chlo.broadcast_multiply %factor, %x : (tensor<i32>, tensor<?xi32>) -> tensor<?xi32>
      return %factor, %y : tensor<i32>, tensor<?xi32>
    }";

fn vector(values: &[i32]) -> Tensor {
    Tensor::from_slice(&[values.len()], values).unwrap()
}

fn tripling(length: usize) -> Compiled {
    let mut model = Model::from_text(SCALE).unwrap();
    model.bind("factor", Tensor::scalar(3)).unwrap();
    model.compile_for(&[Type::new(ElementType::I32, &[length])], &Options::default()).unwrap()
}

/// What the manual promises.
const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Model, Compiled, hlolift::Object, hlolift::ShapeCache, Tensor)>();
    crosses_threads::<(hlolift::Error, hlolift::TensorError)>();
};

fn threads_share_a_compiled_model() {
    let compiled = &tripling(2);
    thread::scope(|scope| {
        for caller in 0..4 {
            scope.spawn(move || {
                let mut instance = compiled.instance().unwrap();
                for round in 0..100 {
                    let results = instance.call(&[vector(&[caller, round])]).unwrap();
                    assert_eq!(results[1], vector(&[3 * caller, 3 * round]));
                }
            });
        }
    });
}

fn calls_check_their_arguments() {
    let mut instance = tripling(2).instance().unwrap();
    let message = instance.call(&[vector(&[1, 2, 3])]).unwrap_err().to_string();
    assert!(message.contains("expected tensor<2xi32>, found tensor<3xi32>"), "{message}");
    assert!(instance.call(&[]).is_err());
    assert!(Model::from_text(SCALE).unwrap().bind("factor", Tensor::scalar(3.0f32)).is_err());
}

fn each_shape_gets_its_own_code() {
    for length in [0, 1, 37] {
        let mut instance = tripling(length).instance().unwrap();
        assert_eq!(
            instance.call(&[vector(&vec![2; length])]).unwrap()[1],
            vector(&vec![6; length])
        );
    }
}

fn models_share_a_scratch() {
    const LONG: usize = 1 << 15;
    let (short, long, mut scratch) = (tripling(2), tripling(LONG), Scratch::default());
    let mut call = |compiled: &Compiled, x: Tensor| {
        scratch.arguments.push(x);
        compiled.call_in(&mut scratch).map(|results| results.last().unwrap())
    };
    let ones = vector(&[1; LONG]);
    let threes = call(&long, ones.clone()).unwrap();
    assert!(call(&short, ones.clone()).is_err());
    assert_eq!(call(&short, vector(&[1, 2])).unwrap(), vector(&[3, 6]));
    assert_eq!(ones, vector(&[1; LONG]));

    // A result that is given back is updated in place, and one that is dropped is used again.
    let place = threes.bytes().as_ptr();
    let nines = call(&long, threes).unwrap();
    let others = call(&long, ones.clone()).unwrap();
    assert_eq!((nines.bytes().as_ptr(), &nines), (place, &vector(&[9; LONG])));
    drop(nines);
    let again = call(&long, ones.clone()).unwrap();
    assert_eq!((again.bytes().as_ptr(), again), (place, others));
}

fn donations_skip_the_weights() {
    let compiled = tripling(2);
    assert_eq!(compiled.donations(), [(0, 1)]);
    let (mut instance, mut state) = (compiled.instance().unwrap(), vector(&[1, -2]));
    for _ in 0..3 {
        state = instance.call_donating([state]).unwrap()[1].clone();
    }
    assert_eq!(state, vector(&[27, -54]));
}

fn custom_calls_get_their_configuration() {
    let model = Model::from_text(
        "func.func @main() -> tensor<i64> {
           %0 = stablehlo.custom_call @answer() {api_version = 4 : i32, backend_config = {value = 42 : i64}}
             : () -> tensor<i64>
           return %0 : tensor<i64>
         }",
    )
    .unwrap();
    let mut options = Options::default();
    let message = model.compile(&options).err().unwrap().to_string();
    assert!(message.contains("unknown custom call target \"answer\""), "{message}");
    options.library.register("answer", |config, _, results| {
        let Setting::Dictionary(entries) = config else { return Err("no dictionary".into()) };
        let Setting::Integer(value) = entries["value"] else { return Err("no integer".into()) };
        results[0].as_mut_slice()?[0] = value;
        Ok(())
    });
    let mut instance = model.compile(&options).unwrap().instance().unwrap();
    assert_eq!(instance.call(&[]).unwrap(), [Tensor::scalar(42i64)]);
}
