// stablehlo
func.func @main(%a: tensor<3x4xf32>) -> (tensor<2x3xf32>) {
  %c0 = "tf.Const"() {value = dense<[-1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %c1 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.MatrixDiagPartV3"(%a, %c0, %c1) : (tensor<3x4xf32>, tensor<2xi32>, tensor<f32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
