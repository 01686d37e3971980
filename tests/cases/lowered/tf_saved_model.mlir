// stablehlo
// Stored variables follow the inputs, and the assigned ones the results.
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "w", type = tensor<2xf32>, value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "velocity", type = tensor<2xf32>, value = dense<0.0> : tensor<2xf32>} : () -> ()
  "tf_saved_model.global_tensor"() {sym_name = "rate", type = tensor<f32>, value = dense<0.5> : tensor<f32>} : () -> ()
  func.func @other() attributes {tf_saved_model.exported_names = ["other"]} {
    return
  }
  func.func @step(
      %w: !variable {tf_saved_model.bound_input = @w},
      %arg1: tensor<2xf32> {tf_saved_model.index_path = ["gradient"]},
      %velocity: !variable {tf_saved_model.bound_input = @velocity},
      %rate: tensor<f32> {tf_saved_model.bound_input = @rate})
      attributes {tf_saved_model.exported_names = ["serving_default"]} {
    "tf.ResourceApplyKerasMomentum"(%w, %velocity, %rate, %arg1, %rate) : (!variable, !variable, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
    return
  }
}
