// stablehlo
func.func @main(%x: tensor<2x9xf32>) -> (tensor<2x4xf32>) {
  %c0 = "tf.Const"() {value = dense<[8]> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.RFFT"(%x, %c0) : (tensor<2x9xf32>, tensor<1xi32>) -> tensor<2x5xcomplex<f32>>
  %c1 = "tf.Const"() {value = dense<[4]> : tensor<1xi32>} : () -> tensor<1xi32>
  %1 = "tf.IRFFT"(%0, %c1) : (tensor<2x5xcomplex<f32>>, tensor<1xi32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}
