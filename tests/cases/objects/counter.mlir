// Adds its argument to a variable, counts its calls in another, and doubles a donated argument.
!total = tensor<!tf_type.resource<tensor<3xf64>>>
!calls = tensor<!tf_type.resource<tensor<i8>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "calls", type = tensor<i8>, value = dense<5> : tensor<i8>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "dense/total", type = tensor<3xf64>, value = dense<[1.0, 2.0, 3.0]> : tensor<3xf64>} : () -> ()
  func.func @step(
      %x: tensor<3xf64> {jax.buffer_donor = true},
      %state: tensor<100xi32> {tf.aliasing_output = 0 : i32},
      %calls: !calls {tf_saved_model.bound_input = @calls},
      %total: !total {tf_saved_model.bound_input = @"dense/total"}) -> tensor<100xi32>
      attributes {tf_saved_model.exported_names = ["serving_default"]} {
    %one = stablehlo.constant dense<1> : tensor<i8>
    "tf.AssignAddVariableOp"(%calls, %one) : (!calls, tensor<i8>) -> ()
    "tf.AssignAddVariableOp"(%total, %x) : (!total, tensor<3xf64>) -> ()
    %doubled = stablehlo.add %state, %state : tensor<100xi32>
    return %doubled : tensor<100xi32>
  }
}
