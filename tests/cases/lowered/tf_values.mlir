// stablehlo
func.func @main(%x: tensor<2x3xf32>) -> (tensor<?x?xf32>, tensor<?xi32>) {
  %0 = "tf.Shape"(%x) : (tensor<2x3xf32>) -> tensor<2xi32>
  %c0 = "tf.Const"() {value = dense<1.5> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Fill"(%0, %c0) : (tensor<2xi32>, tensor<f32>) -> tensor<?x?xf32>
  %2 = "tf.Size"(%x) : (tensor<2x3xf32>) -> tensor<i32>
  %c1 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %c2 = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.Range"(%c1, %2, %c2) : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<?xi32>
  return %1, %3 : tensor<?x?xf32>, tensor<?xi32>
}
