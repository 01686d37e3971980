// stablehlo
func.func @main(%a: tensor<2x3x3xf32>, %b: tensor<2x3x1xf32>) -> (tensor<2x3x1xf32>, tensor<2x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>) {
  %0 = "tf.MatrixSolve"(%a, %b) : (tensor<2x3x3xf32>, tensor<2x3x1xf32>) -> tensor<2x3x1xf32>
  %1:3 = "tf.Svd"(%a) : (tensor<2x3x3xf32>) -> (tensor<2x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>)
  return %0, %1#0, %1#1, %1#2 : tensor<2x3x1xf32>, tensor<2x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>
}
