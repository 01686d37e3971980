// stablehlo
func.func @main(%key: tensor<1xui64>, %state: tensor<2xui64>) -> (tensor<4xf32>) {
  %c0 = "tf.Const"() {value = dense<[4]> : tensor<1xi32>} : () -> tensor<1xi32>
  %c1 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.StatelessRandomUniformV2"(%c0, %key, %state, %c1) : (tensor<1xi32>, tensor<1xui64>, tensor<2xui64>, tensor<i32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
