// stablehlo
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>) {
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
