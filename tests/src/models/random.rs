//! Ops that draw new numbers in each call.

use hlolift::{Model, Options, Stage};

use super::trials_of;

trials_of!(calls_follow_tensorflows_stream, each_instance_draws_anew_from_the_start);

fn draws(model: &Model) -> Vec<Vec<f64>> {
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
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
        let found = &draws(&Model::from_text(&text).unwrap())[2];
        let agrees = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-6);
        assert!(agrees && found.len() == expected.len(), "{op}: {found:?}");
    }
}

fn each_instance_draws_anew_from_the_start() {
    let model = Model::from_text(
        "func.func @main() -> (tensor<5xf64>, tensor<5xf64>, tensor<5xf64>) {
           %low = stablehlo.constant dense<0.0> : tensor<f64>
           %high = stablehlo.constant dense<1.0> : tensor<f64>
           %shape = stablehlo.constant dense<5> : tensor<1xi64>
           %a = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
             : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<5xf64>
           %b = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
             : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<5xf64>
           %c = \"tf.RandomUniform\"(%shape) : (tensor<1xi64>) -> tensor<5xf64>
           return %a, %b, %c : tensor<5xf64>, tensor<5xf64>, tensor<5xf64>
         }",
    )
    .unwrap();
    let calls = draws(&model);
    let distinct: std::collections::BTreeSet<_> =
        calls.concat().into_iter().map(f64::to_bits).collect();
    assert_eq!(distinct.len(), 3 * 15);
    assert_eq!(calls, draws(&model));

    let printed = model.lower(&[], Stage::Stablehlo, &Options::default()).unwrap();
    assert_eq!(
        draws(&Model::from_text(&printed).unwrap()),
        [0, 0, 0].map(|first| calls[first].clone())
    );
}
