//! Composites and custom calls that are named after an op. Each decomposition here negates, so the
//! results tell which has been taken.

use hlolift::{Model, Options, Stage, Tensor};

use super::{repository, trials_of};

trials_of!(
    known_composites_are_our_ops,
    other_composites_are_their_decompositions,
    custom_calls_may_name_ops,
    hlo_has_composites_as_calls,
    tflite_has_their_attributes_in_a_flexbuffer,
);

const X: [f32; 4] = [0.5, 3.0, -1.0, 2.0];
const SQUARED: [f32; 4] = [0.25, 9.0, 1.0, 4.0];
const SORTED: [f32; 4] = [3.0, 2.0, 0.5, -1.0];
const NEGATED: [f32; 4] = [-0.5, -3.0, 1.0, -2.0];

fn result(model: &Model, number: usize) -> Vec<f32> {
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let results = instance.call(&[Tensor::from_slice(&[4], &X).unwrap()]).unwrap();
    results[number].as_slice().unwrap().to_vec()
}

/// `op` has one result, or with `is_pair` indices too.
fn around(op: &str, is_pair: bool) -> Model {
    let (count, types, values) = match is_pair {
        true => (2, "tensor<4xf32>, tensor<4xi32>", "%y, %i"),
        false => (1, "tensor<4xf32>", "%y"),
    };
    let text = format!(
        "func.func private @negate(%x: tensor<4xf32>) -> ({types}) {{
           %y = stablehlo.negate %x : tensor<4xf32>
           %i = stablehlo.iota dim = 0 : tensor<4xi32>
           return {values} : {types}
         }}
         func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
           %y:{count} = {op} : (tensor<4xf32>) -> ({types})
           return %y#0 : tensor<4xf32>
         }}"
    );
    Model::from_text(&text).unwrap()
}

fn composite(name: &str, attributes: &str, version: u32) -> Model {
    let op = format!(
        "stablehlo.composite \"{name}\" %x {{composite_attributes = {{{attributes}}}, \
         decomposition = @negate, version = {version} : i32}}"
    );
    around(&op, name.contains("top"))
}

fn known_composites_are_our_ops() {
    assert_eq!(result(&composite("chlo.square", "", 1), 0), SQUARED);
    assert_eq!(
        result(&composite("mhlo.topk", "k = 4, largest = false", 0), 0),
        [-1.0, 0.5, 2.0, 3.0]
    );
    let top = composite("chlo.top_k", "k = 4, is_stable = true", 1);
    assert_eq!(result(&top, 0), SORTED);
    let types = [hlolift::Type::new(hlolift::ElementType::F32, &[4])];
    assert!(top.lower(&types, Stage::Fused, &Options::default()).unwrap().contains("top_k"));
}

fn other_composites_are_their_decompositions() {
    for (name, attributes, version) in [
        ("own.square", "", 1),
        ("stablehlo.abs", "", 1),
        ("chlo.square", "", 2),
        ("chlo.square", "scale = 2.0", 1),
        ("chlo.is_inf", "", 1),
        ("chlo.zeta", "", 1),
        ("chlo.top_k", "", 1),
        ("chlo.top_k", "k = 3", 1),
        ("chlo.top_k", "k = 9", 1),
        ("chlo.top_k", "k = 4, largest = false", 1),
    ] {
        assert_eq!(
            result(&composite(name, attributes, version), 0),
            NEGATED,
            "{name} {attributes}"
        );
    }
}

fn custom_calls_may_name_ops() {
    assert_eq!(result(&around("stablehlo.custom_call @chlo.square(%x)", false), 0), SQUARED);
    let top = "stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 4, largest = true}}";
    assert_eq!(result(&around(top, true), 0), SORTED);
}

fn hlo_has_composites_as_calls() {
    for (version, expected) in [(1, SORTED), (7, NEGATED)] {
        let text = format!(
            r#"HloModule m
            negate {{
              x = f32[4] parameter(0)
              y = f32[4] negate(x)
              i = s32[4] iota(), iota_dimension=0
              ROOT pair = (f32[4], s32[4]) tuple(y, i)
            }}
            ENTRY main {{
              x = f32[4] parameter(0)
              ROOT pair = (f32[4], s32[4]) call(x), to_apply=negate, is_composite=true,
                frontend_attributes={{composite.attributes={{k = 4 : i64}},composite.name="chlo.top_k",composite.version="{version}"}}
            }}"#
        );
        assert_eq!(result(&Model::from_text(&text).unwrap(), 0), expected);
    }
}

fn tflite_has_their_attributes_in_a_flexbuffer() {
    let model = Model::load(repository().join("tests/data/tflite/composites.tflite")).unwrap();
    assert_eq!([result(&model, 0), result(&model, 2)], [SORTED, NEGATED]);
}
