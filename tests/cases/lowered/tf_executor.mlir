// stablehlo
// Switch and Merge become a case, and the unused island is dropped.
func.func @main(%x: tensor<2xf32>, %flag: tensor<i1>) -> (tensor<*xf32>, tensor<i32>) {
  %0:2 = tf_executor.graph {
    %off, %on, %c0 = tf_executor.Switch %x, %flag : tensor<2xf32>
    %negated, %c1 = tf_executor.island wraps "tf.Neg"(%off) : (tensor<2xf32>) -> tensor<*xf32>
    %grown, %c2 = tf_executor.island {
      %e = "tf.Exp"(%on) : (tensor<2xf32>) -> tensor<*xf32>
      tf_executor.yield %e : tensor<*xf32>
    }
    %unused, %c3 = tf_executor.island(%c1) wraps "tf.AsString"(%x) : (tensor<2xf32>) -> tensor<2x!tf_type.string>
    %y, %index, %c4 = tf_executor.Merge %negated, %grown : tensor<*xf32>
    tf_executor.fetch %y, %index, %c4 : tensor<*xf32>, tensor<i32>, !tf_executor.control
  }
  return %0#0, %0#1 : tensor<*xf32>, tensor<i32>
}
