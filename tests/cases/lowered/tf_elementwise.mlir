// stablehlo
func.func @main(%x: tensor<2x3xi32>, %y: tensor<3xi32>) -> (tensor<2x3xf32>) {
  %0 = "tf.FloorMod"(%x, %y) : (tensor<2x3xi32>, tensor<3xi32>) -> tensor<2x3xi32>
  %1 = "tf.Cast"(%0) : (tensor<2x3xi32>) -> tensor<2x3xf32>
  %2 = "tf.Softplus"(%1) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}
