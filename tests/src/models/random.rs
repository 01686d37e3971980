//! Ops that draw new numbers in each call.

use std::collections::BTreeSet;

use hlolift::{Model, Options, Stage, Tensor};

use super::trials_of;
use crate::folder::Folder;

trials_of!(
    calls_follow_tensorflows_stream,
    no_op_step_call_or_instance_repeats_another,
    a_seed_repeats_the_series,
    printed_programs_still_draw,
    commands_repeat_only_with_a_seed,
    a_reduction_cannot_draw,
);

fn options(seed: Option<u64>) -> Options {
    let mut options = Options::default();
    options.seed = seed;
    options
}

fn draws(model: &Model, seed: Option<u64>) -> Vec<Vec<f64>> {
    let mut instance = model.compile(&options(seed)).unwrap().instance().unwrap();
    let mut draw = |_| {
        let results = instance.call(&[]).unwrap();
        results.iter().flat_map(|x| hlo::Literal::from(x).f64s().collect::<Vec<_>>()).collect()
    };
    (0..3).map(&mut draw).collect()
}

/// The numbers are from the third call of a `tf.function` in TensorFlow 2.22.
fn calls_follow_tensorflows_stream() {
    let (shape, count) = (("[3]", "1xi32"), ("3", "i32"));
    let classes = [34.0, 25.0, 8.0, 35.0, 31.0, 46.0];
    let cases: [(_, &[_], _, &[f64]); 7] = [
        ("RandomUniform", &[shape], "3xf32", &[0.850059, 0.66687, 0.063618]),
        ("RandomStandardNormal", &[shape], "3xf64", &[-0.037463, -0.666112, -2.234102]),
        ("TruncatedNormal", &[shape], "3xf32", &[-0.493997, -0.284369, 1.873188]),
        (
            "RandomUniformInt",
            &[shape, ("0", "i32"), ("1000", "i32")],
            "3xi32",
            &[499.0, 261.0, 640.0],
        ),
        (
            "RandomShuffle",
            &[("[0, 1, 2, 3, 4, 5]", "6xi32")],
            "6xi32",
            &[4.0, 2.0, 0.0, 3.0, 1.0, 5.0],
        ),
        ("Multinomial", &[("0.0", "2x50xf32"), count], "2x3xi64", &classes),
        ("Multinomial", &[("0.0", "2x50xf64"), count], "2x3xi64", &classes),
    ];
    for (op, operands, result, expected) in cases {
        let (mut constants, mut names, mut types) = (String::new(), Vec::new(), Vec::new());
        for (number, (value, ty)) in operands.iter().enumerate() {
            constants += &format!("%{number} = stablehlo.constant dense<{value}> : tensor<{ty}>\n");
            names.push(format!("%{number}"));
            types.push(format!("tensor<{ty}>"));
        }
        let (names, types) = (names.join(", "), types.join(", "));
        let text = format!(
            "func.func @main() -> tensor<{result}> {{
               {constants}
               %y = \"tf.{op}\"({names}) {{seed = 7, seed2 = 11}} : ({types}) -> tensor<{result}>
               return %y : tensor<{result}>
             }}"
        );
        let found = &draws(&Model::from_text(&text).unwrap(), None)[2];
        let agrees = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-6);
        assert!(agrees && found.len() == expected.len(), "{op}: {found:?}");
    }
}

/// It draws 2 numbers with each of two ops, and in a branch of each of a loop's 3 steps.
const UNSEEDED: &str = r#"
func.func private @pair() -> tensor<2xf64> {
  %low = stablehlo.constant dense<0.0> : tensor<f64>
  %high = stablehlo.constant dense<1.0> : tensor<f64>
  %shape = stablehlo.constant dense<2> : tensor<1xi64>
  %y = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
    : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}
func.func @main() -> (tensor<2xf64>, tensor<2xf64>, tensor<6xf64>) {
  %shape = stablehlo.constant dense<2> : tensor<1xi64>
  %a = func.call @pair() : () -> tensor<2xf64>
  %b = "tf.RandomUniform"(%shape) : (tensor<1xi64>) -> tensor<2xf64>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %six = stablehlo.constant dense<6> : tensor<i32>
  %none = stablehlo.constant dense<0.0> : tensor<6xf64>
  %c:3 = stablehlo.while(%i = %zero, %all = %none, %end = %six) : tensor<i32>, tensor<6xf64>, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %new = "stablehlo.case"(%i) ({
      %first = func.call @pair() : () -> tensor<2xf64>
      stablehlo.return %first : tensor<2xf64>
    }, {
      %later = func.call @pair() : () -> tensor<2xf64>
      stablehlo.return %later : tensor<2xf64>
    }) : (tensor<i32>) -> tensor<2xf64>
    %filled = stablehlo.dynamic_update_slice %all, %new, %i
      : (tensor<6xf64>, tensor<2xf64>, tensor<i32>) -> tensor<6xf64>
    %next = stablehlo.add %i, %two : tensor<i32>
    stablehlo.return %next, %filled, %end : tensor<i32>, tensor<6xf64>, tensor<i32>
  }
  return %a, %b, %c#1 : tensor<2xf64>, tensor<2xf64>, tensor<6xf64>
}"#;

#[track_caller]
fn assert_distinct(series: &[Vec<Vec<f64>>]) {
    let all = series.concat().concat();
    assert!(all.len() == series.len() * 3 * 10 && all.iter().all(|x| (0.0..1.0).contains(x)));
    assert_eq!(BTreeSet::from_iter(all.iter().map(|x| x.to_bits())).len(), all.len(), "{all:?}");
}

fn no_op_step_call_or_instance_repeats_another() {
    let model = Model::from_text(UNSEEDED).unwrap();
    assert_distinct(&[None, None, Some(0), Some(1)].map(|seed| draws(&model, seed)));
    let interpreted = || model.interpret(&[], &Default::default()).unwrap();
    assert_ne!(interpreted(), interpreted());
}

fn a_seed_repeats_the_series() {
    let model = Model::from_text(UNSEEDED).unwrap();
    let series = draws(&model, Some(9));
    assert_eq!(series, draws(&model, Some(9)));
    let interpreted = model.interpret_with(&[], &options(Some(9))).unwrap();
    let numbers = interpreted.iter().flat_map(|x| x.as_slice::<f64>().unwrap());
    assert_eq!(Vec::from_iter(numbers.copied()), series[0]);
}

fn printed_programs_still_draw() {
    let lowered = Model::from_text(UNSEEDED).unwrap().lower(&[], Stage::Stablehlo, &options(None));
    let model = Model::from_text(&lowered.unwrap()).unwrap();
    assert_distinct(&[draws(&model, None), draws(&model, None)]);
    assert_eq!(draws(&model, Some(3)), draws(&model, Some(3)));

    let noisy_layer = r#"func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x2xf32> {hlolift.name = "y"}) {
      %shape = stablehlo.constant dense<2> : tensor<2xi32>
      %noise = "tf.RandomUniform"(%shape) : (tensor<2xi32>) -> tensor<2x2xf32>
      %noisy = stablehlo.add %x, %noise : tensor<2x2xf32>
      %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
      %y = stablehlo.dot %noisy, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }"#;
    let folder = Folder::holding("model.mlir", noisy_layer);
    let run = |line: &str| folder.hlolift(line).success();
    folder.save("x.npz", &[("x", Tensor::from_slice(&[2, 2], &[-1f32, 0.0, 0.5, 1.0]).unwrap())]);
    run("quantize model.mlir --calibrate x.npz -o quantized.mlir");
    let [free, seeded] = ["run quantized.mlir --random", "run quantized.mlir --random --seed 0"];
    assert_ne!(run(free), run(free));
    assert_eq!(run(seeded), run(seeded));
    assert!(run(free).starts_with("out0 y: "));
}

fn commands_repeat_only_with_a_seed() {
    let folder = Folder::holding("model.mlir", UNSEEDED);
    let run = |line: &str| folder.hlolift(line).success();
    for line in ["-o free.so", "--seed 4 -o fixed.so", "-o a.o", "-o b.o"] {
        run(&format!("compile model.mlir {line}"));
    }
    assert_eq!(folder.read("a.o"), folder.read("b.o"));
    let seeded = run("run model.mlir --seed 4");
    for line in ["run model.mlir", "run model.mlir --engine interpreter", "run free.so"] {
        assert_ne!(run(line), run(line));
        assert_eq!(run(&format!("{line} --seed 4")), seeded);
    }
    assert_eq!(run("run fixed.so"), seeded);
    assert!(run("run model.mlir --verify").contains("out2 equals"));
}

fn a_reduction_cannot_draw() {
    let (pair, _) = UNSEEDED.split_once("func.func @main").unwrap();
    let text = format!(
        r#"{pair}
        func.func @main(%x: tensor<3xf64>, %zero: tensor<f64>) -> tensor<f64> {{
          %y = "stablehlo.reduce"(%x, %zero) ({{
          ^bb0(%a: tensor<f64>, %b: tensor<f64>):
            %pair = func.call @pair() : () -> tensor<2xf64>
            %sum = stablehlo.dot %pair, %pair : (tensor<2xf64>, tensor<2xf64>) -> tensor<f64>
            stablehlo.return %sum : tensor<f64>
          }}) {{dimensions = array<i64: 0>}} : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
          return %y : tensor<f64>
        }}"#
    );
    Folder::holding("model.mlir", text)
        .hlolift("lower model.mlir")
        .refuses_with("stateful random op");
}
