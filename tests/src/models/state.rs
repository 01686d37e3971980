//! What a model keeps from step to step.

use hlolift::{Instance, Model, Options, State, Tensor};

use super::trials_of;

trials_of!(
    a_cache_stays_where_it_is,
    conversations_are_apart,
    what_the_caller_keeps_is_not_written,
    a_refused_step_changes_nothing,
    past_grows_into_present,
    faults_are_named,
);

/// It writes `x` at a place in its cache, and returns the cache's sum.
const CACHING: &str = r#"func.func @main(%x: tensor<1xi32>, %cache: tensor<4096xi32>, %at: tensor<i32>) -> (tensor<4096xi32>, tensor<i32>) {
  %next = stablehlo.dynamic_update_slice %cache, %x, %at : (tensor<4096xi32>, tensor<1xi32>, tensor<i32>) -> tensor<4096xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sum = stablehlo.reduce(%next init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<4096xi32>, tensor<i32>) -> tensor<i32>
  return %next, %sum : tensor<4096xi32>, tensor<i32>
}"#;

fn started(model: &Model) -> (Instance, State) {
    (model.compile(&Options::default()).unwrap().instance().unwrap(), model.state().unwrap())
}

fn caching() -> (Instance, State) {
    started(Model::from_text(CACHING).unwrap().donate("cache", "out0").unwrap())
}

fn step(instance: &mut Instance, state: &mut State, x: i32, at: i32) -> i32 {
    let arguments =
        [Tensor::from_slice(&[1], &[x]), Tensor::from_slice(&[], &[at])].map(Result::unwrap);
    let results = instance.step(state, &arguments).unwrap();
    assert_eq!(results.len(), 1);
    results[0].as_slice().unwrap()[0]
}

fn a_cache_stays_where_it_is() {
    let declared =
        CACHING.replacen("tensor<4096xi32>", "tensor<4096xi32> {tf.aliasing_output = 0 : i32}", 1);
    for (mut instance, mut state) in [caching(), started(&Model::from_text(&declared).unwrap())] {
        let places = [(0, 5), (1, 10), (2, 15)].map(|(at, sum)| {
            assert_eq!(step(&mut instance, &mut state, 5, at), sum);
            state.get("cache").unwrap().as_slice::<i32>().unwrap().as_ptr()
        });
        assert_eq!(places, [places[0]; 3]);
    }
}

fn conversations_are_apart() {
    let (mut instance, mut first) = caching();
    let mut second = first.clone();
    assert_eq!(step(&mut instance, &mut first, 1, 0), 1);
    let mut fork = first.clone();
    assert_eq!(step(&mut instance, &mut second, 10, 1), 10);
    assert_eq!(step(&mut instance, &mut first, 100, 2), 101);
    assert_eq!(step(&mut instance, &mut fork, 1000, 3), 1001);
    assert_eq!(step(&mut instance, &mut second, 0, 4), 10);
}

fn what_the_caller_keeps_is_not_written() {
    let (mut instance, mut state) = caching();
    let given = Tensor::from_slice(&[4096], &[1; 4096]).unwrap();
    state.set("cache", given.clone()).unwrap();
    assert_eq!(step(&mut instance, &mut state, 0, 0), 4095);
    let read = state.get("cache").unwrap();
    assert_eq!(step(&mut instance, &mut state, 0, 1), 4094);
    assert_eq!(given.as_slice::<i32>().unwrap()[..2], [1, 1]);
    assert_eq!(read.as_slice::<i32>().unwrap()[..2], [0, 1]);
}

fn a_refused_step_changes_nothing() {
    let (mut instance, mut state) = caching();
    step(&mut instance, &mut state, 7, 0);
    let wrong = Tensor::from_slice(&[2], &[1, 2]).unwrap();
    assert!(instance.step(&mut state, &[wrong.clone(), wrong]).is_err());
    assert!(
        instance
            .step(&mut state, &[])
            .unwrap_err()
            .to_string()
            .contains("2 arguments beside the state")
    );
    assert_eq!(step(&mut instance, &mut state, 1, 1), 8);
}

fn past_grows_into_present() {
    let text = r#"func.func @main(%x: tensor<?xi32>, %past.key: tensor<?xi32>) -> (tensor<?xi32> {hlolift.name = "present.key"}) {
      %all = stablehlo.concatenate %past.key, %x, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
      return %all : tensor<?xi32>
    }"#;
    let (mut instance, mut state) = started(&Model::from_text(text).unwrap());
    for x in [&[1, 2, 3][..], &[4], &[5]] {
        assert!(
            instance
                .step(&mut state, &[Tensor::from_slice(&[x.len()], x).unwrap()])
                .unwrap()
                .is_empty()
        );
    }
    assert_eq!(state.get("past.key").unwrap().as_slice::<i32>().unwrap(), [1, 2, 3, 4, 5]);
}

fn faults_are_named() {
    let mut model = Model::from_text(CACHING).unwrap();
    assert!(model.state().unwrap_err().to_string().contains("keeps nothing"));
    assert!(model.donate("cash", "out0").err().unwrap().to_string().contains("cash"));
    assert!(model.donate("cache", "out2").err().unwrap().to_string().contains("out0, out1"));
    assert!(caching().1.get("x").unwrap_err().to_string().contains("it has cache"));
}
