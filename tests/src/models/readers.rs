//! What the recorded files cannot show: initializers and MediaPipe's ops in text, and HLO's protocol
//! buffers as XLA seldom writes them.

use std::fs;

use hlolift::{Model, Options, Tensor};

use super::{repository, trials_of};
use crate::folder::Folder;

trials_of!(
    a_session_initializer_runs_once,
    an_initializer_needs_a_seed,
    mediapipe_indices_count_within_windows,
    integer_indices_count_through_an_image,
    truncated_hlo_is_refused,
    hlo_errors_name_their_instruction,
    hlo_constants_follow_their_layout,
);

fn results(model: &Model, arguments: &[Tensor]) -> Vec<Vec<f32>> {
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    instance.call(arguments).unwrap().iter().map(|x| x.as_slice().unwrap().to_vec()).collect()
}

/// The initializer multiplies a stored variable by `factor`, and fills a table.
fn initialized(factor: &str) -> String {
    format!(
        r#"!variable = tensor<!tf_type.resource<tensor<2xf32>>>
        module attributes {{tf_saved_model.semantics}} {{
          "tf_saved_model.global_tensor"() {{is_mutable, sym_name = "w", type = tensor<2xf32>, value = dense<[1.0, 2.0]> : tensor<2xf32>}} : () -> ()
          "tf_saved_model.session_initializer"() {{initializers = [@init]}} : () -> ()
          func.func @init(%w: !variable {{tf_saved_model.bound_input = @w}}) {{
            %table = "tf.HashTableV2"() : () -> tensor<!tf_type.resource>
            %size = stablehlo.constant dense<2> : tensor<1xi32>
            %factor = {factor} -> tensor<2xf32>
            %old = "tf.ReadVariableOp"(%w) : (!variable) -> tensor<2xf32>
            %new = stablehlo.multiply %old, %factor : tensor<2xf32>
            "tf.AssignVariableOp"(%w, %new) : (!variable, tensor<2xf32>) -> ()
            return
          }}
          func.func @read(%w: !variable {{tf_saved_model.bound_input = @w}}) -> tensor<2xf32> {{
            %value = "tf.ReadVariableOp"(%w) : (!variable) -> tensor<2xf32>
            return %value : tensor<2xf32>
          }}
        }}"#
    )
}

fn a_session_initializer_runs_once() {
    let text = initialized(r#""tf.Const"() {value = dense<3.0> : tensor<2xf32>} : ()"#);
    let model = Model::from_text(&text).unwrap();
    assert_eq!(results(&model, &[]), [[3.0, 6.0]]);
    assert!(!model.compile(&Options::default()).unwrap().is_stateful());
}

fn an_initializer_needs_a_seed() {
    let text = initialized(r#""tf.RandomUniform"(%size) : (tensor<1xi32>)"#);
    Folder::holding("model.mlir", text).hlolift("run model.mlir").refuses_with("without a seed");
}

/// SAME padding, and strides and a filter of 2.
fn custom(code: &str) -> String {
    let options = "010000000200000002000000020000000200000000000000";
    format!(r#"{{custom_code = "{code}", custom_option = #tfl<const_bytes : "0x{options}">}}"#)
}

fn mediapipe_indices_count_within_windows() {
    let (pool, unpool) = (custom("MaxPoolingWithArgmax2D"), custom("MaxUnpooling2D"));
    let text = format!(
        r#"!pooled = tensor<1x1x2x1xf32>
        func.func @main(%x: tensor<1x2x3x1xf32>) -> (!pooled, tensor<1x2x4x1xf32>) {{
          %y:2 = "tfl.custom"(%x) {pool} : (tensor<1x2x3x1xf32>) -> (!pooled, !pooled)
          %z = "tfl.custom"(%y#0, %y#1) {unpool} : (!pooled, !pooled) -> tensor<1x2x4x1xf32>
          return %y#1, %z : !pooled, tensor<1x2x4x1xf32>
        }}"#
    );
    let x = Tensor::from_slice(&[1, 2, 3, 1], &[f32::NAN, 5.0, -3.0, 5.0, 1.0, -2.0]).unwrap();
    let unpooled = vec![0.0, 5.0, 0.0, 0.0, 0.0, 0.0, -2.0, 0.0];
    assert_eq!(results(&Model::from_text(&text).unwrap(), &[x]), [vec![1.1, 2.1], unpooled]);
}

fn integer_indices_count_through_an_image() {
    let text = format!(
        r#"func.func @main(%x: tensor<2x1x1x1xf32>, %i: tensor<2x1x1x1xi32>) -> tensor<2x2x2x1xf32> {{
          %y = "tfl.custom"(%x, %i) {} : (tensor<2x1x1x1xf32>, tensor<2x1x1x1xi32>) -> tensor<2x2x2x1xf32>
          return %y : tensor<2x2x2x1xf32>
        }}"#,
        custom("MaxUnpooling2D")
    );
    let model = Model::from_text(&text).unwrap();
    let arguments = |indices: [i32; 2]| {
        [
            Tensor::from_slice(&[2, 1, 1, 1], &[7f32, 8.0]),
            Tensor::from_slice(&[2, 1, 1, 1], &indices),
        ]
        .map(Result::unwrap)
    };
    assert_eq!(results(&model, &arguments([3, 1])), [[0.0, 0.0, 0.0, 7.0, 0.0, 8.0, 0.0, 0.0]]);
    let error = model.interpret(&arguments([4, 1]), &Default::default()).unwrap_err();
    assert!(error.to_string().contains("the index 4 is not in [0, 4)"), "{error}");

    // The check is printed as a composite, which is read back as a check.
    let types = arguments([0, 0]).map(|argument| argument.ty().clone());
    let printed = model.lower(&types, hlolift::Stage::Stablehlo, &Options::default()).unwrap();
    let error =
        Model::from_text(&printed).unwrap().interpret(&arguments([0, -1]), &Default::default());
    assert!(error.unwrap_err().to_string().contains("the index -1 is not in [0, 4)"));
}

fn stored_hlo(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/data/formats/network").join(name)).unwrap()
}

fn truncated_hlo_is_refused() {
    let file = stored_hlo("dump.hlo.pb");
    for length in (64..file.len()).step_by(61) {
        let message = Model::from_bytes(file[..length].to_vec()).err().unwrap().to_string();
        assert!(message.contains("truncated"), "{length}: {message}");
    }
}

fn hlo_errors_name_their_instruction() {
    let mut file = stored_hlo("module.hlo.pb");
    let opcode = file.windows(6).position(|bytes| bytes == b"\x12\x04tanh").unwrap();
    file[opcode + 2..][..4].copy_from_slice(b"sinc");
    let message = Model::from_bytes(file).err().unwrap().to_string();
    assert!(
        message.contains("unsupported op `sinc`") && message.contains("instruction `tanh"),
        "{message}"
    );
}

fn hlo_constants_follow_their_layout() {
    let field =
        |number: u8, contents: &[u8]| [&[number << 3 | 2, contents.len() as u8], contents].concat();
    // f32[2,3]{0,1}
    let shape = [vec![0x10, 11], field(3, &[2, 3]), field(5, &field(1, &[0, 1]))].concat();
    let columns = [1f32, 4.0, 2.0, 5.0, 3.0, 6.0].map(f32::to_le_bytes).concat();
    let literal = [field(1, &shape), field(8, &columns)].concat();
    let constant = [field(2, b"constant"), field(3, &shape), field(8, &literal)].concat();
    let computation = [field(1, b"e"), field(2, &constant)].concat();
    let module = [field(1, b"m"), field(2, b"e"), field(3, &computation)].concat();
    assert_eq!(results(&Model::from_bytes(module).unwrap(), &[]), [[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]);
}
