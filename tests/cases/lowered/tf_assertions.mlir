// stablehlo
// Only a control dependency reaches the assertion, and nothing needs the gather.
func.func @main(%x: tensor<3xf32>, %i: tensor<i32>, %holds: tensor<i1>) -> tensor<3xf32> {
  %0 = tf_executor.graph {
    %text, %c0 = tf_executor.island wraps "tf.Const"() {value = dense<["bad {index}", "at"]> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
    %c1 = tf_executor.island wraps "tf.Assert"(%holds, %text, %i) : (tensor<i1>, tensor<2x!tf_type.string>, tensor<i32>) -> ()
    %y, %c2 = tf_executor.island(%c1) {
      %unused = "tf.Gather"(%x, %i) : (tensor<3xf32>, tensor<i32>) -> tensor<f32>
      %negated = "tf.Neg"(%x) : (tensor<3xf32>) -> tensor<3xf32>
      tf_executor.yield %negated : tensor<3xf32>
    }
    tf_executor.fetch %y : tensor<3xf32>
  }
  return %0 : tensor<3xf32>
}
