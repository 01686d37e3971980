// stablehlo
func.func @main(%a: tensor<1073741824x1x2x2xf32>, %b: tensor<1073741824x2x2xf32>) {
  %0 = "tf.MatrixSolve"(%a, %b) : (tensor<1073741824x1x2x2xf32>, tensor<1073741824x2x2xf32>) -> tensor<*xf32>
  return
}
