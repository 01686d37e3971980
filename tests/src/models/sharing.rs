//! Versions of a model for different sizes, and what they have in common.

use std::collections::BTreeMap;

use hlolift::{Compiled, ElementType, Model, Options, Tensor, Type};

use crate::compiled::{Random, changed, targets, trials_of};

trials_of!(
    any_rows_share_one_packing,
    entries_loaded_apart_share_their_weights,
    a_weight_that_is_bound_anew_is_prepared_anew,
    a_weight_stays_writable_for_its_owner,
    variables_last_through_other_sizes,
);

/// Around the thresholds at which a product of so many rows is tiled differently.
const ROWS: [usize; 9] = [1, 2, 3, 4, 5, 7, 47, 48, 61];

fn layer(name: &str, [left, right, sum]: [&str; 3], [depth, columns]: [usize; 2]) -> String {
    let (x, w) =
        (format!("tensor<?x{depth}x{left}>"), format!("tensor<{depth}x{columns}x{right}>"));
    let y = format!("tensor<?x{columns}x{sum}>");
    format!(
        "func.func @{name}(%x: {x}, %w: {w}) -> {y} {{
           %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {y}
           return %y : {y}
         }}"
    )
}

/// Small whole numbers, so that sums are exact.
fn filled(element: ElementType, dims: &[usize], seed: u64) -> Tensor {
    let (ty, mut random) = (Type::new(element, dims), Random(seed));
    let values: Vec<_> = (0..ty.len()).map(|_| i128::from(random.bits() % 7) - 3).collect();
    hlo::Literal::from_i128s(ty, values).into()
}

/// The memory that the weights of all these take.
fn weight_bytes<'c>(versions: impl IntoIterator<Item = &'c Compiled>) -> usize {
    let weights = versions.into_iter().flat_map(Compiled::weights).map(Tensor::bytes);
    BTreeMap::from_iter(weights.map(|bytes| (bytes.as_ptr(), bytes.len()))).values().sum()
}

fn checked(model: &Model, x: Tensor, options: &Options) -> Compiled {
    let (compiled, x) = (model.compile_for(&[x.ty().clone()], options).unwrap(), [x]);
    let expected = model.interpret(&x, &options.library).unwrap();
    assert!(compiled.instance().unwrap().call(&x).unwrap() == expected, "{x:?}");
    compiled
}

/// The shallow weights are too small to be found by their contents, so one copy shows that they were made once.
fn any_rows_share_one_packing() {
    use ElementType::{BF16, F32, I8, I32};
    let kinds = [
        ([F32; 3], 24, 136),
        ([F32; 3], 256, 136),
        ([F32, BF16, F32], 256, 256),
        ([I8, I8, I32], 24, 136),
    ];
    for (elements @ [left, right, _], depth, columns) in kinds {
        let names = elements.map(|element| element.to_string());
        let text = layer("main", names.each_ref().map(String::as_str), [depth, columns]);
        // The weight lies transposed, so that every size packs it.
        let text = text.replace(&format!("{depth}x{columns}"), &format!("{columns}x{depth}"));
        let mut model = Model::from_text(&text.replace("[1] x [0]", "[1] x [1]")).unwrap();
        model.bind("w", filled(right, &[columns, depth], 1)).unwrap();
        for (name, options) in targets() {
            let versions =
                ROWS.map(|rows| checked(&model, filled(left, &[rows, depth], 2), &options));
            assert_eq!(weight_bytes(&versions), weight_bytes(&versions[..1]), "{name}: {text}");
        }
    }
}

fn entries_loaded_apart_share_their_weights() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.mlir");
    let entries = ["prompt", "step"].map(|name| layer(name, ["f32"; 3], [256, 200]));
    std::fs::write(&path, entries.join("\n")).unwrap();
    let load = |entry, rows, seed| {
        let mut model = Model::load_entry(&path, entry).unwrap();
        model.bind("w", filled(ElementType::F32, &[256, 200], seed)).unwrap();
        checked(&model, filled(ElementType::F32, &[rows, 256], 4), &Options::default())
    };
    let [prompt, step, other] = [load("prompt", 60, 3), load("step", 1, 3), load("step", 1, 5)];
    assert_eq!(weight_bytes([&prompt, &step]), weight_bytes([&prompt]));
    assert_eq!(weight_bytes([&prompt, &other]), 2 * weight_bytes([&prompt]));
}

/// It differs from the first in one element, which no fingerprint is likely to read.
fn a_weight_that_is_bound_anew_is_prepared_anew() {
    let mut model = Model::from_text(&layer("main", ["f32"; 3], [256, 200])).unwrap();
    let mut weight = filled(ElementType::F32, &[256, 200], 6);
    let x = Tensor::from_slice(&[4, 256], &[1.0f32; 1024]).unwrap();
    let versions = [10.0, 20.0].map(|value| {
        weight.as_mut_slice::<f32>().unwrap()[12345] = value;
        checked(model.bind("w", weight.clone()).unwrap(), x.clone(), &Options::default())
    });
    assert_eq!(weight_bytes(&versions), 2 * weight_bytes(&versions[..1]));
}

fn a_weight_stays_writable_for_its_owner() {
    let text = "func.func @main(%x: tensor<8192xf32>, %w: tensor<8192xf32>) -> tensor<8192xf32> {
                  %y = stablehlo.add %x, %w : tensor<8192xf32>
                  return %y : tensor<8192xf32>
                }";
    let mut weight = Tensor::from_slice(&[8192], &[0.25f32; 8192]).unwrap();
    let address = weight.bytes().as_ptr();
    let compiled = Model::from_text(text)
        .unwrap()
        .bind("w", weight.clone())
        .unwrap()
        .compile(&Options::default());
    drop(compiled.unwrap());
    weight.as_mut_slice::<f32>().unwrap()[0] = 1.0;
    assert_eq!(weight.bytes().as_ptr(), address);
}

pub const RUNNING_TOTAL: &str = r#"!variable = tensor<!tf_type.resource<tensor<f32>>>
    module attributes {tf_saved_model.semantics} {
      "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = tensor<f32>, value = dense<0.0> : tensor<f32>} : () -> ()
      func.func @add(%x: tensor<?xf32> {tf_saved_model.index_path = ["x"]}, %total: !variable {tf_saved_model.bound_input = @total})
          attributes {tf_saved_model.exported_names = ["serving_default"]} {
        %axis = "tf.Const"() {value = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
        %sum = "tf.Sum"(%x, %axis) : (tensor<?xf32>, tensor<1xi32>) -> tensor<f32>
        "tf.AssignAddVariableOp"(%total, %sum) : (!variable, tensor<f32>) -> ()
        return
      }
    }"#;

fn variables_last_through_other_sizes() {
    let (model, options) =
        (Model::from_text(RUNNING_TOTAL).unwrap(), changed!(Options::default(); threads: Some(1)));
    let version =
        |len| model.compile_for(&[Type::new(ElementType::F32, &[len])], &options).unwrap();
    let mut instance = version(1).instance().unwrap();
    for len in [3, 0, 20] {
        instance.switch_to(&version(len)).unwrap();
        instance.call(&[Tensor::from_slice(&[len], &vec![1.0f32; len]).unwrap()]).unwrap();
    }
    let stateless =
        Model::from_text("func.func @main() { return }").unwrap().compile(&options).unwrap();
    let refusal = instance.switch_to(&stateless).unwrap_err().to_string();
    assert!(refusal.contains("the variables [total: tensor<f32>], found []"), "{refusal}");
    assert_eq!(instance.variables().next().unwrap().1.as_slice::<f32>().unwrap(), [23.0]);
}
