// stablehlo
func.func @main(%a: tensor<2x3x4xf32>, %b: tensor<1x5x4xf32>) -> (tensor<4x5xf32>) {
  %0 = "tf.BatchMatMulV2"(%a, %b) {adj_y = true} : (tensor<2x3x4xf32>, tensor<1x5x4xf32>) -> tensor<2x3x5xf32>
  %1 = "tf.Einsum"(%0, %a) {equation = "bij,bik->kj"} : (tensor<2x3x5xf32>, tensor<2x3x4xf32>) -> tensor<4x5xf32>
  return %1 : tensor<4x5xf32>
}
