// A step at any batch: it adds the rows of its argument to a variable, doubles a donated argument,
// picks an element of that with a check, and draws a number for each.
!total = tensor<!tf_type.resource<tensor<3xf64>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = tensor<3xf64>, value = dense<[1.0, 2.0, 3.0]> : tensor<3xf64>} : () -> ()
  func.func @step(
      %x: tensor<?x3xf64>,
      %state: tensor<?xi32> {tf.aliasing_output = 0 : i32},
      %i: tensor<i32>,
      %total: !total {tf_saved_model.bound_input = @total}) -> (tensor<?xi32>, tensor<i32>, tensor<?xf32>)
      attributes {tf_saved_model.exported_names = ["serving_default"]} {
    %first = stablehlo.constant dense<0> : tensor<i32>
    %sum = "tf.Sum"(%x, %first) : (tensor<?x3xf64>, tensor<i32>) -> tensor<3xf64>
    "tf.AssignAddVariableOp"(%total, %sum) : (!total, tensor<3xf64>) -> ()
    %doubled = stablehlo.add %state, %state : tensor<?xi32>
    %picked = "tf.GatherV2"(%doubled, %i, %first) : (tensor<?xi32>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %shape = "tf.Shape"(%state) : (tensor<?xi32>) -> tensor<1xi32>
    %drawn = "tf.RandomUniform"(%shape) {seed = 0 : i64, seed2 = 0 : i64} : (tensor<1xi32>) -> tensor<?xf32>
    return %doubled, %picked, %drawn : tensor<?xi32>, tensor<i32>, tensor<?xf32>
  }
}
